//! The window functions that rank rows or pick one.

use std::sync::Arc;

use veer_expr::{Column, Expr, Result, Vector, VectorBuilder, bail};
use veer_planner::plan::{WindowCall, WindowFunction};

use super::frame::Frames;
use super::{Bucket, aggregate};

pub(super) fn compute(call: &WindowCall, bucket: &Bucket) -> Result<Column> {
    let Bucket { partitions, peers, .. } = bucket;
    let rows = 0..bucket.len();
    let first = |row: usize| partitions.around(row).start;
    let ranks = |before: &dyn Fn(usize) -> usize| {
        Vector::new((0..bucket.len()).map(|row| before(row) as i64 + 1).collect::<Vec<_>>(), None).into()
    };
    let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    Ok(match &call.function {
        WindowFunction::RowNumber => ranks(&|row| row - first(row)),
        WindowFunction::Rank => ranks(&|row| peers.around(row).start - first(row)),
        WindowFunction::DenseRank => ranks(&|row| peers.number(row) - peers.number(first(row))),
        WindowFunction::PercentRank => {
            let shares = rows.map(|row| share(peers.around(row).start - first(row), partitions.around(row).len() - 1));
            Vector::new(shares.collect::<Vec<_>>(), None).into()
        }
        WindowFunction::CumeDist => {
            let shares = rows.map(|row| share(peers.around(row).end - first(row), partitions.around(row).len()));
            Vector::new(shares.collect::<Vec<_>>(), None).into()
        }
        WindowFunction::Ntile => tiles(&bucket.values(&call.args[0]), bucket)?,
        WindowFunction::Lag => shifted(call, -1, bucket),
        WindowFunction::Lead => shifted(call, 1, bucket),
        WindowFunction::FirstValue | WindowFunction::LastValue | WindowFunction::NthValue => from_frame(call, bucket)?,
        WindowFunction::Aggregate(function) => aggregate::over_frames(function, call, bucket)?,
    })
}

/// The first tiles are one row larger where the rows don't divide evenly.
fn tiles(counts: &Column, bucket: &Bucket) -> Result<Column> {
    let (mut numbers, mut valid) = (Vec::new(), Vec::new());
    for row in 0..bucket.len() {
        let partition = bucket.partitions.around(row);
        let count = counts.get(partition.start).as_int();
        let tiles = match count {
            Some(..=0) => bail!(INVALID_ARGUMENT_FOR_NTILE, "argument of ntile must be greater than zero"),
            _ => count.unwrap_or(1) as usize,
        };
        let (size, larger, position) = (partition.len() / tiles, partition.len() % tiles, row - partition.start);
        let tile = if position < larger * (size + 1) { position / (size + 1) } else { (position - larger) / size };
        numbers.push(tile as i32 + 1);
        valid.push(count.is_some());
    }
    Ok(Vector::new(numbers, valid.contains(&false).then(|| valid.into())).into())
}

fn shifted(call: &WindowCall, direction: i128, bucket: &Bucket) -> Column {
    let offsets = bucket.values(&call.args[1]);
    let sources = (0..bucket.len()).map(|row| {
        let target = usize::try_from(row as i128 + offsets.get(row).as_int()? * direction).ok();
        Some(target.filter(|target| bucket.partitions.around(row).contains(target)).unwrap_or(bucket.len() + row))
    });
    picked(&[&call.args[0], &call.args[2]], sources.collect(), bucket)
}

fn from_frame(call: &WindowCall, bucket: &Bucket) -> Result<Column> {
    let frames = Frames::new(&call.frame, bucket)?;
    let positions = call.args.get(1).map(|position| bucket.values(position));
    let source = |row: usize| {
        let [before, own, after] = frames.of(row);
        let mut frame = before.chain(own).chain(after);
        Ok(match positions.as_ref().map(|positions| positions.get(row).as_int()) {
            None if call.function == WindowFunction::LastValue => frame.next_back(),
            None => frame.next(),
            Some(None) => None,
            Some(Some(..=0)) => {
                bail!(INVALID_ARGUMENT_FOR_NTH_VALUE, "argument of nth_value must be greater than zero")
            }
            Some(Some(position)) => frame.nth(position as usize - 1),
        })
    };
    Ok(picked(&[&call.args[0]], (0..bucket.len()).map(source).collect::<Result<_>>()?, bucket))
}

/// Each row's value from the bucket's values of `exprs` laid end to end, or NULL.
fn picked(exprs: &[&Expr], sources: Vec<Option<usize>>, bucket: &Bucket) -> Column {
    let mut entries = VectorBuilder::new(exprs[0].ty().physical());
    exprs.iter().for_each(|expr| entries.extend(&bucket.values(expr)));
    let null = entries.len();
    entries.push_null();
    let indices = sources.into_iter().map(|source| source.unwrap_or(null) as u32).collect();
    Column::Indexed { indices, entries: Arc::new(entries.finish()) }
}
