//! Runs each `sql-tests/SUITE/*.slt` against a server over `sql-tests/SUITE/data`. See `sql-tests/README.md`.

mod support;

use std::cmp::Ordering;
use std::path::Path;

use sqllogictest::harness::{Arguments, Failed, Trial, glob, run};
use sqllogictest::{ColumnType, ExpectedError, QueryExpect, Record, SortMode, StatementExpect};
use support::{Client, Reply, Server, sql_tests};
use veer_expr::{Numeric, SqlType};

/// The address of a PostgreSQL to run the cases against instead.
const REFERENCE: &str = "SQL_TESTS_POSTGRES";
const RELATIVE_TOLERANCE: f64 = 1e-11;

fn main() {
    let root = sql_tests();
    // Only Veer refuses the writes in its own files, so no other server may be sent them.
    let only_veer = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("veer_"));
    let files = glob(&format!("{}/*/*.slt", root.display())).unwrap().map(Result::unwrap);
    let files = files.filter(|path| !only_veer(path) || std::env::var_os(REFERENCE).is_none());
    let trials: Vec<_> = files
        .map(|path| Trial::test(path.strip_prefix(&root).unwrap().display().to_string(), move || run_file(&path)))
        .collect();
    assert!(!trials.is_empty(), "no cases in {}", root.display());
    run(&Arguments::from_args(), trials).exit();
}

fn run_file(path: &Path) -> Result<(), Failed> {
    let reference = std::env::var(REFERENCE).ok();
    let server = reference.is_none().then(|| Server::serve(&path.with_file_name("data")));
    let mut client =
        server.as_ref().map_or_else(|| Client::connect(reference.unwrap().parse().unwrap()), Server::connect);
    let (mut columns, mut failures) = (None, Vec::new());
    for record in sqllogictest::parse_file::<Kind>(path)? {
        let (location, sql, expected) = match record {
            Record::Comment(lines) => {
                columns = lines.iter().find_map(|line| line.strip_prefix(" columns: ")).map(str::to_owned);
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
        client.send_query(&sql);
        if let Err(difference) = check(expected, columns.take(), Answer::new(client.replies())?) {
            failures.push(format!("{location}: {difference}\n    {sql}"));
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

#[derive(Default)]
struct Answer {
    columns: Vec<(String, u32)>,
    rows: Vec<Vec<String>>,
    /// The SQLSTATE and the message.
    error: Option<(String, String)>,
}

impl Answer {
    /// That of the last statement.
    fn new(replies: Vec<Reply>) -> Result<Answer, &'static str> {
        let mut answer = Answer::default();
        for reply in replies {
            match reply {
                Reply::Columns(columns) => answer = Answer { columns, ..Answer::default() },
                Reply::Row(row) => answer.rows.push(row),
                Reply::Report { severity, state, message, .. } if severity == "ERROR" => {
                    answer.error = Some((state, message))
                }
                Reply::Other(text) if text.starts_with("Ready ") => return Ok(answer),
                _ => {}
            }
        }
        Err("the connection was lost")
    }

    fn describe_columns(&self) -> String {
        let columns = self.columns.iter().map(|(name, oid)| match SqlType::from_oid(*oid) {
            Some(ty) => format!("\"{name}\" {}{}", ty.catalog_name(), if ty.element().is_some() { "[]" } else { "" }),
            None if *oid == 2249 => format!("\"{name}\" record"),
            None => format!("\"{name}\" oid{oid}"),
        });
        columns.collect::<Vec<_>>().join(", ")
    }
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
