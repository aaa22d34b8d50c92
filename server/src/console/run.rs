//! Runs a visitor's SQL, and streams what happens as lines of JSON.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use veer_catalog::settings::Setting;
use veer_expr::interrupt::Interrupt;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Category, Error, Field, Result, SqlType, bail};
use veer_planner::parse::{Statement, parse};

use crate::blocking::blocking;
use crate::session::{Block, Formats, Outcome, RowStream, Session, is_number};

/// The page gets no more of a result than this.
const MOST_ROWS: usize = 500_000;
const MOST_BYTES: usize = 100 << 20;

pub struct Job {
    pub sql: Arc<str>,
    /// Closing it cancels the query.
    pub events: mpsc::Sender<String>,
}

pub fn error_json(error: &Error) -> Value {
    json!({
        "state": error.state.code(), "message": error.message, "detail": error.detail, "hint": error.hint, "position": error.position,
    })
}

async fn send(events: &mpsc::Sender<String>, event: Value) -> Result<()> {
    events.send(format!("{event}\n")).await.map_err(|_| Error::canceled())
}

/// Follows a job, as ReadyForQuery does on the wire.
pub fn rest(session: &mut Session) {
    session.registration.live.rest(session.block().idle_state(), session.settings().get(Setting::ApplicationName));
}

pub async fn run(session: &mut Session, Job { sql, events }: Job) {
    let live = session.registration.live.clone();
    let mut cancels = live.cancel.subscribe();
    live.begin(sql.clone());
    let outcome = {
        // Never raised: it stops a step that takes more memory than there is.
        let (interrupt, work) = (Interrupt::default(), pin!(statements(session, sql, &events)));
        tokio::select! {
            outcome = interrupt.watch(work) => outcome,
            _ = cancels.changed() => Err(Error::canceled()),
            () = events.closed() => Err(Error::canceled()),
        }
    };
    let outcome = outcome.and_then(|()| session.commit_implicit());
    if let Err(error) = &outcome {
        live.query.fail(error);
        session.fail();
    }
    rest(session);
    let notices: Vec<_> = session.notices.drain(..).map(|notice| notice.to_string()).collect();
    let is_in_transaction = session.block() != Block::None;
    let end = json!({ "end": { "error": outcome.err().as_ref().map(error_json), "notices": notices, "inTransaction": is_in_transaction } });
    // The session is free again even if the page has stopped reading.
    tokio::spawn(async move { send(&events, end).await });
}

async fn statements(session: &mut Session, sql: Arc<str>, events: &mpsc::Sender<String>) -> Result<()> {
    if session.block() == Block::None && session.registration.sessions.are_closing.load(Relaxed) {
        bail!(ADMIN_SHUTDOWN, "the server is shutting down");
    }
    session.statement_start = Timestamptz::now();
    send(events, json!({ "id": session.registration.live.query.id() })).await?;
    let statements = blocking(move || parse(&sql)).await?;
    for statement in &statements {
        session.begin_statement(statements.len() > 1);
        let timeout = session.statement_timeout();
        tokio::select! {
            outcome = one(session, statement, events) => outcome?,
            error = timeout => return Err(error),
        }
    }
    Ok(())
}

async fn one(session: &mut Session, statement: &Statement, events: &mpsc::Sender<String>) -> Result<()> {
    let bound = session.bind(statement, Vec::new()).await?;
    let columns: Vec<_> = bound.columns().iter().flat_map(|columns| &columns.fields).map(column_json).collect();
    let done = match session.start(bound, Formats::default()).await? {
        Outcome::Done(tag) => json!({ "tag": tag }),
        Outcome::Rows(rows) => {
            send(events, json!({ "columns": columns })).await?;
            json!({ "isCut": send_rows(session, rows, events).await? })
        }
        Outcome::CopyOut(_) | Outcome::CopyIn(_) => return Err(Error::unsupported("COPY in the console")),
    };
    session.settle()?;
    send(events, done).await
}

fn column_json(Field { name, ty }: &Field) -> Value {
    let is_moment = ty.category() == Category::DateTime && !matches!(ty, SqlType::Time | SqlType::Timetz);
    json!({ "name": name, "type": ty.to_string(), "isNumber": is_number(ty), "isMoment": is_moment })
}

/// Whether there were more than the page gets.
async fn send_rows(session: &mut Session, mut rows: RowStream, events: &mpsc::Sender<String>) -> Result<bool> {
    let (mut count, mut bytes) = (0, 0);
    while let Some(chunk) = rows.next((MOST_ROWS - count).max(1)).await? {
        bytes += chunk.bytes.len();
        if count == MOST_ROWS || bytes > MOST_BYTES {
            return Ok(true);
        }
        count += chunk.rows;
        session.registration.live.query.sent(chunk.rows);
        let texts = serde_json::to_string(&chunk.texts().collect::<Vec<_>>()).map_err(Error::internal)?;
        events.send(format!("{{\"rows\":{texts}}}\n")).await.map_err(|_| Error::canceled())?;
    }
    Ok(false)
}
