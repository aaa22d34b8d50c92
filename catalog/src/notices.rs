//! What a statement tells its client beside its result.

use veer_expr::{Error, Result, SqlState};

/// Each is a warning, unless its state is that of success.
pub type Notices = Vec<Error>;

pub fn notice(message: String) -> Error {
    Error::new(SqlState::SUCCESSFUL_COMPLETION, message)
}

/// The error, or a notice in its place.
pub fn skip(allowed: bool, error: Error) -> Result<Notices> {
    if allowed { Ok(vec![notice(format!("{error}, skipping"))]) } else { Err(error) }
}
