use std::ops::Range;
use std::sync::Arc;

use veer_expr::{Column, Comparison, Expr, Function, Kernel, Op, Properties, SqlType, VectorBuilder, with_stack};

use crate::plan::{JoinKind, Node, Plan};

rule!(
    PrefilterFallible,
    Whole(prefilter_fallible),
    "Filters a table by a copy of a condition that could raise if it moved there. The copy is true where it would."
);

/// The original stays above the join, and raises for just the rows that it did. Runs once, or it would copy again.
fn prefilter_fallible(plan: &Plan) -> Option<Plan> {
    plan.rewrite_up(&mut |plan| {
        let (condition, target) = match plan.node() {
            Node::Filter { condition, input } if matches!(input.node(), Node::Join(_)) => (condition, None),
            Node::Join(join) if join.kind != JoinKind::Full => (&join.condition, Some(join)),
            _ => return None,
        };
        plan.map_inputs(|input| {
            // The left rows of other joins are kept whether or not they match.
            let drops_rows = target.is_none_or(|join| {
                matches!(join.kind, JoinKind::Inner | JoinKind::Semi) || input.address() == join.right.address()
            });
            let wanted = |term: &&Expr| drops_rows && term.can_fail() && !term.is_volatile() && sinks(term, input);
            let copies = condition.conjuncts().iter().filter(wanted).filter_map(null_for_errors);
            let copies: Vec<_> = copies.map(|copy| Expr::coalesce(vec![copy, Expr::boolean(true)])).collect();
            (!copies.is_empty()).then(|| input.filter(Expr::and(copies)))
        })
    })
}

/// Whether a filter by `term` on `plan` would get below all of its joins.
fn sinks(term: &Expr, mut plan: &Plan) -> bool {
    while !term.attributes().is_empty() && term.reads_only(plan.column_set()) {
        plan = match plan.node() {
            Node::Filter { input, .. } => input,
            Node::Join(join) if join.kind == JoinKind::Full => return false,
            Node::Join(join) if join.kind == JoinKind::Inner && term.reads_any(join.right.column_set()) => &join.right,
            Node::Join(join) => &join.left,
            _ => return true,
        };
    }
    false
}

/// An expression that is NULL where `expr` raises. `None` where some part would hide that NULL, as COALESCE does.
fn null_for_errors(expr: &Expr) -> Option<Expr> {
    if !expr.can_fail() {
        return Some(expr.clone());
    }
    let op = match expr.op() {
        Op::Call(function) if function.properties.strict => Op::Call(never_failing(function, expr.ty())),
        Op::Cast(function) => Op::Cast(never_failing(function, expr.ty())),
        Op::Case if !expr.args().chunks_exact(2).any(|arm| arm[0].can_fail()) => Op::Case,
        Op::Compare(Comparison::NotDistinct) => return None,
        op @ (Op::Compare(_) | Op::InList(_) | Op::And | Op::Or | Op::Not) => op.clone(),
        _ => return None,
    };
    let args = expr.args().iter().map(|arg| with_stack(|| null_for_errors(arg))).collect::<Option<_>>()?;
    Some(Expr::new(op, args, expr.ty().clone()))
}

/// Unlike the `try_` functions, it hides errors of every class.
fn never_failing(function: &Function, ty: &SqlType) -> Function {
    if !function.properties.can_fail {
        return function.clone();
    }
    let (failing, physical) = (function.kernel.clone(), ty.physical());
    let kernel: Kernel = Arc::new(move |args, rows| {
        failing(args, rows).or_else(|_| {
            let mut results = VectorBuilder::with_capacity(physical, rows);
            bisect(&failing, args, 0..rows, &mut results);
            Ok(results.finish().into())
        })
    });
    let properties = Properties { can_fail: false, preserves_non_null: false, monotone: false, ..function.properties };
    Function { name: function.name.clone(), properties, kernel }
}

/// Appends the results for `rows`, of which at least one fails.
fn bisect(kernel: &Kernel, args: &[Column], rows: Range<usize>, results: &mut VectorBuilder) {
    if rows.len() == 1 {
        return results.push_null();
    }
    let middle = rows.start.midpoint(rows.end);
    for half in [rows.start..middle, middle..rows.end].into_iter().filter(|half| !half.is_empty()) {
        match kernel(&args.iter().map(|arg| arg.slice(half.clone())).collect::<Vec<_>>(), half.len()) {
            Ok(column) => results.extend(&column),
            Err(_) => bisect(kernel, args, half, results),
        }
    }
}
