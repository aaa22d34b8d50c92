//! The definitions, kept as a log of numbered files.
//!
//! Each file holds one transaction's changes. It appears whole or not at all, and only if its number is free, so a crash
//! leaves the old state or the new. A server that finds the number taken reads that change and makes its own again.
//! No file is ever removed: a slow server could take its number a second time, and nobody would read that change.
//!
//! A transaction that also changes a table's rows writes its change first, which then *awaits* the table's commit. That one file
//! decides both. The next change records the outcome, and if the writer has died, first takes the commit's name for an empty one.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use parking_lot::Mutex;
use veer_expr::{Error, Result, bail, error, interrupt};

use super::change::{Awaited, Change};
use super::state::Definitions;
use crate::backoff::Backoff;
use crate::error::{corrupt, in_context};
use crate::refreshed::{Loaded, Refreshed};
use crate::store::{Creation, Io, Location, Place, Settings, Store};
use crate::table_format::delta::{PendingCommit, empty_commit};

/// The default folder, in the first lake.
pub const FOLDER: &str = "_veer";
const CONCURRENT_READS: usize = 64;
const PROBE_FILE: &str = "conditional-write-check";
const TURN_INTERVAL: Duration = Duration::from_millis(20);
/// After this long, the writer of an awaited commit is taken for dead. If it is not, it tries again.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
struct Version {
    /// That of the last change whose outcome is known.
    number: u64,
    definitions: Arc<Definitions>,
    /// Whether that change awaited a commit in vain.
    is_last_void: bool,
    /// What the change after it still awaits.
    awaited: Option<Awaited>,
}

/// A cheap handle, whose calls block.
#[derive(Clone)]
pub struct DefinitionLog {
    store: Arc<Store>,
    /// By their schemas.
    lakes: Arc<BTreeMap<String, Arc<Store>>>,
    latest: Arc<Refreshed<Version>>,
    /// One server's sessions take turns, where they would else undo each other's work.
    writer: Arc<Mutex<()>>,
}

fn file_name(number: u64) -> String {
    format!("{number:010}.json")
}

impl DefinitionLog {
    pub(crate) fn open(
        location: &Location,
        lakes: BTreeMap<String, Arc<Store>>,
        io: &Arc<Io>,
    ) -> Result<DefinitionLog> {
        let store = Store::open(Settings::of(location)?, io)?;
        store.objects()?;
        Ok(DefinitionLog { store, lakes: lakes.into(), latest: Arc::default(), writer: Arc::default() })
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

    /// Makes the change and the commit, or neither: then it gives false, since the commit's version was taken.
    /// `edit` runs again whenever another server was quicker.
    pub fn change(
        &self,
        mut edit: impl FnMut(&mut Definitions) -> Result<()>,
        commit: Option<&PendingCommit>,
    ) -> Result<bool> {
        let _turn = loop {
            interrupt::point();
            if let Some(turn) = self.writer.try_lock_for(TURN_INTERVAL) {
                break turn;
            }
        };
        let (mut tried, mut backoff) = (None, Backoff::default());
        loop {
            let Version { number, definitions: before, is_last_void, .. } = self.settled_version()?;
            if tried.replace(number) != Some(number) {
                backoff = Backoff::default();
            } else if !backoff.wait() {
                let (address, name) = (self.store.address(), file_name(number + 1));
                bail!(
                    IO_ERROR,
                    "could not write to the catalog in \"{address}\": the store refuses {name} as a conflict, but does not show it"
                );
            }
            let mut after = Definitions::clone(&before);
            edit(&mut after)?;
            let mut change = Change::between(&before, after);
            if change.is_empty() {
                return commit.map_or(Ok(true), PendingCommit::attempt);
            }
            (change.awaits, change.voids_previous) = (commit.map(|it| self.awaiting(it)).transpose()?, is_last_void);
            if change.has_verifier() {
                self.hide_from_others();
            }
            self.store.io.runtime.block_on(self.check_can_follow(number))?;
            if !self.write(number + 1, &change)? {
                continue;
            }
            let is_made = commit.map_or(Ok(true), PendingCommit::attempt)?;
            // The change is decided, whether or not these fail.
            if commit.is_some() {
                let mut outcome = Change::between(&before, Definitions::clone(&before));
                outcome.voids_previous = !is_made;
                let _ = self.write(number + 2, &outcome);
            }
            let _for_latest = self.version();
            return Ok(is_made);
        }
    }

    fn awaiting(&self, commit: &PendingCommit) -> Result<Awaited> {
        let lake = self.lakes.iter().find(|(_, store)| Arc::ptr_eq(store, commit.store()));
        let (lake, _) =
            lake.ok_or_else(|| Error::unsupported("changing definitions and a table outside the lakes at once"))?;
        Ok(Awaited { lake: lake.clone(), file: commit.path()?.into(), id: commit.id().to_owned() })
    }

    /// The newest, once nothing is awaited.
    fn settled_version(&self) -> Result<Version> {
        let mut backoff = Backoff::default();
        loop {
            self.refresh();
            let version = self.version()?;
            let Some(awaited) = &version.awaited else { return Ok(version) };
            if backoff.elapsed() > PATIENCE {
                let (store, path) = self.place_of(awaited)?;
                store.io.runtime.block_on(store.create(&path, empty_commit()))?;
            }
            if !backoff.wait() {
                bail!(IO_ERROR, "the catalog's last change still awaits the commit \"{}\"", awaited.file);
            }
        }
    }

    fn place_of(&self, Awaited { lake, file, .. }: &Awaited) -> Result<(&Store, Path)> {
        let missing =
            || error!(IO_ERROR, "the catalog's last change awaits a commit in \"{lake}\", which is not mounted");
        Ok((self.lakes.get(lake).ok_or_else(missing)?, Path::parse(file).map_err(corrupt)?))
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

    async fn check_can_follow(&self, number: u64) -> Result<()> {
        // A change after a gap could never be read again.
        let last = file_name(number);
        if number > 0 && self.store.find(&last[..].into()).await?.is_none() {
            bail!(IO_ERROR, "could not find the catalog's last change, {last}");
        }
        if !self.store.has_conditional_writes(&PROBE_FILE.into()).await.map_err(|cause| self.write_failure(&cause))? {
            let address = self.store.address();
            let error = error!(
                FEATURE_NOT_SUPPORTED,
                "could not write to the catalog in \"{address}\": the store ignores If-None-Match, so changes could be lost"
            );
            return Err(
                error.with_hint("Set --catalog or VEER_CATALOG to a folder, or to a store with conditional writes.")
            );
        }
        Ok(())
    }

    /// False if the number is taken.
    fn write(&self, number: u64, change: &Change) -> Result<bool> {
        let bytes = Bytes::from(format!("{}\n", serde_json::to_string_pretty(change).map_err(Error::internal)?));
        let outcome = self.store.io.runtime.block_on(self.store.create(&file_name(number).into(), bytes));
        self.refresh();
        Ok(outcome.map_err(|cause| self.write_failure(&cause))? == Creation::Done)
    }

    fn write_failure(&self, cause: &Error) -> Error {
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
        let later = self.store.objects()?.list_with_offset(None, &file_name(known).into());
        let later: Vec<_> = later.try_collect().await.map_err(|it| self.failure("read", &self.store.failure(&it)))?;
        let number_of =
            |name: &str| name.strip_suffix(".json")?.parse().ok().filter(|&number| file_name(number) == name);
        Ok(later.iter().filter_map(|file| number_of(file.location.as_ref())).max().unwrap_or(0))
    }

    async fn catch_up(&self, mut version: Version, last: u64) -> Result<Version> {
        let changes = stream::iter(version.number + 1..=last).map(|number| self.read_change(number));
        let mut changes = std::pin::pin!(changes.buffered(CONCURRENT_READS));
        let mut next = changes.try_next().await?;
        while let Some(change) = next {
            next = changes.try_next().await?;
            let counts = match (&change.awaits, &next) {
                (None, _) => Some(true),
                (Some(_), Some(next)) => Some(!next.voids_previous),
                (Some(awaited), None) => self.outcome(awaited).await?,
            };
            version.awaited = change.awaits.clone().filter(|_| counts.is_none());
            let Some(counts) = counts else { break };
            if counts {
                change.apply(Arc::make_mut(&mut version.definitions));
            }
            (version.number, version.is_last_void) = (version.number + 1, !counts);
        }
        Ok(version)
    }

    /// Whether the commit was made, if that is decided.
    async fn outcome(&self, awaited: &Awaited) -> Result<Option<bool>> {
        let (store, path) = self.place_of(awaited)?;
        Ok(store.read(&path).await?.map(|commit| memchr::memmem::find(&commit, awaited.id.as_bytes()).is_some()))
    }

    async fn read_change(&self, number: u64) -> Result<Change> {
        let bytes = self.store.read(&file_name(number).into()).await.map_err(|cause| self.failure("read", &cause))?;
        Change::parse(bytes.as_deref(), &format!("{}/{}", self.store.address(), file_name(number)))
    }

    fn failure(&self, verb: &str, cause: &Error) -> Error {
        in_context(&format!("could not {verb} the catalog in \"{}\"", self.store.address()), cause)
    }
}
