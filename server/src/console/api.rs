//! The requests that log in and out, and run SQL.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use veer_expr::{Error, error};

use super::run::{Job, error_json};
use super::visitor::{Console, Visitor, cookie_name};
use crate::activity::Peer;
use crate::blocking::blocking;
use crate::login;
use crate::scram::Verifier;

pub struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, Json(error_json(&self.0))).into_response()
    }
}

/// Who is logged in, and else whether anyone may log in without a password.
pub async fn session(State(console): State<Arc<Console>>, visitor: Result<Visitor, StatusCode>) -> Json<Value> {
    let is_open = console.server.accounts.is_open(&console.server.engine.lakes().definitions.latest());
    Json(json!({ "user": visitor.ok().map(|visitor| visitor.live.login.name.clone()), "isOpen": is_open }))
}

#[derive(Deserialize)]
pub struct Credentials {
    user: String,
    password: String,
}

pub async fn log_in(
    State(console): State<Arc<Console>>,
    Extension(peer): Extension<Peer>,
    Json(Credentials { user, password }): Json<Credentials>,
) -> Result<Response, Failure> {
    const LONGEST_NAME: usize = 1000;
    if user.is_empty() || user.len() > LONGEST_NAME || user.contains('\0') {
        return Err(error!(INVALID_AUTHORIZATION_SPECIFICATION, "invalid user name").into());
    }
    let prove = async |verifier: Verifier| {
        // On the wire, the password itself is never sent.
        if !peer.encrypted && !peer.address.ip().to_canonical().is_loopback() {
            let error = error!(
                INVALID_AUTHORIZATION_SPECIFICATION,
                "the console takes a password from another machine only over TLS"
            );
            return Err(error.with_hint("Give the server --tls-cert and --tls-key, or use an SSH tunnel."));
        }
        blocking(move || Ok(verifier.accepts(&password).then_some(()))).await
    };
    let outcome = login::log_in(&console.server, &user, peer.address.ip(), prove).await;
    let (cookie, visitor) = outcome.and_then(|(directory, _)| console.admit(&directory, peer)).inspect_err(|error| {
        tracing::info!(client = %peer.address, state = error.state.code(), reason = error.message, "refusing a login to the console");
    })?;
    let cookie = Cookie::build((cookie_name(peer), cookie))
        .path("/api")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(peer.encrypted);
    Ok(([(header::SET_COOKIE, cookie.to_string())], Json(json!({ "token": &*visitor.token }))).into_response())
}

pub async fn log_out(visitor: Visitor) -> Json<()> {
    visitor.live.terminate.notify_one();
    visitor.jobs.closed().await;
    Json(())
}

#[derive(Deserialize)]
pub struct Sql {
    sql: String,
}

pub async fn run(visitor: Visitor, Json(Sql { sql }): Json<Sql>) -> Result<Response, StatusCode> {
    let (events, mut lines) = mpsc::channel(1);
    visitor.jobs.send(Job { sql: sql.into(), events }).await.map_err(|_| StatusCode::UNAUTHORIZED)?;
    let lines =
        futures::stream::poll_fn(move |context| lines.poll_recv(context).map(|line| line.map(Ok::<_, Infallible>)));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}
