//! A table as one transaction has left it so far.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdMap;
use serde_json::json;
use uuid::Uuid;
use veer_expr::{AsOf, Error, Result, SqlType, TableShape, bail};

use super::{added, columns, features};
use crate::error::corrupt;
use crate::file_format::encode::{FileLayout, StoredField};
use crate::lake::TABLES_FOLDER;
use crate::new_files::{NewFile, NewFiles, Provisional};
use crate::snapshot::{FileEntry, open_all};
use crate::table_format::delta::actions::{Add, Format, Metadata, Transaction, now_millis};
use crate::table_format::delta::replay::State;
use crate::table_format::delta::schema::{self, Mapping};
use crate::table_format::delta::table::DeltaTable;
use crate::table_format::format::TablePlace;
use crate::table_format::stored::{Commit, CommitDetail, Log, StoredTable, no_such_version};

/// Veer decodes it fastest, and every engine reads it.
const CODEC: &str = "snappy";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Create,
    Insert,
    Update,
    Delete,
    Merge,
    /// TRUNCATE, or the refresh of a materialized view.
    Replace,
    Alter,
    Optimize,
}

/// Each change gives another. A cheap handle, whose calls block.
#[derive(Clone)]
pub struct TableDraft {
    /// Absent for a new table.
    pub(super) base: Option<Arc<DeltaTable>>,
    pub(super) current: Arc<DeltaTable>,
    pub shape: Arc<TableShape>,
    pub(super) own_files: OrdMap<Arc<str>, Arc<Provisional>>,
    /// The folder of a new table.
    pub(super) home: Option<Arc<Provisional>>,
    pub(super) operations: BTreeSet<Operation>,
    /// Milliseconds since 1970.
    pub(super) began: i64,
}

fn shape_of(table: &DeltaTable) -> Result<TableShape> {
    let protocol = table.state.protocol.as_ref().ok_or_else(|| corrupt("its log has no protocol"))?;
    let (_, partition_columns) = schema::columns(&table.metadata, protocol)?;
    columns::shape(&table.metadata, &schema::parsed(&table.metadata)?, table.snapshot.columns(), partition_columns)
}

fn delta_table(stored: &StoredTable) -> Option<Arc<DeltaTable>> {
    let log: Arc<dyn Any + Send + Sync> = stored.log.clone()?;
    log.downcast().or_else(|log| log.downcast::<TableDraft>().map(|draft| draft.current.clone())).ok()
}

impl StoredTable {
    /// That of a Delta table.
    pub fn shape(&self) -> Option<TableShape> {
        shape_of(&*delta_table(self)?).ok()
    }

    /// See [`TableDraft::with_counter`].
    pub fn counter(&self, name: &str) -> Option<i64> {
        Some(delta_table(self)?.state.transactions.get(name)?.version)
    }

    pub fn lies_in_writable_lake(&self) -> bool {
        self.snapshot.store.is_writable
    }
}

impl TableDraft {
    /// Fails unless it is a Delta table that Veer can write. The caller has asked whether its lake may be written.
    pub fn of(stored: &StoredTable) -> Result<TableDraft> {
        let Some(table) = delta_table(stored) else {
            let error =
                Error::unsupported(format!("changing the {} table \"{}\"", stored.format, stored.snapshot.name()));
            return Err(error.with_hint("Veer writes only Delta tables. CREATE TABLE … AS makes one of its rows."));
        };
        let (table, began) = (with_counted_rows(table)?, now_millis());
        let (shape, own_files, operations) = (shape_of(&table)?.into(), OrdMap::new(), BTreeSet::new());
        let draft =
            TableDraft { base: Some(table.clone()), current: table, shape, own_files, home: None, operations, began };
        let protocol = draft.current.state.protocol.as_ref().expect("it has a shape");
        features::check_can_write(protocol, &draft.current.metadata, &schema::parsed(&draft.current.metadata)?)?;
        Ok(draft)
    }

    pub(crate) fn create(place: &TablePlace, home: Arc<Provisional>, shape: &TableShape) -> Result<TableDraft> {
        let partitions = shape.partition_columns.iter().map(|&column| shape.columns[column].name.clone());
        let metadata = Metadata {
            id: Some(Uuid::new_v4().to_string()),
            format: Some(Format { provider: Some("parquet".to_owned()), options: Some(Default::default()) }),
            schema_string: Some(json!({ "type": "struct", "fields": [] }).to_string()),
            partition_columns: Some(partitions.collect()),
            created_time: Some(now_millis()),
            ..Metadata::default()
        };
        let state = State { protocol: Some(features::first_protocol().into()), ..State::default() };
        let draft = TableDraft {
            base: None,
            current: DeltaTable::new(place, 0, None, reshaped(state, metadata, shape)?, None)?.into(),
            shape: shape.clone().into(),
            own_files: OrdMap::new(),
            home: Some(home),
            operations: [Operation::Create].into(),
            began: now_millis(),
        };
        draft.fields()?.1.iter().try_for_each(|field| added::check_can_partition(field).map(drop))?;
        if shape.partition_columns.len() == shape.columns.len() {
            return Err(Error::unsupported("a table with no columns but those that it is partitioned by"));
        }
        Ok(draft)
    }

    pub fn is_new(&self) -> bool {
        self.base.is_none()
    }

    /// Whether it was made in Veer.
    pub fn is_own(&self) -> bool {
        self.current.place.reach.folder.split('/').any(|name| name == TABLES_FOLDER)
    }

    pub fn is_changed(&self) -> bool {
        !self.operations.is_empty()
    }

    pub fn location(&self) -> String {
        self.current.place.reach.location()
    }

    /// With the transaction's own changes. A scan of it keeps their files.
    pub fn table(&self) -> StoredTable {
        let stored = self.current.clone().stored();
        if self.is_changed() {
            StoredTable { version: None, log: Some(Arc::new(self.clone())), ..stored }
        } else {
            stored
        }
    }

    fn mapping(&self) -> Result<Mapping> {
        schema::mapping(&self.current.metadata, self.current.state.protocol.as_ref().expect("it has a shape"))
    }

    /// Those that lie in files, and those of partitions.
    fn fields(&self) -> Result<(Vec<StoredField>, Vec<StoredField>)> {
        let all = columns::stored_fields(&schema::parsed(&self.current.metadata)?, self.mapping()?)?;
        let partitions = self.shape.partition_columns.iter().map(|&column| all[column].clone()).collect();
        let stored = all.into_iter().enumerate().filter(|(column, _)| !self.shape.partition_columns.contains(column));
        Ok((stored.map(|(_, field)| field).collect(), partitions))
    }

    /// For rows with all its columns.
    pub fn new_files(&self) -> Result<Arc<NewFiles>> {
        let ((stored, partitions), reach) = (self.fields()?, &self.current.place.reach);
        reach.check_links(&reach.home, &reach.folder)?;
        let partitioning = (self.shape.partition_columns.clone(), added::folder_namer(partitions));
        Ok(NewFiles::new(
            &reach.home,
            reach.path_of(""),
            FileLayout::new(stored, CODEC)?,
            partitioning,
            self.home.clone(),
        ))
    }

    pub(super) fn with_state(&self, state: State, operation: Option<Operation>) -> Result<TableDraft> {
        let DeltaTable { place, version, .. } = &*self.current;
        let current = DeltaTable::new(place, *version, None, state, Some(&self.current))?.into();
        let mut draft = TableDraft { current, ..self.clone() };
        draft.operations.extend(operation);
        Ok(draft)
    }

    /// `removed` is from a [`super::Rewrite`].
    pub fn with_files(&self, operation: Operation, removed: &[Arc<str>], written: Vec<NewFile>) -> Result<TableDraft> {
        if removed.is_empty() && written.is_empty() {
            return Ok(self.clone());
        }
        let ((stored, partitions), mut state, mut own_files) =
            (self.fields()?, self.current.state.clone(), self.own_files.clone());
        for address in removed {
            state.files.remove(address);
            own_files.remove(address);
        }
        for file in written {
            state.files.insert(file.name[..].into(), added::action(&file, &stored, &partitions)?.into());
            own_files.insert(file.name.into(), file.handle);
        }
        Ok(TableDraft { own_files, ..self.with_state(state, Some(operation))? })
    }

    pub fn emptied(&self) -> Result<TableDraft> {
        features::check_can_delete(&self.current.metadata, false)?;
        let state = State { files: Default::default(), ..self.current.state.clone() };
        Ok(TableDraft { own_files: OrdMap::new(), ..self.with_state(state, Some(Operation::Replace))? })
    }

    /// `shape` may have further columns and other keys.
    pub fn with_shape(&self, shape: TableShape) -> Result<TableDraft> {
        if self.mapping()? != Mapping::None && shape.columns.len() > self.shape.columns.len() {
            return Err(Error::unsupported("adding a column to a Delta table with column mapping"));
        }
        let state = reshaped(self.current.state.clone(), Metadata::clone(&self.current.metadata), &shape)?;
        Ok(TableDraft { shape: shape.into(), ..self.with_state(state, Some(Operation::Alter))? })
    }

    /// A number that is committed with the rows, as the version of an application's transaction. It follows a change of them.
    pub fn with_counter(&self, name: &str, value: i64) -> Result<TableDraft> {
        if !self.is_changed() || self.current.state.transactions.get(name).is_some_and(|known| known.version == value) {
            return Ok(self.clone());
        }
        let mut state = self.current.state.clone();
        state
            .transactions
            .insert(name.to_owned(), Transaction { app_id: name.to_owned(), version: value, last_updated: None });
        self.with_state(state, None)
    }
}

fn reshaped(mut state: State, mut metadata: Metadata, shape: &TableShape) -> Result<State> {
    columns::reshape(&mut metadata, shape)?;
    if shape.columns.iter().any(|column| *column.ty.element().unwrap_or(&column.ty) == SqlType::Timestamp) {
        state.protocol = state.protocol.map(|own| features::with_local_timestamps(&own).map_or(own, Arc::new));
    }
    Ok(State { metadata: Some(metadata.into()), ..state })
}

/// A row's position counts the rows of the files before it, which a log need not give.
fn with_counted_rows(table: Arc<DeltaTable>) -> Result<Arc<DeltaTable>> {
    let is_uncounted = |add: &Arc<Add>| matches!(table.entry_of(add), FileEntry::Logged(it) if !it.summary.is_counted);
    let uncounted: Vec<_> = table.state.files.iter().filter(|(_, add)| is_uncounted(add)).collect();
    if uncounted.is_empty() {
        return Ok(table);
    }
    let entries = uncounted.iter().map(|(_, add)| table.entry_of(add).clone()).collect();
    let (opened, mut state) = (table.place.reach.home.io.runtime.block_on(open_all(entries))?, table.state.clone());
    for ((address, add), file) in uncounted.into_iter().zip(opened) {
        let stats = Some(json!({ "numRecords": file.data.rows }).to_string());
        state.files.insert(address.clone(), Add { stats, ..Add::clone(add) }.into());
    }
    Ok(DeltaTable::new(&table.place, table.version, table.last_file.clone(), state, Some(&table))?.into())
}

impl Log for TableDraft {
    fn refreshed(self: Arc<Self>) -> Result<Option<StoredTable>> {
        bail!(INTERNAL_ERROR, "a draft of a table has no later version")
    }

    fn as_of(self: Arc<Self>, as_of: &AsOf) -> Result<StoredTable> {
        let uncommitted = || no_such_version(&self.current.place.name, as_of, "it is not committed yet");
        self.base.clone().ok_or_else(uncommitted)?.as_of(as_of)
    }

    fn history(&self, detail: CommitDetail) -> Result<Vec<Commit>> {
        self.base.as_ref().map_or(Ok(Vec::new()), |base| base.history(detail))
    }
}
