//! The credentials that a catalog hands out for one table's files in S3.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use veer_expr::{Result, error};

use super::client::{Client, LoadedTable, Properties};
use crate::file::canonical;
use crate::store::{Expiring, Renewed};

/// What an answer says of the store at one location.
pub struct StoreProperties<'a>(Vec<&'a Properties>);

impl<'a> StoreProperties<'a> {
    /// Those for the longest prefix of `location` come first.
    pub fn of(table: &'a LoadedTable, location: &str) -> StoreProperties<'a> {
        let location = format!("{}/", canonical(location));
        let given = table.storage_credentials.iter().flatten();
        let nearest = given.filter(|it| location.starts_with(&canonical(&it.prefix))).max_by_key(|it| it.prefix.len());
        StoreProperties(nearest.map(|it| &it.config).into_iter().chain(&table.config).collect())
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find_map(|properties| properties.get(name)?.as_str())
    }

    pub fn endpoint(&self) -> Option<&'a str> {
        self.get("s3.endpoint")
    }

    pub fn region(&self) -> Option<&'a str> {
        self.get("s3.region").or(self.get("client.region"))
    }

    pub fn credential(&self) -> Option<Expiring<AwsCredential>> {
        let own = StoreProperties(vec![self.0.iter().find(|it| it.contains_key("s3.access-key-id"))?]);
        let credential = AwsCredential {
            key_id: own.get("s3.access-key-id")?.to_owned(),
            secret_key: own.get("s3.secret-access-key")?.to_owned(),
            token: own.get("s3.session-token").map(str::to_owned),
        };
        let end = own.get("s3.session-token-expires-at-ms").or(own.get("expiration-time"));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let life = end.and_then(|millis| millis.parse().ok()).map(|end| Duration::from_millis(end).saturating_sub(now));
        Some(Expiring::new(credential, life))
    }
}

/// Asks for the table again whenever they are about to expire, also in the middle of a query.
pub struct VendedCredentials {
    pub client: Arc<Client>,
    pub namespace: Vec<String>,
    pub table: String,
    pub location: String,
    pub latest: Renewed<AwsCredential>,
}

impl VendedCredentials {
    async fn obtain(&self) -> Result<Expiring<AwsCredential>> {
        let table = self.client.table(&self.namespace, &self.table).await?;
        let credential = table.and_then(|table| StoreProperties::of(&table, &self.location).credential());
        credential.ok_or_else(|| error!(IO_ERROR, "the catalog no longer gives credentials for \"{}\"", self.table))
    }
}

#[async_trait]
impl CredentialProvider for VendedCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.latest.for_request(self.obtain()).await
    }
}

impl std::fmt::Debug for VendedCredentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the catalog's credentials for {}", self.table)
    }
}
