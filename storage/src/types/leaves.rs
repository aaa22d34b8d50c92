//! The leaves of a table's nested columns. They are columns too, numbered after those that users see.

use foldhash::HashMap;
use veer_expr::{Field, SqlType};

use super::declared::DeclaredField;
use super::structure::{LeafPath, Structure};

#[derive(Default)]
pub struct Leaves {
    pub paths: Vec<LeafPath>,
    pub fields: Vec<Field>,
    numbers: HashMap<LeafPath, usize>,
}

impl Leaves {
    /// `structure` gives that of the column at a position.
    pub fn new(columns: &[Field], structure: impl Fn(usize) -> Structure) -> Leaves {
        let mut leaves = Leaves::default();
        for (position, column) in columns.iter().enumerate().filter(|(_, column)| column.ty == SqlType::Jsonb) {
            for (path, ty) in structure(position).leaves(position) {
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
        Leaves::new(&columns.collect::<Vec<_>>(), |position| Structure::of_field(&fields[position]))
    }

    pub fn number(&self, path: &LeafPath) -> Option<usize> {
        self.numbers.get(path).copied()
    }
}
