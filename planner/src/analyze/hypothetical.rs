//! `rank(value) WITHIN GROUP (ORDER BY key)` and its kin, which come down to counts of the rows that sort before one.

use veer_expr::cast::{Scales, common_type};
use veer_expr::{Comparison, Derivation, Error, Expr, Result, SqlType, aggregate, bail};

use super::Analyzer;
use super::calls::Call;
use super::scope::Clause;
use crate::plan::{AggregateCall, SortKey};

/// Each doubles the counts.
const MOST_VARYING: usize = 6;

struct Rows<'n> {
    function: &'n str,
    keys: Vec<(SortKey, Derivation)>,
    filter: Expr,
}

impl<'a> Analyzer<'a> {
    pub fn hypothetical_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let values = self.arguments(call)?;
        let (mut keys, filter) = self.in_clause(Clause::AggregateArgument, |this| {
            Ok((this.collating_apart(|this| this.written_keys(call.within_group))?, this.aggregate_filter(call)?))
        })?;
        if !matches!(call.name, "rank" | "dense_rank" | "percent_rank" | "cume_dist") || values.len() != keys.len() {
            bail!(UNDEFINED_FUNCTION, "function {} with these arguments and WITHIN GROUP does not exist", call.name);
        } else if self.holds_aggregate(&self.reach(&values), self.levels.len() - 1) {
            bail!(GROUPING_ERROR, "aggregate function calls cannot be nested");
        }
        for ((key, collation), value) in keys.iter_mut().zip(&values) {
            *collation = collation.merged(self.operands_collation.unwrap_or_default().of_result(key.expr.ty()))?;
            common_type([key.expr.ty(), value.ty()], "WITHIN GROUP", Scales::Kept)?;
        }
        let varying = self.own_varying(&values);
        if varying.len() > MOST_VARYING {
            return Err(Error::unsupported(format!("{} of over {MOST_VARYING} columns", call.name)));
        }
        self.for_group(&Rows { function: call.name, keys, filter }, &values, &varying)
    }

    /// The values are read for each row, but stand for the group's. In a grouping set that lacks one of the `varying`, that is NULL.
    fn for_group(&mut self, rows: &Rows, values: &[Expr], varying: &[Expr]) -> Result<Expr> {
        let Some((first, others)) = varying.split_first() else { return self.place_among(rows, values) };
        let without = |value: &Expr| value.replace(&mut |part| (part == first).then(|| Expr::null(part.ty().clone())));
        let absent = self.for_group(rows, &Vec::from_iter(values.iter().map(without)), others)?;
        Ok(Expr::case([(first.clone().null_test(), absent)], self.for_group(rows, values, others)?))
    }

    fn place_among(&mut self, Rows { function, keys, filter }: &Rows, values: &[Expr]) -> Result<Expr> {
        // Only `cume_dist` counts the rows that tie with the new one.
        let mut before = Expr::boolean(*function == "cume_dist");
        for ((key, collation), value) in keys.iter().zip(values).rev() {
            let compare = |comparison| self.compare_under(key.expr.clone(), comparison, value.clone(), *collation);
            let (own, new) = (key.expr.clone(), self.typed(value.clone())?);
            let (null, other) = if key.order.nulls_first { (own, new) } else { (new, own) };
            before = Expr::or([
                compare(if key.order.descending { Comparison::Gt } else { Comparison::Lt })?,
                Expr::and([null.null_test(), other.null_test().negated()]),
                Expr::and([compare(Comparison::NotDistinct)?, before]),
            ]);
        }
        let keys = || keys.iter().map(|(key, _)| &key.expr);
        let (reached, distinct) = (self.reach(keys().chain([filter])), *function == "dense_rank");
        let row = distinct.then(|| self.anonymous_record(keys().cloned().collect())).transpose()?;
        let count = |args, filter| AggregateCall { distinct, filter, ..AggregateCall::new(aggregate::count(), args) };
        let earlier =
            self.register_aggregate(count(row.into_iter().collect(), Expr::and([filter.clone(), before])), &reached)?;
        let next = |this: &Self, count: Expr| this.function("+", vec![count, Expr::int8(1)]);
        if matches!(*function, "rank" | "dense_rank") {
            return next(self, earlier);
        }
        let all = self.register_aggregate(count(Vec::new(), filter.clone()), &reached)?;
        let (part, whole) = match *function {
            "cume_dist" => (next(self, earlier)?, next(self, all)?),
            _ => (earlier, self.function("greatest", vec![all, Expr::int8(1)])?),
        };
        self.function("/", vec![self.implicit(part, &SqlType::Float8)?, whole])
    }
}
