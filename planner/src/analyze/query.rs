//! A query: its body, and the clauses around it.

use veer_expr::cast::{Scales, comparison_key, unify};
use veer_expr::{Attribute, ColumnShape, Derivation, Expr, Result, SqlType, error};

use super::collation::item_collation;
use super::scope::{Clause, Range};
use super::select::{Item, Selection};
use super::tail::{Tail, sort_order};
use super::{Analyzer, At, Relation};
use crate::Plan;
use crate::parse::ast::{self, Body, BodyKind, OrderKey};
use crate::plan::SortKey;

impl<'a> Analyzer<'a> {
    pub fn query(&mut self, query: &'a ast::Query, scales: Scales) -> Result<Relation> {
        self.with_ctes(query.with.as_ref(), |this| this.body(&query.body, Tail::of(query), scales))
    }

    /// A query whose result is read by another.
    pub fn inner_query(&mut self, query: &'a ast::Query) -> Result<Plan> {
        Ok(self.query(query, self.inner_scales)?.plan)
    }

    pub fn body(&mut self, body: &'a Body, tail: Tail<'a>, scales: Scales) -> Result<Relation> {
        self.descend(|this| {
            let relation = match body.get() {
                BodyKind::Select(select) => return this.select_block(select, tail, scales),
                // Parentheses don't keep ORDER BY from the columns of FROM.
                BodyKind::Parenthesized(inner) if Tail::of(inner).is_empty() => {
                    return this.with_ctes(inner.with.as_ref(), |this| this.body(&inner.body, tail, scales));
                }
                BodyKind::Parenthesized(inner) => this.query(inner, scales)?,
                BodyKind::Describe(inner) => this.describe(inner)?.into(),
                BodyKind::Summarize(inner) => this.summarize(inner)?.into(),
                BodyKind::Change(change) => this.in_block(scales, |this| this.change(change))?.into(),
                BodyKind::Values(values) => this.in_block(scales, |this| this.values(values, None))?.into(),
                BodyKind::SetOperation(operation) => this.set_operation(operation, scales)?.into(),
            };
            if tail.is_empty() {
                return Ok(relation);
            }
            this.in_block(scales, |this| {
                this.order_result(relation.plan, tail, matches!(body.get(), BodyKind::SetOperation(_)))
            })
        })
    }

    /// Sorts and limits a result by its own columns.
    fn order_result(&mut self, plan: Plan, tail: Tail<'a>, names_only: bool) -> Result<Relation> {
        let columns = named_columns(&plan);
        let item = |column: &Attribute| Item {
            name: column.name().to_owned(),
            expr: column.into(),
            collation: column.collation(),
        };
        let items: Vec<_> = plan.columns().iter().map(item).collect();
        self.level().inputs = plan.column_set().clone();
        self.level().ranges = vec![Range::new(None, columns)];
        let order = self.in_clause(Clause::Plain("ORDER BY"), |this| this.order_by(tail.order, &items))?;
        let is_column = |(key, _): &(SortKey, Derivation)| {
            key.expr.as_attribute().is_some_and(|column| plan.column_set().contains(column))
        };
        if names_only && let Some((_, written)) = order.iter().zip(tail.order).find(|(key, _)| !is_column(key)) {
            let error = error!(FEATURE_NOT_SUPPORTED, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause");
            return Err(error
                .with_detail("Only result column names can be used, not expressions or functions.")
                .at(written.expr.position()));
        }
        self.finish(plan, Selection { items, order, distinct: None }, tail)
    }

    pub fn values(&mut self, rows: &'a [ast::Node<Vec<ast::Expr>>], targets: Option<&[ColumnShape]>) -> Result<Plan> {
        self.level().clause = Clause::Plain("VALUES");
        let mut columns: Vec<Vec<Expr>> = Vec::new();
        let mut collations = Vec::new();
        for (number, row) in rows.iter().enumerate() {
            let exprs = match targets {
                Some(targets) => self.stored_row(row, targets)?,
                None => self.values_row(row, &mut collations)?,
            };
            if number == 0 {
                columns.resize(exprs.len(), Vec::new());
            } else if exprs.len() != columns.len() {
                return Err(error!(SYNTAX_ERROR, "VALUES lists must all be the same length").at(row.span.start));
            }
            columns.iter_mut().zip(exprs).for_each(|(column, (_, expr))| column.push(expr));
        }
        let at = rows.first().map(|row| row.span.start);
        let columns = columns
            .into_iter()
            .map(|column| unify(column, "VALUES", Scales::Kept, self.env))
            .collect::<Result<Vec<_>>>()
            .at(at)?;
        let attribute = |(index, column): (usize, &Vec<Expr>)| {
            let collation = collations.get(index).copied().unwrap_or_default();
            Attribute::collated(format!("column{}", index + 1), column[0].ty().clone(), collation)
        };
        let attributes: Vec<_> = columns.iter().enumerate().map(attribute).collect();
        let rows = (0..rows.len()).map(|row| columns.iter().map(|column| column[row].clone()).collect::<Vec<_>>());
        if !self.reach(columns.iter().flatten()).iter().any(|column| self.deferred.contains_key(column)) {
            return Ok(Plan::values(attributes, rows.collect()));
        }
        let branch = |row: Vec<Expr>| {
            Ok(self.attach(Plan::one_row(), &row)?.project(attributes.iter().map(Attribute::fresh).zip(row).collect()))
        };
        let branches = rows.map(branch).collect::<Result<_>>()?;
        Ok(Plan::union(attributes, branches))
    }

    /// `collations` are those of the columns in the rows so far.
    fn values_row(&mut self, row: &'a [ast::Expr], collations: &mut Vec<Derivation>) -> Result<Vec<(String, Expr)>> {
        let mut values = Vec::new();
        for written in row {
            let (expanded, collation) = self.collating(|this| this.expanded(written))?;
            for (name, value) in expanded {
                let own = item_collation(&value, collation);
                match collations.get_mut(values.len()) {
                    Some(known) => *known = known.merged(own).at(written.position())?,
                    None => collations.push(own),
                }
                values.push((name, value));
            }
        }
        Ok(values)
    }

    /// The keys of an ORDER BY within a call or a window, where a name is never that of a result column.
    pub fn sort_keys(&mut self, keys: &'a [OrderKey]) -> Result<Vec<SortKey>> {
        self.written_keys(keys)?.into_iter().map(|key| self.collated_key(key)).collect()
    }

    /// The same, before any collation applies.
    pub fn written_keys(&mut self, keys: &'a [OrderKey]) -> Result<Vec<(SortKey, Derivation)>> {
        let key = |key: &'a OrderKey| {
            let (expr, collation) = self.collating(|this| this.expr(&key.expr))?;
            self.report_collation(collation).at(key.expr.position())?;
            Ok((SortKey { expr: self.ordered(expr).at(key.expr.position())?, order: sort_order(key) }, collation))
        };
        keys.iter().map(key).collect()
    }

    pub fn collated_key(&self, (key, collation): (SortKey, Derivation)) -> Result<SortKey> {
        Ok(SortKey { expr: self.collated(self.ordered(key.expr)?, collation)?, ..key })
    }

    /// What to sort by in place of `expr`.
    pub fn ordered(&self, expr: Expr) -> Result<Expr> {
        let ty: SqlType = expr.ty().clone();
        comparison_key(expr, self.env)
            .map_err(|_| error!(UNDEFINED_FUNCTION, "could not identify an ordering operator for type {ty}"))
    }
}

pub fn named_columns(plan: &Plan) -> Vec<(String, Attribute)> {
    plan.columns().iter().map(|column| (column.name().to_owned(), column.clone())).collect()
}
