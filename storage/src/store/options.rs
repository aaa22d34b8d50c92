//! A bucket's settings, from its own options and from the variables of the environment.
//!
//! An option replaces all the variables of its kind. With `AWS_ENDPOINT_URL_S3` and `AWS_SESSION_TOKEN` set, a mount
//! that has an `endpoint` and keys of its own uses neither: its requests would else go to the wrong server, or carry
//! the first lake's token to its own.

use std::collections::BTreeMap;

use object_store::aws::{AmazonS3ConfigKey, AwsCredentialProvider};
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;
use veer_expr::{Result, bail, error};

use super::profile::{self, Profile};

/// HTTP is used only for an endpoint that is written with it.
const DEFAULTS: [(&str, &str); 3] = [("read_timeout", "5s"), ("timeout", "10m"), ("allow_http", "true")];

/// The option that names one of AWS's profiles, which `object_store` does not know.
const PROFILE: &str = "aws_profile";
/// Any of these comes before a profile that the options don't name.
const AWS_CREDENTIALS: [&str; 2] = ["aws_access_key_id", "aws_web_identity_token_file"];
const S3_ENDPOINTS: &[&str] = &["aws_endpoint_url_s3", "aws_endpoint"];

type Options = BTreeMap<String, String>;

/// A folder or a URL, and the options of its store.
#[derive(Clone, Default)]
pub struct Location {
    pub address: String,
    pub options: Options,
    /// Whether an Iceberg table without a version hint is read by its newest metadata file.
    pub takes_newest_metadata: bool,
    pub is_writable: bool,
}

/// A location with all its settings, by the names that `object_store` gives them.
#[derive(Clone)]
pub struct Settings {
    pub address: String,
    pub options: Options,
    /// Set for a mount that lies on another server than the first lake's URLs name.
    pub own_server: Option<String>,
    /// For S3, in place of those that the options lead to.
    pub credentials: Option<AwsCredentialProvider>,
    pub is_writable: bool,
}

struct Provider {
    scheme: &'static str,
    variable_prefix: &'static str,
    /// Variables without that prefix, and the option of each.
    other_variables: &'static [(&'static str, &'static str)],
    canonical_name: fn(&str) -> Option<String>,
    /// The first that is set counts.
    endpoints: &'static [&'static str],
    public_domain: &'static str,
    /// The option that picks a server in that domain, where a bucket's name doesn't.
    account: Option<&'static str>,
    /// These sign a request, and no secret goes with it.
    signing_keys: &'static [&'static str],
    /// These are sent with a request, or choose where to get something that is.
    tokens: &'static [&'static str],
    encryption: &'static [&'static str],
    skip_signature: &'static str,
}

const PROVIDERS: [Provider; 3] = [
    Provider {
        scheme: "s3",
        variable_prefix: "AWS_",
        other_variables: &[],
        canonical_name: |name| match name {
            "profile" | PROFILE => Some(PROFILE.to_owned()),
            _ => canonical_name::<AmazonS3ConfigKey>(name),
        },
        endpoints: S3_ENDPOINTS,
        public_domain: "amazonaws.com",
        account: None,
        signing_keys: &["aws_access_key_id", "aws_secret_access_key"],
        tokens: &[
            "aws_session_token",
            PROFILE,
            "aws_web_identity_token_file",
            "aws_role_arn",
            "aws_container_credentials_relative_uri",
            "aws_container_credentials_full_uri",
            "aws_container_authorization_token_file",
            "aws_metadata_endpoint",
        ],
        encryption: &["aws_server_side_encryption", "aws_sse_kms_key_id", "aws_sse_customer_key_base64"],
        skip_signature: "aws_skip_signature",
    },
    Provider {
        scheme: "gs",
        variable_prefix: "GOOGLE_",
        other_variables: &[("SERVICE_ACCOUNT", "google_service_account")],
        canonical_name: canonical_name::<GoogleConfigKey>,
        endpoints: &["google_base_url"],
        public_domain: "googleapis.com",
        account: None,
        signing_keys: &[],
        tokens: &[
            "google_service_account",
            "google_service_account_key",
            "google_application_credentials",
            "google_bearer_token",
        ],
        encryption: &[],
        skip_signature: "google_skip_signature",
    },
    Provider {
        scheme: "az",
        variable_prefix: "AZURE_",
        other_variables: &[("IDENTITY_ENDPOINT", "azure_msi_endpoint")],
        canonical_name: canonical_name::<AzureConfigKey>,
        endpoints: &["azure_storage_endpoint"],
        public_domain: "core.windows.net",
        account: Some("azure_storage_account_name"),
        signing_keys: &["azure_storage_account_key"],
        tokens: &[
            "azure_storage_sas_key",
            "azure_storage_token",
            "azure_storage_client_secret",
            "azure_federated_token_file",
            "azure_msi_endpoint",
            "azure_use_azure_cli",
            "azure_fabric_session_token",
            "azure_credential_type",
        ],
        encryption: &["azure_storage_encryption_key"],
        skip_signature: "azure_skip_signature",
    },
];

fn canonical_name<Key: std::str::FromStr + AsRef<str>>(name: &str) -> Option<String> {
    Some(name.parse::<Key>().ok()?.as_ref().to_owned())
}

fn has_any(options: &Options, names: &[&str]) -> bool {
    names.iter().any(|name| options.contains_key(*name))
}

fn remove_all(options: &mut Options, names: &[&str]) {
    options.retain(|name, _| !names.contains(&name.as_str()));
}

impl Settings {
    /// Of the first lake or the catalog, which the variables are meant for.
    pub fn of(location: &Location) -> Result<Settings> {
        Settings::of_mount(location, location)
    }

    pub fn of_mount(location: &Location, first: &Location) -> Result<Settings> {
        let variables = std::env::vars_os();
        let variables = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Settings::resolve(location, first, &variables.collect())
    }

    /// For a bucket in S3 whose credentials come from elsewhere, as may its endpoint and its region. Its own options win.
    pub fn with_credentials(
        mut location: Location,
        first: &Location,
        credentials: AwsCredentialProvider,
        endpoint: Option<&str>,
        region: Option<&str>,
    ) -> Result<Settings> {
        let (s3, otherwise) = (&PROVIDERS[0], Settings::of_mount(&location, first)?);
        // A profile may be all that gives these two.
        let endpoint = endpoint.or(s3.endpoint(&otherwise.options));
        let region = region.or(otherwise.region().map(String::as_str));
        let own = location.options.into_iter().filter_map(|(name, value)| Some(((s3.canonical_name)(&name)?, value)));
        location.options = own.collect();
        remove_all(&mut location.options, s3.tokens);
        if let Some(endpoint) = endpoint.filter(|_| !has_any(&location.options, S3_ENDPOINTS)) {
            if Some(endpoint) != s3.endpoint(&otherwise.options) {
                remove_all(&mut location.options, s3.encryption);
            }
            location.options.insert("aws_endpoint".to_owned(), endpoint.to_owned());
        }
        if let Some(region) = region {
            location.options.entry("aws_region".to_owned()).or_insert_with(|| region.to_owned());
        }
        // With a key of its own, it inherits no token, and seeks no profile.
        location.options.insert("aws_access_key_id".to_owned(), String::new());
        let mut settings = Settings::of_mount(&location, first)?;
        remove_all(&mut settings.options, s3.signing_keys);
        Ok(Settings { credentials: Some(credentials), ..settings })
    }

    fn resolve(location: &Location, first: &Location, variables: &Options) -> Result<Settings> {
        let address = location.address.clone();
        let Some((scheme, _)) = location.address.split_once("://") else {
            return Ok(Settings {
                address,
                options: Options::new(),
                own_server: None,
                credentials: None,
                is_writable: location.is_writable,
            });
        };
        let Some(provider) = PROVIDERS.iter().find(|provider| provider.scheme == scheme) else {
            bail!(FEATURE_NOT_SUPPORTED, "could not use {address}: a URL must start with s3://, gs:// or az://");
        };
        let mut own = Options::new();
        for (name, value) in &location.options {
            let unknown =
                || error!(INVALID_PARAMETER_VALUE, "could not use {address}: unknown store option \"{name}\"");
            own.insert((provider.canonical_name)(name).ok_or_else(unknown)?, value.clone());
        }
        let inherited = provider.read_variables(variables);
        let first_own = first.options.iter().filter(|_| first.address.starts_with(&format!("{scheme}://")));
        let first_own = first_own.filter_map(|(name, value)| Some(((provider.canonical_name)(name)?, value.clone())));
        let home = provider.merge(inherited.clone(), &first_own.collect());

        let mut options = provider.merge(inherited, &own);
        let server = provider.server(&options);
        let own_server = (server != provider.server(&home)).then_some(server);
        let is_stranger = own_server.is_some() && !provider.is_public(&options);
        let is_stranger = is_stranger && provider.endpoint(&options) != provider.endpoint(&home);
        if is_stranger {
            provider.withhold_tokens(&mut options, &own);
        }
        let mut settings =
            Settings { address, options, own_server, credentials: None, is_writable: location.is_writable };
        // The profile of the machine is no more for a stranger than its role is, nor for one that has other credentials.
        if !own.contains_key(PROFILE) && (is_stranger || has_any(&own, provider.tokens)) {
            settings.options.remove(PROFILE);
        } else if scheme == "s3" {
            settings.apply_profile(own.get(PROFILE).filter(|own| Some(*own) != home.get(PROFILE)))?;
        }
        Ok(settings)
    }

    pub fn is_remote(&self) -> bool {
        self.address.contains("://")
    }

    pub fn is_unsigned(&self) -> bool {
        self.options.get("aws_skip_signature").is_some_and(|skip| !["false", "0"].contains(&skip.as_str()))
    }

    /// As in AWS's own tools, keys come first, then a profile, and last the role of the container or the machine.
    /// `own` is the profile of a mount that has another than the first lake.
    fn apply_profile(&mut self, own: Option<&String>) -> Result<()> {
        let named = self.options.remove(PROFILE).filter(|name| !name.is_empty());
        if self.is_unsigned() || has_any(&self.options, &AWS_CREDENTIALS) {
            return Ok(());
        }
        let name = named.as_deref().unwrap_or("default");
        let profile = match Profile::read(name)? {
            Some(profile) if profile.has_credentials => profile,
            _ if named.is_none() => return Ok(()),
            found => {
                let fault = if found.is_some() { "has no credentials" } else { "does not exist" };
                bail!(INVALID_PARAMETER_VALUE, "could not use {}: the AWS profile \"{name}\" {fault}", self.address);
            }
        };
        if let Some(region) = profile.region.filter(|_| !self.options.contains_key("aws_default_region")) {
            self.options.entry("aws_region".to_owned()).or_insert(region);
        }
        if let Some(endpoint) = profile.endpoint.filter(|_| !has_any(&self.options, S3_ENDPOINTS)) {
            self.options.insert("aws_endpoint".to_owned(), endpoint.clone());
            if own.is_some() {
                self.own_server = Some(endpoint.trim_end_matches('/').to_owned());
            }
        }
        self.credentials = Some(profile::credentials(name, self.region()));
        Ok(())
    }

    pub fn region(&self) -> Option<&String> {
        self.options.get("aws_region").or_else(|| self.options.get("aws_default_region"))
    }
}

impl Provider {
    fn read_variables(&self, variables: &Options) -> Options {
        let mut options: Options = DEFAULTS.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        for (variable, name) in self.other_variables {
            options.extend(variables.get(*variable).map(|value| (name.to_string(), value.clone())));
        }
        for (variable, value) in variables.iter().filter(|(name, _)| name.starts_with(self.variable_prefix)) {
            options.extend((self.canonical_name)(&variable.to_lowercase()).map(|name| (name, value.clone())));
        }
        options
    }

    fn merge(&self, mut inherited: Options, own: &Options) -> Options {
        if has_any(own, self.endpoints) {
            remove_all(&mut inherited, self.endpoints);
        }
        // A token goes with the key that it was issued for.
        if self.signing_keys.first().is_some_and(|key| own.contains_key(*key)) {
            remove_all(&mut inherited, self.tokens);
        }
        if own.contains_key(PROFILE) {
            remove_all(&mut inherited, self.signing_keys);
            remove_all(&mut inherited, self.tokens);
        }
        if has_any(own, self.signing_keys) || has_any(own, self.tokens) {
            inherited.remove(self.skip_signature);
        }
        inherited.extend(own.clone());
        inherited
    }

    /// Leaves what only signs. Without that, requests go unsigned, and not with the token of this machine's role.
    fn withhold_tokens(&self, options: &mut Options, own: &Options) {
        let is_secret = |name: &str| self.tokens.contains(&name) || self.encryption.contains(&name);
        options.retain(|name, _| !is_secret(name) || own.contains_key(name));
        if !has_any(options, self.signing_keys) && !has_any(options, self.tokens) {
            options.entry(self.skip_signature.to_owned()).or_insert_with(|| "true".to_owned());
        }
    }

    fn endpoint<'a>(&self, options: &'a Options) -> Option<&'a str> {
        self.endpoints.iter().find_map(|name| options.get(*name)).map(|url| url.trim_end_matches('/'))
    }

    fn server(&self, options: &Options) -> String {
        if let Some(endpoint) = self.endpoint(options) {
            return endpoint.to_owned();
        }
        let host = self.account.and_then(|name| options.get(name)).map_or(self.scheme, String::as_str);
        format!("https://{host}.{}", self.public_domain)
    }

    /// Whether requests go to the provider itself. Customers' machines have names under `compute.amazonaws.com`.
    fn is_public(&self, options: &Options) -> bool {
        let Some(endpoint) = self.endpoint(options) else { return true };
        let Ok(url) = endpoint.parse::<http::Uri>() else { return false };
        let subdomain = url.host().and_then(|host| host.strip_suffix(self.public_domain)?.strip_suffix('.'));
        let is_storage = |label: &str| label == "s3" || ["storage", "blob", "dfs"].contains(&label);
        subdomain.is_some_and(|subdomain| subdomain.split('.').any(is_storage))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Options {
        text.split_whitespace().map(|pair| pair.split_once('=').unwrap()).map(|(a, b)| (a.into(), b.into())).collect()
    }

    /// The settings of a mount, without the defaults.
    fn mount(own: &str, variables: &str) -> Options {
        let location = Location { address: "s3://b".into(), options: pairs(own), ..Location::default() };
        let first = Location { address: "/lake".into(), ..Location::default() };
        let mut options = Settings::resolve(&location, &first, &pairs(variables)).unwrap().options;
        remove_all(&mut options, &DEFAULTS.map(|(name, _)| name));
        options
    }

    #[test]
    fn the_role_of_the_machine_is_not_shown_to_a_stranger() {
        assert_eq!(
            mount("endpoint=http://other", "AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=f"),
            pairs("aws_endpoint=http://other aws_skip_signature=true")
        );
        let hosted = "https://ec2-1.compute.amazonaws.com";
        assert!(mount(&format!("endpoint={hosted}"), "").contains_key("aws_skip_signature"));
    }

    #[test]
    fn the_provider_itself_gets_the_variables() {
        assert_eq!(
            mount("endpoint=https://s3.eu-west-1.amazonaws.com", "AWS_ACCESS_KEY_ID=k AWS_SESSION_TOKEN=t"),
            pairs("aws_endpoint=https://s3.eu-west-1.amazonaws.com aws_access_key_id=k aws_session_token=t")
        );
        assert_eq!(
            mount("region=r", "AWS_ENDPOINT_URL=http://home AWS_ACCESS_KEY_ID=k AWS_SESSION_TOKEN=t"),
            pairs("aws_endpoint=http://home aws_region=r aws_access_key_id=k aws_session_token=t")
        );
    }

    #[test]
    fn own_keys_replace_the_token_and_unsigned_access() {
        assert_eq!(
            mount("access_key_id=k", "AWS_SECRET_ACCESS_KEY=s AWS_SESSION_TOKEN=t AWS_SKIP_SIGNATURE=true"),
            pairs("aws_access_key_id=k aws_secret_access_key=s")
        );
    }
}
