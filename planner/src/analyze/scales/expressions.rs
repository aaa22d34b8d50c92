//! The true scale of an expression, from those of its operands.

use veer_expr::cast::{CastContext, cast};
use veer_expr::functions::{ScaleRule, scale_rule};
use veer_expr::{Comparison, Expr, Function, Op, SqlType, Value, functions, with_stack};

use super::{FIXED, PADDED, Tracker, scale_of};

pub struct Tracked {
    pub value: Expr,
    /// Absent if it is that of the value's type. It means nothing where the value is NULL.
    pub scale: Option<Expr>,
}

impl Tracked {
    fn scale_or_declared(&self) -> Expr {
        self.scale.clone().unwrap_or_else(|| scale_of(self.value.ty()))
    }
}

impl Tracker<'_> {
    pub fn call(&self, name: &str, args: Vec<Expr>) -> Option<Expr> {
        functions::call(name, args, self.env).ok()
    }

    /// The value as a `numeric` that carries its scale.
    pub fn exact(&self, value: Expr, scale: Expr) -> Option<Expr> {
        cast(self.call("round", vec![value, scale])?, &SqlType::Numeric, CastContext::Implicit, self.env).ok()
    }

    pub fn expr(&self, expr: &Expr) -> Option<Tracked> {
        let args: Vec<_> = expr.args().iter().map(|arg| with_stack(|| self.expr(arg))).collect::<Option<_>>()?;
        let name = if let Op::Call(function) = expr.op() { &*function.name } else { "" };
        if name == FIXED {
            return Some(Tracked { value: args[0].value.clone(), scale: None });
        } else if name == PADDED {
            let own = &args[1].value;
            let scale = args[0].scale.clone().unwrap_or_else(|| own.clone());
            return (own.as_literal() != Some(&Value::Null))
                .then(|| Tracked { value: args[0].value.clone(), scale: Some(scale) });
        } else if args.is_empty() {
            let scale = expr.as_attribute().and_then(|column| self.scales.get(column));
            return Some(Tracked { value: expr.clone(), scale: scale.map(Expr::from) });
        }
        let value = expr.with_args(args.iter().map(|arg| arg.value.clone()).collect());
        if args.iter().all(|arg| arg.scale.is_none()) {
            return Some(Tracked { value, scale: None });
        }
        // The scale computes parts of the value a second time.
        if value.is_volatile() {
            return None;
        }
        let rule = scale_rule(name);
        if matches!(value.ty(), SqlType::Decimal { .. }) {
            return self.decimal(rule, value, &args);
        }
        let exact = |arg: &Tracked| match &arg.scale {
            Some(scale) => self.exact(arg.value.clone(), scale.clone()),
            None => Some(arg.value.clone()),
        };
        let value = match (expr.op(), value.ty()) {
            (Op::Compare(_) | Op::InList(_) | Op::IsNull, _) => value,
            (Op::Cast(_), SqlType::Numeric) => exact(&args[0])?,
            (Op::Cast(_), ty) if ty.is_integer() || matches!(ty, SqlType::Float4 | SqlType::Float8) => value,
            _ if rule == ScaleRule::Ignored => value,
            // A view may have another mode, in which dividing by zero is no error.
            (Op::Call(function), _) if rule == ScaleRule::Significant => {
                let call = self.call(name, args.iter().map(exact).collect::<Option<_>>()?)?;
                let is_lenient = |it: &Function| !it.properties.preserves_non_null;
                let is_alike = matches!(call.op(), Op::Call(again) if is_lenient(again) == is_lenient(function));
                is_alike.then_some(call)?
            }
            _ => return None,
        };
        Some(Tracked { value, scale: None })
    }

    /// `value` is a decimal that is computed from `args`, of which some have a varying scale.
    fn decimal(&self, rule: ScaleRule, value: Expr, args: &[Tracked]) -> Option<Tracked> {
        let scales: Vec<_> = args.iter().map(Tracked::scale_or_declared).collect();
        let of_first = |test: &dyn Fn(&Expr) -> Expr| {
            let (last, earlier) = scales.split_last()?;
            Some(Expr::case(args.iter().map(|arg| test(&arg.value)).zip(earlier.iter().cloned()), last.clone()))
        };
        let scale = match (value.op(), rule, args) {
            (Op::Case, ..) => {
                let arms = args.chunks_exact(2).map(|arm| (arm[0].value.clone(), arm[1].scale_or_declared()));
                Expr::case(arms, scales.last()?.clone())
            }
            (Op::Coalesce, ..) => of_first(&is_present)?,
            (_, ScaleRule::OfChosen, _) => of_first(&|arg| arg.clone().compare(Comparison::Eq, value.clone()))?,
            (Op::Cast(_), ..) | (_, ScaleRule::Widest, [_]) => scales[0].clone(),
            (_, ScaleRule::Widest, [a, b]) if a.scale.is_none() || b.scale.is_none() => {
                return Some(Tracked { value, scale: None });
            }
            (_, ScaleRule::Widest, _) => self.call("greatest", scales)?,
            (_, ScaleRule::Added, _) => self.call("+", scales)?,
            _ => return None,
        };
        Some(Tracked { value, scale: Some(scale) })
    }
}

/// `expr IS NOT NULL`, without the arithmetic that cannot change the answer.
pub fn is_present(expr: &Expr) -> Expr {
    let args = || expr.args().iter().map(|arg| with_stack(|| is_present(arg)));
    match expr.op() {
        Op::Literal(value) => Expr::boolean(!value.is_null()),
        Op::Coalesce if args().any(|arg| arg.as_bool() == Some(true)) => Expr::boolean(true),
        Op::Call(function) | Op::Cast(function)
            if function.properties.strict && function.properties.preserves_non_null =>
        {
            Expr::and(args())
        }
        _ => expr.clone().null_test().negated(),
    }
}
