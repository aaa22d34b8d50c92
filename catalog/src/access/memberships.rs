//! Grants and revokes membership in roles. One that a member has granted lasts only while that member has the ADMIN option.

use std::collections::BTreeSet;

use veer_expr::{Result, bail, error};
use veer_planner::parse::{MemberOption, MembershipChange, RoleName};
use veer_storage::definitions::{Definitions, Membership, PUBLIC};

use super::directory::{no_role, reachable};
use super::role_edits::{check_not_reserved, denied, edit_role};
use crate::notices::Notices;
use crate::visible::Visible;

/// Each with its member.
fn all_memberships(all: &Definitions) -> impl Iterator<Item = (&String, &Membership)> {
    all.roles().flat_map(|(name, role)| role.member_of.iter().map(move |membership| (name, membership)))
}

fn members_with(all: &Definitions, test: impl Fn(&Membership) -> bool) -> BTreeSet<String> {
    all_memberships(all).filter(|(_, membership)| test(membership)).map(|(member, _)| member.clone()).collect()
}

pub fn rename_role(all: &mut Definitions, from: &str, to: &str) {
    for member in members_with(all, |it| it.role == from || it.grantor.as_deref() == Some(from)) {
        edit_role(all, &member, |member| {
            let names = member.member_of.iter_mut().flat_map(|it| it.grantor.iter_mut().chain([&mut it.role]));
            for name in names.filter(|name| *name == from) {
                to.clone_into(name);
            }
        });
    }
}

/// Also those that have rested on them.
pub fn remove_all(all: &mut Definitions, test: impl Fn(&Membership) -> bool) {
    let roles: BTreeSet<_> = all_memberships(all).filter(|(_, it)| test(it)).map(|(_, it)| it.role.clone()).collect();
    remove(all, test);
    for role in roles {
        remove_abandoned(all, &role);
    }
}

/// Whether there was any.
fn remove(all: &mut Definitions, test: impl Fn(&Membership) -> bool) -> bool {
    let members = members_with(all, &test);
    for member in &members {
        edit_role(all, member, |member| member.member_of.retain(|membership| !test(membership)));
    }
    !members.is_empty()
}

/// Removes those in `role` that no longer lead back to an admin's grant, and says whether there was any.
fn remove_abandoned(all: &mut Definitions, role: &str) -> bool {
    let mut grantors = BTreeSet::from([None]);
    loop {
        let passed_on = |it: &Membership| it.role == role && it.may_administer && grantors.contains(&it.grantor);
        let (known, holders) = (grantors.len(), members_with(all, passed_on));
        grantors.extend(holders.into_iter().map(Some));
        if grantors.len() == known {
            return remove(all, |membership| membership.role == role && !grantors.contains(&membership.grantor));
        }
    }
}

pub fn add(
    all: &mut Definitions,
    role: &str,
    member: &str,
    grantor: Option<String>,
    options: &[(MemberOption, bool)],
) -> Result<()> {
    check_not_reserved(member)?;
    if role == PUBLIC || member == PUBLIC {
        return Err(no_role(PUBLIC));
    } else if reachable(all, role, |_| true).contains(member) {
        bail!(INVALID_GRANT_OPERATION, "role \"{role}\" is a member of role \"{member}\"");
    }
    edit_role(all, member, |member| {
        let known = member.member_of.extract_if(.., |it| it.role == role && it.grantor == grantor).next();
        let (role, inherits) = (role.to_owned(), member.inherits);
        let mut membership =
            known.unwrap_or(Membership { role, grantor, may_administer: false, inherits, may_set: true });
        for &(option, is_on) in options {
            match option {
                MemberOption::Admin => membership.may_administer = is_on,
                MemberOption::Inherit => membership.inherits = is_on,
                MemberOption::Set => membership.may_set = is_on,
            }
        }
        member.member_of.push(membership);
    });
    Ok(())
}

impl Visible {
    pub(crate) fn change_membership(&self, all: &mut Definitions, change: &MembershipChange) -> Result<Notices> {
        let mut notices = Notices::new();
        for role in &change.roles {
            self.grantee(all, &RoleName::Named(role.clone()))?;
            let grantor = self.grantor_of(all, role, change)?;
            let is_it = |membership: &Membership| membership.role == *role && membership.grantor == grantor;
            for member in &change.members {
                let member = self.changeable_role(all, member)?;
                let is_member = all.role(&member).is_some_and(|member| member.member_of.iter().any(is_it));
                if change.is_revoke && !is_member {
                    notices
                        .push(error!(WARNING, "role \"{member}\" has not been granted membership in role \"{role}\""));
                } else if change.is_revoke && change.options.is_empty() {
                    edit_role(all, &member, |member| member.member_of.retain(|it| !is_it(it)));
                } else {
                    add(all, role, &member, grantor.clone(), &change.options)?;
                }
            }
            let takes_away = change.is_revoke || change.options.contains(&(MemberOption::Admin, false));
            if takes_away && remove_abandoned(all, role) && !change.cascade {
                let error = error!(DEPENDENT_OBJECTS_STILL_EXIST, "dependent privileges exist");
                return Err(error.with_hint("Use CASCADE to revoke them too."));
            }
        }
        Ok(notices)
    }

    /// The role by whose ADMIN option the user acts. None for an admin.
    fn grantor_of(&self, all: &Definitions, role: &str, change: &MembershipChange) -> Result<Option<String>> {
        if self.rights().is_admin {
            return Ok(None);
        }
        let has_option = |name: &String| {
            all.role(name).is_some_and(|own| own.member_of.iter().any(|it| it.role == role && it.may_administer))
        };
        let own = reachable(all, &self.env.user, |membership| membership.inherits);
        let holder = [self.env.user.to_string()].into_iter().chain(own).find(has_option);
        if holder.is_some() && !self.directory_in(all).is_admin(role) {
            return Ok(holder);
        }
        let verb = if change.is_revoke { "revoke" } else { "grant" };
        Err(denied(
            &format!("{verb} role \"{role}\""),
            "Only admins and roles with the ADMIN option on it may do that.",
        ))
    }
}
