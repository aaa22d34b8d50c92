//! How the planner finds tables, views and functions. The calls may block.

use std::collections::BTreeSet;
use std::sync::Arc;

use veer_expr::{AsOf, Attribute, Environment, Error, Result, StoredAs, TableShape, Value};

use crate::parse::{FunctionDefinition, Query};
use crate::plan::Plan;
use crate::table::Table;

/// One query's view of the tables and views: asking twice gives the same snapshot.
pub trait Catalog: Send + Sync {
    /// A name without a schema is looked up along the search path.
    fn relation(&self, schema: Option<&str>, name: &str) -> Result<Option<Found>>;

    /// Those in a schema, or else those that need none.
    fn relation_names(&self, schema: Option<&str>) -> Result<Vec<String>>;

    /// Those of them that an error may name.
    fn suggestions(&self, schema: Option<&str>) -> Result<Vec<String>> {
        self.relation_names(schema)
    }

    /// The files that match a path or a glob, as a table called `name`.
    fn files(&self, name: &str, path: &str, stored_as: &StoredAs) -> Result<Arc<dyn Table>>;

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

    /// Whether the column was declared NOT NULL.
    fn refuses_null(&self, _column: Origin) -> bool {
        false
    }

    /// What was declared of a table that was made in SQL.
    fn shape(&self, _schema: &str, _table: &str) -> Option<Arc<TableShape>> {
        None
    }

    /// The users' functions of this name. Without a schema, those along the search path, in its order.
    fn functions(&self, _schema: Option<&str>, _name: &str) -> Result<Vec<Function>> {
        Ok(Vec::new())
    }

    /// Runs a plan of a few rows, for a query whose columns follow from them.
    fn run(&self, _plan: &Plan) -> Result<Vec<Vec<Value>>> {
        Err(Error::unsupported("reading rows to plan a query here"))
    }

    /// Says that the query's relations are about to be asked for, one after another.
    fn expect(&self, _query: &Query) {}
}

/// One overload of a function in SQL.
pub struct Function {
    pub schema: String,
    /// Its name and its parameters' types, as a view's [`Input`] has them.
    pub key: String,
    pub oid: u32,
    pub definition: FunctionDefinition,
    /// Resolves the names within it.
    pub catalog: Box<dyn Catalog>,
}

pub struct Found {
    /// Empty for `read_parquet`, whose argument is the name.
    pub schema: String,
    pub name: String,
    pub oid: u32,
    pub body: Body,
    /// As [`Catalog::shape`] gives it.
    pub shape: Option<Arc<TableShape>>,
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

/// Where a query's text names a relation or a user's function.
pub struct Mention {
    /// In characters, counted from 1.
    pub span: std::ops::Range<usize>,
    pub schema: String,
    /// As it is stored, but for a later rename.
    pub name: String,
    /// Whether other names in the query may refer to it by this one.
    pub is_qualifier: bool,
    /// Those that a view knows of a relation that has others now, if a query of them could stand in for the name.
    pub known_columns: Option<Vec<String>>,
}

impl Mention {
    pub fn new(span: std::ops::Range<usize>, schema: &str, name: &str) -> Mention {
        Mention { span, schema: schema.to_owned(), name: name.to_owned(), is_qualifier: false, known_columns: None }
    }
}

/// A column of a table or view, counted from 1. Both are 0 for a computed one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub relation: u32,
    pub column: i16,
}
