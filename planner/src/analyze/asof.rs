//! ASOF JOIN: each row of the left side with the one row of the right that is nearest by an inequality.

use veer_expr::cast::Scales;
use veer_expr::{Comparison, Error, Expr, Result, SortOrder, SqlState, bail};

use super::tail::Tail;
use super::{Analyzer, Relation};
use crate::Plan;
use crate::parse::ast;
use crate::plan::{JoinKind, SortKey};

impl<'a> Analyzer<'a> {
    /// In `trades ASOF JOIN …`, PostgreSQL takes `asof` for an alias. It is the keyword if the block fails for that.
    pub fn select_block(&mut self, select: &'a ast::Select, tail: Tail<'a>, scales: Scales) -> Result<Relation> {
        let (outer, ctes, notices) = (std::mem::take(&mut self.has_asof_alias), self.ctes.len(), self.notices.len());
        let result = self.in_block(scales, |this| {
            this.level().reads_asof = has_own_syntax(select, tail);
            this.select(select, tail)
        });
        let has_alias = std::mem::replace(&mut self.has_asof_alias, outer);
        match result {
            Err(error) if has_alias && matches!(error.state, SqlState::UNDEFINED_TABLE | SqlState::DUPLICATE_ALIAS) => {
                self.ctes.truncate(ctes);
                self.notices.truncate(notices);
                self.in_block(scales, |this| {
                    this.level().reads_asof = true;
                    this.select(select, tail)
                })
            }
            Ok(relation) if has_alias => {
                let notice =
                    "ASOF is read as an alias, as in PostgreSQL: for an as-of join, give the table before it an alias";
                self.notices.push(notice.to_owned());
                Ok(relation)
            }
            result => result,
        }
    }

    /// It becomes a lateral subquery with ORDER BY and LIMIT 1, which the optimizer knows.
    pub fn asof_join(&mut self, kind: JoinKind, left: &Plan, right: Plan, condition: Expr) -> Result<Plan> {
        let mut nearest = Vec::new();
        for term in condition.conjuncts() {
            let reads = |expr: &Expr| [left, &right].map(|side| !self.reach([expr]).is_disjoint(side.column_set()));
            let sides = term.as_comparison().and_then(|(a, comparison, b)| match (reads(a), reads(b)) {
                ([true, false], [false, true]) => Some((comparison, b)),
                ([false, true], [true, false]) => Some((comparison.mirrored(), a)),
                _ => None,
            });
            let descending = match sides {
                Some((Comparison::Ge | Comparison::Gt, _)) => true,
                Some((Comparison::Le | Comparison::Lt, _)) => false,
                Some((Comparison::Eq | Comparison::NotDistinct, _)) => continue,
                _ if reads(term) != [true; 2] => continue,
                _ => {
                    return Err(Error::unsupported(
                        "a condition on both sides of ASOF JOIN, besides equalities and one inequality,",
                    ));
                }
            };
            nearest.extend(
                sides
                    .map(|(_, key)| SortKey { expr: key.clone(), order: SortOrder { descending, nulls_first: false } }),
            );
        }
        if nearest.len() != 1 {
            bail!(SYNTAX_ERROR, "ASOF JOIN needs exactly one inequality between its sides, but has {}", nearest.len());
        }
        let first = self.filter(right, condition)?.sort(nearest).limit(1);
        Ok(left.join(kind, &first, Expr::boolean(true)))
    }
}

/// Whether PostgreSQL would refuse the block, however ASOF is read.
fn has_own_syntax(select: &ast::Select, tail: Tail) -> bool {
    let is_all = |key: &ast::OrderKey| matches!(key.expr.get(), ast::ExprKind::All);
    select.qualify.is_some()
        || select.items.iter().any(|item| matches!(item, ast::SelectItem::EditedWildcard(_)))
        || select.group_by.as_ref().is_some_and(|group_by| group_by.elements.is_empty())
        || tail.order.iter().any(is_all)
}
