//! FROM lists.

use super::{Generator, Scope};

const TABLES: [(&str, &[&str]); 9] = [
    ("ta", &["k", "v"]),
    ("tb", &["k", "w"]),
    ("tc", &["k"]),
    ("ta", &["k", "v"]),
    ("tb", &["k", "w"]),
    ("emp", &["id", "dept_id", "manager_id"]),
    ("emp", &["id", "manager_id"]),
    ("dept", &["id"]),
    ("empty_t", &["k", "v"]),
];

#[derive(Default)]
pub(super) struct From {
    pub sql: String,
    pub aliases: Vec<String>,
    pub columns: Vec<String>,
    /// The conditions of a comma join, which belong in WHERE.
    pub conditions: Vec<String>,
}

impl Generator {
    pub(super) fn from(&mut self, scope: &Scope, depth: usize) -> From {
        let mut from = self.relation(scope, depth);
        let commas = self.chance(20);
        while self.has_room(1) && from.aliases.len() < 3 && self.chance(if from.aliases.len() == 1 { 55 } else { 35 }) {
            let kind = if commas {
                ","
            } else {
                self.pick(&[" JOIN", " LEFT JOIN", " LEFT JOIN", " RIGHT JOIN", " FULL JOIN"])
            };
            let lateral = !kind.contains("RIGHT") && !kind.contains("FULL") && self.has_room(depth) && self.chance(15);
            let right = match lateral {
                true => self.derived("LATERAL ", &scope.with(&from.columns).nested(), depth),
                false => self.relation(scope, depth),
            };
            let condition = self.join_condition(&from, &right, kind, scope);
            if commas {
                from.sql += &format!(", {}", right.sql);
                from.conditions.push(condition);
            } else {
                from.sql += &format!("{kind} {} ON {condition}", right.sql);
            }
            from.aliases.extend(right.aliases);
            from.columns.extend(right.columns);
        }
        from
    }

    fn join_condition(&mut self, left: &From, right: &From, kind: &str, scope: &Scope) -> String {
        let [a, b] =
            [left, right].map(|side| if self.chance(40) { self.pick(&side.columns) } else { side.columns[0].clone() });
        let both = scope.with(&[&left.columns[..], &right.columns].concat());
        match self.below(10) {
            0..=4 => format!("{a} = {b}"),
            // In a full join, PostgreSQL wants an equality, and Veer refuses a subquery that reads both sides.
            7 if !kind.contains("FULL") => self.condition(&both, 1),
            8 if !kind.contains("FULL") => self.pick(&["true".to_owned(), format!("{a} <= {b}")]),
            9 => format!("{a} + 1 = {b}"),
            _ => format!("{a} = {b} AND {}", self.condition(&both, usize::from(!kind.contains("FULL")))),
        }
    }

    fn relation(&mut self, scope: &Scope, depth: usize) -> From {
        if self.has_room(depth) && self.chance(35) {
            let scope = if self.chance(50) { scope.with(&[]) } else { Scope::default() };
            return self.derived("", &scope, depth);
        }
        self.tables += 1;
        match self.shared.filter(|_| self.chance(60)) {
            Some(shared) => self.aliased(shared, &["c0", "c1"]),
            None if self.chance(4) => self.aliased("(VALUES (1, 20), (2, NULL), (2, 3))", &["column1", "column2"]),
            None => {
                let (table, columns) = self.pick(&TABLES);
                self.aliased(table, columns)
            }
        }
    }

    fn derived(&mut self, prefix: &str, scope: &Scope, depth: usize) -> From {
        let width = 1 + self.below(3);
        let query = self.query(width, scope, depth - 1);
        self.aliased(&format!("{prefix}({query})"), &["c0", "c1", "c2"][..width])
    }

    fn aliased(&mut self, source: &str, columns: &[&str]) -> From {
        self.names += 1;
        let alias = format!("t{}", self.names);
        let columns = columns.iter().map(|column| format!("{alias}.{column}")).collect();
        From { sql: format!("{source} {alias}"), aliases: vec![alias], columns, ..From::default() }
    }
}
