//! Turns a chosen scalar overload and its arguments into an expression.

use std::num::NonZeroI64;
use std::sync::Arc;

use super::call::{Bind, Call, Context};
use super::signature::Param;
use crate::{Caught, Column, Expr, Function, Kernel, Op, Properties, Result};

/// The loop of an adapted function.
pub type Body = Arc<dyn Fn(&Context, &[Column], usize) -> Result<Column> + Send + Sync>;

/// A whole-column form, which gives up on a batch that holds anything unusual.
pub type Shortcut = Arc<dyn Fn(&Context, &[Column], usize) -> Option<Column> + Send + Sync>;

pub enum Scalar {
    Adapted(Adapted),
    /// Builds any expression it likes.
    Custom(Bind<Expr>),
}

/// A scalar overload made by [`super::adapter::rowwise`].
pub struct Adapted {
    pub(super) params: Vec<Param>,
    pub(super) variadic: bool,
    pub(super) result: Param,
    pub(super) properties: Properties,
    pub(super) body: Body,
    pub(super) options: Options,
}

#[derive(Default)]
pub struct Options {
    lenient: Option<Lenient>,
    shortcut: Option<Shortcut>,
    safe_when: Option<fn(&Call) -> bool>,
    monotone_when: Option<fn(&Call) -> bool>,
    period: Option<fn(&Call) -> Option<NonZeroI64>>,
    special: Option<Special>,
}

type Special = Box<dyn Fn(&Call) -> Option<Result<Expr>> + Send + Sync>;

enum Lenient {
    Null,
    Form(Box<Adapted>),
}

impl Adapted {
    /// Declares the parameters, where the Rust signature doesn't tell them.
    pub fn takes<P: Into<Param>>(self, params: impl IntoIterator<Item = P>) -> Adapted {
        Adapted { params: params.into_iter().map(Into::into).collect(), ..self }
    }

    /// Declares the result, where the Rust signature doesn't tell it.
    pub fn returns(self, result: impl Into<Param>) -> Adapted {
        Adapted { result: result.into(), ..self }
    }

    /// Its form with ANSI mode off, which must not fail.
    pub fn lenient(mut self, form: Adapted) -> Adapted {
        self.options.lenient = Some(Lenient::Form(Box::new(form)));
        self
    }

    /// With ANSI mode off, it gives NULL in place of an error.
    pub fn null_when_lenient(mut self) -> Adapted {
        self.options.lenient = Some(Lenient::Null);
        self
    }

    pub fn volatile(mut self) -> Adapted {
        self.properties.volatile = true;
        self
    }

    /// Its time and memory stay in proportion to its arguments, so a security barrier may let it see hidden rows.
    pub fn linear(mut self) -> Adapted {
        self.properties.linear = true;
        self
    }

    /// Its result lies from 0 up to, but not including, 1.
    pub fn gives_fraction(mut self) -> Adapted {
        self.properties.gives_fraction = true;
        self
    }

    pub fn with_effect(mut self) -> Adapted {
        self.properties.has_effect = true;
        // Otherwise a test for NULL would take the call's place.
        self.properties.preserves_non_null = false;
        self.volatile()
    }

    /// Tries a whole-column form on each batch first.
    pub fn shortcut(self, shortcut: fn(&[Column], usize) -> Option<Column>) -> Adapted {
        self.shortcut_with(move |_, args, rows| shortcut(args, rows))
    }

    /// The same for a form that depends on the call.
    pub fn shortcut_with(
        mut self,
        shortcut: impl Fn(&Context, &[Column], usize) -> Option<Column> + Send + Sync + 'static,
    ) -> Adapted {
        self.options.shortcut = Some(Arc::new(shortcut));
        self
    }

    /// Tells the calls whose result stays the same for so many microseconds of their one argument that is not constant.
    pub fn period_when(mut self, period: fn(&Call) -> Option<NonZeroI64>) -> Adapted {
        self.options.period = Some(period);
        self
    }

    pub fn safe_when(mut self, test: fn(&Call) -> bool) -> Adapted {
        self.options.safe_when = Some(test);
        self
    }

    /// Tells the calls that never fall as their one argument that is not constant rises.
    pub fn monotone_when(mut self, test: fn(&Call) -> bool) -> Adapted {
        self.options.monotone_when = Some(test);
        self
    }

    /// Binds in another way those calls for which `special` answers.
    pub fn special(mut self, special: impl Fn(&Call) -> Option<Result<Expr>> + Send + Sync + 'static) -> Adapted {
        self.options.special = Some(Box::new(special));
        self
    }

    /// The expression for a call with these arguments and this result, which are taken as they are.
    pub fn bind(&self, call: Call) -> Result<Expr> {
        let options = &self.options;
        if let Some(special) = options.special.as_ref().and_then(|special| special(&call)) {
            return special;
        }
        let holds = |test: Option<fn(&Call) -> bool>| test.is_some_and(|test| test(&call));
        let mut properties = Properties { ctype: call.env.ctype, ..self.properties };
        properties.can_fail &= !holds(options.safe_when);
        properties.monotone =
            call.args.iter().filter(|arg| !arg.is_constant()).count() == 1 && holds(options.monotone_when);
        properties.period = options.period.and_then(|period| period(&call));
        let lenient = options.lenient.as_ref().filter(|_| properties.can_fail && !call.env.ansi_mode);
        let mut body = self.body.clone();
        if let Some(Lenient::Form(form)) = lenient {
            (body, properties) = (form.body.clone(), form.properties);
        }
        let (context, shortcut) = (Context::new(&call), options.shortcut.clone());
        let kernel: Kernel = Arc::new(move |args, rows| {
            let quickly = shortcut.as_ref().and_then(|shortcut| shortcut(&context, args, rows));
            quickly.map_or_else(|| body(&context, args, rows), Ok)
        });
        let mut function = Function { name: call.name.into(), properties, kernel };
        if let Some(Lenient::Null) = lenient {
            function = function.null_on_error(&call.ty, Caught::BadValues);
        }
        Ok(Expr::new(Op::Call(function), call.args, call.ty).folded())
    }
}

impl Scalar {
    pub fn bind(&self, call: Call) -> Result<Expr> {
        match self {
            Scalar::Adapted(adapted) => adapted.bind(call),
            Scalar::Custom(bind) => bind(&call),
        }
    }
}
