//! The hints in a `/*+ … */` comment right after SELECT.

use foldhash::HashMap;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace};
use veer_expr::{Result, error};

use super::syntax::{position, word};
use super::tokens::tokenize;

/// By the position of their SELECT.
pub type Hints = HashMap<usize, Vec<Hint>>;

#[derive(Debug)]
pub struct Hint {
    /// In upper case.
    pub name: String,
    /// The tokens of each argument. What they must be depends on the hint.
    pub args: Vec<Vec<Token>>,
}

impl std::fmt::Display for Hint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let args: Vec<String> = self.args.iter().map(|arg| arg.iter().map(Token::to_string).collect()).collect();
        if args.is_empty() { f.write_str(&self.name) } else { write!(f, "{}({})", self.name, args.join(", ")) }
    }
}

pub fn find_hints(tokens: &[TokenWithSpan], text: &str) -> Result<Hints> {
    let mut hints = Hints::default();
    if !text.contains("/*+") {
        return Ok(hints);
    }
    let characters: Vec<char> = text.chars().collect();
    for pair in tokens.windows(2).filter(|pair| word(&pair[0]) == "select") {
        let (end, next) = (pair[0].span.end.column as usize, pair[1].span.start.column as usize);
        // A SELECT that the parser has added lies nowhere in particular.
        let gap: String = characters.get(end - 1..next - 1).unwrap_or_default().iter().collect();
        for token in Tokenizer::new(&PostgreSqlDialect {}, &gap).tokenize().unwrap_or_default() {
            if let (Token::Whitespace(Whitespace::MultiLineComment(comment)), Some(at)) =
                (token, position(pair[0].span))
                && let Some(list) = comment.strip_prefix('+')
            {
                let malformed = || error!(SYNTAX_ERROR, "malformed hint \"{}\"", list.trim()).at(at);
                let hint = "Write hints as /*+ NAME(argument, …), NAME */.";
                hints.entry(at).or_default().extend(parse_list(list).ok_or_else(|| malformed().with_hint(hint))?);
            }
        }
    }
    Ok(hints)
}

fn parse_list(list: &str) -> Option<Vec<Hint>> {
    let mut tokens = tokenize(list).ok()?.into_iter().map(|token| token.token).peekable();
    let mut hints = Vec::new();
    while let Some(token) = tokens.next() {
        let Token::Word(name) = token else {
            return None;
        };
        let mut inside = Vec::new();
        let mut depth = usize::from(tokens.next_if_eq(&Token::LParen).is_some());
        while depth > 0 {
            let token = tokens.next()?;
            depth = depth + usize::from(token == Token::LParen) - usize::from(token == Token::RParen);
            inside.extend((depth > 0).then_some(token));
        }
        let args = inside.split(|token| *token == Token::Comma).filter(|_| !inside.is_empty()).map(<[Token]>::to_vec);
        hints.push(Hint { name: name.value.to_uppercase(), args: args.collect() });
        tokens.next_if_eq(&Token::Comma);
    }
    Some(hints)
}
