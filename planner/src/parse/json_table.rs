//! Turns JSON_TABLE into the lateral subquery that it stands for: a row for each item of its path, and a JSON_VALUE,
//! JSON_QUERY or JSON_EXISTS for each column.

use std::borrow::Cow;

use sqlparser::tokenizer::{Span, Token, TokenWithSpan};
use veer_expr::format::write_json_string;
use veer_expr::{Error, Result, error};

use super::syntax::{position, word};
use super::tokens::tokenize;

type Tokens<'a> = &'a [TokenWithSpan];

const MAX_LEVELS: usize = 100;

pub fn expand(tokens: Tokens<'_>) -> Result<Cow<'_, [TokenWithSpan]>> {
    let is_call = |pair: Tokens| word(&pair[0]) == "json_table" && pair[1].token == Token::LParen;
    let (mut out, mut rest) = (Vec::new(), tokens);
    while let Some(start) = rest.windows(2).position(is_call) {
        out.extend_from_slice(&rest[..start]);
        let mut table = Table { span: rest[start].span, columns: Vec::new(), from: Vec::new() };
        let (inside, after) = enclosed(&rest[start + 1..]).ok_or_else(|| table.malformed())?;
        table.read(inside).map_err(|error| error.at(position(table.span)))?;
        out.pop_if(|last| word(last) == "lateral");
        out.extend(table.fill("lateral", &[])?);
        // This parenthesis keeps its own position, by which it is known to hold a query.
        out.push(rest[start + 1].clone());
        out.extend(table.fill("select $1 from $2)", &[&table.columns.join(&table.made(Token::Comma)), &table.from])?);
        rest = after;
    }
    Ok(if out.is_empty() { tokens.into() } else { [&out, rest].concat().into() })
}

/// The first position outside parentheses and brackets that passes `test`.
fn find(tokens: Tokens, test: impl Fn(&TokenWithSpan) -> bool) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().position(|token| {
        let found = depth == 0 && test(token);
        depth += i32::from(matches!(token.token, Token::LParen | Token::LBracket));
        depth -= i32::from(matches!(token.token, Token::RParen | Token::RBracket));
        found
    })
}

/// What is within the parentheses that `tokens` start with, and what follows them.
fn enclosed(tokens: Tokens<'_>) -> Option<(Tokens<'_>, Tokens<'_>)> {
    let inner = tokens.split_first().filter(|(open, _)| open.token == Token::LParen)?.1;
    find(inner, |token| token.token == Token::RParen).map(|end| (&inner[..end], &inner[end + 1..]))
}

fn skip<'a>(tokens: Tokens<'a>, keyword: &str) -> Option<Tokens<'a>> {
    tokens.split_first().filter(|(first, _)| word(first) == keyword).map(|(_, rest)| rest)
}

struct Table {
    span: Span,
    columns: Vec<Vec<TokenWithSpan>>,
    from: Vec<TokenWithSpan>,
}

impl Table {
    fn malformed(&self) -> Error {
        error!(SYNTAX_ERROR, "syntax error in JSON_TABLE").at(position(self.span))
    }

    fn made(&self, token: Token) -> TokenWithSpan {
        TokenWithSpan::new(token, self.span)
    }

    /// The tokens of `template`, with `parts` for its parameters.
    fn fill(&self, template: &str, parts: &[Tokens]) -> Result<Vec<TokenWithSpan>> {
        let filled = |token: TokenWithSpan| match token.token {
            Token::Placeholder(name) => parts[usize::from(name.as_bytes()[1] - b'1')].to_vec(),
            other => vec![self.made(other)],
        };
        Ok(tokenize(template)?.into_iter().flat_map(filled).collect())
    }

    fn read(&mut self, inside: Tokens) -> Result<()> {
        let comma = find(inside, |token| token.token == Token::Comma).ok_or_else(|| self.malformed())?;
        self.level(&self.fill("cast($1 as jsonb)", &[&inside[..comma]])?, &inside[comma + 1..], 0)
    }

    /// Reads `path [AS name] COLUMNS (…)`.
    fn level(&mut self, document: Tokens, tokens: Tokens, depth: usize) -> Result<()> {
        let (path, rest) = tokens.split_at_checked(1).ok_or_else(|| self.malformed())?;
        let rest = skip(rest, "as").and_then(|named| named.get(1..)).unwrap_or(rest);
        if skip(rest, "passing").is_some() || depth > MAX_LEVELS {
            return Err(Error::unsupported("JSON_TABLE with PASSING, or nested this deeply,"));
        }
        let (mut columns, after) = skip(rest, "columns").and_then(enclosed).ok_or_else(|| self.malformed())?;
        if !after.is_empty() {
            return Err(Error::unsupported("a clause after the COLUMNS of JSON_TABLE"));
        }
        let rows = format!("jsonb_path_query($1, $2, '{{}}', true) with ordinality as level{depth}(item, number)");
        let rows = if depth == 0 { rows } else { format!("left join {rows} on true") };
        self.from.extend(self.fill(&rows, &[document, path])?);
        let (item, mut has_nested) = (self.fill(&format!("level{depth}.item"), &[])?, false);
        loop {
            let end = find(columns, |token| token.token == Token::Comma);
            let column = &columns[..end.unwrap_or(columns.len())];
            match skip(column, "nested").filter(|rest| find(rest, |token| word(token) == "columns").is_some()) {
                Some(_) if has_nested => return Err(Error::unsupported("JSON_TABLE with sibling NESTED paths")),
                Some(nested) => {
                    has_nested = true;
                    self.level(&item, skip(nested, "path").unwrap_or(nested), depth + 1)?;
                }
                None => self.columns.push(self.column(column, &item, depth)?),
            }
            let Some(end) = end else { return Ok(()) };
            columns = &columns[end + 1..];
        }
    }

    fn column(&self, tokens: Tokens, item: Tokens, depth: usize) -> Result<Vec<TokenWithSpan>> {
        let [name @ TokenWithSpan { token: Token::Word(key), .. }, rest @ ..] = tokens else {
            return Err(self.malformed());
        };
        let name = std::slice::from_ref(name);
        if skip(rest, "for").and_then(|rest| skip(rest, "ordinality")).is_some_and(<[_]>::is_empty) {
            return self.fill(&format!("cast(level{depth}.number as int) as $1"), &[name]);
        }
        let ends_type = |pair: Tokens| match [word(&pair[0]), word(&pair[1])] {
            ["with" | "without", next] => next != "time",
            [first, _] => matches!(first, "exists" | "format" | "path" | "default" | "error" | "null" | "empty"),
        };
        let exists_last = rest.last().is_some_and(|last| word(last) == "exists");
        let (ty, rest) =
            rest.split_at(rest.windows(2).position(ends_type).unwrap_or(rest.len() - usize::from(exists_last)));
        let (exists, formatted) = (skip(rest, "exists"), skip(rest, "format").and_then(|rest| skip(rest, "json")));
        let rest = exists.or(formatted).unwrap_or(rest);
        let mut own_path = b"$.".to_vec();
        write_json_string(&key.value, &mut own_path);
        let own_path = [self.made(Token::EscapedStringLiteral(String::from_utf8_lossy(&own_path).into()))];
        let (path, options) = skip(rest, "path").and_then(|rest| rest.split_at_checked(1)).unwrap_or((&own_path, rest));
        if ty.iter().any(|token| token.token == Token::LBracket) {
            return Err(Error::unsupported("a column of JSON_TABLE that is an array"));
        }
        let is_document = ty.iter().chain(options).any(|token| matches!(word(token), "json" | "jsonb" | "wrapper"));
        let template = match () {
            _ if exists.is_some() => "cast(json_exists($1, $2 $4) as $3) as $5",
            _ if is_document || formatted.is_some() => "json_query($1, $2 returning $3 $4) as $5",
            _ => "json_value($1, $2 returning $3 $4) as $5",
        };
        self.fill(template, &[item, path, ty, options, name])
    }
}
