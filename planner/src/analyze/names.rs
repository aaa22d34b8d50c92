//! The names of result columns, and suggestions for misspelt names.

use sqlparser::ast::{self, AccessExpr, ArrayElemTypeDef, DataType, SelectItem, SetExpr};
use veer_expr::with_stack;

use crate::parse::syntax::{Callee, Form, callee, idents, operands, string_value};

pub const UNNAMED: &str = "?column?";

/// The candidate whose name is most like `name`, if any is close.
pub fn nearest<'a, T>(name: &str, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Option<T> {
    let limit = (name.len() / 2).min(3);
    let distances = candidates
        .into_iter()
        .map(|(known, item)| (strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase()), item));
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
    match expr {
        ast::Expr::Identifier(name) => strong(&name.value),
        ast::Expr::CompoundIdentifier(parts) => strong(&parts.last()?.value),
        ast::Expr::QualifiedWildcard(name, _) => strong(&idents(name).pop()?.value),
        ast::Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain
                .iter()
                .rev()
                .find_map(|access| if let AccessExpr::Dot(field) = access { Some(field) } else { None });
            inner(field.unwrap_or(root))
        }
        ast::Expr::Nested(expr) | ast::Expr::Collate { expr, .. } => inner(expr),
        ast::Expr::Cast { expr, data_type, .. } => {
            inner(expr).filter(|(_, strong)| *strong).or_else(|| Some((type_name(data_type)?, false)))
        }
        ast::Expr::Case { else_result, .. } => {
            else_result.as_deref().and_then(inner).filter(|(_, strong)| *strong).or(Some(("case", false)))
        }
        ast::Expr::Function(function) => match callee(&function.name) {
            Callee::Function => strong(&idents(&function.name).pop()?.value),
            Callee::Form(Form::Builtin) => strong(string_value(operands(function)[0])),
            Callee::Form(Form::Row) => strong("row"),
            Callee::Form(Form::ArrayOf) => strong("array"),
            _ => None,
        },
        ast::Expr::Tuple(_) => strong("row"),
        ast::Expr::Array(_) => strong("array"),
        ast::Expr::Exists { .. } => strong("exists"),
        ast::Expr::Subquery(query) => {
            let mut body = &*query.body;
            loop {
                body = match body {
                    SetExpr::SetOperation { left, .. } => left,
                    SetExpr::Query(query) => &query.body,
                    SetExpr::Select(select) => {
                        break match select.projection.first()? {
                            SelectItem::ExprWithAlias { alias, .. } => strong(&alias.value),
                            SelectItem::UnnamedExpr(expr) => strong(inner(expr).map_or(UNNAMED, |(name, _)| name)),
                            _ => None,
                        };
                    }
                    _ => break strong("column1"),
                };
            }
        }
        _ => None,
    }
}

fn type_name(data_type: &DataType) -> Option<&str> {
    match data_type {
        DataType::Custom(name, _) => Some(&idents(name).pop()?.value),
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => type_name(element),
        _ => None,
    }
}
