//! The schemas and relations as one statement of one user sees them.
//!
//! Every look-up and listing passes through [`Visible`], which applies the search path and the user's limits. What a
//! user may not read does not exist for that user.

// For the relations of `pg_catalog`, which follow.
#![allow(dead_code)]

mod oids;
mod source;

use std::sync::Arc;

pub use source::{Definition, Listed, Schema, Source};
use tokio::task::block_in_place;
use veer_expr::Result;
use veer_planner::{Body, Catalog, Found};

use crate::activity::{Live, Sessions};
use crate::settings::{Setting, Settings};
use crate::users::User;

/// A cheap handle.
#[derive(Clone)]
pub struct Visible {
    statement: Arc<Statement>,
    /// Within a view, the search path that it was made with.
    view_path: Option<Arc<str>>,
    /// Within a stored view, which reads with the rights of the admin who made it.
    unlimited: bool,
}

/// What a statement takes from its session.
pub struct Statement {
    pub stored: Arc<dyn Source>,
    pub settings: Settings,
    pub live: Arc<Live>,
    pub sessions: Sessions,
}

impl std::ops::Deref for Visible {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        &self.statement
    }
}

impl Visible {
    pub fn new(statement: Statement) -> Visible {
        Visible { statement: Arc::new(statement), view_path: None, unlimited: false }
    }

    pub fn user(&self) -> &User {
        &self.live.user
    }

    pub fn may_read(&self, schema: &str, name: &str) -> bool {
        self.unlimited || self.user().may_read(schema, name)
    }

    /// The schemas that `search_path` names, whether or not they exist.
    pub fn named_path(&self) -> Vec<String> {
        let setting = self.view_path.as_deref().unwrap_or(self.settings.get(Setting::SearchPath));
        let names = split_names(setting, ',').unwrap_or_default().into_iter();
        names.map(|name| if name == "$user" { self.user().name.clone() } else { name }).collect()
    }

    /// Where a name without a schema is looked up.
    fn path(&self) -> Vec<String> {
        self.named_path()
    }

    pub fn schemas(&self) -> Result<Vec<Schema>> {
        let mut schemas = block_in_place(|| self.stored.schemas())?;
        schemas.retain(|schema| self.user().may_use(&schema.name));
        schemas.push(Schema { name: "veer".to_owned(), comment: Some("views of the server's state".to_owned()) });
        Ok(schemas)
    }

    pub fn list(&self, schema: &str) -> Result<Vec<Listed>> {
        if schema == "veer" {
            let view = |&name: &&str| Listed { name: name.to_owned(), is_view: true, ..Listed::default() };
            return Ok(crate::views::NAMES.iter().map(view).collect());
        }
        let mut listed = block_in_place(|| self.stored.list(schema))?;
        listed.retain(|relation| self.may_read(schema, &relation.name));
        Ok(listed)
    }

    fn open(&self, schema: &str, name: &str) -> Result<Option<(u32, Definition)>> {
        let definition = match schema {
            "veer" => crate::views::view(name, self)?.map(Definition::Table),
            _ if self.may_read(schema, name) => block_in_place(|| self.stored.open(schema, name))?,
            _ => None,
        };
        Ok(definition.map(|definition| (oids::of("relation", schema, name), definition)))
    }
}

impl Catalog for Visible {
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Option<Found>> {
        for schema in schema.map_or_else(|| self.path(), |schema| vec![schema.to_owned()]) {
            let Some((oid, definition)) = self.open(&schema, name)? else { continue };
            let body = match definition {
                Definition::Table(table) => Body::Table(table),
                Definition::View(view) => {
                    let within =
                        Visible { view_path: Some(view.search_path[..].into()), unlimited: true, ..self.clone() };
                    let (query, columns) = (view.query.clone(), view.columns.clone());
                    Body::View(veer_planner::View { query, columns, catalog: Box::new(within) })
                }
            };
            return Ok(Some(Found { schema, oid, body }));
        }
        Ok(None)
    }

    fn relation_names(&self, schema: Option<&str>) -> Result<Vec<String>> {
        let schemas = schema.map_or_else(|| self.path(), |schema| vec![schema.to_owned()]);
        let lists = schemas.iter().map(|schema| self.list(schema)).collect::<Result<Vec<_>>>()?;
        Ok(lists.into_iter().flatten().map(|listed| listed.name).collect())
    }
}

pub use veer_expr::format::split_names;
