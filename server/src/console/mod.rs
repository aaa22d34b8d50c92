//! The console: a page that is served from the binary, and the requests that it makes.
//!
//! [`guard`] keeps other sites out. A login gives a [`visitor`], whose session is like one on the wire. The page lies in `page/`.

mod api;
mod browse;
mod guard;
mod history;
mod run;
mod visitor;

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::visitor::Console;
use crate::activity::Peer;
use crate::state::Server;

/// So that this port cannot use up the file descriptors.
const MOST_CONNECTIONS: usize = 512;
/// For a handshake, for a request's head, and between two requests.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_REQUEST_BYTES: usize = 1 << 20;
const TLS_HANDSHAKE: u8 = 0x16;

macro_rules! files {
    ($($name:literal),*) => { [$((concat!("/", $name), include_str!(concat!("page/", $name)))),*] };
}

fn routes(console: Arc<Console>) -> Router {
    let mut routes =
        Router::new().route("/", get(([(CONTENT_TYPE, "text/html; charset=utf-8")], include_str!("page/index.html"))));
    let files = files![
        "style.css",
        "icon.svg",
        "api.js",
        "app.js",
        "chart.js",
        "csv.js",
        "dom.js",
        "editor.js",
        "grid.js",
        "history.js",
        "plan.js",
        "tree.js"
    ];
    for (path, text) in files {
        let kind = match path.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        routes = routes.route(path, get(([(CONTENT_TYPE, kind)], text)));
    }
    routes
        .route("/api/session", post(api::session))
        .route("/api/login", post(api::log_in))
        .route("/api/logout", post(api::log_out))
        .route("/api/run", post(api::run))
        .route("/api/browse", post(browse::browse))
        .route("/api/queries", post(history::list))
        .route("/api/plan", post(history::plan))
        .route("/api/cancel", post(history::cancel))
        .layer(middleware::from_fn_with_state(console.clone(), guard::check))
        .with_state(console)
}

/// `address` is as it was configured.
pub async fn serve(listener: TcpListener, address: String, server: Arc<Server>) {
    server.sessions.queries.diagrams.get_or_init(Default::default);
    let (routes, places) = (routes(Console::new(server.clone(), address)), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    loop {
        let place = places.clone().acquire_owned().await;
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (routes, server) = (routes.clone(), server.clone());
        tokio::spawn(async move {
            let _the_client_left = connect(socket, routes, &server).await;
            drop(place);
        });
    }
}

/// As on the wire, the client chooses whether to use TLS.
async fn connect(socket: TcpStream, routes: Router, server: &Server) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut first, access) = ([0], server.accounts.access());
    timeout(PATIENCE, socket.peek(&mut first)).await??;
    let tls = access.tls.as_ref().filter(|_| first == [TLS_HANDSHAKE]);
    let peer = Peer { address: socket.peer_addr()?, server: socket.local_addr()?, encrypted: tls.is_some() };
    let routes = routes.layer(Extension(peer));
    match tls {
        Some(tls) => answer(timeout(PATIENCE, tls.console_acceptor.accept(socket)).await??, routes).await,
        None => answer(socket, routes).await,
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) -> std::io::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await.map_err(std::io::Error::other)
}
