//! One version of an Iceberg table, from which the next ones are reached by reading only their new manifests.

use std::sync::Arc;

use veer_expr::{AsOf, Result};

use super::manifest::ManifestContext;
use super::metadata::{self, TableMetadata};
use super::paths::Paths;
use super::schema::Schema;
use super::segments::{self, Manifests};
use crate::error::in_context;
use crate::file::Reach;
use crate::snapshot::Snapshot;
use crate::table_format::stored::{Commit, CommitDetail, EarlierVersions, Log, StoredTable, no_such_version};

/// Whatever knows which metadata is a table's current one.
pub trait MetadataSource: Send + Sync {
    /// `None` if there is no such table. It may give `known` again if that still holds. Blocks.
    fn current(&self, known: Option<&Current>) -> Result<Option<Current>>;
}

#[derive(Clone)]
pub struct Current {
    /// It differs between versions of the metadata.
    pub id: String,
    pub metadata: Arc<TableMetadata>,
    /// Its folder is where the table lies now.
    pub reach: Arc<Reach>,
}

struct IcebergTable {
    name: String,
    source: Arc<dyn MetadataSource>,
    current: Current,
    snapshot_id: Option<i64>,
    snapshot: Arc<Snapshot>,
    manifests: Manifests,
    earlier: EarlierVersions,
}

/// Blocks.
pub fn open(name: &str, source: Arc<dyn MetadataSource>) -> Result<Option<StoredTable>> {
    let current = source.current(None)?;
    current.map(|current| Ok(IcebergTable::latest(name, source, current, None)?.stored())).transpose()
}

fn in_table<T>(name: &str, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|cause| in_context(&format!("could not read the Iceberg table \"{name}\""), &cause))
}

/// With the schema of `schema_id`, or else the current one.
fn load(
    name: &str,
    Current { metadata, reach, .. }: &Current,
    snapshot: Option<&metadata::Snapshot>,
    schema_id: Option<i64>,
    known: Option<&Manifests>,
) -> Result<(Snapshot, Manifests)> {
    let schema = Schema::parse(metadata.schema(schema_id)?, metadata)?;
    let paths = Paths::new(reach, &metadata.location, metadata.table_uuid.as_deref());
    let context = ManifestContext::new(paths, schema, known.map(|known| &known.context));
    reach.home.io.runtime.block_on(segments::load(name, metadata, snapshot, context, known))
}

impl IcebergTable {
    fn latest(
        name: &str,
        source: Arc<dyn MetadataSource>,
        current: Current,
        known: Option<&Manifests>,
    ) -> Result<Arc<IcebergTable>> {
        let snapshot = in_table(name, current.metadata.current_snapshot())?;
        let snapshot_id = snapshot.map(|snapshot| snapshot.snapshot_id);
        let (snapshot, manifests) = in_table(name, load(name, &current, snapshot, None, known))?;
        let (name, snapshot, earlier) = (name.to_owned(), snapshot.into(), EarlierVersions::default());
        Ok(Arc::new(IcebergTable { name, source, current, snapshot_id, snapshot, manifests, earlier }))
    }

    fn stored(self: Arc<Self>) -> StoredTable {
        StoredTable { log: Some(self.clone()), ..stored(self.snapshot.clone(), &self.current, self.snapshot_id) }
    }

    fn find<'a>(&self, metadata: &'a TableMetadata, as_of: &AsOf) -> Result<&'a metadata::Snapshot> {
        let refused = |why: &str| no_such_version(&self.name, as_of, why);
        let id = match as_of {
            AsOf::Number(id) => *id,
            AsOf::Name(name) => {
                let id = metadata.reference(name).or_else(|| name.parse().ok());
                id.ok_or_else(|| refused("no branch or tag has that name"))?
            }
            AsOf::Time(time) => {
                metadata.snapshot_id_at(time.div_euclid(1000)).ok_or_else(|| refused("its history begins later"))?
            }
        };
        metadata.snapshot(id).ok_or_else(|| refused(&format!("the snapshot {id} has expired, or never existed")))
    }
}

fn stored(snapshot: Arc<Snapshot>, current: &Current, version: Option<i64>) -> StoredTable {
    StoredTable { snapshot, format: "iceberg", location: current.reach.location().into(), version, log: None }
}

impl Log for IcebergTable {
    fn refreshed(self: Arc<Self>) -> Result<Option<StoredTable>> {
        let table = match self.source.current(Some(&self.current))? {
            None => return Ok(None),
            Some(current) if current.id == self.current.id && Arc::ptr_eq(&current.reach, &self.current.reach) => self,
            Some(current) => IcebergTable::latest(&self.name, self.source.clone(), current, Some(&self.manifests))?,
        };
        Ok(Some(table.stored()))
    }

    fn as_of(self: Arc<Self>, as_of: &AsOf) -> Result<StoredTable> {
        // The version may have been committed since the table was last refreshed. A branch stays where it was, so that
        // a transaction sees one state of the table.
        let mut current = self.current.clone();
        if matches!(as_of, AsOf::Time(_)) || self.find(&current.metadata, as_of).is_err() {
            current = self.source.current(Some(&current))?.unwrap_or(current);
        }
        let snapshot = self.find(&current.metadata, as_of)?;
        self.earlier.get(snapshot.snapshot_id, || {
            let loaded = load(&self.name, &current, Some(snapshot), snapshot.schema_id, Some(&self.manifests));
            Ok(stored(in_table(&self.name, loaded)?.0.into(), &current, Some(snapshot.snapshot_id)))
        })
    }

    fn history(&self, _: CommitDetail) -> Result<Vec<Commit>> {
        let metadata = &self.current.metadata;
        let commit = |snapshot: &metadata::Snapshot| Commit {
            version: snapshot.snapshot_id,
            parent: snapshot.parent_snapshot_id,
            committed: snapshot.timestamp_ms.saturating_mul(1000),
            operation: snapshot.summarized("operation").map(str::to_owned),
            names: metadata.references_to(snapshot.snapshot_id),
            details: snapshot.summary.as_ref().and_then(|summary| serde_json::to_string(summary).ok()),
        };
        let mut commits: Vec<_> = metadata.snapshots().iter().map(commit).collect();
        commits.sort_by_key(|commit| commit.committed);
        Ok(commits)
    }
}
