//! CREATE FUNCTION and DROP FUNCTION, as far as they concern temporary functions.

use veer_catalog::{Content, Temporary, check_replacement};
use veer_expr::{Result, error};
use veer_planner::parse::Define;

use super::Session;
use super::temporary::remove;
use crate::blocking::blocking;

impl Session {
    /// Runs the statement if it is about temporary functions, and says whether it was.
    pub(super) async fn define_temporary(&mut self, define: &Define) -> Result<bool> {
        let catalog = self.visible()?;
        match define.clone() {
            Define::CreateFunction { name, replace, definition }
                if name.schema.as_ref().is_some_and(|it| catalog.is_temporary_schema(it)) =>
            {
                let (own_name, new) = (name.name.clone(), definition.clone());
                let key = blocking(move || catalog.new_function(&own_name, &new, true)).await?;
                match self.temporaries().get_mut(&key) {
                    Some(Temporary { content: Content::Function(old), .. }) => {
                        check_replacement(old, &definition, replace, &name.name)?;
                        *old = definition;
                    }
                    _ => drop(self.temporaries().insert(key, Temporary::new(Content::Function(definition)))),
                }
            }
            Define::DropFunctions { functions, if_exists, cascade } => {
                let find = move || {
                    let found = functions.iter().map(|(name, types)| catalog.find_function(name, types.as_ref()));
                    let found = found.collect::<Result<Vec<_>>>()?;
                    let are_temporary = found.iter().flatten().all(|(schema, _)| catalog.is_temporary_schema(schema));
                    Ok(are_temporary.then_some(found))
                };
                let Some(found) = blocking(find).await? else { return Ok(false) };
                let mut left = self.temporaries().clone();
                for function in found {
                    let views = match function {
                        Ok((_, key)) => remove(&mut left, &key),
                        Err(missing) if if_exists => {
                            self.notice(format!("{missing}, skipping"));
                            continue;
                        }
                        Err(missing) => return Err(missing),
                    };
                    if let Some(view) = views.first().filter(|_| !cascade) {
                        let error = error!(
                            DEPENDENT_OBJECTS_STILL_EXIST,
                            "cannot drop function because other objects depend on it"
                        );
                        return Err(error.with_detail(format!("view {view} depends on it")));
                    }
                    views.iter().for_each(|view| self.notice(format!("drop cascades to view {view}")));
                }
                *self.temporaries() = left;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
