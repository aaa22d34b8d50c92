//! Tells data from what jobs leave beside it.

use object_store::ObjectMeta;
use veer_expr::{Error, Result};

pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// The format that a file gives away, and the folder of its table.
fn format_of(path: &str) -> Option<(&'static str, &str)> {
    let (folder, name) = path.rsplit_once('/')?;
    let mut start: usize = 0;
    for part in folder.split('/') {
        let format = match part {
            "_delta_log" => Some("Delta"),
            ".hoodie" => Some("Hudi"),
            "metadata" if start > 0 && name.ends_with(".metadata.json") => Some("Iceberg"),
            _ => None,
        };
        if let Some(format) = format {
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
        let detail = "Its folder may hold deleted rows, so it cannot be read as plain Parquet.";
        return Err(Error::unsupported(format!("reading the {format} table \"{table}\"")).with_detail(detail));
    }
    objects.retain(|object| object.size > 0 && is_data(object.location.as_ref()));
    objects.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    Ok(objects)
}
