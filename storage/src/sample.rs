//! A small sample of a table's rows, for estimates.

use std::hash::BuildHasher;
use std::sync::Arc;

use veer_expr::{Column, Result, VectorBuilder};

use crate::Table;
use crate::decode::{ColumnReader, Rows};
use crate::file::{OpenFile, guarded};
use crate::table::RowGroup;

const SAMPLE_ROWS: u32 = 8192;
const FEWEST_GROUPS: usize = 4;
/// Small row groups are cheap to read, so more of them are.
const MOST_GROUPS: usize = 32;
/// Bounds the pages that are decompressed: in each row group, and in all that are read beyond the fewest.
const SPAN_ROWS: u32 = 1 << 18;

pub async fn read(table: &Table, column: usize) -> Result<Column> {
    let groups = choose_groups(table);
    let spanned: u64 = groups.iter().map(|group| u64::from(group.rows.min(SPAN_ROWS))).sum();
    let mut sample = VectorBuilder::new(table.columns()[column].ty.physical());
    for group in groups {
        let span = group.rows.min(SPAN_ROWS);
        let rows = spread(span, (u64::from(span) * u64::from(SAMPLE_ROWS) / spanned) as u32);
        if rows.is_empty() {
            continue;
        }
        let object = &table.parquet(group).object;
        let file = Arc::new(OpenFile::open(&*table.store, object, Arc::default()).await?);
        sample.extend(&guarded(object, || {
            let mut reader = ColumnReader::new(table, group, column, file)?;
            let decoded = reader.read(Rows::Some(&rows))?;
            reader.column(decoded)
        })?);
    }
    Ok(sample.finish().into())
}

fn choose_groups(table: &Table) -> Vec<RowGroup> {
    let all = table.groups.len();
    let affordable = (all as u64 * u64::from(SPAN_ROWS) / table.rows().max(1)) as usize;
    let count = affordable.clamp(FEWEST_GROUPS, MOST_GROUPS).min(all);
    (0..count).map(|step| table.groups[(2 * step + 1) * all / (2 * count)]).collect()
}

/// One row from each of `count` equal stretches. A fixed stride would miss values in periodic data.
fn spread(rows: u32, count: u32) -> Vec<u32> {
    let count = u64::from(count.min(rows));
    let start = |stretch: u64| stretch * u64::from(rows) / count;
    let jitter = |stretch: u64| foldhash::quality::FixedState::default().hash_one(stretch);
    (0..count)
        .map(|stretch| (start(stretch) + jitter(stretch) % (start(stretch + 1) - start(stretch))) as u32)
        .collect()
}
