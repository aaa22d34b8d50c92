use std::ops::RangeInclusive;

use veer_expr::{AttributeSet, Comparison, Expr, Op, SqlType, Value};

rule!(
    UnwrapCastInComparison,
    Expression(unwrap_cast_in_comparison),
    "Compares a column with a constant in the column's own type, so that statistics can prune."
);

const MICROS_PER_DAY: i128 = veer_expr::temporal::MICROS_PER_DAY as i128;

fn unwrap_cast_in_comparison(expr: &Expr, _: &AttributeSet) -> Option<Expr> {
    match (expr.op(), expr.args()) {
        (Op::Compare(comparison), [constant, other]) if constant.as_literal().is_some() && !other.is_constant() => {
            Some(other.clone().compare(comparison.mirrored(), constant.clone()))
        }
        (Op::Compare(comparison), [cast, constant]) => {
            let (units, exact) = in_source_units(cast, constant.as_literal()?)?;
            // The constant lies between `units` and the next value.
            let comparison = match comparison {
                _ if exact => *comparison,
                Comparison::Lt | Comparison::Le => Comparison::Le,
                Comparison::Gt | Comparison::Ge => Comparison::Gt,
                _ => return None,
            };
            let source = &cast.args()[0];
            Some(source.clone().compare(comparison, Expr::literal(Value::Int(units), source.ty().clone())))
        }
        (Op::InList(values), [cast]) => {
            let exact = |value| in_source_units(cast, value).filter(|(_, exact)| *exact);
            let values: Option<Vec<_>> = values.iter().map(|value| Some(Value::Int(exact(value)?.0))).collect();
            values.map(|values| cast.args()[0].clone().in_list(values))
        }
        _ => None,
    }
}

/// The greatest value of the cast's argument that is at most `constant`, and whether the two are equal.
/// `None` unless the cast loses nothing and the value is within the argument's type.
fn in_source_units(cast: &Expr, constant: &Value) -> Option<(i128, bool)> {
    let (Op::Cast(function), [source]) = (cast.op(), cast.args()) else {
        return None;
    };
    let (units, divisor, range) = match (source.ty(), cast.ty(), constant) {
        (SqlType::Date, SqlType::Timestamp, Value::Int(micros)) if micros.abs() < i64::MAX.into() => {
            (*micros, MICROS_PER_DAY, i32::MIN.into()..=i32::MAX.into())
        }
        _ if function.properties.can_fail => return None,
        (from, to, constant) => {
            let (scale, range) = exact_number(from)?;
            let (units, constant_scale) = match constant {
                Value::Numeric(numeric) => numeric.parts().map(|(units, scale)| (units, u32::from(scale)))?,
                _ => {
                    let (target_scale, target_range) = exact_number(to)?;
                    let widest = range.end().checked_mul(10i128.checked_pow(target_scale.checked_sub(scale)?)?)?;
                    (constant.as_int().filter(|_| widest <= *target_range.end())?, target_scale)
                }
            };
            let factor = 10i128.checked_pow(scale.abs_diff(constant_scale))?;
            if scale > constant_scale { (units.checked_mul(factor)?, 1, range) } else { (units, factor, range) }
        }
    };
    let floor = units.div_euclid(divisor);
    range.contains(&floor).then_some((floor, units % divisor == 0))
}

/// The scale and the range of units of an integer or decimal type.
fn exact_number(ty: &SqlType) -> Option<(u32, RangeInclusive<i128>)> {
    let (scale, greatest) = match ty {
        SqlType::Int2 => (0, i16::MAX.into()),
        SqlType::Int4 => (0, i32::MAX.into()),
        SqlType::Int8 => (0, i64::MAX.into()),
        SqlType::Decimal { precision, scale } => ((*scale).into(), 10i128.pow((*precision).into()) - 1),
        _ => return None,
    };
    Some((scale, -greatest..=greatest))
}
