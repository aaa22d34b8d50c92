//! The built-in functions, operators and aggregates.
//!
//! Each family is one file with a `register` function, listed in [`FAMILIES`]. An operator is a function named by its
//! symbol. The [`adapter`]s turn the logic for one value into an overload, so a family deals with no NULLs or loops.

mod adapter;
mod arithmetic;
mod array_queries;
mod arrays;
mod binary;
mod bits;
mod calendar;
mod call;
mod catalog;
mod catalog_helpers;
mod combining;
mod conditional;
mod date_kernels;
mod datetime;
mod decimal;
mod division;
mod extensions;
mod extract;
mod integers;
mod json;
mod like;
mod list_kernels;
mod locales;
mod mathematics;
mod network;
pub(crate) mod numeric_kernels;
mod ordered_set;
mod overload;
mod own;
mod quotients;
mod quoting;
mod ranges;
mod records;
#[cfg(test)]
mod reference;
mod regexp;
mod registry;
mod regression;
mod resolve;
mod sampling;
mod scalar;
mod series;
mod signature;
mod statistics;
mod strings;
mod system;
mod templates;
mod text;
mod timetz;
mod trigonometry;
mod uuid;

use std::sync::LazyLock;

pub use adapter::single_row;
pub use arrays::{array_constructor, compare_any};
pub use extensions::EXTENSIONS;
pub use json::{
    JsonKey, JsonPath, JsonResult, SqlJsonQuery, expands_json_array, json_array_counted, json_as_array, json_records,
    json_table_rows, leaf_as, leaf_text, map_value,
};
pub use overload::{EXTENSION_FAMILY, OWN_FAMILY, Overload};
pub use quotients::{dividend_size, exact_quotient, integer_offset};
pub use quoting::{quote_identifier, quote_literal};
pub use records::{record_constructor, record_field};
pub use registry::{Entry, Registry};
pub use signature::{Kind, Orders, Param, ScaleRule};

use crate::aggregate::AggregateFunction;
use crate::{Environment, Expr, Result, SetFunction, error};
use overload::Binder;
use registry::Family;

const FAMILIES: &[Family] = &[
    ("Mathematics", arithmetic::register),
    ("Mathematics", decimal::register),
    ("Mathematics", mathematics::register),
    ("Mathematics", quotients::register),
    ("Mathematics", sampling::register),
    ("Mathematics", integers::register),
    ("Mathematics", trigonometry::register),
    ("Conditionals", conditional::register),
    ("Strings", strings::register),
    ("Strings", text::register),
    ("Strings", quoting::register),
    ("Strings", locales::register),
    ("Binary strings", binary::register),
    ("Bit strings", bits::register),
    ("Patterns", like::register),
    ("Patterns", regexp::register),
    ("Dates and times", datetime::register),
    ("Dates and times", extract::register),
    ("Dates and times", calendar::register),
    ("Dates and times", timetz::register),
    ("Formatting", templates::register),
    ("Arrays", arrays::register),
    ("Arrays", array_queries::register),
    ("JSON", json::register),
    ("UUIDs", uuid::register),
    ("Network addresses", network::register),
    ("Ranges", ranges::register),
    ("Series", series::register),
    ("Aggregates", statistics::register),
    ("Aggregates", combining::register),
    ("Aggregates", regression::register),
    ("Aggregates", ordered_set::register),
    ("System", system::register),
    ("Catalog", catalog::register),
    ("Catalog", catalog_helpers::register),
    (EXTENSION_FAMILY, extensions::register),
    (OWN_FAMILY, own::register),
];

pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| crate::interrupt::uninterrupted(|| Registry::new(FAMILIES)));
    &REGISTRY
}

/// A call of a scalar function or an operator, with its arguments cast as the chosen overload needs.
pub fn call(name: &str, args: Vec<Expr>, env: &Environment) -> Result<Expr> {
    match registry().resolve(name, args, env)? {
        (Binder::Scalar(scalar), call) => scalar.bind(call),
        _ => Err(error!(WRONG_OBJECT_TYPE, "{name} is not a scalar function")),
    }
}

/// Whether a function's result depends on [`Environment::ctype`].
pub fn follows_collation(name: &str, args: &[Expr]) -> bool {
    let overloads = registry().get(name).map_or(&[][..], |entry| &entry.overloads);
    overloads.iter().any(|overload| overload.follows_collation)
        && registry().choose(name, args).is_ok_and(|overload| overload.follows_collation)
}

/// What a function or an aggregate has declared.
pub fn scale_rule(name: &str) -> ScaleRule {
    registry().get(name).map(|entry| entry.scale_rule).unwrap_or_default()
}

pub fn ordered_arguments(name: &str) -> Orders {
    registry().get(name).map(|entry| entry.orders).unwrap_or_default()
}

/// Puts named arguments in their places after the positional ones, with defaults in the gaps.
pub fn arrange(name: &str, positional: Vec<Expr>, named: &[(&str, Expr)]) -> Result<Vec<Expr>> {
    registry().arrange(name, positional, named)
}

/// An aggregate, and its arguments after casting. Those of an ordered-set aggregate end with its sort keys.
pub fn aggregate(name: &str, args: Vec<Expr>, env: &Environment) -> Result<(AggregateFunction, Vec<Expr>)> {
    match registry().resolve(name, args, env)? {
        (Binder::Aggregate(bind), call) => Ok((bind(&call)?, call.args)),
        (Binder::RewrittenAggregate(bind), call) => bind(&call),
        _ => Err(error!(WRONG_OBJECT_TYPE, "{name} is not an aggregate function")),
    }
}

/// A set-returning function, and its arguments after casting.
pub fn set_returning(name: &str, args: Vec<Expr>, env: &Environment) -> Result<(SetFunction, Vec<Expr>)> {
    match registry().resolve(name, args, env)? {
        (Binder::Set(bind), call) => Ok((bind(&call)?, call.args)),
        _ => Err(error!(WRONG_OBJECT_TYPE, "{name} is not a set-returning function")),
    }
}
