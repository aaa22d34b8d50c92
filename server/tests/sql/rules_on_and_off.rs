//! Generated queries give the same rows with all optional rules, some and none, and no rule adds an error.
//! The runs with rules take turns among the configurations.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sqllogictest::harness::Failed;

use crate::answer::{Answer, Outcome};
use crate::configurations::CONFIGURATIONS;
use crate::generate::{Query, generate};
use crate::support::{Client, Server};

const DEFAULT_SEEDS: &str = "0..1000";
const MAX_FAILURES: usize = 12;
/// Division by zero, and a scalar subquery with several rows.
const PROVOKED_ERRORS: [&str; 2] = ["22012", "21000"];

pub fn run() -> Result<(), Failed> {
    let seeds = std::env::var("SQL_TESTS_SEEDS").unwrap_or(DEFAULT_SEEDS.into());
    let (first, end) = seeds.split_once("..").ok_or("SQL_TESTS_SEEDS must be like 0..1000")?;
    let seeds = first.parse::<u64>()?..end.parse()?;
    let server = Server::with_tables();
    let (client, mut reference) = (&mut server.connect(), crate::reference());
    let (mut failures, mut with_rows) = (Vec::new(), 0);
    let mut configured: Vec<Client> =
        CONFIGURATIONS.iter().map(|configuration| configuration.connect(&server)).collect();
    for seed in seeds.clone() {
        let varied = &mut configured[seed as usize % CONFIGURATIONS.len()];
        let query = generate(seed);
        match check(&query, seed, [client, varied], reference.as_mut()) {
            Ok(outcome) => with_rows += u64::from(outcome.is_ok_and(|rows| !rows.is_empty())),
            Err(fault) => failures.push(format!("seed {seed}: {fault}\n    {}", query.sql)),
        }
        if failures.len() == MAX_FAILURES {
            break;
        }
    }
    crate::verdict(failures)?;
    assert!(with_rows >= (seeds.end - seeds.start) / 3, "only {with_rows} queries gave rows, so they test little");
    Ok(())
}

fn check(
    query: &Query,
    seed: u64,
    [client, varied]: [&mut Client; 2],
    reference: Option<&mut Client>,
) -> Result<Outcome, String> {
    let all = veer_planner::rule_names();
    let mut random = StdRng::seed_from_u64(seed);
    let some: Vec<_> = all.iter().copied().filter(|_| random.random_ratio(1, 4)).collect();
    let plain = outcome(&query.sql, &all, client)?;
    for disabled in [&[][..], &some] {
        let optimized = outcome(&query.sql, disabled, varied)?;
        let agrees = match (&plain, &optimized) {
            (Err(_), _) => true,
            // An empty side of a join spares the other from running, and rules may change which side goes first.
            (Ok(_), Err(_)) => query.parts.iter().any(|part| outcome(part, &all, client).is_ok_and(|o| o.is_err())),
            _ => plain == optimized,
        };
        if !agrees {
            return Err(format!(
                "{} without rules, but {} with all except {disabled:?}",
                brief(&plain),
                brief(&optimized)
            ));
        }
    }
    // PostgreSQL moves conditions that can fail, so only rows are compared.
    if let (Some(Ok(wanted)), Ok(found)) = (reference.map(|to| Answer::to(&query.sql, to).outcome()), &plain)
        && wanted != *found
    {
        return Err(format!("{} in PostgreSQL, but {}", brief(&Ok(wanted)), brief(&plain)));
    }
    Ok(plain)
}

fn outcome(sql: &str, disabled: &[&str], client: &mut Client) -> Result<Outcome, String> {
    let answer = Answer::to(&format!("SET veer.disabled_rules = '{}'; {sql}", disabled.join(",")), client);
    match &answer.error {
        Some((state, message)) if !PROVOKED_ERRORS.contains(&state.as_str()) => {
            Err(format!("{state} {message} with {} rules disabled", disabled.len()))
        }
        _ => Ok(answer.outcome()),
    }
}

fn brief(outcome: &Outcome) -> String {
    match outcome {
        Ok(rows) => format!("{} rows {:?}", rows.len(), &rows[..rows.len().min(8)]),
        Err(state) => format!("error {state}"),
    }
}
