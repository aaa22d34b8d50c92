//! An aggregate as analysis leaves it, and what the optimizer may assume of it.

use std::fmt;
use std::sync::Arc;

use super::accumulator::Accumulator;
use crate::{Physical, SqlType};

/// The default promises nothing but that the order of the rows is of no account.
#[derive(Clone, Copy, Debug, Default)]
pub struct AggregateProperties {
    /// The result depends on the order of the rows, as that of `array_agg` does.
    pub order_sensitive: bool,
    /// A row with a NULL argument is as good as no row.
    pub skips_nulls: bool,
    /// The result is the same however often each row is repeated.
    pub ignores_duplicates: bool,
    /// Even for no rows.
    pub never_null: bool,
    /// No values make it raise an error.
    pub never_fails: bool,
    pub combine: Combine,
    /// What it computes, if that is something whose arithmetic rules and operators know.
    pub statistic: Option<Statistic>,
}

/// How the results for the parts of a group give the result for the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Combine {
    #[default]
    Never,
    ByAdding,
    /// The aggregate is applied to its own results, as the least of the least values is the least.
    ByItself,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Count,
    Sum,
    Mean,
    Least,
    Greatest,
    Percentile(Percentile),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Percentile {
    Discrete,
    Continuous,
}

/// An aggregate bound to its argument types. Within a query, its name and those types identify it.
#[derive(Clone)]
pub struct AggregateFunction {
    pub name: Arc<str>,
    pub ty: SqlType,
    /// The columns of a partial state.
    pub state: Vec<Physical>,
    pub properties: AggregateProperties,
    pub create: Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
}

impl AggregateFunction {
    pub fn computes(&self, statistic: Statistic) -> bool {
        self.properties.statistic == Some(statistic)
    }
}

impl PartialEq for AggregateFunction {
    fn eq(&self, other: &AggregateFunction) -> bool {
        self.name == other.name && self.ty == other.ty
    }
}

impl Eq for AggregateFunction {}

impl fmt::Debug for AggregateFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
