//! What a file's name says of its text.

use veer_expr::{Result, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Csv,
    Json,
}

const SUFFIXES: [(&str, Syntax); 5] = [
    ("csv", Syntax::Csv),
    ("tsv", Syntax::Csv),
    ("json", Syntax::Json),
    ("jsonl", Syntax::Json),
    ("ndjson", Syntax::Json),
];
/// Files with these are read only where a query names their format.
const OTHER_ROW_SUFFIXES: [&str; 8] = ["txt", "text", "dat", "data", "tab", "tbl", "psv", "geojson"];
const COMPRESSION_SUFFIXES: [&str; 4] = ["gz", "gzip", "zst", "zstd"];

fn is_among(suffix: &str, known: &[&str]) -> bool {
    known.iter().any(|known| known.eq_ignore_ascii_case(suffix))
}

/// The name without its suffixes, and the one that tells its format.
pub fn split(name: &str) -> Option<(&str, &str)> {
    match name.rsplit_once('.')? {
        (rest, suffix) if is_among(suffix, &COMPRESSION_SUFFIXES) => rest.rsplit_once('.'),
        parts => Some(parts),
    }
}

/// The table that a file of this name is, as `orders` for `orders.CSV.gz`.
pub fn named_table(name: &str) -> Option<(&str, Syntax)> {
    let (stem, suffix) = split(name)?;
    SUFFIXES.iter().find(|(known, _)| known.eq_ignore_ascii_case(suffix)).map(|&(_, syntax)| (stem, syntax))
}

impl Syntax {
    pub fn name(self) -> &'static str {
        match self {
            Syntax::Csv => "csv",
            Syntax::Json => "json",
        }
    }
}

/// Any text reads as CSV, so a key or a configuration file that lies in a lake must not be taken for one.
pub fn check_may_hold_rows(path: &str) -> Result<()> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_rows = named_table(name).is_some() || split(name).is_none_or(|(_, it)| is_among(it, &OTHER_ROW_SUFFIXES));
    if !is_rows || path.split('/').any(|name| name.starts_with('.')) {
        let error = error!(INSUFFICIENT_PRIVILEGE, "permission denied to read it as text");
        return Err(error.with_hint("Its name must be that of a data file, such as *.csv or *.txt, and not hidden."));
    }
    Ok(())
}

/// A catalog holds the verifiers of passwords, wherever it lies and whichever server it belongs to.
pub fn check_is_no_catalog(head: &[u8]) -> Result<()> {
    let bare: Vec<u8> =
        head.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && !byte.is_ascii_digit()).collect();
    if bare.starts_with(br#"{"format":,"id":""#) {
        bail!(INSUFFICIENT_PRIVILEGE, "permission denied, since it belongs to a catalog of Veer");
    }
    Ok(())
}
