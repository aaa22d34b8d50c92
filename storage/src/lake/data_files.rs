//! Tells data from what jobs leave beside it.

use object_store::ObjectMeta;
use veer_expr::{Error, Result};

use crate::store::{Links, Listing, Store};

/// The folders that give a table's format away.
const MARKS: [(&str, &str); 3] = [("_delta_log", "Delta"), (".hoodie", "Hudi"), ("metadata", "Iceberg")];

pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// Whether a file in one of the [`MARKS`] proves the format. Only Iceberg's folder has a name that others use too.
fn is_proof(mark: &str, file: &str) -> bool {
    mark != "metadata" || [".metadata.json", ".metadata.json.gz", "-m0.avro"].iter().any(|end| file.ends_with(end))
}

fn refusal(format: &str, table: &str) -> Error {
    let detail = "Its folder may hold deleted rows, so it cannot be read as plain Parquet.";
    Error::unsupported(format!("reading the {format} table \"{table}\"")).with_detail(detail)
}

/// Lists `paths`, which lie in one folder. Also gives a refusal if that folder is, or lies in, a table of such a format.
pub fn list_plain(store: &Store, paths: &[&str], links: Links) -> Result<(Vec<Listing>, Result<()>)> {
    let above = [""].into_iter().chain(paths[0].match_indices('/').map(|(end, _)| &paths[0][..=end]));
    let marks: Vec<_> = above.flat_map(|folder| MARKS.map(|(mark, format)| (folder, mark, format))).collect();
    let folders: Vec<_> = marks.iter().map(|(folder, mark, _)| format!("{folder}{mark}")).collect();
    let (listings, names) = store.list(paths, links, &folders)?;
    let found = marks.iter().zip(names).find(|((_, mark, _), names)| names.iter().any(|name| is_proof(mark, name)));
    let verdict = found.map_or(Ok(()), |((folder, _, format), _)| {
        Err(refusal(format, folder.strip_suffix('/').unwrap_or(store.address())))
    });
    Ok((listings, verdict))
}

/// The format that a file gives away, and the folder of its table.
fn format_of(path: &str) -> Option<(&'static str, &str)> {
    let (folder, name) = path.rsplit_once('/')?;
    let mut start: usize = 0;
    for part in folder.split('/') {
        if let Some((_, format)) = MARKS.iter().find(|(mark, _)| *mark == part && is_proof(mark, name)) {
            return Some((format, &path[..start]));
        }
        start += part.len() + 1;
    }
    None
}

/// The files that are not empty and that `is_data` takes, sorted by path. The formats whose folders hold files that are
/// not live are refused if `table_in` names a table for their folder, which it is given with its last slash.
pub fn data_files(
    mut objects: Vec<ObjectMeta>,
    is_data: impl Fn(&str) -> bool,
    table_in: impl Fn(&str) -> Option<String>,
) -> Result<Vec<ObjectMeta>> {
    let mut formats: Vec<_> = objects.iter().filter_map(|object| format_of(object.location.as_ref())).collect();
    formats.dedup();
    if let Some((format, table)) = formats.into_iter().find_map(|(format, folder)| Some((format, table_in(folder)?))) {
        return Err(refusal(format, &table));
    }
    objects.retain(|object| object.size > 0 && is_data(object.location.as_ref()));
    objects.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    Ok(objects)
}
