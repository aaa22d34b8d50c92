//! Each fast path gives the rows of a plain way to the same result, on random tables.
//! `sql-tests/generated/fast_paths.txt` has the pairs.

use sqllogictest::harness::Failed;

use crate::answer::{Answer, brief};
use crate::arena::{Arena, seeds};
use crate::generate::Choices;
use crate::support::sql_tests;

/// The seeds' stride, so that a few of them visit several sets of tables.
const STRIDE: u64 = 83;

pub fn run() -> Result<(), Failed> {
    let text = std::fs::read_to_string(sql_tests().join("generated/fast_paths.txt"))?;
    let pairs: Vec<&str> = text.split("\n\n").filter(|paragraph| paragraph.contains("\nfast ")).collect();
    let (mut arena, mut failures) = (Arena::new(), Vec::new());
    // For each pair, whether it has given rows, and whether its plan has shown the fast path.
    let mut proven = vec![[false; 2]; pairs.len()];
    for seed in seeds(12).map(|seed| seed * STRIDE) {
        arena.prepare(seed);
        let choices = &mut Choices::random(seed);
        for (pair, [gave_rows, was_shown]) in pairs.iter().zip(&mut proven) {
            let (pair, client) = (instance(pair, choices), &mut arena.veer[choices.below(2)].0);
            let line = |name: &str| pair.lines().find_map(|line| line.strip_prefix(name));
            let [fast, plain] = ["fast ", "plain "].map(|name| line(name).unwrap());
            let [found, wanted] = [fast, plain].map(|sql| match Answer::to(sql, client) {
                Answer { error: Some((state, _)), .. } => Err(state),
                answer => Ok(answer.comparable_rows(false)),
            });
            if found != wanted || found.as_ref().is_err_and(|state| !state.starts_with("22")) {
                failures.push(format!("seed {}: {}\n    {fast}", seed / STRIDE, brief(&found, &wanted, "plainly")));
            }
            *gave_rows |= found.is_ok_and(|rows| !rows.is_empty());
            let mut shows = |sql: &str, text: &str| client.answer(&format!("EXPLAIN {sql}")).contains(text);
            *was_shown = *was_shown || line("shows ").is_none_or(|text| shows(fast, text) && !shows(plain, text));
        }
    }
    let unproven = pairs.iter().zip(proven).filter(|(_, proven)| proven.contains(&false));
    failures.extend(unproven.map(|(pair, _)| format!("no rows, or no fast path:\n{pair}")));
    crate::verdict(failures)
}

/// Puts one of each variable's values in place of its name.
fn instance(pair: &str, choices: &mut Choices) -> String {
    let variables = pair.lines().filter(|line| line.starts_with('$')).map(|line| line.split_once(" = ").unwrap());
    variables.fold(pair.to_owned(), |text, (name, values)| {
        text.replace(name, choices.pick(&Vec::from_iter(values.split(';'))).trim())
    })
}
