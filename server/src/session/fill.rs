//! Runs a query into a table.

use std::sync::Arc;

use veer_catalog::{Rows, Writable};
use veer_exec::LakeTable;
use veer_expr::Result;
use veer_planner::{Plan, PlanOptions, RunningPlan, Table, optimize};
use veer_storage::{NewFiles, Operation, Rewrite, StoredTable, TableDraft};

use super::Session;
use super::faithful::Faithful;
use super::query::Planned;
use super::sifter::Sifter;
use crate::blocking::blocking;

impl Session {
    /// Gives the table with the change, which has yet to be put.
    pub(super) async fn fill(&mut self, table: Writable, planned: &Planned, sifter: &Arc<Sifter>) -> Result<Writable> {
        let (mut filled, added) = match &table.rows {
            Rows::Temporary(_) => self.fill_temporary(table.clone(), planned, sifter).await?,
            Rows::Stored(draft) => {
                self.transaction().scope.draft.check_can_take(draft)?;
                let written = self.fill_stored(draft.table.clone(), planned, sifter).await?;
                let added = LakeTable::shared(written.rows_added_since(&draft.table));
                (table.with_draft(written), added)
            }
        };
        let keys = 0..filled.shape().keys.len();
        if !keys.is_empty() && sifter.operation != Operation::Delete && sifter.count() > 0 {
            let checked = filled.clone();
            self.with_catalog(move |catalog| catalog.check_keys(&checked, keys, Some(&added))).await?;
        }
        if let Rows::Stored(draft) = &filled.rows {
            filled =
                filled.with_draft(self.rewrite(draft.table.clone(), draft.table.tiny_files(), sifter.operation).await?);
        }
        Ok(filled)
    }

    /// Also gives the new rows.
    async fn fill_temporary(
        &mut self,
        table: Writable,
        planned: &Planned,
        sifter: &Sifter,
    ) -> Result<(Writable, Arc<dyn Table>)> {
        let keeper = self.table_keeper();
        let mut rows = keeper.collector(&table.name, &table.shape().fields());
        let mut results = self.engine.execute(&planned.plan, &planned.usage, Ok);
        while let Some(batch) = results.next().await? {
            rows.add(&sifter.sift(batch)?)?;
        }
        let (rows, removed) = (rows.finish(), sifter.take_removed());
        let added = rows.table();
        let change = move || table.changed(|table| table.with_rows(&removed, rows, keeper), |draft| Ok(draft.clone()));
        Ok((blocking(change).await?, added))
    }

    async fn fill_stored(&mut self, draft: TableDraft, planned: &Planned, sifter: &Arc<Sifter>) -> Result<TableDraft> {
        let (files, own_sifter) = (new_files(&draft).await?, sifter.clone());
        let faithful = matches!(sifter.operation, Operation::Update | Operation::Merge).then(|| Faithful::new(&draft));
        let prepare = move |batch| faithful.iter().try_fold(own_sifter.sift(batch)?, |rows, it| it.check(rows));
        self.engine.write(&planned.plan, &planned.usage, Arc::new(prepare), files.clone()).await?;
        let (before, positions) = (draft.clone(), sifter.take_removed());
        let rewrite = blocking(move || before.without_rows(&positions)).await?;
        self.finish_files(draft, rewrite, files, sifter.operation).await
    }

    /// Writes the rows of some files again, into as few as will do.
    pub(super) async fn rewrite(
        &mut self,
        draft: TableDraft,
        rewrite: Rewrite,
        operation: Operation,
    ) -> Result<TableDraft> {
        if rewrite.removed.is_empty() {
            return Ok(draft);
        }
        let files = new_files(&draft).await?;
        self.finish_files(draft, rewrite, files, operation).await
    }

    async fn finish_files(
        &mut self,
        draft: TableDraft,
        rewrite: Rewrite,
        files: Arc<NewFiles>,
        operation: Operation,
    ) -> Result<TableDraft> {
        if rewrite.rows.snapshot.file_count() > 0 {
            let (plan, faithful) = (self.plan_copy(rewrite.rows).await?, Faithful::new(&draft));
            self.engine
                .write(&plan, &self.usage(), Arc::new(move |batch| faithful.check(batch)), files.clone())
                .await?;
        }
        let written = files.finish().await?;
        blocking(move || draft.with_files(operation, &rewrite.removed, written)).await
    }

    /// Its files are about to go, so they are not worth a place in the cache.
    async fn plan_copy(&mut self, rows: StoredTable) -> Result<RunningPlan> {
        let (table, options) =
            (LakeTable::shared(rows), PlanOptions { cache: false, ..self.settings().plan_options() });
        blocking(move || Ok(RunningPlan::new(&optimize(&Plan::scan(&table, table.name()), &options).plan))).await
    }
}

async fn new_files(draft: &TableDraft) -> Result<Arc<NewFiles>> {
    let draft = draft.clone();
    blocking(move || draft.new_files()).await
}
