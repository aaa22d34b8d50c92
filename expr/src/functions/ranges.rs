//! Functions of ranges.

use super::Registry;
use super::adapter::{Fold, Typed, fold, rowwise};
use crate::{Bound, Numeric, Range, Result, SqlType, Subtype, Value, bail};

type Test = fn(&Range, &Range) -> bool;

/// Each operator with the name of its function.
const TESTS: [([&str; 2], &str, Test); 8] = [
    (["@>", "range_contains"], "Whether the first contains the second.", Range::contains),
    (["<@", "range_contained_by"], "Whether the second contains the first.", |a, b| b.contains(a)),
    (["&&", "range_overlaps"], "Whether they share a value.", Range::overlaps),
    (["<<", "range_before"], "Whether the first ends before the second starts.", Range::is_before),
    ([">>", "range_after"], "Whether the first starts after the second ends.", |a, b| b.is_before(a)),
    (["&<", "range_overleft"], "Whether the first ends no later than the second.", Range::ends_no_later),
    (["&>", "range_overright"], "Whether the first starts no earlier than the second.", |a, b| b.starts_no_later(a)),
    (["-|-", "range_adjacent"], "Whether one starts just where the other ends.", Range::is_adjacent),
];

pub fn register(functions: &mut Registry) {
    for subtype in Subtype::ALL {
        register_constructor(functions, subtype);
    }
    register_operators(functions);
    functions
        .scalar("lower", "The lower bound, or NULL if there is none.")
        .overload(rowwise(|range: &Range| range.lower().and_then(Bound::value).cloned()));
    functions
        .scalar("upper", "The upper bound, or NULL if there is none.")
        .overload(rowwise(|range: &Range| range.upper().and_then(Bound::value).cloned()));
    type Property = fn(&Range) -> bool;
    let properties: [(&str, &str, Property); 5] = [
        ("isempty", "Whether it has no value.", |range| *range == Range::Empty),
        ("lower_inc", "Whether it includes its lower bound.", Range::includes_lower),
        ("upper_inc", "Whether it includes its upper bound.", Range::includes_upper),
        ("lower_inf", "Whether it is unbounded below.", |range| range.lower() == Some(&Bound::BeforeAll)),
        ("upper_inf", "Whether it is unbounded above.", |range| range.upper() == Some(&Bound::AfterAll)),
    ];
    for (name, description, property) in properties {
        functions.scalar(name, description).overload(rowwise(property).linear());
    }
    functions.scalar("range_merge", "The smallest range that contains both.").overload(rowwise(Range::hull));
    functions
        .aggregate("range_intersect_agg", "What all ranges share.")
        .overload(fold(|shared: Intersection, _| shared.0));
}

fn register_constructor(functions: &mut Registry, subtype: Subtype) {
    let (ty, bound) = (SqlType::Range(subtype), subtype.ty());
    let of_bounds =
        rowwise(move |lower: Option<Typed>, upper: Option<Typed>| construct(lower, upper, Some("[)"), subtype));
    let with_brackets = rowwise(move |lower: Option<Typed>, upper: Option<Typed>, brackets: Option<&str>| {
        construct(lower, upper, brackets, subtype)
    });
    functions
        .scalar(ty.catalog_name(), "A range. A NULL is no bound, and the brackets are `[)` unless they are given.")
        .overload(of_bounds.takes([bound.clone(), bound.clone()]).returns(ty.clone()))
        .overload(with_brackets.takes([bound.clone(), bound.clone(), SqlType::Text]).returns(ty));
}

fn register_operators(functions: &mut Registry) {
    for (names, description, test) in TESTS {
        for name in names {
            functions.scalar(name, description).overload(rowwise(test).linear());
        }
    }
    let contains = || rowwise(Range::contains_value).linear();
    let is_contained = || rowwise(|value: Value, range: &Range| range.contains_value(value)).linear();
    functions.more("@>").overload(contains());
    functions.more("<@").overload(is_contained());
    functions.scalar("range_contains_elem", "Whether the range contains the value.").overload(contains());
    functions.scalar("elem_contained_by_range", "Whether the value lies in the range.").overload(is_contained());
    for name in ["+", "range_union"] {
        functions.scalar(name, "The union, which must have no gap.").overload(rowwise(Range::union));
    }
    for name in ["-", "range_minus"] {
        functions.scalar(name, "The difference, which must be in one piece.").overload(rowwise(Range::difference));
    }
    for name in ["*", "range_intersect"] {
        functions.scalar(name, "What two ranges share.").overload(rowwise(Range::intersection));
    }
}

fn construct(lower: Option<Typed>, upper: Option<Typed>, brackets: Option<&str>, subtype: Subtype) -> Result<Range> {
    let brackets = match brackets {
        Some(brackets @ ("[)" | "[]" | "(]" | "()")) => brackets,
        Some(_) => bail!(SYNTAX_ERROR, "the brackets of a range must be \"[)\", \"[]\", \"(]\" or \"()\""),
        None => bail!(DATA_EXCEPTION, "the brackets of a range must not be null"),
    };
    let value = |bound: Option<Typed>| match bound {
        Some(Typed { value: Value::Int(units), ty: &SqlType::Decimal { scale, .. } }) => {
            Numeric::new(units, scale.into()).into()
        }
        Some(Typed { value, .. }) => value,
        None => Value::Null,
    };
    let lower = Bound::lower(value(lower), brackets.starts_with('['));
    Range::new(lower, Bound::upper(value(upper), brackets.ends_with(']')), subtype)
}

#[derive(Default)]
struct Intersection(Option<Range>);

impl Fold for Intersection {
    type Input = &'static Range;
    type Partial = Value;

    fn add(&mut self, range: &Range) -> Result<()> {
        self.0 = Some(self.0.as_ref().map_or_else(|| range.clone(), |shared| shared.intersection(range)));
        Ok(())
    }

    fn merge(&mut self, partial: Value) -> Result<()> {
        partial.as_range().map_or(Ok(()), |range| self.add(range))
    }

    fn into_partial(self) -> Value {
        self.0.map_or(Value::Null, Value::from)
    }
}
