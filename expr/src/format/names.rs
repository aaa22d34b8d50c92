//! SQL names within text, and the types that are an OID but print as a name.

use super::scalar::{parse_integer, parse_regtype, type_name};
use crate::{Environment, Reg, Result, SqlType};

/// Reads a list such as `a, "B c"` or `a.b`. An unquoted name folds to lower case.
pub fn split_names(text: &str, separator: char) -> Option<Vec<String>> {
    let (mut names, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        if !names.is_empty() {
            rest = rest.strip_prefix(separator)?.trim_start();
        }
        let mut name = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (piece, after) = quoted.split_once('"')?;
                name.push_str(piece);
                name.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
        } else {
            let end = rest.find(|next: char| next == separator || next.is_whitespace()).unwrap_or(rest.len());
            name = Some(rest[..end].to_ascii_lowercase()).filter(|name| !name.is_empty())?;
            rest = &rest[end..];
        }
        names.push(name);
        rest = rest.trim_start();
    }
    Some(names)
}

pub fn parse_reg(text: &str, kind: Reg, env: &Environment) -> Result<u32> {
    match kind {
        _ if text == "-" => Ok(0),
        _ if kind == Reg::VectorItem || !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Ok(parse_integer(text, &SqlType::Oid)? as u32)
        }
        Reg::Type => parse_regtype(text).or_else(|_| env.host()?.oid_of(kind, text)),
        _ => env.host()?.oid_of(kind, text),
    }
}

#[cold]
pub(super) fn write_reg(oid: u32, kind: Reg, env: &Environment, out: &mut Vec<u8>) {
    let hosted = || env.host.as_ref()?.name_of(kind, oid);
    let name = match kind {
        Reg::VectorItem => None,
        _ if oid == 0 => Some("-".to_owned()),
        Reg::Type => type_name(oid).or_else(hosted),
        _ => hosted(),
    };
    out.extend_from_slice(name.unwrap_or_else(|| oid.to_string()).as_bytes());
}
