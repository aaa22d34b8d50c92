//! QUALIFY, which filters rows after their window functions.

use veer_expr::{Expr, Result, bail};

use super::Analyzer;
use super::deferred::Deferred;
use super::select::{Item, Selection};
use crate::Plan;
use crate::parse::ast;

impl<'a> Analyzer<'a> {
    /// A name that is no column of FROM may be that of a result column.
    pub fn qualify(&mut self, written: &'a ast::Expr, items: &mut [Item]) -> Result<Expr> {
        for item in items.iter_mut().filter(|item| item.expr.is_volatile()) {
            item.expr = self.once(item.expr.clone());
        }
        self.level().aliases = items.iter().map(|item| (item.name.clone(), item.expr.clone())).collect();
        let condition = self.condition(written, "QUALIFY")?;
        self.level().aliases.clear();
        self.refuse_set_calls([&condition], "QUALIFY")?;
        Ok(condition)
    }

    /// All of the block's windows are computed first, since they must see the rows that the condition drops.
    pub fn qualified(&mut self, plan: Plan, condition: Expr, selection: &mut Selection) -> Result<Plan> {
        let mut windows = self.reach(selection.expressions_mut().map(|expr| &*expr).chain([&condition]));
        windows.retain(|column| matches!(self.deferred.get(column), Some(Deferred::Window { .. })));
        if windows.is_empty() {
            bail!(WINDOWING_ERROR, "QUALIFY needs a window function, in its condition or in the select list");
        }
        let windows: Vec<Expr> = windows.iter().map(Expr::from).collect();
        let plan = self.attach(plan, &windows)?;
        self.filter(plan, condition)
    }
}
