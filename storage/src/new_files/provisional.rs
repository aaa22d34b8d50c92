//! A file or a folder that is deleted when its last handle goes, unless a commit has come to need it.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use object_store::path::Path;
use veer_expr::Result;

use crate::store::{Place, Store, threads, write_error};

pub struct Provisional {
    store: Arc<Store>,
    path: Path,
    is_folder: bool,
    is_kept: AtomicBool,
}

impl Provisional {
    pub fn file(store: &Arc<Store>, path: Path) -> Arc<Provisional> {
        Arc::new(Provisional { store: store.clone(), path, is_folder: false, is_kept: false.into() })
    }

    pub fn folder(store: &Arc<Store>, path: Path) -> Arc<Provisional> {
        Arc::new(Provisional { store: store.clone(), path, is_folder: true, is_kept: false.into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn keep(&self, is_kept: bool) {
        self.is_kept.store(is_kept, Relaxed);
    }

    /// Makes local files last a loss of power, with the folders above them. All lie in one store. Blocks.
    pub fn sync_all(files: &[&Provisional]) -> Result<()> {
        const CONCURRENT_SYNCS: usize = 16;
        let Some(Place::Folder(folder)) = files.first().map(|file| &file.store.place) else { return Ok(()) };
        let paths = files.iter().flat_map(|file| std::path::Path::new(file.path.as_ref()).ancestors());
        let paths = Vec::from_iter(BTreeSet::from_iter(paths));
        let sync = |path: &&std::path::Path| {
            let synced = File::open(folder.root.join(path)).and_then(|file| file.sync_all());
            synced.map_err(|cause| write_error(path.display(), &cause))
        };
        threads::map(&paths, CONCURRENT_SYNCS, 8, sync).into_iter().collect()
    }
}

/// What this fails to delete is left to VACUUM.
impl Drop for Provisional {
    fn drop(&mut self) {
        let (store, path, is_folder) = (self.store.clone(), self.path.clone(), self.is_folder);
        match &self.store.place {
            _ if *self.is_kept.get_mut() => {}
            Place::Folder(folder) if is_folder => drop(std::fs::remove_dir_all(folder.root.join(path.as_ref()))),
            Place::Folder(folder) => drop(std::fs::remove_file(folder.root.join(path.as_ref()))),
            Place::Bucket(_) => drop(self.store.io.runtime.spawn_blocking(move || match is_folder {
                true => store.delete_folder(path.as_ref()),
                false => store.io.runtime.block_on(store.delete(vec![path])),
            })),
        }
    }
}
