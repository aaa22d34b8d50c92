//! A nested column is `jsonb` to users, but its leaves lie in the files as typed columns. A path with constant keys is
//! one of those, so no document need be made:
//!
//! ```text
//! Filter (who ->> 'id')::bigint = 7     Filter who.id = 7
//!   Scan events [who]                     Scan events [who.id]
//! ```
//!
//! A leaf below a list is an array. So `jsonb_array_elements(items)`, of whose items only fields are read, becomes
//! `unnest(items[].sku), unnest(items[].price)`.

use std::slice::from_ref;

use veer_expr::functions::{self, JsonKey, JsonPath, expands_json_array};
use veer_expr::{Attribute, Environment, Expr, Op, PathStep, SqlType, Value, with_stack};

use super::{definition, named};
use crate::plan::{Branch, Node, Plan, ProjectSet, Scan, SetCall};

rule!(
    ReadNestedLeaves,
    Whole(|root| root.rewrite_up(&mut with_leaves)),
    "Reads a field of a struct, a map or a list of structs as a column of its own, and makes no document."
);

#[derive(Clone)]
enum Step<'a> {
    Key(JsonKey<'a>),
    /// Into every item of an array, or just their number.
    Each(PathStep),
}

/// A path from a column.
fn steps<'a>(expr: &'a Expr, rest: &[Step<'a>]) -> Option<(&'a Attribute, Vec<Step<'a>>)> {
    let path = JsonPath::of(expr);
    let column = path.document.as_attribute().filter(|column| *column.ty() == SqlType::Jsonb)?;
    Some((column, path.keys.into_iter().map(Step::Key).chain(rest.iter().cloned()).collect()))
}

/// The node with its own expressions in terms of leaves.
fn with_leaves(plan: &Plan) -> Option<Plan> {
    let reads_document = |expr: &&Expr| expr.attributes().iter().any(|column| *column.ty() == SqlType::Jsonb);
    plan.node().expressions().iter().find(|expr| reads_document(expr))?;
    let mut inputs: Vec<Plan> = plan.inputs().into_iter().cloned().collect();
    let mut replace = |expr: &Expr| {
        let (path, rest) = match (functions::json_array_counted(expr), expr.op()) {
            (Some(array), _) => (array, vec![Step::Each(PathStep::Entries)]),
            (None, Op::Cast(_)) => (&expr.args()[0], Vec::new()),
            (None, _) if JsonPath::of(expr).gives_text => (expr, Vec::new()),
            _ => return None,
        };
        let (column, steps) = steps(path, &rest)?;
        let input = inputs.iter_mut().rfind(|input| input.column_set().contains(column))?;
        let (wider, leaf) = provide(input, column, &steps)?;
        let result = match expr.op() {
            _ if !rest.is_empty() => functions::call("cardinality", vec![leaf], &Environment::default()).ok(),
            Op::Cast(_) => functions::leaf_as(leaf, expr),
            _ => functions::leaf_text(leaf).ok(),
        };
        result.inspect(|_| *input = wider)
    };
    let rewritten = plan.map_expressions(|expr| Some(expr.replace(&mut replace)).filter(|new| new != expr))?;
    Some(rewritten.with_inputs(inputs))
}

/// `plan` with what more it takes to compute the leaf that lies at `path` in its `column`, and that leaf.
fn provide(plan: &Plan, column: &Attribute, path: &[Step]) -> Option<(Plan, Expr)> {
    let through = |input: &Plan, document: &Expr, path: &[Step]| {
        let (column, path) = steps(document, path).filter(|(column, _)| input.column_set().contains(column))?;
        with_stack(|| provide(input, column, &path))
    };
    match plan.node() {
        Node::Scan(scan) => from_scan(scan, column, path),
        Node::Project { outputs, input } => {
            let (input, leaf) = through(input, definition(column, outputs)?, path)?;
            let output = outputs.iter().find(|(_, known)| *known == leaf).cloned().unwrap_or_else(|| named(&leaf));
            let added = Some(output.clone()).filter(|output| !outputs.contains(output));
            Some((input.project(outputs.iter().cloned().chain(added).collect()), Expr::from(&output.0)))
        }
        Node::ProjectSet(set) if !set.input.column_set().contains(column) => {
            let mut calls = set.calls.clone();
            let call =
                calls.iter_mut().find(|call| expands_json_array(&call.function) && call.columns == from_ref(column))?;
            let (input, leaves) =
                through(&set.input, &call.args[0], &[&[Step::Each(PathStep::Elements)], path].concat())?;
            call.is_covered = true;
            unnested(ProjectSet { calls, input, ordinality: set.ordinality.clone() }, leaves)
        }
        Node::Union { columns, branches } => {
            let position = veer_expr::position_of(column, columns);
            let widened = |branch: &Branch| {
                let (plan, leaf) = as_column(through(&branch.plan, &Expr::from(&branch.columns[position]), path)?);
                Some(Branch { plan, columns: [&branch.columns[..], from_ref(leaf.as_attribute()?)].concat() })
            };
            let branches: Vec<Branch> = branches.iter().map(widened).collect::<Option<_>>()?;
            let leaf = branches.first()?.columns.last()?.fresh();
            let agree = branches.iter().all(|branch| branch.columns[columns.len()].ty() == leaf.ty());
            let columns = [&columns[..], from_ref(&leaf)].concat();
            agree.then(|| (Node::Union { columns, branches }.into(), Expr::from(&leaf)))
        }
        Node::Aggregate(_) | Node::Recursive(_) => None,
        node => {
            let mut inputs: Vec<Plan> = plan.inputs().into_iter().cloned().collect();
            let input = inputs.iter_mut().rfind(|input| input.column_set().contains(column))?;
            let found = through(input, &Expr::from(column), path)?;
            // A map's keys and values are not carried further than they must be.
            let (wider, leaf) = if matches!(node, Node::Filter { .. }) { found } else { as_column(found) };
            *input = wider;
            Some((plan.with_inputs(inputs), leaf))
        }
    }
}

fn as_column((plan, leaf): (Plan, Expr)) -> (Plan, Expr) {
    if leaf.as_attribute().is_some() {
        return (plan, leaf);
    }
    let output = named(&leaf);
    let column = Expr::from(&output.0);
    (plan.extend(vec![output]), column)
}

fn from_scan(scan: &Scan, column: &Attribute, path: &[Step]) -> Option<(Plan, Expr)> {
    let with_index_at = |(place, step): (usize, &Step)| {
        let Step::Key(JsonKey::Either(_, index)) = *step else { return None };
        read_leaf(scan, column, &[&path[..place], &[Step::Key(JsonKey::Index(index))], &path[place + 1..]].concat())
    };
    read_leaf(scan, column, path).or_else(|| path.iter().enumerate().find_map(with_index_at))
}

/// Each key is a field of a struct, but for at most one, which is a map's key or a list's index.
fn read_leaf(scan: &Scan, column: &Attribute, path: &[Step]) -> Option<(Plan, Expr)> {
    let (position, _) = scan.columns.iter().find(|(_, known)| known == column)?;
    let as_stored = |step: &Step| match step {
        Step::Key(JsonKey::Name(name) | JsonKey::Either(name, _)) => PathStep::Field((*name).into()),
        Step::Key(JsonKey::Index(_)) => PathStep::Elements,
        Step::Each(step) => step.clone(),
    };
    let (steps, mut wider): (Vec<_>, _) = (path.iter().map(as_stored).collect(), scan.clone());
    let mut read = |steps: &[PathStep]| {
        let (leaf, field) = scan.table.leaf(*position, steps)?;
        let known = wider.columns.iter().position(|(known, _)| *known == leaf).unwrap_or_else(|| {
            wider.columns.push((leaf, Attribute::new(field.name, field.ty)));
            wider.columns.len() - 1
        });
        Some(Expr::from(&wider.columns[known].1))
    };
    let index =
        path.iter().find_map(|step| if let Step::Key(JsonKey::Index(index)) = step { Some(*index) } else { None });
    let leaf = match (read(&steps), index) {
        (Some(leaf), None) => leaf,
        (Some(leaves), Some(index)) => {
            let subscript = Expr::literal(Value::int(i32::from(index) + 1), SqlType::Int4);
            functions::call("array_element", vec![leaves, subscript], &Environment::default()).ok()?
        }
        (None, _) => steps.iter().enumerate().find_map(|(place, step)| {
            let PathStep::Field(key) = step else { return None };
            let values = read(&[&steps[..place], &[PathStep::MapValues], &steps[place + 1..]].concat())?;
            functions::map_value(read(&[&steps[..place], &[PathStep::MapKeys]].concat())?, values, key)
        })?,
    };
    Some((Node::Scan(wider).into(), leaf))
}

/// The calls run in step, so the elements of `leaves` come beside the items that they belong to.
fn unnested(mut set: ProjectSet, leaves: Expr) -> Option<(Plan, Expr)> {
    let name = leaves.as_attribute().map_or("item", Attribute::name).to_owned();
    let (function, args) = functions::set_returning("unnest", vec![leaves], &Environment::default()).ok()?;
    let known = set.calls.iter().position(|call| call.function.size == function.size && call.args == args);
    let known = known.unwrap_or_else(|| {
        let columns = vec![Attribute::new(name, function.columns[0].ty.clone())];
        set.calls.push(SetCall { function, args, columns, is_covered: false });
        set.calls.len() - 1
    });
    let element = Expr::from(&set.calls[known].columns[0]);
    Some((Node::ProjectSet(set).into(), element))
}
