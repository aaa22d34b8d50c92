//! Prints expressions. An operand that has an operator of its own gets parentheses, except along `a + b - c`.

use std::fmt::{self, Display, Formatter, from_fn};

use super::pieces::{clause, commas, optional, separated, string, when};
use crate::parse::ast::{
    Accessor, Argument, Between, Call, CaseArm, CastKind, Expr, ExprKind, Frame, FrameBound, FrameExclusion,
    FrameUnits, Ident, Literal, Operator, OrderKey, Over, Precedence, Quantifier, Test, TypeName, Window,
};

pub fn operand(expr: &Expr) -> impl Display {
    from_fn(move |f| match expr.get() {
        ExprKind::Prefix(..)
        | ExprKind::Binary(..)
        | ExprKind::Quantified { .. }
        | ExprKind::Connective(..)
        | ExprKind::Not(_)
        | ExprKind::Is { .. }
        | ExprKind::Between(_)
        | ExprKind::In { .. }
        | ExprKind::Collate(..) => write!(f, "({expr})"),
        _ => expr.fmt(f),
    })
}

/// A subquery brings its own parentheses.
fn parenthesized(items: &[Expr]) -> impl Display {
    from_fn(move |f| match items {
        [only] if matches!(only.get(), ExprKind::Subquery(_)) => only.fmt(f),
        _ => write!(f, "({})", commas(items)),
    })
}

fn continues_chain(left: &Expr, operator: &Operator) -> bool {
    let level = Precedence::of(&operator.symbol);
    level != Precedence::Comparison
        && matches!(left.get(), ExprKind::Binary(_, inner, _) if Precedence::of(&inner.symbol) == level)
}

impl Display for ExprKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            ExprKind::Column(name) => name.fmt(f),
            ExprKind::Wildcard(name) => write!(f, "{name}.*"),
            ExprKind::All => f.write_str("ALL"),
            ExprKind::Default => f.write_str("DEFAULT"),
            ExprKind::Literal(literal) => literal.fmt(f),
            ExprKind::Parameter(number) => write!(f, "${number}"),
            ExprKind::Prefix(Operator { symbol, .. }, right) => match Precedence::of(symbol) {
                Precedence::Sum | Precedence::Other => write!(f, "{symbol} {}", operand(right)),
                _ => write!(f, "OPERATOR({symbol}) {}", operand(right)),
            },
            ExprKind::Binary(left, operator, right) if continues_chain(left, operator) => {
                write!(f, "{left} {} {}", operator.symbol, operand(right))
            }
            ExprKind::Binary(left, operator, right) => {
                write!(f, "{} {} {}", operand(left), operator.symbol, operand(right))
            }
            ExprKind::Quantified { left, operator, quantifier, set } => {
                let keyword = if *quantifier == Quantifier::Any { "ANY" } else { "ALL" };
                let set = parenthesized(std::slice::from_ref(set));
                write!(f, "{} {} {keyword} {set}", operand(left), operator.symbol)
            }
            ExprKind::Connective(connective, terms) => {
                separated(terms.iter().map(operand), &format!(" {} ", connective.keyword())).fmt(f)
            }
            ExprKind::Not(right) => write!(f, "NOT {}", operand(right)),
            ExprKind::Is { operand: left, negated, test, .. } => {
                write!(f, "{} IS {}{test}", operand(left), when(*negated, "NOT "))
            }
            ExprKind::Between(Between { value, negated, symmetric, low, high, .. }) => {
                write!(f, "{} {}BETWEEN {}", operand(value), when(*negated, "NOT "), when(*symmetric, "SYMMETRIC "))?;
                write!(f, "{} AND {}", operand(low), operand(high))
            }
            ExprKind::In { value, negated, list } => {
                write!(f, "{} {}IN {}", operand(value), when(*negated, "NOT "), parenthesized(list))
            }
            ExprKind::Call(call) => call.fmt(f),
            ExprKind::Cast { kind, operand, ty } => {
                write!(f, "{}CAST({operand} AS {ty})", when(*kind == CastKind::TryCast, "TRY_"))
            }
            ExprKind::Case { operand, arms, otherwise } => {
                write!(f, "CASE{}", optional(" ", operand.as_ref()))?;
                for CaseArm { condition, result } in arms {
                    write!(f, " WHEN {condition} THEN {result}")?;
                }
                write!(f, "{} END", optional(" ELSE ", otherwise.as_ref()))
            }
            ExprKind::Row { fields, has_keyword } => write!(f, "{}({})", when(*has_keyword, "ROW"), commas(fields)),
            ExprKind::Array(items) => write!(f, "ARRAY[{}]", commas(items)),
            ExprKind::ArraySubquery(query) => write!(f, "ARRAY({query})"),
            ExprKind::Exists(query) => write!(f, "EXISTS ({query})"),
            ExprKind::Subquery(query) => write!(f, "({query})"),
            ExprKind::Access(root, accessors) => write!(f, "({root}){}", separated(accessors, "")),
            ExprKind::Expand(record) => write!(f, "({record}).*"),
            ExprKind::Collate(left, collation) => write!(f, "{} COLLATE {collation}", operand(left)),
            ExprKind::FormatJson(left, format) => write!(f, "{} {format}", operand(left)),
            ExprKind::Json(form) => form.fmt(f),
        }
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Literal::Null => f.write_str("NULL"),
            Literal::Boolean(value) => value.fmt(f),
            Literal::Number(digits) => f.write_str(digits),
            Literal::String(text) => f.write_str(&string(text)),
            Literal::Bits { prefix, digits } => write!(f, "{prefix}'{}'", digits.replace('\'', "''")),
        }
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Test::Null => f.write_str("NULL"),
            Test::True => f.write_str("TRUE"),
            Test::False => f.write_str("FALSE"),
            Test::Unknown => f.write_str("UNKNOWN"),
            Test::DistinctFrom(right) => write!(f, "DISTINCT FROM {}", operand(right)),
            Test::Json { kind, unique_keys } => write!(f, "JSON {kind}{}", when(*unique_keys, " WITH UNIQUE KEYS")),
        }
    }
}

impl Display for Accessor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Accessor::Field(name) => write!(f, ".{name}"),
            Accessor::Index(index) => write!(f, "[{index}]"),
            Accessor::Slice(lower, upper) => {
                write!(f, "[{} : {}]", optional("", lower.as_ref()), optional("", upper.as_ref()))
            }
        }
    }
}

impl Display for TypeName {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let modifiers = clause("(", &self.modifiers, ")");
        match self.fields {
            None => write!(f, "{}{modifiers}", self.name)?,
            Some([first, last]) => {
                let fields = if first == last { first.to_owned() } else { format!("{first} TO {last}") };
                if last == "second" {
                    write!(f, "interval {fields}{modifiers}")?;
                } else {
                    write!(f, "interval{modifiers} {fields}")?;
                }
            }
        }
        f.write_str(when(self.is_array, "[]"))
    }
}

impl Call {
    /// Its name in capitals, if PostgreSQL knows it only as a keyword.
    fn keyword(&self) -> Option<String> {
        let [Ident { value, is_quoted: true, .. }] = &self.name.0[..] else { return None };
        let has_clauses = self.star
            || self.distinct
            || self.ignores_nulls
            || self.filter.is_some()
            || self.over.is_some()
            || !(self.order.is_empty() && self.within_group.is_empty())
            || self.args.iter().any(|arg| arg.is_variadic || arg.name.is_some());
        let fits = matches!(
            (&value[..], self.args.len()),
            ("current_catalog" | "current_date" | "current_role" | "current_user" | "session_user" | "user", 0)
                | ("current_time" | "current_timestamp" | "localtime" | "localtimestamp", 0 | 1)
                | ("coalesce" | "greatest" | "least" | "grouping", 1..)
                | ("json_scalar", 1)
                | ("nullif", 2)
        );
        (fits && !has_clauses).then(|| value.to_uppercase())
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(keyword) = self.keyword() {
            return write!(f, "{keyword}{}", clause("(", &self.args, ")"));
        }
        write!(f, "{}({}{}", self.name, when(self.star, "*"), when(self.distinct, "DISTINCT "))?;
        write!(f, "{}{}", commas(&self.args), clause(" ORDER BY ", &self.order, ""))?;
        write!(f, "{})", when(self.ignores_nulls, " IGNORE NULLS"))?;
        clause(" WITHIN GROUP (ORDER BY ", &self.within_group, ")").fmt(f)?;
        clause(" FILTER (WHERE ", self.filter.as_slice(), ")").fmt(f)?;
        optional(" OVER ", self.over.as_ref()).fmt(f)
    }
}

impl Display for Over {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Over::Named(name) => name.fmt(f),
            Over::Window(window) => window.fmt(f),
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", when(self.is_variadic, "VARIADIC "), clause("", self.name.as_slice(), " => "), self.value)
    }
}

impl Display for OrderKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let nulls = if self.nulls_first { " NULLS FIRST" } else { " NULLS LAST" };
        write!(f, "{}{}{}", self.expr, when(self.descending, " DESC"), when(self.nulls_first != self.descending, nulls))
    }
}

impl Display for Window {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "({}{}", optional("", self.base.as_ref()), clause(" PARTITION BY ", &self.partition, ""))?;
        write!(f, "{}{})", clause(" ORDER BY ", &self.order, ""), optional(" ", self.frame.as_ref()))
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let units = match self.units {
            FrameUnits::Rows => "ROWS",
            FrameUnits::Range => "RANGE",
            FrameUnits::Groups => "GROUPS",
        };
        let exclusion = match self.exclusion {
            FrameExclusion::NoOthers => "",
            FrameExclusion::CurrentRow => " EXCLUDE CURRENT ROW",
            FrameExclusion::Group => " EXCLUDE GROUP",
            FrameExclusion::Ties => " EXCLUDE TIES",
        };
        write!(f, "{units} BETWEEN {} AND {}{exclusion}", self.start, self.end)
    }
}

impl Display for FrameBound {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            FrameBound::Preceding(None) => f.write_str("UNBOUNDED PRECEDING"),
            FrameBound::Preceding(Some(offset)) => write!(f, "({offset}) PRECEDING"),
            FrameBound::CurrentRow => f.write_str("CURRENT ROW"),
            FrameBound::Following(Some(offset)) => write!(f, "({offset}) FOLLOWING"),
            FrameBound::Following(None) => f.write_str("UNBOUNDED FOLLOWING"),
        }
    }
}
