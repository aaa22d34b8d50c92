//! Refuses a table whose parts don't belong together.
//!
//! `sales/2023/` and `sales/2024/` are one table, even if the second has gained columns. `sales/orders/` and
//! `sales/customers/` are two, and adding up their rows would answer nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use veer_expr::{Error, Result, error};

use crate::data_file::DataFile;

type Columns = BTreeSet<String>;

pub fn check_related(files: &[Arc<DataFile>]) -> Result<()> {
    // Partitions are one table by their names, so they are left out of the paths.
    let mut folders: BTreeMap<Vec<&str>, Vec<&DataFile>> = BTreeMap::new();
    for file in files.iter().filter(|file| file.rows > 0) {
        let names = file.object.location.as_ref().rsplit('/').skip(1).filter(|name| !name.contains('='));
        folders.entry(names.collect()).or_default().push(file);
    }

    let mut shapes = Vec::new();
    for files in folders.values() {
        let schemas = distinct_schemas(files);
        if let Some([first, other]) = unrelated_pair(&schemas, |a, b| !a.is_disjoint(b)) {
            return Err(not_one_table("files", first.object.location.as_ref(), other.object.location.as_ref()));
        }
        shapes.push((schemas.into_iter().flat_map(|(columns, _)| columns).collect(), files[0]));
    }

    // One that another has only added to is related to that one. It is left out, since a small table such as
    // `regions (id, name)` would else link `orders` with `customers`.
    let mut shapes = distinct(shapes);
    let all: Vec<Columns> = shapes.iter().map(|(columns, _)| columns.clone()).collect();
    shapes.retain(|(columns, _)| !all.iter().any(|other| is_grown_from(other, columns)));
    let Some(pair) = unrelated_pair(&shapes, share_most) else { return Ok(()) };
    let [first, other] = pair.map(|file| file.object.location.parent().unwrap_or_default());
    Err(not_one_table("folders", first.as_ref(), other.as_ref()))
}

fn not_one_table(kind: &str, first: &str, other: &str) -> Error {
    error!(AMBIGUOUS_ALIAS, "the {kind} \"{first}\" and \"{other}\" share too few columns to be one table")
        .with_hint(format!("Read one by FROM '{other}'. The folder a/b is also the table a.b."))
}

/// Some columns, and the first file that has them.
type Shape<'a> = (Columns, &'a DataFile);

fn distinct_schemas<'a>(files: &[&'a DataFile]) -> Vec<Shape<'a>> {
    let mut seen = BTreeSet::new();
    let firsts = files.iter().filter(|file| !file.schema.columns.is_empty() && seen.insert(Arc::as_ptr(&file.schema)));
    let names = |file: &DataFile| file.schema.columns.iter().map(|column| column.name.to_lowercase()).collect();
    distinct(firsts.map(|&file| (names(file), file)).collect())
}

/// In the order of their paths.
fn distinct(mut shapes: Vec<Shape>) -> Vec<Shape> {
    shapes.sort_by_key(|(_, file)| &file.object.location);
    let mut seen = BTreeSet::new();
    shapes.retain(|(columns, _)| seen.insert(columns.clone()));
    shapes
}

/// Columns may drift over time, so a chain of related shapes is enough.
fn unrelated_pair<'a>(shapes: &[Shape<'a>], are_related: fn(&Columns, &Columns) -> bool) -> Option<[&'a DataFile; 2]> {
    let ((columns, first), rest) = shapes.split_first()?;
    let (mut reached, mut unreached) = (vec![columns], Vec::from_iter(rest));
    while let Some(columns) = reached.pop() {
        let related = unreached.extract_if(.., |(other, _)| are_related(columns, other));
        reached.extend(related.map(|(columns, _)| columns));
    }
    Some([first, unreached.first()?.1])
}

fn share_most(a: &Columns, b: &Columns) -> bool {
    a.intersection(b).count() * 2 > a.len().max(b.len())
}

/// A single shared column, such as `id`, says little.
fn is_grown_from(later: &Columns, earlier: &Columns) -> bool {
    later.len() > earlier.len() && later.is_superset(earlier) && (earlier.len() > 1 || later.len() <= 2)
}

/// `_load=7/` is a partition. But beside `day=2/`, `_day=1/` was more likely renamed to hide it.
pub fn check_partition_keys(files: &[Arc<DataFile>]) -> Result<()> {
    let mut keys = BTreeMap::new();
    for path in files.iter().map(|file| file.object.location.as_ref()) {
        let mut start = 0;
        for (end, _) in path.match_indices('/') {
            if let Some((key, _)) = path[start..end].split_once('=') {
                keys.entry((&path[..start], key)).or_insert(&path[..end]);
            }
            start = end + 1;
        }
    }
    for (&(parent, key), folder) in &keys {
        if let Some(other) = key.strip_prefix('_').and_then(|plain| keys.get(&(parent, plain))) {
            let error =
                error!(AMBIGUOUS_ALIAS, "the folder \"{folder}\" beside \"{other}\" may be hidden or a partition");
            return Err(error.with_hint("To hide it, start its name with \".\"."));
        }
    }
    Ok(())
}
