//! The HTTP port: health, readiness and metrics.

use std::convert::Infallible;
use std::fmt::{Display, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::{Method, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use veer_expr::{Error, Result, error};
use veer_storage::FIRST_SCHEMA;

use crate::deployment::Deployment;
use crate::queries::DURATIONS;
use crate::server::Server;

/// So that this port cannot use up the file descriptors.
const MOST_CONNECTIONS: usize = 64;
/// For a request's head, and for the lake's answer to a readiness check.
const PATIENCE: Duration = Duration::from_secs(3);

pub async fn bind(deployment: &Deployment) -> Result<Option<TcpListener>> {
    let Some(address) = &deployment.http else { return Ok(None) };
    let listener = TcpListener::bind(address).await;
    let listener = listener.map_err(|cause| error!(IO_ERROR, "could not listen on {address}: {cause}"))?;
    tracing::info!("health and metrics at http://{}", listener.local_addr().map_err(Error::internal)?);
    Ok(Some(listener))
}

pub async fn serve(listener: TcpListener, server: Arc<Server>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    loop {
        let (place, server) = (places.clone().acquire_owned().await, server.clone());
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| {
                let (server, (head, _)) = (&server, request.into_parts());
                async move { Ok::<_, Infallible>(respond(server, &head.method, head.uri.path()).await) }
            });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).keep_alive(false);
            let _the_client_left = http.serve_connection(TokioIo::new(socket), service).await;
            drop(place);
        });
    }
}

async fn respond(server: &Server, method: &Method, path: &str) -> Response<String> {
    let (status, body) = match path {
        _ if !matches!(*method, Method::GET | Method::HEAD) => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".to_owned()),
        "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
        "/readyz" if server.is_draining.load(Relaxed) => {
            (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".to_owned())
        }
        "/readyz" if lists_its_lake(server).await => (StatusCode::OK, "ready\n".to_owned()),
        "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, "the lake cannot be listed\n".to_owned()),
        "/metrics" => (StatusCode::OK, metrics(server)),
        _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n".to_owned()),
    };
    let content_type = if path == "/metrics" { "text/plain; version=0.0.4" } else { "text/plain" };
    Response::builder().status(status).header(header::CONTENT_TYPE, content_type).body(body).expect("the head is valid")
}

async fn lists_its_lake(server: &Server) -> bool {
    let lake = server.engine.lakes().by_schema[FIRST_SCHEMA].clone();
    matches!(timeout(PATIENCE, tokio::task::spawn_blocking(move || lake.table_names())).await, Ok(Ok(Ok(_))))
}

/// In Prometheus's text format.
fn metrics(server: &Server) -> String {
    let (queries, io, memory) = (&server.sessions.queries, &server.engine.lakes().io, server.engine.memory_use());
    let (totals, mut text) = (queries.totals(), String::new());
    let mut family = |name: &str, kind: &str, help: &str, samples: &[(String, &dyn Display)]| {
        let _ = writeln!(text, "# HELP veer_{name} {help}\n# TYPE veer_{name} {kind}");
        samples.iter().for_each(|(suffix, value)| _ = writeln!(text, "veer_{name}{suffix} {value}"));
    };
    let by_state = ["finished", "failed", "canceled"]
        .map(|state| (format!("{{state=\"{state}\"}}"), totals.by_state.get(state).unwrap_or(&0) as &dyn Display));
    family("queries_total", "counter", "Queries that have ended.", &by_state);

    let count: u64 = totals.by_state.values().sum();
    let buckets = DURATIONS.iter().zip(&totals.within);
    let mut samples: Vec<_> = buckets.map(|(most, count)| (format!("_bucket{{le=\"{most}\"}}"), count as _)).collect();
    samples.push(("_bucket{le=\"+Inf\"}".to_owned(), &count as &dyn Display));
    samples.extend([("_sum".to_owned(), &totals.seconds as &dyn Display), ("_count".to_owned(), &count)]);
    family("query_duration_seconds", "histogram", "The durations of queries.", &samples);

    let sessions = server.access.max_connections as usize - server.places.available_permits();
    for (name, help, value) in [
        ("queries_running", "Queries that are running.", queries.running() as u64),
        ("sessions", "Open sessions.", sessions as u64),
        ("rows_sent_total", "Rows sent by queries that have ended.", totals.rows),
        ("bytes_read_total", "Bytes of Parquet pages read by queries that have ended.", totals.bytes_read),
        ("store_fetches_total", "Ranges of Parquet files asked of object stores.", io.fetches.load(Relaxed)),
        ("store_fetched_bytes_total", "The bytes of those ranges.", io.fetched_bytes.load(Relaxed)),
        ("memory_limit_bytes", "The memory limit.", memory.limit as u64),
        ("memory_reserved_bytes", "Memory that queries have reserved.", memory.reserved as u64),
        ("cache_bytes", "Memory in the column cache.", memory.cached as u64),
    ] {
        family(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help, &[(String::new(), &value)]);
    }
    text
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
