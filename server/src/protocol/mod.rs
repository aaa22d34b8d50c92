//! The PostgreSQL protocol: one connection's loop. pgwire supplies the messages.

mod extended;
mod startup;
mod wire;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tokio::net::TcpStream;
use tokio::sync::watch;
use veer_expr::{Error, Result, SqlState, error};
use veer_planner::parse::Statement;

use crate::activity::Peer;
use crate::server::Server;
use crate::session::{Block, Formats, Outcome, RowStream, Session};
use crate::settings::{ALL, Setting, Settings};
use wire::{Frame, Input, Output};

const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);
/// A longer query is parsed without holding up the other connections of its thread.
const QUICK_PARSE_BYTES: usize = 16 << 10;

pub async fn serve(socket: TcpStream, server: Arc<Server>, mut stopping: watch::Receiver<bool>) {
    let _ = socket.set_nodelay(true);
    let Ok(address) = socket.peer_addr() else { return };
    let peer = Peer { address, encrypted: false };
    let (reader, writer) = socket.into_split();
    let (mut input, mut output) = (Input::new(reader), Output::new(writer));
    let converse = async {
        let started =
            tokio::time::timeout(STARTUP_TIMEOUT, startup::start(&mut input, &mut output, peer, &server)).await;
        match started.map_err(|_| error!(PROTOCOL_VIOLATION, "no startup packet arrived"))?? {
            Some(session) => {
                let live = session.registration.live.clone();
                let client = Client { session, output: &mut output };
                let connection =
                    Connection { input: &mut input, cancels: live.cancel.subscribe(), client, reported: None };
                tokio::select! {
                    biased;
                    () = live.terminate.notified() => Err(terminated()),
                    outcome = connection.run() => outcome,
                }
            }
            None => Ok(()),
        }
    };
    let outcome = tokio::select! {
        outcome = converse => outcome,
        _ = stopping.changed() => Err(terminated()),
    };
    if let Some(error) = outcome.err().filter(|error| error.state != SqlState::CONNECTION_FAILURE) {
        tracing::info!(state = error.state.code(), reason = error.message, "closing a connection");
        output.put_report("FATAL", &error);
        let _ = tokio::time::timeout(STARTUP_TIMEOUT, output.flush()).await;
    }
}

fn terminated() -> Error {
    error!(ADMIN_SHUTDOWN, "terminating connection due to administrator command")
}

struct Connection<'a> {
    input: &'a mut Input,
    cancels: watch::Receiver<()>,
    client: Client<'a>,
    /// The settings as the client last heard of them.
    reported: Option<Settings>,
}

/// The part of a connection that answers requests, while the rest watches for a reason to stop.
struct Client<'a> {
    session: Session,
    output: &'a mut Output,
}

impl<'a> Connection<'a> {
    /// An error ends the connection.
    async fn run(mut self) -> Result<()> {
        self.ready().await?;
        let mut skipping_to_sync = false;
        loop {
            let frame = tokio::select! {
                biased;
                frame = self.input.frame() => frame?,
                error = self.client.session.idle_timeout() => return Err(error),
            };
            let kind = frame.kind();
            match kind {
                b'X' => return Ok(()),
                b'S' => skipping_to_sync = false,
                // What is left of a COPY that failed is ignored, as in PostgreSQL.
                _ if skipping_to_sync || b"dcf".contains(&kind) => continue,
                _ => {}
            }
            // A cancel request counts only while something runs.
            self.cancels.mark_unchanged();
            let answered = AssertUnwindSafe(self.answer(frame)).catch_unwind().await;
            let ends_exchange = b"QSF".contains(&kind);
            if let Err(error) = answered.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
                self.report(error)?;
                skipping_to_sync = !ends_exchange;
            }
            if ends_exchange {
                self.ready().await?;
            } else if skipping_to_sync || kind == b'H' {
                self.client.output.flush().await?;
            } else {
                self.client.output.flush_if_full().await?;
            }
        }
    }

    async fn answer(&mut self, frame: Frame) -> Result<()> {
        let Connection { input, cancels, client, .. } = self;
        let request = frame.decode()?;
        let Request::Query(query) = request else {
            let timeout = client.session.statement_timeout();
            return interruptible(input, cancels, timeout, client.extended(request)).await;
        };
        client.session.registration.live.begin(query.query[..].into());
        client.session.statements.remove("");
        client.session.portals.remove("");
        let statements = client.parse(&query.query)?;
        if statements.is_empty() {
            client.output.put(EmptyQueryResponse::new());
        }
        for statement in &statements {
            client.session.begin_statement(statements.len() > 1);
            interruptible(input, cancels, client.session.statement_timeout(), client.simple(statement)).await?;
        }
        Ok(())
    }

    fn report(&mut self, error: Error) -> Result<()> {
        match error.state {
            SqlState::CONNECTION_FAILURE => return Err(error),
            SqlState::INTERNAL_ERROR | SqlState::DATA_CORRUPTED | SqlState::IO_ERROR | SqlState::OUT_OF_MEMORY => {
                tracing::error!(state = error.state.code(), reason = error.message, "a query failed");
            }
            _ => tracing::debug!(state = error.state.code(), reason = error.message, "a query failed"),
        }
        self.client.session.fail();
        self.client.put_notices();
        self.client.output.put_report("ERROR", &error);
        Ok(())
    }

    async fn ready(&mut self) -> Result<()> {
        let Client { session, output } = &mut self.client;
        session.commit_implicit();
        let settings = session.settings();
        if self.reported.as_ref() != Some(settings) {
            let changed =
                |setting: Setting| self.reported.as_ref().is_none_or(|old| old.get(setting) != settings.get(setting));
            for &setting in ALL.iter().filter(|&&setting| setting.definition().reported && changed(setting)) {
                output
                    .put(ParameterStatus::new(setting.definition().name.to_owned(), settings.get(setting).to_owned()));
            }
            self.reported = Some(settings.clone());
        }
        let (status, state) = match session.block() {
            Block::None | Block::Implicit => (TransactionStatus::Idle, "idle"),
            Block::Explicit => (TransactionStatus::Transaction, "idle in transaction"),
            Block::Failed => (TransactionStatus::Error, "idle in transaction (aborted)"),
        };
        session.registration.live.rest(state, settings.get(Setting::ApplicationName));
        output.put(ReadyForQuery::new(status));
        output.flush().await?;
        output.shrink();
        Ok(())
    }
}

/// Drops `work`, and with it the running query, at a cancel request, a timeout or a disconnect.
async fn interruptible(
    input: &mut Input,
    cancels: &mut watch::Receiver<()>,
    timeout: impl Future<Output = Error>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    tokio::select! {
        biased;
        _ = cancels.changed() => Err(error!(QUERY_CANCELED, "canceling statement due to user request")),
        error = timeout => Err(error),
        outcome = work => outcome,
        error = input.closed() => Err(error),
    }
}

impl Client<'_> {
    fn parse(&self, sql: &str) -> Result<Vec<Statement>> {
        tracing::debug!(application = self.session.settings().get(Setting::ApplicationName), sql, "statement");
        let parse = || veer_planner::parse::parse(sql);
        if sql.len() <= QUICK_PARSE_BYTES { parse() } else { tokio::task::block_in_place(parse) }
    }

    async fn simple(&mut self, statement: &Statement) -> Result<()> {
        let bound = self.session.bind(statement, Vec::new()).await?;
        if let Some(columns) = bound.columns() {
            self.output.put_columns(Some(&columns), &Formats::default());
        }
        match self.session.start(bound, Formats::default()).await? {
            Outcome::Done(tag) => self.complete(tag),
            Outcome::Rows(mut rows) => self.send_rows(&mut rows, usize::MAX).await?,
        }
        Ok(())
    }

    /// As in PostgreSQL, reaching the limit suspends the portal even if no row is left.
    async fn send_rows(&mut self, rows: &mut RowStream, limit: usize) -> Result<()> {
        let mut sent = 0;
        while sent < limit {
            let Some(chunk) = rows.next(limit - sent).await? else {
                self.complete(rows.tag(sent));
                return Ok(());
            };
            sent += chunk.rows;
            self.output.put_bytes(&chunk.bytes);
            self.output.flush_if_full().await?;
        }
        self.output.put(PortalSuspended::new());
        Ok(())
    }

    fn complete(&mut self, tag: String) {
        self.put_notices();
        self.output.put(CommandComplete::new(tag));
    }

    fn put_notices(&mut self) {
        self.session.notices.drain(..).for_each(|notice| self.output.put_report("WARNING", &notice));
    }
}
