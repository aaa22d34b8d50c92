//! Keeps other sites from using the console through a visitor's browser.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::visitor::Console;
use super::{MOST_REQUEST_BYTES, PATIENCE};
use crate::activity::Peer;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'none'; \
         base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn check(
    State(console): State<Arc<Console>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match refusal(&console, peer, &request) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => {
            // A body that never ends must not hold a connection.
            let (head, body) = request.into_parts();
            match tokio::time::timeout(PATIENCE, to_bytes(body, MOST_REQUEST_BYTES)).await {
                Ok(Ok(body)) => next.run(Request::from_parts(head, Body::from(body))).await,
                Ok(Err(_)) => (StatusCode::PAYLOAD_TOO_LARGE, "A request may have at most 1 MiB.").into_response(),
                Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
            }
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(console: &Console, peer: Peer, request: &Request) -> Option<&'static str> {
    let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (host, scheme) = (text(header::HOST), if peer.encrypted { "https" } else { "http" });
    if console.server.accounts.access().requires_tls && !peer.encrypted {
        Some("This server accepts only connections with TLS. Open it with https://.")
    } else if !peer.encrypted && !is_own_host(host, &console.address) {
        Some("Without TLS, the console answers only to an IP address, localhost, or the name in --console.")
    } else if request.method() != Method::GET && text(header::ORIGIN) != format!("{scheme}://{host}") {
        Some("The request came from another site.")
    } else {
        None
    }
}

/// Any other name could be an attacker's, pointed at this address. With TLS, the certificate rules that out.
fn is_own_host(host: &str, configured: &str) -> bool {
    let name = |address: &str| Some(address.parse::<Authority>().ok()?.host().to_ascii_lowercase());
    name(host).is_some_and(|own| {
        own == "localhost" || own.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || Some(own) == name(configured)
    })
}
