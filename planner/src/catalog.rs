//! What the planner may know of tables. The calls may block.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use veer_expr::{AsOf, Attribute, Column, ColumnStatistics, Environment, Error, Expr, Field, PathStep, Result};

use crate::parse::Query;

/// One query's view of the tables and views: asking twice gives the same snapshot.
pub trait Catalog {
    /// A name without a schema is looked up along the search path.
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Option<Found>>;

    /// Those in a schema, or else those that need none.
    fn relation_names(&self, schema: Option<&str>) -> Result<Vec<String>>;

    /// Those of them that an error may name.
    fn suggestions(&self, schema: Option<&str>) -> Result<Vec<String>> {
        self.relation_names(schema)
    }

    /// The Parquet files that match a path or a glob.
    fn files(&self, path: &str) -> Result<Arc<dyn Table>>;

    /// One of its tables at another version.
    fn table_as_of(&self, table: &dyn Table, as_of: &AsOf) -> Result<Arc<dyn Table>> {
        table.as_of(as_of)
    }

    /// Within a view, the columns that a relation had when the view was made. The view sees no others.
    fn known_columns(&self, _schema: &str, _name: &str) -> Option<&[String]> {
        None
    }

    /// Within a view, whether its reader may not read this relation.
    fn is_hidden(&self, _schema: &str, _name: &str) -> bool {
        false
    }

    /// The same for the files of [`Catalog::files`].
    fn are_files_hidden(&self, _path: &str) -> bool {
        false
    }

    /// Says that the query's relations are about to be asked for, one after another.
    fn expect(&self, _query: &Query) {}
}

pub struct Found {
    /// Empty for `read_parquet`, whose argument is the name.
    pub schema: String,
    pub name: String,
    pub oid: u32,
    pub body: Body,
    pub restriction: Option<Arc<Restriction>>,
}

/// The part of a relation that its reader may read.
pub struct Restriction {
    /// The relation's name, under which its policies know it.
    pub name: String,
    pub oid: u32,
    /// Absent for all.
    pub columns: Option<BTreeSet<String>>,
    /// Absent without row security. A row must pass one that is permissive, and all the others.
    pub policies: Option<Vec<Policy>>,
}

pub struct Policy {
    pub is_permissive: bool,
    /// Of its query, only the WHERE clause counts.
    pub view: View,
}

pub enum Body {
    Table(Arc<dyn Table>),
    View(View),
}

pub struct View {
    pub query: Query,
    /// Names for its first columns, in place of the query's own.
    pub columns: Vec<String>,
    /// Resolves the names within it.
    pub catalog: Box<dyn Catalog>,
    /// The environment that it was made in, if that is known.
    pub origin: Option<Arc<Environment>>,
    /// It is a barrier even for a reader who may read its tables.
    pub is_security_barrier: bool,
}

impl View {
    /// As in PostgreSQL, only its literals are fixed: its casts and functions follow the reader's zone and styles.
    pub fn environment(&self, reader: &Environment) -> Environment {
        let ansi_mode = self.origin.as_deref().unwrap_or(reader).ansi_mode;
        Environment { ansi_mode, origin: self.origin.clone(), ..reader.clone() }
    }
}

/// A relation that a query names.
pub struct Input {
    pub schema: String,
    pub name: String,
    pub columns: Vec<Attribute>,
}

/// A column of a table or view, counted from 1. Both are 0 for a computed one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub relation: u32,
    pub column: i16,
}

pub trait Table: Send + Sync {
    fn name(&self) -> &str;

    fn columns(&self) -> &[Field];

    /// Exact, unless [`Table::rows_are_estimated`].
    fn rows(&self) -> u64;

    fn rows_are_estimated(&self) -> bool {
        false
    }

    /// The size of its files, or of its rows in memory.
    fn stored_bytes(&self) -> u64 {
        0
    }

    /// If its rows are the result of another engine, which it is named after: the plan that runs there, as lines.
    fn remote_steps(&self) -> Option<&[String]> {
        None
    }

    /// What a scan of these columns, with this filter, makes of its files before it runs. In words, for EXPLAIN.
    fn file_pruning(&self, _columns: &[(usize, Attribute)], _filter: &Expr) -> Option<String> {
        None
    }

    /// The table at another version, with the columns that it had then.
    fn as_of(&self, _as_of: &AsOf) -> Result<Arc<dyn Table>> {
        Err(Error::unsupported(format!("AS OF on \"{}\", which keeps no earlier versions,", self.name())))
    }

    /// A leaf of a nested column, if a scan can read it alone: its position, past those of the columns, and its type.
    fn leaf(&self, _column: usize, _steps: &[PathStep]) -> Option<(usize, Field)> {
        None
    }

    /// The same table with one more column, a `bigint`: the position of each row, from 0.
    fn numbered(self: Arc<Self>) -> Arc<dyn Table>;

    /// Itself, as the trait by which the executor scans it.
    fn for_executor(self: Arc<Self>) -> Box<dyn Any>;

    /// False only if the column is proven to hold no NULL.
    fn nullable(&self, column: usize) -> bool;

    /// False if a scan of the column is known to fail on some rows.
    fn is_readable(&self, _column: usize) -> bool {
        true
    }

    fn statistics(&self, column: usize) -> ColumnStatistics;

    /// A few thousand rows, the same ones for every column.
    fn sample(&self, column: usize) -> Result<Column>;
}
