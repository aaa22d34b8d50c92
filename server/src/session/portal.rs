//! Statements that are bound and perhaps running: the protocol's portals, and cursors.

use std::sync::Arc;

use veer_expr::{Error, Result, bail, error};

use super::cursor::SharedCursor;
use super::{Bound, Columns, Formats, RowStream, Session};

const MAX_PORTALS: usize = 10_000;

pub struct Portal {
    pub text: Arc<str>,
    pub columns: Option<Columns>,
    pub formats: Formats,
    pub state: PortalState,
    /// Whether it outlives a commit.
    pub(super) holds: bool,
    /// Later ones have greater numbers. Once it has outlived a commit, 0.
    pub(super) number: u64,
}

pub enum PortalState {
    Empty,
    Ready(Bound),
    Running(RowStream),
    Cursor(SharedCursor),
    Finished,
}

impl Portal {
    pub fn new(text: Arc<str>, columns: Option<Columns>, formats: Formats, state: PortalState) -> Portal {
        Portal { text, columns, formats, state, holds: false, number: veer_expr::next_id() + 1 }
    }
}

pub fn no_cursor(name: &str) -> Error {
    error!(INVALID_CURSOR_NAME, "cursor \"{name}\" does not exist")
}

impl Session {
    /// Precedes the making of a named portal or a cursor.
    pub fn check_new_portal(&self, name: &str) -> Result<()> {
        if self.portals.contains_key(name) {
            bail!(DUPLICATE_CURSOR, "cursor \"{name}\" already exists");
        } else if self.portals.len() - usize::from(self.portals.contains_key("")) >= MAX_PORTALS {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a session can have at most {MAX_PORTALS} open cursors and portals");
        }
        Ok(())
    }

    pub(super) async fn portal_rows(&mut self, name: &str) -> Result<RowStream> {
        let portal = self.portals.get_mut(name).ok_or_else(|| no_cursor(name))?;
        match std::mem::replace(&mut portal.state, PortalState::Finished) {
            PortalState::Running(rows) => Ok(rows),
            PortalState::Ready(Bound::Query(planned)) => Ok(planned.execute(&self.engine, portal.formats.clone())),
            PortalState::Ready(Bound::Constant(row)) => row.encode(&portal.formats),
            _ => bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "portal \"{name}\" cannot be run"),
        }
    }

    /// Gives a portal back the rows that it has yet to send.
    pub fn suspend(&mut self, name: &str, rows: RowStream) {
        if let Some(portal) = self.portals.get_mut(name) {
            portal.state = PortalState::Running(rows);
        }
    }
}
