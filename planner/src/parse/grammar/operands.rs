//! The operands of operators: literals, names, parentheses, CASE and ARRAY.

use sqlparser::tokenizer::Token;
use veer_expr::{Result, error};

use crate::parse::ast::{CaseArm, Expr, ExprKind, Literal};
use crate::parse::parser::{Grammar, Parser};

/// The protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;

impl Parser<'_> {
    pub fn operand(&mut self) -> Result<Expr> {
        let start = self.span();
        let kind = match self.peek(0) {
            // As in `ROLLUP (a, ())`.
            Token::LParen if self.grammar == Grammar::First && *self.peek(1) == Token::RParen => {
                self.parenthesized(|_| Ok(ExprKind::Row { fields: Vec::new(), has_keyword: false }))?
            }
            Token::LParen => {
                let mut fields = self.parenthesized(Self::subquery_or_list)?;
                match &fields[..] {
                    [only] if self.grammar == Grammar::First && is_expansion(only) => unexpanded(fields.remove(0)),
                    [_] => return Ok(fields.remove(0)),
                    _ => ExprKind::Row { fields, has_keyword: false },
                }
            }
            Token::Placeholder(_) => self.parameter()?,
            Token::Word(_) if !matches!(self.word(0), "null" | "true" | "false") => self.word_operand()?,
            _ => ExprKind::Literal(self.literal()?),
        };
        Ok(self.node(start, kind))
    }

    pub fn literal(&mut self) -> Result<Literal> {
        let literal = match (self.peek(0), self.word(0)) {
            (Token::Number(digits, _), _) => Literal::Number(digits.clone()),
            (Token::EscapedStringLiteral(text), _) => Literal::String(text.clone()),
            (Token::SingleQuotedByteStringLiteral(digits), _) => Literal::Bits { prefix: 'B', digits: digits.clone() },
            (Token::HexStringLiteral(digits), _) => Literal::Bits { prefix: 'X', digits: digits.clone() },
            (_, "null") => Literal::Null,
            (_, word @ ("true" | "false")) => Literal::Boolean(word == "true"),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(literal)
    }

    fn parameter(&mut self) -> Result<ExprKind> {
        let name = self.peek(0).to_string();
        let number = match name.strip_prefix('$').map(str::parse::<usize>) {
            Some(Ok(number @ 1..=MAX_PARAMETERS)) => number,
            Some(Ok(0)) => return Err(self.here(error!(UNDEFINED_PARAMETER, "there is no parameter {name}"))),
            Some(Ok(_)) => {
                let error = error!(PROGRAM_LIMIT_EXCEEDED, "a statement can have at most {MAX_PARAMETERS} parameters");
                return Err(self.here(error));
            }
            _ => return Err(self.unexpected()),
        };
        self.advance();
        self.summary.parameters = self.summary.parameters.max(number);
        Ok(ExprKind::Parameter(number))
    }

    fn word_operand(&mut self) -> Result<ExprKind> {
        if self.eat("case") {
            return self.case();
        }
        if self.eat("array") {
            if self.at(&Token::LParen) {
                return Ok(ExprKind::ArraySubquery(self.parenthesized(Self::query)?));
            }
            return self.array();
        }
        if self.at_call_of("exists") {
            self.advance();
            return Ok(ExprKind::Exists(self.parenthesized(Self::query)?));
        }
        if self.at_call_of("row") {
            self.advance();
            return Ok(ExprKind::Row { fields: self.parenthesized(Self::expressions_if_any)?, has_keyword: true });
        }
        if self.at_typed_literal() {
            return self.typed_literal();
        }
        if let Some(form) = self.special_call()? {
            return Ok(form);
        }
        if self.at_call() {
            let mut call = self.call()?;
            self.call_clauses(&mut call)?;
            return Ok(ExprKind::Call(call.into()));
        }
        let name = self.qualified_name()?;
        if self.eat_token(&Token::Period) {
            self.expect_token(&Token::Mul)?;
            return Ok(ExprKind::Wildcard(name));
        }
        Ok(ExprKind::Column(name))
    }

    /// Those before a closing parenthesis.
    pub fn expressions_if_any(&mut self) -> Result<Vec<Expr>> {
        if self.at(&Token::RParen) { Ok(Vec::new()) } else { self.list(Self::expression) }
    }

    /// What follows an opening parenthesis. Only the token after the inner query tells `((SELECT 1) UNION …)` from
    /// `((SELECT 1) + 2)`, so that query is read as an expression first.
    pub fn subquery_or_expression(&mut self) -> Result<Expr> {
        let start = self.span();
        if self.at_query() {
            let query = self.query()?;
            return Ok(self.node(start, ExprKind::Subquery(query)));
        }
        let first = self.expression()?;
        if !self.at_query_continuation() {
            return Ok(first);
        }
        let ExprKind::Subquery(inner) = first.into_inner() else { return Err(self.unexpected()) };
        let query = self.query_starting_with(inner, start)?;
        Ok(self.node(start, ExprKind::Subquery(query)))
    }

    pub fn subquery_or_list(&mut self) -> Result<Vec<Expr>> {
        let is_query = self.at_query();
        let mut items = vec![self.subquery_or_expression()?];
        while !is_query && self.eat_token(&Token::Comma) {
            items.push(self.expression()?);
        }
        Ok(items)
    }

    fn case(&mut self) -> Result<ExprKind> {
        let operand = if self.word(0) == "when" { None } else { Some(self.expression()?) };
        let mut arms = Vec::new();
        while arms.is_empty() || self.word(0) == "when" {
            self.expect("when")?;
            let condition = self.expression()?;
            self.expect("then")?;
            arms.push(CaseArm { condition, result: self.expression()? });
        }
        let otherwise = self.after("else", Self::expression)?;
        self.expect("end")?;
        Ok(ExprKind::Case { operand, arms, otherwise })
    }

    fn array(&mut self) -> Result<ExprKind> {
        let items = self.bracketed(|this| match this.peek(0) {
            Token::RBracket => Ok(Vec::new()),
            Token::LBracket => this.list(Self::inner_array),
            _ => this.list(Self::expression),
        })?;
        Ok(ExprKind::Array(items))
    }

    /// Brackets within brackets need no ARRAY.
    fn inner_array(&mut self) -> Result<Expr> {
        let start = self.span();
        let array = self.array()?;
        Ok(self.node(start, array))
    }
}

fn is_expansion(expr: &Expr) -> bool {
    matches!(expr.get(), ExprKind::Wildcard(_) | ExprKind::Expand(_))
}

/// `CASE WHEN false THEN NULL ELSE t.* END`, which is the record itself, under its own name.
fn unexpanded(record: Expr) -> ExprKind {
    let literal = |literal| Expr::new(ExprKind::Literal(literal), record.span);
    let never = CaseArm { condition: literal(Literal::Boolean(false)), result: literal(Literal::Null) };
    ExprKind::Case { operand: None, arms: vec![never], otherwise: Some(record) }
}
