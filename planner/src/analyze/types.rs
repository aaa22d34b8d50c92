//! Type names, and explicit casts to them.

use veer_expr::cast::{CastContext, cast, coerce, try_cast};
use veer_expr::format::parse_for_rounding;
use veer_expr::temporal::Unit;
use veer_expr::{
    Environment, Error, Expr, MAX_DECIMAL_DIGITS, MAX_SECOND_DIGITS, Result, Rounding, SqlState, SqlType, Value, bail,
    error, functions,
};

use super::scales::undeclared;
use super::{Analyzer, At};
use crate::Catalog;
use crate::parse::ColumnDefinition;
use crate::parse::ast::{self, CastKind, ExprKind, TypeName};

const MAX_STRING_LENGTH: i32 = 10 << 20;
const MAX_BITS: i32 = 8 * MAX_STRING_LENGTH;
const MAX_NUMERIC_PRECISION: i32 = 1000;

/// A type, with the modifier that [`SqlType`] doesn't hold. Functions apply that after the cast.
pub struct Target {
    pub ty: SqlType,
    pub rounding: Option<Rounding>,
}

impl<'a> Analyzer<'a> {
    /// The type of a column in a definition list.
    pub fn column_type(&self, written: &TypeName) -> Result<SqlType> {
        self.split_name(&written.name)?;
        plain_type(written).map_err(|error| as_row_type(error, written, self.catalog))
    }

    /// A type, and the modifier that [`Self::cast_to_named`] applies after the cast to it.
    pub fn type_with_rounding(&self, written: &TypeName) -> Result<(SqlType, Option<Rounding>)> {
        let target = self.target(written).map_err(|error| as_row_type(error, written, self.catalog))?;
        Ok((target.ty, target.rounding))
    }

    fn target(&self, written: &TypeName) -> Result<Target> {
        self.split_name(&written.name)?;
        target(written)
    }

    pub fn explicit_cast(&mut self, operand: &'a ast::Expr, written: &TypeName, kind: CastKind) -> Result<Expr> {
        match self.target(written) {
            Err(error) if error.state == SqlState::UNDEFINED_OBJECT => {
                self.cast_to_row(operand, written, kind)?.ok_or(error)
            }
            target => self.cast_written(operand, target?, kind),
        }
    }

    pub fn cast_written(&mut self, operand: &'a ast::Expr, target: Target, kind: CastKind) -> Result<Expr> {
        let value = match (operand.get(), target.ty.element()) {
            (ExprKind::Array(items), Some(element)) if kind == CastKind::Cast => self.array(items, Some(element))?,
            _ => self.expr(operand)?,
        };
        self.cast_to_target(value, target, kind)
    }

    /// A cast that some other syntax implies.
    pub fn cast_operand(&mut self, operand: &'a ast::Expr, ty: &SqlType) -> Result<Expr> {
        let value = self.expr(operand)?;
        cast(value, ty, CastContext::Explicit, self.env).at(operand.position())
    }

    pub fn cast_to_named(&mut self, value: Expr, written: &TypeName, kind: CastKind) -> Result<Expr> {
        self.cast_to_target(value, self.target(written)?, kind)
    }

    fn cast_to_target(&mut self, mut value: Expr, target: Target, kind: CastKind) -> Result<Expr> {
        let Target { ty, rounding } = target;
        let attempt = kind == CastKind::TryCast;
        let lenient = Environment { ansi_mode: self.env.ansi_mode && !attempt, ..self.env.clone() };
        value = read_by_fields(value, rounding, &lenient)?;
        value = match &ty {
            _ if attempt => try_cast(value, &ty, self.env)?,
            SqlType::Numeric if self.makes_table && matches!(value.ty(), SqlType::Decimal { .. }) => undeclared(value),
            SqlType::Numeric if *value.ty() != SqlType::Unknown || value.as_literal().is_some() => {
                coerce(value, &ty, CastContext::Explicit, self.env)?
            }
            _ => cast(value, &ty, CastContext::Explicit, self.env)?,
        };
        if matches!(ty.element().unwrap_or(&ty), SqlType::Decimal { .. }) {
            self.declared_decimals.push(value.clone());
        }
        match rounding {
            Some(rounding) => rounded(value, rounding, &lenient),
            None => Ok(if ty == SqlType::Numeric { value } else { self.with_fixed_scale(value) }),
        }
    }
}

/// The error for a type that was not found, where the name may be that of a table, which serves only in casts.
pub fn as_row_type(error: Error, written: &TypeName, catalog: &dyn Catalog) -> Error {
    let (name, schema) = (&written.name.last().value, written.name.iter().rev().nth(1));
    let is_table = || catalog.relation(schema.map(|it| &it.value[..]), name).is_ok_and(|found| found.is_some());
    match error.state == SqlState::UNDEFINED_OBJECT && is_table() {
        true => Error::unsupported(format_args!("the row type of \"{name}\" outside a cast")),
        false => error,
    }
}

/// An interval's fields say how to read a quoted literal: `INTERVAL '1' DAY`. Any other value stays as it is.
pub fn read_by_fields(value: Expr, rounding: Option<Rounding>, env: &Environment) -> Result<Expr> {
    match (value.ty(), value.as_literal().and_then(Value::as_text)) {
        (SqlType::Unknown, Some(text)) if rounding.and_then(Rounding::fields).is_some() => {
            let parsed = parse_for_rounding(text, &SqlType::Interval, rounding, env.for_literals());
            Ok(Expr::literal(if env.ansi_mode { parsed? } else { parsed.unwrap_or_default() }, SqlType::Interval))
        }
        _ => Ok(value),
    }
}

/// `value` has the type that `rounding` belongs to.
pub fn rounded(mut value: Expr, rounding: Rounding, env: &Environment) -> Result<Expr> {
    let integer = |number: i32| Expr::literal(Value::int(number), SqlType::Int4);
    if let Rounding::Numeric { precision, scale } = rounding {
        return functions::call("numeric_field", vec![value, integer(precision), integer(scale)], env);
    }
    if let Some([_, last]) = rounding.field_names()
        && last != "second"
    {
        value = functions::call("interval_to", vec![value, Expr::literal(Value::text(last), SqlType::Text)], env)?;
    }
    match rounding.second_digits() {
        Some(digits @ ..MAX_SECOND_DIGITS) => functions::call("round_seconds", vec![value, integer(digits)], env),
        _ => Ok(value),
    }
}

/// What a table's column does to the values that are stored in it.
pub fn column_rounding(column: &ColumnDefinition, catalog: &dyn Catalog) -> Result<Option<Rounding>> {
    let written = column.type_name();
    Ok(target(written).map_err(|error| as_row_type(error, written, catalog))?.rounding)
}

pub fn plain_type(written: &TypeName) -> Result<SqlType> {
    match target(written)? {
        Target { ty, rounding: None } => Ok(ty),
        Target { ty, .. } => Err(Error::unsupported(format_args!("a column of type {ty} with these modifiers"))),
    }
}

/// As a function's parameters and results have it.
pub fn unmodified_type(written: &TypeName) -> Result<SqlType> {
    Ok(target(written)?.ty.unmodified())
}

fn target(written: &TypeName) -> Result<Target> {
    let schema = written.name.iter().rev().nth(1).map(|schema| schema.value.as_str());
    let target = named_target(written, schema).at(written.name.position())?;
    if !written.is_array {
        return Ok(target);
    }
    if target.rounding.is_some() {
        return Err(Error::unsupported(format_args!("an array of {} with these modifiers", target.ty)));
    }
    Ok(Target { ty: SqlType::array(target.ty), ..target })
}

pub fn is_type_of_postgres(name: &str) -> bool {
    include_str!("postgres_types.txt").lines().any(|known| known == name)
}

fn named_target(written: &TypeName, schema: Option<&str>) -> Result<Target> {
    let name = match written.name.last().value.as_str() {
        // As other engines call them.
        "double" => "float8",
        "string" => "text",
        "datetime" => "timestamp",
        name => name,
    };
    let in_catalog = matches!(schema, None | Some("pg_catalog" | "information_schema"));
    let array = || name.strip_prefix('_').and_then(SqlType::from_catalog_name).map(SqlType::array);
    let Some(ty) =
        SqlType::from_catalog_name(name).or_else(array).or_else(|| SqlType::substitute(name)).filter(|_| in_catalog)
    else {
        if in_catalog && is_type_of_postgres(name.trim_start_matches('_')) {
            return Err(Error::unsupported(format_args!("type {name}")));
        }
        bail!(UNDEFINED_OBJECT, "type \"{name}\" does not exist");
    };
    let fields = written.fields.and_then(|[first, last]| Some([Unit::parse(first)?, Unit::parse(last)?]));
    let mut numbers = Vec::<i32>::new();
    for digits in &written.modifiers {
        numbers.push(digits.parse().map_err(|_| error!(INVALID_PARAMETER_VALUE, "invalid type modifier {digits}"))?);
    }
    if ty == SqlType::Numeric && numbers.len() == 1 {
        numbers.push(0);
    }
    let has_seconds = matches!(ty, SqlType::Time | SqlType::Timetz | SqlType::Timestamp | SqlType::Timestamptz);
    let with_rounding = |rounding| Ok(Target { ty: ty.clone(), rounding: Some(rounding) });
    let ty = match (&ty, &numbers[..]) {
        (_, []) if fields.is_some() => return with_rounding(Rounding::Interval { fields, digits: None }),
        (_, []) => ty,
        (SqlType::Bit(_) | SqlType::Varbit(_), &[length @ 1..=MAX_BITS]) => ty.with_length(Some(length as u32)),
        (SqlType::Bit(_) | SqlType::Varbit(_), _) => {
            bail!(INVALID_PARAMETER_VALUE, "length for type {ty} must be from 1 to {MAX_BITS}")
        }
        (SqlType::Varchar(_), &[length @ 1..=MAX_STRING_LENGTH]) => SqlType::Varchar(Some(length as u32)),
        (SqlType::Bpchar(_), &[length @ 1..=MAX_STRING_LENGTH]) => SqlType::Bpchar(Some(length as u32)),
        (SqlType::Varchar(_) | SqlType::Bpchar(_), _) => {
            bail!(INVALID_PARAMETER_VALUE, "length for type {ty} must be from 1 to {MAX_STRING_LENGTH}")
        }
        (SqlType::Numeric, &[precision @ 1..=MAX_NUMERIC_PRECISION, scale @ 0..=1000])
            if precision <= MAX_DECIMAL_DIGITS.into() && scale <= precision =>
        {
            SqlType::Decimal { precision: precision as u8, scale: scale as u8 }
        }
        (SqlType::Numeric, &[precision @ 1..=MAX_NUMERIC_PRECISION, scale @ -1000..=1000]) => {
            return with_rounding(Rounding::Numeric { precision, scale });
        }
        (SqlType::Interval, &[digits @ 0..=i32::MAX]) => {
            return with_rounding(Rounding::Interval { fields, digits: Some(digits.min(MAX_SECOND_DIGITS)) });
        }
        (_, &[digits @ 0..=i32::MAX]) if has_seconds => {
            return with_rounding(Rounding::Seconds(digits.min(MAX_SECOND_DIGITS)));
        }
        _ if has_seconds || matches!(ty, SqlType::Numeric | SqlType::Interval) => {
            bail!(INVALID_PARAMETER_VALUE, "precision or scale is out of range for type {ty}")
        }
        _ => bail!(SYNTAX_ERROR, "type modifier is not allowed for type \"{name}\""),
    };
    Ok(Target { ty, rounding: None })
}
