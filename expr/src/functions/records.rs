//! Building records and reading their fields.

use super::adapter::{Call, Rest, rowwise};
use crate::{Environment, Expr, Field, Op, Result, SqlType, Value};

const CONSTRUCTOR: &str = "row";

/// `ROW(…)`, with a name for each field.
pub fn record_constructor(fields: Vec<(String, Expr)>, env: &Environment) -> Result<Expr> {
    let ty = SqlType::Record(
        fields.iter().map(|(name, expr)| Field { name: name.clone(), ty: expr.ty().clone() }).collect(),
    );
    let build = rowwise(|Rest(fields): Rest| Value::Record(fields.into_iter().map(|field| field.value).collect()));
    build.bind(Call { name: CONSTRUCTOR, args: fields.into_iter().map(|(_, expr)| expr).collect(), ty, env })
}

/// The field of a record at a position, counted from 0.
pub fn record_field(record: Expr, position: usize, env: &Environment) -> Result<Expr> {
    if matches!(record.op(), Op::Call(function) if &*function.name == CONSTRUCTOR) {
        return Ok(record.args()[position].clone());
    }
    let read =
        rowwise(|record: Value, position: i64| record.as_record().map(|fields| fields[position as usize].clone()));
    let ty = record.ty().fields()[position].ty.clone();
    read.bind(Call { name: "field", args: vec![record, Expr::int8(position as i64)], ty, env })
}
