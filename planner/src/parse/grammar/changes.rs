//! INSERT, UPDATE, DELETE and MERGE.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result, bail, error};

use crate::parse::ast::{Assignment, Change, ChangeKind, Expr, ExprKind, Ident, Matching, MergeAction, MergeClause};
use crate::parse::parser::Parser;

const STARTS: [&str; 4] = ["insert into", "update", "delete from", "merge into"];

impl Parser<'_> {
    pub fn at_change(&self) -> bool {
        matches!(self.word(0), "insert" | "update" | "delete" | "merge")
    }

    pub fn change(&mut self) -> Result<Change> {
        let start = STARTS.into_iter().find(|start| start.starts_with(self.word(0))).unwrap_or_default();
        self.note_write(None);
        self.expect(start)?;
        let table = self.relation()?;
        self.note_written_table(&table);
        let has_alias = self.eat("as") || start != "insert into" && self.at_identifier() && self.word(0) != "set";
        let alias = has_alias.then(|| self.identifier()).transpose()?;
        let kind = match start {
            "insert into" => self.insertion()?,
            "update" => ChangeKind::Update {
                assignments: self.assignments()?,
                from: self.list_after("from", Self::joined_tables)?,
                condition: self.changed_rows()?,
            },
            "delete from" => ChangeKind::Delete {
                using: self.list_after("using", Self::joined_tables)?,
                condition: self.changed_rows()?,
            },
            _ => self.merge()?,
        };
        self.refuse("returning with", "RETURNING WITH")?;
        Ok(Change { table, alias, kind, returning: self.list_after("returning", Self::select_item)? })
    }

    fn refuse(&self, words: &str, what: &str) -> Result<()> {
        if self.has_words(0, words) { Err(self.here(Error::unsupported(what))) } else { Ok(()) }
    }

    fn insertion(&mut self) -> Result<ChangeKind> {
        let has_columns = !self.at_query_in_any_parentheses();
        let columns = if has_columns { self.optional_list(Self::assigned_column)? } else { Vec::new() };
        self.refuse("overriding user", "OVERRIDING USER VALUE")?;
        self.eat("overriding system value");
        let has_rows = !columns.is_empty() || !self.eat("default values");
        let rows = has_rows.then(|| self.query()).transpose()?;
        self.refuse("on conflict", "ON CONFLICT").map_err(|error| error.with_hint("Use MERGE."))?;
        Ok(ChangeKind::Insert { columns, rows })
    }

    fn changed_rows(&mut self) -> Result<Option<Expr>> {
        self.refuse("where current of", "WHERE CURRENT OF")?;
        self.after("where", Self::expression)
    }

    fn assigned_column(&mut self) -> Result<Ident> {
        let column = self.identifier()?;
        if matches!(self.peek(0), Token::Period | Token::LBracket) {
            return Err(self.here(Error::unsupported("assigning to a part of a column")));
        }
        Ok(column)
    }

    pub fn expression_or_default(&mut self) -> Result<Expr> {
        let start = self.span();
        if self.eat("default") { Ok(self.node(start, ExprKind::Default)) } else { self.expression() }
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("set")?;
        Ok(self.list(Self::assignment)?.into_iter().flatten().collect())
    }

    /// A row of values gives one for each column.
    fn assignment(&mut self) -> Result<Vec<Assignment>> {
        let is_list = self.at(&Token::LParen);
        let columns = if is_list { self.optional_list(Self::assigned_column)? } else { vec![self.assigned_column()?] };
        if !self.eat_symbol("=") {
            return Err(self.unexpected());
        } else if !is_list {
            return Ok(vec![Assignment { columns, value: self.expression_or_default()? }]);
        }
        let start = self.span();
        if self.at(&Token::LParen) && self.has_query_keyword(1) {
            let query = self.parenthesized(Self::query)?;
            return Ok(vec![Assignment { columns, value: self.node(start, ExprKind::Subquery(query)) }]);
        }
        self.eat("row");
        let values = self.values_row()?.into_inner();
        if values.len() != columns.len() {
            return Err(error!(SYNTAX_ERROR, "number of columns does not match number of values").at(start.start));
        }
        Ok(columns.into_iter().zip(values).map(|(column, value)| Assignment { columns: vec![column], value }).collect())
    }

    fn merge(&mut self) -> Result<ChangeKind> {
        self.expect("using")?;
        let source = self.joined_tables()?;
        self.expect("on")?;
        let (condition, mut clauses) = (self.expression()?, Vec::<MergeClause>::new());
        while clauses.is_empty() || self.word(0) == "when" {
            let clause = self.merge_clause()?;
            if clauses.iter().any(|earlier| earlier.matching == clause.matching && earlier.condition.is_none()) {
                bail!(SYNTAX_ERROR, "unreachable WHEN clause specified after unconditional WHEN clause");
            }
            clauses.push(clause);
        }
        self.refuse("returning", "MERGE with RETURNING")?;
        Ok(ChangeKind::Merge { source, condition, clauses })
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        self.expect("when")?;
        let matching = self.eat_meaning(&[
            ("matched", Matching::Both),
            ("not matched by source", Matching::OnlyTarget),
            ("not matched by target", Matching::OnlySource),
            ("not matched", Matching::OnlySource),
        ]);
        let (matching, condition) = (matching.ok_or_else(|| self.unexpected())?, self.after("and", Self::expression)?);
        self.expect("then")?;
        let action = if self.eat("do nothing") {
            MergeAction::Nothing
        } else if matching == Matching::OnlySource {
            self.expect("insert")?;
            let columns = self.optional_list(Self::assigned_column)?;
            let has_values = !columns.is_empty() || !self.eat("default values");
            let values = has_values.then(|| self.expect("values").and_then(|()| self.values_row())).transpose()?;
            MergeAction::Insert { columns, values: values.map_or(Vec::new(), |row| row.into_inner()) }
        } else if self.eat("delete") {
            MergeAction::Delete
        } else {
            self.expect("update")?;
            MergeAction::Update(self.assignments()?)
        };
        Ok(MergeClause { matching, condition, action })
    }
}
