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

pub struct Operator {
    pub oid: u32,
    pub name: &'static str,
    /// The left one of a prefix operator is 0.
    pub operands: [u32; 2],
    result: u32,
}

pub fn all() -> impl Iterator<Item = Operator> {
    let symbols = registry().entries().filter(|entry| !entry.name.contains(char::is_alphabetic));
    let registered =
        symbols.flat_map(|entry| entry.overloads.iter().map(|it| Operator::new(entry.name, &it.params, &it.result)));
    let ordered = ORDERED_TYPES.into_iter().map(Param::Exact).chain([Param::Array, Param::Range]);
    let comparisons =
        ordered.flat_map(|ty| COMPARISONS.map(|name| Operator::new(name, &[ty.clone(), ty.clone()], &Bool.into())));
    registered.chain(comparisons)
}

impl Operator {
    fn new(name: &'static str, operands: &[Param], result: &Param) -> Operator {
        let types: Vec<u32> = operands.iter().map(type_oid).collect();
        let operands = if let [left, right] = types[..] { [left, right] } else { [0, types[0]] };
        Operator { oid: oids::of("operator", name, &format!("{types:?}")), name, operands, result: type_oid(result) }
    }

    pub fn row(self) -> Row {
        let Operator { oid, name, operands: [left, right], result } = self;
        row! {
            oid: oid, oprname: name, oprnamespace: CATALOG_SCHEMA, oprowner: OWNER, oprkind: if left == 0 { "l" } else { "b" },
            oprcanmerge: name == "=", oprcanhash: name == "=", oprleft: left, oprright: right, oprresult: result,
        }
    }
}
