//! Decides in which format some files are read.

use std::sync::Arc;

use object_store::ObjectMeta;
use veer_expr::format::parse_bool;
use veer_expr::{Error, Result, StoredAs, bail};

use crate::data_file::{DataFile, describe};
use crate::file_format::text::{Syntax, TextOptions, named_table};
use crate::file_format::{by_name, is_named_as_document};
use crate::store::Store;
use crate::table_format::{self, LogFormat};

pub enum Wanted {
    Files(FileKind),
    Log(&'static dyn LogFormat),
}

#[derive(Clone)]
pub enum FileKind {
    /// Their names tell.
    Any,
    Parquet,
    Text(Arc<TextOptions>),
}

impl Wanted {
    pub fn new(stored_as: &StoredAs) -> Result<Wanted> {
        let text = |syntax| Ok(Wanted::Files(FileKind::Text(TextOptions::new(syntax, stored_as)?.into())));
        let is_done_anyway = |(name, value): (&String, &String)| {
            matches!(name.as_str(), "hive_partitioning" | "union_by_name") && parse_bool(value) == Some(true)
        };
        let is_bare =
            stored_as.options.iter().all(is_done_anyway) && stored_as.columns.is_empty() && stored_as.types.is_empty();
        match stored_as.format.as_deref() {
            None => Ok(Wanted::Files(FileKind::Any)),
            Some("csv") => text(Syntax::Csv),
            Some("json") => text(Syntax::Json),
            Some(format) if !is_bare => {
                let error = Error::unsupported(format!("a column list or an option for {}", format.to_uppercase()));
                Err(error.with_hint("Its columns are those of its files. A view can rename and cast them."))
            }
            Some("parquet") => Ok(Wanted::Files(FileKind::Parquet)),
            Some(format) => table_format::log_format(format).map(Wanted::Log),
        }
    }
}

fn name(object: &ObjectMeta) -> &str {
    object.location.filename().unwrap_or_default()
}

fn syntax_of(object: &ObjectMeta) -> Option<Syntax> {
    named_table(name(object)).map(|(_, syntax)| syntax)
}

impl FileKind {
    pub fn describe_one(
        &self,
        store: &Arc<Store>,
        file: &ObjectMeta,
        known: &[Arc<DataFile>],
    ) -> Result<Vec<Arc<DataFile>>> {
        let text = match self {
            FileKind::Any => syntax_of(file).map(|syntax| TextOptions::automatic(syntax).into()),
            FileKind::Parquet => None,
            FileKind::Text(options) => Some(options.clone()),
        };
        if text.as_ref().is_some_and(|options| file.size == 0 && options.columns.is_empty()) {
            bail!(DATA_CORRUPTED, "could not read file \"{}\": it is empty", file.location);
        }
        describe(store, &[file], text.as_ref(), known)
    }

    /// Those of a folder, where some may be documents. If `are_matched`, a pattern has chosen them by their suffix.
    pub fn describe_all(
        &self,
        store: &Arc<Store>,
        objects: &[&ObjectMeta],
        are_matched: bool,
        known: &[Arc<DataFile>],
    ) -> Result<Vec<Arc<DataFile>>> {
        let may_be_rows = |object: &ObjectMeta| are_matched || !is_named_as_document(name(object));
        let has = |syntax| objects.iter().any(|object| syntax_of(object) == Some(syntax) && may_be_rows(object));
        let options = match self {
            FileKind::Text(options) => Some(options.clone()),
            FileKind::Any if !objects.iter().any(|object| by_name(name(object)).is_some()) => {
                [Syntax::Csv, Syntax::Json].into_iter().find(|&it| has(it)).map(|it| TextOptions::automatic(it).into())
            }
            _ => None,
        };
        let Some(options) = options else { return describe(store, objects, None, known) };

        let is_text = |object: &&ObjectMeta| match syntax_of(object) {
            _ if by_name(name(object)).is_some() || !may_be_rows(object) => false,
            Some(syntax) => syntax == options.syntax,
            None => matches!(self, FileKind::Text(_)),
        };
        let (texts, others): (Vec<_>, Vec<_>) = objects.iter().copied().partition(is_text);
        // This fails on any that has rows and is not Parquet.
        match (describe(store, &others, None, known)?.first(), self) {
            (None, _) => describe(store, &texts, Some(&options), known),
            (Some(parquet), FileKind::Text(_)) => {
                let format = options.syntax.name().to_uppercase();
                bail!(WRONG_OBJECT_TYPE, "file \"{}\" is Parquet, not {format}", parquet.object.location)
            }
            (Some(_), _) => describe(store, objects, None, known),
        }
    }
}
