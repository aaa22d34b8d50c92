//! The types of a table that is made from a query.
//!
//! Veer gives a computed `numeric` a precision and a scale, where PostgreSQL gives it none. As a column's type, they would round
//! what is inserted later. So a column keeps them only if it repeats a stored column, or a cast has named them.

use foldhash::HashMap;
use veer_expr::cast::{CastContext, cast};
use veer_expr::{Attribute, Environment, Expr, Op, Result, SqlType, with_stack};

use super::Analyzer;
use crate::Plan;
use crate::plan::Node;

/// The expressions that each column takes its values from. A stored one has none.
type Sources = HashMap<Attribute, Vec<Expr>>;

fn add_sources(plan: &Plan, sources: &mut Sources) {
    let mut shared = HashMap::default();
    plan.walk(&mut |plan| match plan.node() {
        Node::Scan(scan) => sources.extend(scan.columns.iter().map(|(_, column)| (column.clone(), Vec::new()))),
        Node::Project { outputs, .. } | Node::Aggregate(crate::plan::Aggregate { keys: outputs, .. }) => {
            let made = outputs.iter().filter(|(column, expr)| expr.as_attribute() != Some(column));
            sources.extend(made.map(|(column, expr)| (column.clone(), vec![expr.clone()])));
        }
        Node::Values { columns, rows } => {
            let values = |position: usize| rows.iter().map(|row| row[position].clone()).collect();
            sources.extend(columns.iter().cloned().zip((0..).map(values)));
        }
        Node::Union { columns, branches } => {
            let values = |position: usize| branches.iter().map(|it| Expr::from(&it.columns[position])).collect();
            sources.extend(columns.iter().cloned().zip((0..).map(values)));
        }
        Node::With { id, definition, .. } => drop(shared.insert(*id, definition.columns.clone())),
        Node::SharedScan { id, columns, .. } if let Some(all) = shared.get(id) => {
            sources.extend(columns.iter().map(|(position, column)| (column.clone(), vec![(&all[*position]).into()])));
        }
        Node::Barrier(barrier) => {
            let inner = barrier.definition.columns.iter().map(|column| vec![column.into()]);
            sources.extend(barrier.columns.iter().cloned().zip(inner));
            with_stack(|| add_sources(&barrier.definition.plan, sources));
        }
        _ => {}
    });
}

impl Analyzer<'_> {
    /// For each of the plan's columns, whether it keeps its type.
    pub fn declared_types(&self, plan: &Plan) -> Vec<bool> {
        let mut sources = Sources::default();
        add_sources(plan, &mut sources);
        let is_declared = |column: &Attribute| {
            let (mut pending, mut seen) = (vec![Expr::from(column)], foldhash::HashSet::default());
            while let Some(expr) = pending.pop() {
                // Grouping may have replaced the operand of a cast.
                let is_named =
                    |named: &Expr| *named == expr || matches!(expr.op(), Op::Cast(_)) && named.ty() == expr.ty();
                match expr.op() {
                    _ if !seen.insert(expr.clone()) || self.declared_decimals.iter().any(is_named) => {}
                    Op::Attribute(column) if let Some(values) = sources.get(column) => pending.extend(values.clone()),
                    Op::Coalesce => pending.extend_from_slice(expr.args()),
                    Op::Case => pending.extend(expr.args().chunks(2).filter_map(<[Expr]>::last).cloned()),
                    _ => return false,
                }
            }
            true
        };
        plan.columns().iter().map(|column| is_decimal(column.ty()) && is_declared(column)).collect()
    }
}

fn is_decimal(ty: &SqlType) -> bool {
    matches!(ty.element().unwrap_or(ty), SqlType::Decimal { .. })
}

/// With the decimals that are not `declared` as plain `numeric`.
pub fn widened(plan: &Plan, declared: &[bool], env: &Environment) -> Result<Plan> {
    let output = |(column, &is_declared): (&Attribute, &bool)| {
        if is_declared || !is_decimal(column.ty()) {
            return Ok(crate::plan::pass_through(column));
        }
        let ty = if column.ty().element().is_some() { SqlType::array(SqlType::Numeric) } else { SqlType::Numeric };
        Ok(super::output(column.name(), cast(column.into(), &ty, CastContext::Assignment, env)?))
    };
    Ok(plan.project(plan.columns().iter().zip(declared).map(output).collect::<Result<_>>()?))
}
