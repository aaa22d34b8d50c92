//! Who may connect, and how: users, TLS and the limits on connections.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use veer_catalog::{Grant, User, Users};
use veer_expr::{Result, bail, error};

use super::options::{Options, Role, UserEntry};
use super::tls::{self, Tls};
use crate::scram::Verifier;

const RESERVED_CONNECTIONS: u32 = 3;

pub struct Access {
    pub users: Users,
    /// One for each user.
    pub verifiers: Vec<Verifier>,
    pub tls: Option<Tls>,
    pub requires_tls: bool,
    pub allows_anonymous: bool,
    pub max_connections: u32,
    /// The part of those that only admins get.
    pub reserved_connections: u32,
    pub login_timeout: Duration,
}

/// The admin that `VEER_USER` and `VEER_PASSWORD` give. Takes both out of `variables`, so that no message can show them.
pub fn user_from(variables: &mut HashMap<String, String>) -> Result<Option<UserEntry>> {
    match (variables.remove("VEER_USER"), variables.remove("VEER_PASSWORD")) {
        (None, None) => Ok(None),
        (name, Some(password)) if !password.is_empty() => {
            let password = Verifier::parse(&password).unwrap_or_else(|| Verifier::of_password(&password)).to_text();
            let name = name.unwrap_or_else(|| "veer".to_owned());
            Ok(Some(UserEntry { name, password, role: Role::Admin, schemas: None, tables: None }))
        }
        _ => bail!(INVALID_PARAMETER_VALUE, "VEER_PASSWORD is missing or empty"),
    }
}

impl Access {
    pub fn new(options: &Options) -> Result<Access> {
        let mut accounts: Vec<(Arc<User>, Verifier)> = Vec::new();
        for entry in options.users.iter().cloned() {
            if accounts.iter().any(|(user, _)| user.name == entry.name) {
                bail!(INVALID_PARAMETER_VALUE, "user \"{}\" is defined twice", entry.name);
            }
            accounts.push(entry.account()?);
        }
        let tls = match (&options.tls_cert, &options.tls_key) {
            (Some(certificate), Some(key)) => Some(tls::load(certificate, key)?),
            (None, None) => None,
            _ => bail!(INVALID_PARAMETER_VALUE, "TLS needs both tls_cert and tls_key"),
        };
        let (users, verifiers): (Vec<_>, _) = accounts.into_iter().unzip();
        let reserved_connections =
            options.reserved_connections.unwrap_or(RESERVED_CONNECTIONS.min(options.max_connections / 2));
        let access = Access {
            users: users.into(),
            verifiers,
            reserved_connections,
            tls,
            requires_tls: options.require_tls,
            allows_anonymous: options.allow_anonymous,
            max_connections: options.max_connections,
            login_timeout: Duration::from_secs(options.login_timeout.into()),
        };
        if access.requires_tls && access.tls.is_none() {
            bail!(INVALID_PARAMETER_VALUE, "require_tls needs tls_cert and tls_key");
        } else if access.allows_anonymous && !access.users.is_empty() {
            bail!(INVALID_PARAMETER_VALUE, "allow_anonymous cannot be combined with users");
        } else if access.max_connections == 0 || access.login_timeout.is_zero() {
            bail!(INVALID_PARAMETER_VALUE, "max_connections and login_timeout must be at least 1");
        } else if reserved_connections >= access.max_connections {
            bail!(INVALID_PARAMETER_VALUE, "reserved_connections must be less than max_connections");
        }
        Ok(access)
    }
}

impl UserEntry {
    fn account(self) -> Result<(Arc<User>, Verifier)> {
        let UserEntry { name, password, role, schemas, tables } = self;
        let verifier = Verifier::parse(&password).ok_or_else(|| {
            error!(INVALID_PARAMETER_VALUE, "the password of user \"{name}\" is not a SCRAM-SHA-256 verifier")
                .with_hint("Make one with: veer hash-password")
        })?;
        let is_limited = schemas.is_some() || tables.is_some();
        if is_limited && role == Role::Admin {
            bail!(
                INVALID_PARAMETER_VALUE,
                "user \"{name}\" is an admin, and so cannot be limited to schemas or tables"
            );
        }
        let schemas = schemas.into_iter().flatten().map(|schema| Grant { schema, relation: None });
        let tables = tables.into_iter().flatten().map(|table| {
            let (schema, relation) = table.split_once('.').unwrap_or(("public", &table));
            Grant { schema: schema.to_owned(), relation: Some(relation.to_owned()) }
        });
        let grants = is_limited.then(|| schemas.chain(tables).collect());
        Ok((User { name, is_admin: role == Role::Admin, grants }.into(), verifier))
    }
}

/// Reads a password from the terminal without showing it, or else from the first line of the input.
pub fn hash_password() -> Result<String> {
    let password = if io::stdin().is_terminal() {
        eprint!("Password: ");
        console::Term::stderr().read_secure_line()
    } else {
        io::stdin().lines().next().unwrap_or(Ok(String::new()))
    };
    match password.map_err(|cause| error!(IO_ERROR, "could not read the password: {cause}"))?.as_str() {
        "" => bail!(INVALID_PARAMETER_VALUE, "the password is empty"),
        password => Ok(Verifier::of_password(password).to_text()),
    }
}
