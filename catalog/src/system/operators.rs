//! `pg_operator`: the operators of the registry, and the comparisons that every ordered type has.

use veer_expr::SqlType::{self, *};
use veer_expr::functions::{Param, registry};

use super::procedures::type_oid;
use super::rows::Row;
use crate::oids::{self, CATALOG_SCHEMA, OWNER};
use crate::row;

const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];
const ORDERED_TYPES: [SqlType; 23] = [
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Bpchar(None),
    Name,
    Oid,
    Bytea,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Interval,
    Uuid,
    Jsonb,
    Timetz,
    Bit(None),
    Varbit(None),
    Inet,
];

pub fn rows() -> Vec<Row> {
    let symbols = registry().entries().filter(|entry| !entry.name.contains(char::is_alphabetic));
    let registered =
        symbols.flat_map(|entry| entry.overloads.iter().map(|it| operator(entry.name, &it.params, &it.result)));
    let ordered = ORDERED_TYPES.into_iter().map(Param::Exact).chain([Param::Array, Param::Range]);
    let comparisons =
        ordered.flat_map(|ty| COMPARISONS.map(|name| operator(name, &[ty.clone(), ty.clone()], &Bool.into())));
    registered.chain(comparisons).collect()
}

fn operator(name: &str, operands: &[Param], result: &Param) -> Row {
    let types: Vec<u32> = operands.iter().map(type_oid).collect();
    let (left, right) = if let [left, right] = types[..] { (left, right) } else { (0, types[0]) };
    row! {
        oid: oids::of("operator", name, &format!("{types:?}")), oprname: name, oprnamespace: CATALOG_SCHEMA,
        oprowner: OWNER, oprkind: if types.len() == 2 { "b" } else { "l" }, oprcanmerge: name == "=",
        oprcanhash: name == "=", oprleft: left, oprright: right, oprresult: type_oid(result),
    }
}
