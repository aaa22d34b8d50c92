//! The general way to decorrelate: compute the subquery for all distinct outer values at once.
//!
//! Those values are the *domain*. It is joined in at the subquery's leaves and carried up as extra columns, by
//! which aggregates group and windows partition. The outer rows then find their results by these columns.

use std::sync::Arc;

use veer_expr::{Attribute, Comparison, Expr, SortOrder, SqlType, Value, aggregate, next_id, with_stack};

use super::join_groups;
use crate::optimizer::rules::renamed;
use crate::plan::*;

pub(super) fn unnest(Join { kind, left, right, condition }: &Join) -> Plan {
    let mut outer: Vec<Attribute> = right.outer_references().iter().cloned().collect();
    // A hint on the outer rows is meant for the join that reads them, not for their shared plan.
    let (hinted, mut left) = match left.node() {
        Node::JoinHint(hint) => (Some(left), hint.input.clone()),
        _ => (None, left.clone()),
    };
    // Rows whose values are equal must not share a result if the subquery could tell them apart.
    if right.is_volatile() || !outer.iter().all(|column| column.ty().equal_means_identical()) {
        let number;
        (left, number) = numbered(&left, Vec::new(), Vec::new());
        outer.push(number);
    }
    let id = next_id();
    let positions = outer.iter().map(|column| veer_expr::position_of(column, left.columns())).collect();
    let (right, carried) = Domain { id, outer: outer.clone(), positions }.push(right);
    let rows = shared_scan(id, left.columns().iter().cloned().enumerate().collect());
    let rows = hinted.map_or(rows.clone(), |hinted| hinted.with_inputs([rows]));
    let body = rows.join(kind.clone(), &right, Expr::and(same(&outer, &carried).chain([condition.clone()])));
    Node::With { id, definition: left.into(), body }.into()
}

struct Domain {
    /// The shared plan of the outer rows.
    id: SharedId,
    outer: Vec<Attribute>,
    positions: Vec<usize>,
}

/// A plan's rows for every value of the domain, and the columns that say which value each is for.
type Pushed = (Plan, Vec<Attribute>);

impl Domain {
    fn scan(&self) -> Pushed {
        let columns = fresh(&self.outer);
        (shared_scan(self.id, self.positions.iter().copied().zip(columns.clone()).collect()).distinct(), columns)
    }

    fn is_read_by(&self, plan: &Plan) -> bool {
        self.outer.iter().any(|column| plan.outer_references().contains(column))
    }

    /// `plan` with the outer columns in its own expressions replaced by `carried`.
    fn bound(&self, plan: &Plan, carried: &[Attribute]) -> Plan {
        let reads_outer = |expr: &Expr| expr.attributes().iter().any(|column| self.outer.contains(column));
        let bound = plan.map_expressions(|expr| reads_outer(expr).then(|| renamed(expr, &self.outer, carried)));
        bound.unwrap_or_else(|| plan.clone())
    }

    fn push(&self, plan: &Plan) -> Pushed {
        with_stack(|| match plan.node() {
            // A sort stays above the join, which would lose its order.
            node if !self.is_read_by(plan) && !matches!(node, Node::Sort { .. }) => {
                let (domain, carried) = self.scan();
                (domain.join(JoinKind::Inner, plan, Expr::boolean(true)), carried)
            }
            Node::Values { columns, rows } => {
                let row =
                    |row: &Vec<Expr>| Plan::one_row().project(fresh(columns).into_iter().zip(row.clone()).collect());
                self.push(&Plan::union(columns.clone(), rows.iter().map(row).collect()))
            }
            Node::Union { columns, branches } => {
                let carried = fresh(&self.outer);
                let branches = branches.iter().map(|branch| self.push_branch(branch)).collect();
                (Node::Union { columns: [columns, &carried[..]].concat(), branches }.into(), carried)
            }
            Node::With { definition, body, .. } => {
                let (body, carried) = self.push(body);
                (plan.with_inputs([definition.plan.clone(), body]), carried)
            }
            Node::Join(join) => self.push_join(plan, join),
            Node::Recursive(recursive) => self.push_recursive(recursive),
            _ => self.push_through(plan),
        })
    }

    fn push_branch(&self, branch: &Branch) -> Branch {
        let (plan, carried) = self.push(&branch.plan);
        Branch { plan, columns: [&branch.columns[..], &carried].concat() }
    }

    /// Through a node with one input.
    fn push_through(&self, plan: &Plan) -> Pushed {
        let (input, carried) = self.push(plan.inputs()[0]);
        let mut node = self.bound(&plan.with_inputs([input]), &carried).node().clone();
        match &mut node {
            Node::Project { outputs, .. } => outputs.extend(carried.iter().map(pass_through)),
            Node::Window(window) => window.partition.extend(carried.iter().map(Expr::from)),
            Node::Limit { count, input } => return (ranked(input, &carried, Comparison::Le, *count), carried),
            Node::Offset { skip, input } => return (ranked(input, &carried, Comparison::Gt, *skip), carried),
            Node::Aggregate(aggregate) if aggregate.grouping_sets.is_some() => {
                return self.push_grouping_sets(aggregate.clone(), &carried);
            }
            Node::Aggregate(aggregate) => {
                let global = aggregate.is_global();
                aggregate.keys.extend(carried.iter().map(pass_through));
                if global {
                    let (domain, values) = self.scan();
                    return (join_groups(&domain, aggregate, same(&values, &carried).collect()), values);
                }
            }
            _ => {}
        }
        (node.into(), carried)
    }

    /// An empty set has a row even for an outer value without input. So each value gets a padding row that no
    /// call reads, and the groups that it alone makes in other sets are dropped.
    fn push_grouping_sets(&self, mut aggregate: Aggregate, carried: &[Attribute]) -> Pushed {
        let (domain, values) = self.scan();
        let real = Attribute::new("real", SqlType::Bool);
        let input = aggregate.input.extend(vec![(real.clone(), Expr::boolean(true))]);
        aggregate.input = domain.join(JoinKind::Left, &input, Expr::and(same(&values, carried)));
        for (_, call) in &mut aggregate.calls {
            call.filter = Expr::and([Expr::from(&real), call.filter.clone()]);
        }
        let rows = AggregateCall::new(aggregate::count(), vec![Expr::from(&real)]).named();
        let mut wanted = vec![Expr::from(&rows.0).compare(Comparison::Gt, Expr::int8(0))];
        aggregate.calls.push(rows);
        let (keys, first) = (fresh(&values), aggregate.keys.len());
        aggregate.keys.extend(keys.iter().cloned().zip(values.iter().map(Expr::from)));
        if let Some(grouping) = &mut aggregate.grouping_sets {
            for (number, set) in (0..).zip(&mut grouping.sets) {
                let number = Expr::literal(Value::Int(number), SqlType::Int4);
                wanted.extend(set.is_empty().then(|| Expr::from(&grouping.number).compare(Comparison::Eq, number)));
                set.extend(first..first + keys.len());
            }
        }
        (Plan::new(Node::Aggregate(aggregate)).filter(Expr::or(wanted)), keys)
    }

    fn push_join(&self, plan: &Plan, Join { kind, left, right, condition }: &Join) -> Pushed {
        if *kind == JoinKind::Full {
            let ((left, of_left), (right, of_right)) = (self.push(left), self.push(right));
            let condition = Expr::and(same(&of_left, &of_right).chain([renamed(condition, &self.outer, &of_left)]));
            let carried = fresh(&self.outer);
            let either = of_left.iter().zip(&of_right).map(|(a, b)| Expr::coalesce(vec![a.into(), b.into()]));
            let outputs = carried.iter().cloned().zip(either).collect();
            return (left.join(JoinKind::Full, &right, condition).extend(outputs), carried);
        }
        if *kind == JoinKind::Inner && !self.is_read_by(left) && right.outer_references().is_disjoint(left.column_set())
        {
            let (right, carried) = self.push(right);
            return (self.bound(&plan.with_inputs([left.clone(), right]), &carried), carried);
        }
        // The right side comes to depend on the left, and is unnested in its turn.
        let (left, carried) = self.push(left);
        let right = right.rewrite_up(&mut |node| Some(self.bound(node, &carried))).unwrap_or_else(|| right.clone());
        (self.bound(&plan.with_inputs([left, right]), &carried), carried)
    }

    /// Each row of the recursion carries its outer value, and a round reads only the rows of its own.
    fn push_recursive(&self, recursive: &Recursive) -> Pushed {
        let step = recursive.step.plan.rewrite_up(&mut |plan| match plan.node() {
            Node::SharedScan { id, name, columns } if *id == recursive.id => {
                let values = fresh(&self.outer);
                let columns = columns.iter().cloned().chain((recursive.columns.len()..).zip(values.clone())).collect();
                let scan = Plan::new(Node::SharedScan { id: *id, name: name.clone(), columns });
                Some(scan.filter(Expr::and(same(&values, &self.outer))))
            }
            _ => None,
        });
        let step = Branch { plan: step.unwrap_or(recursive.step.plan.clone()), ..recursive.step.clone() };
        let carried = fresh(&self.outer);
        let pushed = Recursive {
            columns: [&recursive.columns[..], &carried].concat(),
            anchor: self.push_branch(&recursive.anchor),
            step: self.push_branch(&step),
            ..recursive.clone()
        };
        (Node::Recursive(pushed).into(), carried)
    }
}

fn fresh(columns: &[Attribute]) -> Vec<Attribute> {
    columns.iter().map(Attribute::fresh).collect()
}

fn same(a: &[Attribute], b: &[Attribute]) -> impl Iterator<Item = Expr> {
    a.iter().zip(b).map(|(a, b)| Expr::from(a).compare(Comparison::NotDistinct, b.into()))
}

fn shared_scan(id: SharedId, columns: Vec<(usize, Attribute)>) -> Plan {
    Node::SharedScan { id, name: Arc::from("outer rows"), columns }.into()
}

fn numbered(plan: &Plan, partition: Vec<Expr>, order: Vec<SortKey>) -> (Plan, Attribute) {
    let number = Attribute::new("row_number", SqlType::Int8);
    let call = WindowCall::new(WindowFunction::RowNumber, Vec::new());
    (plan.window(partition, order, vec![(number.clone(), call)]), number)
}

/// The rows whose position among those of their outer value compares so with `bound`.
fn ranked(input: &Plan, carried: &[Attribute], comparison: Comparison, bound: u64) -> Plan {
    let partition = carried.iter().map(Expr::from).collect();
    let (input, order) = without_order(input).unwrap_or((input.clone(), Vec::new()));
    let (plan, number) = numbered(&input, partition, order);
    let kept = plan.filter(Expr::from(&number).compare(comparison, Expr::int8(bound.try_into().unwrap_or(i64::MAX))));
    // An aggregate or another limit above may rely on the order.
    kept.sort(vec![SortKey { expr: Expr::from(&number), order: SortOrder::default() }])
}

/// The rows of `plan` unsorted, and the keys that it is sorted by, whose columns are kept.
pub(super) fn without_order(plan: &Plan) -> Option<(Plan, Vec<SortKey>)> {
    if let Node::Sort { keys, input } = plan.node() {
        return Some((input.clone(), keys.clone()));
    }
    let (Node::Project { input, .. } | Node::Filter { input, .. }) = plan.node() else {
        return None;
    };
    let (input, keys) = with_stack(|| without_order(input))?;
    let unsorted = match plan.node() {
        Node::Project { outputs, .. } => {
            let hidden = input.columns().iter().filter(|column| !plan.column_set().contains(column));
            input.project(outputs.iter().cloned().chain(hidden.map(pass_through)).collect())
        }
        _ => plan.with_inputs([input]),
    };
    Some((unsorted, keys))
}
