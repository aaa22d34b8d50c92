//! Runs an `.slt` file: queries with their expected answers.

use std::cmp::Ordering;
use std::path::Path;

use sqllogictest::harness::Failed;
use sqllogictest::{ColumnType, Condition, ExpectedError, QueryExpect, Record, SortMode, StatementExpect};
use veer_expr::Numeric;

use crate::answer::Answer;
use crate::configurations::Configuration;
use crate::support::Client;

const RELATIVE_TOLERANCE: f64 = 1e-11;

pub fn run_on_veer(path: &Path, configuration: &Configuration) -> Result<(), Failed> {
    let server = configuration.serve(&path.with_file_name("data"));
    run(path, &mut configuration.connect(&server), configuration)
}

pub fn run(path: &Path, client: &mut Client, configuration: &Configuration) -> Result<(), Failed> {
    crate::verdict(failures(path, client, configuration)?)
}

pub fn failures(path: &Path, client: &mut Client, configuration: &Configuration) -> Result<Vec<String>, Failed> {
    let mut skipped = false;
    let (mut columns, mut failures) = (None, Vec::new());
    for record in sqllogictest::parse_file::<Kind>(path)? {
        let (location, sql, expected) = match record {
            Record::Comment(lines) => {
                columns = lines.iter().find_map(|line| line.strip_prefix(" columns: ")).map(str::to_owned);
                continue;
            }
            Record::Condition(Condition::SkipIf { label }) => {
                skipped |= label == configuration.name;
                continue;
            }
            Record::Newline => continue,
            Record::Query { loc, sql, expected, .. } => (loc, sql, Some(expected)),
            Record::Statement { loc, sql, expected: StatementExpect::Ok, .. } => (loc, sql, None),
            Record::Statement { loc, sql, expected: StatementExpect::Error(error), .. } => {
                (loc, sql, Some(QueryExpect::Error(error)))
            }
            other => return Err(format!("unsupported record: {other}").into()),
        };
        let columns = columns.take();
        if !std::mem::take(&mut skipped)
            && let Err(difference) = check(expected, columns, Answer::to(&configuration.hinted(&sql), client))
        {
            failures.push(format!("{location}: {difference}\n    {sql}"));
        }
    }
    Ok(failures)
}

fn check(expected: Option<QueryExpect<Kind>>, columns: Option<String>, mut answer: Answer) -> Result<(), String> {
    let (kinds, sort_mode, results) = match (expected, &answer.error) {
        (Some(QueryExpect::Error(wanted)), Some((state, message))) => {
            let matches = match &wanted {
                ExpectedError::SqlState(code) => code == state,
                _ => wanted.is_match(message, None),
            };
            return if matches { Ok(()) } else { Err(format!("expected error {wanted}, got {state} {message}")) };
        }
        (Some(QueryExpect::Error(wanted)), None) => return Err(format!("WRONG ANSWER: expected error {wanted}")),
        (_, Some((state, message))) => return Err(format!("{state} {message}")),
        (None, None) => return Ok(()),
        (Some(QueryExpect::Results { types, sort_mode, results, .. }), None) => (types, sort_mode, results),
    };
    if answer.columns.len() != kinds.len() || columns.is_some_and(|columns| columns != answer.describe_columns()) {
        return Err(format!("WRONG ANSWER: unexpected columns {}", answer.describe_columns()));
    }
    let mut wanted: Vec<Vec<_>> = results.iter().map(|line| line.split('\t').map(str::to_owned).collect()).collect();
    if sort_mode == Some(SortMode::RowSort) {
        let order = |a: &Vec<String>, b: &Vec<String>| {
            let mut orders = kinds.iter().zip(a).zip(b).map(|((kind, a), b)| kind.sort_key(a).cmp(&kind.sort_key(b)));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        wanted.sort_by(order);
        answer.rows.sort_by(order);
    }
    for number in 0..wanted.len().max(answer.rows.len()) {
        match (wanted.get(number), answer.rows.get(number)) {
            (Some(a), Some(b))
                if a.len() == b.len() && kinds.iter().zip(a).zip(b).all(|((kind, a), b)| kind.same(a, b)) => {}
            (a, b) => return Err(format!("WRONG ANSWER: expected row {a:?}, got {b:?}")),
        }
    }
    Ok(())
}

/// How a column is compared: `T` exactly, `I` by value, `R` by value within a tolerance.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Kind(char);

impl ColumnType for Kind {
    fn from_char(letter: char) -> Option<Kind> {
        "TIR".contains(letter).then_some(Kind(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}

impl Kind {
    fn number(&self, text: &str) -> Option<Numeric> {
        (self.0 != 'T').then(|| Numeric::parse(text).ok().filter(Numeric::is_finite)).flatten()
    }

    fn same(&self, wanted: &str, found: &str) -> bool {
        let (Some(a), Some(b)) = (self.number(wanted), self.number(found)) else {
            return wanted == found;
        };
        a == b || self.0 == 'R' && (b.to_f64() / a.to_f64() - 1.0).abs() <= RELATIVE_TOLERANCE
    }

    /// Numbers that count as the same sort alike.
    fn sort_key<'a>(&self, text: &'a str) -> (Option<Numeric>, &'a str) {
        match self.number(text) {
            Some(number) if self.0 == 'R' => (Numeric::parse(&format!("{:.8e}", number.to_f64())).ok(), ""),
            Some(number) => (Some(number), ""),
            None => (None, text),
        }
    }
}
