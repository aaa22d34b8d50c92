//! Values and conditions.

use super::types::Type;
use super::{Column, Generator, Scope, Theme};

const COMPARISONS: [&str; 9] = ["=", "=", "<", "<=", ">", ">=", "<>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"];
const NUMBERS: [Type; 4] = [Type::Int, Type::Big, Type::Num, Type::Float];
const MOMENTS: [Type; 3] = [Type::Date, Type::Time, Type::Zoned];

impl Generator {
    pub(super) fn constant(&mut self, ty: Type) -> String {
        let value = match self.choices.below(12) {
            11 => None,
            10 if !ty.extremes().is_empty() => Some(self.choices.pick(ty.extremes()).to_owned()),
            9 | 10 if self.theme == Theme::Large => Some(ty.value(self.choices.pick(&[20, 40, 500, 4000]))),
            _ => Some(ty.value(self.choices.pick(&[2, 3, 1, 4, 0, 5, 7]))),
        };
        ty.literal(value.as_deref())
    }

    /// A constant if there is none of the type.
    pub(super) fn column(&mut self, ty: Type, scope: &Scope) -> String {
        let [own, outer] = [&scope.own, &scope.outer].map(|columns| of_type(columns, ty));
        let columns = if !outer.is_empty() && (own.is_empty() || self.choices.chance(25)) { outer } else { own };
        if columns.is_empty() { self.constant(ty) } else { self.choices.pick(&columns) }
    }

    /// That of some column in scope.
    fn present_type(&mut self, scope: &Scope) -> Type {
        let columns = if scope.own.is_empty() { &scope.outer } else { &scope.own };
        if columns.is_empty() { Type::Int } else { self.choices.pick(columns).ty }
    }

    /// Mostly `ty` itself.
    pub(super) fn comparable_type(&mut self, ty: Type) -> Type {
        let family = [&NUMBERS[..], &MOMENTS].into_iter().find(|family| family.contains(&ty));
        let other = self.any_type();
        if family.is_some_and(|family| family.contains(&other)) && self.choices.chance(40) { other } else { ty }
    }

    pub(super) fn value(&mut self, ty: Type, scope: &Scope, depth: usize) -> String {
        let is_present = scope.own.iter().chain(&scope.outer).any(|column| column.ty == ty);
        if depth == 0 || !self.choices.chance(if is_present { 40 } else { 80 }) {
            return self.column(ty, scope);
        }
        let depth = depth - 1;
        match self.choices.below(12) {
            0 => self.constant(ty),
            7 | 8 if self.has_room(depth) && self.palette.contains(&ty) => self.scalar_subquery(ty, scope, depth),
            9 | 10 if self.theme == Theme::Fallible && ty == Type::Int => self.remainder(scope).1,
            9..=11 if !matches!(ty, Type::Span | Type::Json) => self.form(&["conditionals"], ty, scope, depth, ""),
            _ => self.form(&["scalars"], ty, scope, depth, ""),
        }
    }

    /// A condition under which it is safe, and an expression that divides by zero for some value of a column.
    fn remainder(&mut self, scope: &Scope) -> (String, String) {
        let (column, pole) = (self.column(Type::Int, scope), self.choices.pick(&["1", "4", "0", "10"]));
        (format!("{column} <> {pole}"), format!("(47 % ({column} - {pole}))"))
    }

    fn scalar_subquery(&mut self, ty: Type, scope: &Scope, depth: usize) -> String {
        let scope = self.subquery_scope(scope);
        match self.choices.below(4) {
            0 => format!("(({}) ORDER BY 1 LIMIT 1)", self.block(&[ty], &scope, depth)),
            1 if self.theme == Theme::Fallible => format!("({})", self.query(&[ty], &scope, depth)),
            2 if ty == Type::Ints => {
                format!("ARRAY(SELECT c0::int FROM ({}) items ORDER BY 1)", self.block(&[Type::Int], &scope, depth))
            }
            _ => format!("({})", self.total(ty, &scope, depth)),
        }
    }

    fn subquery_scope(&mut self, scope: &Scope) -> Scope {
        if self.theme != Theme::Large && self.choices.chance(70) { scope.nested() } else { Scope::default() }
    }

    pub(super) fn condition(&mut self, scope: &Scope, depth: usize) -> String {
        let (below, ty) = (depth.saturating_sub(1), self.present_type(scope));
        let other = self.comparable_type(ty);
        match self.choices.below(if depth == 0 { 6 } else { 20 }) {
            0 | 1 => {
                format!("{} {} {}", self.value(ty, scope, below), self.choices.pick(&COMPARISONS), self.constant(other))
            }
            // An equality that can fail may become a join key, and so raise for rows that a plain plan would not reach.
            2 => {
                format!("{} {} {}", self.column(ty, scope), self.choices.pick(&COMPARISONS), self.column(other, scope))
            }
            3 => format!("{} IS {}NULL", self.value(ty, scope, below), self.choices.pick(&["NOT ", "NOT ", ""])),
            4 => {
                let values = Vec::from_iter((0..self.choices.pick(&[2, 3, 12])).map(|_| self.constant(ty))).join(", ");
                format!("{} {}IN ({values})", self.column(ty, scope), self.choices.pick(&["", "NOT "]))
            }
            5 => format!("{} BETWEEN {} AND {}", self.column(ty, scope), self.constant(other), self.constant(ty)),
            6 | 7 => format!("({} AND {})", self.condition(scope, below), self.condition(scope, below)),
            8 | 9 => format!("({} OR {})", self.condition(scope, below), self.condition(scope, below)),
            10 => format!("NOT ({})", self.condition(scope, below)),
            11 => self.redundant_condition(scope),
            12 if self.theme == Theme::Fallible => self.fallible_condition(scope),
            13 | 14 => self.form(&["scalars"], Type::Bool, scope, below, ""),
            15..=18 if self.has_room(depth) => self.subquery_test(scope, below),
            _ => {
                let comparison = self.choices.pick(&["<=", ">", "<>"]);
                let right =
                    if self.choices.chance(50) { self.value(other, scope, below) } else { self.constant(other) };
                format!("{} {comparison} {right}", self.value(ty, scope, depth))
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
        let test = format!("{remainder} {} 2", self.choices.pick(&["<", ">=", "<>"]));
        if self.choices.chance(25) { format!("({guard} AND {test})") } else { test }
    }

    /// The shapes that simplify, which chance alone would hardly make.
    fn redundant_condition(&mut self, scope: &Scope) -> String {
        let [a, b, c] = [0; 3].map(|_| self.condition(scope, 0));
        let ty = self.present_type(scope);
        let [x, y] = [0; 2].map(|_| self.column(ty, scope));
        let [first, second, third] = [0; 3].map(|_| self.constant(ty));
        match self.choices.below(8) {
            0 => format!("({a} OR NOT ({a}))"),
            1 => format!("({a} OR (NOT ({a}) AND {b}))"),
            2 => format!("({a} AND (NOT ({a}) OR {b}))"),
            3 => format!("(({a} AND {b}) OR ({c} AND {a}))"),
            4 => format!("({x} = {y} OR ({x} IS NULL AND {y} IS NULL))"),
            5 => format!("({x} = {first} OR {a} OR {x} = {second} OR {x} = {third})"),
            6 => format!("({x} = {first} AND {x} = {y} AND {a})"),
            _ => self.choices.pick(&["true", "false", "NULL::boolean"]).to_owned(),
        }
    }

    fn subquery_test(&mut self, scope: &Scope, depth: usize) -> String {
        let inner = self.subquery_scope(scope);
        let types = Vec::from_iter((0..=usize::from(self.choices.chance(15))).map(|_| self.present_type(scope)));
        let selected = Vec::from_iter(types.iter().map(|&ty| self.comparable_type(ty)));
        let subquery = self.query(&selected, &inner, depth);
        let tests = ["EXISTS", "NOT EXISTS", "NOT EXISTS", "IN", "NOT IN", "IN", "< ANY", ">= ALL"];
        match self.choices.pick(&tests[..if self.theme == Theme::Large { 6 } else { 8 }]) {
            test if test.ends_with("EXISTS") => format!("{test} ({subquery})"),
            test => {
                let row = Vec::from_iter(types.iter().map(|&ty| self.column(ty, scope))).join(", ");
                format!("({row}) {test} ({subquery})")
            }
        }
    }
}

pub(super) fn of_type(columns: &[Column], ty: Type) -> Vec<String> {
    columns.iter().filter(|column| column.ty == ty).map(|column| column.sql.clone()).collect()
}
