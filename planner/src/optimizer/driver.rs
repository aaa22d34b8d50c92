//! Applies batches of rules to a plan. The rules only match and rewrite; the walking and repeating is here.

use foldhash::HashMap;
use veer_expr::{AttributeSet, Expr};

use super::verify::Verifier;
use crate::plan::{Node, Plan};

/// A node is left as it is after this many rewrites, so that rules that undo each other cannot hang a query.
const MAX_ROUNDS: usize = 10_000;

pub struct Rule {
    pub name: &'static str,
    pub description: &'static str,
    /// A query cannot run without it, so it cannot be disabled.
    pub required: bool,
    pub(super) rewrite: Rewrite,
}

/// `None` means unchanged. A new plan has the old one's columns, and may have more.
#[derive(Clone, Copy)]
pub(super) enum Rewrite {
    /// Offered every part of every expression, with the columns that are never NULL there.
    Expression(fn(&Expr, &AttributeSet) -> Option<Expr>),
    /// Offered every node.
    Node(fn(&Plan) -> Option<Plan>),
    /// Offered the root, once. It need only keep the root's columns.
    Whole(fn(&Plan) -> Option<Plan>),
}

/// Its whole-plan rules run once, in order; then its other rules run to a fixed point.
pub struct Batch {
    pub name: &'static str,
    pub rules: &'static [&'static Rule],
}

/// One rule's change to one node.
pub struct Change {
    pub batch: &'static str,
    pub rule: &'static str,
    pub before: Plan,
    pub after: Plan,
}

pub(super) fn run(plan: &Plan, batches: &[Batch], disabled: &[String], trace: &mut dyn FnMut(Change)) -> Plan {
    let columns = plan.columns();
    let mut plan = plan.clone();
    // Batches with the same rules share their knowledge of the subplans that those leave alone.
    let mut settled_by_rules: HashMap<Vec<&str>, HashMap<usize, Plan>> = HashMap::default();
    let verifier = &mut Verifier::default();
    for batch in batches {
        let enabled = |rule: &&Rule| rule.required || !disabled.iter().any(|name| name.eq_ignore_ascii_case(rule.name));
        let (whole, local): (Vec<&Rule>, Vec<&Rule>) =
            batch.rules.iter().copied().filter(enabled).partition(|rule| matches!(rule.rewrite, Rewrite::Whole(_)));
        let settled = settled_by_rules.entry(local.iter().map(|rule| rule.name).collect()).or_default();
        let mut pass = Pass { batch: batch.name, rules: local, settled, verifier, trace };
        for rule in whole {
            let Rewrite::Whole(rewrite) = rule.rewrite else { continue };
            let before = plan.select(columns);
            plan = rewrite(&before).map_or(plan, |after| pass.record(rule, &before, after));
        }
        if !pass.rules.is_empty() {
            plan = pass.settle(&plan).unwrap_or(plan);
        }
    }
    plan.select(columns)
}

struct Pass<'a> {
    batch: &'static str,
    rules: Vec<&'static Rule>,
    /// By address. Holding the plan keeps its address from being used again.
    settled: &'a mut HashMap<usize, Plan>,
    verifier: &'a mut Verifier,
    trace: &'a mut dyn FnMut(Change),
}

impl Pass<'_> {
    /// Rewrites until no rule fires here or below. Parents go first, so that a filter sinks in one sweep.
    fn settle(&mut self, plan: &Plan) -> Option<Plan> {
        let mut current = plan.clone();
        for round in 0.. {
            debug_assert!(round < MAX_ROUNDS, "the rules of {} reach no fixed point", self.batch);
            if self.settled.contains_key(&current.address()) || round == MAX_ROUNDS {
                break;
            }
            match self.rewrite_node(&current).or_else(|| current.map_inputs(|input| self.settle(input))) {
                Some(next) => current = next,
                None => break,
            }
        }
        self.settled.insert(current.address(), current.clone());
        (current.address() != plan.address()).then_some(current)
    }

    fn rewrite_node(&mut self, plan: &Plan) -> Option<Plan> {
        if let Some(after) = self.rewrite_expressions(plan) {
            return Some(after);
        }
        let (rule, after) = self.rules.iter().find_map(|rule| match rule.rewrite {
            Rewrite::Node(rewrite) => Some((*rule, rewrite(plan)?)),
            _ => None,
        })?;
        Some(self.record(rule, plan, after))
    }

    /// Applies the first rule that fires, and no other, so that each change has one author.
    fn rewrite_expressions(&mut self, plan: &Plan) -> Option<Plan> {
        let is_leaf = |expr: &&Expr| expr.args().is_empty() && !matches!(expr.op(), veer_expr::Op::Call(_));
        if plan.node().expressions().iter().all(is_leaf) {
            return None;
        }
        let non_null = match plan.node() {
            Node::Join(join) => join.left.non_null() | join.right.non_null(),
            node => node.inputs().first().map(|input| input.non_null().clone()).unwrap_or_default(),
        };
        let mut fired: Option<&Rule> = None;
        let after = plan.map_expressions(|expr| {
            expr.rewrite_up(&mut |part| {
                let candidates = if fired.is_some() { fired.as_slice() } else { &self.rules };
                let (rule, new) = candidates.iter().find_map(|rule| match rule.rewrite {
                    Rewrite::Expression(rewrite) => Some((*rule, rewrite(part, &non_null)?)),
                    _ => None,
                })?;
                fired = Some(rule);
                Some(new)
            })
        })?;
        Some(self.record(fired?, plan, after))
    }

    fn record(&mut self, rule: &Rule, before: &Plan, after: Plan) -> Plan {
        if cfg!(debug_assertions)
            && let Err(fault) = self.verifier.check_change(before, &after)
        {
            panic!("{} {fault}", rule.name);
        }
        (self.trace)(Change { batch: self.batch, rule: rule.name, before: before.clone(), after: after.clone() });
        after
    }
}
