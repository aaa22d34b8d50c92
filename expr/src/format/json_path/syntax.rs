//! Reads the SQL/JSON path language.

use super::tokens::{Token, syntax_error, tokenize};
use super::tree::{COMPARISONS, DatetimeType, LAST_LEVEL, Path, Regex, Step, Term, Test};
use crate::format::scalar::parse_integer;
use crate::regexp::{Flags, Pattern};
use crate::{Error, Json, Numeric, Result, SqlType, bail, with_stack};

/// Bounds the depth of a path's tree.
const MAX_TERMS: usize = 2000;

#[rustfmt::skip]
const PLAIN_METHODS: &[&str] =
    &["type", "size", "abs", "floor", "ceiling", "double", "number", "integer", "bigint", "boolean", "string", "keyvalue"];
/// In the order in which they are printed.
const REGEX_FLAGS: &str = "ismxq";

impl Path {
    pub fn parse(text: &str) -> Result<Path> {
        let tokens = tokenize(text)?;
        if tokens.len() == 1 {
            bail!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type jsonpath: \"{text}\"");
        }
        let mut reader = Reader { tokens: &tokens, terms: 0, may_fail_silent_mode: false, filters: 0, subscripts: 0 };
        let strict = !reader.eat("lax") && reader.eat("strict");
        let root = reader.disjunction()?.into();
        if *reader.peek() != Token::End {
            return Err(reader.unexpected());
        }
        Ok(Path { strict, may_fail_silent_mode: reader.may_fail_silent_mode, root })
    }
}

struct Reader<'a> {
    /// Those that are left. The end is never passed.
    tokens: &'a [(Token, &'a str)],
    terms: usize,
    may_fail_silent_mode: bool,
    /// How many of each enclose the position.
    filters: usize,
    subscripts: usize,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> &'a Token {
        &self.tokens[0].0
    }

    fn advance(&mut self) {
        self.tokens = &self.tokens[1..];
    }

    fn unexpected(&self) -> Error {
        syntax_error("syntax error", self.tokens[0].1)
    }

    /// Whether a symbol or a keyword comes next.
    fn at(&self, text: &str) -> bool {
        match self.peek() {
            Token::Symbol(symbol) => *symbol == text,
            Token::Word(word) => text.starts_with(char::is_alphabetic) && word.eq_ignore_ascii_case(text),
            _ => false,
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn string(&mut self) -> Result<String> {
        let Token::String(text) = self.peek() else { return Err(self.unexpected()) };
        self.advance();
        Ok(text.clone())
    }

    fn integer(&mut self) -> Result<Numeric> {
        let Token::Integer(value) = self.peek() else { return Err(self.unexpected()) };
        self.advance();
        Ok(value.clone())
    }

    fn count_term(&mut self) -> Result<()> {
        self.terms += 1;
        if self.terms > MAX_TERMS {
            bail!(STATEMENT_TOO_COMPLEX, "jsonpath has more than {MAX_TERMS} terms");
        }
        Ok(())
    }

    fn as_test(&self, term: Term) -> Result<Test> {
        if let Term::Test(test) = term { Ok(*test) } else { Err(self.unexpected()) }
    }

    fn as_operand(&self, term: Term) -> Result<Term> {
        if let Term::Test(_) = term { Err(self.unexpected()) } else { Ok(term) }
    }

    fn operand(&mut self, read: fn(&mut Self) -> Result<Term>) -> Result<Term> {
        let term = with_stack(|| read(self))?;
        self.as_operand(term)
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

    fn exists(&mut self) -> Result<Term> {
        self.expect("exists")?;
        Ok(Term::Test(Test::Exists(self.operand(Self::enclosed)?).into()))
    }

    fn test(&mut self) -> Result<Term> {
        if self.at("exists") {
            return self.exists();
        }
        if self.eat("!") {
            let operand = if self.at("exists") { self.exists()? } else { self.enclosed()? };
            return Ok(Term::Test(Test::Not(self.as_test(operand)?.into()).into()));
        }
        let left = self.sum()?;
        let test = if let Some((_, comparison)) = COMPARISONS.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            Test::Compare(self.as_operand(left)?, comparison, self.operand(Self::sum)?)
        } else if self.eat("starts") {
            self.expect("with")?;
            if !matches!(self.peek(), Token::String(_) | Token::Variable(_)) {
                return Err(self.unexpected());
            }
            Test::StartsWith(self.as_operand(left)?, self.primary()?)
        } else if self.eat("is") {
            self.expect("unknown")?;
            Test::IsUnknown(self.as_test(left)?.into())
        } else if self.eat("like_regex") {
            Test::Matches(self.as_operand(left)?, self.regex()?)
        } else {
            return Ok(left);
        };
        Ok(Term::Test(test.into()))
    }

    fn regex(&mut self) -> Result<Regex> {
        let source = self.string()?;
        let written = if self.eat("flag") { self.string()? } else { String::new() };
        if let Some(letter) = written.chars().find(|letter| !REGEX_FLAGS.contains(*letter)) {
            bail!(SYNTAX_ERROR, "like_regex has no flag \"{letter}\"");
        }
        let letters: String = REGEX_FLAGS.chars().filter(|letter| written.contains(*letter)).collect();
        // With `q` the pattern is plain text, and `x` means nothing.
        if letters.contains('x') && !letters.contains('q') {
            return Err(Error::unsupported("the flag \"x\" of like_regex"));
        }
        let newlines = match (letters.contains('s'), letters.contains('m')) {
            (false, false) => "p",
            (true, false) => "s",
            (false, true) => "n",
            (true, true) => "w",
        };
        let flags = Flags::parse(&(letters.replace('x', "") + newlines))?;
        let pattern = Pattern::new(&source);
        pattern.with(flags)?;
        Ok(Regex { source, letters, pattern, flags })
    }

    fn chain(&mut self, symbols: &[&'static str], operand: fn(&mut Self) -> Result<Term>) -> Result<Term> {
        let mut left = operand(self)?;
        while let Some(symbol) = symbols.iter().find(|symbol| self.eat(symbol)) {
            left = Term::Arithmetic(symbol, [self.as_operand(left)?, self.operand(operand)?].into());
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Term> {
        self.chain(&["+", "-"], |this| this.chain(&["*", "/", "%"], Self::signed))
    }

    fn signed(&mut self) -> Result<Term> {
        self.count_term()?;
        if let Some(sign) = ["+", "-"].into_iter().find(|sign| self.eat(sign)) {
            return Ok(match self.operand(Self::signed)? {
                Term::Literal(Json::Number(value)) if sign == "-" => Term::Literal(Json::Number(value.negated())),
                number @ Term::Literal(Json::Number(_)) => number,
                operand => Term::Sign(sign == "-", operand.into()),
            });
        }
        let mut term = self.primary()?;
        while let Some(step) = self.step()? {
            self.count_term()?;
            self.may_fail_silent_mode |= matches!(step, Step::Datetime(_) | Step::DatetimeAs(..));
            term = Term::Access(term.into(), step);
        }
        Ok(term)
    }

    fn primary(&mut self) -> Result<Term> {
        let term = match self.peek() {
            Token::Symbol("(") => return self.enclosed(),
            Token::Symbol("$") => Term::Root,
            Token::Symbol("@") if self.filters > 0 => Term::Current,
            Token::Word(_) if self.subscripts > 0 && self.at("last") => Term::Last,
            Token::Word(word) if word == "null" => Term::Literal(Json::Null),
            Token::Word(word) if word == "true" || word == "false" => Term::Literal(Json::Bool(word == "true")),
            Token::String(text) => Term::Literal(Json::String(text.clone())),
            Token::Integer(value) | Token::Decimal(value) => Term::Literal(Json::Number(value.clone())),
            Token::Variable(name) => {
                self.may_fail_silent_mode = true;
                Term::Variable(name.clone())
            }
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(term)
    }

    fn step(&mut self) -> Result<Option<Step>> {
        if self.eat("?") {
            self.filters += 1;
            let test = self.enclosed()?;
            self.filters -= 1;
            return Ok(Some(Step::Filter(self.as_test(test)?.into())));
        }
        if self.eat("[") {
            let step = if self.eat("*") { Step::Items } else { self.subscripts()? };
            self.expect("]")?;
            return Ok(Some(step));
        }
        if self.eat(".") { self.dotted_step().map(Some) } else { Ok(None) }
    }

    fn dotted_step(&mut self) -> Result<Step> {
        if self.eat("**") {
            return self.descendants();
        }
        if self.eat("*") {
            return Ok(Step::Members);
        }
        let Token::Word(name) = self.peek() else { return self.string().map(Step::Member) };
        self.advance();
        if !self.eat("(") {
            return Ok(Step::Member(name.clone()));
        }
        let method = self.method(&name.to_ascii_lowercase())?;
        self.expect(")").map(|()| method)
    }

    fn descendants(&mut self) -> Result<Step> {
        if !self.eat("{") {
            return Ok(Step::Descendants(0, LAST_LEVEL));
        }
        let first = self.level()?;
        let last = if self.eat("to") { self.level()? } else { first };
        self.expect("}").map(|()| Step::Descendants(first, last))
    }

    fn level(&mut self) -> Result<usize> {
        if self.eat("last") {
            return Ok(LAST_LEVEL);
        }
        Ok(parse_integer(&self.integer()?.to_string(), &SqlType::Int4)? as usize)
    }

    /// The arguments of a method.
    fn method(&mut self, name: &str) -> Result<Step> {
        let has_arguments = !self.at(")");
        if let Some(plain) = PLAIN_METHODS.iter().find(|plain| **plain == name) {
            return Ok(Step::Method(plain));
        }
        if let Some(ty) = DatetimeType::of_method(name) {
            let has_precision = has_arguments && ty != DatetimeType::Date;
            return Ok(Step::DatetimeAs(ty, has_precision.then(|| self.integer()).transpose()?));
        }
        match name {
            "datetime" => Ok(Step::Datetime(has_arguments.then(|| self.string()).transpose()?)),
            "decimal" if has_arguments => {
                let mut modifiers = vec![self.signed_integer()?];
                if self.eat(",") {
                    modifiers.push(self.signed_integer()?);
                }
                Ok(Step::Decimal(modifiers))
            }
            "decimal" => Ok(Step::Decimal(Vec::new())),
            _ => bail!(SYNTAX_ERROR, "jsonpath has no method .{name}()"),
        }
    }

    fn signed_integer(&mut self) -> Result<Numeric> {
        let is_negative = !self.eat("+") && self.eat("-");
        let value = self.integer()?;
        Ok(if is_negative { value.negated() } else { value })
    }

    fn subscripts(&mut self) -> Result<Step> {
        let mut all = Vec::new();
        self.subscripts += 1;
        while all.is_empty() || self.eat(",") {
            let first = self.operand(Self::sum)?;
            let last = self.eat("to").then(|| self.operand(Self::sum)).transpose()?;
            all.push((first, last));
        }
        self.subscripts -= 1;
        Ok(Step::Subscripts(all))
    }
}
