//! Requests to a catalog, or to the server that logs in to it.
//!
//! No redirect is followed, so credentials go only where the configuration says. The body of a refusal may repeat them,
//! so only its status and its kind are told.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use object_store::client::{HttpClient, HttpRequest};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use veer_expr::{Error, Result, SqlState, error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const READ_TIMEOUT: Duration = Duration::from_secs(8);
/// After each attempt but the last.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
const LONGEST_KIND: usize = 64;

pub struct Http {
    client: HttpClient,
    catalog: String,
}

pub struct Answer {
    pub status: StatusCode,
    body: Bytes,
}

impl Http {
    pub fn new(catalog: &str) -> Result<Http> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("veer/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        let client = client.build().map_err(|cause| error!(IO_ERROR, "could not make an HTTP client: {cause}"))?;
        Ok(Http { client: HttpClient::new(client), catalog: catalog.to_owned() })
    }

    pub fn failure(&self, what: impl std::fmt::Display) -> Error {
        error!(IO_ERROR, "the Iceberg catalog \"{}\" {what}", self.catalog)
    }

    /// Tries again after a fault that may pass.
    pub async fn send(&self, request: HttpRequest) -> Result<Answer> {
        let may_pass = |status: StatusCode| matches!(status.as_u16(), 429 | 500 | 502..=504);
        for pause in PAUSES {
            match self.send_once(request.clone()).await {
                Ok(answer) if !may_pass(answer.status) => return Ok(answer),
                _ => tokio::time::sleep(pause).await,
            }
        }
        self.send_once(request).await
    }

    async fn send_once(&self, request: HttpRequest) -> Result<Answer> {
        let answer = async {
            let (head, body) = self.client.execute(request).await?.into_parts();
            Ok(Answer { status: head.status, body: body.bytes().await? })
        };
        answer.await.map_err(|cause: object_store::client::HttpError| {
            let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
            self.failure(format_args!("is unreachable: {}", causes.last().unwrap_or(&cause)))
        })
    }

    /// The content of a success.
    pub fn content<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        if answer.status.is_success() {
            // The parser's own message would quote the answer.
            return serde_json::from_slice(&answer.body)
                .map_err(|_| self.failure("gave an answer that is not Iceberg's"));
        }
        let body: Json = serde_json::from_slice(&answer.body).unwrap_or_default();
        let is_word =
            |kind: &&str| kind.len() <= LONGEST_KIND && kind.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        let kind = body["error"]["type"].as_str().or(body["error"].as_str()).filter(is_word);
        let told = format!("{}{}", answer.status, kind.map(|kind| format!(" ({kind})")).unwrap_or_default());
        Err(match answer.status {
            StatusCode::UNAUTHORIZED => self.failure(format_args!("refused the credentials: {told}")),
            StatusCode::FORBIDDEN => Error::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                &self.failure(format_args!("denied the request: {told}")).message,
            ),
            status if status.is_redirection() => self
                .failure(format_args!("answered {told}"))
                .with_hint("Redirects are not followed. Give its final uri."),
            _ => self.failure(format_args!("answered {told}")),
        })
    }
}
