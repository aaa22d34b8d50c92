//! Finds the files that a table's name or a pattern stands for.

use std::sync::Arc;

use object_store::ObjectMeta;
use veer_expr::{Error, Result, SqlState, bail, error};

use super::formats::FileKind;
use super::names::{SUFFIX, table_of};
use super::parts;
use super::pattern::Pattern;
use crate::data_file::{DataFile, describe};
use crate::file_format::is_named_as_document;
use crate::store::{Links, Listing, Names, Store, Walk};
use crate::table_format::{self, file_name, is_hidden};

#[derive(Clone)]
pub enum Selection {
    /// By its path without any suffix.
    Table(String),
    /// A file, or the top of the lake.
    Path(String),
    Pattern(Pattern, FileKind),
}

/// While it stays the same, so do the files.
#[derive(PartialEq)]
pub struct Listed {
    path: String,
    listing: Listing,
}

impl Selection {
    /// How many folders at the start of each path are not partitions.
    pub fn own_folders(&self) -> usize {
        if let Selection::Table(path) = self { path.split('/').count() } else { 0 }
    }

    /// Within the lake.
    pub fn location(&self, listed: &Listed) -> String {
        match self {
            Selection::Table(_) | Selection::Path(_) => listed.path.clone(),
            Selection::Pattern(pattern, _) => pattern.to_string(),
        }
    }

    pub fn list(&self, store: &Arc<Store>) -> Result<Listed> {
        match self {
            Selection::Table(name) => list_table(store, name),
            Selection::Path(path) => list_path(store, path.clone()),
            Selection::Pattern(pattern, _) => {
                Ok(Listed { path: pattern.fixed().to_owned(), listing: pattern.list(store)? })
            }
        }
    }

    /// The live data files, in the order of their paths. Those of `known` serve if they are unchanged.
    pub fn files(&self, store: &Arc<Store>, listed: &Listed, known: &[Arc<DataFile>]) -> Result<Vec<Arc<DataFile>>> {
        let Listed { path: scope, listing } = listed;
        let (pattern, kind) = match self {
            Selection::Table(_) | Selection::Path(_) => (None, &FileKind::Any),
            Selection::Pattern(pattern, kind) => (Some(pattern), kind),
        };
        let is_selected = |path: &str| is_data(scope, path) && pattern.is_none_or(|pattern| pattern.matches(path));
        for entry in &listing.unreadable {
            let name = file_name(&entry.path);
            if is_selected(&entry.path) && (entry.path == *scope || !is_named_as_document(name)) {
                bail!(IO_ERROR, "could not read file \"{}\": {}", entry.path.escape_debug(), entry.cause);
            }
        }
        let is_union = pattern.is_some_and(Pattern::has_wildcard);
        if let (Some(file), false) = (&listing.file, is_union) {
            // A file that is named by itself is read whatever table it belongs to.
            return kind.describe_one(store, file, known);
        }
        // Brackets may be part of a file's name.
        let literal = pattern.filter(|_| is_union).map(Pattern::to_string);
        if let Some(file) = literal.and_then(|path| listing.below.iter().find(|it| it.location.as_ref() == path)) {
            return kind.describe_one(store, file, known);
        }
        let mut objects: Vec<_> =
            listing.below.iter().filter(|it| may_have_rows(it) && is_selected(it.location.as_ref())).collect();
        let has_any = !objects.is_empty();
        let is_read = |folder: &str| pattern.is_none_or(|pattern| pattern.reaches(folder));
        table_format::keep_live(store, scope, &listing.below, is_read, &mut objects)?;
        if has_any && objects.is_empty() {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "none of the files in \"{scope}\" is committed");
        }
        let files = kind.describe_all(store, &objects, pattern.is_some_and(Pattern::matches_by_suffix), known)?;
        files.iter().try_for_each(|file| table_format::check_stands_alone(file))?;
        parts::check_partition_keys(&files)?;
        if !is_union {
            parts::check_related(&files)?;
        }
        Ok(files)
    }
}

/// Only a folder's name can start with `_` and be a partition.
fn may_have_rows(object: &ObjectMeta) -> bool {
    object.size > 0 && !object.location.filename().is_some_and(|name| name.starts_with('_'))
}

/// Whether `path` is `scope`, or lies below it under no hidden name.
fn is_data(scope: &str, path: &str) -> bool {
    let rest = path.strip_prefix(scope).filter(|rest| scope.is_empty() || rest.is_empty() || rest.starts_with('/'));
    rest.is_some_and(|rest| !rest.split('/').any(is_hidden))
}

fn list_path(store: &Arc<Store>, path: String) -> Result<Listed> {
    Ok(Listed { listing: table_format::list(store, &[&path], Links::Follow)?.remove(0), path })
}

/// `name.csv` and its kin, each a file or a folder.
fn list_text(store: &Arc<Store>, path: &str) -> Result<Option<Listed>> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_alike = |own: &str| own != name && table_of(own).eq_ignore_ascii_case(name);
    let alike = store.names_in(folder, is_alike).ok().filter(|names| names.tables().any(|own| own == name));
    let Some(Names { mut files, folders }) = alike else { return Ok(None) };
    files.extend(folders);
    files.retain(|own| !own.ends_with(SUFFIX) && table_of(own) == name);
    files.sort();
    match &files[..] {
        [] => Ok(None),
        [only] => list_path(store, format!("{}{only}", &path[..path.len() - name.len()])).map(Some),
        [first, second, ..] => {
            let error = error!(AMBIGUOUS_ALIAS, "table \"{name}\" is both \"{first}\" and \"{second}\"");
            Err(error.with_hint(format!("Rename one of them, or name the file: FROM '{first}'.")))
        }
    }
}

/// `name.parquet`, a file or a folder, or else the folder `name`, or else CSV or JSON of that name.
fn list_table(store: &Arc<Store>, name: &str) -> Result<Listed> {
    let suffixed = format!("{name}{SUFFIX}");
    let mut listings = table_format::list(store, &[name, &suffixed], Links::Follow)?;
    let with_suffix = Listed { listing: listings.remove(1), path: suffixed.clone() };
    let mut plain = Listed { listing: Listing { file: None, ..listings.remove(0) }, path: name.to_owned() };
    // The folder `name.parquet` is the table `name`, and not also the table `name.parquet`.
    if table_of(name) != name {
        plain.listing = Listing::default();
    }
    if with_suffix.listing.file.as_ref().is_some_and(|file| file.size == 0) {
        bail!(DATA_CORRUPTED, "could not read file \"{suffixed}\": it is empty");
    }
    if with_suffix.listing.file.is_none()
        && with_suffix.listing.unreadable.is_empty()
        && with_suffix.data().next().is_none()
    {
        let is_empty = plain.count() == 0 && plain.listing.unreadable.is_empty();
        return Ok(if is_empty { list_text(store, name)?.unwrap_or(plain) } else { plain });
    }
    // The folder may hold what the file was made from, in some other format.
    let mut others: Vec<_> = plain.data().collect();
    others.sort_by_key(|object| object.location.extension() != Some("parquet"));
    for object in others {
        match describe(store, &[object], None, &[]) {
            Ok(files) if files.is_empty() => {}
            Err(error) if error.state == SqlState::FEATURE_NOT_SUPPORTED => break,
            _ => return Err(ambiguous(name)),
        }
    }
    Ok(with_suffix)
}

/// For the other of the two paths of a table that has a log.
pub fn check_holds_nothing(store: &Store, path: &str, table: &str) -> Result<()> {
    let walk = Walk { links: Links::Follow, is_wanted: |name| !is_hidden(name) };
    let listed = Listed { path: path.to_owned(), listing: store.list(&[path], walk, &[])?.0.remove(0) };
    if listed.count() > 0 { Err(ambiguous(table)) } else { Ok(()) }
}

fn ambiguous(name: &str) -> Error {
    error!(AMBIGUOUS_ALIAS, "table \"{name}\" is both \"{name}{SUFFIX}\" and the folder \"{name}\"")
        .with_hint("Rename one of them.")
}

impl Listed {
    fn data(&self) -> impl Iterator<Item = &ObjectMeta> {
        self.listing
            .below
            .iter()
            .filter(|object| may_have_rows(object) && is_data(&self.path, object.location.as_ref()))
    }

    /// How many files may hold rows.
    pub fn count(&self) -> usize {
        self.data().count() + usize::from(self.listing.file.is_some())
    }
}
