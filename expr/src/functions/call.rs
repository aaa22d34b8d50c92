//! One call of a function: as it is bound, and as its kernel sees it.

use std::any::Any;
use std::sync::OnceLock;

use super::adapter::Prepare;
use crate::{Environment, Expr, Result, SqlType, Value};

/// Makes what a call stands for in a plan.
pub type Bind<T> = Box<dyn Fn(&Call) -> Result<T> + Send + Sync>;

/// A call whose arguments have been cast to an overload's parameters.
pub struct Call<'a> {
    pub name: &'a str,
    pub args: Vec<Expr>,
    /// The declared result, with polymorphic types resolved.
    pub ty: SqlType,
    pub env: &'a Environment,
}

impl Call<'_> {
    pub fn literal(&self, position: usize) -> Option<&Value> {
        self.args.get(position)?.as_literal()
    }
}

/// What a function may ask about its call, by taking a `&Context`.
pub struct Context {
    pub env: Environment,
    /// The types of the arguments.
    pub types: Vec<SqlType>,
    /// The type of the result.
    pub ty: SqlType,
    /// A place for the compiled form of each argument that is constant.
    pub(super) prepared: Vec<Option<OnceLock<Box<dyn Any + Send + Sync>>>>,
}

impl Context {
    pub fn new(call: &Call) -> Context {
        Context {
            env: call.env.clone(),
            types: call.args.iter().map(|arg| arg.ty().clone()).collect(),
            ty: call.ty.clone(),
            prepared: call.args.iter().map(|arg| arg.is_constant().then(OnceLock::new)).collect(),
        }
    }

    /// The text argument at a position, compiled: only once if it is constant.
    pub(super) fn compiled<T: Prepare>(&self, position: usize, text: &str) -> Result<T> {
        let cached = self.prepared[position].as_ref().map(|cell| cell.get_or_init(|| Box::new(T::prepare(text))));
        match cached.and_then(|compiled| compiled.downcast_ref::<Result<T>>()) {
            Some(compiled) => compiled.clone(),
            None => T::prepare(text),
        }
    }
}
