//! Computes with decimals of one scale, and still shows each value with its own.
//!
//! `coalesce(price, 0)` is `12.50` or `0`. A type whose values carry their scales is far slower than plain integers, so
//! analysis gives both arms the widest scale, and marks what it has padded. This pass then computes the true scale beside
//! the value, as an integer that is pruned unless something shows it:
//!
//! ```sql
//! SELECT sum(coalesce(price, 0))
//! -- becomes
//! SELECT round(sum(coalesce(price, 0.00)), max(CASE WHEN price IS NOT NULL THEN 2 ELSE 0 END))
//! ```
//!
//! Where it cannot follow a scale, as into `min`, the query is analyzed again with [`Scales::Kept`].

mod expressions;
mod plans;

use std::sync::Arc;

use foldhash::HashMap;
use veer_expr::cast::{Scales, unify};
use veer_expr::{Attribute, Environment, Expr, Function, Op, Properties, Result, SqlType, Value};

use super::{Analyzer, output};
use crate::Plan;
use crate::plan::{SharedId, pass_through};

/// Marks a value that was brought to a wider scale, with its own as a second argument. That is NULL if it is not known.
const PADDED: &str = "padded";
/// Marks a value that has the scale of its type, whatever its operand had.
const FIXED: &str = "fixed_scale";

/// A call that only gives its first argument.
pub fn mark(name: &str, args: Vec<Expr>) -> Expr {
    let ty = args[0].ty().clone();
    let properties = Properties { strict: true, preserves_non_null: true, ..Properties::default() };
    let function = Function { name: name.into(), properties, kernel: Arc::new(|args, _| Ok(args[0].clone())) };
    Expr::new(Op::Call(function), args, ty)
}

/// A decimal that was cast to plain `numeric`. It keeps its form, but a new table must not take its scale.
pub fn undeclared(value: Expr) -> Expr {
    if value.as_literal().is_some() { value } else { mark("numeric", vec![value]) }
}

fn scale_of(ty: &SqlType) -> Expr {
    Expr::literal(ty.decimal_shape().map_or(Value::Null, |(_, scale)| Value::int(scale)), SqlType::Int4)
}

impl Analyzer<'_> {
    /// Casts the arms of a CASE or its like to their common type.
    pub fn unified(&mut self, arms: Vec<Expr>, construct: &str, scales: Scales) -> Result<Vec<Expr>> {
        let unified = unify(arms.clone(), construct, scales, self.env)?;
        Ok(arms.iter().zip(unified).map(|(own, converted)| self.padded(own, converted)).collect())
    }

    /// `converted` is `own` in the type that it shares with others.
    pub fn padded(&mut self, own: &Expr, converted: Expr) -> Expr {
        let SqlType::Decimal { scale, .. } = *converted.ty() else { return converted };
        if own.as_literal() == Some(&Value::Null) || own.ty().decimal_shape().is_some_and(|shape| shape.1 == scale) {
            return converted;
        }
        self.pads_decimals = true;
        if self.inner_scales == Scales::Marked { mark(PADDED, vec![converted, scale_of(own.ty())]) } else { converted }
    }

    /// A sum or a difference has padded its `operands` to one scale.
    pub fn with_padded_operands(&mut self, result: Expr, operands: &[Expr]) -> Expr {
        if self.inner_scales != Scales::Marked || !matches!(result.ty(), SqlType::Decimal { .. }) {
            return result;
        }
        match result.args() {
            [a, b] => {
                result.with_args(vec![self.padded(&operands[0], a.clone()), self.padded(&operands[1], b.clone())])
            }
            _ => result,
        }
    }

    /// For the result of rounding, or of a cast that names a scale.
    pub fn with_fixed_scale(&self, value: Expr) -> Expr {
        let is_decimal = matches!(value.ty(), SqlType::Decimal { .. }) && value.as_literal().is_none();
        if is_decimal && self.inner_scales == Scales::Marked { mark(FIXED, vec![value]) } else { value }
    }
}

/// The plan without its marks, and with each result in its true scale. `None` here and below: a scale cannot be followed.
pub fn restore(plan: &Plan, env: &Environment) -> Option<Plan> {
    let mut tracker = Tracker { env, scales: HashMap::default(), shared: HashMap::default() };
    let tracked = tracker.plan(plan)?;
    let result = |column: &Attribute| match tracker.scales.get(column) {
        Some(scale) => Some(output(column.name(), tracker.exact(column.into(), scale.into())?)),
        None => Some(pass_through(column)),
    };
    Some(tracked.project(plan.columns().iter().map(result).collect::<Option<_>>()?))
}

struct Tracker<'a> {
    env: &'a Environment,
    /// For each column whose scale varies, the column that holds it.
    scales: HashMap<Attribute, Attribute>,
    /// For each shared query, the positions of such columns and of their scales.
    shared: HashMap<SharedId, HashMap<usize, usize>>,
}
