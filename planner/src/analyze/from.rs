//! The items of FROM: tables, subqueries and functions.

use veer_expr::functions::Kind;
use veer_expr::{Attribute, Derivation, Error, Expr, Field, Result, SqlType, bail, error};

use super::calls::{Call, kind_of};
use super::files::reads_files;
use super::json_records::populates_records;
use super::names::nearest;
use super::query::named_columns;
use super::scope::{Clause, Range, visible_columns};
use super::{Analyzer, At, output};
use crate::parse::ast::{self, Alias, Argument, FromItem, Name, Source, Version};
use crate::plan::{JoinKind, Node, ProjectSet, SetCall};
use crate::{Mention, Plan};

impl<'a> Analyzer<'a> {
    /// Plans FROM, and leaves its items in this block's scope.
    pub fn plan_from(&mut self, items: &'a [FromItem]) -> Result<Plan> {
        let mut joined: Option<Plan> = None;
        for item in items {
            let next = self.table_reference(item)?;
            joined = Some(joined.map_or(next.clone(), |left| left.join(JoinKind::Inner, &next, Expr::boolean(true))));
        }
        check_names(&self.level().ranges)?;
        Ok(joined.unwrap_or_else(Plan::one_row))
    }

    pub fn table_reference(&mut self, item: &'a FromItem) -> Result<Plan> {
        self.aliased_source(item, item.alias.as_ref())
    }

    pub fn aliased_source(&mut self, item: &'a FromItem, alias: Option<&Alias>) -> Result<Plan> {
        let before = self.level().ranges.len();
        let (plan, range) = match &item.source {
            Source::Table { name, version, sample } => {
                let (plan, range) = self.table(name, version.as_ref(), alias, sample.is_some()).at(name.position())?;
                (self.sampled(plan, sample.as_ref()).at(name.position())?, range)
            }
            Source::Functions { calls, with_ordinality } => match &calls[..] {
                [only] if reads_files(only) => {
                    self.read_files(only, *with_ordinality, alias).at(only.name.position())?
                }
                [only]
                    if let Some(rows) =
                        self.inlined_rows(only, *with_ordinality, alias).at(only.name.position())? =>
                {
                    rows
                }
                _ => self.in_clause(Clause::FromFunction, |this| this.functions(calls, *with_ordinality, alias))?,
            },
            Source::Pivot(pivot) => self.reshaped(before, |this| this.pivot(pivot)).at(item.span.start)?,
            Source::Unpivot(unpivot) => self.reshaped(before, |this| this.unpivot(unpivot)).at(item.span.start)?,
            Source::Subquery { lateral, query } => {
                let plan = self.hiding(if *lateral { 0 } else { before }, |this| this.inner_query(query))?;
                (plan.clone(), Range::new(None, named_columns(&plan)))
            }
            Source::JsonTable(table) => {
                let plan = self.json_table(table).at(item.span.start)?;
                (plan.clone(), Range::new(None, named_columns(&plan)))
            }
            Source::Joined { first, joins } => {
                let plan = self.descend(|this| this.joined_tables(first, joins))?;
                if alias.is_none() {
                    return Ok(plan);
                }
                let inner = self.level().ranges.split_off(before);
                check_names(&inner)?;
                (plan, Range::new(None, visible_columns(&inner).cloned().collect()))
            }
        };
        let range = aliased(range, alias)?;
        self.note_structures(plan.columns(), &plan);
        self.level().inputs.extend(plan.columns().iter().cloned());
        self.level().ranges.push(range);
        Ok(plan)
    }

    /// Runs `reshape` as a subquery, which cannot see the `earlier` items.
    fn reshaped(&mut self, earlier: usize, reshape: impl FnOnce(&mut Self) -> Result<Plan>) -> Result<(Plan, Range)> {
        let plan = self.hiding(earlier, |this| this.descend(|this| this.in_block(this.inner_scales, reshape)))?;
        Ok((plan.clone(), Range::new(None, named_columns(&plan))))
    }

    fn table(
        &mut self,
        written: &Name,
        version: Option<&'a Version>,
        alias: Option<&Alias>,
        is_sampled: bool,
    ) -> Result<(Plan, Range)> {
        let (schema, name) = self.split_name(written)?;
        if schema.is_none()
            && let Some(plan) = self.read_cte(name)?
        {
            if version.is_some() {
                return Err(Error::unsupported(format!("AS OF on the WITH query \"{name}\"")));
            }
            return Ok((plan.clone(), Range::new(Some(name.to_owned()), named_columns(&plan))));
        }
        let Some(found) = self.stored_relation(schema, name, written.last().is_quoted)? else {
            let error = error!(
                UNDEFINED_TABLE,
                "relation \"{}{name}\" does not exist",
                schema.map_or_else(String::new, |it| format!("{it}."))
            );
            let tables = self.catalog.suggestions(schema)?;
            let known = tables.iter().map(String::as_str).chain(self.cte_names());
            return Err(match nearest(name, known.map(|known| (known, known))) {
                Some(known) => error.with_hint(format!("Perhaps you meant to reference the table \"{known}\".")),
                None if [".csv", ".json", ".parquet"].iter().any(|suffix| format!(".{name}").ends_with(suffix)) => {
                    error.with_hint("A file is named in single quotes, as in FROM 'orders.csv'.")
                }
                None => error,
            });
        };
        if found.schema == "pg_catalog" && found.name == "pg_settings" {
            self.note_settings_call("current_setting", &[])?;
        }
        let earlier = version.map(|version| self.at_version(&found, version)).transpose()?;
        let plan =
            self.read_relation(earlier.as_ref().unwrap_or(&found), alias.map_or(name, |alias| &alias.name.value))?;
        let kept = plan.columns().iter().filter(|column| self.lost.iter().all(|(lost, _)| lost != *column));
        let is_replaceable = self.outgrown.contains(&found.oid) && version.is_none() && !is_sampled;
        self.mentions.push(Mention {
            is_qualifier: alias.is_none() && version.is_none(),
            known_columns: is_replaceable.then(|| kept.map(|column| column.name().to_owned()).collect()),
            ..Mention::new(written.span(), &found.schema, &found.name)
        });
        let schema = Some(found.schema);
        Ok((
            plan.clone(),
            Range { schema, oid: Some(found.oid), ..Range::new(Some(name.to_owned()), named_columns(&plan)) },
        ))
    }

    /// Runs functions in step. They may read the items before them.
    fn functions(
        &mut self,
        calls: &'a [ast::Call],
        with_ordinality: bool,
        alias: Option<&Alias>,
    ) -> Result<(Plan, Range)> {
        let (mut sets, mut args_read) = (Vec::new(), Vec::new());
        let first_name = Some(calls[0].name.last().value.clone());
        let mut defined = Vec::new();
        for (column, ty) in alias.iter().flat_map(|alias| &alias.columns) {
            if let Some(ty) = ty {
                defined.push(Field { name: column.value.clone(), ty: self.column_type(ty).at(column.span.start)? });
            }
        }
        let has_definitions = !defined.is_empty();
        for written in calls {
            let at = written.name.position();
            let call = self.written_call(written)?;
            let defined = std::mem::take(&mut defined);
            let (calls, _) = self.collating(|this| this.calls_in_from(&call, call.args, defined)).at(at)?;
            call.refuse_aggregate_syntax().at(at)?;
            args_read.extend(calls.iter().flat_map(|call| call.args.clone()));
            sets.extend(calls);
        }
        let input = self.attach(Plan::one_row(), &args_read)?;
        let ordinality = with_ordinality.then(|| Attribute::new("ordinality", SqlType::Int8));
        let results: Vec<Attribute> = sets.iter().flat_map(|call| call.columns.clone()).collect();
        let is_scalar = matches!(&results[..], [only] if only.ty().fields().is_empty());
        let is_scalar = is_scalar && !has_definitions;
        let named_after_itself = is_scalar && Some(results[0].name()) == first_name.as_deref();

        let mut outputs = Vec::new();
        let values = sets.iter().map(|call| self.set_values(call)).collect::<Result<Vec<_>>>()?.concat();
        let values = values.into_iter().chain(ordinality.iter().map(Expr::from));
        for (column, value) in results.iter().chain(&ordinality).zip(values) {
            match column.ty() {
                SqlType::Record(_) => {
                    outputs.extend(self.fields_of(&value)?.into_iter().map(|(name, field)| {
                        (Attribute::collated(name, field.ty().clone(), column.collation()), field)
                    }))
                }
                _ => outputs.push(output(column.name(), value)),
            }
        }
        let plan = Plan::new(Node::ProjectSet(ProjectSet { calls: sets, ordinality, input })).project(outputs);
        let mut range =
            Range { is_scalar: is_scalar && !with_ordinality, ..Range::new(first_name, named_columns(&plan)) };
        if let Some(alias) = alias.filter(|_| named_after_itself) {
            range.columns[0].0 = alias.name.value.clone();
        }
        Ok((plan, range))
    }

    /// Only `unnest` of several arrays gives more than one.
    fn calls_in_from(&mut self, call: &Call<'a>, args: &'a [Argument], defined: Vec<Field>) -> Result<Vec<SetCall>> {
        let function = call.name;
        let is_unnest = function == "unnest" && defined.is_empty();
        if is_unnest && args.len() > 1 {
            let mut calls = Vec::new();
            for arg in args.chunks(1) {
                calls.extend(self.collating(|this| this.calls_in_from(call, arg, Vec::new()))?.0);
            }
            return Ok(calls);
        }
        if !defined.is_empty() && populates_records(function) {
            let args = self.defined_record_arguments(args, defined)?;
            if kind_of(function) == Some(Kind::SetReturning) {
                return Ok(vec![self.set_call(function, args)?]);
            }
            return Ok(vec![single_row(function, self.function(function, args)?, Derivation::None)]);
        }
        let args = self.bound_arguments(args)?;
        if let Some(value) = self.inlined_value(call, &args)? {
            return Ok(vec![single_row(function, value, Derivation::None)]);
        }
        let args = args.arranged(function)?;
        if self.holds_set_call(&args) {
            bail!(FEATURE_NOT_SUPPORTED, "set-returning functions must appear at top level of FROM");
        }
        if !defined.is_empty() || kind_of(function) == Some(Kind::SetReturning) {
            return Ok(vec![self.defined_set_call(function, args, defined)?]);
        }
        let value = self.scalar_call(function, args)?;
        Ok(vec![single_row(function, value, self.operands_collation.unwrap_or_default())])
    }
}

/// A scalar function in FROM gives one row.
fn single_row(name: &str, value: Expr, collation: Derivation) -> SetCall {
    let function = veer_expr::functions::single_row(name, value.ty().clone());
    SetCall {
        function,
        columns: vec![Attribute::collated(name, value.ty().clone(), collation)],
        args: vec![value],
        is_covered: false,
    }
}

fn aliased(mut range: Range, alias: Option<&Alias>) -> Result<Range> {
    let Some(Alias { name, columns, .. }) = alias else { return Ok(range) };

    if columns.len() > range.columns.len() {
        let problem = format!("has {} columns available but {} columns specified", range.columns.len(), columns.len());
        return Err(error!(INVALID_COLUMN_REFERENCE, "table \"{}\" {problem}", name.value).at(name.span.start));
    }
    for ((own, _), (alias, _)) in range.columns.iter_mut().zip(columns) {
        own.clone_from(&alias.value);
    }
    Ok(Range { name: Some(name.value.clone()), schema: None, ..range })
}

/// Only tables of different schemas may share a name.
pub fn check_names(ranges: &[Range]) -> Result<()> {
    let mut seen = foldhash::HashMap::default();
    for range in ranges {
        if let Some(name) = &range.name
            && let Some(other) = seen.insert(name, &range.schema)
            && (other.is_none() || range.schema.is_none() || *other == range.schema)
        {
            bail!(DUPLICATE_ALIAS, "table name \"{name}\" specified more than once");
        }
    }
    Ok(())
}
