//! Orders the remaining joins again, once finished stages have shown the estimates to be far off.

use std::sync::Arc;

use super::planning::{Planner, Request};
use super::{Operator, PhysicalPlan};
use crate::estimate::Estimator;
use crate::optimizer::{BUILD_COST, reorder_joins};
use crate::plan::{Node, Plan, Scan};
use crate::{PlanOptions, Table};

/// A stage misses if it is this many times larger or smaller than its estimate.
const MISS_FACTOR: f64 = 4.0;
/// A new plan must cost at most this share of the present one, since the work in progress is lost.
const WORTHWHILE_SHARE: f64 = 0.7;
/// How often one tree of joins may be planned again.
const MAX_REPLANS: usize = 3;

/// What it takes to plan a tree of joins again.
pub struct Replanner {
    pub(super) joins: Plan,
    pub(super) request: Request,
    /// Knows the shared plans in scope.
    pub(super) estimator: Estimator,
    pub(super) options: Arc<PlanOptions>,
    pub(super) history: History,
}

/// What earlier plans of the same joins have done.
#[derive(Clone, Default)]
pub(super) struct History {
    replans: usize,
    /// Each finished stage's rows and plan.
    stages: Vec<(Arc<dyn Table>, PhysicalPlan)>,
}

impl History {
    pub fn may_replan(&self) -> bool {
        self.replans < MAX_REPLANS
    }

    /// The stage whose rows `scan` reads, if any.
    pub fn stages_of(&self, scan: &Scan) -> Vec<PhysicalPlan> {
        self.stages.iter().filter(|(table, _)| Arc::ptr_eq(table, &scan.table)).map(|(_, plan)| plan.clone()).collect()
    }
}

#[derive(Clone)]
pub struct FinishedStage {
    pub join: PhysicalPlan,
    /// The rows of the join's built side.
    pub table: Arc<dyn Table>,
}

impl FinishedStage {
    fn is_for(&self, plan: &Plan) -> bool {
        matches!(&self.join.operator, Operator::Join(join) if join.built_source.address() == plan.address())
    }

    fn scan(&self) -> Plan {
        let columns = self.join.inputs[1].columns.iter().cloned().enumerate().collect();
        Node::Scan(Scan { table: self.table.clone(), alias: self.table.name().into(), columns }).into()
    }
}

pub struct Replacement {
    pub plan: PhysicalPlan,
    pub reason: String,
}

impl Replanner {
    /// A much cheaper plan for the same rows, if the last of the `finished` stages shows that there is one.
    pub fn reconsider(&self, finished: &[FinishedStage]) -> Option<Replacement> {
        let last = finished.last()?;
        let (estimated, measured) = (last.join.inputs[1].estimated_rows, last.table.rows() as f64);
        let (smaller, larger) = (estimated.min(measured), estimated.max(measured));
        if measured == 0.0 || larger < smaller * MISS_FACTOR || larger - smaller < self.options.replan_threshold {
            return None;
        }
        let hinted = self.joins.contains(|node| matches!(node, Node::JoinHint(_)));
        let known = with_stages(&self.joins, finished).filter(|_| !hinted)?;
        let plan = |joins: &Plan| {
            let mut planner = Planner::new(self.options.clone(), self.estimator.fresh());
            let stages = finished.iter().map(|stage| (stage.table.clone(), stage.join.inputs[1].clone()));
            let stages = stages.chain(self.history.stages.iter().cloned()).collect();
            planner.history = History { replans: self.history.replans + 1, stages };
            planner.plan(joins, &self.request)
        };
        let wrong_side = (BUILD_COST - 1.0) * (measured - last.join.inputs[0].estimated_rows).max(0.0);
        let present = cost(&plan(&known)) + wrong_side;
        let may_reorder = !self.options.disabled_rules.iter().any(|rule| rule == "ReorderJoins");
        let ordered = may_reorder.then(|| reorder_joins(&known, &mut self.estimator.fresh())).flatten();
        let better = Some(plan(&ordered.unwrap_or(known))).filter(|plan| cost(plan) <= present * WORTHWHILE_SHARE)?;
        let reason = format!("replanned the joins (estimated {estimated:.0} rows, measured {measured:.0})");
        Some(Replacement { plan: better, reason })
    }
}

fn with_stages(plan: &Plan, finished: &[FinishedStage]) -> Option<Plan> {
    let stage = finished.iter().find(|stage| stage.is_for(plan));
    stage.map(FinishedStage::scan).or_else(|| plan.map_inputs(|input| with_stages(input, finished)))
}

/// In the units of the join order's search.
fn cost(plan: &PhysicalPlan) -> f64 {
    let below = || veer_expr::with_stack(|| plan.inputs.iter().map(cost).sum::<f64>());
    match (&plan.operator, &plan.inputs[..]) {
        (Operator::Scan { .. } | Operator::Barrier { .. }, _) => 0.0,
        (Operator::Join(join), [probe, build]) => {
            let matching =
                if join.keys.is_empty() { probe.estimated_rows * build.estimated_rows } else { probe.estimated_rows };
            below() + matching + build.estimated_rows * BUILD_COST + plan.estimated_rows
        }
        (_, inputs) => below() + inputs.iter().map(|input| input.estimated_rows).sum::<f64>(),
    }
}
