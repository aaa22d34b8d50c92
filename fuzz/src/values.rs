//! Values in their text and binary forms.

use std::sync::LazyLock;

use veer_expr::format::{checked_text, parse_binary, parse_text, to_text, write_binary};
use veer_expr::{Environment, SqlType};

use crate::accepted;

static TYPES: LazyLock<Vec<SqlType>> = LazyLock::new(|| {
    use SqlType::*;
    let numbers = [Bool, Int2, Int4, Int8, Float4, Float8, Numeric, Decimal { precision: 9, scale: 2 }, Oid];
    let others = [Text, Bytea, Date, Time, Timestamp, Timestamptz, Interval, Uuid, Json, Jsonb];
    let rare = [Timetz, Bit(None), Varbit(Some(9)), Inet, Cidr].into_iter().chain(veer_expr::Subtype::ALL.map(Range));
    numbers.into_iter().chain(others).chain(rare).flat_map(|ty| [ty.clone(), SqlType::array(ty)]).collect()
});

/// Reads the input as every type, in both forms. Whatever is accepted must come back from its own output unchanged.
pub fn read_and_write(input: &[u8]) {
    let env = &Environment::default();
    for ty in TYPES.iter() {
        let from_text = checked_text(input).and_then(|text| parse_text(text, ty, env));
        for value in [from_text, parse_binary(input, ty, env)].into_iter().filter_map(accepted) {
            let (text, mut bytes) = (to_text(&value, ty, env), Vec::new());
            write_binary(&value, ty, &mut bytes);
            for again in [parse_text(&text, ty, env), parse_binary(&bytes, ty, env)] {
                assert_eq!(again.map_err(|error| error.to_string()).as_ref(), Ok(&value), "{text} as {ty}");
            }
        }
    }
}
