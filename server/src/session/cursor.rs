//! A cursor's place in its rows. Its query runs only as far ahead as is fetched.

use std::collections::VecDeque;
use std::sync::Arc;

use veer_exec::{Keeper, KeptBatch, Results};
use veer_expr::temporal::Timestamptz;
use veer_expr::{Batch, Error, Result, bail, error};
use veer_planner::parse::{CursorOptions, Direction};

/// A cursor that is neither SCROLL nor NO SCROLL can go back over this much.
const RECENT_BYTES: usize = 4 << 20;

/// What `pg_cursors` shows.
pub struct Declared {
    pub name: String,
    pub text: Arc<str>,
    pub options: CursorOptions,
    pub time: Timestamptz,
}

pub type SharedCursor = Arc<tokio::sync::Mutex<Cursor>>;

pub struct Cursor {
    declared: Arc<Declared>,
    source: Source,
    /// Each batch that can still be reached, with the count of the rows before it.
    kept: VecDeque<(KeptBatch, i64)>,
    kept_bytes: usize,
    keeper: Keeper,
    /// The rows that the source has given.
    read: i64,
    /// The row that it is on, from 1. It may also be 0, or one past the last.
    position: i64,
}

/// It gives compact batches.
type Start = Box<dyn FnOnce() -> Results<Batch> + Send>;

enum Source {
    Unstarted(Start),
    Running(Results<Batch>),
    Ended,
    /// Also after a FETCH that was cancelled.
    Failed,
}

pub fn only_forward() -> Error {
    error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cursor can only scan forward")
        .with_hint("Declare it with SCROLL option to enable backward scan.")
}

impl Cursor {
    pub fn new(declared: Arc<Declared>, start: Start, keeper: Keeper) -> Cursor {
        let source = Source::Unstarted(start);
        Cursor { declared, source, kept: VecDeque::new(), kept_bytes: 0, keeper, read: 0, position: 0 }
    }

    /// Reads on until it has this row, or all.
    async fn reach(&mut self, row: i64) -> Result<()> {
        loop {
            // It stays failed unless the next batch is safely kept.
            self.source = match std::mem::replace(&mut self.source, Source::Failed) {
                Source::Failed => {
                    bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "portal \"{}\" cannot be run", self.declared.name)
                }
                Source::Unstarted(start) if self.read < row => Source::Running(start()),
                Source::Running(mut results) if self.read < row => match results.next().await? {
                    Some(batch) => self.keep(batch).map(|()| Source::Running(results))?,
                    None => Source::Ended,
                },
                enough => {
                    self.source = enough;
                    return Ok(());
                }
            };
        }
    }

    fn keep(&mut self, batch: Batch) -> Result<()> {
        let parts = self.keeper.keep(batch)?;
        self.kept_bytes += parts.iter().map(KeptBatch::bytes).sum::<usize>();
        while !self.declared.options.scroll
            && self.kept_bytes > RECENT_BYTES
            && let Some((passed, _)) = self.kept.pop_front()
        {
            self.kept_bytes -= passed.bytes();
        }
        for part in parts {
            let before = self.read;
            self.read += part.rows() as i64;
            self.kept.push_back((part, before));
        }
        Ok(())
    }

    /// Prepares to go over the rows that `direction` names, and gives their count, which is negative for backwards.
    pub async fn aim(&mut self, direction: Direction) -> Result<i64> {
        let target = match direction {
            Direction::Over(..0) if self.declared.options.no_scroll => return Err(only_forward()),
            Direction::Over(0) => self.position,
            Direction::Over(rows) => return Ok(rows),
            Direction::Relative(rows) => self.position.saturating_add(rows),
            Direction::Absolute(row @ 0..) => row,
            Direction::Absolute(_) if self.declared.options.no_scroll => return Err(only_forward()),
            Direction::Absolute(row) => self.reach(i64::MAX).await.map(|()| self.read + 1 + row)?,
        };
        if self.declared.options.no_scroll && target <= self.position && self.position > 0 {
            return Err(only_forward());
        }
        self.reach(target).await?;
        self.position = (target - 1).clamp(0, self.read);
        Ok(i64::from(target > 0))
    }

    /// Goes over some of the `left` rows, and gives them.
    pub async fn step(&mut self, left: i64) -> Result<Option<Batch>> {
        if left == 0 {
            return Ok(None);
        }
        let next = self.position + left.signum();
        self.reach(next).await?;
        if !(1..=self.read).contains(&next) {
            self.position = next.clamp(0, self.read + 1);
            return Ok(None);
        }
        let index = self.kept.partition_point(|(_, before)| *before < next).checked_sub(1).ok_or_else(only_forward)?;
        let (batch, before) = (self.kept[index].0.load()?, self.kept[index].1);
        let (first, count) = ((next - before - 1) as usize, left.unsigned_abs() as usize);
        let rows = match left {
            1.. => batch.slice(first..batch.rows.min(first.saturating_add(count))),
            _ => batch.select(&(0..=first as u32).rev().take(count).collect()),
        };
        self.position += rows.rows as i64 * left.signum();
        Ok(Some(rows))
    }
}
