//! Writes `docs/functions.md` from the registry, and checks that it is current.

use super::{Entry, FAMILIES, Kind, Overload, registry};

const INTRODUCTION: &str = "\
# Functions

Each behaves as in PostgreSQL 18, unless [sql.md](sql.md) says otherwise. That page also has the window functions and
the forms with a syntax of their own. A value after `=` is a default, and a named parameter can be given as
`name => value`. PostgreSQL has those under [Extensions](#extensions) after CREATE EXTENSION. It lacks
[Veer's own](#veers-own), which follow DuckDB.

This page is generated: `SQL_TESTS_UPDATE=1 sql-tests/run function_reference`.
";

fn signature(entry: &Entry, overload: &Overload) -> String {
    let first_default = overload.params.len() - overload.defaults.len();
    let params = overload.params.iter().enumerate().map(|(position, param)| {
        let name = overload.names.get(position).map_or(String::new(), |name| format!("{name} "));
        let default = position.checked_sub(first_default).map(|at| format!(" = '{}'", overload.defaults[at]));
        format!("{name}{param}{}", default.unwrap_or_default())
    });
    let params = params.chain(overload.variadic.then(|| "…".to_owned())).collect::<Vec<_>>().join(", ");
    let set = if entry.kind == Kind::SetReturning { "setof " } else { "" };
    let text = format!("`({params}) → {set}{}`", overload.result);
    text.replace(" without time zone", "")
        .replace("timestamp with time zone", "timestamptz")
        .replace("double precision", "float8")
}

fn row(entry: &Entry, family: &str) -> Option<String> {
    let descriptions: Vec<_> =
        entry.descriptions.iter().filter(|(own, _)| *own == family).map(|(_, text)| *text).collect();
    let kind = match entry.kind {
        Kind::Internal => return None,
        Kind::Aggregate if family != "Aggregates" => "Aggregate. ",
        Kind::OrderedSet => "WITHIN GROUP, whose key is the last parameter. ",
        _ => "",
    };
    let overloads = entry.overloads.iter().filter(|overload| overload.family() == family);
    let signatures: Vec<_> = overloads.map(|overload| signature(entry, overload)).collect();
    let cells = [format!("`{}`", entry.name), signatures.join("<br>"), format!("{kind}{}", descriptions.join(" "))];
    (!descriptions.is_empty()).then(|| format!("|{}|\n", cells.map(|cell| cell.replace('|', "\\|")).join("|")))
}

#[test]
fn function_reference_is_current() {
    let mut families: Vec<_> = FAMILIES.iter().map(|(family, _)| *family).collect();
    families.dedup();
    let mut page = INTRODUCTION.to_owned();
    for family in families {
        page += &format!("\n## {family}\n\n|Name|Signatures|What it gives|\n|-|-|-|\n");
        page.extend(registry().entries().filter_map(|entry| row(entry, family)));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/functions.md");
    if std::env::var_os("SQL_TESTS_UPDATE").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run SQL_TESTS_UPDATE=1 sql-tests/run function_reference");
}
