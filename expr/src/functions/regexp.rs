//! The functions of regular expressions, and SIMILAR TO.

use std::ops::Range;

use super::adapter::{Call, Context, Prepare, Prepared, TextBytes, TryWritten, check_length, rewrite, rowwise, set_of};
use super::strings::{character_count, character_offset};
use super::{Registry, call};
use crate::regexp::{Flags, Found, Pattern, Program, similar_to_escape};
use crate::{Array, Environment, Expr, Result, SqlType, Value, bail};

impl Prepare for Pattern {
    fn prepare(text: &str) -> Result<Pattern> {
        Ok(Pattern::new(text))
    }
}

impl Prepare for Flags {
    fn prepare(letters: &str) -> Result<Flags> {
        Flags::parse(letters)
    }
}

pub fn register(functions: &mut Registry) {
    for (name, negation, ignore_case, description) in [
        ("~", "!~", false, "Whether a regular expression matches."),
        ("~*", "!~*", true, "Whether a regular expression matches, ignoring case."),
    ] {
        let mut flags = Flags::default();
        flags.ignore_case = ignore_case;
        let matches = move |env: &Environment, text: TextBytes, pattern: Prepared<Pattern>| {
            pattern.get()?.with(flags.under(env.ctype))?.is_match(text.0)
        };
        functions.scalar(name, description);
        functions.scalar(negation, "Whether it does not match.");
        // The padding of a `char(n)` counts here.
        for subject in [SqlType::Text, SqlType::Bpchar(None)] {
            let params = [subject, SqlType::Text];
            let negated = move |operator: &Call| call(name, operator.args.clone(), operator.env).map(Expr::negated);
            functions
                .more(name)
                .following_collation()
                .overload(rowwise(matches).takes(params.clone()).safe_when(is_sound::<0, 0>));
            functions.more(negation).following_collation().overload(rewrite(params, SqlType::Bool, negated));
        }
    }
    let like = |env: &Environment, text: TextBytes, pattern: Prepared<Pattern>, flags: Prepared<Flags>| {
        program(env, &pattern, &flags)?.is_match(text.0)
    };
    functions
        .scalar("regexp_like", "Whether a regular expression matches.")
        .following_collation()
        .overload(rowwise(like).safe_when(is_sound::<2, 0>))
        .names(&["string", "pattern", "flags"])
        .defaults(&[""]);
    functions
        .scalar("regexp_count", "The number of matches from a position on.")
        .following_collation()
        .overload(rowwise(count).safe_when(is_sound::<3, 1>))
        .names(&["string", "pattern", "start", "flags"])
        .defaults(&["1", ""]);
    functions
        .scalar("regexp_instr", "Where the Nth match, or a group of it, starts or ends; or 0.")
        .following_collation()
        .overload(
            rowwise(position)
                .safe_when(|call| is_sound::<5, 2>(call) && matches!(call.literal(4), Some(Value::Int(0 | 1)))),
        )
        .names(&["string", "pattern", "start", "N", "endoption", "flags", "subexpr"])
        .defaults(&["1", "1", "0", "", "0"]);
    functions
        .scalar("regexp_substr", "The Nth match, or a group of it.")
        .following_collation()
        .overload(rowwise(nth_text).safe_when(is_sound::<4, 2>))
        .names(&["string", "pattern", "start", "N", "flags", "subexpr"])
        .defaults(&["1", "1", "", "0"]);
    functions
        .scalar(
            "regexp_replace",
            "Replaces the first match, the Nth, or with the flag `g` all. `\\1` stands for a group.",
        )
        .following_collation()
        .overload(rowwise(replace_by_flags).safe_when(is_sound::<3, 0>))
        .names(&["string", "pattern", "replacement", "flags"])
        .defaults(&[""])
        .overload(rowwise(replace))
        .names(&["string", "pattern", "replacement", "start", "N", "flags"])
        .defaults(&["1", ""]);
    let texts = || SqlType::array(SqlType::Text);
    let first = |env: &Environment, text: &str, pattern: Prepared<Pattern>, flags: Prepared<Flags>| {
        Ok(groups_of_matches(text, program(env, &pattern, &flags)?, false)?.pop())
    };
    functions
        .scalar("regexp_match", "The groups of the first match, or the match itself if there are none.")
        .following_collation()
        .overload(rowwise(first).returns(texts()).safe_when(is_sound::<2, 0>))
        .defaults(&[""]);
    functions
        .set_returning("regexp_matches", "Like `regexp_match`, with a row for each match if the flags have `g`.")
        .following_collation()
        .overload(set_of(vec![SqlType::Text; 3], texts(), |args, context| {
            let (text, pattern, flags) = unpacked(args, context)?;
            Ok(groups_of_matches(text, pattern.with(flags)?, flags.global)?.into_iter().map(|groups| Ok(groups.into())))
        }))
        .defaults(&[""]);
    let fields = |env: &Environment, text: &str, pattern: Prepared<Pattern>, flags: Prepared<Flags>| {
        split(text, program(env, &pattern, &flags)?).map(Array::list)
    };
    functions
        .scalar("regexp_split_to_array", "Splits at each match.")
        .following_collation()
        .overload(rowwise(fields).returns(texts()).safe_when(is_sound::<2, 0>))
        .defaults(&[""]);
    functions
        .set_returning("regexp_split_to_table", "Splits at each match, with a row for each field.")
        .following_collation()
        .overload(set_of(vec![SqlType::Text; 3], SqlType::Text, |args, context: &Context| {
            let (text, pattern, flags) = unpacked(args, context)?;
            Ok(split(text, pattern.with(not_global(flags)?)?)?.into_iter().map(Ok))
        }))
        .defaults(&[""]);
    functions
        .scalar(
            "substring",
            "The first group of the first match, or the match itself. With an escape, as in SIMILAR TO.",
        )
        .following_collation()
        .overload(rowwise(first_group).safe_when(is_sound::<0, 0>))
        .overload(rewrite(vec![SqlType::Text; 3], SqlType::Text, |similar| {
            let pattern = call("similar_to_escape", similar.args[1..].to_vec(), similar.env)?;
            call("substring", vec![similar.args[0].clone(), pattern], similar.env)
        }));
    functions
        .scalar("similar_to_escape", "The regular expression for a pattern of SIMILAR TO.")
        .overload(rowwise(similar_to_escape))
        .defaults(&["\\"]);
}

/// Whether the pattern, the flags at `FLAGS` (0 for none) and the `COUNTS` numbers after the pattern are good constants.
fn is_sound<const FLAGS: usize, const COUNTS: usize>(call: &Call) -> bool {
    let sound = || {
        let flags = Flags::prepare(if FLAGS == 0 { "" } else { call.literal(FLAGS)?.as_text()? }).ok()?;
        let pattern = Pattern::prepare(call.literal(1)?.as_text()?).ok()?;
        let at_least = |position: usize, least| call.literal(position).and_then(Value::as_int) >= Some(least);
        let numbers = (2..2 + COUNTS).all(|at| at_least(at, 1))
            && (FLAGS == 0 || (FLAGS + 1..call.args.len()).all(|at| at_least(at, 0)));
        Some(
            numbers
                && (!flags.global || call.name == "regexp_replace")
                && !pattern.with(flags.under(call.env.ctype)).ok()?.backtracks(),
        )
    };
    sound() == Some(true)
}

fn not_global(flags: Flags) -> Result<Flags> {
    if flags.global {
        bail!(INVALID_PARAMETER_VALUE, "this function does not support the \"global\" option");
    }
    Ok(flags)
}

#[inline]
fn program<'a>(env: &Environment, pattern: &'a Prepared<Pattern>, flags: &Prepared<Flags>) -> Result<&'a Program> {
    pattern.get()?.with(not_global(*flags.get()?)?.under(env.ctype))
}

fn unpacked<'a>(args: &'a [Value], context: &Context) -> Result<(&'a str, Pattern, Flags)> {
    let [text, pattern, flags] = [0, 1, 2].map(|position| args[position].as_text().unwrap_or_default());
    Ok((text, Pattern::prepare(pattern)?, Flags::prepare(flags)?.under(context.env.ctype)))
}

fn at_least(value: i32, least: i32, name: &str) -> Result<usize> {
    if value < least {
        bail!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"{name}\": {value}");
    }
    Ok(value as usize)
}

/// The byte at which a character starts. It is past the end if the position is.
fn start_byte(text: &str, start: i32) -> Result<usize> {
    let skipped = at_least(start, 1, "start")? - 1;
    let past_end = skipped > 0 && skipped > character_count(text.as_bytes());
    Ok(character_offset(text.as_bytes(), skipped) + usize::from(past_end))
}

fn count(env: &Environment, text: &str, pattern: Prepared<Pattern>, start: i32, flags: Prepared<Flags>) -> Result<i32> {
    let mut count = 0;
    program(env, &pattern, &flags)?.each(text, start_byte(text, start)?, 0, |_| {
        count += 1;
        true
    })?;
    Ok(count)
}

fn nth(text: &str, program: &Program, start: i32, number: i32, group: i32) -> Result<Option<Range<usize>>> {
    let (mut left, group, mut range) = (at_least(number, 1, "n")?, at_least(group, 0, "subexpr")?, None);
    // A pattern without groups counts as its own first one.
    let group = if (program.groups, group) == (0, 1) { 0 } else { group };
    program.each(text, start_byte(text, start)?, group, |found| {
        left -= 1;
        range = found.group(group).filter(|_| left == 0);
        left > 0
    })?;
    Ok(range)
}

#[expect(clippy::too_many_arguments, reason = "they are those of `regexp_instr`")]
fn position(
    env: &Environment,
    text: &str,
    pattern: Prepared<Pattern>,
    start: i32,
    number: i32,
    end: i32,
    flags: Prepared<Flags>,
    group: i32,
) -> Result<i32> {
    if !matches!(end, 0 | 1) {
        bail!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"endoption\": {end}");
    }
    let byte = nth(text, program(env, &pattern, &flags)?, start, number, group)?
        .map(|it| if end == 1 { it.end } else { it.start });
    Ok(byte.map_or(0, |byte| character_count(&text.as_bytes()[..byte]) as i32 + 1))
}

fn nth_text<'a>(
    env: &Environment,
    text: &'a str,
    pattern: Prepared<Pattern>,
    start: i32,
    number: i32,
    flags: Prepared<Flags>,
    group: i32,
) -> Result<Option<&'a str>> {
    Ok(nth(text, program(env, &pattern, &flags)?, start, number, group)?.map(|range| &text[range]))
}

fn first_group<'a>(env: &Environment, text: &'a str, pattern: Prepared<Pattern>) -> Result<Option<&'a str>> {
    Ok(nth(text, pattern.get()?.with(Flags::default().under(env.ctype))?, 1, 1, 1)?.map(|range| &text[range]))
}

fn groups_of_matches(text: &str, program: &Program, all: bool) -> Result<Vec<Array>> {
    let mut matches = Vec::new();
    program.each(text, 0, program.groups, |found| {
        let group = |number| found.group(number).map_or(Value::Null, |range| Value::text(&text[range]));
        matches.push(Array::list((program.groups.min(1)..=program.groups).map(group).collect()));
        all
    })?;
    Ok(matches)
}

/// An empty match splits nothing at either end, or right after another match.
fn split(text: &str, program: &Program) -> Result<Vec<Value>> {
    let (mut fields, mut done) = (Vec::new(), 0);
    program.each(text, 0, 0, |found| {
        let whole = found.whole();
        if whole.start < text.len() && whole.end > done {
            fields.push(Value::text(&text[done..whole.start]));
            done = whole.end;
        }
        true
    })?;
    fields.push(Value::text(&text[done..]));
    Ok(fields)
}

fn replace_by_flags(
    env: &Environment,
    text: &str,
    pattern: Prepared<Pattern>,
    new: &str,
    flags: Prepared<Flags>,
) -> TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>> {
    let number = i32::from(!flags.get().is_ok_and(|flags| flags.global));
    replace(env, text, pattern, new, 1, number, flags)
}

/// `number` 0 replaces every match.
fn replace(
    env: &Environment,
    text: &str,
    pattern: Prepared<Pattern>,
    new: &str,
    start: i32,
    number: i32,
    flags: Prepared<Flags>,
) -> TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>> {
    TryWritten(move |out: &mut Vec<u8>| {
        let (wanted, mut seen, mut done) = (at_least(number, 0, "n")?, 0, 0);
        let groups = if new.contains('\\') { 9 } else { 0 };
        pattern.get()?.with(flags.get()?.under(env.ctype))?.each(text, start_byte(text, start)?, groups, |found| {
            seen += 1;
            if wanted == 0 || seen == wanted {
                out.extend_from_slice(&text.as_bytes()[done..found.whole().start]);
                expand(new.as_bytes(), text.as_bytes(), found, out);
                done = found.whole().end;
            }
            seen != wanted && check_length(out.len()).is_ok()
        })?;
        out.extend_from_slice(&text.as_bytes()[done..]);
        Ok(())
    })
}

fn expand(mut replacement: &[u8], text: &[u8], found: &Found, out: &mut Vec<u8>) {
    loop {
        let (piece, rest) = match replacement {
            [] => return,
            [b'\\', b'&', rest @ ..] => (&text[found.whole()], rest),
            [b'\\', digit @ b'1'..=b'9', rest @ ..] => {
                (&text[found.group(usize::from(digit - b'0')).unwrap_or_default()], rest)
            }
            [b'\\', b'\\', rest @ ..] | [_, rest @ ..] => (&replacement[..1], rest),
        };
        out.extend_from_slice(piece);
        replacement = if check_length(out.len()).is_ok() { rest } else { b"" };
    }
}
