//! Reads the SQL/JSON path language.

use std::sync::Arc;

use crate::format::parse_json;
use crate::functions::adapter::Prepare;
use crate::functions::regexp::{Flags, Pattern};
use crate::{Comparison, Error, Json, Numeric, Result, bail, error, with_stack};

/// Bounds the depth of a path's tree.
const MAX_TERMS: usize = 1000;

#[derive(Clone)]
pub struct Path {
    pub strict: bool,
    /// A missing variable is an error that is never silenced.
    pub has_variable: bool,
    pub root: Arc<Term>,
}

pub enum Term {
    Root,
    Current,
    Last,
    Variable(String),
    Literal(Json),
    Access(Box<Term>, Step),
    /// Whether it negates.
    Sign(bool, Box<Term>),
    Arithmetic(char, Box<[Term; 2]>),
    Test(Box<Test>),
}

pub enum Step {
    Member(String),
    Members,
    /// From one depth to another.
    Descendants(usize, usize),
    /// Each an index, or a range of them.
    Subscripts(Vec<(Term, Option<Term>)>),
    Items,
    Filter(Box<Test>),
    Method(&'static str),
}

pub enum Test {
    And(Box<[Test; 2]>),
    Or(Box<[Test; 2]>),
    Not(Box<Test>),
    IsUnknown(Box<Test>),
    Exists(Term),
    Compare(Term, Comparison, Term),
    StartsWith(Term, Term),
    Matches(Term, Pattern, Flags),
}

const METHODS: [&str; 11] =
    ["type", "size", "abs", "floor", "ceiling", "double", "number", "integer", "bigint", "boolean", "string"];

impl Prepare for Path {
    fn prepare(text: &str) -> Result<Path> {
        let mut reader = Reader { rest: text, terms: 0, has_variable: false, filters: 0, subscripts: 0 };
        let strict = !reader.eat("lax") && reader.eat("strict");
        let root = reader.disjunction()?.into();
        if reader.rest.trim().is_empty() {
            Ok(Path { strict, has_variable: reader.has_variable, root })
        } else {
            Err(reader.unexpected())
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    terms: usize,
    has_variable: bool,
    /// How many of each enclose the position.
    filters: usize,
    subscripts: usize,
}

fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl<'a> Reader<'a> {
    fn unexpected(&self) -> Error {
        error!(SYNTAX_ERROR, "syntax error in jsonpath input at \"{}\"", self.rest)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest = self
            .rest
            .strip_prefix(token)
            .filter(|rest| !token.ends_with(is_word_part) || !rest.starts_with(is_word_part));
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn count_term(&mut self) -> Result<()> {
        self.terms += 1;
        if self.terms > MAX_TERMS {
            bail!(STATEMENT_TOO_COMPLEX, "jsonpath has more than {MAX_TERMS} terms");
        }
        Ok(())
    }

    /// A word, or a string in quotes.
    fn name(&mut self) -> Result<String> {
        self.rest = self.rest.trim_start();
        if !self.rest.starts_with('"') {
            let word = self.take(self.rest.find(|it| !is_word_part(it)).unwrap_or(self.rest.len()));
            return if word.is_empty() { Err(self.unexpected()) } else { Ok(word.to_owned()) };
        }
        let mut escaped = true;
        let end = self.rest.find(|it| {
            !std::mem::replace(&mut escaped, false) && {
                escaped = it == '\\';
                it == '"'
            }
        });
        match end.map(|end| parse_json(self.take(end + 1))) {
            Some(Ok(Json::String(text))) => Ok(text),
            Some(_) => Err(Error::unsupported("an escape in jsonpath that JSON lacks")),
            None => Err(self.unexpected()),
        }
    }

    fn as_test(&self, term: Term) -> Result<Test> {
        if let Term::Test(test) = term { Ok(*test) } else { Err(self.unexpected()) }
    }

    fn enclosed(&mut self) -> Result<Term> {
        self.expect("(")?;
        let term = self.disjunction()?;
        self.expect(")").map(|()| term)
    }

    fn connected(
        &mut self,
        symbol: &str,
        operand: fn(&mut Self) -> Result<Term>,
        join: fn(Box<[Test; 2]>) -> Test,
    ) -> Result<Term> {
        let mut left = operand(self)?;
        while self.eat(symbol) {
            let right = operand(self)?;
            left = Term::Test(join([self.as_test(left)?, self.as_test(right)?].into()).into());
        }
        Ok(left)
    }

    fn disjunction(&mut self) -> Result<Term> {
        self.count_term()?;
        with_stack(|| self.connected("||", |this| this.connected("&&", Self::test, Test::And), Test::Or))
    }

    fn test(&mut self) -> Result<Term> {
        use Comparison::*;
        if self.eat("!") {
            let operand = self.primary()?;
            return Ok(Term::Test(Test::Not(self.as_test(operand)?.into()).into()));
        }
        let left = self.sum()?;
        let comparisons = [("==", Eq), ("!=", Ne), ("<>", Ne), ("<=", Le), (">=", Ge), ("<", Lt), (">", Gt)];
        let test = if let Some((_, comparison)) = comparisons.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            Test::Compare(left, comparison, self.sum()?)
        } else if self.eat("starts") && self.eat("with") {
            Test::StartsWith(left, self.primary()?)
        } else if self.eat("is") && self.eat("unknown") {
            Test::IsUnknown(self.as_test(left)?.into())
        } else if self.eat("like_regex") {
            let pattern = Pattern::prepare(&self.name()?)?;
            let letters = if self.eat("flag") { self.name()? } else { String::new() };
            if letters.contains(|letter| !"ismq".contains(letter)) {
                return Err(Error::unsupported(format_args!("LIKE_REGEX with the flags \"{letters}\"")));
            }
            let newlines =
                ["p", "s", "n", "w"][usize::from(letters.contains('s')) + 2 * usize::from(letters.contains('m'))];
            let flags = Flags::prepare(&(letters + newlines))?;
            pattern.with(flags)?;
            Test::Matches(left, pattern, flags)
        } else {
            return Ok(left);
        };
        Ok(Term::Test(test.into()))
    }

    fn chain(&mut self, symbols: &str, operand: fn(&mut Self) -> Result<Term>) -> Result<Term> {
        let mut left = operand(self)?;
        while let Some(symbol) = symbols.chars().find(|symbol| self.eat(&symbol.to_string())) {
            left = Term::Arithmetic(symbol, [left, operand(self)?].into());
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Term> {
        self.chain("+-", |this| this.chain("*/%", Self::signed))
    }

    fn signed(&mut self) -> Result<Term> {
        self.count_term()?;
        if let Some(sign) = ["+", "-"].into_iter().find(|sign| self.eat(sign)) {
            return Ok(Term::Sign(sign == "-", with_stack(|| self.signed())?.into()));
        }
        let mut term = self.primary()?;
        while let Some(step) = self.step()? {
            self.count_term()?;
            term = Term::Access(term.into(), step);
        }
        Ok(term)
    }

    fn primary(&mut self) -> Result<Term> {
        let words = [("null", Json::Null), ("true", Json::Bool(true)), ("false", Json::Bool(false))];
        Ok(match words.into_iter().find(|(word, _)| self.eat(word)) {
            Some((_, json)) => Term::Literal(json),
            _ if self.eat("$") => match self.rest.starts_with(|next| is_word_part(next) || next == '"') {
                true => {
                    self.has_variable = true;
                    Term::Variable(self.name()?)
                }
                false => Term::Root,
            },
            _ if self.filters > 0 && self.eat("@") => Term::Current,
            _ if self.subscripts > 0 && self.eat("last") => Term::Last,
            _ if self.eat("exists") => Term::Test(Test::Exists(self.enclosed()?).into()),
            _ if self.rest.starts_with('"') => Term::Literal(Json::String(self.name()?)),
            _ if self.rest.starts_with('(') => self.enclosed()?,
            _ => Term::Literal(Json::Number(self.number()?)),
        })
    }

    fn number(&mut self) -> Result<Numeric> {
        let bytes = self.rest.trim_start().as_bytes();
        self.rest = self.rest.trim_start();
        let belongs = |&at: &usize| match bytes[at] {
            b'.' => !bytes.get(at + 1).is_some_and(u8::is_ascii_alphabetic),
            b'+' | b'-' => at > 0 && bytes[at - 1].eq_ignore_ascii_case(&b'e'),
            other => other.is_ascii_digit() || other.eq_ignore_ascii_case(&b'e'),
        };
        Numeric::parse(self.take((0..bytes.len()).take_while(belongs).count())).map_err(|_| self.unexpected())
    }

    fn depth(&mut self) -> Result<usize> {
        Ok(if self.eat("last") { usize::MAX } else { self.number()?.to_f64() as usize })
    }

    fn step(&mut self) -> Result<Option<Step>> {
        Ok(Some(if self.eat("?") {
            self.filters += 1;
            let test = self.enclosed()?;
            self.filters -= 1;
            Step::Filter(self.as_test(test)?.into())
        } else if self.eat("[") {
            let step = if self.eat("*") { Step::Items } else { self.subscripts()? };
            self.expect("]").map(|()| step)?
        } else if !self.eat(".") {
            return Ok(None);
        } else if self.eat("**") {
            if !self.eat("{") {
                return Ok(Some(Step::Descendants(0, usize::MAX)));
            }
            let first = self.depth()?;
            let last = if self.eat("to") { self.depth()? } else { first };
            self.expect("}").map(|()| Step::Descendants(first, last))?
        } else if self.eat("*") {
            Step::Members
        } else {
            let name = self.name()?;
            if !self.eat("(") {
                return Ok(Some(Step::Member(name)));
            }
            let method = METHODS.into_iter().find(|known| *known == name);
            let method = method.ok_or_else(|| Error::unsupported(format_args!("the jsonpath method .{name}()")))?;
            self.expect(")").map(|()| Step::Method(method))?
        }))
    }

    fn subscripts(&mut self) -> Result<Step> {
        let mut all = Vec::new();
        self.subscripts += 1;
        while all.is_empty() || self.eat(",") {
            all.push((with_stack(|| self.sum())?, self.eat("to").then(|| with_stack(|| self.sum())).transpose()?));
        }
        self.subscripts -= 1;
        Ok(Step::Subscripts(all))
    }
}
