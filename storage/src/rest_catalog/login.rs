//! How requests show a catalog who sends them.

use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request};
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::HttpRequest;
use serde::Deserialize;
use veer_expr::{Result, bail};

use super::http::Http;
use super::options::CatalogOptions;
use crate::store::{Expiring, Location, Renewed, Settings, aws_credentials};

pub enum Login {
    Anonymous,
    Token(String),
    OAuth2(OAuth2),
    SigV4 { credentials: AwsCredentialProvider, service: String, region: String },
}

/// The flow of client credentials.
pub struct OAuth2 {
    server: String,
    form: String,
    token: Renewed<String>,
}

impl Login {
    /// `first` is the first lake, which the environment's variables are meant for.
    pub fn new(options: &CatalogOptions, first: &Location) -> Result<Login> {
        if options.credential.is_none() && (options.scope.is_some() || options.oauth2_server_uri.is_some()) {
            bail!(INVALID_PARAMETER_VALUE, "scope and oauth2_server_uri need a credential");
        }
        if options.signing_name.is_none() && options.signing_region.is_some() {
            bail!(INVALID_PARAMETER_VALUE, "signing_region needs a signing_name");
        }
        Ok(match (&options.token, &options.credential, &options.signing_name) {
            (None, None, None) => Login::Anonymous,
            (Some(token), None, None) => Login::Token(token.trim().to_owned()),
            (None, Some(credential), None) => Login::OAuth2(OAuth2::new(credential, options)),
            (None, None, Some(service)) => {
                let location = Location { address: "s3://any".into(), options: options.store.clone(), ..first.clone() };
                let settings = Settings::of_mount(&location, first)?;
                let Some(region) = options.signing_region.as_ref().or(settings.region()).cloned() else {
                    bail!(INVALID_PARAMETER_VALUE, "signing_name needs a signing_region");
                };
                if settings.is_unsigned() {
                    bail!(INVALID_PARAMETER_VALUE, "signing_name needs keys or a profile under store");
                }
                Login::SigV4 { credentials: aws_credentials(&settings)?, service: service.clone(), region }
            }
            _ => bail!(INVALID_PARAMETER_VALUE, "it takes only one of token, credential and signing_name"),
        })
    }

    pub async fn authorize(&self, request: &mut HttpRequest, http: &Http) -> Result<()> {
        let token = match self {
            Login::Anonymous => return Ok(()),
            Login::Token(token) => token.clone(),
            Login::OAuth2(oauth) => oauth.token.get(oauth.obtain(http)).await?.to_string(),
            Login::SigV4 { credentials, service, region } => {
                let unsigned = |cause| http.failure(format_args!("cannot be signed for: {cause}"));
                let credential = credentials.get_credential().await.map_err(unsigned)?;
                return AwsAuthorizer::new(&credential, service, region).try_authorize(request, None).map_err(unsigned);
            }
        };
        let header = HeaderValue::try_from(format!("Bearer {token}"));
        let mut header = header.map_err(|_| http.failure("has a token with characters that HTTP does not allow"))?;
        header.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, header);
        Ok(())
    }

    /// After a refusal. False if another attempt would send the same again.
    pub fn renew(&self) -> bool {
        if let Login::OAuth2(oauth) = self {
            oauth.token.forget();
        }
        matches!(self, Login::OAuth2(_))
    }
}

impl OAuth2 {
    fn new(credential: &str, options: &CatalogOptions) -> OAuth2 {
        let (id, secret) = credential.split_once(':').map_or((None, credential), |(id, secret)| (Some(id), secret));
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(id.map(|id| ("client_id", id)))
            .append_pair("client_secret", secret)
            .append_pair("scope", options.scope.as_deref().unwrap_or("catalog"))
            .finish();
        let own = || format!("{}/v1/oauth/tokens", options.uri.trim_end_matches('/'));
        OAuth2 { server: options.oauth2_server_uri.clone().unwrap_or_else(own), form, token: Renewed::default() }
    }

    async fn obtain(&self, http: &Http) -> Result<Expiring<String>> {
        #[derive(Deserialize)]
        struct Issued {
            access_token: String,
            expires_in: Option<u64>,
        }
        let request = Request::post(&self.server).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let request =
            request.body(self.form.clone().into()).map_err(|_| http.failure("has an invalid oauth2_server_uri"))?;
        let Issued { access_token, expires_in } = http.content(&http.send(request).await?)?;
        Ok(Expiring::new(access_token, expires_in.map(Duration::from_secs)))
    }
}
