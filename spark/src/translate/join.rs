//! Joins and filters. A condition that can fail sees only the rows that passed the others, as in Veer.

use veer_expr::{Attribute, Comparison, Expr, next_id};
use veer_planner::Estimator;
use veer_planner::plan::{Join, JoinKind, Node};

use super::relation::Relation;
use super::term::{Term, all, any, case};
use super::{Translated, Translator, is_repeatable};
use crate::connect::messages::{ExprType, JoinType, Subquery, SubqueryType};

/// A fifth of Spark's own threshold, since these bytes are only estimated.
const MOST_BROADCAST_BYTES: f64 = 2e6;

impl Translator<'_> {
    pub fn filter(&mut self, terms: &[Expr], mut rows: Relation) -> Translated<Relation> {
        let (fallible, safe): (Vec<_>, Vec<_>) = terms.iter().partition(|term| term.can_fail());
        if !safe.is_empty() {
            rows = rows.filter(all(self.exprs(safe)?));
        }
        if !fallible.is_empty() {
            rows = rows.filter(in_turn(self.exprs(fallible)?).pinned());
        }
        Ok(rows)
    }

    /// True where `condition` is.
    pub fn condition(&mut self, condition: &Expr) -> Translated<Term> {
        let (fallible, safe): (Vec<_>, Vec<_>) = condition.conjuncts().iter().partition(|term| term.can_fail());
        let terms = [all(self.exprs(safe)?)].into_iter().chain(self.exprs(fallible)?);
        Ok(in_turn(terms.collect()))
    }

    /// Spark takes a join's size for the product of its inputs' sizes, and would shuffle a large table to meet a small
    /// join. A user's hints are left to decide alone.
    pub fn with_broadcast(&mut self, join: &Join, [left, right]: [Relation; 2]) -> [Relation; 2] {
        let sides = [&join.left, &join.right];
        if matches!(join.kind, JoinKind::Full | JoinKind::Mark { .. })
            || sides.iter().any(|side| side.contains(|node| matches!(node, Node::JoinHint(_))))
        {
            return [left, right];
        }
        let bytes = sides.map(|side| self.estimator.rows(side) * Estimator::width(side.columns()));
        let is_small_join = |side: usize| {
            bytes[side] <= MOST_BROADCAST_BYTES.min(bytes[1 - side] / 10.0)
                && sides[side].contains(|node| matches!(node, Node::Join(_)))
        };
        match join.kind {
            _ if is_small_join(1) => [left, right.hint("BROADCAST", Vec::new())],
            JoinKind::Inner if is_small_join(0) => [left.hint("BROADCAST", Vec::new()), right],
            _ => [left, right],
        }
    }

    pub fn join(&mut self, join: &Join, left: Relation, right: Relation) -> Translated<Relation> {
        let kind = match &join.kind {
            JoinKind::Inner => {
                let is_early = |term: &Expr| !term.can_fail() || join.as_equality(term).is_some();
                let (early, late): (Vec<_>, Vec<_>) = join.condition.conjuncts().iter().cloned().partition(is_early);
                let joined = left.join(JoinType::Inner, right, all(self.exprs(&early)?));
                return self.filter(&late, joined);
            }
            JoinKind::Left => JoinType::LeftOuter,
            JoinKind::Full => JoinType::FullOuter,
            JoinKind::First(_) => unreachable!("the rule that makes it is off for Spark"),
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
            JoinKind::Mark { mark, test } => return self.mark_join(join, mark, test, left, right),
        };
        Ok(left.join(kind, right, self.join_condition(join, &join.condition)?))
    }

    /// What can fail repeats the other terms, so that it reads both sides and Spark cannot push it into one.
    fn join_condition(&mut self, join: &Join, condition: &Expr) -> Translated<Term> {
        let is_early = |term: &&Expr| !term.can_fail() || join.as_equality(term).is_some();
        let (early, late): (Vec<_>, Vec<_>) = condition.conjuncts().iter().partition(is_early);
        let early = all(self.exprs(early)?);
        if late.is_empty() {
            return Ok(early);
        }
        Ok(early.op("and", in_turn([early.clone()].into_iter().chain(self.exprs(late)?).collect())))
    }

    /// Spark has this join only as the way in which it runs EXISTS.
    fn mark_join(
        &mut self,
        join: &Join,
        mark: &Attribute,
        test: &Expr,
        left: Relation,
        mut right: Relation,
    ) -> Translated<Relation> {
        let is_two_valued = test.as_bool() == Some(true);
        if !is_two_valued && !is_repeatable(&join.right) {
            right = right.computed_once(&self.names(join.right.columns()));
        }
        let mut subqueries = Vec::new();
        let mut exists = |translator: &mut Translator, test: Expr| {
            let condition = translator.join_condition(join, &Expr::and([join.condition.clone(), test]))?;
            let plan_id = next_id() as i64;
            subqueries.push((plan_id, right.clone().filter(condition)));
            let subquery_type = SubqueryType::Exists.into();
            let subquery = Subquery { plan_id, subquery_type };
            Translated::Ok(Term::new(ExprType::Subquery(subquery), []))
        };
        let mut value = exists(self, test.clone())?;
        if !is_two_valued {
            let unknown = match join.as_equality(test) {
                // Asking whether any comparison is NULL would try every pair of rows.
                Some((own, Comparison::Eq, other)) => any([
                    exists(self, other.clone().null_test())?,
                    all([self.expr(own)?.to("isnull"), exists(self, Expr::boolean(true))?]),
                ]),
                _ => exists(self, test.clone().null_test())?,
            };
            value = case([(value, true.into()), (unknown, Term::null())], false.into());
        }
        let outputs = self.columns(join.left.columns()).into_iter().chain([value.named(&self.name(mark))]);
        Ok(left.unordered().project(outputs.collect()).with_subqueries(subqueries))
    }
}

/// Whether all terms are true. Unlike AND, it stops at a NULL.
fn in_turn(mut terms: Vec<Term>) -> Term {
    let last = terms.pop().unwrap_or_else(|| true.into());
    if terms.is_empty() {
        return last;
    }
    case(terms.into_iter().map(|term| (!term.op("<=>", true), false.into())), last)
}
