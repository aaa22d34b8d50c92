//! What a table format must tell.

use std::collections::BTreeSet;
use std::sync::Arc;

use object_store::ObjectMeta;
use veer_expr::{Error, Result};

use super::stored::StoredTable;
use crate::file::Reach;
use crate::file_format::FileSchema;
use crate::store::Store;

pub trait TableFormat: Sync {
    fn name(&self) -> &'static str;

    /// The folder, at a table's top, that holds its record. It is looked for above any path that is read.
    fn record_folder(&self) -> Option<&'static str> {
        None
    }

    /// Whether a hidden name must be listed all the same.
    fn is_record(&self, name: &str) -> bool {
        self.record_folder() == Some(name)
    }

    /// If `path` gives the format away, the folder of its table: empty, or with its last slash.
    fn table_folder<'a>(&self, path: &'a str) -> Option<&'a str>;

    /// Whether a data file gives the format away by itself.
    fn has_written(&self, _name: &str, _schema: &FileSchema) -> bool {
        false
    }

    /// Fails unless the files of the table in this folder can be read as plain ones, given [`TableFormat::keep_live`].
    fn check_supported(&self, _table: &str) -> Result<()> {
        Ok(())
    }

    /// Removes the dead ones from `files`, which may also hold files of other tables.
    fn keep_live(&self, records: &Records, _files: &mut Vec<&ObjectMeta>) -> Result<()> {
        self.check_supported(records.scope)
    }

    /// For a format whose record gives a table's columns and names its files, so that its folder is never listed.
    fn log_format(&self) -> Option<&dyn LogFormat> {
        None
    }
}

pub trait LogFormat: Sync {
    /// Blocks.
    fn open(&self, place: &TablePlace) -> Result<StoredTable>;
}

/// Where a table with a log is said to be.
#[derive(Clone)]
pub struct TablePlace {
    pub name: String,
    /// The same, as a statement would write it.
    pub written_name: String,
    /// Its folder may also be a file, which the format then makes sense of.
    pub reach: Arc<Reach>,
    pub takes_newest_metadata: bool,
}

/// The tables of one format that a listing has met.
pub struct Records<'a> {
    pub store: &'a Arc<Store>,
    /// As [`TableFormat::table_folder`] gives them.
    pub tables: &'a BTreeSet<&'a str>,
    /// All that lies below this path is listed.
    pub scope: &'a str,
    /// In the order of paths.
    pub listed: &'a [ObjectMeta],
}

impl<'a> Records<'a> {
    /// What is listed below a folder, which is empty or has its last slash.
    pub fn below(&self, folder: &str) -> &'a [ObjectMeta] {
        let rest = &self.listed[self.listed.partition_point(|object| object.location.as_ref() < folder)..];
        &rest[..rest.partition_point(|object| object.location.as_ref().starts_with(folder))]
    }
}

pub fn refusal(what: &str) -> Error {
    let detail = "Its files may hold deleted rows, so they cannot be read as plain Parquet.";
    Error::unsupported(format!("reading {what}")).with_detail(detail)
}

/// For a table with a log that is met among other files, or in part.
pub fn not_plain(format: &str, table: &str) -> Error {
    let keyword = format.to_uppercase();
    refusal(&format!("the {format} table \"{table}\" as plain Parquet"))
        .with_hint(format!("Query it by its name, or give it one with CREATE EXTERNAL TABLE … STORED AS {keyword}."))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// With its last slash.
pub fn folder_of(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

/// What comes before the first name in `path` that `is_mark` takes.
pub fn before(path: &str, is_mark: impl Fn(&str) -> bool) -> Option<&str> {
    let mut start = 0;
    for name in path.split('/') {
        if is_mark(name) {
            return Some(&path[..start]);
        }
        start += name.len() + 1;
    }
    None
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn starts_with_uuid(text: &str) -> bool {
    let fits = |(position, byte): (usize, &u8)| match position {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.as_bytes().get(..36).is_some_and(|start| start.iter().enumerate().all(fits))
}
