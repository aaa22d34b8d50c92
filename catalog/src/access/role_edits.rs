//! What the changes of roles and of memberships share.

use veer_expr::{Error, Result, error};
use veer_storage::definitions::{Definitions, Role};

pub fn denied(action: &str, detail: &str) -> Error {
    error!(INSUFFICIENT_PRIVILEGE, "permission denied to {action}").with_detail(detail)
}

pub fn check_not_reserved(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        let error = error!(RESERVED_NAME, "role name \"{name}\" is reserved");
        return Err(error.with_detail("Role names starting with \"pg_\" are reserved."));
    }
    Ok(())
}

pub fn edit_role<T>(all: &mut Definitions, name: &str, edit: impl FnOnce(&mut Role) -> T) -> T {
    let mut role = all.role(name).cloned().unwrap_or_else(|| Role { is_placeholder: true, ..Role::fresh() });
    let outcome = edit(&mut role);
    all.set_role(name, Some(role));
    outcome
}
