//! What a query takes from its session.

use std::sync::Arc;

use crate::temporal::{Timestamptz, Zone};

/// Analysis binds these into each call, so execution never consults a session.
#[derive(Clone, Debug)]
pub struct Environment {
    pub time_zone: Zone,
    /// Off, overflow wraps or gives NULL, and so do bad casts and division by zero.
    pub ansi_mode: bool,
    /// When the transaction began.
    pub now: Timestamptz,
    /// Above zero, floats print in their shortest exact form.
    pub extra_float_digits: i32,
    pub user: Arc<str>,
    pub database: Arc<str>,
}

impl Default for Environment {
    fn default() -> Environment {
        Environment {
            time_zone: Zone::utc(),
            ansi_mode: true,
            now: Timestamptz::now(),
            extra_float_digits: 1,
            user: "veer".into(),
            database: "veer".into(),
        }
    }
}
