//! Users' functions, which are written in SQL.
//!
//! Each overload lies among the relations, under a key that none of them can have. So a view is bound to its functions, and
//! depends on them, as it does with its tables. A body reads with its caller's rights. That of a stored function keeps the search
//! path that it was made with and sees nothing temporary, so no caller can change what it means to a view or a policy.

use std::sync::Arc;

use tokio::task::block_in_place;
use veer_expr::functions::registry;
use veer_expr::{Result, bail, error};
use veer_planner::parse::{FunctionDefinition, Query, TableName, parse_function};
use veer_planner::{Function, FunctionTypes, Parameters, analyze, check_function};
use veer_storage::definitions::{Definitions, Name, Object, function_key, function_of};

use crate::notices::{Notices, skip};
use crate::oids;
use crate::source::View;
use crate::temporary::Content;
use crate::visible::Visible;

/// One overload, as it is kept.
pub(crate) struct Kept {
    pub schema: String,
    pub key: String,
    pub oid: u32,
    pub definition: FunctionDefinition,
    /// Absent for a temporary one.
    pub search_path: Option<String>,
}

fn key_of(name: &str, types: &FunctionTypes) -> String {
    function_key(name, &types.parameters.iter().map(|it| it.ty.to_string()).collect::<Vec<_>>())
}

fn stored(schema: &str, key: &str, object: &Object) -> Result<Kept> {
    let damaged = || error!(DATA_CORRUPTED, "the stored text of function {} is damaged", key.replace('\0', " of "));
    let Object::Function { definition, search_path } = object else { return Err(damaged()) };
    let (definition, oid) = (parse_function(definition).map_err(|_| damaged())?, oids::of("function", schema, key));
    Ok(Kept { schema: schema.to_owned(), key: key.to_owned(), oid, definition, search_path: Some(search_path.clone()) })
}

/// Views and callers may rely on its names, defaults and result.
pub fn check_replacement(
    old: &FunctionDefinition,
    new: &FunctionDefinition,
    may_replace: bool,
    name: &str,
) -> Result<()> {
    let (old, new) = (FunctionTypes::of(old)?, FunctionTypes::of(new)?);
    if !may_replace {
        bail!(DUPLICATE_FUNCTION, "function \"{name}\" already exists with same argument types");
    } else if old.results != new.results || old.is_set != new.is_set {
        bail!(INVALID_FUNCTION_DEFINITION, "cannot change return type of existing function");
    } else if old.defaults > new.defaults {
        bail!(INVALID_FUNCTION_DEFINITION, "cannot remove parameter defaults from existing function");
    }
    match old.parameters.iter().zip(&new.parameters).find(|(old, new)| !old.name.is_empty() && old.name != new.name) {
        Some((old, _)) => bail!(INVALID_FUNCTION_DEFINITION, "cannot change name of input parameter \"{}\"", old.name),
        None => Ok(()),
    }
}

impl Visible {
    /// With any name, if none is given.
    pub(crate) fn kept_in(&self, all: &Definitions, schema: &str, name: Option<&str>) -> Result<Vec<Kept>> {
        if self.is_temporary_schema(schema) {
            let named = self
                .temporary
                .iter()
                .filter(|(key, _)| function_of(key).is_some_and(|(own, _)| name.is_none_or(|name| own == name)));
            let kept = named.filter_map(|(key, it)| {
                let Content::Function(definition) = it.content.clone() else { return None };
                Some(Kept {
                    schema: self.temporary_schema(),
                    key: key.clone(),
                    oid: it.oid,
                    definition,
                    search_path: None,
                })
            });
            return Ok(kept.collect());
        }
        let any = || {
            all.within(schema)
                .filter_map(|(key, entry)| Some((key, entry.object.as_ref().filter(|_| function_of(key).is_some())?)))
        };
        let objects: Vec<_> = name.map_or_else(|| any().collect(), |name| all.overloads(schema, name).collect());
        objects.into_iter().map(|(key, object)| stored(schema, key, object)).collect()
    }

    pub(crate) fn overloads(&self, schema: Option<&str>, name: &str) -> Result<Vec<Kept>> {
        let (schemas, mut all) = (self.searched(schema), self.stored.known_definitions());
        // A built-in function must not wait for the catalog, nor fail with it.
        let is_built_in = registry().get(name).is_some() || name == "coalesce" || schema == Some("pg_catalog");
        if !is_built_in || schemas.iter().any(|schema| all.overloads(schema, name).next().is_some()) {
            all = block_in_place(|| self.stored.definitions())?.clone();
        }
        let mut found = Vec::new();
        for own in &schemas {
            let kept = self.kept_in(&all, own, Some(name))?;
            if !kept.is_empty() && schema.is_some() {
                self.check_may_use(own)?;
            }
            found.extend(kept.into_iter().filter(|it| self.may_use(own) && self.is_in_reach(own, &it.key)));
        }
        Ok(found)
    }

    pub(crate) fn callable(&self, schema: Option<&str>, name: &str) -> Result<Vec<Function>> {
        let found = self.overloads(schema, name)?;
        self.inputs.iter().for_each(|inputs| found.iter().for_each(|kept| inputs.add(kept.definition.to_string())));
        Ok(found.into_iter().map(|kept| self.as_callable(kept)).collect())
    }

    fn as_callable(&self, Kept { schema, key, oid, definition, search_path }: Kept) -> Function {
        let view = search_path.map(|search_path| {
            let (text, query) = (String::new(), definition.query().clone());
            Arc::new(View {
                text,
                query,
                columns: Vec::new(),
                search_path,
                binding: None,
                options: Vec::new(),
                owner: None,
            })
        });
        Function { schema, key, oid, definition, catalog: Box::new(Visible { view, ..self.outermost() }) }
    }

    /// Its key, if it could be called now.
    pub fn new_function(&self, name: &str, definition: &FunctionDefinition, is_temporary: bool) -> Result<String> {
        let key = key_of(name, &FunctionTypes::checked(definition, self)?);
        let search_path = (!is_temporary).then(|| self.lasting_path());
        let kept =
            Kept { schema: String::new(), key: key.clone(), oid: 0, definition: definition.clone(), search_path };
        check_function(name, self.as_callable(kept), &self.environment()).map(|()| key)
    }

    pub(crate) fn create_function(
        &self,
        all: &mut Definitions,
        name: &TableName,
        may_replace: bool,
        definition: &FunctionDefinition,
    ) -> Result<Notices> {
        let key = self.new_function(&name.name, definition, false)?;
        let object = Object::Function { definition: definition.to_string(), search_path: self.lasting_path() };
        let place = Name::of_relation(&self.schema_to_create_in(all, name)?, &key);
        if let Some(old) = all.object(&place) {
            check_replacement(&stored(&place.schema, &key, old)?.definition, definition, may_replace, &name.name)?;
        }
        all.edit(&place, |entry| entry.object = Some(object.clone()));
        Ok(Notices::new())
    }

    /// The schema and the key of the one that DROP FUNCTION means. `types` has a column for each parameter.
    pub fn find_function(&self, name: &TableName, types: Option<&Query>) -> Result<Result<(String, String)>> {
        let mut found = self.overloads(name.schema.as_deref(), &name.name)?;
        if let Some(types) = types {
            let columns = analyze(types, self, &self.environment(), Parameters::NONE)?.columns;
            let key =
                function_key(&name.name, &columns.iter().map(|it| it.ty.unmodified().to_string()).collect::<Vec<_>>());
            found.retain(|it| it.key == key);
        }
        Ok(match &found[..] {
            [] => Err(error!(UNDEFINED_FUNCTION, "function {} does not exist", name.name)),
            [first, rest @ ..] if rest.iter().all(|it| it.key == first.key) => {
                Ok((first.schema.clone(), first.key.clone()))
            }
            _ => bail!(AMBIGUOUS_FUNCTION, "function name \"{}\" is not unique", name.name),
        })
    }

    pub(crate) fn drop_functions(
        &self,
        all: &mut Definitions,
        functions: &[(TableName, Option<Query>)],
        if_exists: bool,
        cascade: bool,
    ) -> Result<Notices> {
        let (mut names, mut notices) = (Vec::new(), Notices::new());
        for (name, types) in functions {
            match self.find_function(name, types.as_ref())? {
                Ok((schema, key)) => {
                    names.push(self.check_not_built_in(&schema).map(|()| Name::of_relation(&schema, &key))?)
                }
                Err(missing) => notices.extend(skip(if_exists, missing)?),
            }
        }
        Ok([notices, self.remove(all, &names, cascade)?].concat())
    }
}
