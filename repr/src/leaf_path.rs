//! The way from a nested column to one of its leaves.

use std::sync::Arc;

/// A leaf that lies below a list or a map is an array, with an element for each of theirs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    Field(Arc<str>),
    Elements,
    MapKeys,
    MapValues,
    /// A NULL, of any type, for each element of a list or each pair of a map.
    Entries,
}

impl PathStep {
    pub fn repeats(&self) -> bool {
        !matches!(self, PathStep::Field(_))
    }
}

impl std::fmt::Display for PathStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            PathStep::Field(name) => write!(f, ".{name}"),
            PathStep::Elements | PathStep::Entries => f.write_str("[]"),
            PathStep::MapKeys => f.write_str(".keys[]"),
            PathStep::MapValues => f.write_str(".values[]"),
        }
    }
}
