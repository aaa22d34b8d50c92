//! `json_populate_record` and its kin in FROM, where a column definition list gives the type of their rows.

use veer_expr::{Expr, Field, Result, SqlType, bail};

use super::Analyzer;
use crate::parse::ast::{self, Argument, ExprKind, Literal};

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
