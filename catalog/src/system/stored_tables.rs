//! `veer.tables`, `veer.files` and `veer.history`, which describe the tables in lakes and catalogs.

use std::sync::Arc;

use veer_exec::{LazyTable, MemoryTable};
use veer_expr::SqlType::{self, Int4, Int8, Jsonb, Text, Timestamptz};
use veer_expr::format::parse_json;
use veer_expr::{Result, Value, temporal};
use veer_planner::parse::RelationKind;
use veer_planner::{Body, Catalog, Table};
use veer_storage::{Commit, CommitDetail, FileDetail, FileSummary, StoredTable};

use super::rows::{Cell, Row, batch, fields};
use crate::row;
use crate::visible::Visible;

/// The columns before a view's own.
const NAMES: [(&str, SqlType); 2] = [("schema_name", Text), ("table_name", Text)];
/// More than one even for `veer.tables`, since a folder may turn out to be no table.
const ASSUMED_ROWS_PER_TABLE: u64 = 10;

/// Takes the name of a column.
type IsRead<'a> = &'a dyn Fn(&str) -> bool;

pub struct TableView {
    name: &'static str,
    columns: fn() -> Vec<(&'static str, SqlType)>,
    rows: fn(&StoredTable, IsRead) -> Result<Vec<Row>>,
}

pub const TABLES: TableView = TableView {
    name: "tables",
    columns: || {
        vec![
            ("format", Text),
            ("location", Text),
            ("version", Int8),
            ("files", Int8),
            ("rows", Int8),
            ("bytes", Int8),
            ("error", Text),
        ]
    },
    rows: |table, is_read| {
        let snapshot = &table.snapshot;
        let (mut rows, mut bytes) = (snapshot.rows(), snapshot.bytes());
        if is_read("rows") && !snapshot.has_exact_rows() {
            rows = snapshot.files(FileDetail::Rows)?.iter().filter_map(|file| file.rows).sum();
        }
        if is_read("bytes") && snapshot.has_log() {
            bytes = snapshot.files(FileDetail::Sizes)?.iter().map(|file| file.bytes).sum();
        }
        Ok(vec![row! {
            format: table.format, location: &*table.location, version: table.version,
            files: snapshot.file_count(), rows: rows, bytes: bytes,
        }])
    },
};

pub const FILES: TableView = TableView {
    name: "files",
    columns: || {
        vec![
            ("path", Text),
            ("bytes", Int8),
            ("rows", Int8),
            ("row_groups", Int4),
            ("modified", Timestamptz),
            ("error", Text),
            ("deleted_rows", Int8),
        ]
    },
    rows: |table, is_read| {
        let detail = if is_read("row_groups") || is_read("modified") {
            FileDetail::Footers
        } else if is_read("rows") || is_read("deleted_rows") {
            FileDetail::Rows
        } else {
            FileDetail::Sizes
        };
        let row = |file: FileSummary| {
            row! {
                path: file.path, bytes: file.bytes, rows: file.rows, deleted_rows: file.deleted_rows,
                row_groups: file.row_groups, modified: file.modified.map(temporal::Timestamptz),
            }
        };
        Ok(table.snapshot.files(detail)?.into_iter().map(row).collect())
    },
};

pub const HISTORY: TableView = TableView {
    name: "history",
    columns: || {
        vec![
            ("version", Int8),
            ("committed", Timestamptz),
            ("operation", Text),
            ("parent", Int8),
            ("is_current", SqlType::Bool),
            ("refs", SqlType::array(Text)),
            ("details", Jsonb),
            ("error", Text),
        ]
    },
    rows: |table, is_read| {
        let detail = if is_read("operation") || is_read("details") { CommitDetail::Notes } else { CommitDetail::Times };
        let row = |commit: Commit| {
            let details = commit.details.and_then(|text| parse_json(&text).ok());
            row! {
                version: commit.version, committed: temporal::Timestamptz(commit.committed),
                operation: commit.operation, parent: commit.parent, is_current: table.version == Some(commit.version),
                refs: commit.names, details: details.map_or(Value::Null, |json| Value::Json(json.into())),
            }
        };
        Ok(table.history(detail)?.into_iter().map(row).collect())
    },
};

impl Visible {
    /// A filter on the names keeps other tables from being loaded.
    pub(super) fn table_view(&self, view: &'static TableView) -> Result<Arc<dyn Table>> {
        let fields = fields(NAMES.into_iter().chain((view.columns)()));
        let tables = self
            .listing()?
            .entries
            .iter()
            .filter(|it| it.listed.kind != RelationKind::View && !self.is_built_in(&it.schema));
        let tables = tables.filter(|it| self.outermost().may_read(&it.schema, &it.listed.name));
        let names: Vec<_> = tables.map(|entry| (entry.schema.clone(), entry.listed.name.clone())).collect();
        let outline: Vec<_> =
            names.iter().map(|(schema, name)| row!(schema_name: &**schema, table_name: name)).collect();
        let outlined = (0..fields.len()).map(|column| column < NAMES.len()).collect();
        let rows = batch(&fields, &outline, |column| column < NAMES.len());
        let table = MemoryTable::new(view.name, fields.clone(), rows);

        let catalog = Visible { describes: true, ..self.outermost() };
        let complete = Arc::new(move |entries: &[u32], columns: &[usize]| {
            let is_read = |name: &str| columns.iter().any(|&column| fields[column].name == name);
            let mut rows = Vec::new();
            for entry in entries.iter().map(|&entry| entry as usize) {
                let (schema, name) = &names[entry];
                let own = catalog.passing().rows_of_table(view, schema, name, &is_read);
                rows.extend(own.into_iter().map(|own| [own, outline[entry].clone()].concat()));
            }
            Ok(batch(&fields, &rows, |column| columns.contains(&column)))
        });
        let runtime = self.runtime.clone();
        Ok(Arc::new(LazyTable { outline: table, outlined, rows_per_entry: ASSUMED_ROWS_PER_TABLE, complete, runtime }))
    }

    /// A table that cannot be read has one row, which says why.
    fn rows_of_table(&self, view: &TableView, schema: &str, name: &str, is_read: IsRead) -> Vec<Row> {
        let rows = self.relation(Some(schema), name).and_then(|found| match found.map(|found| found.body) {
            Some(Body::Table(table)) => {
                veer_exec::scannable(&table).stored().map_or(Ok(Vec::new()), |table| (view.rows)(table, is_read))
            }
            _ => Ok(Vec::new()),
        });
        rows.unwrap_or_else(|error| {
            let cell =
                |(column, _)| (column, if column == "error" { error.message.as_str().cell() } else { Value::Null });
            vec![(view.columns)().into_iter().map(cell).collect()]
        })
    }
}
