//! The totals of finished queries by their normalized text, for `pg_stat_statements`.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use parking_lot::Mutex;
use veer_catalog::Login;
use veer_expr::temporal::Timestamptz;

use crate::secrets::{Kind, Lexer};

const MOST_STATEMENTS: usize = 5000;
/// When it is full, so many of those with the least time go.
const DROPPED_AT_ONCE: usize = MOST_STATEMENTS / 20;

/// By user and by the hash of the text.
#[derive(Default)]
pub struct Totals(Mutex<HashMap<(Login, u64), Total>>);

/// Times are in milliseconds.
#[derive(Clone)]
pub struct Total {
    pub user: Login,
    pub id: u64,
    pub text: String,
    pub since: Timestamptz,
    pub calls: u64,
    pub rows: u64,
    pub time: f64,
    pub least_time: f64,
    pub most_time: f64,
    squared_deviations: f64,
}

impl Total {
    pub fn mean_time(&self) -> f64 {
        self.time / self.calls.max(1) as f64
    }

    pub fn deviation(&self) -> f64 {
        (self.squared_deviations / self.calls as f64).sqrt()
    }
}

/// The text with `$1` and so on for its constants, and a hash that ignores comments, spaces and the case of words.
fn normalized(sql: &str) -> (String, u64) {
    let tokens: Vec<_> = Lexer::new(sql).collect();
    let parameters = tokens.iter().filter(|token| token.kind == Kind::Parameter);
    let mut number: u64 =
        parameters.filter_map(|token| sql[token.content.clone()].parse::<u32>().ok()).max().unwrap_or(0).into();
    let (mut text, mut hasher, mut copied, mut last_constant) = (String::new(), DefaultHasher::new(), 0, None);
    for token in tokens {
        let written = &sql[token.range.clone()];
        let is_number = token.kind == Kind::Word && written.starts_with(|first: char| first.is_ascii_digit());
        // The lexer parts a number at its point, and at the sign of its exponent.
        let is_sign = matches!(written, "+" | "-") && sql[..token.range.start].ends_with(['e', 'E']);
        let is_number =
            is_number || written == "." && sql[token.range.end..].starts_with(|it: char| it.is_ascii_digit());
        let goes_on =
            last_constant == Some(token.range.start) && (is_number || is_sign || written.starts_with(['.', 'e', 'E']));
        if token.kind == Kind::String || is_number || goes_on {
            if !goes_on {
                number += 1;
                text.extend([&sql[copied..token.range.start], "$", &number.to_string()]);
                hasher.write_u8(0);
            }
            (copied, last_constant) = (token.range.end, Some(token.range.end));
            continue;
        }
        match token.kind {
            Kind::Comment | Kind::Symbol(b';') => {}
            Kind::Parameter => hasher.write_u8(0),
            Kind::Word => written.to_ascii_lowercase().hash(&mut hasher),
            _ => written.hash(&mut hasher),
        }
    }
    text.push_str(&sql[copied..]);
    (text.trim().trim_end_matches(';').to_owned(), hasher.finish())
}

impl Totals {
    /// `sql` has no secrets.
    pub fn add(&self, user: &Login, sql: &str, time: f64, rows: u64) {
        let (text, id) = normalized(sql);
        let (key, mut totals) = ((user.to_owned(), id), self.0.lock());
        if totals.len() >= MOST_STATEMENTS && !totals.contains_key(&key) {
            let mut times: Vec<_> = totals.values().map(|total| total.time).collect();
            let bound = *times.select_nth_unstable_by(DROPPED_AT_ONCE, f64::total_cmp).1;
            totals.retain(|_, total| total.time > bound);
        }
        let total = totals.entry(key).or_insert_with(|| Total {
            user: user.to_owned(),
            id,
            text,
            since: Timestamptz::now(),
            calls: 0,
            rows: 0,
            time: 0.0,
            least_time: time,
            most_time: time,
            squared_deviations: 0.0,
        });
        // Welford's method.
        let mean_before = total.mean_time();
        (total.calls, total.rows, total.time) = (total.calls + 1, total.rows + rows, total.time + time);
        total.squared_deviations += ((time - mean_before) * (time - total.mean_time())).max(0.0);
        (total.least_time, total.most_time) = (total.least_time.min(time), total.most_time.max(time));
    }

    pub fn all(&self) -> Vec<Total> {
        self.0.lock().values().cloned().collect()
    }

    pub fn reset(&self) {
        self.0.lock().clear();
    }
}
