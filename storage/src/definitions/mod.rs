//! What users have defined: schemas, views, tables, comments, roles and their rights.

mod change;
mod log;
mod objects;
mod roles;
mod state;

pub use log::{DefinitionLog, FOLDER};
pub use objects::{Binding, Condition, Entry, Grant, Home, Input, KeyNames, Name, Object, Policy, RowSecurity};
pub use roles::{Membership, PUBLIC, Role};
pub use state::{Definitions, function_key, function_of};
