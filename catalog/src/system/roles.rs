//! Roles, their memberships and their settings, as the system relations show them.

use veer_expr::temporal::Timestamptz;
use veer_expr::{Result, Value, error};
use veer_storage::definitions::{Membership, PUBLIC, Role};

use super::rows::Row;
use crate::access::{Directory, READ_ALL_DATA};
use crate::oids::{self, OWNER, OWNER_NAME};
use crate::row;
use crate::visible::Visible;

fn settings_of(role: &Role) -> Option<Vec<String>> {
    (!role.settings.is_empty()).then(|| role.settings.iter().map(|(name, value)| format!("{name}={value}")).collect())
}

impl Visible {
    /// As it was last read, if the catalog cannot be read now.
    pub(crate) fn directory(&self) -> Directory {
        self.current_directory().unwrap_or_else(|_| self.directory_of(self.engine.lakes().definitions.latest()))
    }

    /// A reader of the configuration learns only of the roles that they belong to, and no reader of another such user.
    pub(super) fn knows_role(&self, directory: &Directory, name: &str) -> bool {
        let rights = self.rights();
        rights.is_admin
            || rights.has_role(name)
            || [OWNER_NAME, &self.login.name].contains(&name)
            || directory.role(&self.env.user).is_some() && directory.configured(name).is_none()
    }

    pub(super) fn role_names(&self) -> Vec<String> {
        let directory = self.directory();
        let stored = directory.stored.roles().map(|(name, _)| name.as_str()).filter(|name| *name != PUBLIC);
        let built_in = directory.stored.roles().next().map(|_| READ_ALL_DATA);
        let all = stored
            .chain(self.users.iter().map(|user| &*user.name))
            .chain([OWNER_NAME, &self.login.name])
            .chain(built_in);
        let mut names: Vec<_> = all.filter(|name| self.knows_role(&directory, name)).map(str::to_owned).collect();
        names.sort();
        names.dedup();
        names
    }

    pub(super) fn role_name(&self, oid: u32) -> Option<String> {
        if oid == OWNER {
            return Some(OWNER_NAME.to_owned());
        }
        self.role_names().into_iter().find(|name| oids::of_role(name) == oid)
    }

    /// By its name or its OID.
    pub(super) fn given_role(&self, given: &Value) -> Result<String> {
        let found = match given.as_text() {
            Some(name @ (PUBLIC | READ_ALL_DATA)) => Some(name.to_owned()),
            Some(name) => self.role_names().into_iter().find(|known| known == name),
            None => self.role_name(given.as_int().unwrap_or(0) as u32),
        };
        let shown = given.as_text().map_or_else(|| given.as_int().unwrap_or(0).to_string(), str::to_owned);
        found.ok_or_else(|| error!(UNDEFINED_OBJECT, "role \"{shown}\" does not exist"))
    }

    /// No verifier is ever shown.
    pub(super) fn role_rows(&self, password: Option<&str>) -> Vec<Row> {
        let (directory, unstored) = (self.directory(), Role::fresh());
        let row = |name: String| {
            let role = directory.stored.role(&name).unwrap_or(&unstored);
            row! {
                oid: oids::of_role(&name), rolname: &name, rolsuper: directory.is_admin(&name), rolinherit: role.inherits,
                rolcanlogin: role.can_log_in || directory.is_defined_elsewhere(&name), rolcreatedb: role.can_create_databases,
                rolconnlimit: role.connection_limit.map_or(-1, i64::from), rolpassword: password,
                rolvaliduntil: role.valid_until.map(Timestamptz), rolbypassrls: role.bypasses_policies,
                rolconfig: settings_of(role).filter(|_| self.may_see_settings(&name)),
            }
        };
        self.role_names().into_iter().map(row).collect()
    }

    /// They may hold an application's secrets.
    fn may_see_settings(&self, role: &str) -> bool {
        self.rights().is_admin || [PUBLIC, &self.login.name].contains(&role)
    }

    pub(super) fn membership_rows(&self) -> Vec<Row> {
        let (directory, mut rows) = (self.directory(), Vec::new());
        for (member, stored) in directory.stored.roles().filter(|(name, _)| self.knows_role(&directory, name)) {
            rows.extend(stored.member_of.iter().map(|membership @ Membership { role, grantor, .. }| {
                let grantor = grantor.as_deref().unwrap_or(OWNER_NAME);
                row! {
                    oid: oids::of("membership", role, &format!("{member}\0{grantor}")), roleid: oids::of_role(role),
                    member: oids::of_role(member), grantor: oids::of_role(grantor),
                    admin_option: membership.may_administer, inherit_option: membership.inherits,
                    set_option: membership.may_set,
                }
            }));
        }
        rows
    }

    pub(super) fn role_setting_rows(&self) -> Vec<Row> {
        let directory = self.directory();
        let roles = directory.stored.roles().filter(|(name, _)| self.may_see_settings(name));
        roles
            .filter_map(|(name, role)| Some(row!(setrole: oids::of_role(name), setconfig: settings_of(role)?)))
            .collect()
    }
}
