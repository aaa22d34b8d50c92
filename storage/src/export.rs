//! Files that are written into a lake and belong to no table's log. They are made under a hidden name, and then take their own.

use std::fs::Permissions;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::fs::{CWD, RenameFlags};
use tempfile::NamedTempFile;
use uuid::Uuid;
use veer_expr::format::to_text;
use veer_expr::{Error, Field, Result, SqlType, Value, bail, error};

use crate::error::corrupt;
use crate::file_format::encode::{CREATED_BY, FileLayout};
use crate::lakes::Lakes;
use crate::new_files::{NewFile, NewFiles, Provisional};
use crate::store::{Links, Place, Store, Walk, write_error};
use crate::table_format::{self, file_name, is_hidden};
use crate::types::text::UTC;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// The end of a footer, with the name of its writer.
const TAIL_BYTES: u64 = 64 << 10;
const CONCURRENT_COPIES: usize = 16;

fn exists_already(path: impl std::fmt::Display) -> Error {
    error!(DUPLICATE_FILE, "\"{path}\" exists already").with_hint("Name another, or ask to overwrite it.")
}

/// Every reader would take it for compressed.
fn check_suffix(path: &str) -> Result<()> {
    match path.to_ascii_lowercase().rsplit_once('.') {
        Some((_, suffix @ ("gz" | "gzip" | "zst" | "zstd"))) => {
            Err(Error::unsupported(format!("exporting a .{suffix} file")).with_hint("Parquet is compressed within."))
        }
        _ => Ok(()),
    }
}

/// A local file that appears whole or not at all.
pub struct StagedFile {
    file: NamedTempFile,
    path: PathBuf,
    overwrites: bool,
}

impl StagedFile {
    pub fn new(path: PathBuf, overwrites: bool) -> Result<StagedFile> {
        check_suffix(&path.to_string_lossy())?;
        if !overwrites && path.symlink_metadata().is_ok() {
            return Err(exists_already(path.display()));
        }
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let file =
            tempfile::Builder::new().prefix(".veer-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        Ok(StagedFile { file: file.map_err(|cause| write_error(path.display(), &cause))?, path, overwrites })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|cause| write_error(self.path.display(), &cause))
    }

    pub fn finish(self) -> Result<()> {
        let StagedFile { file, path, overwrites } = self;
        let outcome = file.as_file().sync_all().and_then(|()| {
            if overwrites { file.persist(&path) } else { file.persist_noclobber(&path) }.map_err(|failed| failed.error)
        });
        outcome.map(drop).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => exists_already(path.display()),
            _ => write_error(path.display(), &cause),
        })
    }
}

/// A place in a lake that may be written. Its calls block.
pub struct Export {
    store: Arc<Store>,
    path: Path,
    overwrites: bool,
    /// Beside it, for a folder's files.
    staging: Arc<Provisional>,
}

impl Lakes {
    /// `None` if the lake may not be written.
    pub fn export(&self, written: &str, overwrites: bool) -> Result<Option<Export>> {
        let (lake, pattern) = self.locate(written, |_, _| true)?;
        let (store, path) = (lake.store().clone(), pattern.to_string());
        if !store.is_writable {
            return Ok(None);
        } else if path.is_empty() || pattern.has_wildcard() || path.split('/').any(is_hidden) {
            bail!(INVALID_NAME, "\"{written}\" must name one file or folder in a lake, and no hidden one");
        }
        check_suffix(&path)?;
        let above: Vec<_> = path.match_indices('/').map(|(end, _)| &path[..end]).collect();
        if let Some((table, _)) = table_format::find_log(&store, &above)? {
            bail!(WRONG_OBJECT_TYPE, "\"{written}\" lies within \"{table}\", whose log says which files it has");
        }
        let folder = &path[..path.len() - file_name(&path).len()];
        let staging = Path::parse(format!("{folder}.veer-{}", Uuid::new_v4().simple())).map_err(corrupt)?;
        let (staging, path) = (Provisional::folder(&store, staging), Path::parse(&path).map_err(corrupt)?);
        let export = Export { store, path, overwrites, staging };
        export.replaced_files().map(|_| Some(export))
    }
}

impl Export {
    /// Fails unless what lies there may go. Of Parquet, only what Veer has exported does.
    fn replaced_files(&self) -> Result<Vec<ObjectMeta>> {
        let walk = Walk { links: Links::Report, is_wanted: |_| true };
        let listing = self.store.list(&[self.path.as_ref()], walk, &[])?.0.remove(0);
        if let Some(link) = listing.links.first() {
            bail!(
                INSUFFICIENT_PRIVILEGE,
                "permission denied for path \"{}\": \"{link}\" is a symbolic link",
                self.path
            );
        }
        let is_file = listing.file.is_some();
        let files: Vec<_> =
            if is_file { listing.file.into_iter().collect() } else { self.store.files_below(self.path.as_ref())? };
        if !self.overwrites && !files.is_empty() {
            return Err(exists_already(&self.path));
        }
        let objects = self.store.objects()?;
        for file in &files {
            let tail = objects.get_range(&file.location, file.size.saturating_sub(TAIL_BYTES)..file.size);
            let tail = if file.size == 0 { Ok(Default::default()) } else { self.store.io.runtime.block_on(tail) };
            let tail = tail.map_err(|cause| self.store.failure(&cause))?;
            let is_own = if tail.ends_with(b"PAR1") {
                memchr::memmem::find(&tail, CREATED_BY.as_bytes()).is_some()
            } else {
                is_file
            };
            if !is_own {
                bail!(DUPLICATE_FILE, "\"{}\" cannot be overwritten, since Veer has not exported it", file.location);
            }
        }
        Ok(files)
    }

    fn local(&self, path: &Path) -> Option<PathBuf> {
        if let Place::Folder(folder) = &self.store.place { Some(folder.root.join(path.as_ref())) } else { None }
    }

    pub fn file(&self) -> Result<StagedFile> {
        let Some(path) = self.local(&self.path) else {
            return StagedFile::new(self.store.io.spill_dir().join(Uuid::new_v4().to_string()), false);
        };
        path.parent()
            .into_iter()
            .try_for_each(std::fs::create_dir_all)
            .map_err(|cause| write_error(&self.path, &cause))?;
        StagedFile::new(path, self.overwrites)
    }

    pub fn finish_file(&self, staged: StagedFile) -> Result<()> {
        if self.store.bucket().is_none() {
            staged.finish()?;
        } else if self.replaced_files()?.iter().any(|file| file.location != self.path) {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is a folder", self.path);
        } else {
            self.store.io.runtime.block_on(self.store.upload(&self.path, staged.file.into_file()))?;
        }
        self.store.outdate();
        Ok(())
    }

    /// For a folder with Hive's partitions.
    pub fn files(&self, fields: &[Field], partition_columns: Vec<usize>, codec: &str) -> Result<Arc<NewFiles>> {
        let stored = fields.iter().enumerate().filter(|(column, _)| !partition_columns.contains(column));
        let layout = FileLayout::of_export(&Vec::from_iter(stored.map(|(_, field)| field.clone())), codec)?;
        let keys: Vec<_> = partition_columns.iter().map(|&column| fields[column].clone()).collect();
        let folder = |(value, Field { name, ty }): (&Value, &Field)| {
            let text = match (value, ty) {
                (Value::Null, _) => "__HIVE_DEFAULT_PARTITION__".to_owned(),
                (Value::Bool(value), SqlType::Bool) => value.to_string(),
                _ => to_text(value, ty, &UTC),
            };
            // A name with a dot before its `=` would count as hidden.
            let name = utf8_percent_encode(name, ESCAPED).to_string().replace('.', "%2E");
            format!("{name}={}/", utf8_percent_encode(&text, ESCAPED))
        };
        let namer = Box::new(move |values: &[Value]| Ok(values.iter().zip(&keys).map(folder).collect()));
        let (folder, staging) = (format!("{}/", self.staging.path()), Some(self.staging.clone()));
        Ok(NewFiles::new(&self.store, folder, layout, (partition_columns, namer), staging))
    }

    pub fn finish_folder(&self, files: &[NewFile]) -> Result<()> {
        let replaced = self.replaced_files()?;
        match self.local(self.staging.path()).zip(self.local(&self.path)) {
            Some((staging, path)) => {
                Provisional::sync_all(&Vec::from_iter(files.iter().map(|file| &*file.handle)))?;
                let moved = std::fs::create_dir_all(&staging).and_then(|()| match path.exists() {
                    true => Ok(rustix::fs::renameat_with(CWD, &staging, CWD, &path, RenameFlags::EXCHANGE)?),
                    false => std::fs::rename(&staging, &path),
                });
                moved.map_err(|cause| write_error(&self.path, &cause))?;
                // What was replaced now lies there. A folder goes with its handle.
                if staging.is_file() {
                    std::fs::remove_file(&staging).map_err(|cause| write_error(&self.path, &cause))?;
                }
            }
            None => self.store.io.runtime.block_on(async {
                self.copy_all(files).await?.iter().for_each(|copy| copy.keep(true));
                self.store.delete(replaced.into_iter().map(|file| file.location).collect()).await
            })?,
        }
        self.store.outdate();
        Ok(())
    }

    /// A bucket cannot rename.
    async fn copy_all(&self, files: &[NewFile]) -> Result<Vec<Arc<Provisional>>> {
        let objects = self.store.objects()?;
        let copy = async |file: &NewFile| {
            let copy =
                Provisional::file(&self.store, Path::parse(format!("{}/{}", self.path, file.name)).map_err(corrupt)?);
            let copied = objects.copy(file.handle.path(), copy.path()).await;
            copied.map_err(|cause| self.store.write_failure(copy.path(), &self.store.failure(&cause))).map(|()| copy)
        };
        stream::iter(files).map(copy).buffer_unordered(CONCURRENT_COPIES).try_collect().await
    }
}
