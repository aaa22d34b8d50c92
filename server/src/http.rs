//! The HTTP port: health, readiness and metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use veer_expr::{Error, Result, error};
use veer_storage::Tables;

use crate::metrics::Load;
use crate::state::Server;

/// So that this port cannot use up the file descriptors.
const MOST_CONNECTIONS: usize = 64;
/// For a request's head, and for the lake's answer to a readiness check.
const PATIENCE: Duration = Duration::from_secs(3);

pub async fn bind(address: Option<&str>) -> Result<Option<TcpListener>> {
    let Some(address) = address else { return Ok(None) };
    let listener = TcpListener::bind(address).await;
    let listener = listener.map_err(|cause| error!(IO_ERROR, "could not listen on {address}: {cause}"))?;
    tracing::info!("health and metrics at http://{}", listener.local_addr().map_err(Error::internal)?);
    Ok(Some(listener))
}

/// `axum::serve` would limit neither the connections nor the time for a request's head.
pub async fn serve(listener: TcpListener, server: Arc<Server>) {
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .fallback((StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"))
        .with_state(server);
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    loop {
        let place = places.clone().acquire_owned().await;
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let service = TowerToHyperService::new(routes.clone());
        tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).keep_alive(false);
            let _the_client_left = http.serve_connection(TokioIo::new(socket), service).await;
            drop(place);
        });
    }
}

async fn readiness(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    if server.is_draining.load(Relaxed) {
        return (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n");
    }
    let lake = server.engine.lakes().first().clone();
    match timeout(PATIENCE, tokio::task::spawn_blocking(move || lake.table_names())).await {
        Ok(Ok(Ok(_))) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the lake cannot be listed\n"),
    }
}

async fn metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let queries = &server.sessions.queries;
    let sessions = server.sessions.all().len();
    match queries.metrics.text(&server.engine, Load { queries: queries.running(), sessions }) {
        Ok(text) => Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
        Err(cause) => Err((StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())),
    }
}

/// Asks the server that listens at `address`, for an image that has no HTTP client.
pub async fn check_health(address: &str) -> Result<()> {
    let ask = async {
        let (mut socket, mut answer) = (TcpStream::connect(address).await?, String::new());
        socket.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await?;
        socket.read_to_string(&mut answer).await?;
        if answer.split(' ').nth(1) == Some("200") { Ok(()) } else { Err(std::io::Error::other("it is unhealthy")) }
    };
    let outcome = timeout(PATIENCE, ask).await.unwrap_or_else(|late| Err(late.into()));
    outcome.map_err(|cause| error!(IO_ERROR, "no healthy server at {address}: {cause}"))
}
