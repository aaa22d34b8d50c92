//! The profiles in AWS's `config` and `credentials` files, which `object_store` does not read.

use std::error::Error as _;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use aws_config::Region;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_types::os_shim_internal::{Env, Fs};
use futures::FutureExt;
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use veer_expr::{Error, Result, error};

use super::renewed::{Expiring, Renewed};

/// A profile has credentials if it has one of these.
const SOURCES: [&str; 6] =
    ["aws_access_key_id", "role_arn", "credential_process", "web_identity_token_file", "sso_session", "sso_start_url"];

pub struct Profile {
    pub region: Option<String>,
    pub endpoint: Option<String>,
    pub has_credentials: bool,
}

impl Profile {
    pub fn read(name: &str) -> Result<Option<Profile>> {
        // It only reads local files, and so never waits.
        let loaded = aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), None).now_or_never();
        let loaded = loaded.ok_or_else(|| Error::internal("reading AWS's profiles did not end"))?;
        let profiles = loaded.map_err(|cause| {
            let cause = cause.source().map_or(cause.to_string(), ToString::to_string);
            error!(INVALID_PARAMETER_VALUE, "could not read AWS's profiles: {}", cause.replace('\n', " "))
        })?;
        Ok(profiles.get_profile(name).map(|profile| Profile {
            region: profile.get("region").map(str::to_owned),
            endpoint: profile.get("endpoint_url").map(str::to_owned),
            has_credentials: SOURCES.iter().any(|key| profile.get(key).is_some()),
        }))
    }
}

/// Asks for nothing until a request needs them.
pub fn credentials(profile: &str, region: Option<&String>) -> AwsCredentialProvider {
    let region = Region::new(region.map_or("us-east-1", String::as_str).to_owned());
    let config = ProviderConfig::without_region().with_region(Some(region));
    Arc::new(ProfileCredentials { name: profile.to_owned(), config, latest: Renewed::default() })
}

struct ProfileCredentials {
    name: String,
    config: ProviderConfig,
    latest: Renewed<AwsCredential>,
}

impl ProfileCredentials {
    /// A new provider reads the files again, in which a tool may have replaced the keys.
    async fn obtain(&self) -> Result<Expiring<AwsCredential>> {
        let provider = ProfileFileCredentialsProvider::builder().configure(&self.config).profile_name(&self.name);
        let found = provider.build().provide_credentials().await.map_err(|cause| {
            // Its causes may quote what a program or a server answered.
            error!(IO_ERROR, "the AWS profile \"{}\" gave no credentials: {cause}", self.name)
        })?;
        let credential = AwsCredential {
            key_id: found.access_key_id().to_owned(),
            secret_key: found.secret_access_key().to_owned(),
            token: found.session_token().map(str::to_owned),
        };
        let life = found.expiry().map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
        Ok(Expiring::new(credential, life))
    }
}

#[async_trait]
impl CredentialProvider for ProfileCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.latest.for_request(self.obtain()).await
    }
}

impl std::fmt::Debug for ProfileCredentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the AWS profile {}", self.name)
    }
}
