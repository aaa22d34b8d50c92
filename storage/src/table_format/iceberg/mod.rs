//! Apache Iceberg, versions 1 to 3.
//!
//! A *metadata file* has the schemas and the snapshots. Each snapshot has a *manifest list*, and each *manifest* in that
//! lists either data files or delete files:
//!
//! ```text
//! v3.metadata.json ─► snap-7.avro ─► a-m0.avro  days 1 to 9    data/a.parquet, data/b.parquet    sequence number 1
//!                                 └► b-m0.avro  deletes        data/a-deletes.parquet            sequence number 2
//! ```
//!
//! A query on day 12 reads no manifest of data. Which metadata file is current is known to a catalog, or to a version hint.

mod avro;
mod avro_file;
mod bounds;
mod delete_index;
mod equality;
mod file_source;
mod manifest;
mod manifest_list;
mod metadata;
mod paths;
mod positions;
mod schema;
mod segments;
mod table;

pub use metadata::TableMetadata;
pub use table::{Current, MetadataSource, open};
use veer_expr::Result;

use super::format::{
    LogFormat, TableFormat, TablePlace, before, file_name, folder_of, is_number, not_plain, starts_with_uuid,
};
use super::stored::StoredTable;
use crate::file_format::FileSchema;

pub struct Iceberg;

impl TableFormat for Iceberg {
    fn name(&self) -> &'static str {
        "Iceberg"
    }

    fn record_folder(&self) -> Option<&'static str> {
        Some(file_source::FOLDER)
    }

    fn table_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        // Others call a folder `metadata` too.
        let name = file_name(path);
        let is_proof = file_source::is_metadata_file(name) || name.ends_with("-m0.avro");
        let folder = folder_of(path).strip_suffix('/').filter(|_| is_proof)?;
        if file_name(folder) == file_source::FOLDER {
            return Some(folder_of(folder));
        }
        before(folder, |name| name == file_source::FOLDER)
    }

    fn has_written(&self, name: &str, schema: &FileSchema) -> bool {
        // Only the Java library leaves a note. Others number the fields, and name a file `00000-0-<uuid>.parquet`.
        let is_named_so = matches!(
            name.splitn(3, '-').collect::<Vec<_>>()[..],
            [partition, task, rest] if is_number(partition) && is_number(task) && starts_with_uuid(rest)
        );
        let mut ids = schema.columns.iter().map(|column| column.field_id);
        schema.notes.iter().any(|note| note == "iceberg.schema" || note == "delete-type")
            || ids.clone().any(|id| id == Some(manifest::DELETED_PATH_ID))
            || is_named_so && ids.all(|id| id.is_some())
    }

    fn check_supported(&self, table: &str) -> Result<()> {
        Err(not_plain(self.name(), table))
    }

    fn log_format(&self) -> Option<&dyn LogFormat> {
        Some(self)
    }
}

impl LogFormat for Iceberg {
    fn open(&self, place: &TablePlace) -> Result<StoredTable> {
        file_source::open(place)
    }
}
