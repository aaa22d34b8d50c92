//! LIKE and ILIKE.

use memchr::memmem::Finder;

use super::adapter::{Call, Prepare, Prepared, TextBytes, rewrite, rowwise};
use super::strings::character_offset;
use super::{Registry, call};
use crate::{Expr, Result, SqlType, Value, bail, error};

pub fn register(functions: &mut Registry) {
    let like = || {
        rowwise(|text: TextBytes, pattern: Prepared<Pattern>| Ok(pattern.get()?.matches(text.0)))
            .linear()
            .safe_when(pattern_is_valid)
    };
    // The padding of a `char(n)` counts here, so it must not be cast to text.
    let padded = [SqlType::Bpchar(None), SqlType::Text];
    functions
        .scalar("~~", "LIKE: `%` matches any characters, `_` one, and a backslash escapes them.")
        .overload(like())
        .overload(like().takes(padded.clone()));
    functions
        .scalar("!~~", "NOT LIKE.")
        .overload(rewrite([SqlType::Text, SqlType::Text], SqlType::Bool, not_like))
        .overload(rewrite(padded.clone(), SqlType::Bool, not_like));
    functions.scalar("~~*", "ILIKE: LIKE that ignores case.");
    functions.scalar("!~~*", "NOT ILIKE.");
    for params in [[SqlType::Text, SqlType::Text], padded] {
        let negated = |operator: &Call| ilike(operator).map(Expr::negated);
        functions.more("~~*").following_collation().overload(rewrite(params.clone(), SqlType::Bool, ilike));
        functions.more("!~~*").following_collation().overload(rewrite(params, SqlType::Bool, negated));
    }
    // Each byte stands for the character of the same number.
    let widened = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let of_bytes =
        move |bytes: &[u8], pattern: &[u8]| Ok(Pattern::prepare(&widened(pattern))?.matches(widened(bytes).as_bytes()));
    functions.more("~~").overload(rowwise(of_bytes).linear().safe_when(pattern_is_valid));
    functions.more("!~~").overload(rewrite([SqlType::Bytea, SqlType::Bytea], SqlType::Bool, not_like));
    functions
        .scalar("like_escape", "Turns a pattern with its own escape character into one that uses a backslash.")
        .overload(rowwise(like_escape))
        .overload(rowwise(move |pattern: &[u8], escape: &[u8]| {
            Ok(like_escape(&widened(pattern), &widened(escape))?.chars().map(|it| it as u8).collect::<Vec<_>>())
        }));
}

fn not_like(operator: &Call) -> Result<Expr> {
    call("~~", operator.args.clone(), operator.env).map(Expr::negated)
}

fn ilike(operator: &Call) -> Result<Expr> {
    let lowered = |arg: &Expr| {
        // Bound directly, because resolving the call would drop the padding of a `char(n)`.
        let lower = rowwise(super::strings::lower).linear();
        lower.bind(Call { name: "lower", args: vec![arg.clone()], ty: SqlType::Text, env: operator.env })
    };
    call("~~", operator.args.iter().map(lowered).collect::<Result<_>>()?, operator.env)
}

fn pattern_is_valid(call: &Call) -> bool {
    call.literal(1).and_then(Value::as_text).is_some_and(|pattern| Pattern::prepare(pattern).is_ok())
}

fn like_escape(pattern: &str, escape: &str) -> Result<String> {
    if escape.chars().count() > 1 {
        return Err(error!(INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    let (mut converted, mut escaped) = (String::new(), false);
    for character in pattern.chars() {
        let escapes = !escaped && escape.starts_with(character);
        match character {
            _ if escapes => converted.push('\\'),
            '\\' if !escaped => converted.push_str("\\\\"),
            _ => converted.push(character),
        }
        escaped = escapes;
    }
    Ok(converted)
}

/// The parts between the `%`s. Each has a fixed number of characters, so its first match is as good as any.
#[derive(Clone)]
struct Pattern {
    first: Segment,
    middle: Vec<(Segment, Finder<'static>)>,
    /// Absent if there is no `%`.
    last: Option<Segment>,
}

/// Literal runs, with one `_` between each and the next.
#[derive(Clone)]
struct Segment {
    head: Vec<u8>,
    tail: Vec<Vec<u8>>,
}

impl Prepare for Pattern {
    fn prepare(text: &str) -> Result<Pattern> {
        let empty = || Segment { head: Vec::new(), tail: Vec::new() };
        let (mut done, mut current) = (Vec::new(), empty());
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            let run = current.tail.last_mut().unwrap_or(&mut current.head);
            match (byte, byte == b'\\') {
                (b'%', _) => done.push(std::mem::replace(&mut current, empty())),
                (b'_', _) => current.tail.push(Vec::new()),
                (_, false) => run.push(byte),
                (_, true) => match bytes.next() {
                    Some(escaped) => run.push(escaped),
                    None => bail!(INVALID_ESCAPE_SEQUENCE, "LIKE pattern must not end with escape character"),
                },
            }
        }
        let mut done = done.into_iter();
        let Some(first) = done.next() else { return Ok(Pattern { first: current, middle: Vec::new(), last: None }) };
        let middle = done.map(|segment| {
            let finder = Finder::new(&segment.head).into_owned();
            (segment, finder)
        });
        Ok(Pattern { first, middle: middle.collect(), last: Some(current) })
    }
}

impl Pattern {
    #[inline]
    fn matches(&self, text: &[u8]) -> bool {
        let Some(rest) = self.first.strip_start(text) else { return false };
        let Some(last) = &self.last else { return rest.is_empty() };
        let rest = last.strip_end(rest);
        rest.and_then(|rest| {
            self.middle.iter().try_fold(rest, |rest, (segment, finder)| segment.skip_past(rest, finder))
        })
        .is_some()
    }
}

impl Segment {
    #[inline]
    fn strip_start<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.strip_tail(if self.head.is_empty() { text } else { text.strip_prefix(&self.head[..])? })
    }

    #[inline]
    fn strip_tail<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.tail
            .iter()
            .try_fold(text, |rest, run| rest.get(character_offset(rest, 1).max(1)..)?.strip_prefix(&run[..]))
    }

    #[inline]
    fn strip_end<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let rest = self.tail.iter().rev().try_fold(text, |rest, run| {
            let rest = rest.strip_suffix(&run[..])?;
            Some(&rest[..rest.iter().rposition(|byte| byte & 0xc0 != 0x80)?])
        })?;
        if self.head.is_empty() { Some(rest) } else { rest.strip_suffix(&self.head[..]) }
    }

    /// What follows the first match.
    #[inline]
    fn skip_past<'a>(&self, mut text: &'a [u8], finder: &Finder) -> Option<&'a [u8]> {
        loop {
            text = &text[finder.find(text)?..];
            if let Some(rest) = self.strip_tail(&text[self.head.len()..]) {
                return Some(rest);
            }
            crate::interrupt::point();
            text = text.get(character_offset(text, 1).max(1)..)?;
        }
    }
}
