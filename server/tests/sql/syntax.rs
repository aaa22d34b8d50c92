//! The parser and the printer, with no server: statements print and parse back, and keywords are names where
//! PostgreSQL's are.

use std::collections::BTreeSet;
use std::path::Path;

use sqllogictest::harness::Failed;
use veer_expr::SqlState;
use veer_expr::keywords::KEYWORDS;
use veer_planner::parse::{Grammar, Statement, parse, parse_stored};

use crate::generate::{Choices, generate};
use crate::support::sql_tests;
use crate::{files, verdict};

const QUICK_SEEDS: u64 = 1000;

/// Those without SQL hold an error in place of a tree.
fn holds_error(statement: &Statement) -> bool {
    match statement {
        Statement::Refused(_) | Statement::RefusedWrite { .. } => true,
        Statement::Prepare { statement, .. } => holds_error(statement),
        _ => false,
    }
}

fn round_trip_failure(sql: &str, statement: &Statement) -> Option<String> {
    let Some(printed) = statement.to_sql() else {
        return (!holds_error(statement)).then(|| format!("{sql}\n  is not printed"));
    };
    match parse(&printed) {
        Ok(again) if again == std::slice::from_ref(statement) => None,
        Ok(_) => Some(format!("{sql}\n  prints as another tree: {printed}")),
        Err(error) => Some(format!("{sql}\n  prints as {printed}\n  which fails: {error}")),
    }
}

/// The SQL of each case in a data file. A case is a paragraph, whose SQL comes before `----`.
fn cases(path: &Path) -> Result<Vec<String>, Failed> {
    let has_header = path.extension().is_some_and(|it| it == "slt" || it == "plan")
        || path.parent().is_some_and(|folder| folder.ends_with("barriers"));
    let mut cases = Vec::new();
    for paragraph in std::fs::read_to_string(path)?.split("\n\n") {
        let lines = paragraph.lines().skip_while(|line| line.starts_with('#') || line.starts_with("skipif"));
        let sql: Vec<_> = lines.skip(has_header.into()).take_while(|line| *line != "----").collect();
        cases.push(sql.join("\n"));
    }
    Ok(cases)
}

/// Some cases are meant not to parse. The suites that run them tell which.
pub fn printed_cases() -> Result<(), Failed> {
    let mut failures = Vec::new();
    for pattern in ["*/*.slt", "plans/*.plan", "barriers/*.txt", "secrets/*.txt", "spark/*.sql"] {
        let mut statements = 0;
        for (_, path) in files(pattern) {
            for sql in cases(&path)? {
                for statement in parse(&sql).unwrap_or_default() {
                    failures.extend(round_trip_failure(&sql, &statement));
                    statements += 1;
                }
            }
        }
        assert!(statements > 0, "no statements in {pattern}");
    }
    verdict(failures)
}

pub fn printed_statements() -> Result<(), Failed> {
    let text = std::fs::read_to_string(sql_tests().join("syntax/statements.sql"))?;
    let mut failures = Vec::new();
    for sql in text.lines().filter(|line| !line.starts_with("--")) {
        failures.extend(printing_failure(sql));
    }
    verdict(failures)
}

pub fn printed_generated_queries() -> Result<(), Failed> {
    let seeds = std::env::var("SQL_TESTS_PRINTED").map_or(Ok(QUICK_SEEDS), |count| count.parse())?;
    verdict((0..seeds).filter_map(|seed| printing_failure(&generate(Choices::random(seed)).sql)).collect())
}

/// For a statement that Veer must accept.
fn printing_failure(sql: &str) -> Option<String> {
    match parse(sql).as_deref() {
        Ok([statement]) if !holds_error(statement) => round_trip_failure(sql, statement),
        other => Some(format!("{sql}\n  parses as {other:?}")),
    }
}

pub fn keywords_as_names() -> Result<(), Failed> {
    let answers = std::fs::read_to_string(sql_tests().join("syntax/keywords.txt"))?;
    let mut failures = Vec::new();
    for case in answers.split("\n\n").filter(|case| !case.starts_with('#')) {
        let (template, refused) = case.split_once("\n----").ok_or("a case has no answer")?;
        let refused: BTreeSet<_> = refused.split_whitespace().collect();
        for word in KEYWORDS.iter().map(|keyword| keyword.word) {
            let sql = template.replace("KEYWORD", word);
            let is_refused = match parse(&sql).as_deref() {
                // Veer refuses these forms by name, before it reads their arguments.
                Ok([Statement::Refused(_)]) if word.starts_with("xml") || word == "treat" => continue,
                Ok(statements) => {
                    failures.extend(statements.iter().filter_map(|statement| round_trip_failure(&sql, statement)));
                    false
                }
                Err(error) => error.state == SqlState::SYNTAX_ERROR,
            };
            if is_refused != refused.contains(word) {
                failures.push(format!("only {} refuses {sql}", if is_refused { "Veer" } else { "PostgreSQL" }));
            }
        }
    }
    verdict(failures)
}

/// Earlier versions took these keywords for names, and may have stored views with them.
pub fn stored_views() -> Result<(), Failed> {
    let stored = "WITH user (order) AS (SELECT 1) SELECT a year, timestamp(b) day, 1 precision FROM t AS u (end)";
    let printed =
        "WITH user (order) AS (SELECT 1) SELECT a AS year, timestamp(b) AS day, 1 AS precision FROM t AS u (end)";
    assert_eq!(parse_stored(stored, Grammar::First)?.to_string(), printed);
    assert!(parse(stored).is_err());
    Ok(())
}
