//! The window functions that rank rows or pick one.

use std::sync::Arc;

use veer_expr::{Column, Expr, Result, Value, Vector, VectorBuilder, bail};
use veer_planner::plan::{WindowCall, WindowFunction};

use super::aggregate::Framed;
use super::bucket::Bucket;
use super::frame::Frames;
use super::values::Values;

/// The values of the window's call of that number.
pub(super) fn compute(number: usize, bucket: &Arc<Bucket>) -> Result<Values> {
    let Bucket { partitions, beyond, .. } = &**bucket;
    let (call, rows) = (&bucket.window.calls[number], 0..bucket.len());
    let first = |row: usize| partitions.around(row).start;
    let total = |row: usize| beyond.rows[0] + partitions.around(row).len() + beyond.rows[1];
    let before_peers = |row: usize| beyond.rows[0] - beyond.peers[0] + bucket.peers().around(row).start - first(row);
    let through_peers = |row: usize| beyond.rows[0] + beyond.peers[1] + bucket.peers().around(row).end - first(row);
    let ranks = |before: &dyn Fn(usize) -> usize| {
        Vector::new((0..bucket.len()).map(|row| before(row) as i64 + 1).collect::<Vec<_>>(), None).into()
    };
    let shares = |share: &dyn Fn(usize) -> (usize, usize)| {
        let shares = rows.map(share).map(|(part, whole)| part as f64 / whole.max(1) as f64);
        Vector::new(shares.collect::<Vec<_>>(), None).into()
    };
    Ok(Values::Known(match &call.function {
        WindowFunction::RowNumber => ranks(&|row| beyond.rows[0] + row - first(row)),
        WindowFunction::Rank => ranks(&before_peers),
        WindowFunction::DenseRank => {
            ranks(&|row| beyond.groups + bucket.peers().number(row) - bucket.peers().number(first(row)))
        }
        WindowFunction::PercentRank => shares(&|row| (before_peers(row), total(row) - 1)),
        WindowFunction::CumeDist => shares(&|row| (through_peers(row), total(row))),
        WindowFunction::Ntile => tiles(&call.args[0], bucket)?,
        WindowFunction::Lag => shifted(call, -1, bucket)?,
        WindowFunction::Lead => shifted(call, 1, bucket)?,
        WindowFunction::FirstValue | WindowFunction::LastValue | WindowFunction::NthValue => from_frame(call, bucket)?,
        WindowFunction::Aggregate(function) => return Framed::prepare(function, number, bucket),
    }))
}

/// The first tiles are one row larger where the rows don't divide evenly.
fn tiles(count: &Expr, bucket: &Bucket) -> Result<Column> {
    let (mut numbers, mut valid, [before, after]) = (Vec::new(), Vec::new(), bucket.beyond.rows);
    let counts = match before {
        0 => bucket.values(count),
        _ => Column::constant(&bucket.beyond.value(count, -(before as i128))?, count.ty().physical(), 1),
    };
    for row in 0..bucket.len() {
        let partition = bucket.partitions.around(row);
        let count = counts.get(partition.start).as_int();
        let tiles = match count {
            Some(..=0) => bail!(INVALID_ARGUMENT_FOR_NTILE, "argument of ntile must be greater than zero"),
            _ => count.unwrap_or(1) as usize,
        };
        let (total, position) = (before + partition.len() + after, before + row - partition.start);
        let (size, larger) = (total / tiles, total % tiles);
        let tile = if position < larger * (size + 1) { position / (size + 1) } else { (position - larger) / size };
        numbers.push(tile as i32 + 1);
        valid.push(count.is_some());
    }
    Ok(Vector::new(numbers, valid.contains(&false).then(|| valid.into())).into())
}

/// Where a row's result comes from.
enum Pick {
    /// The argument for this row, which may lie beyond the bucket.
    Row(i128),
    Default,
    Null,
}

fn shifted(call: &WindowCall, direction: i128, bucket: &Bucket) -> Result<Column> {
    let (offsets, [before, after]) = (bucket.values(&call.args[1]), bucket.beyond.rows);
    let constant = call.args[1].as_literal().and_then(Value::as_int);
    picked(&call.args[0], Some(&call.args[2]), bucket, |row| {
        let partition = bucket.partitions.around(row);
        let partition = partition.start as i128 - before as i128..(partition.end + after) as i128;
        Ok(match constant.or_else(|| offsets.get(row).as_int()).map(|offset| row as i128 + offset * direction) {
            Some(target) if partition.contains(&target) => Pick::Row(target),
            Some(_) => Pick::Default,
            None => Pick::Null,
        })
    })
}

fn from_frame(call: &WindowCall, bucket: &Arc<Bucket>) -> Result<Column> {
    let frames = Frames::new(&call.frame, bucket)?;
    let positions = call.args.get(1).map(|position| bucket.values(position));
    let (earlier, later) =
        (-(frames.beyond[0] as i64)..0, bucket.len() as i64..(bucket.len() + frames.beyond[1]) as i64);
    picked(&call.args[0], None, bucket, |row| {
        let [before, own, after] = frames.of(row).map(|rows| rows.start as i64..rows.end as i64);
        let mut frame = earlier.clone().chain(before).chain(own).chain(after).chain(later.clone());
        let found = match positions.as_ref().map(|positions| positions.get(row).as_int()) {
            None if call.function == WindowFunction::LastValue => frame.next_back(),
            None => frame.next(),
            Some(None) => None,
            Some(Some(..=0)) => {
                bail!(INVALID_ARGUMENT_FOR_NTH_VALUE, "argument of nth_value must be greater than zero")
            }
            Some(Some(position)) => frame.nth(position as usize - 1),
        };
        Ok(found.map_or(Pick::Null, |row| Pick::Row(row.into())))
    })
}

fn picked(
    value: &Expr,
    default: Option<&Expr>,
    bucket: &Bucket,
    pick: impl Fn(usize) -> Result<Pick>,
) -> Result<Column> {
    let mut entries = VectorBuilder::new(value.ty().physical());
    entries.extend(&bucket.values(value));
    // A constant default needs one entry.
    let defaults = default.map_or(0, |default| if default.as_literal().is_some() { 1 } else { bucket.len() });
    if let Some(default) = default {
        entries.extend(&bucket.values(default).slice(0..defaults));
    }
    let null = entries.len();
    entries.push_null();
    let mut indices = Vec::with_capacity(bucket.len());
    for row in 0..bucket.len() {
        indices.push(match pick(row)? {
            Pick::Row(source) if (0..bucket.len() as i128).contains(&source) => source as usize,
            Pick::Row(source) => {
                entries.push(&bucket.beyond.value(value, source)?);
                entries.len() - 1
            }
            Pick::Default => bucket.len() + row.min(defaults - 1),
            Pick::Null => null,
        } as u32);
    }
    Ok(Column::Indexed { indices: indices.into(), entries: Arc::new(entries.finish()) })
}
