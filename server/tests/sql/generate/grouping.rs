//! GROUP BY, and aggregates.

use super::types::Type;
use super::{Column, Generator, Scope};

impl Generator {
    /// The select list, and the clauses after WHERE.
    pub(super) fn grouped(&mut self, types: &[Type], scope: &Scope) -> (Vec<String>, String) {
        let mut values = Vec::from_iter((0..self.choices.below(3)).map(|_| self.choices.pick(&scope.own)));
        if let Some(key) = values.first().cloned().filter(|_| self.choices.chance(30)) {
            let ty = self.any_type();
            let sql =
                self.form(&["scalars", "conditionals"], ty, &Scope::default().with(std::slice::from_ref(&key)), 0, "");
            // It stands in for its column, or beside it.
            if sql.contains(&key.sql) {
                values.drain(..self.choices.below(2));
                // If PostgreSQL can fold a key to another one, it shows it in the grouping sets that lack it.
                values
                    .push(Column { sql: format!("(⟦¦CASE WHEN now() IS NOT NULL THEN ⟧{sql}⟦¦ END⟧)"), ty });
            }
        }
        let keys = Vec::from_iter(values.iter().map(|key| key.sql.clone())).join(", ");
        let mut clauses = match self.choices.below(9) {
            _ if keys.is_empty() => " GROUP BY ()".to_owned(),
            6 => format!(" GROUP BY {}({keys})", self.choices.pick(&["ROLLUP", "CUBE"])),
            7 => format!(" GROUP BY {}{}, ROLLUP({keys})", self.choices.pick(&["", "DISTINCT "]), values[0].sql),
            8 => format!(" GROUP BY GROUPING SETS (({keys}), (), ({}), ())", values[0].sql),
            _ => format!(" GROUP BY {keys}"),
        };
        if !keys.is_empty() && self.choices.chance(10) {
            values.push(Column { sql: format!("grouping({keys})"), ty: Type::Int });
        }
        for ty in [types, &self.any_types(1)].concat() {
            values.push(Column { sql: self.aggregate_call(ty, scope), ty });
        }
        let results = scope.with(&values);
        if self.choices.chance(25) {
            clauses += &format!(" HAVING {}", self.condition(&results, 0));
        }
        (types.iter().map(|&ty| self.value(ty, &results, 1)).collect(), clauses)
    }

    /// It reads no outer column, which could make it an aggregate of the outer query.
    pub(super) fn aggregate_call(&mut self, ty: Type, scope: &Scope) -> String {
        self.form(&["aggregates", "group-aggregates"], ty, &Scope::default().with(&scope.own), 1, "")
    }
}
