//! Facts about the server, the session and values.

use std::time::Duration;

use super::adapter::{Rest, rewrite, rowwise};
use super::{Kind, Param, Registry};
use crate::{Environment, Error, Expr, Interval, Numeric, Result, SqlType, Value, error, format, interrupt};

const SIZE_UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

pub fn register(functions: &mut Registry) {
    functions
        .scalar("version", "The version of PostgreSQL that Veer answers as, and Veer's own.")
        .overload(rowwise(|| concat!("PostgreSQL 18.0 (Veer ", env!("CARGO_PKG_VERSION"), ")")));
    for name in ["current_user", "current_role", "user"] {
        let user = rowwise(|env: &Environment| env.user.to_string());
        functions.scalar(name, "The user or role whose rights count.").overload(user.returns(SqlType::Name));
    }
    let session_user = rowwise(|env: &Environment| env.session_user.to_string());
    functions
        .scalar("session_user", "The session's user, whatever its role.")
        .overload(session_user.returns(SqlType::Name));
    for name in ["current_database", "current_catalog"] {
        let database = rowwise(|env: &Environment| env.database.to_string());
        functions.scalar(name, "The database that the session named.").overload(database.returns(SqlType::Name));
    }
    functions.scalar("pg_typeof", "The type of a value.").overload(rewrite(
        [Param::Uncast],
        SqlType::REGTYPE,
        |call| Ok(Expr::literal(Value::int(call.args[0].ty().oid()), SqlType::REGTYPE)),
    ));
    functions
        .scalar("pg_size_pretty", "A number of bytes in the largest fitting unit, such as `12 MB`.")
        .overload(rowwise(pretty_size).safe_when(|_| true))
        .overload(rowwise(pretty_size).takes([SqlType::Int8]).safe_when(|_| true));
    functions.scalar("pg_size_bytes", "Reads a size such as `1.5 GB`.").overload(rowwise(size_in_bytes));
    let is_valid = |env: &Environment, text: &str, ty: &str| {
        let ty = format::parse_text(ty, &SqlType::REGTYPE, env)?
            .as_int()
            .and_then(|oid| SqlType::from_oid(oid as u32))
            .filter(|_| !ty.contains('('))
            // Unless it is quoted, `bit` means `bit(1)`.
            .map(|found| if found == SqlType::Bit(None) && !ty.contains('"') { SqlType::Bit(Some(1)) } else { found });
        Ok(format::parse_text(text, &ty.ok_or_else(|| Error::unsupported("pg_input_is_valid with this type"))?, env)
            .is_ok())
    };
    functions
        .scalar("pg_input_is_valid", "Whether text is a value of a type, which has no modifiers.")
        .overload(rowwise(is_valid));
    let sleep = |seconds: f64| {
        interrupt::sleep(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX));
        ""
    };
    let sleep_for = move |span: Interval| sleep(span.nominal_micros() as f64 / 1e6);
    functions
        .scalar("pg_sleep", "Waits for a number of seconds.")
        .overload(rowwise(sleep).returns(SqlType::Void).with_effect());
    functions
        .scalar("pg_sleep_for", "Waits for an interval.")
        .overload(rowwise(sleep_for).returns(SqlType::Void).with_effect());
    functions
        .define("performed", Kind::Internal, "True, once its argument has been computed.")
        .overload(rowwise(|_: Rest| true).volatile());
    let nulls = |Rest(args): &Rest| args.iter().filter(|arg| arg.value.is_null()).count() as i32;
    functions
        .scalar("num_nulls", "The number of arguments that are NULL.")
        .overload(rowwise(move |args: Rest| nulls(&args)));
    functions
        .scalar("num_nonnulls", "The number of arguments that are not NULL.")
        .overload(rowwise(move |args: Rest| args.0.len() as i32 - nulls(&args)));
}

fn pretty_size(bytes: Numeric) -> Result<String> {
    let (mut size, mut unit) = (bytes.clone(), 0);
    while unit + 1 < SIZE_UNITS.len() && size.abs() >= 10_240.into() {
        unit += 1;
        size = bytes.div_to_scale(&(1i128 << (10 * unit)).into(), 0)?;
    }
    Ok(format!("{size} {}", SIZE_UNITS[unit]))
}

fn size_in_bytes(text: &str) -> Result<i64> {
    let number = text.trim_end().trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].trim_end();
    let power = SIZE_UNITS
        .iter()
        .position(|known| known.eq_ignore_ascii_case(unit))
        .or(matches!(unit, "" | "b" | "B").then_some(0));
    let (number, power) = Numeric::parse(number)
        .ok()
        .filter(|_| !number.contains(|next: char| next == '_' || next.is_alphabetic() && !"eE".contains(next)))
        .zip(power)
        .ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid size: \"{text}\""))?;
    let bytes = number.mul(&(1i128 << (10 * power)).into())?.to_units(0).and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| Error::out_of_range("bigint"))
}
