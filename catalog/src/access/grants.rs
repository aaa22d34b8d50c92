//! Grants and revokes privileges.

use std::sync::LazyLock;

use veer_expr::{Error, Result, bail, error};
use veer_planner::parse::{Objects, Privilege, PrivilegeChange, TableName};
use veer_storage::FIRST_SCHEMA;
use veer_storage::definitions::{Definitions, Grant, Name, PUBLIC};

use crate::notices::Notices;
use crate::visible::Visible;

/// Each with its letter in a list such as `relacl`, and in that order.
pub const TABLE_PRIVILEGES: [(&str, char); 8] = [
    ("insert", 'a'),
    ("select", 'r'),
    ("update", 'w'),
    ("delete", 'd'),
    ("truncate", 'D'),
    ("references", 'x'),
    ("trigger", 't'),
    ("maintain", 'm'),
];
pub const SCHEMA_PRIVILEGES: [(&str, char); 2] = [("usage", 'U'), ("create", 'C')];
const COLUMN_PRIVILEGES: [&str; 4] = ["insert", "select", "update", "references"];
const DATABASE_PRIVILEGES: [&str; 4] = ["connect", "temporary", "temp", "create"];

/// As in PostgreSQL, everyone may use the schema `public` until that is revoked.
pub fn grants_of<'a>(all: &'a Definitions, object: &Name) -> &'a [Grant] {
    static OF_FIRST_SCHEMA: LazyLock<[Grant; 1]> = LazyLock::new(|| {
        [Grant { grantee: PUBLIC.into(), grantor: None, privilege: "usage".into(), column: None, is_grantable: false }]
    });
    match all.get(object).and_then(|entry| entry.grants.as_ref()) {
        Some(grants) => grants,
        None if object.schema == FIRST_SCHEMA && object.relation.is_none() => &*OF_FIRST_SCHEMA,
        None => &[],
    }
}

/// A privilege on a whole object, or on one of its columns.
#[derive(Clone)]
struct Item {
    privilege: &'static str,
    column: Option<String>,
}

impl Item {
    /// Whether the grant lets its grantee pass this on.
    fn is_allowed_by(&self, grant: &Grant) -> bool {
        grant.is_grantable
            && grant.privilege == self.privilege
            && (grant.column.is_none() || grant.column == self.column)
    }
}

/// Removes the grants that no longer lead back to an admin's.
pub fn drop_abandoned(grants: &mut Vec<Grant>) {
    let mut is_backed: Vec<bool> = grants.iter().map(|grant| grant.grantor.is_none()).collect();
    let backs = |source: &Grant, grant: &Grant| {
        let covers = source.column.is_none() || source.column == grant.column;
        source.is_grantable
            && covers
            && source.privilege == grant.privilege
            && grant.grantor.as_ref() == Some(&source.grantee)
    };
    let mut pending: Vec<usize> = (0..grants.len()).filter(|&number| is_backed[number]).collect();
    while let Some(source) = pending.pop() {
        for number in (0..grants.len()).filter(|_| grants[source].is_grantable) {
            if !is_backed[number] && backs(&grants[source], &grants[number]) {
                is_backed[number] = true;
                pending.push(number);
            }
        }
    }
    let mut is_backed = is_backed.into_iter();
    grants.retain(|_| is_backed.next() == Some(true));
}

/// Those of the `valid` ones that it names.
fn named(privilege: &Privilege, valid: &[&'static str], kind: &str) -> Result<Vec<&'static str>> {
    let name = privilege.name.as_str();
    let found: Vec<_> = valid.iter().copied().filter(|valid| name == "all" || *valid == name).collect();
    let mut known =
        TABLE_PRIVILEGES.iter().chain(&SCHEMA_PRIVILEGES).map(|it| it.0).chain(DATABASE_PRIVILEGES).chain(["execute"]);
    match found.is_empty() {
        true if known.any(|known| known == name) => {
            bail!(INVALID_GRANT_OPERATION, "invalid privilege type {} for {kind}", name.to_uppercase())
        }
        true => bail!(SYNTAX_ERROR, "unrecognized privilege type \"{name}\""),
        false => Ok(found),
    }
}

impl Visible {
    pub(crate) fn change_privileges(&self, all: &mut Definitions, change: &PrivilegeChange) -> Result<Notices> {
        let mut targets = Vec::new();
        for object in self.granted_objects(change)? {
            self.check_not_built_in(&object.schema)?;
            targets.push((self.items(&object, &change.privileges)?, object));
        }
        let grantees = change.grantees.iter().map(|role| self.grantee(all, role)).collect::<Result<Vec<_>>>()?;
        if change.grant_option && !change.is_revoke && grantees.iter().any(|grantee| grantee == PUBLIC) {
            bail!(INVALID_GRANT_OPERATION, "grant options can only be granted to roles");
        }
        let mut notices = Notices::new();
        for (items, object) in &targets {
            self.check_still_there(all, object)?;
            let mut grants = grants_of(all, object).to_vec();
            notices.extend(self.apply_items(
                &mut grants,
                self.rights().owns(all, object),
                object,
                items,
                &grantees,
                change,
            )?);
            all.edit(object, |entry| entry.grants = Some(grants));
        }
        Ok(notices)
    }

    fn granted_objects(&self, change: &PrivilegeChange) -> Result<Vec<Name>> {
        let schema = |name: &String| match self.schemas()?.iter().any(|schema| schema.name == *name) {
            true => Ok(Name::of_schema(name)),
            false => Err(error!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist")),
        };
        let relation = |table: &TableName| {
            let Some((schema, listed)) = self.find(table)? else {
                return self.remembered(table)?.filter(|_| change.is_revoke).ok_or_else(|| table.missing("relation"));
            };
            self.check_may_use(&schema)?;
            Ok(Name::of_relation(&schema, &listed.name))
        };
        match &change.objects {
            Objects::Relations(tables) => tables.iter().map(relation).collect(),
            Objects::Schemas(names) => names.iter().map(schema).collect(),
            Objects::AllRelationsIn(names) => {
                let mut relations = Vec::new();
                for name in names {
                    schema(name)?;
                    relations.extend(self.list(name)?.iter().map(|listed| Name::of_relation(name, &listed.name)));
                }
                Ok(relations)
            }
            // Every role may connect to any database, and make temporary tables there.
            Objects::Databases(_) if change.is_revoke => Err(Error::unsupported("REVOKE on a database")
                .with_hint("ALTER ROLE ... NOLOGIN keeps a role from connecting.")),
            Objects::Databases(_) => {
                change.privileges.iter().try_for_each(|it| named(it, &DATABASE_PRIVILEGES, "database").map(drop))?;
                Ok(Vec::new())
            }
        }
    }

    fn items(&self, object: &Name, privileges: &[Privilege]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for privilege in privileges {
            let whole = |privilege| Item { privilege, column: None };
            match (&object.relation, &privilege.columns[..]) {
                (None, []) => {
                    items.extend(named(privilege, &SCHEMA_PRIVILEGES.map(|it| it.0), "schema")?.into_iter().map(whole))
                }
                (None, _) => bail!(INVALID_GRANT_OPERATION, "column privileges are only valid for relations"),
                (Some(_), []) => {
                    items.extend(named(privilege, &TABLE_PRIVILEGES.map(|it| it.0), "table")?.into_iter().map(whole))
                }
                (Some(relation), columns) => {
                    let valid = named(privilege, &COLUMN_PRIVILEGES, "column")?;
                    for column in columns {
                        let column = Some(self.column_name(&object.schema, relation, column)?);
                        items.extend(valid.iter().map(|&privilege| Item { privilege, column: column.clone() }));
                    }
                }
            }
        }
        Ok(items)
    }

    /// Gives a warning if the user may not grant some of them.
    fn apply_items(
        &self,
        grants: &mut Vec<Grant>,
        is_owner: bool,
        object: &Name,
        items: &[Item],
        grantees: &[String],
        change: &PrivilegeChange,
    ) -> Result<Option<Error>> {
        let (rights, name) = (self.rights(), object.relation.as_ref().unwrap_or(&object.schema));
        let mut applied = 0;
        for item in items {
            let source = grants.iter().find(|grant| item.is_allowed_by(grant) && rights.has_role(&grant.grantee));
            let grantor = match source {
                _ if is_owner => None,
                Some(source) => Some(source.grantee.clone()),
                None => continue,
            };
            applied += 1;
            for grantee in grantees {
                let (grantee, grantor, privilege) = (grantee.clone(), grantor.clone(), item.privilege.to_owned());
                let grant = Grant {
                    grantee,
                    grantor,
                    privilege,
                    column: item.column.clone(),
                    is_grantable: change.grant_option,
                };
                if change.is_revoke { revoke(grants, &grant) } else { add(grants, grant) }
            }
        }
        if applied == 0 && !grants.iter().any(|grant| rights.has_role(&grant.grantee)) {
            let kind = if object.relation.is_some() { "table" } else { "schema" };
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for {kind} {name}");
        }
        let count = grants.len();
        drop_abandoned(grants);
        if grants.len() < count && !change.cascade {
            let error = error!(DEPENDENT_OBJECTS_STILL_EXIST, "dependent privileges exist");
            return Err(error.with_hint("Use CASCADE to revoke them too."));
        }
        let how_many = if applied == 0 { "no" } else { "not all" };
        let verb = if change.is_revoke { "could be revoked" } else { "were granted" };
        Ok((applied < items.len()).then(|| error!(WARNING, "{how_many} privileges {verb} for \"{name}\"")))
    }
}

fn is_between_same_roles(a: &Grant, b: &Grant) -> bool {
    (&a.grantee, &a.grantor, &a.privilege) == (&b.grantee, &b.grantor, &b.privilege)
}

fn add(grants: &mut Vec<Grant>, new: Grant) {
    match grants.iter_mut().find(|known| is_between_same_roles(known, &new) && known.column == new.column) {
        Some(known) => known.is_grantable |= new.is_grantable,
        None => grants.push(new),
    }
}

/// That of a table takes those of its columns too. If `revoked` is grantable, only that option is taken.
fn revoke(grants: &mut Vec<Grant>, revoked: &Grant) {
    grants.retain_mut(|known| {
        let is_named =
            is_between_same_roles(known, revoked) && (revoked.column.is_none() || known.column == revoked.column);
        known.is_grantable &= !is_named;
        !is_named || revoked.is_grantable
    });
}
