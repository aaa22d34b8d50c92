//! A path or a glob within a lake.

use std::fmt;

use glob::MatchOptions;
use veer_expr::{Result, bail, error};

use crate::file_format::text::named_table;
use crate::store::{Links, Listing, Store};
use crate::table_format;

const LONGEST: usize = 4096;
/// Each one multiplies the work of a match that fails.
const MOST_WILDCARDS: usize = 8;
const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

/// Stands for the files that it matches, and for those in the folders that it matches.
#[derive(Clone)]
pub struct Pattern {
    /// The names before the first that has a wildcard.
    fixed: String,
    /// The rest.
    glob: Option<glob::Pattern>,
}

impl Pattern {
    /// `path` is relative to the lake.
    pub(crate) fn new(path: &str) -> Result<Pattern> {
        if path.len() > LONGEST || path.replace("**", "*").matches('*').count() > MOST_WILDCARDS {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a path may have up to {LONGEST} bytes and {MOST_WILDCARDS} asterisks");
        }
        let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        if names.contains(&"..") {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for path \"{path}\": it contains \"..\"");
        }
        let (fixed, rest) = names.split_at(names.iter().take_while(|name| !name.contains(['*', '?', '['])).count());
        let glob = (!rest.is_empty()).then(|| glob::Pattern::new(&rest.join("/"))).transpose();
        let glob =
            glob.map_err(|cause| error!(INVALID_PARAMETER_VALUE, "invalid pattern \"{path}\": {}", cause.msg))?;
        Ok(Pattern { fixed: fixed.join("/"), glob })
    }

    /// The one table whose files it can match, if there is only one.
    pub fn table(&self) -> Option<&str> {
        self.fixed
            .split('/')
            .next()
            .filter(|name| !name.is_empty())
            .map(|name| name.strip_suffix(".parquet").unwrap_or(name))
    }

    pub(super) fn fixed(&self) -> &str {
        &self.fixed
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.glob.is_some()
    }

    /// As `*.csv` does, and not `*`.
    pub(super) fn matches_by_suffix(&self) -> bool {
        self.glob.as_ref().is_some_and(|glob| named_table(glob.as_str()).is_some())
    }

    fn rest<'a>(&self, path: &'a str) -> &'a str {
        path.get(self.fixed.len()..).unwrap_or("").trim_start_matches('/')
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        let rest = self.rest(path);
        let mut with_folders = rest.match_indices('/').map(|(end, _)| &rest[..end]).chain([rest]);
        self.glob.as_ref().is_none_or(|glob| with_folders.any(|path| glob.matches_with(path, OPTIONS)))
    }

    /// Whether it could match `path` or something below it.
    pub(super) fn reaches(&self, path: &str) -> bool {
        let (Some(glob), rest) = (&self.glob, self.rest(path)) else { return true };
        let pairs = glob.as_str().split('/').zip(rest.split('/').filter(|name| !name.is_empty()));
        let mut pairs = pairs.take_while(|(wanted, _)| *wanted != "**");
        pairs.all(|(wanted, name)| glob::Pattern::new(wanted).is_ok_and(|wanted| wanted.matches(name)))
    }

    pub(super) fn list(&self, store: &Store) -> Result<Listing> {
        let listing = table_format::list(store, &[&self.fixed], Links::Report)?.remove(0);
        if let Some(link) = listing.links.iter().find(|link| self.reaches(link)) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for path \"{self}\": \"{link}\" is a symbolic link");
        }
        Ok(listing)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.glob {
            Some(glob) if self.fixed.is_empty() => write!(f, "{glob}"),
            Some(glob) => write!(f, "{}/{glob}", self.fixed),
            None => f.write_str(&self.fixed),
        }
    }
}
