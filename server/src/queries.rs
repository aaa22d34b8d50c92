//! The running queries and the recent ones, for the log, `veer.queries` and the metrics.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use veer_exec::Progress;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Error, Result, SqlState};
use veer_planner::RunningPlan;

use crate::metrics::Metrics;
use crate::secrets::{masked, masked_message, without_padding};

const RECENT: usize = 1000;
/// Of a query's text and of an error's message, in bytes.
pub const LONGEST_TEXT: usize = 4096;

#[derive(Default)]
pub struct Queries {
    state: Mutex<State>,
    pub metrics: Metrics,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// By session.
    running: BTreeMap<i32, Record>,
    recent: VecDeque<Record>,
}

#[derive(Clone)]
pub struct Record {
    pub id: u64,
    pub process_id: i32,
    pub user: String,
    pub started: Timestamptz,
    /// Those that were sent.
    pub rows: u64,
    pub progress: Progress,
    /// If so, `progress` tells of rows that its user may not see.
    pub reads_concealed_view: bool,
    /// As it was sent, until the query ends.
    text: Arc<str>,
    clock: Instant,
    /// The latest statement's, until it is counted in `progress`.
    plan: Option<RunningPlan>,
    ended: Option<(Duration, Result<()>)>,
}

/// A statement as it is logged and kept: without its secrets, and cut short.
pub fn abridged(sql: &str) -> String {
    let masked = masked(sql);
    if masked.len() <= LONGEST_TEXT {
        return masked.into_owned();
    }
    shortened(&without_padding(&masked, LONGEST_TEXT)).to_owned()
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}

impl Record {
    pub fn state(&self) -> &'static str {
        match &self.ended {
            None => "running",
            Some((_, Ok(()))) => "finished",
            Some((_, Err(error))) if error.state == SqlState::QUERY_CANCELED => "canceled",
            Some(_) => "failed",
        }
    }

    pub fn error(&self) -> Option<&Error> {
        self.ended.as_ref()?.1.as_ref().err()
    }

    pub fn abridged_text(&self) -> String {
        if self.ended.is_some() { self.text.to_string() } else { abridged(&self.text) }
    }

    pub fn milliseconds(&self) -> f64 {
        self.ended.as_ref().map_or_else(|| self.clock.elapsed(), |(time, _)| *time).as_micros() as f64 / 1000.0
    }

    /// By the rows that its scans have taken.
    pub fn share_done(&self) -> f64 {
        match self.ended {
            Some((_, Ok(()))) => 1.0,
            _ => self.progress.rows_scanned as f64 / self.progress.rows_to_scan.max(1) as f64,
        }
    }

    fn count_plan(&mut self) {
        self.plan.take().iter().for_each(|plan| self.progress.add(plan));
    }
}

/// One session's place among the queries.
pub struct CurrentQuery {
    pub queries: Arc<Queries>,
    pub process_id: i32,
    pub user: String,
}

impl CurrentQuery {
    /// Bind and Execute both begin the same text, which is one query.
    pub fn start(&self, text: &Arc<str>) {
        if self.queries.state.lock().running.get(&self.process_id).is_some_and(|record| Arc::ptr_eq(&record.text, text))
        {
            return;
        }
        self.end(Ok(()));
        let mut state = self.queries.state.lock();
        state.last_id += 1;
        let record = Record {
            id: state.last_id,
            process_id: self.process_id,
            user: self.user.clone(),
            started: Timestamptz::now(),
            rows: 0,
            progress: Progress::default(),
            reads_concealed_view: false,
            text: text.clone(),
            clock: Instant::now(),
            plan: None,
            ended: None,
        };
        state.running.insert(self.process_id, record);
    }

    pub fn planned(&self, plan: &RunningPlan, _usage: &Arc<veer_exec::Usage>) {
        let reads_concealed_view = plan.reads_concealed_view();
        if let Some(record) = self.queries.state.lock().running.get_mut(&self.process_id) {
            record.count_plan();
            record.reads_concealed_view |= reads_concealed_view;
            record.plan = Some(plan.clone());
        }
    }

    pub fn sent(&self, rows: usize) {
        self.queries.state.lock().running.entry(self.process_id).and_modify(|record| record.rows += rows as u64);
    }

    /// Ends the session's query with an error, and logs its message.
    pub fn fail(&self, error: &Error) {
        let running = self.queries.state.lock().running.get(&self.process_id).map(|record| record.text.clone());
        let reason = || masked_message(&error.message, running.as_deref().unwrap_or_default());
        self.end(Err(error));
        match error.state {
            SqlState::INTERNAL_ERROR | SqlState::DATA_CORRUPTED | SqlState::IO_ERROR | SqlState::OUT_OF_MEMORY => {
                tracing::error!(state = error.state.code(), reason = reason(), "a query failed");
            }
            _ => tracing::debug!(state = error.state.code(), reason = reason(), "a query failed"),
        }
    }

    /// Ends the session's query, if it has one.
    pub fn end(&self, outcome: Result<(), &Error>) {
        let Some(mut record) = self.queries.state.lock().running.remove(&self.process_id) else { return };
        let time = record.clock.elapsed();
        let outcome = outcome.map_err(|it| Error::new(it.state, shortened(&masked_message(&it.message, &record.text))));
        record.count_plan();
        record.text = abridged(&record.text).into();
        record.ended = Some((time, outcome));
        tracing::info!(
            target: "query",
            id = record.id,
            user = record.user,
            state = record.state(),
            duration_ms = record.milliseconds(),
            rows = record.rows,
            bytes_read = record.progress.bytes_read,
            sqlstate = record.error().map(|error| error.state.code()),
            sql = &*record.text,
            "query"
        );
        self.queries.metrics.count_query(record.state(), time, record.rows, record.progress.bytes_read);
        let recent = &mut self.queries.state.lock().recent;
        if recent.len() == RECENT {
            recent.pop_front();
        }
        recent.push_back(record);
    }
}

impl Queries {
    pub fn all(&self) -> Vec<Record> {
        let mut records: Vec<_> = {
            let state = self.state.lock();
            state.recent.iter().chain(state.running.values()).cloned().collect()
        };
        records.iter_mut().for_each(Record::count_plan);
        records
    }

    pub fn running(&self) -> usize {
        self.state.lock().running.len()
    }
}
