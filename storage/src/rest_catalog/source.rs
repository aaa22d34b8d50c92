//! One of a catalog's tables: its current metadata, and the stores that its files are read through.

use std::sync::Arc;

use parking_lot::Mutex;
use veer_expr::{Result, SqlState};

use super::client::{Client, LoadedTable};
use super::storage::Storage;
use super::vended::{StoreProperties, VendedCredentials};
use crate::error::in_context;
use crate::file::{Reach, canonical};
use crate::store::{Io, Renewed};
use crate::table_format::iceberg::{Current, MetadataSource, TableMetadata};

/// What all of a catalog's tables share.
pub struct Connection {
    pub client: Arc<Client>,
    pub storage: Storage,
    pub io: Arc<Io>,
}

pub struct CatalogSource {
    connection: Arc<Connection>,
    namespace: Vec<String>,
    name: String,
    access: Mutex<Option<Access>>,
}

/// It serves for as long as the table stays where it is, so that its files stay open.
#[derive(Clone)]
struct Access {
    location: String,
    reach: Arc<Reach>,
    vended: Option<Arc<VendedCredentials>>,
}

impl CatalogSource {
    pub fn new(connection: &Arc<Connection>, namespace: &[String], name: &str) -> CatalogSource {
        let (connection, namespace, name) = (connection.clone(), namespace.to_vec(), name.to_owned());
        CatalogSource { connection, namespace, name, access: Mutex::default() }
    }

    fn reach(&self, table: &LoadedTable, location: &str) -> Result<Arc<Reach>> {
        let properties = StoreProperties::of(table, location);
        let credential = properties.credential().filter(|_| canonical(location).starts_with("s3://"));
        let known = self.access.lock().clone();
        let access = match known {
            Some(known) if known.location == location && known.vended.is_some() == credential.is_some() => known,
            _ => self.new_access(location, credential.is_some().then_some(&properties))?,
        };
        if let Some((vended, credential)) = access.vended.as_ref().zip(credential) {
            vended.latest.set(credential);
        }
        Ok(self.access.lock().insert(access).reach.clone())
    }

    /// With `vending`, the files are read with the catalog's credentials.
    fn new_access(&self, location: &str, vending: Option<&StoreProperties>) -> Result<Access> {
        let Connection { client, storage, io } = &*self.connection;
        let roots = storage.roots(location, &io.runtime.block_on(client.declared_storage())?);
        let (stores, vended) = match vending {
            None => (storage.with_own_credentials(&roots)?, None),
            Some(properties) => {
                let vended = Arc::new(VendedCredentials {
                    client: client.clone(),
                    namespace: self.namespace.clone(),
                    table: self.name.clone(),
                    location: location.to_owned(),
                    latest: Renewed::default(),
                });
                (storage.with_vended_credentials(&roots, location, properties, vended.clone())?, Some(vended))
            }
        };
        let reach = Reach::in_storage(location, stores).map_err(|error| match error.state {
            SqlState::INSUFFICIENT_PRIVILEGE => {
                error.with_hint("If its tables may lie there, add that to its option storage.")
            }
            _ => error,
        })?;
        Ok(Access { location: location.to_owned(), reach, vended })
    }
}

impl MetadataSource for CatalogSource {
    fn current(&self, known: Option<&Current>) -> Result<Option<Current>> {
        let Connection { client, io, .. } = &*self.connection;
        let Some(table) = io.runtime.block_on(client.table(&self.namespace, &self.name))? else { return Ok(None) };
        // Not every server writes a new file for each change.
        let json = table.metadata.get().as_bytes();
        let id = format!("{:?} {} {}", table.metadata_location, json.len(), crc32fast::hash(json));
        let metadata = match known {
            Some(known) if known.id == id => known.metadata.clone(),
            _ => {
                let context = || format!("could not read the Iceberg table \"{}\"", self.name);
                TableMetadata::parse(json).map_err(|cause| in_context(&context(), &cause))?.into()
            }
        };
        Ok(Some(Current { id, reach: self.reach(&table, &metadata.location)?, metadata }))
    }
}
