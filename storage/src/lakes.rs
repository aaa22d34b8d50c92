//! All that a server reads: a lake for each of some schemas, the catalogs that give others, and the stored definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use veer_expr::{Result, error};

use crate::definitions::{self, DefinitionLog};
use crate::file::below;
use crate::file_format::by_name;
use crate::lake::{Extent, Lake, Pattern, TABLES_FOLDER, open_store, table_of};
use crate::rest_catalog::{CatalogOptions, RestCatalog};
use crate::store::{Io, Location, Store};
use crate::tables::Tables;

/// The schema of the first lake.
pub const FIRST_SCHEMA: &str = "public";

/// Where a server finds its tables.
#[derive(Default)]
pub struct Locations {
    pub first: Location,
    /// By their schemas.
    pub mounts: BTreeMap<String, Location>,
    pub iceberg_catalogs: BTreeMap<String, CatalogOptions>,
    /// By default a folder of the first lake.
    pub definitions: Option<Location>,
    /// Whether a path may lead anywhere, as for a command that runs with its user's own rights.
    pub has_no_bounds: bool,
}

pub struct Lakes {
    pub(crate) by_schema: BTreeMap<String, Lake>,
    catalogs: Vec<RestCatalog>,
    pub definitions: DefinitionLog,
    pub io: Arc<Io>,
    has_remote: bool,
    /// The first lake's, if paths may lead anywhere.
    unbounded: Option<Location>,
}

impl Lakes {
    /// Blocks only to ask whether a URL that is named as a file is one.
    pub fn open(locations: &Locations, io: Arc<Io>) -> Result<Lakes> {
        let Locations { first, mounts, iceberg_catalogs, definitions, has_no_bounds } = locations;
        let mounts = mounts.iter().map(|(schema, location)| (schema.as_str(), location));
        let all: Vec<_> = [(FIRST_SCHEMA, first)].into_iter().chain(mounts).collect();
        let opened = all.iter().map(|(_, location)| open_extent(location, first, &io)).collect::<Result<Vec<_>>>()?;
        let stores: Arc<[_]> = opened.iter().map(|(store, _)| store.clone()).collect();
        // A table's log must not lead to the neighbours of a lake that is one file.
        let reachable = opened.iter().filter(|(_, extent)| *extent == Extent::All).map(|(store, _)| store.clone());
        let (reachable, mut by_schema): (Arc<[_]>, _) = (reachable.collect(), BTreeMap::new());
        for ((schema, location), (store, extent)) in all.into_iter().zip(opened) {
            let lake = Lake::new(schema, location.takes_newest_metadata, &store, extent, &reachable);
            by_schema.insert(schema.to_owned(), lake);
        }
        let catalogs = iceberg_catalogs.iter().map(|(name, options)| RestCatalog::new(name, options, first, &io));
        let catalogs: Vec<_> = catalogs.collect::<Result<_>>()?;
        let has_remote = !catalogs.is_empty() || stores.iter().any(|store| store.bucket().is_some());

        let address = format!("{}/{}", stores[0].address(), definitions::FOLDER);
        let location = definitions.clone().unwrap_or(Location { address, ..first.clone() });
        let stores = by_schema.iter().map(|(schema, lake)| (schema.clone(), lake.store().clone())).collect();
        let definitions = DefinitionLog::open(&location, stores, &io)?;
        Ok(Lakes { by_schema, catalogs, definitions, io, has_remote, unbounded: has_no_bounds.then(|| first.clone()) })
    }

    pub fn first(&self) -> &Lake {
        &self.by_schema[FIRST_SCHEMA]
    }

    pub fn has_mounts(&self) -> bool {
        self.by_schema.len() > 1
    }

    /// Whether the address lies in some lake.
    pub fn holds(&self, address: &str) -> bool {
        self.by_schema.values().any(|lake| below(lake.address(), address).is_some())
    }

    /// Whether any table may have to wait for the network.
    pub fn has_remote(&self) -> bool {
        self.has_remote
    }

    /// Those of the mounts and of the catalogs. A catalog that has never answered adds none. Blocks.
    pub fn mounted_schemas(&self) -> BTreeSet<String> {
        let mut schemas: BTreeSet<_> = self.by_schema.keys().cloned().collect();
        for listed in self.catalogs.iter().filter_map(|catalog| catalog.schemas().ok()) {
            schemas.extend(listed.keys().cloned());
        }
        schemas
    }

    /// The folders of the first lake that hold tables of their own, unless a mount has their name. Blocks.
    pub fn folder_schemas(&self) -> Vec<String> {
        let folders = self.first().schemas().unwrap_or_default();
        folders.keys().filter(|name| self.known_tables(name).is_none()).cloned().collect()
    }

    pub fn folder_tables(&self, schema: &str) -> Option<Arc<dyn Tables>> {
        Some(Arc::new(self.first().schemas().ok()?.get(schema)?.clone()))
    }

    /// Whether two tables, each with its schema, may have files in common, since one is a folder that holds the other.
    pub fn may_overlap(&self, a: (&str, &str), b: (&str, &str)) -> bool {
        let holds = |(schema, table): (&str, &str), (inner_schema, _): (&str, &str)| {
            let is_whole_lake = self.by_schema.get(schema).is_some_and(|lake| lake.is_one_table(table));
            schema == inner_schema && is_whole_lake
                || schema == FIRST_SCHEMA && table == inner_schema && self.known_tables(inner_schema).is_none()
        };
        a != b && (holds(a, b) || holds(b, a))
    }

    /// Those of a mount, a catalog or a folder. Blocks.
    pub fn tables(&self, schema: &str) -> Result<Option<Arc<dyn Tables>>> {
        Ok(self.mounted_tables(schema)?.or_else(|| self.folder_tables(schema)))
    }

    /// A lake hides a namespace of its name. It fails if a catalog that may have the schema has never answered. Blocks.
    pub fn mounted_tables(&self, schema: &str) -> Result<Option<Arc<dyn Tables>>> {
        if let Some(lake) = self.by_schema.get(schema) {
            return Ok(Some(Arc::new(lake.clone())));
        }
        let (mut found, mut failure) = (Vec::new(), None);
        for catalog in self.catalogs.iter().filter(|catalog| catalog.may_have(schema)) {
            match catalog.schemas() {
                Ok(schemas) => found.extend(schemas.get(schema).map(|namespace| (&catalog.name, namespace.clone()))),
                Err(cause) => failure = Some(cause),
            }
        }
        match &found[..] {
            [] => failure.map_or(Ok(None), Err),
            [(_, namespace)] => Ok(Some(namespace.clone())),
            [(first, _), (second, _), ..] => {
                let error = error!(
                    AMBIGUOUS_ALIAS,
                    "the catalogs \"{first}\" and \"{second}\" both have the schema \"{schema}\""
                );
                Err(error.with_hint("Give one of them a schema_prefix."))
            }
        }
    }

    /// The same by what the catalogs last said, without waiting for any.
    pub fn known_tables(&self, schema: &str) -> Option<Arc<dyn Tables>> {
        if let Some(lake) = self.by_schema.get(schema) {
            return Some(Arc::new(lake.clone()));
        }
        Some(self.catalogs.iter().find_map(|catalog| catalog.known_schemas()?.get(schema).cloned())?)
    }

    /// Starts to load a table that would wait for the network, so that a query's tables don't wait in turn.
    pub fn start_table(&self, schema: &str, name: &str) {
        let Some(tables) = self.known_tables(schema).filter(|tables| tables.needs_fetching(name)) else { return };
        if !self.io.refresh_interval.is_zero() {
            // The name may also be that of a WITH query. The query that needs the table meets any error itself.
            let name = name.to_owned();
            self.io
                .runtime
                .spawn_blocking(move || tables.table_names().ok()?.contains(&name).then(|| tables.table(&name)));
        }
    }

    /// Finds a lake that holds `path`, which is absolute, a URL, or relative to the first lake. `may_read` takes a
    /// schema, and a table unless the path may match any. Touches no file, so a refusal tells nothing about them.
    pub fn locate(&self, path: &str, may_read: impl Fn(&str, Option<&str>) -> bool) -> Result<(Lake, Pattern)> {
        if let Some(first) = self.unbounded.as_ref().filter(|_| !self.holds(path) || !path.contains("://")) {
            return self.anywhere(path, first);
        }
        let is_relative = !path.starts_with('/') && !path.contains("://");
        let holders = self.by_schema.iter().filter_map(|(schema, lake)| {
            let within = match is_relative {
                true => (schema == FIRST_SCHEMA).then_some(path),
                false => path.strip_prefix(lake.address()).filter(|rest| rest.is_empty() || rest.starts_with('/')),
            };
            Some((schema, lake, within?))
        });
        for (schema, lake, within) in holders.clone() {
            let pattern = Pattern::new(within)?;
            // The catalog holds the verifiers of passwords.
            let is_catalog = below(self.definitions.address(), &format!("{}/{pattern}", lake.address())).is_some();
            // Veer's own tables belong to any schema.
            let holds_own_tables = pattern.to_string().split('/').any(|name| name == TABLES_FOLDER);
            let is_readable =
                if holds_own_tables { may_read(TABLES_FOLDER, None) } else { may_read(schema, pattern.table()) };
            if is_catalog || !lake.allows(&pattern) || !is_readable {
                continue;
            }
            if holders.clone().any(|(_, other, _)| other.own_server() != lake.own_server()) {
                let error = error!(AMBIGUOUS_ALIAS, "path \"{path}\" lies in several lakes, on different servers");
                return Err(error.with_hint("Name a table by its schema, or give a path relative to the first lake."));
            }
            return Ok((lake.clone(), pattern));
        }
        let denied = error!(INSUFFICIENT_PRIVILEGE, "permission denied for path \"{path}\"");
        Err(denied.with_hint("A path must lie inside a configured lake, in a table that the user may read."))
    }

    /// A lake of the folder above what `path` names for certain.
    fn anywhere(&self, path: &str, first: &Location) -> Result<(Lake, Pattern)> {
        let fixed = path[..path.find(['*', '?', '[']).unwrap_or(path.len())].trim_end_matches('/');
        let start = fixed.rfind('/').filter(|&slash| !fixed[..=slash].ends_with("://")).map(|slash| slash + 1);
        let (folder, rest) = path.split_at(start.unwrap_or(if path.contains("://") { fixed.len() } else { 0 }));
        let address = if folder.is_empty() { ".".to_owned() } else { folder.to_owned() };
        let store = open_store(&Location { address, ..first.clone() }, first, &self.io)?;
        let lake = Lake::new(FIRST_SCHEMA, first.takes_newest_metadata, &store, Extent::All, &[store.clone()].into());
        Ok((lake, Pattern::new(rest)?))
    }

    /// Has the next queries list everything again.
    pub fn refresh(&self) {
        self.by_schema.values().for_each(Lake::refresh);
        self.catalogs.iter().for_each(RestCatalog::refresh);
        self.definitions.refresh();
    }

    /// The same for the tables of this name, in any schema.
    pub fn refresh_table(&self, name: &str) {
        self.by_schema.values().for_each(|lake| lake.refresh_table(name));
        for schemas in self.catalogs.iter().filter_map(RestCatalog::known_schemas) {
            schemas.values().for_each(|namespace| namespace.refresh_table(name));
        }
    }
}

/// For a location that is one file, the store is its folder.
fn open_extent(location: &Location, first: &Location, io: &Arc<Io>) -> Result<(Arc<Store>, Extent)> {
    let address = &location.address;
    let (folder, name) = address.rsplit_once('/').unwrap_or((".", address));
    let is_url = address.contains("://");
    let is_data = table_of(name) != name || by_name(name).is_some();
    if is_data && if is_url { !folder.ends_with('/') } else { std::path::Path::new(address).is_file() } {
        let store = open_store(&Location { address: format!("{folder}/"), ..location.clone() }, first, io)?;
        if !is_url || io.runtime.block_on(store.find(&name.into()))?.is_some() {
            return Ok((store, Extent::File(name.to_owned())));
        }
    }
    Ok((open_store(location, first, io)?, Extent::All))
}
