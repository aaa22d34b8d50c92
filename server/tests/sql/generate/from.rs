//! FROM lists.

use super::expression::of_type;
use super::nested::LEAVES;
use super::tables::{COLUMNS, COMPUTED_COLUMNS, LARGE_TABLE, SMALL_TABLES};
use super::types::Type;
use super::{Column, Generator, Scope, Theme};

#[derive(Default)]
pub(super) struct From {
    pub sql: String,
    pub aliases: Vec<String>,
    pub columns: Vec<Column>,
    /// Rows that are equal in these are equal in all.
    pub identity: Vec<String>,
    /// The conditions of a comma join, which belong in WHERE.
    pub conditions: Vec<String>,
}

impl Generator {
    pub(super) fn from(&mut self, scope: &Scope, depth: usize) -> From {
        let mut from = self.relation(scope, depth);
        let commas = self.choices.chance(20);
        while self.has_room(1) && from.aliases.len() < 3 && self.choices.chance(75 - 20 * from.aliases.len()) {
            let kinds = [" JOIN", " LEFT JOIN", " LEFT JOIN", " RIGHT JOIN", " FULL JOIN"];
            let kind = if commas { "," } else { self.choices.pick(&kinds) };
            let may_be_lateral = !kind.contains("RIGHT") && !kind.contains("FULL") && self.theme != Theme::Large;
            let right = match self.choices.below(20) {
                17 if may_be_lateral => self.function(&scope.with(&from.columns)),
                18.. if may_be_lateral && self.has_room(depth) => {
                    self.derived("LATERAL ", &scope.with(&from.columns).nested(), depth)
                }
                15 if may_be_lateral && !commas && !of_type(&from.columns, Type::Int).is_empty() => {
                    let (name, key) =
                        (self.choices.pick(&SMALL_TABLES), self.choices.pick(&of_type(&from.columns, Type::Int)));
                    let right = self.plain_table(name);
                    let (operator, order) = self.choices.pick(&[(">=", "DESC"), (">", "DESC"), ("<", "ASC")]);
                    let (alias, table) = (&right.aliases[0], &right.sql);
                    let on = format!("{key} {operator} {alias}.id");
                    let nearest =
                        format!("(SELECT * FROM {table} WHERE {on} ORDER BY {alias}.id {order} LIMIT 1) {alias}");
                    from.sql += &format!("⟦ ASOF{kind} {table} ON {on}¦{kind} LATERAL {nearest} ON true⟧");
                    from.add(right);
                    continue;
                }
                16 if self.theme == Theme::Large && !commas && from.sql.starts_with(LARGE_TABLE) => {
                    let right = self.table(LARGE_TABLE);
                    let key = self.choices.pick(&["id", "k", "v"]);
                    from.sql += &format!("{kind} {} ON {}.{key} = {}.id", right.sql, from.aliases[0], right.aliases[0]);
                    from.add(right);
                    continue;
                }
                _ => self.relation(scope, depth),
            };
            let condition = self.join_condition(&from, &right, kind, scope);
            if commas {
                from.sql += &format!(", {}", right.sql);
                from.conditions.push(condition);
            } else {
                from.sql += &format!("{kind} {} ON {condition}", right.sql);
            }
            from.add(right);
        }
        from
    }

    fn join_condition(&mut self, left: &From, right: &From, kind: &str, scope: &Scope) -> String {
        let [equality, second] = [0; 2].map(|_| self.join_keys(left, right));
        let both = scope.with(&[&left.columns[..], &right.columns].concat());
        // In a full join, PostgreSQL wants an equality, and Veer refuses a subquery that reads both sides.
        let is_free = !kind.contains("FULL");
        let Some((a, b)) = equality else {
            return if is_free { self.condition(&both, 1) } else { "true".to_owned() };
        };
        match (self.choices.below(12), second) {
            (0..=4, _) => format!("{a} = {b}"),
            (5, Some((c, d))) => format!("{a} = {b} AND {c} {} {d}", self.choices.pick(&["=", "<", "<>"])),
            (7, _) if is_free => self.condition(&both, 1),
            (8, _) if is_free => format!("{a} {} {b}", self.choices.pick(&["<=", ">", "IS NOT DISTINCT FROM"])),
            (9, Some((c, d))) if is_free => format!("{a} >= {b} AND {c} < {d}"),
            (10, _) if is_free => "true".to_owned(),
            _ => format!("{a} = {b} AND {}", self.condition(&both, usize::from(is_free))),
        }
    }

    fn join_keys(&mut self, left: &From, right: &From) -> Option<(String, String)> {
        let key = self.choices.pick(&left.columns);
        let candidates = [self.comparable_type(key.ty), key.ty].map(|ty| of_type(&right.columns, ty));
        let other = self.choices.pick(candidates.iter().find(|columns| !columns.is_empty())?);
        let shift = if key.ty == Type::Int && self.choices.chance(10) { " + 1" } else { "" };
        Some((key.sql + shift, other))
    }

    fn relation(&mut self, scope: &Scope, depth: usize) -> From {
        if self.has_room(depth) && self.choices.chance(35) {
            let scope = if self.choices.chance(50) { scope.with(&[]) } else { Scope::default() };
            return self.derived("", &scope, depth);
        }
        match self.shared.clone().filter(|_| self.choices.chance(60)) {
            _ if self.theme == Theme::Large && self.tables == 0 => self.table(LARGE_TABLE),
            Some(types) => {
                self.tables += 1;
                self.aliased("shared", &types)
            }
            None if self.choices.chance(4) => {
                self.tables += 1;
                let types = self.any_types(2);
                let rows = [0; 3].map(|_| Vec::from_iter(types.iter().map(|&ty| self.constant(ty))).join(", "));
                self.aliased(&format!("(VALUES ({}))", rows.join("), (")), &types)
            }
            None => {
                let name = SMALL_TABLES[self.choices.pick(&[0, 0, 0, 1, 1, 1, 2, 2, 2, 3])];
                self.table(name)
            }
        }
    }

    fn table(&mut self, name: &str) -> From {
        let from = self.plain_table(name);
        if self.choices.chance(12) { self.with_leaf(name, from) } else { from }
    }

    fn plain_table(&mut self, name: &str) -> From {
        self.tables += 1;
        let alias = self.alias();
        let stored = COLUMNS.iter().map(|column| (column.name, column.ty));
        let columns = (stored.chain(COMPUTED_COLUMNS.map(|(name, ty, _)| (name, ty))))
            .filter(|(_, ty)| self.palette.contains(ty))
            .map(|(name, ty)| Column { sql: format!("{alias}.{name}"), ty })
            .collect();
        let (sql, identity) = (format!("{} {alias}", self.with_computed_columns(name)), vec![format!("{alias}.id")]);
        From { sql, aliases: vec![alias], columns, identity, ..From::default() }
    }

    fn with_computed_columns(&self, table: &str) -> String {
        let wanted = COMPUTED_COLUMNS.iter().filter(|(_, ty, _)| self.palette.contains(ty));
        match String::from_iter(wanted.map(|(name, _, sql)| format!(", {sql} AS {name}"))) {
            items if items.is_empty() => table.to_owned(),
            items => format!("(SELECT *{items} FROM {table})"),
        }
    }

    /// The table with one more column, which is a leaf of its nested one.
    fn with_leaf(&mut self, name: &str, mut from: From) -> From {
        let (ty, leaf) =
            self.choices.pick(&Vec::from_iter(LEAVES.into_iter().filter(|(ty, _)| self.palette.contains(ty))));
        let (alias, name) = (&from.aliases[0], self.with_computed_columns(name));
        from.sql = format!("(SELECT *, {leaf} AS leaf FROM {name}) {alias}");
        if leaf.contains("item ") {
            let items = "jsonb_array_elements(doc -> 'items') WITH ORDINALITY items(item, place)";
            from.sql = format!("(SELECT *, {leaf} AS leaf FROM {name}, {items}) {alias}");
            from.identity.push(format!("{alias}.place"));
        }
        from.columns.insert(0, Column { sql: format!("{alias}.leaf"), ty });
        from
    }

    fn function(&mut self, scope: &Scope) -> From {
        self.tables += 1;
        let call = match self.choices.below(2) {
            0 => format!("generate_series(1, {} % 4)", self.column(Type::Int, scope)),
            _ => format!("unnest({})", self.value(Type::Ints, scope, 1)),
        };
        self.aliased(&format!("{call} WITH ORDINALITY"), &[Type::Int; 2])
    }

    fn derived(&mut self, prefix: &str, scope: &Scope, depth: usize) -> From {
        let types = self.any_types(3);
        let query = self.query(&types, scope, depth - 1);
        self.aliased(&format!("{prefix}({query})"), &types)
    }

    pub(super) fn aliased(&mut self, source: &str, types: &[Type]) -> From {
        let (alias, names) = (self.alias(), Vec::from_iter((0..types.len()).map(|number| format!("c{number}"))));
        let identity = Vec::from_iter(names.iter().map(|name| format!("{alias}.{name}")));
        let columns = identity.iter().zip(types).map(|(sql, &ty)| Column { sql: sql.clone(), ty }).collect();
        let sql = format!("{source} {alias}({})", names.join(", "));
        From { sql, aliases: vec![alias], columns, identity, ..From::default() }
    }

    fn alias(&mut self) -> String {
        self.names += 1;
        format!("t{}", self.names)
    }
}

impl From {
    fn add(&mut self, other: From) {
        self.aliases.extend(other.aliases);
        self.columns.extend(other.columns);
        self.identity.extend(other.identity);
    }
}
