//! Names, rights, settings, definitions and system tables. Knows nothing of sessions or the wire.
//!
//! A statement sees all of them through one [`Visible`], which applies the search path and the user's rights.
//!
//! This crate is internal to Veer: its API may change in any release.

mod access;
mod activity;
mod columns;
mod commit;
mod define;
mod draft;
mod functions;
mod inputs;
mod keys;
mod late_bindings;
mod listing;
mod lookup;
mod materialized;
mod notices;
mod oids;
mod renames;
mod rights;
mod search_path;
pub mod settings;
mod source;
mod stored;
mod system;
mod tables;
mod temporary;
mod users;
mod views;
mod visible;
mod writable;

pub use access::Directory;
pub use activity::{Activity, ActivityView, Signal};
pub use columns::check_distinct;
pub use draft::{Draft, StoredDraft};
pub use functions::check_replacement;
pub use keys::add_key;
pub use late_bindings::LateBindings;
pub use materialized::Refresh;
pub use oids::{DATABASE as DATABASE_OID, of_role as role_oid};
pub use source::{Definition, Listed, Schema, Source, View};
pub use system::rows::{Cell, Row};
pub use temporary::{Content, Temporaries, Temporary, TemporaryTable};
pub use users::{Grant, Login, LoginKind, User, Users};
pub use visible::{Statement, Visible};
pub use writable::{Rows, Writable};
