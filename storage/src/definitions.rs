//! Schemas, views, external tables and comments, kept as a log of numbered files.
//!
//! Each file holds one statement's changes. It appears whole or not at all, and only if its number is free, so a crash
//! leaves the old state or the new. A server that finds the number taken reads that change and makes its own again.
//! No file is ever removed: a slow server could take its number a second time, and nobody would read that change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use veer_expr::{Error, Result, bail, error, interrupt};

use crate::refreshed::{Loaded, Refreshed};
use crate::store::{Io, Location, Place, Settings, Store};

/// The default folder, in the first lake.
pub const FOLDER: &str = "_veer";
/// Format 2 added a view's [`Binding`], 3 its options, and 4 its grammar and the format of an external table.
const FORMAT: u64 = 4;
const LAST_FORMAT_OF_0_1: u64 = 2;
const CONCURRENT_READS: usize = 64;
/// Written twice, to see that a bucket refuses the second time.
const PROBE_FILE: &str = "conditional-write-check";
/// How long a number may be taken by a change that cannot be read.
const LONGEST_CONFLICT: Duration = Duration::from_secs(10);
const PAUSES: std::ops::Range<Duration> = Duration::from_millis(20)..Duration::from_secs(1);

pub type Definitions = BTreeMap<Name, Entry>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    pub schema: String,
    /// Absent for the schema itself.
    pub relation: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Absent where only comments are kept, on what a lake holds.
    pub object: Option<Object>,
    pub comment: Option<String>,
    pub column_comments: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Object {
    Schema,
    View {
        query: String,
        /// Names for its first columns, in place of the query's own.
        columns: Vec<String>,
        search_path: String,
        /// The stored definitions that the query names.
        reads: Vec<Name>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        binding: Option<Binding>,
        /// Each is `name=value`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
        /// Release 0.1 made it, and read a few forms in another way than PostgreSQL.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_first_grammar: bool,
    },
    ExternalTable {
        location: String,
        /// The name of a table format with a log. Absent for plain files.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        format: Option<String>,
    },
}

/// What gave a view's text its meaning when the view was made.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// Those that analysis depends on, by name.
    pub settings: BTreeMap<String, String>,
    /// What the literal `'now'` stands for, in microseconds since 1970.
    pub made: i64,
    pub inputs: Vec<Input>,
}

/// A relation that a view reads, with all the columns that it had.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Empty for `read_parquet`, whose argument is the name.
    pub schema: String,
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    format: u64,
    /// Lets a server know its own file, when the answer to its write was lost.
    id: String,
    set: Vec<(Name, Entry)>,
    remove: Vec<Name>,
}

#[derive(Clone, Default)]
struct Version {
    /// That of the last change.
    number: u64,
    definitions: Arc<Definitions>,
}

/// A cheap handle, whose calls block.
#[derive(Clone)]
pub struct DefinitionLog {
    store: Arc<Store>,
    objects: Arc<dyn ObjectStore>,
    latest: Arc<Refreshed<Version>>,
    /// One server's sessions take turns, where they would else undo each other's work.
    writer: Arc<Mutex<Writer>>,
}

#[derive(Default)]
struct Writer {
    has_checked_conditions: bool,
}

/// Waits ever longer for a conflict to end.
struct Backoff {
    began: Instant,
    pause: Duration,
}

impl Backoff {
    fn new() -> Backoff {
        Backoff { began: Instant::now(), pause: PAUSES.start }
    }

    /// False once it has lasted too long.
    fn wait(&mut self) -> bool {
        let end = Instant::now() + self.pause;
        while Instant::now() < end {
            std::thread::sleep(PAUSES.start);
            interrupt::point();
        }
        self.pause = PAUSES.end.min(self.pause * 2);
        self.began.elapsed() < LONGEST_CONFLICT
    }
}

fn file_name(number: u64) -> String {
    format!("{number:010}.json")
}

impl DefinitionLog {
    pub(crate) fn open(location: &Location, io: &Arc<Io>) -> Result<DefinitionLog> {
        let store = Store::open(Settings::of(location)?, io)?;
        let objects = match &store.place {
            Place::Bucket(bucket) => bucket.objects.clone(),
            Place::Folder(folder) => {
                // `object_store` takes no `..`, which can only be in the part that exists.
                let resolve = |known: &std::path::Path| {
                    let path = known.canonicalize().ok()?.join(folder.root.strip_prefix(known).ok()?);
                    Path::from_absolute_path(path).ok()
                };
                let prefix = folder.root.ancestors().find_map(resolve);
                let prefix =
                    prefix.ok_or_else(|| error!(INVALID_NAME, "invalid catalog folder \"{}\"", folder.address))?;
                Arc::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix))
            }
        };
        Ok(DefinitionLog { store, objects, latest: Arc::default(), writer: Arc::default() })
    }

    /// As they are, or in a bucket as they were within the refresh interval.
    pub fn current(&self) -> Result<Arc<Definitions>> {
        Ok(self.version()?.definitions)
    }

    pub fn refresh(&self) {
        self.latest.outdate();
    }

    /// `edit` runs again whenever another server was quicker.
    pub fn change<T>(&self, mut edit: impl FnMut(&mut Definitions) -> Result<T>) -> Result<T> {
        let mut writer = loop {
            interrupt::point();
            if let Some(writer) = self.writer.try_lock_for(PAUSES.start) {
                break writer;
            }
        };
        let (mut tried, mut backoff) = (None, Backoff::new());
        loop {
            self.refresh();
            let Version { number, definitions: before } = self.version()?;
            if tried.replace(number) != Some(number) {
                backoff = Backoff::new();
            } else if !backoff.wait() {
                let (address, name) = (self.store.address(), file_name(number + 1));
                bail!(
                    IO_ERROR,
                    "could not write to the catalog in \"{address}\": the store refuses {name} as a conflict, but does not show it"
                );
            }
            let mut after = Definitions::clone(&before);
            let outcome = edit(&mut after)?;
            after.retain(|_, entry| *entry != Entry::default());
            let remove: Vec<_> = before.keys().filter(|name| !after.contains_key(name)).cloned().collect();
            let set: Vec<_> = after.into_iter().filter(|(name, entry)| before.get(name) != Some(entry)).collect();
            if set.is_empty() && remove.is_empty() {
                return Ok(outcome);
            }
            // A change after a gap could never be read again.
            if number > 0
                && let Err(cause) = self.store.io.runtime.block_on(self.objects.head(&file_name(number).into()))
            {
                bail!(IO_ERROR, "could not find the catalog's last change, {}: {cause}", file_name(number));
            }
            let change = Change { format: FORMAT, id: format!("{:032x}", rand::random::<u128>()), set, remove };
            if self.is_remote() && !writer.has_checked_conditions {
                self.store.io.runtime.block_on(self.check_conditions())?;
                writer.has_checked_conditions = true;
            }
            interrupt::point();
            let written = self.store.io.runtime.block_on(self.write(number + 1, &change));
            self.refresh();
            if written? {
                return Ok(outcome);
            }
        }
    }

    /// A store that ignores `If-None-Match` would let one server overwrite another's change.
    async fn check_conditions(&self) -> Result<()> {
        for _ in 0..2 {
            match self.objects.put_opts(&PROBE_FILE.into(), Bytes::new().into(), PutMode::Create.into()).await {
                Ok(_) => {}
                Err(object_store::Error::AlreadyExists { .. }) => return Ok(()),
                Err(cause) => return Err(self.write_failure(&cause)),
            }
        }
        let address = self.store.address();
        let error = error!(
            FEATURE_NOT_SUPPORTED,
            "could not write to the catalog in \"{address}\": the store ignores If-None-Match, so changes could be lost"
        );
        Err(error.with_hint("Set --catalog or VEER_CATALOG to a folder, or to a store with conditional writes."))
    }

    /// False if the number is taken.
    async fn write(&self, number: u64, change: &Change) -> Result<bool> {
        let bytes = Bytes::from(format!("{}\n", serde_json::to_string_pretty(change).map_err(Error::internal)?));
        let path = file_name(number).into();
        let Err(cause) = self.objects.put_opts(&path, bytes.clone().into(), PutMode::Create.into()).await else {
            return Ok(true);
        };
        match self.read(number).await {
            Ok(Some(found)) => Ok(found == bytes),
            // S3 also says this while another write is under way.
            Ok(None) if matches!(cause, object_store::Error::AlreadyExists { .. }) && self.is_remote() => Ok(false),
            _ => Err(self.write_failure(&cause)),
        }
    }

    fn write_failure(&self, cause: &object_store::Error) -> Error {
        self.failure("write to", cause).with_hint(
            "If the lake is read-only, set --catalog or VEER_CATALOG to a folder or a URL that Veer may write to.",
        )
    }

    fn is_remote(&self) -> bool {
        self.store.bucket().is_some()
    }

    fn version(&self) -> Result<Version> {
        let log = self.clone();
        self.latest.get(&self.store.freshness, move |previous| {
            let value = match (previous, &log.store.place) {
                (Some(known), Place::Folder(folder)) if !folder.root.join(file_name(known.number + 1)).exists() => {
                    known
                }
                (previous, _) => log.store.io.runtime.block_on(log.catch_up(previous.unwrap_or_default()))?,
            };
            Ok(Loaded { value, is_costly: log.is_remote() })
        })
    }

    async fn catch_up(&self, mut version: Version) -> Result<Version> {
        let later = self.objects.list_with_offset(None, &file_name(version.number).into());
        let later: Vec<_> = later.try_collect().await.map_err(|cause| self.failure("read", &cause))?;
        let number_of =
            |name: &str| name.strip_suffix(".json")?.parse().ok().filter(|&number| file_name(number) == name);
        let last = later.iter().filter_map(|file| number_of(file.location.as_ref())).max().unwrap_or(0);
        let changes = stream::iter(version.number + 1..=last).map(|number| self.read_change(number));
        let mut changes = std::pin::pin!(changes.buffered(CONCURRENT_READS));
        while let Some(Change { set, remove, .. }) = changes.try_next().await? {
            let definitions = Arc::make_mut(&mut version.definitions);
            remove.iter().for_each(|name| drop(definitions.remove(name)));
            definitions.extend(set);
            version.number += 1;
        }
        Ok(version)
    }

    async fn read_change(&self, number: u64) -> Result<Change> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let file = format!("{}/{}", self.store.address(), file_name(number));
        let damaged =
            |cause: &dyn std::fmt::Display| error!(DATA_CORRUPTED, "catalog file \"{file}\" is damaged: {cause}");
        let bytes = self.read(number).await?.ok_or_else(|| damaged(&"it is missing"))?;
        let Header { format } = serde_json::from_slice(&bytes).map_err(|cause| damaged(&cause))?;
        if format > FORMAT {
            bail!(
                FEATURE_NOT_SUPPORTED,
                "catalog file \"{file}\" has format {format}, but this version of Veer reads only up to {FORMAT}"
            );
        }
        let mut change: Change = serde_json::from_slice(&bytes).map_err(|cause| damaged(&cause))?;
        for (_, entry) in &mut change.set {
            if let Some(Object::View { has_first_grammar, .. }) = &mut entry.object {
                *has_first_grammar |= format <= LAST_FORMAT_OF_0_1;
            }
        }
        Ok(change)
    }

    async fn read(&self, number: u64) -> Result<Option<Bytes>> {
        match async { self.objects.get(&file_name(number).into()).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some).map_err(|cause| self.failure("read", &cause)),
        }
    }

    fn failure(&self, verb: &str, cause: &object_store::Error) -> Error {
        let cause = self.store.bucket().map_or_else(|| error!(IO_ERROR, "{cause}"), |bucket| bucket.failure(cause));
        crate::error::in_context(&format!("could not {verb} the catalog in \"{}\"", self.store.address()), &cause)
    }
}
