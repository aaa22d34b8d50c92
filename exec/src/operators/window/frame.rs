//! The rows in each row's frame.

use std::ops::Range;
use std::sync::Arc;

use veer_expr::{Result, bail};
use veer_planner::plan::{Frame, FrameBound, FrameExclusion, FrameUnits};

use super::bucket::Bucket;

/// A frame in order: the rows before those excluded, the current row where only its ties are, and the rows after.
pub(super) type Pieces = [Range<usize>; 3];

pub(super) struct Frames {
    bucket: Arc<Bucket>,
    starts: Vec<u32>,
    ends: Vec<u32>,
    exclusion: FrameExclusion,
    /// The rows just before and just after the bucket that are in every frame.
    pub beyond: [usize; 2],
}

impl Frames {
    pub fn new(frame: &Frame, bucket: &Arc<Bucket>) -> Result<Frames> {
        let starts = edges(&frame.start, frame.units, false, bucket)?;
        let ends = edges(&frame.end, frame.units, true, bucket)?;
        let beyond = [(&frame.start, 0), (&frame.end, 1)].map(|(bound, side)| match bound {
            FrameBound::Unbounded => bucket.beyond.rows[side],
            FrameBound::CurrentRow if frame.units != FrameUnits::Rows => bucket.beyond.peers[side],
            _ => 0,
        });
        Ok(Frames { bucket: bucket.clone(), beyond, starts, ends, exclusion: frame.exclusion })
    }

    /// What lies between `rows`, the peers that they exclude and the bounded edges of their frames.
    pub fn reach(&self, frame: &Frame, rows: Range<usize>) -> Range<usize> {
        let ends = [rows.start, rows.end - 1];
        let bounded = [(&frame.start, &self.starts), (&frame.end, &self.ends)]
            .into_iter()
            .filter(|(bound, _)| **bound != FrameBound::Unbounded);
        let edges = bounded.flat_map(|(_, edges)| ends.map(|row| edges[row] as usize));
        let excludes_peers = matches!(self.exclusion, FrameExclusion::Group | FrameExclusion::Ties);
        let own = if excludes_peers {
            self.bucket.peers().around(ends[0]).start..self.bucket.peers().around(ends[1]).end
        } else {
            rows
        };
        edges.fold(own, |reach, edge| reach.start.min(edge)..reach.end.max(edge))
    }

    #[inline]
    pub fn of(&self, row: usize) -> Pieces {
        let start = self.starts[row] as usize;
        let end = start.max(self.ends[row] as usize);
        let excluded = match self.exclusion {
            FrameExclusion::NoOthers => return [start..end, 0..0, 0..0],
            FrameExclusion::CurrentRow => row..row + 1,
            FrameExclusion::Group | FrameExclusion::Ties => self.bucket.peers().around(row),
        };
        let keeps_own = self.exclusion == FrameExclusion::Ties && (start..end).contains(&row);
        let own = if keeps_own { row..row + 1 } else { 0..0 };
        [start..excluded.start.clamp(start, end), own, excluded.end.clamp(start, end)..end]
    }
}

/// For each row, where its frame starts, or the position just past its end.
fn edges(bound: &FrameBound, units: FrameUnits, is_end: bool, bucket: &Bucket) -> Result<Vec<u32>> {
    let edge = |range: Range<usize>| if is_end { range.end } else { range.start } as u32;
    let (side, rows) = (if is_end { "ending" } else { "starting" }, 0..bucket.len());
    let (offsets, sign) = match bound {
        FrameBound::Unbounded => return Ok(rows.map(|row| edge(bucket.partitions.around(row))).collect()),
        FrameBound::CurrentRow if units == FrameUnits::Rows => return Ok(rows.map(|row| edge(row..row + 1)).collect()),
        FrameBound::CurrentRow => return Ok(rows.map(|row| edge(bucket.peers().around(row))).collect()),
        FrameBound::Preceding(offset) => (bucket.values(offset), -1),
        FrameBound::Following(offset) => (bucket.values(offset), 1),
        FrameBound::Value { key, limit } => {
            let (keys, limits) = (bucket.values(key).flatten(), bucket.values(limit));
            let order = bucket.window.keys[bucket.window.partition_keys].1;
            let search = |row: usize| {
                let limit = limits.get(row);
                if !keys.is_valid(row) {
                    return Ok(edge(bucket.peers().around(row)));
                } else if limit.is_null() {
                    bail!(NULL_VALUE_NOT_ALLOWED, "frame {side} offset must not be null");
                }
                let Range { mut start, mut end } = bucket.partitions.around(row);
                while start < end {
                    let middle = start.midpoint(end);
                    let ordering = order.compare(&keys.get(middle), &limit);
                    (start, end) = if ordering.is_lt() || is_end && ordering.is_eq() {
                        (middle + 1, end)
                    } else {
                        (start, middle)
                    };
                }
                Ok(start as u32)
            };
            return rows.map(search).collect();
        }
    };
    let steps_of = |row: usize| match offsets.get(row).as_int() {
        None => bail!(NULL_VALUE_NOT_ALLOWED, "frame {side} offset must not be null"),
        Some(..0) => bail!(INVALID_PRECEDING_OR_FOLLOWING_SIZE, "frame {side} offset must not be negative"),
        Some(offset) => Ok(offset.min(u32::MAX.into()) as i64 * sign + i64::from(is_end)),
    };
    let mut edges = Vec::with_capacity(bucket.len());
    // An offset reads no column of the window's own query, so it is the same throughout a partition.
    for partition in bucket.partitions.bounds.windows(2).map(|ends| ends[0] as usize..ends[1] as usize) {
        let steps = steps_of(partition.start)?;
        let step = |from: usize, low: usize, high: usize| (from as i64 + steps).clamp(low as i64, high as i64) as usize;
        let (Range { start, end }, group) = (partition.clone(), |row: usize| bucket.peers().number(row));
        match units {
            FrameUnits::Rows => edges.extend(partition.map(|row| step(row, start, end) as u32)),
            _ => edges
                .extend(partition.map(|row| bucket.peers().bounds[step(group(row), group(start), group(end - 1) + 1)])),
        }
    }
    Ok(edges)
}
