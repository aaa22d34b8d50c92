//! Function calls: which kind each is, and the scalar and set-returning ones.

use veer_expr::cast::{CastContext, coerce, context_needed};
use veer_expr::functions::{self, EXTENSION_FAMILY, Entry, Kind, quote_identifier, registry};
use veer_expr::{Attribute, Error, Evaluator, Expr, Field, Op, Reg, Result, SqlType, Value, bail, error};

use super::deferred::Deferred;
use super::json_records::populates_records;
use super::names::nearest;
use super::scope::Clause;
use super::types::is_type_of_postgres;
use super::{Analyzer, At};
use crate::parse::ast::{self, Argument, JsonForm, Name, OrderKey};
use crate::plan::{SetCall, WindowFunction};

/// A call as it is written.
pub struct Call<'a> {
    pub schema: Option<&'a str>,
    pub name: &'a str,
    /// That of its name.
    pub span: std::ops::Range<usize>,
    pub args: &'a [Argument],
    /// `f(*)`, which leaves `args` empty.
    pub star: bool,
    pub distinct: bool,
    pub order: &'a [OrderKey],
    pub within_group: &'a [OrderKey],
    pub filter: Option<&'a ast::Expr>,
    pub ignores_nulls: bool,
    /// The JSON_ARRAYAGG or JSON_OBJECTAGG that it stands for.
    pub json_form: Option<&'a JsonForm>,
}

impl Call<'_> {
    pub fn refuse_aggregate_syntax(&self) -> Result<()> {
        let written = [
            ("*", self.star),
            ("DISTINCT", self.distinct),
            ("ORDER BY", !self.order.is_empty()),
            ("FILTER", self.filter.is_some()),
            ("IGNORE NULLS", self.ignores_nulls),
            ("WITHIN GROUP", !self.within_group.is_empty()),
        ];
        if let Some((words, _)) = written.into_iter().find(|(_, given)| *given) {
            bail!(WRONG_OBJECT_TYPE, "{words} specified, but {} is not an aggregate function", self.name);
        }
        Ok(())
    }
}

pub struct Arguments<'a> {
    pub positional: Vec<Expr>,
    pub named: Vec<(&'a str, Expr)>,
}

impl Arguments<'_> {
    /// In the order of a built-in function's parameters.
    pub fn arranged(self, function: &str) -> Result<Vec<Expr>> {
        if self.named.is_empty() {
            Ok(self.positional)
        } else {
            functions::arrange(function, self.positional, &self.named)
        }
    }
}

pub static WINDOW_FUNCTIONS: [WindowFunction; 11] = {
    use WindowFunction::*;
    [RowNumber, Rank, DenseRank, PercentRank, CumeDist, Ntile, Lag, Lead, FirstValue, LastValue, NthValue]
};

fn is_window_function(name: &str) -> bool {
    WINDOW_FUNCTIONS.iter().any(|function| function.name() == name)
}

fn has_unary_overload(name: &str) -> bool {
    let overloads = registry().get(name).map_or(&[][..], |entry| &entry.overloads);
    overloads.iter().any(|overload| overload.params.len() - overload.defaults.len() <= 1)
}

pub fn kind_of(name: &str) -> Option<Kind> {
    registry().get(name).map(|entry| entry.kind).filter(|&kind| kind != Kind::Internal)
}

impl<'a> Analyzer<'a> {
    /// With its schema.
    fn function_name(&self, name: &'a Name) -> Result<(Option<&'a str>, &'a str)> {
        let is_of_extension =
            |name| registry().get(name).is_some_and(|it| it.overloads[0].family() == EXTENSION_FAMILY);
        match self.split_name(name).at(name.position())? {
            found @ (None | Some("pg_catalog"), _) => Ok(found),
            (Some("information_schema"), name) if name.starts_with("_pg_") => Ok((Some("pg_catalog"), name)),
            (schema, name) if !self.catalog.functions(schema, name)?.is_empty() => Ok((schema, name)),
            (Some("public"), name) if is_of_extension(name) => Ok((Some("pg_catalog"), name)),
            (Some(schema), name)
                if self.env.host()?.oid_of(Reg::Namespace, &quote_identifier(schema)).is_ok()
                    || schema == "pg_temp" =>
            {
                bail!(UNDEFINED_FUNCTION, "function {schema}.{name} does not exist")
            }
            (Some(schema), _) => bail!(INVALID_SCHEMA_NAME, "schema \"{schema}\" does not exist"),
        }
    }

    pub fn written_call(&self, function: &'a ast::Call) -> Result<Call<'a>> {
        let (schema, name) = self.function_name(&function.name)?;
        Ok(Call {
            schema,
            name,
            span: function.name.span(),
            ignores_nulls: function.ignores_nulls,
            args: &function.args,
            star: function.star,
            distinct: function.distinct,
            order: &function.order,
            within_group: &function.within_group,
            filter: function.filter.as_ref(),
            json_form: None,
        })
    }

    pub fn call(&mut self, function: &'a ast::Call) -> Result<Expr> {
        let call = self.written_call(function)?;
        let name = call.name;
        if let Some(window) = &function.over {
            return self.window_call(&call, window);
        }
        if let Some(field) = self.field_as_call(&call)? {
            return Ok(field);
        }
        let kind = kind_of(name);
        let is_aggregate = matches!(kind, Some(Kind::Aggregate | Kind::OrderedSet));
        // A user's function hides an aggregate of another schema, or of Veer's own.
        let is_reserved =
            registry().get(name).is_some_and(Entry::is_standard) && is_aggregate || is_window_function(name);
        let may_be_hidden = !is_reserved || call.schema.is_some_and(|schema| schema != "pg_catalog");
        let is_hidden =
            (is_aggregate || is_reserved) && may_be_hidden && !self.catalog.functions(call.schema, name)?.is_empty();
        if is_aggregate && !is_hidden {
            return self.aggregate_call(&call);
        }
        if is_window_function(name) && !is_hidden {
            if call.within_group.is_empty() {
                bail!(WRONG_OBJECT_TYPE, "window function {name} requires an OVER clause");
            }
            return self.hypothetical_call(&call);
        }
        if name == "grouping" {
            return self.grouping_call(&call, Some(function.name.position()));
        }
        if let Some(value) = self.variadic_json_call(&call)? {
            return call.refuse_aggregate_syntax().map(|()| value);
        }
        let args = self.bound_arguments(call.args)?;
        if let Some(value) = self.inlined_value(&call, &args)? {
            return call.refuse_aggregate_syntax().map(|()| value);
        } else if is_hidden {
            return Err(unknown_function(name, &args.positional));
        }
        let args = args.arranged(name)?;
        let result = if kind == Some(Kind::SetReturning) {
            self.set_in_list(name, args)?
        } else {
            self.scalar_call(name, args)?
        };
        call.refuse_aggregate_syntax()?;
        Ok(result)
    }

    /// `column(table)` is `table.column`, unless PostgreSQL or a user has a function of that name.
    fn field_as_call(&mut self, call: &Call<'a>) -> Result<Option<Expr>> {
        let [Argument { value, name: None, is_variadic: false }] = call.args else { return Ok(None) };
        let ast::ExprKind::Column(parts) = value.get() else { return Ok(None) };
        let has_column = |range: &super::scope::Range| {
            matches!(&parts[..], [table] if range.name.as_ref() == Some(&table.value))
                && !range.is_scalar
                && range.columns.iter().any(|(own, _)| own == call.name)
        };
        if !self.levels.iter().flat_map(|level| &level.ranges).any(has_column)
            || registry().get(call.name).is_some_and(Entry::is_standard)
            || call.refuse_aggregate_syntax().is_err()
            || !self.catalog.functions(call.schema, call.name)?.is_empty()
        {
            return Ok(None);
        }
        let row = self.expr(value).and_then(|row| self.with_aliases(value, row))?;
        let position = row.ty().fields().iter().position(|field| field.name == call.name);
        position.map(|position| functions::record_field(row, position, self.env)).transpose()
    }

    pub fn arguments(&mut self, call: &Call<'a>) -> Result<Vec<Expr>> {
        self.bound_arguments(call.args)?.arranged(call.name)
    }

    pub fn bound_arguments(&mut self, written: &'a [Argument]) -> Result<Arguments<'a>> {
        let mut args = Vec::new();
        let mut named = Vec::<(&str, Expr)>::new();
        for Argument { is_variadic, name, value } in written {
            match name {
                Some(_) if *is_variadic => return Err(Error::unsupported("VARIADIC with a named argument")),
                Some(name) if named.iter().any(|(earlier, _)| *earlier == name.value) => {
                    bail!(SYNTAX_ERROR, "argument name \"{}\" used more than once", name.value)
                }
                Some(name) => named.push((&name.value, self.expr(value)?)),
                None if !named.is_empty() => bail!(SYNTAX_ERROR, "positional argument cannot follow named argument"),
                None if *is_variadic => args.extend(self.spread(value)?),
                None => args.push(self.expr(value)?),
            }
        }
        Ok(Arguments { positional: args, named })
    }

    /// The arguments that a VARIADIC array stands for.
    fn spread(&mut self, written: &'a ast::Expr) -> Result<Vec<Expr>> {
        let array = self.expr(written)?;
        let Some(element) = array.ty().element() else {
            bail!(DATATYPE_MISMATCH, "VARIADIC argument must be an array")
        };
        match (array.op(), array.is_constant().then(|| Evaluator::constant(&array)).transpose()?) {
            (_, Some(Value::Array(array))) => {
                Ok(array.elements.iter().map(|value| Expr::literal(value.clone(), element.clone())).collect())
            }
            (Op::Call(function), _) if &*function.name == "array" => Ok(array.args().to_vec()),
            _ => Err(Error::unsupported("VARIADIC with an array whose length is not known")),
        }
    }

    pub fn scalar_call(&mut self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        self.note_settings_call(name, &args)?;
        let scales = self.scales();
        match (name, kind_of(name), args.len()) {
            ("coalesce", _, 1..) => {
                self.refuse_set_calls(&args, "COALESCE")?;
                Ok(Expr::coalesce(self.unified(args, "COALESCE", scales)?))
            }
            ("greatest" | "least", _, 1..) => {
                let args = self.unified(args, &name.to_uppercase(), scales)?;
                self.function(name, args)
            }
            ("current_time" | "current_timestamp" | "localtime" | "localtimestamp", _, 1) => {
                self.function("round_seconds", vec![self.function(name, Vec::new())?, args.remove(0)])
            }
            _ if populates_records(name) => self.function(name, args).and_then(|row| self.rounded_row(row)),
            ("round", ..) => Ok(self.with_fixed_scale(self.function(name, args)?)),
            // A type's name serves as a cast, as in `date(x)`.
            (.., 1)
                if !has_unary_overload(name)
                    && let Some(ty) =
                        SqlType::from_catalog_name(name).filter(|ty| context_needed(args[0].ty(), ty).is_some())
                    && args[0].ty().fields().is_empty() =>
            {
                coerce(args.remove(0), &ty, CastContext::Explicit, self.env)
            }
            (_, None, _) => Err(unknown_function(name, &args)),
            (_, Some(Kind::Aggregate | Kind::OrderedSet), _) => {
                bail!(GROUPING_ERROR, "aggregate functions are not allowed in FROM")
            }
            _ => self.function(name, args),
        }
    }

    pub fn set_call(&self, name: &str, args: Vec<Expr>) -> Result<SetCall> {
        self.defined_set_call(name, args, Vec::new())
    }

    /// `defined` is the column definition list, which the functions that return any record need.
    pub fn defined_set_call(&self, name: &str, args: Vec<Expr>, defined: Vec<Field>) -> Result<SetCall> {
        let env = self.environment_for(name, &args)?;
        let (mut function, args) = functions::set_returning(name, args, &env)?;
        match (function.columns[0].ty == SqlType::Record([].into()), defined.is_empty()) {
            (true, false) => function = functions::json_records(name, defined, self.env),
            (true, true) => {
                bail!(SYNTAX_ERROR, "a column definition list is required for functions returning \"record\"")
            }
            (false, false) => return Err(needless_definitions()),
            (false, true) => {}
        }
        let collation = self.operands_collation.unwrap_or_default();
        let column = |field: &Field| Attribute::collated(&field.name, field.ty.clone(), collation);
        let columns = function.columns.iter().map(column).collect();
        Ok(SetCall { function, args, columns, is_covered: false })
    }

    /// In an expression, a function of several columns gives a record.
    fn set_in_list(&mut self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let clause = self.level().clause;
        if !matches!(clause, Clause::Select | Clause::GroupBy | Clause::FromFunction) {
            bail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {}", clause.name());
        }
        let call = self.set_call(name, args)?;
        let (columns, mut values) = (call.columns.clone(), self.set_values(&call)?);
        self.defer(&columns, Deferred::Set(call));
        match &columns[..] {
            [_] => Ok(values.remove(0)),
            _ => {
                let fields = columns.iter().map(|column| column.name().to_owned()).zip(values);
                let record = functions::record_constructor(fields.collect(), self.env)?;
                // Past its last row, beside a longer call, it is NULL as a whole.
                let ended = Expr::and(columns.iter().map(|column| Expr::from(column).null_test()));
                Ok(Expr::case([(ended, Expr::null(record.ty().clone()))], record))
            }
        }
    }
}

/// Those of the extensions that Veer has, but lacks these of.
const EXTENSION_FUNCTIONS: [&str; 2] = ["daitch_mokotoff", "set_limit"];

pub fn unknown_function(name: &str, args: &[Expr]) -> Error {
    let mut of_postgres = include_str!("postgres_functions.txt").split_whitespace().chain(EXTENSION_FUNCTIONS);
    let is_missing_type = || SqlType::from_catalog_name(name).is_none() && is_type_of_postgres(name);
    if kind_of(name).is_none()
        && !is_window_function(name)
        && (of_postgres.any(|known| known == name) || is_missing_type())
    {
        return Error::unsupported(format_args!("function {name}"));
    }
    let types: Vec<_> = args.iter().map(|arg| arg.ty().to_string()).collect();
    let known = registry().entries().filter(|entry| entry.kind != Kind::Internal).map(|entry| entry.name);
    let known = known.chain(["coalesce", "grouping"]).chain(WINDOW_FUNCTIONS.iter().map(|function| function.name()));
    // Short names lie close together, and one that exists is no slip.
    let is_slip = name.len() > 4 && kind_of(name).is_none() && !is_window_function(name);
    let alike = known.filter(|known| is_slip && known.as_bytes()[0] == name.as_bytes()[0]);
    let hint = match nearest(name, alike.map(|known| (known, known))) {
        Some(known) => format!("Perhaps you meant to call the function \"{known}\"."),
        None if kind_of(name).is_none() && !is_window_function(name) => {
            "No built-in function has this name. The table pg_proc lists all functions.".to_owned()
        }
        None => "No function matches the given name and argument types. You might need to add explicit type casts."
            .to_owned(),
    };
    error!(UNDEFINED_FUNCTION, "function {name}({}) does not exist", types.join(", ")).with_hint(hint)
}

pub fn needless_definitions() -> Error {
    error!(SYNTAX_ERROR, "a column definition list is only allowed for functions returning \"record\"")
}
