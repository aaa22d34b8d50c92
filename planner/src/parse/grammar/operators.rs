//! Operators, read by precedence climbing with PostgreSQL's levels.
//!
//! In `a + b * c < d`, the loop reads `a`, takes `+`, and asks for an operand whose operators all bind tighter than `+`.
//! That is `b * c`. It then takes `<`, with `a + b * c` for its left operand.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result};

use crate::parse::ast::{
    Accessor, Between, CastKind, Connective, Expr, ExprKind, Literal, Operator, Precedence, Quantifier, Span, Test,
};
use crate::parse::parser::{Grammar, Parser};

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.above(Precedence::Lowest)
    }

    /// An expression whose operators all bind tighter than `floor`.
    pub fn above(&mut self, floor: Precedence) -> Result<Expr> {
        self.expression_until(floor, |_| false)
    }

    /// It also ends before an operator at which `stops` holds.
    pub fn expression_until(&mut self, floor: Precedence, stops: fn(&Self) -> bool) -> Result<Expr> {
        self.descend(|this| {
            let start = this.span();
            let mut left = this.prefixed()?;
            let mut follows_comparison = false;
            while let Some(level) = this.next_precedence()
                && level > floor
                && !stops(this)
            {
                // `a < b = c` has no meaning, but `a < ANY (b) = c` has.
                if follows_comparison && level == Precedence::Comparison {
                    return Err(this.unexpected());
                }
                let kind = this.infix(left, level)?;
                left = this.node(start, kind);
                follows_comparison = level == Precedence::Comparison && *this.previous() != Token::RParen;
            }
            Ok(left)
        })
    }

    fn next_precedence(&self) -> Option<Precedence> {
        Some(match (self.peek(0), self.word(0), self.word(1)) {
            (Token::Mul, ..) => Precedence::Product,
            (Token::CustomBinaryOperator(symbol), ..) => Precedence::of(symbol),
            (_, "or", _) => Precedence::Or,
            (_, "and", _) => Precedence::And,
            (_, "is" | "isnull" | "notnull", _) => Precedence::Is,
            (_, "between" | "in" | "like" | "ilike" | "overlaps", _)
            | (_, "not", "between" | "in" | "like" | "ilike" | "similar")
            | (_, "similar", "to") => Precedence::Membership,
            (_, "operator", _) if *self.peek(1) == Token::LParen => Precedence::Other,
            (_, "at", next) if self.grammar == Grammar::Current || matches!(next, "time" | "local") => {
                Precedence::AtTimeZone
            }
            (_, "collate", _) => Precedence::Collate,
            _ => return None,
        })
    }

    /// A symbol, or `OPERATOR(pg_catalog.symbol)`.
    pub fn operator(&mut self) -> Result<Operator> {
        let span = self.span();
        if !self.eat("operator") {
            return Ok(Operator { symbol: self.symbol()?, span });
        }
        self.parenthesized(|this| {
            if this.eat("pg_catalog") {
                this.expect_token(&Token::Period)?;
            }
            Ok(Operator { symbol: this.symbol()?, span })
        })
    }

    fn symbol(&mut self) -> Result<String> {
        let symbol = match self.peek(0) {
            Token::Mul => "*".to_owned(),
            Token::CustomBinaryOperator(symbol) => symbol.clone(),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(symbol)
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let start = self.span();
        if self.eat("not") {
            let operand = self.above(Precedence::And)?;
            return Ok(self.node(start, ExprKind::Not(operand)));
        }
        let level = match self.next_precedence() {
            Some(Precedence::Sum) => Precedence::Sign,
            Some(Precedence::Other) => Precedence::Other,
            _ => return self.postfixed(),
        };
        let operator = self.operator()?;
        let operand = self.above(level)?;
        let kind = match operand.get() {
            // The sign is part of the number, so that the least integer of a type is of that type.
            ExprKind::Literal(Literal::Number(digits)) if operator.symbol == "-" => {
                let negated = digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), str::to_owned);
                ExprKind::Literal(Literal::Number(negated))
            }
            _ => ExprKind::Prefix(operator, operand),
        };
        Ok(self.node(start, kind))
    }

    /// An operand with its subscripts, fields and casts.
    fn postfixed(&mut self) -> Result<Expr> {
        let start = self.span();
        let mut operand = self.operand()?;
        // A keyword such as NULL has no fields. A name has taken its own dots.
        if self.at(&Token::Period) && matches!(self.previous(), Token::Word(_)) {
            return Err(self.unexpected());
        }
        loop {
            let accessors = self.accessors()?;
            let kind = if !accessors.is_empty() {
                ExprKind::Access(operand, accessors)
            } else if self.eat_token(&Token::DoubleColon) {
                ExprKind::Cast { kind: CastKind::Cast, operand, ty: self.type_name()? }
            } else if self.eat_token(&Token::Period) {
                self.expect_token(&Token::Mul)?;
                ExprKind::Expand(operand)
            } else {
                return Ok(operand);
            };
            operand = self.node(start, kind);
        }
    }

    fn accessors(&mut self) -> Result<Vec<Accessor>> {
        let mut accessors = Vec::new();
        loop {
            match (self.peek(0), self.peek(1)) {
                (Token::LBracket, _) => accessors.push(self.bracketed(Self::subscript)?),
                (Token::Period, Token::Word(_)) => {
                    self.advance();
                    accessors.push(Accessor::Field(self.label()?));
                }
                _ => return Ok(accessors),
            }
        }
    }

    fn subscript(&mut self) -> Result<Accessor> {
        let mut lower = None;
        if !self.eat_token(&Token::Colon) {
            let index = self.expression()?;
            if !self.eat_token(&Token::Colon) {
                return Ok(Accessor::Index(index));
            }
            lower = Some(index);
        }
        let upper = if self.at(&Token::RBracket) { None } else { Some(self.expression()?) };
        Ok(Accessor::Slice(lower, upper))
    }

    fn infix(&mut self, left: Expr, level: Precedence) -> Result<ExprKind> {
        let keyword = self.span();
        match level {
            Precedence::Or => self.connective(left, Connective::Or, level),
            Precedence::And => self.connective(left, Connective::And, level),
            Precedence::Is => self.test(left),
            Precedence::Membership => self.membership(left),
            Precedence::AtTimeZone if self.eat("at local") => Ok(Self::implied_call("timezone", keyword, vec![left])),
            Precedence::AtTimeZone => {
                self.expect("at time zone")?;
                Ok(Self::implied_call("timezone", keyword, vec![self.above(level)?, left]))
            }
            Precedence::Collate => {
                self.advance();
                Ok(ExprKind::Collate(left, self.qualified_name()?))
            }
            _ => {
                let operator = self.operator()?;
                match self.quantifier() {
                    Some(quantifier) => self.quantified(left, operator, quantifier),
                    None => Ok(ExprKind::Binary(left, operator, self.above(level)?)),
                }
            }
        }
    }

    fn connective(&mut self, left: Expr, connective: Connective, level: Precedence) -> Result<ExprKind> {
        self.advance();
        let span = left.span;
        let mut terms = match left.into_inner() {
            ExprKind::Connective(inner, terms) if inner == connective => terms,
            other => vec![Expr::new(other, span)],
        };
        terms.push(self.above(level)?);
        Ok(ExprKind::Connective(connective, terms))
    }

    fn quantifier(&mut self) -> Option<Quantifier> {
        self.eat_meaning(&[("any", Quantifier::Any), ("some", Quantifier::Any), ("all", Quantifier::All)])
    }

    fn quantified(&mut self, left: Expr, operator: Operator, quantifier: Quantifier) -> Result<ExprKind> {
        let set = self.parenthesized(Self::subquery_or_expression)?;
        Ok(ExprKind::Quantified { left, operator, quantifier, set })
    }

    fn test(&mut self, operand: Expr) -> Result<ExprKind> {
        let keyword = self.span();
        if let Some(word) = self.eat_any(&["isnull", "notnull"]) {
            return Ok(ExprKind::Is { operand, keyword, negated: word == "notnull", test: Test::Null });
        }
        self.advance();
        let negated = self.eat("not");
        let test = match self.eat_any(&["null", "true", "false", "unknown", "distinct", "json"]) {
            Some("null") => Test::Null,
            Some("true") => Test::True,
            Some("false") => Test::False,
            Some("unknown") => Test::Unknown,
            Some("distinct") => {
                self.expect("from")?;
                Test::DistinctFrom(self.above(Precedence::Is)?)
            }
            Some(_) => self.json_test(),
            None if self.word(0) == "document" => return Err(self.here(Error::unsupported("IS DOCUMENT"))),
            None => {
                let args = [operand].into_iter().chain(self.normal_form()).collect();
                self.expect("normalized")?;
                let call = Self::implied_call("is_normalized", keyword, args);
                return Ok(if negated { ExprKind::Not(self.node(keyword, call)) } else { call });
            }
        };
        Ok(ExprKind::Is { operand, keyword, negated, test })
    }

    fn membership(&mut self, value: Expr) -> Result<ExprKind> {
        let keyword = self.span();
        let negated = self.eat("not");
        if self.eat("in") {
            return Ok(ExprKind::In { value, negated, list: self.parenthesized(Self::subquery_or_list)? });
        }
        if self.eat("between") {
            let symmetric = self.eat_any(&["symmetric", "asymmetric"]) == Some("symmetric");
            let low = self.above(Precedence::Not)?;
            self.expect("and")?;
            let high = self.above(Precedence::Membership)?;
            return Ok(ExprKind::Between(Between { value, keyword, negated, symmetric, low, high }));
        }
        if self.eat("overlaps") {
            return self.overlaps(value, keyword);
        }
        let Some(symbol) = self.eat_meaning(&[("like", "~~"), ("ilike", "~~*"), ("similar to", "~")]) else {
            return Err(self.unexpected());
        };
        let is_similar = symbol == "~";
        let operator = Operator { symbol: if negated { format!("!{symbol}") } else { symbol.into() }, span: keyword };
        if !is_similar && let Some(quantifier) = self.quantifier() {
            return self.quantified(value, operator, quantifier);
        }
        let mut pattern = self.above(Precedence::Membership)?;
        let escape = self.after("escape", |this| this.above(Precedence::Membership))?;
        if is_similar || escape.is_some() {
            let function = if is_similar { "similar_to_escape" } else { "like_escape" };
            let args = [pattern].into_iter().chain(escape).collect();
            pattern = self.node(keyword, Self::implied_call(function, keyword, args));
        }
        Ok(ExprKind::Binary(value, operator, pattern))
    }

    fn overlaps(&mut self, left: Expr, keyword: Span) -> Result<ExprKind> {
        let mut ends = Vec::new();
        for period in [left, self.above(Precedence::Membership)?] {
            match period.into_inner() {
                ExprKind::Row { fields, .. } if fields.len() == 2 => ends.extend(fields),
                _ => return Err(self.unexpected()),
            }
        }
        Ok(Self::implied_call("overlaps", keyword, ends))
    }
}
