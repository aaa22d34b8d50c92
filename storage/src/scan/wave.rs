//! Hands out the parts of some open files as morsels.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use veer_expr::Result;

use super::fetch::Fetch;
use super::morsel::{IdleFilters, Morsel};
use super::part::{Access, Part};
use super::plan::ScanPlan;
use super::prefetch::Prefetcher;
use super::reader::{ReadableFile, Reader};
use crate::file::OpenFile;
use crate::snapshot::Source;

const MORSELS_AHEAD: usize = 4;

pub struct Wave {
    pub plan: Arc<ScanPlan>,
    /// For a folder: the file of the latest morsel, by number, and how many parts have been read ahead.
    open: Mutex<Option<(usize, ReadableFile)>>,
    requested_parts: AtomicUsize,
    /// If any file lies in a bucket.
    prefetcher: Option<Mutex<Prefetcher>>,
}

impl Wave {
    pub fn new(plan: ScanPlan) -> Arc<Wave> {
        let is_remote = plan.parts.iter().any(|part| plan.file(part).data.store.bucket().is_some());
        let (open, requested_parts) = Default::default();
        Arc::new(Wave { plan: plan.into(), open, requested_parts, prefetcher: is_remote.then(Mutex::default) })
    }

    pub async fn next_morsel(&self, idle_filters: &Arc<IdleFilters>) -> Result<Option<Morsel>> {
        let taken = match &self.prefetcher {
            Some(prefetcher) => prefetcher.lock().take_part(&self.plan),
            None => self
                .plan
                .take_part()
                .map(|number| (number, Reader::all_at_hand(&self.plan, &self.plan.parts[number]), Fetch::default())),
        };
        let Some((number, readers, fetch)) = taken else { return Ok(None) };
        let part = &self.plan.parts[number];
        let data = &self.plan.file(part).data;
        let file = if readers.iter().all(Option::is_some) || matches!(part.access, Access::Extremes(_)) {
            None
        } else if data.store.bucket().is_some() {
            let (pieces, footer) = futures::future::try_join(fetch.pieces(), data.footer()).await?;
            let bytes = Arc::new(OpenFile::fetched(pieces, data.object.size, self.plan.counters.bytes_read.clone()));
            Some(ReadableFile { footer, bytes })
        } else {
            let file = self.open_local(part)?;
            self.read_ahead(number, &file.bytes);
            Some(file)
        };
        Ok(Some(Morsel::new(self.plan.clone(), number, readers, file, idle_filters)))
    }

    fn open_local(&self, part: &Part) -> Result<ReadableFile> {
        if let Some((number, file)) = &*self.open.lock()
            && *number == part.file
        {
            return Ok(file.clone());
        }
        let file = ReadableFile::open_local(&self.plan.file(part).data, &self.plan.counters.bytes_read)?;
        *self.open.lock() = Some((part.file, file.clone()));
        Ok(file)
    }

    /// Keeps the disk busy with the next morsels of the same file while part `number` is decoded.
    fn read_ahead(&self, number: usize, bytes: &OpenFile) {
        let parts = &self.plan.parts;
        let same_file = parts[number..].iter().take_while(|part| part.file == parts[number].file);
        let end = number + same_file.take(1 + MORSELS_AHEAD).count();
        let start = self.requested_parts.fetch_max(end, Relaxed).clamp(number, end);
        for part in parts[start..end].iter().filter(|part| part.is_first && matches!(part.access, Access::AllRows)) {
            let file = self.plan.file(part);
            for (column, _) in &self.plan.columns {
                if let Source::Stored(stored) = file.sources[*column] {
                    bytes.read_ahead(file.data.groups[part.group].bytes[stored].clone());
                }
            }
        }
    }
}
