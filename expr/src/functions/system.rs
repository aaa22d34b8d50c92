//! Facts about the server and the session, and random numbers.

use super::adapter::{rewrite, rowwise};
use super::{Param, Registry};
use crate::{Environment, Expr, SqlType, Value};

pub fn register(functions: &mut Registry) {
    functions
        .scalar("version", "The version of PostgreSQL that Veer answers as, and Veer's own.")
        .overload(rowwise(|| concat!("PostgreSQL 18.0 (Veer ", env!("CARGO_PKG_VERSION"), ")")));
    for name in ["current_user", "current_role", "session_user", "user"] {
        let user = rowwise(|env: &Environment| env.user.to_string());
        functions.scalar(name, "The session's user.").overload(user.returns(SqlType::Name));
    }
    for name in ["current_database", "current_catalog"] {
        let database = rowwise(|env: &Environment| env.database.to_string());
        functions.scalar(name, "The database that the session named.").overload(database.returns(SqlType::Name));
    }
    functions.scalar("pg_typeof", "The type of a value.").overload(rewrite(
        [Param::Uncast],
        SqlType::Regtype,
        |call| Ok(Expr::literal(Value::int(call.args[0].ty().oid()), SqlType::Regtype)),
    ));
    functions
        .scalar("random", "A random number from 0 up to, but not including, 1.")
        .overload(rowwise(rand::random::<f64>).volatile());
}
