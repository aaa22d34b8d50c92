//! The part of a connection that answers requests, while the rest watches for a reason to stop.

use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::CommandComplete;
use veer_catalog::settings::Setting;
use veer_expr::{Result, SqlState};
use veer_planner::parse::{Statement, parse};

use super::wire::Output;
use crate::blocking::blocking;
use crate::copy::Loader;
use crate::session::{Outcome, RowStream, Session};

/// Longer texts are parsed on another thread, where they hold up no connection and can be cancelled.
pub const QUICK_PARSE_BYTES: usize = 16 << 10;

pub struct Client<'a> {
    pub session: Session,
    pub output: &'a mut Output,
    /// A COPY FROM STDIN that awaits its data.
    pub loader: Option<Box<Loader>>,
    /// A short text and its statements, since clients send the same one over and over.
    pub last_parsed: Option<(String, Vec<Statement>)>,
}

impl Client<'_> {
    pub async fn parse(&mut self, sql: &str) -> Result<Vec<Statement>> {
        tracing::debug!(
            application = self.session.settings().get(Setting::ApplicationName),
            sql = &*crate::secrets::masked(sql),
            "statement"
        );
        match &self.last_parsed {
            _ if sql.len() > QUICK_PARSE_BYTES => {
                let sql = sql.to_owned();
                blocking(move || parse(&sql)).await
            }
            Some((text, statements)) if text == sql => Ok(statements.clone()),
            _ => Ok(self.last_parsed.insert((sql.to_owned(), parse(sql)?)).1.clone()),
        }
    }

    pub async fn simple(&mut self, statement: &Statement) -> Result<()> {
        let bound = self.session.bind(statement, Vec::new()).await?;
        let formats = self.session.simple_formats(statement);
        if let Some(columns) = bound.columns() {
            self.output.put_columns(Some(&columns), &formats);
        }
        let outcome = self.session.start(bound, formats).await?;
        self.deliver(outcome, usize::MAX).await.map(drop)
    }

    /// Sends up to `limit` rows, and gives back the rest.
    pub async fn deliver(&mut self, outcome: Outcome, limit: usize) -> Result<Option<RowStream>> {
        match outcome {
            Outcome::Done(tag) => self.complete(tag)?,
            Outcome::Rows(mut rows) => return self.send_rows(&mut rows, limit).await.map(|()| Some(rows)),
            Outcome::CopyOut(copy) => Box::pin(self.copy_out(copy)).await?,
            Outcome::CopyIn(loader) => self.loader = Some(loader),
        }
        Ok(None)
    }

    /// As in PostgreSQL, reaching the limit suspends the portal even if no row is left.
    pub async fn send_rows(&mut self, rows: &mut RowStream, limit: usize) -> Result<()> {
        let mut sent = 0;
        while sent < limit {
            let Some(chunk) = rows.next(limit - sent).await? else {
                return self.complete(rows.tag(sent));
            };
            sent += chunk.rows;
            self.session.registration.live.query.sent(chunk.rows);
            self.output.send(chunk.bytes).await?;
        }
        self.output.put(PortalSuspended::new());
        self.session.settle()
    }

    pub fn complete(&mut self, tag: String) -> Result<()> {
        self.session.settle()?;
        self.put_notices();
        self.output.put(CommandComplete::new(tag));
        Ok(())
    }

    pub fn put_notices(&mut self) {
        for notice in self.session.notices.drain(..) {
            let severity = if notice.state == SqlState::SUCCESSFUL_COMPLETION { "NOTICE" } else { "WARNING" };
            self.output.put_report(severity, &notice);
        }
    }
}
