//! The PostgreSQL protocol: one connection's loop. pgwire supplies the messages.

mod client;
mod copy;
mod extended;
mod layout;
mod login;
mod startup;
mod wire;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use veer_catalog::settings::{ALL, Setting, Settings};
use veer_expr::interrupt::Interrupt;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Error, Result, SqlState, error};

use crate::activity::Peer;
use crate::session::Block;
use crate::state::Server;
use client::Client;
use wire::{Frame, Input};

/// How long a client has to take the last message.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn serve(socket: TcpStream, server: Arc<Server>, mut stopping: watch::Receiver<bool>) {
    let _ = socket.set_nodelay(true);
    let (Ok(address), Ok(local)) = (socket.peer_addr(), socket.local_addr()) else { return };
    let access = server.accounts.access();
    let deadline = Instant::now() + access.login_timeout;
    let negotiated = timeout_at(deadline, login::negotiate(socket, &access)).await;
    let Ok(Ok((mut input, mut output, encrypted))) = negotiated else { return };
    let peer = Peer { address, server: local, encrypted };
    let converse = async {
        let started = timeout_at(deadline, startup::start(&mut input, &mut output, peer, &access, &server)).await;
        match started.map_err(|_| error!(QUERY_CANCELED, "canceling authentication due to timeout"))?? {
            Some(session) => {
                let live = session.registration.live.clone();
                let client = Client { session, output: &mut output, loader: None, last_parsed: None };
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
        let reason = &*crate::secrets::masked_text(&error.message);
        tracing::info!(client = %address, state = error.state.code(), reason, "closing a connection");
        output.put_report("FATAL", &error);
    }
    let _ = tokio::time::timeout(FAREWELL_TIMEOUT, output.close()).await;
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

impl<'a> Connection<'a> {
    /// An error ends the connection.
    async fn run(mut self) -> Result<()> {
        self.ready().await?;
        let (mut skipping_to_sync, mut is_between_exchanges) = (false, true);
        // Never raised: it stops a step that takes more memory than there is.
        let interrupt = Interrupt::default();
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
            let session = &self.client.session;
            if is_between_exchanges
                && session.block() == Block::None
                && session.registration.sessions.are_closing.load(Relaxed)
            {
                return Err(terminated());
            }
            // A cancel request counts only while something runs.
            self.cancels.mark_unchanged();
            let answered = interrupt.watch(pin!(self.answer(frame))).await;
            let ends_exchange = b"QSF".contains(&kind);
            is_between_exchanges = ends_exchange;
            if let Err(error) = answered {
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
        client.session.statement_start = Timestamptz::now();
        let request = frame.decode()?;
        let query = match request {
            Request::Query(query) => query,
            Request::Parse(_) | Request::Bind(_) | Request::Execute(_) => {
                let timeout = client.session.statement_timeout();
                client.session.is_last_statement = input.next_kind() == Some(b'S');
                interruptible(input, cancels, timeout, pin!(client.extended(request))).await?;
                return load(input, cancels, client).await;
            }
            _ => return client.answer_at_once(request),
        };
        client.session.registration.live.begin(query.query[..].into());
        client.session.deallocate("");
        client.session.portals.remove("");
        let statements =
            interruptible(input, cancels, client.session.statement_timeout(), pin!(client.parse(&query.query))).await?;
        if statements.is_empty() {
            client.output.put(EmptyQueryResponse::new());
        }
        for statement in &statements {
            client.session.begin_statement(statements.len() > 1);
            interruptible(input, cancels, client.session.statement_timeout(), pin!(client.simple(statement))).await?;
            load(input, cancels, client).await?;
        }
        Ok(())
    }

    fn report(&mut self, error: Error) -> Result<()> {
        if error.state == SqlState::CONNECTION_FAILURE {
            return Err(error);
        }
        self.client.session.registration.live.query.fail(&error);
        self.client.session.fail();
        self.client.put_notices();
        self.client.output.put_report("ERROR", &error);
        Ok(())
    }

    async fn ready(&mut self) -> Result<()> {
        self.client.session.commit_implicit().or_else(|error| self.report(error))?;
        let Client { session, output, .. } = &mut self.client;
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
        let status = match session.block() {
            Block::None | Block::Implicit => TransactionStatus::Idle,
            Block::Explicit => TransactionStatus::Transaction,
            Block::Failed => TransactionStatus::Error,
        };
        session.registration.live.rest(session.block().idle_state(), settings.get(Setting::ApplicationName));
        output.put(ReadyForQuery::new(status));
        output.flush().await?;
        output.shrink();
        Ok(())
    }
}

/// Reads the data of a COPY FROM STDIN, if the last statement was one.
async fn load(input: &mut Input, cancels: &mut watch::Receiver<()>, client: &mut Client<'_>) -> Result<()> {
    let Some(loader) = client.loader.take() else { return Ok(()) };
    tokio::select! {
        _ = cancels.changed() => Err(Error::canceled()),
        error = client.session.statement_timeout() => Err(error),
        outcome = Box::pin(client.copy_in(input, *loader)) => outcome,
    }
}

/// Gives up `work`, whose drop ends the running query, at a cancel request, a timeout or a disconnect.
/// It is pinned by the caller, since it is large to move.
async fn interruptible<T>(
    input: &mut Input,
    cancels: &mut watch::Receiver<()>,
    timeout: impl Future<Output = Error>,
    work: Pin<&mut impl Future<Output = Result<T>>>,
) -> Result<T> {
    tokio::select! {
        biased;
        _ = cancels.changed() => Err(Error::canceled()),
        error = timeout => Err(error),
        outcome = work => outcome,
        error = input.closed() => Err(error),
    }
}
