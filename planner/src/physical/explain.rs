//! A physical plan as lines of text.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use veer_expr::{Attribute, Expr, with_stack};

use super::{JoinSide, Operator, PhysicalJoin, PhysicalPlan};
use crate::estimate::Estimator;
use crate::print::{Names, join_kind, list};

#[derive(Clone, Copy, Debug, Default)]
pub struct ExplainOptions {
    /// Adds what was measured, so the plan must have run.
    pub analyze: bool,
    /// Adds each operator's columns.
    pub verbose: bool,
    pub hide_costs: bool,
    pub hide_timing: bool,
}

impl PhysicalPlan {
    pub fn explain(&self, options: &ExplainOptions) -> Vec<String> {
        let mut names = Names::default();
        self.walk(0, &mut |plan, _| {
            if let Operator::Scan { scan, .. } = &plan.operator {
                names.add_scan(scan);
            }
        });
        let mut lines = Vec::new();
        self.walk(0, &mut |plan, depth| {
            let (title, mut details) = plan.describe(&names);
            let indent = "  ".repeat(depth);
            lines.push(format!("{indent}{title}  {}", plan.figures(depth == 0, options).trim()).trim_end().to_owned());
            if options.verbose {
                details.push(format!("Output: {}", list(&plan.columns, |column| names.column(column))));
            }
            if options.analyze && matches!(plan.operator, Operator::Scan { .. }) {
                let metrics = &plan.metrics;
                let [groups, pruned, bytes] =
                    [&metrics.row_groups, &metrics.row_groups_pruned, &metrics.bytes_read].map(load);
                details.push(format!("Row groups: {groups}, of which {pruned} pruned; {bytes} bytes read"));
            }
            lines.extend(details.into_iter().map(|detail| format!("{indent}  · {detail}")));
        });
        lines
    }

    fn walk(&self, depth: usize, visit: &mut dyn FnMut(&PhysicalPlan, usize)) {
        visit(self, depth);
        self.inputs.iter().for_each(|input| with_stack(|| input.walk(depth + 1, visit)));
    }

    fn figures(&self, is_root: bool, options: &ExplainOptions) -> String {
        let mut figures = if options.hide_costs {
            String::new()
        } else if is_root {
            // PostgreSQL's form, which tools parse. The cost is the rows that all operators give.
            let mut cost = 0.0;
            self.walk(0, &mut |plan, _| cost += plan.estimated_rows);
            format!("(cost=0.00..{cost:.2} rows={:.0} width={})", self.estimated_rows, Estimator::width(&self.columns))
        } else {
            format!("(rows={:.0})", self.estimated_rows)
        };
        if options.analyze {
            let millis = load(&self.metrics.nanos) as f64 / 1e6;
            let time = if options.hide_timing { String::new() } else { format!(" time={millis:.3} ms") };
            let _ = write!(figures, " (actual rows={}{time})", load(&self.metrics.rows));
        }
        figures
    }

    /// A title and lines of detail.
    fn describe(&self, names: &Names) -> (String, Vec<String>) {
        let mut details = Vec::new();
        let mut detail =
            |label: &str, text: String| details.extend((!text.is_empty()).then(|| format!("{label}: {text}")));
        let title = match &self.operator {
            Operator::Scan { scan, filter, runtime_filters } => {
                detail("Filter", names.condition(filter));
                detail("Runtime filters", list(runtime_filters, |filter| names.column(&filter.column)));
                format!("Scan {} [{}]", crate::print::table(scan), list(&self.columns, |c| c.name().to_owned()))
            }
            Operator::Values { .. } => "Values".into(),
            Operator::Filter { condition } => format!("Filter {}", names.expr(condition)),
            Operator::Project { exprs } => {
                let outputs: Vec<(Attribute, Expr)> = self.columns.iter().cloned().zip(exprs.iter().cloned()).collect();
                format!("Project [{}]", names.outputs(&outputs))
            }
            Operator::Join(join) => {
                detail("Keys", join_keys(join, names));
                detail("Condition", names.condition(&join.residual));
                let algorithm = if join.keys.is_empty() { "NestedLoopJoin" } else { "BroadcastHashJoin" };
                let built = if join.built == JoinSide::Left { "left" } else { "right" };
                format!("{algorithm} {}, build {built}", join_kind(&join.kind, names))
            }
            Operator::Aggregate { keys, grouping_sets, calls } => {
                detail("Keys", names.outputs(keys));
                detail("Sets", names.grouping_sets(keys, grouping_sets.as_ref()));
                detail("Calls", list(calls, |(_, call)| names.aggregate_call(call)));
                if keys.is_empty() { "Aggregate" } else { "HashAggregate" }.into()
            }
            Operator::Window { partition, order, calls } => {
                detail("Partition", names.exprs(partition));
                detail("Order", names.sort_keys(order));
                format!("Window [{}]", list(calls, |(_, call)| names.window_call(call)))
            }
            Operator::Sort { keys, top: None } => format!("Sort [{}]", names.sort_keys(keys)),
            Operator::Sort { keys, top: Some(top) } => format!("TopN {top} [{}]", names.sort_keys(keys)),
            Operator::Limit { skip: 0, count: Some(count) } => format!("Limit {count}"),
            Operator::Limit { skip, count: Some(count) } => format!("Limit {count} Offset {skip}"),
            Operator::Limit { skip, count: None } => format!("Offset {skip}"),
            Operator::Union => "Union".into(),
            Operator::ProjectSet { calls, .. } => format!("ProjectSet [{}]", names.set_calls(calls)),
            Operator::With { .. } => "With".into(),
            Operator::SharedScan { name, .. } => format!("SharedScan {name}"),
            Operator::Recursive { distinct, .. } => if *distinct { "Recursive distinct" } else { "Recursive" }.into(),
        };
        (title, details)
    }
}

fn join_keys(join: &PhysicalJoin, names: &Names) -> String {
    list(&join.keys, |key| {
        let symbol = if key.null_safe { "IS NOT DISTINCT FROM" } else { "=" };
        format!("{} {symbol} {}", names.expr(&key.probe), names.expr(&key.build))
    })
}

fn load(counter: &AtomicU64) -> u64 {
    counter.load(Relaxed)
}
