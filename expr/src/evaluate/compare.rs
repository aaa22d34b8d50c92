//! The comparison operators, by physical type.

use std::cmp::Ordering;

use crate::{Column, Comparison, Data, Numeric, Packed, Strings, Value, Vector, View, both_valid, float_order_key};

/// Compares two flat or constant columns.
pub fn compare(left: &Column, comparison: Comparison, right: &Column) -> Vector {
    let (left, constant) = match (left, right) {
        (Column::Constant { .. }, Column::Flat(_)) => return compare(right, comparison.mirrored(), left),
        (_, Column::Constant { value, .. }) => (left.flatten(), value.is_valid(0)),
        _ => (left.flatten(), false),
    };
    let right = if constant { right.vector().clone() } else { right.flatten() };
    let mut holds = compare_data(&left, comparison, &right);
    if comparison != Comparison::NotDistinct {
        return Vector::new(holds, both_valid(left.valid.as_ref(), right.valid.as_ref()));
    }
    if left.valid.is_some() || right.valid.is_some() {
        for (row, holds) in holds.iter_mut().enumerate() {
            let (left, right) = (left.is_valid(row), constant || right.is_valid(row));
            *holds = left == right && (*holds || !left);
        }
    }
    Vector::new(holds, None)
}

/// `right` has as many rows as `left`, or one for all.
fn compare_data(left: &Vector, comparison: Comparison, right: &Vector) -> Vec<bool> {
    let order_keys = |values: &[f64]| values.iter().map(|&value| float_order_key(value)).collect::<Vec<_>>();
    match (&left.data, &right.data) {
        (Data::Bool(left), Data::Bool(right)) => compare_slices(left, comparison, right),
        (Data::I32(left), Data::I32(right)) => compare_slices(left, comparison, right),
        (Data::I64(left), Data::I64(right)) => compare_slices(left, comparison, right),
        (Data::F64(left), Data::F64(right)) => compare_slices(&order_keys(left), comparison, &order_keys(right)),
        (Data::Bytes(left), Data::Bytes(right)) => compare_strings(left, comparison, right),
        _ if let Some(holds) = compare_packed(left, comparison, right) => holds,
        (Data::Boxed(left), Data::Boxed(right)) => {
            left.iter().zip(right.iter().cycle()).map(|(left, right)| comparison.holds(left.cmp(right))).collect()
        }
        _ => match (left.as_i128(), right.as_i128()) {
            (Some(left), Some(right)) => compare_slices(&left, comparison, &right),
            _ => panic!("cannot compare {:?} with {:?}", left.physical(), right.physical()),
        },
    }
}

fn compare_packed(left: &Vector, comparison: Comparison, right: &Vector) -> Option<Vec<bool>> {
    match left.packed().or(right.packed())? {
        Packed::Intervals(_) => {
            let lengths = |side: &Vector| Some(side.as_intervals()?.iter().map(|it| it.nominal_micros()).collect());
            let [left, right]: [Vec<i128>; 2] = [lengths(left)?, lengths(right)?];
            Some(compare_slices(&left, comparison, &right))
        }
        Packed::Numerics { units, scales } if right.len() == 1 && left.len() > 1 => {
            let Value::Numeric(constant) = right.get(0) else { return None };
            // At each scale, the units next to the constant on either side. They are equal if it lies there exactly.
            let mut neighbours = [None; 1 << u8::BITS];
            let mut holds = Vec::with_capacity(units.len());
            for (&own, &scale) in units.iter().zip(scales.iter()) {
                let (below, above) = match &mut neighbours[usize::from(scale)] {
                    Some(known) => *known,
                    unknown => *unknown.insert(neighbours_at(&constant, scale)?),
                };
                holds.push(comparison.holds((own > below).cmp(&(own < above))));
            }
            Some(holds)
        }
        _ => None,
    }
}

fn neighbours_at(number: &Numeric, scale: u8) -> Option<(i128, i128)> {
    let nearest = number.to_units(scale)?;
    Some(match Numeric::new(nearest, scale.into()).cmp(number) {
        Ordering::Less => (nearest, nearest.checked_add(1)?),
        Ordering::Equal => (nearest, nearest),
        Ordering::Greater => (nearest.checked_sub(1)?, nearest),
    })
}

fn compare_slices<T: Copy + Ord>(left: &[T], comparison: Comparison, right: &[T]) -> Vec<bool> {
    #[inline(always)]
    fn each<T: Copy>(left: &[T], right: &[T], holds: impl Fn(T, T) -> bool) -> Vec<bool> {
        match *right {
            [constant] => left.iter().map(|&left| holds(left, constant)).collect(),
            _ => left.iter().zip(right).map(|(&left, &right)| holds(left, right)).collect(),
        }
    }
    match comparison {
        Comparison::Eq | Comparison::NotDistinct => each(left, right, |a, b| a == b),
        Comparison::Ne => each(left, right, |a, b| a != b),
        Comparison::Lt => each(left, right, |a, b| a < b),
        Comparison::Le => each(left, right, |a, b| a <= b),
        Comparison::Gt => each(left, right, |a, b| a > b),
        Comparison::Ge => each(left, right, |a, b| a >= b),
    }
}

fn compare_strings(left: &Strings, comparison: Comparison, right: &Strings) -> Vec<bool> {
    let pairs = left.views.iter().zip(right.views.iter().cycle());
    if !matches!(comparison, Comparison::Eq | Comparison::NotDistinct | Comparison::Ne) {
        // The first four bytes, which the views hold, mostly decide.
        let prefix = |view: &View| ((view.head() >> 32) as u32).swap_bytes();
        let order = |a, b| prefix(a).cmp(&prefix(b)).then_with(|| left.resolve(a).cmp(right.resolve(b)));
        return pairs.map(|(a, b)| comparison.holds(order(a, b))).collect();
    }
    let wanted = comparison != Comparison::Ne;
    if let [constant] = *right.views
        && constant.is_inline()
    {
        return left.views.iter().map(|view| (view.bits() == constant.bits()) == wanted).collect();
    }
    let equal = pairs.map(|(a, b)| match a.is_inline() {
        true => a.bits() == b.bits(),
        false => a.head() == b.head() && left.resolve(a) == right.resolve(b),
    });
    equal.map(|equal| equal == wanted).collect()
}
