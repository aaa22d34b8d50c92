//! One part of a scan, decoded a block at a time.

use std::sync::Arc;

use parking_lot::Mutex;
use veer_expr::{BATCH_ROWS, Batch, Column, Physical, Result, Value, Vector};

use super::adaptive_filter::AdaptiveFilter;
use super::block::Block;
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
    /// Absent if every column has its reader.
    file: Option<ReadableFile>,
    /// By slot, made when first needed.
    readers: Vec<Option<Reader>>,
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
        let next_row = plan.parts[part].rows.start;
        Morsel { plan, part, next_row, file, readers, filter, idle_filters: idle_filters.clone() }
    }

    /// The survivors of the next few thousand rows, which may be none.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(self.next_survivors()?.map(|(batch, _)| batch))
    }

    /// Like [`Morsel::next_batch`], with one more column: each row's position in the table.
    pub fn next_numbered_batch(&mut self) -> Result<Option<Batch>> {
        let first = self.next_row;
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
        if self.next_row == part.rows.end {
            return Ok(None);
        }
        let size = match self.filter.pass_rate {
            _ if plan.columns.is_empty() => LARGEST_BLOCK,
            Some(rate) if rate < 0.5 => LARGEST_BLOCK.min((BATCH_ROWS as f64 / rate) as usize).next_multiple_of(8),
            _ => BATCH_ROWS,
        };
        let span = self.next_row..part.rows.end.min(self.next_row + size as u32);
        let mut block = Block::new(plan, part, self.file.as_ref(), &mut self.readers, span.clone());
        self.filter.apply(&mut block, &plan.tests, &part.proven, &plan.output_slots)?;
        let columns = plan.output_slots.iter().map(|&slot| match block.len() {
            0 => Ok(empty_column(plan.columns[slot].1.ty().physical())),
            _ => block.column(slot),
        });
        let batch = Batch::new(columns.collect::<Result<_>>()?, block.len());
        self.next_row = span.end;
        Ok(Some((batch, block.into_survivors())))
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
