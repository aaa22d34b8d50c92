//! INSERT, UPDATE and DELETE, as queries that say what becomes of each row.
//!
//! Such a query gives the table's columns as they will be, then the two [`CHANGE_COLUMNS`], then those of RETURNING.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use veer_expr::{Attribute, ColumnShape, Error, Expr, Result, SqlType, TableShape, bail, error};

use super::collation::collated_scan;
use super::from::check_names;
use super::scope::{Clause, Presence, Range};
use super::{Analyzer, At, output};
use crate::parse::ast::{self, Assignment, Change, ChangeKind, ExprKind, FromItem, Ident};
use crate::plan::{JoinKind, pass_through};
use crate::{Plan, Table};

/// The position of the row that goes, and `true` if a row comes. Each is else NULL. A join may give a position more than once.
pub const CHANGE_COLUMNS: usize = 2;

/// Takes a privilege, and the column that it is needed on. No column means any.
pub type PrivilegeCheck = Box<dyn Fn(&str, Option<&str>) -> Result<()> + Send + Sync>;

/// The table that a statement changes.
pub struct Target {
    pub schema: String,
    pub name: String,
    pub table: Arc<dyn Table>,
    pub shape: Arc<TableShape>,
    /// The last number that each serial column has given.
    pub serials: BTreeMap<String, Arc<AtomicI64>>,
    pub check: PrivilegeCheck,
    /// Those of COPY.
    pub given_rows: Option<Arc<dyn Table>>,
}

/// What becomes of each row of `plan`.
pub struct Outcome {
    pub plan: Plan,
    pub values: Vec<Expr>,
    pub position: Expr,
    pub has_row: Expr,
}

/// The target's rows as they are.
pub struct OldRows {
    pub plan: Plan,
    pub values: Vec<Expr>,
    pub position: Expr,
}

pub fn nulls(shape: &TableShape) -> Vec<Expr> {
    shape.columns.iter().map(|column| Expr::null(column.ty.clone())).collect()
}

impl<'a> Analyzer<'a> {
    pub fn changed_table(&self) -> Result<&'a Target> {
        self.target.ok_or_else(|| Error::internal("a change has no table"))
    }

    pub fn change(&mut self, change: &'a Change) -> Result<Plan> {
        self.split_name(&change.table)?;
        let (target, alias) = (self.changed_table()?, change.alias.as_ref());
        let outcome = match &change.kind {
            ChangeKind::Insert { columns, rows } => self.insertion(columns, rows.as_ref(), alias)?,
            ChangeKind::Update { assignments, from, condition } => {
                let OldRows { plan, values, position } = self.chosen_rows(alias, from, condition.as_ref())?;
                Outcome { plan, values: self.updated(values, assignments)?, position, has_row: Expr::boolean(true) }
            }
            ChangeKind::Delete { using, condition } => {
                (target.check)("delete", None)?;
                let OldRows { plan, position, .. } = self.chosen_rows(alias, using, condition.as_ref())?;
                Outcome { plan, values: nulls(&target.shape), position, has_row: Expr::null(SqlType::Bool) }
            }
            ChangeKind::Merge { source, condition, clauses } => self.merge(alias, source, condition, clauses)?,
        };
        let Outcome { plan, values, position, has_row } = outcome;
        let row =
            target.shape.columns.iter().zip(values).map(|(column, value)| {
                (Attribute::collated(&column.name, value.ty().clone(), column.derivation()), value)
            });
        let outputs: Vec<_> = row.chain([output("position", position), output("has_row", has_row)]).collect();
        let columns: Vec<_> = outputs.iter().map(|(column, _)| column.clone()).collect();
        let plan = self.attach(plan, outputs.iter().map(|(_, expr)| expr))?.extend(outputs);
        let returned = self.returned(change, &columns)?;
        let plan = self.attach(plan, returned.iter().map(|(_, expr)| expr))?;
        let returned = returned.into_iter().map(|(name, expr)| output(&name, expr));
        Ok(plan
            .project(columns.iter().map(pass_through).chain(returned).collect())
            .clustered(&target.shape.partition_columns))
    }

    /// The target as an item of FROM, with these columns.
    fn target_range(&mut self, alias: Option<&Ident>, columns: &[Attribute]) -> Result<Range> {
        let target = self.changed_table()?;
        let named: Vec<_> =
            target.shape.columns.iter().map(|it| it.name.clone()).zip(columns.iter().cloned()).collect();
        for (name, column) in &named {
            self.forbidden.extend((target.check)("select", Some(name)).err().map(|denied| (column.clone(), denied)));
            self.capitalized.extend(name.bytes().any(|it| it.is_ascii_uppercase()).then(|| name.clone()));
        }
        self.level().inputs.extend(columns.iter().cloned());
        let name = alias.map_or(&target.name, |alias| &alias.value).clone();
        Ok(Range { schema: alias.is_none().then(|| target.schema.clone()), ..Range::new(Some(name), named) })
    }

    /// Makes the target the block's first item of FROM.
    pub fn old_rows(&mut self, alias: Option<&Ident>) -> Result<OldRows> {
        let target = self.changed_table()?;
        let name = alias.map_or(&target.name, |alias| &alias.value);
        let plan = collated_scan(&target.table.clone().numbered(), name, Some(&target.shape));
        let (position, columns) = plan.columns().split_last().expect("it is numbered");
        let range = self.target_range(alias, columns)?;
        self.note_structures(columns, &plan);
        self.level().ranges.push(range);
        let values =
            columns.iter().zip(&target.shape.columns).map(|(old, column)| self.stored_as(old.into(), Some(column)));
        Ok(OldRows { values: values.collect::<Result<_>>()?, position: position.into(), plan: plan.clone() })
    }

    /// The items of FROM cannot read the target.
    pub fn beside_target(&mut self, from: &'a [FromItem]) -> Result<Plan> {
        let plan = self.hiding(1, |this| this.plan_from(from))?;
        check_names(&self.level().ranges).map(|()| plan)
    }

    fn chosen_rows(
        &mut self,
        alias: Option<&Ident>,
        from: &'a [FromItem],
        condition: Option<&'a ast::Expr>,
    ) -> Result<OldRows> {
        let mut rows = self.old_rows(alias)?;
        if !from.is_empty() {
            rows.plan = rows.plan.join(JoinKind::Inner, &self.beside_target(from)?, Expr::boolean(true));
        }
        if let Some(condition) = condition {
            let condition = self.in_clause(Clause::Plain("WHERE"), |this| this.condition(condition, "WHERE"))?;
            rows.plan = self.filter(rows.plan, condition)?;
        }
        Ok(rows)
    }

    pub fn updated(&mut self, mut row: Vec<Expr>, assignments: &'a [Assignment]) -> Result<Vec<Expr>> {
        let (Target { name: table, shape, check, .. }, mut assigned) = (self.changed_table()?, Vec::new());
        self.level().clause = Clause::Plain("UPDATE");
        for Assignment { columns, value } in assignments {
            let mut several = match value.get() {
                ExprKind::Subquery(query) if columns.len() > 1 => self.row_subquery(query, columns.len())?.into_iter(),
                _ => Vec::new().into_iter(),
            };
            for name in columns {
                let position = shape.position(&name.value, table).at(name.span.start)?;
                let column = &shape.columns[position];
                if assigned.contains(&position) {
                    bail!(SYNTAX_ERROR, "multiple assignments to same column \"{}\"", column.name);
                }
                assigned.push(position);
                check("update", Some(&column.name))?;
                row[position] = match several.next().map(|(value, _)| value) {
                    Some(value) => self.stored_as(value, Some(column))?,
                    None => self.stored_value(value, Some(column))?,
                };
            }
        }
        Ok(row)
    }

    /// No `names` mean all.
    pub fn inserted_columns(&self, names: &[Ident]) -> Result<Vec<ColumnShape>> {
        let Target { name: table, shape, .. } = self.changed_table()?;
        let positions = shape.positions(names.iter().map(|name| &name.value), table)?;
        Ok(if names.is_empty() {
            shape.columns.clone()
        } else {
            positions.iter().map(|&it| shape.columns[it].clone()).collect()
        })
    }

    /// A whole row, with the values that are `given` for the first of the columns that `names` stand for.
    pub fn inserted(&self, names: &[Ident], given: Vec<Expr>) -> Result<Vec<Expr>> {
        let (Target { shape, check, .. }, columns) = (self.changed_table()?, self.inserted_columns(names)?);
        if let Some(unfilled) = names.get(given.len()) {
            return Err(error!(SYNTAX_ERROR, "INSERT has more target columns than expressions").at(unfilled.span.start));
        }
        check("insert", None)?;
        let given: BTreeMap<_, _> = columns.iter().map(|column| &column.name).zip(given).collect();
        let value = |column: &ColumnShape| match given.get(&column.name) {
            Some(value) => check("insert", Some(&column.name)).map(|()| value.clone()),
            None => self.default_of(column),
        };
        shape.columns.iter().map(value).collect()
    }

    fn insertion(&mut self, names: &[Ident], rows: Option<&'a ast::Query>, alias: Option<&Ident>) -> Result<Outcome> {
        let target = self.changed_table()?;
        let plan = match (rows, &target.given_rows) {
            (Some(rows), _) => self.rows_for(rows, &self.inserted_columns(names)?)?,
            (None, Some(given)) => self.stored_columns(&Plan::scan(given, "stdin"), &self.inserted_columns(names)?)?,
            (None, None) => Plan::one_row(),
        };
        let values = self.inserted(names, plan.columns().iter().map(Expr::from).collect())?;
        let old: Vec<_> = nulls(&target.shape).into_iter().map(|null| output("old", null)).collect();
        let range = self.target_range(alias, &Vec::from_iter(old.iter().map(|(column, _)| column.clone())))?;
        self.level().ranges.push(range);
        Ok(Outcome {
            plan: plan.extend(old),
            values,
            position: Expr::null(SqlType::Int8),
            has_row: Expr::boolean(true),
        })
    }

    /// The items of RETURNING. `columns` are those that precede them.
    fn returned(&mut self, change: &'a Change, columns: &[Attribute]) -> Result<Vec<(String, Expr)>> {
        let [row @ .., position, has_row] = columns else { unreachable!("a change has two columns of its own") };
        let (old, new) = (self.level().ranges[0].clone(), self.target_range(change.alias.as_ref(), row)?);
        let level = self.level();
        level.clause = Clause::Plain("RETURNING");
        if !matches!(change.kind, ChangeKind::Delete { .. }) {
            level.ranges[0] = new.clone();
        }
        for (name, range, mark) in [("old", old, position), ("new", new, has_row)] {
            if level.ranges.iter().all(|range| range.name.as_deref() != Some(name)) {
                let (range, presence) =
                    (Range::new(Some(name.to_owned()), range.columns), Presence::Marked(mark.clone()));
                level.ranges.push(Range { qualified_only: true, presence, ..range });
            }
        }
        let mut returned = Vec::new();
        for item in &change.returning {
            for (name, expr) in self.select_item(item, true)? {
                returned.push((name, self.typed(expr)?));
            }
        }
        Ok(returned)
    }
}
