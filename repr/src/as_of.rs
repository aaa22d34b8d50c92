//! An earlier version of a table, as a query names it.

use std::fmt;

use crate::temporal::{Timestamptz, iso};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AsOf {
    Number(i64),
    /// A branch or a tag, or else a number in quotes.
    Name(String),
    /// In microseconds since 1970.
    Time(i64),
}

impl fmt::Display for AsOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AsOf::Number(number) => write!(f, "version {number}"),
            AsOf::Name(name) => write!(f, "version \"{name}\""),
            AsOf::Time(micros) => {
                let mut text = Vec::new();
                iso::write_timestamp(Timestamptz(*micros).utc(), Some(0), &mut text);
                write!(f, "version at {}", String::from_utf8_lossy(&text))
            }
        }
    }
}
