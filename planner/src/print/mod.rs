//! The parts of a plan as text that reads like SQL.

mod logical;

use foldhash::HashMap;
pub use logical::{explain_logical, explain_rules};
use veer_expr::{Attribute, Environment, Expr, Op, Physical, SqlType, Value, format, with_stack};

use crate::plan::{
    AggregateCall, Barrier, GroupingSets, JoinKind, Output, Partitioning, Scan, SetCall, SortKey, WindowCall,
    WindowFunction,
};

/// A longer IN list is cut short.
const MAX_LISTED_VALUES: usize = 20;

/// Qualifies a column by its table's alias where the bare name would be ambiguous.
#[derive(Default)]
pub struct Names {
    aliases: HashMap<Attribute, String>,
    uses: HashMap<String, usize>,
    environment: Environment,
}

pub fn list<T>(items: &[T], text: impl FnMut(&T) -> String) -> String {
    items.iter().map(text).collect::<Vec<_>>().join(", ")
}

pub fn table(scan: &Scan) -> String {
    aliased(scan.table.name(), &scan.alias)
}

pub fn view(barrier: &Barrier) -> String {
    aliased(&barrier.view, &barrier.alias)
}

fn aliased(name: &str, alias: &str) -> String {
    if name == alias { name.to_owned() } else { format!("{name} {alias}") }
}

pub fn join_kind(kind: &JoinKind, names: &Names) -> String {
    match kind {
        JoinKind::Mark { test, .. } if test.as_bool() == Some(true) => "mark".into(),
        JoinKind::Mark { test, .. } => format!("mark ({})", names.expr(test)),
        JoinKind::First(first) => {
            let kind = if first.is_outer { "left" } else { "inner" };
            format!("{kind}, first {} by [{}]", first.count, names.sort_keys(&first.order))
        }
        plain => format!("{plain:?}").to_lowercase(),
    }
}

impl Names {
    pub fn add_scan(&mut self, scan: &Scan) {
        self.add_columns(scan.columns.iter().map(|(_, column)| column), &scan.alias);
    }

    pub fn add_barrier(&mut self, barrier: &Barrier) {
        self.add_columns(&barrier.columns, &barrier.alias);
    }

    fn add_columns<'a>(&mut self, columns: impl IntoIterator<Item = &'a Attribute>, alias: &str) {
        for column in columns {
            if self.aliases.insert(column.clone(), alias.to_owned()).is_none() {
                *self.uses.entry(column.name().to_owned()).or_default() += 1;
            }
        }
    }

    pub fn column(&self, column: &Attribute) -> String {
        match self.aliases.get(column) {
            Some(alias) if self.uses[column.name()] > 1 => format!("{alias}.{}", column.name()),
            _ => column.name().to_owned(),
        }
    }

    /// Empty for `true`.
    pub fn condition(&self, condition: &Expr) -> String {
        if condition.conjuncts().is_empty() { String::new() } else { self.expr(condition) }
    }

    pub fn exprs(&self, exprs: &[Expr]) -> String {
        list(exprs, |expr| self.expr(expr))
    }

    pub fn expr(&self, expr: &Expr) -> String {
        // An operand needs parentheses unless it binds tighter than this.
        let operand = |arg: &Expr| match with_stack(|| self.expr(arg)) {
            text if binding(arg) > binding(expr) => text,
            text => format!("({text})"),
        };
        let joined = |separator: &str| expr.args().iter().map(operand).collect::<Vec<_>>().join(separator);
        match (expr.op(), expr.args()) {
            (Op::Attribute(column), _) => self.column(column),
            (Op::Literal(value), _) => self.literal(value, expr.ty()),
            (Op::Call(function), [_, _]) if is_operator(&function.name) => joined(&format!(" {} ", function.name)),
            (Op::Call(function), [arg]) if is_operator(&function.name) => format!("{}{}", function.name, operand(arg)),
            (Op::Call(function), args) => format!("{}({})", function.name, with_stack(|| self.exprs(args))),
            (Op::Cast(_), _) => format!("{}::{}", joined(""), type_name(expr.ty())),
            (Op::Compare(comparison), _) => joined(&format!(" {} ", comparison.symbol())),
            (Op::InList(values), args) => {
                let shown = &values[..values.len().min(MAX_LISTED_VALUES)];
                let more = if shown.len() < values.len() { ", …" } else { "" };
                format!("{} IN ({}{more})", joined(""), list(shown, |value| self.literal(value, args[0].ty())))
            }
            (Op::And, _) => joined(" AND "),
            (Op::Or, _) => joined(" OR "),
            (Op::Not, [test]) if *test.op() == Op::IsNull => {
                with_stack(|| self.expr(test)).trim_end_matches("NULL").to_owned() + "NOT NULL"
            }
            (Op::Not, _) => format!("NOT {}", joined("")),
            (Op::IsNull, _) => format!("{} IS NULL", joined("")),
            (Op::Coalesce, args) => format!("coalesce({})", with_stack(|| self.exprs(args))),
            (Op::Case, args) => {
                let arms = args.chunks(2).map(|arm| match arm {
                    [when, then] => format!("WHEN {} THEN {}", self.expr(when), self.expr(then)),
                    otherwise => format!("ELSE {}", self.exprs(otherwise)),
                });
                format!("CASE {} END", with_stack(|| arms.collect::<Vec<_>>().join(" ")))
            }
        }
    }

    fn literal(&self, value: &Value, ty: &SqlType) -> String {
        let text = || format::to_text(value, ty, &self.environment);
        match value {
            Value::Null => "NULL".into(),
            Value::Bool(value) => value.to_string(),
            _ if ty.is_integer() || ty.physical() == Physical::F64 || ty.unmodified() == SqlType::Numeric => text(),
            _ => format!("'{}'", text().replace('\'', "''")),
        }
    }

    pub fn outputs(&self, outputs: &[Output]) -> String {
        list(outputs, |(column, expr)| match expr.as_attribute() {
            Some(source) if source.name() == column.name() => self.column(source),
            _ => format!("{} AS {}", self.expr(expr), column.name()),
        })
    }

    pub fn sort_keys(&self, keys: &[SortKey]) -> String {
        list(keys, |SortKey { expr, order }| {
            let suffix = match (order.descending, order.nulls_first) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, true) => " DESC",
                (true, false) => " DESC NULLS LAST",
            };
            self.expr(expr) + suffix
        })
    }

    pub fn grouping_sets(&self, keys: &[Output], grouping: Option<&GroupingSets>) -> String {
        let sets = grouping.map_or(&[][..], |grouping| &grouping.sets);
        list(sets, |set| format!("({})", list(set, |&key| keys[key].0.name().to_owned())))
    }

    pub fn aggregate_call(&self, call: &AggregateCall) -> String {
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let args = if call.args.is_empty() { "*".into() } else { self.exprs(&call.args) };
        let order =
            if call.order.is_empty() { String::new() } else { format!(" ORDER BY {}", self.sort_keys(&call.order)) };
        format!("{}({distinct}{args}{order}){}", call.function.name, self.call_filter(&call.filter))
    }

    pub fn window_call(&self, call: &WindowCall) -> String {
        let counts_rows = call.args.is_empty() && matches!(call.function, WindowFunction::Aggregate(_));
        let args = if counts_rows { "*".into() } else { self.exprs(&call.args) };
        format!("{}({args}){}", call.function.name(), self.call_filter(&call.filter))
    }

    pub fn set_calls(&self, calls: &[SetCall]) -> String {
        list(calls, |call| format!("{}({})", call.function.name, self.exprs(&call.args)))
    }

    pub fn partitioning(&self, scheme: Partitioning, count: Option<u32>, keys: &[SortKey]) -> String {
        let scheme = match scheme {
            Partitioning::Hash if keys.is_empty() => "round robin".to_owned(),
            other => format!("{other:?}").to_lowercase(),
        };
        let count = count.map(|count| format!(" into {count}")).unwrap_or_default();
        let keys = if keys.is_empty() { String::new() } else { format!(" by [{}]", self.sort_keys(keys)) };
        format!("{scheme}{count}{keys}")
    }

    fn call_filter(&self, filter: &Expr) -> String {
        if filter.conjuncts().is_empty() { String::new() } else { format!(" FILTER (WHERE {})", self.expr(filter)) }
    }
}

fn type_name(ty: &SqlType) -> String {
    match ty {
        SqlType::Decimal { precision, scale } => format!("{ty}({precision}, {scale})"),
        SqlType::Varchar(Some(length)) | SqlType::Bpchar(Some(length)) => format!("{ty}({length})"),
        _ => ty.to_string(),
    }
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// How tightly an expression holds together in text.
fn binding(expr: &Expr) -> u8 {
    match expr.op() {
        Op::Or | Op::And => 1,
        Op::Not => 2,
        Op::Compare(_) | Op::InList(_) | Op::IsNull => 3,
        Op::Call(function) if is_operator(&function.name) => 4,
        Op::Cast(_) => 5,
        _ => 6,
    }
}
