//! The pieces that statements are made of: names, lists and the queries within them.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use veer_expr::Result;

use super::dialect::parse_query;
use super::statement::StatementParser;
use super::{Query, TableName};

impl<'a> StatementParser<'a> {
    pub(super) fn at(&self, token: &Token) -> bool {
        self.parser.peek_token_ref().token == *token
    }

    pub(super) fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// A token that the text doesn't have, placed at the statement's start.
    pub(super) fn made(&self, token: Token) -> TokenWithSpan {
        TokenWithSpan::new(token, self.tokens[0].span)
    }

    pub(super) fn keyword(&self, word: &str) -> TokenWithSpan {
        self.made(Token::make_keyword(word))
    }

    pub(super) fn query_of(&self, tokens: &[TokenWithSpan]) -> Result<Query> {
        if tokens.is_empty() { Err(self.unexpected()) } else { parse_query(tokens, self.text) }
    }

    /// The text that `tokens` were read from.
    pub(super) fn written(&self, tokens: &[TokenWithSpan]) -> String {
        let Some((first, last)) = tokens.first().zip(tokens.last()) else { return String::new() };
        self.text.chars().take(last.span.end.column as usize - 1).skip(first.span.start.column as usize - 1).collect()
    }

    /// All up to the semicolon.
    pub(super) fn take_rest(&mut self) -> &'a [TokenWithSpan] {
        let start = self.parser.index();
        while !self.at_end() {
            self.parser.advance_token();
        }
        self.tokens.get(start..self.parser.index()).unwrap_or_default()
    }

    /// What lies within the parenthesis that comes next.
    pub(super) fn enclosed(&mut self) -> Result<&'a [TokenWithSpan]> {
        let (start, mut depth) = (self.parser.index(), 0);
        while !self.at_end() {
            depth += nesting(&self.parser.next_token());
            if depth == 0 {
                let inner = &self.tokens[start + 1..self.parser.index() - 1];
                return if inner.is_empty() { Err(self.unexpected()) } else { Ok(inner) };
            }
        }
        Err(self.unexpected())
    }

    /// The items within the parenthesis that comes next.
    pub(super) fn list(&mut self) -> Result<Vec<&'a [TokenWithSpan]>> {
        let mut depth = 0;
        let items = self.enclosed()?.split(|token| {
            depth += nesting(token);
            depth == 0 && token.token == Token::Comma
        });
        Ok(items.collect())
    }

    /// None, unless a parenthesis comes next.
    pub(super) fn names_in_parentheses(&mut self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if self.parser.consume_token(&Token::LParen) {
            while names.is_empty() || self.parser.consume_token(&Token::Comma) {
                names.push(self.name()?);
            }
            self.parser.consume_token(&Token::RParen).then_some(()).ok_or_else(|| self.unexpected())?;
        }
        Ok(names)
    }

    pub(super) fn table_name(&mut self) -> Result<TableName> {
        let mut table = TableName { schema: None, name: self.name()? };
        // The first of three parts is the database.
        for _ in 0..2 {
            if self.parser.consume_token(&Token::Period) {
                table = TableName { schema: Some(table.name), name: self.name()? };
            }
        }
        Ok(table)
    }
}

fn nesting(token: &TokenWithSpan) -> i32 {
    i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen)
}
