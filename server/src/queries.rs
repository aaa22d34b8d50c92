//! The running queries and the recent ones, for the log, `veer.queries` and the metrics.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use veer_catalog::Login;
use veer_exec::{Progress, Usage, Wait};
use veer_expr::temporal::Timestamptz;
use veer_expr::{Error, Result, SqlState};
use veer_planner::RunningPlan;

use crate::diagrams::{Diagram, Diagrams};
use crate::metrics::Metrics;
use crate::secrets::{masked, masked_message, without_padding};
use crate::totals::Totals;

const RECENT: usize = 1000;
/// So many of the slowest stay for a day after they have ceased to be recent.
const SLOWEST: usize = 200;
const SLOWEST_LAST: Duration = Duration::from_secs(24 * 60 * 60);
/// Of a query's text and of an error's message, in bytes.
pub const LONGEST_TEXT: usize = 4096;

#[derive(Default)]
pub struct Queries {
    state: Mutex<State>,
    pub metrics: Metrics,
    pub totals: Totals,
    /// Only a server with a console has them.
    pub diagrams: OnceLock<Diagrams>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    /// By session.
    running: BTreeMap<i32, Record>,
    recent: VecDeque<Record>,
    /// The slowest first.
    slowest: Vec<Record>,
    expired_at_id: u64,
}

impl State {
    fn add(&mut self, record: Record) {
        self.recent.push_back(record);
        let is_full = self.recent.len() > RECENT;
        let Some(old) = self.recent.pop_front_if(|_| is_full) else { return };
        if old.id >= self.expired_at_id + RECENT as u64 {
            self.slowest.retain(|record| record.clock.elapsed() < SLOWEST_LAST);
            self.expired_at_id = old.id;
        }
        let place = self.slowest.partition_point(|record| record.milliseconds() >= old.milliseconds());
        self.slowest.insert(place, old);
        self.slowest.truncate(SLOWEST);
    }
}

#[derive(Clone)]
pub struct Record {
    pub id: u64,
    pub process_id: i32,
    pub user: Login,
    pub application: Arc<str>,
    pub started: Timestamptz,
    /// Those that were sent.
    pub rows: u64,
    pub progress: Progress,
    pub waited: Duration,
    pub peak_memory: usize,
    /// If so, `progress` tells of rows that its user may not see.
    pub reads_concealed_view: bool,
    /// As it was sent, until the query ends.
    text: Arc<str>,
    clock: Instant,
    /// The latest statement's, until it is counted in `progress`.
    plan: Option<(RunningPlan, Arc<Usage>)>,
    /// The same, until the query ends.
    diagram: Option<Arc<Diagram>>,
    pub waiting_for: Option<Wait>,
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
            None if self.waiting_for.is_some() => "waiting",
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

    fn current_wait(&self) -> Option<Wait> {
        self.plan.as_ref()?.1.waiting_for()
    }

    fn count_plan(&mut self) {
        let Some((plan, usage)) = self.plan.take() else { return };
        self.progress.add(&plan);
        self.waited += usage.waited();
        self.peak_memory = self.peak_memory.max(usage.peak_memory());
    }
}

/// One session's place among the queries.
pub struct CurrentQuery {
    pub queries: Arc<Queries>,
    pub process_id: i32,
    pub user: Login,
}

impl CurrentQuery {
    /// Bind and Execute both begin the same text, which is one query.
    pub fn start(&self, text: &Arc<str>, application: Arc<str>) {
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
            application,
            rows: 0,
            waited: Duration::ZERO,
            peak_memory: 0,
            waiting_for: None,
            progress: Progress::default(),
            reads_concealed_view: false,
            text: text.clone(),
            clock: Instant::now(),
            plan: None,
            diagram: None,
            ended: None,
        };
        state.running.insert(self.process_id, record);
    }

    pub fn planned(&self, plan: &RunningPlan, usage: &Arc<Usage>, rules: Vec<&'static str>) {
        let reads_concealed_view = plan.reads_concealed_view();
        if let Some(record) = self.queries.state.lock().running.get_mut(&self.process_id) {
            record.count_plan();
            record.reads_concealed_view |= reads_concealed_view;
            record.plan = Some((plan.clone(), usage.clone()));
            record.diagram = self.queries.diagrams.get().map(|_| Diagram::new(plan.clone(), rules).into());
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
        if let Some((diagrams, diagram)) = self.queries.diagrams.get().zip(record.diagram.take()) {
            diagrams.keep(record.id, diagram, &record.application, time);
        }
        record.text = abridged(&record.text).into();
        record.ended = Some((time, outcome));
        tracing::info!(
            target: "query",
            id = record.id,
            user = record.user.name,
            state = record.state(),
            duration_ms = record.milliseconds(),
            rows = record.rows,
            bytes_read = record.progress.bytes_read,
            sqlstate = record.error().map(|error| error.state.code()),
            sql = &*record.text,
            "query"
        );
        self.queries.metrics.count_query(record.state(), time, record.rows, record.progress.bytes_read);
        if record.error().is_none() {
            self.queries.totals.add(&record.user, &record.text, record.milliseconds(), record.rows);
        }
        self.queries.state.lock().add(record);
    }

    pub fn id(&self) -> Option<u64> {
        Some(self.queries.state.lock().running.get(&self.process_id)?.id)
    }

    pub fn waiting_for(&self) -> Option<Wait> {
        self.queries.state.lock().running.get(&self.process_id)?.current_wait()
    }
}

impl Queries {
    pub fn all(&self) -> Vec<Record> {
        let mut records: Vec<_> = {
            let state = self.state.lock();
            state.slowest.iter().chain(&state.recent).chain(state.running.values()).cloned().collect()
        };
        for record in &mut records {
            record.waiting_for = record.current_wait();
            record.count_plan();
        }
        records.sort_by_key(|record| record.id);
        records
    }

    pub fn diagram(&self, record: &Record) -> Option<Arc<Diagram>> {
        record.diagram.clone().or_else(|| self.diagrams.get()?.get(record.id))
    }

    pub fn running(&self) -> usize {
        self.state.lock().running.len()
    }
}
