//! The files that a manifest lists. A manifest never changes, so it is read once for all snapshots that have it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::OnceCell;
use veer_expr::{Error, Result, Value};

use super::avro::{self, Record, lacks};
use super::avro_file;
use super::bounds::{ScalarColumn, Transform};
use super::manifest_list::ListedManifest;
use super::metadata::PartitionField;
use super::paths::Paths;
use super::schema::Schema;
use crate::data_file::LazyFiles;
use crate::error::corrupt;
use crate::file::NamedFile;
use crate::snapshot::{Source, Summary};
use crate::table_format::batches::LoneFile;
use crate::types::declared::{DeclaredField, DeclaredType};

/// The field id of the column `file_path` in a position delete file.
pub const DELETED_PATH_ID: i32 = 2_147_483_546;
const STATUS_DELETED: i64 = 2;

/// What manifests are read with. They are read again if any of it changes.
pub struct ManifestContext {
    pub paths: Paths,
    pub files: Arc<LazyFiles>,
    /// By field id.
    columns: HashMap<i32, ScalarColumn>,
}

pub type Specs = BTreeMap<i32, Vec<PartitionField>>;

/// A partition spec's id, and the values of its fields. `None` in a table that was not partitioned.
pub type Partition = Option<(i32, Vec<Value>)>;

/// A data file or a delete file that is live.
pub struct ListedFile {
    /// As it is recorded, which is how delete files refer to it.
    pub path: String,
    pub named: NamedFile,
    pub size: u64,
    pub sequence_number: i64,
    pub partition: Partition,
    pub summary: Arc<Summary>,
    pub content: Content,
}

pub enum Content {
    Data,
    /// With the path of the one file that it deletes from, if that is known.
    Positions(Option<String>),
    /// A deletion vector of the file with this path, which lies in these bytes.
    Vector(String, Range<u64>),
    /// Deletes the rows that have its values in the fields with these ids.
    Equality(Vec<i32>),
}

impl ListedFile {
    /// For a delete file, which would delete other rows if it lacked one of `fields` or some of its own.
    pub async fn open_deletes(&self, fields: Vec<DeclaredField>) -> Result<LoneFile> {
        let file = LoneFile::open(&self.named, self.size, Summary::new(None, self.size), fields).await?;
        let lacks_field = file.opened.sources.iter().any(|source| matches!(source, Source::Constant(_)));
        if lacks_field || self.summary.is_counted && file.opened.data.rows < self.summary.rows {
            return Err(self.named.in_file(&corrupt("it lacks columns or rows that its manifest gives it")));
        }
        Ok(file)
    }
}

/// What is kept of each file of a manifest.
pub trait KeptFile: Send + Sync + 'static {
    fn new(listed: ListedFile, files: &Arc<LazyFiles>) -> Self;
}

pub struct Manifest<T> {
    pub listed: ListedManifest,
    context: Arc<ManifestContext>,
    specs: Arc<Specs>,
    files: OnceCell<Vec<Arc<T>>>,
}

impl ManifestContext {
    pub fn new(paths: Paths, schema: Schema, known: Option<&Arc<ManifestContext>>) -> Arc<ManifestContext> {
        let scalars = schema.fields.iter().enumerate().filter_map(|(position, field)| {
            let (DeclaredType::Scalar(ty), Some(id)) = (&field.ty, field.id) else { return None };
            Some((id, ScalarColumn { position, ty: ty.clone(), is_in_nanos: schema.in_nanos.contains(&id) }))
        });
        let columns = scalars.collect();
        let known = known.filter(|known| known.paths.is_same(&paths));
        let files = LazyFiles::reusing(known.map(|known| &known.files), schema.fields);
        match known {
            Some(known) if Arc::ptr_eq(&known.files, &files) => known.clone(),
            _ => Arc::new(ManifestContext { paths, files, columns }),
        }
    }

    /// The column that a partition field is made from, unless it is nested or dropped.
    pub fn source(&self, field: &PartitionField) -> Option<&ScalarColumn> {
        self.columns.get(&field.source_id?)
    }
}

impl<T: KeptFile> Manifest<T> {
    pub fn new(listed: ListedManifest, context: &Arc<ManifestContext>, specs: &Arc<Specs>) -> Arc<Manifest<T>> {
        Arc::new(Manifest { listed, context: context.clone(), specs: specs.clone(), files: OnceCell::new() })
    }

    /// What its list says of all its files.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary::new(self.listed.rows.filter(|rows| *rows > 0), 0);
        let spec = self.listed.spec_id.and_then(|id| self.specs.get(&id));
        let spec = spec.filter(|spec| spec.len() == self.listed.partitions.len());
        for (field, bounds) in spec.into_iter().flatten().zip(&self.listed.partitions) {
            if let Some(column) = self.context.source(field) {
                column.add_partition_bounds(&mut summary, Transform::parse(&field.transform), bounds);
            }
        }
        summary
    }

    pub async fn files(self: &Arc<Self>) -> Result<&[Arc<T>]> {
        let read = async || {
            let (this, file) = (self.clone(), self.context.paths.file(&self.listed.path, self.listed.snapshot_id)?);
            file.parsed(move |bytes: &[u8]| this.parse(bytes)).await
        };
        Ok(self.files.get_or_try_init(read).await?)
    }

    fn parse(&self, bytes: &[u8]) -> Result<Vec<Arc<T>>> {
        let reader = avro_file::open(bytes)?;
        let noted = || std::str::from_utf8(reader.user_metadata().get("partition-spec-id")?).ok()?.parse().ok();
        let spec_id = self.listed.spec_id.or_else(noted).unwrap_or(0);
        let spec =
            self.specs.get(&spec_id).ok_or_else(|| corrupt(format!("the table has no partition spec {spec_id}")))?;
        let stored_ids = avro::field_ids(reader.writer_schema(), &["data_file", "partition"]).unwrap_or_default();
        let fields = spec.iter().enumerate().map(|(position, field)| {
            let by_id = stored_ids.iter().position(|id| Some(*id) == field.field_id);
            (by_id.unwrap_or(position), Transform::parse(&field.transform), self.context.source(field))
        });
        let entries = Entries { context: &self.context, listed: &self.listed, spec_id, fields: fields.collect() };

        let mut files = Vec::new();
        for record in reader {
            let record = record.map_err(corrupt)?;
            let entry = Record::new(&record)?;
            if entry.integer("status").ok_or_else(|| lacks("status"))? != STATUS_DELETED {
                files.push(Arc::new(T::new(entries.file(entry)?, &self.context.files)));
            }
        }
        // Avro has no mark for the end of a file, and some writers get either of these two numbers wrong.
        let is_short = self.listed.bytes.is_none_or(|length| (bytes.len() as u64) < length);
        match self.listed.files {
            Some(listed) if is_short && (files.len() as u64) < listed => {
                Err(corrupt(format!("it has {} files, but its list says {listed}", files.len())))
            }
            _ => Ok(files),
        }
    }
}

/// Reads the entries of one manifest.
struct Entries<'a> {
    context: &'a ManifestContext,
    listed: &'a ListedManifest,
    spec_id: i32,
    /// For each partition field, its position among the stored values, its transform and its column.
    fields: Vec<(usize, Transform, Option<&'a ScalarColumn>)>,
}

impl Entries<'_> {
    fn file(&self, entry: Record) -> Result<ListedFile> {
        let file = entry.record("data_file")?;
        let path = file.text("file_path").ok_or_else(|| lacks("path"))?;
        let content = content(file, path)?;
        if self.listed.holds_deletes == matches!(content, Content::Data) {
            return Err(corrupt("it mixes data files and delete files"));
        }
        let size = file.count("file_size_in_bytes").ok_or_else(|| lacks("size"))?;
        let mut summary = Summary::new(file.count("record_count"), size);
        let values = if self.fields.is_empty() { Vec::new() } else { file.record("partition")?.values()? };
        let mut partition = Vec::new();
        for (position, transform, column) in &self.fields {
            let value = values.get(*position).ok_or_else(|| lacks("partition"))?;
            if let (Some(column), Content::Data) = (column, &content) {
                column.add_partition(&mut summary, *transform, value)?;
            }
            // As values, 0 and -0 are equal.
            partition.push(value.as_float().map_or_else(|| value.clone(), |float| Value::int(float.to_bits())));
        }
        if matches!(content, Content::Data) {
            self.add_bounds(file, &mut summary);
        }
        let is_partitioned = self.fields.iter().any(|(_, transform, _)| *transform != Transform::Void);
        Ok(ListedFile {
            path: path.to_owned(),
            named: self.context.paths.file(path, entry.integer("snapshot_id").or(self.listed.snapshot_id))?,
            size,
            sequence_number: entry.integer("sequence_number").unwrap_or(self.listed.sequence_number),
            partition: is_partitioned.then_some((self.spec_id, partition)),
            summary: summary.into(),
            content,
        })
    }

    fn add_bounds(&self, file: Record, summary: &mut Summary) {
        let by_id = |name| file.by_id(name).collect::<HashMap<_, _>>();
        let (uppers, nans) = (by_id("upper_bounds"), by_id("nan_value_counts"));
        for (id, low) in file.by_id("lower_bounds") {
            let (Some(column), Some(high)) = (self.context.columns.get(&id), uppers.get(&id)) else { continue };
            let nans = nans.get(&id).and_then(|count| avro::integer(count));
            let bytes = avro::bytes(low).zip(avro::bytes(high));
            summary.add_bounds(
                column.position,
                bytes.and_then(|(low, high)| column.range_of_bytes(low, high, nans)),
                None,
            );
        }
        for (id, count) in file.by_id("null_value_counts") {
            if let Some(column) = self.context.columns.get(&id) {
                summary.add_bounds(column.position, None, avro::integer(count).and_then(|count| count.try_into().ok()));
            }
        }
    }
}

fn content(file: Record, path: &str) -> Result<Content> {
    if file.bytes("key_metadata").is_some_and(|key| !key.is_empty()) {
        return Err(Error::unsupported(format!("the encrypted file \"{path}\"")));
    }
    let format = file.text("file_format").ok_or_else(|| lacks("format"))?.to_ascii_uppercase();
    let referenced = file.text("referenced_data_file").map(str::to_owned);
    Ok(match (file.integer("content").unwrap_or(0), &format[..]) {
        (0, "PARQUET") => Content::Data,
        (1, "PARQUET") => {
            let bound = |name| avro::bytes(file.by_id(name).find(|(id, _)| *id == DELETED_PATH_ID)?.1);
            let only = bound("lower_bounds").filter(|low| Some(*low) == bound("upper_bounds"));
            Content::Positions(referenced.or_else(|| String::from_utf8(only?.to_vec()).ok()))
        }
        (1, "PUFFIN") => {
            let place = file.count("content_offset").zip(file.count("content_size_in_bytes").filter(|size| *size > 0));
            let (referenced, (start, size)) = referenced.zip(place).ok_or_else(|| lacks("deletion vector's place"))?;
            Content::Vector(referenced, start..start + size)
        }
        (2, "PARQUET") => {
            let ids = file.list("equality_ids").iter().map(|id| avro::integer(id)?.try_into().ok());
            let mut ids =
                ids.collect::<Option<Vec<i32>>>().filter(|ids| !ids.is_empty()).ok_or_else(|| lacks("fields"))?;
            ids.sort_unstable();
            Content::Equality(ids)
        }
        (0..=2, _) => return Err(Error::unsupported(format!("the {format} file \"{path}\" in an Iceberg table"))),
        (other, _) => return Err(Error::unsupported(format!("a file with the content {other}"))),
    })
}
