//! Walks a local folder a level at a time, so that many threads share both wide folders and many small ones.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

use object_store::ObjectMeta;
use object_store::path::Path;

use super::listing::{Links, Listing, Unreadable, Walk};
use super::threads;

const BROKEN_LINK: &str = "it is a symbolic link to nothing";
/// Fewer take less time than it does to start a thread.
const LEAST_FOLDERS_PER_THREAD: usize = 64;
const LEAST_ENTRIES_PER_THREAD: usize = 256;

/// Differs between the versions of a file. The time of change is one that no writer can set back.
pub fn version_tag(metadata: &Metadata) -> String {
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
    format!("{:x}-{:x}-{times:x?}", metadata.ino(), metadata.len())
}

/// Files come and go while they are listed.
pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

pub fn object(path: &str, metadata: &Metadata) -> io::Result<ObjectMeta> {
    Ok(ObjectMeta {
        location: Path::parse(path).map_err(io::Error::other)?,
        last_modified: metadata.modified()?.into(),
        size: metadata.len(),
        e_tag: Some(version_tag(metadata)),
        version: None,
    })
}

struct Entered {
    path: String,
    metadata: Metadata,
    /// The device and inode of each folder on the way down, and its own.
    trail: Vec<(u64, u64)>,
}

enum Entry {
    File(ObjectMeta),
    Folder(String, Metadata),
    Link(String),
    Unreadable(Unreadable),
}

pub fn list(root: &std::path::Path, path: &str, walk: Walk) -> io::Result<Listing> {
    let mut found = Listing::default();
    if walk.links == Links::Report && !path.is_empty() {
        let mut steps = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
        if let Some(link) = steps.find(|step| root.join(step).is_symlink()) {
            found.links.push(link.to_owned());
            return Ok(found);
        }
    }
    let mut level = Vec::new();
    match if_present(fs::metadata(root.join(path)))? {
        Some(metadata) if metadata.is_dir() => level.push(enter(path.to_owned(), metadata, &[])?),
        Some(metadata) if metadata.is_file() => found.file = Some(object(path, &metadata)?),
        None if root.join(path).is_symlink() => {
            found.unreadable.push(Unreadable { path: path.to_owned(), cause: BROKEN_LINK });
        }
        _ => {}
    }
    while !level.is_empty() {
        level = list_level(root, &level, walk, &mut found)?;
    }
    Ok(found)
}

fn enter(path: String, metadata: Metadata, above: &[(u64, u64)]) -> io::Result<Entered> {
    let identity = (metadata.dev(), metadata.ino());
    if above.contains(&identity) {
        return Err(io::Error::other(format!("the symbolic link \"{path}\" makes a loop")));
    }
    Ok(Entered { path, metadata, trail: [above, &[identity]].concat() })
}

/// Gives the folders of the next.
fn list_level(root: &std::path::Path, level: &[Entered], walk: Walk, found: &mut Listing) -> io::Result<Vec<Entered>> {
    let names_in = |folder: &Entered| -> io::Result<Vec<OsString>> {
        let entries = if_present(fs::read_dir(root.join(&folder.path)))?.into_iter().flatten();
        entries.map(|entry| Ok(entry?.file_name())).collect()
    };
    let mut names = Vec::new();
    for (folder, own) in
        threads::map(level, threads::count(), LEAST_FOLDERS_PER_THREAD, names_in).into_iter().enumerate()
    {
        names.extend(
            own?.into_iter().filter(|name| (walk.is_wanted)(&name.to_string_lossy())).map(|name| (folder, name)),
        );
    }
    let inspect = |(folder, name): &(usize, OsString)| inspect(root, &level[*folder].path, name, walk.links);
    let entries = threads::map(&names, threads::count(), LEAST_ENTRIES_PER_THREAD, inspect);
    let (mut next, mut is_empty) = (Vec::new(), vec![true; level.len()]);
    for (&(folder, _), entry) in names.iter().zip(entries) {
        let Some(entry) = entry? else { continue };
        is_empty[folder] &= !matches!(entry, Entry::File(_) | Entry::Folder(..));
        match entry {
            Entry::File(object) => found.below.push(object),
            Entry::Folder(path, metadata) => next.push(enter(path, metadata, &level[folder].trail)?),
            Entry::Link(path) => found.links.push(path),
            Entry::Unreadable(unreadable) => found.unreadable.push(unreadable),
        }
    }
    // That a format's own folder is there, though empty, says that nothing has been committed.
    for (folder, _) in level.iter().zip(is_empty).filter(|(_, is_empty)| *is_empty) {
        found.below.push(ObjectMeta { size: 0, ..object(&folder.path, &folder.metadata)? });
    }
    Ok(next)
}

fn inspect(root: &std::path::Path, folder: &str, exact_name: &OsString, links: Links) -> io::Result<Option<Entry>> {
    let (name, place) = (exact_name.to_string_lossy(), root.join(folder).join(exact_name));
    let path = if folder.is_empty() { name.to_string() } else { format!("{folder}/{name}") };
    let Some(mut metadata) = if_present(fs::symlink_metadata(&place))? else { return Ok(None) };
    if metadata.is_symlink() {
        if links == Links::Report {
            return Ok(Some(Entry::Link(path)));
        }
        let Some(target) = if_present(fs::metadata(&place))? else {
            return Ok(Some(Entry::Unreadable(Unreadable { path, cause: BROKEN_LINK })));
        };
        metadata = target;
    }
    Ok(if exact_name.to_str().is_none() || name.contains(|c: char| c.is_ascii_control()) {
        let cause = "its name has a control character, or is not UTF-8";
        (metadata.is_dir() || metadata.len() > 0).then_some(Entry::Unreadable(Unreadable { path, cause }))
    } else if metadata.is_dir() {
        Some(Entry::Folder(path, metadata))
    } else if metadata.is_file() {
        Some(Entry::File(object(&path, &metadata)?))
    } else {
        None
    })
}
