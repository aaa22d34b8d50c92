//! The views in the schema `veer`.

use std::sync::Arc;

use veer_exec::MemoryTable;
use veer_expr::Result;
use veer_expr::SqlType::{Float8, Int4, Int8, Text, Timestamptz};
use veer_planner::Table;

use super::rows::{batch, fields};
use super::stored_tables::{FILES, HISTORY, TABLES};
use crate::activity::ActivityView;
use crate::row;
use crate::visible::Visible;

pub const VIEWS: [&str; 5] = ["files", "history", "queries", "rules", "tables"];

fn rules_view() -> Arc<dyn Table> {
    let fields = fields([("name", Text), ("batch", Text), ("description", Text)]);
    let rules = veer_planner::optimizer::rules().into_iter();
    let rows: Vec<_> =
        rules.map(|(batch, rule)| row!(name: rule.name, batch: batch.name, description: rule.description)).collect();
    let rows = batch(&fields, &rows, |_| true);
    Arc::new(MemoryTable::new("rules", fields, rows))
}

impl Visible {
    pub(crate) fn veer_view(&self, name: &str) -> Result<Option<Arc<dyn Table>>> {
        Ok(match name {
            "files" => Some(self.table_view(&FILES)?),
            "history" => Some(self.table_view(&HISTORY)?),
            "tables" => Some(self.table_view(&TABLES)?),
            "queries" => Some(self.queries_view()),
            "rules" => Some(rules_view()),
            _ => None,
        })
    }

    fn queries_view(&self) -> Arc<dyn Table> {
        let fields = fields([
            ("id", Int8),
            ("pid", Int4),
            ("user_name", Text),
            ("state", Text),
            ("started", Timestamptz),
            ("duration_ms", Float8),
            ("progress", Float8),
            ("rows", Int8),
            ("rows_scanned", Int8),
            ("bytes_read", Int8),
            ("sqlstate", Text),
            ("error", Text),
            ("query", Text),
            ("application_name", Text),
            ("waiting_for", Text),
            ("wait_ms", Float8),
            ("peak_memory", Int8),
        ]);
        let rows = batch(&fields, &self.activity_rows(ActivityView::Queries), |_| true);
        Arc::new(MemoryTable::new("queries", fields, rows))
    }
}
