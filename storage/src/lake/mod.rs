//! A folder or a bucket of tables.

mod formats;
mod names;
mod parts;
mod pattern;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use formats::Wanted;
use names::{SUFFIX, is_table_name};
pub use names::{TABLES_FOLDER, table_of};
use parking_lot::Mutex;
pub use pattern::Pattern;
use selection::{Listed, Selection};
use veer_expr::functions::quote_identifier;
use veer_expr::{Result, StoredAs, bail};

use crate::file::Reach;
use crate::refreshed::{Loaded, Refreshed};
use crate::snapshot::Snapshot;
use crate::store::{Io, Links, Location, Place, Settings, Store};
use crate::table_format::{self, StoredTable, TablePlace};
use crate::tables::Tables;

/// A local table of up to this many files is listed for every query.
const CHEAP_LISTING: usize = 1000;
/// The patterns whose files are remembered.
const MOST_PATTERNS: usize = 256;
/// How often a listing is tried whose files change before their footers are read.
const ATTEMPTS: usize = 3;

/// A cheap handle, whose calls block.
#[derive(Clone)]
pub struct Lake(Arc<Known>);

struct Known {
    schema: String,
    store: Arc<Store>,
    /// Those of all lakes, in any of which a table's log may name files.
    stores: Arc<[Arc<Store>]>,
    takes_newest_metadata: bool,
    extent: Extent,
    /// The folders that are schemas of their own, by name.
    inner: Arc<Refreshed<Arc<BTreeMap<String, Lake>>>>,
    names: Arc<Refreshed<Arc<BTreeSet<String>>>>,
    tables: Mutex<HashMap<String, Files>>,
    /// With the time of their last use.
    patterns: Mutex<HashMap<String, (Instant, Files)>>,
}

/// The part of a store that a lake is.
#[derive(Clone, PartialEq)]
pub enum Extent {
    All,
    Folder(String),
    /// One at the top.
    File(String),
}

type Files = Arc<Refreshed<Version>>;

#[derive(Clone)]
struct Version {
    /// Absent for a table with a log.
    listed: Option<Arc<Listed>>,
    table: Option<StoredTable>,
}

/// Fails if it is a folder that cannot be read. It takes from the environment only what is not meant for the `first` alone.
pub fn open_store(location: &Location, first: &Location, io: &Arc<Io>) -> Result<Arc<Store>> {
    let store = Store::open(Settings::of_mount(location, first)?, io)?;
    if let Place::Folder(folder) = &store.place
        && let Err(cause) = std::fs::read_dir(&folder.root)
    {
        bail!(UNDEFINED_FILE, "could not open data folder \"{}\": {cause}", location.address);
    }
    Ok(store)
}

impl Lake {
    /// `store` is one of `stores`.
    pub(crate) fn new(
        schema: &str,
        takes_newest_metadata: bool,
        store: &Arc<Store>,
        extent: Extent,
        stores: &Arc<[Arc<Store>]>,
    ) -> Lake {
        Lake(Arc::new(Known {
            schema: schema.to_owned(),
            store: store.clone(),
            stores: stores.clone(),
            takes_newest_metadata,
            extent,
            inner: Arc::default(),
            names: Arc::default(),
            tables: Mutex::default(),
            patterns: Mutex::default(),
        }))
    }

    pub(crate) fn allows(&self, pattern: &Pattern) -> bool {
        !matches!(&self.0.extent, Extent::File(only) if pattern.has_wildcard() || pattern.to_string() != *only)
    }

    /// The name of the table that all of it may be.
    fn own_table(&self) -> Option<&str> {
        self.address().rsplit('/').next().map(table_of).filter(|_| self.0.extent == Extent::All)
    }

    /// Whether all of it is this table.
    pub(crate) fn is_one_table(&self, name: &str) -> bool {
        self.own_table() == Some(name) && self.0.store.names_in("", |_| true).map_or(true, |it| it.are_one_table())
    }

    /// The folders at its top that hold tables of their own.
    pub(crate) fn schemas(&self) -> Result<Arc<BTreeMap<String, Lake>>> {
        /// Each takes a request or a system call.
        const CHEAP_FOLDERS: usize = 32;
        const MOST_REMOTE_FOLDERS: usize = 256;
        let lake = self.clone();
        self.0.inner.get(&self.0.store.freshness, move |previous| {
            let Known { store, stores, takes_newest_metadata, extent, .. } = &*lake.0;
            let is_candidate = |name: &str| *extent == Extent::All && is_table_name(name) && !name.contains(['=', '.']);
            let mut folders = store.names_in("", is_candidate)?.folders;
            if store.bucket().is_some() {
                folders.truncate(MOST_REMOTE_FOLDERS);
            }
            let mut schemas = BTreeMap::new();
            for (name, _) in folders.iter().zip(store.glance_at(&folders)?).filter(|(_, names)| names.are_a_schema()) {
                let new = || Lake::new(name, *takes_newest_metadata, store, Extent::Folder(name.clone()), stores);
                schemas
                    .insert(name.clone(), previous.as_ref().and_then(|it| it.get(name).cloned()).unwrap_or_else(new));
            }
            Ok(Loaded {
                value: Arc::new(schemas),
                is_costly: store.bucket().is_some() || folders.len() > CHEAP_FOLDERS,
            })
        })
    }

    fn folder(&self) -> &str {
        if let Extent::Folder(folder) = &self.0.extent { folder } else { "" }
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.0.store
    }

    /// An absolute path or a URL.
    pub fn address(&self) -> &str {
        self.0.store.address()
    }

    /// Unlike [`Lake::address`], it tells apart two lakes with one URL on different servers.
    pub fn unique_address(&self) -> String {
        self.0.store.unique_address()
    }

    pub(crate) fn own_server(&self) -> Option<&str> {
        self.0.store.own_server()
    }

    /// The files that match, as a table called `name`. For a format with a log, the pattern is its table's location.
    pub fn matching(&self, name: &str, pattern: &Pattern, stored_as: &StoredAs) -> Result<Option<StoredTable>> {
        let wanted = Wanted::new(stored_as)?;
        let known = {
            let mut patterns = self.0.patterns.lock();
            if patterns.len() > MOST_PATTERNS {
                let oldest = patterns.values().map(|(used, _)| *used).min();
                patterns.retain(|_, (used, _)| Some(*used) != oldest);
            }
            let key = format!("{name}\0{pattern}\0{stored_as:?}");
            let entry = patterns.entry(key).or_insert((Instant::now(), Arc::default()));
            entry.0 = Instant::now();
            entry.1.clone()
        };
        let (lake, name, pattern) = (self.clone(), name.to_owned(), pattern.clone());
        let attempt = move |previous: Option<&Version>| match &wanted {
            Wanted::Files(files) => {
                lake.load_folder(&name, &Selection::Pattern(pattern.clone(), files.clone()), previous)
            }
            Wanted::Log(format) => {
                let written = quote_identifier(&name).into_owned();
                let open = || format.open(&lake.place(&name, written, &pattern.to_string(), Links::Report));
                Ok(Version { listed: None, table: Some(refreshed(previous)?.map_or_else(open, Ok)?) })
            }
        };
        Ok(self.get(&known, attempt)?.table)
    }

    /// Has the next query load each table again.
    pub fn refresh(&self) {
        self.0.store.outdate();
    }

    /// `attempt` is repeated if the files change under it.
    fn get(
        &self,
        known: &Files,
        attempt: impl Fn(Option<&Version>) -> Result<Version> + Send + 'static,
    ) -> Result<Version> {
        let freshness = self.0.store.freshness.clone();
        let version = known.get(&self.0.store.freshness, move |previous| {
            let mut attempts = 1;
            loop {
                let began = Instant::now();
                match attempt(previous.as_ref()) {
                    Err(_) if attempts < ATTEMPTS && freshness.is_outdated(began) => attempts += 1,
                    Err(error) => return Err(error),
                    Ok(value) => {
                        let listed = value.listed.as_ref().map_or(1, |listed| listed.count());
                        let is_costly = listed > if freshness.is_remote { 0 } else { CHEAP_LISTING };
                        return Ok(Loaded { value, is_costly });
                    }
                }
            }
        })?;
        if let Some(table) = &version.table {
            self.0.store.io.tables.note_use(known.clone(), table.snapshot.memory_bytes());
        }
        Ok(version)
    }

    fn load_table(&self, name: &str, previous: Option<&Version>) -> Result<Version> {
        if let Some(table) = refreshed(previous)? {
            return Ok(Version { listed: None, table: Some(table) });
        }
        let Known { store, extent, .. } = &*self.0;
        if let Extent::File(only) = extent {
            return self.load_folder(name, &Selection::Path(only.clone()), previous);
        }
        let path = if let Extent::Folder(folder) = extent { format!("{folder}/{name}") } else { name.to_owned() };
        let suffixed = format!("{path}{SUFFIX}");
        let written = format!("{}.{}", quote_identifier(&self.0.schema), quote_identifier(name));
        // The folder `name.parquet` is the table `name`, and not also the table `name.parquet`.
        let folders = if name.ends_with(SUFFIX) { &[&suffixed[..]][..] } else { &[&path[..], &suffixed] };
        let Some((folder, format)) = table_format::find_log(store, folders)? else {
            let version = self.load_folder(name, &Selection::Table(path.clone()), previous)?;
            let is_absent = version.table.is_none() && self.own_table() == Some(name);
            return match is_absent.then(|| store.names_in("", |_| true)).transpose()? {
                Some(names) if names.has_delta_log() => {
                    let table =
                        table_format::log_format("delta")?.open(&self.place(name, written, "", Links::Follow))?;
                    Ok(Version { listed: None, table: Some(table) })
                }
                Some(names) if names.are_one_table() => {
                    self.load_folder(name, &Selection::Path(String::new()), previous)
                }
                _ => Ok(version),
            };
        };
        for other in folders.iter().filter(|other| **other != folder) {
            selection::check_holds_nothing(store, other, name)?;
        }
        Ok(Version { listed: None, table: Some(format.open(&self.place(name, written, folder, Links::Follow))?) })
    }

    pub(crate) fn place(&self, name: &str, written_name: String, folder: &str, links: Links) -> TablePlace {
        let Known { store, stores, takes_newest_metadata, .. } = &*self.0;
        let reach = Reach::in_lakes(store, folder, stores, links);
        TablePlace { name: name.to_owned(), written_name, reach, takes_newest_metadata: *takes_newest_metadata }
    }

    fn load_folder(&self, name: &str, selection: &Selection, previous: Option<&Version>) -> Result<Version> {
        let store = &self.0.store;
        let listed = selection.list(store)?;
        let previous = previous.filter(|previous| previous.listed.is_some());
        if let Some(unchanged) = previous.filter(|previous| previous.listed.as_deref() == Some(&listed)) {
            return Ok(unchanged.clone());
        }
        let before = previous.and_then(|previous| previous.table.clone());
        let known = before.as_ref().map(|table| table.snapshot.data_files()).unwrap_or_default();
        let files = selection.files(store, &listed, &known)?;
        let table = if files.iter().map(Arc::as_ptr).eq(known.iter().map(Arc::as_ptr)) {
            before
        } else {
            (!files.is_empty()).then(|| StoredTable {
                format: files[0].text.as_ref().map_or("parquet", |options| options.syntax.name()),
                snapshot: Snapshot::of_folder(name, store, files, selection.own_folders()).into(),
                location: format!("{}/{}", store.address(), selection.location(&listed)).into(),
                version: None,
                log: None,
            })
        };
        Ok(Version { listed: Some(listed.into()), table })
    }
}

/// The current version of a table that had a log, if it still has that.
fn refreshed(previous: Option<&Version>) -> Result<Option<StoredTable>> {
    let log = previous.and_then(|previous| previous.table.as_ref()?.log.clone());
    log.map_or(Ok(None), |log| log.refreshed())
}

impl Tables for Lake {
    fn table_names(&self) -> Result<Arc<BTreeSet<String>>> {
        let lake = self.clone();
        self.0.names.get(&self.0.store.freshness, move |_| {
            let is_wanted = |name: &str| !matches!(&lake.0.extent, Extent::File(only) if name != only);
            let listed = lake.0.store.names_in(lake.folder(), is_wanted)?;
            let mut names: BTreeSet<_> = listed.tables().map(str::to_owned).collect();
            lake.0.tables.lock().retain(|name, _| names.contains(name) || lake.own_table() == Some(name));
            if let Extent::File(only) = &lake.0.extent {
                names.insert(table_of(only).to_owned());
            } else if let Some(own) = lake.own_table().filter(|_| listed.are_one_table()) {
                names = BTreeSet::from([own.to_owned()]);
            }
            Ok(Loaded { value: Arc::new(names), is_costly: lake.0.store.bucket().is_some() })
        })
    }

    fn table(&self, name: &str) -> Result<Option<StoredTable>> {
        if !is_table_name(name) || matches!(&self.0.extent, Extent::File(only) if name != table_of(only)) {
            return Ok(None);
        }
        let known = self.0.tables.lock().entry(name.to_owned()).or_default().clone();
        let (lake, own) = (self.clone(), name.to_owned());
        let version = self.get(&known, move |previous| lake.load_table(&own, previous))?;
        if version.table.is_none() && version.listed.is_some_and(|listed| listed.count() == 0) {
            self.0.tables.lock().remove(name);
        }
        Ok(version.table)
    }

    fn needs_fetching(&self, name: &str) -> bool {
        let freshness = &self.0.store.freshness;
        freshness.is_remote && self.0.tables.lock().get(name).is_none_or(|known| known.needs_loading(freshness))
    }

    fn refresh_table(&self, name: &str) {
        self.0.names.outdate();
        self.0.inner.outdate();
        self.0.inner.latest().iter().flat_map(|inner| inner.values()).for_each(|inner| inner.refresh_table(name));
        self.0.tables.lock().get(name).iter().for_each(|known| known.outdate());
        self.0.patterns.lock().values().for_each(|(_, known)| known.outdate());
    }
}
