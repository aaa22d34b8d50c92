//! The dialect that sqlparser parses a query's clauses in.

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::HashSet;
use sqlparser::ast::{DataType, Expr};
use sqlparser::dialect::{Dialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};
use veer_expr::{Error, Result};

use super::expression::Expressions;
use super::hints::find_hints;
use super::keywords::{is_reserved, needs_as};
use super::rewrite::{MAX_NESTING, Rewritten, rewrite, too_deep};
use super::syntax::{position, word};
use super::tokens::{syntax_error, tokenize};
use super::{Query, Tree};

const TRIVIAL_TOKENS: usize = 32;
const TRIVIAL_TOKEN_LENGTH: u64 = 256;

#[derive(Debug, Default)]
pub struct Veer {
    /// The positions of the parentheses that hold a query.
    pub queries: HashSet<u64>,
    pub parameters: Cell<usize>,
    pub depth: Cell<usize>,
    /// An error that is not one of syntax, which sqlparser's type cannot carry.
    pub refusal: RefCell<Option<Error>>,
    /// How far expressions have been read. After an error sqlparser may go back, try another reading and blame an
    /// earlier token.
    furthest: Cell<usize>,
}

/// `tokens` may end with a semicolon.
pub fn parse_query(tokens: &[TokenWithSpan], text: &str) -> Result<Query> {
    let Rewritten { tokens: rewritten, queries, stack } = rewrite(tokens)?;
    let hints = find_hints(tokens, text)?;
    let dialect = Veer { queries, ..Veer::default() };
    let read = |tokens: Vec<TokenWithSpan>, ends: &[Token]| {
        let mut parser = Parser::new(&dialect).with_recursion_limit(MAX_NESTING * 3).with_tokens_with_locations(tokens);
        stacker::maybe_grow(stack, stack, || {
            let root = parser.parse_query()?;
            let next = parser.next_token();
            if ends.contains(&next.token) { Ok(root) } else { parser.expected("the end of the query", next) }
        })
    };
    // An error within a subquery in FROM is found by reading that subquery alone.
    let locate = |error: ParserError| {
        let at = error_position(&error).unwrap_or(usize::MAX).max(dialect.furthest.get());
        let rewritten = rewrite(tokens).ok()?.tokens;
        let mut open = Vec::new();
        for (index, token) in rewritten.iter().enumerate().take_while(|(_, token)| position(token.span) < Some(at)) {
            match token.token {
                Token::LParen => open.push(index),
                Token::RParen => drop(open.pop()),
                _ => {}
            }
        }
        let start = open.into_iter().rfind(|&index| dialect.queries.contains(&rewritten[index].span.start.column));
        let inner = start.and_then(|start| {
            stacker::maybe_grow(stack, stack, || read(rewritten[start + 1..].to_vec(), &[Token::RParen]).err())
        });
        inner.map_or(Some(at), |inner| error_position(&inner).map(|inner| inner.max(at)))
    };
    let parsed = read(rewritten, &[Token::EOF, Token::SemiColon]);
    match (parsed, dialect.refusal.take()) {
        (Ok(root), _) => {
            let is_trivial = tokens.len() <= TRIVIAL_TOKENS && tokens.iter().all(is_plain);
            let is_fixed = is_trivial && tokens[1..].iter().all(|it| !matches!(it.token, Token::Word(_)));
            Ok(Query(Arc::new(Tree {
                root: Some(root),
                is_trivial,
                is_fixed,
                parameters: dialect.parameters.get(),
                hints,
                stack,
            })))
        }
        (_, Some(refusal)) => Err(refusal),
        (Err(ParserError::RecursionLimitExceeded), _) => Err(too_deep()),
        (Err(error), _) => Err(syntax_error(tokens, locate(error), text)),
    }
}

/// Whether it can name no table, and nothing that is slow to compute, as powers and regular expressions may be.
fn is_plain(token: &TokenWithSpan) -> bool {
    let is_slow = matches!(&token.token, Token::CustomBinaryOperator(symbol) if symbol.contains(['^', '~']));
    let is_short = token.span.end.column.saturating_sub(token.span.start.column) <= TRIVIAL_TOKEN_LENGTH;
    is_short && !is_slow && token.token != Token::LParen && !matches!(word(token), "from" | "table" | "similar")
}

/// Reads a type's name again that sqlparser has read by its own rules.
pub fn parse_type(text: &str) -> Result<DataType> {
    let dialect = Veer::default();
    let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokenize(text)?);
    let parsed = Expressions { parser: &mut parser, dialect: &dialect }.type_name().ok();
    parsed
        .filter(|_| parser.peek_token_ref().token == Token::EOF)
        .ok_or_else(|| Error::unsupported(format_args!("type {text}")))
}

/// sqlparser gives a position only in its message, and none at the end of the input.
pub fn error_position(error: &ParserError) -> Option<usize> {
    error.to_string().rsplit_once(" at Line: 1, Column: ")?.1.parse().ok()
}

impl Dialect for Veer {
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    /// Reads a whole expression, operators and all. The hook for those would have to copy its left operand.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let parsed = Expressions { parser, dialect: self }.expression();
        let reached = parsed.as_ref().map_or_else(error_position, |_| position(parser.peek_token_ref().span));
        self.furthest.set(self.furthest.get().max(reached.unwrap_or(usize::MAX)));
        Some(parsed)
    }

    fn get_next_precedence_default(&self, _: &Parser) -> Result<u8, ParserError> {
        Ok(self.prec_unknown())
    }

    fn is_column_alias(&self, _: &Keyword, parser: &mut Parser) -> bool {
        !needs_as(word(parser.get_current_token()))
    }

    fn is_table_factor_alias(&self, _explicit: bool, _: &Keyword, parser: &mut Parser) -> bool {
        !is_reserved(word(parser.get_current_token()))
    }

    fn is_identifier_start(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_part(character)
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_cte_materialization(&self) -> bool {
        true
    }

    fn supports_empty_projections(&self) -> bool {
        true
    }

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    fn supports_table_inheritance_markers(&self) -> bool {
        true
    }
}
