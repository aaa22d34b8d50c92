//! Routes the keys of a join's built side to the scans of its probing side, and a TopN's bound to those of its input.

use veer_expr::SqlType::{Int2, Int4, Int8};
use veer_expr::{Attribute, Expr, Op};

use crate::plan::{Join, JoinKind, Output};

/// From [`veer_expr::next_id`].
pub type FilterId = u64;

/// Rows whose `column` is not among the keys of filter `id` will be dropped above, so they may be dropped at once.
#[derive(Clone)]
pub struct RuntimeFilter {
    pub id: FilterId,
    pub column: Attribute,
    /// It lies below a grouping, where part of a group could raise an error that the whole would not.
    pub is_steady: bool,
}

impl RuntimeFilter {
    /// A filter on the column that `expr` gives unchanged, if there is one.
    pub(super) fn on(id: FilterId, expr: &Expr) -> Option<RuntimeFilter> {
        let column = match (expr.op(), expr.args()) {
            (Op::Cast(_), [arg]) if matches!((arg.ty(), expr.ty()), (Int2, Int4 | Int8) | (Int4, Int8)) => arg,
            _ => expr,
        };
        Some(RuntimeFilter { id, column: column.as_attribute()?.clone(), is_steady: false })
    }

    fn moved_to(&self, expr: &Expr) -> Option<RuntimeFilter> {
        Some(RuntimeFilter { is_steady: self.is_steady, ..RuntimeFilter::on(self.id, expr)? })
    }

    pub(super) fn steady(self) -> RuntimeFilter {
        RuntimeFilter { is_steady: true, ..self }
    }
}

pub(super) fn through_outputs(filters: &[RuntimeFilter], outputs: &[Output]) -> Vec<RuntimeFilter> {
    let below =
        |filter: &RuntimeFilter| filter.moved_to(&outputs.iter().find(|(column, _)| *column == filter.column)?.1);
    filters.iter().filter_map(below).collect()
}

/// The filters for the left and the right side. One on a key may hold for the other side's key too.
pub(super) fn through_join(filters: &[RuntimeFilter], join: &Join) -> [Vec<RuntimeFilter>; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    for filter in filters {
        let side = match join.kind {
            JoinKind::Full => continue,
            _ if join.left.column_set().contains(&filter.column) => 0,
            JoinKind::Inner => 1,
            _ => continue,
        };
        sides[side].push(filter.clone());
        // A filter may pass a row and yet drop its match, which must not show above as a row without one.
        let drops_unmatched = matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
        let mut keys = join.equalities().filter(|_| drops_unmatched).map(|(left, _, right)| [left, right]);
        let keys = keys.find(|keys| keys[side].as_attribute() == Some(&filter.column));
        sides[1 - side].extend(keys.and_then(|keys| filter.moved_to(keys[1 - side])));
    }
    sides
}
