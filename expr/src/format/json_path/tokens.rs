//! Splits the text of a path into tokens.

use crate::{Error, Numeric, Result, bail, error};

#[derive(Clone, PartialEq)]
pub enum Token {
    Symbol(&'static str),
    /// A key or a keyword.
    Word(String),
    String(String),
    Variable(String),
    Integer(Numeric),
    /// A number with a point or an exponent.
    Decimal(Numeric),
    End,
}

/// Each comes before those that it starts with.
const SYMBOLS: &[&str] = &[
    "&&", "||", "**", "<=", ">=", "==", "<>", "!=", "?", "%", "$", ".", "[", "]", "{", "}", "(", ")", "|", "&", "!",
    "=", "<", ">", "@", "#", ",", "*", ":", "-", "+", "/",
];

/// Each token with its text. The last is [`Token::End`].
pub fn tokenize(text: &str) -> Result<Vec<(Token, &str)>> {
    let mut lexer = Lexer { rest: text };
    let mut tokens = Vec::new();
    loop {
        crate::interrupt::point();
        lexer.skip_blanks()?;
        let start = lexer.rest;
        if start.is_empty() {
            tokens.push((Token::End, start));
            return Ok(tokens);
        }
        let token = lexer.token()?;
        tokens.push((token, &start[..start.len() - lexer.rest.len()]));
    }
}

pub fn syntax_error(problem: &str, near: &str) -> Error {
    if near.is_empty() {
        error!(SYNTAX_ERROR, "{problem} at end of jsonpath input")
    } else {
        error!(SYNTAX_ERROR, "{problem} at or near \"{near}\" of jsonpath input")
    }
}

fn is_word_part(character: char) -> bool {
    !character.is_ascii_whitespace() && !"?%$.[]{}()|&!=<>@#,*:-+/\\\"".contains(character)
}

struct Lexer<'a> {
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|next| !belongs(next)).unwrap_or(self.rest.len()));
        taken
    }

    fn character(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip_blanks(&mut self) -> Result<()> {
        self.rest = self.rest.trim_ascii_start();
        while self.eat("/*") {
            let (_, rest) = self.rest.split_once("*/").ok_or_else(|| syntax_error("unterminated comment", ""))?;
            self.rest = rest.trim_ascii_start();
        }
        Ok(())
    }

    fn token(&mut self) -> Result<Token> {
        if self.rest.strip_prefix('.').unwrap_or(self.rest).starts_with(|next: char| next.is_ascii_digit()) {
            return self.number();
        }
        if self.eat("\"") {
            return self.string().map(Token::String);
        }
        if self.eat("$\"") {
            return self.string().map(Token::Variable);
        }
        match SYMBOLS.iter().find(|symbol| self.eat(symbol)) {
            Some(&"$") if self.rest.starts_with(is_word_part) => {
                Ok(Token::Variable(self.take_while(is_word_part).to_owned()))
            }
            Some(symbol) => Ok(Token::Symbol(symbol)),
            None => self.word().map(Token::Word),
        }
    }

    fn number(&mut self) -> Result<Token> {
        let start = self.rest;
        let is_digit = |next: char| next.is_ascii_digit() || next == '_';
        let has_radix = ["0x", "0X", "0o", "0O", "0b", "0B"].iter().any(|prefix| self.eat(prefix));
        let mut is_integer = true;
        let mut is_valid;
        if has_radix {
            is_valid = !self.take_while(is_word_part).starts_with('_');
        } else {
            let whole = self.take_while(is_digit);
            is_valid = whole == "0" || !whole.starts_with('0');
            if self.eat(".") {
                is_integer = false;
                self.take_while(is_digit);
            }
            if self.eat("e") || self.eat("E") {
                is_integer = false;
                self.rest = self.rest.strip_prefix(['+', '-']).unwrap_or(self.rest);
                self.take_while(is_digit);
            }
            is_valid &= self.take_while(is_word_part).is_empty();
        }
        let text = &start[..start.len() - self.rest.len()];
        match Numeric::parse(text) {
            Ok(value) if is_valid && is_integer => Ok(Token::Integer(value)),
            Ok(value) if is_valid => Ok(Token::Decimal(value)),
            Err(error) if error.state == crate::SqlState::NUMERIC_VALUE_OUT_OF_RANGE => Err(error),
            _ => Err(syntax_error("invalid numeric literal", text)),
        }
    }

    fn word(&mut self) -> Result<String> {
        let mut word = self.take_while(is_word_part).to_owned();
        while self.eat("\\") {
            word.push(self.escape()?);
            word.push_str(self.take_while(is_word_part));
        }
        Ok(word)
    }

    /// What follows an opening quote.
    fn string(&mut self) -> Result<String> {
        let mut text = String::new();
        loop {
            match self.character() {
                Some('"') => return Ok(text),
                Some('\\') => text.push(self.escape()?),
                Some(other) => text.push(other),
                None => return Err(syntax_error("unterminated quoted string", "")),
            }
        }
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Result<char> {
        let code = match self.character() {
            Some('b') => return Ok('\u{8}'),
            Some('f') => return Ok('\u{c}'),
            Some('n') => return Ok('\n'),
            Some('r') => return Ok('\r'),
            Some('t') => return Ok('\t'),
            Some('v') => return Ok('\u{b}'),
            Some('x') => self.hexadecimal(2)?,
            Some('u') => self.code_point()?,
            Some(other) => return Ok(other),
            None => return Err(syntax_error("unfinished escape", "")),
        };
        if code == 0 {
            bail!(UNTRANSLATABLE_CHARACTER, "a jsonpath cannot hold the character \\u0000");
        }
        char::from_u32(code).ok_or_else(|| error!(SYNTAX_ERROR, "invalid Unicode code point in jsonpath input"))
    }

    /// What follows `\u`, with the second half of a surrogate pair.
    fn code_point(&mut self) -> Result<u32> {
        let first = self.code_unit()?;
        if !(0xD800..0xE000).contains(&first) {
            return Ok(first);
        }
        let second = if self.eat("\\u") { self.code_unit()? } else { 0 };
        if first >= 0xDC00 || !(0xDC00..0xE000).contains(&second) {
            bail!(INVALID_TEXT_REPRESENTATION, "unpaired Unicode surrogate in jsonpath input");
        }
        Ok(0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00))
    }

    fn code_unit(&mut self) -> Result<u32> {
        if !self.eat("{") {
            return self.hexadecimal(4);
        }
        let code = self.hexadecimal(self.rest.find('}').filter(|length| *length <= 6).unwrap_or(0))?;
        self.eat("}");
        Ok(code)
    }

    fn hexadecimal(&mut self, length: usize) -> Result<u32> {
        let digits = self.rest.get(..length).unwrap_or_default();
        match u32::from_str_radix(digits, 16) {
            Ok(code) if !digits.starts_with('+') => {
                self.rest = &self.rest[length..];
                Ok(code)
            }
            _ => Err(syntax_error("invalid escape sequence", self.rest)),
        }
    }
}
