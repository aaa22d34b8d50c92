//! One call of any function, operator or cast, on the awkward values of `sql-tests/generated/arguments.txt`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use veer_expr::functions::{Entry, Kind, Overload, Param, registry};
use veer_expr::{SqlType, Subtype};

use super::Choices;

/// By type, or by a function's name for the texts that mean something to it.
static VALUES: LazyLock<BTreeMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let mut values: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (keys, list) in super::lines_of("arguments.txt").map(|line| line.split_once(": ").unwrap()) {
        keys.split(", ").for_each(|key| values.entry(key).or_default().extend(list.split(" ¦ ")));
    }
    values
});

static OVERLOADS: LazyLock<Vec<(&Entry, &Overload)>> = LazyLock::new(|| {
    let is_excluded = |name: &str| VALUES["excluded"].iter().any(|prefix| name.starts_with(prefix));
    let entries = registry().entries().filter(|entry| entry.kind != Kind::Internal && !is_excluded(entry.name));
    let all = entries.flat_map(|entry| entry.overloads.iter().map(move |overload| (entry, overload)));
    let has_values = |param: &Param| !matches!(param, Param::Exact(ty) if !VALUES.contains_key(&*ty.to_string()));
    all.filter(|(_, overload)| !overload.params.is_empty() && overload.params.iter().all(has_values)).collect()
});

pub struct Call {
    /// That of the function, or the cast's type.
    pub name: &'static str,
    /// With constants, which the planner folds, with columns, and with some of each.
    pub queries: [String; 3],
}

pub fn random_call(choices: &mut Choices) -> Call {
    let (entry, overload) = choices.pick(&OVERLOADS);
    let (element, is_cast) = (choices.pick(&VALUES["elements"]), choices.chance(12));
    let mut params = overload.params.clone();
    params.truncate(params.len() - choices.below(overload.defaults.len() + 1));
    if overload.variadic {
        params.extend(vec![params[params.len() - 1].clone(); choices.below(4)]);
    }
    if is_cast {
        params = vec![Param::Any];
    }
    let subtype = params.contains(&Param::Range).then(|| choices.pick(&Subtype::ALL));
    let mut literal = |param: &Param| {
        let ty = match param {
            Param::Exact(ty) => ty.to_string(),
            Param::Element => subtype.map_or(element.to_owned(), |subtype| subtype.ty().to_string()),
            Param::Range => SqlType::Range(subtype.unwrap()).to_string(),
            Param::Array => format!("{element}[]"),
            Param::NonArray => choices.pick(&VALUES["elements"]).to_owned(),
            Param::Any | Param::Uncast => choices.pick(&VALUES["types"]).to_owned(),
        };
        let meaningful = VALUES
            .get(if matches!(overload.result, Param::Exact(SqlType::Range(_))) { "brackets" } else { entry.name })
            .filter(|_| ty == "text" && !is_cast && choices.chance(65));
        let value = choices.pick(meaningful.unwrap_or(&VALUES[&*ty]));
        let ty = match &*ty {
            "numeric" => decimal_type(value, choices),
            "bit" => "\"bit\"".to_owned(),
            _ => ty.replace("character", "bpchar"),
        };
        if choices.chance(4) { format!("NULL::{ty}") } else { format!("'{}'::{ty}", value.replace('\'', "''")) }
    };
    let literals: Vec<String> = params.iter().map(&mut literal).collect();
    let target = is_cast.then(|| choices.pick(&[&VALUES["types"][..], &VALUES["cast targets"]].concat()));
    let call = |args: &[String]| match (target, args) {
        (Some(target), [value]) => format!("({value})::{target}"),
        (_, [operand]) if is_operator(entry) => format!("{} ({operand})", entry.name),
        (_, [left, right]) if is_operator(entry) => format!("({left}) {} ({right})", entry.name),
        (_, [direct @ .., last]) if entry.kind == Kind::OrderedSet => {
            format!("\"{}\"({}) WITHIN GROUP (ORDER BY {last})", entry.name, literals[..direct.len()].join(", "))
        }
        _ => format!("pg_catalog.\"{}\"({})", entry.name, args.join(", ")),
    };
    let (names, row) = (Vec::from_iter((0..literals.len()).map(|at| format!("a{at}"))), literals.join(", "));
    let from = format!("FROM (VALUES ({row}), ({row}), ({row})) args({}) LIMIT 20", names.join(", "));
    let mixed =
        Vec::from_iter(names.iter().zip(&literals).map(|(name, literal)| choices.pick(&[name, literal]).clone()));
    let queries = [&literals, &names, &mixed].map(|args| format!("SELECT {} AS result {from}", call(args)));
    Call { name: target.unwrap_or(entry.name), queries }
}

fn is_operator(entry: &Entry) -> bool {
    !entry.name.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// Often one with a fixed scale, which Veer computes in another way.
fn decimal_type(value: &str, choices: &mut Choices) -> String {
    let is_plain = value.len() <= 18 && value.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    let scale = value.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if is_plain && choices.chance(60) {
        format!("numeric({},{scale})", choices.pick(&[18, 30]))
    } else {
        "numeric".into()
    }
}
