//! Operators, with PostgreSQL's precedence and associativity.

use sqlparser::ast::{AccessExpr, CastKind, Expr, InTarget, Subscript, Value, helpers::attached_token::AttachedToken};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token};
use veer_expr::{Error, with_stack};

use super::dialect::Veer;
use super::rewrite::{MAX_NESTING, too_deep};
use super::syntax::{Form, function, operator, position, word};

pub type Parsed<T = Expr> = Result<T, ParserError>;

pub struct Expressions<'a, 'b> {
    pub parser: &'a mut Parser<'b>,
    pub dialect: &'a Veer,
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    /// BETWEEN, IN, LIKE and SIMILAR TO.
    Membership,
    /// Every operator without a level of its own.
    Other,
    Sum,
    Product,
    Power,
    AtTimeZone,
    Collate,
    Sign,
}

impl Expressions<'_, '_> {
    pub fn expression(&mut self) -> Parsed {
        self.above(Level::Lowest)
    }

    /// An expression whose operators all bind tighter than `floor`.
    pub fn above(&mut self, floor: Level) -> Parsed {
        let depth = &self.dialect.depth;
        if depth.get() > MAX_NESTING * 3 {
            return self.refuse(too_deep());
        }
        depth.set(depth.get() + 1);
        let parsed = with_stack(|| {
            let mut left = self.prefixed()?;
            let mut chained = None;
            while let Some(level) = self.next_level().filter(|&level| level > floor) {
                if chained == Some(level) {
                    return self.unexpected();
                }
                left = self.infix(left, level)?;
                // `a < b = c` has no meaning.
                chained = Some(level)
                    .filter(|_| level == Level::Comparison && self.parser.get_current_token().token != Token::RParen);
            }
            Ok(left)
        });
        depth.set(depth.get() - 1);
        parsed
    }

    pub fn word_at(&self, distance: usize) -> &str {
        word(self.parser.peek_nth_token_ref(distance))
    }

    pub fn token_at(&self, distance: usize) -> &Token {
        &self.parser.peek_nth_token_ref(distance).token
    }

    pub fn span(&self) -> Span {
        self.parser.peek_token_ref().span
    }

    /// Takes the space-separated `words` if they come next.
    pub fn eat(&mut self, words: &str) -> bool {
        super::statement::eat(self.parser, words)
    }

    pub fn expect(&mut self, words: &str) -> Parsed<()> {
        words.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { self.unexpected() })
    }

    pub fn unexpected<T>(&self) -> Parsed<T> {
        self.parser.expected_ref("an expression", self.parser.peek_token_ref())
    }

    /// Fails with an error that is not one of syntax.
    pub fn refuse<T>(&self, error: Error) -> Parsed<T> {
        self.dialect.refusal.replace(Some(error.at(position(self.span()))));
        // sqlparser tries no other reading after this one.
        Err(ParserError::RecursionLimitExceeded)
    }

    pub fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.parser.expect_token(&Token::LParen)?;
        let parsed = inner(self)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(parsed)
    }

    pub fn list(&mut self, item: impl Fn(&mut Self) -> Parsed) -> Parsed<Vec<Expr>> {
        let mut items = vec![item(self)?];
        while self.parser.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn at_subquery(&self) -> bool {
        *self.token_at(0) == Token::LParen && self.dialect.queries.contains(&self.span().start.column)
    }

    pub fn subquery(&mut self) -> Parsed<Box<sqlparser::ast::Query>> {
        self.parenthesized(|this| this.parser.parse_query())
    }

    fn next_level(&self) -> Option<Level> {
        let is_membership = |word| matches!(word, "between" | "in" | "like" | "ilike");
        Some(match (self.token_at(0), self.word_at(0), self.word_at(1)) {
            (Token::Mul, ..) => Level::Product,
            (Token::CustomBinaryOperator(symbol), ..) => match symbol.as_str() {
                "=" | "<>" | "<" | "<=" | ">" | ">=" => Level::Comparison,
                "+" | "-" => Level::Sum,
                "/" | "%" => Level::Product,
                "^" => Level::Power,
                _ => Level::Other,
            },
            (_, "or", _) => Level::Or,
            (_, "and", _) => Level::And,
            (_, "is" | "isnull" | "notnull", _) => Level::Is,
            (_, "similar", "to") | (_, "not", "similar") | (_, "overlaps", _) => Level::Membership,
            (_, first, second) if is_membership(if first == "not" { second } else { first }) => Level::Membership,
            (_, "operator", _) if *self.token_at(1) == Token::LParen => Level::Other,
            (_, "at", "time" | "local") => Level::AtTimeZone,
            (_, "collate", _) => Level::Collate,
            _ => return None,
        })
    }

    /// A symbol, or `OPERATOR(pg_catalog.symbol)`.
    fn symbol(&mut self) -> Parsed<String> {
        if self.eat("operator") {
            return self.parenthesized(|this| {
                if this.eat("pg_catalog") {
                    this.parser.expect_token(&Token::Period)?;
                }
                if this.word_at(0).is_empty() { this.symbol() } else { this.unexpected() }
            });
        }
        let symbol = match self.token_at(0) {
            Token::Mul => "*".to_owned(),
            Token::CustomBinaryOperator(symbol) => symbol.clone(),
            _ => return self.unexpected(),
        };
        self.parser.advance_token();
        Ok(symbol)
    }

    fn prefixed(&mut self) -> Parsed {
        let span = self.span();
        if self.eat("not") {
            return Ok(Form::Not.call(span, vec![self.above(Level::And)?]));
        }
        if self.eat("variadic") {
            return Ok(Form::Variadic.call(span, vec![self.expression()?]));
        }
        let level = match self.next_level() {
            Some(Level::Sum) => Level::Sign,
            Some(Level::Other) => Level::Other,
            _ => return self.primary().and_then(|primary| self.postfix(primary)),
        };
        let symbol = self.symbol()?;
        let mut operand = self.above(level)?;
        while let Expr::Nested(inner) = operand {
            operand = *inner;
        }
        Ok(match operand {
            // The sign is part of the number, so that the least integer of a type is of that type.
            Expr::Value(ref literal)
                if symbol == "-"
                    && let Value::Number(digits, _) = &literal.value =>
            {
                let negated = digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), str::to_owned);
                Expr::Value(Value::Number(negated, false).with_span(span))
            }
            operand => operator(&symbol, span, vec![operand]),
        })
    }

    /// Subscripts, fields and `::`.
    fn postfix(&mut self, mut expr: Expr) -> Parsed {
        let mut access_chain = Vec::new();
        loop {
            let span = self.span();
            if self.parser.consume_token(&Token::LBracket) {
                access_chain.push(AccessExpr::Subscript(self.subscript()?));
            } else if *self.token_at(0) == Token::Period && matches!(self.token_at(1), Token::Word(_)) {
                self.parser.advance_token();
                access_chain.push(AccessExpr::Dot(Expr::Identifier(self.parser.parse_identifier()?)));
            } else if !access_chain.is_empty() {
                expr =
                    Expr::CompoundFieldAccess { root: Box::new(expr), access_chain: std::mem::take(&mut access_chain) };
            } else if self.parser.consume_token(&Token::DoubleColon) {
                expr = Expr::Cast {
                    kind: CastKind::DoubleColon,
                    expr: Box::new(expr),
                    data_type: self.type_name()?,
                    format: None,
                };
            } else if self.parser.consume_tokens(&[Token::Period, Token::Mul]) {
                let star = AttachedToken::empty();
                return Ok(match expr {
                    Expr::Identifier(name) => Expr::QualifiedWildcard(vec![name].into(), star),
                    Expr::CompoundIdentifier(parts) => Expr::QualifiedWildcard(parts.into(), star),
                    record => Form::Expand.call(span, vec![record]),
                });
            } else {
                return Ok(expr);
            }
        }
    }

    fn subscript(&mut self) -> Parsed<Subscript> {
        let bound = |this: &mut Self| {
            (!matches!(this.token_at(0), Token::Colon | Token::RBracket)).then(|| this.expression()).transpose()
        };
        let subscript = match (bound(self)?, self.parser.consume_token(&Token::Colon)) {
            (lower_bound, true) => Subscript::Slice { lower_bound, upper_bound: bound(self)?, stride: None },
            (Some(index), false) => Subscript::Index { index },
            (None, false) => return self.unexpected(),
        };
        self.parser.expect_token(&Token::RBracket)?;
        Ok(subscript)
    }

    fn infix(&mut self, left: Expr, level: Level) -> Parsed {
        let span = self.span();
        match level {
            Level::Or | Level::And => {
                let (keyword, form) = if level == Level::Or { ("or", Form::Or) } else { ("and", Form::And) };
                let mut terms = vec![left];
                while self.eat(keyword) {
                    terms.push(self.above(level)?);
                }
                Ok(form.call(span, terms))
            }
            Level::Is => self.test(Box::new(left)),
            Level::Membership => self.membership(left),
            Level::AtTimeZone if self.eat("at local") => Ok(function("timezone", span, vec![left])),
            Level::AtTimeZone => {
                self.expect("at time zone")?;
                Ok(function("timezone", span, vec![self.above(level)?, left]))
            }
            Level::Collate => {
                self.parser.advance_token();
                Ok(Expr::Collate { expr: Box::new(left), collation: self.parser.parse_object_name(false)? })
            }
            _ => {
                let symbol = self.symbol()?;
                Ok(operator(&symbol, span, vec![left, self.right_operand(level)?]))
            }
        }
    }

    fn right_operand(&mut self, level: Level) -> Parsed {
        let span = self.span();
        let form = match self.word_at(0) {
            "any" | "some" => Form::Any,
            "all" => Form::All,
            _ => return self.above(level),
        };
        self.parser.advance_token();
        let operand =
            if self.at_subquery() { Expr::Subquery(self.subquery()?) } else { self.parenthesized(Self::expression)? };
        Ok(form.call(span, vec![operand]))
    }

    fn test(&mut self, operand: Box<Expr>) -> Parsed {
        if self.eat("isnull") || self.eat("is null") {
            return Ok(Expr::IsNull(operand));
        }
        if self.eat("notnull") || self.eat("is not null") {
            return Ok(Expr::IsNotNull(operand));
        }
        let span = self.span();
        self.parser.advance_token();
        let negated = self.eat("not");
        let test = if self.eat("true") {
            Expr::IsTrue(operand)
        } else if self.eat("false") {
            Expr::IsFalse(operand)
        } else if self.eat("unknown") {
            Expr::IsUnknown(operand)
        } else if self.eat("distinct from") {
            let same = Expr::IsNotDistinctFrom(operand, Box::new(self.above(Level::Is)?));
            return Ok(if negated { same } else { Form::Not.call(span, vec![same]) });
        } else if self.eat("json") {
            self.json_test(*operand, span)
        } else if self.word_at(0) == "normalized" || self.word_at(1) == "normalized" {
            let args = [*operand].into_iter().chain(self.normal_form()).collect();
            self.expect("normalized")?;
            function("is_normalized", span, args)
        } else if self.word_at(0) == "document" {
            return self.refuse(Error::unsupported("IS DOCUMENT"));
        } else {
            return self.unexpected();
        };
        Ok(if negated { Form::Not.call(span, vec![test]) } else { test })
    }

    fn membership(&mut self, left: Expr) -> Parsed {
        let span = self.span();
        let negated = self.eat("not");
        if self.eat("in") {
            let target = match self.at_subquery() {
                true => InTarget::Subquery(self.subquery()?),
                false => InTarget::List(self.parenthesized(|this| this.list(Self::expression))?),
            };
            return Ok(Expr::In { expr: Box::new(left), target, negated, global: false });
        }
        if self.eat("between") {
            let form = if self.eat("symmetric") { Form::BetweenSymmetric } else { Form::Between };
            self.eat("asymmetric");
            let low = self.above(Level::Not)?;
            self.expect("and")?;
            let between = form.call(span, vec![left, low, self.above(Level::Membership)?]);
            return Ok(if negated { Form::Not.call(span, vec![between]) } else { between });
        }
        if self.eat("overlaps") {
            let periods = [left, self.above(Level::Membership)?].map(|period| match period {
                Expr::Tuple(ends) => ends,
                other => Form::Row.args_of(&other).unwrap_or_default().into_iter().cloned().collect(),
            });
            return if periods.iter().all(|ends| ends.len() == 2) {
                Ok(function("overlaps", span, periods.concat()))
            } else {
                self.unexpected()
            };
        }
        let Some((_, symbol)) =
            [("like", "~~"), ("ilike", "~~*"), ("similar to", "~")].into_iter().find(|(words, _)| self.eat(words))
        else {
            return self.unexpected();
        };
        let mut pattern = vec![self.right_operand(Level::Membership)?];
        if self.eat("escape") {
            pattern.push(self.above(Level::Membership)?);
        }
        let pattern = match (symbol, pattern.len()) {
            ("~", _) => function("similar_to_escape", span, pattern),
            (_, 2) => function("like_escape", span, pattern),
            _ => pattern.remove(0),
        };
        Ok(operator(&format!("{}{symbol}", if negated { "!" } else { "" }), span, vec![left, pattern]))
    }
}
