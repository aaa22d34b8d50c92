//! Building arrays, subscripts and slices, and joining and unnesting them.

use super::adapter::{Call, Rest, rowwise, set_of};
use super::{Kind, Param, Registry, list_kernels};
use crate::{Array, Comparison, Dimension, Environment, Expr, Result, SetSize, SqlType, Value, bail, error};

pub fn register(functions: &mut Registry) {
    let subscripted = [Param::Array, SqlType::Int4.into()];
    functions
        .define("array_element", Kind::Internal, "`array[i][j]`")
        .overload(rowwise(element).shortcut(list_kernels::element).takes(subscripted.clone()));
    functions
        .define("array_slice", Kind::Internal, "`array[a:b][c:d]`, with a lower and an upper bound for each dimension.")
        .overload(rowwise(slice).takes(subscripted));
    functions
        .scalar("||", "Joins two arrays, or an array and an element.")
        .overload(rowwise(concatenate))
        .overload(rowwise(append))
        .overload(rowwise(prepend));
    functions.scalar("array_cat", "Joins two arrays.").overload(rowwise(concatenate));
    functions.scalar("array_append", "Adds an element at the end.").overload(rowwise(append));
    functions.scalar("array_prepend", "Adds an element at the start.").overload(rowwise(prepend));
    let unnest = set_of([Param::Array], Param::Element, |args, _| {
        let array = if let Value::Array(array) = &args[0] { array.clone() } else { Default::default() };
        Ok((0..array.elements.len()).map(move |position| Ok(array.elements[position].clone())))
    });
    functions.set_returning("unnest", "A row for each element.").overload(unnest.sized(SetSize::Elements));
}

/// `ARRAY[…]` of one or more items of one type. Items that are arrays become a dimension of the result.
pub fn array_constructor(items: Vec<Expr>, env: &Environment) -> Result<Expr> {
    let ty = items[0].ty().clone();

    let (form, ty) = match ty {
        SqlType::Array(_) => (rowwise(|items: Rest| stack(&items.values())), ty),
        _ => (rowwise(|items: Rest| Array::list(items.values())), SqlType::array(ty)),
    };
    form.bind(Call { name: "array", args: items, ty, env })
}

/// `value comparison ANY (array)`, where the value is of the elements' type.
pub fn compare_any(value: Expr, comparison: Comparison, array: Expr, env: &Environment) -> Result<Expr> {
    let test = rowwise(move |value: Option<Value>, array: &Array| {
        let holds =
            |element: &Value| Some(comparison.holds(value.as_ref()?.cmp(element))).filter(|_| !element.is_null());
        let mut results = array.elements.iter().map(holds);
        if results.clone().any(|result| result == Some(true)) {
            Some(true)
        } else {
            results.all(|result| result.is_some()).then_some(false)
        }
    });
    let test = test.shortcut_with(move |_, args, _| list_kernels::compare_any(comparison, args));
    test.bind(Call { name: &format!("{} ANY", comparison.symbol()), args: vec![value, array], ty: SqlType::Bool, env })
}

/// Makes arrays of equal dimensions the rows of a new one.
pub fn stack(items: &[Value]) -> Result<Array> {
    fn dimensions(item: &Value) -> &[Dimension] {
        item.as_array().map_or(&[], |array| &array.dimensions)
    }
    let inner = items.first().map_or(&[][..], dimensions);
    if items.iter().any(|item| dimensions(item) != inner) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "multidimensional arrays must have array expressions with matching dimensions");
    }
    if inner.is_empty() {
        return Ok(Array::default());
    }
    Array::check_dimensions(inner.len() + 1)?;
    Ok(Array {
        elements: items.iter().filter_map(Value::as_array).flat_map(|array| array.elements.iter().cloned()).collect(),
        dimensions: [&[Dimension { length: items.len(), lower_bound: 1 }], inner].concat(),
    })
}

fn element(array: &Array, Rest(subscripts): Rest) -> Option<Value> {
    if subscripts.len() != array.dimensions.len() {
        return None;
    }
    let position = array.dimensions.iter().zip(&subscripts).try_fold(0, |position, (dimension, subscript)| {
        let offset = usize::try_from(subscript.value.as_int()? - i128::from(dimension.lower_bound)).ok()?;
        (offset < dimension.length).then_some(position * dimension.length + offset)
    })?;
    Some(array.elements[position].clone())
}

fn slice(array: &Array, Rest(bounds): Rest) -> Option<Array> {
    let bounds = bounds.iter().map(|bound| bound.value.as_int()).collect::<Option<Vec<_>>>()?;
    if bounds.len() > array.dimensions.len() * 2 {
        return Some(Array::default());
    }
    let (mut positions, mut dimensions) = (vec![0], Vec::new());
    for (number, dimension) in array.dimensions.iter().enumerate() {
        let offset =
            |bound: i128| (bound - i128::from(dimension.lower_bound)).clamp(0, dimension.length as i128) as usize;
        let kept = bounds
            .get(number * 2..number * 2 + 2)
            .map_or(0..dimension.length, |pair| offset(pair[0])..offset(pair[1] + 1));
        positions = positions
            .iter()
            .flat_map(|outer| kept.clone().map(move |inner| outer * dimension.length + inner))
            .collect();
        dimensions.push(Dimension { length: kept.len(), lower_bound: 1 });
    }
    let elements: Vec<_> = positions.iter().map(|&position| array.elements[position].clone()).collect();
    Some(if elements.is_empty() { Array::default() } else { Array { elements, dimensions } })
}

fn concatenate(a: Option<&Array>, b: Option<&Array>) -> Result<Option<Array>> {
    let filled = |array: &&Array| !array.elements.is_empty();
    let (Some(a), Some(b)) = (a.filter(filled), b.filter(filled)) else {
        return Ok(a.filter(filled).or(b).or(a).cloned());
    };
    let (outer, other) = if a.dimensions.len() >= b.dimensions.len() { (a, b) } else { (b, a) };
    let mut dimensions = outer.dimensions.clone();
    dimensions[0].length += if dimensions[1..] == other.dimensions {
        1
    } else if dimensions[1..] == other.dimensions[1..] {
        other.dimensions[0].length
    } else {
        return Err(error!(ARRAY_SUBSCRIPT_ERROR, "cannot concatenate incompatible arrays"));
    };
    Ok(Some(Array { elements: [&a.elements[..], &b.elements].concat(), dimensions }))
}

fn append(array: Option<&Array>, element: Option<Value>) -> Result<Array> {
    insert(array, element, array.map_or(0, |array| array.elements.len()))
}

fn prepend(element: Option<Value>, array: Option<&Array>) -> Result<Array> {
    insert(array, element, 0)
}

fn insert(array: Option<&Array>, element: Option<Value>, position: usize) -> Result<Array> {
    let mut array = array.cloned().unwrap_or_default();
    array.elements.insert(position, element.unwrap_or_default());
    match &mut array.dimensions[..] {
        [] => return Ok(Array::list(array.elements)),
        [only] => only.length += 1,
        _ => bail!(DATA_EXCEPTION, "argument must be empty or one-dimensional array"),
    }
    Ok(array)
}
