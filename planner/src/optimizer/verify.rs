//! The checks that debug builds make of every plan that a rule returns.

use foldhash::HashMap;
use veer_expr::{Attribute, Expr, Op, SqlType, with_stack};

use crate::plan::{Branch, Node, Output, Plan};

/// Remembers the subplans that it has passed, by address, so that a rule pays only for the nodes that it made.
#[derive(Default)]
pub(super) struct Verifier {
    passed: HashMap<usize, Plan>,
}

type Verdict = Result<(), String>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Verifier {
    /// A column's type is part of its identity, so keeping the columns keeps their types.
    pub fn check_change(&mut self, before: &Plan, after: &Plan) -> Verdict {
        require(before.column_set().is_subset(after.column_set()), || "lost a column".into())?;
        require(after.outer_references().is_subset(before.outer_references()), || "reads a missing column".into())?;
        self.check(after)
    }

    fn check(&mut self, plan: &Plan) -> Verdict {
        if self.passed.insert(plan.address(), plan.clone()).is_some() {
            return Ok(());
        }
        plan.inputs().into_iter().try_for_each(|input| with_stack(|| self.check(input)))?;
        plan.node().expressions().into_iter().try_for_each(check_expression)?;
        match plan.node() {
            Node::Filter { condition, .. } => check_type(condition, &SqlType::Bool),
            Node::Project { outputs, .. } => check_outputs(outputs),
            Node::Aggregate(aggregate) => check_outputs(&aggregate.keys),
            Node::Join(join) => {
                let disjoint = join.left.column_set().is_disjoint(join.right.column_set());
                require(disjoint, || "put a column on both sides of a join".into())?;
                check_type(&join.condition, &SqlType::Bool)
            }
            Node::Values { columns, rows } => rows
                .iter()
                .try_for_each(|row| row.iter().zip(columns).try_for_each(|(expr, to)| check_type(expr, to.ty()))),
            Node::Union { columns, branches } => branches.iter().try_for_each(|branch| check_branch(branch, columns)),
            Node::With { definition, .. } => check_branch(definition, &definition.columns),
            Node::Recursive(recursive) => [&recursive.anchor, &recursive.step]
                .into_iter()
                .try_for_each(|branch| check_branch(branch, &recursive.columns)),
            _ => Ok(()),
        }
    }
}

fn check_outputs(outputs: &[Output]) -> Verdict {
    outputs.iter().try_for_each(|(column, expr)| check_type(expr, column.ty()))
}

fn check_branch(branch: &Branch, columns: &[Attribute]) -> Verdict {
    require(branch.columns.len() == columns.len(), || "changed the width of a branch".into())?;
    branch.columns.iter().zip(columns).try_for_each(|(source, column)| {
        require(branch.plan.column_set().contains(source), || format!("took {source:?} from a branch"))?;
        check_type(&source.into(), column.ty())
    })
}

fn check_expression(expr: &Expr) -> Verdict {
    let args = expr.args();
    match expr.op() {
        Op::And | Op::Or | Op::Not => args.iter().try_for_each(|arg| check_type(arg, &SqlType::Bool))?,
        Op::Compare(_) => check_type(&args[1], args[0].ty())?,
        Op::Coalesce => args.iter().try_for_each(|arg| check_type(arg, expr.ty()))?,
        Op::Case => args.chunks(2).try_for_each(|arm| check_type(&arm[arm.len() - 1], expr.ty()))?,
        _ => {}
    }
    args.iter().try_for_each(|arg| with_stack(|| check_expression(arg)))
}

/// Lengths and precisions may differ, as long as the values are stored alike and mean the same.
fn check_type(expr: &Expr, wanted: &SqlType) -> Verdict {
    let scale = |ty: &SqlType| ty.decimal_shape().map(|(_, scale)| scale);
    let found = expr.ty();
    let alike = found.unmodified() == wanted.unmodified() || found.is_string() && wanted.is_string();
    let fits = alike && found.physical() == wanted.physical() && scale(found) == scale(wanted);
    require(fits, || format!("left {expr:?} of type {found} in place of {wanted}"))
}
