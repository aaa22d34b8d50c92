//! What is proven of a plan's rows. Nothing here is an estimate.

use std::sync::OnceLock;

use veer_expr::aggregate::Statistic;
use veer_expr::{Attribute, AttributeSet, Comparison, Expr, Op, with_stack};

use super::{Aggregate, AggregateCall, Join, JoinHint, JoinKind, Node, Output, Plan, Repartition, WindowFunction};

#[derive(Default)]
pub(super) struct Properties {
    column_set: OnceLock<AttributeSet>,
    outer_references: OnceLock<AttributeSet>,
    non_null: OnceLock<AttributeSet>,
    max_rows: OnceLock<Option<u64>>,
    keys: OnceLock<Vec<AttributeSet>>,
    volatile: OnceLock<bool>,
}

fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get_or_init(|| with_stack(compute))
}

impl Plan {
    pub fn column_set(&self) -> &AttributeSet {
        cached(&self.0.properties.column_set, || self.columns().iter().cloned().collect())
    }

    /// The columns that it reads but that come from outside it: its correlations.
    pub fn outer_references(&self) -> &AttributeSet {
        cached(&self.0.properties.outer_references, || {
            let inputs = self.inputs();
            let own = self.node().expressions().into_iter().flat_map(Expr::attributes);
            let read = own.chain(inputs.iter().flat_map(|input| input.outer_references()));
            read.filter(|column| !inputs.iter().any(|input| input.column_set().contains(column))).cloned().collect()
        })
    }

    /// Whether running it twice could give different rows because of a volatile function.
    pub fn is_volatile(&self) -> bool {
        *cached(&self.0.properties.volatile, || {
            self.node().expressions().iter().any(|expr| expr.is_volatile())
                || matches!(self.node(), Node::Barrier(barrier) if barrier.definition.plan.is_volatile())
                || self.inputs().iter().any(|input| input.is_volatile())
        })
    }

    pub fn max_rows(&self) -> Option<u64> {
        *cached(&self.0.properties.max_rows, || max_rows(self.node()))
    }

    /// Whether it is sure to give exactly one row.
    pub fn is_single_row(&self) -> bool {
        match self.node() {
            Node::Values { rows, .. } => rows.len() == 1,
            Node::Aggregate(aggregate) => aggregate.is_global(),
            Node::Project { input, .. } | Node::Sort { input, .. } => with_stack(|| input.is_single_row()),
            Node::Join(Join { kind: JoinKind::Inner, left, right, condition }) => {
                condition.as_bool() == Some(true) && with_stack(|| right.is_single_row() && left.is_single_row())
            }
            _ => false,
        }
    }

    pub fn non_null(&self) -> &AttributeSet {
        cached(&self.0.properties.non_null, || non_null(self.node()))
    }

    /// Whether no two rows agree on all of `columns`, where NULL agrees with NULL.
    pub fn is_unique_on(&self, columns: &AttributeSet) -> bool {
        self.max_rows().is_some_and(|rows| rows <= 1) || self.keys().iter().any(|key| key.is_subset(columns))
    }

    fn keys(&self) -> &[AttributeSet] {
        cached(&self.0.properties.keys, || keys(self.node())).as_slice()
    }
}

impl Aggregate {
    /// Whether all rows form one group, which exists even if there are none.
    pub fn is_global(&self) -> bool {
        self.keys.is_empty() && self.grouping_sets.is_none()
    }

    /// Whether it has only `min` and `max` of columns, and perhaps `count(*)`.
    pub fn needs_only_extremes(&self) -> bool {
        let suffices = |call: &AggregateCall| match (call.function.properties.statistic, &call.args[..]) {
            _ if !call.filter.conjuncts().is_empty() || !call.order.is_empty() => false,
            (Some(Statistic::Least | Statistic::Greatest), [value]) => value.as_attribute().is_some(),
            (statistic, args) => statistic == Some(Statistic::Count) && args.is_empty(),
        };
        let calls = || self.calls.iter().map(|(_, call)| call);
        self.is_global() && calls().all(suffices) && calls().any(|call| !call.args.is_empty())
    }
}

impl Join {
    /// The conjuncts of the form `left side = right side`, each with its left operand first.
    pub fn equalities(&self) -> impl Iterator<Item = (&Expr, Comparison, &Expr)> {
        self.condition.conjuncts().iter().filter_map(|term| self.as_equality(term))
    }

    pub fn as_equality<'a>(&self, term: &'a Expr) -> Option<(&'a Expr, Comparison, &'a Expr)> {
        let (a, comparison @ (Comparison::Eq | Comparison::NotDistinct), b) = term.as_comparison()? else {
            return None;
        };
        let of = |expr: &Expr, side: &Plan| !expr.attributes().is_empty() && expr.reads_only(side.column_set());
        let mut orders = [(a, b), (b, a)].into_iter();
        let (left, right) = orders.find(|(a, b)| of(a, &self.left) && of(b, &self.right) && !term.is_volatile())?;
        Some((left, comparison, right))
    }

    /// Whether a left row has at most one match.
    pub fn right_is_unique(&self) -> bool {
        self.right.is_unique_on(&self.equalities().filter_map(|(.., key)| key.as_attribute().cloned()).collect())
    }

    pub fn left_is_unique(&self) -> bool {
        self.left.is_unique_on(&self.equalities().filter_map(|(key, ..)| key.as_attribute().cloned()).collect())
    }
}

fn max_rows(node: &Node) -> Option<u64> {
    match node {
        Node::Scan(scan) => (!scan.table.rows_are_estimated()).then(|| scan.table.rows()),
        Node::Values { rows, .. } => Some(rows.len() as u64),
        Node::Filter { input, .. }
        | Node::Project { input, .. }
        | Node::Sort { input, .. }
        | Node::JoinHint(JoinHint { input, .. })
        | Node::Repartition(Repartition { input, .. })
        | Node::With { body: input, .. } => input.max_rows(),
        Node::Window(window) => window.input.max_rows(),
        Node::Limit { count, input } => Some(input.max_rows().map_or(*count, |rows| rows.min(*count))),
        Node::Offset { skip, input } => Some(input.max_rows()?.saturating_sub(*skip)),
        Node::Aggregate(aggregate) if aggregate.is_global() => Some(1),
        Node::Aggregate(Aggregate { grouping_sets: None, input, .. }) => input.max_rows(),
        Node::Aggregate(Aggregate { grouping_sets: Some(grouping), input, .. }) => {
            input.max_rows()?.max(1).checked_mul(grouping.sets.len() as u64)
        }
        Node::Union { branches, .. } => {
            branches.iter().try_fold(0u64, |sum, branch| sum.checked_add(branch.plan.max_rows()?))
        }
        Node::Join(join) => {
            let left = join.left.max_rows()?;
            match &join.kind {
                JoinKind::First(first) => left.checked_mul(first.count.max(1)),
                JoinKind::Inner => left.checked_mul(join.right.max_rows()?),
                JoinKind::Left => left.checked_mul(join.right.max_rows()?.max(1)),
                JoinKind::Full => left.checked_add(1)?.checked_mul(join.right.max_rows()?.checked_add(1)?),
                _ => Some(left),
            }
        }
        Node::ProjectSet(_) | Node::SharedScan { .. } | Node::Recursive(_) | Node::Barrier(_) => None,
    }
}

fn non_null(node: &Node) -> AttributeSet {
    let computed = |outputs: &[Output], input: &Plan| -> AttributeSet {
        let proven = outputs.iter().filter(|(_, expr)| is_non_null(expr, input.non_null()));
        proven.map(|(column, _)| column.clone()).collect()
    };
    let by_position = |columns: &[Attribute], proven: &dyn Fn(usize) -> bool| {
        (0..columns.len()).filter(|&position| proven(position)).map(|position| columns[position].clone()).collect()
    };
    let surviving = |mut known: AttributeSet, condition: &Expr| {
        known.extend(null_rejected(condition));
        known
    };
    match node {
        Node::Scan(scan) => {
            let proven = scan.columns.iter().filter(|(position, _)| !scan.table.nullable(*position));
            proven.map(|(_, column)| column.clone()).collect()
        }
        Node::Values { columns, rows } => {
            by_position(columns, &|position| rows.iter().all(|row| is_non_null(&row[position], &AttributeSet::new())))
        }
        Node::Union { columns, branches } => by_position(columns, &|position| {
            branches.iter().all(|branch| branch.plan.non_null().contains(&branch.columns[position]))
        }),
        Node::Filter { condition, input } => &surviving(input.non_null().clone(), condition) & input.column_set(),
        Node::Project { outputs, input } => computed(outputs, input),
        Node::Sort { input, .. } | Node::Limit { input, .. } | Node::Offset { input, .. } => input.non_null().clone(),
        Node::With { body: input, .. }
        | Node::JoinHint(JoinHint { input, .. })
        | Node::Repartition(Repartition { input, .. }) => input.non_null().clone(),
        Node::ProjectSet(set) => set.input.non_null().iter().chain(&set.ordinality).cloned().collect(),
        Node::Window(window) => {
            use WindowFunction::{DenseRank, Rank, RowNumber};
            let ranks = window.calls.iter().filter(|(_, call)| matches!(call.function, RowNumber | Rank | DenseRank));
            window.input.non_null().iter().chain(ranks.map(|(column, _)| column)).cloned().collect()
        }
        Node::Aggregate(aggregate) => {
            let mut known = match &aggregate.grouping_sets {
                None => computed(&aggregate.keys, &aggregate.input),
                Some(grouping) => [grouping.number.clone()].into(),
            };
            let counts = aggregate.calls.iter().filter(|(_, call)| call.function.properties.never_null);
            known.extend(counts.map(|(column, _)| column.clone()));
            known
        }
        Node::Join(Join { kind, left, right, condition }) => match kind {
            JoinKind::Inner => {
                let mut known = surviving(left.non_null() | right.non_null(), condition);
                known.retain(|column| left.column_set().contains(column) || right.column_set().contains(column));
                known
            }
            JoinKind::Semi => &surviving(left.non_null().clone(), condition) & left.column_set(),
            JoinKind::Mark { mark, test } if is_non_null(test, &(left.non_null() | right.non_null())) => {
                left.non_null().iter().chain([mark]).cloned().collect()
            }
            JoinKind::Left | JoinKind::Anti | JoinKind::Mark { .. } | JoinKind::First(_) => left.non_null().clone(),
            JoinKind::Full => AttributeSet::new(),
        },
        Node::SharedScan { .. } | Node::Recursive(_) | Node::Barrier(_) => AttributeSet::new(),
    }
}

fn keys(node: &Node) -> Vec<AttributeSet> {
    match node {
        Node::Aggregate(aggregate) => {
            let number = aggregate.grouping_sets.as_ref().map(|grouping| &grouping.number);
            vec![aggregate.keys.iter().map(|(column, _)| column).chain(number).cloned().collect()]
        }
        Node::Project { outputs, input } => {
            let renamed = |column: &Attribute| {
                outputs.iter().find(|(_, expr)| expr.as_attribute() == Some(column)).map(|(name, _)| name.clone())
            };
            input.keys().iter().filter_map(|key| key.iter().map(renamed).collect()).collect()
        }
        Node::Filter { input, .. }
        | Node::Sort { input, .. }
        | Node::Limit { input, .. }
        | Node::Offset { input, .. }
        | Node::JoinHint(JoinHint { input, .. })
        | Node::Repartition(Repartition { input, .. })
        | Node::With { body: input, .. } => input.keys().to_vec(),
        Node::Window(window) => window.input.keys().to_vec(),
        Node::Join(join) if join.kind != JoinKind::Full => {
            let left = (!join.kind.outputs_right() || join.right_is_unique()).then(|| join.left.keys());
            let right = (join.kind == JoinKind::Inner && join.left_is_unique()).then(|| join.right.keys());
            left.into_iter().chain(right).flatten().cloned().collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the expression is never NULL, given columns that never are.
pub fn is_non_null(expr: &Expr, non_null: &AttributeSet) -> bool {
    let holds = |arg: &Expr| with_stack(|| is_non_null(arg, non_null));
    match expr.op() {
        Op::Attribute(column) => non_null.contains(column),
        Op::Literal(value) => !value.is_null(),
        Op::IsNull | Op::Compare(Comparison::NotDistinct) => true,
        Op::Call(function) | Op::Cast(function) => {
            function.properties.preserves_non_null && expr.args().iter().all(holds)
        }
        Op::Compare(_) | Op::InList(_) | Op::And | Op::Or | Op::Not => expr.args().iter().all(holds),
        Op::Coalesce => expr.args().iter().any(holds),
        Op::Case => expr.args().chunks(2).all(|arm| arm.last().is_some_and(holds)),
    }
}

/// The columns of which a NULL in any one makes the expression NULL.
pub fn null_propagating(expr: &Expr) -> AttributeSet {
    let strict = match expr.op() {
        Op::Attribute(column) => return [column.clone()].into(),
        Op::Call(function) | Op::Cast(function) => function.properties.strict,
        Op::Compare(comparison) => *comparison != Comparison::NotDistinct,
        Op::InList(_) | Op::Not => true,
        _ => false,
    };
    if strict { with_stack(|| expr.args().iter().flat_map(null_propagating).collect()) } else { AttributeSet::new() }
}

/// The columns of which a NULL in any one keeps the condition from being true.
pub fn null_rejected(condition: &Expr) -> AttributeSet {
    let terms = condition.args().iter().map(|term| with_stack(|| null_rejected(term)));
    match (condition.op(), condition.args()) {
        (Op::And, _) => terms.flatten().collect(),
        (Op::Or, _) => terms.reduce(|a, b| &a & &b).unwrap_or_default(),
        (Op::Not, [test]) if *test.op() == Op::IsNull => null_propagating(&test.args()[0]),
        _ => null_propagating(condition),
    }
}
