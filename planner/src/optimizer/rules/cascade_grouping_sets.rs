use veer_expr::{Attribute, Expr, SqlType, Value, next_id};

use super::split_call;
use crate::plan::{Aggregate, AggregateCall, Node, Output, Plan, SharedId, pass_through};

rule!(
    CascadeGroupingSets,
    Node(cascade_grouping_sets),
    "Computes each level of a ROLLUP, CUBE or GROUPING SETS from a finer one, instead of from all the rows."
);

/// More sets would make a plan that is slow to optimize.
const MAX_SETS: usize = 64;

/// A set that has been computed: its keys, by their positions among all, and then the calls' results.
struct Level {
    id: SharedId,
    keys: Vec<usize>,
    plan: Plan,
}

impl Level {
    fn scan(&self) -> Plan {
        let columns = self.plan.columns().iter().map(Attribute::fresh).enumerate().collect();
        Node::SharedScan { id: self.id, name: "grouping set".into(), columns }.into()
    }

    fn key<'a>(&self, scan: &'a Plan, key: usize) -> Option<&'a Attribute> {
        Some(&scan.columns()[self.keys.iter().position(|&own| own == key)?])
    }
}

fn cascade_grouping_sets(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(Aggregate { keys, grouping_sets: Some(grouping), calls, input }) = plan.node() else {
        return None;
    };
    // Without a set of all keys, the finest level could have far more groups than any that is asked for.
    let all: Vec<usize> = (0..keys.len()).collect();
    let covers = |set: &[usize], other: &[usize]| other.iter().all(|key| set.contains(key));
    let splittable = calls.iter().all(|(column, call)| split_call(column, call).is_some());
    if !splittable || grouping.sets.len() > MAX_SETS || !grouping.sets.iter().any(|set| covers(set, &all)) {
        return None;
    }
    let finest = input.aggregate(
        keys.iter().map(|(column, expr)| (column.fresh(), expr.clone())).collect(),
        calls.iter().map(|(column, call)| (column.fresh(), call.clone())).collect(),
    );
    let mut levels = vec![Level { id: next_id(), keys: all, plan: finest }];
    let mut sets: Vec<_> = (0..).zip(&grouping.sets).collect();
    sets.sort_by_key(|(_, set)| std::cmp::Reverse(set.len()));
    let mut branches = Vec::new();
    for (number, set) in sets {
        let parent = levels.iter().rfind(|level| covers(&level.keys, set))?;
        if !covers(set, &parent.keys) {
            levels.push(coarser(parent, set, calls)?);
        }
        let level = levels.iter().rfind(|level| covers(&level.keys, set) && covers(set, &level.keys))?;
        let scan = level.scan();
        let keys = keys.iter().enumerate().map(|(key, (column, _))| {
            level.key(&scan, key).map_or_else(|| Expr::null(column.ty().clone()), Expr::from)
        });
        let results = scan.columns()[level.keys.len()..].iter().map(Expr::from);
        let exprs = keys.chain([Expr::literal(Value::Int(number), SqlType::Int4)]).chain(results);
        branches.push(scan.project(plan.columns().iter().map(Attribute::fresh).zip(exprs).collect()));
    }
    let union = Plan::union(plan.columns().to_vec(), branches);
    Some(
        levels
            .into_iter()
            .rfold(union, |body, level| Node::With { id: level.id, definition: level.plan.into(), body }.into()),
    )
}

fn coarser(parent: &Level, set: &[usize], calls: &[(Attribute, AggregateCall)]) -> Option<Level> {
    let scan = parent.scan();
    let keys: Vec<usize> = parent.keys.iter().copied().filter(|key| set.contains(key)).collect();
    let columns: Vec<Output> =
        keys.iter().map(|&key| parent.key(&scan, key).map(pass_through)).collect::<Option<_>>()?;
    let (mut combined, mut outputs) = (Vec::new(), columns.clone());
    for (partial, (_, call)) in scan.columns()[parent.keys.len()..].iter().zip(calls) {
        let mut split = split_call(&partial.fresh(), call)?;
        split.combined.1.args[0] = partial.into();
        combined.push(split.combined);
        outputs.push(split.result);
    }
    Some(Level { id: next_id(), keys, plan: scan.aggregate(columns, combined).project(outputs) })
}
