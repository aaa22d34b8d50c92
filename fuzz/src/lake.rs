//! What a lake holds: Parquet files, the names of their folders, and stored definitions.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::runtime::Runtime;
use veer_expr::format::to_text;
use veer_expr::{Attribute, Comparison, Environment, Expr, Result, Value};
use veer_storage::definitions::{FOLDER, Object};
use veer_storage::{ColumnCache, Io, Lakes, Location, Locations, Scan, ScanRequest, Snapshot, Tables};

use crate::accepted;

/// A few bytes may rightly hold billions of equal rows.
const MAX_ROWS: usize = 20_000;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn read_file(input: &[u8]) {
    with_lake([("t.parquet".to_owned(), input)], read_table);
}

/// Each line is the folder of one file of a table.
pub fn read_partitions(input: &[u8]) {
    let (file, text) = (include_bytes!("../inputs/parquet/tc.parquet"), String::from_utf8_lossy(input));
    let folders = text.lines().take(4).filter(|folder| !folder.split('/').any(|part| part == ".."));
    with_lake(folders.map(|folder| (format!("t/{folder}/part.parquet"), &file[..])), read_table);
}

/// A zero byte separates the changes.
pub fn read_definitions(input: &[u8]) {
    let changes = (1..5).zip(input.split(|&byte| byte == 0));
    with_lake(changes.map(|(number, change)| (format!("{FOLDER}/{number:010}.json"), change)), |lakes| {
        for (_, entry) in lakes.definitions.current()?.entries() {
            match &entry.object {
                Some(Object::View { query, .. }) => crate::sql::plan(query.as_bytes()),
                Some(Object::ExternalTable { location, .. }) => drop(accepted(lakes.locate(location, |_, _| true))),
                _ => {}
            }
        }
        Ok(())
    });
}

/// A file that the file system refuses is left out.
fn with_lake<'a>(files: impl IntoIterator<Item = (String, &'a [u8])>, read: impl FnOnce(&Lakes) -> Result<()>) {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        let _ = fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).and_then(|()| fs::write(path, bytes));
    }
    let first = Location { address: folder.path().display().to_string(), ..Location::default() };
    let io = Io::new(RUNTIME.handle().clone(), Duration::ZERO, 0, std::env::temp_dir());
    accepted(Lakes::open(&Locations { first, ..Locations::default() }, io).and_then(|lakes| read(&lakes)));
}

/// All rows, then those that equal the last in one column, without the column cache and with it.
fn read_table(lakes: &Lakes) -> Result<()> {
    let Some(table) = lakes.first().table("t")?.map(|table| table.snapshot) else { return Ok(()) };
    let output: Vec<_> = table.columns().iter().map(|field| Attribute::new(&field.name, field.ty.clone())).collect();
    let mut request =
        ScanRequest { columns: output.iter().cloned().enumerate().collect(), output, ..Default::default() };
    let last = scan(&table, request.clone())?;
    if let Some(column) = (table.rows() as usize).checked_rem(last.len()) {
        table.statistics(column);
        accepted(table.sample(column));
        let attribute = &request.output[column];
        let wanted = Expr::literal(last[column].clone(), attribute.ty().clone());
        request.filters.push(Expr::from(attribute).compare(Comparison::Le, wanted));
    }
    let cache = Arc::new(ColumnCache::new(1 << 24));
    [None, Some(cache.clone()), Some(cache)]
        .into_iter()
        .try_for_each(|cache| scan(&table, ScanRequest { cache, ..request.clone() }).map(drop))
}

/// Writes some values as text, and gives the last row.
fn scan(table: &Arc<Snapshot>, request: ScanRequest) -> Result<Vec<Value>> {
    let (scan, env, mut last, mut rows) =
        (RUNTIME.block_on(Scan::new(table.clone(), request))?, Environment::default(), Vec::new(), 0);
    while let Some(mut morsel) = RUNTIME.block_on(scan.next_morsel())? {
        while let Some(batch) = morsel.next_batch()? {
            for row in (0..batch.rows).step_by(batch.rows / 8 + 1) {
                last = batch.columns.iter().map(|column| column.get(row)).collect();
                let values = last.iter().zip(table.columns()).filter(|(value, _)| !value.is_null());
                values.for_each(|(value, field)| drop(to_text(value, &field.ty, &env)));
            }
            rows += batch.rows.max(100);
            if rows > MAX_ROWS {
                return Ok(last);
            }
        }
    }
    Ok(last)
}
