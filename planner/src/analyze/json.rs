//! The JSON forms of the SQL standard, as calls of functions.

use veer_expr::cast::{CastContext, cast};
use veer_expr::{Error, Expr, Result, Rounding, SqlType, Value, bail, functions};

use super::calls::Call;
use super::{Analyzer, At};
use crate::parse::ast::{self, ExprKind, JsonAggregate, JsonForm, JsonFormat, JsonKind, JsonOutput};

const PSEUDO_TYPES: [&str; 3] = ["anyarray", "unknown", "void"];

fn untyped(text: &str) -> Expr {
    Expr::literal(Value::text(text), SqlType::Unknown)
}

pub fn holds_json_text(ty: &SqlType) -> bool {
    ty.is_string() || matches!(ty, SqlType::Unknown | SqlType::Bytea)
}

/// A function such as `json_agg`, or its `jsonb` twin if the form returns that. Without RETURNING, its arguments decide.
pub fn builder_for(form: &JsonForm, json_builder: &str, args: &[Expr]) -> String {
    let is_jsonb = match &form.returning {
        Some(JsonOutput { ty, .. }) => !ty.is_array && ty.name.last().value == "jsonb",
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
            JsonKind::Parse { text, unique_keys } => self.json_parse(text, *unique_keys)?,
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
            JsonKind::ArrayOfQuery { query, format } => self.aggregated_subquery(query, |this, column| {
                let args = vec![format.map_or(Ok(column.clone()), |format| this.formatted_json(column, format))?];
                functions::aggregate(&builder_for(form, "json_agg_strict", &args), args, this.env)
            })?,
            JsonKind::Aggregate(aggregate) => match &aggregate.over {
                Some(window) => self.window_call(&aggregate_call(form, aggregate), window)?,
                None => self.aggregate_call(&aggregate_call(form, aggregate))?,
            },
            JsonKind::Serialize(document) => return self.json_serialize(document, returning),
            JsonKind::Query { document, variables, query } => {
                let document = self.cast_operand(document, &SqlType::Jsonb)?;
                let variables = self.json_variables(variables)?;
                return self.json_query(document, variables, query, returning);
            }
        };
        match returning {
            Some(output) => self.returned_json(result, &self.json_output_type(output)?.0),
            None => Ok(result),
        }
    }

    fn built(&self, form: &JsonForm, json_builder: &str, args: Vec<Expr>) -> Result<Expr> {
        self.function(&builder_for(form, json_builder, &args), args)
    }

    fn json_parse(&mut self, written: &'a ast::Expr, unique_keys: bool) -> Result<Expr> {
        let text = self.expr(written)?;
        let is_text = holds_json_text(text.ty());
        let document = cast(self.decoded(text, None)?, &SqlType::Json, CastContext::Explicit, self.env)?;
        if !unique_keys {
            return Ok(document);
        }
        if !is_text && !matches!(written.get(), ExprKind::FormatJson(..)) {
            bail!(DATATYPE_MISMATCH, "cannot use non-string types with WITH UNIQUE KEYS clause");
        }
        self.function("json_with_unique_keys", vec![document])
    }

    fn json_serialize(&mut self, written: &'a ast::Expr, output: Option<&JsonOutput>) -> Result<Expr> {
        let value = self.expr(written)?;
        let document = self.formatted_json(value, JsonFormat { encoding: None })?;
        let ty = match output {
            Some(output) => self.json_output_type(output)?.0,
            None => SqlType::Text,
        };
        if !holds_json_text(&ty) {
            bail!(DATATYPE_MISMATCH, "cannot use type {ty} in RETURNING clause of JSON_SERIALIZE()");
        }
        self.returned_json(document, &ty)
    }

    /// `value FORMAT JSON`
    pub fn formatted_json(&self, value: Expr, format: JsonFormat) -> Result<Expr> {
        match value.ty() {
            ty if format.encoding.is_some() && *ty != SqlType::Bytea => {
                bail!(DATATYPE_MISMATCH, "JSON ENCODING clause is only allowed for bytea input type")
            }
            SqlType::Json | SqlType::Jsonb => Ok(value),
            ty if !holds_json_text(ty) => bail!(DATATYPE_MISMATCH, "cannot use type {ty} with FORMAT JSON"),
            _ => cast(self.decoded(value, format.encoding)?, &SqlType::Json, CastContext::Explicit, self.env),
        }
    }

    /// The text of a `bytea`. Any other value is left as it is.
    fn decoded(&self, value: Expr, encoding: Option<&str>) -> Result<Expr> {
        match value.ty() {
            SqlType::Bytea => self.function("convert_from", vec![value, untyped(encoding.unwrap_or("utf8"))]),
            _ => Ok(value),
        }
    }

    /// The type that RETURNING names, as [`Self::type_with_rounding`] gives it.
    pub fn json_output_type(&self, output: &JsonOutput) -> Result<(SqlType, Option<Rounding>)> {
        if PSEUDO_TYPES.contains(&output.ty.name.last().value.as_str()) {
            return Err(Error::unsupported("returning a pseudo-type from a SQL/JSON function"));
        }
        let (ty, rounding) = self.type_with_rounding(&output.ty)?;
        match output.format.and_then(|format| format.encoding) {
            Some(_) if ty != SqlType::Bytea => Err(Error::unsupported(format_args!("a JSON encoding for type {ty}"))),
            Some("utf8") | None => Ok((ty, rounding)),
            Some(other) => Err(Error::unsupported(format_args!("the JSON encoding {other}"))),
        }
    }

    /// A document that was built, as the type that RETURNING names.
    fn returned_json(&self, document: Expr, ty: &SqlType) -> Result<Expr> {
        if *ty != SqlType::Bytea {
            return cast(document, ty, CastContext::Assignment, self.env);
        }
        let text = cast(document, &SqlType::Text, CastContext::Assignment, self.env)?;
        self.function("convert_to", vec![text, untyped("utf8")])
    }

    /// `IS JSON`
    pub fn json_test(&mut self, written: &'a ast::Expr, kind: &str, unique_keys: bool) -> Result<Expr> {
        let value = self.expr(written)?;
        if !holds_json_text(value.ty()) && !matches!(value.ty(), SqlType::Json | SqlType::Jsonb) {
            bail!(DATATYPE_MISMATCH, "cannot use type {} in IS JSON predicate", value.ty());
        }
        self.function("is_json", vec![self.decoded(value, None)?, untyped(kind), Expr::boolean(unique_keys)])
    }

    /// A call with VARIADIC, if its function has a form that takes the array whole, whatever its length.
    pub fn variadic_json_call(&mut self, call: &Call<'a>) -> Result<Option<Expr>> {
        let is_built_in = matches!(call.schema, None | Some("pg_catalog"));
        if !is_built_in || !call.args.last().is_some_and(|last| last.is_variadic && last.name.is_none()) {
            return Ok(None);
        }
        let function = match (call.name, call.args.len()) {
            ("json_build_array" | "jsonb_build_array" | "json_build_object" | "jsonb_build_object", 1) => {
                format!("variadic_{}", call.name)
            }
            ("json_extract_path" | "jsonb_extract_path", 2) => "#>".to_owned(),
            ("json_extract_path_text" | "jsonb_extract_path_text", 2) => "#>>".to_owned(),
            ("jsonb_delete", 2) => "-".to_owned(),
            _ => return Ok(None),
        };
        let mut args = call.args.iter().map(|arg| self.expr(&arg.value)).collect::<Result<Vec<_>>>()?;
        if let [document, keys] = &args[..] {
            let ty = if call.name.starts_with("jsonb") { SqlType::Jsonb } else { SqlType::Json };
            args = vec![
                self.implicit(document.clone(), &ty)?,
                self.implicit(keys.clone(), &SqlType::array(SqlType::Text))?,
            ];
        } else if args[0].ty().element().is_none() {
            bail!(DATATYPE_MISMATCH, "VARIADIC argument must be an array");
        }
        self.function(&function, args).map(Some)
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
        span: 0..0,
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
