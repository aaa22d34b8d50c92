//! Queries. Their columns are named `c0`, `c1` and so on.

use super::expression::of_type;
use super::types::Type;
use super::{Generator, MAX_DEPTH, Scope, Theme};

const SET_OPERATIONS: [&str; 7] =
    ["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"];
const JOIN_HINTS: [&str; 4] = ["BROADCAST", "SHUFFLE_MERGE", "SHUFFLE_HASH", "SHUFFLE_REPLICATE_NL"];

/// A block's clauses from FROM to WHERE.
struct Source {
    hint: String,
    sql: String,
    scope: Scope,
    identity: Vec<String>,
}

impl Generator {
    pub(super) fn with_clause(&mut self) -> String {
        let mut types = self.any_types(2);
        let definition = self.query(&types, &Scope::default(), MAX_DEPTH - 1);
        let clause = if self.choices.chance(25) {
            let names = Vec::from_iter((0..types.len()).map(|number| format!("shared.c{number}"))).join(", ");
            let join = self.choices.pick(&["", " JOIN r3 ON r3.id <= step", " LEFT JOIN r0 ON r0.id = step"]);
            let union = self.choices.pick(&["UNION ALL", "UNION"]);
            types.push(Type::Int);
            format!(
                "WITH RECURSIVE shared AS (SELECT *, 0 AS step FROM ({definition}) start \
                 {union} SELECT {names}, step + 1 FROM shared{join} WHERE step < 2) "
            )
        } else {
            format!("WITH shared AS {}({definition}) ", self.choices.pick(&["", "MATERIALIZED ", "NOT MATERIALIZED "]))
        };
        self.shared = Some(types);
        clause
    }

    pub(super) fn query(&mut self, types: &[Type], scope: &Scope, depth: usize) -> String {
        let mut sql = self.block(types, scope, depth);
        while self.has_room(depth) && self.choices.chance(15) {
            sql = format!("({sql}) {} ({})", self.choices.pick(&SET_OPERATIONS), self.query(types, scope, depth - 1));
        }
        sql = match self.choices.below(25) {
            17 | 18 if scope.outer.is_empty() => self.in_own_syntax(&sql, types.len()),
            19..=22 => self.ordered(&sql, types.len()),
            23 => format!("{sql} ORDER BY 1{} FETCH FIRST 2 ROWS WITH TIES", self.direction()),
            24 => format!("SELECT DISTINCT ON (c0) * FROM ({sql}) firsts ORDER BY {}", self.full_order(types.len())),
            _ => sql,
        };
        sql = self.part(sql);
        if self.choices.chance(5) { self.filtered(&sql, types, types.len(), scope) } else { sql }
    }

    /// The first `width` columns, under a filter on the last. It must not sink below a window or a limit.
    fn filtered(&mut self, sql: &str, types: &[Type], width: usize, outer: &Scope) -> String {
        let from = self.aliased(&format!("({sql})"), types);
        let condition = self.condition(&outer.with(&from.columns[types.len() - 1..]), 0);
        self.part(format!("SELECT {} FROM {} WHERE {condition}", from.identity[..width].join(", "), from.sql))
    }

    pub(super) fn ordered(&mut self, sql: &str, width: usize) -> String {
        let bounds = ["LIMIT 3", "LIMIT 1", "LIMIT 4 OFFSET 1", "OFFSET 2", "LIMIT 100", "", "LIMIT 0"];
        format!("{sql} ORDER BY {} {}", self.full_order(width), self.choices.pick(&bounds))
    }

    /// Without an order, only the number of rows that a limit leaves is defined.
    pub(super) fn cut_anywhere(&mut self, sql: &str) -> String {
        let bounds = self.choices.pick(&["LIMIT 2 OFFSET 3", "LIMIT 1", "LIMIT 5", "LIMIT 4 OFFSET 1", "OFFSET 2"]);
        format!("SELECT count(*) AS c0 FROM (SELECT * FROM ({sql}) whole {bounds}) cut")
    }

    fn full_order(&mut self, width: usize) -> String {
        Vec::from_iter((1..=width).map(|column| format!("{column}{}", self.direction()))).join(", ")
    }

    fn part(&mut self, sql: String) -> String {
        if !self.parts.contains(&sql) {
            self.parts.push(sql.clone());
        }
        sql
    }

    pub(super) fn block(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let Source { hint, sql, scope, identity } = self.source(outer, depth);
        let kind = self.choices.below(if self.theme == Theme::Large { 6 } else { 10 });
        let (mut items, clauses) = match kind {
            1 | 2 => self.grouped(types, &scope),
            3 => self.windowed(types, &scope, &identity),
            _ => (types.iter().map(|&ty| self.value(ty, &scope, depth.max(1))).collect(), String::new()),
        };
        let tested = (kind == 3 && self.choices.chance(40)).then(|| self.choices.pick(&scope.own));
        items.extend(tested.iter().map(|column| column.sql.clone()));
        let distinct = if self.choices.chance(15) { "DISTINCT " } else { "" };
        let items: Vec<_> = items.iter().enumerate().map(|(number, item)| format!("{item} AS c{number}")).collect();
        let sql = self.part(format!("SELECT {hint}{distinct}{} {sql}{clauses}", items.join(", ")));
        match tested {
            Some(column) => self.filtered(&sql, &[types, &[column.ty]].concat(), types.len(), outer),
            None => sql,
        }
    }

    /// A query with exactly one row and one column.
    pub(super) fn total(&mut self, ty: Type, outer: &Scope, depth: usize) -> String {
        let Source { hint, sql, scope, .. } = self.source(outer, depth - 1);
        let call = self.aggregate_call(ty, &scope);
        self.part(format!("SELECT {hint}{call} {sql}"))
    }

    fn source(&mut self, outer: &Scope, depth: usize) -> Source {
        let from = self.from(outer, depth);
        let (scope, mut conditions) = (outer.with(&from.columns), from.conditions);
        let key = self.choices.pick(&scope.own);
        let partners = of_type(&scope.outer, key.ty);
        if !partners.is_empty() && self.choices.chance(70) {
            conditions.push(format!("{} = {}", key.sql, self.choices.pick(&partners)));
        }
        if !scope.outer.is_empty() && self.choices.chance(20) {
            conditions.push(self.condition(&scope.with(&[]), 0));
        }
        if self.choices.chance(60) {
            conditions.extend(self.themed_condition(&scope, depth));
        }
        while conditions.len() < 3 && self.choices.chance(30) {
            conditions.push(self.condition(&scope, depth.clamp(1, 2)));
        }
        if !outer.outer.is_empty() {
            // Such a filter runs once for all outer rows, even if there are none.
            conditions.iter().for_each(|it| drop(self.part(format!("SELECT 1 FROM {} WHERE {it}", from.sql))));
        }
        let join_hints = &JOIN_HINTS[..if self.theme == Theme::Large { 3 } else { 4 }];
        let hint = match self.choices.below(16) {
            12..=14 => format!("/*+ {}({}) */ ", self.choices.pick(join_hints), self.choices.pick(&from.aliases)),
            15 => format!("/*+ {} */ ", self.choices.pick(&["REPARTITION(3)", "COALESCE(1)", "REBALANCE"])),
            _ => String::new(),
        };
        let filter = if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) };
        Source { hint, sql: format!("FROM {}{filter}", from.sql), scope, identity: from.identity }
    }
}
