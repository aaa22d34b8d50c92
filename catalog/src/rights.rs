//! What the statement's user may read. Every look-up and listing asks here.

use std::sync::Arc;

use tokio::task::block_in_place;
use veer_expr::{Result, error};
use veer_planner::Table;

use crate::stored;
use crate::visible::Visible;

impl Visible {
    pub fn may_read(&self, schema: &str, name: &str) -> bool {
        let is_only_spelling = || {
            let listed = block_in_place(|| self.stored.list(schema)).unwrap_or_default();
            listed.iter().map(|it| &it.name).filter(|own| own.eq_ignore_ascii_case(name)).eq([name])
        };
        self.unlimited
            || self.user().may_read(schema, name)
            || self.user().is_granted_in_any_case(schema, name) && is_only_spelling()
    }

    /// Whoever writes a table's log could else name the files of another lake, and read them through it.
    pub(crate) fn check_foreign_files(&self, table: &Arc<dyn Table>) -> Result<()> {
        let lakes = self.engine.lakes();
        let is_limited = !self.unlimited && self.user().grants.is_some() && lakes.has_mounts();
        let Some(snapshot) = veer_exec::scannable(table).files().filter(|_| is_limited) else { return Ok(()) };
        let may_read = |schema: &str, table: Option<&str>| self.may_read_files(schema, table);
        let is_denied = |folder: &String| lakes.holds(folder) && lakes.locate(folder, may_read).is_err();
        if block_in_place(|| snapshot.foreign_folders().map(|folders| folders.iter().any(is_denied)))? {
            let error = error!(INSUFFICIENT_PRIVILEGE, "permission denied for table \"{}\"", table.name());
            return Err(error.with_detail("Some of its files lie in another lake, where the user may not read them."));
        }
        Ok(())
    }

    /// Those of one table in a schema's lake, or else of all.
    pub(crate) fn may_read_files(&self, schema: &str, table: Option<&str>) -> bool {
        // A grant of a view or an external table is none of the files that bear its name.
        let is_lakes_own = |table: &str| {
            let all = self.engine.lakes().definitions.current();
            all.is_ok_and(|all| stored::object(&all, &stored::relation_name(schema, table)).is_none())
        };
        // No grant names a table without a name, so that takes a grant of the whole schema.
        self.may_read(schema, "") || table.is_some_and(|table| self.may_read(schema, table) && is_lakes_own(table))
    }
}
