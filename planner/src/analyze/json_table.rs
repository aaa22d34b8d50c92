//! JSON_TABLE, which has a row for each item of its path. Each level is a set-returning call on the rows of the level
//! above, so
//!
//! ```sql
//! JSON_TABLE(doc, '$[*]' COLUMNS (a int, NESTED '$.b[*]' COLUMNS (b int), NESTED '$.c[*]' COLUMNS (n FOR ORDINALITY)))
//! ```
//!
//! is planned as
//!
//! ```sql
//! SELECT JSON_VALUE(top.item, '$.a' RETURNING int), JSON_VALUE(nested.b, '$.b' RETURNING int), nested.c_number
//! FROM json_table(doc, '$[*]') AS top (item, number),
//!      json_table(top.item, '$.b[*]', '$.c[*]') AS nested (b, b_number, c, c_number)
//! ```
//!
//! A nested call gives a row of NULLs in place of none, as an outer join would.

use veer_expr::functions::json_table_rows;
use veer_expr::{Attribute, Expr, Result, SqlType};

use super::scope::Clause;
use super::{Analyzer, At, output};
use crate::Plan;
use crate::parse::ast::{JsonColumn, JsonRows, JsonTable};
use crate::plan::{Node, Output, ProjectSet, SetCall};

/// A JSON_TABLE that is being planned.
struct Levels {
    variables: Vec<Expr>,
    is_silent: bool,
    /// From the top down.
    calls: Vec<SetCall>,
    outputs: Vec<Output>,
}

impl<'a> Analyzer<'a> {
    pub fn json_table(&mut self, table: &'a JsonTable) -> Result<Plan> {
        self.in_clause(Clause::Plain("JSON_TABLE"), |this| {
            let document = this.cast_operand(&table.document, &SqlType::Jsonb)?;
            let variables = this.json_variables(&table.variables)?;
            let mut levels =
                Levels { variables, is_silent: !table.raises_errors, calls: Vec::new(), outputs: Vec::new() };
            let top = this.json_paths(document, &[&table.rows], &mut levels)?;
            this.json_columns(&table.rows, &top, &mut levels)?;
            let mut plan = Plan::one_row();
            for call in levels.calls {
                let input = this.attach(plan, &call.args)?;
                plan = Plan::new(Node::ProjectSet(ProjectSet { calls: vec![call], ordinality: None, input }));
            }
            Ok(this.attach(plan, levels.outputs.iter().map(|(_, expr)| expr))?.project(levels.outputs))
        })
    }

    /// Adds the call for some sibling paths. Gives the columns of each one's item and number in turn.
    fn json_paths(&mut self, document: Expr, siblings: &[&'a JsonRows], levels: &mut Levels) -> Result<Vec<Attribute>> {
        let is_nested = !levels.calls.is_empty();
        let mut args = vec![document, Expr::boolean(levels.is_silent), Expr::boolean(is_nested)];
        for rows in siblings {
            args.push(self.json_path(&rows.path)?);
        }
        args.extend(levels.variables.iter().cloned());
        let function = json_table_rows(args.clone(), siblings.len(), self.env);
        let columns: Vec<_> =
            function.columns.iter().map(|field| Attribute::new(&field.name, field.ty.clone())).collect();
        levels.calls.push(SetCall { function, args, columns: columns.clone(), is_covered: false });
        Ok(columns)
    }

    /// `source` has the level's item and its number. The level's own columns come before the nested ones.
    fn json_columns(&mut self, rows: &'a JsonRows, source: &[Attribute], levels: &mut Levels) -> Result<()> {
        let item = Expr::from(&source[0]);
        let mut nested = Vec::new();
        for column in &rows.columns {
            match column.get() {
                JsonColumn::Ordinality(name) => levels.outputs.push(output(&name.value, (&source[1]).into())),
                JsonColumn::Value { name, output: ty, query } => {
                    let variables = levels.variables.clone();
                    let value = self.json_query(item.clone(), variables, query, Some(ty)).at(name.span.start)?;
                    self.settings.note_type(value.ty());
                    levels.outputs.push(output(&name.value, value));
                }
                JsonColumn::Nested(inner) => nested.push(inner),
            }
        }
        if nested.is_empty() {
            return Ok(());
        }
        let sources = self.json_paths(item, &nested, levels)?;
        for (inner, source) in nested.into_iter().zip(sources.chunks(2)) {
            self.descend(|this| this.json_columns(inner, source, levels))?;
        }
        Ok(())
    }
}
