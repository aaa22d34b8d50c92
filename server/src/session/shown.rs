//! What the system views and functions show of a session and of the server.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use veer_catalog::{Activity, ActivityView, DATABASE_OID, Login, Row, Signal, role_oid, row};
use veer_exec::Wait;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Result, SqlType, Value, error};

use super::cursor::Declared;
use super::prepared::Prepared;
use crate::activity::{Live, Registration, Sessions};
use crate::queries::Record;
use crate::secrets::masked;
use crate::totals::Total;

/// A session shares it with its running queries.
pub struct Shown {
    pub statements: Mutex<HashMap<String, Arc<Prepared>>>,
    pub cursors: Mutex<Vec<Weak<Declared>>>,
    live: Arc<Live>,
    sessions: Sessions,
}

impl Shown {
    pub fn new(registration: &Registration) -> Shown {
        let (live, sessions) = (registration.live.clone(), registration.sessions.clone());
        Shown { statements: Mutex::default(), cursors: Mutex::default(), live, sessions }
    }
}

impl Activity for Shown {
    fn rows(&self, view: ActivityView, is_admin: bool) -> Vec<Row> {
        let is_visible = |user: &Login| is_admin || *user == self.live.login;
        let sessions = || self.sessions.all().into_iter().filter(|live| is_visible(&live.login));
        match view {
            ActivityView::Sessions => sessions().map(|live| activity_row(&live)).collect(),
            ActivityView::Encryption => sessions().map(|live| ssl_row(&live)).collect(),
            ActivityView::StatementTotals => self
                .sessions
                .queries
                .totals
                .all()
                .iter()
                .filter(|total| is_visible(&total.user))
                .map(total_row)
                .collect(),
            ActivityView::PreparedStatements => {
                let statements = self.statements.lock();
                let named = statements.iter().filter(|(name, _)| !name.is_empty());
                named.map(|(name, prepared)| prepared_row(name, prepared)).collect()
            }
            ActivityView::Cursors => {
                self.cursors.lock().iter().filter_map(Weak::upgrade).map(|cursor| cursor_row(&cursor)).collect()
            }
            ActivityView::Queries => {
                let queries = self.sessions.queries.all();
                queries.iter().filter(|query| is_visible(&query.user)).map(|query| query_row(query, is_admin)).collect()
            }
        }
    }

    fn addresses(&self) -> Option<(SocketAddr, SocketAddr)> {
        self.live.client.map(|peer| (peer.address, peer.server))
    }

    fn server_start(&self) -> Timestamptz {
        self.sessions.started
    }

    fn signal(&self, process_id: i32, signal: Signal, is_admin: bool) -> Result<bool> {
        let Some(other) = self.sessions.get(process_id) else { return Ok(false) };
        if !is_admin && other.login != self.live.login {
            let action = match signal {
                Signal::Cancel => "cancel query",
                Signal::Terminate => "terminate process",
            };
            return Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied to {action}")
                .with_detail("Only an admin may do that to the session of another user."));
        }
        match signal {
            Signal::Cancel => other.cancel.send_replace(()),
            Signal::Terminate => other.terminate.notify_one(),
        }
        Ok(true)
    }

    fn reload_configuration(&self) {
        self.sessions.accounts.reload();
    }

    fn reset_statement_totals(&self) {
        self.sessions.queries.totals.reset();
    }
}

fn activity_row(live: &Live) -> Row {
    let (activity, client) = (live.activity.lock().clone(), live.client.map(|client| client.address));
    let (wait_type, wait) = match live.query.waiting_for() {
        _ if activity.state != "active" => Some(("Client", "ClientRead")),
        wait => wait.map(|wait| ("Resource", names_of(wait).1)),
    }
    .unzip();
    row! {
        datid: DATABASE_OID, datname: &*live.database, pid: live.process_id, usesysid: role_oid(&live.login.name),
        usename: &live.login.name, application_name: &*activity.application, backend_type: "client backend",
        client_addr: client.map(|client| client.ip()), client_port: client.map(|client| client.port()),
        backend_start: live.started, xact_start: activity.transaction_started, query_start: activity.query_started,
        state_change: activity.state_changed, state: activity.state, query: &*masked(&activity.query),
        wait_event_type: wait_type, wait_event: wait,
        leader_pid: Value::Null, backend_xid: Value::Null, backend_xmin: Value::Null, query_id: Value::Null,
    }
}

fn ssl_row(live: &Live) -> Row {
    row!(pid: live.process_id, ssl: live.client.is_some_and(|client| client.encrypted), bits: Value::Null)
}

fn prepared_row(name: &str, prepared: &Prepared) -> Row {
    let oids = |types: &[SqlType]| types.iter().map(SqlType::oid).collect::<Vec<_>>();
    row! {
        name: name, statement: &*masked(&prepared.text), prepare_time: prepared.time, from_sql: prepared.from_sql,
        parameter_types: oids(&prepared.parameters),
        result_types: prepared.columns.as_ref().map(|columns| oids(&columns.types())),
    }
}

fn cursor_row(cursor: &Declared) -> Row {
    row! {
        name: &cursor.name, statement: &*masked(&cursor.text), is_holdable: cursor.options.hold,
        is_binary: cursor.options.binary, is_scrollable: cursor.options.scroll, creation_time: cursor.time,
    }
}

fn query_row(query: &Record, is_admin: bool) -> Row {
    let progress = (is_admin || !query.reads_concealed_view).then_some(query.progress);
    row! {
        id: query.id, pid: query.process_id, user_name: &query.user.name, state: query.state(), started: query.started,
        duration_ms: Value::Float(query.milliseconds()), rows: query.rows,
        progress: progress.map(|_| Value::Float(query.share_done())),
        rows_scanned: progress.map(|it| it.rows_scanned), bytes_read: progress.map(|it| it.bytes_read),
        sqlstate: query.error().map(|error| error.state.code()), error: query.error().map(|error| &error.message),
        query: query.abridged_text(), application_name: &*query.application,
        waiting_for: query.waiting_for.map(|wait| names_of(wait).0), wait_ms: query.waited.as_secs_f64() * 1000.0,
        peak_memory: progress.map(|_| query.peak_memory),
    }
}

/// In `veer.queries`, and as a `wait_event`.
fn names_of(wait: Wait) -> (&'static str, &'static str) {
    match wait {
        Wait::LargeQuerySlot => ("a slot for large queries", "LargeQuerySlot"),
        Wait::UserSlot => ("its user's other queries", "UserQuerySlot"),
        Wait::Memory => ("memory", "Memory"),
    }
}

fn total_row(total: &Total) -> Row {
    row! {
        userid: role_oid(&total.user.name), dbid: DATABASE_OID, toplevel: true, queryid: total.id as i64, query: &total.text,
        calls: total.calls, total_exec_time: total.time, min_exec_time: total.least_time, max_exec_time: total.most_time,
        mean_exec_time: total.mean_time(), stddev_exec_time: total.deviation(), rows: total.rows, stats_since: total.since,
    }
}
