//! What a column gets where a statement gives it no value.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use veer_expr::cast::Scales;
use veer_expr::format::to_text;
use veer_expr::{
    ColumnShape, Environment, Error, Expr, Fill, Function, Op, Properties, Result, SqlState, SqlType, Vector, bail,
};

use super::Analyzer;
use super::scope::Clause;
use crate::Catalog;
use crate::parse::ast::{self, ExprKind, Literal};
use crate::parse::parse_expression;

/// Checks a new column's default. Gives it in a form that means the same in every session, and at any later time.
pub fn lasting_default(column: &ColumnShape, catalog: &dyn Catalog, env: &Environment) -> Result<Fill> {
    let text = match &column.fill {
        Fill::Serial if !column.ty.is_integer() => {
            bail!(INVALID_PARAMETER_VALUE, "identity column type must be smallint, integer, or bigint")
        }
        Fill::Expression(text) => text,
        other => return Ok(other.clone()),
    };
    let written = parse_expression(text)?;
    let value = bound_default(&written, column, catalog, env)?;
    let operand = if let ExprKind::Cast { operand, .. } = written.get() { operand } else { &written };
    Ok(match (operand.get(), value.as_literal()) {
        (ExprKind::Literal(Literal::Null), _) => Fill::Null,
        (ExprKind::Literal(Literal::String(_)), Some(value)) => {
            let text = to_text(value, &column.ty, &Environment::default()).replace('\'', "''");
            let ty = column.ty.unmodified();
            // SQL's own names for these imply a length of 1.
            let name = match ty.element().unwrap_or(&ty) {
                SqlType::Bpchar(_) => ty.to_string().replace("character", "bpchar"),
                SqlType::Bit(_) => ty.to_string().replace("bit", "\"bit\""),
                _ => ty.to_string(),
            };
            Fill::Expression(format!("'{text}'::{name}"))
        }
        _ => column.fill.clone(),
    })
}

fn bound_default(written: &ast::Expr, column: &ColumnShape, catalog: &dyn Catalog, env: &Environment) -> Result<Expr> {
    let mut analyzer = Analyzer::new(catalog, env, &[], false, Scales::Kept);
    let value = analyzer.in_block(Scales::Kept, |this| {
        this.in_clause(Clause::Plain("DEFAULT expressions"), |this| this.stored_value(written, Some(column)))
    });
    match value {
        Err(error) if error.state == SqlState::UNDEFINED_COLUMN => {
            bail!(FEATURE_NOT_SUPPORTED, "cannot use column reference in DEFAULT expression")
        }
        Ok(_) if !analyzer.deferred.is_empty() => {
            bail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in DEFAULT expression")
        }
        value => value.map_err(Error::without_position),
    }
}

impl Analyzer<'_> {
    /// Of one of the target's columns.
    pub fn default_of(&self, column: &ColumnShape) -> Result<Expr> {
        let counter = match &column.fill {
            Fill::Null => return Ok(Expr::null(column.ty.clone())),
            Fill::Expression(text) => return bound_default(&parse_expression(text)?, column, self.catalog, self.env),
            Fill::Serial => self.changed_table()?.serials[&column.name].clone(),
        };
        let kernel = Arc::new(move |_: &[veer_expr::Column], rows: usize| {
            let last = counter.fetch_add(rows as i64, Relaxed);
            Ok(Vector::new(Vec::from_iter(last + 1..=last + rows as i64), None).into())
        });
        let properties = Properties { volatile: true, ..Properties::default() };
        let function = Function { name: format!("next_{}", column.name).into(), properties, kernel };
        self.stored_as(Expr::new(Op::Call(function), Vec::new(), SqlType::Int8), Some(column))
    }
}
