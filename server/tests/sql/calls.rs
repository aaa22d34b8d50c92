//! Generated calls give the same value, type and SQLSTATE on constants, on columns and in PostgreSQL.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use sqllogictest::harness::Failed;

use crate::answer::Answer;
use crate::arena::{Arena, seeds};
use crate::generate::calls::random_call;
use crate::generate::{Choices, lines_of};

/// Mathematical libraries differ in the last digits.
const FLOAT_TOLERANCE: f64 = 1e-12;

pub fn run() -> Result<(), Failed> {
    let (mut arena, seeds) = (Arena::new(), seeds(4000));
    let explained = Vec::from_iter(lines_of("differences.txt").map(|line| Vec::from_iter(line.split(" ¦ "))));
    // The first failure of each function.
    let (mut failures, mut answered) = (BTreeMap::new(), 0);
    for seed in seeds.clone() {
        arena.set_zone(seed);
        let call = random_call(&mut Choices::random(seed));
        if explained.iter().any(|texts| texts.iter().all(|text| call.queries[0].contains(text))) {
            continue;
        }
        let reference = arena.postgres.as_mut().map(|client| Answer::to(&call.queries[1], client));
        // PostgreSQL lacks the overload, or takes too long.
        if reference.as_ref().is_some_and(|answer| matches!(answer.state(), Some("42883" | "42725" | "57014"))) {
            continue;
        }
        let found = call.queries.each_ref().map(|sql| Answer::to(sql, &mut arena.veer[0].0));
        let wanted = reference.as_ref().unwrap_or(&found[0]);
        answered += u64::from(wanted.error.is_none());
        if let Some((sql, found)) = call.queries.iter().zip(&found).find(|(_, found)| !agrees(found, wanted)) {
            let [found, wanted] =
                [found, wanted].map(|it| format!("{:.200} ({})", it.summary(), it.describe_columns()));
            let report = format!("seed {seed} in {}: {sql}\n    {found}\n    {wanted}", arena.zone);
            failures.entry(call.name).or_insert_with(|| crate::noted(report));
        }
    }
    crate::verdict(failures.into_values().collect())?;
    assert!(answered >= (seeds.end - seeds.start) / 2, "only {answered} calls gave values, so they test little");
    Ok(())
}

fn agrees(found: &Answer, wanted: &Answer) -> bool {
    let unknown_zone = found.error.as_ref().and_then(|(_, text)| text.strip_prefix("time zone \""));
    let unknown_zone = unknown_zone.and_then(|rest| rest.strip_suffix("\" not recognized"));
    let is_about_zone =
        unknown_zone.is_some() || found.error.as_ref().is_some_and(|(_, text)| text.contains("numeric time zone"));
    match (found.state(), wanted.state()) {
        (Some("XX000"), _) => false,
        // Veer checks a pattern or a zone first.
        (Some(state), Some(_)) if state == "2201B" || is_about_zone => true,
        // PostgreSQL takes almost any text with a digit for a POSIX zone.
        _ if unknown_zone
            .is_some_and(|name| name.contains([' ', '_']) && name.contains(|next: char| next.is_ascii_digit())) =>
        {
            true
        }
        (Some("0A000"), _) if found.error.as_ref().is_some_and(|(_, text)| is_known_as_unsupported(text)) => true,
        // What passes a limit says so.
        (Some("54000"), _) => true,
        (Some("22003"), None) => found.error.as_ref().is_some_and(|(_, text)| text == "numeric value out of range"),
        (None, None) => {
            let is_float = matches!(wanted.columns[0].1, 700 | 701);
            let same = |(a, b): (&Vec<String>, &Vec<String>)| a == b || is_float && are_close(&a[0], &b[0]);
            found.columns == wanted.columns
                && found.rows.len() == wanted.rows.len()
                && found.rows.iter().zip(&wanted.rows).all(same)
        }
        // Both refuse the call, and PostgreSQL's code is only that of the check that it happens to make first.
        (Some(_), Some("0A000" | "XX000")) => true,
        (found, wanted) => found == wanted,
    }
}

fn is_known_as_unsupported(message: &str) -> bool {
    static KNOWN: LazyLock<Vec<&str>> = LazyLock::new(|| lines_of("unsupported.txt").collect());
    KNOWN.iter().any(|start| message.starts_with(start))
}

fn are_close(a: &str, b: &str) -> bool {
    let pair = a.parse::<f64>().ok().zip(b.parse::<f64>().ok());
    pair.is_some_and(|(a, b)| b.is_finite() && a != b && (a - b).abs() <= FLOAT_TOLERANCE * b.abs())
}
