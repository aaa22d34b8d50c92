//! What the planner may know of a table. The calls may block.

use std::any::Any;
use std::sync::Arc;

use veer_expr::{AsOf, Attribute, Column, ColumnStatistics, Error, Expr, Field, PathStep, Result, Structure};

pub trait Table: Send + Sync {
    fn name(&self) -> &str;

    fn columns(&self) -> &[Field];

    /// Exact, unless [`Table::rows_are_estimated`].
    fn rows(&self) -> u64;

    fn rows_are_estimated(&self) -> bool {
        false
    }

    /// The size of its files, or of its rows in memory.
    fn stored_bytes(&self) -> u64 {
        0
    }

    /// If its rows are the result of another engine, which it is named after: the plan that runs there, as lines.
    fn remote_steps(&self) -> Option<&[String]> {
        None
    }

    /// What a scan of these columns, with this filter, makes of its files before it runs. In words, for EXPLAIN.
    fn file_pruning(&self, _columns: &[(usize, Attribute)], _filter: &Expr) -> Option<String> {
        None
    }

    /// The table at another version, with the columns that it had then.
    fn as_of(&self, _as_of: &AsOf) -> Result<Arc<dyn Table>> {
        Err(Error::unsupported(format!("AS OF on \"{}\", which keeps no earlier versions,", self.name())))
    }

    /// A leaf of a nested column, if a scan can read it alone: its position, past those of the columns, and its type.
    fn leaf(&self, _column: usize, _steps: &[PathStep]) -> Option<(usize, Field)> {
        None
    }

    /// That of a nested column.
    fn structure(&self, _column: usize) -> Option<Arc<Structure>> {
        None
    }

    /// The same table with one more column, a `bigint`: the position of each row, from 0.
    fn numbered(self: Arc<Self>) -> Arc<dyn Table>;

    /// Itself, as the trait by which the executor scans it.
    fn for_executor(self: Arc<Self>) -> Box<dyn Any>;

    /// False only if the column is proven to hold no NULL.
    fn nullable(&self, column: usize) -> bool;

    /// False if a scan of the column is known to fail on some rows.
    fn is_readable(&self, _column: usize) -> bool {
        true
    }

    fn statistics(&self, column: usize) -> ColumnStatistics;

    /// A few thousand rows, the same ones for every column.
    fn sample(&self, column: usize) -> Result<Column>;
}
