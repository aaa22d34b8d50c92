//! Makes a failing query, its settings and its tables as small as they can be while it fails in the same way.

use std::time::{Duration, Instant};

use crate::arena::Arena;
use crate::differential::{Fault, Variant, check};
use crate::generate::tables::Table;
use crate::generate::{Choices, Query, generate};

/// For each of the three.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_SHOWN_ROWS: usize = 40;

/// The fault, and statements that show it, to be made a case in `sql-tests/queries`.
pub fn report(mut query: Query, mut variant: Variant, mut fault: Fault, arena: &mut Arena) -> String {
    let mut still_fails = |query: &Query, variant: &Variant, arena: &mut Arena| {
        let found = check(query, variant, arena).err().filter(|found| found.kind == fault.kind);
        found.map(|found| fault = found).is_some()
    };
    variant.settings = shrunk(variant.settings.clone(), None, |settings| {
        still_fails(&query, &Variant { settings: settings.to_vec(), ..variant }, arena)
    });
    shrunk(query.choices.clone(), Some(0), |choices| {
        let smaller = generate(Choices::replay(choices.to_vec()));
        let fails = smaller.sql.len() < query.sql.len() && still_fails(&smaller, &variant, arena);
        fails.then(|| query = smaller).is_some()
    });
    let mut statements = vec![format!("SET TimeZone = '{}';", arena.zone)];
    for table in arena.tables.clone().into_iter().filter(|table| query.sql.contains(&format!(" {} ", table.name))) {
        let rows = shrunk(table.rows.clone(), None, |rows| {
            arena.load(Table { rows: rows.to_vec(), ..table });
            still_fails(&query, &variant, arena)
        });
        let table = Table { rows, ..table };
        let words: Vec<&str> = query.sql.split(|c: char| !c.is_alphanumeric()).collect();
        statements.push(match table.rows.len() {
            ..=MAX_SHOWN_ROWS => table.statements(|column| column.name == "id" || words.contains(&column.name)),
            count => format!("-- {} needs {count} rows", table.name),
        });
        arena.load(table);
    }
    statements.extend(variant.settings.iter().cloned().chain([query.sql]));
    format!("{}, {:?}: {}\n    {}", fault.kind, arena.veer[variant.server].1, fault.details, statements.join("\n    "))
}

/// Removes stretches of the items, or fills them with `simplest`, for as long as `accepts` the result.
fn shrunk<T: Clone + PartialEq>(
    mut items: Vec<T>,
    simplest: Option<T>,
    mut accepts: impl FnMut(&[T]) -> bool,
) -> Vec<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let before = items.clone();
        let lengths = std::iter::successors(Some(items.len()), |&length| Some(length * 2 / 3)).take_while(|&n| n > 0);
        for length in lengths {
            let mut start = 0;
            while start + length <= items.len() && Instant::now() < deadline {
                let replaced = |with: Vec<T>| [&items[..start], &with, &items[start + length..]].concat();
                let candidates = [Some(replaced(Vec::new())), simplest.clone().map(|it| replaced(vec![it; length]))];
                match candidates.into_iter().flatten().find(|candidate| *candidate != items && accepts(candidate)) {
                    Some(smaller) => items = smaller,
                    None => start += if simplest.is_some() { length.div_ceil(4) } else { length },
                }
            }
        }
        if items == before {
            return items;
        }
    }
}
