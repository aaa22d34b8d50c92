//! Numbers and conditions.

use super::{Generator, Scope, Theme};

const CONSTANTS: [&str; 9] = ["1", "2", "3", "0", "5", "10", "20", "40", "NULL::int"];
const COMPARISONS: [&str; 9] = ["=", "=", "<", "<=", ">", ">=", "<>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"];

impl Generator {
    pub(super) fn constant(&mut self) -> String {
        self.pick(&CONSTANTS).to_owned()
    }

    pub(super) fn column(&mut self, scope: &Scope) -> String {
        let outer = !scope.outer.is_empty() && (scope.own.is_empty() || self.chance(25));
        let columns = if outer { &scope.outer } else { &scope.own };
        if columns.is_empty() { self.constant() } else { self.pick(columns) }
    }

    pub(super) fn number(&mut self, scope: &Scope, depth: usize) -> String {
        if depth == 0 || !self.chance(40) {
            return self.column(scope);
        }
        let depth = depth - 1;
        let operand = self.number(scope, depth);
        match self.below(11) {
            0 => self.constant(),
            1 => format!("coalesce({operand}, {})", self.constant()),
            2 => format!("coalesce({operand}, {})", self.number(scope, depth)),
            3 => format!("CASE WHEN {} THEN {operand} END", self.condition(scope, depth)),
            4 => format!("CASE WHEN {} THEN {operand} ELSE {} END", self.condition(scope, depth), self.constant()),
            5 => format!("nullif({operand}, {})", self.constant()),
            6 => format!("({operand})::bigint"),
            7 | 8 if self.has_room(depth) => self.scalar_subquery(scope, depth),
            9 | 10 if self.theme == Theme::Fallible => self.remainder(scope).1,
            _ => format!("({operand} + {})", self.constant()),
        }
    }

    /// A condition under which it is safe, and an expression that divides by zero for some value of a column.
    fn remainder(&mut self, scope: &Scope) -> (String, String) {
        let (column, pole) = (self.column(scope), self.pick(&["1", "4", "0", "10", "40"]));
        (format!("{column} <> {pole}"), format!("(47 % ({column} - {pole}))"))
    }

    fn scalar_subquery(&mut self, scope: &Scope, depth: usize) -> String {
        let scope = self.subquery_scope(scope);
        match self.below(4) {
            0 => format!("(({}) ORDER BY 1 LIMIT 1)", self.block(1, &scope, depth)),
            1 if self.theme == Theme::Fallible => format!("({})", self.query(1, &scope, depth)),
            _ => format!("({})", self.total(&scope, depth)),
        }
    }

    fn subquery_scope(&mut self, scope: &Scope) -> Scope {
        if self.chance(70) { scope.nested() } else { Scope::default() }
    }

    pub(super) fn condition(&mut self, scope: &Scope, depth: usize) -> String {
        let below = depth.saturating_sub(1);
        match self.below(if depth == 0 { 5 } else { 17 }) {
            0 | 1 => format!("{} {} {}", self.number(scope, below), self.pick(&COMPARISONS), self.constant()),
            // An equality that can fail may become a join key, and so raise for rows that a plain plan would not reach.
            2 => format!("{} {} {}", self.column(scope), self.pick(&COMPARISONS), self.column(scope)),
            3 => format!("{} IS {}NULL", self.number(scope, below), self.pick(&["NOT ", "NOT ", ""])),
            4 => {
                let values = self.list(3, Generator::constant).join(", ");
                format!("{} {}IN ({values})", self.column(scope), self.pick(&["", "NOT "]))
            }
            5 | 6 => format!("({} AND {})", self.condition(scope, below), self.condition(scope, below)),
            7 | 8 => format!("({} OR {})", self.condition(scope, below), self.condition(scope, below)),
            9 => format!("NOT ({})", self.condition(scope, below)),
            10 => self.redundant_condition(scope),
            11 | 12 if self.theme == Theme::Fallible => self.fallible_condition(scope),
            13..=16 if self.has_room(depth) => self.subquery_test(scope, below),
            _ => {
                format!("{} {} {}", self.number(scope, depth), self.pick(&["<=", ">", "<>"]), self.number(scope, below))
            }
        }
    }

    pub(super) fn themed_condition(&mut self, scope: &Scope, depth: usize) -> Option<String> {
        match self.theme {
            Theme::Redundant => Some(self.redundant_condition(scope)),
            Theme::Subqueries if self.has_room(depth) => Some(self.subquery_test(scope, depth - 1)),
            Theme::Fallible => Some(self.fallible_condition(scope)),
            _ => None,
        }
    }

    fn fallible_condition(&mut self, scope: &Scope) -> String {
        let (guard, remainder) = self.remainder(scope);
        let test = format!("{remainder} {} 2", self.pick(&["<", ">=", "<>"]));
        if self.chance(25) { format!("({guard} AND {test})") } else { test }
    }

    /// The shapes that simplify, which chance alone would hardly make.
    fn redundant_condition(&mut self, scope: &Scope) -> String {
        let [a, b, c] = [0; 3].map(|_| self.condition(scope, 0));
        let [x, y] = [0; 2].map(|_| self.column(scope));
        match self.below(7) {
            0 => format!("({a} OR NOT ({a}))"),
            1 => format!("({a} OR (NOT ({a}) AND {b}))"),
            2 => format!("({a} AND (NOT ({a}) OR {b}))"),
            3 => format!("(({a} AND {b}) OR ({c} AND {a}))"),
            4 => format!("({x} = {y} OR ({x} IS NULL AND {y} IS NULL))"),
            5 => format!("({x} = 2 OR {a} OR {x} = {} OR {x} = {})", self.constant(), self.constant()),
            _ => self.pick(&["true", "false", "NULL::boolean"]).to_owned(),
        }
    }

    fn subquery_test(&mut self, scope: &Scope, depth: usize) -> String {
        let inner = self.subquery_scope(scope);
        let subquery = self.query(1, &inner, depth);
        match self.pick(&["EXISTS", "NOT EXISTS", "NOT EXISTS", "IN", "NOT IN", "IN", "< ANY", ">= ALL"]) {
            test if test.ends_with("EXISTS") => format!("{test} ({subquery})"),
            test => format!("{} {test} ({subquery})", self.column(scope)),
        }
    }
}
