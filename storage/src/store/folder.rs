//! Lists a local folder.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use object_store::ObjectMeta;
use object_store::path::Path;
use veer_expr::{Result, error};

use super::listing::{Links, Listing, PAGE_KEYS, Unreadable, Walk};

const BROKEN_LINK: &str = "it is a symbolic link to nothing";

pub struct Folder {
    pub root: PathBuf,
    pub address: String,
}

/// Differs between the versions of a file. The time of change is one that no writer can set back.
pub fn version_tag(metadata: &Metadata) -> String {
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
    format!("{:x}-{:x}-{times:x?}", metadata.ino(), metadata.len())
}

/// Files come and go while they are listed.
fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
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
            let Ok(name) = entry.file_name().into_string() else { continue };
            // A broken link may stand for either. A query on its table says what is wrong.
            if entry.path().is_file() {
                files.push(name);
            } else if entry.path().is_dir() || entry.path().is_symlink() {
                folders.push(name);
            }
        }
        Ok((files, folders))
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
        let mut walker = Walker { folder: self, walk, entered: Vec::new(), found: Listing::default() };
        match walker.start(path) {
            Ok(()) => Ok(walker.found),
            Err(cause) => Err(error!(IO_ERROR, "could not list the files in \"{path}\": {cause}")),
        }
    }
}

struct Walker<'a> {
    folder: &'a Folder,
    walk: Walk,
    /// The device and inode of each folder on the way down.
    entered: Vec<(u64, u64)>,
    found: Listing,
}

impl Walker<'_> {
    fn start(&mut self, path: &str) -> io::Result<()> {
        if self.walk.links == Links::Report && !path.is_empty() {
            let mut steps = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
            if let Some(link) = steps.find(|step| self.folder.root.join(step).is_symlink()) {
                self.found.links.push(link.to_owned());
                return Ok(());
            }
        }
        let place = self.folder.root.join(path);
        match if_present(fs::metadata(&place))? {
            Some(metadata) if metadata.is_dir() => self.enter(path, &metadata)?,
            Some(metadata) if metadata.is_file() => self.found.file = Some(object(path, &metadata)?),
            None if place.is_symlink() => self.note_unreadable(path, BROKEN_LINK),
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, path: &str, own: &Metadata) -> io::Result<()> {
        if self.entered.contains(&(own.dev(), own.ino())) {
            return Err(io::Error::other(format!("the symbolic link \"{path}\" makes a loop")));
        }
        self.entered.push((own.dev(), own.ino()));
        let known_files = self.found.below.len();
        for entry in if_present(fs::read_dir(self.folder.root.join(path)))?.into_iter().flatten() {
            self.visit(path, &entry?)?;
        }
        // That a format's own folder is there, though empty, says that nothing has been committed.
        if self.found.below.len() == known_files {
            self.found.below.push(ObjectMeta { size: 0, ..object(path, own)? });
        }
        self.entered.pop();
        Ok(())
    }

    fn visit(&mut self, folder: &str, entry: &DirEntry) -> io::Result<()> {
        let exact_name = entry.file_name();
        let name = exact_name.to_string_lossy();
        if !(self.walk.is_wanted)(&name) {
            return Ok(());
        }
        let path = if folder.is_empty() { name.to_string() } else { format!("{folder}/{name}") };
        let Some(mut metadata) = if_present(entry.metadata())? else { return Ok(()) };
        if metadata.is_symlink() {
            if self.walk.links == Links::Report {
                self.found.links.push(path);
                return Ok(());
            }
            let Some(target) = if_present(fs::metadata(entry.path()))? else {
                self.note_unreadable(&path, BROKEN_LINK);
                return Ok(());
            };
            metadata = target;
        }
        if exact_name.to_str().is_none() || name.contains(|c: char| c.is_ascii_control()) {
            if metadata.is_dir() || metadata.len() > 0 {
                self.note_unreadable(&path, "its name has a control character, or is not UTF-8");
            }
        } else if metadata.is_dir() {
            self.enter(&path, &metadata)?;
        } else if metadata.is_file() {
            self.found.below.push(object(&path, &metadata)?);
        }
        Ok(())
    }

    fn note_unreadable(&mut self, path: &str, cause: &'static str) {
        self.found.unreadable.push(Unreadable { path: path.to_owned(), cause });
    }
}
