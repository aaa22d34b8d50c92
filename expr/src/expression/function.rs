//! Functions as analysis leaves them: bound to their argument types and to the session's settings.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Column, Ctype, Field, Result, Value, VectorBuilder};

/// Computes a result from flat or constant arguments that have the given number of rows.
pub type Kernel = Arc<dyn Fn(&[Column], usize) -> Result<Column> + Send + Sync>;

/// What the optimizer may assume of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Properties {
    /// A NULL argument gives NULL.
    pub strict: bool,
    /// Arguments that are not NULL never give NULL.
    pub preserves_non_null: bool,
    /// Equal arguments may give different results.
    pub volatile: bool,
    /// Some arguments raise an error.
    pub can_fail: bool,
    /// The result never falls as the one argument that is not constant rises.
    pub monotone: bool,
    /// A call does more than give a value, so calls are made row by row and from left to right. It is also volatile.
    pub has_effect: bool,
    /// Its time and memory stay in proportion to its arguments, however large those are.
    pub linear: bool,
    /// The result lies from 0 up to, but not including, 1.
    pub gives_fraction: bool,
    /// Its one argument that is not constant counts only by its quotient with this, rounded down: a timestamp by its day, say.
    pub period: Option<std::num::NonZeroI64>,
    /// What it takes for letters and their cases, if that matters to it.
    pub ctype: Ctype,
}

/// Within a query, the name, the properties and the types of a call identify what it computes.
#[derive(Clone)]
pub struct Function {
    /// A function's name or an operator's symbol.
    pub name: Arc<str>,
    pub properties: Properties,
    pub kernel: Kernel,
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        self.name == other.name && self.properties == other.properties
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The rows that one call of a set-returning function has yet to give.
pub trait RowSet: Send {
    /// Appends up to `limit` rows to `columns` and says how many. Fewer than `limit` means the end.
    fn fill(&mut self, columns: &mut [VectorBuilder], limit: usize) -> Result<usize>;
}

/// Starts a call on one row's arguments, which may be NULL.
pub type SetKernel = Arc<dyn Fn(&[Value]) -> Result<Box<dyn RowSet>> + Send + Sync>;

/// How many rows a call of a set-returning function gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SetSize {
    Unknown,
    /// One for each element of its argument. Such a call cannot fail.
    Elements,
    /// One for each step from its first argument to its second. A third is the size of a step.
    Steps,
}

/// A set-returning function.
#[derive(Clone)]
pub struct SetFunction {
    pub name: Arc<str>,
    pub columns: Vec<Field>,
    pub size: SetSize,
    pub open: SetKernel,
}

impl fmt::Debug for SetFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
