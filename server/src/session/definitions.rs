//! The statements that change stored definitions, and REFRESH.

use veer_expr::{Result, error};
use veer_planner::parse::{Define, TableName};

use super::Session;
use crate::blocking::blocking;

impl Session {
    pub(super) async fn define(&mut self, define: Define) -> Result<&'static str> {
        let tag = define.tag();
        self.check_writable(tag)?;
        if self.transaction().is_explicit() {
            let error = error!(ACTIVE_SQL_TRANSACTION, "{tag} cannot run inside a transaction block");
            return Err(error.with_hint("A stored definition takes effect at once. Run it with autocommit on."));
        }
        // Else later statements of a repeatable-read query would not see the change.
        self.transaction().tables = None;
        self.engine.lakes().definitions.refresh();
        let catalog = self.visible()?;
        let outcome = blocking(move || catalog.define(&define)).await;
        self.transaction().tables = None;
        let (notices, orphans) = outcome?;
        notices.into_iter().for_each(|notice| self.notice(notice));
        self.drop_dependent_views(orphans);
        Ok(tag)
    }

    /// Of temporary relations or of stored ones, whichever the names stand for.
    pub(super) async fn drop_any(
        &mut self,
        names: Vec<TableName>,
        is_view: bool,
        if_exists: bool,
        cascade: bool,
    ) -> Result<&'static str> {
        self.engine.lakes().definitions.refresh();
        let (catalog, asked) = (self.visible()?, names.clone());
        match blocking(move || catalog.names_a_definition(&asked)).await? {
            true => self.define(Define::DropRelations { names, is_view, if_exists, cascade }).await,
            false => self.drop_relations(&names, is_view, if_exists, cascade).await,
        }
    }

    pub(super) async fn refresh(&mut self, table: Option<TableName>) -> Result<&'static str> {
        let catalog = self.visible()?;
        blocking(move || catalog.refresh(table.as_ref())).await.map(|()| "REFRESH")
    }
}
