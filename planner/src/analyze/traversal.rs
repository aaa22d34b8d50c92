//! The SEARCH and CYCLE clauses of a recursive query. Each adds columns, which a row computes from those of its parent.

use veer_expr::cast::{Scales, unify};
use veer_expr::functions::{array_constructor, compare_any, record_field};
use veer_expr::{Attribute, Comparison, Error, Expr, Result, bail, error, with_stack};

use super::{Analyzer, output};
use crate::Plan;
use crate::parse::ast::{Ident, Traversal, TraversalKind};
use crate::plan::{Node, Recursive, SharedId, pass_through};

impl<'a> Analyzer<'a> {
    pub fn traversed(&mut self, recursive: Recursive, clause: &'a Traversal) -> Result<Recursive> {
        let Recursive { id, mut columns, anchor, step, distinct } = recursive;
        let Traversal { kind, keys, added } = clause;
        let find = |name: &Ident| columns.iter().position(|column| column.name() == name.value);
        if let Some(taken) = added.iter().find(|name| find(name).is_some()) {
            return Err(error!(SYNTAX_ERROR, "column name \"{}\" already used in WITH query column list", taken.value)
                .at(taken.span.start));
        }
        let repeated = |names: &'a [Ident]| {
            let is_repeated = |(at, name): &(usize, &Ident)| names[..*at].iter().any(|it| it.value == name.value);
            names.iter().enumerate().find(is_repeated).map(|(_, name)| name)
        };
        if let Some(name) = repeated(keys) {
            return Err(
                error!(DUPLICATE_COLUMN, "column \"{}\" specified more than once", name.value).at(name.span.start)
            );
        } else if let Some(name) = repeated(added) {
            let error = error!(SYNTAX_ERROR, "cycle mark column name and cycle path column name are the same");
            return Err(error.at(name.span.start));
        }
        let position_of = |name: &Ident| {
            find(name).ok_or_else(|| {
                error!(SYNTAX_ERROR, "column \"{}\" not in WITH query column list", name.value).at(name.span.start)
            })
        };
        let read = keys.iter().map(position_of).collect::<Result<Vec<_>>>()?;
        let keys = |plan: &Plan| read.iter().map(|&index| Expr::from(&plan.columns()[index])).collect::<Vec<_>>();

        let marks = match kind {
            TraversalKind::Cycle(marks) => self.in_block(Scales::Kept, |this| this.expanded_list(marks))?,
            _ => Vec::new(),
        };
        let marks = unify(marks.into_iter().map(|(_, mark)| mark).collect(), "CYCLE", Scales::Kept, self.env)?;
        let leveled = |depth: Expr, plan: &Plan| self.anonymous_record([vec![depth], keys(plan)].concat());
        let path = array_constructor(vec![self.anonymous_record(keys(&anchor.plan))?], self.env)?;
        let first = match kind {
            TraversalKind::BreadthFirst => vec![leveled(Expr::int8(0), &anchor.plan)?],
            TraversalKind::Cycle(_) => vec![marks[1].clone(), path],
            TraversalKind::DepthFirst => vec![path],
        };
        let first: Vec<_> = added.iter().zip(first).map(|(alias, expr)| output(&alias.value, expr)).collect();

        let parents: Vec<Attribute> = first.iter().map(|(column, _)| column.fresh()).collect();
        let (parent_mark, parent) = (Expr::from(&parents[0]), Expr::from(&parents[parents.len() - 1]));
        // A row that closes a cycle is given out, but has no children.
        let has_children = match kind {
            TraversalKind::Cycle(_) => self.compare(parent_mark, Comparison::Ne, marks[0].clone())?,
            _ => Expr::boolean(true),
        };
        let extra: Vec<_> = (columns.len()..).zip(parents).collect();
        let widened = with_parents(&step.plan, id, &extra)?.unwrap_or_else(|| step.plan.clone()).filter(has_children);
        let row = self.anonymous_record(keys(&step.plan))?;
        let longer = || self.function("array_append", vec![parent.clone(), row.clone()]);
        let next = match kind {
            TraversalKind::BreadthFirst => {
                vec![leveled(
                    self.function("+", vec![record_field(parent.clone(), 0, self.env)?, Expr::int8(1)])?,
                    &step.plan,
                )?]
            }
            TraversalKind::Cycle(_) => {
                let seen = compare_any(row.clone(), Comparison::Eq, parent.clone(), self.env)?;
                vec![Expr::case([(seen, marks[0].clone())], marks[1].clone()), longer()?]
            }
            TraversalKind::DepthFirst => vec![longer()?],
        };
        let next = first.iter().map(|(column, _)| column.fresh()).zip(next);
        let step = widened.project(step.columns.iter().map(pass_through).chain(next).collect()).into();
        columns.extend(first.iter().map(|(column, _)| column.fresh()));
        Ok(Recursive { id, columns, anchor: anchor.plan.extend(first).into(), step, distinct })
    }
}

/// The plan with `extra` columns of the last round read and passed up. `None` if it doesn't read that round.
fn with_parents(plan: &Plan, id: SharedId, extra: &[(usize, Attribute)]) -> Result<Option<Plan>> {
    let mut node = plan.node().clone();
    let mut reads = false;
    for input in node.inputs_mut() {
        if let Some(widened) = with_stack(|| with_parents(input, id, extra))? {
            (*input, reads) = (widened, true);
        }
    }
    match &mut node {
        Node::SharedScan { id: read, columns, .. } if *read == id => columns.extend_from_slice(extra),
        _ if !reads => return Ok(None),
        Node::Project { outputs, .. } => outputs.extend(extra.iter().map(|(_, column)| pass_through(column))),
        Node::Aggregate(aggregate) if aggregate.grouping_sets.is_none() => {
            aggregate.keys.extend(extra.iter().map(|(_, column)| pass_through(column)));
        }
        _ => {}
    }
    let widened = Plan::new(node);
    if !widened.column_set().contains(&extra[0].1) {
        return Err(Error::unsupported("SEARCH or CYCLE where the recursive reference is not in the top-level SELECT"));
    }
    Ok(Some(widened))
}

pub fn not_recursive<T>() -> Result<T> {
    bail!(SYNTAX_ERROR, "WITH query with SEARCH or CYCLE is not recursive")
}
