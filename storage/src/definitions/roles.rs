//! Roles, as they are stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The name that stands for every role. Its entry has only settings.
pub const PUBLIC: &str = "public";

/// Deliberately not `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    /// Tells it from an earlier role of its name.
    pub id: u64,
    /// It only holds what SQL has given to a user who is defined elsewhere, such as in the configuration file.
    pub is_placeholder: bool,
    pub is_superuser: bool,
    pub can_log_in: bool,
    /// The default for its memberships.
    pub inherits: bool,
    pub bypasses_policies: bool,
    pub can_create_databases: bool,
    pub connection_limit: Option<u32>,
    pub verifier: Option<String>,
    /// When its password expires, in microseconds since 1970.
    pub valid_until: Option<i64>,
    pub member_of: Vec<Membership>,
    pub settings: BTreeMap<String, String>,
}

/// A member has one for each grantor.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Membership {
    pub role: String,
    /// Absent for an admin.
    pub grantor: Option<String>,
    pub may_administer: bool,
    pub inherits: bool,
    pub may_set: bool,
}

impl Role {
    /// One with PostgreSQL's defaults, and a new id.
    pub fn fresh() -> Role {
        Role {
            id: rand::random(),
            is_placeholder: false,
            is_superuser: false,
            can_log_in: false,
            inherits: true,
            bypasses_policies: false,
            can_create_databases: false,
            connection_limit: None,
            verifier: None,
            valid_until: None,
            member_of: Vec::new(),
            settings: BTreeMap::new(),
        }
    }
}
