//! Keeps passwords, keys and tokens out of whatever shows a statement or its error to others.

mod lexer;
mod statement;
mod text;

use std::borrow::Cow;

pub use lexer::{Kind, Lexer};
use statement::{Secret, Secrets};

const MASK: &str = "***";
/// Masking runs on the threads that serve the network, so no more of a text is searched for secrets, or shown.
const LONGEST_SHOWN: usize = 1 << 20;
const LONGEST_GAP: usize = 128;
/// A shorter secret could be a part of any word.
const SHORTEST_SOUGHT_SECRET: usize = 4;
/// So that masking a message takes a bounded time.
const MOST_SOUGHT_SECRETS: usize = 100;

/// A statement as it may be logged or shown.
pub fn masked(sql: &str) -> Cow<'_, str> {
    if sql.len() <= LONGEST_SHOWN {
        return replaced(sql, &Secrets::of(sql).found);
    }
    let unpadded = without_padding(sql, LONGEST_SHOWN);
    let shown = head(&unpadded);
    replaced(shown, &Secrets::of(shown).found).into_owned().into()
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_SHOWN)]
}

/// At least the first `wanted` bytes of a statement, without the long comments and gaps that would push the rest out of sight.
pub fn without_padding(sql: &str, wanted: usize) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for token in lexer::Lexer::new(sql).filter(|token| token.kind != lexer::Kind::Comment) {
        let gap = &sql[copied..token.range.start];
        result.extend([if gap.len() > LONGEST_GAP { " /* ... */ " } else { gap }, &sql[token.range.clone()]]);
        copied = token.range.end;
        if result.len() >= wanted {
            return result;
        }
    }
    result + &sql[copied..]
}

/// Any other text that a client had a hand in.
pub fn masked_text(text: &str) -> Cow<'_, str> {
    let parts = text::secrets_in(text).into_iter().map(|range| Secret { range, is_token: false });
    replaced(text, &parts.collect::<Vec<_>>())
}

/// The message of an error that `sql` gave.
///
/// A message may quote a secret with its escapes resolved, in lower case or in part. So if the statement has or names any, what
/// the message quotes stays only if the masked statement shows it too.
pub fn masked_message(message: &str, sql: &str) -> String {
    let is_cut = sql.len() > LONGEST_SHOWN;
    let sql = head(sql);
    let secrets = Secrets::of(sql);
    let mut message = head(message).to_owned();
    let values: Vec<_> = secrets.found.iter().map(|secret| sql[secret.range.clone()].to_lowercase()).collect();
    if (is_cut || secrets.names_one || !values.is_empty())
        && let (Some(first), Some(last)) = (message.find('"'), message.rfind('"'))
    {
        let end = if first < last { last } else { message.len() };
        let quoted = message[first + 1..end].to_lowercase();
        let is_shown = replaced(sql, &secrets.found).to_lowercase().contains(&quoted);
        if !is_shown || values.iter().any(|value| value.contains(&quoted)) {
            message.replace_range(first + 1..end, MASK);
        }
    }
    for secret in secrets.found.iter().take(MOST_SOUGHT_SECRETS) {
        let written = &sql[secret.range.clone()];
        let token = lexer::Lexer::new(written).next().filter(|token| token.range.len() == written.len());
        let value = token.map_or(written, |token| &written[token.content]);
        if value.len() >= SHORTEST_SOUGHT_SECRET {
            message = message.replace(value, MASK);
        }
    }
    // A parameter may have held a URL.
    if message.contains("://") { masked_text(&message).into_owned() } else { message }
}

fn replaced<'a>(text: &'a str, secrets: &[Secret]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let mut result = String::new();
    let mut copied = 0;
    for secret in secrets {
        let quote = if secret.is_token { "'" } else { "" };
        result.extend([&text[copied..secret.range.start], quote, MASK, quote]);
        copied = secret.range.end;
    }
    result.push_str(&text[copied..]);
    result.into()
}
