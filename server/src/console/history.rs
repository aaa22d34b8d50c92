//! Running and recent queries. None of this is a query itself, so it works while its user is at their limit of those.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use veer_expr::Error;

use super::api::Failure;
use super::visitor::{Console, Visitor};
use crate::blocking::blocking;
use crate::queries::Record;

const LISTED: usize = 200;
/// What an admin sees of each operator in another user's plan. The rest has that user's literals, which may be secret.
const WITHOUT_LITERALS: [&str; 9] = [
    "Node Type",
    "Relation Name",
    "Plan Rows",
    "Actual Rows",
    "Actual Own Time",
    "Adaptive",
    "Peak memory",
    "Spilled",
    "Plans",
];

#[derive(Deserialize)]
pub struct Chosen {
    id: u64,
}

/// As `veer.queries` has them.
fn visible(console: &Console, visitor: &Visitor) -> Vec<Record> {
    let (mut all, is_admin) = (console.server.sessions.queries.all(), console.is_admin(visitor));
    all.retain(|record| is_admin || record.user == visitor.live.login);
    all
}

fn is_running(record: &Record) -> bool {
    matches!(record.state(), "running" | "waiting")
}

fn summary(record: &Record, is_admin: bool) -> Value {
    json!({
        "id": record.id, "user": record.user.name, "application": &*record.application, "state": record.state(),
        "isRunning": is_running(record), "started": record.started.0 / 1000, "milliseconds": record.milliseconds(), "rows": record.rows,
        "progress": (is_admin || !record.reads_concealed_view).then(|| record.share_done()),
        "error": record.error().map(|error| &error.message), "sql": record.abridged_text(),
    })
}

pub async fn list(State(console): State<Arc<Console>>, visitor: Visitor) -> Result<Json<Vec<Value>>, Failure> {
    let list = move || {
        let (mut records, is_admin) = (visible(&console, &visitor), console.is_admin(&visitor));
        records.sort_by_key(|record| (is_running(record), record.id));
        Ok(records.iter().rev().take(LISTED).map(|record| summary(record, is_admin)).collect())
    };
    Ok(Json(blocking(list).await?))
}

pub async fn plan(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Json(Chosen { id }): Json<Chosen>,
) -> Result<Json<Value>, Failure> {
    let describe = move || {
        let Some(record) = visible(&console, &visitor).into_iter().find(|record| record.id == id) else {
            return Ok(Value::Null);
        };
        let diagram = console.server.sessions.queries.diagram(&record).map(|diagram| diagram.json());
        // One that is too deep to read back is too deep to draw.
        let mut answer = diagram.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_else(|| json!({}));
        if record.user != visitor.live.login {
            remove_literals(&mut answer["plan"]);
        }
        answer["query"] = summary(&record, console.is_admin(&visitor));
        Ok::<_, Error>(answer)
    };
    Ok(Json(blocking(describe).await?))
}

fn remove_literals(operator: &mut Value) {
    let Some(fields) = operator.as_object_mut() else { return };
    fields.retain(|name, _| WITHOUT_LITERALS.contains(&name.as_str()));
    fields.get_mut("Plans").and_then(Value::as_array_mut).into_iter().flatten().for_each(remove_literals);
}

/// Whether the query was still running.
pub async fn cancel(
    State(console): State<Arc<Console>>,
    visitor: Visitor,
    Json(Chosen { id }): Json<Chosen>,
) -> Json<bool> {
    let may_cancel = |login: &_| *login == visitor.live.login || console.is_admin(&visitor);
    let session =
        console.server.sessions.all().into_iter().find(|live| live.query.id() == Some(id) && may_cancel(&live.login));
    Json(session.map(|live| live.cancel.send_replace(())).is_some())
}
