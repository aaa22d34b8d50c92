//! A SELECT block, from its list to its WINDOW clause.

use sqlparser::tokenizer::Token;
use veer_expr::{Result, error, keywords};

use crate::parse::ast::{
    Aliased, BodyKind, Distinct, Expr, ExprKind, GroupBy, GroupingElement, Ident, Name, NamedWindow, Node, Precedence,
    Select, SelectItem, Source, Span,
};
use crate::parse::parser::{Grammar, Parser, SelectInto};

#[rustfmt::skip]
const AFTER_SELECT_LIST: &[&str] = &[
    "except", "fetch", "for", "from", "group", "having", "intersect", "into", "limit", "offset", "order", "union", "where",
    "window", "with",
];

impl Parser<'_> {
    pub fn select(&mut self) -> Result<Select> {
        let keyword = self.span();
        let first = self.list_after("from", Self::joined_tables)?;
        let (mut hints, mut distinct, mut items) = (Vec::new(), None, vec![SelectItem::Wildcard(keyword)]);
        if first.is_empty() || self.word(0) == "select" {
            self.expect("select")?;
            (hints, distinct) = (self.hints(keyword)?, self.distinct()?);
            let is_empty = distinct.is_none() && self.ends_select_item(0);
            items = if is_empty { Vec::new() } else { self.list(Self::select_item)? };
            self.target_table()?;
        }
        let mut select = Select {
            keyword,
            hints,
            distinct,
            items,
            from: if first.is_empty() { self.list_after("from", Self::joined_tables)? } else { first },
            condition: self.after("where", Self::expression)?,
            group_by: self.after("group", Self::group_by)?,
            having: self.after("having", Self::expression)?,
            windows: self.list_after("window", Self::named_window)?,
            qualify: self.after("qualify", Self::expression)?,
        };
        if select.windows.is_empty() {
            select.windows = self.list_after("window", Self::named_window)?;
        }
        Ok(select)
    }

    /// `SELECT columns FROM table`, where no columns mean all.
    pub fn select_from(&self, start: Span, table: Name, columns: Vec<Ident>) -> BodyKind {
        let mut items = Vec::new();
        for column in columns {
            let span = column.span;
            items.push(SelectItem::Expr(Expr::new(ExprKind::Column(Name(vec![column])), span), None));
        }
        if items.is_empty() {
            items.push(SelectItem::Wildcard(start));
        }
        let from = self
            .node(start, Aliased { source: Source::Table { name: table, version: None, sample: None }, alias: None });
        BodyKind::Select(Select::new(start, items, vec![from]).into())
    }

    fn distinct(&mut self) -> Result<Option<Distinct>> {
        Ok(match self.eat_any(&["all", "distinct on", "distinct"]) {
            Some("distinct on") => Some(Distinct::On(self.parenthesized_list(Self::expression)?)),
            Some("distinct") => Some(Distinct::Rows),
            _ => None,
        })
    }

    pub fn ends_select_item(&self, distance: usize) -> bool {
        matches!(self.peek(distance), Token::Comma | Token::RParen | Token::SemiColon | Token::EOF)
            || AFTER_SELECT_LIST.contains(&self.word(distance))
    }

    fn at_bare_label(&self) -> bool {
        let starts_qualify = self.word(0) == "qualify" && !self.ends_select_item(1) && !self.follows_table(1);
        matches!(self.peek(0), Token::Word(_)) && keywords::is_bare_label(self.word(0)) && !starts_qualify
            || self.grammar == Grammar::First && self.at_identifier()
    }

    pub fn select_item(&mut self) -> Result<SelectItem> {
        let start = self.span();
        if self.eat_token(&Token::Mul) {
            return self.wildcard(start, None);
        }
        // In `SELECT 1 and, 2`, the word is a label and no operator.
        let expr =
            self.expression_until(Precedence::Lowest, |this| this.at_bare_label() && this.ends_select_item(1))?;
        if let ExprKind::Wildcard(table) = expr.get()
            && self.at_wildcard_edit()
        {
            return self.wildcard(start, Some(Name(table.to_vec())));
        }
        let alias = if self.eat("as") || self.at_bare_label() { Some(self.label()?) } else { None };
        Ok(SelectItem::Expr(expr, alias))
    }

    pub fn eat_temporary(&mut self) -> bool {
        self.eat_any(&["temp", "temporary", "local temp", "local temporary", "global temp", "global temporary"])
            .is_some()
    }

    fn target_table(&mut self) -> Result<()> {
        let keyword = self.span();
        let is_allowed = self.select_into == SelectInto::Allowed && !self.is_nested();
        if is_allowed {
            self.select_into = SelectInto::Refused;
        }
        if self.eat("into") {
            if !is_allowed {
                return Err(error!(SYNTAX_ERROR, "SELECT ... INTO is not allowed here").at(keyword.start));
            }
            let is_temporary = self.eat_temporary();
            self.eat("unlogged");
            self.eat("table");
            self.select_into = SelectInto::Table { name: self.qualified_name()?, is_temporary };
        }
        Ok(())
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        self.expect("by")?;
        let is_last = self.ends_select_item(1) && *self.peek(1) != Token::Comma;
        let precedes_qualify = self.word(1) == "qualify"
            && (self.is_identifier(2)
                || matches!(self.word(2), "not" | "case")
                || matches!(self.peek(2), Token::LParen | Token::Number(..)));
        if (is_last || precedes_qualify) && self.eat("all") {
            return Ok(GroupBy { distinct: false, elements: Vec::new() });
        }
        let distinct = self.eat_any(&["all", "distinct"]) == Some("distinct");
        Ok(GroupBy { distinct, elements: self.list(Self::grouping_element)? })
    }

    fn grouping_element(&mut self) -> Result<Node<GroupingElement>> {
        let start = self.span();
        let has_parenthesis = *self.peek(1) == Token::LParen;
        let element = if self.eat("grouping sets") {
            GroupingElement::Sets(self.parenthesized_list(Self::grouping_element)?)
        } else if has_parenthesis && self.eat("rollup") {
            GroupingElement::Rollup(self.parenthesized_list(Self::expression)?)
        } else if has_parenthesis && self.eat("cube") {
            GroupingElement::Cube(self.parenthesized_list(Self::expression)?)
        } else if self.at(&Token::LParen) && *self.peek(1) == Token::RParen {
            self.parenthesized(|_| Ok(GroupingElement::Empty))?
        } else {
            GroupingElement::Keys(self.expression()?)
        };
        Ok(self.node(start, element))
    }

    fn named_window(&mut self) -> Result<NamedWindow> {
        let name = self.identifier()?;
        self.expect("as")?;
        Ok(NamedWindow { name, window: self.window()? })
    }
}
