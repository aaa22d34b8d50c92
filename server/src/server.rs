//! Accepts connections until the process is told to stop.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::net::{TcpListener, lookup_host};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use veer_exec::Engine;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Error, Result, error};
use veer_storage::{RETENTION, Tables};

use crate::accounts::Accounts;
use crate::activity::Sessions;
use crate::blocking::blocking;
use crate::config::{Access, Config};
use crate::state::Server;
use crate::{console, http, protocol};

const ANNOUNCED_TABLES: usize = 100;
/// How long connections have to say goodbye.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Listeners {
    wire: TcpListener,
    console: Option<TcpListener>,
    http: Option<TcpListener>,
}

impl Listeners {
    /// Without an `engine`, no role of a catalog counts as a user.
    pub async fn bind(config: &Config, console: Option<&str>, engine: Option<&Engine>) -> Result<Listeners> {
        let wire = bind(&config.options.listen, &config.access, engine).await?;
        let console = match console {
            Some(address) => Some(bind(address, &config.access, engine).await?),
            None => None,
        };
        Ok(Listeners { wire, console, http: http::bind(config.options.http()).await? })
    }

    pub fn console_link(&self, access: &Access) -> Option<String> {
        let address = self.console.as_ref()?.local_addr().ok()?;
        Some(format!("{}://{address}/", if access.tls.is_some() { "https" } else { "http" }))
    }

    fn are_loopback(&self) -> bool {
        let mut addresses = self.console.iter().chain([&self.wire]).map(TcpListener::local_addr);
        addresses.all(|address| address.is_ok_and(|address| address.ip().to_canonical().is_loopback()))
    }
}

async fn bind(address: &str, access: &Access, engine: Option<&Engine>) -> Result<TcpListener> {
    let failed = |cause: &dyn std::fmt::Display| error!(IO_ERROR, "could not listen on {address}: {cause}");
    let resolved: Vec<_> = lookup_host(address).await.map_err(|cause| failed(&cause))?.collect();
    let has_stored_admin = engine.is_some_and(|engine| engine.lakes().definitions.latest().has_admin_with_password());
    let is_open_to_all = access.users.is_empty() && !access.allows_anonymous && !has_stored_admin;
    if is_open_to_all && resolved.iter().any(|candidate| !candidate.ip().to_canonical().is_loopback()) {
        let remedy = "set VEER_PASSWORD, configure users, or give --allow-anonymous";
        return Err(failed(&format_args!("without users, Veer serves only loopback addresses: {remedy}")));
    }
    TcpListener::bind(&resolved[..]).await.map_err(|cause| failed(&cause))
}

/// Logs the tables and how to connect, and gives that command.
pub async fn announce(engine: &Engine, listeners: &Listeners, access: &Access) -> Result<String> {
    match tokio::task::block_in_place(|| engine.lakes().first().table_names()) {
        Ok(names) => log_tables(&names),
        // An object store may come back.
        Err(error) => tracing::warn!("{}", error.message.escape_debug()),
    }
    if let Some(link) = listeners.console_link(access) {
        tracing::info!("the console is at {link}");
    }
    let address = listeners.wire.local_addr().map_err(Error::internal)?;
    let psql = format!("psql -h {} -p {} -U {} veer", address.ip(), address.port(), some_user(engine, access));
    tracing::info!("listening on {address}; connect with: {psql}");
    Ok(psql)
}

/// One who can log in, an admin if possible, as a word for a shell.
fn some_user(engine: &Engine, access: &Access) -> String {
    let stored = engine.lakes().definitions.latest();
    let configured = access.users.iter().min_by_key(|user| !user.is_admin).map(|user| &user.name);
    let mut admins = stored.roles().filter(|(_, role)| role.is_superuser && role.can_log_in && role.verifier.is_some());
    let name = configured.or_else(|| admins.next().map(|(name, _)| name)).map_or("veer", String::as_str);
    match name.chars().all(|it| it.is_alphanumeric() || "_-.@".contains(it)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace(char::is_control, "?").replace('\'', r"'\''")),
    }
}

fn log_tables(names: &BTreeSet<String>) {
    let shown: Vec<_> = names.iter().take(ANNOUNCED_TABLES).map(|name| name.escape_debug().to_string()).collect();
    match names.len() {
        0 => tracing::warn!("no tables yet: each name.parquet, name.csv or name/ in the data folder is one"),
        1 => tracing::info!("1 table: {}", shown[0]),
        count => {
            tracing::info!("{count} tables: {}{}", shown.join(", "), if count > shown.len() { ", ..." } else { "" })
        }
    }
}

/// Ctrl-C, SIGTERM and SIGHUP, from the moment that this is made.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
}

impl Signals {
    pub fn listen() -> Result<Signals> {
        let listen = |kind| signal(kind).map_err(Error::internal);
        let (interrupt, terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        Ok(Signals { interrupt, terminate, hangup: listen(SignalKind::hangup())? })
    }

    /// The next that stops the server. Meanwhile SIGHUP reloads the `accounts`, if there are any yet.
    pub async fn next(&mut self, accounts: Option<&Arc<Accounts>>) -> SignalKind {
        loop {
            tokio::select! {
                _ = self.interrupt.recv() => return SignalKind::interrupt(),
                _ = self.terminate.recv() => return SignalKind::terminate(),
                _ = self.hangup.recv() => {}
            }
            if let Some(accounts) = accounts.cloned() {
                tokio::task::spawn_blocking(move || accounts.reload());
            }
        }
    }
}

/// Closes each session once it has rested a moment outside a transaction, or a while within one, where a client may be
/// between two fetches of a result.
async fn drain(sessions: &Sessions) {
    const POLL: Duration = Duration::from_millis(20);
    const PAUSE_IN_TRANSACTION: Duration = Duration::from_secs(2);
    // For the clients that never rest.
    sessions.are_closing.store(true, Relaxed);
    loop {
        let open = sessions.all();
        if open.is_empty() {
            return;
        }
        for live in open {
            let activity = live.activity.lock();
            let pause = if activity.transaction_started.is_some() { PAUSE_IN_TRANSACTION } else { POLL };
            if activity.state != "active" && Timestamptz::now().0 - activity.state_changed.0 > pause.as_micros() as i64
            {
                live.terminate.notify_one();
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Frees the files of the tables that were dropped long ago.
async fn sweep(engine: Engine) {
    const INTERVAL: Duration = Duration::from_secs(3600);
    while engine.lakes().has_writable() {
        let own = engine.clone();
        if let Err(cause) = blocking(move || own.lakes().sweep(RETENTION)).await {
            tracing::warn!(reason = cause.message, "could not free the files of dropped tables");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

pub async fn serve(listeners: Listeners, engine: Engine, config: Config, mut signals: Signals) {
    let Config { settings, access, read_access, options, .. } = config;
    let [delay, grace] =
        [options.shutdown_delay, options.shutdown_grace].map(|seconds| Duration::from_secs(seconds.into()));
    let accounts = Accounts::new(access, read_access, listeners.are_loopback());
    let Listeners { wire: listener, console, http } = listeners;
    let sessions = Sessions::new(accounts.clone(), &settings);
    let server = Arc::new(Server { engine, sessions, accounts, is_draining: false.into() });
    if let Some(listener) = http {
        tokio::spawn(http::serve(listener, server.clone()));
    }
    if let Some(listener) = console {
        tokio::spawn(console::serve(listener, options.console.unwrap_or_default(), server.clone()));
    }
    tokio::spawn(sweep(server.engine.clone()));
    let stopping = watch::Sender::new(false);
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(tokio::spawn(protocol::serve(socket, server.clone(), stopping.subscribe()))),
                Err(cause) => {
                    // Usually the process is out of file descriptors until a connection ends.
                    tracing::warn!("could not accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    // A load balancer sends new connections until it has seen the readiness check fail.
    let told_to_stop = async {
        let is_patient = signals.next(Some(&server.accounts)).await == SignalKind::terminate();
        server.is_draining.store(true, Relaxed);
        is_patient && tokio::time::timeout(delay, signals.next(Some(&server.accounts))).await.is_err()
    };
    let is_patient = tokio::select! {
        never = accept => never,
        is_patient = told_to_stop => is_patient,
    };
    drop(listener);
    tracing::info!(running = server.sessions.queries.running(), "shutting down");
    if is_patient {
        tokio::select! {
            _ = tokio::time::timeout(grace, drain(&server.sessions)) => {}
            _ = signals.next(Some(&server.accounts)) => {}
        }
    }
    stopping.send_replace(true);
    let _ = tokio::time::timeout(FAREWELL, stopping.closed()).await;
}
