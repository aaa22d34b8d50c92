//! The functions that PostgreSQL's operators on documents are made of.

use super::texts;
use crate::SqlType;
use crate::functions::adapter::rewrite;
use crate::functions::{Registry, call};

pub fn register(functions: &mut Registry) {
    use SqlType::{Bool, Int4, Json, JsonPath, Jsonb, Text};
    for (name, symbol, params, result) in [
        ("json_object_field", "->", [Json, Text], Json),
        ("json_object_field_text", "->>", [Json, Text], Text),
        ("json_array_element", "->", [Json, Int4], Json),
        ("json_array_element_text", "->>", [Json, Int4], Text),
        ("jsonb_object_field", "->", [Jsonb, Text], Jsonb),
        ("jsonb_object_field_text", "->>", [Jsonb, Text], Text),
        ("jsonb_array_element", "->", [Jsonb, Int4], Jsonb),
        ("jsonb_array_element_text", "->>", [Jsonb, Int4], Text),
        ("jsonb_contains", "@>", [Jsonb, Jsonb], Bool),
        ("jsonb_contained", "<@", [Jsonb, Jsonb], Bool),
        ("jsonb_delete", "-", [Jsonb, Text], Jsonb),
        ("jsonb_delete", "-", [Jsonb, Int4], Jsonb),
        ("jsonb_delete_path", "#-", [Jsonb, texts()], Jsonb),
        ("jsonb_path_exists_opr", "@?", [Jsonb, JsonPath], Bool),
        ("jsonb_path_match_opr", "@@", [Jsonb, JsonPath], Bool),
    ] {
        let operator = rewrite(params, result, move |named| call(symbol, named.args.clone(), named.env));
        let is_described = functions.get(name).is_some();
        let definition = if is_described { functions.more(name) } else { functions.scalar(name, description(symbol)) };
        definition.overload(operator);
    }
}

fn description(symbol: &str) -> &'static str {
    match symbol {
        "->" => "The operator `->`.",
        "->>" => "The operator `->>`.",
        "@>" => "The operator `@>`.",
        "<@" => "The operator `<@`.",
        "#-" => "The operator `#-`.",
        "@?" => "The operator `@?`.",
        _ => "The operator `@@`.",
    }
}
