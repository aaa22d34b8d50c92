//! Table formats: which of the files in a folder are a table's rows.
//!
//! In a plain folder all are, but for those with hidden names. Other formats keep a record of the live files. Veer
//! follows that record or refuses the table, and never reads such a folder as a plain one. Where the record is a *log*,
//! as in Delta and Iceberg, it also gives the table's columns, its deleted rows and its earlier versions.

mod batches;
mod databricks;
mod deletion_vector;
pub mod delta;
mod format;
pub mod iceberg;
mod stored;
mod streaming_sink;
mod unsupported;
mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use object_store::ObjectMeta;
use veer_expr::{Error, Result};

use crate::data_file::DataFile;
use crate::store::{Links, Listing, Store, Walk};
pub use format::{LogFormat, TablePlace, file_name};
use format::{Records, TableFormat, refusal};
pub use stored::{Commit, CommitDetail, StoredTable};

/// The first that a folder shows signs of counts.
const FORMATS: [&dyn TableFormat; 8] = [
    &delta::Delta,
    &iceberg::Iceberg,
    &unsupported::HUDI,
    &unsupported::PAIMON,
    &unsupported::DUCKLAKE,
    &unsupported::HIVE_ACID,
    &streaming_sink::StreamingSink,
    &databricks::CommitMarkers,
];

/// The format that `STORED AS` names.
pub fn log_format(name: &str) -> Result<&'static dyn LogFormat> {
    let format = FORMATS.into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
    format
        .and_then(|format| format.log_format())
        .ok_or_else(|| Error::unsupported(format!("STORED AS {}", name.to_uppercase())))
}

/// The format of the log that the first of `folders` to have one has, with that folder. Blocks.
pub fn find_log<'a>(store: &Store, folders: &[&'a str]) -> Result<Option<(&'a str, &'static dyn LogFormat)>> {
    let mut places = Vec::new();
    for &folder in folders {
        for format in FORMATS.into_iter().filter(|format| format.log_format().is_some()) {
            places.extend(format.record_folder().map(|record| (folder, format!("{folder}/{record}"), format)));
        }
    }
    let records: Vec<_> = places.iter().map(|(_, record, _)| record.clone()).collect();
    let (_, first_names) = store.list(&[], Walk { links: Links::Follow, is_wanted }, &records)?;
    let found = places.iter().zip(first_names).find(|((folder, record, format), names)| {
        let is_own = |table: &str| table.strip_suffix('/') == Some(folder);
        names.iter().any(|name| format.table_folder(&format!("{record}/{name}")).is_some_and(is_own))
    });
    Ok(found.and_then(|((folder, _, format), _)| Some((*folder, format.log_format()?))))
}

/// Whether writers use the name for what is not data, or not yet.
pub fn is_hidden(name: &str) -> bool {
    // Hadoop copies to `a._COPYING_`, and `object_store` uploads to `a.parquet#1`.
    let is_upload = |(start, number): (&str, &str)| start.contains('.') && format::is_number(number);
    // Hive works in `_tmp.day=1` or `-tmp.day=1`.
    let is_partition = name.split_once('=').is_some_and(|(key, _)| !key.contains('.'));
    name.starts_with('.')
        || name.starts_with("-tmp.")
        || name.starts_with('_') && !is_partition
        || name.ends_with("._COPYING_")
        || name.rsplit_once('#').is_some_and(is_upload) && !name.contains('=')
}

fn is_wanted(name: &str) -> bool {
    !is_hidden(name) || FORMATS.iter().any(|format| format.is_record(name))
}

/// Lists `paths`, which lie in one folder, in the order of names. If that folder is or lies in a table of some format,
/// each listing that found something also has the format's record.
pub fn list(store: &Store, paths: &[&str], links: Links) -> Result<Vec<Listing>> {
    let walk = Walk { links, is_wanted };
    let mut places = Vec::new();
    for folder in folders_above(store, paths[0]) {
        for format in FORMATS {
            places.extend(format.record_folder().map(|record| (format!("{folder}{record}"), format)));
        }
    }
    let folders: Vec<_> = places.iter().map(|(folder, _)| folder.clone()).collect();
    let (mut listings, first_names) = store.list(paths, walk, &folders)?;
    for ((record, format), names) in places.iter().zip(first_names) {
        if !names.iter().any(|name| format.table_folder(&format!("{record}/{name}")).is_some()) {
            continue;
        }
        for listing in listings.iter_mut().filter(|listing| listing.file.is_some() || !listing.below.is_empty()) {
            // One file can be read by its name, whatever it belongs to.
            if listing.file.is_some() && links == Links::Report {
                continue;
            }
            listing.below.extend(listing.file.take());
            if record.contains("../") {
                return Err(refusal(&format!("a part of a {} table, in \"{}\"", format.name(), paths[0])));
            }
            let table = record.rsplit_once('/').map_or(store.address(), |(table, _)| table);
            format.check_supported(table)?;
            listing.below.extend(store.list(&[record], walk, &[])?.0.remove(0).below);
        }
    }
    for listing in &mut listings {
        listing.below.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        listing.below.dedup_by(|a, b| a.location == b.location);
    }
    Ok(listings)
}

/// Those that may be the top of a table that holds `path`, each with its last slash. A lake or a symbolic link may
/// start at a partition, and then one of them lies outside the lake.
fn folders_above(store: &Store, path: &str) -> Vec<String> {
    let mut folders = vec![String::new()];
    folders.extend(path.match_indices('/').map(|(end, _)| path[..=end].to_owned()));
    let first = path.split('/').next().unwrap_or_default();
    for start in BTreeSet::from(["", first]) {
        let real = store.real_address(start);
        let partitions = real.rsplit('/').take_while(|name| name.contains('=')).count();
        if partitions > 0 && (start.is_empty() || !start.contains('=')) {
            folders.push(format!("{start}/{}", "../".repeat(partitions)).trim_start_matches('/').to_owned());
        }
    }
    folders
}

/// Removes from `files` those that a record in `listed` shows to be dead. All that lies below `scope` is listed.
/// A record counts if `is_read` takes the folder of its table.
pub fn keep_live(
    store: &Arc<Store>,
    scope: &str,
    listed: &[ObjectMeta],
    is_read: impl Fn(&str) -> bool,
    files: &mut Vec<&ObjectMeta>,
) -> Result<()> {
    for format in FORMATS {
        let mut tables: BTreeSet<_> =
            listed.iter().filter_map(|it| format.table_folder(it.location.as_ref())).collect();
        tables.retain(|folder| is_read(folder));
        let Some(first) = tables.first() else { continue };
        format.check_supported(first.strip_suffix('/').unwrap_or(store.address()))?;
        format.keep_live(&Records { store, tables: &tables, scope, listed }, files)?;
    }
    Ok(())
}

/// Refuses a file whose footer shows that a record somewhere else says whether it is live.
pub fn check_stands_alone(file: &DataFile) -> Result<()> {
    let path = file.object.location.as_ref();
    match FORMATS.iter().find(|format| format.has_written(file_name(path), &file.schema)) {
        Some(format) => Err(refusal(&format!("the {} data file \"{path}\" without its table", format.name()))),
        None => Ok(()),
    }
}
