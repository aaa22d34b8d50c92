//! What the planner may know of tables. The calls may block.

use std::any::Any;
use std::sync::Arc;

use veer_expr::{Column, Field, Result, Value};

/// One query's view of the tables: asking twice gives the same snapshot.
pub trait Catalog {
    /// A name without a schema is looked up in `public`.
    fn table(&self, schema: Option<&str>, name: &str) -> Result<Option<Arc<dyn Table>>>;

    /// The tables that need no schema.
    fn table_names(&self) -> Result<Vec<String>>;
}

pub trait Table: Any + Send + Sync {
    fn name(&self) -> &str;

    fn columns(&self) -> &[Field];

    /// Exact.
    fn rows(&self) -> u64;

    /// False only if the column is proven to hold no NULL.
    fn nullable(&self, column: usize) -> bool;

    fn statistics(&self, column: usize) -> ColumnStatistics;

    /// A few thousand rows, the same ones for every column.
    fn sample(&self, column: usize) -> Result<Column>;
}

#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// Proven bounds of the values.
    pub range: Option<(Value, Value)>,
    /// An estimate.
    pub distinct: Option<u64>,
}
