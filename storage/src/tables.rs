//! The tables of one schema: those of a lake, or of a catalog's namespace.

use std::collections::BTreeSet;
use std::sync::Arc;

use veer_expr::Result;

use crate::table_format::StoredTable;

/// The calls block. It keeps what it knows of the files that are unchanged.
pub trait Tables: Send + Sync {
    /// Reads no file, so it may include a folder that turns out to hold no rows.
    fn table_names(&self) -> Result<Arc<BTreeSet<String>>>;

    /// As it is, or as it was within the refresh interval. `name` must match exactly.
    fn table(&self, name: &str) -> Result<Option<StoredTable>>;

    /// Whether [`Tables::table`] would start to load it over the network.
    fn needs_fetching(&self, name: &str) -> bool;

    /// Has the next query load the table again.
    fn refresh_table(&self, name: &str);
}
