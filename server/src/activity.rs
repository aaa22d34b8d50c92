//! The live sessions: what each is doing, and how to stop it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use veer_catalog::settings::Settings;
use veer_catalog::{Directory, LateBindings, Login};
use veer_expr::temporal::Timestamptz;
use veer_expr::{Result, bail};

use crate::accounts::Accounts;
use crate::queries::{CurrentQuery, LONGEST_TEXT, Queries, abridged};

/// A cheap handle.
#[derive(Clone)]
pub struct Sessions {
    live: Arc<Mutex<BTreeMap<i32, Arc<Live>>>>,
    pub accounts: Arc<Accounts>,
    /// The server's own.
    pub settings: Settings,
    pub started: Timestamptz,
    pub queries: Arc<Queries>,
    pub late_bindings: Arc<LateBindings>,
    /// The server is stopping, so no session may begin another transaction.
    pub are_closing: Arc<AtomicBool>,
}

/// A session, as others see it.
pub struct Live {
    pub process_id: i32,
    pub login: Login,
    pub database: Arc<str>,
    pub client: Option<Peer>,
    pub started: Timestamptz,
    pub activity: Mutex<Activity>,
    /// What a cancel request must bring.
    pub secret: Vec<u8>,
    pub cancel: watch::Sender<()>,
    pub terminate: Notify,
    pub query: CurrentQuery,
}

#[derive(Clone, Copy)]
pub struct Peer {
    pub address: SocketAddr,
    /// Where it connected to.
    pub server: SocketAddr,
    pub encrypted: bool,
}

#[derive(Clone)]
pub struct Activity {
    /// As `pg_stat_activity` words it.
    pub state: &'static str,
    pub state_changed: Timestamptz,
    /// The running statement, or else the last.
    pub query: Arc<str>,
    pub query_started: Option<Timestamptz>,
    pub transaction_started: Option<Timestamptz>,
    pub application: Arc<str>,
}

/// A session's entry, for as long as this lives.
pub struct Registration {
    pub sessions: Sessions,
    pub live: Arc<Live>,
}

impl Sessions {
    pub fn new(accounts: Arc<Accounts>, server_settings: &Settings) -> Sessions {
        let late_bindings = Arc::new(LateBindings::new(server_settings.clone()));
        Sessions {
            live: Arc::default(),
            accounts,
            settings: server_settings.clone(),
            started: Timestamptz::now(),
            queries: Arc::default(),
            late_bindings,
            are_closing: Arc::default(),
        }
    }

    /// Fails if there is no place for it.
    pub fn register(
        &self,
        user: &Directory,
        database: &str,
        client: Option<Peer>,
        secret_bytes: usize,
    ) -> Result<Registration> {
        let registration = self.unlisted(user, database, client, secret_bytes);
        let mut all = self.live.lock();
        let has_place = self.check_place(user, &all);
        if has_place.is_ok() {
            all.insert(registration.live.process_id, registration.live.clone());
        }
        drop(all);
        has_place.map(|()| registration)
    }

    /// One that takes no place, for the console's own look-ups beside a listed session.
    pub fn unlisted(
        &self,
        user: &Directory,
        database: &str,
        client: Option<Peer>,
        secret_bytes: usize,
    ) -> Registration {
        // Replicas start far apart, so that `pg_cancel_backend` on the wrong one finds no session.
        static STARTED: LazyLock<AtomicI32> = LazyLock::new(|| rand::random_range(1..1 << 30).into());
        let now = Timestamptz::now();
        let process_id = STARTED.fetch_add(1, Relaxed) & i32::MAX;
        let query = CurrentQuery { queries: self.queries.clone(), process_id, user: user.login.clone() };
        let live = Arc::new(Live {
            process_id,
            login: user.login.clone(),
            database: database.into(),
            client,
            started: now,
            activity: Mutex::new(Activity {
                state: "idle",
                state_changed: now,
                query: "".into(),
                query_started: None,
                transaction_started: None,
                application: "".into(),
            }),
            secret: std::iter::repeat_with(rand::random::<u8>).take(secret_bytes).collect(),
            cancel: watch::Sender::new(()),
            terminate: Notify::new(),
            query,
        });
        Registration { sessions: self.clone(), live }
    }

    fn check_place(&self, user: &Directory, all: &BTreeMap<i32, Arc<Live>>) -> Result<()> {
        let (access, name) = (self.accounts.access(), &user.login.name);
        let free = (access.max_connections as usize).saturating_sub(all.len());
        let own = || all.values().filter(|live| live.login.name == *name).count();
        if free == 0 {
            bail!(TOO_MANY_CONNECTIONS, "sorry, too many clients already");
        } else if user.is_admin(name) {
            return Ok(());
        } else if free <= access.reserved_connections as usize {
            bail!(
                TOO_MANY_CONNECTIONS,
                "remaining connection slots are reserved for roles with the SUPERUSER attribute"
            );
        } else if user
            .stored
            .role(name)
            .and_then(|role| role.connection_limit)
            .is_some_and(|most| own() >= most as usize)
        {
            bail!(TOO_MANY_CONNECTIONS, "too many connections for role \"{name}\"");
        }
        Ok(())
    }

    pub fn get(&self, process_id: i32) -> Option<Arc<Live>> {
        self.live.lock().get(&process_id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Live>> {
        self.live.lock().values().cloned().collect()
    }
}

impl Live {
    pub fn start_query(&self, text: &Arc<str>) {
        let application = self.activity.lock().application.clone();
        self.query.start(text, application);
    }

    pub fn begin(&self, query: Arc<str>) {
        self.start_query(&query);
        let (now, mut activity) = (Timestamptz::now(), self.activity.lock());
        (activity.state, activity.state_changed, activity.query) = ("active", now, query);
        activity.query_started = Some(now);
        activity.transaction_started.get_or_insert(now);
    }

    pub fn rest(&self, state: &'static str, application: &str) {
        self.query.end(Ok(()));
        let mut activity = self.activity.lock();
        (activity.state, activity.state_changed) = (state, Timestamptz::now());
        activity.transaction_started.take_if(|_| state == "idle");
        if *activity.application != *application {
            activity.application = application.into();
        }
        if activity.query.len() > LONGEST_TEXT {
            activity.query = abridged(&activity.query).into();
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.live.query.end(Err(&veer_expr::error!(QUERY_CANCELED, "its connection was closed")));
        self.sessions.live.lock().remove(&self.live.process_id);
    }
}
