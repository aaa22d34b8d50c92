//! A folder of tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use veer_expr::{Error, Result, bail, error};

use crate::Table;
use crate::file::ParquetFile;

const SUFFIX: &str = ".parquet";
const CONCURRENT_FOOTERS: usize = 16;

/// A cheap handle. It lists a table's files on every look-up, and keeps the footers of those that are unchanged.
#[derive(Clone)]
pub struct Lake {
    store: Arc<dyn ObjectStore>,
    runtime: Handle,
    snapshots: Arc<Mutex<HashMap<String, Arc<Snapshot>>>>,
}

struct Snapshot {
    objects: Vec<ObjectMeta>,
    table: Option<Arc<Table>>,
}

impl Lake {
    pub fn open(dir: &std::path::Path, runtime: Handle) -> Result<Lake> {
        let unusable = |cause: &dyn std::fmt::Display| {
            error!(UNDEFINED_FILE, "could not open data folder \"{}\": {cause}", dir.display())
        };
        std::fs::read_dir(dir).map_err(|cause| unusable(&cause))?;
        let store = LocalFileSystem::new_with_prefix(dir).map_err(|cause| unusable(&cause))?;
        Ok(Lake { store: Arc::new(store), runtime, snapshots: Arc::default() })
    }

    /// Sorted. Reads no file, so it includes a folder that turns out to hold no Parquet.
    pub async fn table_names(&self) -> Result<Vec<String>> {
        let listing = self.store.list_with_delimiter(None).await;
        let listing = listing.map_err(|cause| error!(IO_ERROR, "could not list the data folder: {cause}"))?;
        let files = listing.objects.iter().filter_map(|object| object.location.filename()?.strip_suffix(SUFFIX));
        let folders = listing.common_prefixes.iter().filter_map(Path::filename);
        let names = files.chain(folders.map(|name| name.strip_suffix(SUFFIX).unwrap_or(name)));
        let names: BTreeSet<_> = names.filter(|name| is_table_name(name)).map(str::to_owned).collect();
        self.snapshots.lock().retain(|name, _| names.contains(name));
        Ok(names.into_iter().collect())
    }

    /// The table's files as they are now. `name` must match exactly.
    pub async fn table(&self, name: &str) -> Result<Option<Arc<Table>>> {
        let objects = self.list(name).await?;
        if objects.is_empty() {
            self.snapshots.lock().remove(name);
            return Ok(None);
        }
        let previous = self.snapshots.lock().get(name).cloned();
        if let Some(unchanged) = previous.as_ref().filter(|previous| previous.objects == objects) {
            return Ok(unchanged.table.clone());
        }
        let files = self.load_footers(&objects, previous.as_ref().and_then(|known| known.table.as_deref())).await?;
        let table = (!files.is_empty()).then(|| Arc::new(Table::new(name, self.store.clone(), files)));
        self.snapshots.lock().insert(name.to_owned(), Arc::new(Snapshot { objects, table: table.clone() }));
        Ok(table)
    }

    /// The files that may hold the table's rows, sorted by path.
    async fn list(&self, name: &str) -> Result<Vec<ObjectMeta>> {
        let (true, Ok(plain), Ok(suffixed)) =
            (is_table_name(name), Path::parse(name), Path::parse(format!("{name}{SUFFIX}")))
        else {
            return Ok(Vec::new());
        };
        let failed = |cause| error!(IO_ERROR, "could not list the files of table \"{name}\": {cause}");
        let list = |folder| self.store.list(Some(folder)).try_collect::<Vec<_>>();
        let (file, in_plain) = future::join(self.store.head(&suffixed), list(&plain)).await;
        let in_suffixed = match file {
            Ok(file) if file.size == 0 => bail!(DATA_CORRUPTED, "could not read file \"{suffixed}\": it is empty"),
            Ok(file) => vec![file],
            Err(object_store::Error::NotFound { .. }) => data_files(name, list(&suffixed).await.map_err(failed)?)?,
            Err(cause) => return Err(failed(cause)),
        };
        // The folder `name.parquet` is the table `name`, and not also the table `name.parquet`.
        let in_plain = if name.ends_with(SUFFIX) { Vec::new() } else { data_files(name, in_plain.map_err(failed)?)? };
        if in_suffixed.is_empty() {
            return Ok(in_plain);
        }
        if !self.load_footers(&in_plain, None).await?.is_empty() {
            let message = error!(AMBIGUOUS_ALIAS, "table \"{name}\" is both \"{suffixed}\" and the folder \"{plain}\"");
            return Err(message.with_hint("Rename one of them."));
        }
        Ok(in_suffixed)
    }

    async fn load_footers(&self, objects: &[ObjectMeta], previous: Option<&Table>) -> Result<Vec<Arc<ParquetFile>>> {
        let known = previous.into_iter().flat_map(|table| &table.files);
        let known: HashMap<_, _> = known.map(|file| (&file.parquet.object.location, &file.parquet)).collect();
        let loads = objects.iter().map(|object| {
            let unchanged = known.get(&object.location).filter(|file| file.object == *object).map(|&file| file.clone());
            self.load_footer(object, unchanged)
        });
        let loads: Vec<_> = loads.collect();
        let files: Vec<_> = stream::iter(loads).buffered(CONCURRENT_FOOTERS).try_collect().await?;
        Ok(files.into_iter().flatten().collect())
    }

    async fn load_footer(
        &self,
        object: &ObjectMeta,
        unchanged: Option<Arc<ParquetFile>>,
    ) -> Result<Option<Arc<ParquetFile>>> {
        if unchanged.is_some() {
            return Ok(unchanged);
        }
        let (store, object) = (self.store.clone(), object.clone());
        let runtime = self.runtime.clone();
        let load = self.runtime.spawn_blocking(move || runtime.block_on(ParquetFile::load(&*store, &object)));
        Ok(load.await.map_err(Error::internal)??.map(Arc::new))
    }
}

/// Names come from SQL, so this also keeps a query inside the data folder.
fn is_table_name(name: &str) -> bool {
    const LONGEST_FILE_NAME: usize = 255;
    !name.is_empty() && name.len() + SUFFIX.len() <= LONGEST_FILE_NAME && !name.starts_with('.') && !name.contains('/')
}

/// Drops what jobs leave beside their data, and refuses the formats whose folders hold files that are not live.
fn data_files(table: &str, mut objects: Vec<ObjectMeta>) -> Result<Vec<ObjectMeta>> {
    let below_table = |object: &ObjectMeta| object.location.as_ref().find('/').map_or(0, |slash| slash + 1);
    for object in &objects {
        let path = &object.location.as_ref()[below_table(object)..];
        let format = match path.rsplit_once('/') {
            Some((folder, _)) if folder.split('/').any(|name| name == "_delta_log") => "Delta",
            Some((folder, _)) if folder.split('/').any(|name| name == ".hoodie") => "Hudi",
            Some((folder, name)) if folder.ends_with("metadata") && name.ends_with(".metadata.json") => "Iceberg",
            _ => continue,
        };
        let detail = "Its folder may hold deleted rows, so it cannot be read as plain Parquet.";
        return Err(Error::unsupported(format!("reading the {format} table \"{table}\"")).with_detail(detail));
    }
    objects.retain(|object| {
        let hidden =
            object.location.as_ref()[below_table(object)..].split('/').any(|name| name.starts_with(['_', '.']));
        object.size > 0 && !hidden
    });
    objects.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    Ok(objects)
}
