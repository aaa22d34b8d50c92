//! The items of FROM, and their joins.
//!
//! A join that needs a condition takes all joins before that condition for its right side, so
//! `a JOIN b CROSS JOIN c ON p` is `a JOIN (b CROSS JOIN c) ON p`.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result, with_stack};

use crate::parse::ast::{
    Alias, Aliased, Call, Expr, ExprKind, FromItem, Ident, Join, JoinConstraint, JoinKind, Name, Sample, Source,
    TypeName, Version,
};
use crate::parse::parser::{Parser, too_deep};

const MAX_JOINS: usize = 4000;

impl Parser<'_> {
    pub fn joined_tables(&mut self) -> Result<FromItem> {
        let first = self.table_reference()?;
        let mut joins = Vec::new();
        while matches!(self.word(0), "join" | "cross" | "natural" | "inner" | "left" | "right" | "full")
            || self.at_asof_join()
        {
            joins.push(self.join()?);
        }
        if joins.is_empty() {
            return Ok(first);
        }
        Ok(self.node(first.span, Aliased { source: Source::Joined { first, joins }, alias: None }))
    }

    fn join(&mut self) -> Result<Join> {
        self.summary.joins += 1;
        if self.summary.joins > MAX_JOINS {
            return Err(too_deep());
        }
        if self.eat("cross") {
            self.expect("join")?;
            return Ok(Join {
                is_asof: false,
                kind: JoinKind::Inner,
                right: self.table_reference()?,
                constraint: JoinConstraint::Cross,
            });
        }
        let is_asof = self.eat("asof");
        let is_natural = self.eat("natural");
        let outer = self.eat_meaning(&[("left", JoinKind::Left), ("right", JoinKind::Right), ("full", JoinKind::Full)]);
        self.eat(if outer.is_some() { "outer" } else { "inner" });
        self.expect("join")?;
        let kind = outer.unwrap_or(JoinKind::Inner);
        if is_natural {
            return Ok(Join { is_asof, kind, right: self.table_reference()?, constraint: JoinConstraint::Natural });
        }
        let right = with_stack(|| self.joined_tables())?;
        let constraint = if self.eat("using") {
            let columns = self.parenthesized_list(Self::identifier)?;
            JoinConstraint::Using { columns, alias: self.after("as", Self::identifier)? }
        } else {
            self.expect("on")?;
            JoinConstraint::On(self.expression()?)
        };
        Ok(Join { is_asof, kind, right, constraint })
    }

    pub fn table_reference(&mut self) -> Result<FromItem> {
        let mut item = self.plain_table_reference()?;
        while let Some(keyword) = self.eat_any(&["pivot", "unpivot"]) {
            self.summary.joins += 1;
            if self.summary.joins > MAX_JOINS {
                return Err(too_deep());
            }
            let start = item.span;
            let source = if keyword == "pivot" { self.pivot_clause(item)? } else { self.unpivot_clause(item)? };
            let alias = self.alias()?;
            item = self.node(start, Aliased { source, alias });
        }
        Ok(item)
    }

    fn plain_table_reference(&mut self) -> Result<FromItem> {
        let start = self.span();
        let lateral = self.eat("lateral");
        let item = if self.at(&Token::LParen) {
            let source = if lateral {
                Source::Subquery { lateral, query: self.parenthesized(Self::query)? }
            } else {
                self.parenthesized(Self::subquery_or_joins)?
            };
            Aliased { source, alias: self.alias()? }
        } else if self.at_call_of("json_table") {
            Aliased { source: self.json_table()?, alias: self.alias()? }
        } else if self.at_call_of("xmltable") {
            return Err(self.here(Error::unsupported("XMLTABLE")));
        } else if self.eat("rows from") {
            let calls = self.parenthesized_list(Self::listed_function)?;
            self.functions(calls)?
        } else if let Some(call) = self.table_function()? {
            self.functions(vec![call])?
        } else if matches!(self.peek(0), Token::EscapedStringLiteral(_)) {
            let path = Expr::string(&self.string()?, start);
            self.functions(vec![Call::new(Name(vec![Ident::implied("read_table", start)]), vec![path])])?
        } else if lateral {
            return Err(self.unexpected());
        } else {
            let name = self.relation()?;
            let version = self.version()?;
            let alias = self.alias()?;
            Aliased { source: Source::Table { name, version, sample: self.after("tablesample", Self::sample)? }, alias }
        };
        Ok(self.node(start, item))
    }

    /// What follows an opening parenthesis. An inner query may start either: `((SELECT 1) a JOIN …)` or
    /// `((SELECT 1) UNION …)`.
    fn subquery_or_joins(&mut self) -> Result<Source> {
        let start = self.span();
        if self.at_query() {
            return Ok(Source::Subquery { lateral: false, query: self.query()? });
        }
        match self.joined_tables()?.into_inner() {
            Aliased { source: Source::Subquery { lateral: false, mut query }, alias: None } => {
                if self.at_query_continuation() {
                    query = self.query_starting_with(query, start)?;
                }
                Ok(Source::Subquery { lateral: false, query })
            }
            Aliased { source: joined @ Source::Joined { .. }, alias: None } => Ok(joined),
            _ => Err(self.unexpected()),
        }
    }

    /// The name of a table that is read. ONLY and `*` change nothing, since no table inherits.
    pub fn relation(&mut self) -> Result<Name> {
        let name = if !self.eat("only") {
            let name = self.qualified_name()?;
            self.eat_token(&Token::Mul);
            name
        } else if self.at(&Token::LParen) {
            self.parenthesized(Self::qualified_name)?
        } else {
            self.qualified_name()?
        };
        let schema = name.iter().rev().nth(1).map(|schema| schema.value.clone());
        self.summary.tables.insert((schema, name.last().value.clone()));
        Ok(name)
    }

    /// PostgreSQL takes no AS after an alias, so `version` and `timestamp` remain names.
    fn version(&mut self) -> Result<Option<Version>> {
        if self.eat_any(&["version as of", "for version as of", "for system_version as of"]).is_some() {
            return Ok(Some(Version::Named(self.expression()?)));
        }
        let has_time = self.eat_any(&["timestamp as of", "for timestamp as of", "for system_time as of"]).is_some();
        has_time.then(|| self.expression().map(Version::Timestamp)).transpose()
    }

    fn sample(&mut self) -> Result<Sample> {
        Ok(Sample {
            method: self.qualified_name()?,
            args: self.parenthesized_list(Self::expression)?,
            seed: self.after("repeatable", |this| this.parenthesized(Self::expression))?,
        })
    }

    fn table_function(&mut self) -> Result<Option<Call>> {
        let keyword = self.span();
        if self.word(0) == "grouping" {
            return Ok(None);
        }
        match self.special_call()? {
            Some(ExprKind::Call(call)) => Ok(Some(*call)),
            Some(_) => Err(Error::unsupported("a cast or an SQL/JSON function in FROM").at(keyword.start)),
            None if self.at_call() => self.call().map(Some),
            None => Ok(None),
        }
    }

    fn listed_function(&mut self) -> Result<Call> {
        let call = self.table_function()?.ok_or_else(|| self.unexpected())?;
        if self.word(0) == "as" {
            return Err(self.here(Error::unsupported("a column definition list within ROWS FROM")));
        }
        Ok(call)
    }

    /// What follows the calls.
    fn functions(&mut self, calls: Vec<Call>) -> Result<Aliased> {
        let with_ordinality = self.eat("with ordinality");
        let may_be_asof = self.at_asof_join();
        let name = if self.at_call_of("as") {
            self.advance();
            let function = calls[0].name.last();
            Some(Ident::implied(&function.value, function.span))
        } else if may_be_asof && calls[0].name.last().value.starts_with("read_") {
            // PostgreSQL reads no files in FROM.
            None
        } else {
            self.alias_name()?
        };
        let mut alias = None;
        if let Some(name) = name {
            let has_types = !matches!(self.peek(2), Token::Comma | Token::RParen);
            let column = if has_types { Self::column_definition } else { Self::column_alias };
            alias = Some(Alias { name, columns: self.optional_list(column)?, may_be_asof });
        }
        Ok(Aliased { source: Source::Functions { calls, with_ordinality }, alias })
    }

    fn alias(&mut self) -> Result<Option<Alias>> {
        let may_be_asof = self.at_asof_join();
        let Some(name) = self.alias_name()? else { return Ok(None) };
        Ok(Some(Alias { name, columns: self.optional_list(Self::column_alias)?, may_be_asof }))
    }

    fn alias_name(&mut self) -> Result<Option<Ident>> {
        if self.eat("as") || self.at_identifier() && !self.at_own_clause() {
            self.identifier().map(Some)
        } else {
            Ok(None)
        }
    }

    fn column_alias(&mut self) -> Result<(Ident, Option<TypeName>)> {
        Ok((self.identifier()?, None))
    }

    fn column_definition(&mut self) -> Result<(Ident, Option<TypeName>)> {
        Ok((self.identifier()?, Some(self.type_name()?)))
    }
}
