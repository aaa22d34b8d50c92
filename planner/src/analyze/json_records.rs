//! `json_populate_record` and its kin, whose rows have the type of a table's, or that of a column definition list.

use veer_expr::{Expr, Field, Result, SqlType, bail};

use super::Analyzer;
use crate::parse::ast::{self, Argument, ExprKind, Literal};
use crate::plan::SetCall;

pub fn populates_records(function: &str) -> bool {
    let name = function.strip_prefix("json_").or_else(|| function.strip_prefix("jsonb_"));
    matches!(name, Some("populate_record" | "populate_recordset"))
}

/// `NULL::record`, which has no type until the list gives it one.
fn is_null_record(written: &ast::Expr) -> bool {
    let ExprKind::Cast { operand, ty, .. } = written.get() else { return false };
    matches!(operand.get(), ExprKind::Literal(Literal::Null)) && ty.name.last().value == "record" && !ty.is_array
}

impl<'a> Analyzer<'a> {
    /// Its columns, as a query sees them: a table's row is rounded as the table would store it.
    pub fn set_values(&mut self, call: &SetCall) -> Result<Vec<Expr>> {
        match &call.columns[..] {
            [row] if populates_records(&call.function.name) => Ok(vec![self.rounded_row(row.into())?]),
            columns => Ok(columns.iter().map(Expr::from).collect()),
        }
    }

    pub fn defined_record_arguments(&mut self, written: &'a [Argument], defined: Vec<Field>) -> Result<Vec<Expr>> {
        if let [base, others @ ..] = written
            && is_null_record(&base.value)
        {
            let mut args = self.bound_arguments(others)?.positional;
            args.insert(0, Expr::null(SqlType::Record(defined.into())));
            return Ok(args);
        }
        let args = self.bound_arguments(written)?.positional;
        let types = |fields: &[Field]| fields.iter().map(|field| field.ty.unmodified()).collect::<Vec<_>>();
        if args.first().is_some_and(|base| types(base.ty().fields()) != types(&defined)) {
            bail!(DATATYPE_MISMATCH, "function return row and query-specified return row do not match");
        }
        Ok(args)
    }
}
