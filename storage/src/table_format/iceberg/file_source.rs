//! Finds the current metadata of a table that no catalog is asked about.
//!
//! A writer makes a metadata file first and commits it afterwards, so the newest one may never have been committed. The
//! exception is Hadoop's catalog, where the name `v8.metadata.json` is the commit, and the version hint may lag behind.

use std::io::Read;
use std::sync::Arc;

use futures::future::{try_join, try_join_all};
use object_store::ObjectMeta;
use veer_expr::functions::quote_literal;
use veer_expr::{Error, Result, error};

use super::metadata::TableMetadata;
use super::table::{self, Current, MetadataSource};
use crate::error::corrupt;
use crate::file::{NamedFile, Reach, canonical};
use crate::table_format::format::{TablePlace, file_name, folder_of, is_number};
use crate::table_format::stored::StoredTable;

pub const FOLDER: &str = "metadata";
const HINT: &str = "version-hint.text";
/// The last is that of early versions.
const SUFFIXES: [&str; 3] = [".gz.metadata.json", ".metadata.json", ".metadata.json.gz"];
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const MOST_METADATA_BYTES: u64 = 1 << 30;

pub fn is_metadata_file(name: &str) -> bool {
    SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

struct MetadataFolder {
    place: TablePlace,
    /// The path of the metadata file, if the table was named by one.
    fixed: Option<String>,
}

pub fn open(place: &TablePlace) -> Result<StoredTable> {
    let given = &place.reach.folder;
    let mut source = MetadataFolder { place: place.clone(), fixed: None };
    if given.ends_with(".json") || given.ends_with(".json.gz") {
        let folder = folder_of(given).trim_end_matches('/');
        let table = if file_name(folder) == FOLDER { folder_of(folder).trim_end_matches('/') } else { folder };
        (source.place.reach, source.fixed) = (place.reach.of_folder(table), Some(given.clone()));
    }
    let none = || error!(UNDEFINED_FILE, "\"{given}\" is no Iceberg table: there is no such metadata");
    table::open(&place.name, Arc::new(source))?.ok_or_else(none)
}

impl MetadataSource for MetadataFolder {
    fn current(&self, known: Option<&Current>) -> Result<Option<Current>> {
        let reach = &self.place.reach;
        reach.home.io.runtime.block_on(async {
            let Some(file) = self.current_file(known).await? else { return Ok(None) };
            let id = format!("{} {:?} {}", file_name(file.location.as_ref()), file.e_tag, file.last_modified);
            if let Some(known) = known.filter(|known| known.id == id) {
                return Ok(Some(known.clone()));
            }
            let metadata = Arc::new(NamedFile::listed(reach, &file).parsed(parse).await?);
            Ok(Some(Current { id, reach: self.reach_of(&file, &metadata)?, metadata }))
        })
    }
}

impl MetadataFolder {
    async fn current_file(&self, known: Option<&Current>) -> Result<Option<ObjectMeta>> {
        let reach = &self.place.reach;
        if let Some(path) = &self.fixed {
            reach.check_links(&reach.home, path)?;
            return self.find(path.clone()).await;
        }
        reach.check_links(&reach.home, &reach.path_of(FOLDER))?;
        let hint = NamedFile::new(reach, &format!("{FOLDER}/{HINT}"), None)?;
        let Some(bytes) = hint.read_if_present().await? else {
            // Hadoop's catalog removes the hint for a moment at each commit.
            let numbered = known.and_then(|known| known.id.strip_prefix('v')?.split('.').next()?.parse().ok());
            let continued = if let Some(version) = numbered { self.numbered(version).await? } else { None };
            return if continued.is_some() { Ok(continued) } else { self.newest().await };
        };
        let text = String::from_utf8_lossy(&bytes);
        let found = match text.trim_start_matches('\u{feff}').trim() {
            digits if let (true, Ok(version)) = (is_number(digits), digits.parse()) => self.numbered(version).await?,
            // DuckDB and others write the file's name.
            name if name.is_empty() || name.contains('/') => None,
            name if is_metadata_file(name) => self.find(reach.path_of(&format!("{FOLDER}/{name}"))).await?,
            stem => self.named(stem, &SUFFIXES).await?,
        };
        found.map(Some).ok_or_else(|| {
            // A writer may be replacing it.
            reach.home.outdate();
            hint.in_file(&corrupt(format!(
                "it names no metadata file: \"{:.100}\"",
                text.trim().escape_debug().to_string()
            )))
        })
    }

    async fn numbered(&self, mut version: u64) -> Result<Option<ObjectMeta>> {
        let usual = async |version: u64| self.named(&format!("v{version}"), &SUFFIXES[..2]).await;
        let (mut found, mut next) = try_join(usual(version), usual(version.saturating_add(1))).await?;
        while let Some(later) = version.checked_add(1).filter(|_| next.is_some()) {
            (version, found) = (later, next);
            next = usual(version.saturating_add(1)).await?;
        }
        if found.is_some() {
            return Ok(found);
        }
        // Some tools write the number that a catalog's file starts with.
        let mut files = self.metadata_files().await?;
        files.retain(|file| version_of(file) == Some(version));
        Ok(if files.len() == 1 { files.pop() } else { None })
    }

    async fn named(&self, stem: &str, suffixes: &[&str]) -> Result<Option<ObjectMeta>> {
        let paths = suffixes.iter().map(|suffix| self.place.reach.path_of(&format!("{FOLDER}/{stem}{suffix}")));
        Ok(try_join_all(paths.map(|path| self.find(path))).await?.into_iter().flatten().next())
    }

    async fn find(&self, path: String) -> Result<Option<ObjectMeta>> {
        let Ok(path) = object_store::path::Path::parse(path) else { return Ok(None) };
        self.place.reach.home.find(&path).await
    }

    async fn metadata_files(&self) -> Result<Vec<ObjectMeta>> {
        let reach = &self.place.reach;
        let mut files = reach.home.files_after(&reach.path_of(FOLDER), "").await?;
        files.retain(|file| {
            file.location.filename().is_some_and(|name| is_metadata_file(name) && !name.starts_with('.'))
        });
        Ok(files)
    }

    async fn newest(&self) -> Result<Option<ObjectMeta>> {
        let files = self.metadata_files().await?;
        match files.into_iter().max_by_key(|file| (version_of(file), file.last_modified)) {
            Some(newest) if !self.place.takes_newest_metadata => Err(self.uncertain(&newest)),
            newest => Ok(newest),
        }
    }

    fn uncertain(&self, newest: &ObjectMeta) -> Error {
        let TablePlace { name, written_name, reach, .. } = &self.place;
        let location = quote_literal(&format!("{}/{}", reach.home.address(), newest.location));
        let statement = format!("CREATE EXTERNAL TABLE {written_name} STORED AS ICEBERG LOCATION {location}");
        error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "the Iceberg table \"{name}\" has no version hint, so its current metadata is unknown")
            .with_detail("The newest metadata file may never have been committed. Mount the table's catalog, or give the lake the option newest_metadata.")
            .with_hint(format!("To read the newest as it is now, run: {statement}"))
    }

    /// A table whose metadata lies in its own `metadata/` is read from there, wherever it was written.
    fn reach_of(&self, file: &ObjectMeta, metadata: &TableMetadata) -> Result<Arc<Reach>> {
        let reach = &self.place.reach;
        let folder = folder_of(file.location.as_ref()).trim_end_matches('/');
        let own = canonical(&format!("{}/{FOLDER}", metadata.location));
        let is_apart = metadata.property("write.metadata.path").is_some_and(|path| canonical(path) != own);
        if self.fixed.is_some() && (is_apart || file_name(folder) != FOLDER) {
            return reach.of_address(&metadata.location);
        }
        Ok(reach.clone())
    }
}

/// Of `v12.metadata.json` or `00012-<uuid>.metadata.json`.
fn version_of(file: &ObjectMeta) -> Option<u64> {
    let name = file.location.filename()?;
    name.strip_prefix('v').unwrap_or(name).split(['-', '.']).next()?.parse().ok()
}

fn parse(bytes: &[u8]) -> Result<TableMetadata> {
    if !bytes.starts_with(GZIP_MAGIC) {
        return TableMetadata::parse(bytes);
    }
    let mut json = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).take(MOST_METADATA_BYTES).read_to_end(&mut json).map_err(corrupt)?;
    if json.len() as u64 == MOST_METADATA_BYTES {
        return Err(error!(PROGRAM_LIMIT_EXCEEDED, "it holds more than {} MiB", MOST_METADATA_BYTES >> 20));
    }
    TableMetadata::parse(&json)
}
