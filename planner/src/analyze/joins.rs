//! JOIN, with ON, USING and NATURAL.

use veer_expr::{Attribute, Comparison, Error, Expr, Result, bail, error};

use super::collation::inherited_collation;
use super::scope::{Clause, Presence, Range, visible_columns};
use super::{Analyzer, At, output};
use crate::Plan;
use crate::parse::ast::{self, FromItem, JoinConstraint};
use crate::plan::{JoinKind, Output};

/// The sides whose rows are all kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    Neither,
    Left,
    Right,
    Both,
}

impl<'a> Analyzer<'a> {
    pub fn joined_tables(&mut self, first: &'a FromItem, joins: &'a [ast::Join]) -> Result<Plan> {
        let start = self.level().ranges.len();
        let may_be_asof = first.alias.as_ref().is_some_and(|alias| alias.may_be_asof);
        let starts_asof = may_be_asof && (self.level().reads_asof || joins.iter().any(|join| join.is_asof));
        self.has_asof_alias |= may_be_asof && !starts_asof;
        let mut plan = self.aliased_source(first, first.alias.as_ref().filter(|_| !starts_asof))?;
        for (number, join) in joins.iter().enumerate() {
            let is_asof = join.is_asof || starts_asof && number == 0;
            let kept = match join.kind {
                ast::JoinKind::Inner => Kept::Neither,
                ast::JoinKind::Left => Kept::Left,
                ast::JoinKind::Right => Kept::Right,
                ast::JoinKind::Full => Kept::Both,
            };
            let middle = self.level().ranges.len();
            let mut right = self.table_reference(&join.right)?;
            if matches!(kept, Kept::Left | Kept::Both) {
                right = self.may_be_absent(right, middle..usize::MAX);
            }
            if matches!(kept, Kept::Right | Kept::Both) {
                plan = self.may_be_absent(plan, start..middle);
            }
            if matches!(kept, Kept::Right | Kept::Both) && !right.outer_references().is_disjoint(plan.column_set()) {
                return Err(error!(INVALID_COLUMN_REFERENCE, "invalid reference to a FROM-clause entry")
                    .with_detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference."));
            }
            plan = match &join.constraint {
                JoinConstraint::Cross => self.join(kept, is_asof, plan, right, Expr::boolean(true))?,
                JoinConstraint::On(condition) => {
                    let bind = |this: &mut Self| this.condition(condition, "JOIN/ON");
                    let condition =
                        self.hiding(start, |this| this.in_clause(Clause::Plain("JOIN conditions"), bind))?;
                    self.join(kept, is_asof, plan, right, condition)?
                }
                using => {
                    let (condition, merged) = self.using_condition(kept, is_asof, using, start, middle)?;
                    self.join(kept, is_asof, plan, right, condition)?.extend(merged)
                }
            };
        }
        Ok(plan)
    }

    /// Notes that an outer join may find no row of `side`, whose items of FROM are those at `ranges`.
    fn may_be_absent(&mut self, side: Plan, ranges: std::ops::Range<usize>) -> Plan {
        let mark = self.marks_presence.then(|| output("present", Expr::boolean(true)));
        let presence = mark.as_ref().map_or(Presence::Unmarked, |(mark, _)| Presence::Marked(mark.clone()));
        let level = self.level();
        for range in level.ranges.iter_mut().take(ranges.end).skip(ranges.start) {
            if matches!(range.presence, Presence::Always) {
                range.presence = presence.clone();
            }
        }
        level.inputs.extend(mark.iter().map(|(mark, _)| mark.clone()));
        side.extend(mark.into_iter().collect())
    }

    pub fn join(
        &mut self,
        kept: Kept,
        is_asof: bool,
        mut left: Plan,
        mut right: Plan,
        mut condition: Expr,
    ) -> Result<Plan> {
        match (kept, is_asof) {
            (Kept::Neither, true) => return self.asof_join(JoinKind::Inner, &left, right, condition),
            (Kept::Left, true) => return self.asof_join(JoinKind::Left, &left, right, condition),
            (_, true) => return Err(Error::unsupported("ASOF with a RIGHT or FULL JOIN")),
            (Kept::Right, false) => (left, right) = (right, left),
            (_, false) => {}
        }
        // A subquery in the condition goes below the join, on a side that has all that it reads.
        let deferred: Vec<Expr> =
            condition.attributes().iter().filter(|column| self.deferred.contains_key(column)).map(Expr::from).collect();
        let mut reads_both = false;
        for column in &deferred {
            let reached = self.reach([column]);
            if reached.is_disjoint(left.column_set()) {
                right = self.attach(right, [column])?;
            } else if reached.is_disjoint(right.column_set()) {
                left = self.attach(left, [column])?;
            } else {
                reads_both = true;
            }
        }
        Ok(match kept {
            Kept::Neither if reads_both => {
                self.filter(left.join(JoinKind::Inner, &right, Expr::boolean(true)), condition)?
            }
            Kept::Neither => left.join(JoinKind::Inner, &right, condition),
            Kept::Both if reads_both => {
                return Err(Error::unsupported("a subquery that reads both sides of a FULL JOIN"));
            }
            Kept::Both => left.join(JoinKind::Full, &right, condition),
            Kept::Left | Kept::Right => {
                if reads_both {
                    right = self.filter(right, std::mem::replace(&mut condition, Expr::boolean(true)))?;
                }
                left.join(JoinKind::Left, &right, condition)
            }
        })
    }

    /// Also gives the merged columns that must be computed. The left side's ranges begin at `start`, and the right side's at `middle`.
    fn using_condition(
        &mut self,
        kept: Kept,
        is_asof: bool,
        using: &JoinConstraint,
        start: usize,
        middle: usize,
    ) -> Result<(Expr, Vec<Output>)> {
        let ranges = &self.level().ranges;
        let [mut left_columns, mut right_columns] =
            [&ranges[start..middle], &ranges[middle..]].map(|side| visible_columns(side).cloned().collect::<Vec<_>>());
        let names: Vec<(String, bool, Option<usize>)> = match using {
            JoinConstraint::Using { columns, .. } => {
                columns.iter().map(|name| (name.value.clone(), name.is_quoted, Some(name.span.start))).collect()
            }
            _ => {
                let common =
                    left_columns.iter().filter(|(name, _)| right_columns.iter().any(|(other, _)| other == name));
                common.map(|(name, _)| (name.clone(), true, None)).collect()
            }
        };
        let (mut conditions, mut merged, mut computed) = (Vec::new(), Vec::<(String, Attribute)>::new(), Vec::new());
        let count = names.len();
        for (name, quoted, at) in names {
            let [name, right_name] =
                [&left_columns, &right_columns].map(|side| self.spelling(&name, quoted, side.iter()).to_owned());
            if merged.iter().any(|(known, _)| *known == name) {
                return Err(
                    error!(DUPLICATE_COLUMN, "column name \"{name}\" appears more than once in USING clause").at(at)
                );
            }
            let pair = vec![
                take(&mut left_columns, &name, "left").at(at)?,
                take(&mut right_columns, &right_name, "right").at(at)?,
            ];
            pair.iter().flat_map(Expr::attributes).try_for_each(|column| self.check_granted(column))?;
            let mut values = self.unified(pair.clone(), "JOIN/USING", self.inner_scales).at(at)?;
            let comparison = if is_asof && merged.len() + 1 == count { Comparison::Ge } else { Comparison::Eq };
            conditions.push(self.compare(pair[0].clone(), comparison, pair[1].clone()).at(at)?);
            let value = match kept {
                Kept::Both => Expr::coalesce(values),
                Kept::Right => values.remove(1),
                Kept::Neither | Kept::Left => values.remove(0),
            };
            let collation = inherited_collation(&value).weakened();
            let [own, other] = [&pair[0], &pair[1]].map(|side| inherited_collation(side).weakened());
            let collation = if let Kept::Both = kept { own.merged(other)? } else { collation };
            let column = value.as_attribute().cloned().unwrap_or_else(|| {
                computed.push((Attribute::collated(&name, value.ty().clone(), collation), value));
                computed[computed.len() - 1].0.clone()
            });
            merged.push((name, column));
        }
        let level = self.level();
        level.inputs.extend(computed.iter().map(|(column, _)| column.clone()));
        level.ranges[start..].iter_mut().for_each(|range| range.qualified_only = true);
        if let JoinConstraint::Using { alias: Some(alias), .. } = using {
            level.ranges.push(Range { qualified_only: true, ..Range::new(Some(alias.value.clone()), merged.clone()) });
        }
        level.ranges.push(Range::new(None, [merged, left_columns, right_columns].concat()));
        Ok((Expr::and(conditions), computed))
    }
}

/// Removes the one column of this name.
fn take(columns: &mut Vec<(String, Attribute)>, name: &str, side: &str) -> Result<Expr> {
    match &columns.extract_if(.., |(own, _)| own == name).collect::<Vec<_>>()[..] {
        [] => bail!(UNDEFINED_COLUMN, "column \"{name}\" specified in USING clause does not exist in {side} table"),
        [(_, column)] => Ok(column.into()),
        _ => bail!(AMBIGUOUS_COLUMN, "common column name \"{name}\" appears more than once in {side} table"),
    }
}
