//! Which groups have had a value: the others' result is NULL.

use super::Groups;
use crate::{Buffer, all_true};

#[derive(Default)]
pub(super) struct Seen {
    flags: Vec<bool>,
    /// All groups below this have been seen, so a batch that brings no new group needs no marking.
    first_unseen: usize,
}

impl Seen {
    pub(super) fn grow(&mut self, groups: usize) {
        self.flags.resize(groups, false);
    }

    pub(super) fn mark(&mut self, groups: Groups<'_>, valid: Option<&[bool]>) {
        let flags = &mut self.flags[..];
        match (groups, valid) {
            _ if self.first_unseen == flags.len() => return,
            (Groups::Each(groups), None) => groups.iter().for_each(|&group| flags[group as usize] = true),
            _ => (0..groups.rows()).for_each(|row| flags[groups.of(row)] |= valid.is_none_or(|valid| valid[row])),
        }
        self.first_unseen += flags[self.first_unseen..].iter().take_while(|&&seen| seen).count();
    }

    pub(super) fn into_valid(self) -> Option<Buffer<bool>> {
        (!all_true(&self.flags)).then(|| self.flags.into())
    }
}
