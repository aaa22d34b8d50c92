//! The formats that Veer knows only well enough to refuse them by name.

use veer_expr::Result;

use super::format::{TableFormat, before, file_name, folder_of, is_number, refusal, starts_with_uuid};
use crate::file_format::FileSchema;

pub struct Unsupported {
    name: &'static str,
    record_folder: Option<&'static str>,
    /// How the names of its hidden files start.
    markers: &'static [&'static str],
    table_folder: fn(&str) -> Option<&str>,
    has_written: fn(&str, &FileSchema) -> bool,
}

pub const HUDI: Unsupported = Unsupported {
    name: "Hudi",
    record_folder: Some(".hoodie"),
    markers: &[".hoodie_partition_metadata"],
    table_folder: |path| before(path, |name| name == ".hoodie" || name.starts_with(".hoodie_partition_metadata")),
    has_written: |_, schema| schema.notes.iter().any(|note| note == "hoodie_min_record_key"),
};

pub const PAIMON: Unsupported = Unsupported {
    name: "Paimon",
    record_folder: None,
    markers: &[],
    table_folder: |path| {
        let (folder, name) = (folder_of(path).strip_suffix('/')?, file_name(path));
        let is_numbered = |name: &str, start: &str| name.strip_prefix(start).is_some_and(is_number);
        let is_proof = match file_name(folder) {
            "snapshot" => is_numbered(name, "snapshot-"),
            "schema" => is_numbered(name, "schema-"),
            other => is_numbered(other, "bucket-") && name.strip_prefix("data-").is_some_and(starts_with_uuid),
        };
        is_proof.then(|| folder_of(folder))
    },
    has_written: |_, _| false,
};

pub const DUCKLAKE: Unsupported = Unsupported {
    name: "DuckLake",
    record_folder: None,
    markers: &[],
    table_folder: |path| {
        file_name(path).strip_prefix("ducklake-").is_some_and(starts_with_uuid).then(|| folder_of(path))
    },
    has_written: |_, _| false,
};

pub const HIVE_ACID: Unsupported = Unsupported {
    name: "Hive ACID",
    record_folder: None,
    markers: &["_orc_acid_version", "_metadata_acid"],
    table_folder: |path| {
        let is_marked = HIVE_ACID.markers.contains(&file_name(path));
        before(folder_of(path), is_acid_folder).or(is_marked.then(|| folder_of(path)))
    },
    has_written: |_, _| false,
};

/// Such as `base_0000005` or `delta_0000006_0000006_0000`. Hive writes the id with seven digits, unlike a date.
fn is_acid_folder(name: &str) -> bool {
    let numbers = ["base_", "delta_", "delete_delta_"].iter().find_map(|start| name.strip_prefix(start));
    numbers.and_then(|numbers| numbers.split('_').next()).is_some_and(|id| id.len() == 7 && is_number(id))
}

impl TableFormat for Unsupported {
    fn name(&self) -> &'static str {
        self.name
    }

    fn record_folder(&self) -> Option<&'static str> {
        self.record_folder
    }

    fn is_record(&self, name: &str) -> bool {
        self.record_folder == Some(name) || self.markers.iter().any(|marker| name.starts_with(marker))
    }

    fn table_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        (self.table_folder)(path)
    }

    fn has_written(&self, name: &str, schema: &FileSchema) -> bool {
        (self.has_written)(name, schema)
    }

    fn check_supported(&self, table: &str) -> Result<()> {
        Err(refusal(&format!("the {} table \"{table}\"", self.name)))
    }
}
