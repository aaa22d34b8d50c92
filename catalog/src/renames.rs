//! Renames stored definitions. A view keeps its text, and notes what each of its inputs is called now.

use veer_expr::{Error, Result, bail};
use veer_planner::parse::{Alteration, RelationKind, TableName};
use veer_storage::definitions::{Definitions, Entry, Name, Object, function_of};

use crate::define::no_schema;
use crate::source::Listed;
use crate::stored::mounted_names;
use crate::visible::Visible;

fn follow(reader: &mut Entry, old: &Name, new: &Name) -> Result<()> {
    let view = match &mut reader.object {
        Some(Object::Table { view: Some(view), .. }) => Some(&mut **view),
        other => other.as_mut(),
    };
    let Some(Object::View { reads, binding: Some(binding), .. }) = view else {
        let error = Error::unsupported("renaming a relation that a view from catalog format 1 reads");
        return Err(error.with_hint("Make that view again with CREATE OR REPLACE VIEW."));
    };
    reads.iter_mut().filter(|read| *read == old).for_each(|read| read.clone_from(new));
    for input in binding
        .inputs
        .iter_mut()
        .filter(|it| it.schema == old.schema && Some(it.current_name()) == old.relation.as_deref())
    {
        input.renamed = new.relation.clone().filter(|name| *name != input.name);
    }
    Ok(())
}

fn move_entry(all: &mut Definitions, old: &Name, new: &Name) {
    let entry = all.edit(old, std::mem::take);
    all.edit(new, |place| *place = entry);
}

impl Visible {
    pub(crate) fn alter_relation(
        &self,
        all: &mut Definitions,
        (schema, listed): (String, Listed),
        kind: RelationKind,
        alteration: &Alteration,
    ) -> Result<()> {
        self.check_not_built_in(&schema)?;
        let name = Name::of_relation(&schema, &listed.name);
        if kind != RelationKind::Table && kind != listed.kind {
            return Err(kind.mismatch(&listed.name));
        } else if self.stored.definitions()?.object(&name).is_none() {
            return Err(self.refusal_for_lake_table(kind.alter_tag()));
        }
        self.check_still_there(all, &name)?;
        self.check_owns(all, &name)?;
        match alteration {
            Alteration::Rename(to) => self.rename_relation(all, &name, to),
            Alteration::Owner(role) => self.change_owner(all, &name, role),
        }
    }

    fn rename_relation(&self, all: &mut Definitions, old: &Name, to: &str) -> Result<()> {
        let new = Name::of_relation(&old.schema, to);
        self.check_may_create(all, &TableName { schema: Some(old.schema.clone()), name: to.to_owned() }, "RENAME")?;
        self.new_owner(all, &new)?;
        let mounted = mounted_names(self.engine.lakes(), all, &old.schema)?;
        if all.object(&new).is_some() || mounted.iter().any(|known| known == to || known.to_lowercase() == to) {
            bail!(DUPLICATE_TABLE, "relation \"{to}\" already exists");
        }
        // Each has the old name in a text that cannot follow.
        if all.get(old).is_some_and(|entry| !entry.row_security.policies.is_empty())
            || !all.policies_reading(old).is_empty()
        {
            return Err(Error::unsupported("renaming a relation that has a policy, or that one reads,"));
        } else if self.temporary_readers(old).next().is_some() {
            return Err(Error::unsupported("renaming a relation that a temporary view reads"));
        }
        for reader in Vec::from_iter(all.readers_of(old).cloned()) {
            all.edit(&reader, |entry| follow(entry, old, &new))?;
        }
        move_entry(all, old, &new);
        Ok(())
    }

    pub(crate) fn rename_schema(&self, all: &mut Definitions, old: &str, new: &str) -> Result<()> {
        self.check_not_built_in(old)?;
        if self.is_lake(old) || self.is_lake(new) && !all.has_schema(new) {
            return Err(Error::unsupported("renaming a schema from or to that of a lake"));
        } else if !all.has_schema(old) {
            return Err(no_schema(old));
        }
        self.create_schema(all, new, false)?;
        for relation in Vec::from_iter(all.within(old).map(|(relation, _)| relation.clone())) {
            let name = Name::of_relation(old, &relation);
            let has_policies = all.get(&name).is_some_and(|entry| !entry.row_security.policies.is_empty());
            let is_read = all.readers_of(&name).next().is_some() || self.temporary_readers(&name).next().is_some();
            if is_read || has_policies || function_of(&relation).is_some() || !all.policies_reading(&name).is_empty() {
                return Err(Error::unsupported(
                    "renaming a schema with functions, policies, or relations that views read,",
                ));
            }
            move_entry(all, &name, &Name::of_relation(new, &relation));
        }
        move_entry(all, &Name::of_schema(old), &Name::of_schema(new));
        all.edit(&Name::of_schema(new), |entry| entry.object = Some(Object::Schema));
        Ok(())
    }
}
