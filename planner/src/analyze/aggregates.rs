//! Calls of aggregates and of `grouping()`.

use veer_expr::aggregate::{AggregateFunction, Statistic};
use veer_expr::cast::comparison_key;
use veer_expr::functions::{self, Kind};
use veer_expr::{Attribute, AttributeSet, Error, Expr, Op, Result, SortOrder, SqlType, bail, with_stack};

use super::Analyzer;
use super::calls::{Call, kind_of};
use super::json::builder_for;
use super::scope::Clause;
use crate::plan::{AggregateCall, SortKey};

/// The result is an `int4` with a bit for each.
const MAX_GROUPING_ARGUMENTS: usize = 31;

/// Whether it is NULL if any of its columns is.
fn follows_null(expr: &Expr) -> bool {
    match expr.op() {
        Op::Call(function) if !function.properties.strict => false,
        Op::Call(_) | Op::Cast(_) => expr.args().iter().all(|arg| with_stack(|| follows_null(arg))),
        _ => expr.args().is_empty(),
    }
}

impl<'a> Analyzer<'a> {
    pub fn aggregate_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let name = call.name;
        match (kind_of(name) == Some(Kind::OrderedSet), call.within_group.is_empty()) {
            (true, true) => bail!(WRONG_OBJECT_TYPE, "WITHIN GROUP is required for ordered-set aggregate {name}"),
            (false, false) => {
                bail!(WRONG_OBJECT_TYPE, "{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP")
            }
            (true, false) if call.distinct || !call.order.is_empty() => {
                bail!(SYNTAX_ERROR, "cannot use DISTINCT or ORDER BY with WITHIN GROUP")
            }
            _ => {}
        }
        let (mut args, written, mut filter) = self.in_clause(Clause::AggregateArgument, |this| {
            // The keys of WITHIN GROUP are operands.
            let order = if call.order.is_empty() {
                this.written_keys(call.within_group)?
            } else {
                this.collating_apart(|this| this.written_keys(call.order))?
            };
            Ok((this.arguments(call)?, order, this.aggregate_filter(call)?))
        })?;
        let direct = if call.within_group.is_empty() { Vec::new() } else { args.clone() };
        args.extend(written.iter().take(call.within_group.len()).map(|(key, _)| key.expr.clone()));
        let mut order = written.iter().map(|key| self.collated_key(key.clone())).collect::<Result<Vec<_>>>()?;
        if call.distinct {
            let compared = args.iter().map(|arg| comparison_key(arg.clone(), self.env)).collect::<Result<Vec<_>>>()?;
            if written.iter().any(|(key, _)| !compared.contains(&key.expr)) {
                bail!(
                    INVALID_COLUMN_REFERENCE,
                    "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
                );
            }
            // The values come sorted, even without ORDER BY.
            let collation = self.operands_collation.unwrap_or_default();
            if let Some(first) = compared.first().filter(|_| order.is_empty())
                && let Ok(key) = self.collated(first.clone(), collation)
                && key != *first
            {
                order.push(SortKey { expr: key, order: SortOrder::default() });
            }
        }
        let keyed = self.collate_arguments(name, &mut args)?;
        // An aggregate would compute its arguments a batch at a time.
        for arg in args.iter_mut().filter(|arg| arg.has_effect() && !filter.is_volatile()) {
            *arg = self.once(Expr::case([(filter.clone(), arg.clone())], Expr::null(arg.ty().clone())));
        }
        let (mut function, args) = self.aggregate_function(call, args)?;
        if call.ignores_nulls {
            filter = self.without_nulls(name, filter, &args)?;
        }
        // `median` and its kin sort for themselves, but the executor does that better.
        if matches!(function.properties.statistic, Some(Statistic::Percentile(_))) && call.within_group.is_empty() {
            order.clear();
            match call.distinct || args[1].is_volatile() {
                true => function.properties.statistic = None,
                false => order.push(SortKey { expr: args[1].clone(), order: SortOrder::default() }),
            }
        }
        let reached = self.reach(args.iter().chain(order.iter().map(|key| &key.expr)).chain([&filter]));
        if name == "sum"
            && !(call.distinct || args[0].is_volatile() || filter.is_volatile())
            && let Some((dividend, divisor)) = functions::exact_quotient(&args[0])
        {
            let mut operands = Vec::new();
            for (name, arg) in
                [("sum", dividend.clone()), ("min", functions::dividend_size(dividend.clone(), self.env)?)]
            {
                let (function, args) = functions::aggregate(name, vec![arg], self.env)?;
                let part = AggregateCall { filter: filter.clone(), ..AggregateCall::new(function, args) };
                operands.push(self.register_aggregate(part, &reached)?);
            }
            return self.function("quotient_of_sum", [operands, vec![divisor.clone()]].concat());
        }
        if !function.properties.order_sensitive {
            order.clear();
        }
        let bound = AggregateCall { function, args, distinct: call.distinct, order, filter };
        let result = self.register_aggregate(bound, &reached)?;
        // A fraction is read for each row, but stands for the group's. In a grouping set that lacks it, that is NULL.
        let varying = self.own_varying(&direct);
        if !varying.is_empty() && !direct.iter().all(follows_null) {
            return Err(Error::unsupported("a fraction that replaces a NULL key of grouping sets"));
        }
        let arms = Vec::from_iter(varying.into_iter().map(|arg| (arg.null_test(), Expr::null(result.ty().clone()))));
        self.uncollated(if arms.is_empty() { result } else { Expr::case(arms, result) }, keyed)
    }

    /// Takes note of direct arguments, and gives the parts of them that a grouping set may make NULL.
    pub fn own_varying(&mut self, direct: &[Expr]) -> Vec<Expr> {
        let is_plain = |arg: &&Expr| arg.attributes().iter().all(|column| !self.deferred.contains_key(column));
        let plain = Vec::from_iter(direct.iter().filter(is_plain).cloned());
        let level = self.level();
        level.direct_arguments.extend(plain);
        let parts = |arg: &Expr| {
            let own = Vec::from_iter(arg.attributes().iter().filter(|it| level.inputs.contains(*it)).map(Expr::from));
            let arg = if let (Op::Cast(_), [operand]) = (arg.op(), arg.args()) { operand } else { arg };
            if !own.is_empty() && follows_null(arg) { vec![arg.clone()] } else { own }
        };
        direct.iter().filter(|_| level.has_grouping_sets).flat_map(parts).collect()
    }

    /// The column for the result of a call that reads `reached`.
    pub fn register_aggregate(&mut self, bound: AggregateCall, reached: &AttributeSet) -> Result<Expr> {
        let depth = self.owning_level(reached, "aggregate functions")?;
        let is_new = !self.levels[depth].repeats_items && bound.expressions().any(Expr::is_volatile);
        let calls = &mut self.levels[depth].aggregates;
        let known = calls.iter().position(|(_, known)| *known == bound && !is_new).unwrap_or_else(|| {
            calls.push(bound.named());
            calls.len() - 1
        });
        Ok((&calls[known].0).into())
    }

    pub fn aggregate_function(&mut self, call: &Call, args: Vec<Expr>) -> Result<(AggregateFunction, Vec<Expr>)> {
        let name = call.json_form.map_or_else(|| call.name.to_owned(), |form| builder_for(form, call.name, &args));
        let bound = functions::aggregate(&name, args, self.env)?;
        if bound.1.is_empty() && !call.star {
            bail!(WRONG_OBJECT_TYPE, "{}(*) must be used to call a parameterless aggregate function", call.name);
        }
        Ok(bound)
    }

    pub fn aggregate_filter(&mut self, call: &Call<'a>) -> Result<Expr> {
        call.filter.map_or(Ok(Expr::boolean(true)), |filter| self.condition(filter, "FILTER"))
    }

    pub fn grouping_call(&mut self, call: &Call<'a>, at: Option<usize>) -> Result<Expr> {
        let args = self.arguments(call)?;
        if args.is_empty() || args.len() > MAX_GROUPING_ARGUMENTS {
            bail!(SYNTAX_ERROR, "GROUPING takes from 1 to {MAX_GROUPING_ARGUMENTS} arguments");
        }
        let depth = self.owning_level(&self.reach(&args), "grouping operations")?;
        let calls = &mut self.levels[depth].groupings;
        let known = calls.iter().position(|(_, known, _)| *known == args).unwrap_or_else(|| {
            calls.push((Attribute::new("grouping", SqlType::Int4), args, at));
            calls.len() - 1
        });
        Ok((&calls[known].0).into())
    }

    /// A call belongs to the innermost block whose columns it reads, and must stand in a clause of it that allows one.
    fn owning_level(&self, reached: &AttributeSet, what: &str) -> Result<usize> {
        let reads =
            |depth: &usize| !self.levels[*depth].inputs.is_disjoint(reached) || self.holds_aggregate(reached, *depth);
        let depth = (0..self.levels.len()).rev().find(reads).unwrap_or(self.levels.len() - 1);
        match self.levels[depth].clause {
            clause if clause == Clause::AggregateArgument || self.holds_aggregate(reached, depth) => {
                bail!(GROUPING_ERROR, "aggregate function calls cannot be nested")
            }
            clause if clause.follows_grouping() => Ok(depth),
            clause => bail!(GROUPING_ERROR, "{what} are not allowed in {}", clause.name()),
        }
    }

    /// Whether any of `columns` is the result of an aggregate of the block at `depth`.
    pub fn holds_aggregate(&self, columns: &AttributeSet, depth: usize) -> bool {
        let level = &self.levels[depth];
        let mut results = level.aggregates.iter().map(|call| &call.0).chain(level.groupings.iter().map(|call| &call.0));
        results.any(|result| columns.contains(result))
    }
}
