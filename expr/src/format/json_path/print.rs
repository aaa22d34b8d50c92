//! The canonical text of a path. A `jsonpath` is held as this text, so it must parse back to the same tree.

use std::fmt::{self, Display, Formatter, from_fn};

use super::tree::{COMPARISONS, LAST_LEVEL, Path, Regex, Step, Term, Test};
use crate::format::json::write_json;
use crate::{Json, with_stack};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Sign,
    Primary,
}

trait Operation: Display {
    fn precedence(&self) -> Precedence;
}

impl Operation for Term {
    fn precedence(&self) -> Precedence {
        match self {
            Term::Arithmetic("+" | "-", _) => Precedence::Sum,
            Term::Arithmetic(..) => Precedence::Product,
            Term::Sign(..) => Precedence::Sign,
            Term::Test(test) => test.precedence(),
            _ => Precedence::Primary,
        }
    }
}

impl Operation for Test {
    fn precedence(&self) -> Precedence {
        match self {
            Test::Or(_) => Precedence::Or,
            Test::And(_) => Precedence::And,
            Test::Compare(..) | Test::StartsWith(..) | Test::Matches(..) => Precedence::Comparison,
            Test::Not(_) | Test::IsUnknown(_) | Test::Exists(_) => Precedence::Primary,
        }
    }
}

/// In parentheses, unless it binds more tightly than `outer`.
fn operand(inner: &impl Operation, outer: Precedence) -> impl Display {
    from_fn(move |f| if inner.precedence() <= outer { write!(f, "({inner})") } else { write!(f, "{inner}") })
}

fn infix<T: Operation>(f: &mut Formatter<'_>, [left, right]: [&T; 2], symbol: &str, own: Precedence) -> fmt::Result {
    write!(f, "{} {symbol} {}", operand(left, own), operand(right, own))
}

fn quoted(text: &str) -> String {
    literal(&Json::String(text.to_owned()))
}

fn literal(json: &Json) -> String {
    let mut text = Vec::new();
    write_json(json, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.strict { "strict " } else { "" }, operand(&*self.root, Precedence::Sign))
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        with_stack(|| match self {
            Term::Root => f.write_str("$"),
            Term::Current => f.write_str("@"),
            Term::Last => f.write_str("last"),
            Term::Variable(name) => write!(f, "${}", quoted(name)),
            Term::Literal(json) => f.write_str(&literal(json)),
            Term::Access(base, step) => match **base {
                Term::Literal(Json::Number(_)) | Term::Test(_) => write!(f, "({base}){step}"),
                _ => write!(f, "{}{step}", operand(&**base, Precedence::Sign)),
            },
            Term::Sign(negates, inner) => {
                write!(f, "{}{}", if *negates { '-' } else { '+' }, operand(&**inner, Precedence::Sign))
            }
            Term::Arithmetic(symbol, operands) => infix(f, operands.each_ref(), symbol, self.precedence()),
            Term::Test(test) => test.fmt(f),
        })
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let own = self.precedence();
        with_stack(|| match self {
            Test::And(both) => infix(f, both.each_ref(), "&&", own),
            Test::Or(both) => infix(f, both.each_ref(), "||", own),
            Test::Not(test) => write!(f, "!({test})"),
            Test::IsUnknown(test) => write!(f, "({test}) is unknown"),
            Test::Exists(term) => write!(f, "exists ({term})"),
            Test::Compare(left, comparison, right) => {
                let (symbol, _) = COMPARISONS.iter().find(|(_, known)| known == comparison).ok_or(fmt::Error)?;
                infix(f, [left, right], symbol, own)
            }
            Test::StartsWith(left, right) => infix(f, [left, right], "starts with", own),
            Test::Matches(term, Regex { source, letters, .. }) => {
                write!(f, "{} like_regex {}", operand(term, Precedence::Sign), quoted(source))?;
                if letters.is_empty() { Ok(()) } else { write!(f, " flag \"{letters}\"") }
            }
        })
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let level = |level: &usize| if *level == LAST_LEVEL { "last".to_owned() } else { level.to_string() };
        match self {
            Step::Member(key) => write!(f, ".{}", quoted(key)),
            Step::Members => f.write_str(".*"),
            Step::Descendants(0, LAST_LEVEL) => f.write_str(".**"),
            Step::Descendants(first, last) if first == last => write!(f, ".**{{{}}}", level(first)),
            Step::Descendants(first, last) => write!(f, ".**{{{} to {}}}", level(first), level(last)),
            Step::Subscripts(ranges) => {
                for (position, (first, last)) in ranges.iter().enumerate() {
                    write!(f, "{}{first}", if position == 0 { '[' } else { ',' })?;
                    if let Some(last) = last {
                        write!(f, " to {last}")?;
                    }
                }
                f.write_str("]")
            }
            Step::Items => f.write_str("[*]"),
            Step::Filter(test) => write!(f, "?({test})"),
            Step::Method(name) => write!(f, ".{name}()"),
            Step::Decimal(modifiers) => {
                let modifiers: Vec<_> = modifiers.iter().map(ToString::to_string).collect();
                write!(f, ".decimal({})", modifiers.join(","))
            }
            Step::Datetime(template) => write!(f, ".datetime({})", template.as_deref().map(quoted).unwrap_or_default()),
            Step::DatetimeAs(ty, Some(precision)) => write!(f, ".{}({precision})", ty.method()),
            Step::DatetimeAs(ty, None) => write!(f, ".{}()", ty.method()),
        }
    }
}
