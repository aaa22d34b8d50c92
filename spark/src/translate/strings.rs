//! The functions of strings.

use std::sync::LazyLock;

use veer_expr::interrupt::uninterrupted;
use veer_expr::{Environment, Expr, SqlType, Value, functions};

use super::term::{Term, call, case};

/// No later character has a case.
const LAST_CASED: char = '\u{1ffff}';

/// The characters that a function changes, and what it makes of them.
type Mapping = (String, String);

static UPPER: LazyLock<Mapping> = LazyLock::new(|| uninterrupted(|| mapping("upper")));
static LOWER: LazyLock<Mapping> = LazyLock::new(|| uninterrupted(|| mapping("lower")));

/// Asks Veer's own function, which maps one character to one. Spark's makes `SS` of `ß`.
fn mapping(function: &str) -> Mapping {
    let all: String = ('\u{1}'..=LAST_CASED).collect();
    let mapped =
        functions::call(function, vec![Expr::literal(Value::text(&all), SqlType::Text)], &Environment::default());
    let mapped = mapped.expect("the function takes text");
    let mapped = mapped.as_literal().and_then(Value::as_text).expect("a call on a literal is folded");
    all.chars().zip(mapped.chars()).filter(|(own, mapped)| own != mapped).unzip()
}

/// `exprs` are the arguments, all of which are text or integers, and `args` their translations.
pub fn function(name: &str, exprs: &[Expr], args: Vec<Term>) -> Option<Term> {
    let integer = |position: usize| i32::try_from(exprs[position].as_literal()?.as_int()?).ok();
    let is_text = |position: usize| exprs[position].ty().is_string();
    Some(match (name, &args[..]) {
        ("||", [a, b]) if is_text(1) => a.op("concat", b),
        ("concat", _) if (0..args.len()).all(is_text) => call("concat_ws", ["".into()].into_iter().chain(args)),
        ("concat_ws", _) if (0..args.len()).all(is_text) => call("concat_ws", args),
        ("length" | "char_length" | "character_length", [text]) => text.to("length"),
        ("upper" | "lower", [text]) => {
            let (from, to) = if name == "upper" { &*UPPER } else { &*LOWER };
            text.clone().bind(|text| {
                let is_ascii = text.to("length").op("==", text.to("octet_length"));
                case([(is_ascii, text.to(name))], call("translate", [text.into(), (&**from).into(), (&**to).into()]))
            })
        }
        // Spark counts a position below 1 from the end.
        ("substring" | "substr", [text, _]) if !is_text(1) => text.op("substring", integer(1)?.max(1)),
        ("substring" | "substr", [text, _, _]) if !is_text(1) => {
            let (start, count) = (integer(1)?, integer(2).filter(|count| *count >= 0)?);
            let count = (i64::from(count) + i64::from(start.min(1)) - 1).max(0) as i32;
            call("substring", [text.into(), start.max(1).into(), count.into()])
        }
        ("left" | "right", [text, _]) => text.op(name, integer(1).filter(|count| *count >= 0)?),
        ("btrim", [text, characters]) => text.op("btrim", characters),
        ("ltrim" | "rtrim", [text, characters]) => characters.op(name, text),
        ("replace", [_, _, _]) => call("replace", args),
        ("strpos" | "position", [text, sought]) => text.op("instr", sought),
        ("starts_with" | "^@", [text, start]) => text.op("startswith", start),
        ("~~", [text, _]) => text.op("like", &*like_pattern(exprs[1].as_literal()?.as_text()?)?),
        _ => return None,
    })
}

/// Spark allows a backslash only before a character that needs it.
fn like_pattern(pattern: &str) -> Option<String> {
    let (mut characters, mut converted) = (pattern.chars(), String::new());
    while let Some(character) = characters.next() {
        let meant = if character == '\\' { characters.next()? } else { character };
        converted.extend((character == '\\' && "%_\\".contains(meant)).then_some('\\'));
        converted.push(meant);
    }
    Some(converted)
}
