//! The running queries and the recent ones, for the log, `veer.queries` and the metrics.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use veer_exec::Progress;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Error, Result, SqlState};
use veer_planner::PhysicalPlan;

use crate::activity::Live;

const RECENT: usize = 1000;
/// Of a query's text and of an error's message, in bytes.
const LONGEST_TEXT: usize = 4096;
/// The upper ends of the histogram's buckets, in seconds.
pub const DURATIONS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 300.0];

#[derive(Default)]
pub struct Queries(Mutex<State>);

#[derive(Default)]
struct State {
    last_id: u64,
    /// By session.
    running: BTreeMap<i32, Record>,
    recent: VecDeque<Record>,
    totals: Totals,
}

/// Of the queries that have ended.
#[derive(Clone, Default)]
pub struct Totals {
    pub by_state: BTreeMap<&'static str, u64>,
    /// How many took at most each of [`DURATIONS`].
    pub within: [u64; DURATIONS.len()],
    pub seconds: f64,
    pub rows: u64,
    pub bytes_read: u64,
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
    text: Arc<str>,
    clock: Instant,
    /// The latest statement's, until it is counted in `progress`.
    plan: Option<PhysicalPlan>,
    ended: Option<(Duration, Result<()>)>,
}

/// A statement as it may be logged or shown: it ends where a string follows the word PASSWORD, as in `ALTER USER`.
pub fn without_password(sql: &str) -> &str {
    const WORD: &[u8] = b"password";
    let ends = sql.as_bytes().windows(WORD.len()).zip(WORD.len()..).filter(|(word, _)| word.eq_ignore_ascii_case(WORD));
    let is_secret = |&end: &usize| sql[end..].trim_start().trim_start_matches(['e', 'E']).starts_with(['\'', '$']);
    &sql[..ends.map(|(_, end)| end).find(is_secret).unwrap_or(sql.len())]
}

pub fn shortened(text: &str) -> &str {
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

    pub fn shortened_text(&self) -> &str {
        shortened(without_password(&self.text))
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

impl Live {
    /// Bind and Execute both begin the same text, which is one query.
    pub fn start_query(&self, text: &Arc<str>) {
        if self.queries.0.lock().running.get(&self.process_id).is_some_and(|record| Arc::ptr_eq(&record.text, text)) {
            return;
        }
        self.end_query(Ok(()));
        let mut state = self.queries.0.lock();
        state.last_id += 1;
        let record = Record {
            id: state.last_id,
            process_id: self.process_id,
            user: self.user.name.clone(),
            started: Timestamptz::now(),
            rows: 0,
            progress: Progress::default(),
            text: text.clone(),
            clock: Instant::now(),
            plan: None,
            ended: None,
        };
        state.running.insert(self.process_id, record);
    }

    pub fn planned(&self, plan: &PhysicalPlan) {
        if let Some(record) = self.queries.0.lock().running.get_mut(&self.process_id) {
            record.count_plan();
            record.plan = Some(plan.clone());
        }
    }

    pub fn sent(&self, rows: usize) {
        self.queries.0.lock().running.entry(self.process_id).and_modify(|record| record.rows += rows as u64);
    }

    /// Ends the session's query, if it has one.
    pub fn end_query(&self, outcome: Result<(), &Error>) {
        let Some(mut record) = self.queries.0.lock().running.remove(&self.process_id) else { return };
        let (time, outcome) =
            (record.clock.elapsed(), outcome.map_err(|it| Error::new(it.state, shortened(&it.message))));
        record.count_plan();
        (record.text, record.ended) = (record.shortened_text().into(), Some((time, outcome)));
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
        let State { recent, totals, .. } = &mut *self.queries.0.lock();
        *totals.by_state.entry(record.state()).or_default() += 1;
        for (count, most) in totals.within.iter_mut().zip(DURATIONS) {
            *count += u64::from(time.as_secs_f64() <= most);
        }
        totals.seconds += time.as_secs_f64();
        totals.rows += record.rows;
        totals.bytes_read += record.progress.bytes_read;
        if recent.len() == RECENT {
            recent.pop_front();
        }
        recent.push_back(record);
    }
}

impl Queries {
    pub fn all(&self) -> Vec<Record> {
        let mut records: Vec<_> = {
            let state = self.0.lock();
            state.recent.iter().chain(state.running.values()).cloned().collect()
        };
        records.iter_mut().for_each(Record::count_plan);
        records
    }

    pub fn running(&self) -> usize {
        self.0.lock().running.len()
    }

    pub fn totals(&self) -> Totals {
        self.0.lock().totals.clone()
    }
}
