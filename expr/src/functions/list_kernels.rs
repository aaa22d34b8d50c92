//! Whole-column forms of the functions of arrays, for those that are packed as [`Lists`].

use super::adapter::all_valid;
use crate::{Buffer, Column, Comparison, Data, Lists, Span, Value, Vector, both_valid, compare, true_flags};

fn lists(column: &Column) -> Option<&Lists> {
    if let Column::Flat(vector) = column { vector.as_lists() } else { None }
}

fn constant(column: &Column) -> Option<Value> {
    matches!(column, Column::Constant { .. }).then(|| column.get(0)).filter(|value| !value.is_null())
}

fn lengths(lists: &Lists) -> Vec<i32> {
    lists.spans.iter().map(|span| span.length as i32).collect()
}

pub fn cardinality(args: &[Column], _: usize) -> Option<Column> {
    Some(Vector::new(lengths(lists(&args[0])?), all_valid(args)).into())
}

/// `array_length` or `array_upper` of the first dimension, which an empty array lacks.
pub fn first_dimension(args: &[Column], _: usize) -> Option<Column> {
    let lengths = lengths(lists(&args[0]).filter(|_| constant(&args[1]) == Some(Value::Int(1)))?);
    let valid = both_valid(Some(&lengths.iter().map(|&length| length > 0).collect()), all_valid(args).as_ref());
    Some(Vector::new(lengths, valid).into())
}

pub fn element(args: &[Column], _: usize) -> Option<Column> {
    let [array, subscripts] = args else { return None };
    let (lists, valid, subscripts) = (lists(array)?, all_valid(args), subscripts.flatten());
    let Data::I32(subscripts) = &subscripts.data else { return None };
    let valid = valid.as_deref();
    let position = |(row, (span, &subscript)): (usize, (&Span, &i32))| {
        let offset = (subscript as u32).wrapping_sub(1);
        (offset < span.length && valid.is_none_or(|valid| valid[row])).then(|| span.start + offset)
    };
    Some(lists.pick(lists.spans.iter().zip(subscripts.iter()).enumerate().map(position)))
}

/// How `value` compares with each element. A small dictionary is compared once.
fn compare_elements(value: &Value, comparison: Comparison, lists: &Lists) -> Vector {
    let with_value = |elements: Vector| {
        let value = Column::constant(value, elements.physical(), elements.len());
        compare(&elements.into(), comparison.mirrored(), &value)
    };
    match &lists.elements {
        Column::Indexed { indices, entries } if entries.len() <= indices.len() => {
            with_value((**entries).clone()).gather(indices)
        }
        elements => with_value(elements.flatten()),
    }
}

/// Whether each list has an element whose flag is set.
fn any(lists: &Lists, flags: impl Iterator<Item = bool>) -> Vec<bool> {
    // Running counts need no loop over a list, whose end nothing predicts.
    let (mut before, mut count) = (vec![0], 0);
    before.extend(flags.map(|flag| {
        count += u32::from(flag);
        count
    }));
    lists.spans.iter().map(|span| before[span.range().end] > before[span.range().start]).collect()
}

/// `value comparison ANY (array)`.
pub fn compare_any(comparison: Comparison, args: &[Column]) -> Option<Column> {
    let (value, lists) = (constant(&args[0])?, lists(&args[1])?.trimmed());
    let results = compare_elements(&value, comparison, &lists);
    let holds = any(&lists, true_flags(&results.clone().into()).iter().copied());
    let known: Option<Buffer<bool>> = results.valid.map(|valid| {
        let has_null = any(&lists, valid.iter().map(|valid| !valid));
        holds.iter().zip(has_null).map(|(&holds, has_null)| holds | !has_null).collect()
    });
    Some(Vector::new(holds, both_valid(known.as_ref(), all_valid(args).as_ref())).into())
}

/// Whether each array holds every element of a constant one.
pub fn contains(args: &[Column], rows: usize) -> Option<Column> {
    each_sought(args, vec![true; rows], |so_far, holds| so_far & holds)
}

pub fn overlaps(args: &[Column], rows: usize) -> Option<Column> {
    each_sought(args, vec![false; rows], |so_far, holds| so_far | holds)
}

fn each_sought(args: &[Column], mut results: Vec<bool>, combine: impl Fn(bool, bool) -> bool) -> Option<Column> {
    const MOST_SOUGHT: usize = 32;
    let (lists, sought) = (lists(&args[0])?.trimmed(), constant(&args[1])?);
    for value in &sought.as_array().filter(|array| array.elements.len() <= MOST_SOUGHT)?.elements {
        let equal = true_flags(&compare_elements(value, Comparison::Eq, &lists).into());
        for (result, holds) in results.iter_mut().zip(any(&lists, equal.iter().copied())) {
            *result = combine(*result, holds);
        }
    }
    Some(Vector::new(results, all_valid(args)).into())
}

/// From a map's keys and values, and a key. The last of equal keys counts.
pub fn map_value(args: &[Column], _: usize) -> Option<Column> {
    let (keys, values) = (lists(&args[0])?.trimmed(), lists(&args[1])?);
    let equal = true_flags(&compare_elements(&constant(&args[2])?, Comparison::Eq, &keys).into());
    let position = |(keys, values): (&Span, &Span)| {
        let offset = equal[keys.range()].iter().rposition(|&equal| equal)? as u32;
        (offset < values.length).then(|| values.start + offset)
    };
    let positions: Vec<_> = keys.spans.iter().zip(values.spans.iter()).map(position).collect();
    Some(values.pick(positions.iter().copied()))
}
