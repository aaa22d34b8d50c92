//! Lists a local folder.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use object_store::ObjectMeta;
use object_store::path::Path;
use veer_expr::{Result, error};

use super::{Links, Listing, PAGE_KEYS};

/// Hidden folders that tell a table's format. No other is entered.
const FORMAT_FOLDERS: [&str; 2] = ["_delta_log", ".hoodie"];

pub struct Folder {
    pub root: PathBuf,
    pub address: String,
}

/// Differs between the versions of a file. The time of change is one that no writer can set back.
pub fn version_tag(metadata: &Metadata) -> String {
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
    format!("{:x}-{:x}-{times:x?}", metadata.ino(), metadata.len())
}

/// Files come and go while they are listed, and a link may be broken.
fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Uploads in progress are called `name#1`.
fn is_unfinished(name: &str) -> bool {
    name.split_once('#').is_some_and(|(_, end)| !end.is_empty() && end.bytes().all(|byte| byte.is_ascii_digit()))
}

fn object(path: &str, metadata: &Metadata) -> io::Result<ObjectMeta> {
    Ok(ObjectMeta {
        location: Path::parse(path).map_err(io::Error::other)?,
        last_modified: metadata.modified()?.into(),
        size: metadata.len(),
        e_tag: Some(version_tag(metadata)),
        version: None,
    })
}

impl Folder {
    pub fn open(address: &str) -> Result<Folder> {
        let root = std::path::absolute(address);
        let root = root.map_err(|cause| error!(UNDEFINED_FILE, "could not open folder \"{address}\": {cause}"))?;
        let address = root.to_string_lossy().trim_end_matches('/').to_owned();
        Ok(Folder { root, address })
    }

    pub fn top_names(&self) -> Result<(Vec<String>, Vec<String>)> {
        let failed = |cause| error!(IO_ERROR, "could not list the folder \"{}\": {cause}", self.address);
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for entry in fs::read_dir(&self.root).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            if let (Ok(name), Ok(metadata)) = (entry.file_name().into_string(), fs::metadata(entry.path())) {
                if metadata.is_dir() { &mut folders } else { &mut files }.push(name);
            }
        }
        Ok((files, folders))
    }

    /// One that cannot be entered still shows that it is there, by an empty name.
    pub fn first_names(&self, path: &str) -> Result<Vec<String>> {
        let entries = match if_present(fs::read_dir(self.root.join(path))) {
            Ok(entries) => entries.into_iter().flatten().flatten().take(PAGE_KEYS),
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Ok(vec![String::new()]),
            Err(cause) => return Err(error!(IO_ERROR, "could not list the files in \"{path}\": {cause}")),
        };
        Ok(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
    }

    pub fn list(&self, path: &str, links: Links) -> Result<Listing> {
        let mut walk = Walk { folder: self, links, entered: Vec::new(), found: Listing::default() };
        match walk.start(path) {
            Ok(()) => Ok(walk.found),
            Err(cause) => Err(error!(IO_ERROR, "could not list the files in \"{path}\": {cause}")),
        }
    }
}

struct Walk<'a> {
    folder: &'a Folder,
    links: Links,
    /// The device and inode of each folder on the way down.
    entered: Vec<(u64, u64)>,
    found: Listing,
}

impl Walk<'_> {
    fn start(&mut self, path: &str) -> io::Result<()> {
        if self.links == Links::Report && !path.is_empty() {
            let mut steps = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
            if let Some(link) = steps.find(|step| self.folder.root.join(step).is_symlink()) {
                self.found.links.push(link.to_owned());
                return Ok(());
            }
        }
        match if_present(fs::metadata(self.folder.root.join(path)))? {
            Some(metadata) if metadata.is_dir() => self.enter(path, &metadata)?,
            Some(metadata) if metadata.is_file() => self.found.file = Some(object(path, &metadata)?),
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, path: &str, own: &Metadata) -> io::Result<()> {
        if self.entered.contains(&(own.dev(), own.ino())) {
            return Err(io::Error::other(format!("the symbolic link \"{path}\" makes a loop")));
        }
        self.entered.push((own.dev(), own.ino()));
        for entry in if_present(fs::read_dir(self.folder.root.join(path)))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name();
            let is_hidden = name.as_encoded_bytes().starts_with(b"_") || name.as_encoded_bytes().starts_with(b".");
            if is_hidden && !FORMAT_FOLDERS.iter().any(|format| name == *format) {
                continue;
            }
            let name = name.to_str().ok_or_else(|| io::Error::other(format!("the name {name:?} is not UTF-8")))?;
            let inner = if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") };
            let metadata = match if_present(entry.metadata())? {
                Some(link) if link.is_symlink() && self.links == Links::Report => {
                    self.found.links.push(inner);
                    continue;
                }
                Some(link) if link.is_symlink() => if_present(fs::metadata(entry.path()))?,
                other => other,
            };
            match metadata {
                Some(metadata) if metadata.is_dir() => self.enter(&inner, &metadata)?,
                Some(metadata) if metadata.is_file() && !is_unfinished(name) => {
                    self.found.below.push(object(&inner, &metadata)?);
                }
                _ => {}
            }
        }
        self.entered.pop();
        Ok(())
    }
}
