//! The leaves of a nested column that can be read on their own.

use parquet::basic::Repetition as Kind;
use parquet::schema::types::Type;
use veer_expr::{PathStep, SqlType, Structure};

use super::shape::{Member, Shape};
use crate::file_format::parquet::leaf::Leaf;
use crate::file_format::parquet::list::Repetition;

pub struct NestedLeaf {
    pub steps: Vec<PathStep>,
    /// Among the column's leaves.
    pub position: usize,
    pub leaf: Leaf,
    /// If it lies below a list or a map.
    pub repetition: Option<Repetition>,
}

impl NestedLeaf {
    pub fn ty(&self) -> SqlType {
        if self.repetition.is_some() { SqlType::array(self.leaf.ty.clone()) } else { self.leaf.ty.clone() }
    }
}

/// For each leaf below `field`, the definition level of the first repeated node above it, or of itself.
pub fn repeated_levels(field: &Type, mut level: u8, mut repeated: Option<u8>, levels: &mut Vec<Option<u8>>) {
    let kind = field.get_basic_info().repetition();
    level += u8::from(kind != Kind::REQUIRED);
    repeated = repeated.or((kind == Kind::REPEATED).then_some(level));
    if field.is_primitive() {
        return levels.push(repeated);
    }
    for inner in field.get_fields() {
        repeated_levels(inner, level, repeated, levels);
    }
}

pub struct LeafFinder<'a> {
    /// From [`repeated_levels`].
    pub levels: &'a [Option<u8>],
    /// The column's leaves, as they are stored.
    pub stored: &'a [Leaf],
    pub found: Vec<NestedLeaf>,
}

impl LeafFinder<'_> {
    /// Adds the leaves of `shape`, which lies at `steps`.
    pub fn visit(&mut self, shape: &Shape, steps: &[PathStep]) -> Structure {
        let then = |step: PathStep| [steps, &[step]].concat();
        match shape {
            Shape::Leaf(leaf, position) => self.scalar(leaf, *position, &leaf.ty, steps),
            Shape::Widened(leaf, position, ty) => self.scalar(leaf, *position, ty, steps),
            Shape::Struct(fields) => Structure::of_fields(
                fields
                    .iter()
                    .map(|(name, field)| (&**name, self.visit(field, &then(PathStep::Field((&**name).into()))))),
            ),
            Shape::Projected(members) => Structure::of_fields(members.iter().map(|(name, member)| match member {
                Member::Stored(_, field) => (&**name, self.visit(field, &then(PathStep::Field((&**name).into())))),
                Member::Absent(_) => (&**name, Structure::Opaque),
            })),
            Shape::List(element, first) => {
                self.add(&self.stored[*first], *first, then(PathStep::Entries));
                Structure::List(self.visit(element, &then(PathStep::Elements)).into())
            }
            Shape::Map(key, value) => {
                let (Shape::Leaf(Leaf { ty, .. }, first) | Shape::Widened(_, first, ty)) = &**key else {
                    return Structure::Opaque;
                };
                if *ty != SqlType::Text {
                    return Structure::Opaque;
                }
                self.visit(key, &then(PathStep::MapKeys));
                self.add(&self.stored[*first], *first, then(PathStep::Entries));
                Structure::Map(self.visit(value, &then(PathStep::MapValues)).into())
            }
            _ => Structure::Opaque,
        }
    }

    fn scalar(&mut self, leaf: &Leaf, position: usize, ty: &SqlType, steps: &[PathStep]) -> Structure {
        let structure = Structure::scalar(ty);
        if structure != Structure::Opaque {
            self.add(leaf, position, steps.to_vec());
        }
        structure
    }

    /// Only those below at most one list or map can be read on their own.
    fn add(&mut self, leaf: &Leaf, position: usize, steps: Vec<PathStep>) {
        if steps.iter().filter(|step| step.repeats()).count() > 1 {
            return;
        }
        let has_values = steps.last() != Some(&PathStep::Entries);
        let repetition = self.levels[position].map(|level| Repetition { level, has_values });
        self.found.push(NestedLeaf { steps, position, leaf: leaf.in_document(), repetition });
    }
}
