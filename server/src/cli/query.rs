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
use veer_storage::StagedFile;

use super::formats::Printer;
use super::output::{Form, Output};
use super::report::{located, printable};
use crate::session::{Formats, Outcome, RowStream, Session};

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

pub async fn run(mut session: Session, sql: &str, output: Output) -> Result<()> {
    let statements = veer_planner::parse::parse(sql).map_err(|error| located(error, sql))?;
    let mut destination = Destination { form: output.form()?, file: output.file()?, has_result: false };
    for statement in &statements {
        session.begin_statement(statements.len() > 1);
        let (timeout, meter) = (session.statement_timeout(), Meter::new());
        let outcome = tokio::select! {
            outcome = run_statement(&mut session, statement, &mut destination, &meter) => outcome,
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
    if destination.file.is_some() && !destination.has_result {
        bail!(INVALID_PARAMETER_VALUE, "no statement gives rows for --output");
    }
    session.commit_implicit()?;
    destination.file.map_or(Ok(()), StagedFile::finish)
}

struct Destination {
    form: Form,
    /// Absent for standard output.
    file: Option<StagedFile>,
    has_result: bool,
}

impl Destination {
    fn start_result(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_result, true) && self.file.is_some() {
            bail!(INVALID_PARAMETER_VALUE, "--output takes one result, but several statements give rows");
        }
        Ok(())
    }

    /// False once nobody reads it any more.
    fn write(&mut self, bytes: &[u8], meter: &Meter) -> Result<bool> {
        self.file.as_mut().map_or_else(|| meter.print(bytes), |file| file.write(bytes).map(|()| true))
    }
}

async fn run_statement(
    session: &mut Session,
    statement: &Statement,
    destination: &mut Destination,
    meter: &Meter,
) -> Result<()> {
    let bound = session.bind(&destination.form.statement_for(statement)?, Vec::new()).await?;
    *meter.plan.lock() = bound.plan().cloned();
    let columns = bound.columns().map_or(Vec::new(), |columns| columns.fields);
    match session.start(bound, Formats::default()).await? {
        Outcome::Done(_) => {}
        Outcome::Rows(rows) => {
            let Form::Printed(format) = destination.form else {
                return Err(Error::unsupported("saving this statement's rows so"));
            };
            destination.start_result()?;
            print_rows(Printer::new(format, columns, session.environment()?), rows, |bytes| {
                destination.write(bytes, meter)
            })
            .await?;
        }
        Outcome::CopyOut(copy) => {
            destination.start_result()?;
            copy.drain(|bytes| destination.write(bytes, meter)).await?;
        }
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

async fn print_rows(
    mut printer: Printer,
    mut rows: RowStream,
    mut write: impl FnMut(&[u8]) -> Result<bool>,
) -> Result<()> {
    while let Some(chunk) = rows.next(usize::MAX).await? {
        if !write(printer.add(&chunk).as_bytes())? {
            return Ok(());
        }
    }
    write(printer.finish().as_bytes()).map(drop)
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
