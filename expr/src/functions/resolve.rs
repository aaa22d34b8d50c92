//! Chooses an overload by PostgreSQL's procedure, and casts the arguments to it.

use super::call::Call;
use super::overload::{Binder, Overload};
use super::registry::Registry;
use super::signature::Param;
use crate::cast::{CastContext, Scales, cast, coerce, common_type, context_needed};
use crate::{Category, Environment, Error, Expr, Reg, Result, SqlType, Value, error};

impl Registry {
    pub(super) fn choose(&self, name: &str, args: &[Expr]) -> Result<&Overload> {
        let types: Vec<SqlType> = args.iter().map(|arg| arg.ty().unmodified()).collect();
        let overloads = self.get(name).map_or(&[][..], |entry| &entry.overloads);
        let mut is_ambiguous = false;
        for is_standard in [true, false] {
            let tier = overloads.iter().filter(|overload| overload.is_standard() == is_standard);
            match candidates(tier, &types, is_operator(name))[..] {
                [only] => return Ok(only),
                ref others => is_ambiguous |= !others.is_empty(),
            }
        }
        Err(mismatch(name, &types, !is_ambiguous))
    }

    /// If PostgreSQL has an overload for the call: how many of the arguments have just its parameters' types.
    pub fn exact_matches(&self, name: &str, args: &[Expr]) -> Option<usize> {
        let overload = self.choose(name, args).ok().filter(|overload| overload.is_standard())?;
        Some((0..args.len()).filter(|&at| exact_type(overload, at) == Some(&args[at].ty().unmodified())).count())
    }

    pub(super) fn resolve<'a>(
        &self,
        name: &'a str,
        mut args: Vec<Expr>,
        env: &'a Environment,
    ) -> Result<(&Binder, Call<'a>)> {
        let overload = self.choose(name, &args)?;
        args.extend((args.len()..overload.params.len()).filter_map(|position| default(overload, position)));
        let element = element_type(overload, &args)?;
        let range = range_type(overload, args.iter().map(Expr::ty)).cloned();
        let declared = |param: &Param| match param {
            Param::Exact(ty) => ty.clone(),
            Param::Array => SqlType::array(element.clone()),
            Param::Range if let Some(range) = &range => range.clone(),
            _ => element.clone(),
        };
        let convert = |(position, arg): (usize, Expr)| match param(overload, position) {
            Param::Exact(ty) => coerce(arg, ty, CastContext::Implicit, env),
            Param::Uncast => Ok(arg),
            Param::Any | Param::NonArray if *arg.ty() == SqlType::Unknown => {
                cast(arg, &SqlType::Text, CastContext::Implicit, env)
            }
            Param::Any | Param::NonArray => Ok(arg),
            polymorphic => cast(arg, &declared(polymorphic), CastContext::Implicit, env),
        };
        let args = args.into_iter().enumerate().map(convert).collect::<Result<Vec<_>>>()?;
        let ty = match (&overload.result, &overload.params[..]) {
            // Only the catalog has vectors.
            (Param::Array, [Param::NonArray]) if *args[0].ty() == SqlType::Reg(Reg::VectorItem) => {
                SqlType::array(SqlType::Oid)
            }
            (Param::Array, [Param::NonArray]) => SqlType::array(args[0].ty().clone()),
            (result, _) => declared(result),
        };
        Ok((&overload.binder, Call { name, args, ty, env }))
    }

    pub(super) fn arrange(&self, name: &str, positional: Vec<Expr>, named: &[(&str, Expr)]) -> Result<Vec<Expr>> {
        let arranged = |overload: &Overload| {
            let rest = overload
                .names
                .get(positional.len()..)
                .filter(|rest| named.iter().all(|(name, _)| rest.contains(name)))?;
            let given = |wanted: &&str| named.iter().find(|(name, _)| name == wanted).map(|(_, arg)| arg.clone());
            let rest = rest
                .iter()
                .zip(positional.len()..)
                .map(|(name, position)| given(name).or_else(|| default(overload, position)));
            positional.iter().cloned().map(Some).chain(rest).collect()
        };
        self.get(name).and_then(|entry| entry.overloads.iter().find_map(arranged)).ok_or_else(|| {
            let types = positional.iter().map(|arg| arg.ty().to_string());
            let types: Vec<_> =
                types.chain(named.iter().map(|(name, arg)| format!("{name} => {}", arg.ty()))).collect();
            error!(UNDEFINED_FUNCTION, "function {name}({}) does not exist", types.join(", "))
        })
    }
}

fn default(overload: &Overload, position: usize) -> Option<Expr> {
    let text = overload.defaults.get((position + overload.defaults.len()).checked_sub(overload.params.len())?)?;
    Some(Expr::literal(Value::text(text), SqlType::Unknown))
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_alphanumeric() || first == '_')
}

fn param(overload: &Overload, position: usize) -> &Param {
    &overload.params[position.min(overload.params.len() - 1)]
}

/// The type that the polymorphic parameters agree on.
fn element_type(overload: &Overload, args: &[Expr]) -> Result<SqlType> {
    if let Some(subtype) = range_type(overload, args.iter().map(Expr::ty)).and_then(SqlType::subtype) {
        return Ok(subtype.ty().clone());
    }
    let types: Vec<_> = args.iter().map(|arg| arg.ty().clone()).collect();
    let known: Vec<_> = element_types(overload, &types).collect();
    if overload.params.contains(&Param::Array)
        && !overload.params.contains(&Param::Element)
        && known.iter().all(|ty| **ty == SqlType::Unknown)
    {
        return Err(error!(DATATYPE_MISMATCH, "could not determine polymorphic type because input has type unknown"));
    }
    let common = common_type(known.iter().copied(), "argument", Scales::Kept)?;
    // A quoted literal isn't bound by the others' modifiers.
    Ok(if known.contains(&&SqlType::Unknown) { common.unmodified() } else { common })
}

fn element_types<'a>(overload: &'a Overload, types: &'a [SqlType]) -> impl Iterator<Item = &'a SqlType> {
    types.iter().enumerate().filter_map(|(position, ty)| match param(overload, position) {
        Param::Element => Some(ty),
        Param::Array => Some(ty.element().unwrap_or(ty)),
        _ => None,
    })
}

/// The first range among the arguments of an overload's `Range` parameters.
fn range_type<'a>(overload: &Overload, types: impl IntoIterator<Item = &'a SqlType>) -> Option<&'a SqlType> {
    let mut pairs = overload.params.iter().zip(types);
    pairs.find(|(param, ty)| **param == Param::Range && ty.subtype().is_some()).map(|(_, ty)| ty)
}

fn accepts(overload: &Overload, types: &[SqlType]) -> bool {
    let range = range_type(overload, types);
    let fits = |(position, ty): (usize, &SqlType)| match param(overload, position) {
        Param::Exact(wanted) => context_needed(ty, wanted) == Some(CastContext::Implicit),
        Param::Array => matches!(ty, SqlType::Array(_) | SqlType::Unknown),
        Param::NonArray => ty.element().is_none(),
        Param::Range => range.is_some_and(|range| ty == range || *ty == SqlType::Unknown),
        Param::Element if let Some(SqlType::Range(subtype)) = range => ty == subtype.ty() || *ty == SqlType::Unknown,
        Param::Element => ty.element().is_none() || !overload.params.contains(&Param::Array),
        Param::Any | Param::Uncast => true,
    };
    types.len() + overload.defaults.len() >= overload.params.len()
        && (overload.variadic || types.len() <= overload.params.len())
        && types.iter().enumerate().all(fits)
        && common_type(element_types(overload, types), "", Scales::Kept).is_ok()
}

fn exact_type(overload: &Overload, position: usize) -> Option<&SqlType> {
    if let Param::Exact(ty) = param(overload, position) { Some(ty) } else { None }
}

fn category(overload: &Overload, position: usize) -> Category {
    exact_type(overload, position).map_or(Category::Pseudo, SqlType::category)
}

fn keep_best(candidates: &mut Vec<&Overload>, score: impl Fn(&Overload) -> usize) {
    let best = candidates.iter().map(|candidate| score(candidate)).max();
    candidates.retain(|candidate| Some(score(candidate)) == best);
}

/// The overloads that are left when every tie-breaker has been tried.
fn candidates<'a>(
    overloads: impl Iterator<Item = &'a Overload>,
    types: &[SqlType],
    operator: bool,
) -> Vec<&'a Overload> {
    let mut candidates: Vec<_> = overloads.filter(|overload| accepts(overload, types)).collect();
    let (unknown, known): (Vec<usize>, Vec<usize>) = (0..types.len()).partition(|&at| types[at] == SqlType::Unknown);
    if let (true, &[_], &[typed]) = (operator, &unknown[..], &known[..])
        && let Some(&same) = candidates.iter().find(|each| (0..2).all(|at| exact_type(each, at) == Some(&types[typed])))
    {
        return vec![same];
    }
    let count = |overload: &Overload, test: &dyn Fn(&SqlType, &SqlType) -> bool| {
        known.iter().filter(|&&at| exact_type(overload, at).is_some_and(|wanted| test(wanted, &types[at]))).count()
    };
    keep_best(&mut candidates, |each| count(each, &|wanted, given| wanted == given));
    keep_best(&mut candidates, |each| {
        count(each, &|wanted, given| wanted == given || wanted.is_preferred() && wanted.category() == given.category())
    });
    if candidates.len() > 1 && !unknown.is_empty() {
        narrow_by_category(&mut candidates, &unknown);
    }
    if let Some(&first) = known.first()
        && known.iter().all(|&at| types[at] == types[first])
    {
        let assumed = vec![types[first].clone(); types.len()];
        keep_best(&mut candidates, |each| accepts(each, &assumed).into());
    }
    candidates
}

/// Takes each quoted literal for a string if some candidate does, or else for what all of them take it.
fn narrow_by_category(candidates: &mut Vec<&Overload>, unknown: &[usize]) {
    let mut wanted = Vec::new();
    for &at in unknown {
        let is_string = candidates.iter().any(|each| category(each, at) == Category::String);
        let chosen = if is_string { Category::String } else { category(candidates[0], at) };
        if !is_string && candidates.iter().any(|each| category(each, at) != chosen) {
            return;
        }
        let preferred =
            |each: &Overload| category(each, at) == chosen && exact_type(each, at).is_some_and(SqlType::is_preferred);
        wanted.push((at, chosen, candidates.iter().any(|each| preferred(each))));
    }
    keep_best(candidates, |each| {
        let suits = |&(at, chosen, preferred): &(usize, Category, bool)| {
            category(each, at) == chosen && (!preferred || exact_type(each, at).is_some_and(SqlType::is_preferred))
        };
        wanted.iter().all(suits).into()
    });
}

/// Whether PostgreSQL has such an overload of a name that Veer knows.
fn is_lacking(name: &str, types: &[SqlType]) -> bool {
    use SqlType::*;
    matches!(
        (name, types),
        ("uuidv7", [Interval | Unknown])
            | ("length", [Bytea | Unknown, _])
            | ("parse_ident", [_, Bool | Unknown])
            | ("pg_terminate_backend", [_, Int4 | Int8])
            | ("json_populate_record" | "json_populate_recordset", [_, _, Bool])
            | ("@@", [Text | Varchar(_), Text | Varchar(_) | Unknown])
            | ("~<~" | "~<=~" | "~>=~" | "~>~", [Record(_), Record(_)])
    )
}

fn mismatch(name: &str, types: &[SqlType], none: bool) -> Error {
    let names: Vec<_> = types.iter().map(SqlType::to_string).collect();
    if is_lacking(name, types) {
        return Error::unsupported(format_args!("{name} of {}", names.join(" and ")));
    }
    let (what, problem) = (
        if is_operator(name) { "operator" } else { "function" },
        if none { "does not exist" } else { "is not unique" },
    );
    let message = match (is_operator(name), &names[..]) {
        (true, [left, right]) => format!("operator {problem}: {left} {name} {right}"),
        (true, _) => format!("operator {problem}: {name} {}", names.join(" ")),
        (false, _) => format!("function {name}({}) {problem}", names.join(", ")),
    };
    let (error, hint) = match none {
        true => {
            (error!(UNDEFINED_FUNCTION, "{message}"), format!("No {what} matches the given name and argument types."))
        }
        false => (error!(AMBIGUOUS_FUNCTION, "{message}"), format!("Could not choose a best candidate {what}.")),
    };
    error.with_hint(format!("{hint} You might need to add explicit type casts."))
}
