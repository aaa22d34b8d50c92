//! The names of result columns, and suggestions for misspelt names.

use veer_expr::with_stack;

use crate::parse::ast::{self, Accessor, BodyKind, ExprKind, SelectItem};

pub const UNNAMED: &str = "?column?";

/// The candidate that `name` is most likely a slip for: one edit from it, or two if it is long.
pub fn nearest<'a, T>(name: &str, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Option<T> {
    let limit = match name.chars().count() {
        0..2 => 0,
        2..8 => 1,
        _ => 2,
    };
    let others = candidates.into_iter().filter(|(known, _)| *known != name);
    let distances =
        others.map(|(known, item)| (strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase()), item));
    distances.filter(|(distance, _)| *distance <= limit).min_by_key(|(distance, _)| *distance).map(|(_, item)| item)
}

/// What PostgreSQL calls a result column that has no alias.
pub fn column_name(expr: &ast::Expr) -> String {
    figure(expr).map_or(UNNAMED, |(name, _)| name).to_owned()
}

/// A name, and whether it is strong: a cast or a CASE gives its own only in place of a weak one.
fn figure(expr: &ast::Expr) -> Option<(&str, bool)> {
    fn inner(expr: &ast::Expr) -> Option<(&str, bool)> {
        with_stack(|| figure(expr))
    }
    fn strong(name: &str) -> Option<(&str, bool)> {
        Some((name, true))
    }
    match expr.get() {
        ExprKind::Column(name) | ExprKind::Wildcard(name) => strong(&name.last().value),
        ExprKind::Access(root, accessors) => match accessors.iter().rfind(|it| matches!(it, Accessor::Field(_))) {
            Some(Accessor::Field(field)) => strong(&field.value),
            _ => inner(root),
        },
        ExprKind::Collate(operand, _) => inner(operand),
        ExprKind::Cast { operand, ty, .. } => {
            inner(operand).filter(|(_, strong)| *strong).or(Some((&ty.name.last().value, false)))
        }
        ExprKind::Case { otherwise, .. } => {
            otherwise.as_ref().and_then(inner).filter(|(_, strong)| *strong).or(Some(("case", false)))
        }
        ExprKind::Call(call) => strong(&call.name.last().value),
        ExprKind::Json(form) => strong(form.kind.name()),
        ExprKind::Row { .. } => strong("row"),
        ExprKind::Array(_) | ExprKind::ArraySubquery(_) => strong("array"),
        ExprKind::Exists(_) => strong("exists"),
        ExprKind::Subquery(query) => {
            let mut body = &query.body;
            loop {
                body = match body.get() {
                    BodyKind::SetOperation(operation) => &operation.left,
                    BodyKind::Parenthesized(query) => &query.body,
                    BodyKind::Describe(_) | BodyKind::Summarize(_) | BodyKind::Change(_) => break None,
                    BodyKind::Values(_) => break strong("column1"),
                    BodyKind::Select(select) => {
                        break match select.items.first()? {
                            SelectItem::Expr(_, Some(alias)) => strong(&alias.value),
                            SelectItem::Expr(expr, None) if !matches!(expr.get(), ExprKind::Wildcard(_)) => {
                                strong(inner(expr).map_or(UNNAMED, |(name, _)| name))
                            }
                            _ => None,
                        };
                    }
                };
            }
        }
        _ => None,
    }
}
