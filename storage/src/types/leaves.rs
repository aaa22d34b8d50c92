//! The leaves of a table's nested columns. They are columns too, numbered after those that users see.

use std::sync::Arc;

use foldhash::HashMap;
use veer_expr::{Field, SqlType, Structure};

use super::declared::DeclaredField;
use super::structure::{LeafPath, field_structure, leaves_of};

#[derive(Default)]
pub struct Leaves {
    pub paths: Vec<LeafPath>,
    pub fields: Vec<Field>,
    /// By the position of each `jsonb` column.
    pub structures: HashMap<usize, Arc<Structure>>,
    numbers: HashMap<LeafPath, usize>,
}

impl Leaves {
    /// `structure` gives that of the column at a position.
    pub fn new(columns: &[Field], structure: impl Fn(usize) -> Structure) -> Leaves {
        let mut leaves = Leaves::default();
        for (position, column) in columns.iter().enumerate().filter(|(_, column)| column.ty == SqlType::Jsonb) {
            leaves.structures.insert(position, structure(position).into());
            for (path, ty) in leaves_of(&leaves.structures[&position], position) {
                let name = path.steps.iter().fold(column.name.clone(), |name, step| format!("{name}{step}"));
                leaves.numbers.insert(path.clone(), leaves.paths.len());
                leaves.paths.push(path);
                leaves.fields.push(Field { name, ty });
            }
        }
        leaves
    }

    pub fn declared(fields: &[DeclaredField]) -> Leaves {
        let columns = fields.iter().map(|field| Field { name: field.name.clone(), ty: field.ty.sql_type() });
        Leaves::new(&columns.collect::<Vec<_>>(), |position| field_structure(&fields[position]))
    }

    /// For files that keep only whole documents.
    pub fn unreadable(self) -> Leaves {
        Leaves { structures: self.structures, ..Leaves::default() }
    }

    pub fn number(&self, path: &LeafPath) -> Option<usize> {
        self.numbers.get(path).copied()
    }
}
