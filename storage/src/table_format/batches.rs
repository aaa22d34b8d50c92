//! Reads the Parquet files that belong to a table's metadata, such as checkpoints, with the ordinary scan.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesOrdered;
use veer_expr::{Attribute, Batch, Result, heap};

use crate::data_file::LazyFiles;
use crate::file::NamedFile;
use crate::scan::{Morsel, Scan, ScanRequest};
use crate::snapshot::{LoggedFile, Segment, Snapshot, Summary, TableFile};
use crate::types::declared::DeclaredField;

const CONCURRENT_MORSELS: usize = 8;

/// A file that is read as a table of its own.
pub struct LoneFile {
    named: NamedFile,
    table: Arc<Snapshot>,
    pub opened: Arc<TableFile>,
}

impl LoneFile {
    /// It must be awaited on the network's threads.
    pub async fn open(
        named: &NamedFile,
        size: u64,
        summary: Summary,
        declared: Vec<DeclaredField>,
    ) -> Result<LoneFile> {
        let files = LazyFiles::new(declared);
        let entry = LoggedFile::entry(files.get(named.clone(), size), summary.into(), None);
        let segments = vec![Segment::of(vec![entry.clone()])];
        let table = Snapshot::of_log("", &named.store, &files.declared, Vec::new(), segments).into();
        Ok(LoneFile { named: named.clone(), table, opened: entry.open().await? })
    }

    /// What `each` makes of each batch, in their order. A batch has the declared columns, and then its rows' positions.
    pub async fn map_batches<T: Send + 'static>(
        self,
        each: impl Fn(&Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let LoneFile { named, table, .. } = self;
        let output: Vec<_> =
            table.columns().iter().map(|field| Attribute::new(&field.name, field.ty.clone())).collect();
        let request =
            ScanRequest { columns: output.iter().cloned().enumerate().collect(), output, ..Default::default() };
        let scan = Scan::new(table, request).await?;

        let (each, mut running, mut results) = (Arc::new(each), FuturesOrdered::new(), Vec::new());
        while let Some(morsel) = scan.next_morsel().await? {
            let (each, file) = (each.clone(), named.clone());
            running.push_back(named.store.io.compute(move || decode(morsel, &file, &*each)));
            if running.len() == CONCURRENT_MORSELS {
                results.extend(running.next().await.transpose()?.into_iter().flatten());
            }
        }
        while let Some(made) = running.next().await {
            results.extend(made?);
        }
        Ok(results)
    }
}

fn decode<T>(mut morsel: Morsel, file: &NamedFile, each: &dyn Fn(&Batch) -> Result<T>) -> Result<Vec<T>> {
    let mut results = Vec::new();
    while let Some(batch) = morsel.next_numbered_batch()? {
        if heap::is_full() {
            return Err(heap::exhausted(&format!("reading \"{}\"", file.path)));
        }
        results.push(each(&batch).map_err(|cause| file.in_file(&cause))?);
    }
    Ok(results)
}
