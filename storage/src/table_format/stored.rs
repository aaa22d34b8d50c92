//! A table in any format, at one version.

use std::any::Any;
use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use veer_expr::{AsOf, Error, Result, error};

use crate::snapshot::{FileEntry, Snapshot};

/// The earlier versions of a table that are kept ready.
const KEPT_VERSIONS: usize = 4;

/// A cheap handle, whose calls block.
#[derive(Clone)]
pub struct StoredTable {
    pub snapshot: Arc<Snapshot>,
    /// In lower case.
    pub format: &'static str,
    /// An absolute path or a URL.
    pub location: Arc<str>,
    /// Delta's version, or Iceberg's snapshot id.
    pub version: Option<i64>,
    pub(crate) log: Option<Arc<dyn Log>>,
}

/// What a format knows of a table's versions, as of one of them. The calls block.
pub trait Log: Any + Send + Sync {
    /// The table as it is now, for which only what is new is read. `None` if it is gone.
    fn refreshed(self: Arc<Self>) -> Result<Option<StoredTable>>;

    fn as_of(self: Arc<Self>, as_of: &AsOf) -> Result<StoredTable>;

    /// Oldest first.
    fn history(&self, detail: CommitDetail) -> Result<Vec<Commit>>;
}

/// Delta's notes take a request for each commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommitDetail {
    Times,
    Notes,
}

pub struct Commit {
    pub version: i64,
    pub parent: Option<i64>,
    /// Microseconds since 1970.
    pub committed: i64,
    pub operation: Option<String>,
    /// The branches and tags that stand for it.
    pub names: Vec<String>,
    /// What its writer noted, as JSON.
    pub details: Option<String>,
}

impl StoredTable {
    pub fn as_of(&self, as_of: &AsOf) -> Result<StoredTable> {
        let Some(log) = &self.log else {
            let error = Error::unsupported(format!("AS OF on the plain table \"{}\"", self.snapshot.name()));
            return Err(error.with_hint("Only Delta and Iceberg tables keep earlier versions."));
        };
        log.clone().as_of(as_of)
    }

    /// False if it has changes that are not committed, and so no version.
    pub fn hash_version(&self, hasher: &mut impl Hasher) -> bool {
        (&self.location, self.version, self.snapshot.columns(), self.snapshot.file_count()).hash(hasher);
        // A Delta table may be dropped and made again. Iceberg's versions are unique.
        for entry in self.snapshot.loaded_entries().filter(|_| self.format != "iceberg") {
            (entry.path(), entry.bytes()).hash(hasher);
            if let FileEntry::Open(file) = entry {
                (&file.data.object.e_tag, file.data.object.last_modified).hash(hasher);
            }
        }
        self.version.is_some() || !self.snapshot.has_log()
    }

    /// False if its log has a newer version.
    pub fn is_latest(&self) -> Result<bool> {
        let Some(log) = self.log.clone() else { return Ok(true) };
        Ok(log.refreshed()?.is_some_and(|latest| latest.version == self.version))
    }

    /// A plain table has none.
    pub fn history(&self, detail: CommitDetail) -> Result<Vec<Commit>> {
        self.log.as_ref().map_or(Ok(Vec::new()), |log| log.history(detail))
    }
}

pub fn no_such_version(table: &str, as_of: &AsOf, why: &str) -> Error {
    error!(INVALID_PARAMETER_VALUE, "table \"{table}\" has no {as_of}: {why}")
        .with_hint("The view veer.history lists a table's versions.")
}

/// Those that were asked for last, so that a repeated query finds their files open.
#[derive(Default)]
pub struct EarlierVersions(Mutex<VecDeque<StoredTable>>);

impl EarlierVersions {
    pub fn known(&self, version: i64) -> Option<StoredTable> {
        self.0.lock().iter().find(|known| known.version == Some(version)).cloned()
    }

    pub fn get(&self, version: i64, load: impl FnOnce() -> Result<StoredTable>) -> Result<StoredTable> {
        if let Some(known) = self.known(version) {
            return Ok(known);
        }
        // With its log, it would keep itself alive.
        let loaded = StoredTable { log: None, ..load()? };
        let mut kept = self.0.lock();
        kept.truncate(KEPT_VERSIONS - 1);
        kept.push_front(loaded.clone());
        Ok(loaded)
    }
}
