//! A file's top-level fields, and how each is read.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Repetition;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::TypePtr;
use veer_expr::Result;

use super::annotation::{Annotation, annotations};
use super::julian::Calendar;
use super::leaf::{Conventions, Leaf};
use super::nested::Nested;
use super::writer::Writer;
use crate::types::declared::DeclaredField;
use crate::types::text::without_nul;

pub struct StoredColumn {
    pub name: String,
    pub field_id: Option<i32>,
    /// The position of the declared field that it holds.
    pub declared: Option<usize>,
    /// Its column chunks in each row group.
    pub leaves: Range<usize>,
    pub content: Result<Content>,
}

pub enum Content {
    Flat(Leaf),
    Nested(Arc<Nested>),
}

pub fn stored_columns(footer: &FileMetaData, writer: Writer, declared: &[DeclaredField]) -> Vec<StoredColumn> {
    let (schema, annotations) = (footer.schema_descr(), annotations(footer));
    let conventions = Conventions { calendar: Calendar::of(footer), stores_nat: writer == Writer::FastParquet };
    let fields = schema.root_schema().get_fields();
    let mut next_leaf = 0;
    let columns = fields.iter().zip(matches(fields, declared)).enumerate().map(|(number, (field, position))| {
        let first = next_leaf;
        while next_leaf < schema.num_columns() && schema.get_column_root_idx(next_leaf) == number {
            next_leaf += 1;
        }
        let annotation = annotations.get(field.name()).unwrap_or(&Annotation::None);
        let declared_type = position.map(|position| &declared[position].ty);
        let content = if field.is_primitive() && field.get_basic_info().repetition() != Repetition::REPEATED {
            let leaf = Leaf::new(&schema.column(first), annotation, &conventions);
            leaf.and_then(|leaf| declared_type.into_iter().try_fold(leaf, Leaf::conformed)).map(Content::Flat)
        } else {
            let leaves = &schema.columns()[first..next_leaf];
            let nested = Nested::new(field, leaves, annotation, &conventions, declared_type);
            nested.map(|nested| Content::Nested(Arc::new(nested)))
        };
        let name = without_nul(field.name()).into_owned();
        StoredColumn { name, field_id: field_id(field), declared: position, leaves: first..next_leaf, content }
    });
    columns.collect()
}

fn field_id(field: &TypePtr) -> Option<i32> {
    let info = field.get_basic_info();
    info.has_id().then(|| info.id())
}

/// For each stored field, the position of the declared one that it holds.
fn matches(fields: &[TypePtr], declared: &[DeclaredField]) -> Vec<Option<usize>> {
    let stored: Vec<_> = fields.iter().map(|field| (field.name(), field_id(field))).collect();
    let mut matches = vec![None; fields.len()];
    for (position, field) in declared.iter().enumerate() {
        if let Some(number) = field.find_in(&stored) {
            matches[number] = Some(position);
        }
    }
    matches
}
