//! The work of one morsel.

use std::ops::Range;
use std::sync::Arc;

use veer_expr::Value;

use super::prune::Possible;
use crate::file_format::Page;

/// Some rows of a row group.
#[derive(Clone)]
pub struct Part {
    /// Among the plan's.
    pub file: usize,
    /// Among the file's.
    pub group: usize,
    /// How many rows the table has before the row group, and how many of those the file has.
    pub start_in_table: u64,
    pub start_in_file: u64,
    pub rows: Range<u32>,
    /// It is the one that stands for its row group in counts.
    pub is_first: bool,
    /// For each test, whether the statistics prove that every row passes.
    pub proven: Arc<[bool]>,
    /// What the column of the scan's bound may be.
    pub bounded: Option<Arc<Possible>>,
    pub access: Access,
}

#[derive(Clone)]
pub enum Access {
    AllRows,
    Pages(Arc<PageSelection>),
    /// The least and greatest value of each output. They stand in for the rows.
    Extremes(Arc<[[Value; 2]]>),
}

/// What page indexes leave of a row group.
pub struct PageSelection {
    /// In order, and apart from each other.
    pub rows: Vec<Range<u32>>,
    /// The pages of some of the file's columns.
    pub pages: Vec<(usize, Arc<[Page]>)>,
}

impl PageSelection {
    pub fn pages_of(&self, stored: usize) -> Option<&Arc<[Page]>> {
        self.pages.iter().find(|(own, _)| *own == stored).map(|(_, pages)| pages)
    }

    /// Those of its rows that lie within `rows`.
    pub fn within(&self, rows: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let later = self.rows[self.rows.partition_point(|own| own.end <= rows.start)..].iter();
        later.map(move |own| own.start.max(rows.start)..own.end.min(rows.end)).take_while(|shared| !shared.is_empty())
    }
}

impl Part {
    /// The first run of wanted rows from `row` on.
    pub fn next_rows(&self, row: u32) -> Option<Range<u32>> {
        match &self.access {
            Access::Pages(selection) => selection.within(row..self.rows.end).next(),
            _ => Some(row..self.rows.end).filter(|rest| !rest.is_empty()),
        }
    }
}
