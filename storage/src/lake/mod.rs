//! A folder or a bucket of tables.

mod parts;
mod pattern;
mod selection;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
pub use pattern::Pattern;
use selection::{Listed, SUFFIX, Selection};
use veer_expr::functions::quote_identifier;
use veer_expr::{Result, bail};

use crate::definitions;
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
    names: Arc<Refreshed<Arc<BTreeSet<String>>>>,
    tables: Mutex<HashMap<String, Files>>,
    /// With the time of their last use.
    patterns: Mutex<HashMap<String, (Instant, Files)>>,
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
    /// `store` is that of `location`, and one of `stores`.
    pub(crate) fn new(schema: &str, location: &Location, store: &Arc<Store>, stores: &Arc<[Arc<Store>]>) -> Lake {
        Lake(Arc::new(Known {
            schema: schema.to_owned(),
            store: store.clone(),
            stores: stores.clone(),
            takes_newest_metadata: location.takes_newest_metadata,
            names: Arc::default(),
            tables: Mutex::default(),
            patterns: Mutex::default(),
        }))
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

    /// The files that match, as a table called `name`. With a `format`, the pattern is the location of a table with a log.
    pub fn matching(&self, name: &str, pattern: &Pattern, format: Option<&str>) -> Result<Option<StoredTable>> {
        let known = {
            let mut patterns = self.0.patterns.lock();
            if patterns.len() > MOST_PATTERNS {
                let oldest = patterns.values().map(|(used, _)| *used).min();
                patterns.retain(|_, (used, _)| Some(*used) != oldest);
            }
            let key = format!("{name}\0{pattern}\0{format:?}");
            let entry = patterns.entry(key).or_insert((Instant::now(), Arc::default()));
            entry.0 = Instant::now();
            entry.1.clone()
        };
        let format = format.map(table_format::log_format).transpose()?;
        let (lake, name, pattern) = (self.clone(), name.to_owned(), pattern.clone());
        let attempt = move |previous: Option<&Version>| match format {
            None => lake.load_folder(&name, &Selection::Pattern(pattern.clone()), previous),
            Some(format) => {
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
        let (store, suffixed) = (&self.0.store, format!("{name}{SUFFIX}"));
        // The folder `name.parquet` is the table `name`, and not also the table `name.parquet`.
        let folders = if name.ends_with(SUFFIX) { &[&suffixed[..]][..] } else { &[name, &suffixed] };
        let Some((folder, format)) = table_format::find_log(store, folders)? else {
            return self.load_folder(name, &Selection::Table(name.to_owned()), previous);
        };
        for other in folders.iter().filter(|other| **other != folder) {
            selection::check_holds_nothing(store, other, name)?;
        }
        let written = format!("{}.{}", quote_identifier(&self.0.schema), quote_identifier(name));
        Ok(Version { listed: None, table: Some(format.open(&self.place(name, written, folder, Links::Follow))?) })
    }

    fn place(&self, name: &str, written_name: String, folder: &str, links: Links) -> TablePlace {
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
                snapshot: Snapshot::of_folder(name, store, files, selection.own_folders()).into(),
                format: "parquet",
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
            let (files, folders) = lake.0.store.top_names()?;
            let files = files.iter().filter_map(|name| name.strip_suffix(SUFFIX));
            let names = files.chain(folders.iter().map(|name| table_of(name)));
            let names: BTreeSet<_> = names.filter(|name| is_table_name(name)).map(str::to_owned).collect();
            lake.0.tables.lock().retain(|name, _| names.contains(name));
            Ok(Loaded { value: Arc::new(names), is_costly: lake.0.store.bucket().is_some() })
        })
    }

    fn table(&self, name: &str) -> Result<Option<StoredTable>> {
        if !is_table_name(name) {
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
        self.0.tables.lock().get(name).iter().for_each(|known| known.outdate());
        self.0.patterns.lock().values().for_each(|(_, known)| known.outdate());
    }
}

/// The table that a file or a folder at the top of a lake stands for.
fn table_of(name: &str) -> &str {
    name.strip_suffix(SUFFIX).unwrap_or(name)
}

/// Names come from SQL, so this also keeps a query inside the lake.
fn is_table_name(name: &str) -> bool {
    const LONGEST_FILE_NAME: usize = 255;
    let is_plain = !name.starts_with('.') && !name.contains(|c: char| c == '/' || c.is_ascii_control());
    is_plain && (1..=LONGEST_FILE_NAME - SUFFIX.len()).contains(&name.len()) && name != definitions::FOLDER
}
