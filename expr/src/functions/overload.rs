//! One form of a function: its signature, and how a call of it is bound.

use super::call::{Bind, Call};
use super::scalar::{Adapted, Scalar};
use super::signature::Param;
use crate::aggregate::{AggregateFunction, Statistic};
use crate::{Expr, SetFunction, SetSize};

/// The families that PostgreSQL lacks, and those that it has only after CREATE EXTENSION.
pub const OWN_FAMILY: &str = "Veer's own";
pub const EXTENSION_FAMILY: &str = "Extensions";

pub struct Overload {
    pub params: Vec<Param>,
    /// The last parameter repeats, once or more.
    pub variadic: bool,
    pub result: Param,
    /// The names by which arguments may be given, if there are any.
    pub names: &'static [&'static str],
    /// The last parameters may be left out, and then stand for these quoted literals.
    pub defaults: &'static [&'static str],
    /// Its result depends on [`crate::Environment::ctype`].
    pub(super) follows_collation: bool,
    pub(super) family: &'static str,
    pub(super) binder: Binder,
}

pub(super) enum Binder {
    Scalar(Scalar),
    Aggregate(Bind<AggregateFunction>),
    /// Also gives the arguments, which may be others than those of the call.
    RewrittenAggregate(Bind<(AggregateFunction, Vec<Expr>)>),
    Set(Bind<SetFunction>),
}

impl Overload {
    pub(super) fn new(params: Vec<Param>, result: Param, binder: Binder) -> Overload {
        Overload {
            params,
            variadic: false,
            result,
            names: &[],
            defaults: &[],
            follows_collation: false,
            family: "",
            binder,
        }
    }

    pub fn family(&self) -> &'static str {
        self.family
    }

    /// Any other is chosen only for a call that PostgreSQL would refuse.
    pub(super) fn is_standard(&self) -> bool {
        ![OWN_FAMILY, EXTENSION_FAMILY].contains(&self.family)
    }

    /// Binds in another way those calls of an aggregate for which `special` answers.
    pub(super) fn special(
        self,
        special: impl Fn(&Call) -> Option<AggregateFunction> + Send + Sync + 'static,
    ) -> Overload {
        let Binder::Aggregate(general) = self.binder else { panic!("the overload is not an aggregate") };
        Overload {
            binder: Binder::Aggregate(Box::new(move |call| special(call).map_or_else(|| general(call), Ok))),
            ..self
        }
    }

    /// Declares more of an aggregate than its [`super::adapter::Fold`] tells.
    pub(super) fn computes(self, statistic: Statistic) -> Overload {
        let Binder::Aggregate(bind) = self.binder else { panic!("the overload is not an aggregate") };
        let declared = move |call: &Call| {
            let mut function = bind(call)?;
            function.properties.statistic = Some(statistic);
            Ok(function)
        };
        Overload { binder: Binder::Aggregate(Box::new(declared)), ..self }
    }

    /// Declares how many rows a set-returning function gives.
    pub(super) fn sized(self, size: SetSize) -> Overload {
        let Binder::Set(bind) = self.binder else { panic!("the overload does not return a set") };
        let declared = move |call: &Call| Ok(SetFunction { size, ..bind(call)? });
        Overload { binder: Binder::Set(Box::new(declared)), ..self }
    }

    /// Declares the parameters, where the Rust signature doesn't tell them.
    pub(super) fn takes<P: Into<Param>>(self, params: impl IntoIterator<Item = P>) -> Overload {
        Overload { params: params.into_iter().map(Into::into).collect(), ..self }
    }

    /// Declares the result, where the Rust signature doesn't tell it.
    pub(super) fn returns(self, result: impl Into<Param>) -> Overload {
        Overload { result: result.into(), ..self }
    }
}

impl From<Adapted> for Overload {
    fn from(adapted: Adapted) -> Overload {
        let (params, variadic, result) = (adapted.params.clone(), adapted.variadic, adapted.result.clone());
        Overload { variadic, ..Overload::new(params, result, Binder::Scalar(Scalar::Adapted(adapted))) }
    }
}
