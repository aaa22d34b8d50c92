//! The views in the schema `veer`.

use std::sync::Arc;

use veer_exec::MemoryTable;
use veer_expr::{Batch, Field, Physical, Result, SqlType, Value, Vector};
use veer_planner::Table;

use crate::catalog::Visible;

pub const NAMES: &[&str] = &["files", "queries", "rules"];

pub fn view(name: &str, catalog: &Visible) -> Result<Option<Arc<dyn Table>>> {
    Ok(match name {
        "files" => Some(catalog.files_view()?),
        "queries" => Some(catalog.queries_view()),
        _ => (name == "rules").then(rules),
    })
}

fn rules() -> Arc<dyn Table> {
    let rules = veer_planner::optimizer::rules();
    let rows: Vec<_> =
        rules.iter().map(|(batch, rule)| [rule.name, batch.name, rule.description].map(Value::text)).collect();
    let fields = ["name", "batch", "description"].map(|name| Field { name: name.to_owned(), ty: SqlType::Text });
    let column = |column: usize| Vector::from_values(Physical::Bytes, rows.iter().map(|row| &row[column])).into();
    Arc::new(MemoryTable::new("rules", fields.into(), Batch::new((0..3).map(column).collect(), rows.len())))
}
