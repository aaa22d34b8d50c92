//! Roles and their rights: what follows from the stored ones, and the statements that change them.

mod directory;
mod grants;
mod memberships;
mod owners;
mod policies;
mod rights;
mod role_edits;
mod roles;

pub use directory::{Directory, READ_ALL_DATA, reachable};
pub use grants::{SCHEMA_PRIVILEGES, TABLE_PRIVILEGES, grants_of};
pub use rights::{Readable, Rights};
