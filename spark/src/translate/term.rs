//! Spark's expressions, and the types that hold Veer's values there.
//!
//! Times and timestamps are plain microseconds, so no setting of Spark's can shift them. A `numeric` without a fixed
//! scale is a string: see [`super::numeric`].

use std::ops::{Add, Mul, Not, Sub};

use veer_expr::{Numeric, SqlType, Value, next_id};

use crate::connect::messages::{self as proto, Decimal, EvalMode, ExprType, LiteralType};
use crate::failure::Fault;
use crate::numeric_text;

/// Copying a term of this many nodes costs about as much as naming it.
const TRIVIAL: usize = 3;

#[derive(Clone)]
pub struct Term {
    expression: Box<proto::Expression>,
    pub extent: Extent,
}

/// The nodes of a tree, and its levels.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub size: usize,
    pub depth: usize,
}

impl Extent {
    pub fn above(parts: impl IntoIterator<Item = Extent>) -> Extent {
        let add =
            |all: Extent, part: Extent| Extent { size: all.size + part.size, depth: all.depth.max(part.depth + 1) };
        parts.into_iter().fold(Extent { size: 1, depth: 1 }, add)
    }
}

pub fn spark_type(ty: &SqlType) -> Option<String> {
    use SqlType::*;
    let name = match ty {
        Bool => "boolean",
        Int2 => "short",
        Int4 => "integer",
        Int8 | Time | Timestamp | Timestamptz => "long",
        Float4 => "float",
        Float8 => "double",
        Decimal { precision, scale } => return Some(format!("decimal({precision},{scale})")),
        Numeric | Unknown | Text | Varchar(_) | Bpchar(_) | Name | Json => "string",
        Bytea | Uuid => "binary",
        Date => "date",
        Char | Interval | Jsonb | JsonPath | Oid | Reg(_) | Void | Array(_) | Record(_) => return None,
        Bit(_) | Varbit(_) | Inet | Cidr | Timetz | Range(_) => return None,
    };
    Some(name.to_owned())
}

impl Term {
    pub fn new(kind: ExprType, parts: impl IntoIterator<Item = Extent>) -> Term {
        let expression = Box::new(proto::Expression { expr_type: Some(kind) });
        Term { expression, extent: Extent::above(parts) }
    }

    /// Spark parses the name, so it is never a user's.
    pub fn column(name: &str) -> Term {
        let column = proto::UnresolvedAttribute { unparsed_identifier: name.to_owned() };
        Term::new(ExprType::UnresolvedAttribute(column), [])
    }

    pub fn every_column() -> Term {
        Term::new(ExprType::UnresolvedStar(proto::Empty {}), [])
    }

    fn literal(value: LiteralType) -> Term {
        Term::new(ExprType::Literal(proto::Literal { literal_type: Some(value) }), [])
    }

    pub fn null() -> Term {
        Term::literal(LiteralType::Null(proto::NullType { null: Some(proto::Empty {}) }))
    }

    /// `None` if Spark has no such value.
    pub fn value(value: &Value, ty: &SqlType) -> Option<Term> {
        let name = spark_type(ty)?;
        Some(Term::literal(match (value, ty) {
            (Value::Null, _) => return Some(Term::null().cast(&name)),
            (Value::Bool(value), _) => LiteralType::Boolean(*value),
            (Value::Int(value), SqlType::Int2) => LiteralType::Short(*value as i32),
            (Value::Int(value), SqlType::Int4) => LiteralType::Integer(*value as i32),
            // Spark would take a date literal through the Julian calendar.
            (Value::Int(days), SqlType::Date) => return Some(Term::from(*days as i32).to("date_from_unix_date")),
            (Value::Int(units), SqlType::Decimal { precision, scale }) => LiteralType::Decimal(Decimal {
                value: Numeric::new(*units, (*scale).into()).to_string(),
                precision: Some((*precision).into()),
                scale: Some((*scale).into()),
            }),
            (Value::Int(value), _) => LiteralType::Long(*value as i64),
            (Value::Float(value), SqlType::Float4) => LiteralType::Float(*value as f32),
            (Value::Float(value), _) => LiteralType::Double(*value),
            (Value::Numeric(value), _) => LiteralType::String(numeric_text::print(value)?),
            (Value::Bytes(bytes), _) if name == "binary" => LiteralType::Binary(bytes.to_vec()),
            (Value::Bytes(bytes), _) => LiteralType::String(String::from_utf8(bytes.to_vec()).ok()?),
            _ => return None,
        }))
    }

    pub fn raise(fault: Fault) -> Term {
        call("raise_error", [fault.marker().as_str().into()])
    }

    pub fn cast(self, ty: &str) -> Term {
        self.cast_in_mode(ty, EvalMode::Ansi)
    }

    /// NULL where the value does not fit.
    pub fn try_cast(self, ty: &str) -> Term {
        self.cast_in_mode(ty, EvalMode::Try)
    }

    fn cast_in_mode(self, ty: &str, mode: EvalMode) -> Term {
        let cast = proto::Cast { expr: Some(self.expression), eval_mode: mode.into(), type_str: Some(ty.to_owned()) };
        Term::new(ExprType::Cast(Box::new(cast)), [self.extent])
    }

    pub fn named(self, name: &str) -> Term {
        let alias = proto::Alias { expr: Some(self.expression), name: vec![name.to_owned()] };
        Term::new(ExprType::Alias(Box::new(alias)), [self.extent])
    }

    /// The aggregate call on distinct values.
    pub fn distinct(mut self, is_distinct: bool) -> Term {
        if let Some(ExprType::UnresolvedFunction(function)) = &mut self.expression.expr_type {
            function.is_distinct = is_distinct;
        }
        self
    }

    /// `function(self, other)`.
    pub fn op(&self, function: &str, other: impl Into<Term>) -> Term {
        call(function, [self.clone(), other.into()])
    }

    /// `function(self)`.
    pub fn to(&self, function: &str) -> Term {
        call(function, [self.clone()])
    }

    /// The same value, in a form that Spark's optimizer cannot move. It would else compute a term that can fail below
    /// a join or a filter, for rows that never reach it in Veer.
    pub fn pinned(self) -> Term {
        call("if", [never(), Term::null(), self])
    }

    /// Computes the term once, however often `body` uses it.
    pub fn bind(self, body: impl FnOnce(&Term) -> Term) -> Term {
        self.bind_above(TRIVIAL, body)
    }

    /// Copies a term of up to `size` nodes instead, since Spark interprets a lambda and compiles the rest.
    pub fn bind_above(self, size: usize, body: impl FnOnce(&Term) -> Term) -> Term {
        if self.extent.size <= size {
            return body(&self);
        }
        let variable = proto::LambdaVariable { name_parts: vec![format!("v{}", next_id())] };
        let body = body(&Term::new(ExprType::LambdaVariable(variable.clone()), []));
        let lambda = proto::LambdaFunction { function: Some(body.expression), arguments: vec![variable] };
        let lambda = Term::new(ExprType::LambdaFunction(Box::new(lambda)), [body.extent]);
        call("get", [call("transform", [call("array", [self]), lambda]), 0.into()])
    }

    pub fn into_proto(self) -> proto::Expression {
        *self.expression
    }
}

/// False, although Spark must assume that it differs from row to row.
pub fn never() -> Term {
    call("spark_partition_id", []).op("<", 0)
}

pub fn call(function: &str, args: impl IntoIterator<Item = Term>) -> Term {
    let (extents, arguments): (Vec<_>, _) = args.into_iter().map(|arg| (arg.extent, arg.into_proto())).unzip();
    let call = proto::UnresolvedFunction { function_name: function.to_owned(), arguments, is_distinct: false };
    Term::new(ExprType::UnresolvedFunction(call), extents)
}

pub fn case(arms: impl IntoIterator<Item = (Term, Term)>, otherwise: Term) -> Term {
    call("when", arms.into_iter().flat_map(<[Term; 2]>::from).chain([otherwise]))
}

pub fn all(terms: impl IntoIterator<Item = Term>) -> Term {
    balanced(terms.into_iter().collect(), &|a, b| call("and", [a, b])).unwrap_or_else(|| true.into())
}

pub fn any(terms: impl IntoIterator<Item = Term>) -> Term {
    balanced(terms.into_iter().collect(), &|a, b| call("or", [a, b])).unwrap_or_else(|| false.into())
}

/// Combines the items in their order, into a shallow tree.
pub fn balanced<T>(mut items: Vec<T>, combine: &dyn Fn(T, T) -> T) -> Option<T> {
    if items.len() < 2 {
        return items.pop();
    }
    let later = items.split_off(items.len() / 2);
    Some(combine(balanced(items, combine)?, balanced(later, combine)?))
}

macro_rules! literals {
    ($($ty:ty => $variant:ident),*) => {$(
        impl From<$ty> for Term {
            fn from(value: $ty) -> Term {
                Term::literal(LiteralType::$variant(value.into()))
            }
        }
    )*};
}

literals!(bool => Boolean, i32 => Integer, i64 => Long, f64 => Double, &str => String);

impl From<&Term> for Term {
    fn from(term: &Term) -> Term {
        term.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $symbol:literal),*) => {$(
        impl<T: Into<Term>> $trait<T> for Term {
            type Output = Term;

            fn $method(self, other: T) -> Term {
                call($symbol, [self, other.into()])
            }
        }
    )*};
}

operators!(Add add "+", Sub sub "-", Mul mul "*");

impl Not for Term {
    type Output = Term;

    fn not(self) -> Term {
        call("not", [self])
    }
}
