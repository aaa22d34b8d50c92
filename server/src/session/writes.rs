//! What all statements that write have in common: the transaction's draft, and its commit.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::block_in_place;
use veer_catalog::settings::Setting;
use veer_catalog::{Draft, Rows, Visible, Writable};
use veer_expr::interrupt::uninterrupted;
use veer_expr::{Error, Result, SqlState};
use veer_planner::Table;
use veer_planner::parse::{Query, Statement, TableName, read_only};

use super::temporary::put_table;
use super::{Block, Formats, Outcome, Parameters, Session};
use crate::blocking::blocking;

const MOST_ATTEMPTS: u32 = 200;
/// An attempt waits for up to this long for each one before it, up to [`LONGEST_PAUSE`].
const PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub enum Write {
    Statement(Box<Statement>, Parameters, Formats),
    /// An insertion, with its rows.
    Copy(Query, Arc<dyn Table>),
}

pub fn is_write(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::Change(_)
            | Statement::CreateTable(_)
            | Statement::CreateMaterializedView { .. }
            | Statement::RefreshView { .. }
            | Statement::Truncate { .. }
            | Statement::Maintain(..)
            | Statement::AddToTable { .. }
            | Statement::CreateIndex { .. }
            | Statement::DropIndexes(_)
            | Statement::Drop { .. }
            | Statement::Define(_)
    )
}

impl Session {
    /// A statement that is a whole transaction commits before its client hears of it. So after a conflict it can simply run again.
    pub(super) async fn write(&mut self, write: Write) -> Result<Outcome> {
        let (before, notices) = (self.transaction().scope.clone(), self.notices.len());
        let (is_alone, mut attempts) =
            (self.is_last_statement && self.block() == Block::None && before.draft.is_empty(), 1);
        loop {
            let outcome = self.write_once(write.clone()).await.and_then(|outcome| match &outcome {
                // Sending them may yet fail, which must undo it.
                Outcome::Rows(rows) if !rows.is_at_hand() => Ok(outcome),
                _ if is_alone => self.commit_draft().map(|()| outcome),
                _ => Ok(outcome),
            });
            let is_conflict = outcome.as_ref().is_err_and(|error| error.state == SqlState::SERIALIZATION_FAILURE);
            if !is_alone || !is_conflict || attempts == MOST_ATTEMPTS {
                return outcome;
            }
            self.notices.truncate(notices);
            let transaction = self.transaction();
            (transaction.scope, transaction.tables) = (before.clone(), None);
            tokio::time::sleep(LONGEST_PAUSE.min(PAUSE * attempts).mul_f64(rand::random())).await;
            self.engine.lakes().refresh();
            attempts += 1;
        }
    }

    async fn write_once(&mut self, write: Write) -> Result<Outcome> {
        let (statement, parameters, formats) = match write {
            Write::Statement(statement, parameters, formats) => (*statement, parameters, formats),
            Write::Copy(insertion, rows) => return self.insert_copied(insertion, rows).await,
        };
        let tag = match statement {
            Statement::Change(query) => return self.change(query, parameters, formats).await,
            Statement::CreateTable(table) => &self.create_table(table, parameters).await?,
            Statement::CreateMaterializedView { name, if_not_exists, definition, with_data } => {
                &self.create_materialized(name, if_not_exists, definition, with_data).await?
            }
            Statement::RefreshView { name, with_data } => {
                self.refresh_view(name, with_data).await.map(|_| "REFRESH MATERIALIZED VIEW")?
            }
            Statement::Truncate { tables, restarts_serials } => {
                self.truncate(tables, restarts_serials).await.map(|()| "TRUNCATE TABLE")?
            }
            Statement::Maintain(kind, tables) => self.maintain(kind, tables).await.map(|()| kind.tag())?,
            Statement::AddToTable { table, if_exists, additions } => {
                self.add_to_table(table, if_exists, additions).await.map(|()| "ALTER TABLE")?
            }
            Statement::CreateIndex { table, key, if_not_exists } => {
                self.create_index(table, key, if_not_exists).await.map(|()| "CREATE INDEX")?
            }
            Statement::DropIndexes(names) => self.drop_indexes(names).await.map(|()| "DROP INDEX")?,
            Statement::Drop { kind, if_exists, tables, cascade } => {
                self.drop_any(tables, kind, if_exists, cascade).await?
            }
            Statement::Define(define) => self.define(define).await?,
            _ => return Err(Error::internal("the statement is no write")),
        };
        Ok(Outcome::Done(tag.to_owned()))
    }

    /// It holds up this thread, so that nothing can cancel it or report another outcome than its own.
    pub(super) fn commit_draft(&mut self) -> Result<()> {
        let Some(transaction) = self.transaction.as_mut().filter(|it| !it.scope.draft.is_empty()) else {
            return Ok(());
        };
        let is_serializable = transaction.scope.current.get(Setting::Isolation) == "serializable";
        let read = transaction.tables.as_ref().filter(|_| is_serializable).map(|tables| tables.seen());
        let (draft, lakes) = (std::mem::take(&mut transaction.scope.draft), self.engine.lakes());
        block_in_place(move || uninterrupted(|| draft.commit(lakes, read)))
    }

    /// `edit` may block. If it fails, the draft stays as it was.
    pub(super) async fn edit_draft<T: Send + 'static>(
        &mut self,
        edit: impl FnOnce(&Visible, &mut Draft) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (catalog, mut draft) = (self.catalog()?, self.transaction().scope.draft.clone());
        let (outcome, draft) = blocking(move || Ok((edit(&catalog, &mut draft)?, draft))).await?;
        self.transaction().scope.draft = draft;
        Ok(outcome)
    }

    /// `work` may block.
    pub(super) async fn with_catalog<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Visible) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let catalog = self.catalog()?;
        blocking(move || work(&catalog)).await
    }

    /// A write must start from the latest version of its table, even in a bucket.
    pub(super) fn distrust(&mut self, table: &TableName) {
        if self.engine.lakes().has_writable() && !self.transaction().scope.temporary.contains_key(&table.name) {
            self.engine.lakes().definitions.refresh();
            self.engine.lakes().refresh_table(&table.name);
        }
    }

    /// See [`Visible::writable`].
    pub(super) async fn writable(
        &mut self,
        table: TableName,
        command: &'static str,
        privileges: &'static [&'static str],
    ) -> Result<Writable> {
        self.distrust(&table);
        self.with_catalog(move |catalog| catalog.writable(&table, command, privileges)).await
    }

    /// Makes it the transaction's version of its table.
    pub(super) fn put(&mut self, table: Writable) -> Result<()> {
        match table.rows {
            Rows::Temporary(table) => put_table(self.temporaries(), table),
            Rows::Stored(draft) => self.transaction().scope.draft.put(draft)?,
        }
        Ok(())
    }

    /// For a write that Veer lacks. Where nothing may be written, that is the first reason.
    pub(super) async fn refusal(&mut self, command: String, table: Option<TableName>, cause: Error) -> Error {
        let is_temporary = match &table {
            Some(table) => self.is_temporary(table).await == Ok(true),
            None => false,
        };
        if is_temporary || self.engine.lakes().has_writable() { cause } else { read_only(&command).at(cause.position) }
    }
}
