//! The users of the configuration, and who a session is.

use std::sync::Arc;

/// An admin may also see and cancel the queries of others, and change stored definitions.
pub struct User {
    pub name: String,
    pub is_admin: bool,
    /// Absent if the user may read everything.
    pub grants: Option<Vec<Grant>>,
}

pub type Users = Arc<[Arc<User>]>;

/// A whole schema, or one table or view of it.
#[derive(Clone)]
pub struct Grant {
    pub schema: String,
    pub relation: Option<String>,
}

/// Who has logged in. What they may do is looked up for each statement.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login {
    pub name: String,
    pub kind: LoginKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LoginKind {
    /// On a server without users, whoever connects is an admin.
    Anonymous,
    Configured,
    /// With the id of the role.
    Stored(u64),
}

impl Login {
    pub fn anonymous(name: &str) -> Login {
        Login { name: name.to_owned(), kind: LoginKind::Anonymous }
    }
}
