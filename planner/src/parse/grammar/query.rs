//! A query: WITH, set operations, and the clauses that follow them.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use veer_expr::{Error, Result};

use crate::parse::ast::{
    Body, BodyKind, Clauses, Cte, Expr, Literal, Node, Query, Select, SelectItem, SetOperation, SetOperator, Span,
    Traversal, TraversalKind, With,
};
use crate::parse::parser::Parser;
use crate::parse::tokens::{span_of, word};
use crate::parse::tree;

const TRIVIAL_TOKENS: usize = 32;
const TRIVIAL_TOKEN_LENGTH: usize = 256;

impl Parser<'_> {
    /// The query of a statement.
    pub fn whole_query(&mut self) -> Result<tree::Query> {
        let (first, root) = (self.index(), self.query()?);
        Ok(self.summarized(first, root))
    }

    /// The same, or else INSERT, UPDATE, DELETE or MERGE.
    pub fn query_or_change(&mut self) -> Result<tree::Query> {
        let (first, start, with) = (self.index(), self.span(), self.after("with", Self::with)?);
        if !self.at_change() {
            let root = self.query_after(start, with)?;
            return Ok(self.summarized(first, root));
        }
        self.select_into = Default::default();
        let (body_start, change) = (self.span(), self.change()?);
        let clauses = Clauses { with, ..self.node(body_start, BodyKind::Change(change.into())).into() };
        Ok(tree::Query::new(self.node(start, clauses), std::mem::take(&mut self.summary)))
    }

    /// `root` began at the token `first`.
    fn summarized(&mut self, first: usize, root: Query) -> tree::Query {
        let mut summary = std::mem::take(&mut self.summary);
        let tokens = (first..self.index()).map(|index| self.token_at(index));
        summary.is_trivial = tokens.len() <= TRIVIAL_TOKENS && tokens.clone().all(is_plain);
        summary.has_only_literals =
            summary.is_trivial && tokens.skip(1).all(|token| !matches!(token.token, Token::Word(_)));
        tree::Query::new(root, summary)
    }

    /// The query that some other syntax, which began at `start`, stands for.
    pub fn implied_query(&mut self, start: Span, body: BodyKind) -> tree::Query {
        let root = self.node(start, Clauses::from(self.node(start, body)));
        tree::Query::new(root, std::mem::take(&mut self.summary))
    }

    pub fn has_query_keyword(&self, distance: usize) -> bool {
        match self.word(distance) {
            "select" | "with" | "table" | "from" => true,
            "values" => *self.peek(distance + 1) == Token::LParen,
            _ => self.has_own_query(distance),
        }
    }

    pub fn at_query(&self) -> bool {
        self.has_query_keyword(0)
    }

    pub fn at_query_in_any_parentheses(&self) -> bool {
        let mut distance = 0;
        while *self.peek(distance) == Token::LParen {
            distance += 1;
        }
        self.has_query_keyword(distance)
    }

    /// Whether what comes next can only follow a query's body.
    pub fn at_query_continuation(&self) -> bool {
        matches!(self.word(0), "union" | "intersect" | "except" | "order" | "limit" | "offset" | "fetch" | "for")
    }

    pub fn query(&mut self) -> Result<Query> {
        let (start, with) = (self.span(), self.after("with", Self::with)?);
        self.query_after(start, with)
    }

    fn query_after(&mut self, start: Span, with: Option<With>) -> Result<Query> {
        let first = self.set_operand()?;
        let clauses = self.clauses_after(first)?;
        Ok(self.node(start, Clauses { with, ..clauses }))
    }

    /// Goes on after `inner`, which has been read with its parentheses from `start`.
    pub fn query_starting_with(&mut self, inner: Query, start: Span) -> Result<Query> {
        let clauses = self.clauses_after(self.node(start, BodyKind::Parenthesized(inner)))?;
        Ok(self.node(start, clauses))
    }

    fn clauses_after(&mut self, first: Body) -> Result<Clauses> {
        let mut clauses = Clauses::from(self.unions(first)?);
        clauses.order = match self.has_words(0, "order by all") {
            true => vec![self.order_by_all()?],
            false => self.order_by()?,
        };
        self.row_lock()?;
        clauses.offset = self.after("offset", Self::offset)?;
        self.limit(&mut clauses)?;
        if clauses.offset.is_none() {
            clauses.offset = self.after("offset", Self::offset)?;
        }
        self.row_lock()?;
        Ok(clauses)
    }

    fn row_lock(&mut self) -> Result<()> {
        if self.word(0) == "for" && matches!(self.word(1), "update" | "share" | "no" | "key") {
            self.note_write(Some("SELECT with a row lock"));
            return Err(self.here(Error::unsupported("SELECT with a row lock")));
        }
        self.eat("for read only");
        Ok(())
    }

    fn offset(&mut self) -> Result<Expr> {
        let count = self.expression()?;
        self.eat_any(&["row", "rows"]);
        Ok(count)
    }

    fn limit(&mut self, clauses: &mut Clauses) -> Result<()> {
        if self.eat("limit") {
            if !self.eat("all") {
                clauses.limit = Some(self.expression()?);
            }
        } else if self.eat("fetch") {
            self.eat_any(&["first", "next"]).ok_or_else(|| self.unexpected())?;
            clauses.limit = Some(match (self.word(0), self.word(1)) {
                ("row" | "rows", "only" | "with") => Expr::literal(Literal::Number("1".to_owned()), self.span()),
                _ => self.expression()?,
            });
            self.eat_any(&["row", "rows"]).ok_or_else(|| self.unexpected())?;
            clauses.with_ties = self.eat("with");
            self.expect(if clauses.with_ties { "ties" } else { "only" })?;
        }
        Ok(())
    }

    /// UNION and EXCEPT, which bind more loosely than INTERSECT.
    fn unions(&mut self, first: Body) -> Result<Body> {
        let mut left = self.intersections(first)?;
        while let Some(operator) = self.eat_meaning(&[("union", SetOperator::Union), ("except", SetOperator::Except)]) {
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let by_name = operator == SetOperator::Union && self.eat("by name");
            let next = self.set_operand()?;
            let right = self.intersections(next)?;
            left = self.node(left.span, BodyKind::SetOperation(SetOperation { left, operator, all, by_name, right }));
        }
        Ok(left)
    }

    fn intersections(&mut self, mut left: Body) -> Result<Body> {
        let operator = SetOperator::Intersect;
        while self.eat("intersect") {
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let right = self.set_operand()?;
            left = self
                .node(left.span, BodyKind::SetOperation(SetOperation { left, operator, all, by_name: false, right }));
        }
        Ok(left)
    }

    fn set_operand(&mut self) -> Result<Body> {
        let start = self.span();
        let kind = match self.word(0) {
            "select" | "from" => BodyKind::Select(self.select()?.into()),
            "values" => BodyKind::Values(self.list_after("values", Self::values_row)?),
            "table" => {
                self.advance();
                let table = self.relation()?;
                self.select_from(start, table, Vec::new())
            }
            "pivot" | "unpivot" => self.pivot_statement()?,
            "describe" | "desc" => BodyKind::Describe(self.examined()?),
            "summarize" => BodyKind::Summarize(self.examined()?),
            _ if self.at_change() => {
                self.note_write(None);
                return Err(self.here(Error::unsupported(format!("{} within a query", self.word(0).to_uppercase()))));
            }
            _ => BodyKind::Parenthesized(self.parenthesized(Self::query)?),
        };
        Ok(self.node(start, kind))
    }

    /// The query or the table after DESCRIBE or SUMMARIZE.
    fn examined(&mut self) -> Result<Query> {
        self.advance();
        if self.at_query_in_any_parentheses() || self.at_own_statement() && !self.ends_select_item(1) {
            return self.descend(Self::query);
        }
        let (start, table) = (self.span(), self.table_reference()?);
        let select = Select::new(start, vec![SelectItem::Wildcard(start)], vec![table]);
        Ok(self.node(start, Clauses::from(self.node(start, BodyKind::Select(select.into())))))
    }

    pub fn values_row(&mut self) -> Result<Node<Vec<Expr>>> {
        let start = self.span();
        let items = self.parenthesized_list(Self::expression_or_default)?;
        Ok(self.node(start, items))
    }

    fn with(&mut self) -> Result<With> {
        let is_name = self.word(1) == "as" || *self.peek(1) == Token::LParen;
        let recursive = !is_name && self.eat("recursive");
        Ok(With { recursive, queries: self.list(Self::cte)? })
    }

    fn cte(&mut self) -> Result<Node<Cte>> {
        let name = self.identifier()?;
        let columns = self.optional_list(Self::identifier)?;
        self.expect("as")?;
        let materialized = self.eat_any(&["materialized", "not materialized"]) == Some("materialized");
        let query = self.parenthesized(Self::query)?;
        let mut traversals = Vec::new();
        traversals.extend(self.after("search", Self::search)?);
        traversals.extend(self.after("cycle", Self::cycle)?);
        Ok(self.node(name.span, Cte { name, columns, materialized, query, traversals }))
    }

    fn search(&mut self) -> Result<Traversal> {
        let kind = if self.eat("depth") {
            TraversalKind::DepthFirst
        } else {
            self.expect("breadth")?;
            TraversalKind::BreadthFirst
        };
        self.expect("first by")?;
        let keys = self.list(Self::identifier)?;
        self.expect("set")?;
        Ok(Traversal { kind, keys, added: vec![self.identifier()?] })
    }

    fn cycle(&mut self) -> Result<Traversal> {
        let keys = self.list(Self::identifier)?;
        self.expect("set")?;
        let mark = self.identifier()?;
        let marks = match self.after("to", Self::expression)? {
            Some(closing) => {
                self.expect("default")?;
                [closing, self.expression()?]
            }
            None => [true, false].map(|value| Expr::literal(Literal::Boolean(value), mark.span)),
        };
        self.expect("using")?;
        Ok(Traversal { kind: TraversalKind::Cycle(marks), keys, added: vec![mark, self.identifier()?] })
    }
}

/// Whether it can name no table, and nothing that is slow to compute, as powers and regular expressions may be.
fn is_plain(token: &TokenWithSpan) -> bool {
    let Span { start, end } = span_of(token);
    match &token.token {
        _ if end - start > TRIVIAL_TOKEN_LENGTH => false,
        Token::LParen => false,
        Token::CustomBinaryOperator(symbol) => !symbol.contains(['^', '~']),
        other => !matches!(
            word(other),
            "from" | "table" | "similar" | "describe" | "desc" | "summarize" | "pivot" | "unpivot"
        ),
    }
}
