//! The stores in which a catalog's tables may lie.
//!
//! Whoever may create a table chooses its location, so that alone opens nothing to Veer's own credentials. It must lie
//! where the configuration or the catalog as a whole says, unless the catalog hands out credentials for it.

use std::sync::Arc;

use foldhash::HashMap;
use object_store::aws::AwsCredentialProvider;
use parking_lot::Mutex;
use veer_expr::{Result, bail};

use super::options::CatalogOptions;
use super::vended::StoreProperties;
use crate::file::{canonical, is_absolute};
use crate::store::{Freshness, Location, Settings, Store};

pub struct Storage {
    /// In their canonical form. A bucket's name may have wildcards.
    configured: Vec<String>,
    /// With the options of the stores.
    template: Location,
    first_lake: Location,
    freshness: Arc<Freshness>,
    /// Those that are read with Veer's own credentials, by their addresses.
    opened: Mutex<HashMap<String, Arc<Store>>>,
}

/// `s3://bucket`, and the path in it.
fn split_bucket(url: &str) -> Option<(&str, &str)> {
    let start = url.find("://")? + 3;
    Some(url.split_at(url[start..].find('/').map_or(url.len(), |slash| start + slash)))
}

impl Storage {
    pub fn new(options: &CatalogOptions, first_lake: &Location, freshness: &Arc<Freshness>) -> Result<Storage> {
        if let Some(relative) = options.storage.iter().find(|root| !is_absolute(root)) {
            bail!(INVALID_PARAMETER_VALUE, "the storage \"{relative}\" is neither a URL nor an absolute path");
        }
        let warehouse = options.warehouse.iter().filter(|it| options.storage.is_empty() && is_absolute(it));
        let storage = Storage {
            configured: options.storage.iter().chain(warehouse).map(|root| canonical(root)).collect(),
            template: Location { options: options.store.clone(), ..Location::default() },
            first_lake: first_lake.clone(),
            freshness: freshness.clone(),
            opened: Mutex::default(),
        };
        for root in &storage.configured {
            Settings::of_mount(&storage.location(root), first_lake)?;
        }
        Ok(storage)
    }

    fn location(&self, root: &str) -> Location {
        Location { address: root.to_owned(), ..self.template.clone() }
    }

    /// For a table at `location`. `declared` is what the catalog says, which can open no folder of this machine.
    pub fn roots(&self, location: &str, declared: &[String]) -> Vec<String> {
        if self.configured.is_empty() {
            return declared.iter().map(|root| canonical(root)).filter(|root| root.contains("://")).collect();
        }
        let location = canonical(location);
        let own_bucket = split_bucket(&location).map(|(bucket, _)| bucket);
        let concrete = |root: &String| match split_bucket(root) {
            Some((buckets, path)) if buckets.contains('*') => {
                let matching = own_bucket.filter(|own| glob::Pattern::new(buckets).is_ok_and(|it| it.matches(own)));
                Some(format!("{}{path}", matching?))
            }
            _ => Some(root.clone()),
        };
        self.configured.iter().filter_map(concrete).collect()
    }

    pub fn with_own_credentials(&self, roots: &[String]) -> Result<Arc<[Arc<Store>]>> {
        roots.iter().map(|root| self.shared_store(root)).collect()
    }

    fn shared_store(&self, root: &str) -> Result<Arc<Store>> {
        let mut opened = self.opened.lock();
        if let Some(store) = opened.get(root) {
            return Ok(store.clone());
        }
        let store =
            Store::open_with(Settings::of_mount(&self.location(root), &self.first_lake)?, self.freshness.clone())?;
        Ok(opened.entry(root.to_owned()).or_insert(store).clone())
    }

    /// The catalog's endpoint is heeded only here, where it gets nothing but the catalog's own credentials.
    pub fn with_vended_credentials(
        &self,
        roots: &[String],
        location: &str,
        properties: &StoreProperties,
        credentials: AwsCredentialProvider,
    ) -> Result<Arc<[Arc<Store>]>> {
        let location = canonical(location);
        let own_bucket = split_bucket(&location).filter(|_| roots.is_empty() && self.configured.is_empty());
        let store = |root: &str| {
            if !root.starts_with("s3://") {
                return self.shared_store(root);
            }
            let settings = Settings::with_credentials(
                self.location(root),
                &self.first_lake,
                credentials.clone(),
                properties.endpoint(),
                properties.region(),
            );
            Store::open_with(settings?, self.freshness.clone())
        };
        roots.iter().map(String::as_str).chain(own_bucket.map(|(bucket, _)| bucket)).map(store).collect()
    }
}
