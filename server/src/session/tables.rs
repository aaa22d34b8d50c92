//! The statements that make, fill and empty whole tables and materialized views.

use veer_catalog::{Rows, TemporaryTable, Visible, Writable};
use veer_expr::{Result, TableShape, bail};
use veer_planner::Purpose;
use veer_planner::parse::{CreateTable, OnCommit, RelationKind, TableName, ViewDefinition};
use veer_storage::Operation;

use super::query::analyze_bound;
use super::sifter::Sifter;
use super::{Parameters, Session};
use crate::blocking::blocking;

impl Session {
    /// Whether a statement goes on, given whether the name that it is to give `is_taken`.
    fn is_free(&mut self, name: &str, is_taken: bool, if_not_exists: bool) -> Result<bool> {
        if is_taken && !if_not_exists {
            bail!(DUPLICATE_TABLE, "relation \"{name}\" already exists");
        } else if is_taken {
            self.notice(format!("relation \"{name}\" already exists, skipping"));
        }
        Ok(!is_taken)
    }

    /// The name with its schema, unless the statement is to be skipped.
    async fn stored_name(
        &mut self,
        name: TableName,
        command: &'static str,
        if_not_exists: bool,
    ) -> Result<Option<TableName>> {
        self.engine.lakes().definitions.refresh();
        let (name, is_taken) = self.with_catalog(move |catalog| catalog.place_for_table(&name, command)).await?;
        Ok(self.is_free(&name.name, is_taken, if_not_exists)?.then_some(name))
    }

    pub(super) async fn create_table(&mut self, create: CreateTable, parameters: Parameters) -> Result<String> {
        let (tag, CreateTable { name, on_commit, if_not_exists, with_data, query, .. }) =
            (create.tag(), create.clone());
        let name = if on_commit.is_some() {
            self.check_writable(tag)?;
            let is_taken = self.temporaries().contains_key(&name.name);
            self.is_free(&name.name, is_taken, if_not_exists)?.then_some(name)
        } else {
            self.stored_name(name, tag, if_not_exists).await?
        };
        let Some(name) = name else { return Ok(tag.to_owned()) };
        let (planned, shape) = match query {
            None => (None, self.with_catalog(move |catalog| catalog.table_shape(&create, None)).await?),
            Some(query) => {
                let analyze = move |catalog: &Visible| {
                    let mut analyzed = analyze_bound(catalog, &query, Purpose::Table, parameters)?;
                    let shape = catalog.table_shape(&create, Some(&analyzed.plan))?;
                    analyzed.plan = analyzed.plan.clustered(&shape.partition_columns);
                    Ok((analyzed, shape))
                };
                self.plan_with(analyze).await.map(|(planned, shape)| (with_data.then_some(planned), shape))?
            }
        };
        let table = match on_commit {
            Some(on_commit) => self.temporary_table(name.name, shape, on_commit),
            None => self.edit_draft(move |catalog, draft| draft.create_table(catalog, name, &shape, None)).await?,
        };
        let Some(planned) = planned else {
            let (checked, keys) = (table.clone(), 0..table.shape().keys.len());
            self.put(table)?;
            // A type may have no equality.
            return self
                .with_catalog(move |catalog| catalog.check_keys(&checked, keys, None))
                .await
                .map(|()| tag.to_owned());
        };
        let sifter = Sifter::new(&table, Operation::Create, None);
        let filled = self.fill(table, &planned, &sifter).await?;
        self.put(filled).map(|()| format!("SELECT {}", sifter.count()))
    }

    fn temporary_table(&self, name: String, shape: TableShape, on_commit: OnCommit) -> Writable {
        let rows = Rows::Temporary(TemporaryTable::new(name.clone(), shape, on_commit, self.table_keeper()).into());
        Writable { schema: "pg_temp".to_owned(), name, kind: RelationKind::Table, rows }
    }

    pub(super) async fn create_materialized(
        &mut self,
        name: TableName,
        if_not_exists: bool,
        definition: ViewDefinition,
        with_data: bool,
    ) -> Result<String> {
        const TAG: &str = "CREATE MATERIALIZED VIEW";
        let Some(name) = self.stored_name(name, TAG, if_not_exists).await? else { return Ok(TAG.to_owned()) };
        let own_name = name.clone();
        let view =
            self.edit_draft(move |catalog, draft| draft.create_materialized(catalog, own_name, &definition)).await?;
        self.put(view)?;
        Ok(if with_data { format!("SELECT {}", self.refresh_view(name, true).await?) } else { TAG.to_owned() })
    }

    /// Gives the number of rows that it has written.
    pub(super) async fn refresh_view(&mut self, name: TableName, with_data: bool) -> Result<usize> {
        // Whether an input has changed must not be judged by an old listing.
        self.engine.lakes().refresh();
        if !with_data {
            let emptied = self.with_catalog(move |catalog| catalog.materialized(&name)?.unpopulated()).await?;
            return self.put(emptied).map(|()| 0);
        }
        let analyze = move |catalog: &Visible| {
            let view = catalog.materialized(&name)?;
            catalog.analyze_refresh(&view).map(|(analyzed, refresh)| (analyzed, (view, refresh)))
        };
        let (planned, (view, refresh)) = self.plan_with(analyze).await?;
        if refresh.is_needless(&view) {
            return Ok(0);
        }
        let sifter = Sifter::new(&view, Operation::Insert, None);
        let filled = self.fill(view.emptied()?, &planned, &sifter).await?;
        self.put(refresh.finish(&filled)?).map(|()| sifter.count())
    }

    pub(super) async fn truncate(&mut self, names: Vec<TableName>, restarts_serials: bool) -> Result<()> {
        self.check_writable("TRUNCATE TABLE")?;
        for name in names {
            let table = self.writable(name, "TRUNCATE TABLE", &["truncate"]).await?;
            let empty = move || if restarts_serials { table.emptied()?.with_serials(|_| 0) } else { table.emptied() };
            self.put(blocking(empty).await?)?;
        }
        Ok(())
    }
}
