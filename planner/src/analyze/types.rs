//! Type names, and explicit casts to them.

use veer_expr::cast::{CastContext, cast, coerce, try_cast};
use veer_expr::format::{IntervalFields, parse_styled_interval};
use veer_expr::temporal::Unit;
use veer_expr::{Environment, Error, Expr, MAX_DECIMAL_DIGITS, Result, SqlType, Value, bail, error, functions};

use super::{Analyzer, At};
use crate::parse::ast::{self, CastKind, ExprKind, TypeName};

const MAX_STRING_LENGTH: i32 = 10 << 20;
const MAX_NUMERIC_PRECISION: i32 = 1000;

/// PostgreSQL's types that Veer lacks.
#[rustfmt::skip]
const MISSING_TYPES: &[&str] = &[
    "anyarray", "anycompatible", "anyelement", "bit", "box", "cidr", "circle", "daterange", "inet", "int4range", "int8range", "line", "lseg", "macaddr",
    "macaddr8", "money", "numrange", "path", "pg_lsn", "point", "polygon", "record", "regconfig", "regoper", "regoperator",
    "tid", "timetz", "trigger", "tsquery", "tsrange", "tstzrange", "tsvector", "varbit", "xid8", "xml",
];

/// A type, with the modifiers that [`SqlType`] doesn't hold. Functions apply those after the cast.
struct Target {
    ty: SqlType,
    /// An interval's first and last field.
    fields: Option<[&'static str; 2]>,
    /// The digits after the seconds; or a precision and a scale that no decimal has.
    numbers: Vec<i32>,
}

impl<'a> Analyzer<'a> {
    /// The type of a column in a definition list.
    pub fn column_type(&self, written: &TypeName) -> Result<SqlType> {
        self.split_name(&written.name)?;
        plain_type(written)
    }

    /// A type, and the precision or scale that [`Self::cast_to_named`] applies after the cast to it.
    pub fn type_with_modifiers(&self, written: &TypeName) -> Result<(SqlType, Vec<i32>)> {
        self.target(written).map(|target| (target.ty, target.numbers))
    }

    fn target(&self, written: &TypeName) -> Result<Target> {
        self.split_name(&written.name)?;
        target(written)
    }

    pub fn explicit_cast(&mut self, operand: &'a ast::Expr, written: &TypeName, kind: CastKind) -> Result<Expr> {
        let target = self.target(written)?;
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
        let Target { ty, fields, numbers } = target;
        let attempt = kind == CastKind::TryCast;
        let lenient = Environment { ansi_mode: self.env.ansi_mode && !attempt, ..self.env.clone() };
        // The fields say how to read a literal: `INTERVAL '1' DAY`.
        if let (SqlType::Unknown, Some(text), Some([first, last])) =
            (value.ty(), value.as_literal().and_then(Value::as_text), fields)
        {
            let fields = Unit::parse(first).zip(Unit::parse(last)).map(|(first, last)| IntervalFields { first, last });
            let parsed = parse_styled_interval(text, fields, self.env.for_literals()).map(Value::Interval);
            value =
                Expr::literal(if lenient.ansi_mode { parsed? } else { parsed.unwrap_or_default() }, SqlType::Interval);
        }
        value = match &ty {
            _ if attempt => try_cast(value, &ty, self.env)?,
            SqlType::Numeric if *value.ty() != SqlType::Unknown || value.as_literal().is_some() => {
                coerce(value, &ty, CastContext::Explicit, self.env)?
            }
            _ => cast(value, &ty, CastContext::Explicit, self.env)?,
        };
        if let Some([_, last]) = fields
            && last != "second"
        {
            value = self.function("interval_to", vec![value, Expr::literal(Value::text(last), SqlType::Text)])?;
        }
        if matches!(ty.element().unwrap_or(&ty), SqlType::Decimal { .. }) {
            self.declared_decimals.push(value.clone());
        }
        if numbers.is_empty() {
            return Ok(if ty == SqlType::Numeric { value } else { self.with_fixed_scale(value) });
        }
        let numbers = numbers.into_iter().map(|number| Expr::literal(Value::int(number), SqlType::Int4));
        let name = if ty == SqlType::Numeric { "numeric_field" } else { "round_seconds" };
        functions::call(name, [value].into_iter().chain(numbers).collect(), &lenient)
    }
}

pub fn plain_type(written: &TypeName) -> Result<SqlType> {
    match target(written)? {
        Target { ty, fields, numbers } if fields.is_none() && numbers.is_empty() => Ok(ty),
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
    if target.fields.is_some() || !target.numbers.is_empty() {
        return Err(Error::unsupported(format_args!("an array of {} with these modifiers", target.ty)));
    }
    Ok(Target { ty: SqlType::array(target.ty), ..target })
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
        if in_catalog && MISSING_TYPES.contains(&name) {
            return Err(Error::unsupported(format_args!("type {name}")));
        }
        bail!(UNDEFINED_OBJECT, "type \"{name}\" does not exist");
    };
    let fields = written.fields;
    let mut numbers = Vec::<i32>::new();
    for digits in &written.modifiers {
        numbers.push(digits.parse().map_err(|_| error!(INVALID_PARAMETER_VALUE, "invalid type modifier {digits}"))?);
    }
    if ty == SqlType::Numeric && numbers.len() == 1 {
        numbers.push(0);
    }
    let ty = match (&ty, &numbers[..]) {
        (_, []) => ty,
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
        (SqlType::Numeric, &[1..=MAX_NUMERIC_PRECISION, -1000..=1000])
        | (SqlType::Time | SqlType::Timestamp | SqlType::Timestamptz | SqlType::Interval, &[0..=i32::MAX]) => {
            return Ok(Target { ty, fields, numbers });
        }
        (SqlType::Numeric | SqlType::Time | SqlType::Timestamp | SqlType::Timestamptz | SqlType::Interval, _) => {
            bail!(INVALID_PARAMETER_VALUE, "precision or scale is out of range for type {ty}")
        }
        _ => bail!(SYNTAX_ERROR, "type modifier is not allowed for type \"{name}\""),
    };
    Ok(Target { ty, fields, numbers: Vec::new() })
}
