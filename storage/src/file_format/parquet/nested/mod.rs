//! Lists, maps and structs.
//!
//! An array, and a single leaf of a document, go through Veer's own readers. The crate's Arrow reader assembles whole
//! documents, legacy layouts included. It is shown the leaves without their logical
//! types, so that their values get their meaning from the same code as those of flat columns.

mod chunks;
mod conform;
mod leaves;
mod reader;
mod shape;
mod shredded;
mod variant;

use std::sync::Arc;

use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{LogicalType, Type as PhysicalType};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};
use veer_expr::{Error, Result, SqlType, Structure};

use super::annotation::Annotation;
use super::leaf::Conventions;
use super::list::Repetition;
use crate::error::corrupt;
use crate::types::declared::DeclaredType;
pub(super) use chunks::Chunks;
pub use leaves::NestedLeaf;
use leaves::{LeafFinder, repeated_levels};
pub(super) use reader::NestedReader;
use shape::{Shape, StoredLeaves};

const MAX_DEPTH: usize = 100;

pub struct Nested {
    /// An array for a list of scalars, otherwise `jsonb`.
    pub ty: SqlType,
    pub structure: Structure,
    /// Those of a document, or the one of an array.
    pub leaves: Vec<NestedLeaf>,
    shape: Shape,
    levels: FieldLevels,
}

impl Nested {
    pub fn new(
        field: &TypePtr,
        leaves: &[ColumnDescPtr],
        annotation: &Annotation,
        conventions: &Conventions,
        declared: Option<&DeclaredType>,
    ) -> Result<Nested> {
        if leaves.iter().any(|leaf| leaf.path().parts().len() > MAX_DEPTH) {
            return Err(Error::unsupported(format!("nesting deeper than {MAX_DEPTH} levels")));
        }
        let root = Type::group_type_builder("root").with_fields(vec![untyped(field).map_err(corrupt)?]).build();
        let schema = SchemaDescriptor::new(Arc::new(root.map_err(corrupt)?));
        let arrow = parquet_to_arrow_schema(&schema, None).map_err(corrupt)?;
        let top = arrow.fields().first().ok_or_else(|| Error::unsupported("a struct without fields"))?;
        let mut variant_metadata = Vec::new();
        mark_variant_metadata(field, &mut variant_metadata);
        let mut stored = StoredLeaves { leaves, variant_metadata, taken: Vec::new(), conventions };
        let mut shape = Shape::new(top.data_type(), annotation, &mut stored)?;
        if let Some(declared) = declared {
            shape = conform::column(shape, top.data_type(), declared)?;
        }
        let mut repeated = Vec::new();
        repeated_levels(field, 0, None, &mut repeated);
        let (ty, structure, leaves) = match &shape {
            Shape::List(element, _) if let Shape::Leaf(leaf, position) = &**element => {
                let has_values = leaf.ty != SqlType::Unknown;
                let repetition = repeated[*position].map(|level| Repetition { level, has_values });
                let only = NestedLeaf { steps: Vec::new(), position: *position, leaf: leaf.clone(), repetition };
                (only.ty(), Structure::Opaque, vec![only])
            }
            _ => {
                let mut finder = LeafFinder { levels: &repeated, stored: &stored.taken, found: Vec::new() };
                (SqlType::Jsonb, finder.visit(&shape, &[]), finder.found)
            }
        };
        let levels = parquet_to_arrow_field_levels(&schema, ProjectionMask::all(), None).map_err(corrupt)?;
        Ok(Nested { ty, structure, leaves, shape, levels })
    }
}

/// Says of each leaf below `field` whether it is the `metadata` of a VARIANT. The Arrow reader sees only a struct.
fn mark_variant_metadata(field: &Type, marks: &mut Vec<bool>) {
    if field.is_primitive() {
        return marks.push(false);
    }
    let is_variant = matches!(field.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)));
    for inner in field.get_fields() {
        if is_variant && inner.is_primitive() && inner.name() == "metadata" {
            marks.push(true);
        } else {
            mark_variant_metadata(inner, marks);
        }
    }
}

/// The same tree with bare physical types at its leaves. INT96 is stored just like 12 fixed bytes.
fn untyped(field: &TypePtr) -> ParquetResult<TypePtr> {
    let info = field.get_basic_info();
    let id = info.has_id().then(|| info.id());
    let rebuilt = match &**field {
        Type::PrimitiveType { physical_type, type_length, .. } => {
            let (physical, length) = match physical_type {
                PhysicalType::INT96 => (PhysicalType::FIXED_LEN_BYTE_ARRAY, 12),
                other => (*other, *type_length),
            };
            Type::primitive_type_builder(info.name(), physical)
                .with_length(length)
                .with_id(id)
                .with_repetition(info.repetition())
                .build()
        }
        Type::GroupType { fields, .. } => Type::group_type_builder(info.name())
            .with_repetition(info.repetition())
            .with_converted_type(info.converted_type())
            .with_id(id)
            .with_fields(fields.iter().map(untyped).collect::<ParquetResult<_>>()?)
            .build(),
    };
    rebuilt.map(Arc::new)
}
