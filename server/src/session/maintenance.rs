//! OPTIMIZE, VACUUM, ANALYZE and LOCK.

use std::time::Duration;

use veer_catalog::{Rows, Visible};
use veer_expr::{Result, bail};
use veer_planner::parse::{Maintenance, TableName};
use veer_storage::{Operation, RETENTION};

use super::{Block, Session};
use crate::blocking::blocking;

impl Session {
    pub(super) async fn maintain(&mut self, kind: Maintenance, names: Vec<TableName>) -> Result<()> {
        // Statistics are written with the rows, and samples taken as queries need them.
        if kind == Maintenance::Analyze {
            return self.check_exist(names).await;
        } else if self.block() != Block::None || !self.transaction().scope.draft.is_empty() {
            bail!(ACTIVE_SQL_TRANSACTION, "{} cannot run inside a transaction block", kind.tag());
        }
        let names = match (kind, &names[..]) {
            (Maintenance::Vacuum(retention), []) => self.sweep(retention).await?,
            _ => names,
        };
        for name in names {
            let table = self.writable(name, kind.tag(), &["maintain"]).await?;
            let Rows::Stored(draft) = &table.rows else { continue };
            let draft = draft.table.clone();
            if let Maintenance::Vacuum(retention) = kind {
                let count = blocking(move || draft.vacuum(retention)).await?;
                self.engine.lakes().refresh_table(&table.name);
                (count > 0).then(|| self.notice(format!("deleted {count} of the files of \"{}\"", table.name)));
            } else {
                let merged = self.rewrite(draft.clone(), draft.small_files(), Operation::Optimize).await?;
                self.put(table.with_draft(merged))?;
                self.commit_draft()?;
            }
        }
        Ok(())
    }

    /// ACCESS SHARE only keeps a table from being dropped under a reader, and a dropped table's files outlast any.
    pub(super) async fn lock(&mut self, names: &[TableName]) -> Result<()> {
        if self.block() == Block::None {
            bail!(NO_ACTIVE_SQL_TRANSACTION, "LOCK TABLE can only be used in transaction blocks");
        }
        self.check_exist(names.to_vec()).await
    }

    async fn check_exist(&mut self, names: Vec<TableName>) -> Result<()> {
        let check =
            |catalog: &Visible, name: &TableName| catalog.exists(name)?.then_some(()).ok_or(name.missing("relation"));
        self.with_catalog(move |catalog| names.iter().try_for_each(|name| check(catalog, name))).await
    }

    /// For an admin, it frees the files of dropped tables. Gives the tables that the user may vacuum.
    async fn sweep(&mut self, retention: Option<Duration>) -> Result<Vec<TableName>> {
        self.engine.lakes().definitions.refresh();
        self.with_catalog(move |catalog| {
            catalog.check_may_write("VACUUM")?;
            if catalog.rights().is_admin {
                catalog.engine.lakes().sweep(retention.unwrap_or(RETENTION))?;
            }
            catalog.own_tables()
        })
        .await
    }
}
