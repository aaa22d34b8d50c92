//! What the statement's user may read. Every look-up and listing asks here.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::task::block_in_place;
use veer_expr::{Result, bail, error};
use veer_planner::{Restriction, Table};
use veer_storage::definitions::{Definitions, Name, RowSecurity};

use crate::access::{Directory, Readable, Rights};
use crate::users::LoginKind;
use crate::visible::Visible;

impl Visible {
    /// By the same version of the catalog as all else that the statement sees.
    pub fn rights(&self) -> &Rights {
        if let Some(definer) = &self.definer {
            return definer;
        }
        self.rights.get_or_init(|| {
            let (user, session_user) = (&*self.env.user, &*self.env.session_user);
            let directory = match self.fixed_admin().map_or_else(|| self.current_directory(), Ok) {
                Ok(directory) => directory,
                Err(cause) => return Rights::none(cause),
            };
            directory.check_role(session_user, user).map_or_else(Rights::none, |()| Rights::of(user, &directory))
        })
    }

    /// If the user is an admin whatever the catalog says, and so can mend one that is down or damaged.
    fn fixed_admin(&self) -> Option<Directory> {
        let directory = self.directory_of(self.engine.lakes().definitions.latest());
        let is_stored = matches!(self.login.kind, LoginKind::Stored(_));
        (!is_stored && *self.env.user == self.login.name && directory.is_admin(&self.login.name)).then_some(directory)
    }

    /// Another server may have revoked something, so a catalog with roles or policies is read again even in a bucket.
    pub(crate) fn distrust_known_rights(&self) {
        let log = &self.engine.lakes().definitions;
        let known = log.latest();
        if (known.roles().next().is_some() || known.has_row_security()) && self.fixed_admin().is_none() {
            log.refresh();
        }
    }

    pub(crate) fn directory_of(&self, stored: Arc<Definitions>) -> Directory {
        Directory { users: self.users.clone(), stored, login: self.login.clone() }
    }

    pub fn current_directory(&self) -> Result<Directory> {
        Ok(self.directory_of(block_in_place(|| self.stored.definitions().cloned())?))
    }

    pub(crate) fn may_use(&self, schema: &str) -> bool {
        self.unlimited || self.is_built_in(schema) || self.rights().may_use(schema)
    }

    pub(crate) fn check_may_use(&self, schema: &str) -> Result<()> {
        if !self.may_use(schema) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for schema {schema}");
        }
        Ok(())
    }

    pub(crate) fn readable_by(&self, rights: &Rights, schema: &str, name: &str) -> Readable {
        rights.readable(schema, name, || {
            let listed = block_in_place(|| self.stored.list(schema)).unwrap_or_default();
            listed.iter().map(|it| &it.name).filter(|own| own.eq_ignore_ascii_case(name)).eq([name])
        })
    }

    fn readable(&self, schema: &str, name: &str) -> Readable {
        match self.may_use(schema) {
            _ if self.unlimited || self.is_built_in(schema) => Readable::Whole,
            true => self.readable_by(self.rights(), schema, name),
            false => Readable::Nothing,
        }
    }

    /// Whether the user may read any part of it.
    pub(crate) fn may_open(&self, schema: &str, name: &str) -> bool {
        !matches!(self.readable(schema, name), Readable::Nothing)
    }

    /// Whether the user may read all its rows and columns.
    pub(crate) fn may_read(&self, schema: &str, name: &str) -> bool {
        matches!(self.readable(schema, name), Readable::Whole) && self.has_all_rows(schema, name)
    }

    pub(crate) fn has_all_rows(&self, schema: &str, name: &str) -> bool {
        self.unlimited || self.is_built_in(schema) || self.row_security(schema, name).is_none()
    }

    /// The table's, if they limit the user. A table whose name has changed its case keeps them, since queries still find it.
    pub(crate) fn row_security(&self, schema: &str, name: &str) -> Option<&RowSecurity> {
        let is_gone = |old: &str| !matches!(block_in_place(|| self.stored.find(schema, old)), Ok(Some(_)));
        let spellings = self.rights().row_security(schema, name);
        let fitting = spellings.filter(|(own, _)| *own == name || is_gone(own));
        fitting.max_by_key(|(own, _)| *own == name).map(|(_, security)| security)
    }

    /// If the user may read only some.
    pub(crate) fn granted_columns(&self, schema: &str, name: &str) -> Option<BTreeSet<String>> {
        if let Readable::Columns(columns) = self.readable(schema, name) { Some(columns) } else { None }
    }

    /// Of a relation that the user may open.
    pub(crate) fn restriction(&self, schema: &str, name: &str) -> Result<Option<Arc<Restriction>>> {
        if self.may_read(schema, name) {
            return Ok(None);
        }
        let columns = self.granted_columns(schema, name);
        let (oid, policies) = (self.relation_oid(schema, name), self.policies(schema, name)?);
        Ok(Some(Arc::new(Restriction { name: name.to_owned(), oid, columns, policies })))
    }

    /// For a relation that the user may not open. It fails unless, to this user, that doesn't exist.
    pub(crate) fn refuse(&self, schema: &str, name: &str, is_qualified: bool) -> Result<()> {
        let rights = self.rights();
        if let Some(failure) = &rights.failure {
            return Err(failure.clone());
        } else if !rights.sees_all_names {
            return Ok(());
        } else if !rights.may_use(schema) {
            if is_qualified && self.schemas()?.iter().any(|known| known.name == schema) {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied for schema {schema}");
            }
        } else if let Some(listed) = block_in_place(|| self.stored.find(schema, name))? {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for {} {name}", listed.kind);
        }
        Ok(())
    }

    /// Whoever writes a table's log could else name the files of another lake, and read them through it.
    pub(crate) fn check_foreign_files(&self, table: &Arc<dyn Table>) -> Result<()> {
        let lakes = self.engine.lakes();
        let is_limited = || !self.unlimited && lakes.has_mounts() && !self.rights().is_unlimited();
        let Some(snapshot) = veer_exec::scannable(table).files().filter(|_| is_limited()) else { return Ok(()) };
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
        if self.unlimited || self.rights().reads_all_of(schema) && !self.rights().is_bound_by_any_policy() {
            return true;
        }
        // A grant of a view or an external table is none of the files that bear its name. Those of an external table with
        // a policy may lie anywhere that is no table.
        let is_lakes_own = |table: &str| {
            let is_defined =
                self.stored.definitions().map(|all| all.object(&Name::of_relation(schema, table)).is_some());
            is_defined == Ok(false) && self.stored.find(schema, table).is_ok_and(|found| found.is_some())
        };
        table.is_some_and(|table| {
            self.may_read(schema, table)
                && is_lakes_own(table)
                && !self.holds_secured_files(schema, table)
                && self.check_holds_no_secured_rows(schema, table).is_ok()
        })
    }

    /// The folder `sales/orders` is a table, and so may `sales` be. A policy on one must not be escaped through the other.
    pub(crate) fn check_holds_no_secured_rows(&self, schema: &str, name: &str) -> Result<()> {
        if self.unlimited || self.is_built_in(schema) || !self.rights().is_bound_by_any_policy() {
            return Ok(());
        }
        let (all, lakes) = (block_in_place(|| self.stored.definitions())?, self.engine.lakes());
        let overlaps = |secured: &Name| {
            let other = (&*secured.schema, secured.relation.as_deref().unwrap_or_default());
            all.object(secured).is_none() && block_in_place(|| lakes.may_overlap((schema, name), other))
        };
        let is_of_lake = all.object(&Name::of_relation(schema, name)).is_none();
        if is_of_lake && self.may_open(schema, name) && all.secured().any(overlaps) {
            let error = error!(INSUFFICIENT_PRIVILEGE, "permission denied for table {name}");
            return Err(error.with_detail("It shares its files with a table that has row security."));
        }
        Ok(())
    }

    /// Whether an external table whose policies limit the user may have files within that table of a lake.
    fn holds_secured_files(&self, schema: &str, table: &str) -> bool {
        let Ok(all) = self.stored.definitions() else { return true };
        let may_overlap =
            |own_schema: &str, own: Option<&str>| own_schema == schema && own.is_none_or(|own| own == table);
        self.rights().is_bound_by_any_policy()
            && all.secured_locations().any(|location| self.engine.lakes().locate(location, may_overlap).is_ok())
    }
}
