//! A session's temporary tables, views and functions. They are immutable, so a transaction rolls back by keeping the old ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use veer_exec::{Keeper, KeptRows, RowCollector};
use veer_expr::{Batch, Field, Result, bail};
use veer_planner::parse::{FunctionDefinition, OnCommit};

use crate::oids::FIRST_TEMPORARY;
use crate::source::{Definition, Listed, View};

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
    pub fields: Vec<Field>,
    pub not_null: Vec<bool>,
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
            Content::Table(_) => Some(listed),
            Content::View(view, _) => Some(Listed { is_view: true, options: view.options.clone(), ..listed }),
            Content::Function(_) => None,
        }
    }

    pub(crate) fn refuses_null(&self, column: usize) -> bool {
        self.table().is_some_and(|table| table.not_null[column])
    }

    pub(crate) fn definition(&self) -> Result<Definition> {
        Ok(match &self.content {
            Content::View(view, _) => Definition::View(view.clone()),
            Content::Function(_) => bail!(WRONG_OBJECT_TYPE, "a function is not a relation"),
            Content::Table(table) => {
                let mut pieces = table.pieces.lock();
                if pieces.len() != 1 {
                    *pieces = vec![table.merged(&pieces)?];
                }
                Definition::Table(pieces[0].table())
            }
        })
    }
}

impl TemporaryTable {
    pub fn new(
        name: String,
        fields: Vec<Field>,
        not_null: Vec<bool>,
        on_commit: OnCommit,
        keeper: Keeper,
    ) -> TemporaryTable {
        TemporaryTable { name, fields, not_null, on_commit, pieces: Mutex::default(), keeper }
    }

    pub fn emptied(&self) -> TemporaryTable {
        self.with_pieces(Vec::new(), self.keeper.clone())
    }

    fn with_pieces(&self, pieces: Vec<KeptRows>, keeper: Keeper) -> TemporaryTable {
        let TemporaryTable { name, fields, not_null, on_commit, .. } = self;
        let empty = TemporaryTable::new(name.clone(), fields.clone(), not_null.clone(), *on_commit, keeper);
        TemporaryTable { pieces: pieces.into(), ..empty }
    }

    /// `keeper` has the caps of the statement that adds the rows.
    pub fn collector(&self, keeper: Keeper) -> Collector {
        let rows = keeper.collector(&self.name, &self.fields);
        Collector { table: self.with_pieces(self.pieces.lock().clone(), keeper), rows }
    }

    fn merged(&self, pieces: &[KeptRows]) -> Result<KeptRows> {
        let mut rows = self.keeper.collector(&self.name, &self.fields);
        pieces.iter().try_for_each(|piece| rows.add_kept(piece))?;
        Ok(rows.finish())
    }
}

/// Gathers the rows that one statement adds to a table.
pub struct Collector {
    table: TemporaryTable,
    rows: RowCollector,
}

impl Collector {
    pub fn rows(&self) -> usize {
        self.rows.rows
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        let TemporaryTable { name: table, fields, not_null, .. } = &self.table;
        for ((column, Field { name, .. }), _) in batch.columns.iter().zip(fields).zip(not_null).filter(|it| *it.1) {
            if column.flatten().valid.is_some_and(|valid| valid.contains(&false)) {
                bail!(
                    NOT_NULL_VIOLATION,
                    "null value in column \"{name}\" of relation \"{table}\" violates not-null constraint"
                );
            }
        }
        self.rows.add(batch)
    }

    /// The table with these rows too.
    pub fn finish(self) -> Result<TemporaryTable> {
        let Collector { table, rows } = self;
        let mut pieces = [&table.pieces.lock()[..], &[rows.finish()]].concat();
        while let [.., before, last] = &pieces[..]
            && before.rows <= 2 * last.rows
        {
            let pair = pieces.split_off(pieces.len() - 2);
            pieces.push(table.merged(&pair)?);
        }
        Ok(table.with_pieces(pieces, table.keeper.clone()))
    }
}
