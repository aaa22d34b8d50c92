//! Matches the columns of a table's files by name.

use std::sync::Arc;

use foldhash::HashMap;
use object_store::path::Path;
use veer_expr::modifier::MAX_NAME_BYTES;
use veer_expr::{Error, Field, Result, SqlType, Structure, Value, Vector, error};

use super::file::{Source, TableFile, add_leaf_sources};
use super::partition::{infer_type, parse, partition_values};
use crate::data_file::DataFile;
use crate::file_format::FileSchema;
use crate::types::leaves::Leaves;
use crate::types::structure::merged;
use crate::types::widen::{common_type, fits_double, widen};

fn folder(file: &DataFile) -> &str {
    file.object.location.as_ref().rsplit_once('/').map_or("", |(folder, _)| folder)
}

#[derive(Default)]
struct Columns {
    fields: Vec<Field>,
    /// For each field, the file that last changed its type.
    typed_by: Vec<Path>,
    by_key: HashMap<(String, usize), usize>,
    /// Lower-cased names that some file holds in more than one spelling. Only these match by case.
    case_sensitive: foldhash::HashSet<String>,
}

impl Columns {
    /// Finds or adds the column. `repeat` counts the earlier columns of the file that have this very name.
    fn position(&mut self, name: &str, repeat: usize) -> usize {
        let folded = name.to_lowercase();
        let key = if self.case_sensitive.contains(&folded) { name.to_owned() } else { folded };
        *self.by_key.entry((key, repeat)).or_insert_with(|| {
            self.fields.push(Field { name: name.to_owned(), ty: SqlType::Unknown });
            self.typed_by.push(Path::default());
            self.fields.len() - 1
        })
    }

    fn widen(&mut self, position: usize, ty: &SqlType, file: &DataFile) {
        let own = &mut self.fields[position].ty;
        // The cells of CSV and JSON can always be read as they are written.
        let is_nested = |ty: &SqlType| matches!(ty, SqlType::Jsonb | SqlType::Array(_));
        let as_written =
            file.text.as_ref().map(|_| if is_nested(own) || is_nested(ty) { SqlType::Jsonb } else { SqlType::Text });
        if let Some(common) = common_type(own, ty).or(as_written).filter(|common| common != own) {
            *own = common;
            self.typed_by[position] = file.object.location.clone();
        }
    }

    /// Whoever reads the column adds its name, and that of the file in which it has the type `ty`.
    fn mismatch(&self, position: usize, ty: &SqlType) -> Error {
        let (own, file) = (&self.fields[position].ty, &self.typed_by[position]);
        error!(DATATYPE_MISMATCH, "its type is {ty} here, but {own} in file \"{file}\"")
    }

    fn partition_value(&self, position: usize, text: &str, inferred: &SqlType) -> Result<Value> {
        let ty = &self.fields[position].ty;
        let value = parse(text, inferred).filter(|_| common_type(inferred, ty).is_some());
        let value = value.ok_or_else(|| self.mismatch(position, inferred))?;
        if value.is_null() {
            return Ok(value);
        }
        Ok(widen(Vector::from_values(inferred.physical(), [&value]), inferred, ty)?.get(0))
    }
}

/// Files that follow each other in one folder with one schema. They share their sources.
struct Run<'a> {
    files: &'a [Arc<DataFile>],
    /// The table's position of each of the schema's columns.
    positions: Arc<[usize]>,
}

/// Stored columns come first, in order of first appearance; then those that only folders name.
pub fn union_by_name(files: Vec<Arc<DataFile>>, own_folders: usize) -> (Vec<Field>, Leaves, Vec<TableFile>) {
    let mut columns = Columns::default();
    let runs = add_stored(&mut columns, &files);
    prefer_doubles(&mut columns, &runs);
    let mut sources = add_partitions(&mut columns, &runs, own_folders);
    for field in &mut columns.fields {
        field.ty = known(&field.ty);
    }
    make_names_usable(&mut columns.fields);

    let leaves = Leaves::new(&columns.fields, |position| structure(position, &runs, &sources));
    let is_text = files.iter().any(|file| file.text.is_some());
    let leaves = if is_text { leaves.unreadable() } else { leaves };
    let mut table_files = Vec::with_capacity(files.len());
    for (run, sources) in runs.iter().zip(&mut sources) {
        for (number, (column, &position)) in run.files[0].schema.columns.iter().zip(&*run.positions).enumerate() {
            let is_as_written = is_text && matches!(columns.fields[position].ty, SqlType::Text | SqlType::Jsonb);
            sources[position] = match (&column.fault, &column.ty) {
                (_, ty) if is_as_written && *ty != SqlType::Unknown => Source::Stored(number),
                (Some(fault), _) => Source::Unreadable(fault.clone()),
                (_, SqlType::Unknown) => Source::Constant(Value::Null),
                (_, ty) if common_type(ty, &columns.fields[position].ty).is_some() => Source::Stored(number),
                (_, ty) => Source::Unreadable(columns.mismatch(position, ty)),
            };
        }
        add_leaf_sources(&leaves, &run.files[0].schema, sources);
        let sources: Arc<[Source]> = std::mem::take(sources).into();
        for file in run.files {
            table_files.push(TableFile { data: file.clone(), sources: sources.clone(), deleted: None });
        }
    }
    (columns.fields, leaves, table_files)
}

/// What all files agree on. `partitions` are the sources that each run has from its folder.
fn structure(position: usize, runs: &[Run], partitions: &[Vec<Source>]) -> Structure {
    if partitions.iter().any(|sources| !matches!(sources[position], Source::Constant(Value::Null))) {
        return Structure::Opaque;
    }
    let stored = runs.iter().filter_map(|run| {
        let column = &run.files[0].schema.columns[run.positions.iter().position(|&own| own == position)?];
        (column.ty != SqlType::Unknown).then_some(&column.structure)
    });
    let mut stored = stored.peekable();
    let first = stored.peek().map_or(Structure::Opaque, |&first| first.clone());
    stored.fold(first, merged)
}

/// Shortens and numbers the names that a query could not write, or could not tell from an earlier one.
pub fn make_names_usable(fields: &mut [Field]) {
    let mut taken = foldhash::HashSet::default();
    let is_usable = |field: &&mut Field| field.name.len() <= MAX_NAME_BYTES && taken.insert(field.name.clone());
    let (_, unusable): (Vec<_>, Vec<_>) = fields.iter_mut().partition(is_usable);
    let mut next_numbers: HashMap<String, usize> = HashMap::default();
    for Field { name, .. } in unusable {
        let whole = std::mem::take(name);
        let cut = |room: usize| &whole[..whole.floor_char_boundary(MAX_NAME_BYTES - room)];
        let number = next_numbers.entry(cut(0).to_owned()).or_default();
        loop {
            let suffix = if *number == 0 { String::new() } else { format!("_{number}") };
            (*name, *number) = (format!("{}{suffix}", cut(suffix.len())), *number + 1);
            if taken.insert(name.clone()) {
                break;
            }
        }
    }
}

/// Each distinct schema is matched once.
fn add_stored<'a>(columns: &mut Columns, files: &'a [Arc<DataFile>]) -> Vec<Run<'a>> {
    let mut seen = foldhash::HashSet::default();
    let first_of_schema: Vec<_> = files.iter().filter(|file| seen.insert(Arc::as_ptr(&file.schema))).collect();
    for file in &first_of_schema {
        let mut spellings = HashMap::default();
        for column in &file.schema.columns {
            if *spellings.entry(column.name.to_lowercase()).or_insert(&column.name) != &column.name {
                columns.case_sensitive.insert(column.name.to_lowercase());
            }
        }
    }
    let mut positions: HashMap<*const FileSchema, Arc<[usize]>> = HashMap::default();
    for file in first_of_schema {
        let mut repeats: HashMap<&str, usize> = HashMap::default();
        let own = file.schema.columns.iter().map(|column| {
            let repeat = *repeats.entry(&column.name).and_modify(|count| *count += 1).or_insert(0);
            let position = columns.position(&column.name, repeat);
            columns.widen(position, &column.ty, file);
            position
        });
        positions.insert(Arc::as_ptr(&file.schema), own.collect());
    }
    let runs = files.chunk_by(|a, b| Arc::ptr_eq(&a.schema, &b.schema) && folder(a) == folder(b));
    runs.map(|files| Run { files, positions: positions[&Arc::as_ptr(&files[0].schema)].clone() }).collect()
}

/// Gives each run's sources, with only those of its partitions filled in.
fn add_partitions(columns: &mut Columns, runs: &[Run], own_folders: usize) -> Vec<Vec<Source>> {
    let mut partitions: HashMap<usize, Vec<(usize, String)>> = HashMap::default();
    for (number, run) in runs.iter().enumerate() {
        for (key, value) in partition_values(&run.files[0].object.location, own_folders) {
            let position = columns.position(&key, 0);
            if let Some(value) = value
                && !run.positions.contains(&position)
            {
                partitions.entry(position).or_default().push((number, value));
            }
        }
    }
    let mut sources = vec![vec![Source::Constant(Value::Null); columns.fields.len()]; runs.len()];
    for (position, values) in partitions {
        let inferred = infer_type(values.iter().map(|(_, value)| value.as_str()));
        let inferred = match (&columns.fields[position].ty, inferred) {
            (SqlType::Text, _) | (SqlType::Unknown, SqlType::Unknown) => SqlType::Text,
            (_, inferred) => inferred,
        };
        columns.widen(position, &inferred, &runs[values[0].0].files[0]);
        for (run, text) in values {
            let value = columns.partition_value(position, &text, &inferred);
            sources[run][position] = value.map_or_else(Source::Unreadable, Source::Constant);
        }
    }
    sources
}

/// `bigint` and `double precision` meet in `numeric`. But pandas makes a column of small integers a float wherever
/// one is NULL, and if the bounds show that a float holds all the others, the column can stay one.
fn prefer_doubles(columns: &mut Columns, runs: &[Run]) {
    let mut may_be_double: Vec<_> = columns.fields.iter().map(|field| field.ty == SqlType::Numeric).collect();
    for run in runs {
        for (column, &position) in run.positions.iter().enumerate() {
            may_be_double[position] =
                may_be_double[position] && run.files.iter().all(|file| are_all_doubles(file, column));
        }
    }
    for (field, may_be_double) in columns.fields.iter_mut().zip(may_be_double) {
        if may_be_double {
            field.ty = SqlType::Float8;
        }
    }
}

fn are_all_doubles(file: &DataFile, column: usize) -> bool {
    let (ty, known) = (&file.schema.columns[column].ty, &file.statistics[column]);
    let fits = |bound: &Value| bound.as_int().is_some_and(|units| fits_double(units, ty));
    let is_within_bounds = known.range.as_ref().is_some_and(|(low, high)| fits(low) && fits(high));
    match common_type(ty, &SqlType::Float8) {
        Some(SqlType::Numeric) => {
            *ty != SqlType::Numeric && (is_within_bounds || known.nulls.unwrap_or(0) == file.rows)
        }
        _ => true,
    }
}

/// A column whose type no file gives is text.
fn known(ty: &SqlType) -> SqlType {
    match ty {
        SqlType::Unknown => SqlType::Text,
        SqlType::Array(element) => SqlType::array(known(element)),
        other => other.clone(),
    }
}
