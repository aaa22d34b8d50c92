//! The names of types. Each becomes its name in `pg_type`, with numbers and an interval's fields as modifiers.

use sqlparser::ast::{ArrayElemTypeDef, CastKind, DataType, Expr, Ident, TypeModifier, Value};
use sqlparser::tokenizer::Token;
use veer_expr::error;

use super::expression::{Expressions, Parsed};
use super::keywords::is_reserved;

/// SQL's spellings, with the longer before those that they start with.
const SPELLINGS: &[(&str, &str)] = &[
    ("int", "int4"),
    ("integer", "int4"),
    ("smallint", "int2"),
    ("bigint", "int8"),
    ("real", "float4"),
    ("double precision", "float8"),
    ("decimal", "numeric"),
    ("dec", "numeric"),
    ("boolean", "bool"),
    ("character varying", "varchar"),
    ("char varying", "varchar"),
    ("character", "bpchar"),
    ("char", "bpchar"),
    ("nchar", "bpchar"),
    ("bit varying", "varbit"),
];

const INTERVAL_FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

struct Name {
    parts: Vec<Ident>,
    modifiers: Vec<TypeModifier>,
    /// Written as SQL's `char`, whose length defaults to 1.
    is_character: bool,
}

impl Name {
    fn is(&self, name: &str) -> bool {
        matches!(&self.parts[..], [only] if only.value == name && only.quote_style.is_none())
    }

    fn finish(self) -> DataType {
        DataType::Custom(self.parts.into(), self.modifiers)
    }
}

impl Expressions<'_, '_> {
    pub fn type_name(&mut self) -> Parsed<DataType> {
        let mut name = self.scalar_type()?;
        if name.is_character && name.modifiers.is_empty() {
            name.modifiers.push(TypeModifier::Number("1".to_owned(), false));
        }
        self.interval_fields(&mut name)?;
        let mut is_array = self.eat("array");
        while self.parser.consume_token(&Token::LBracket) {
            if matches!(self.token_at(0), Token::Number(..)) {
                self.parser.advance_token();
            }
            self.parser.expect_token(&Token::RBracket)?;
            is_array = true;
        }
        Ok(if is_array {
            DataType::Array(ArrayElemTypeDef::SquareBracket(Box::new(name.finish()), None))
        } else {
            name.finish()
        })
    }

    /// Such as `date '2026-01-01'` or `interval '1' day`. Takes nothing if what comes next is something else.
    pub fn typed_literal(&mut self) -> Parsed<Option<Expr>> {
        let start = self.parser.index();
        if let Ok(mut name) = self.scalar_type()
            && let Token::EscapedStringLiteral(text) = self.token_at(0)
        {
            let literal = Value::SingleQuotedString(text.clone()).with_span(self.parser.next_token().span);
            self.interval_fields(&mut name)?;
            let expr = Box::new(Expr::Value(literal));
            return Ok(Some(Expr::Cast { kind: CastKind::Cast, expr, data_type: name.finish(), format: None }));
        }
        while self.parser.index() > start {
            self.parser.prev_token();
        }
        self.dialect.refusal.take();
        Ok(None)
    }

    fn scalar_type(&mut self) -> Parsed<Name> {
        let span = self.span();
        let spelled = SPELLINGS.iter().find(|(spelling, _)| self.eat(spelling)).map(|(_, name)| *name);
        let mut parts: Vec<Ident> = spelled.map(|name| Ident::with_span(span, name)).into_iter().collect();
        while parts.is_empty() || spelled.is_none() && self.parser.consume_token(&Token::Period) {
            if parts.is_empty() && is_reserved(self.word_at(0)) || !matches!(self.token_at(0), Token::Word(_)) {
                return self.unexpected();
            }
            parts.push(self.parser.parse_identifier()?);
        }
        let mut name = Name { parts, modifiers: self.modifiers()?, is_character: spelled == Some("bpchar") };
        if name.is("float") {
            let bits = match name.modifiers.pop() {
                Some(TypeModifier::Number(bits, _)) => bits.parse().unwrap_or(0),
                _ => 53,
            };
            name.parts[0].value = match bits {
                1..=24 => "float4".to_owned(),
                25..=53 => "float8".to_owned(),
                _ => {
                    return self
                        .refuse(error!(INVALID_PARAMETER_VALUE, "precision for type float must be from 1 to 53 bits"));
                }
            };
        } else if (name.is("timestamp") || name.is("time"))
            && !self.eat("without time zone")
            && self.eat("with time zone")
        {
            name.parts[0].value.push_str("tz");
        }
        Ok(name)
    }

    fn modifiers(&mut self) -> Parsed<Vec<TypeModifier>> {
        let mut modifiers = Vec::new();
        if !self.parser.consume_token(&Token::LParen) {
            return Ok(modifiers);
        }
        while modifiers.is_empty() || self.parser.consume_token(&Token::Comma) {
            let sign = if self.parser.consume_token(&Token::CustomBinaryOperator("-".to_owned())) { "-" } else { "" };
            let Token::Number(digits, _) = self.token_at(0) else { return self.unexpected() };
            modifiers.push(TypeModifier::Number(format!("{sign}{digits}"), false));
            self.parser.advance_token();
        }
        self.parser.expect_token(&Token::RParen)?;
        Ok(modifiers)
    }

    /// `DAY TO SECOND(3)` and the like.
    fn interval_fields(&mut self, name: &mut Name) -> Parsed<()> {
        let field = |this: &mut Self| INTERVAL_FIELDS.iter().position(|field| this.eat(field));
        let Some(first) = name.is("interval").then(|| field(self)).flatten() else { return Ok(()) };
        let last = match self.eat("to").then(|| field(self)) {
            None => first,
            Some(Some(last)) if first < last && (first < 2) == (last < 2) => last,
            Some(_) => return self.unexpected(),
        };
        name.modifiers.extend([first, last].map(|field| TypeModifier::Identifier(Ident::new(INTERVAL_FIELDS[field]))));
        if INTERVAL_FIELDS[last] == "second" {
            name.modifiers.extend(self.modifiers()?);
        }
        Ok(())
    }
}
