//! The query that enforces a unique key.

use std::sync::Arc;

use veer_expr::cast::comparison_key;
use veer_expr::{Attribute, Comparison, Environment, Expr, Result, aggregate};

use crate::plan::{AggregateCall, JoinKind};
use crate::{Plan, Table};

/// It gives one value of these columns that several rows of the table have, if there is any. With `added`, only such values count as
/// those rows have, so that the scan can prune.
pub fn duplicates(
    table: &Arc<dyn Table>,
    added: Option<&Arc<dyn Table>>,
    columns: &[usize],
    env: &Environment,
) -> Result<Plan> {
    let keyed = |table: &Arc<dyn Table>| {
        let scan = Plan::scan(table, table.name());
        let keys = columns.iter().map(|&column| comparison_key((&scan.columns()[column]).into(), env));
        keys.collect::<Result<Vec<_>>>().map(|keys| (keys, scan.clone()))
    };
    let (keys, mut rows) = keyed(table)?;
    rows = rows.filter(Expr::and(keys.iter().map(|key| key.clone().null_test().negated())));
    if let Some((added_keys, added)) = added.map(keyed).transpose()? {
        let equalities = keys.iter().zip(added_keys).map(|(key, added)| key.clone().compare(Comparison::Eq, added));
        rows = rows.join(JoinKind::Semi, &added, Expr::and(equalities));
    }
    let keys: Vec<_> = keys.into_iter().map(|key| (Attribute::new("key", key.ty().clone()), key)).collect();
    let (values, count) = (
        Vec::from_iter(keys.iter().map(|it| it.0.clone())),
        AggregateCall::new(aggregate::count(), Vec::new()).named(),
    );
    let is_repeated = Expr::from(&count.0).compare(Comparison::Gt, Expr::int8(1));
    Ok(rows.aggregate(keys, vec![count]).filter(is_repeated).select(&values).limit(1))
}
