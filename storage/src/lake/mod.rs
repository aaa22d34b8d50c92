//! A folder or a bucket of tables.

mod data_files;
mod footers;
mod pattern;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use data_files::{data_files, is_hidden, list_plain};
use foldhash::HashMap;
use object_store::ObjectMeta;
use parking_lot::Mutex;
pub use pattern::Pattern;
use veer_expr::{Result, bail, error};

use crate::refreshed::{Loaded, Refreshed};
use crate::store::{Io, Links, Location, Place, Store};
use crate::{Table, definitions};

const SUFFIX: &str = ".parquet";
/// A local table of up to this many files is listed for every query.
const CHEAP_LISTING: usize = 1000;
/// The patterns whose files are remembered.
const MOST_PATTERNS: usize = 256;
/// The tables that one query loads at once.
const MOST_STARTED: usize = 32;
/// How often a listing is tried whose files change before their footers are read.
const ATTEMPTS: usize = 3;

/// A cheap handle, whose calls block. It keeps the footers of the files that are unchanged.
#[derive(Clone)]
pub struct Lake(Arc<Known>);

struct Known {
    store: Arc<Store>,
    names: Arc<Refreshed<Arc<BTreeSet<String>>>>,
    tables: Mutex<HashMap<String, Files>>,
    /// With the time of their last use.
    patterns: Mutex<HashMap<String, (Instant, Files)>>,
}

type Files = Arc<Refreshed<Snapshot>>;

#[derive(Clone)]
struct Snapshot {
    objects: Arc<[ObjectMeta]>,
    table: Option<Arc<Table>>,
}

impl Lake {
    pub fn open(location: &Location, io: &Arc<Io>) -> Result<Lake> {
        let store = Store::open(location, io)?;
        if let Place::Folder(folder) = &store.place
            && let Err(cause) = std::fs::read_dir(&folder.root)
        {
            bail!(UNDEFINED_FILE, "could not open data folder \"{}\": {cause}", location.address);
        }
        Ok(Lake(Arc::new(Known { store, names: Arc::default(), tables: Mutex::default(), patterns: Mutex::default() })))
    }

    /// An absolute path or a URL.
    pub fn address(&self) -> &str {
        self.0.store.address()
    }

    pub fn is_remote(&self) -> bool {
        self.0.store.bucket().is_some()
    }

    /// Sorted. Reads no file, so it includes a folder that turns out to hold no Parquet.
    pub fn table_names(&self) -> Result<Arc<BTreeSet<String>>> {
        let lake = self.clone();
        self.0.names.get(&self.0.store, move |_| {
            let (files, folders) = lake.0.store.top_names()?;
            let files = files.iter().filter_map(|name| name.strip_suffix(SUFFIX));
            let names = files.chain(folders.iter().map(|name| table_of(name)));
            let names: BTreeSet<_> = names.filter(|name| is_table_name(name)).map(str::to_owned).collect();
            lake.0.tables.lock().retain(|name, _| names.contains(name));
            Ok(Loaded { value: Arc::new(names), is_costly: lake.0.store.bucket().is_some() })
        })
    }

    /// The table's files, as they are or as they were within the refresh interval. `name` must match exactly.
    pub fn table(&self, name: &str) -> Result<Option<Arc<Table>>> {
        if !is_table_name(name) {
            return Ok(None);
        }
        let known = self.0.tables.lock().entry(name.to_owned()).or_default().clone();
        let (lake, own) = (self.clone(), name.to_owned());
        let snapshot = known.get(&self.0.store, move |previous| lake.load(&own, 1, previous, || lake.list(&own)))?;
        if snapshot.objects.is_empty() {
            self.0.tables.lock().remove(name);
        }
        Ok(snapshot.table)
    }

    /// Starts to load those of the tables that would wait for the network, so that they don't wait in turn.
    pub fn start_tables(&self, mut names: Vec<String>) {
        let store = &self.0.store;
        if store.io.refresh_interval.is_zero() {
            return;
        }
        names.retain(|name| !self.0.tables.lock().get(name).is_some_and(|known| known.is_at_hand(store)));
        for name in names.into_iter().take(MOST_STARTED) {
            let lake = self.clone();
            // A name may also be that of a WITH query. The query that needs the table meets any error itself.
            store
                .io
                .runtime
                .spawn_blocking(move || lake.table_names().ok()?.contains(&name).then(|| lake.table(&name)));
        }
    }

    /// The files that match, as a table called `name`.
    pub fn matching(&self, name: &str, pattern: &Pattern) -> Result<Option<Arc<Table>>> {
        let known = {
            let mut patterns = self.0.patterns.lock();
            if patterns.len() > MOST_PATTERNS {
                let oldest = patterns.values().map(|(used, _)| *used).min();
                patterns.retain(|_, (used, _)| Some(*used) != oldest);
            }
            let entry = patterns.entry(format!("{name}\0{pattern}")).or_insert((Instant::now(), Arc::default()));
            entry.0 = Instant::now();
            entry.1.clone()
        };
        let (lake, name, pattern) = (self.clone(), name.to_owned(), pattern.clone());
        let load = move |previous| lake.load(&name, 0, previous, || pattern.list(&lake.0.store));
        Ok(known.get(&self.0.store, load)?.table)
    }

    /// Has the next query list the table again, or else all tables.
    pub fn refresh(&self, table: Option<&str>) {
        let Some(table) = table else { return self.0.store.outdate() };
        self.0.names.outdate();
        self.0.tables.lock().get(table).iter().for_each(|known| known.outdate());
        self.0.patterns.lock().values().for_each(|(_, known)| known.outdate());
    }

    /// The first `own_folders` of each path are not partitions.
    fn load(
        &self,
        name: &str,
        own_folders: usize,
        previous: Option<Snapshot>,
        list: impl Fn() -> Result<Vec<ObjectMeta>>,
    ) -> Result<Loaded<Snapshot>> {
        let store = &self.0.store;
        let attempt = || {
            let objects = list()?;
            if let Some(unchanged) = previous.as_ref().filter(|previous| *previous.objects == *objects) {
                return Ok(unchanged.clone());
            }
            let files = footers::load(store, &objects, previous.as_ref().and_then(|known| known.table.as_deref()))?;
            let table = (!files.is_empty()).then(|| Arc::new(Table::new(name, store.clone(), files, own_folders)));
            Ok(Snapshot { objects: objects.into(), table })
        };
        let mut attempts = 1;
        loop {
            let began = Instant::now();
            match attempt() {
                Err(_) if attempts < ATTEMPTS && store.is_outdated(began) => attempts += 1,
                Err(error) => return Err(error),
                Ok(value) => {
                    let is_costly = value.objects.len() > if store.bucket().is_some() { 0 } else { CHEAP_LISTING };
                    return Ok(Loaded { value, is_costly });
                }
            }
        }
    }

    /// The files that may hold the table's rows, sorted by path.
    fn list(&self, name: &str) -> Result<Vec<ObjectMeta>> {
        let (store, suffixed) = (&self.0.store, format!("{name}{SUFFIX}"));
        let (mut listings, is_plain) = list_plain(store, &[name, &suffixed], Links::Follow)?;
        if listings.iter().any(|listing| listing.file.is_some() || !listing.below.is_empty()) {
            is_plain?;
        }
        let (with_suffix, plain) = (listings.swap_remove(1), listings.swap_remove(0));
        let is_data = |path: &str| !path.split('/').skip(1).any(is_hidden);
        let in_suffixed = match with_suffix.file {
            Some(file) if file.size == 0 => bail!(DATA_CORRUPTED, "could not read file \"{suffixed}\": it is empty"),
            Some(file) => vec![file],
            None => data_files(with_suffix.below, is_data, |_| Some(name.to_owned()))?,
        };
        // The folder `name.parquet` is the table `name`, and not also the table `name.parquet`.
        let in_plain = if name.ends_with(SUFFIX) { Vec::new() } else { plain.below };
        let in_plain = data_files(in_plain, is_data, |_| Some(name.to_owned()))?;
        if in_suffixed.is_empty() {
            return Ok(in_plain);
        }
        if !footers::load(store, &in_plain, None)?.is_empty() {
            let message = error!(AMBIGUOUS_ALIAS, "table \"{name}\" is both \"{suffixed}\" and the folder \"{name}\"");
            return Err(message.with_hint("Rename one of them."));
        }
        Ok(in_suffixed)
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
