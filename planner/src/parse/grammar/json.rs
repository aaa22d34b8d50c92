//! The JSON syntax of the SQL standard: its constructors, and the clauses that all its forms share.

use sqlparser::tokenizer::Token;
use veer_expr::{Result, error};

use crate::parse::ast::{
    Argument, Expr, ExprKind, JsonAggregate, JsonForm, JsonFormat, JsonFunction, JsonKind, JsonOutput, Span, Test,
};
use crate::parse::parser::Parser;

fn form(kind: JsonKind, returning: Option<JsonOutput>) -> ExprKind {
    ExprKind::Json(JsonForm { kind, returning }.into())
}

impl Parser<'_> {
    /// The form that the next word starts, if any. A parenthesis follows that word.
    pub fn json_form(&mut self) -> Result<Option<ExprKind>> {
        let keyword = self.span();
        let names = [
            "json",
            "json_object",
            "json_array",
            "json_objectagg",
            "json_arrayagg",
            "json_serialize",
            "json_exists",
            "json_value",
            "json_query",
        ];
        let Some(name) = self.eat_any(&names) else { return Ok(None) };
        Ok(Some(match name {
            "json" => self.parenthesized(Self::json_parse)?,
            "json_object" => self.parenthesized(|this| this.json_object(keyword))?,
            "json_array" => self.parenthesized(Self::json_array)?,
            "json_serialize" => {
                self.parenthesized(|this| Ok(form(JsonKind::Serialize(this.json_operand()?), this.json_returning()?)))?
            }
            "json_exists" => self.parenthesized(|this| this.json_query(JsonFunction::Exists))?,
            "json_value" => self.parenthesized(|this| this.json_query(JsonFunction::Value))?,
            "json_query" => self.parenthesized(|this| this.json_query(JsonFunction::Query))?,
            _ => self.json_aggregate(name)?,
        }))
    }

    /// What follows `IS JSON`.
    pub fn json_test(&mut self) -> Test {
        let kind = self.eat_any(&["value", "scalar", "array", "object"]).unwrap_or("value");
        Test::Json { kind, unique_keys: self.unique_keys() }
    }

    fn unique_keys(&mut self) -> bool {
        let clause = self.eat_any(&["with unique", "without unique"]);
        if clause.is_some() {
            self.eat("keys");
        }
        clause == Some("with unique")
    }

    fn absent_on_null(&mut self) -> Option<bool> {
        self.eat_meaning(&[("absent on null", true), ("null on null", false)])
    }

    pub fn json_format(&mut self) -> Result<Option<JsonFormat>> {
        if !self.eat("format json") {
            return Ok(None);
        }
        let encoding = self.after("encoding", |this| {
            let name = this.identifier()?;
            let known = ["utf8", "utf16", "utf32"].into_iter().find(|known| known.eq_ignore_ascii_case(&name.value));
            known.ok_or_else(|| {
                error!(INVALID_PARAMETER_VALUE, "unrecognized JSON encoding: {}", name.value).at(name.span.start)
            })
        })?;
        Ok(Some(JsonFormat { encoding }))
    }

    pub fn json_returning(&mut self) -> Result<Option<JsonOutput>> {
        self.after("returning", |this| Ok(JsonOutput { ty: this.type_name()?, format: this.json_format()? }))
    }

    pub fn json_operand(&mut self) -> Result<Expr> {
        let value = self.expression()?;
        Ok(match self.json_format()? {
            Some(format) => self.node(value.span, ExprKind::FormatJson(value, format)),
            None => value,
        })
    }

    fn json_parse(&mut self) -> Result<ExprKind> {
        Ok(form(JsonKind::Parse { text: self.json_operand()?, unique_keys: self.unique_keys() }, None))
    }

    /// What follows a key.
    fn member_value(&mut self) -> Result<Expr> {
        if !self.eat("value") {
            self.expect_token(&Token::Colon)?;
        }
        self.json_operand()
    }

    fn has_json_operands(&self) -> bool {
        !self.at(&Token::RParen) && self.word(0) != "returning"
    }

    fn json_object(&mut self, keyword: Span) -> Result<ExprKind> {
        let mut members = Vec::new();
        if self.has_json_operands() {
            let key = self.expression()?;
            if matches!(self.peek(0), Token::Comma | Token::RParen) {
                // PostgreSQL's own function of this name, which takes arrays.
                let mut args = vec![key];
                if self.eat_token(&Token::Comma) {
                    args.push(self.expression()?);
                }
                return Ok(Self::implied_call("json_object", keyword, args));
            }
            members.push((key, self.member_value()?));
            while self.eat_token(&Token::Comma) {
                members.push((self.expression()?, self.member_value()?));
            }
        }
        let absent_on_null = self.absent_on_null().unwrap_or(false);
        let unique_keys = self.unique_keys();
        let kind = if members.is_empty() {
            JsonKind::Object { members, absent_on_null: false, unique_keys: false }
        } else {
            JsonKind::Object { members, absent_on_null, unique_keys }
        };
        Ok(form(kind, self.json_returning()?))
    }

    /// Whether a query comes next, and not a list that starts with a scalar subquery.
    fn at_query_for_array(&self) -> bool {
        if !self.at(&Token::LParen) || !self.at_query_in_any_parentheses() {
            return self.at_query();
        }
        let mut depth = 1;
        let mut distance = 1;
        while depth > 0 {
            match self.peek(distance) {
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                Token::EOF => return false,
                _ => {}
            }
            distance += 1;
        }
        matches!(self.word(distance), "union" | "intersect" | "except" | "order" | "limit" | "offset" | "fetch")
    }

    fn json_array(&mut self) -> Result<ExprKind> {
        if self.at_query_for_array() {
            let kind = JsonKind::ArrayOfQuery { query: self.query()?, format: self.json_format()? };
            return Ok(form(kind, self.json_returning()?));
        }
        let items = if self.has_json_operands() { self.list(Self::json_operand)? } else { Vec::new() };
        let absent_on_null = self.absent_on_null().unwrap_or(true) && !items.is_empty();
        Ok(form(JsonKind::Array { items, absent_on_null }, self.json_returning()?))
    }

    fn json_aggregate(&mut self, name: &str) -> Result<ExprKind> {
        let builds_object = name == "json_objectagg";
        let (mut aggregate, returning) = self.parenthesized(|this| {
            let mut args = vec![Argument::from(this.json_operand()?)];
            if builds_object {
                args.push(this.member_value()?.into());
            }
            let order = this.order_by()?;
            let absent_on_null = this.absent_on_null().unwrap_or(!builds_object);
            let unique_keys = builds_object && this.unique_keys();
            Ok((
                JsonAggregate { args, order, absent_on_null, unique_keys, filter: None, over: None },
                this.json_returning()?,
            ))
        })?;
        aggregate.filter = self.filter()?;
        aggregate.over = self.over()?;
        Ok(form(JsonKind::Aggregate(aggregate), returning))
    }
}
