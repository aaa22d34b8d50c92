//! MERGE, as a join whose rows each get the number of the clause that applies to them.

use veer_expr::{Comparison, Expr, Result, SqlType};

use super::change::{OldRows, Outcome, nulls};
use super::joins::Kept;
use super::scope::Clause;
use super::{Analyzer, output};
use crate::parse::ast::{self, FromItem, Ident, Matching, MergeAction, MergeClause};

/// The result of the first arm that holds.
fn first_of(arms: Vec<(Expr, Expr)>, ty: &SqlType) -> Expr {
    if arms.is_empty() { Expr::null(ty.clone()) } else { Expr::case(arms, Expr::null(ty.clone())) }
}

impl<'a> Analyzer<'a> {
    pub fn merge(
        &mut self,
        alias: Option<&Ident>,
        source: &'a FromItem,
        condition: &'a ast::Expr,
        clauses: &'a [MergeClause],
    ) -> Result<Outcome> {
        let (shape, OldRows { plan: old, values: old_values, position }) =
            (&self.changed_table()?.shape, self.old_rows(alias)?);
        let mark = output("present", Expr::boolean(true));
        let (has_source, source) =
            (Expr::from(&mark.0), self.beside_target(std::slice::from_ref(source))?.extend(vec![mark]));
        let condition =
            self.in_clause(Clause::Plain("JOIN conditions"), |this| this.condition(condition, "JOIN/ON"))?;
        let has_clause = |matching| clauses.iter().any(|clause| clause.matching == matching);
        let kept = match (has_clause(Matching::OnlyTarget), has_clause(Matching::OnlySource)) {
            (false, false) => Kept::Neither,
            (true, false) => Kept::Left,
            (false, true) => Kept::Right,
            (true, true) => Kept::Both,
        };
        let joined = self.join(kept, false, old, source, condition)?;

        let (mut choices, mut rows) = ([const { Vec::new() }; 3], Vec::new());
        for (number, clause) in (0..).map(Expr::int8).zip(clauses) {
            let (applies, row) = self.within_clause(clause.matching, |this| this.merge_clause(clause, &old_values))?;
            let is_idle = matches!(clause.action, MergeAction::Nothing);
            choices[clause.matching as usize]
                .push((applies, if is_idle { Expr::null(SqlType::Int8) } else { number.clone() }));
            rows.extend(row.map(|row| (number, row)));
        }
        let [both, only_source, only_target] = choices.map(|arms| first_of(arms, &SqlType::Int8));
        let choice =
            Expr::case([(position.clone().null_test(), only_source), (has_source.null_test(), only_target)], both);
        let (joined, choice) = (self.attach(joined, [&choice])?, output("action", choice));
        let action = Expr::from(&choice.0);
        let plan = joined.extend(vec![choice]).filter(action.clone().null_test().negated());

        let by_clause = |value: &dyn Fn(&[Expr]) -> Expr, ty: &SqlType| {
            let arms =
                rows.iter().map(|(number, row)| (action.clone().compare(Comparison::Eq, number.clone()), value(row)));
            first_of(arms.collect(), ty)
        };
        let values =
            nulls(shape).into_iter().enumerate().map(|(column, null)| by_clause(&|row| row[column].clone(), null.ty()));
        Ok(Outcome {
            plan,
            values: values.collect(),
            position,
            has_row: by_clause(&|_| Expr::boolean(true), &SqlType::Bool),
        })
    }

    /// A clause cannot read the side that has no row.
    fn within_clause<T>(&mut self, matching: Matching, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let sources = self.level().ranges.len() - 1;
        match matching {
            Matching::Both => body(self),
            Matching::OnlySource => self.hiding(1, body),
            Matching::OnlyTarget => {
                self.level().ranges.rotate_left(1);
                let outcome = self.hiding(sources, body);
                self.level().ranges.rotate_right(1);
                outcome
            }
        }
    }

    /// Its condition, and the row that it leaves.
    fn merge_clause(&mut self, clause: &'a MergeClause, old: &[Expr]) -> Result<(Expr, Option<Vec<Expr>>)> {
        self.level().clause = Clause::Plain("MERGE WHEN conditions");
        let condition = clause.condition.as_ref().map_or(Ok(Expr::boolean(true)), |it| self.condition(it, "WHEN"))?;
        let row = match &clause.action {
            MergeAction::Update(assignments) => Some(self.updated(old.to_vec(), assignments)?),
            MergeAction::Insert { columns, values } => {
                self.level().clause = Clause::Plain("VALUES");
                let given = self.stored_row(values, &self.inserted_columns(columns)?)?;
                Some(self.inserted(columns, given.into_iter().map(|(_, value)| value).collect())?)
            }
            MergeAction::Delete => (self.changed_table()?.check)("delete", None).map(|()| None)?,
            MergeAction::Nothing => None,
        };
        Ok((condition, row))
    }
}
