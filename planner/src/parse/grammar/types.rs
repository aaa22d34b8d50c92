//! The names of types, and literals that start with one.

use sqlparser::tokenizer::Token;
use veer_expr::{Result, error};

use crate::parse::ast::{CastKind, Expr, ExprKind, Ident, Name, TypeName};
use crate::parse::parser::Parser;

/// The keywords that name types, with their names in `pg_type`. The longer come before those that they start with.
const SPELLINGS: &[(&str, &str)] = &[
    ("int", "int4"),
    ("integer", "int4"),
    ("smallint", "int2"),
    ("bigint", "int8"),
    ("real", "float4"),
    ("double precision", "float8"),
    ("float", "float"),
    ("numeric", "numeric"),
    ("decimal", "numeric"),
    ("dec", "numeric"),
    ("boolean", "bool"),
    ("varchar", "varchar"),
    ("character varying", "varchar"),
    ("char varying", "varchar"),
    ("nchar varying", "varchar"),
    ("national character varying", "varchar"),
    ("national char varying", "varchar"),
    ("character", "bpchar"),
    ("char", "bpchar"),
    ("nchar", "bpchar"),
    ("national character", "bpchar"),
    ("national char", "bpchar"),
    ("bit varying", "varbit"),
    ("bit", "bit"),
    ("time", "time"),
    ("timestamp", "timestamp"),
    ("interval", "interval"),
    ("json", "json"),
];

const INTERVAL_FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

impl Parser<'_> {
    pub fn type_name(&mut self) -> Result<TypeName> {
        let (mut ty, spelled) = self.scalar_type()?;
        // SQL's `char` and `bit` have a length of 1, except before a literal.
        if matches!(spelled, Some("bpchar" | "bit")) && ty.modifiers.is_empty() {
            ty.modifiers.push("1".to_owned());
        }
        if spelled == Some("interval") {
            self.interval_fields(&mut ty)?;
        }
        ty.is_array = self.eat("array");
        while self.eat_token(&Token::LBracket) {
            if matches!(self.peek(0), Token::Number(..)) {
                self.advance();
            }
            self.expect_token(&Token::RBracket)?;
            ty.is_array = true;
        }
        Ok(ty)
    }

    /// Only the string after it tells a type from a column or a call.
    pub fn at_typed_literal(&self) -> bool {
        if !matches!(self.peek(1), Token::EscapedStringLiteral(_) | Token::Word(_) | Token::LParen | Token::Period) {
            return false;
        }
        let mut length = match SPELLINGS.iter().find(|(words, _)| self.has_words(0, words)) {
            Some((words, _)) => words.split(' ').count(),
            None if self.at_type_or_function_name() => self.name_length(),
            None => return false,
        };
        if *self.peek(length) == Token::LParen {
            length += 1;
            while matches!(self.peek(length), Token::Number(..) | Token::Comma | Token::CustomBinaryOperator(_)) {
                length += 1;
            }
            if *self.peek(length) != Token::RParen {
                return false;
            }
            length += 1;
        }
        if self.has_words(length, "with time zone") || self.has_words(length, "without time zone") {
            length += 3;
        }
        matches!(self.peek(length), Token::EscapedStringLiteral(_))
    }

    /// Such as `date '2026-01-01'` or `interval '1' day`.
    pub fn typed_literal(&mut self) -> Result<ExprKind> {
        let (mut ty, spelled) = self.scalar_type()?;
        if spelled == Some("bit") {
            // Otherwise it would print as a cast to SQL's `bit`, of one bit.
            ty.name.0[0].is_quoted = ty.modifiers.is_empty();
        }
        let span = self.span();
        let operand = Expr::literal(self.literal()?, span);
        if spelled == Some("interval") {
            self.interval_fields(&mut ty)?;
        }
        Ok(ExprKind::Cast { kind: CastKind::Cast, operand, ty })
    }

    /// Also gives the name that it has in [`SPELLINGS`].
    fn scalar_type(&mut self) -> Result<(TypeName, Option<&'static str>)> {
        let span = self.span();
        let Some(spelled) = self.eat_meaning(SPELLINGS) else {
            if !self.at_type_or_function_name() {
                return Err(self.unexpected());
            }
            let first = self.label()?;
            let name = self.name_after(first)?;
            return Ok((TypeName { name, modifiers: self.modifiers()?, fields: None, is_array: false }, None));
        };
        let mut modifiers = self.modifiers()?;
        let value = match spelled {
            "float" => self.float_type(modifiers.pop())?.to_owned(),
            "time" | "timestamp" if !self.eat("without time zone") && self.eat("with time zone") => {
                format!("{spelled}tz")
            }
            _ => spelled.to_owned(),
        };
        let name = Name(vec![Ident { value, is_quoted: false, span }]);
        Ok((TypeName { name, modifiers, fields: None, is_array: false }, Some(spelled)))
    }

    fn float_type(&self, bits: Option<String>) -> Result<&'static str> {
        match bits.map(|bits| bits.parse::<u32>()) {
            Some(Ok(1..=24)) => Ok("float4"),
            None | Some(Ok(25..=53)) => Ok("float8"),
            _ => Err(self.here(error!(INVALID_PARAMETER_VALUE, "precision for type float must be from 1 to 53 bits"))),
        }
    }

    fn modifiers(&mut self) -> Result<Vec<String>> {
        self.optional_list(|this| {
            let sign = if this.eat_symbol("-") { "-" } else { "" };
            let Token::Number(digits, _) = this.peek(0) else { return Err(this.unexpected()) };
            let modifier = format!("{sign}{digits}");
            this.advance();
            Ok(modifier)
        })
    }

    /// `DAY TO SECOND(3)` and the like.
    fn interval_fields(&mut self, ty: &mut TypeName) -> Result<()> {
        let field = |this: &mut Self| INTERVAL_FIELDS.iter().position(|field| this.eat(field));
        let Some(first) = field(self) else { return Ok(()) };
        let mut last = first;
        if self.eat("to") {
            last = match field(self) {
                Some(last) if first < last && (first < 2) == (last < 2) => last,
                _ => return Err(self.unexpected()),
            };
        }
        ty.fields = Some([INTERVAL_FIELDS[first], INTERVAL_FIELDS[last]]);
        if INTERVAL_FIELDS[last] == "second" {
            ty.modifiers.extend(self.modifiers()?);
        }
        Ok(())
    }
}
