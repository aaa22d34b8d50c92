//! The shape of an array, searching in it, and arrays made from others.

use rand::seq::SliceRandom;

use super::adapter::{Context, rowwise, set_of};
use super::{Orders, Param, Registry, list_kernels};
use crate::cast::comparison_key;
use crate::{Array, Dimension, Expr, Result, SortOrder, SqlType, Value, bail, format};

const MAX_FILLED_ELEMENTS: usize = 1 << 24;

pub fn register(functions: &mut Registry) {
    let measure =
        |read: fn(Dimension) -> i32| rowwise(move |array: &Array, number: i32| dimension(array, number).map(read));
    functions
        .scalar("array_length", "The length of a dimension.")
        .overload(measure(|it| it.length as i32).shortcut(list_kernels::first_dimension));
    functions.scalar("array_lower", "The first subscript of a dimension.").overload(measure(|it| it.lower_bound));
    functions
        .scalar("array_upper", "The last subscript of a dimension.")
        .overload(measure(|it| it.upper_bound() as i32).shortcut(list_kernels::first_dimension));
    functions
        .scalar("cardinality", "The number of elements.")
        .overload(rowwise(|array: &Array| array.elements.len() as i32).shortcut(list_kernels::cardinality));
    functions
        .scalar("array_ndims", "The number of dimensions.")
        .overload(rowwise(|array: &Array| Some(array.dimensions.len() as i32).filter(|&count| count > 0)));
    functions.scalar("array_dims", "The bounds, as in `[1:2][1:3]`.").overload(rowwise(|array: &Array| {
        let bounds = array.dimensions.iter().map(|it| format!("[{}:{}]", it.lower_bound, it.upper_bound()));
        Some(bounds.collect::<String>()).filter(|text| !text.is_empty())
    }));
    let holds = |array: &Array, value: &Value| !value.is_null() && array.elements.contains(value);
    let contains = move |a: &Array, b: &Array| b.elements.iter().all(|value| holds(a, value));
    functions
        .scalar("@>", "Whether the first array has every element of the second.")
        .overload(rowwise(contains).shortcut(list_kernels::contains));
    functions
        .scalar("<@", "Whether the second array has every element of the first.")
        .overload(rowwise(move |a: &Array, b: &Array| contains(b, a)));
    functions.scalar("&&", "Whether two arrays share an element.").overload(
        rowwise(move |a: &Array, b: &Array| b.elements.iter().any(|value| holds(a, value)))
            .shortcut(list_kernels::overlaps),
    );
    functions
        .scalar(
            "array_position",
            "The subscript of the first equal element, from an optional start on. It finds NULL too.",
        )
        .overload(rowwise(|array: &Array, sought: Option<Value>| Ok(positions(array, sought)?.next())))
        .overload(rowwise(|array: &Array, sought: Option<Value>, start: Option<i32>| {
            let mut found = positions(array, sought)?;
            match start {
                Some(start) => Ok(found.find(|&at| at >= start)),
                None if array.elements.is_empty() => Ok(None),
                None => bail!(NULL_VALUE_NOT_ALLOWED, "initial position must not be null"),
            }
        }));
    functions.scalar("array_positions", "The subscripts of all equal elements.").overload(
        rowwise(|array: &Array, sought: Option<Value>| {
            Ok(Array::list(positions(array, sought)?.map(Value::int).collect()))
        })
        .returns(SqlType::array(SqlType::Int4)),
    );
    functions.scalar("array_remove", "Removes all equal elements.").overload(rowwise(remove));
    functions.scalar("array_replace", "Replaces all equal elements.").overload(rowwise(
        |array: &Array, old: Option<Value>, new: Option<Value>| {
            let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
            let elements = array.elements.iter().map(|own| if *own == old { &new } else { own }).cloned().collect();
            Array { elements, dimensions: array.dimensions.clone() }
        },
    ));
    functions
        .scalar(
            "array_to_string",
            "Joins the elements with a delimiter. NULLs are left out, or written as a third argument.",
        )
        .overload(rowwise(join))
        .overload(rowwise(|context: &Context, array: &Array, delimiter: &str| join(context, array, delimiter, None)));
    let bounds = || Param::from(SqlType::array(SqlType::Int4));
    functions
        .scalar("array_fill", "An array of one value, with the given lengths and optional lower bounds.")
        .overload(rowwise(fill).takes([Param::Element, bounds(), bounds()]))
        .overload(
            rowwise(|value: Option<Value>, lengths: Option<&Array>| {
                let ones = lengths.map(|lengths| Array::list(vec![Value::int(1); lengths.elements.len()]));
                fill(value, lengths, ones.as_ref())
            })
            .takes([Param::Element, bounds()]),
        );
    functions
        .scalar("array_reverse", "Reverses the first dimension.")
        .overload(rowwise(|array: &Array| rearranged(array, |rows| rows.reverse())));
    let ordered = |call: &super::adapter::Call| comparison_key(Expr::null(call.ty.clone()), call.env).err().map(Err);
    functions
        .scalar(
            "array_sort",
            "Sorts the first dimension. Further arguments ask for descending order, and for NULLs first.",
        )
        .orders(Orders::First)
        .overload(rowwise(sort).special(ordered))
        .names(&["array", "descending", "nulls_first"])
        .overload(rowwise(|array: &Array, descending: bool| sort(array, descending, descending)).special(ordered))
        .names(&["array", "descending"])
        .defaults(&["false"]);
    functions.scalar("array_shuffle", "Shuffles the first dimension.").overload(rowwise(shuffle).volatile());
    functions.scalar("array_sample", "Some items of the first dimension, chosen at random.").overload(
        rowwise(|array: &Array, count: i32| first_rows(&shuffle(array), count, "sample size", |_| count)).volatile(),
    );
    functions.scalar("trim_array", "Drops items from the end of the first dimension.").overload(rowwise(
        |array: &Array, count: i32| first_rows(array, count, "number of elements to trim", |length| length - count),
    ));
    functions
        .set_returning("generate_subscripts", "The subscripts of a dimension, optionally in reverse.")
        .overload(set_of([Param::Array, SqlType::Int4.into(), SqlType::Bool.into()], SqlType::Int4, |args, _| {
            let found = args[0].as_array().and_then(|array| dimension(array, args[1].as_int()? as i32));
            let (first, last) = found.map_or((1, 0), |it| (it.lower_bound.into(), it.upper_bound()));
            let reverse = args[2] == Value::Bool(true);
            Ok((first..=last).map(move |at| Ok(Value::int(if reverse { first + last - at } else { at }))))
        }))
        .defaults(&["false"]);
}

fn dimension(array: &Array, number: i32) -> Option<Dimension> {
    array.dimensions.get(usize::try_from(number).ok()?.checked_sub(1)?).copied()
}

fn positions(array: &Array, sought: Option<Value>) -> Result<impl Iterator<Item = i32>> {
    if array.dimensions.len() > 1 {
        bail!(FEATURE_NOT_SUPPORTED, "searching for elements in multidimensional arrays is not supported");
    }
    let (sought, first) = (sought.unwrap_or_default(), dimension(array, 1).map_or(1, |it| it.lower_bound));
    Ok(array.elements.iter().zip(first..=i32::MAX).filter(move |(own, _)| **own == sought).map(|(_, at)| at))
}

/// Changes the list of items along the first dimension.
fn rearranged(array: &Array, change: impl FnOnce(&mut Vec<&[Value]>)) -> Array {
    let Some(first) = array.dimensions.first() else { return Array::default() };
    let mut rows = array.elements.chunks(array.elements.len() / first.length).collect();
    change(&mut rows);
    let dimensions = [&[Dimension { length: rows.len(), ..*first }], &array.dimensions[1..]].concat();
    if rows.is_empty() { Array::default() } else { Array { elements: rows.concat(), dimensions } }
}

fn remove(array: &Array, unwanted: Option<Value>) -> Result<Array> {
    if array.dimensions.len() > 1 {
        bail!(FEATURE_NOT_SUPPORTED, "removing elements from multidimensional arrays is not supported");
    }
    let unwanted = unwanted.unwrap_or_default();
    Ok(rearranged(array, |rows| rows.retain(|row| row[0] != unwanted)))
}

fn sort(array: &Array, descending: bool, nulls_first: bool) -> Array {
    let (order, flat) = (SortOrder { descending, nulls_first }, array.dimensions.len() == 1);
    rearranged(array, |rows| {
        rows.sort_by(|a, b| {
            if flat {
                order.compare(&a[0], &b[0])
            } else if descending {
                b.cmp(a)
            } else {
                a.cmp(b)
            }
        })
    })
}

fn shuffle(array: &Array) -> Array {
    rearranged(array, |rows| rows.shuffle(&mut rand::rng()))
}

fn first_rows(array: &Array, count: i32, what: &str, kept: impl Fn(i32) -> i32) -> Result<Array> {
    let length = dimension(array, 1).map_or(0, |it| it.length as i32);
    if !(0..=length).contains(&count) {
        let state = if what.starts_with("sample") {
            crate::SqlState::INVALID_PARAMETER_VALUE
        } else {
            crate::SqlState::ARRAY_SUBSCRIPT_ERROR
        };
        return Err(crate::Error::new(state, format!("{what} must be between 0 and {length}")));
    }
    let mut array = rearranged(array, |rows| rows.truncate(kept(length) as usize));
    // A sample keeps the bounds of its items.
    let renumbered = if what.starts_with("sample") { 1 } else { usize::MAX };
    for dimension in array.dimensions.iter_mut().take(renumbered) {
        dimension.lower_bound = 1;
    }
    Ok(array)
}

fn join(context: &Context, array: &Array, delimiter: &str, null: Option<&str>) -> String {
    let ty = context.types[0].element().unwrap_or(&SqlType::Text);
    let text = |value: &Value| {
        if value.is_null() { null.map(str::to_owned) } else { Some(format::to_text(value, ty, &context.env)) }
    };
    super::strings::join_texts(array.elements.iter().filter_map(text), delimiter)
}

fn fill(value: Option<Value>, lengths: Option<&Array>, lower_bounds: Option<&Array>) -> Result<Array> {
    let Some((lengths, lower_bounds)) = lengths.zip(lower_bounds) else {
        bail!(NULL_VALUE_NOT_ALLOWED, "dimension array or low bound array cannot be null");
    };
    let null_dimension = || crate::error!(NULL_VALUE_NOT_ALLOWED, "dimension values cannot be null");
    if lengths.dimensions.len() == 1 && lengths.elements.iter().any(Value::is_null) {
        return Err(null_dimension());
    }
    let is_nested = lengths.dimensions.len() > 1 || lower_bounds.dimensions.len() > 1;
    if is_nested || lengths.elements.len() != lower_bounds.elements.len() {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    Array::check_dimensions(lengths.elements.len())?;
    let dimension = |(length, lower): (&Value, &Value)| {
        Some(Dimension { length: length.as_int()? as usize, lower_bound: lower.as_int()? as i32 })
    };
    let Some(dimensions) =
        lengths.elements.iter().zip(&lower_bounds.elements).map(dimension).collect::<Option<Vec<_>>>()
    else {
        return Err(null_dimension());
    };
    match dimensions.iter().map(|it| it.length).reduce(usize::saturating_mul).unwrap_or(0) {
        0 => Ok(Array::default()),
        count @ ..=MAX_FILLED_ELEMENTS => {
            let value = value.unwrap_or_default();
            super::adapter::check_length(value.heap_bytes().saturating_mul(count))?;
            Ok(Array { elements: vec![value; count], dimensions })
        }
        _ => bail!(PROGRAM_LIMIT_EXCEEDED, "array size exceeds the maximum allowed ({MAX_FILLED_ELEMENTS})"),
    }
}
