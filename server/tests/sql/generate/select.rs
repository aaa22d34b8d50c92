//! Queries. Their columns are named `c0`, `c1` and so on.

use super::{Generator, Scope};

const SET_OPERATIONS: [&str; 7] =
    ["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"];
const JOIN_HINTS: [&str; 4] = ["BROADCAST", "SHUFFLE_MERGE", "SHUFFLE_HASH", "SHUFFLE_REPLICATE_NL"];

/// A block's clauses from FROM to WHERE.
struct Source {
    hint: String,
    sql: String,
    scope: Scope,
}

impl Generator {
    pub(super) fn query(&mut self, width: usize, scope: &Scope, depth: usize) -> String {
        let mut sql = self.block(width, scope, depth);
        while self.has_room(depth) && self.chance(15) {
            sql = format!("({sql}) {} ({})", self.pick(&SET_OPERATIONS), self.query(width, scope, depth - 1));
        }
        if self.chance(20) {
            let order = (1..=width).map(|column| format!("{column}{}", self.pick(&["", " DESC", " NULLS FIRST"])));
            let order = order.collect::<Vec<_>>().join(", ");
            let bounds = self.pick(&["LIMIT 3", "LIMIT 1", "LIMIT 4 OFFSET 1", "OFFSET 2", "LIMIT 100", ""]);
            sql = format!("{sql} ORDER BY {order} {bounds}");
        }
        self.part(sql, scope)
    }

    fn part(&mut self, sql: String, scope: &Scope) -> String {
        if scope.outer.is_empty() && !self.parts.contains(&sql) {
            self.parts.push(sql.clone());
        }
        sql
    }

    pub(super) fn block(&mut self, width: usize, outer: &Scope, depth: usize) -> String {
        let Source { hint, sql, scope } = self.source(outer, depth);
        let (mut items, mut grouping) = (Vec::new(), String::new());
        match self.below(10) {
            7 | 8 => (items, grouping) = self.grouped(width, &scope),
            9 => {
                items.push(self.window_call(&scope));
                items.extend(self.list(width - 1, |this| this.column(&scope)));
            }
            _ => items.extend(self.list(width, |this| this.number(&scope, depth.max(1)))),
        }
        let distinct = if self.chance(15) { "DISTINCT " } else { "" };
        let items: Vec<_> = items.iter().enumerate().map(|(number, item)| format!("{item} AS c{number}")).collect();
        self.part(format!("SELECT {hint}{distinct}{} {sql}{grouping}", items.join(", ")), outer)
    }

    /// A query with exactly one row and one column.
    pub(super) fn total(&mut self, outer: &Scope, depth: usize) -> String {
        let Source { hint, sql, scope } = self.source(outer, depth - 1);
        let call = self.aggregate_call(&scope);
        self.part(format!("SELECT {hint}{call} {sql}"), outer)
    }

    fn source(&mut self, outer: &Scope, depth: usize) -> Source {
        let from = self.from(outer, depth);
        let (scope, mut conditions) = (outer.with(&from.columns), from.conditions);
        if !scope.outer.is_empty() && self.chance(60) {
            conditions.push(format!("{} = {}", self.pick(&scope.own), self.pick(&scope.outer)));
        }
        if !scope.outer.is_empty() && self.chance(25) {
            conditions.push(self.condition(&scope.with(&[]), 0));
        }
        if self.chance(60) {
            conditions.extend(self.themed_condition(&scope, depth));
        }
        while conditions.len() < 3 && self.chance(35) {
            conditions.push(self.condition(&scope, depth.clamp(1, 2)));
        }
        let hint = match self.below(16) {
            12..=14 => format!("/*+ {}({}) */ ", self.pick(&JOIN_HINTS), self.pick(&from.aliases)),
            15 => format!("/*+ {} */ ", self.pick(&["REPARTITION(3)", "COALESCE(1)", "REBALANCE"])),
            _ => String::new(),
        };
        let filter = if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) };
        Source { hint, sql: format!("FROM {}{filter}", from.sql), scope }
    }

    /// The select list, and the clauses after WHERE.
    fn grouped(&mut self, width: usize, scope: &Scope) -> (Vec<String>, String) {
        let count = self.below(3);
        let mut keys = self.list(count, |this| this.pick(&scope.own));
        let derived = keys.first().filter(|_| self.chance(15)).map(|key| format!("coalesce({key}, 1)"));
        keys.extend(derived);
        let mut clauses = match self.below(6) {
            _ if keys.is_empty() => " GROUP BY ()".to_owned(),
            4 => format!(" GROUP BY {}({})", self.pick(&["ROLLUP", "CUBE"]), keys.join(", ")),
            5 => format!(" GROUP BY {}, ROLLUP({})", keys[0], keys.join(", ")),
            _ => format!(" GROUP BY {}", keys.join(", ")),
        };
        let mut values = keys;
        let count = 1 + self.below(3);
        values.extend(self.list(count, |this| this.aggregate_call(scope)));
        let results = scope.with(&values);
        if self.chance(35) {
            clauses += &format!(" HAVING {}", self.condition(&results, 0));
        }
        (self.list(width, |this| this.number(&results, 1)), clauses)
    }

    /// It reads no outer column, which could make it an aggregate of the outer query.
    fn aggregate_call(&mut self, scope: &Scope) -> String {
        let scope = Scope::default().with(&scope.own);
        let filter =
            if self.chance(15) { format!(" FILTER (WHERE {})", self.condition(&scope, 0)) } else { String::new() };
        let argument = self.number(&scope, 1);
        match self.pick(&["count(*", "count(", "min(", "max(", "sum(", "count(DISTINCT ", "sum(DISTINCT ", "avg("]) {
            "count(*" => format!("count(*){filter}"),
            // These can be of type numeric, whose scale would show.
            call if call.starts_with("sum") || call == "avg(" => format!("({call}{argument}){filter})::bigint"),
            call => format!("{call}{argument}){filter}"),
        }
    }

    fn window_call(&mut self, scope: &Scope) -> String {
        let partition =
            if self.chance(60) { format!("PARTITION BY {} ", self.pick(&scope.own)) } else { String::new() };
        let (value, key, total_order) = (self.pick(&scope.own), self.pick(&scope.own), scope.own.join(", "));
        match self.below(7) {
            0 | 1 => format!("row_number() OVER ({partition}ORDER BY {total_order})"),
            2 => format!("{}() OVER ({partition}ORDER BY {key})", self.pick(&["rank", "dense_rank"])),
            3 => format!("count({value}) OVER ({partition})"),
            4 => format!("max({value}) OVER ({partition}ORDER BY {key} DESC)"),
            5 => format!("lag({value}) OVER ({partition}ORDER BY {total_order})"),
            _ => format!("first_value({value}) OVER ({partition}ORDER BY {total_order} ROWS UNBOUNDED PRECEDING)"),
        }
    }
}
