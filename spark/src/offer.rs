//! Decides whether Spark takes a plan.

use bytesize::ByteSize;
use futures::future::BoxFuture;
use veer_exec::{Chosen, Demand, Offer, RemoteEngine, Reply, stored_bytes};
use veer_expr::{Error, Result, error};
use veer_planner::{PlanOptions, dropped_hints, optimizer, physical};

use crate::obstacle::Obstacle;
use crate::split::split;
use crate::survey::Survey;
use crate::{Cluster, spread};

/// What these rules make suits only Veer's own operators.
const LOCAL_RULES: [&str; 4] =
    ["CascadeGroupingSets", "MergeScalarAggregates", "PrefilterFallible", "RewriteDistinctAggregates"];

const NO_FILES: &str = "it scans no files";

impl RemoteEngine for Cluster {
    fn offer(&self, &Offer { analyzed, options, env, demand }: &Offer) -> Result<Reply> {
        // Most queries are settled here, before any rule has run.
        match (stored_bytes(analyzed), demand) {
            (0, _) => return Ok(Reply::Declined(NO_FILES.to_owned())),
            (stored, Demand::Above(threshold)) if stored <= threshold => {
                return Ok(Reply::Declined(format!("it scans at most {}", compared(stored, threshold))));
            }
            _ => {}
        }

        let mut options = PlanOptions { dynamic_pruning: false, replan: false, ..options.clone() };
        options.disabled_rules.extend(LOCAL_RULES.map(str::to_owned));
        let disabled = [&options.disabled_rules[..], &optimizer::LOCAL_RULES.map(str::to_owned)].concat();
        let rewritten = spread::decompose(&optimizer::rewrite(analyzed, &disabled, &mut drop));
        let survey = Survey::of(&rewritten, self)?;
        if survey.rows == 0 {
            return Ok(Reply::Declined(NO_FILES.to_owned()));
        }
        let why = match demand {
            Demand::Always => "veer.engine is spark".to_owned(),
            Demand::Above(threshold) => format!("it scans {}", compared(survey.bytes, threshold)),
        };
        if matches!(demand, Demand::Above(threshold) if survey.bytes <= threshold) {
            return Ok(Reply::Declined(why));
        }

        match split(&rewritten, env, &survey, self) {
            Ok(plan) => {
                let mut optimized = physical::choose_operators(&plan, &options);
                optimized.notices.extend(dropped_hints(analyzed, &rewritten));
                Ok(Reply::Taken(Chosen { optimized, options, reason: Some(format!("Spark, because {why}")) }))
            }
            Err(Obstacle(what)) if demand == Demand::Always => Err(refusal(&what)),
            Err(Obstacle(what)) => Ok(Reply::Declined(format!("Spark cannot run {what}, although {why}"))),
        }
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.end_session())
    }
}

fn compared(bytes: u64, threshold: u64) -> String {
    let comparison = if bytes <= threshold { "within" } else { "over" };
    format!("{}, {comparison} veer.spark_threshold of {}", ByteSize(bytes), ByteSize(threshold))
}

fn refusal(what: &str) -> Error {
    error!(FEATURE_NOT_SUPPORTED, "Spark cannot run {what}")
        .with_detail("Nor can Veer run it above the scans and joins that go to Spark.")
        .with_hint("With veer.engine set to auto, such a query runs locally.")
}
