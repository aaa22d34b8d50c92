//! The plans of running and recent queries, as the console draws them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use veer_planner::{ExplainOptions, RunningPlan};

/// The `application_name` of the console's sessions.
pub const CONSOLE: &str = "veer console";
/// Of the queries that have ended.
const KEPT: usize = 100;
/// The plan of another client's query is kept if it took this long.
const WORTH_KEEPING: Duration = Duration::from_millis(100);
const MOST_BYTES: usize = 256 << 10;

pub struct Diagram(Mutex<State>);

enum State {
    /// It holds the query's tables, so it is not kept in this form.
    Live(RunningPlan, Vec<&'static str>),
    Drawn(String),
}

impl Diagram {
    pub fn new(plan: RunningPlan, rules: Vec<&'static str>) -> Diagram {
        Diagram(Mutex::new(State::Live(plan, rules)))
    }

    /// The plan as EXPLAIN gives it in JSON, and the rules that fired. Blocks.
    pub fn json(&self) -> String {
        match &*self.0.lock() {
            State::Drawn(text) => text.clone(),
            State::Live(plan, rules) => {
                let shown = plan.explain_json(&ExplainOptions { analyze: true, ..ExplainOptions::default() });
                // They would tell how a concealed view is defined.
                let rules = (!plan.reads_concealed_view()).then_some(rules);
                let text = json!({ "plan": shown.unwrap_or(Value::Null), "rules": rules }).to_string();
                if text.len() <= MOST_BYTES { text } else { json!({ "plan": null }).to_string() }
            }
        }
    }
}

/// By the ids of their queries.
#[derive(Default)]
pub struct Diagrams(Mutex<VecDeque<(u64, Arc<Diagram>)>>);

impl Diagrams {
    pub fn keep(&self, id: u64, diagram: Arc<Diagram>, application: &str, time: Duration) {
        if application != CONSOLE && time < WORTH_KEEPING {
            return;
        }
        let mut kept = self.0.lock();
        if kept.len() == KEPT {
            kept.pop_front();
        }
        kept.push_back((id, diagram.clone()));
        tokio::task::spawn_blocking(move || {
            let drawn = diagram.json();
            *diagram.0.lock() = State::Drawn(drawn);
        });
    }

    pub fn get(&self, id: u64) -> Option<Arc<Diagram>> {
        self.0.lock().iter().find(|(own, _)| *own == id).map(|(_, diagram)| diagram.clone())
    }
}
