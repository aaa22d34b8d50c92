//! Where Veer's own tables lie, and when their folders are deleted.
//!
//! Each has a folder that no other ever had, so a rename moves nothing. A folder is deleted only if it bears a *mark* of this catalog,
//! which says that its table was dropped or never committed. So a catalog that is lost or replaced costs no data.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use object_store::path::Path;
use uuid::Uuid;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Error, Result, TableShape, error};

use crate::definitions::{Home, Object};
use crate::error::corrupt;
use crate::lake::{Lake, Pattern, TABLES_FOLDER};
use crate::lakes::{FIRST_SCHEMA, Lakes};
use crate::new_files::Provisional;
use crate::store::{Links, Store};
use crate::table_format::delta::{RETENTION, TableDraft};

const UNCOMMITTED: &str = "_veer_uncommitted";
const DROPPED: &str = "_veer_dropped";
const LONGEST_NAME_PART: usize = 40;

fn mark(folder: &str, name: &str) -> Result<Path> {
    Path::parse(format!("{folder}/{name}")).map_err(corrupt)
}

impl Lakes {
    pub fn has_writable(&self) -> bool {
        self.by_schema.values().any(|lake| lake.store().is_writable)
    }

    /// A mount keeps the tables of its schema, and the first lake all others.
    fn home_of(&self, schema: &str) -> (&String, &Lake) {
        let own = self.by_schema.get_key_value(schema);
        own.or_else(|| self.by_schema.get_key_value(FIRST_SCHEMA)).expect("there is a first lake")
    }

    pub fn can_keep_tables_of(&self, schema: &str) -> bool {
        self.home_of(schema).1.store().is_writable
    }

    pub fn place_of(&self, Home { lake, folder }: &Home) -> Result<(&Lake, Pattern)> {
        let missing = || error!(UNDEFINED_FILE, "the table lies in the lake \"{lake}\", which is not mounted");
        Ok((self.by_schema.get(lake).ok_or_else(missing)?, Pattern::new(folder)?))
    }

    /// As [`TableDraft::location`] gives it.
    pub fn location_of(&self, home: &Home) -> Option<String> {
        Some(format!("{}/{}", self.by_schema.get(&home.lake)?.address(), home.folder))
    }

    /// Blocks, as do the following.
    pub fn create_table(&self, schema: &str, name: &str, shape: &TableShape) -> Result<(Home, TableDraft)> {
        let (key, lake) = self.home_of(schema);
        let plain: String =
            name.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(LONGEST_NAME_PART).collect();
        let home = Home { lake: key.clone(), folder: format!("{TABLES_FOLDER}/{plain}-{}", Uuid::new_v4().simple()) };
        let folder = Provisional::folder(lake.store(), Path::parse(&home.folder).map_err(corrupt)?);
        let draft = TableDraft::create(&lake.place(name, String::new(), &home.folder, Links::Report), folder, shape)?;
        self.put_mark(&home, UNCOMMITTED)?;
        Ok((home, draft))
    }

    fn put_mark(&self, home: &Home, name: &str) -> Result<()> {
        let (store, catalog) = (self.place_of(home)?.0.store(), self.definitions.address().to_owned());
        self.io.runtime.block_on(store.put(&mark(&home.folder, name)?, catalog.into()))
    }

    /// It precedes the commit that drops it. While the catalog has the table, the mark means nothing.
    pub fn mark_dropped(&self, home: &Home) -> Result<()> {
        if self.by_schema.contains_key(&home.lake) { self.put_mark(home, DROPPED) } else { Ok(()) }
    }

    /// It follows the commit that made it.
    pub fn mark_committed(&self, home: &Home) -> Result<()> {
        self.io.runtime.block_on(self.place_of(home)?.0.store().delete(vec![mark(&home.folder, UNCOMMITTED)?]))
    }

    /// Deletes the folders of the tables that were dropped before the period, and of those whose writers died long ago.
    pub fn sweep(&self, retention: Duration) -> Result<()> {
        for store in self.by_schema.values().map(Lake::store).filter(|store| store.is_writable) {
            if store.bucket().is_none() && !std::path::Path::new(store.address()).join(TABLES_FOLDER).exists() {
                continue;
            }
            let mut unused = BTreeSet::from_iter(store.names_in(TABLES_FOLDER, |_| true)?.folders);
            self.definitions.refresh();
            for (_, entry) in self.definitions.current()?.entries() {
                if let Some(
                    Object::Table { home: Home { folder: path, .. }, .. }
                    | Object::ExternalTable { location: path, .. },
                ) = &entry.object
                {
                    path.split('/').for_each(|name| _ = unused.remove(name));
                }
            }
            for folder in unused.into_iter().map(|name| format!("{TABLES_FOLDER}/{name}")) {
                // A transaction may still be making a table, however short the period.
                if self.has_old_mark(store, &mark(&folder, DROPPED)?, retention)?
                    || self.has_old_mark(store, &mark(&folder, UNCOMMITTED)?, retention.max(RETENTION))?
                {
                    store.delete_folder(&folder)?;
                }
            }
        }
        Ok(())
    }

    fn has_old_mark(&self, store: &Arc<Store>, path: &Path, age: Duration) -> Result<bool> {
        self.io.runtime.block_on(async {
            let found =
                store.find(path).await?.map(|mark| Timestamptz::now().0 - mark.last_modified.timestamp_micros());
            let is_old = found.is_some_and(|micros| micros.max(0) as u128 >= age.as_micros());
            Ok::<_, Error>(
                is_old && store.read(path).await?.is_some_and(|catalog| catalog == self.definitions.address()),
            )
        })
    }
}
