//! UNPIVOT: the names and the values of some columns become arrays, which are unnested in step.

use veer_expr::cast::{Scales, unify};
use veer_expr::functions::array_constructor;
use veer_expr::{Error, Expr, Result, SqlType, Value, bail};

use super::names::column_name;
use super::pivot::parts;
use super::scope::Clause;
use super::{Analyzer, output};
use crate::Plan;
use crate::parse::ast::{self, ExprKind, SelectItem, Unpivot};
use crate::plan::{Node, Output, ProjectSet};

impl<'a> Analyzer<'a> {
    pub fn unpivot(&mut self, unpivot: &'a Unpivot) -> Result<Plan> {
        let plan = self.table_reference(&unpivot.input)?;
        self.level().clause = Clause::Plain("UNPIVOT");
        let mut rows = Vec::new();
        for item in &unpivot.columns {
            rows.extend(self.unpivoted(item)?);
        }
        if rows.is_empty() || rows.iter().any(|(_, values)| values.len() != unpivot.values.len()) {
            bail!(SYNTAX_ERROR, "UNPIVOT needs one column for each of its values in each entry of its list");
        }
        let kept = self.expand_but(&[], &self.reach(rows.iter().flat_map(|(_, values)| values)))?;

        let mut columns = vec![(
            &*unpivot.name.value,
            rows.iter().map(|(name, _)| Expr::literal(Value::text(name), SqlType::Text)).collect(),
        )];
        for (place, name) in unpivot.values.iter().enumerate() {
            columns.push((
                &name.value,
                unify(
                    rows.iter().map(|(_, values)| values[place].clone()).collect(),
                    "UNPIVOT",
                    Scales::Kept,
                    self.env,
                )?,
            ));
        }
        let (plan, made) = self.as_rows(plan, columns)?;
        let present =
            made[1..].iter().filter(|_| !unpivot.includes_nulls).map(|(_, value)| value.clone().null_test().negated());
        let plan = plan.filter(Expr::and(present));
        Ok(plan.project(kept.into_iter().map(|(name, expr)| output(&name, expr)).chain(made).collect()))
    }

    /// The rows that an entry of the list makes of one row, each with its name.
    fn unpivoted(&mut self, item: &'a SelectItem) -> Result<Vec<(String, Vec<Expr>)>> {
        let columns = match item {
            SelectItem::Wildcard(_) => self.expand(&[])?,
            SelectItem::EditedWildcard(wildcard) => self.edited_wildcard(wildcard)?,
            SelectItem::Expr(written, label) => {
                let values = parts(written).iter().map(|part| self.expr(part)).collect::<Result<Vec<_>>>()?;
                // A column keeps the capitals that it has in its file.
                let name = |(part, value): (&ast::Expr, &Expr)| match (column_name(part), value.attributes()) {
                    (name, [column]) if column.name().eq_ignore_ascii_case(&name) => column.name().to_owned(),
                    (_, [column]) if !matches!(part.get(), ExprKind::Column(_) | ExprKind::Access(..)) => {
                        column.name().to_owned()
                    }
                    (name, _) => name,
                };
                let names: Vec<_> = parts(written).iter().zip(&values).map(name).collect();
                return Ok(vec![(label.as_ref().map_or(names.join("_"), |label| label.value.clone()), values)]);
            }
        };
        Ok(columns.into_iter().map(|(name, value)| (name, vec![value])).collect())
    }

    /// Repeats each row of `plan` once for each item of the `columns`, and gives outputs for those.
    pub fn as_rows(&mut self, plan: Plan, columns: Vec<(&str, Vec<Expr>)>) -> Result<(Plan, Vec<Output>)> {
        let input = self.attach(plan, columns.iter().flat_map(|(_, items)| items))?;
        let (mut calls, mut outputs) = (Vec::new(), Vec::new());
        for (name, items) in columns {
            if items[0].ty().element().is_some() {
                return Err(Error::unsupported("UNPIVOT of arrays"));
            }
            let call = self.set_call("unnest", vec![array_constructor(items, self.env)?])?;
            outputs.push(output(name, (&call.columns[0]).into()));
            calls.push(call);
        }
        Ok((Node::ProjectSet(ProjectSet { calls, ordinality: None, input }).into(), outputs))
    }
}
