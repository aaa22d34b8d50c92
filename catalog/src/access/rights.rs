//! What one role may do.

use std::collections::BTreeSet;
use std::sync::Arc;

use veer_expr::Error;
use veer_storage::definitions::{Definitions, Grant, Name, PUBLIC, RowSecurity};

use super::directory::{Directory, READ_ALL_DATA, reachable};
use super::grants::grants_of;
use crate::users;

#[derive(Default)]
pub struct Rights {
    pub is_admin: bool,
    /// As in PostgreSQL. For a user of the configuration, what cannot be read does not exist.
    pub sees_all_names: bool,
    /// Why there are none.
    pub failure: Option<Error>,
    bypasses_policies: bool,
    reads_all: bool,
    /// From the configuration.
    listed: Vec<users::Grant>,
    /// Those whose privileges it has, itself and `public` included.
    roles: BTreeSet<String>,
    all: Arc<Definitions>,
}

pub enum Readable {
    Nothing,
    Columns(BTreeSet<String>),
    Whole,
}

impl Rights {
    pub fn of(name: &str, directory: &Directory) -> Rights {
        let is_admin = directory.is_admin(name);
        let mut roles = reachable(&directory.stored, name, |membership| membership.inherits);
        let readers: Vec<_> =
            roles.iter().filter_map(|role| directory.configured(role)).filter(|it| !it.is_admin).collect();
        let reads_all = is_admin || roles.contains(READ_ALL_DATA) || readers.iter().any(|user| user.grants.is_none());
        let listed = readers.iter().flat_map(|user| &user.grants).flatten().cloned().collect();
        roles.insert(PUBLIC.to_owned());
        Rights {
            is_admin,
            sees_all_names: reads_all || directory.configured(name).is_none(),
            failure: None,
            bypasses_policies: is_admin || directory.stored.role(name).is_some_and(|role| role.bypasses_policies),
            reads_all,
            listed,
            roles,
            all: directory.stored.clone(),
        }
    }

    pub fn none(failure: Error) -> Rights {
        Rights { failure: Some(failure), ..Rights::default() }
    }

    pub fn has_role(&self, role: &str) -> bool {
        self.roles.contains(role)
    }

    /// Those that it has through GRANT.
    pub fn grants<'a>(&'a self, object: &Name, privilege: &'a str) -> impl Iterator<Item = &'a Grant> + use<'a> {
        grants_of(&self.all, object).iter().filter(move |it| it.privilege == privilege && self.has_role(&it.grantee))
    }

    pub fn owns(&self, all: &Definitions, object: &Name) -> bool {
        self.is_admin
            || all.get(object).and_then(|entry| entry.owner.as_ref()).is_some_and(|owner| self.has_role(owner))
    }

    /// Whether it has a privilege other than SELECT on a relation. No `column` means any.
    pub fn holds(&self, relation: &Name, privilege: &str, column: Option<&str>) -> bool {
        let covers = |grant: &Grant| grant.column.is_none() || column.is_none() || grant.column.as_deref() == column;
        self.owns(&self.all, relation) || self.grants(relation, privilege).any(covers)
    }

    pub fn has_any_grant(&self, relation: &Name) -> bool {
        grants_of(&self.all, relation).iter().any(|grant| self.has_role(&grant.grantee))
    }

    pub fn may_use(&self, schema: &str) -> bool {
        self.reads_all
            || self.listed.iter().any(|grant| grant.schema == schema)
            || self.grants(&Name::of_schema(schema), "usage").next().is_some()
    }

    /// Whether it may read whatever lies in the schema, now or later.
    pub fn reads_all_of(&self, schema: &str) -> bool {
        self.reads_all || self.listed.iter().any(|grant| grant.schema == schema && grant.relation.is_none())
    }

    /// Whether it may read every row of everything.
    pub fn is_unlimited(&self) -> bool {
        self.reads_all && !self.is_bound_by_any_policy()
    }

    /// If it may use the schema. `is_only_spelling` says whether no other relation's name differs only by case.
    pub fn readable(&self, schema: &str, relation: &str, is_only_spelling: impl FnOnce() -> bool) -> Readable {
        let listed = || self.listed.iter().filter(|grant| grant.schema == schema).filter_map(|it| it.relation.as_ref());
        if self.reads_all_of(schema)
            || self.owns(&self.all, &Name::of_relation(schema, relation))
            || listed().any(|own| own == relation)
            || listed().any(|own| own.eq_ignore_ascii_case(relation)) && is_only_spelling()
        {
            return Readable::Whole;
        }
        match self.grants(&Name::of_relation(schema, relation), "select").map(|grant| grant.column.clone()).collect() {
            None => Readable::Whole,
            Some(columns) if BTreeSet::is_empty(&columns) => Readable::Nothing,
            Some(columns) => Readable::Columns(columns),
        }
    }

    pub fn is_bound_by_any_policy(&self) -> bool {
        !self.bypasses_policies && self.all.has_row_security()
    }

    /// Those that limit this role, of the tables that have this name in any case.
    pub fn row_security(&self, schema: &str, table: &str) -> impl Iterator<Item = (&str, &RowSecurity)> {
        self.all.secured().filter(|_| !self.bypasses_policies).filter_map(move |name| {
            let own =
                name.relation.as_deref().filter(|own| name.schema == schema && own.eq_ignore_ascii_case(table))?;
            let security = &self.all.get(name)?.row_security;
            (security.is_forced || !self.owns(&self.all, name)).then_some((own, security))
        })
    }
}
