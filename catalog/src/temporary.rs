//! A session's temporary tables, views and functions. They are immutable, so a transaction rolls back by keeping the old ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use roaring::RoaringTreemap;
use veer_exec::{Keeper, KeptRows};
use veer_expr::{Batch, Column, Result, TableShape, Value, bail, interrupt};
use veer_planner::Table;
use veer_planner::parse::{FunctionDefinition, OnCommit, RelationKind};

use crate::oids::FIRST_TEMPORARY;
use crate::source::{Definition, Listed, View, key_names};

pub type Temporaries = Arc<BTreeMap<String, Temporary>>;

#[derive(Clone)]
pub struct Temporary {
    pub oid: u32,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Table(Arc<TemporaryTable>),
    /// With the OIDs of the relations that it reads.
    View(Arc<View>, Arc<[u32]>),
    Function(FunctionDefinition),
}

pub struct TemporaryTable {
    pub name: String,
    pub shape: Arc<TableShape>,
    pub(crate) counters: BTreeMap<String, i64>,
    pub on_commit: OnCommit,
    /// Each is over twice the size of the next, so that many small inserts copy a row only a few times.
    pieces: Mutex<Vec<KeptRows>>,
    keeper: Keeper,
}

impl Temporary {
    pub fn new(content: Content) -> Temporary {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Temporary { oid: FIRST_TEMPORARY + MADE.fetch_add(1, Relaxed) % (i32::MAX as u32 - FIRST_TEMPORARY), content }
    }

    pub fn table(&self) -> Option<&Arc<TemporaryTable>> {
        if let Content::Table(table) = &self.content { Some(table) } else { None }
    }

    pub(crate) fn listed(&self, name: &str) -> Option<Listed> {
        let listed = Listed { name: name.to_owned(), ..Listed::default() };
        match &self.content {
            Content::Table(table) => Some(Listed { keys: key_names(&table.shape), ..listed }),
            Content::View(view, _) => {
                Some(Listed { kind: RelationKind::View, options: view.options.clone(), ..listed })
            }
            Content::Function(_) => None,
        }
    }

    pub(crate) fn definition(&self) -> Result<Definition> {
        Ok(match &self.content {
            Content::View(view, _) => Definition::View(view.clone()),
            Content::Function(_) => bail!(WRONG_OBJECT_TYPE, "a function is not a relation"),
            Content::Table(table) => Definition::Table(table.table()?),
        })
    }
}

impl TemporaryTable {
    pub fn new(name: String, shape: TableShape, on_commit: OnCommit, keeper: Keeper) -> TemporaryTable {
        TemporaryTable {
            name,
            shape: shape.into(),
            counters: BTreeMap::new(),
            on_commit,
            pieces: Mutex::default(),
            keeper,
        }
    }

    pub fn table(&self) -> Result<Arc<dyn Table>> {
        let mut pieces = self.pieces.lock();
        if pieces.len() != 1 {
            *pieces = vec![self.merged(&pieces)?];
        }
        Ok(pieces[0].table())
    }

    fn with_pieces(&self, pieces: Vec<KeptRows>, keeper: Keeper) -> TemporaryTable {
        let (name, shape, counters) = (self.name.clone(), self.shape.clone(), self.counters.clone());
        TemporaryTable { name, shape, counters, on_commit: self.on_commit, pieces: pieces.into(), keeper }
    }

    fn copy(&self) -> TemporaryTable {
        self.with_pieces(self.pieces.lock().clone(), self.keeper.clone())
    }

    pub fn emptied(&self) -> TemporaryTable {
        self.with_pieces(Vec::new(), self.keeper.clone())
    }

    pub fn renamed(&self, name: String) -> TemporaryTable {
        TemporaryTable { name, ..self.copy() }
    }

    pub(crate) fn with_counter(&self, name: &str, value: i64) -> TemporaryTable {
        let mut table = self.copy();
        table.counters.insert(name.to_owned(), value);
        table
    }

    fn merged(&self, pieces: &[KeptRows]) -> Result<KeptRows> {
        let mut rows = self.keeper.collector(&self.name, &self.shape.fields());
        pieces.iter().try_for_each(|piece| rows.add_kept(piece))?;
        Ok(rows.finish())
    }

    /// With each batch of its rows as `edit` gives it.
    fn rewritten(self, mut edit: impl FnMut(Batch) -> Batch) -> Result<TemporaryTable> {
        let mut rows = self.keeper.collector(&self.name, &self.shape.fields());
        for batch in std::mem::take(&mut *self.pieces.lock()).into_iter().flat_map(KeptRows::into_batches) {
            interrupt::point();
            rows.add(&edit(batch?))?;
        }
        Ok(TemporaryTable { pieces: vec![rows.finish()].into(), ..self })
    }

    /// Here and below, `keeper` has the caps of the statement that changes it.
    pub(crate) fn with_shape(&self, shape: TableShape, keeper: Keeper) -> Result<TemporaryTable> {
        let added: Vec<_> =
            shape.columns[self.shape.columns.len()..].iter().map(|column| column.ty.physical()).collect();
        let table = TemporaryTable { shape: shape.into(), keeper, ..self.copy() };
        if added.is_empty() {
            return Ok(table);
        }
        table.rewritten(|mut batch| {
            batch.columns.extend(added.iter().map(|&physical| Column::constant(&Value::Null, physical, batch.rows)));
            batch
        })
    }

    /// `removed` are positions in its [table](TemporaryTable::table).
    pub fn with_rows(&self, removed: &RoaringTreemap, added: KeptRows, keeper: Keeper) -> Result<TemporaryTable> {
        let (mut table, mut end) = (TemporaryTable { keeper, ..self.copy() }, 0);
        if !removed.is_empty() {
            table = table.rewritten(|batch| {
                let (start, rows) = (end, 0..batch.rows as u32);
                end += batch.rows as u64;
                batch.retain(rows.filter(|&row| !removed.contains(start + u64::from(row))).collect())
            })?;
        }
        let mut pieces = [&table.pieces.lock()[..], &[added]].concat();
        while let [.., before, last] = &pieces[..]
            && before.rows <= 2 * last.rows
        {
            let pair = pieces.split_off(pieces.len() - 2);
            pieces.push(table.merged(&pair)?);
        }
        Ok(TemporaryTable { pieces: pieces.into(), ..table })
    }
}
