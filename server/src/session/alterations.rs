//! The statements that add columns and keys to a table. A scan prunes by statistics, so only a unique index is kept, as a key.

use veer_catalog::{Visible, Writable, add_key};
use veer_exec::Keeper;
use veer_expr::{Error, Fill, KeyKind, Result, SqlState, TableShape, bail};
use veer_planner::parse::{Addition, ColumnDefinition, KeyDefinition, RelationKind, Statement, TableName, parse};

use super::Session;
use crate::blocking::blocking;

fn with_key(catalog: &Visible, table: &Writable, key: &KeyDefinition, keeper: Keeper) -> Result<Writable> {
    let mut shape = TableShape::clone(table.shape());
    let added = add_key(&mut shape, &table.name, key, &catalog.names_in(&table.schema)?)?;
    let keyed = table.with_shape(&shape, keeper)?;
    catalog.check_keys(&keyed, [added], None).map(|()| keyed)
}

impl Session {
    pub(super) async fn add_to_table(
        &mut self,
        name: TableName,
        if_exists: bool,
        additions: Vec<Addition>,
    ) -> Result<()> {
        self.check_writable("ALTER TABLE")?;
        let asked = name.clone();
        if if_exists && !self.with_catalog(move |catalog| catalog.exists(&asked)).await? {
            self.notice(format!("{}, skipping", name.missing("relation")));
            return Ok(());
        }
        for addition in additions {
            let table = self.writable(name.clone(), "ALTER TABLE", &[]).await?;
            match addition {
                _ if table.kind != RelationKind::Table => return Err(RelationKind::Table.mismatch(&table.name)),
                Addition::Column { definition, if_not_exists } => {
                    self.add_column(table, definition, if_not_exists).await?
                }
                Addition::Key(key) => self.add_key(table, key).await?,
            }
        }
        Ok(())
    }

    async fn add_column(&mut self, table: Writable, column: ColumnDefinition, if_not_exists: bool) -> Result<()> {
        if table.shape().columns.iter().any(|known| known.name == column.name) {
            let problem = format!("column \"{}\" of relation \"{}\" already exists", column.name, table.name);
            if !if_not_exists {
                bail!(DUPLICATE_COLUMN, "{problem}");
            }
            self.notice(format!("{problem}, skipping"));
            return Ok(());
        }
        let name = TableName { schema: Some(table.schema.clone()), name: table.name.clone() };
        let fill = format!("UPDATE {name} SET {} = DEFAULT", TableName { schema: None, name: column.name.clone() });
        let (needs_values, keeper) = (column.is_required || column.fill != Fill::Null, self.table_keeper());
        let widen = move |catalog: &Visible| {
            let mut shape = TableShape::clone(table.shape());
            shape.columns.push(catalog.column_shape(&column)?);
            table.with_shape(&shape, keeper)
        };
        let widened = self.with_catalog(widen).await?;
        self.put(widened)?;
        // In Delta, a file that lacks a column has NULL there.
        match parse(&fill)?.pop() {
            _ if !needs_values => Ok(()),
            Some(Statement::Change(update)) => {
                self.apply(update, Vec::new(), None, Some("ALTER TABLE")).await.map(drop)
            }
            _ => Err(Error::internal("UPDATE is no change")),
        }
    }

    async fn add_key(&mut self, table: Writable, key: KeyDefinition) -> Result<()> {
        let keeper = self.table_keeper();
        let keyed = self.with_catalog(move |catalog| with_key(catalog, &table, &key, keeper)).await?;
        self.put_keys(keyed).await
    }

    async fn put_keys(&mut self, table: Writable) -> Result<()> {
        self.put(table.clone())?;
        self.edit_draft(move |catalog, draft| draft.note_keys(catalog, &table)).await
    }

    pub(super) async fn create_index(
        &mut self,
        name: TableName,
        key: Option<KeyDefinition>,
        if_not_exists: bool,
    ) -> Result<()> {
        self.check_writable("CREATE INDEX")?;
        let table = self.writable(name, "CREATE INDEX", &[]).await?;
        match key {
            None => self.notice("Veer keeps no indexes, and prunes by the statistics of files".to_owned()),
            Some(key) => match self.add_key(table, key).await {
                Err(error) if if_not_exists && error.state == SqlState::DUPLICATE_TABLE => {
                    self.notice(format!("{}, skipping", error.message))
                }
                outcome => outcome?,
            },
        }
        Ok(())
    }

    pub(super) async fn drop_indexes(&mut self, names: Vec<TableName>) -> Result<()> {
        self.check_writable("DROP INDEX")?;
        self.engine.lakes().definitions.refresh();
        for index in names {
            let name = index.name.clone();
            let Some(table) = self.with_catalog(move |catalog| catalog.table_of_key(&index)).await? else {
                self.notice(format!("no unique index is called \"{name}\", and Veer keeps no others"));
                continue;
            };
            let (table, keeper) = (self.writable(table, "DROP INDEX", &[]).await?, self.table_keeper());
            self.put_keys(blocking(move || without_index(&table, &name, keeper)).await?).await?;
        }
        Ok(())
    }
}

fn without_index(table: &Writable, name: &str, keeper: Keeper) -> Result<Writable> {
    let mut shape = TableShape::clone(table.shape());
    if shape.keys.extract_if(.., |key| key.name == name).any(|key| key.kind != KeyKind::Index) {
        let table = &table.name;
        bail!(
            DEPENDENT_OBJECTS_STILL_EXIST,
            "cannot drop index {name} because constraint {name} on table {table} requires it"
        );
    }
    table.with_shape(&shape, keeper)
}
