//! From the columns of files and the names of folders to the columns of a table.

mod partition;
mod union;
mod widen;

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Repetition;
use parquet::schema::types::SchemaDescriptor;
use veer_expr::{Result, SqlType};

pub use union::{Source, TableFile, union_by_name};
pub use widen::widen;

use crate::decode::{Leaf, Nested};

/// A top-level field of a file.
pub struct FileColumn {
    pub name: String,
    /// Its column chunks in each row group.
    pub leaves: Range<usize>,
    /// A type that cannot be read fails only the queries that read this column.
    pub content: Result<Content>,
}

pub enum Content {
    Flat(Leaf),
    Nested(Arc<Nested>),
}

impl FileColumn {
    /// [`SqlType::Unknown`] where the file doesn't say, as for a column that has only NULLs.
    pub fn ty(&self) -> SqlType {
        match &self.content {
            Ok(Content::Flat(leaf)) => leaf.ty.clone(),
            Ok(Content::Nested(nested)) => nested.ty.clone(),
            Err(_) => SqlType::Unknown,
        }
    }
}

pub fn file_columns(schema: &SchemaDescriptor) -> Vec<FileColumn> {
    let mut next_leaf = 0;
    let fields = schema.root_schema().get_fields().iter().enumerate();
    let columns = fields.map(|(number, field)| {
        let first = next_leaf;
        while next_leaf < schema.num_columns() && schema.get_column_root_idx(next_leaf) == number {
            next_leaf += 1;
        }
        let content = if field.is_primitive() && field.get_basic_info().repetition() != Repetition::REPEATED {
            Leaf::new(&schema.column(first)).map(Content::Flat)
        } else {
            Nested::new(field, &schema.columns()[first..next_leaf]).map(|nested| Content::Nested(Arc::new(nested)))
        };
        FileColumn { name: field.name().to_owned(), leaves: first..next_leaf, content }
    });
    columns.collect()
}
