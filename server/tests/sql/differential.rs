//! Generated queries give the same rows without optional rules, with them, under random settings, and in PostgreSQL.

use sqllogictest::harness::Failed;

use crate::answer::{Answer, Outcome, brief};
use crate::arena::{Arena, seeds};
use crate::generate::settings::{random_settings, without_rules};
use crate::generate::{Choices, Query, generate};
use crate::shrink;

const MAX_FAILURES: usize = 8;
const TIMED_OUT: &str = "57014";

/// How Veer is to run a query beside the plain way: on which server, and after which statements.
#[derive(Clone)]
pub struct Variant {
    pub server: usize,
    pub settings: Vec<String>,
}

pub struct Fault {
    /// Shrinking keeps to faults of the same kind.
    pub kind: String,
    pub details: String,
}

pub fn run() -> Result<(), Failed> {
    let (mut arena, seeds) = (Arena::new(), seeds(1000));
    let (mut failures, mut with_rows, mut slow) = (Vec::new(), 0, 0);
    for seed in seeds.clone() {
        arena.prepare(seed);
        let (query, choices) = (generate(Choices::random(seed)), &mut Choices::random(!seed));
        let variant = Variant { server: choices.below(2), settings: random_settings(choices) };
        match check(&query, &variant, &mut arena) {
            Ok(Err(error)) if error.starts_with(TIMED_OUT) => {
                slow += 1;
                eprintln!("seed {seed}: {error}: {} {}", variant.settings.join(" "), query.sql);
            }
            Ok(outcome) => with_rows += u64::from(outcome.is_ok_and(|rows| !rows.is_empty())),
            Err(fault) => failures
                .push(crate::noted(format!("seed {seed}: {}", shrink::report(query, variant, fault, &mut arena)))),
        }
        if failures.len() == MAX_FAILURES {
            break;
        }
    }
    eprintln!("{with_rows} queries gave rows, and {slow} took too long to compare");
    crate::verdict(failures)?;
    assert!(slow <= (seeds.end - seeds.start) / 100, "too many queries are slow");
    assert!(with_rows >= (seeds.end - seeds.start) / 3, "only {with_rows} queries gave rows, so they test little");
    Ok(())
}

pub fn check(query: &Query, variant: &Variant, arena: &mut Arena) -> Result<Outcome, Fault> {
    let plainly = without_rules(&veer_planner::rule_names());
    let mut on_veer = |server: usize, settings: &str, sql: &str| {
        outcome(Answer::to(&format!("{settings} {sql}"), &mut arena.veer[server].0), query, "Veer")
    };
    let plain = on_veer(0, &plainly, &query.sql)?;
    let mut others = vec![
        ("by default", 0, String::new(), &query.sql),
        ("with the settings", variant.server, variant.settings.join(" "), &query.sql),
    ];
    if query.standard != query.sql && !query.can_fail {
        others.push(("in standard SQL", 0, String::new(), &query.standard));
    }
    let timed_out = |outcome: &Outcome| outcome.as_ref().is_err_and(|error| error.starts_with(TIMED_OUT));
    if timed_out(&plain) {
        return Ok(Err(format!("{TIMED_OUT} without rules")));
    }
    for (how, server, settings, sql) in others {
        let other = on_veer(server, &settings, sql)?;
        if timed_out(&other) {
            return Ok(Err(format!("{TIMED_OUT} {how}")));
        }
        let agrees = match (&plain, &other) {
            (Err(_), _) => true,
            (Ok(_), Err(state)) if is_limit(state) => true,
            // An empty side of a join spares the other from running, and rules may change which side goes first.
            (Ok(_), Err(_)) => {
                let unspared = format!("{plainly} SET LOCAL veer.adaptive = off;");
                let mut parts = query.parts.iter().chain([&query.sql]);
                parts.any(|part| on_veer(0, &unspared, part).is_ok_and(|outcome| outcome.is_err()))
            }
            _ => plain == other,
        };
        if !agrees {
            return Err(Fault { kind: format!("other rows {how}"), details: brief(&other, &plain, "without rules") });
        }
    }
    // PostgreSQL moves conditions that can fail, so only rows are compared.
    if let Some(client) = arena.postgres.as_mut().filter(|_| plain.is_ok()) {
        let wanted = outcome(Answer::to(&query.standard, client), query, "PostgreSQL")?;
        if wanted.is_ok() && wanted != plain {
            return Err(Fault { kind: "other rows".into(), details: brief(&plain, &wanted, "in PostgreSQL") });
        }
    }
    Ok(plain)
}

/// The differences that `docs/sql.md` and `docs/limits.md` state: 38 digits, and the memory limit.
fn is_limit(error: &str) -> bool {
    error == "22003 numeric value out of range" || error.starts_with("53200")
}

/// Any error that the query was not meant to be able to raise is a fault.
fn outcome(answer: Answer, query: &Query, server: &str) -> Result<Outcome, Fault> {
    let Some((state, message)) = &answer.error else { return Ok(Ok(answer.comparable_rows(query.is_ordered))) };
    let error = format!("{state} {message}");
    let is_provoked = query.can_fail && (state.starts_with("22") || state == "21000");
    // PostgreSQL lacks some full joins, and a product of large tables is slow anywhere.
    let is_excused = state == TIMED_OUT || if server == "Veer" { is_limit(&error) } else { state == "0A000" };
    match is_provoked || is_excused {
        true => Ok(Err(error)),
        false => Err(Fault { kind: format!("error {state} in {server}"), details: message.clone() }),
    }
}
