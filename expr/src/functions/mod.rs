//! The built-in functions, operators and aggregates.
//!
//! Each family is one file with a `register` function, listed in [`FAMILIES`]. An operator is a function named by its
//! symbol. The [`adapter`]s turn the logic for one value into an overload, so a family deals with no NULLs or loops.

mod adapter;
mod arithmetic;
mod arrays;
mod bind;
mod conditional;
mod datetime;
mod decimal;
mod extract;
mod like;
mod ordered_set;
mod records;
mod registry;
mod resolve;
mod series;
mod statistics;
mod strings;
mod system;

use std::sync::LazyLock;

pub use adapter::single_row;
pub use arrays::{array_constructor, compare_any};
pub(crate) use bind::{fold_constants, null_on_error};
pub use records::{record_constructor, record_field};
pub use registry::{Entry, Kind, Overload, Param, Registry};

use crate::aggregate::AggregateFunction;
use crate::{Environment, Expr, Result, SetFunction, error};
use registry::{Binder, Family};

const FAMILIES: &[Family] = &[
    ("Mathematics", arithmetic::register),
    ("Mathematics", decimal::register),
    ("Conditionals", conditional::register),
    ("Strings", strings::register),
    ("Patterns", like::register),
    ("Dates and times", datetime::register),
    ("Dates and times", extract::register),
    ("Arrays", arrays::register),
    ("Series", series::register),
    ("Aggregates", statistics::register),
    ("Aggregates", ordered_set::register),
    ("System", system::register),
];

pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::new(FAMILIES));
    &REGISTRY
}

/// A call of a scalar function or an operator, with its arguments cast as the chosen overload needs.
pub fn call(name: &str, args: Vec<Expr>, env: &Environment) -> Result<Expr> {
    match resolve::resolve(name, args, env)? {
        (Binder::Scalar(scalar), call) => scalar.bind(call),
        _ => Err(error!(WRONG_OBJECT_TYPE, "{name} is not a scalar function")),
    }
}

/// An aggregate, and its arguments after casting. Those of an ordered-set aggregate end with its sort keys.
pub fn aggregate(name: &str, args: Vec<Expr>, env: &Environment) -> Result<(AggregateFunction, Vec<Expr>)> {
    match resolve::resolve(name, args, env)? {
        (Binder::Aggregate(bind), call) => Ok((bind(&call)?, call.args)),
        _ => Err(error!(WRONG_OBJECT_TYPE, "{name} is not an aggregate function")),
    }
}

/// A set-returning function, and its arguments after casting.
pub fn set_returning(name: &str, args: Vec<Expr>, env: &Environment) -> Result<(SetFunction, Vec<Expr>)> {
    match resolve::resolve(name, args, env)? {
        (Binder::Set(bind), call) => Ok((bind(&call)?, call.args)),
        _ => Err(error!(WRONG_OBJECT_TYPE, "{name} is not a set-returning function")),
    }
}
