use std::collections::BTreeSet;

use foldhash::HashMap;
use veer_expr::{Attribute, AttributeSet, Expr, with_stack};

use crate::plan::{Branch, Join, JoinKind, Node, Plan, SharedId};

rule!(ColumnPruning, Whole(column_pruning), "Drops the columns, calls and joins whose results nothing reads.");

fn column_pruning(plan: &Plan) -> Option<Plan> {
    Pruner::default().prune(plan, plan.column_set())
}

#[derive(Default)]
struct Pruner {
    /// The positions that the scans of each shared plan still read.
    shared_columns: HashMap<SharedId, BTreeSet<usize>>,
}

impl Pruner {
    /// A plan with at least the `needed` columns, or `None` if that is `plan` as it is.
    fn prune(&mut self, plan: &Plan, needed: &AttributeSet) -> Option<Plan> {
        if let Some(input) = bypass(plan, needed) {
            return Some(with_stack(|| self.pruned(input, needed)));
        }
        let narrowed = narrowed(plan, needed);
        let plan = narrowed.as_ref().unwrap_or(plan);
        let mut read = needed.clone();
        read.extend(plan.node().expressions().into_iter().flat_map(Expr::attributes).cloned());
        let below = with_stack(|| match plan.node() {
            Node::SharedScan { id, columns, .. } => {
                self.shared_columns.entry(*id).or_default().extend(columns.iter().map(|(position, _)| position));
                None
            }
            Node::With { id, definition, body } => Some(self.prune_with(*id, definition, body, needed)),
            Node::Union { branches, .. } => self.prune_branches(plan, branches.iter()),
            Node::Recursive(recursive) => self.prune_branches(plan, [&recursive.anchor, &recursive.step].into_iter()),
            Node::Join(Join { left, right, .. }) => {
                let new_right = self.prune(right, &(&read & right.column_set()));
                read.extend(new_right.as_ref().unwrap_or(right).outer_references().iter().cloned());
                let mut sides = [self.prune(left, &(&read & left.column_set())), new_right].into_iter();
                plan.map_inputs(|_| sides.next()?)
            }
            _ => plan.map_inputs(|input| self.prune(input, &(&read & input.column_set()))),
        });
        below.or(narrowed)
    }

    fn pruned(&mut self, plan: &Plan, needed: &AttributeSet) -> Plan {
        self.prune(plan, needed).unwrap_or_else(|| plan.clone())
    }

    fn prune_branches<'a>(&mut self, plan: &Plan, mut branches: impl Iterator<Item = &'a Branch>) -> Option<Plan> {
        plan.map_inputs(|input| self.prune(input, &branches.next()?.columns.iter().cloned().collect()))
    }

    fn prune_with(&mut self, id: SharedId, definition: &Branch, body: &Plan, needed: &AttributeSet) -> Plan {
        let body = self.pruned(body, needed);
        let Some(read) = self.shared_columns.remove(&id) else {
            return body;
        };
        let renumbered = body.rewrite_up(&mut |plan| match plan.node() {
            Node::SharedScan { id: scanned, name, columns }
                if *scanned == id && read.len() < definition.columns.len() =>
            {
                let columns = columns.iter().map(|(old, column)| (read.range(..old).count(), column.clone())).collect();
                Some(Node::SharedScan { id, name: name.clone(), columns }.into())
            }
            _ => None,
        });
        let columns: Vec<_> = read.iter().map(|&position| definition.columns[position].clone()).collect();
        let plan = self.pruned(&definition.plan, &columns.iter().cloned().collect());
        Node::With { id, definition: Branch { plan, columns }, body: renumbered.unwrap_or(body) }.into()
    }
}

/// The input that can stand for `plan`, because what `plan` adds to it is not needed.
fn bypass<'a>(plan: &'a Plan, needed: &AttributeSet) -> Option<&'a Plan> {
    let input = match plan.node() {
        Node::Project { input, .. } => input,
        Node::Window(window) => &window.input,
        Node::Join(Join { kind: JoinKind::Mark { .. }, left, .. }) => left,
        Node::Join(join) if join.kind == JoinKind::Left && join.right_is_unique() => &join.left,
        _ => return None,
    };
    needed.is_subset(input.column_set()).then_some(input)
}

/// The node without the columns of its own that are not needed.
fn narrowed(plan: &Plan, needed: &AttributeSet) -> Option<Plan> {
    fn retain<T>(pairs: &mut Vec<(Attribute, T)>, needed: &AttributeSet) {
        pairs.retain(|(column, _)| needed.contains(column));
    }
    fn picked<T: Clone>(items: &[T], columns: &[Attribute], needed: &AttributeSet) -> Vec<T> {
        items.iter().zip(columns).filter(|(_, column)| needed.contains(column)).map(|(item, _)| item.clone()).collect()
    }
    let all = plan.columns();
    if all.iter().all(|column| needed.contains(column)) {
        return None;
    }
    let mut node = plan.node().clone();
    match &mut node {
        Node::Scan(scan) => scan.columns = picked(&scan.columns, all, needed),
        Node::SharedScan { columns, .. } => *columns = picked(columns, all, needed),
        Node::Barrier(barrier) => {
            barrier.definition.columns = picked(&barrier.definition.columns, all, needed);
            barrier.columns = picked(&barrier.columns, all, needed);
        }
        Node::Values { columns, rows } => {
            *rows = rows.iter().map(|row| picked(row, all, needed)).collect();
            *columns = picked(columns, all, needed);
        }
        Node::Union { columns, branches } => {
            branches.iter_mut().for_each(|branch| branch.columns = picked(&branch.columns, all, needed));
            *columns = picked(columns, all, needed);
        }
        Node::Project { outputs, .. } => retain(outputs, needed),
        Node::Window(window) => retain(&mut window.calls, needed),
        Node::ProjectSet(set) => set.calls.retain(|call| !call.is_covered || needed.contains(&call.columns[0])),
        Node::Aggregate(aggregate) if aggregate.is_global() && needed.is_empty() => return Some(Plan::one_row()),
        Node::Aggregate(aggregate) => retain(&mut aggregate.calls, needed),
        _ => return None,
    }
    Some(Plan::new(node)).filter(|narrowed| narrowed.columns().len() < all.len())
}
