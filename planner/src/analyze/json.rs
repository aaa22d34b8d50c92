//! The JSON forms of the SQL standard, as calls of functions.

use veer_expr::cast::{CastContext, cast, try_cast};
use veer_expr::functions::array_constructor;
use veer_expr::{Expr, Result, SqlType, Value};

use super::calls::Call;
use super::{Analyzer, At};
use crate::parse::ast::{
    self, CastKind, ExprKind, JsonAggregate, JsonForm, JsonFunction, JsonKind, JsonQuery, JsonWrapper, TypeName,
};

pub fn untyped(text: &str) -> Expr {
    Expr::literal(Value::text(text), SqlType::Unknown)
}

/// A function such as `json_agg`, or its `jsonb` twin if the form returns that. Without RETURNING, its arguments decide.
pub fn builder_for(form: &JsonForm, json_builder: &str, args: &[Expr]) -> String {
    let is_jsonb = match &form.returning {
        Some(ty) => !ty.is_array && ty.name.last().value == "jsonb",
        None => args.iter().any(|arg| *arg.ty() == SqlType::Jsonb),
    };
    if is_jsonb { json_builder.replacen("json", "jsonb", 1) } else { json_builder.to_owned() }
}

impl<'a> Analyzer<'a> {
    /// What lies before `->>`. Here alone, `->` also applies to text that holds JSON.
    pub fn start_of_path(&mut self, written: &'a ast::Expr) -> Result<Expr> {
        match written.get() {
            ExprKind::Binary(document, arrow, key) if arrow.symbol == "->" => self.collating_apart(|this| {
                let args = vec![this.descend(|this| this.start_of_path(document))?, this.expr(key)?];
                let name = if args[0].ty().is_string() { "json_field_of_text" } else { "->" };
                this.function(name, args).at(arrow.span.start)
            }),
            _ => self.expr(written),
        }
    }

    pub fn json_form(&mut self, form: &'a JsonForm) -> Result<Expr> {
        let returning = form.returning.as_ref();
        let result = match &form.kind {
            JsonKind::Object { members, .. } if members.is_empty() => {
                self.built(form, "json_build_object", Vec::new())?
            }
            JsonKind::Object { members, absent_on_null, unique_keys } => {
                let mut args = vec![Expr::boolean(*absent_on_null), Expr::boolean(*unique_keys)];
                for (key, value) in members {
                    args.extend([self.expr(key)?, self.expr(value)?]);
                }
                self.built(form, "standard_json_object", args)?
            }
            JsonKind::Array { items, absent_on_null } => {
                let args = items.iter().map(|item| self.expr(item)).collect::<Result<_>>()?;
                self.built(form, if *absent_on_null { "standard_json_array" } else { "json_build_array" }, args)?
            }
            JsonKind::Aggregate(aggregate) => self.aggregate_call(&aggregate_call(form, aggregate))?,
            JsonKind::Serialize(document) => {
                let document = self.cast_operand(document, &SqlType::Json)?;
                if returning.is_some() {
                    document
                } else {
                    cast(document, &SqlType::Text, CastContext::Explicit, self.env)?
                }
            }
            JsonKind::Query { document, variables, query } => {
                let document = self.cast_operand(document, &SqlType::Jsonb)?;
                let mut members = Vec::new();
                for (name, value) in variables {
                    members.extend([untyped(&name.value), self.expr(value)?]);
                }
                return self.json_query(document, members, query, returning);
            }
        };
        match returning {
            Some(ty) => self.cast_to_named(result, ty, CastKind::Cast),
            None => Ok(result),
        }
    }

    fn built(&self, form: &JsonForm, json_builder: &str, args: Vec<Expr>) -> Result<Expr> {
        self.function(&builder_for(form, json_builder, &args), args)
    }

    /// JSON_EXISTS, JSON_VALUE or JSON_QUERY of a `jsonb`. `variables` has names and values in turn.
    pub fn json_query(
        &mut self,
        document: Expr,
        variables: Vec<Expr>,
        query: &'a JsonQuery,
        returning: Option<&TypeName>,
    ) -> Result<Expr> {
        let wrapper = match query.wrapper {
            JsonWrapper::Without => "never",
            JsonWrapper::Conditional => "several",
            JsonWrapper::Unconditional => "always",
        };
        let path = self.expr(&query.path)?;
        let variables = self.function("jsonb_build_object", variables)?;
        let mut args = vec![document, path, variables, untyped(query.function.name()), untyped(wrapper)];
        // Each fallback is an array of one text, so that NULL can stand for raising an error.
        for fallback in [&query.on_empty, &query.on_error] {
            args.push(match fallback {
                Some(value) => array_constructor(vec![self.cast_operand(value, &SqlType::Text)?], self.env)?,
                None => Expr::null(SqlType::Unknown),
            });
        }
        let text = self.function("standard_json_query", args)?;
        let Some(on_error) = &query.on_error else { return self.json_result(text, query, returning, CastKind::Cast) };
        // A value that is not of the type asked for is an error too.
        let attempt = self.json_result(text.clone(), query, returning, CastKind::TryCast)?;
        let default = self.expr(on_error)?;
        if *default.ty() == SqlType::Unknown && default.as_literal().is_some_and(Value::is_null) {
            return Ok(attempt);
        }
        let default = self.json_result(default, query, returning, CastKind::Cast)?;
        let failed = self.function("if_present", vec![text, default])?;
        self.scalar_call("coalesce", vec![attempt, failed])
    }

    fn json_result(
        &mut self,
        value: Expr,
        query: &JsonQuery,
        returning: Option<&TypeName>,
        kind: CastKind,
    ) -> Result<Expr> {
        let ty = match (query.function, returning) {
            (JsonFunction::Exists, _) => SqlType::Bool,
            (_, Some(ty)) => return self.cast_to_named(value, ty, kind),
            (JsonFunction::Value, None) => SqlType::Text,
            (JsonFunction::Query, None) => SqlType::Jsonb,
        };
        match kind {
            CastKind::Cast => cast(value, &ty, CastContext::Explicit, self.env),
            CastKind::TryCast => try_cast(value, &ty, self.env),
        }
    }
}

fn aggregate_call<'a>(form: &'a JsonForm, aggregate: &'a JsonAggregate) -> Call<'a> {
    let name = match (aggregate.builds_object(), aggregate.unique_keys, aggregate.absent_on_null) {
        (false, _, false) => "json_agg",
        (false, _, true) => "json_agg_strict",
        (true, false, false) => "json_object_agg",
        (true, false, true) => "json_object_agg_strict",
        (true, true, false) => "json_object_agg_unique",
        (true, true, true) => "json_object_agg_unique_strict",
    };
    Call {
        schema: None,
        ignores_nulls: false,
        name,
        args: &aggregate.args,
        star: false,
        distinct: false,
        order: &aggregate.order,
        within_group: &[],
        filter: aggregate.filter.as_ref(),
        json_form: Some(form),
    }
}
