//! A whole query, as statements hold it and analysis takes it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::ast;

/// A parsed query. A cheap handle.
#[derive(Clone)]
pub struct Query(Arc<Tree>);

struct Tree {
    root: ast::Query,
    summary: Summary,
}

/// What the parser notes of a query while it reads it.
#[derive(Default)]
pub(super) struct Summary {
    pub parameters: usize,
    pub joins: usize,
    pub tables: BTreeSet<(Option<String>, String)>,
    pub has_varying_columns: bool,
    pub is_trivial: bool,
    pub has_only_literals: bool,
}

impl Query {
    pub(super) fn new(root: ast::Query, summary: Summary) -> Query {
        Query(Arc::new(Tree { root, summary }))
    }

    /// The highest `$n` in it.
    pub fn parameter_count(&self) -> usize {
        self.0.summary.parameters
    }

    /// Whether it is short, and names no table or function, so that analyzing it takes next to no time.
    pub fn is_trivial(&self) -> bool {
        self.0.summary.is_trivial
    }

    /// Whether `other` is this very query, and it has only literals and operators: neither time nor data can change its result.
    pub fn repeats(&self, other: &Query) -> bool {
        self.0.summary.has_only_literals && self.parameter_count() == 0 && Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether its columns follow from the data, as those of a PIVOT without a list of values do.
    pub fn has_varying_columns(&self) -> bool {
        self.0.summary.has_varying_columns
    }

    /// The names in its FROM clauses with their schemas, whatever they turn out to stand for.
    pub fn names_in_from(&self) -> &BTreeSet<(Option<String>, String)> {
        &self.0.summary.tables
    }

    pub(crate) fn root(&self) -> &ast::Query {
        &self.0.root
    }
}

impl PartialEq for Query {
    fn eq(&self, other: &Query) -> bool {
        self.root() == other.root()
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root().fmt(f)
    }
}

/// Shows no SQL, since its literals may be secret.
impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Query")
    }
}
