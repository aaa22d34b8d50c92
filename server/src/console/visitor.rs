//! Those who are logged in. Each has a task that holds their session, as a connection does on the wire.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use cookie::Cookie;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use veer_catalog::Directory;
use veer_catalog::settings::Setting;
use veer_expr::Result;

use super::run::{Job, rest, run};
use crate::activity::{Live, Peer};
use crate::diagrams::CONSOLE;
use crate::login::default_settings;
use crate::session::Session;
use crate::state::Server;

const DATABASE: &str = "veer";
/// A session ends this long after its last query, unless a setting ends it sooner.
const LONGEST_IDLE: Duration = Duration::from_secs(8 * 60 * 60);
const TOKEN_HEADER: &str = "x-veer-token";

pub struct Console {
    pub server: Arc<Server>,
    pub address: String,
    /// By their cookies.
    visitors: Mutex<HashMap<String, Visitor>>,
}

/// A cheap handle.
#[derive(Clone)]
pub struct Visitor {
    /// The page sends it beside the cookie, which a browser also gives to other ports of the same host.
    pub token: Arc<str>,
    pub live: Arc<Live>,
    pub jobs: mpsc::Sender<Job>,
    /// For listing tables while a query runs.
    pub browser: Arc<tokio::sync::Mutex<Session>>,
}

/// Several servers may share a host.
pub fn cookie_name(peer: Peer) -> String {
    format!("veer-{}", peer.server.port())
}

fn secret() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Console {
    pub fn new(server: Arc<Server>, address: String) -> Arc<Console> {
        Arc::new(Console { server, address, visitors: Mutex::default() })
    }

    /// Starts a session, and gives the cookie for it.
    pub fn admit(self: &Arc<Self>, user: &Directory, peer: Peer) -> Result<(String, Visitor)> {
        let Server { engine, sessions, .. } = &*self.server;
        let mut settings = default_settings(&self.server, user)?;
        settings.put(Setting::ApplicationName, CONSOLE);
        let registration = sessions.register(user, DATABASE, Some(peer), 32)?;
        let (live, (jobs, waiting)) = (registration.live.clone(), mpsc::channel(1));
        let browser = Session::new(engine.clone(), settings.clone(), sessions.unlisted(user, DATABASE, Some(peer), 0));
        let visitor = Visitor { token: secret().into(), live, jobs, browser: Arc::new(browser.into()) };

        let (cookie, console) = (secret(), self.clone());
        self.visitors.lock().insert(cookie.clone(), visitor.clone());
        let (session, own) = (Session::new(engine.clone(), settings, registration), cookie.clone());
        tokio::spawn(async move {
            attend(session, waiting).await;
            console.visitors.lock().remove(&own);
        });
        Ok((cookie, visitor))
    }

    /// By the catalog as it was last read.
    pub fn is_admin(&self, visitor: &Visitor) -> bool {
        let (users, stored) =
            (self.server.accounts.access().users.clone(), self.server.engine.lakes().definitions.latest());
        Directory { users, stored, login: visitor.live.login.clone() }.is_admin(&visitor.live.login.name)
    }
}

async fn attend(mut session: Session, mut jobs: mpsc::Receiver<Job>) {
    let live = session.registration.live.clone();
    let mut terminated = pin!(live.terminate.notified());
    loop {
        rest(&mut session);
        let job = tokio::select! {
            Some(job) = jobs.recv() => job,
            () = &mut terminated => return,
            _ = tokio::time::timeout(LONGEST_IDLE, session.idle_timeout()) => return,
        };
        tokio::select! {
            () = run(&mut session, job) => {}
            () = &mut terminated => return,
        }
    }
}

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Visitor, StatusCode> {
        let name = request.extensions.get::<Peer>().copied().map(cookie_name).unwrap_or_default();
        let token = request.headers.get(TOKEN_HEADER).map_or(&[][..], |token| token.as_bytes());
        let lines = request.headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let cookies = lines.flat_map(Cookie::split_parse).flatten().filter(|cookie| cookie.name() == name);
        let mut visitors = cookies.filter_map(|cookie| console.visitors.lock().get(cookie.value()).cloned());
        visitors
            .find(|visitor| verify_slices_are_equal(visitor.token.as_bytes(), token).is_ok())
            .ok_or(StatusCode::UNAUTHORIZED)
    }
}
