//! A SELECT block, from FROM to DISTINCT and ORDER BY.

use veer_expr::cast::comparison_key;
use veer_expr::{Attribute, Comparison, Derivation, Expr, Result, SortOrder, SqlType, bail, error};

use super::collation::{inherited_collation, item_collation};
use super::deferred::Deferred;
use super::scope::{Clause, visible_columns};
use super::tail::{Tail, sort_order};
use super::{Analyzer, At, Relation, output};
use crate::Plan;
use crate::parse::ast::{self, ExprKind, Literal, OrderKey, SelectItem};
use crate::plan::{Output, SortKey, WindowCall, WindowFunction};

/// PostgreSQL allows 1664, but Parquet files are sometimes wider. This is all that the protocol can describe.
const MAX_RESULT_COLUMNS: usize = i16::MAX as usize;

/// A result column.
pub struct Item {
    pub name: String,
    pub expr: Expr,
    pub collation: Derivation,
}

/// What is computed from the rows that are left after grouping.
pub struct Selection {
    pub items: Vec<Item>,
    pub order: Vec<(SortKey, Derivation)>,
    pub distinct: Option<Distinct>,
}

pub enum Distinct {
    Rows,
    On(Vec<Expr>),
}

impl Selection {
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let on = if let Some(Distinct::On(keys)) = &mut self.distinct { &mut keys[..] } else { &mut [] };
        self.items
            .iter_mut()
            .map(|item| &mut item.expr)
            .chain(self.order.iter_mut().map(|(key, _)| &mut key.expr))
            .chain(on)
    }
}

impl<'a> Analyzer<'a> {
    pub fn select(&mut self, select: &'a ast::Select, tail: Tail<'a>) -> Result<Relation> {
        let from = self.plan_from(&select.from)?;
        let mut plan = self.with_join_hints(from, select)?;
        self.level().inputs = plan.column_set().clone();
        self.define_windows(&select.windows)?;

        let sets = select.group_by.as_ref().filter(|clause| clause.has_sets());
        (self.level().clause, self.level().has_grouping_sets) = (Clause::Select, sets.is_some());
        let mut items = self.select_list(select)?;
        if let Some(condition) = &select.condition {
            let condition = self.in_clause(Clause::Plain("WHERE"), |this| this.condition(condition, "WHERE"))?;
            plan = self.filter(plan, condition)?;
        }
        let having = select
            .having
            .as_ref()
            .map(|having| self.in_clause(Clause::Having, |this| this.condition(having, "HAVING")));
        let mut having = having.transpose()?;
        let mut qualify = select.qualify.as_ref().map(|condition| self.qualify(condition, &mut items)).transpose()?;
        sets.iter().for_each(|clause| self.tell_keys_apart(clause, &mut items));
        self.level().repeats_items = true;
        let order = self.order_by(tail.order, &items)?;
        let distinct = self.distinct(select.distinct.as_ref(), &items, &order, tail.order)?;
        let grouping = self.in_clause(Clause::GroupBy, |this| this.group_by(select.group_by.as_ref(), &items))?;

        let mut selection = Selection { items, order, distinct };
        let level = self.level();
        if grouping.is_some() || having.is_some() || !level.aggregates.is_empty() || !level.groupings.is_empty() {
            let later = selection.expressions_mut().chain(&mut having).chain(&mut qualify);
            plan = self.aggregate(plan, grouping.unwrap_or_default(), later)?;
        }
        if let Some(having) = having {
            plan = self.filter(plan, having)?;
        }
        if let Some(condition) = qualify {
            plan = self.qualified(plan, condition, &mut selection)?;
        }
        plan = self.with_partitioning_hints(plan, select, &selection.items)?;
        self.finish(plan, selection, tail)
    }

    fn select_list(&mut self, select: &'a ast::Select) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in &select.items {
            let (columns, collation) = self.collating(|this| this.select_item(item, !select.from.is_empty()))?;
            for (name, expr) in columns {
                let collation = item_collation(&expr, collation);
                items.push(Item { name, expr, collation });
            }
            if items.len() > MAX_RESULT_COLUMNS {
                bail!(TOO_MANY_COLUMNS, "target lists can have at most {MAX_RESULT_COLUMNS} entries");
            }
        }
        Ok(items)
    }

    pub fn select_item(&mut self, item: &'a SelectItem, has_tables: bool) -> Result<Vec<(String, Expr)>> {
        match item {
            SelectItem::Expr(expr, Some(alias)) if !matches!(expr.get(), ExprKind::Wildcard(_)) => {
                Ok(vec![(alias.value.clone(), self.expr(expr)?)])
            }
            SelectItem::Expr(expr, _) => self.expanded(expr),
            SelectItem::Wildcard(star) if !has_tables => {
                Err(error!(SYNTAX_ERROR, "SELECT * with no tables specified is not valid").at(star.start))
            }
            SelectItem::EditedWildcard(wildcard) => self.edited_wildcard(wildcard).at(wildcard.span.start),
            SelectItem::Wildcard(_) => self.expand(&[]),
        }
    }

    /// A key of ORDER BY, DISTINCT ON or GROUP BY: a result column's name or number, or else an expression.
    pub fn item_or_expr(&mut self, key: &'a ast::Expr, items: &[Item], clause: &str) -> Result<Expr> {
        let at = key.position();
        match key.get() {
            ExprKind::Column(name) if let [name] = &name[..] => {
                // In GROUP BY, a column of FROM comes first.
                let is_input =
                    clause == "GROUP BY" && visible_columns(&self.level().ranges).any(|(own, _)| *own == name.value);
                let mut named = items.iter().filter(|item| !is_input && item.name == name.value);
                if let Some(first) = named.next() {
                    if named.any(|other| other.expr != first.expr) {
                        return Err(error!(AMBIGUOUS_COLUMN, "{clause} \"{}\" is ambiguous", name.value).at(at));
                    }
                    return self.report_collation(first.collation).map(|()| first.expr.clone());
                }
            }
            ExprKind::Literal(literal) => {
                let number = if let Literal::Number(digits) = literal { digits.parse::<i32>().ok() } else { None };
                let number = number.ok_or_else(|| error!(SYNTAX_ERROR, "non-integer constant in {clause}").at(at))?;
                let Some(item) = items.get((number as usize).wrapping_sub(1)) else {
                    let error = error!(INVALID_COLUMN_REFERENCE, "{clause} position {number} is not in select list");
                    return Err(error.at(at));
                };
                return self.report_collation(item.collation).map(|()| item.expr.clone());
            }
            _ => {}
        }
        self.expr(key)
    }

    /// The keys are as written, so that they can be matched with result columns.
    pub fn order_by(&mut self, keys: &'a [OrderKey], items: &[Item]) -> Result<Vec<(SortKey, Derivation)>> {
        if let [all] = keys
            && matches!(all.expr.get(), ExprKind::All)
        {
            let key = |item: &Item| (SortKey { expr: item.expr.clone(), order: sort_order(all) }, item.collation);
            return Ok(items.iter().map(key).collect());
        }
        let key = |key: &'a OrderKey| {
            let (expr, collation) = self.collating(|this| this.item_or_expr(&key.expr, items, "ORDER BY"))?;
            self.ordered(expr.clone()).at(key.expr.position())?;
            Ok((SortKey { expr, order: sort_order(key) }, collation))
        };
        keys.iter().map(key).collect()
    }

    fn distinct(
        &mut self,
        distinct: Option<&'a ast::Distinct>,
        items: &[Item],
        order: &[(SortKey, Derivation)],
        written: &[OrderKey],
    ) -> Result<Option<Distinct>> {
        match distinct {
            None => Ok(None),
            Some(ast::Distinct::Rows) => {
                match order.iter().position(|(key, _)| items.iter().all(|item| item.expr != key.expr)) {
                    Some(stray) => {
                        let error = error!(
                            INVALID_COLUMN_REFERENCE,
                            "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
                        );
                        Err(error.at(written[stray].expr.position()))
                    }
                    None => Ok(Some(Distinct::Rows)),
                }
            }
            Some(ast::Distinct::On(on)) => {
                let keys =
                    on.iter().map(|key| self.item_or_expr(key, items, "DISTINCT ON")).collect::<Result<Vec<_>>>()?;
                let leading = order.iter().take_while(|(key, _)| keys.contains(&key.expr)).count();
                let stray = keys.iter().position(|key| order[..leading].iter().all(|(sorted, _)| sorted.expr != *key));
                if let Some(stray) = stray.filter(|_| leading < order.len()) {
                    let error = error!(
                        INVALID_COLUMN_REFERENCE,
                        "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
                    );
                    return Err(error.at(on[stray].position()));
                }
                Ok(Some(Distinct::On(keys)))
            }
        }
    }

    /// Computes the result columns, drops duplicates, sorts and limits.
    pub fn finish(&mut self, mut plan: Plan, mut selection: Selection, tail: Tail<'a>) -> Result<Relation> {
        let untyped =
            selection.items.iter().map(|item| Some(item.expr.clone()).filter(|expr| *expr.ty() == SqlType::Unknown));
        let untyped = untyped.collect();
        for expr in selection.expressions_mut() {
            *expr = self.typed(expr.clone())?;
        }
        let Selection { items, mut order, mut distinct } = selection;
        let limits = self.limits(tail)?;

        // Sorting before set-returning calls keeps the rows of each in their order. DISTINCT ON then comes before them too.
        let on = if let Some(Distinct::On(keys)) = &distinct { keys.clone() } else { Vec::new() };
        let keys = || order.iter().map(|(key, _)| &key.expr).chain(&on);
        if (distinct.is_none() && limits.is_plain() || !on.is_empty() && !order.is_empty())
            && self.holds_set_call(items.iter().map(|item| &item.expr))
            && !self.holds_set_call(keys())
        {
            let mut before = self.reach(items.iter().map(|item| &item.expr).chain(keys()));
            before.retain(|column| matches!(self.deferred.get(column), Some(Deferred::Window { .. })));
            let windows: Vec<Expr> = before.iter().map(Expr::from).collect();
            plan = self.attach(plan, windows.iter().chain(keys()))?;
            let mut sorted = self.comparable_keys(order.clone())?;
            if distinct.take().is_some() {
                plan = self.distinct_on(&plan, on, &mut sorted)?;
            }
            // Any other limit needs the keys.
            if limits.is_plain() {
                order.clear();
            }
            plan = plan.sort(sorted);
        }

        let column = |Item { name, expr, collation }| (Attribute::collated(name, expr.ty().clone(), collation), expr);
        let mut outputs: Vec<Output> = items.into_iter().map(column).collect();
        let result: Vec<Attribute> = outputs.iter().map(|(column, _)| column.clone()).collect();
        let mut column_for = |expr: Expr| {
            let known = outputs.iter().position(|(_, own)| *own == expr).unwrap_or_else(|| {
                outputs.push(output("key", expr));
                outputs.len() - 1
            });
            Expr::from(&outputs[known].0)
        };
        let order: Vec<_> = order
            .into_iter()
            .map(|(key, collation)| (SortKey { expr: column_for(key.expr), ..key }, collation))
            .collect();
        let mut order = self.comparable_keys(order)?;
        let distinct = match distinct {
            Some(Distinct::On(keys)) => Some(Distinct::On(keys.into_iter().map(&mut column_for).collect())),
            other => other,
        };
        let performed = self.performed(&outputs)?;
        plan = self.attach(plan, outputs.iter().map(|(_, expr)| expr))?.project(outputs).filter(performed);

        match distinct {
            None => {}
            Some(Distinct::Rows) => plan = self.distinct_rows(&plan)?,
            Some(Distinct::On(keys)) => plan = self.distinct_on(&plan, keys, &mut order)?,
        }
        Ok(Relation { plan: self.sort_and_limit(plan, order, limits)?.select(&result), untyped })
    }

    /// Keeps the first row for each of the `keys`. The rows are then to be sorted by all of those, even if ORDER BY leaves some out.
    fn distinct_on(&self, plan: &Plan, keys: Vec<Expr>, order: &mut Vec<SortKey>) -> Result<Plan> {
        let keys = keys.into_iter().map(|key| comparison_key(key, self.env)).collect::<Result<Vec<_>>>()?;
        let within = order.iter().filter(|key| !keys.contains(&key.expr)).cloned().collect();
        if !order.is_empty() {
            for key in &keys {
                let expr = self.collated(key.clone(), inherited_collation(key)).unwrap_or_else(|_| key.clone());
                if order.iter().all(|sorted| sorted.expr != expr) {
                    order.push(SortKey { expr, order: SortOrder::default() });
                }
            }
        }
        let (numbered, number) = numbered(plan, WindowFunction::RowNumber, keys, within);
        Ok(numbered.filter(number.compare(Comparison::Eq, Expr::int8(1))))
    }

    fn comparable_keys(&self, keys: Vec<(SortKey, Derivation)>) -> Result<Vec<SortKey>> {
        keys.into_iter().map(|key| self.collated_key(key)).collect()
    }

    pub fn distinct_rows(&self, plan: &Plan) -> Result<Plan> {
        plan.columns().iter().try_for_each(|column| comparison_key(column.into(), self.env).map(drop))?;
        Ok(plan.distinct())
    }
}

/// Adds a column of row numbers or ranks.
pub fn numbered(plan: &Plan, function: WindowFunction, partition: Vec<Expr>, order: Vec<SortKey>) -> (Plan, Expr) {
    let number = Attribute::new(function.name(), SqlType::Int8);
    (plan.window(partition, order, vec![(number.clone(), WindowCall::new(function, Vec::new()))]), (&number).into())
}
