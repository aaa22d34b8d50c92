//! Runs statements without a client, and prints their rows as a table.

use std::io::{self, BufWriter, Write};

use unicode_width::UnicodeWidthStr;
use veer_expr::{Error, Field, Result, SqlType, error};

use crate::session::{CopyOut, Formats, Outcome, RowStream, Session};

/// Column widths come from the first rows, so that a large result streams.
const MEASURED_ROWS: usize = 10_000;

pub async fn run(mut session: Session, sql: &str) -> Result<()> {
    let statements = veer_planner::parse::parse(sql).map_err(located)?;
    for statement in &statements {
        session.begin_statement(statements.len() > 1);
        let timeout = session.statement_timeout();
        let run = async {
            let bound = session.bind(statement, Vec::new()).await?;
            let columns = bound.columns();
            match session.start(bound, Formats::default()).await? {
                Outcome::Done(_) => Ok(()),
                Outcome::Rows(rows) => print_table(&columns.map_or(Vec::new(), |columns| columns.fields), rows).await,
                Outcome::CopyOut(copy) => print_copy(copy).await,
                Outcome::CopyIn(_) => Err(Error::unsupported("COPY FROM STDIN without a client")),
            }?;
            session.settle()
        };
        tokio::select! {
            outcome = run => outcome.map_err(located)?,
            error = timeout => return Err(located(error)),
        }
        session.notices.drain(..).for_each(|notice| eprintln!("warning: {notice}"));
    }
    Ok(())
}

fn located(error: Error) -> Error {
    let place = error.position.map(|position| format!(", at character {position}")).unwrap_or_default();
    let mut located = Error::new(error.state, format!("{error} (SQLSTATE {}{place})", error.state.code()));
    if let Some(detail) = &error.detail {
        located = located.with_detail(detail);
    }
    if let Some(hint) = &error.hint { located.with_hint(hint) } else { located }
}

async fn print_copy(mut copy: CopyOut) -> Result<()> {
    let write = |mut messages: &[u8]| {
        let mut data = Vec::with_capacity(messages.len());
        while let Some((&[_, length @ ..], rest)) = messages.split_first_chunk::<5>() {
            let body;
            (body, messages) = rest.split_at(u32::from_be_bytes(length) as usize - 4);
            data.extend_from_slice(body);
        }
        io::stdout().write_all(&data).map_err(|cause| error!(IO_ERROR, "could not write the result: {cause}"))
    };
    write(&copy.head)?;
    while let Some(chunk) = copy.rows.next(usize::MAX).await? {
        write(&chunk.bytes)?;
    }
    write(&copy.tail)
}

async fn print_table(columns: &[Field], mut rows: RowStream) -> Result<()> {
    let mut table = Table { columns, widths: Vec::new(), pending: Vec::new(), rows: 0 };
    let mut finished = false;
    while !finished {
        match rows.next(usize::MAX).await? {
            Some(chunk) => {
                table.pending.extend(chunk.texts().map(|row| row.iter().map(|text| printable(text)).collect()))
            }
            None => finished = true,
        }
        if finished || table.pending.len() >= MEASURED_ROWS {
            match table.write(finished, &mut BufWriter::new(io::stdout().lock())) {
                Ok(()) => {}
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => break,
                Err(cause) => return Err(error!(IO_ERROR, "could not write the result: {cause}")),
            }
        }
    }
    Ok(())
}

/// Keeps a value on its line, and keeps it from steering the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

struct Table<'a> {
    columns: &'a [Field],
    widths: Vec<usize>,
    pending: Vec<Vec<String>>,
    /// Those already written.
    rows: usize,
}

impl Table<'_> {
    fn write(&mut self, last: bool, out: &mut impl Write) -> io::Result<()> {
        if self.rows == 0 {
            let names: Vec<_> = self.columns.iter().map(|column| printable(&column.name)).collect();
            let width = |column: usize| self.pending.iter().chain([&names]).map(|row| row[column].width()).max();
            self.widths = (0..names.len()).filter_map(width).collect();
            self.write_row(&names, out)?;
            writeln!(out, "{}", self.widths.iter().map(|width| "-".repeat(width + 2)).collect::<Vec<_>>().join("+"))?;
        }
        for row in std::mem::take(&mut self.pending) {
            self.write_row(&row, out)?;
            self.rows += 1;
        }
        if last {
            writeln!(out, "({} {})", self.rows, if self.rows == 1 { "row" } else { "rows" })?;
        }
        out.flush()
    }

    fn write_row(&self, row: &[String], out: &mut impl Write) -> io::Result<()> {
        let cells = row.iter().zip(self.columns).zip(&self.widths).map(|((text, column), width)| {
            let padding = " ".repeat(width.saturating_sub(text.width()));
            let number = column.ty.is_integer()
                || matches!(column.ty.unmodified(), SqlType::Numeric | SqlType::Float4 | SqlType::Float8);
            if number { format!(" {padding}{text} ") } else { format!(" {text}{padding} ") }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("|").trim_end())
    }
}
