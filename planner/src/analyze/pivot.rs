//! PIVOT: an aggregate with a FILTER for each column of the result.

use foldhash::HashMap;
use veer_expr::cast::comparison_key;
use veer_expr::format::to_text;
use veer_expr::{Attribute, Comparison, Error, Evaluator, Expr, Result, SortOrder, SqlType, bail, error};

use super::grouping::Grouping;
use super::names::column_name;
use super::scope::Clause;
use super::{Analyzer, At, awaiting, output};
use crate::Plan;
use crate::parse::ast::{self, ExprKind, Labelled, Pivot, PivotKey};
use crate::plan::{AggregateCall, Node, SortKey};

const MAX_COLUMNS: usize = 1600;

/// Some rows, and the name of their column.
#[derive(Clone)]
struct Cell {
    name: String,
    condition: Expr,
}

/// Those of a row, or else the one expression.
pub fn parts(written: &ast::Expr) -> &[ast::Expr] {
    match written.get() {
        ExprKind::Row { fields, has_keyword: false } => fields,
        _ => std::slice::from_ref(written),
    }
}

fn check_count(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        let error = error!(TOO_MANY_COLUMNS, "PIVOT can make at most {MAX_COLUMNS} columns");
        return Err(error.with_hint("List the values with IN, or filter the rows first."));
    }
    Ok(())
}

impl<'a> Analyzer<'a> {
    pub fn pivot(&mut self, pivot: &'a Pivot) -> Result<Plan> {
        let mut plan = self.table_reference(&pivot.input)?;
        let (mut read, mut cells) = (Vec::new(), Vec::<Cell>::new());
        self.level().clause = Clause::Plain("PIVOT");
        for (number, PivotKey { key, values }) in pivot.keys.iter().enumerate() {
            let keys = parts(key).iter().map(|key| self.expr(key)).collect::<Result<Vec<_>>>()?;
            read.extend(self.reach(&keys).iter().map(Expr::from));
            let keys: Vec<_> = keys.into_iter().map(|key| self.once(key)).collect();
            plan = self.attach(plan, &keys)?;
            let own =
                if values.is_empty() { self.found_cells(&plan, &keys)? } else { self.listed_cells(&keys, values)? };
            check_count(cells.len().max(1) * own.len() * pivot.aggregates.len())?;
            let within = |outer: &Cell, inner: &Cell| Cell {
                name: format!("{}_{}", outer.name, inner.name),
                condition: Expr::and([outer.condition.clone(), inner.condition.clone()]),
            };
            cells = match number {
                0 => own,
                _ => cells.iter().flat_map(|outer| own.iter().map(|inner| within(outer, inner))).collect(),
            };
        }
        let results = self.in_clause(Clause::Select, |this| {
            pivot.aggregates.iter().map(|it| this.pivoted(it)).collect::<Result<Vec<_>>>()
        })?;
        let calls = std::mem::take(&mut self.level().aggregates);
        read.extend(calls.iter().flat_map(|(_, call)| call.expressions().cloned()));

        let mut outputs = self.pivot_groups(pivot, &read)?;
        let grouping = Grouping::by(outputs.iter().map(|(_, key)| key.clone()).collect());
        for Cell { name, condition } in cells {
            let mut copies = HashMap::<&Attribute, Expr>::default();
            for (result, call) in &calls {
                let filter = Expr::and([call.filter.clone(), condition.clone()]);
                let copy = AggregateCall { filter, ..call.clone() }.named();
                copies.insert(result, (&copy.0).into());
                self.level().aggregates.push(copy);
            }
            for (Labelled { expr, label }, result) in pivot.aggregates.iter().zip(&results) {
                let name = match label {
                    Some(label) => format!("{name}_{}", label.value),
                    None if results.len() > 1 => format!("{name}_{expr}"),
                    None => name.clone(),
                };
                // As with the columns of a file, an unquoted name finds it.
                self.capitalized.insert(name.clone());
                outputs.push((name, result.substitute(|column| copies.get(column).cloned())));
            }
        }
        let plan = self.aggregate(plan, grouping, outputs.iter_mut().map(|(_, expr)| expr))?;
        Ok(plan.project(outputs.into_iter().map(|(name, expr)| output(&name, expr)).collect()))
    }

    fn pivoted(&mut self, Labelled { expr: written, .. }: &'a Labelled) -> Result<Expr> {
        let expr = self.expr(written)?;
        if expr.attributes().iter().any(|column| self.deferred.contains_key(column)) {
            return Err(
                Error::unsupported("a subquery or a window around an aggregate of PIVOT").at(written.position())
            );
        } else if !self.holds_aggregate(&self.reach([&expr]), self.levels.len() - 1) {
            return Err(error!(GROUPING_ERROR, "PIVOT needs an aggregate function here").at(written.position()));
        }
        Ok(expr)
    }

    /// The keys of the result's rows.
    fn pivot_groups(&mut self, pivot: &'a Pivot, read: &[Expr]) -> Result<Vec<(String, Expr)>> {
        let mut groups =
            pivot.group_by.iter().map(|key| Ok((column_name(key), self.expr(key)?))).collect::<Result<Vec<_>>>()?;
        if groups.is_empty() {
            groups = self.expand_but(&[], &self.reach(read))?;
        }
        groups.iter().try_for_each(|(_, key)| comparison_key(key.clone(), self.env).map(drop))?;
        Ok(groups)
    }

    fn listed_cells(&mut self, keys: &[Expr], listed: &'a [Labelled]) -> Result<Vec<Cell>> {
        let cell = |Labelled { expr, label }: &'a Labelled| {
            let values = parts(expr).iter().map(|it| self.row_independent(it, "PIVOT")).collect::<Result<Vec<_>>>()?;
            if values.len() != keys.len() {
                return Err(error!(SYNTAX_ERROR, "each value of PIVOT must have one part for each of its keys")
                    .at(expr.position()));
            }
            let cell = self.cell(keys, values).at(expr.position())?;
            Ok(label.as_ref().map_or(cell.clone(), |label| Cell { name: label.value.clone(), ..cell }))
        };
        listed.iter().map(cell).collect()
    }

    /// One for each value that occurs, in order, but for NULL.
    fn found_cells(&mut self, plan: &Plan, keys: &[Expr]) -> Result<Vec<Cell>> {
        let outputs = keys.iter().map(|key| Ok(output("key", self.ordered(key.clone())?))).collect::<Result<_>>()?;
        let values = plan.filter(Expr::and(keys.iter().map(|key| key.clone().null_test().negated()))).project(outputs);
        let order = values
            .columns()
            .iter()
            .map(|column| SortKey { expr: column.into(), order: SortOrder::default() })
            .collect();
        let query = self.with_own_ctes(values.distinct().limit(MAX_COLUMNS as u64 + 1).sort(order));
        if query.outer_references().iter().any(|column| self.reads_unbound_parameter(&column.into()))
            || !self.unbound_versions.is_empty()
        {
            return Err(awaiting("PIVOT"));
        } else if !query.outer_references().is_empty() || reads_open_recursion(&query) {
            bail!(FEATURE_NOT_SUPPORTED, "PIVOT needs a list of values here, since its rows depend on an outer query");
        }
        let cell = |row: Vec<_>| {
            let values =
                row.into_iter().zip(values.columns()).map(|(value, column)| Expr::literal(value, column.ty().clone()));
            self.cell(keys, values.collect())
        };
        self.catalog.run(&query)?.into_iter().map(cell).collect()
    }

    fn cell(&self, keys: &[Expr], values: Vec<Expr>) -> Result<Cell> {
        let (mut names, mut tests) = (Vec::new(), Vec::new());
        for (key, value) in keys.iter().zip(values) {
            if self.reads_unbound_parameter(&value) {
                return Err(awaiting("PIVOT"));
            } else if !value.is_constant() {
                return Err(Error::unsupported("a value of PIVOT that is not a constant"));
            }
            let constant = Evaluator::constant(&value)?;
            names.push(match value.ty() {
                _ if constant.is_null() => "NULL".to_owned(),
                SqlType::Bool => (constant == veer_expr::Value::Bool(true)).to_string(),
                ty => to_text(&constant, ty, self.env),
            });
            tests.push(if constant.is_null() {
                key.clone().null_test()
            } else {
                self.compare(key.clone(), Comparison::Eq, value)?
            });
        }
        Ok(Cell { name: names.join("_"), condition: Expr::and(tests) })
    }
}

/// Whether it reads the last round of a recursion that lies outside it.
fn reads_open_recursion(query: &Plan) -> bool {
    let (mut defined, mut read) = (Vec::new(), Vec::new());
    query.walk(&mut |plan| match plan.node() {
        Node::With { id, .. } => defined.push(*id),
        Node::Recursive(recursive) => defined.push(recursive.id),
        Node::SharedScan { id, .. } => read.push(*id),
        _ => {}
    });
    read.iter().any(|id| !defined.contains(id))
}
