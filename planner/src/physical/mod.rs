//! Physical plans: the operators that the executor runs, with every choice of algorithm made.

mod disclosure;
mod explain;
mod join;
mod planning;
mod replan;
mod running;
mod runtime_filter;

use std::sync::Arc;

pub use explain::ExplainOptions;
pub use join::{JoinKey, JoinRange, JoinSide, PhysicalJoin};
pub use planning::choose_operators;
pub use replan::{FinishedStage, Replacement, Replanner};
pub use running::{Metrics, RunningPlan};
pub use runtime_filter::{FilterId, RuntimeFilter};
use veer_expr::{Attribute, Expr};

use crate::PlanOptions;
use crate::estimate::Estimator;
use crate::plan::{
    AggregateCall, Barrier, GroupingSets, Output, Partitioning, Scan, SetCall, SharedId, SortKey, WindowCall,
};

/// A cheap handle. It is immutable: what a run measures and decides is in a [`RunningPlan`].
#[derive(Clone)]
pub struct PhysicalPlan(Arc<Step>);

pub struct Step {
    pub operator: Operator,
    pub inputs: Vec<PhysicalPlan>,
    /// Those of the operator's columns that are read above, in the order in which it must give them.
    pub columns: Vec<Attribute>,
    pub estimated_rows: f64,
    pub options: Arc<PlanOptions>,
    /// Present on the top of a tree of joins that may be planned again while it runs.
    pub replanner: Option<Arc<Replanner>>,
}

impl Step {
    pub fn estimated_bytes(&self) -> f64 {
        self.estimated_rows * Estimator::width(&self.columns)
    }

    /// A guess at the bytes that its stages collect.
    pub fn expected_memory(&self) -> f64 {
        let own = match &self.operator {
            Operator::Join(join) => join.estimated_build_bytes,
            Operator::Aggregate { .. } => self.estimated_bytes(),
            Operator::Sort { top: None, .. } | Operator::Window { .. } => self.inputs[0].estimated_bytes(),
            Operator::With { .. } | Operator::Exchange { .. } => self.inputs[0].estimated_bytes(),
            _ => 0.0,
        };
        self.inputs.iter().fold(own, |sum, input| sum + veer_expr::with_stack(|| input.expected_memory()))
    }
}

impl std::ops::Deref for PhysicalPlan {
    type Target = Step;

    fn deref(&self) -> &Step {
        &self.0
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        veer_expr::drop_with_stack(|| self.inputs.clear());
    }
}

/// Each means what its logical node does.
pub enum Operator {
    /// The scan of a finished stage has that stage as its input, only to be shown.
    Scan {
        scan: Scan,
        filter: Expr,
        runtime_filters: Vec<RuntimeFilter>,
        /// Only the number of rows and each column's least and greatest value count.
        needs_only_extremes: bool,
    },
    /// The input is the view, which gives the columns by position.
    Barrier {
        barrier: Barrier,
        /// On its own columns.
        runtime_filters: Vec<RuntimeFilter>,
    },
    Values {
        rows: Vec<Vec<Expr>>,
    },
    Filter {
        condition: Expr,
    },
    /// One expression per column.
    Project {
        exprs: Vec<Expr>,
    },
    /// The inputs are the probing side and the built side.
    Join(PhysicalJoin),
    Aggregate {
        keys: Vec<Output>,
        grouping_sets: Option<GroupingSets>,
        calls: Vec<(Attribute, AggregateCall)>,
    },
    Window {
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(Attribute, WindowCall)>,
        /// Only so many of each partition's first rows are read, and their peers.
        top: Option<u64>,
    },
    Sort {
        keys: Vec<SortKey>,
        /// Only this many rows are read.
        top: Option<u64>,
        /// The runtime filter that tells scans which first keys can still be among those rows. A second input gives
        /// that key alone, so that the filter is exact before the other columns are read.
        bound: Option<FilterId>,
    },
    Limit {
        skip: u64,
        count: Option<u64>,
    },
    /// The inputs give the columns by position.
    Union,
    ProjectSet {
        calls: Vec<SetCall>,
        ordinality: Option<Attribute>,
    },
    /// The inputs are the definition and the body.
    With {
        id: SharedId,
    },
    SharedScan {
        id: SharedId,
        name: Arc<str>,
        positions: Vec<usize>,
        /// On its own columns.
        runtime_filters: Vec<RuntimeFilter>,
    },
    /// The inputs are the anchor and the step.
    Recursive {
        id: SharedId,
        distinct: bool,
    },
    Exchange {
        scheme: Partitioning,
        count: Option<u32>,
        keys: Vec<SortKey>,
    },
}
