//! All roles at one time: the stored ones, and the users of the configuration.

use std::collections::BTreeSet;
use std::sync::Arc;

use veer_expr::{Error, Result, bail, error};
use veer_storage::definitions::{Definitions, Membership, PUBLIC, Role};

use crate::users::{Login, LoginKind, User, Users};

/// The one role that is built in.
pub const READ_ALL_DATA: &str = "pg_read_all_data";

#[derive(Clone)]
pub struct Directory {
    pub users: Users,
    pub stored: Arc<Definitions>,
    pub login: Login,
}

pub fn no_role(name: &str) -> Error {
    error!(UNDEFINED_OBJECT, "role \"{name}\" does not exist")
}

/// It and the roles that it belongs to, through memberships that all pass `test`.
pub fn reachable(all: &Definitions, name: &str, test: impl Fn(&Membership) -> bool) -> BTreeSet<String> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![name]);
    while let Some(name) = pending.pop() {
        if found.insert(name.to_owned()) {
            let memberships = all.role(name).into_iter().flat_map(|role| &role.member_of);
            pending
                .extend(memberships.filter(|membership| test(membership)).map(|membership| membership.role.as_str()));
        }
    }
    found
}

impl Directory {
    pub fn configured(&self, name: &str) -> Option<&User> {
        self.users.iter().find(|user| user.name == name).map(Arc::as_ref)
    }

    /// A user of the configuration takes the place of a role of the same name.
    pub fn role(&self, name: &str) -> Option<&Role> {
        self.stored.role(name).filter(|role| !role.is_placeholder && !self.is_defined_elsewhere(name))
    }

    pub fn is_defined_elsewhere(&self, name: &str) -> bool {
        self.configured(name).is_some() || self.login.kind == LoginKind::Anonymous && self.login.name == name
    }

    pub fn exists(&self, name: &str) -> bool {
        name != PUBLIC && self.stored.role(name).is_some() || self.is_defined_elsewhere(name) || name == READ_ALL_DATA
    }

    pub fn is_admin(&self, name: &str) -> bool {
        match self.configured(name) {
            _ if self.login.kind == LoginKind::Anonymous && self.login.name == name => true,
            Some(user) => user.is_admin,
            None => self.role(name).is_some_and(|role| role.is_superuser),
        }
    }

    /// Fails if the session's user has been dropped since the login.
    pub fn check_login(&self) -> Result<()> {
        let Login { name, kind } = &self.login;
        let is_there = match kind {
            LoginKind::Anonymous => true,
            LoginKind::Configured => self.configured(name).is_some(),
            LoginKind::Stored(id) => self.role(name).is_some_and(|role| role.id == *id),
        };
        if !is_there {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied, since role \"{name}\" no longer exists");
        }
        Ok(())
    }

    pub fn check_session_user(&self, name: &str) -> Result<()> {
        self.check_login()?;
        if name != self.login.name && !self.is_admin(&self.login.name) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to set session authorization \"{name}\"");
        }
        self.check_can_be_taken(name)
    }

    pub fn check_role(&self, session_user: &str, role: &str) -> Result<()> {
        self.check_session_user(session_user)?;
        self.check_can_be_taken(role)?;
        if !self.is_admin(session_user) && !reachable(&self.stored, session_user, |it| it.may_set).contains(role) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to set role \"{role}\"");
        }
        Ok(())
    }

    fn check_can_be_taken(&self, name: &str) -> Result<()> {
        if self.exists(name) { Ok(()) } else { Err(error!(INVALID_PARAMETER_VALUE, "{}", no_role(name))) }
    }

    /// What ALTER ROLE has set for all roles, and then for the session's user.
    pub fn settings(&self) -> impl DoubleEndedIterator<Item = (&String, &String)> {
        [PUBLIC, &self.login.name].into_iter().filter_map(|name| self.stored.role(name)).flat_map(|role| &role.settings)
    }
}
