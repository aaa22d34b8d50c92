//! All definitions at one time. Versions share what they have in common, so a copy and a change each cost little.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::objects::{Entry, Home, Input, Name, Object};
use super::roles::Role;

#[derive(Clone, Default)]
pub struct Definitions {
    entries: OrdMap<Name, Arc<Entry>>,
    roles: OrdMap<String, Arc<Role>>,
    /// Each stored definition that a view reads, with that view.
    readers: OrdSet<(Name, Name)>,
    /// The tables with row security.
    secured: OrdSet<Name>,
    with_policies: OrdSet<Name>,
    /// Those that have been edited since [`Definitions::take_edited`].
    edited: Edited,
}

#[derive(Clone, Default)]
pub(super) struct Edited {
    pub names: OrdSet<Name>,
    pub roles: OrdSet<String>,
}

impl Name {
    pub fn of_schema(schema: &str) -> Name {
        Name { schema: schema.to_owned(), relation: None }
    }

    pub fn of_relation(schema: &str, relation: &str) -> Name {
        Name { schema: schema.to_owned(), relation: Some(relation.to_owned()) }
    }
}

/// What stands for a function in the place of a relation's name.
pub fn function_key(name: &str, parameters: &[String]) -> String {
    format!("{name}\0{}", parameters.join(", "))
}

/// The name and the parameters' types, if it is a [`function_key`].
pub fn function_of(key: &str) -> Option<(&str, &str)> {
    key.split_once('\0')
}

fn reads(entry: &Entry) -> &[Name] {
    if let Some(Object::View { reads, .. }) = entry.object.as_ref().and_then(Object::view) { reads } else { &[] }
}

impl Definitions {
    pub fn get(&self, name: &Name) -> Option<&Entry> {
        self.entries.get(name).map(Arc::as_ref)
    }

    pub fn object(&self, name: &Name) -> Option<&Object> {
        self.get(name)?.object.as_ref()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Name, &Entry)> {
        self.entries.iter().map(|(name, entry)| (name, &**entry))
    }

    /// The overloads of a function, by their keys.
    pub fn overloads<'a>(&'a self, schema: &'a str, name: &'a str) -> impl Iterator<Item = (&'a String, &'a Object)> {
        let entries = self.entries.range(Name::of_relation(schema, &function_key(name, &[]))..);
        let keyed = entries.map_while(move |(own, entry)| {
            Some((own.relation.as_ref().filter(|_| own.schema == schema)?, entry.object.as_ref()?))
        });
        keyed.take_while(move |(key, _)| function_of(key).is_some_and(|(own, _)| own == name))
    }

    /// The entries for the relations and functions of a schema.
    pub fn within<'a>(&'a self, schema: &'a str) -> impl Iterator<Item = (&'a String, &'a Entry)> {
        let entries = self.entries.range(Name::of_schema(schema)..).take_while(move |(name, _)| name.schema == schema);
        entries.filter_map(|(name, entry)| Some((name.relation.as_ref()?, &**entry)))
    }

    /// Whether it was made by CREATE SCHEMA, or holds a definition.
    pub fn has_schema(&self, schema: &str) -> bool {
        self.object(&Name::of_schema(schema)).is_some() || self.within(schema).any(|(_, entry)| entry.object.is_some())
    }

    pub fn schemas(&self) -> impl Iterator<Item = &String> {
        let first_from = |start: Name| self.entries.range(start..).next().map(|(name, _)| &name.schema);
        // No schema's name has a NUL, so that sorts between a schema and the next.
        let next = move |schema: &&String| first_from(Name::of_schema(&format!("{schema}\0")));
        std::iter::successors(first_from(Name::of_schema("")), next).filter(|schema| self.has_schema(schema))
    }

    /// The views that name it.
    pub fn readers_of<'a>(&'a self, read: &'a Name) -> impl Iterator<Item = &'a Name> {
        let pairs = self.readers.range((Bound::Included((read.clone(), Name::of_schema(""))), Bound::Unbounded));
        pairs.take_while(move |(own, _)| own == read).map(|(_, reader)| reader)
    }

    pub fn has_row_security(&self) -> bool {
        !self.secured.is_empty()
    }

    /// The tables with row security.
    pub fn secured(&self) -> impl Iterator<Item = &Name> {
        self.secured.iter()
    }

    /// Each with its table.
    pub fn policies_reading(&self, read: &Name) -> Vec<(Name, String)> {
        let is_it =
            |input: &Input| input.schema == read.schema && Some(input.current_name()) == read.relation.as_deref();
        let mut found = Vec::new();
        for table in self.with_policies.iter().filter(|table| *table != read) {
            for (name, policy) in &self.entries[table].row_security.policies {
                if policy.using.iter().chain(&policy.with_check).flat_map(|it| &it.binding.inputs).any(is_it) {
                    found.push((table.clone(), name.clone()));
                }
            }
        }
        found
    }

    /// Those of the external tables with row security.
    pub fn secured_locations(&self) -> impl Iterator<Item = &String> {
        self.secured.iter().filter_map(|name| match self.object(name) {
            Some(Object::ExternalTable { location, .. }) => Some(location),
            _ => None,
        })
    }

    pub fn edit<T>(&mut self, name: &Name, edit: impl FnOnce(&mut Entry) -> T) -> T {
        let mut entry = self.get(name).cloned().unwrap_or_default();
        let outcome = edit(&mut entry);
        self.remove(name);
        if entry != Entry::default() {
            self.readers.extend(reads(&entry).iter().map(|read| (read.clone(), name.clone())));
            self.secured.extend(entry.row_security.is_enabled.then(|| name.clone()));
            self.with_policies.extend((!entry.row_security.policies.is_empty()).then(|| name.clone()));
            self.entries.insert(name.clone(), entry.into());
        }
        outcome
    }

    pub fn remove(&mut self, name: &Name) {
        self.edited.names.insert(name.clone());
        let Some(entry) = self.entries.remove(name) else { return };
        self.secured.remove(name);
        self.with_policies.remove(name);
        for read in reads(&entry) {
            self.readers.remove(&(read.clone(), name.clone()));
        }
    }

    pub fn role(&self, name: &str) -> Option<&Role> {
        self.roles.get(name).map(Arc::as_ref)
    }

    pub fn roles(&self) -> impl Iterator<Item = (&String, &Role)> {
        self.roles.iter().map(|(name, role)| (name, &**role))
    }

    pub fn has_admin_with_password(&self) -> bool {
        self.roles.values().any(|role| role.is_superuser && role.can_log_in && role.verifier.is_some())
    }

    /// `None` removes it.
    pub fn set_role(&mut self, name: &str, role: Option<Role>) {
        self.edited.roles.insert(name.to_owned());
        match role {
            Some(role) => self.roles.insert(name.to_owned(), role.into()),
            None => self.roles.remove(name),
        };
    }

    /// Whether it is a copy of `other` that nothing has edited.
    pub fn is_same(&self, other: &Definitions) -> bool {
        self.entries.ptr_eq(&other.entries) && self.roles.ptr_eq(&other.roles)
    }

    /// Those of the tables that the edits since `before` have dropped.
    pub fn dropped_homes(&self, before: &Definitions) -> Vec<Home> {
        let homes = |all: &Definitions| -> BTreeSet<Home> {
            self.edited.names.iter().filter_map(|name| all.object(name)?.home().cloned()).collect()
        };
        homes(before).difference(&homes(self)).cloned().collect()
    }

    pub(super) fn take_edited(&mut self) -> Edited {
        std::mem::take(&mut self.edited)
    }
}
