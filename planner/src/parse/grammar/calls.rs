//! Function calls, and SQL's special forms of them, which become plain calls.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result};

use crate::parse::ast::{Argument, Call, CastKind, Expr, ExprKind, Ident, Literal, Name, Over, Precedence, Span};
use crate::parse::parser::Parser;
use crate::parse::print::quoted;

impl Parser<'_> {
    /// A call of the function that some special syntax stands for.
    pub fn implied_call(name: &str, keyword: Span, args: Vec<Expr>) -> ExprKind {
        ExprKind::Call(Call::new(Name(vec![Ident::implied(name, keyword)]), args).into())
    }

    /// How many tokens the dotted name that comes next has.
    pub fn name_length(&self) -> usize {
        let mut length = 1;
        while *self.peek(length) == Token::Period && matches!(self.peek(length + 1), Token::Word(_)) {
            length += 2;
        }
        length
    }

    pub fn at_call(&self) -> bool {
        let length = self.name_length();
        *self.peek(length) == Token::LParen
            && if length == 1 { self.at_type_or_function_name() } else { self.at_identifier() }
    }

    /// A name and its arguments.
    pub fn call(&mut self) -> Result<Call> {
        let first = self.label()?;
        let mut call = Call::new(self.name_after(first)?, Vec::new());
        self.parenthesized(|this| {
            call.star = this.eat_token(&Token::Mul);
            if !call.star && !this.at(&Token::RParen) {
                call.distinct = this.eat_any(&["distinct", "all"]) == Some("distinct");
                call.args = this.list(Self::argument)?;
                call.ignores_nulls = this.null_treatment();
                call.order = this.order_by()?;
                call.ignores_nulls |= this.null_treatment();
            }
            Ok(call)
        })
    }

    /// Whether it says to ignore them.
    fn null_treatment(&mut self) -> bool {
        self.eat_any(&["ignore nulls", "respect nulls"]) == Some("ignore nulls")
    }

    /// DuckDB's `{'id': 'bigint'}`, as the list of columns `'"id" bigint'`.
    fn column_types(&mut self) -> Result<Expr> {
        let start = self.span();
        self.expect_token(&Token::LBrace)?;
        let columns = self.list(|this| {
            let name = this.value()?;
            this.expect_token(&Token::Colon)?;
            Ok(format!("{} {}", quoted(&name), this.string()?))
        })?;
        self.expect_token(&Token::RBrace)?;
        Ok(Expr::string(&columns.join(", "), start))
    }

    fn argument(&mut self) -> Result<Argument> {
        if *self.peek(2) == Token::LBrace && matches!(self.word(0), "columns" | "types") {
            let name = Some(self.label()?);
            self.advance();
            return Ok(Argument { is_variadic: false, name, value: self.column_types()? });
        }
        let is_variadic = self.eat("variadic");
        let mut name = None;
        if matches!(self.peek(1), Token::RArrow | Token::Assignment) && self.at_type_or_function_name() {
            name = Some(self.label()?);
            self.advance();
        }
        Ok(Argument { is_variadic, name, value: self.expression()? })
    }

    /// What may follow the arguments of an aggregate or a window function.
    pub fn call_clauses(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("within") {
            self.expect("group")?;
            call.within_group = self.parenthesized(|this| {
                this.expect("order by")?;
                this.list(Self::order_key)
            })?;
        }
        call.filter = self.filter()?;
        // In `lag(abs(x) IGNORE NULLS)`, the words belong to the outer call.
        let ends_argument = *self.peek(2) == Token::RParen || self.word(2) == "order";
        if !ends_argument || matches!(&call.name.last().value[..], "first" | "last") {
            call.ignores_nulls |= self.null_treatment();
        }
        call.over = self.over()?;
        Ok(())
    }

    pub fn over(&mut self) -> Result<Option<Over>> {
        self.after("over", |this| match this.peek(0) {
            Token::LParen => this.window().map(Over::Window),
            _ => this.identifier().map(Over::Named),
        })
    }

    pub fn filter(&mut self) -> Result<Option<Expr>> {
        self.after("filter", |this| {
            this.parenthesized(|this| {
                this.expect("where")?;
                this.expression()
            })
        })
    }

    /// A function that has a syntax of its own, if one comes next.
    pub fn special_call(&mut self) -> Result<Option<ExprKind>> {
        let keyword = self.span();
        let has_parenthesis = *self.peek(1) == Token::LParen;
        let arguments: fn(&mut Self) -> Result<Vec<Expr>> = match self.word(0) {
            "current_catalog" | "current_date" | "current_role" | "current_user" | "session_user" | "system_user"
            | "user" => return self.niladic_call().map(Some),
            "current_schema" if has_parenthesis => Self::expressions_if_any,
            "current_schema" | "current_time" | "current_timestamp" | "localtime" | "localtimestamp" => {
                if !has_parenthesis {
                    return self.niladic_call().map(Some);
                }
                |this| Ok(if this.at(&Token::RParen) { Vec::new() } else { vec![this.expression()?] })
            }
            "collation" if self.word(1) == "for" => return Err(self.here(Error::unsupported("COLLATION FOR"))),
            _ if !has_parenthesis => return Ok(None),
            "cast" => return self.cast(CastKind::Cast).map(Some),
            "try_cast" => return self.cast(CastKind::TryCast).map(Some),
            "trim" => return self.trim().map(Some),
            "coalesce" | "greatest" | "least" | "grouping" => |this| this.list(Self::expression),
            "json_scalar" => |this| Ok(vec![this.expression()?]),
            "nullif" => Self::pair,
            "extract" => Self::extract,
            "position" => Self::position,
            "substring" => Self::substring,
            "overlay" => Self::overlay,
            "normalize" => Self::normalize,
            name @ ("treat" | "xmlconcat" | "xmlelement" | "xmlexists" | "xmlforest" | "xmlparse" | "xmlpi"
            | "xmlroot" | "xmlserialize") => return Err(self.here(Error::unsupported(name.to_uppercase()))),
            _ => return self.json_form(),
        };
        let name = self.label()?.value;
        Ok(Some(Self::implied_call(&name, keyword, self.parenthesized(arguments)?)))
    }

    fn niladic_call(&mut self) -> Result<ExprKind> {
        let name = self.label()?;
        Ok(Self::implied_call(&name.value, name.span, Vec::new()))
    }

    fn cast(&mut self, kind: CastKind) -> Result<ExprKind> {
        self.advance();
        self.parenthesized(|this| {
            let operand = this.expression()?;
            this.expect("as")?;
            Ok(ExprKind::Cast { kind, operand, ty: this.type_name()? })
        })
    }

    fn trim(&mut self) -> Result<ExprKind> {
        let keyword = self.span();
        self.advance();
        self.parenthesized(|this| {
            let name = this.eat_meaning(&[("leading", "ltrim"), ("trailing", "rtrim"), ("both", "btrim")]);
            let before = if this.word(0) == "from" { Vec::new() } else { this.list(Self::expression)? };
            let mut args = this.list_after("from", Self::expression)?;
            args.extend(before);
            Ok(Self::implied_call(name.unwrap_or("btrim"), keyword, args))
        })
    }

    fn pair(&mut self) -> Result<Vec<Expr>> {
        let first = self.expression()?;
        self.expect_token(&Token::Comma)?;
        Ok(vec![first, self.expression()?])
    }

    fn extract(&mut self) -> Result<Vec<Expr>> {
        let field = match self.peek(0) {
            Token::Word(word) => Expr::string(&word.value, self.span()),
            Token::EscapedStringLiteral(text) => Expr::string(text, self.span()),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        self.expect("from")?;
        Ok(vec![field, self.expression()?])
    }

    fn position(&mut self) -> Result<Vec<Expr>> {
        let sought = self.above(Precedence::Membership)?;
        self.expect("in")?;
        Ok(vec![self.expression()?, sought])
    }

    fn substring(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expression)?;
        if let Some(pattern) = self.after("similar", Self::expression)? {
            self.expect("escape")?;
            args.extend([pattern, self.expression()?]);
            return Ok(args);
        }
        let mut count = self.after("for", Self::expression)?;
        let mut start = self.after("from", Self::expression)?;
        if count.is_none() {
            count = self.after("for", Self::expression)?;
        }
        if let (None, Some(count)) = (&start, &count) {
            start = Some(Expr::literal(Literal::Number("1".to_owned()), count.span));
        }
        args.extend(start);
        args.extend(count);
        Ok(args)
    }

    fn overlay(&mut self) -> Result<Vec<Expr>> {
        let mut args = self.list(Self::expression)?;
        if let Some(replacement) = self.after("placing", Self::expression)? {
            self.expect("from")?;
            args.extend([replacement, self.expression()?]);
            args.extend(self.after("for", Self::expression)?);
        }
        Ok(args)
    }

    pub fn normal_form(&mut self) -> Option<Expr> {
        let span = self.span();
        self.eat_any(&["nfc", "nfd", "nfkc", "nfkd"]).map(|form| Expr::string(form, span))
    }

    fn normalize(&mut self) -> Result<Vec<Expr>> {
        let mut args = vec![self.expression()?];
        if self.eat_token(&Token::Comma) {
            args.push(self.normal_form().ok_or_else(|| self.unexpected())?);
        }
        Ok(args)
    }
}
