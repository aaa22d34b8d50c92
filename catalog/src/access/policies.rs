//! Changes row policies, and gives the planner those that limit a user.
//!
//! A condition is bound as the view `SELECT FROM table WHERE condition` would be, so no later relation or column changes
//! its meaning. As in PostgreSQL, its subqueries run with the reader's rights.

use std::sync::Arc;

use veer_expr::{Result, bail, error};
use veer_planner::parse::{
    Grammar, PolicyAction, PolicyChange, PolicyClauses, RelationKind, SecuritySwitch, TableName, ViewDefinition,
    parse_stored,
};
use veer_storage::definitions::{Condition, Definitions, Name, PUBLIC, Policy, RowSecurity};

use crate::notices::{Notices, skip};
use crate::settings::Setting;
use crate::source::View;
use crate::visible::Visible;

fn definition(schema: &str, table: &str, condition: &str) -> Result<ViewDefinition> {
    let table = TableName { schema: Some(schema.to_owned()), name: table.to_owned() };
    let text = format!("SELECT FROM {table} WHERE ({condition})");
    let query = parse_stored(&text, Grammar::Current).map_err(|error| error.without_position())?;
    Ok(ViewDefinition { columns: Vec::new(), options: Vec::new(), query, text })
}

fn check_clauses(policy: &Policy) -> Result<()> {
    match policy.command.as_str() {
        "select" | "delete" if policy.with_check.is_some() => {
            bail!(SYNTAX_ERROR, "WITH CHECK cannot be applied to SELECT or DELETE")
        }
        "insert" if policy.using.is_some() => bail!(SYNTAX_ERROR, "only WITH CHECK expression allowed for INSERT"),
        _ => Ok(()),
    }
}

impl Visible {
    pub(crate) fn change_policy(
        &self,
        all: &mut Definitions,
        PolicyChange { table, action }: &PolicyChange,
    ) -> Result<Notices> {
        let takes_away = matches!(action, PolicyAction::Drop { .. } | PolicyAction::Switch { .. });
        let object = match (self.find(table)?, self.remembered(table)?) {
            (Some((_, listed)), _) if listed.kind != RelationKind::Table => {
                bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a table", table.name)
            }
            (Some((schema, listed)), _) => Name::of_relation(&schema, &listed.name),
            (None, Some(remembered)) if takes_away => remembered,
            (None, _) => {
                let if_exists = matches!(
                    action,
                    PolicyAction::Drop { if_exists: true, .. } | PolicyAction::Switch { if_exists: true, .. }
                );
                return skip(if_exists, table.missing("relation"));
            }
        };
        let (schema, table) = (&object.schema, object.relation.as_deref().unwrap_or_default());
        self.check_not_built_in(schema)?;
        let clauses = match action {
            PolicyAction::Create { clauses, .. } | PolicyAction::Alter { clauses, .. } => clauses,
            _ => &PolicyClauses { roles: Vec::new(), using: None, with_check: None },
        };
        let bound =
            |text: &Option<String>| text.as_ref().map(|text| self.bound_condition(schema, table, text)).transpose();
        let (using, with_check) = (bound(&clauses.using)?, bound(&clauses.with_check)?);
        let missing = |name| error!(UNDEFINED_OBJECT, "policy \"{name}\" for table \"{table}\" does not exist");
        let add = |security: &mut RowSecurity, name: &String, policy: Policy| {
            check_clauses(&policy)?;
            if security.policies.insert(name.clone(), policy).is_some() {
                bail!(DUPLICATE_OBJECT, "policy \"{name}\" for table \"{table}\" already exists");
            }
            Ok(())
        };
        self.check_still_there(all, &object)?;
        let roles = clauses.roles.iter().map(|role| self.grantee(all, role)).collect::<Result<Vec<_>>>()?;
        let roles = if roles.iter().any(|role| role == PUBLIC) { vec![PUBLIC.to_owned()] } else { roles };
        let (using, with_check) = (using.clone(), with_check.clone());
        all.edit(&object, |entry| {
            let security = &mut entry.row_security;
            match action {
                PolicyAction::Switch { switches, .. } => {
                    for switch in switches {
                        match *switch {
                            SecuritySwitch::Enable(is_on) => security.is_enabled = is_on,
                            SecuritySwitch::Force(is_on) => security.is_forced = is_on,
                        }
                    }
                }
                PolicyAction::Create { name, is_permissive, command, .. } => {
                    let roles = if roles.is_empty() { vec![PUBLIC.to_owned()] } else { roles };
                    let (is_permissive, command) = (*is_permissive, (*command).to_owned());
                    add(security, name, Policy { is_permissive, command, roles, using, with_check })?;
                }
                PolicyAction::Alter { name, .. } => {
                    let old = security.policies.remove(name).ok_or_else(|| missing(name))?;
                    let roles = if roles.is_empty() { old.roles } else { roles };
                    let (using, with_check) = (using.or(old.using), with_check.or(old.with_check));
                    add(security, name, Policy { roles, using, with_check, ..old })?;
                }
                PolicyAction::Rename { name, to } => {
                    let policy = security.policies.remove(name).ok_or_else(|| missing(name))?;
                    add(security, to, policy)?;
                }
                PolicyAction::Drop { name, if_exists } => {
                    if security.policies.remove(name).is_none() {
                        return skip(*if_exists, missing(name));
                    }
                }
            }
            Ok(Notices::new())
        })
    }

    fn bound_condition(&self, schema: &str, table: &str, text: &str) -> Result<Condition> {
        let view = self.new_view(&definition(schema, table, text)?).map_err(|error| error.without_position())?.view;
        self.check_reads_nothing_temporary(&view)?;
        let binding = view.binding.expect("a new view is bound");
        Ok(Condition { text: text.to_owned(), search_path: view.search_path, binding })
    }

    /// Those that apply to the user's reads of the table, if it has row security.
    pub(crate) fn policies(&self, schema: &str, table: &str) -> Result<Option<Vec<veer_planner::Policy>>> {
        let Some(security) = self.row_security(schema, table) else { return Ok(None) };
        if !self.settings.is_on(Setting::RowSecurity) && !self.describes {
            bail!(INSUFFICIENT_PRIVILEGE, "query would be affected by row-level security policy for table \"{table}\"");
        }
        let mut policies = Vec::new();
        for Policy { is_permissive, command, roles, using, .. } in security.policies.values() {
            let applies =
                matches!(command.as_str(), "all" | "select") && roles.iter().any(|role| self.rights().has_role(role));
            let Some(Condition { text, search_path, binding }) = using.clone().filter(|_| applies) else { continue };
            let ViewDefinition { columns, options, query, text } = definition(schema, table, &text)?;
            let view =
                Arc::new(View { text, query, columns, search_path, binding: Some(binding), options, owner: None });
            policies.push(veer_planner::Policy { is_permissive: *is_permissive, view: self.outermost().within(view)? });
        }
        Ok(Some(policies))
    }
}
