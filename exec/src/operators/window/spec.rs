//! What a window operator computes, from which of the collected columns.

use veer_expr::{Expr, Physical};
use veer_planner::plan::{WindowCall, WindowFunction};

use crate::rows::SortKeys;

pub(super) struct WindowSpec {
    /// The partition keys, and then the order keys, by their places in the collected rows.
    pub keys: SortKeys,
    pub partition_keys: usize,
    pub calls: Vec<WindowCall>,
    /// Where each expression of the calls lies in the collected rows.
    pub places: Vec<(Expr, usize)>,
    pub outputs: Vec<Origin>,
    pub types: Vec<Physical>,
    /// Only so many of each partition's first rows are read, and their peers.
    pub top: Option<usize>,
}

pub(super) enum Origin {
    Input(usize),
    Call(usize),
}

impl WindowSpec {
    /// Whether no call tells peers from other rows.
    pub fn numbers_only(&self) -> bool {
        self.calls.iter().all(|call| call.function == WindowFunction::RowNumber)
    }

    pub fn place_of(&self, expr: &Expr) -> Option<usize> {
        self.places.iter().find(|(known, _)| known == expr).map(|(_, place)| *place)
    }
}
