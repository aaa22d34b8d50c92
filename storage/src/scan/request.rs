//! What a scan is asked for, and the tests that its rows must pass.

use std::sync::Arc;

use veer_expr::{Attribute, Comparison, Error, Expr, KeyFilter, Op, Result, Value};

use crate::cache::ColumnCache;

#[derive(Clone, Default)]
pub struct ScanRequest {
    /// The table's columns that the filters or the output read, and the attributes that stand for them.
    /// A *slot* is a position in this list.
    pub columns: Vec<(usize, Attribute)>,
    pub output: Vec<Attribute>,
    /// Conjuncts. Those that can fail run last, in this order, on the rows that passed the others.
    pub filters: Vec<Expr>,
    /// These only save work: a row that one rejects may still be given.
    pub key_filters: Vec<(Attribute, Arc<KeyFilter>)>,
    /// The positions in the table of the only rows that are wanted. This too only saves work.
    pub only_rows: Option<Arc<[u64]>>,
    pub cache: Option<Arc<ColumnCache>>,
    /// Only the number of rows and each column's least and greatest value count, so any rows with those will do.
    pub needs_only_extremes: bool,
    /// Those that may share it.
    pub threads: usize,
}

pub struct Test {
    pub condition: Condition,
    /// The columns that it reads, in the order of the filter's attributes.
    pub slots: Vec<usize>,
    /// Whether it must see only the rows that passed the tests before it in the list.
    pub is_ordered: bool,
}

pub enum Condition {
    Filter(Expr),
    Key(Arc<KeyFilter>),
}

impl ScanRequest {
    pub(super) fn slots(&self, attributes: &[Attribute]) -> Result<Vec<usize>> {
        let slot = |attribute| self.columns.iter().position(|(_, column)| column == attribute);
        let missing = |attribute| Error::internal(format!("the scan does not read {attribute:?}"));
        attributes.iter().map(|attribute| slot(attribute).ok_or_else(|| missing(attribute))).collect()
    }

    /// Filters on the same columns become one test, unless their order matters.
    pub(super) fn tests(&self) -> Result<Vec<Test>> {
        let filters = self.filters.iter().flat_map(Expr::conjuncts);
        let (ordered, free): (Vec<_>, Vec<_>) = filters.partition(|filter| filter.can_fail() || filter.is_volatile());
        let mut merged: Vec<Vec<Expr>> = Vec::new();
        for filter in free {
            match merged.iter_mut().find(|terms| terms[0].attributes() == filter.attributes()) {
                Some(terms) => terms.push(filter.clone()),
                None => merged.push(vec![filter.clone()]),
            }
        }
        let mut tests = Vec::new();
        for filter in merged.into_iter().map(Expr::and) {
            tests.push(Test {
                slots: self.slots(filter.attributes())?,
                condition: Condition::Filter(filter),
                is_ordered: false,
            });
        }
        for (attribute, keys) in &self.key_filters {
            let slots = self.slots(std::slice::from_ref(attribute))?;
            tests.push(Test { slots, condition: Condition::Key(keys.clone()), is_ordered: false });
        }
        for filter in ordered {
            let slots = self.slots(filter.attributes())?;
            tests.push(Test { slots, condition: Condition::Filter(filter.clone()), is_ordered: true });
        }
        Ok(tests)
    }
}

impl Test {
    /// For a test of one column: a few values, sorted, that no other passes besides.
    pub fn sought_values(&self) -> Option<Vec<Value>> {
        let filter = match &self.condition {
            Condition::Key(keys) => return keys.listed_keys(),
            Condition::Filter(filter) => filter,
        };
        filter.conjuncts().iter().find_map(|term| match (term.op(), term.args()) {
            (Op::InList(values), [column]) if column.as_attribute().is_some() => Some(values.to_vec()),
            (Op::Compare(Comparison::Eq), [column, value] | [value, column]) if column.as_attribute().is_some() => {
                Some(vec![value.as_literal()?.clone()])
            }
            _ => None,
        })
    }

    /// Whether it only compares a column with constants, which is cheap and gives the same rows every time.
    pub fn is_range(&self) -> bool {
        let is_bound = |term: &Expr| {
            term.as_comparison()
                .is_some_and(|(left, _, right)| left.as_attribute().is_some() && right.as_literal().is_some())
        };
        matches!(&self.condition, Condition::Filter(filter) if filter.conjuncts().iter().all(is_bound))
    }
}
