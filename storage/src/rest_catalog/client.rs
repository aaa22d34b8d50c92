//! The calls of Iceberg's REST protocol that a reader needs.

use std::collections::{BTreeMap, BTreeSet};

use http::{Request, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;
use veer_expr::{Result, bail};

use super::http::{Answer, Http};
use super::login::Login;
use super::options::CatalogOptions;
use crate::store::Location;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What Iceberg's servers answer to a token that has expired.
const AUTHENTICATION_TIMEOUT: u16 = 419;
/// What a server may answer when asked for namespaces within another, if it has only one level or hides them.
const NO_CHILDREN: [u16; 6] = [400, 403, 404, 405, 406, 501];

pub type Properties = BTreeMap<String, Json>;

pub struct Client {
    http: Http,
    login: Login,
    uri: String,
    warehouse: Option<String>,
    prefix: Option<String>,
    config: OnceCell<Config>,
}

/// What the server says of itself. A `uri` in it is not heeded, since the credentials are not meant for that.
#[derive(Deserialize)]
struct Config {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    next_page_token: Option<String>,
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<Identifier>>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LoadedTable {
    pub metadata_location: Option<String>,
    pub metadata: Box<RawValue>,
    pub config: Option<Properties>,
    pub storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
pub struct StorageCredential {
    pub prefix: String,
    pub config: Properties,
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn query(pairs: &[(&str, Option<&str>)]) -> String {
    let pairs = pairs.iter().filter_map(|(name, value)| Some(format!("{name}={}", escaped((*value)?))));
    let query = pairs.collect::<Vec<_>>().join("&");
    if query.is_empty() { query } else { format!("?{query}") }
}

impl Config {
    fn get<'a>(&'a self, name: &str, own: Option<&'a str>) -> Option<&'a str> {
        let find = |properties: &'a Option<Properties>| properties.as_ref()?.get(name)?.as_str();
        find(&self.overrides).or(own).or(find(&self.defaults))
    }

    fn joined(&self, levels: &[String]) -> String {
        levels.join(&percent_decode_str(self.get("namespace-separator", None).unwrap_or("%1F")).decode_utf8_lossy())
    }
}

impl Client {
    /// Sends no request.
    pub fn new(name: &str, options: &CatalogOptions, first: &Location) -> Result<Client> {
        let url = url::Url::parse(&options.uri).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        if !url.is_some_and(|url| url.username().is_empty() && url.password().is_none() && url.query().is_none()) {
            bail!(
                INVALID_PARAMETER_VALUE,
                "it needs a uri that starts with https:// or http://, with no password or query"
            );
        }
        Ok(Client {
            http: Http::new(name)?,
            login: Login::new(options, first)?,
            uri: options.uri.trim_end_matches('/').to_owned(),
            warehouse: options.warehouse.clone(),
            prefix: options.prefix.clone(),
            config: OnceCell::new(),
        })
    }

    /// The places that the server gives for its tables as a whole.
    pub async fn declared_storage(&self) -> Result<Vec<String>> {
        let config = self.config().await?;
        let places = ["warehouse", "default-base-location"].into_iter().filter_map(|name| config.get(name, None));
        Ok(places.map(str::to_owned).collect())
    }

    /// Those directly in `parent`, each with all its levels.
    pub async fn namespaces(&self, parent: &[String]) -> Result<Vec<Vec<String>>> {
        let joined = self.config().await?.joined(parent);
        let pages = self.pages("namespaces", (!parent.is_empty()).then_some(&joined)).await?;
        let mut found: Vec<_> = pages.into_iter().flat_map(|page| page.namespaces.unwrap_or_default()).collect();
        // Some servers ignore the parent.
        found.retain(|levels| levels.len() > parent.len() && levels.starts_with(parent));
        Ok(found)
    }

    pub async fn table_names(&self, namespace: &[String]) -> Result<BTreeSet<String>> {
        let path = format!("namespaces/{}/tables", escaped(&self.config().await?.joined(namespace)));
        let identifiers =
            self.pages(&path, None).await?.into_iter().flat_map(|page| page.identifiers.unwrap_or_default());
        Ok(identifiers.map(|identifier| identifier.name).collect())
    }

    pub async fn table(&self, namespace: &[String], name: &str) -> Result<Option<LoadedTable>> {
        // In a URL, these would lead to another route.
        if matches!(name, "" | "." | "..") {
            return Ok(None);
        }
        let path = format!("namespaces/{}/tables/{}", escaped(&self.config().await?.joined(namespace)), escaped(name));
        let answer = self.get(&self.prefixed(&path).await?).await?;
        if answer.status == StatusCode::NOT_FOUND { Ok(None) } else { self.http.content(&answer).map(Some) }
    }

    async fn pages(&self, path: &str, parent: Option<&str>) -> Result<Vec<Page>> {
        let (path, mut pages, mut tokens) = (self.prefixed(path).await?, Vec::new(), BTreeSet::new());
        let mut token = None;
        loop {
            let query = query(&[("parent", parent), ("pageToken", token.as_deref())]);
            let answer = self.get(&format!("{path}{query}")).await?;
            if parent.is_some() && NO_CHILDREN.contains(&answer.status.as_u16()) {
                return Ok(pages);
            }
            let page: Page = self.http.content(&answer)?;
            token = page.next_page_token.clone().filter(|token| !token.is_empty());
            pages.push(page);
            match &token {
                None => return Ok(pages),
                Some(token) if !tokens.insert(token.clone()) => {
                    return Err(self.http.failure("repeats a page of a list"));
                }
                Some(_) => {}
            }
        }
    }

    async fn config(&self) -> Result<&Config> {
        let path = format!("config{}", query(&[("warehouse", self.warehouse.as_deref())]));
        self.config.get_or_try_init(|| self.fetch(&path)).await
    }

    async fn prefixed(&self, path: &str) -> Result<String> {
        let prefix = self.config().await?.get("prefix", self.prefix.as_deref()).unwrap_or_default().trim_matches('/');
        Ok(if prefix.is_empty() { path.to_owned() } else { format!("{prefix}/{path}") })
    }

    async fn fetch<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.http.content(&self.get(path).await?)
    }

    async fn get(&self, path: &str) -> Result<Answer> {
        let answer = self.get_once(path).await?;
        let is_refused = answer.status == StatusCode::UNAUTHORIZED || answer.status == AUTHENTICATION_TIMEOUT;
        if is_refused && self.login.renew() { self.get_once(path).await } else { Ok(answer) }
    }

    async fn get_once(&self, path: &str) -> Result<Answer> {
        let request = Request::get(format!("{}/v1/{path}", self.uri))
            .header("x-iceberg-access-delegation", "vended-credentials")
            .body(bytes::Bytes::new().into());
        let mut request = request.map_err(|cause| self.http.failure(format_args!("cannot be asked: {cause}")))?;
        self.login.authorize(&mut request, &self.http).await?;
        self.http.send(request).await
    }
}
