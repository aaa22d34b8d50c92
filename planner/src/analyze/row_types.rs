//! A table's name as the type of its rows. Such a row is a plain record, so what its columns round is applied here.

use veer_expr::cast::{CastContext, cast};
use veer_expr::{Error, Expr, Field, Result, Rounding, SqlType, TableShape, Value, bail, functions};

use super::types::{Target, rounded};
use super::{Analyzer, fields_of};
use crate::parse::ast::{self, CastKind, ExprKind, TypeName};
use crate::{Mention, Plan};

#[derive(Clone)]
pub struct RowType {
    fields: Vec<Field>,
    /// Empty if none rounds.
    roundings: Vec<Option<Rounding>>,
}

impl RowType {
    fn of(plan: &Plan, shape: Option<&TableShape>) -> RowType {
        let rounding_shape = shape.filter(|shape| shape.columns.iter().any(|column| column.rounding.is_some()));
        let roundings = rounding_shape.into_iter().flat_map(|shape| &shape.columns).map(|column| column.rounding);
        RowType { fields: fields_of(plan), roundings: roundings.collect() }
    }
}

impl<'a> Analyzer<'a> {
    /// Of tables with the same fields, the one that was named last counts.
    pub fn note_row_type(&mut self, plan: &Plan, shape: Option<&TableShape>) {
        if shape.is_some() || !self.row_types.is_empty() {
            self.row_types.push(RowType::of(plan, shape));
        }
    }

    /// `None` if no table or view has the name.
    pub fn cast_to_row(&mut self, operand: &'a ast::Expr, written: &TypeName, kind: CastKind) -> Result<Option<Expr>> {
        let (schema, name) = self.split_name(&written.name)?;
        let Some(found) = self.catalog.relation(schema, name)? else { return Ok(None) };
        self.mentions.push(Mention::new(written.name.span(), &found.schema, &found.name));
        let plan = self.read_relation(&found, name)?;
        let row_type = RowType::of(&plan, found.shape.as_deref());
        let row = SqlType::Record(row_type.fields.clone().into());
        let value = match operand.get() {
            _ if written.is_array && !row_type.roundings.is_empty() => {
                return Err(Error::unsupported("an array of a table's rows, where a column has a precision"));
            }
            _ if written.is_array => {
                self.cast_written(operand, Target { ty: SqlType::array(row), rounding: None }, kind)?
            }
            ExprKind::Row { fields, .. } => self.row_as(fields, &row_type.fields)?,
            _ => self.cast_written(operand, Target { ty: row, rounding: None }, kind)?,
        };
        plan.columns().iter().try_for_each(|column| self.report_column(column))?;
        self.row_types.push(row_type);
        self.rounded_row(value).map(Some)
    }

    fn row_as(&mut self, written: &'a [ast::Expr], fields: &[Field]) -> Result<Expr> {
        let values = self.collating_apart(|this| this.expanded_list(written))?;
        if values.len() != fields.len() {
            bail!(CANNOT_COERCE, "cannot cast a row of {} columns to one of {}", values.len(), fields.len());
        }
        let field = |((_, value), field): ((String, Expr), &Field)| {
            Ok((field.name.clone(), cast(value, &field.ty, CastContext::Explicit, self.env)?))
        };
        functions::record_constructor(values.into_iter().zip(fields).map(field).collect::<Result<_>>()?, self.env)
    }

    /// A row as its table would store it. Any other value stays as it is.
    pub fn rounded_row(&mut self, row: Expr) -> Result<Expr> {
        let known = self.row_types.iter().rfind(|known| known.fields == row.ty().fields());
        let roundings = known.map(|known| known.roundings.clone()).unwrap_or_default();
        if roundings.is_empty() || row.as_literal() == Some(&Value::Null) {
            return Ok(row);
        }
        let row = self.once(row);
        let field = |(position, field): (usize, &Field)| {
            let value = functions::record_field(row.clone(), position, self.env)?;
            let rounding = roundings.get(position).copied().flatten();
            Ok((field.name.clone(), rounding.map_or(Ok(value.clone()), |it| rounded(value, it, self.env))?))
        };
        let fields = row.ty().fields().iter().enumerate().map(field).collect::<Result<_>>()?;
        let stored = functions::record_constructor(fields, self.env)?;
        Ok(Expr::case([(row.null_test(), Expr::null(stored.ty().clone()))], stored))
    }
}
