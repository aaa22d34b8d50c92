//! `veer query`: runs statements without a client, and prints their rows.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use veer_exec::Progress;
use veer_expr::{Error, Result, SqlState, bail, error};
use veer_planner::RunningPlan;
use veer_planner::parse::Statement;

use super::formats::{OutputFormat, Printer};
use super::report::{located, printable};
use crate::session::{CopyOut, Formats, Outcome, RowStream, Session};

/// A statement shows its progress after this long.
const QUIET_TIME: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);

/// The statements of a file, or else of standard input.
pub fn read(file: Option<&Path>) -> Result<String> {
    let file = file.filter(|path| *path != Path::new("-"));
    let (mut bytes, place) =
        (Vec::new(), file.map_or("standard input".to_owned(), |path| format!("\"{}\"", path.display())));
    let outcome = match file {
        Some(path) => std::fs::read(path).map(|read| bytes = read),
        None if io::stdin().is_terminal() => {
            bail!(SYNTAX_ERROR, "no SQL: give it as an argument, with -f FILE, or on standard input")
        }
        None => io::stdin().read_to_end(&mut bytes).map(drop),
    };
    outcome.map_err(|cause| error!(IO_ERROR, "could not read {place}: {cause}"))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => bail!(CHARACTER_NOT_IN_REPERTOIRE, "could not read {place}: it is not UTF-8"),
    }
}

pub async fn run(mut session: Session, sql: &str, format: OutputFormat) -> Result<()> {
    let statements = veer_planner::parse::parse(sql).map_err(|error| located(error, sql))?;
    for statement in &statements {
        session.begin_statement(statements.len() > 1);
        let (timeout, meter) = (session.statement_timeout(), Meter::new());
        let outcome = tokio::select! {
            outcome = run_statement(&mut session, statement, format, &meter) => outcome,
            error = timeout => Err(error),
            never = meter.show() => never,
        };
        meter.bar.finish_and_clear();
        for notice in session.notices.drain(..) {
            let severity = if notice.state == SqlState::SUCCESSFUL_COMPLETION { "notice" } else { "warning" };
            eprintln!("{severity}: {}", printable(&notice.to_string()));
        }
        outcome.map_err(|error| located(error, sql))?;
    }
    Ok(())
}

async fn run_statement(
    session: &mut Session,
    statement: &Statement,
    format: OutputFormat,
    meter: &Meter,
) -> Result<()> {
    let bound = session.bind(statement, Vec::new()).await?;
    *meter.plan.lock() = bound.plan().cloned();
    let columns = bound.columns().map_or(Vec::new(), |columns| columns.fields);
    match session.start(bound, Formats::default()).await? {
        Outcome::Done(_) => {}
        Outcome::Rows(rows) => print_rows(Printer::new(format, columns, session.environment()?), rows, meter).await?,
        Outcome::CopyOut(copy) => print_copy(copy, meter).await?,
        Outcome::CopyIn(_) => return Err(Error::unsupported("COPY FROM STDIN without a client")),
    }
    session.settle()
}

/// False once nobody reads the output any more.
pub fn print(bytes: &[u8]) -> Result<bool> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            bail!(IO_ERROR, "could not write the result: {cause}")
        }
        outcome => Ok(outcome.is_ok()),
    }
}

async fn print_rows(mut printer: Printer, mut rows: RowStream, meter: &Meter) -> Result<()> {
    while let Some(chunk) = rows.next(usize::MAX).await? {
        if !meter.print(printer.add(&chunk).as_bytes())? {
            return Ok(());
        }
    }
    meter.print(printer.finish().as_bytes()).map(drop)
}

async fn print_copy(mut copy: CopyOut, meter: &Meter) -> Result<()> {
    let write = |mut messages: &[u8]| {
        let mut data = Vec::with_capacity(messages.len());
        while let Some((&[_, length @ ..], rest)) = messages.split_first_chunk::<5>() {
            let body;
            (body, messages) = rest.split_at(u32::from_be_bytes(length) as usize - 4);
            data.extend_from_slice(body);
        }
        meter.print(&data)
    };
    let mut is_read = write(&copy.head)?;
    while is_read && let Some(chunk) = copy.rows.next(usize::MAX).await? {
        is_read = write(&chunk.bytes)?;
    }
    write(&copy.tail).map(drop)
}

/// A statement's progress bar, which only a terminal shows.
struct Meter {
    bar: ProgressBar,
    plan: Mutex<Option<RunningPlan>>,
}

impl Meter {
    fn new() -> Meter {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed} {bar:40} {percent}%").expect("the template is valid");
        Meter { bar: ProgressBar::hidden().with_style(style), plan: Mutex::default() }
    }

    async fn show<T>(&self) -> T {
        tokio::time::sleep(QUIET_TIME).await;
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        while !self.bar.is_hidden() && !self.bar.is_finished() {
            let mut progress = Progress::default();
            self.plan.lock().iter().for_each(|plan| progress.add(plan));
            self.bar.set_length(progress.rows_to_scan.max(1));
            self.bar.set_position(progress.rows_scanned);
            self.bar.tick();
            tokio::time::sleep(TICK).await;
        }
        std::future::pending().await
    }

    /// Rows on the same terminal take the bar's place.
    fn print(&self, bytes: &[u8]) -> Result<bool> {
        if !bytes.is_empty() && io::stdout().is_terminal() {
            self.bar.finish_and_clear();
        }
        print(bytes)
    }
}
