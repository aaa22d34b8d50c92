//! Lists a local folder.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::PathBuf;

use object_store::ObjectMeta;
use veer_expr::{Result, error};

use super::listing::{Listing, Names, PAGE_KEYS, Walk};
use super::walk::{self, if_present, object};

pub struct Folder {
    pub root: PathBuf,
    pub address: String,
}

impl Folder {
    pub fn open(address: &str) -> Result<Folder> {
        let root = std::path::absolute(address);
        let root = root.map_err(|cause| error!(UNDEFINED_FILE, "could not open folder \"{address}\": {cause}"))?;
        let address = root.to_string_lossy().trim_end_matches('/').to_owned();
        Ok(Folder { root, address })
    }

    pub fn names_in(&self, folder: &str, is_wanted: impl Fn(&str) -> bool, most: usize) -> Result<Names> {
        let failed = |cause| {
            let path = format!("{}/{folder}", self.address);
            error!(IO_ERROR, "could not list the folder \"{}\": {cause}", path.trim_end_matches('/'))
        };
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for entry in fs::read_dir(self.root.join(folder)).map_err(failed)?.take(most) {
            let entry = entry.map_err(failed)?;
            let Some(name) = entry.file_name().into_string().ok().filter(|name| is_wanted(name)) else { continue };
            // A broken link may stand for either. A query on its table says what is wrong.
            if entry.file_type().is_ok_and(|kind| kind.is_file()) || entry.path().is_file() {
                files.push(name);
            } else if entry.path().is_dir() || entry.path().is_symlink() {
                folders.push(name);
            }
        }
        Ok(Names { files, folders })
    }

    /// One that cannot be entered still shows that it is there, by an empty name.
    pub fn first_names(&self, path: &str) -> Result<Vec<String>> {
        let entries = match if_present(fs::read_dir(self.root.join(path))) {
            Ok(entries) => entries.into_iter().flatten().flatten().take(PAGE_KEYS),
            // Nothing need be readable outside the lake.
            Err(_) if path.contains("../") => return Ok(Vec::new()),
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Ok(vec![String::new()]),
            Err(cause) => return Err(error!(IO_ERROR, "could not list the files in \"{path}\": {cause}")),
        };
        Ok(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
    }

    pub fn find(&self, path: &str) -> Result<Option<ObjectMeta>> {
        let found = if_present(fs::metadata(self.root.join(path)));
        let file = found.and_then(|found| found.filter(Metadata::is_file).map(|file| object(path, &file)).transpose());
        file.map_err(|cause| error!(IO_ERROR, "could not read file \"{path}\": {cause}"))
    }

    pub fn files_after(&self, folder: &str, after: &str) -> Result<Vec<ObjectMeta>> {
        let failed = |cause| error!(IO_ERROR, "could not list the files in \"{folder}\": {cause}");
        let mut files = Vec::new();
        for entry in if_present(fs::read_dir(self.root.join(folder))).map_err(failed)?.into_iter().flatten() {
            if let Some(name) = entry.map_err(failed)?.file_name().to_str()
                && name > after
                && !name.contains(|c: char| c.is_ascii_control())
            {
                files.extend(self.find(&format!("{folder}/{name}"))?);
            }
        }
        Ok(files)
    }

    pub fn list(&self, path: &str, walk: Walk) -> Result<Listing> {
        let found = walk::list(&self.root, path, walk);
        found.map_err(|cause| error!(IO_ERROR, "could not list the files in \"{path}\": {cause}"))
    }
}
