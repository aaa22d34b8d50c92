//! A physical plan as lines of text.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::json;
use veer_expr::{Attribute, Expr, Result, bail, with_stack};

use super::{JoinSide, Operator, PhysicalJoin, PhysicalPlan};
use crate::estimate::Estimator;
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

impl PhysicalPlan {
    pub fn explain(&self, options: &ExplainOptions) -> Vec<String> {
        let names = self.names();
        let mut lines = Vec::new();
        self.walk(0, &mut |plan, depth| {
            let (title, details) = plan.describe(&names, options);
            let indent = "  ".repeat(depth);
            lines.push(format!("{indent}{title}  {}", plan.figures(depth == 0, options).trim()).trim_end().to_owned());
            lines.extend(details.into_iter().map(|(label, text)| format!("{indent}  · {label}: {text}")));
            lines.extend(plan.remote_steps().into_iter().flatten().map(|step| format!("{indent}  {step}")));
        });
        lines
    }

    /// The value of `Plan` in PostgreSQL's JSON form, whose keys it uses where they apply.
    pub fn explain_json(&self, options: &ExplainOptions) -> Result<serde_json::Value> {
        let mut deepest = 0;
        self.walk(0, &mut |_, depth| deepest = deepest.max(depth));
        if deepest > MAX_JSON_DEPTH {
            bail!(STATEMENT_TOO_COMPLEX, "a plan more than {MAX_JSON_DEPTH} operators deep cannot be shown as JSON");
        }
        Ok(self.as_json(&self.names(), options))
    }

    fn as_json(&self, names: &Names, options: &ExplainOptions) -> serde_json::Value {
        if let Some(replacement) = self.replacement.get() {
            return replacement.as_json(names, options);
        }
        let (title, details) = self.describe(names, options);
        let mut node = json!({ "Node Type": title.split(' ').next(), "Description": title });
        for (label, text) in details {
            let earlier = node[label].as_str().map(|earlier| format!("{earlier}; {text}"));
            node[label] = earlier.unwrap_or(text).into();
        }
        if let Some(steps) = self.remote_steps() {
            node["Remote Plan"] = steps.into();
        } else if let Operator::Scan { scan, .. } = &self.operator {
            (node["Relation Name"], node["Alias"]) = (scan.table.name().into(), (*scan.alias).into());
        }
        if !options.hide_costs {
            (node["Startup Cost"], node["Total Cost"]) = (0.0.into(), self.cost().round().into());
            node["Plan Rows"] = (self.estimated_rows.round() as u64).into();
            node["Plan Width"] = (Estimator::width(&self.columns) as u64).into();
        }
        if options.analyze {
            node["Actual Rows"] = load(&self.metrics.rows).into();
        }
        if options.analyze && !options.hide_timing {
            node["Actual Own Time"] = (load(&self.metrics.nanos) as f64 / 1e6).into();
        }
        if !self.inputs.is_empty() {
            node["Plans"] = self.inputs.iter().map(|input| with_stack(|| input.as_json(names, options))).collect();
        }
        node
    }

    fn remote_steps(&self) -> Option<&[String]> {
        if let Operator::Scan { scan, .. } = &self.operator { scan.table.remote_steps() } else { None }
    }

    fn names(&self) -> Names {
        let mut names = Names::default();
        self.walk(0, &mut |plan, _| {
            if let (Operator::Scan { scan, .. }, None) = (&plan.operator, plan.remote_steps()) {
                names.add_scan(scan);
            }
        });
        names
    }

    /// The rows that all its operators are expected to give.
    fn cost(&self) -> f64 {
        let mut cost = 0.0;
        self.walk(0, &mut |plan, _| cost += plan.estimated_rows);
        cost
    }

    fn walk(&self, depth: usize, visit: &mut dyn FnMut(&PhysicalPlan, usize)) {
        if let Some(replacement) = self.replacement.get() {
            return replacement.walk(depth, visit);
        }
        visit(self, depth);
        self.inputs.iter().for_each(|input| with_stack(|| input.walk(depth + 1, visit)));
    }

    fn figures(&self, is_root: bool, options: &ExplainOptions) -> String {
        let mut figures = if options.hide_costs {
            String::new()
        } else if is_root {
            // PostgreSQL's form, which tools parse.
            let cost = self.cost();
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
    fn describe(&self, names: &Names, options: &ExplainOptions) -> (String, Vec<(&'static str, String)>) {
        let mut details = Vec::new();
        let mut detail = |label, text: String| details.extend((!text.is_empty()).then_some((label, text)));
        let title = match &self.operator {
            Operator::Scan { scan, filter, .. } if self.remote_steps().is_some() => {
                detail("Filter in Veer", names.condition(filter));
                format!("{} [{}]", scan.table.name(), list(&self.columns, |c| c.name().to_owned()))
            }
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
                detail("Sorted by", list(join.ranges.get(..1).unwrap_or_default(), |range| names.expr(&range.build)));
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
            Operator::Window { partition, order, calls } => {
                detail("Partition", names.exprs(partition));
                detail("Order", names.sort_keys(order));
                format!("Window [{}]", list(calls, |(_, call)| names.window_call(call)))
            }
            Operator::Sort { keys, top: None, .. } => format!("Sort [{}]", names.sort_keys(keys)),
            Operator::Sort { keys, top: Some(top), .. } => {
                if self.inputs.len() > 1 {
                    detail("First pass", "the last input finds the bound, so that other columns are read late".into());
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
        if options.verbose {
            detail("Output", list(&self.columns, |column| names.column(column)));
        }
        let metrics = &self.metrics;
        if options.analyze && matches!(self.operator, Operator::Scan { .. }) && load(&metrics.row_groups) > 0 {
            let [groups, pruned, bytes] =
                [&metrics.row_groups, &metrics.row_groups_pruned, &metrics.bytes_read].map(load);
            detail("Row groups", format!("{groups}, of which {pruned} pruned; {bytes} bytes read"));
        }
        for (label, bytes) in [("Peak memory", &metrics.peak_memory), ("Spilled", &metrics.bytes_spilled)] {
            if options.analyze && load(bytes) > 0 {
                detail(label, format!("{} bytes", load(bytes)));
            }
        }
        for decision in metrics.decisions.lock().iter() {
            detail("Adaptive", decision.clone());
        }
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
