//! JSON_EXISTS, JSON_VALUE and JSON_QUERY, which also give the columns of JSON_TABLE.

use veer_expr::cast::{CastContext, cast};
use veer_expr::functions::{JsonResult, SqlJsonQuery};
use veer_expr::{Expr, Json, Result, SqlType, Value, bail, error};

use super::json::holds_json_text;
use super::{Analyzer, At};
use crate::parse::ast::{self, CastKind, JsonBehavior, JsonFunction, JsonOutput, JsonQuery, JsonVariable, JsonWrapper};

fn result_of(query: &JsonQuery) -> JsonResult {
    match (query.function, query.wrapper) {
        (JsonFunction::Exists, _) => JsonResult::Exists,
        (_, JsonWrapper::Conditional) => JsonResult::WrappedIfSeveral,
        (_, JsonWrapper::Unconditional) => JsonResult::Wrapped,
        (JsonFunction::Value, _) => JsonResult::Scalar,
        _ if query.omits_quotes => JsonResult::Unquoted,
        _ => JsonResult::Document,
    }
}

impl<'a> Analyzer<'a> {
    pub fn json_path(&mut self, written: &'a ast::Expr) -> Result<Expr> {
        let path = self.expr(written)?;
        let ty = path.ty();
        if !ty.is_string() && !matches!(ty, SqlType::Unknown | SqlType::JsonPath) {
            let error = error!(DATATYPE_MISMATCH, "JSON path expression must be of type jsonpath, not of type {ty}");
            return Err(error.at(written.position()));
        }
        cast(path, &SqlType::JsonPath, CastContext::Explicit, self.env).at(written.position())
    }

    /// Names and values in turn. A date or a time stays one, and any other value becomes a `jsonb`.
    pub fn json_variables(&mut self, variables: &'a [JsonVariable]) -> Result<Vec<Expr>> {
        let mut bound = Vec::new();
        for JsonVariable { name, value } in variables {
            let value = self.expr(value)?;
            let value = match value.ty() {
                SqlType::Date | SqlType::Time | SqlType::Timetz | SqlType::Timestamp | SqlType::Timestamptz => value,
                SqlType::Jsonb => value,
                _ => self.function("to_jsonb", vec![self.typed(value)?])?,
            };
            bound.extend([Expr::literal(Value::text(&name.value), SqlType::Text), self.once(value)]);
        }
        Ok(bound)
    }

    pub fn json_query(
        &mut self,
        document: Expr,
        variables: Vec<Expr>,
        query: &'a JsonQuery,
        output: Option<&JsonOutput>,
    ) -> Result<Expr> {
        let (ty, rounding) = match (output, query.function) {
            (Some(output), _) => self.json_output_type(output)?,
            (None, JsonFunction::Exists) => (SqlType::Bool, None),
            (None, JsonFunction::Value) => (SqlType::Text, None),
            (None, JsonFunction::Query) => (SqlType::Jsonb, None),
        };
        let has_format = output.is_some_and(|output| output.format.is_some());
        if has_format && !holds_json_text(&ty) && !matches!(ty, SqlType::Json | SqlType::Jsonb) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot use JSON format with non-string output types");
        }
        let call = SqlJsonQuery {
            result: result_of(query),
            document,
            path: self.json_path(&query.path)?,
            variables,
            on_empty: self.json_fallback(&query.on_empty, &ty)?,
            on_error: self.json_fallback(&query.on_error, &ty)?,
            rounding,
            ty,
        };
        let value = call.bind(self.env)?;
        match output {
            Some(output) => self.cast_to_named(value, &output.ty, CastKind::Cast),
            None => Ok(value),
        }
    }

    /// What stands for the result, unless an error is raised.
    fn json_fallback(&mut self, behavior: &'a JsonBehavior, ty: &SqlType) -> Result<Option<Expr>> {
        let document = |json: Json| Expr::literal(Value::Json(json.into()), SqlType::Jsonb);
        Ok(Some(match behavior {
            JsonBehavior::Error => return Ok(None),
            JsonBehavior::Null | JsonBehavior::Unknown => Expr::null(ty.clone()),
            JsonBehavior::Truth(truth) => Expr::boolean(*truth),
            JsonBehavior::EmptyArray => document(Json::Array(Vec::new())),
            JsonBehavior::EmptyObject => document(Json::Object(Vec::new())),
            JsonBehavior::Default(written) => self.json_default(written, ty).at(written.position())?,
        }))
    }

    fn json_default(&mut self, written: &'a ast::Expr, ty: &SqlType) -> Result<Expr> {
        let value = self.expr(written)?;
        if value.attributes().iter().next().is_some() {
            bail!(DATATYPE_MISMATCH, "DEFAULT must not contain columns, subqueries, aggregates or sets");
        }
        match value.ty() {
            SqlType::Jsonb => Ok(value),
            // A string that is too long fails, and is not cut.
            _ if ty.is_string() || matches!(ty, SqlType::Bit(_) | SqlType::Varbit(_)) => {
                cast(value, ty, CastContext::Assignment, self.env)
            }
            _ => cast(value, ty, CastContext::Explicit, self.env),
        }
    }
}
