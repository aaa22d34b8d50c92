//! A query whose rows are to be stored in columns of given types.

use veer_expr::cast::{CastContext, Scales, cast, context_needed};
use veer_expr::{ColumnShape, Error, Expr, Result, error};

use super::tail::Tail;
use super::types::{read_by_fields, rounded};
use super::{Analyzer, At, output};
use crate::Plan;
use crate::parse::ast::{self, BodyKind, ExprKind};

impl<'a> Analyzer<'a> {
    /// Gives the first of `targets`, as many as the query has columns.
    pub fn rows_for(&mut self, query: &'a ast::Query, targets: &[ColumnShape]) -> Result<Plan> {
        if let BodyKind::Values(values) = query.body.get()
            && query.with.is_none()
            && Tail::of(query).is_empty()
        {
            return self.in_block(Scales::Kept, |this| this.values(values, Some(targets)));
        }
        let relation = self.query(query, Scales::Kept)?;
        let columns = relation.plan.columns().iter().zip(relation.untyped).enumerate();
        let outputs = columns.map(|(index, (column, untyped))| {
            let stored = self.stored_as(untyped.unwrap_or_else(|| column.into()), targets.get(index))?;
            Ok(output(column.name(), stored))
        });
        Ok(relation.plan.project(outputs.collect::<Result<_>>()?))
    }

    /// The rows of COPY, which have the types of `targets` but are not rounded yet.
    pub fn stored_columns(&self, rows: &Plan, targets: &[ColumnShape]) -> Result<Plan> {
        let outputs = rows
            .columns()
            .iter()
            .zip(targets)
            .map(|(column, target)| Ok(output(column.name(), self.stored_as(column.into(), Some(target))?)));
        Ok(rows.project(outputs.collect::<Result<_>>()?))
    }

    /// A row of VALUES, each item in the type of its column.
    pub fn stored_row(&mut self, row: &'a [ast::Expr], targets: &[ColumnShape]) -> Result<Vec<(String, Expr)>> {
        let item = |(index, written): (usize, &'a ast::Expr)| {
            Ok((String::new(), self.stored_value(written, targets.get(index))?))
        };
        row.iter().enumerate().map(item).collect()
    }

    pub fn stored_value(&mut self, written: &'a ast::Expr, target: Option<&ColumnShape>) -> Result<Expr> {
        if let (ExprKind::Default, Some(column), Some(_)) = (written.get(), target, self.target) {
            return self.default_of(column);
        }
        let value = self.expr(written)?;
        self.stored_as(value, target).at(written.position())
    }

    pub fn stored_as(&self, value: Expr, target: Option<&ColumnShape>) -> Result<Expr> {
        let ColumnShape { name, ty, rounding, .. } =
            target.ok_or_else(|| error!(SYNTAX_ERROR, "INSERT has more expressions than target columns"))?;
        if context_needed(value.ty(), ty).is_none_or(|needed| needed > CastContext::Assignment) {
            let problem = format!("column \"{name}\" is of type {ty} but expression is of type {}", value.ty());
            return Err(Error::new(veer_expr::SqlState::DATATYPE_MISMATCH, problem));
        }
        let value = cast(read_by_fields(value, *rounding, self.env)?, ty, CastContext::Assignment, self.env)?;
        match rounding {
            Some(rounding) => rounded(value, *rounding, self.env),
            None => Ok(value),
        }
    }
}
