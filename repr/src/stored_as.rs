//! How some files are to be read.

use std::collections::BTreeMap;

use crate::Field;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StoredAs {
    /// In lower case, such as `csv` or `delta`. Absent if the files' names are to tell.
    pub format: Option<String>,
    pub options: BTreeMap<String, String>,
    /// All of them, in place of those that the files suggest.
    pub columns: Vec<Field>,
    /// The types of some columns.
    pub types: Vec<Field>,
}

impl StoredAs {
    pub fn format(name: &str) -> StoredAs {
        StoredAs { format: Some(name.to_owned()), ..StoredAs::default() }
    }
}
