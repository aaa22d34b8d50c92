//! An Iceberg REST catalog, whose namespaces are schemas.

mod client;
mod http;
mod login;
mod namespace;
mod options;
mod source;
mod storage;
mod vended;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
pub use options::CatalogOptions;
use veer_expr::{Error, Result};

use crate::error::in_context;
use crate::refreshed::{Loaded, Refreshed};
use crate::store::{Freshness, Io, Location};
use client::Client;
use namespace::Namespace;
use source::Connection;
use storage::Storage;

const DEEPEST_NAMESPACE: usize = 8;
const CONCURRENT_LISTS: usize = 16;

/// A cheap handle.
#[derive(Clone)]
pub struct RestCatalog {
    pub name: String,
    schema_prefix: String,
    connection: Arc<Connection>,
    freshness: Arc<Freshness>,
    /// A failure lasts as long as a list, so that a catalog that is down doesn't hold up every query.
    schemas: Arc<Refreshed<Result<Schemas, Error>>>,
}

pub type Schemas = Arc<BTreeMap<String, Arc<Namespace>>>;

impl RestCatalog {
    /// Sends no request. `first` is the first lake, which the environment's variables are meant for.
    pub fn new(name: &str, options: &CatalogOptions, first: &Location, io: &Arc<Io>) -> Result<RestCatalog> {
        let freshness = Freshness::remote(io);
        let connection = || {
            let (client, storage) = (Client::new(name, options, first)?, Storage::new(options, first, &freshness)?);
            Ok(Connection { client: client.into(), storage, io: io.clone() })
        };
        let context = || format!("could not use the Iceberg catalog \"{name}\"");
        let connection = connection().map_err(|cause| in_context(&context(), &cause))?.into();
        let (name, schema_prefix) = (name.to_owned(), options.schema_prefix.clone());
        Ok(RestCatalog { name, schema_prefix, connection, freshness, schemas: Arc::default() })
    }

    /// While the catalog is down, they are those that it last gave. Blocks.
    pub fn schemas(&self) -> Result<Schemas> {
        let this = self.clone();
        self.schemas.get(&self.freshness, move |previous| {
            let known = previous.and_then(Result::ok);
            let value = this.connection.io.runtime.block_on(this.list(known.as_ref())).or_else(|cause| {
                tracing::warn!("{}", cause.message.escape_debug());
                known.ok_or(cause)
            });
            Ok(Loaded { value, is_costly: true })
        })?
    }

    /// However old they are. Sends no request.
    pub fn known_schemas(&self) -> Option<Schemas> {
        self.schemas.latest()?.ok()
    }

    /// False if its schemas have another prefix.
    pub fn may_have(&self, schema: &str) -> bool {
        schema.starts_with(&self.schema_prefix)
    }

    pub fn refresh(&self) {
        self.freshness.outdate();
    }

    async fn list(&self, known: Option<&Schemas>) -> Result<Schemas> {
        let client = &self.connection.client;
        let (mut schemas, mut level) = (BTreeMap::new(), client.namespaces(&[]).await?);
        for _ in 0..DEEPEST_NAMESPACE {
            let lists: Vec<_> = level.iter().map(|parent| client.namespaces(parent)).collect();
            let children: Vec<_> = stream::iter(lists).buffered(CONCURRENT_LISTS).try_concat().await?;
            for levels in level {
                let name = format!("{}{}", self.schema_prefix, levels.join("."));
                let same = known.and_then(|known| known.get(&name)).filter(|known| known.levels == levels).cloned();
                let namespace = same.unwrap_or_else(|| Namespace::new(levels, &self.connection, &self.freshness));
                schemas.entry(name).or_insert(namespace);
            }
            level = children;
        }
        Ok(Arc::new(schemas))
    }
}
