//! The operands of operators: literals, names, calls, and SQL's special forms, which become calls of functions.

use sqlparser::ast::{Array, CastKind, Expr, Value};
use sqlparser::tokenizer::{Span, Token};
use veer_expr::{Error, error};

use super::expression::{Expressions, Level, Parsed};
use super::keywords::{is_fully_reserved, is_reserved};
use super::syntax::{Form, function};

/// The protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;

pub fn string(text: &str, span: Span) -> Expr {
    Expr::Value(Value::SingleQuotedString(text.to_owned()).with_span(span))
}

impl Expressions<'_, '_> {
    pub fn primary(&mut self) -> Parsed {
        let value = match (self.token_at(0), self.word_at(0)) {
            (Token::Number(digits, _), _) => Value::Number(digits.clone(), false),
            (Token::EscapedStringLiteral(text), _) => Value::SingleQuotedString(text.clone()),
            (Token::HexStringLiteral(_) | Token::SingleQuotedByteStringLiteral(_), _) => {
                return self.refuse(Error::unsupported("a bit string"));
            }
            (Token::Placeholder(name), _) => match name.strip_prefix('$').map(str::parse::<usize>) {
                Some(Ok(number @ 1..=MAX_PARAMETERS)) => {
                    self.dialect.parameters.set(self.dialect.parameters.get().max(number));
                    Value::Placeholder(number.to_string())
                }
                Some(Ok(1..)) => {
                    let error =
                        error!(PROGRAM_LIMIT_EXCEEDED, "a statement can have at most {MAX_PARAMETERS} parameters");
                    return self.refuse(error);
                }
                Some(Ok(_)) => return self.refuse(error!(UNDEFINED_PARAMETER, "there is no parameter {name}")),
                _ => return self.unexpected(),
            },
            (_, "null") => Value::Null,
            (_, word @ ("true" | "false")) => Value::Boolean(word == "true"),
            (Token::LParen, _) if self.at_subquery() => return Ok(Expr::Subquery(self.subquery()?)),
            (Token::LParen, _) => return self.parenthesized(Self::tuple),
            (Token::Word(_), _) => return self.special_form().transpose().unwrap_or_else(|| self.name_or_call()),
            _ => return self.unexpected(),
        };
        Ok(Expr::Value(value.with_span(self.parser.next_token().span)))
    }

    /// `()` is for GROUP BY.
    fn tuple(&mut self) -> Parsed {
        let mut items = self.arguments()?;
        Ok(if items.len() == 1 { Expr::Nested(Box::new(items.remove(0))) } else { Expr::Tuple(items) })
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        if *self.token_at(0) == Token::RParen { Ok(Vec::new()) } else { self.list(Self::expression) }
    }

    fn name_or_call(&mut self) -> Parsed {
        if let Some(literal) = self.typed_literal()? {
            return Ok(literal);
        }
        let is_call = *self.token_at(1) == Token::LParen;
        if if is_call { is_fully_reserved(self.word_at(0)) } else { is_reserved(self.word_at(0)) } {
            return self.unexpected();
        }
        let mut parts = vec![self.parser.parse_identifier()?];
        while *self.token_at(0) == Token::Period && matches!(self.token_at(1), Token::Word(_)) {
            self.parser.advance_token();
            parts.push(self.parser.parse_identifier()?);
        }
        match (self.token_at(0), parts.len()) {
            (Token::LParen, _) => self.parser.parse_function(parts.into()),
            (_, 1) => Ok(Expr::Identifier(parts.remove(0))),
            _ => Ok(Expr::CompoundIdentifier(parts)),
        }
    }

    fn special_form(&mut self) -> Parsed<Option<Expr>> {
        let (span, name) = (self.span(), self.word_at(0).to_owned());
        let called = *self.token_at(1) == Token::LParen;
        let form: fn(&mut Self, &str, Span) -> Parsed = match name.as_str() {
            "case" => |this, _, _| this.parser.parse_case_expr(),
            "array" if called => |this, _, span| Ok(Form::ArrayOf.call(span, vec![Expr::Subquery(this.subquery()?)])),
            "array" => |this, _, _| this.array(),
            "current_catalog" | "current_date" | "current_role" | "current_user" | "session_user" | "system_user"
            | "user" => |_, name, span| Ok(function(name, span, Vec::new())),
            "current_schema" | "current_time" | "current_timestamp" | "localtime" | "localtimestamp" => {
                |this, name, span| match this.token_at(0) {
                    Token::LParen => Ok(function(name, span, this.parenthesized(Self::arguments)?)),
                    _ => Ok(function(name, span, Vec::new())),
                }
            }
            _ if !called => return Ok(None),
            "cast" | "try_cast" => |this, name, _| this.parenthesized(|this| this.cast(name)),
            "exists" => |this, _, _| Ok(Expr::Exists { subquery: this.subquery()?, negated: false }),
            "row" => |this, _, span| Ok(Form::Row.call(span, this.parenthesized(Self::arguments)?)),
            "extract" => |this, name, span| Ok(function(name, span, this.parenthesized(Self::extract)?)),
            "position" => |this, name, span| Ok(function(name, span, this.parenthesized(Self::position)?)),
            "substring" => |this, name, span| Ok(function(name, span, this.parenthesized(Self::substring)?)),
            "overlay" => |this, name, span| Ok(function(name, span, this.parenthesized(Self::overlay)?)),
            "trim" => |this, _, span| this.parenthesized(|this| this.trim(span)),
            "normalize" => |this, name, span| Ok(function(name, span, this.parenthesized(Self::normalize)?)),
            _ if let Some(form) = Self::json_form(&name) => form,
            _ => return Ok(None),
        };
        self.parser.advance_token();
        form(self, &name, span).map(Some)
    }

    /// Brackets within brackets need no ARRAY.
    fn array(&mut self) -> Parsed {
        self.parser.expect_token(&Token::LBracket)?;
        let elem = match self.token_at(0) {
            Token::RBracket => Vec::new(),
            Token::LBracket => veer_expr::with_stack(|| self.list(Self::array))?,
            _ => self.list(Self::expression)?,
        };
        self.parser.expect_token(&Token::RBracket)?;
        Ok(Expr::Array(Array { elem, named: true }))
    }

    fn cast(&mut self, name: &str) -> Parsed {
        let expr = Box::new(self.expression()?);
        self.expect("as")?;
        let kind = if name == "cast" { CastKind::Cast } else { CastKind::TryCast };
        Ok(Expr::Cast { kind, expr, data_type: self.type_name()?, format: None })
    }

    fn extract(&mut self) -> Parsed<Vec<Expr>> {
        let field = match self.token_at(0) {
            Token::Word(word) => string(&word.value, self.span()),
            Token::EscapedStringLiteral(text) => string(text, self.span()),
            _ => return self.unexpected(),
        };
        self.parser.advance_token();
        self.expect("from")?;
        Ok(vec![field, self.expression()?])
    }

    fn position(&mut self) -> Parsed<Vec<Expr>> {
        let sought = self.above(Level::Membership)?;
        self.expect("in")?;
        Ok(vec![self.expression()?, sought])
    }

    /// The expression after `keyword`, if that comes next.
    fn after(&mut self, keyword: &str) -> Parsed<Option<Expr>> {
        self.eat(keyword).then(|| self.expression()).transpose()
    }

    fn substring(&mut self) -> Parsed<Vec<Expr>> {
        let mut args = self.list(Self::expression)?;
        if let Some(pattern) = self.after("similar")? {
            self.expect("escape")?;
            args.extend([pattern, self.expression()?]);
            return Ok(args);
        }
        let (count, start) = (self.after("for")?, self.after("from")?);
        let count = if count.is_some() { count } else { self.after("for")? };
        let first = || count.is_some().then(|| Expr::Value(Value::Number("1".to_owned(), false).with_empty_span()));
        args.extend(start.or_else(first));
        args.extend(count);
        Ok(args)
    }

    pub fn normal_form(&mut self) -> Option<Expr> {
        let span = self.span();
        ["nfc", "nfd", "nfkc", "nfkd"].into_iter().find(|form| self.eat(form)).map(|form| string(form, span))
    }

    fn normalize(&mut self) -> Parsed<Vec<Expr>> {
        let mut args = vec![self.expression()?];
        if self.parser.consume_token(&Token::Comma) {
            args.push(self.normal_form().map_or_else(|| self.unexpected(), Ok)?);
        }
        Ok(args)
    }

    fn overlay(&mut self) -> Parsed<Vec<Expr>> {
        let mut args = self.list(Self::expression)?;
        if let Some(replacement) = self.after("placing")? {
            self.expect("from")?;
            args.extend([replacement, self.expression()?]);
            args.extend(self.after("for")?);
        }
        Ok(args)
    }

    fn trim(&mut self, span: Span) -> Parsed {
        let ends = [("leading", "ltrim"), ("trailing", "rtrim"), ("both", "btrim")];
        let name = ends.into_iter().find(|(end, _)| self.eat(end)).map_or("btrim", |(_, name)| name);
        let before = if self.word_at(0) == "from" { Vec::new() } else { self.list(Self::expression)? };
        let mut args = if self.eat("from") { self.list(Self::expression)? } else { Vec::new() };
        args.extend(before);
        Ok(function(name, span, args))
    }
}
