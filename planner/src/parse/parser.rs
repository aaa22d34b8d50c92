//! The cursor that all parsing runs on: looking ahead, names, lists, nesting and syntax errors.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use veer_expr::keywords::{self, Category};
use veer_expr::{Error, Result, error, interrupt, with_stack};

use super::ast::{Ident, Name, Node, Span};
use super::tokens::{HintComments, Tokens, span_of, tokenize, word};
use super::tree::Summary;

const MAX_NESTING: usize = 1000;
/// Prefix operators and CASE nest without parentheses.
const MAX_DEPTH: usize = 3 * MAX_NESTING;

pub fn too_deep() -> Error {
    error!(STATEMENT_TOO_COMPLEX, "statement is nested too deeply")
}

/// The state of `SELECT … INTO`, which only a statement's first SELECT may have.
#[derive(Default, PartialEq)]
pub enum SelectInto {
    #[default]
    Refused,
    Allowed,
    Table {
        name: Name,
        is_temporary: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Grammar {
    Current,
    /// That of the views which release 0.1 stored. Keywords are names in more places, and `(t.*)` is one record.
    First,
}

pub struct Parser<'a> {
    cursor: sqlparser::parser::Parser<'static>,
    text: &'a str,
    /// The open parentheses and brackets.
    nesting: usize,
    depth: usize,
    pub hint_comments: HintComments,
    /// Of the query that is being read.
    pub summary: Summary,
    pub select_into: SelectInto,
    pub grammar: Grammar,
    /// If the statement is one that writes: its command, and its table once that is known.
    pub write: Option<(String, Option<Name>)>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Result<Parser<'a>> {
        let Tokens { tokens, hint_comments } = tokenize(text)?;
        Ok(Parser {
            cursor: sqlparser::parser::Parser::new(&PostgreSqlDialect {}).with_tokens_with_locations(tokens),
            text,
            nesting: 0,
            depth: 0,
            hint_comments,
            summary: Summary::default(),
            select_into: SelectInto::Refused,
            grammar: Grammar::Current,
            write: None,
        })
    }

    /// Passes any semicolons, and says whether a statement follows.
    pub fn next_statement(&mut self) -> bool {
        while self.eat_token(&Token::SemiColon) {}
        (self.summary, self.write) = (Summary::default(), None);
        !self.at_end()
    }

    /// Without a `command`, that is the next word.
    pub fn note_write(&mut self, command: Option<&str>) {
        self.write = Some((command.map_or_else(|| self.word(0).to_uppercase(), str::to_owned), None));
    }

    pub fn note_written_table(&mut self, name: &Name) {
        self.write.iter_mut().for_each(|(_, table)| *table = Some(Name(name.to_vec())));
    }

    /// How many tokens have been taken.
    pub fn index(&self) -> usize {
        self.cursor.index()
    }

    pub fn rewind(&mut self, index: usize) {
        while self.index() > index {
            self.cursor.prev_token();
        }
    }

    pub fn token_at(&self, index: usize) -> &TokenWithSpan {
        self.cursor.token_at(index)
    }

    pub fn peek(&self, distance: usize) -> &Token {
        &self.token_at(self.index() + distance).token
    }

    pub fn previous(&self) -> &Token {
        &self.cursor.get_current_token().token
    }

    /// The text of an unquoted word, and otherwise nothing.
    pub fn word(&self, distance: usize) -> &str {
        word(self.peek(distance))
    }

    pub fn at(&self, token: &Token) -> bool {
        self.peek(0) == token
    }

    /// Whether the statement has no more tokens.
    pub fn at_end(&self) -> bool {
        matches!(self.peek(0), Token::EOF | Token::SemiColon)
    }

    /// Whether the space-separated `words` come after `distance` tokens.
    pub fn has_words(&self, distance: usize, words: &str) -> bool {
        let first = self.word(distance);
        !first.is_empty()
            && words.starts_with(first)
            && words.split(' ').enumerate().all(|(offset, wanted)| self.word(distance + offset) == wanted)
    }

    /// Whether `keyword` and an opening parenthesis come next.
    pub fn at_call_of(&self, keyword: &str) -> bool {
        self.word(0) == keyword && *self.peek(1) == Token::LParen
    }

    pub fn advance(&mut self) {
        interrupt::point();
        self.cursor.advance_token();
    }

    pub fn skip_to_end(&mut self) {
        while !self.at_end() {
            self.advance();
        }
    }

    /// Takes the space-separated `words` if they come next.
    pub fn eat(&mut self, words: &str) -> bool {
        if !self.has_words(0, words) {
            return false;
        }
        for _ in words.split(' ') {
            self.advance();
        }
        true
    }

    pub fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.eat(words))
    }

    /// Takes the first of the spellings that comes next, and gives its meaning.
    pub fn eat_meaning<T: Copy>(&mut self, meanings: &[(&str, T)]) -> Option<T> {
        meanings.iter().find(|(words, _)| self.eat(words)).map(|(_, meaning)| *meaning)
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        let found = self.at(token);
        if found {
            self.advance();
        }
        found
    }

    pub fn eat_symbol(&mut self, symbol: &str) -> bool {
        let found = matches!(self.peek(0), Token::CustomBinaryOperator(next) if next == symbol);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        for word in words.split(' ') {
            if !self.eat(word) {
                return Err(self.unexpected());
            }
        }
        Ok(())
    }

    pub fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.unexpected()) }
    }

    /// That of the next token.
    pub fn span(&self) -> Span {
        span_of(self.token_at(self.index()))
    }

    /// From `start` through the last token taken.
    pub fn span_from(&self, start: Span) -> Span {
        Span { start: start.start, end: span_of(self.cursor.get_current_token()).end }
    }

    pub fn node<T>(&self, start: Span, content: T) -> Node<T> {
        Node::new(content, self.span_from(start))
    }

    pub fn written(&self, span: Span) -> String {
        self.text.chars().take(span.end - 1).skip(span.start - 1).collect()
    }

    /// Places an error at the next token.
    pub fn here(&self, error: Error) -> Error {
        if self.at(&Token::EOF) { error.at(self.text.chars().count() + 1) } else { error.at(self.span().start) }
    }

    /// It takes time in proportion to the text, so no caller may discard it to try another reading.
    pub fn unexpected(&self) -> Error {
        self.here(match self.peek(0) {
            Token::EOF => error!(SYNTAX_ERROR, "syntax error at end of input"),
            _ => error!(SYNTAX_ERROR, "syntax error at or near \"{}\"", self.written(self.span())),
        })
    }

    /// That of a word. A quoted one is unreserved.
    pub fn category(&self, distance: usize) -> Option<Category> {
        matches!(self.peek(distance), Token::Word(_)).then(|| keywords::category(self.word(distance)))
    }

    pub fn at_identifier(&self) -> bool {
        matches!(self.category(0), Some(Category::Unreserved | Category::ColumnName))
    }

    pub fn at_type_or_function_name(&self) -> bool {
        match self.category(0) {
            Some(Category::Unreserved | Category::TypeOrFunctionName) => true,
            Some(Category::ColumnName) => self.grammar == Grammar::First && *self.peek(1) == Token::LParen,
            Some(Category::Reserved) | None => false,
        }
    }

    /// Any word, reserved or not.
    pub fn label(&mut self) -> Result<Ident> {
        let Token::Word(word) = self.peek(0) else { return Err(self.unexpected()) };
        let ident = Ident { value: word.value.clone(), is_quoted: word.quote_style.is_some(), span: self.span() };
        self.advance();
        Ok(ident)
    }

    /// The name of a column, a table, or anything else but a function or a type.
    pub fn identifier(&mut self) -> Result<Ident> {
        if self.at_identifier() || self.grammar == Grammar::First { self.label() } else { Err(self.unexpected()) }
    }

    /// The rest of a dotted name. It stops before `.*`.
    pub fn name_after(&mut self, first: Ident) -> Result<Name> {
        let mut parts = vec![first];
        while self.at(&Token::Period) && *self.peek(1) != Token::Mul {
            self.advance();
            parts.push(self.label()?);
        }
        Ok(Name(parts))
    }

    pub fn qualified_name(&mut self) -> Result<Name> {
        let first = self.identifier()?;
        self.name_after(first)
    }

    /// One or more, with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The item after `words`, if they come next.
    pub fn after<T>(&mut self, words: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.eat(words) { item(self).map(Some) } else { Ok(None) }
    }

    /// The list after `words`, which is empty unless their first comes next.
    pub fn list_after<T>(&mut self, words: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if words.split(' ').next() != Some(self.word(0)) {
            return Ok(Vec::new());
        }
        self.expect(words)?;
        self.list(item)
    }

    pub fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enclosed(&Token::LParen, inner, &Token::RParen)
    }

    pub fn bracketed<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enclosed(&Token::LBracket, inner, &Token::RBracket)
    }

    pub fn parenthesized_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|this| this.list(item))
    }

    /// Empty unless a parenthesis comes next.
    pub fn optional_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.at(&Token::LParen) { self.parenthesized_list(item) } else { Ok(Vec::new()) }
    }

    fn enclosed<T>(&mut self, open: &Token, inner: impl FnOnce(&mut Self) -> Result<T>, close: &Token) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.here(too_deep()));
        }
        self.expect_token(open)?;
        self.nesting += 1;
        let content = with_stack(|| inner(self));
        self.nesting -= 1;
        let content = content?;
        self.expect_token(close)?;
        Ok(content)
    }

    pub fn is_nested(&self) -> bool {
        self.nesting > 0
    }

    /// Runs one level of the recursion over an expression.
    pub fn descend<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > MAX_DEPTH {
            return Err(self.here(too_deep()));
        }
        self.depth += 1;
        let result = with_stack(|| step(self));
        self.depth -= 1;
        result
    }
}
