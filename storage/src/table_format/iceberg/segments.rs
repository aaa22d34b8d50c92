//! Makes the manifests of one of Iceberg's snapshots into the segments of one of Veer's.

use std::sync::Arc;

use async_trait::async_trait;
use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, stream};
use veer_expr::Result;

use super::delete_index::{DataEntry, DeleteFile, DeleteIndex};
use super::manifest::{KeptFile, Manifest, ManifestContext, Specs};
use super::manifest_list::{self, ListedManifest};
use super::metadata::{self, TableMetadata};
use crate::snapshot::{ASSUMED_ROW_BYTES, FileEntry, Segment, SegmentSource, Snapshot, load_all};

/// With no more manifests or files than this, all are read at once, and the planner knows every file's bounds.
const FEW_MANIFESTS: usize = 8;
const FEW_FILES: u64 = 1000;

type ByPath<T> = HashMap<String, Arc<Manifest<T>>>;

/// Those of one snapshot, of which the next one has most.
pub struct Manifests {
    pub context: Arc<ManifestContext>,
    data: ByPath<DataEntry>,
    deletes: ByPath<DeleteFile>,
}

struct ManifestSegment {
    manifest: Arc<Manifest<DataEntry>>,
    deletes: Arc<DeleteIndex>,
}

#[async_trait]
impl SegmentSource for ManifestSegment {
    fn may_have_deletes(&self) -> bool {
        !self.deletes.is_empty()
    }

    async fn entries(&self) -> Result<Vec<FileEntry>> {
        Ok(self.manifest.files().await?.iter().map(|file| self.deletes.entry(file)).collect())
    }
}

/// Without a snapshot, the table is empty.
pub async fn load(
    name: &str,
    metadata: &Arc<TableMetadata>,
    snapshot: Option<&metadata::Snapshot>,
    context: Arc<ManifestContext>,
    known: Option<&Manifests>,
) -> Result<(Snapshot, Manifests)> {
    let listed = match snapshot {
        Some(snapshot) => manifest_list::read(&context.paths, snapshot).await?,
        None => Vec::new(),
    };
    let (store, specs) = (&context.paths.reach.home, Arc::new(metadata.partition_specs()));
    let known = known.filter(|known| Arc::ptr_eq(&known.context, &context));
    // A list has the newest first.
    let (deletes, data): (Vec<_>, Vec<_>) = listed.into_iter().rev().partition(|manifest| manifest.holds_deletes);
    let data = reusing(known.map(|known| &known.data), data, &context, &specs);
    let deletes = reusing(known.map(|known| &known.deletes), deletes, &context, &specs);

    let reads: Vec<_> = deletes.iter().map(Manifest::files).collect();
    let delete_files: Vec<_> = stream::iter(reads).buffered(store.concurrent_reads()).try_collect().await?;
    let index = DeleteIndex::new(delete_files.concat(), metadata);
    let segments = data.iter().map(|manifest| {
        let source = ManifestSegment { manifest: manifest.clone(), deletes: index.clone() };
        Segment::lazy(manifest.summary(), manifest.listed.files.unwrap_or(0), Box::new(source))
    });
    let mut segments: Vec<_> = segments.collect();

    // Some writers miscount. A number is a proof only if the snapshot's own total agrees.
    let total_rows = snapshot.and_then(|snapshot| snapshot.total("total-records"));
    let sum = |count: fn(&ListedManifest) -> Option<u64>| {
        data.iter().try_fold(0, |sum: u64, manifest| sum.checked_add(count(&manifest.listed)?))
    };
    let is_lazy = data.len() > FEW_MANIFESTS
        && sum(|listed| listed.files).is_some_and(|files| files > FEW_FILES)
        && sum(|listed| listed.rows).is_some_and(|rows| total_rows == Some(rows));
    if !is_lazy {
        load_all(&Vec::from_iter(&segments), store).await?;
        segments =
            vec![Segment::of(segments.iter().filter_map(|segment| segment.entries()).flatten().cloned().collect())];
    }
    let is_miscounted = !is_lazy && total_rows.is_some_and(|total| total != segments[0].summary.rows);
    let partition_fields = specs.get(&metadata.default_spec_id()).into_iter().flatten();
    let partition_columns = partition_fields.filter_map(|field| Some(context.source(field)?.position)).collect();
    let mut table = Snapshot::of_log(name, store, &context.files.declared, partition_columns, segments);
    if is_miscounted {
        table = table.with_estimated_rows();
    } else if is_lazy {
        let bytes = snapshot.and_then(|snapshot| snapshot.total("total-files-size"));
        let bytes = bytes.unwrap_or(table.rows().saturating_mul(ASSUMED_ROW_BYTES));
        table = table.with_estimated_bytes(bytes);
    }
    Ok((table, Manifests { data: by_path(data), deletes: by_path(deletes), context }))
}

fn reusing<T: KeptFile>(
    known: Option<&ByPath<T>>,
    listed: Vec<ListedManifest>,
    context: &Arc<ManifestContext>,
    specs: &Arc<Specs>,
) -> Vec<Arc<Manifest<T>>> {
    let manifest = |listed: ListedManifest| match known.and_then(|known| known.get(&listed.path)) {
        Some(known) if known.listed.sequence_number == listed.sequence_number => known.clone(),
        _ => Manifest::new(listed, context, specs),
    };
    listed.into_iter().map(manifest).collect()
}

fn by_path<T>(manifests: Vec<Arc<Manifest<T>>>) -> ByPath<T> {
    manifests.into_iter().map(|manifest| (manifest.listed.path.clone(), manifest)).collect()
}
