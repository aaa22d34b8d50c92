//! Which tables and schemas the names in a folder stand for.

use foldhash::HashSet;

use crate::definitions;
use crate::file_format::{is_named_as_document, text};
use crate::store::Names;
use crate::table_format::is_hidden;

pub const SUFFIX: &str = ".parquet";
/// In a lake, for the tables that Veer has made. Only the catalog names those.
pub const TABLES_FOLDER: &str = "_veer_tables";

/// The table that a file or a folder of this name stands for.
pub fn table_of(name: &str) -> &str {
    name.strip_suffix(SUFFIX).or(text::named_table(name).map(|(table, _)| table)).unwrap_or(name)
}

/// Names come from SQL, so this also keeps a query inside the lake.
pub fn is_table_name(name: &str) -> bool {
    const LONGEST_FILE_NAME: usize = 255;
    let is_plain = !name.starts_with('.') && !name.contains(|c: char| c == '/' || c.is_ascii_control());
    is_plain
        && (1..=LONGEST_FILE_NAME - SUFFIX.len()).contains(&name.len())
        && ![definitions::FOLDER, TABLES_FOLDER].contains(&name)
}

impl Names {
    pub(super) fn tables(&self) -> impl Iterator<Item = &str> {
        let all = self.files.iter().filter(|name| table_of(name) != *name).chain(&self.folders);
        let is_text = |name: &&String| text::named_table(name).is_some();
        let others: HashSet<_> = all.clone().filter(|it| !is_text(it)).map(|it| table_of(it).to_lowercase()).collect();
        // An unquoted name finds `Orders.parquet`, and `orders.csv` must not take its place.
        all.filter(move |name| !is_text(name) || !others.contains(&table_of(name).to_lowercase()))
            .map(|name| table_of(name))
            .filter(|name| is_table_name(name))
    }

    pub(super) fn has_delta_log(&self) -> bool {
        self.folders.iter().any(|name| name == "_delta_log")
    }

    /// Whether they are the parts or partitions of one table.
    pub(super) fn are_one_table(&self) -> bool {
        // `data_2024.parquet` is no part, unless the numbers start at 0.
        let counts_data = self.files.iter().any(|name| name.starts_with("data_0") || name.starts_with("data-0"));
        let starts = &["part-", "part_", "part.", "data_", "data-"][..if counts_data { 5 } else { 3 }];
        let is_part = |name: &String| {
            let number = starts.iter().find_map(|start| name.strip_prefix(start));
            number.is_some_and(|number| number.starts_with(|first: char| first.is_ascii_digit()))
        };
        let files = self.files.iter().filter(|name| !is_hidden(name) && !is_named_as_document(name));
        let folders = self.folders.iter().filter(|name| !is_hidden(name));
        let fits: Vec<_> = files.map(is_part).chain(folders.map(|name| name.contains('='))).collect();
        self.has_delta_log() || !fits.is_empty() && !fits.contains(&false)
    }

    /// Whether they are tables of their own. Partitions, years, and the folders of a table's format are not.
    pub(super) fn are_a_schema(&self) -> bool {
        let is_record =
            |name: &String| ["_delta_log", "metadata", "_spark_metadata", ".hoodie"].contains(&name.as_str());
        let is_table = |name: &String| !is_hidden(name) && !name.contains('=') && name.starts_with(char::is_alphabetic);
        !self.folders.iter().any(is_record) && self.folders.iter().any(is_table)
    }
}
