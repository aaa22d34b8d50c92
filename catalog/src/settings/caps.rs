//! The limits that a user cannot lift.

use std::time::Duration;

use veer_exec::Caps;

use super::kind;
use super::table::Setting;
use super::values::Settings;
use crate::access::Directory;

impl Directory {
    /// What an admin has given the session's user, or all users.
    fn cap(&self, setting: Setting) -> Option<&str> {
        let (_, value) = self.settings().rfind(|(name, _)| *name == setting.definition().name)?;
        (!self.is_admin(&self.login.name)).then_some(value)
    }

    pub fn longest_statement(&self) -> Option<Duration> {
        kind::duration(self.cap(Setting::StatementTimeout)?)
    }

    /// Only an admin can have changed these in the `session`. The others follow their role, or else the `server`.
    pub fn caps(&self, session: &Settings, server: &Settings) -> Caps {
        let fallback = if self.is_admin(&self.login.name) { session } else { server };
        let value = |setting| self.cap(setting).unwrap_or(fallback.get(setting));
        Caps {
            running_queries: value(Setting::MaxRunningQueries).parse().ok().filter(|&most| most > 0),
            spill_bytes: kind::kilobytes_of(value(Setting::TempFileLimit)),
            unattended_time: self.longest_statement(),
        }
    }
}
