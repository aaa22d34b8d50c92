//! A node's inputs, expressions and columns, whatever its kind.

use std::sync::Arc;

use veer_expr::{Attribute, Expr, with_stack};

use super::{JoinHint, JoinKind, Node, Plan, Repartition};

/// The same listing serves for reading and for writing.
macro_rules! inputs {
    ($node:expr, $iter:ident $(, $mut:tt)?) => {
        match $node {
            Node::Scan(_) | Node::Barrier(_) | Node::Values { .. } | Node::SharedScan { .. } => vec![],
            Node::Filter { input, .. }
            | Node::Project { input, .. }
            | Node::Sort { input, .. }
            | Node::Limit { input, .. }
            | Node::Offset { input, .. }
            | Node::JoinHint(JoinHint { input, .. })
            | Node::Repartition(Repartition { input, .. }) => vec![input],
            Node::Join(join) => vec![&$($mut)? join.left, &$($mut)? join.right],
            Node::Aggregate(aggregate) => vec![&$($mut)? aggregate.input],
            Node::Window(window) => vec![&$($mut)? window.input],
            Node::ProjectSet(set) => vec![&$($mut)? set.input],
            Node::Union { branches, .. } => branches.$iter().map(|branch| &$($mut)? branch.plan).collect(),
            Node::With { definition, body, .. } => vec![&$($mut)? definition.plan, body],
            Node::Recursive(recursive) => vec![&$($mut)? recursive.anchor.plan, &$($mut)? recursive.step.plan],
        }
    };
}

macro_rules! expressions {
    ($node:expr, $iter:ident, $of_call:ident, $rows:expr $(, $mut:tt)?) => {
        match $node {
            Node::Values { rows, .. } => $rows(rows).$iter().flatten().collect(),
            Node::Filter { condition, .. } => vec![condition],
            Node::Project { outputs, .. } => outputs.$iter().map(|(_, expr)| expr).collect(),
            Node::Join(join) => match &$($mut)? join.kind {
                JoinKind::Mark { test, .. } => vec![&$($mut)? join.condition, test],
                JoinKind::First(first) => {
                    first.order.$iter().map(|key| &$($mut)? key.expr).chain([&$($mut)? join.condition]).collect()
                }
                _ => vec![&$($mut)? join.condition],
            },
            Node::Aggregate(aggregate) => {
                let calls = aggregate.calls.$iter().flat_map(|(_, call)| call.$of_call());
                aggregate.keys.$iter().map(|(_, expr)| expr).chain(calls).collect()
            }
            Node::Window(window) => {
                let calls = window.calls.$iter().flat_map(|(_, call)| call.$of_call());
                let order = window.order.$iter().map(|key| &$($mut)? key.expr);
                window.partition.$iter().chain(order).chain(calls).collect()
            }
            Node::Sort { keys, .. } | Node::Repartition(Repartition { keys, .. }) => {
                keys.$iter().map(|key| &$($mut)? key.expr).collect()
            }
            Node::ProjectSet(set) => set.calls.$iter().flat_map(|call| &$($mut)? call.args).collect(),
            _ => vec![],
        }
    };
}

impl Node {
    pub fn inputs(&self) -> Vec<&Plan> {
        inputs!(self, iter)
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        inputs!(self, iter_mut, mut)
    }

    pub fn expressions(&self) -> Vec<&Expr> {
        expressions!(self, iter, expressions, std::convert::identity::<&Arc<[Vec<Expr>]>>)
    }

    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        expressions!(self, iter_mut, expressions_mut, Arc::make_mut, mut)
    }

    pub(super) fn columns(&self) -> Vec<Attribute> {
        fn named<T>(pairs: &[(Attribute, T)]) -> impl Iterator<Item = &Attribute> {
            pairs.iter().map(|(column, _)| column)
        }
        let by_position = |columns: &[(usize, Attribute)]| columns.iter().map(|(_, column)| column.clone()).collect();
        match self {
            Node::Scan(scan) => by_position(&scan.columns),
            Node::Barrier(barrier) => barrier.columns.clone(),
            Node::SharedScan { columns, .. } => by_position(columns),
            Node::Values { columns, .. } | Node::Union { columns, .. } => columns.clone(),
            Node::Recursive(recursive) => recursive.columns.clone(),
            Node::Filter { input, .. }
            | Node::Sort { input, .. }
            | Node::Limit { input, .. }
            | Node::Offset { input, .. }
            | Node::JoinHint(JoinHint { input, .. })
            | Node::Repartition(Repartition { input, .. })
            | Node::With { body: input, .. } => input.columns().to_vec(),
            Node::Project { outputs, .. } => named(outputs).cloned().collect(),
            Node::Join(join) => match &join.kind {
                JoinKind::Semi | JoinKind::Anti => join.left.columns().to_vec(),
                JoinKind::Mark { mark, .. } => join.left.columns().iter().chain([mark]).cloned().collect(),
                _ => [join.left.columns(), join.right.columns()].concat(),
            },
            Node::Aggregate(aggregate) => {
                let number = aggregate.grouping_sets.as_ref().map(|sets| &sets.number);
                named(&aggregate.keys).chain(number).chain(named(&aggregate.calls)).cloned().collect()
            }
            Node::Window(window) => window.input.columns().iter().chain(named(&window.calls)).cloned().collect(),
            Node::ProjectSet(set) => {
                let results = set.calls.iter().flat_map(|call| &call.columns);
                set.input.columns().iter().chain(results).chain(&set.ordinality).cloned().collect()
            }
        }
    }
}

impl Plan {
    pub fn inputs(&self) -> Vec<&Plan> {
        self.node().inputs()
    }

    /// The same node over other inputs.
    pub fn with_inputs(&self, inputs: impl IntoIterator<Item = Plan>) -> Plan {
        let mut node = self.node().clone();
        node.inputs_mut().into_iter().zip(inputs).for_each(|(slot, input)| *slot = input);
        Plan::new(node)
    }

    /// Applies `rewrite` to each input. `None` means unchanged, here as there.
    pub fn map_inputs(&self, mut rewrite: impl FnMut(&Plan) -> Option<Plan>) -> Option<Plan> {
        let inputs = self.inputs();
        let results: Vec<_> = inputs.iter().map(|input| with_stack(|| rewrite(input))).collect();
        results.iter().any(Option::is_some).then(|| {
            self.with_inputs(results.into_iter().zip(inputs).map(|(new, old)| new.unwrap_or_else(|| old.clone())))
        })
    }

    /// Applies `rewrite` to each expression of this node alone. `None` means unchanged.
    pub fn map_expressions(&self, rewrite: impl FnMut(&Expr) -> Option<Expr>) -> Option<Plan> {
        let results: Vec<_> = self.node().expressions().into_iter().map(rewrite).collect();
        results.iter().any(Option::is_some).then(|| {
            let mut node = self.node().clone();
            for (slot, result) in node.expressions_mut().into_iter().zip(results) {
                if let Some(new) = result {
                    *slot = new;
                }
            }
            Plan::new(node)
        })
    }

    /// Applies `rewrite` to every node, inputs first. `None` means unchanged.
    pub fn rewrite_up(&self, rewrite: &mut dyn FnMut(&Plan) -> Option<Plan>) -> Option<Plan> {
        let below = self.map_inputs(|input| input.rewrite_up(rewrite));
        rewrite(below.as_ref().unwrap_or(self)).or(below)
    }

    /// Whether it or any node below it is sought.
    pub fn contains(&self, is_sought: fn(&Node) -> bool) -> bool {
        is_sought(self.node()) || self.inputs().into_iter().any(|input| with_stack(|| input.contains(is_sought)))
    }

    /// Visits every node, parents first.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        visit(self);
        self.inputs().into_iter().for_each(|input| with_stack(|| input.walk(visit)));
    }
}
