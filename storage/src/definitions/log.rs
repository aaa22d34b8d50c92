//! The definitions, kept as a log of numbered files.
//!
//! Each file holds one statement's changes. It appears whole or not at all, and only if its number is free, so a crash
//! leaves the old state or the new. A server that finds the number taken reads that change and makes its own again.
//! No file is ever removed: a slow server could take its number a second time, and nobody would read that change.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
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

use super::objects::{Entry, Name, Object};
use super::roles::Role;
use super::state::Definitions;
use crate::refreshed::{Loaded, Refreshed};
use crate::store::{Io, Location, Place, Settings, Store};

/// The default folder, in the first lake.
pub const FOLDER: &str = "_veer";
/// Format 2 added a view's binding, 3 its options, 4 its grammar and the format of an external table, and 5 roles, rights, functions and the options of an external table.
const FORMAT: u64 = 5;
const LAST_FORMAT_OF_0_1: u64 = 2;
const CONCURRENT_READS: usize = 64;
/// Written twice, to see that a bucket refuses the second time.
const PROBE_FILE: &str = "conditional-write-check";
/// How long a number may be taken by a change that cannot be read.
const LONGEST_CONFLICT: Duration = Duration::from_secs(10);
const PAUSES: std::ops::Range<Duration> = Duration::from_millis(20)..Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    format: u64,
    /// Lets a server know its own file, when the answer to its write was lost.
    id: String,
    set: Vec<(Name, Entry)>,
    remove: Vec<Name>,
    /// One that is absent has been dropped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    roles: Vec<(String, Option<Role>)>,
}

impl Change {
    /// `None` if they don't differ.
    fn between(before: &Definitions, mut after: Definitions) -> Option<Change> {
        let id = format!("{:032x}", rand::random::<u128>());
        let mut change = Change { format: FORMAT, id, set: Vec::new(), remove: Vec::new(), roles: Vec::new() };
        let edited = after.take_edited();
        for name in edited.names.into_iter().filter(|name| before.get(name) != after.get(name)) {
            match after.get(&name) {
                Some(entry) => change.set.push((name, entry.clone())),
                None => change.remove.push(name),
            }
        }
        for name in edited.roles.into_iter().filter(|name| before.role(name) != after.role(name)) {
            change.roles.push((name.clone(), after.role(&name).cloned()));
        }
        (change.set.len() + change.remove.len() + change.roles.len() > 0).then_some(change)
    }

    fn apply(self, all: &mut Definitions) {
        for name in &self.remove {
            all.remove(name);
        }
        for (name, new) in self.set {
            all.edit(&name, |entry| *entry = new);
        }
        for (name, role) in self.roles {
            all.set_role(&name, role);
        }
        all.take_edited();
    }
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

/// The parser quotes a value that is out of its place.
fn without_verifiers(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    if text.contains("SCRAM-") { format!("a verifier is misplaced at line {}", cause.line()) } else { text }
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

    /// As they were when they were last read. It never waits.
    pub fn latest(&self) -> Arc<Definitions> {
        self.latest.latest().unwrap_or_default().definitions
    }

    /// An absolute path or a URL.
    pub(crate) fn address(&self) -> &str {
        self.store.address()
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
            let Some(change) = Change::between(&before, after) else { return Ok(outcome) };
            // A change after a gap could never be read again.
            if number > 0
                && let Err(cause) = self.store.io.runtime.block_on(self.objects.head(&file_name(number).into()))
            {
                bail!(IO_ERROR, "could not find the catalog's last change, {}: {cause}", file_name(number));
            }
            if self.is_remote() && !writer.has_checked_conditions {
                self.store.io.runtime.block_on(self.check_conditions())?;
                writer.has_checked_conditions = true;
            }
            if change.roles.iter().flat_map(|(_, role)| role).any(|role| role.verifier.is_some()) {
                self.hide_from_others();
            }
            interrupt::point();
            let written = self.store.io.runtime.block_on(self.write(number + 1, &change));
            self.refresh();
            if written? {
                // For `latest`. The change is made, whether or not this fails.
                let _ = self.version();
                return Ok(outcome);
            }
        }
    }

    /// Its owner and group keep their rights, so that servers under several accounts can share it.
    fn hide_from_others(&self) {
        let Place::Folder(folder) = &self.store.place else { return };
        let hidden = std::fs::create_dir_all(&folder.root).and_then(|()| {
            let mode = folder.root.metadata()?.permissions().mode();
            std::fs::set_permissions(&folder.root, Permissions::from_mode(mode & !0o007))
        });
        if let Err(cause) = hidden {
            tracing::warn!("could not close the catalog, which holds verifiers, to the machine's other users: {cause}");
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

    pub fn is_remote(&self) -> bool {
        self.store.bucket().is_some()
    }

    fn version(&self) -> Result<Version> {
        let log = self.clone();
        self.latest.get(&self.store.freshness, move |previous| {
            let value = match (previous, &log.store.place) {
                // Listing a folder takes time for each change that there has ever been.
                (Some(known), Place::Folder(folder)) if known.number > 0 || !folder.root.exists() => {
                    let later = (known.number + 1..).take_while(|&number| folder.root.join(file_name(number)).exists());
                    match later.last() {
                        Some(last) => log.store.io.runtime.block_on(log.catch_up(known, last))?,
                        None => known,
                    }
                }
                (previous, _) => log.store.io.runtime.block_on(async {
                    let known = previous.unwrap_or_default();
                    let last = log.last_number(known.number).await?;
                    log.catch_up(known, last).await
                })?,
            };
            Ok(Loaded { value, is_costly: log.is_remote() })
        })
    }

    async fn last_number(&self, known: u64) -> Result<u64> {
        let later = self.objects.list_with_offset(None, &file_name(known).into());
        let later: Vec<_> = later.try_collect().await.map_err(|cause| self.failure("read", &cause))?;
        let number_of =
            |name: &str| name.strip_suffix(".json")?.parse().ok().filter(|&number| file_name(number) == name);
        Ok(later.iter().filter_map(|file| number_of(file.location.as_ref())).max().unwrap_or(0))
    }

    async fn catch_up(&self, mut version: Version, last: u64) -> Result<Version> {
        let changes = stream::iter(version.number + 1..=last).map(|number| self.read_change(number));
        let mut changes = std::pin::pin!(changes.buffered(CONCURRENT_READS));
        while let Some(change) = changes.try_next().await? {
            change.apply(Arc::make_mut(&mut version.definitions));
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
        let mut change: Change = serde_json::from_slice(&bytes).map_err(|cause| damaged(&without_verifiers(&cause)))?;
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
