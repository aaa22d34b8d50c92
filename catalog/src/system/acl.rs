//! Grants and policies, as the system relations show them.

use veer_expr::{Array, Result, Value, error};
use veer_storage::definitions::{Condition, Grant, Name, PUBLIC};

use super::rows::{Cell, Row};
use crate::access::{Directory, SCHEMA_PRIVILEGES, TABLE_PRIVILEGES, grants_of};
use crate::oids::{self, OWNER_NAME};
use crate::row;
use crate::source::Entry;
use crate::visible::Visible;

fn quoted(role: &str) -> String {
    match role.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        _ if role == PUBLIC => String::new(),
        true => role.to_owned(),
        false => format!("\"{}\"", role.replace('"', "\"\"")),
    }
}

fn unquoted(role: &str) -> String {
    match role.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\""),
        None if role.is_empty() => PUBLIC.to_owned(),
        None => role.to_owned(),
    }
}

fn grantor(grant: &Grant) -> &str {
    grant.grantor.as_deref().unwrap_or(OWNER_NAME)
}

/// The privileges of an object of this kind, until something is granted.
pub fn by_default(kind: &str, owner: &str) -> Result<Vec<String>> {
    let (of_public, of_owner) = match kind {
        "c" => ("", ""),
        "r" => ("", "arwdDxtm"),
        "s" => ("", "rwU"),
        "d" => ("Tc", "CTc"),
        "f" => ("X", "X"),
        "l" | "T" => ("U", "U"),
        "L" => ("", "rw"),
        "n" => ("", "UC"),
        "p" => ("", "sA"),
        "t" => ("", "C"),
        "F" | "S" => ("", "U"),
        _ => return Err(error!(INVALID_PARAMETER_VALUE, "unrecognized object type abbreviation: {kind}")),
    };
    let (owner, items) = (quoted(owner), [(PUBLIC, of_public), (owner, of_owner)]);
    let given = items.into_iter().filter(|(_, letters)| !letters.is_empty());
    Ok(given.map(|(role, letters)| format!("{}={letters}/{owner}", quoted(role))).collect())
}

/// The rows of `aclexplode`, for items such as `ana=r*w/veer`.
pub fn exploded(items: &Value) -> Result<Value> {
    let mut rows = Vec::new();
    for item in items.as_array().into_iter().flat_map(|items| &items.elements).filter_map(Value::as_text) {
        let invalid = || error!(INVALID_TEXT_REPRESENTATION, "invalid privilege list item: \"{item}\"");
        let is_unquoted = |end: usize| item[..end].matches('"').count() % 2 == 0;
        let equals = item.match_indices('=').map(|(at, _)| at).find(|&at| is_unquoted(at)).ok_or_else(invalid)?;
        let (letters, grantor) = item[equals + 1..].split_once('/').ok_or_else(invalid)?;
        let [grantor, grantee] = [grantor, &item[..equals]].map(|role| oids::of_role(&unquoted(role)).cell());
        for (at, letter) in letters.char_indices().filter(|(_, letter)| *letter != '*') {
            let (name, _) =
                TABLE_PRIVILEGES.iter().chain(&SCHEMA_PRIVILEGES).find(|it| it.1 == letter).ok_or_else(invalid)?;
            let is_grantable = letters[at + 1..].starts_with('*').cell();
            rows.push(Value::Record(
                [grantor.clone(), grantee.clone(), name.to_uppercase().cell(), is_grantable].into(),
            ));
        }
    }
    Ok(Array::list(rows).into())
}

impl Visible {
    fn known_grants<'a>(
        &'a self,
        directory: &'a Directory,
        object: &Name,
    ) -> impl Iterator<Item = &'a Grant> + use<'a> {
        grants_of(&directory.stored, object).iter().filter(|grant| self.knows_role(directory, &grant.grantee))
    }

    /// Of a schema, a relation or a column. As in PostgreSQL, it is NULL until something is granted.
    pub(super) fn acl(&self, object: &Name, column: Option<&str>) -> Option<Vec<String>> {
        let directory = self.directory();
        directory.stored.get(object)?.grants.as_ref()?;
        let privileges = if object.relation.is_some() { &TABLE_PRIVILEGES[..] } else { &SCHEMA_PRIVILEGES };
        let grants: Vec<_> =
            self.known_grants(&directory, object).filter(|it| it.column.as_deref() == column).collect();
        let owner = directory.stored.get(object)?.owner.as_deref().unwrap_or(OWNER_NAME);
        let of_owner = format!("{0}={1}/{0}", quoted(owner), String::from_iter(privileges.iter().map(|it| it.1)));
        let mut items = Vec::from_iter(column.is_none().then_some(of_owner));
        for first in &grants {
            let own = || grants.iter().filter(|it| it.grantee == first.grantee && it.grantor == first.grantor);
            let letter = |&(name, letter): &(&str, char)| {
                own()
                    .find(|it| it.privilege == name)
                    .map(|it| format!("{letter}{}", if it.is_grantable { "*" } else { "" }))
            };
            let letters: String = privileges.iter().filter_map(letter).collect();
            let item =
                format!("{}={letters}/{}", quoted(&first.grantee), quoted(first.grantor.as_deref().unwrap_or(owner)));
            if !items.contains(&item) {
                items.push(item);
            }
        }
        Some(items).filter(|items| !items.is_empty())
    }

    /// Of `information_schema.table_privileges`, or of `column_privileges`.
    pub(super) fn privilege_rows(&self, of_columns: bool) -> Result<Vec<Row>> {
        let (directory, rights, mut rows) = (self.directory(), self.rights(), Vec::new());
        for entry @ Entry { schema, listed, .. } in &self.listing()?.entries {
            let is_own =
                |grant: &&Grant| rights.is_admin || rights.has_role(&grant.grantee) || rights.has_role(grantor(grant));
            let object = Name::of_relation(schema, &listed.name);
            let mut grants: Vec<_> = self.known_grants(&directory, &object).filter(is_own).cloned().collect();
            if self.may_open(schema, &listed.name) && rights.grants(&object, "select").next().is_none() {
                let (grantee, privilege) = (self.env.user.to_string(), "select".to_owned());
                grants.push(Grant { grantee, grantor: None, privilege, column: None, is_grantable: false });
            }
            let columns = if of_columns && !grants.is_empty() { self.passing().columns_of(entry) } else { Vec::new() };
            for grant in &grants {
                let common = row! {
                    grantor: grantor(grant), grantee: if grant.grantee == PUBLIC { "PUBLIC" } else { &grant.grantee },
                    table_catalog: &*self.env.database, table_schema: &**schema, table_name: &listed.name,
                    privilege_type: grant.privilege.to_uppercase(), is_grantable: if grant.is_grantable { "YES" } else { "NO" },
                    with_hierarchy: if grant.privilege == "select" { "YES" } else { "NO" },
                };
                let granted = columns.iter().filter(|field| grant.column.as_ref().is_none_or(|own| *own == field.name));
                rows.extend(granted.map(|field| [row!(column_name: &field.name), common.clone()].concat()));
                rows.extend((!of_columns && grant.column.is_none()).then_some(common));
            }
        }
        Ok(rows)
    }

    pub(super) fn policy_rows(&self) -> Result<Vec<Row>> {
        let (directory, mut rows) = (self.directory(), Vec::new());
        for Entry { oid, schema, listed, .. } in &self.listing()?.entries {
            let stored = directory.stored.get(&Name::of_relation(schema, &listed.name));
            let policies = stored.into_iter().flat_map(|entry| &entry.row_security.policies);
            for (name, policy) in policies.filter(|_| self.may_open(schema, &listed.name)) {
                let letter = TABLE_PRIVILEGES.iter().find(|it| it.0 == policy.command).map_or('*', |it| it.1);
                let text = |condition: &Option<Condition>| condition.as_ref().map(|it| format!("({})", it.text));
                rows.push(row! {
                    oid: oids::of("policy", &oid.to_string(), name), polname: name, polrelid: *oid,
                    polcmd: letter.to_string(), polpermissive: policy.is_permissive,
                    polroles: policy.roles.iter().map(|role| oids::of_role(role)).collect::<Vec<_>>(),
                    polqual: text(&policy.using), polwithcheck: text(&policy.with_check),
                });
            }
        }
        Ok(rows)
    }
}
