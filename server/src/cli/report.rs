//! Errors and values as a terminal may show them.

use unicode_width::UnicodeWidthStr;
use veer_expr::Error;

/// Of a long line, so many characters are shown on each side of the fault.
const CONTEXT: usize = 50;

/// Keeps a value on its line, and keeps it from steering the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// With its SQLSTATE, and the line of `sql` that it points at.
pub fn located(error: Error, sql: &str) -> Error {
    let place = error.position.map(|position| format!(", at character {position}")).unwrap_or_default();
    let line = error.position.map(|position| marked_line(sql, position)).unwrap_or_default();
    let mut located = Error::new(
        error.state,
        format!("{} (SQLSTATE {}{place}){line}", printable(&error.message), error.state.code()),
    );
    if let Some(detail) = &error.detail {
        located = located.with_detail(printable(detail));
    }
    if let Some(hint) = &error.hint { located.with_hint(printable(hint)) } else { located }
}

/// `position` counts characters from 1.
fn marked_line(sql: &str, position: usize) -> String {
    let (before, after) =
        sql.split_at(sql.char_indices().nth(position.saturating_sub(1)).map_or(sql.trim_end().len(), |(at, _)| at));
    let number = before.matches('\n').count() + 1;
    let [before, after] =
        [before.rsplit('\n').next(), after.lines().next()].map(|part| part.unwrap_or_default().replace('\t', " "));
    let before = match before.char_indices().nth_back(CONTEXT) {
        Some((cut, _)) => format!("...{}", &before[cut..]),
        None => before,
    };
    let after = match after.char_indices().nth(CONTEXT) {
        Some((cut, _)) => format!("{}...", &after[..cut]),
        None => after,
    };
    let start = format!("LINE {number}: {}", printable(&before));
    format!("\n{start}{}\n{}^", printable(&after), " ".repeat(start.width()))
}
