//! Accepts connections until the process is told to stop.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, lookup_host};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, watch};
use veer_exec::Engine;
use veer_expr::{Error, Result, error};
use veer_storage::Lake;

use crate::access::Access;
use crate::activity::Sessions;
use crate::protocol;
use crate::settings::Settings;

const ANNOUNCED_TABLES: usize = 100;
/// How long connections have to say goodbye.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// What all connections share.
pub struct Server {
    pub engine: Engine,
    pub settings: Settings,
    pub sessions: Sessions,
    pub access: Access,
    /// One for each further session that may start.
    pub places: Semaphore,
}

pub async fn bind(address: &str, access: &Access) -> Result<TcpListener> {
    let failed = |cause: &dyn std::fmt::Display| error!(IO_ERROR, "could not listen on {address}: {cause}");
    let resolved: Vec<_> = lookup_host(address).await.map_err(|cause| failed(&cause))?.collect();
    let is_open_to_all = access.accounts.is_empty() && !access.allows_anonymous;
    if is_open_to_all && resolved.iter().any(|candidate| !candidate.ip().to_canonical().is_loopback()) {
        let remedy = "set VEER_PASSWORD, configure users, or give --allow-anonymous";
        return Err(failed(&format_args!("without users, Veer serves only loopback addresses: {remedy}")));
    }
    TcpListener::bind(&resolved[..]).await.map_err(|cause| failed(&cause))
}

/// Logs the tables and how to connect, and gives that command.
pub async fn announce(lake: &Lake, listener: &TcpListener) -> Result<String> {
    match lake.table_names().await {
        Ok(names) => log_tables(&names),
        // One odd name fails the listing, but no query on another table.
        Err(error) => tracing::warn!("{}", error.message.escape_debug()),
    }
    let address = listener.local_addr().map_err(Error::internal)?;
    let psql = format!("psql -h {} -p {} -U veer veer", address.ip(), address.port());
    tracing::info!("listening on {address}; connect with: {psql}");
    Ok(psql)
}

fn log_tables(names: &[String]) {
    let shown: Vec<_> = names.iter().take(ANNOUNCED_TABLES).map(|name| name.escape_debug().to_string()).collect();
    match names.len() {
        0 => tracing::warn!("no tables yet: each name.parquet or name/ in the data folder is one"),
        1 => tracing::info!("1 table: {}", shown[0]),
        count => {
            tracing::info!("{count} tables: {}{}", shown.join(", "), if count > shown.len() { ", ..." } else { "" })
        }
    }
}

/// Completes at Ctrl-C or SIGTERM, from this call on.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::internal)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::internal)?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    settings: Settings,
    access: Access,
    stop: impl Future<Output = ()>,
) {
    let sessions = Sessions::new(access.accounts.iter().map(|(user, _)| user.clone()).collect());
    let places = Semaphore::new(access.max_connections as usize);
    let server = Arc::new(Server { engine, settings, sessions, access, places });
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
    tokio::select! {
        () = accept => {}
        () = stop => tracing::info!("shutting down"),
    }
    stopping.send_replace(true);
    let _ = tokio::time::timeout(SHUTDOWN_GRACE, stopping.closed()).await;
}
