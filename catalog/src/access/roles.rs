//! Makes, changes and drops roles.

use veer_expr::format::parse_text;
use veer_expr::{Error, Result, SqlType, bail, error};
use veer_planner::parse::{MemberOption, RoleChange, RoleFlag, RoleName, RoleOption};
use veer_storage::definitions::{Definitions, Entry, Membership, Name, PUBLIC, Role};

use super::directory::{Directory, READ_ALL_DATA, no_role};
use super::memberships;
use super::role_edits::{check_not_reserved, denied, edit_role};
use crate::notices::{Notices, skip};
use crate::settings::{Setting, Tuning};
use crate::visible::Visible;

/// The objects that the role owns, and those with a privilege or a policy that names it.
fn objects_naming(all: &Definitions, role: &str) -> Vec<Name> {
    let names_it = |entry: &Entry| {
        entry.owner.as_deref() == Some(role)
            || entry
                .grants
                .iter()
                .flatten()
                .any(|grant| grant.grantee == role || grant.grantor.as_deref() == Some(role))
            || entry.row_security.policies.values().any(|policy| policy.roles.iter().any(|own| own == role))
    };
    all.entries().filter(|(_, entry)| names_it(entry)).map(|(name, _)| name.clone()).collect()
}

impl Visible {
    /// While `all` is being changed.
    pub(super) fn directory_in(&self, all: &Definitions) -> Directory {
        self.directory_of(all.clone().into())
    }

    /// The name of a role, or `public`. One that is defined elsewhere gets a placeholder, which keeps a later role from
    /// taking its name and with that its rights.
    pub(super) fn grantee(&self, all: &mut Definitions, role: &RoleName) -> Result<String> {
        let name = match role {
            RoleName::Public => return Ok(PUBLIC.to_owned()),
            RoleName::Named(name) => name,
            RoleName::CurrentUser => &*self.env.user,
            RoleName::SessionUser => &*self.env.session_user,
        };
        if !self.directory_in(all).exists(name) {
            return Err(no_role(name));
        } else if name != READ_ALL_DATA {
            edit_role(all, name, |_| {});
        }
        Ok(name.to_owned())
    }

    pub(super) fn changeable_role(&self, all: &mut Definitions, role: &RoleName) -> Result<String> {
        let name = self.grantee(all, role)?;
        check_not_reserved(&name)?;
        if name == PUBLIC { Err(no_role(PUBLIC)) } else { Ok(name) }
    }

    fn check_defined_here(&self, all: &Definitions, name: &str, action: &str) -> Result<()> {
        if self.directory_in(all).configured(name).is_some() {
            let error = Error::unsupported(format!("{action} \"{name}\", who is a user of the configuration,"));
            return Err(error.with_hint("Change the configuration, and call pg_reload_conf()."));
        }
        Ok(())
    }

    pub(crate) fn change_role(&self, all: &mut Definitions, change: &RoleChange) -> Result<Notices> {
        self.check_may_change(change)?;
        let (had_admin, mut notices) = (all.has_admin_with_password(), Notices::new());
        match change {
            RoleChange::Create { name, options } => {
                self.check_name_is_free(all, name)?;
                all.set_role(name, Some(Role::fresh()));
                self.apply_options(all, name, options)?;
            }
            RoleChange::Alter { role, options } => {
                let name = self.changeable_role(all, role)?;
                self.apply_options(all, &name, options)?;
            }
            RoleChange::Rename { from, to } => self.rename_role(all, from, to)?,
            RoleChange::Set { role, name, value } => {
                let role = role.as_ref().map_or(Ok(PUBLIC.to_owned()), |role| self.changeable_role(all, role))?;
                let setting = name.as_ref().map(|name| self.role_setting(name, value.as_deref())).transpose()?;
                let is_admin = self.rights().is_admin;
                edit_role(all, &role, |role| match setting {
                    Some((name, Some(value))) => drop(role.settings.insert(name, value)),
                    Some((name, None)) => drop(role.settings.remove(&name)),
                    None => {
                        role.settings.retain(|name, _| !is_admin && Setting::named(name).is_none_or(Setting::is_cap))
                    }
                });
            }
            RoleChange::Drop { names, if_exists } => {
                for name in names {
                    notices.extend(self.drop_role(all, name, *if_exists)?);
                }
            }
            RoleChange::DropOwned(roles) => {
                for role in roles {
                    let name = self.changeable_role(all, role)?;
                    memberships::remove_all(all, |membership| membership.grantor.as_ref() == Some(&name));
                    let owned = all.entries().filter(|(_, entry)| entry.owner.as_ref() == Some(&name));
                    let owned: Vec<_> = owned.map(|(object, _)| object.clone()).collect();
                    notices.extend(self.remove(all, &owned, false)?);
                    for object in objects_naming(all, &name) {
                        all.edit(&object, |entry| forget_role(entry, &name));
                    }
                }
            }
        }
        // The server would else be open to anyone again, or to no one.
        if had_admin && !all.has_admin_with_password() && !self.users.iter().any(|user| user.is_admin) {
            let error = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "that would leave no admin who can log in");
            return Err(error.with_hint("First give another role SUPERUSER, LOGIN and a password."));
        }
        Ok(notices)
    }

    /// Anyone may change their own password, and those of their own defaults that cap nothing and that no policy can rely on.
    fn check_may_change(&self, change: &RoleChange) -> Result<()> {
        let is_own = |role: &RoleName| match role {
            RoleName::Named(name) => *name == *self.env.user,
            RoleName::CurrentUser => true,
            RoleName::SessionUser => self.env.session_user == self.env.user,
            RoleName::Public => false,
        };
        let is_allowed = match change {
            RoleChange::Alter { role, options } => is_own(role) && matches!(options[..], [RoleOption::Password(_)]),
            RoleChange::Set { role: Some(role), name, .. } => {
                let is_free = |name: &str| {
                    Setting::named(name).map_or_else(|| Tuning::named(name).is_some(), |setting| !setting.is_cap())
                };
                is_own(role) && name.as_deref().is_none_or(is_free)
            }
            _ => false,
        };
        match is_allowed || self.rights().is_admin {
            true => Ok(()),
            false => Err(denied(&change.tag().to_lowercase(), "Only admins may do that.")),
        }
    }

    fn check_name_is_free(&self, all: &Definitions, name: &str) -> Result<()> {
        check_not_reserved(name)?;
        if self.directory_in(all).exists(name) {
            bail!(DUPLICATE_OBJECT, "role \"{name}\" already exists");
        }
        Ok(())
    }

    /// The name and the value as they are stored.
    fn role_setting(&self, name: &str, value: Option<&str>) -> Result<(String, Option<String>)> {
        let setting = Setting::named(name);
        if matches!(setting, Some(Setting::Role | Setting::Isolation | Setting::ReadOnly | Setting::Deferrable)) {
            return Err(Error::unsupported(format!("a role's own default for {name}")));
        }
        let checked = value.map(|value| {
            let mut settings = self.defaults.clone();
            settings.configure(name, value)?;
            Ok::<_, Error>(settings.show(name)?.1.to_owned())
        });
        Ok((setting.map_or(name, |setting| setting.definition().name).to_owned(), checked.transpose()?))
    }

    fn apply_options(&self, all: &mut Definitions, name: &str, options: &[RoleOption]) -> Result<()> {
        let mut role = all.role(name).cloned().expect("it has been made");
        for option in options {
            if matches!(
                option,
                RoleOption::Flag(RoleFlag::Superuser | RoleFlag::Login, _)
                    | RoleOption::Password(_)
                    | RoleOption::ValidUntil(_)
            ) {
                self.check_defined_here(all, name, "changing the login of")?;
                if role.is_placeholder && self.login.name == name {
                    // An anonymous admin who takes a password keeps the rights that they had.
                    (role.is_superuser, role.can_log_in) = (true, true);
                }
                role.is_placeholder = false;
            }
            match option {
                RoleOption::Flag(RoleFlag::Superuser, on) => role.is_superuser = *on,
                RoleOption::Flag(RoleFlag::Login, on) => role.can_log_in = *on,
                RoleOption::Flag(RoleFlag::Inherit, on) => role.inherits = *on,
                RoleOption::Flag(RoleFlag::BypassRls, on) => role.bypasses_policies = *on,
                RoleOption::Flag(RoleFlag::CreateDb, on) => role.can_create_databases = *on,
                RoleOption::ConnectionLimit(limit) => role.connection_limit = u32::try_from(*limit).ok(),
                RoleOption::Password(verifier) => role.verifier = verifier.as_ref().map(|verifier| verifier.0.clone()),
                RoleOption::ValidUntil(time) => {
                    let time = parse_text(time, &SqlType::Timestamptz, &self.env)?;
                    role.valid_until = time.as_int().map(|micros| micros as i64);
                }
                _ => {}
            }
        }
        all.set_role(name, Some(role));
        for option in options {
            let (others, options) = match option {
                RoleOption::InRoles(others) | RoleOption::Members(others) => (others, &[][..]),
                RoleOption::Admins(others) => (others, &[(MemberOption::Admin, true)][..]),
                _ => continue,
            };
            for other in others {
                let other = self.grantee(all, other)?;
                let (role, member) =
                    if matches!(option, RoleOption::InRoles(_)) { (&*other, name) } else { (name, &*other) };
                memberships::add(all, role, member, None, options)?;
            }
        }
        Ok(())
    }

    fn is_in_use(&self, name: &str) -> bool {
        [&*self.env.user, &*self.env.session_user, &self.login.name].contains(&name)
    }

    fn rename_role(&self, all: &mut Definitions, from: &str, to: &str) -> Result<()> {
        self.changeable_role(all, &RoleName::Named(from.to_owned()))?;
        self.check_defined_here(all, from, "renaming")?;
        self.check_name_is_free(all, to)?;
        if self.is_in_use(from) {
            bail!(FEATURE_NOT_SUPPORTED, "session user cannot be renamed");
        }
        all.set_role(to, all.role(from).cloned());
        all.set_role(from, None);
        memberships::rename_role(all, from, to);
        for object in objects_naming(all, from) {
            all.edit(&object, |Entry { owner, grants, row_security, .. }| {
                let of_grants =
                    grants.iter_mut().flatten().flat_map(|it| it.grantor.iter_mut().chain([&mut it.grantee]));
                let of_policies = row_security.policies.values_mut().flat_map(|policy| &mut policy.roles);
                for name in of_grants.chain(of_policies).chain(owner).filter(|name| *name == from) {
                    to.clone_into(name);
                }
            });
        }
        Ok(())
    }

    fn drop_role(&self, all: &mut Definitions, name: &str, if_exists: bool) -> Result<Notices> {
        if !self.directory_in(all).exists(name) {
            return skip(if_exists, no_role(name));
        } else if self.is_in_use(name) {
            bail!(OBJECT_IN_USE, "current user cannot be dropped");
        }
        if name == READ_ALL_DATA {
            bail!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "cannot drop role {name} because it is required by the database system"
            );
        }
        self.check_defined_here(all, name, "dropping")?;
        let described = |object: &Name| match &object.relation {
            Some(table) => format!("table {table}"),
            None => format!("schema {}", object.schema),
        };
        let has_granted = |membership: &&Membership| membership.grantor.as_deref() == Some(name);
        let granted = all.roles().flat_map(|(_, member)| &member.member_of).find(has_granted);
        let granted = granted.map(|membership| format!("membership in role {}", membership.role));
        if let Some(object) = objects_naming(all, name).first().map(described).or(granted) {
            return Err(error!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "role \"{name}\" cannot be dropped because some objects depend on it"
            )
            .with_detail(format!("privileges for {object}"))
            .with_hint("DROP OWNED BY drops what a role owns, and takes all its privileges."));
        }
        all.set_role(name, None);
        memberships::remove_all(all, |membership| membership.role == name);
        Ok(Notices::new())
    }
}

/// A policy that is left without roles goes too.
fn forget_role(entry: &mut Entry, role: &str) {
    if let Some(grants) = &mut entry.grants {
        grants.retain(|grant| grant.grantee != role && grant.grantor.as_deref() != Some(role));
        super::grants::drop_abandoned(grants);
    }
    entry.row_security.policies.retain(|_, policy| {
        policy.roles.retain(|own| own != role);
        !policy.roles.is_empty()
    });
}
