//! Tokenizes, and brings the tokens to PostgreSQL's rules: names fold to lower case, strings are of one kind, and
//! operators end where PostgreSQL ends them.

use std::ops::Range;

use foldhash::HashMap;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Word};
use veer_expr::modifier::MAX_NAME_BYTES;
use veer_expr::{Result, error};

use super::ast;
use super::strings::{Kind, Literal, OPERATOR_CHARACTERS, next_literal};

/// The texts within `/*+ … */` comments, by the position of the SELECT that they follow.
pub type HintComments = HashMap<usize, Vec<String>>;

pub struct Tokens {
    /// Without whitespace. Character strings are all [`Token::EscapedStringLiteral`], and operators other than `*` and `=>` all
    /// [`Token::CustomBinaryOperator`].
    pub tokens: Vec<TokenWithSpan>,
    pub hint_comments: HintComments,
}

/// The text of an unquoted word, which is in lower case; and otherwise nothing.
pub fn word(token: &Token) -> &str {
    if let Token::Word(Word { value, quote_style: None, .. }) = token { value } else { "" }
}

pub fn span_of(token: &TokenWithSpan) -> ast::Span {
    ast::Span { start: token.span.start.column as usize, end: token.span.end.column as usize }
}

/// Every span is on line 1, and its column counts characters from the start of the text.
fn span_at(start: usize, end: usize) -> Span {
    Span::new(Location::new(1, start as u64), Location::new(1, end as u64))
}

pub fn tokenize(text: &str) -> Result<Tokens> {
    if let Some(index) = text.find('\0') {
        let error = error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": 0x00");
        return Err(error.at(text[..index].chars().count() + 1));
    }
    let mut tokens = Vec::new();
    let mut hint_comments = HintComments::default();
    // How much has been read, in bytes and in characters.
    let mut bytes = 0;
    let mut characters = 0;
    while let Some(Literal { range, kind, value }) = next_literal(text, bytes)? {
        characters += tokenize_between_strings(&text[bytes..range.start], characters, &mut tokens)?;
        let start = characters + 1;
        characters += text[range.clone()].chars().count();
        bytes = range.end;
        let span = span_at(start, characters + 1);
        if kind == Kind::National {
            tokens.push(TokenWithSpan::new(Token::make_word("bpchar", None), span_at(start, start + 1)));
        }
        let token = match kind {
            Kind::Comment => {
                if let Some(hints) = text[range].strip_prefix("/*+").and_then(|rest| rest.strip_suffix("*/"))
                    && let Some(select) = tokens.last().filter(|last| word(&last.token) == "select")
                {
                    hint_comments.entry(span_of(select).start).or_default().push(hints.to_owned());
                }
                continue;
            }
            Kind::Operators => {
                split_operators(&Vec::from_iter(value.chars()), start, &mut tokens);
                continue;
            }
            Kind::UnicodeName => name(Word { value, quote_style: Some('"'), keyword: Keyword::NoKeyword }, start)?,
            Kind::Binary => Token::SingleQuotedByteStringLiteral(value),
            Kind::Hexadecimal => Token::HexStringLiteral(value),
            _ => Token::EscapedStringLiteral(value),
        };
        tokens.push(TokenWithSpan::new(token, span));
    }
    tokenize_between_strings(&text[bytes..], characters, &mut tokens)?;
    Ok(Tokens { tokens, hint_comments })
}

/// `before` characters of the query precede `text`. Gives the number of its own.
fn tokenize_between_strings(text: &str, before: usize, tokens: &mut Vec<TokenWithSpan>) -> Result<usize> {
    let characters: Vec<char> = text.chars().collect();
    let newlines = characters.iter().enumerate().filter(|(_, character)| **character == '\n');
    let line_starts: Vec<usize> = [0].into_iter().chain(newlines.map(|(index, _)| index + 1)).collect();
    let offset = |at: Location| {
        before + line_starts.get((at.line as usize).wrapping_sub(1)).map_or(1, |start| start + at.column as usize)
    };
    let part =
        |range: Range<usize>| characters.get(range.start - before - 1..range.end - before - 1).unwrap_or_default();
    let mut raw = Vec::new();
    let read =
        Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location_into_buf_with_mapper(&mut raw, |token| {
            veer_expr::interrupt::point();
            token
        });
    read.map_err(|fault| error!(SYNTAX_ERROR, "syntax error: {}", fault.message).at(offset(fault.location)))?;

    let no_operator = before + 1..before + 1;
    let mut operator = no_operator.clone();
    for TokenWithSpan { token, span } in raw {
        veer_expr::interrupt::point();
        let (start, end) = (offset(span.start), offset(span.end));
        let written = part(start..end);
        let is_operator =
            !matches!(token, Token::Whitespace(_)) && written.iter().all(|&mark| OPERATOR_CHARACTERS.contains(mark));
        if is_operator {
            operator = if operator.is_empty() { start..end } else { operator.start..end };
            continue;
        }
        split_operators(part(operator.clone()), operator.start, tokens);
        operator = no_operator.clone();
        let token = match token {
            Token::Whitespace(_) => continue,
            Token::Word(word) => {
                if let Some(TokenWithSpan { token: Token::Number(..), span }) = tokens.last()
                    && span.end.column as usize == start
                    && word.quote_style.is_none()
                {
                    return Err(
                        error!(SYNTAX_ERROR, "trailing junk after numeric literal").at(span.start.column as usize)
                    );
                }
                name(word, start)?
            }
            Token::DollarQuotedString(string) => Token::EscapedStringLiteral(string.value),
            Token::HexStringLiteral(_) if written[0] == '0' => Token::Number(written.iter().collect(), false),
            Token::Number(_, true) => return Err(error!(SYNTAX_ERROR, "trailing junk after numeric literal").at(start)),
            other => other,
        };
        tokens.push(TokenWithSpan::new(token, span_at(start, end)));
    }
    split_operators(part(operator.clone()), operator.start, tokens);
    Ok(characters.len())
}

fn name(mut word: Word, start: usize) -> Result<Token> {
    if word.quote_style.is_none() {
        word.value.make_ascii_lowercase();
    } else if word.value.is_empty() {
        return Err(error!(SYNTAX_ERROR, "zero-length delimited identifier").at(start));
    }
    word.value.truncate(word.value.floor_char_boundary(MAX_NAME_BYTES));
    Ok(Token::Word(word))
}

/// An operator of several characters ends in `+` or `-` only if it has one that SQL's own operators lack.
fn split_operators(run: &[char], start: usize, tokens: &mut Vec<TokenWithSpan>) {
    let is_custom = run.iter().any(|&mark| "~!@#%^&|`?".contains(mark));
    let signs = if is_custom { 0 } else { run.iter().rev().take_while(|mark| matches!(mark, '+' | '-')).count() };
    let (first, signs) = run.split_at(run.len() - signs);
    let mut start = start;
    for piece in [first].into_iter().filter(|first| !first.is_empty()).chain(signs.chunks(1)) {
        let token = match piece {
            ['*'] => Token::Mul,
            ['=', '>'] => Token::RArrow,
            ['!', '='] => Token::CustomBinaryOperator("<>".to_owned()),
            _ => Token::CustomBinaryOperator(piece.iter().collect()),
        };
        tokens.push(TokenWithSpan::new(token, span_at(start, start + piece.len())));
        start += piece.len();
    }
}
