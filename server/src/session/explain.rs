//! EXPLAIN, in all its forms.

use std::time::Instant;

use serde_json::json;
use veer_exec::Engine;
use veer_expr::{Field, Result, SqlType};
use veer_planner::parse::{ExplainForm, ExplainOptions};
use veer_planner::{explain_logical, explain_rules};

use super::RowStream;
use super::query::Planned;
use crate::blocking::blocking;

pub fn columns(options: &ExplainOptions) -> Vec<Field> {
    let ty = if options.form == ExplainForm::Json { SqlType::Json } else { SqlType::Text };
    vec![Field { name: "QUERY PLAN".to_owned(), ty }]
}

impl Planned {
    pub async fn explain(self, engine: &Engine, options: ExplainOptions) -> Result<RowStream> {
        let started = Instant::now();
        if options.analyze {
            let mut results = engine.execute(&self.plan, &self.usage, |batch| Ok(batch.project(&[])));
            while results.next().await?.is_some() {}
        }
        let times = [("Planning", Some(self.planning_time)), ("Execution", options.analyze.then(|| started.elapsed()))];
        let times = times.into_iter().filter(|_| options.summary);
        let millis = times.filter_map(|(phase, time)| Some((format!("{phase} Time"), time?.as_secs_f64() * 1000.0)));
        let shown = veer_planner::ExplainOptions {
            analyze: options.analyze,
            verbose: options.verbose,
            hide_costs: !options.costs,
            hide_timing: !options.timing,
        };
        let mut lines = match options.form {
            ExplainForm::Physical => blocking(move || Ok(self.plan.explain(&shown))).await?,
            ExplainForm::Logical => blocking(move || Ok(explain_logical(&self.analyzed, &self.options))).await?,
            ExplainForm::Rules => blocking(move || Ok(explain_rules(&self.analyzed, &self.options))).await?,
            ExplainForm::Json => {
                let plan = blocking(move || self.plan.explain_json(&shown)).await?;
                let mut report = json!({ "Plan": plan });
                self.engine.into_iter().for_each(|engine| report["Engine"] = engine.into());
                millis.for_each(|(label, millis)| report[label] = millis.into());
                return RowStream::of_text(vec![vec![format!("{:#}", json!([report]))]], "EXPLAIN");
            }
        };
        lines.extend(self.engine.map(|engine| format!("Engine: {engine}")));
        lines.extend(millis.map(|(label, millis)| format!("{label}: {millis:.3} ms")));
        RowStream::of_text(vec![lines], "EXPLAIN")
    }
}
