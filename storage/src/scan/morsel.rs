//! One part of a scan, decoded a block at a time.

use std::sync::Arc;

use parking_lot::Mutex;
use veer_expr::{BATCH_ROWS, Batch, Column, Physical, Result, Value, Vector};

use super::adaptive_filter::AdaptiveFilter;
use super::block::Block;
use super::footprint::Footprint;
use super::part::{Access, Part};
use super::plan::ScanPlan;
use super::reader::{ReadableFile, Reader};

/// The most rows that are scanned at once, when few survive or none is decoded.
const LARGEST_BLOCK: usize = 8 * BATCH_ROWS;

/// Finished morsels leave their filters here, with what they have learned.
pub type IdleFilters = Mutex<Vec<AdaptiveFilter>>;

pub struct Morsel {
    plan: Arc<ScanPlan>,
    part: usize,
    next_row: u32,
    /// If the request names its rows.
    only_rows: Option<Vec<u32>>,
    /// Absent if every column has its reader.
    file: Option<ReadableFile>,
    /// By slot, made when first needed.
    readers: Vec<Option<Reader>>,
    footprint: Footprint,
    filter: AdaptiveFilter,
    idle_filters: Arc<IdleFilters>,
}

impl Morsel {
    pub(super) fn new(
        plan: Arc<ScanPlan>,
        part: usize,
        readers: Vec<Option<Reader>>,
        file: Option<ReadableFile>,
        idle_filters: &Arc<IdleFilters>,
    ) -> Morsel {
        let idle = idle_filters.lock().pop();
        let filter = idle.unwrap_or_else(|| AdaptiveFilter::new(&plan.tests));
        let Part { rows, start_in_table, .. } = &plan.parts[part];
        let (next_row, only_rows) = (rows.start, plan.wanted_rows(*start_in_table, rows));
        let footprint = Footprint::new(&plan, &plan.parts[part], &readers, file.as_ref());
        Morsel { plan, part, next_row, only_rows, file, readers, footprint, filter, idle_filters: idle_filters.clone() }
    }

    /// The memory that it needs, which is no more than `wanted` if it can help that.
    pub fn confined_bytes(&mut self, wanted: usize) -> usize {
        self.footprint.confine(wanted);
        self.footprint.bytes()
    }

    /// Drops its pages, which the next batch reads again. Bytes from a bucket stay.
    pub fn release(&mut self) {
        let data = &self.plan.file(&self.plan.parts[self.part]).data;
        if self.file.is_none() && data.store.bucket().is_none() && !data.is_stand_in {
            self.file = ReadableFile::open_local(data, &self.plan.counters.bytes_read).ok();
        }
        if self.file.is_some() {
            self.readers.fill_with(|| None);
            self.footprint.shared = None;
            self.filter.forget_dictionaries();
        }
    }

    /// The survivors of the next few thousand rows, which may be none.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(self.next_survivors()?.map(|(batch, _)| batch))
    }

    /// Like [`Morsel::next_batch`], with one more column: each row's position in the table.
    pub fn next_numbered_batch(&mut self) -> Result<Option<Batch>> {
        let first = self.plan.parts[self.part].next_rows(self.next_row).unwrap_or_default().start;
        let Some((mut batch, survivors)) = self.next_survivors()? else { return Ok(None) };
        let rows = survivors.unwrap_or_else(|| (first..self.next_row).collect());
        let group_start = self.plan.parts[self.part].start_in_table as i64;
        let positions: Vec<_> = rows.iter().map(|&row| group_start.wrapping_add(row.into())).collect();
        batch.columns.push(Vector::new(positions, None).into());
        Ok(Some(batch))
    }

    /// Also gives their numbers in the row group, unless all rows survive.
    fn next_survivors(&mut self) -> Result<Option<(Batch, Option<Vec<u32>>)>> {
        let plan = &*self.plan;
        let part = &plan.parts[self.part];
        let Some(wanted) = part.next_rows(self.next_row) else { return Ok(None) };
        if let Access::Extremes(extremes) = &part.access {
            // The first row has the least values, and all others the greatest.
            let (end, rows) = if wanted.start == 0 { (0, 1) } else { (1, wanted.len()) };
            let column = |(values, &slot): (&[Value; 2], &usize)| {
                Column::constant(&values[end], plan.columns[slot].1.ty().physical(), rows)
            };
            self.next_row += rows as u32;
            return Ok(Some((Batch::new(extremes.iter().zip(&plan.output_slots).map(column).collect(), rows), None)));
        }
        let size = match self.filter.pass_rate {
            _ if plan.columns.is_empty() || self.only_rows.is_some() => LARGEST_BLOCK,
            Some(rate) if rate < 0.5 => LARGEST_BLOCK.min((BATCH_ROWS as f64 / rate) as usize).next_multiple_of(8),
            _ => BATCH_ROWS,
        };
        let span = wanted.start..wanted.end.min(wanted.start + size as u32).min(self.footprint.batch_end(wanted.start));
        let mut block = Block::new(plan, part, self.file.as_ref(), &mut self.readers, span.clone());
        if let Some(rows) = &self.only_rows {
            block.keep(rows.iter().filter(|row| span.contains(row)).map(|row| row - span.start).collect(), |_| false);
        }
        if block.len() > 0 {
            self.filter.apply(&mut block, &plan.tests, &part.proven, &plan.output_slots)?;
        }
        let columns = plan.output_slots.iter().map(|&slot| match block.len() {
            0 => Ok(empty_column(plan.columns[slot].1.ty().physical())),
            _ if self.footprint.reads_in_turn => block.column_alone(slot),
            _ => block.column(slot),
        });
        let batch = Batch::new(columns.collect::<Result<_>>()?, block.len());
        self.next_row = span.end;
        let survivors = block.into_survivors();
        if self.footprint.reads_in_turn {
            self.release();
        }
        Ok(Some((batch, survivors)))
    }
}

fn empty_column(physical: Physical) -> Column {
    Vector::from_values(physical, [] as [&Value; 0]).into()
}

impl Drop for Morsel {
    fn drop(&mut self) {
        let mut filter = std::mem::take(&mut self.filter);
        filter.forget_dictionaries();
        self.idle_filters.lock().push(filter);
    }
}
