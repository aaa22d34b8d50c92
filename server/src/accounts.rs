//! Who may log in now: the users of the configuration, which can be reloaded, and the roles of the catalog.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use quick_cache::sync::Cache;
use veer_catalog::{Login, LoginKind};
use veer_expr::temporal::Timestamptz;
use veer_expr::{Result, bail};
use veer_storage::definitions::{Definitions, Role};

use crate::config::{Access, ReadAccess};
use crate::scram::Verifier;

/// After these, each login of that user from that address waits twice as long as the one before.
const FREE_FAILURES: u32 = 3;
const DELAYS: std::ops::Range<Duration> = Duration::from_millis(250)..Duration::from_secs(5);
const FAILURES_LAST: Duration = Duration::from_secs(15 * 60);
const REMEMBERED_FAILURES: usize = 10_000;

pub struct Accounts {
    access: RwLock<Arc<Access>>,
    /// Locked during a reload.
    read_access: Mutex<ReadAccess>,
    /// It started without users, where that is allowed.
    may_be_open: bool,
    /// The count, and the time of the last.
    failures: Cache<(IpAddr, String), (u32, Instant)>,
}

pub enum Challenge {
    None(Login),
    /// Without a login, no password will do.
    Password(Option<Login>, Verifier),
}

impl Accounts {
    pub fn new(access: Access, read_access: ReadAccess, is_loopback: bool) -> Arc<Accounts> {
        let may_be_open = access.users.is_empty() && (is_loopback || access.allows_anonymous);
        let (access, failures) = (RwLock::new(access.into()), Cache::new(REMEMBERED_FAILURES));
        Arc::new(Accounts { access, read_access: read_access.into(), may_be_open, failures })
    }

    pub fn access(&self) -> Arc<Access> {
        self.access.read().clone()
    }

    /// Blocks.
    pub fn reload(&self) {
        match self.read_again() {
            Ok(()) => tracing::info!("reloaded the users and the TLS certificate"),
            Err(error) => tracing::error!("the configuration was not reloaded: {}", error.message.escape_debug()),
        }
    }

    fn read_again(&self) -> Result<()> {
        let read_access = self.read_access.lock();
        let (old, new) = (self.access(), read_access()?);
        // An editor may have emptied the file for a moment.
        if new.users.is_empty() && !old.users.is_empty() {
            bail!(INVALID_PARAMETER_VALUE, "it has no users: to remove the last one, restart the server");
        }
        let Access { allows_anonymous, max_connections, reserved_connections, login_timeout, .. } = *old;
        *self.access.write() =
            Access { allows_anonymous, max_connections, reserved_connections, login_timeout, ..new }.into();
        Ok(())
    }

    /// Whether a name that is no role's logs in as an admin, without a password.
    pub fn is_open(&self, stored: &Definitions) -> bool {
        let access = self.access();
        self.may_be_open && access.users.is_empty() && (access.allows_anonymous || !stored.has_admin_with_password())
    }

    pub fn is_configured(&self, name: &str) -> bool {
        self.access().users.iter().any(|user| user.name == name)
    }

    pub fn challenge(&self, name: &str, stored: &Definitions) -> Challenge {
        let (access, login) = (self.access(), |kind| Login { name: name.to_owned(), kind });
        if let Some(number) = access.users.iter().position(|user| user.name == name) {
            return Challenge::Password(Some(login(LoginKind::Configured)), access.verifiers[number].clone());
        }
        let verifier_of = |role: &Role| Verifier::parse(role.verifier.as_ref()?);
        let role = stored.role(name).filter(|role| !role.is_placeholder);
        match (role, role.and_then(verifier_of)) {
            (Some(role), Some(verifier)) => {
                let is_valid = role.valid_until.is_none_or(|end| Timestamptz::now().0 < end);
                Challenge::Password(is_valid.then(|| login(LoginKind::Stored(role.id))), verifier)
            }
            (role, _) if self.is_open(stored) => {
                Challenge::None(login(role.map_or(LoginKind::Anonymous, |role| LoginKind::Stored(role.id))))
            }
            _ => {
                let model = access
                    .verifiers
                    .first()
                    .cloned()
                    .or_else(|| stored.roles().find_map(|(_, role)| verifier_of(role)));
                Challenge::Password(None, model.unwrap_or_else(|| Verifier::of_password("")).decoy(name))
            }
        }
    }

    /// Counts an attempt as failed until [`Accounts::forgive`], so that many at once are slowed too. Gives how long its
    /// outcome must be held back, whichever that is.
    pub fn count_attempt(&self, address: IpAddr, name: &str) -> Duration {
        let key = (address, name.to_owned());
        let recent = self.failures.get(&key).filter(|(_, last)| last.elapsed() < FAILURES_LAST);
        let failures = recent.map_or(0, |(count, _)| count);
        self.failures.insert(key, (failures.saturating_add(1), Instant::now()));
        let doublings = failures.checked_sub(FREE_FAILURES);
        doublings.map_or(Duration::ZERO, |doublings| DELAYS.end.min(DELAYS.start * (1 << doublings.min(16))))
    }

    pub fn forgive(&self, address: IpAddr, name: &str) {
        self.failures.remove(&(address, name.to_owned()));
    }
}
