//! One version of a file that holds rows of a table.

mod describe;
mod file;
mod footer;
mod lazy;

pub use describe::describe;
pub use file::DataFile;
pub use footer::Footer;
pub use lazy::{LazyFile, LazyFiles};
