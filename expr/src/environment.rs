//! What a query takes from its session.

use std::fmt::Debug;
use std::sync::Arc;

use crate::format::Styles;
use crate::temporal::{Timestamptz, Zone};
use crate::{Collation, Ctype, Reg, Result, Value};

/// Analysis binds these into each call, so execution never consults a session.
#[derive(Clone, Debug)]
pub struct Environment {
    pub time_zone: Zone,
    /// Off, overflow wraps or gives NULL, and so do bad casts and division by zero.
    pub ansi_mode: bool,
    /// When the transaction began.
    pub now: Timestamptz,
    /// When the statement's message arrived.
    pub statement_start: Timestamptz,
    /// That of the collation of the call being bound.
    pub ctype: Ctype,
    /// What the collation `default` stands for.
    pub collation: Collation,
    /// In a statement that calls `set_config`: the settings that are bound into it, and so must not change.
    pub fixed_settings: Option<Arc<[&'static str]>>,
    /// Above zero, floats print in their shortest exact form.
    pub extra_float_digits: i32,
    pub styles: Styles,
    /// The one whose rights count, which SET ROLE changes.
    pub user: Arc<str>,
    pub session_user: Arc<str>,
    pub database: Arc<str>,
    pub host: Option<Arc<dyn Host>>,
    /// Within a view, the environment that it was made in.
    pub origin: Option<Arc<Environment>>,
}

/// The server, as one statement sees it. The calls may block.
pub trait Host: Debug + Send + Sync {
    fn oid_of(&self, kind: Reg, name: &str) -> Result<u32>;

    fn name_of(&self, kind: Reg, oid: u32) -> Option<String>;

    /// Computes one of the catalog functions.
    fn call(&self, function: &str, args: &[Value]) -> Result<Value>;

    /// Says that a result depends on when it is computed.
    fn note_clock(&self);
}

impl Environment {
    /// The one in which quoted literals are read.
    pub fn for_literals(&self) -> &Environment {
        self.origin.as_deref().unwrap_or(self)
    }

    /// For a function that reads one of its times.
    pub fn timed(&self) -> &Environment {
        self.host.iter().for_each(|host| host.note_clock());
        self
    }

    /// The low bits of `txid_current()`.
    pub fn transaction_id(&self) -> u32 {
        self.now.0 as u32
    }

    pub fn host(&self) -> Result<&dyn Host> {
        self.host.as_deref().ok_or_else(|| crate::Error::unsupported("reading the catalog here"))
    }
}

impl Default for Environment {
    fn default() -> Environment {
        Environment {
            time_zone: Zone::utc(),
            ansi_mode: true,
            now: Timestamptz::now(),
            statement_start: Timestamptz::now(),
            ctype: Ctype::default(),
            collation: Collation::default(),
            fixed_settings: None,
            extra_float_digits: 1,
            styles: Styles::default(),
            user: "veer".into(),
            session_user: "veer".into(),
            database: "veer".into(),
            host: None,
            origin: None,
        }
    }
}
