//! Finds the files that a table's metadata names. It names them by where the table lay when they were written.

use std::sync::Arc;

use veer_expr::Result;

use crate::file::{NamedFile, Reach, below, canonical};

#[derive(Clone)]
pub struct Paths {
    pub reach: Arc<Reach>,
    /// The location that the metadata gives, in its canonical form.
    recorded: String,
    table_uuid: Option<String>,
}

impl Paths {
    pub fn new(reach: &Arc<Reach>, recorded: &str, table_uuid: Option<&str>) -> Paths {
        Paths { reach: reach.clone(), recorded: canonical(recorded), table_uuid: table_uuid.map(str::to_owned) }
    }

    /// `added_by` is the id of the snapshot that brought the file, which tells it from an earlier one of that name.
    pub fn file(&self, path: &str, added_by: Option<i64>) -> Result<NamedFile> {
        let address = canonical(path);
        let stamp = added_by.map(|id| format!("{} {id}", self.table_uuid.as_deref().unwrap_or_default()).into());
        match below(&self.recorded, &address) {
            Some(inside) => NamedFile::new(&self.reach, &format!("./{inside}"), stamp),
            None => NamedFile::new(&self.reach, path, stamp),
        }
    }

    pub fn is_same(&self, other: &Paths) -> bool {
        Arc::ptr_eq(&self.reach, &other.reach)
            && (&self.recorded, &self.table_uuid) == (&other.recorded, &other.table_uuid)
    }
}
