//! SET ROLE and SET SESSION AUTHORIZATION. Both are settings, so that a rollback undoes them.

use veer_catalog::settings::{Setting, Settings};
use veer_expr::Result;

use super::Session;

const NO_ROLE: &str = "none";

pub fn current_user(settings: &Settings) -> &str {
    match settings.get(Setting::Role) {
        NO_ROLE => settings.get(Setting::SessionAuthorization),
        role => role,
    }
}

pub fn switch(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

impl Session {
    /// `setting` is one of the two. No name goes back to the session's first.
    pub(super) fn set_identity(&mut self, setting: Setting, name: Option<String>, local: bool) -> Result<()> {
        let name = name.unwrap_or_else(|| self.defaults.get(setting).to_owned());
        let (session_user, role) = match setting {
            Setting::Role => (self.settings().get(Setting::SessionAuthorization).to_owned(), name),
            _ => (name, NO_ROLE.to_owned()),
        };
        let current = if role == NO_ROLE { &session_user } else { &role };
        let mut directory = self.directory();
        // Connection pools go back to the first before each use, which must not wait for the catalog.
        if [&session_user, current] != [&directory.login.name; 2] {
            directory = self.visible()?.current_directory()?;
            directory.check_role(&session_user, current)?;
        }
        let values = [
            (Setting::IsSuperuser, switch(directory.is_admin(current))),
            (Setting::SessionAuthorization, &session_user),
            (Setting::Role, &role),
        ];
        for (setting, value) in values {
            self.transaction().put(setting, value, local);
        }
        Ok(())
    }
}
