//! PIVOT and UNPIVOT, after an item of FROM and as statements.

use sqlparser::tokenizer::Token;
use veer_expr::Result;

use crate::parse::ast::{
    Aliased, BodyKind, Call, Expr, ExprKind, FromItem, Ident, Labelled, Literal, Name, Pivot, PivotKey, Precedence,
    Select, SelectItem, Source, Unpivot,
};
use crate::parse::parser::Parser;

impl Parser<'_> {
    /// What follows `input` and PIVOT.
    pub fn pivot_clause(&mut self, input: FromItem) -> Result<Source> {
        self.parenthesized(|this| {
            let aggregates = this.list(Self::labelled)?;
            this.expect("for")?;
            let mut keys = vec![this.pivot_key()?];
            while this.eat_token(&Token::Comma) || !this.at(&Token::RParen) && this.word(0) != "group" {
                keys.push(this.pivot_key()?);
            }
            Ok(Source::Pivot(Pivot {
                input,
                aggregates,
                keys,
                group_by: this.list_after("group by", Self::expression)?,
            }))
        })
    }

    /// What follows `input` and UNPIVOT.
    pub fn unpivot_clause(&mut self, input: FromItem) -> Result<Source> {
        let includes_nulls = self.eat_any(&["include nulls", "exclude nulls"]) == Some("include nulls");
        self.parenthesized(|this| {
            let values = this.one_or_several(Self::identifier)?;
            this.expect("for")?;
            let name = this.identifier()?;
            this.expect("in")?;
            let columns = this.parenthesized_list(Self::unpivoted)?;
            Ok(Source::Unpivot(Unpivot { input, includes_nulls, name, values, columns }))
        })
    }

    pub fn pivot_statement(&mut self) -> Result<BodyKind> {
        let (start, is_pivot) = (self.span(), self.eat_any(&["pivot", "unpivot"]) == Some("pivot"));
        let input = self.joined_tables()?;
        self.expect("on")?;
        let source = if is_pivot {
            let keys = self.list(Self::pivot_key)?;
            let mut aggregates = self.list_after("using", Self::labelled)?;
            if aggregates.is_empty() {
                let count = Call { star: true, ..Call::new(Name(vec![Ident::implied("count", start)]), Vec::new()) };
                aggregates.push(Labelled { expr: Expr::new(ExprKind::Call(count.into()), start), label: None });
            }
            Source::Pivot(Pivot { input, aggregates, keys, group_by: self.list_after("group by", Self::expression)? })
        } else {
            let columns = self.list(Self::unpivoted)?;
            let (mut name, mut values) = (Ident::implied("name", start), vec![Ident::implied("value", start)]);
            if self.eat("into name") {
                name = self.label()?;
                self.eat_any(&["value", "values"]).ok_or_else(|| self.unexpected())?;
                values = self.list(Self::label)?;
            }
            // Quoted, since the other form takes no reserved words.
            let quoted = |name: &Ident| Ident::implied(&name.value, name.span);
            let (name, values) = (quoted(&name), values.iter().map(quoted).collect());
            Source::Unpivot(Unpivot { input, includes_nulls: false, name, values, columns })
        };
        let from = self.node(start, Aliased { source, alias: None });
        Ok(BodyKind::Select(Select::new(start, vec![SelectItem::Wildcard(start)], vec![from]).into()))
    }

    fn pivot_key(&mut self) -> Result<PivotKey> {
        let key = self.above(Precedence::Membership)?;
        let values = self.after("in", |this| this.parenthesized_list(Self::pivot_value))?.unwrap_or_default();
        self.summary.has_varying_columns |= values.is_empty();
        Ok(PivotKey { key, values })
    }

    /// A bare name is a string, with its capitals.
    fn pivot_value(&mut self) -> Result<Labelled> {
        let Labelled { expr, label } = self.labelled()?;
        let value = |part: Expr| match part.get() {
            ExprKind::Column(name) if name.len() == 1 => Expr::string(&self.as_written(name.last()), part.span),
            _ => part,
        };
        Ok(Labelled { expr: each_part(expr, value), label })
    }

    fn as_written(&self, name: &Ident) -> String {
        if name.is_quoted { name.value.clone() } else { self.written(name.span) }
    }

    fn labelled(&mut self) -> Result<Labelled> {
        let expr = self.expression()?;
        let is_labelled = self.eat("as") || self.at_identifier();
        let label = match self.peek(0) {
            _ if !is_labelled => None,
            Token::EscapedStringLiteral(_) => {
                let span = self.span();
                Some(Ident::implied(&self.string()?, span))
            }
            _ => Some(self.label()?),
        };
        Ok(Labelled { expr, label })
    }

    fn unpivoted(&mut self) -> Result<SelectItem> {
        if self.at_call_of("columns") && *self.peek(2) == Token::Mul {
            self.advance();
            return self.parenthesized(Self::select_item);
        }
        let Labelled { expr, label } = self.labelled()?;
        // A constant names a column, and a label becomes a value.
        let column = |part: Expr| match part.get() {
            ExprKind::Literal(Literal::String(name) | Literal::Number(name)) => {
                Expr::new(ExprKind::Column(Name(vec![Ident::implied(name, part.span)])), part.span)
            }
            _ => part,
        };
        let label = label.map(|label| Ident::implied(&self.as_written(&label), label.span));
        Ok(SelectItem::Expr(each_part(expr, column), label))
    }
}

/// Changes the fields of a row, or else the one expression.
fn each_part(expr: Expr, change: impl Fn(Expr) -> Expr) -> Expr {
    let span = expr.span;
    match expr.into_inner() {
        ExprKind::Row { fields, has_keyword: false } => {
            Expr::new(ExprKind::Row { fields: fields.into_iter().map(change).collect(), has_keyword: false }, span)
        }
        kind => change(Expr::new(kind, span)),
    }
}
