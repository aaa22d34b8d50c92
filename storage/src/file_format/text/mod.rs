//! CSV and JSON files.
//!
//! Such a file has no footer, so one is made: a first pass, on all cores, goes through the whole text. It cuts the text into
//! blocks of whole rows, which serve as row groups, and gathers [`evidence`] of each column's type from every value. So a
//! type is never a guess from a sample, and a scan starts with exact row counts. A scan splits each block once, and converts
//! only the columns that it needs.

mod blocks;
mod cells;
mod csv;
mod evidence;
mod json;
mod moments;
mod name;
mod numbers;
mod options;
mod plain;
mod reader;
mod reading;

use std::sync::Arc;

pub use name::{Syntax, check_may_hold_rows, named_table};
pub use options::TextOptions;
pub use plain::Plain;
use veer_expr::Result;

use self::reader::{Surveyed, TextReader};
use super::format::FileReader;
use crate::store::Io;

/// Reads all of the file `name`, whose bytes are `stored`. Blocks.
pub fn open(name: &str, stored: Plain, options: &Arc<TextOptions>, io: &Arc<Io>) -> Result<Box<dyn FileReader>> {
    let stored_size = stored.size();
    let text = plain::decoded(stored, name, options, io)?;
    name::check_is_no_catalog(&text.read(0..text.size().min(64))?)?;
    let surveyed: Surveyed = match options.syntax {
        Syntax::Csv => csv::survey(&text, name, options, io)?,
        Syntax::Json => json::survey(&text, options, io)?,
    };
    Ok(Box::new(TextReader::new(surveyed, text, name, stored_size, options, io)))
}
