//! Who may make and change a definition. Admins own everything, and anyone else what they have made.

use veer_expr::{Result, bail, error};
use veer_planner::parse::{Define, RoleName, TableName};
use veer_storage::definitions::{Definitions, Name};

use crate::stored::kind_of;
use crate::visible::Visible;

impl Visible {
    /// The statements that pass here check further rights themselves.
    pub(crate) fn check_may_define(&self, define: &Define) -> Result<()> {
        self.rights().failure.clone().map_or(Ok(()), Err)?;
        let is_for_anyone = matches!(
            define,
            Define::Role(_)
                | Define::Membership(_)
                | Define::Privileges(_)
                | Define::CreateView { .. }
                | Define::AlterRelation { .. }
                | Define::DropRelations { .. }
                | Define::Comment { .. }
        );
        if is_for_anyone { Ok(()) } else { self.check_admin(define.tag()) }
    }

    pub fn check_admin(&self, command: &str) -> Result<()> {
        if !self.rights().is_admin {
            return Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied for {command}")
                .with_detail("Only admins may do that."));
        }
        Ok(())
    }

    /// It tells a user without the right nothing of the schema, not even whether it exists.
    pub(crate) fn check_may_create(&self, all: &Definitions, name: &TableName, command: &str) -> Result<()> {
        let rights = self.rights();
        rights.failure.clone().map_or(Ok(()), Err)?;
        let is_granted = |schema: String| {
            rights.may_use(&schema) && rights.grants(&Name::of_schema(&schema), "create").next().is_some()
        };
        if !rights.is_admin && !self.schema_to_create_in(all, name).is_ok_and(is_granted) {
            let denied = error!(INSUFFICIENT_PRIVILEGE, "permission denied for {command}");
            return Err(
                denied.with_detail("Only admins, and roles with the CREATE privilege on the schema, may do that.")
            );
        }
        Ok(())
    }

    pub(crate) fn check_owns(&self, all: &Definitions, name: &Name) -> Result<()> {
        match &name.relation {
            _ if self.rights().owns(all, name) => Ok(()),
            Some(relation) => {
                bail!(INSUFFICIENT_PRIVILEGE, "must be owner of {} {relation}", kind_of(all.object(name)))
            }
            None => bail!(INSUFFICIENT_PRIVILEGE, "must be owner of schema {}", name.schema),
        }
    }

    /// For a relation that the user gives this name.
    pub(crate) fn new_owner(&self, all: &mut Definitions, name: &Name) -> Result<Option<String>> {
        if self.rights().is_admin {
            return Ok(None);
        } else if all.get(name).is_some_and(|entry| entry.object.is_none()) {
            // It would lose the policies that wait for the return of a lake's table.
            bail!(DUPLICATE_TABLE, "relation \"{}\" already exists", name.relation.as_deref().unwrap_or_default());
        }
        self.grantee(all, &RoleName::CurrentUser).map(Some)
    }

    pub(crate) fn change_owner(&self, all: &mut Definitions, name: &Name, role: &RoleName) -> Result<()> {
        self.check_admin("OWNER TO")?;
        let role = self.changeable_role(all, role)?;
        let owner = (!self.directory_in(all).is_admin(&role)).then_some(role);
        all.edit(name, |entry| entry.owner = owner);
        Ok(())
    }
}
