//! `rank(value) WITHIN GROUP (ORDER BY key)` and its kin, which come down to counts of the rows that sort before one.

use veer_expr::{Comparison, Expr, Result, SqlType, aggregate, bail};

use super::Analyzer;
use super::calls::Call;
use super::scope::Clause;
use crate::plan::AggregateCall;

impl<'a> Analyzer<'a> {
    pub fn hypothetical_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let values = self.arguments(call)?;
        let (keys, filter) = self.in_clause(Clause::AggregateArgument, |this| {
            Ok((this.sort_keys(call.within_group)?, this.aggregate_filter(call)?))
        })?;
        if !matches!(call.name, "rank" | "dense_rank" | "percent_rank" | "cume_dist") || values.len() != keys.len() {
            bail!(UNDEFINED_FUNCTION, "function {} with these arguments and WITHIN GROUP does not exist", call.name);
        }
        // Only `cume_dist` counts the rows that tie with the new one.
        let mut before = Expr::boolean(call.name == "cume_dist");
        for (key, value) in keys.iter().zip(values).rev() {
            let compare = |comparison| self.compare(key.expr.clone(), comparison, value.clone());
            let (own, new) = (key.expr.clone(), self.typed(value.clone())?);
            let (null, other) = if key.order.nulls_first { (own, new) } else { (new, own) };
            before = Expr::or([
                compare(if key.order.descending { Comparison::Gt } else { Comparison::Lt })?,
                Expr::and([null.null_test(), other.null_test().negated()]),
                Expr::and([compare(Comparison::NotDistinct)?, before]),
            ]);
        }
        let reached = self.reach(keys.iter().map(|key| &key.expr).chain([&filter]));
        let distinct = call.name == "dense_rank";
        let row =
            distinct.then(|| self.anonymous_record(keys.into_iter().map(|key| key.expr).collect())).transpose()?;
        let count = |args, filter| AggregateCall { distinct, filter, ..AggregateCall::new(aggregate::count(), args) };
        let earlier =
            self.register_aggregate(count(row.into_iter().collect(), Expr::and([filter.clone(), before])), &reached)?;
        let next = |this: &Self, count: Expr| this.function("+", vec![count, Expr::int8(1)]);
        if matches!(call.name, "rank" | "dense_rank") {
            return next(self, earlier);
        }
        let all = self.register_aggregate(count(Vec::new(), filter), &reached)?;
        let (part, whole) = match call.name {
            "cume_dist" => (next(self, earlier)?, next(self, all)?),
            _ => (earlier, self.function("greatest", vec![all, Expr::int8(1)])?),
        };
        self.function("/", vec![self.implicit(part, &SqlType::Float8)?, whole])
    }
}
