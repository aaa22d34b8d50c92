//! Chooses an operator for each node of an optimized plan, and the columns that each must give.

use std::sync::Arc;

use veer_expr::{Attribute, AttributeSet, Expr, next_id, position_of, with_stack};

use super::join::{Size, hints_on};
use super::replan::{History, Replanner};
use super::runtime_filter::{through_join, through_outputs};
use super::{JoinSide, Operator, PhysicalJoin, PhysicalPlan, RuntimeFilter, Step};
use crate::estimate::Estimator;
use crate::plan::{Barrier, Branch, Join, Node, Partitioning, Plan, Repartition, Scan, Secrecy, SortKey};
use crate::{Optimized, PlanOptions};

/// A TopN passes its bound to the scans if it keeps under one in `FEW` of at least `MANY_ROWS`.
const FEW: f64 = 16.0;
const MANY_ROWS: f64 = 10_000.0;
/// It finds its rows first if they are this many times as wide as what that reads, and few enough to miss pages.
const WIDE: f64 = 3.0;
const MOST_LATE_ROWS: u64 = 1000;

/// The plan has no correlations.
pub fn choose_operators(plan: &Plan, options: &PlanOptions) -> Optimized {
    let mut planner = Planner::new(Arc::new(options.clone()), Estimator::default());
    let plan = planner.plan(plan, &Request { columns: plan.columns().to_vec(), ..Request::default() });
    let mut notices = Vec::new();
    for notice in planner.notices {
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }
    Optimized { plan, notices, rules: Vec::new() }
}

pub(super) struct Planner {
    estimator: Estimator,
    options: Arc<PlanOptions>,
    notices: Vec<String>,
    /// The hints that have reached a join.
    hints_in_use: Vec<Arc<str>>,
    /// The runtime filters that have reached a scan.
    filters_in_use: Vec<super::FilterId>,
    pub history: History,
}

/// What a parent asks of its input.
#[derive(Clone, Default)]
pub(super) struct Request {
    columns: Vec<Attribute>,
    filters: Vec<RuntimeFilter>,
    /// No more than this many rows will be read.
    top: Option<u64>,
    /// Only filters and projections lie between it and a join above.
    under_join: bool,
    /// For a window: no row with a greater rank in its partition will be read.
    last_rank: Option<u64>,
    /// For a scan, as [`Operator::Scan`] has it.
    needs_only_extremes: bool,
}

impl Request {
    /// The columns of `input` that are wanted above it or read by `exprs`.
    fn of<'a>(input: &Plan, above: &'a [Attribute], exprs: impl IntoIterator<Item = &'a Expr>) -> Request {
        let mut read: AttributeSet = exprs.into_iter().flat_map(Expr::attributes).chain(above).cloned().collect();
        let columns = input.columns().iter().filter(|column| read.remove(column)).cloned().collect();
        Request { columns, ..Request::default() }
    }

    fn exactly(branch: &Branch) -> Request {
        Request { columns: branch.columns.clone(), ..Request::default() }
    }

    /// The filters on columns for which `passes` holds.
    fn filters_where(&self, passes: impl Fn(&Attribute) -> bool) -> Vec<RuntimeFilter> {
        self.filters.iter().filter(|filter| passes(&filter.column)).cloned().collect()
    }
}

impl Planner {
    pub fn new(options: Arc<PlanOptions>, estimator: Estimator) -> Planner {
        let history = History::default();
        Planner { estimator, options, notices: vec![], hints_in_use: vec![], filters_in_use: vec![], history }
    }

    pub fn plan(&mut self, plan: &Plan, request: &Request) -> PhysicalPlan {
        match plan.node() {
            Node::Project { outputs, input } if request.columns.iter().all(|c| input.column_set().contains(c)) => {
                let request = Request { filters: through_outputs(&request.filters, outputs), ..request.clone() };
                return with_stack(|| self.plan(input, &request));
            }
            Node::Repartition(Repartition { scheme: Partitioning::Rebalance, input, .. }) if !self.options.adaptive => {
                self.notices.push("hint REBALANCE is not used: veer.adaptive is off".into());
                return with_stack(|| self.plan(input, request));
            }
            Node::JoinHint(hint) => {
                // A hint that covers a whole block need only reach one join.
                let input = with_stack(|| self.plan(&hint.input, request));
                if !self.hints_in_use.iter().any(|text| Arc::ptr_eq(text, &hint.text)) {
                    self.notices.push(format!("hint {} is not used: what it names is in no join", hint.text));
                }
                return input;
            }
            _ => {}
        }
        let estimated_rows = self.estimator.rows(plan);
        let (operator, inputs) = with_stack(|| self.operator(plan, request));
        let is_top_join = matches!(operator, Operator::Join(_)) && !request.under_join;
        let replanner = (is_top_join && self.options.replan && self.history.may_replan()).then(|| Replanner {
            joins: plan.clone(),
            request: request.clone(),
            estimator: self.estimator.fresh(),
            options: self.options.clone(),
            history: self.history.clone(),
        });
        PhysicalPlan(Arc::new(Step {
            operator,
            inputs,
            columns: request.columns.clone(),
            estimated_rows,
            options: self.options.clone(),
            replanner: replanner.map(Arc::new),
        }))
    }

    fn operator(&mut self, plan: &Plan, request: &Request) -> (Operator, Vec<PhysicalPlan>) {
        let positions = || request.columns.iter().map(|column| position_of(column, plan.columns()));
        let of = |input: &Plan| Request::of(input, &request.columns, plan.node().expressions());
        let under_join = request.under_join;
        let (operator, input, below) = match plan.node() {
            Node::Scan(scan) => return self.scan(scan, &Expr::boolean(true), request),
            Node::Barrier(barrier) => return self.barrier(barrier, request),
            Node::Filter { condition, input } => match input.node() {
                Node::Scan(scan) if !condition.is_volatile() => return self.scan(scan, condition, request),
                node => {
                    let mut below = Request { filters: request.filters.clone(), under_join, ..of(input) };
                    if let Node::Window(window) = node {
                        below.last_rank = window.last_rank(condition);
                    }
                    if matches!(node, Node::Barrier(barrier) if barrier.enforced == condition.conjuncts()) {
                        below.top = request.top;
                    }
                    (Operator::Filter { condition: condition.clone() }, input, below)
                }
            },
            Node::Values { rows, .. } => {
                let positions: Vec<_> = positions().collect();
                let rows = rows.iter().map(|row| positions.iter().map(|&position| row[position].clone()).collect());
                return (Operator::Values { rows: rows.collect() }, Vec::new());
            }
            Node::SharedScan { id, name, columns } => {
                let positions = positions().map(|position| columns[position].0).collect();
                let runtime_filters = request.filters_where(|column| request.columns.contains(column));
                self.filters_in_use.extend(runtime_filters.iter().map(|filter| filter.id));
                return (Operator::SharedScan { id: *id, name: name.clone(), positions, runtime_filters }, Vec::new());
            }
            Node::Project { outputs, input } => {
                let exprs: Vec<_> = positions().map(|position| outputs[position].1.clone()).collect();
                let filters = through_outputs(&request.filters, outputs);
                let below = Request { filters, top: request.top, under_join, ..Request::of(input, &[], &exprs) };
                (Operator::Project { exprs }, input, below)
            }
            Node::Join(join) => return self.join(plan, join, request),
            Node::Aggregate(aggregate) => {
                let mut below = Request::of(&aggregate.input, &[], plan.node().expressions());
                if aggregate.grouping_sets.is_none() {
                    let filters = through_outputs(&request.filters, &aggregate.keys).into_iter();
                    below.filters = filters.map(RuntimeFilter::steady).collect();
                }
                below.needs_only_extremes = aggregate.needs_only_extremes();
                let crate::plan::Aggregate { keys, grouping_sets, calls, .. } = aggregate.clone();
                (Operator::Aggregate { keys, grouping_sets, calls }, &aggregate.input, below)
            }
            Node::Window(window) => {
                let filters = request.filters_where(|column| window.partition.contains(&column.into()));
                let filters = filters.into_iter().map(RuntimeFilter::steady).collect();
                let crate::plan::Window { partition, order, calls, .. } = window.clone();
                (
                    Operator::Window { partition, order, calls, top: request.last_rank },
                    &window.input,
                    Request { filters, ..of(&window.input) },
                )
            }
            Node::Sort { keys, input } => {
                return self.sort(keys, input, request.top, Request { filters: request.filters.clone(), ..of(input) });
            }
            Node::Limit { count, input } => {
                let (skip, input) = match input.node() {
                    Node::Offset { skip, input } => (*skip, input),
                    _ => (0, input),
                };
                let below = Request { top: count.checked_add(skip), ..of(input) };
                (Operator::Limit { skip, count: Some(*count) }, input, below)
            }
            Node::Offset { skip, input } => (Operator::Limit { skip: *skip, count: None }, input, of(input)),
            Node::JoinHint(_) => unreachable!("a hint has no operator"),
            Node::Repartition(Repartition { scheme, count, keys, input }) => {
                let below = Request { filters: request.filters.clone(), ..of(input) };
                (Operator::Exchange { scheme: *scheme, count: *count, keys: keys.clone() }, input, below)
            }
            Node::ProjectSet(set) => {
                let filters = request.filters_where(|column| set.input.column_set().contains(column));
                let operator = Operator::ProjectSet { calls: set.calls.clone(), ordinality: set.ordinality.clone() };
                (operator, &set.input, Request { filters, ..of(&set.input) })
            }
            Node::Union { columns, branches } => {
                let inputs = branches.iter().map(|branch| self.branch(columns, branch, request));
                return (Operator::Union, inputs.collect());
            }
            Node::With { id, definition, body } => {
                let definition = self.plan(&definition.plan, &Request::exactly(definition));
                return (Operator::With { id: *id }, vec![definition, self.plan(body, request)]);
            }
            Node::Recursive(recursive) if request.columns == recursive.columns => {
                let inputs = [&recursive.anchor, &recursive.step].map(|b| self.plan(&b.plan, &Request::exactly(b)));
                return (Operator::Recursive { id: recursive.id, distinct: recursive.distinct }, inputs.into());
            }
            // The next round reads all the columns.
            Node::Recursive(recursive) => {
                let below = Request { columns: recursive.columns.clone(), ..Request::default() };
                (Operator::Project { exprs: request.columns.iter().map(Expr::from).collect() }, plan, below)
            }
        };
        (operator, vec![self.plan(input, &below)])
    }

    fn scan(&mut self, scan: &Scan, filter: &Expr, request: &Request) -> (Operator, Vec<PhysicalPlan>) {
        self.filters_in_use.extend(request.filters.iter().map(|filter| filter.id));
        let (runtime_filters, needs_only_extremes) = (request.filters.clone(), request.needs_only_extremes);
        (
            Operator::Scan { scan: scan.clone(), filter: filter.clone(), runtime_filters, needs_only_extremes },
            self.history.stages_of(scan),
        )
    }

    /// The view has a planner of its own, so that nothing in it has a bearing on the plan above.
    fn barrier(&mut self, barrier: &Barrier, request: &Request) -> (Operator, Vec<PhysicalPlan>) {
        let runtime_filters = request.filters_where(|column| request.columns.contains(column));
        self.filters_in_use.extend(runtime_filters.iter().map(|filter| filter.id));
        let mut view = barrier.definition.clone();
        let mut passing = Request { columns: request.columns.clone(), ..Request::default() };
        if !barrier.is_sealed {
            passing.filters = runtime_filters.clone();
            if let Some(top) = request.top {
                view.plan = view.plan.limit(top);
            }
        }
        // A new order, or a side that is skipped, would change the rows on which such a condition can fail.
        let has_fallible_join = |node: &Node| matches!(node, Node::Join(join) if join.condition.can_fail());
        let mut options = PlanOptions::clone(&self.options);
        options.replan &= barrier.secrecy == Secrecy::Open || !view.plan.contains(has_fallible_join);
        let mut planner = Planner::new(Arc::new(options), Estimator::default());
        let input = planner.branch(&barrier.columns, &view, &passing);
        if !barrier.is_concealed() {
            self.notices.append(&mut planner.notices);
        }
        (Operator::Barrier { barrier: barrier.clone(), runtime_filters }, vec![input])
    }

    fn sort(
        &mut self,
        keys: &[SortKey],
        input: &Plan,
        top: Option<u64>,
        mut below: Request,
    ) -> (Operator, Vec<PhysicalPlan>) {
        let rows = self.estimator.rows(input);
        let is_few = top.is_some_and(|top| self.options.dynamic_pruning && rows >= (top as f64 * FEW).max(MANY_ROWS));
        let (mut keys, id) = (keys.to_vec(), next_id());
        let column = keys.first().and_then(|key| key.expr.as_attribute().cloned()).filter(|_| is_few);
        let Some(column) = column else {
            return (Operator::Sort { keys, top, bound: None }, vec![self.plan(input, &below)]);
        };
        // Statistics can then rule out row groups without counting their NULLs.
        keys[0].order.nulls_first &= !input.non_null().contains(&column);
        below.filters.push(RuntimeFilter { id, column: column.clone(), is_steady: false });
        let mut inputs = vec![self.plan(input, &below)];
        if let Operator::Scan { filter, .. } = &inputs[0].operator
            && !filter.is_volatile()
            && keys.iter().all(|key| key.expr.as_attribute().is_some())
        {
            let columns = Request::of(input, &[], keys.iter().map(|key| &key.expr)).columns;
            let early = Estimator::width(filter.attributes().iter().chain(&columns));
            if Estimator::width(&below.columns) >= early * WIDE && top.is_some_and(|top| top <= MOST_LATE_ROWS) {
                inputs.push(self.plan(input, &Request { columns, ..below }));
            }
        }
        (Operator::Sort { keys, top, bound: Some(id) }, inputs)
    }

    fn branch(&mut self, columns: &[Attribute], branch: &Branch, request: &Request) -> PhysicalPlan {
        let source = |column: &Attribute| branch.columns[position_of(column, columns)].clone();
        let filters = request.filters.iter().map(|filter| RuntimeFilter { column: source(&filter.column), ..*filter });
        let columns = request.columns.iter().map(source).collect();
        self.plan(&branch.plan, &Request { columns, filters: filters.collect(), ..Request::default() })
    }

    fn join(&mut self, plan: &Plan, join: &Join, request: &Request) -> (Operator, Vec<PhysicalPlan>) {
        let sides = [&join.left, &join.right];
        let mut requests = sides
            .map(|side| Request { under_join: true, ..Request::of(side, &request.columns, plan.node().expressions()) });
        [requests[0].filters, requests[1].filters] = through_join(&request.filters, join);
        let size = |side: usize| Size {
            rows: self.estimator.rows(sides[side]),
            width: Estimator::width(&requests[side].columns),
        };
        let mut operator = PhysicalJoin::new(join, [0, 1].map(size), &self.options, &mut self.notices);
        self.hints_in_use.extend(sides.into_iter().flat_map(hints_on).map(|hint| hint.text.clone()));
        let (probe, build) = if operator.built == JoinSide::Right { (0, 1) } else { (1, 0) };
        if self.options.dynamic_pruning && operator.drops_unmatched_probes() {
            for key in operator.keys.iter_mut().filter(|key| !key.null_safe) {
                requests[probe].filters.extend(RuntimeFilter::on(*key.filter.insert(next_id()), &key.probe));
            }
        }
        let inputs = [probe, build].map(|side| self.plan(sides[side], &requests[side]));
        for key in &mut operator.keys {
            key.filter = key.filter.filter(|id| self.filters_in_use.contains(id));
        }
        (Operator::Join(operator), inputs.into())
    }
}
