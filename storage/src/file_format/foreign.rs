//! Tells what a file is that lies beside the data and is in no format that Veer reads.
//!
//! Passing over one that holds rows would lose them without a word, so only what shows itself to be a document is.

use veer_expr::{Error, Result};

use crate::error::corrupt;

/// How much of a file is looked at.
pub const HEAD_BYTES: u64 = 4096;

const SIGNATURES: [(&[u8], &str); 6] = [
    (b"ORC", "ORC"),
    (b"Obj\x01", "Avro"),
    (b"ARROW1", "Arrow"),
    (b"FEA1", "Feather"),
    (b"SEQ\x06", "SequenceFile"),
    (b"RCF\x01", "RCFile"),
];
/// Only as a whole name, since `driver_license.csv` has rows.
#[rustfmt::skip]
const DOCUMENT_NAMES: &[&str] = &[
    "license", "licence", "notice", "changelog", "citation", "metadata", "columns", "codebook", "notes", "checksum",
    "checksums", "sha256sums", "md5sums", "success", "thumbs",
];
/// As in `orders_schema.json`.
const DOCUMENT_ENDINGS: &[&str] = &["readme", "manifest", "schema", "dictionary", "$folder$"];
#[rustfmt::skip]
const DOCUMENT_SUFFIXES: &[&str] = &[
    "md", "markdown", "rst", "pdf", "doc", "docx", "html", "htm", "png", "jpg", "jpeg", "gif", "svg", "log",
    "yaml", "yml", "toml", "ini", "cfg", "conf", "properties", "avsc", "proto", "ddl",
    "py", "ipynb", "r", "sh", "sql", "scala", "crc", "md5", "sha1", "sha256", "sha512", "sig", "asc", "dvc", "done", "ok",
    "lock",
];
const ROW_SUFFIXES: &[&str] = &["csv", "tsv", "psv", "tbl", "jsonl", "ndjson"];

fn suffix(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, suffix)| suffix)
}

pub fn is_named_as_document(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_document =
        |part: &str| DOCUMENT_NAMES.contains(&part) || DOCUMENT_ENDINGS.iter().any(|end| part.ends_with(end));
    let is_partition = name.contains('=');
    !is_partition && (DOCUMENT_SUFFIXES.contains(&suffix(&name)) || name.split('.').any(is_document))
}

/// Fails if the file may hold rows. `head` is its start.
pub fn check_is_document(name: &str, head: &[u8]) -> Result<()> {
    let refused =
        |error: Error| Err(error.with_hint("If it holds no rows, start its name with \"_\" or move it away."));
    let text = as_text(head);
    let signed = SIGNATURES.iter().find(|(signature, _)| text.is_none() && head.starts_with(signature));
    if let Some((_, format)) = signed {
        return refused(Error::unsupported(format!("the {format} format")));
    }
    if is_named_as_document(name) {
        return Ok(());
    }
    let Some(text) = text else {
        return refused(corrupt("it does not start like Parquet, so it is damaged or in another format"));
    };
    // Hive, Athena and Redshift name their files as `000000_0`.
    let is_numbered = name.starts_with(|first: char| first.is_ascii_digit()) && suffix(name) != "txt";
    let is_named_as_part = name.starts_with("part-") || is_numbered;
    if is_named_as_part || ROW_SUFFIXES.contains(&suffix(&name.to_lowercase())) || looks_like_rows(text) {
        let error = Error::unsupported("reading rows from a text file beside another format, or without its suffix,");
        return Err(
            error.with_hint("Read it by read_csv or read_json. If it holds no rows, start its name with \"_\".")
        );
    }
    Ok(())
}

/// Its last character may be cut.
fn as_text(head: &[u8]) -> Option<&str> {
    let first = head.utf8_chunks().next()?;
    let is_control = |c: char| c.is_ascii_control() && !c.is_ascii_whitespace() && c != HIVE_DELIMITER;
    (head.len() - first.valid().len() < 4 && !first.valid().contains(is_control)).then(|| first.valid())
}

const HIVE_DELIMITER: char = '\u{1}';

/// JSON Lines, an array of objects, or lines with the same number of delimiters.
fn looks_like_rows(text: &str) -> bool {
    let is_cut = text.len() + 4 > HEAD_BYTES as usize;
    let text = text.trim_start_matches('\u{feff}').trim();
    let lines: Vec<_> = text.lines().take(3).collect();
    let is_delimited = |delimiter: char| {
        let count = |line: &str| line.split('"').step_by(2).map(|bare| bare.matches(delimiter).count()).sum::<usize>();
        // The last line may be cut.
        let whole = &lines[..lines.len() - usize::from(is_cut && lines.len() == text.lines().count())];
        !whole.is_empty() && count(lines[0]) > 0 && whole.iter().all(|line| count(line) == count(lines[0]))
    };
    if text.starts_with('{') {
        // A document is indented, and a row is on one line.
        return lines.iter().all(|line| line.starts_with('{') && line.trim_end().len() > 1);
    }
    text.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{'))
        || text.contains(HIVE_DELIMITER)
        || lines.len() > 1 && [',', ';', '\t', '|'].into_iter().any(is_delimited)
}
