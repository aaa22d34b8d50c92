//! What a scan would read: for EXPLAIN, and for an engine that reads the files itself.

use std::sync::Arc;

use veer_expr::{Result, SqlType, Value};

use super::candidates::{Partitions, candidates};
use super::part::Part;
use super::plan::ScanPlan;
use super::request::ScanRequest;
use super::spec::ScanSpec;
use crate::file::FileVersion;
use crate::file_format::Layout;
use crate::snapshot::{Snapshot, Source};

/// A file that pruning left.
pub struct ScannedFile {
    /// An absolute path or a URL. For a mount on a server of its own, the URL starts with that server's.
    pub address: String,
    pub version: FileVersion,
    /// Of the wanted columns, in the row groups that pruning left.
    pub bytes: u64,
    pub rows: u64,
    /// Its writer is known to get the statistics of a wanted column wrong.
    pub has_false_statistics: bool,
    pub has_deleted_rows: bool,
    /// One for each column of the request.
    pub columns: Vec<ScannedColumn>,
}

pub enum ScannedColumn {
    /// A flat column of a Parquet file.
    Flat {
        name: String,
        ty: SqlType,
        layout: Layout,
    },
    Constant(Value),
    /// Nested, unreadable, not the only one of its name, or with values that mean more than Parquet's types say.
    Unusual,
}

/// What the filters make of a table's files before any is opened.
pub struct FilePruning {
    pub pruned: u64,
    /// Of the others, those from which rows may have been deleted.
    pub with_deletes: u64,
}

/// Blocks.
pub fn file_pruning(table: &Arc<Snapshot>, request: ScanRequest) -> Result<FilePruning> {
    let spec = ScanSpec::new(table.clone(), request)?;
    let left = table.store.io.runtime.block_on(candidates(&spec, &mut Partitions::default()))?;
    let with_deletes = left.iter().filter(|candidate| candidate.entry.has_deletes()).count() as u64;
    Ok(FilePruning { pruned: spec.counters.get().files_pruned, with_deletes })
}

/// Opens all that pruning leaves.
pub async fn scanned_files(table: Arc<Snapshot>, request: ScanRequest) -> Result<Vec<ScannedFile>> {
    let (spec, mut partitions) = (Arc::new(ScanSpec::new(table, request)?), Partitions::default());
    let taken = candidates(&spec, &mut partitions).await?.into_iter().map(|candidate| (candidate, None)).collect();
    let plan = ScanPlan::of_row_groups(&spec, taken, &mut partitions).await?;
    Ok(plan.parts.chunk_by(|a, b| a.file == b.file).map(|parts| scanned_file(&plan, parts)).collect())
}

fn scanned_file(plan: &ScanPlan, parts: &[Part]) -> ScannedFile {
    let file = plan.file(&parts[0]);
    let mut scanned = ScannedFile {
        address: format!("{}/{}", file.data.store.unique_address(), file.data.object.location),
        version: FileVersion { store: file.data.store.clone(), object: file.data.object.clone() },
        bytes: 0,
        rows: parts.iter().map(|part| part.rows.len() as u64).sum(),
        has_false_statistics: false,
        has_deleted_rows: file.deleted.is_some(),
        columns: Vec::new(),
    };
    for (column, _) in &plan.columns {
        let number = match &file.sources[*column] {
            Source::Stored(number) => *number,
            Source::Constant(value) => {
                scanned.columns.push(ScannedColumn::Constant(value.clone()));
                continue;
            }
            Source::Unreadable(_) => {
                scanned.columns.push(ScannedColumn::Unusual);
                continue;
            }
        };
        for part in parts {
            let range = &file.data.groups[part.group].bytes[number];
            scanned.bytes += range.end - range.start;
        }
        let all = &file.data.schema.columns;
        let stored = &all[number];
        let is_alone = all.iter().filter(|other| other.name == stored.name).count() == 1;
        scanned.has_false_statistics |= stored.has_false_statistics;
        scanned.columns.push(match stored.layout {
            Some(layout) if is_alone => {
                ScannedColumn::Flat { name: stored.name.clone(), ty: stored.ty.clone(), layout }
            }
            _ => ScannedColumn::Unusual,
        });
    }
    scanned
}
