//! Subqueries within expressions. Each becomes a join that is deferred.

use veer_expr::{Array, Attribute, Derivation, Expr, Result, SqlType, aggregate, bail, functions};

use super::Analyzer;
use super::comparison::Operand;
use super::deferred::Deferred;
use crate::Plan;
use crate::parse::ast;
use crate::plan::{AggregateCall, JoinKind, Node, SortKey};

impl<'a> Analyzer<'a> {
    pub fn mark(&mut self, right: Plan, test: Expr) -> Expr {
        self.defer_one("exists", SqlType::Bool, |mark| Deferred::Join {
            kind: JoinKind::Mark { mark: mark.clone(), test },
            right,
        })
    }

    pub fn exists(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let plan = self.inner_query(query)?;
        Ok(self.mark(plan, Expr::boolean(true)))
    }

    /// Whether `left symbol row`, or its opposite, holds for any row.
    pub fn any_row(&mut self, left: Operand, symbol: &str, query: &'a ast::Query, reversed: bool) -> Result<Expr> {
        let plan = self.inner_query(query)?;
        let mut columns: Vec<Expr> = plan.columns().iter().map(Expr::from).collect();
        check_width(columns.len(), if let Operand::Row(fields) = &left { fields.len() } else { 1 })?;
        self.report_column(&plan.columns()[0])?;
        let right = if let Operand::Row(_) = left {
            Operand::Row(with_collations(columns, &plan))
        } else {
            Operand::Value(columns.remove(0))
        };
        let test = self.test(left, symbol, right, reversed)?;
        Ok(self.mark(plan, test))
    }

    pub fn scalar_subquery(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let scales = self.scales();
        let plan = one_column(self.query(query, scales)?.plan)?;
        self.report_column(&plan.columns()[0])?;
        Ok(self.single_row(plan)?.remove(0))
    }

    pub fn row_subquery(&mut self, query: &'a ast::Query, width: usize) -> Result<Vec<(Expr, Derivation)>> {
        let plan = self.inner_query(query)?;
        check_width(plan.columns().len(), width)?;
        Ok(with_collations(self.single_row(plan.clone())?, &plan))
    }

    /// The columns of a plan's only row: NULL if it has none, and an error if it has several.
    fn single_row(&mut self, plan: Plan) -> Result<Vec<Expr>> {
        let columns = plan.columns().to_vec();
        if plan.max_rows().is_some_and(|rows| rows <= 1) {
            let kind = if plan.is_single_row() { JoinKind::Inner } else { JoinKind::Left };
            self.defer(&columns, Deferred::Join { kind, right: plan });
            return Ok(columns.iter().map(Expr::from).collect());
        }
        let count = AggregateCall::new(aggregate::count(), Vec::new()).named();
        let value =
            |column: &Attribute| AggregateCall::new(aggregate::any_value(column.ty()), vec![column.into()]).named();
        let right = plan.aggregate(Vec::new(), [count].into_iter().chain(columns.iter().map(value)).collect());
        let results = right.columns().to_vec();
        self.defer(&results, Deferred::Join { kind: JoinKind::Inner, right });
        results[1..]
            .iter()
            .map(|value| self.function("single_value", vec![(&results[0]).into(), value.into()]))
            .collect()
    }

    pub fn array_subquery(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let array =
            self.aggregated_subquery(query, |this, column| functions::aggregate("array_agg", vec![column], this.env))?;
        let empty = Expr::literal(Array::default().into(), array.ty().clone());
        Ok(Expr::coalesce(vec![array, empty]))
    }

    /// The result of an aggregate that takes a query's one column in the query's order.
    pub fn aggregated_subquery(
        &mut self,
        query: &'a ast::Query,
        bind: impl FnOnce(&Self, Expr) -> Result<(aggregate::AggregateFunction, Vec<Expr>)>,
    ) -> Result<Expr> {
        let plan = one_column(self.inner_query(query)?)?;
        let (function, args) = bind(self, (&plan.columns()[0]).into())?;
        self.report_column(&plan.columns()[0])?;
        let (plan, order) = exposing_order(&plan).unwrap_or((plan, Vec::new()));
        let (result, call) = AggregateCall { order, ..AggregateCall::new(function, args) }.named();
        let right = plan.aggregate(Vec::new(), vec![(result.clone(), call)]);
        self.defer(std::slice::from_ref(&result), Deferred::Join { kind: JoinKind::Inner, right });
        Ok((&result).into())
    }
}

/// The keys that a query is sorted by, and its plan with their columns kept. An aggregate can then sort by them itself,
/// which holds however the subquery is decorrelated.
fn exposing_order(plan: &Plan) -> Option<(Plan, Vec<SortKey>)> {
    fn keys(plan: &Plan) -> Option<Vec<SortKey>> {
        match plan.node() {
            Node::Sort { keys, .. } => Some(keys.clone()),
            Node::Limit { input, .. } | Node::Offset { input, .. } => keys(input),
            _ => None,
        }
    }
    match plan.node() {
        Node::Project { outputs, input }
            if outputs.iter().all(|(column, expr)| expr.as_attribute() == Some(column)) =>
        {
            exposing_order(input)
        }
        Node::Sort { keys, input } => Some((input.clone(), keys.clone())),
        _ => Some((plan.clone(), keys(plan)?)),
    }
}

/// `values` stand for the plan's columns.
fn with_collations(values: Vec<Expr>, plan: &Plan) -> Vec<(Expr, Derivation)> {
    values.into_iter().zip(plan.columns().iter().map(|column| column.collation().weakened())).collect()
}

fn one_column(plan: Plan) -> Result<Plan> {
    if plan.columns().len() != 1 {
        bail!(SYNTAX_ERROR, "subquery must return only one column");
    }
    Ok(plan)
}

fn check_width(found: usize, wanted: usize) -> Result<()> {
    if found != wanted {
        bail!(SYNTAX_ERROR, "subquery has too {} columns", if found > wanted { "many" } else { "few" });
    }
    Ok(())
}
