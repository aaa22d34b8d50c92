//! Makes overloads of plain Rust functions.
//!
//! The Rust signature gives the SQL one: see [`Arg`] and [`Output`] for the types. The function is called only for rows
//! whose arguments are not NULL, apart from those that it takes as an `Option`. Returning a `Result` marks it as one
//! that can fail, and returning an `Option` as one that can give NULL.

mod aggregate;
mod args;
mod output;
mod set;

use std::sync::Arc;

pub use aggregate::{Fold, aggregate_overload, aggregate_rewrite, fold};
pub use args::{Arg, Bits, Input, Inputs, Prepare, Prepared, Rest, TextBytes, Typed, Units, all_valid, mistyped};
pub use output::{Output, Results, TryWritten, Written, check_length};
pub use set::{set_function, set_of, set_of_nullable, single_row};

pub use super::call::{Call, Context};
use super::overload::{Binder, Overload};
use super::scalar::{Adapted, Options, Scalar};
use super::signature::Param;
use crate::{Column, Expr, Properties, Result};

/// A function applied to a tuple. Naming its result here lets that borrow from the arguments.
pub trait Apply<Args> {
    type Result: Output;

    fn apply(&self, args: Args) -> Self::Result;
}

macro_rules! apply {
    ($($arg:ident)*) => {
        impl<F: Fn($($arg),*) -> R, $($arg,)* R: Output> Apply<($($arg,)*)> for F {
            type Result = R;

            #[inline]
            #[allow(non_snake_case)]
            fn apply(&self, ($($arg,)*): ($($arg,)*)) -> R {
                self($($arg),*)
            }
        }
    };
}

apply!();
apply!(A);
apply!(A B);
apply!(A B C);
apply!(A B C D);
apply!(A B C D E);
apply!(A B C D E G);
apply!(A B C D E G H);
apply!(A B C D E G H I);

/// A scalar overload from the logic for one row. A function whose result borrows must be a `fn`, not a closure.
pub fn rowwise<A: Arg, F>(function: F) -> Adapted
where
    F: Apply<A> + for<'a> Apply<A::Item<'a>> + Send + Sync + 'static,
{
    let body = move |context: &Context, args: &[Column], rows: usize| {
        let mut inputs = Inputs::new(context, args, rows);
        let reader = A::open(&mut inputs);
        let valid = inputs.valid.as_deref();
        let mut results = Results::new(&context.ty, rows);
        for row in 0..rows {
            crate::interrupt::point();
            if valid.is_none_or(|valid| valid[row]) {
                <F as Apply<A::Item<'_>>>::apply(&function, A::read(&reader, row)).push(&mut results)?;
            } else {
                results.push_null();
            }
        }
        Ok(results.finish().into())
    };
    type Of<F, A> = <F as Apply<A>>::Result;
    let properties = Properties {
        strict: A::STRICT,
        preserves_non_null: !Of::<F, A>::NULLABLE,
        can_fail: Of::<F, A>::FALLIBLE,
        ..Properties::default()
    };
    Adapted {
        params: A::params(),
        variadic: A::VARIADIC,
        result: Of::<F, A>::declared(),
        properties,
        body: Arc::new(body),
        options: Options::default(),
    }
}

/// A scalar overload that stands for whatever expression `bind` builds.
pub fn rewrite<P: Into<Param>>(
    params: impl IntoIterator<Item = P>,
    result: impl Into<Param>,
    bind: impl Fn(&Call) -> Result<Expr> + Send + Sync + 'static,
) -> Overload {
    let params = params.into_iter().map(Into::into).collect();
    Overload::new(params, result.into(), Binder::Scalar(Scalar::Custom(Box::new(bind))))
}
