//! A physical plan as lines of text.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::json;
use veer_expr::{Attribute, Expr, Result, bail, with_stack};

use super::disclosure::Disclosure;
use super::{JoinSide, Metrics, Operator, PhysicalJoin, RunningPlan};
use crate::estimate::Estimator;
use crate::plan::JoinKind;
use crate::print::{Names, join_kind, list};

/// Writing JSON recurses on the stack.
const MAX_JSON_DEPTH: usize = 400;

#[derive(Clone, Copy, Debug, Default)]
pub struct ExplainOptions {
    /// Adds what was measured, so the plan must have run.
    pub analyze: bool,
    /// Adds each operator's columns.
    pub verbose: bool,
    pub hide_costs: bool,
    pub hide_timing: bool,
}

impl RunningPlan {
    pub fn explain(&self, options: &ExplainOptions) -> Vec<String> {
        let printer = Printer::new(self, options);
        let mut lines = Vec::new();
        printer.walk(self, 0, &mut |plan, depth| {
            let (title, details) = printer.describe(plan);
            let indent = "  ".repeat(depth);
            lines.push(format!("{indent}{title}  {}", printer.figures(plan, depth).trim()).trim_end().to_owned());
            lines.extend(details.into_iter().map(|(label, text)| format!("{indent}  · {label}: {text}")));
            lines.extend(plan.remote_steps().into_iter().flatten().map(|step| format!("{indent}  {step}")));
        });
        lines
    }

    /// The value of `Plan` in PostgreSQL's JSON form, whose keys it uses where they apply.
    pub fn explain_json(&self, options: &ExplainOptions) -> Result<serde_json::Value> {
        let printer = Printer::new(self, options);
        let mut deepest = 0;
        printer.walk(self, 0, &mut |_, depth| deepest = deepest.max(depth));
        if deepest > MAX_JSON_DEPTH {
            bail!(STATEMENT_TOO_COMPLEX, "a plan more than {MAX_JSON_DEPTH} operators deep cannot be shown as JSON");
        }
        Ok(printer.as_json(self))
    }

    fn remote_steps(&self) -> Option<&[String]> {
        if let Operator::Scan { scan, .. } = &self.operator { scan.table.remote_steps() } else { None }
    }
}

struct Printer {
    options: ExplainOptions,
    names: Names,
    disclosure: Disclosure,
}

impl Printer {
    fn new(root: &RunningPlan, options: &ExplainOptions) -> Printer {
        let printer = Printer { options: *options, names: Names::default(), disclosure: Disclosure::of(root) };
        let mut names = Names::default();
        printer.walk(root, 0, &mut |plan, _| match &plan.operator {
            Operator::Scan { scan, .. } if plan.remote_steps().is_none() => names.add_scan(scan),
            Operator::Barrier { barrier, .. } => names.add_barrier(barrier),
            _ => {}
        });
        Printer { names, ..printer }
    }

    fn as_json(&self, plan: &RunningPlan) -> serde_json::Value {
        let plan = self.disclosure.shown(plan);
        let (title, details) = self.describe(plan);
        let mut node = json!({ "Node Type": title.split(' ').next(), "Description": title });
        for (label, text) in details {
            let earlier = node[label].as_str().map(|earlier| format!("{earlier}; {text}"));
            node[label] = earlier.unwrap_or(text).into();
        }
        if self.options.verbose {
            node["Output"] = plan.columns.iter().map(|column| self.names.column(column)).collect();
        }
        if let Some(steps) = plan.remote_steps() {
            node["Remote Plan"] = steps.into();
        } else if let Operator::Scan { scan, .. } = &plan.operator {
            (node["Relation Name"], node["Alias"]) = (scan.table.name().into(), (*scan.alias).into());
        }
        if !self.options.hide_costs {
            (node["Startup Cost"], node["Total Cost"]) = (0.0.into(), self.cost(plan).round().into());
            node["Plan Rows"] = (plan.estimated_rows.round() as u64).into();
            node["Plan Width"] = (Estimator::width(&plan.columns) as u64).into();
        }
        if let Some(rows) = self.actual_rows(plan) {
            node["Actual Rows"] = rows.into();
        }
        if let Some(millis) = self.own_millis(plan) {
            node["Actual Own Time"] = millis.into();
        }
        if !plan.shown_inputs().is_empty() {
            node["Plans"] = plan.shown_inputs().iter().map(|input| with_stack(|| self.as_json(input))).collect();
        }
        node
    }

    /// The rows that all its operators are expected to give.
    fn cost(&self, plan: &RunningPlan) -> f64 {
        let mut cost = 0.0;
        self.walk(plan, 0, &mut |plan, _| cost += plan.estimated_rows);
        cost
    }

    fn walk(&self, plan: &RunningPlan, depth: usize, visit: &mut dyn FnMut(&RunningPlan, usize)) {
        let plan = self.disclosure.shown(plan);
        visit(plan, depth);
        for input in plan.shown_inputs() {
            with_stack(|| self.walk(input, depth + 1, visit));
        }
    }

    fn actual_rows(&self, plan: &RunningPlan) -> Option<u64> {
        self.disclosure.rows(plan).filter(|_| self.options.analyze)
    }

    fn metrics<'a>(&self, plan: &'a RunningPlan) -> Option<&'a Metrics> {
        self.disclosure.metrics(plan).filter(|_| self.options.analyze)
    }

    fn own_millis(&self, plan: &RunningPlan) -> Option<f64> {
        let metrics = self.metrics(plan).filter(|_| !self.options.hide_timing)?;
        Some(load(&metrics.nanos) as f64 / 1e6)
    }

    fn figures(&self, plan: &RunningPlan, depth: usize) -> String {
        let mut figures = if self.options.hide_costs {
            String::new()
        } else if depth == 0 {
            // PostgreSQL's form, which tools parse.
            let cost = self.cost(plan);
            format!("(cost=0.00..{cost:.2} rows={:.0} width={})", plan.estimated_rows, Estimator::width(&plan.columns))
        } else {
            format!("(rows={:.0})", plan.estimated_rows)
        };
        if let Some(rows) = self.actual_rows(plan) {
            let time = self.own_millis(plan).map(|millis| format!(" time={millis:.3} ms")).unwrap_or_default();
            let _ = write!(figures, " (actual rows={rows}{time})");
        }
        figures
    }

    /// A title and lines of detail.
    fn describe(&self, plan: &RunningPlan) -> (String, Vec<(&'static str, String)>) {
        let names = &self.names;
        let mut details = Vec::new();
        let mut detail = |label, text: String| details.extend((!text.is_empty()).then_some((label, text)));
        let title = match &plan.operator {
            Operator::Scan { scan, filter, .. } if plan.remote_steps().is_some() => {
                detail("Filter in Veer", names.condition(filter));
                format!("{} [{}]", scan.table.name(), list(&plan.columns, |c| c.name().to_owned()))
            }
            Operator::Scan { scan, filter, runtime_filters, .. } => {
                detail("Filter", names.condition(filter));
                detail("Runtime filters", list(runtime_filters, |filter| names.column(&filter.column)));
                if self.metrics(plan).is_none_or(|metrics| load(&metrics.files) == 0) {
                    detail("Files", scan.table.file_pruning(&scan.columns, filter).unwrap_or_default());
                }
                format!("Scan {} [{}]", crate::print::table(scan), list(&plan.columns, |c| c.name().to_owned()))
            }
            Operator::Barrier { barrier, runtime_filters } => {
                detail("Runtime filters", list(runtime_filters, |filter| names.column(&filter.column)));
                format!("Barrier {} [{}]", crate::print::view(barrier), list(&plan.columns, |c| c.name().to_owned()))
            }
            Operator::Values { .. } => "Values".into(),
            Operator::Filter { condition } => format!("Filter {}", names.expr(condition)),
            Operator::Project { exprs } => {
                let outputs: Vec<(Attribute, Expr)> = plan.columns.iter().cloned().zip(exprs.iter().cloned()).collect();
                format!("Project [{}]", names.outputs(&outputs))
            }
            Operator::Join(join) => {
                detail("Keys", join_keys(join, names));
                let always_searches = join.keys.is_empty() && !matches!(join.kind, JoinKind::First(_));
                let sorted = join.ranges.get(..1).filter(|_| always_searches).unwrap_or_default();
                detail("Sorted by", list(sorted, |range| names.expr(&range.build)));
                detail("Condition", names.condition(&join.residual));
                let algorithm = join.algorithm.operator_name();
                let built = if join.built == JoinSide::Left { "left" } else { "right" };
                format!("{algorithm} {}, build {built}", join_kind(&join.kind, names))
            }
            Operator::Aggregate { keys, grouping_sets, calls } => {
                detail("Keys", names.outputs(keys));
                detail("Sets", names.grouping_sets(keys, grouping_sets.as_ref()));
                detail("Calls", list(calls, |(_, call)| names.aggregate_call(call)));
                if keys.is_empty() { "Aggregate" } else { "HashAggregate" }.into()
            }
            Operator::Window { partition, order, calls, top } => {
                detail("Partition", names.exprs(partition));
                detail("Order", names.sort_keys(order));
                detail("Top", top.map(|top| format!("{top} of each partition")).unwrap_or_default());
                format!("Window [{}]", list(calls, |(_, call)| names.window_call(call)))
            }
            Operator::Sort { keys, top: None, .. } => format!("Sort [{}]", names.sort_keys(keys)),
            Operator::Sort { keys, top: Some(top), .. } => {
                if plan.inputs.len() > 1 {
                    detail(
                        "First pass",
                        "the last input finds the rows, so that other columns are read for those alone".into(),
                    );
                }
                format!("TopN {top} [{}]", names.sort_keys(keys))
            }
            Operator::Limit { skip: 0, count: Some(count) } => format!("Limit {count}"),
            Operator::Limit { skip, count: Some(count) } => format!("Limit {count} Offset {skip}"),
            Operator::Limit { skip, count: None } => format!("Offset {skip}"),
            Operator::Exchange { scheme, count, keys } => {
                format!("Exchange {}", names.partitioning(*scheme, *count, keys))
            }
            Operator::Union => "Union".into(),
            Operator::ProjectSet { calls, .. } => format!("ProjectSet [{}]", names.set_calls(calls)),
            Operator::With { .. } => "With".into(),
            Operator::SharedScan { name, .. } => format!("SharedScan {name}"),
            Operator::Recursive { distinct, .. } => if *distinct { "Recursive distinct" } else { "Recursive" }.into(),
        };
        if self.options.verbose {
            detail("Output", list(&plan.columns, |column| names.column(column)));
        }
        if let Some(metrics) = self.metrics(plan) {
            details.extend(measurements(&plan.operator, metrics));
        }
        (title, details)
    }
}

fn measurements(operator: &Operator, metrics: &Metrics) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    if matches!(operator, Operator::Scan { .. }) && load(&metrics.files) > 0 {
        let [files, pruned, deleted] = [&metrics.files, &metrics.files_pruned, &metrics.rows_deleted].map(load);
        details.push(("Files", format!("{files}, of which {pruned} pruned; {deleted} rows deleted")));
    }
    if matches!(operator, Operator::Scan { .. }) && load(&metrics.row_groups) > 0 {
        let [groups, pruned, bytes] = [&metrics.row_groups, &metrics.row_groups_pruned, &metrics.bytes_read].map(load);
        details.push(("Row groups", format!("{groups}, of which {pruned} pruned; {bytes} bytes read")));
    }
    for (label, count, what) in [
        ("Bloom filters", &metrics.row_groups_filtered, "row groups pruned"),
        ("Page indexes", &metrics.rows_skipped, "rows skipped"),
        ("Statistics", &metrics.row_groups_summarized, "row groups answered"),
    ] {
        if load(count) > 0 {
            details.push((label, format!("{} {what}", load(count))));
        }
    }
    for (label, bytes) in [("Peak memory", &metrics.peak_memory), ("Spilled", &metrics.bytes_spilled)] {
        if load(bytes) > 0 {
            details.push((label, format!("{} bytes", load(bytes))));
        }
    }
    details.extend(metrics.decisions.lock().iter().map(|decision| ("Adaptive", decision.clone())));
    details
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
