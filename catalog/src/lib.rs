//! Names, rights, settings, definitions and system tables. Knows nothing of sessions or the wire.
//!
//! A statement sees all of them through one [`Visible`], which applies the search path and the user's rights.
//!
//! This crate is internal to Veer: its API may change in any release.

mod access;
mod activity;
mod columns;
mod define;
mod functions;
mod late_bindings;
mod listing;
mod lookup;
mod notices;
mod oids;
mod rights;
mod search_path;
pub mod settings;
mod source;
mod stored;
mod system;
mod temporary;
mod users;
mod views;
mod visible;

pub use access::Directory;
pub use activity::{Activity, ActivityView, Signal};
pub use columns::{check_distinct, renamed};
pub use functions::check_replacement;
pub use late_bindings::LateBindings;
pub use oids::{DATABASE as DATABASE_OID, of_role as role_oid};
pub use source::{Definition, Listed, Schema, Source, View};
pub use system::rows::{Cell, Row};
pub use temporary::{Collector, Content, Temporaries, Temporary, TemporaryTable};
pub use users::{Grant, Login, LoginKind, User, Users};
pub use visible::{Statement, Visible};
