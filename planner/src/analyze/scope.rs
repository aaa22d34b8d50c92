//! What names mean within a query block.

use foldhash::HashMap;
use veer_expr::cast::Scales;
use veer_expr::functions::{record_constructor, record_field};
use veer_expr::{Attribute, AttributeSet, Derivation, Error, Expr, Result, SqlType, Value, bail, error};

use super::names::nearest;
use super::{Analyzer, At};
use crate::parse::ast::{self, Ident};
use crate::plan::AggregateCall;

/// An item of FROM.
#[derive(Clone)]
pub struct Range {
    /// The result of a join has none.
    pub name: Option<String>,
    /// That of a table without an alias.
    pub schema: Option<String>,
    pub columns: Vec<(String, Attribute)>,
    /// That of a table or view.
    pub oid: Option<u32>,
    /// Its columns need its name, because a join with USING has put its own in their place.
    pub qualified_only: bool,
    /// It is a function with one column, which its name also stands for.
    pub is_scalar: bool,
    pub presence: Presence,
}

/// Tells a row of NULLs from no row at all, which a reference to a whole row must.
#[derive(Clone)]
pub enum Presence {
    Always,
    /// An outer join may find no row, and then this column is NULL.
    Marked(Attribute),
    /// Marks are added only to a query that turns out to need them.
    Unmarked,
}

impl Range {
    pub fn new(name: Option<String>, columns: Vec<(String, Attribute)>) -> Range {
        Range {
            name,
            schema: None,
            columns,
            oid: None,
            qualified_only: false,
            is_scalar: false,
            presence: Presence::Always,
        }
    }

    fn find<'r>(&'r self, name: &'r str) -> impl Iterator<Item = (&'r Range, &'r Attribute)> {
        self.columns.iter().filter(move |(own, _)| own == name).map(move |(_, column)| (self, column))
    }
}

fn is_system_column(name: &str) -> bool {
    matches!(name, "tableoid" | "xmin" | "xmax" | "cmin" | "cmax" | "ctid")
}

/// The columns that need no qualifier, in the order of `*`.
pub fn visible_columns(ranges: &[Range]) -> impl Iterator<Item = &(String, Attribute)> + Clone {
    ranges.iter().filter(|range| !range.qualified_only).flat_map(|range| &range.columns)
}

/// Where an expression stands, which decides what it may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clause {
    /// The select list, DISTINCT ON and ORDER BY.
    Select,
    Having,
    GroupBy,
    AggregateArgument,
    WindowArgument,
    /// The arguments of a function in FROM.
    FromFunction,
    /// Named as errors name it. Allows no aggregate, window or set-returning call.
    Plain(&'static str),
}

impl Clause {
    pub fn name(self) -> &'static str {
        match self {
            Clause::Select => "the select list",
            Clause::Having => "HAVING",
            Clause::GroupBy => "GROUP BY",
            Clause::AggregateArgument => "aggregate function calls",
            Clause::WindowArgument => "window function calls",
            Clause::FromFunction => "functions in FROM",
            Clause::Plain(name) => name,
        }
    }

    /// Whether it is computed after grouping.
    pub fn follows_grouping(self) -> bool {
        matches!(self, Clause::Select | Clause::Having | Clause::WindowArgument)
    }
}

/// An open query block.
pub struct Level<'a> {
    pub ranges: Vec<Range>,
    /// Items of the same FROM that may not be referred to from here.
    pub hidden: Vec<Range>,
    /// The columns that FROM gives.
    pub inputs: AttributeSet,
    pub clause: Clause,
    /// For the clauses that follow grouping. The outermost block keeps scales, since its values are only printed.
    pub scales: Scales,
    pub windows: &'a [ast::NamedWindow],
    pub aggregates: Vec<(Attribute, AggregateCall)>,
    /// The calls of `grouping()`, with their arguments and positions.
    pub groupings: Vec<(Attribute, Vec<Expr>, Option<usize>)>,
    /// How and where each column was first named after grouping, for the error if it isn't a key.
    pub mentions: HashMap<Attribute, (String, Option<usize>)>,
    /// The terms as written of each AND or OR that has absorbed another, which may be a grouping key.
    pub written_terms: HashMap<Expr, Vec<Expr>>,
    /// Subqueries and window or set-returning calls, so that one written twice is one expression.
    pub repeatable: Vec<(&'a ast::Expr, Expr, Derivation)>,
    /// Those that the select list has set so far, each absent if its name is computed.
    pub changed_settings: Vec<Option<String>>,
    /// Within QUALIFY, the result columns.
    pub aliases: Vec<(String, Expr)>,
    /// A bare `asof` before a join is the keyword, since the block has failed with it for an alias.
    pub reads_asof: bool,
    pub has_grouping_sets: bool,
    /// The arguments before WITHIN GROUP, which must have one value in each group.
    pub direct_arguments: Vec<Expr>,
    /// Within ORDER BY or DISTINCT ON, which may repeat a volatile aggregate of the select list.
    pub repeats_items: bool,
}

impl<'a> Analyzer<'a> {
    pub fn level(&mut self) -> &mut Level<'a> {
        self.levels.last_mut().expect("an expression is bound within a block")
    }

    pub fn in_block<T>(&mut self, scales: Scales, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.blocks += 1;
        self.levels.push(Level {
            ranges: Vec::new(),
            hidden: Vec::new(),
            inputs: AttributeSet::new(),
            clause: Clause::Plain("FROM"),
            scales,
            windows: &[],
            has_grouping_sets: false,
            direct_arguments: Vec::new(),
            repeats_items: false,
            aggregates: Vec::new(),
            groupings: Vec::new(),
            mentions: HashMap::default(),
            written_terms: HashMap::default(),
            repeatable: Vec::new(),
            changed_settings: Vec::new(),
            aliases: Vec::new(),
            reads_asof: false,
        });
        let result = self.collating_apart(body);
        self.levels.pop();
        result
    }

    pub fn in_clause<T>(&mut self, clause: Clause, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.level().clause, clause);
        let result = body(self);
        self.level().clause = outer;
        result
    }

    /// Runs `body` with the first `count` items of this block's FROM out of reach.
    pub fn hiding<T>(&mut self, count: usize, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let level = self.level();
        let mark = level.hidden.len();
        level.hidden.extend(level.ranges.drain(..count));
        let result = body(self);
        let level = self.level();
        level.ranges.splice(..0, level.hidden.drain(mark..));
        result
    }

    /// What becomes of decimals of different scales here.
    pub fn scales(&mut self) -> Scales {
        let (inner, level) = (self.inner_scales, self.level());
        if level.clause.follows_grouping() || level.clause == Clause::GroupBy { level.scales } else { inner }
    }

    /// `column`, `table.column` or `schema.table.column`, perhaps after the database's name.
    pub fn column(&mut self, parts: &[Ident]) -> Result<Expr> {
        let at = Some(parts[0].span.start);
        let (name, qualifier) = (&parts[parts.len() - 1].value, &parts[..parts.len() - 1]);
        let single = |found: &mut dyn Iterator<Item = (&Range, &Attribute)>| match (found.next(), found.next()) {
            (Some(_), Some(_)) => Err(error!(AMBIGUOUS_COLUMN, "column reference \"{name}\" is ambiguous").at(at)),
            (only, _) => Ok(only.map(|(range, column)| (range.name.clone(), column.clone()))),
        };
        let quoted = parts[parts.len() - 1].is_quoted;
        if !qualifier.is_empty() {
            let (depth, range) = self.range(qualifier)?;
            let found = single(&mut range.find(self.spelling(name, quoted, range.columns.iter())))?;
            return match found {
                Some((table, column)) => self.mention(depth, table.as_deref(), name, &column, at),
                None if is_system_column(name) && range.oid.is_some() => self.system_column(range.clone(), name).at(at),
                None => {
                    Err(self.missing_column(&format!("{}.{name}", qualifier[qualifier.len() - 1].value), name).at(at))
                }
            };
        }
        for depth in (0..self.levels.len()).rev() {
            let ranges = self.levels[depth].ranges.iter().filter(|range| !range.qualified_only);
            let spelled = self.spelling(name, quoted, visible_columns(&self.levels[depth].ranges));
            let found = single(&mut ranges.flat_map(|range| range.find(spelled)))?;
            if let Some((table, column)) = found {
                return self.mention(depth, table.as_deref(), name, &column, at);
            } else if let Some((_, item)) = self.levels[depth].aliases.iter().find(|(alias, _)| alias == name) {
                return Ok(item.clone());
            }
        }
        if let [only @ Range { oid: Some(_), .. }] = &self.level().ranges[..]
            && is_system_column(name)
        {
            let only = only.clone();
            return self.system_column(only, name).at(at);
        }
        match self.range(parts) {
            Ok((_, range)) if range.is_scalar => Ok(self.expand(parts)?.remove(0).1),
            Ok(_) => self.whole_row(parts),
            Err(_) => Err(self.missing_column(&format!("\"{name}\""), name).at(at)),
        }
    }

    fn mention(
        &mut self,
        depth: usize,
        table: Option<&str>,
        name: &str,
        column: &Attribute,
        at: Option<usize>,
    ) -> Result<Expr> {
        self.check_granted(column)?;
        let level = &mut self.levels[depth];
        if level.clause.follows_grouping() {
            let written = || table.map_or_else(|| name.to_owned(), |table| format!("{table}.{name}"));
            level.mentions.entry(column.clone()).or_insert_with(|| (written(), at));
        }
        Ok(column.into())
    }

    /// The item of FROM that a qualifier names, and the depth of its block.
    fn range(&self, qualifier: &[Ident]) -> Result<(usize, &Range)> {
        let at = qualifier[0].span.start;
        let (schema, name) = self.split_name(qualifier).at(at)?;
        let matches = |range: &&Range| {
            range.name.as_deref() == Some(name) && schema.is_none_or(|schema| range.schema.as_deref() == Some(schema))
        };
        for (depth, level) in self.levels.iter().enumerate().rev() {
            match level.ranges.iter().filter(matches).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return Ok((depth, only)),
                _ => return Err(error!(AMBIGUOUS_ALIAS, "table reference \"{name}\" is ambiguous").at(at)),
            }
        }
        if self.levels.iter().flat_map(|level| &level.hidden).any(|range| matches(&range)) {
            let detail = format!(
                "There is an entry for table \"{name}\", but it cannot be referenced from this part of the query."
            );
            return Err(error!(UNDEFINED_TABLE, "invalid reference to FROM-clause entry for table \"{name}\"")
                .with_detail(detail)
                .at(at));
        }
        let error = error!(UNDEFINED_TABLE, "missing FROM-clause entry for table \"{name}\"").at(at);
        let known = self.levels.iter().flat_map(|level| &level.ranges).filter_map(|range| range.name.as_deref());
        Err(match nearest(name, known.map(|known| (known, known))) {
            Some(known) => error.with_hint(format!("Perhaps you meant to reference the table alias \"{known}\".")),
            None => error,
        })
    }

    /// The schema, if there is one, and the last part of a dotted name.
    pub fn split_name<'n>(&self, parts: &'n [Ident]) -> Result<(Option<&'n str>, &'n str)> {
        let dotted = || parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
        match parts {
            [name] => Ok((None, &name.value)),
            [database, _, _] if database.value != *self.env.database => {
                bail!(FEATURE_NOT_SUPPORTED, "cross-database references are not implemented: {}", dotted())
            }
            [schema, name] | [_, schema, name] => Ok((Some(&schema.value), &name.value)),
            _ => bail!(SYNTAX_ERROR, "improper qualified name (too many dotted names): {}", dotted()),
        }
    }

    fn missing_column(&self, written: &str, name: &str) -> Error {
        let error = error!(UNDEFINED_COLUMN, "column {written} does not exist");
        let ranges = self.levels.iter().rev().flat_map(|level| &level.ranges);
        let columns = ranges.flat_map(|range| {
            let granted = range.columns.iter().filter(|(_, column)| !self.forbidden.contains_key(column));
            granted.map(move |(own, _)| (own.as_str(), (&range.name, own)))
        });
        match nearest(name, columns) {
            Some((Some(table), column)) => {
                error.with_hint(format!("Perhaps you meant to reference the column \"{table}.{column}\"."))
            }
            Some((None, column)) => error.with_hint(format!("Perhaps you meant to reference the column \"{column}\".")),
            None => error,
        }
    }

    /// `table.*`; or, without a qualifier, `*`.
    pub fn expand(&mut self, qualifier: &[Ident]) -> Result<Vec<(String, Expr)>> {
        self.expand_but(qualifier, &AttributeSet::new())
    }

    /// The items of FROM that a wildcard stands for, and the depth of their block.
    pub fn ranges_of(&mut self, qualifier: &[Ident]) -> Result<(usize, Vec<Range>)> {
        if !qualifier.is_empty() {
            return self.range(qualifier).map(|(depth, range)| (depth, vec![range.clone()]));
        }
        let visible = self.level().ranges.iter().filter(|range| !range.qualified_only).cloned().collect();
        Ok((self.levels.len() - 1, visible))
    }

    pub fn expand_but(&mut self, qualifier: &[Ident], omitted: &AttributeSet) -> Result<Vec<(String, Expr)>> {
        let at = qualifier.first().map(|first| first.span.start);
        let (depth, ranges) = self.ranges_of(qualifier)?;
        let columns =
            ranges.iter().flat_map(|range| range.columns.iter().map(move |column| (range.name.as_deref(), column)));
        columns
            .filter(|(_, (_, column))| !omitted.contains(column))
            .map(|(table, (name, column))| Ok((name.clone(), self.mention(depth, table, name, column, at)?)))
            .collect()
    }

    pub fn whole_row(&mut self, qualifier: &[Ident]) -> Result<Expr> {
        let mut fields = self.expand(qualifier)?;
        self.report_fields(&fields)?;
        // The row of a table has that table's type, whatever its columns are called here.
        if self.range(qualifier)?.1.oid.is_some() {
            for (name, value) in &mut fields {
                value.as_attribute().iter().for_each(|column| column.name().clone_into(name));
            }
        }
        let row = record_constructor(fields, self.env)?;
        Ok(self.if_present(self.range(qualifier)?.1.presence.clone(), row))
    }

    /// `row` as its fields are looked up. If it is `written` as a whole row, they have the names that FROM gives.
    pub fn with_aliases(&mut self, written: &ast::Expr, row: Expr) -> Result<Expr> {
        let (ast::ExprKind::Column(name) | ast::ExprKind::Wildcard(name)) = written.get() else { return Ok(row) };
        let is_whole = row.as_attribute().is_none() && !row.ty().fields().is_empty();
        let Some((_, range)) = is_whole.then(|| self.range(name).ok()).flatten() else { return Ok(row) };
        let names = Vec::from_iter(range.columns.iter().map(|(name, _)| name.clone()));
        if names.len() != row.ty().fields().len() || names.iter().eq(row.ty().fields().iter().map(|it| &it.name)) {
            return Ok(row);
        }
        let values = self.fields_of(&row)?.into_iter().map(|(_, value)| value);
        record_constructor(names.into_iter().zip(values).collect(), self.env)
    }

    /// Veer has `tableoid`, and `xmin` in the catalog.
    fn system_column(&mut self, range: Range, name: &str) -> Result<Expr> {
        /// PostgreSQL's own relations have lower OIDs.
        const FIRST_USER_OID: u32 = 16384;
        let value = match name {
            "tableoid" => range.oid,
            // The catalog is made anew for each transaction, so a tool that asks what has changed must find all of it.
            "xmin" if range.oid.is_some_and(|oid| oid < FIRST_USER_OID) => Some(self.env.timed().transaction_id()),
            _ => return Err(Error::unsupported(format_args!("the system column {name}"))),
        };
        Ok(self.if_present(range.presence, Expr::literal(value.map_or(Value::Null, Value::int), SqlType::Oid)))
    }

    /// NULL where an outer join has found no row.
    fn if_present(&mut self, presence: Presence, row: Expr) -> Expr {
        match presence {
            Presence::Always => {}
            Presence::Unmarked => self.lacks_presence = true,
            Presence::Marked(mark) => {
                return Expr::case([(Expr::from(&mark).null_test(), Expr::null(row.ty().clone()))], row);
            }
        }
        row
    }

    pub fn fields_of(&mut self, record: &Expr) -> Result<Vec<(String, Expr)>> {
        let record = self.once(record.clone());
        let fields = record.ty().fields().iter().enumerate();
        fields.map(|(index, field)| Ok((field.name.clone(), record_field(record.clone(), index, self.env)?))).collect()
    }
}
