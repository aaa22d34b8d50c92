//! What a listing is asked for, and what it finds.

use object_store::ObjectMeta;

/// The keys in one answer to a listing.
pub const PAGE_KEYS: usize = 1000;

#[derive(Clone, Copy)]
pub struct Walk {
    pub links: Links,
    /// Takes the name of a file or a folder. Nothing below an unwanted folder is listed.
    pub is_wanted: fn(&str) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    Report,
}

/// What lies directly in a folder.
#[derive(Default)]
pub struct Names {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

impl Names {
    /// From those of the files below it, in order.
    pub fn of_paths(paths: &[String]) -> Names {
        let files = paths.iter().filter(|path| !path.contains('/')).cloned().collect();
        let mut folders: Vec<_> = paths.iter().filter_map(|path| Some(path.split_once('/')?.0.to_owned())).collect();
        folders.dedup();
        Names { files, folders }
    }
}

/// What lies at a path, or below it.
#[derive(Default, PartialEq)]
pub struct Listing {
    /// The path's own file, if it is one.
    pub file: Option<ObjectMeta>,
    /// A folder may be among them, as an empty file.
    pub below: Vec<ObjectMeta>,
    pub unreadable: Vec<Unreadable>,
    /// The symbolic links that were not followed.
    pub links: Vec<String>,
}

/// Something that is listed and cannot be opened.
#[derive(PartialEq)]
pub struct Unreadable {
    pub path: String,
    pub cause: &'static str,
}
