//! Drops the rows that have come before, and keeps the order of the others.

use veer_expr::parallel::{self, SHARE_ROWS};
use veer_expr::{Batch, Column, Physical, Vector, hash_rows, true_positions};

use super::key_table::KeyTable;
use super::partition::bucket_order;

/// Each worker takes the rows whose hash falls in one shard.
pub struct SeenRows {
    shards: Vec<KeyTable>,
}

/// A batch's rows in the order of their shards, and where each shard's start.
struct Dealt {
    columns: Vec<Vector>,
    order: Vec<u32>,
    bounds: Vec<usize>,
}

impl SeenRows {
    pub fn new(types: &[Physical], shards: usize) -> SeenRows {
        SeenRows { shards: (0..shards).map(|_| KeyTable::new(types.iter().copied(), 0)).collect() }
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().map(KeyTable::bytes).sum()
    }

    pub fn keep_new(&mut self, batches: Vec<Batch>) -> Vec<Batch> {
        let (is_large, count) = (batches.iter().map(|batch| batch.rows).sum::<usize>() > SHARE_ROWS, self.shards.len());
        let dealt = parallel::map_if(is_large, &batches, |batch| {
            let columns: Vec<_> = batch.columns.iter().map(Column::flatten).collect();
            let shard = |hash: u64| (hash as u32 as usize * count) >> 32;
            let shards: Vec<_> = hash_rows(&columns, batch.rows).into_iter().map(shard).collect();
            let (order, bounds) = bucket_order(&shards, count);
            Dealt { columns, order, bounds }
        });
        let new_rows = parallel::map_if(is_large, self.shards.iter_mut().enumerate(), |(number, shard)| {
            let new_in = |Dealt { columns, order, bounds }: &Dealt| {
                insert(shard, columns, &order[bounds[number]..bounds[number + 1]])
            };
            dealt.iter().map(new_in).collect::<Vec<_>>()
        });
        let mut kept = parallel::map_if(is_large, batches.into_iter().enumerate(), |(number, batch)| {
            let mut is_new = vec![false; batch.rows];
            for &row in new_rows.iter().flat_map(|of_shard| &of_shard[number]) {
                is_new[row as usize] = true;
            }
            batch.retain(true_positions(&is_new))
        });
        kept.retain(|batch| batch.rows > 0);
        kept
    }
}

/// Gives those of `rows` that the table lacked.
fn insert(table: &mut KeyTable, columns: &[Vector], rows: &[u32]) -> Vec<u32> {
    if rows.is_empty() {
        return Vec::new();
    }
    let first_new = table.len();
    let numbers = table.insert(&columns.iter().map(|column| column.gather(rows)).collect::<Vec<_>>());
    let mut pending = vec![true; table.len() - first_new];
    let mut is_first =
        |number: u32| (number as usize).checked_sub(first_new).is_some_and(|new| std::mem::take(&mut pending[new]));
    rows.iter().zip(numbers).filter(|(_, number)| is_first(*number)).map(|(row, _)| *row).collect()
}
