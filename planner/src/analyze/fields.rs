//! Fields by dots: those of records, and those of nested columns, which have their own types.
//!
//! A nested column is `jsonb`, and `who.geo.lat` is `(who -> 'geo' ->> 'lat')::float8`, which a rule turns into a read of that
//! leaf. The type comes from the [`Structure`] of the table's column, which is traced to each item of FROM.

use std::sync::Arc;

use veer_expr::cast::{CastContext, cast};
use veer_expr::functions::{JsonKey, JsonPath, expands_json_array, json_as_array, record_field};
use veer_expr::{Attribute, Expr, Result, SqlState, SqlType, Structure, Value, bail, error, position_of, with_stack};

use super::deferred::Deferred;
use super::names::nearest;
use super::{Analyzer, At};
use crate::Plan;
use crate::parse::ast::Ident;
use crate::plan::{AggregateCall, Branch, Node, SetCall, WindowCall, WindowFunction};

impl Analyzer<'_> {
    /// A name that PostgreSQL would not find may be a function's parameter, or a column and its fields.
    pub fn column_or_field(&mut self, parts: &[Ident]) -> Result<Expr> {
        let is_final = |state| {
            matches!(state, SqlState::AMBIGUOUS_COLUMN | SqlState::AMBIGUOUS_ALIAS | SqlState::INSUFFICIENT_PRIVILEGE)
        };
        let error = match self.column(parts) {
            Err(error) if !is_final(error.state) => error,
            found => return found,
        };
        if let Some(parameter) = self.named_parameter(parts) {
            return Ok(parameter);
        }
        // A column has at most four parts.
        for length in (1..parts.len().min(5)).rev() {
            let root = match self.column(&parts[..length]) {
                Err(error) if is_final(error.state) => return Err(error),
                found => found.ok().or_else(|| self.named_parameter(&parts[..length])),
            };
            if let Some(root) = root.filter(|root| matches!(root.ty(), SqlType::Jsonb | SqlType::Json)) {
                return parts[length..]
                    .iter()
                    .try_fold(root, |value, name| self.descend(|this| this.field(value, name)));
            }
        }
        Err(error)
    }

    pub fn field(&mut self, value: Expr, name: &Ident) -> Result<Expr> {
        let (at, wanted) = (name.span.start, name.value.as_str());
        match (value.ty(), self.structure_of(&value, &[]).as_deref()) {
            (SqlType::Record(fields), _) => {
                let index = fields.iter().position(|field| field.name == wanted);
                let missing = || error!(UNDEFINED_COLUMN, "could not identify column \"{wanted}\" in record data type");
                record_field(value.clone(), index.ok_or_else(missing).at(at)?, self.env)
            }
            (_, Some(Structure::Struct(fields))) => {
                let mut similar = fields.iter().filter(|(own, _)| !name.is_quoted && own.eq_ignore_ascii_case(wanted));
                let found = fields
                    .iter()
                    .find(|(own, _)| **own == *wanted)
                    .or(similar.next().filter(|_| similar.next().is_none()));
                let Some((own, structure)) = found else {
                    let error = error!(UNDEFINED_COLUMN, "field \"{wanted}\" does not exist").at(at);
                    return Err(match nearest(wanted, fields.iter().map(|(own, _)| (&**own, own))) {
                        Some(own) => error.with_hint(format!("Perhaps you meant to reference the field \"{own}\".")),
                        None => error.with_hint("DESCRIBE shows the fields."),
                    });
                };
                self.typed_member(value, own, structure)
            }
            (_, Some(Structure::Map(values))) => self.typed_member(value, wanted, values),
            (_, Some(Structure::List(_))) => Err(error!(WRONG_OBJECT_TYPE, "a list has no field \"{wanted}\"")
                .with_hint("unnest() gives its items.")
                .at(at)),
            (SqlType::Jsonb, _) => self.typed_member(value, wanted, &Structure::Opaque),
            (SqlType::Json, _) => self.function("->", vec![value, Expr::literal(Value::text(wanted), SqlType::Text)]),
            (ty, _) => bail!(WRONG_OBJECT_TYPE, "column notation applied to type {ty}, which is not a composite type"),
        }
    }

    fn typed_member(&self, document: Expr, key: &str, structure: &Structure) -> Result<Expr> {
        let args = vec![document, Expr::literal(Value::text(key), SqlType::Text)];
        match type_of(structure) {
            SqlType::Jsonb => self.function("json_field", args),
            ty @ SqlType::Array(_) => json_as_array(self.function("json_field", args)?, ty),
            ty => cast(self.function("->>", args)?, &ty, CastContext::Explicit, self.env),
        }
    }

    pub fn has_fields(&self, value: &Expr) -> bool {
        matches!(self.structure_of(value, &[]).as_deref(), Some(Structure::Struct(_)))
    }

    /// In the order of their names.
    pub fn all_fields(&mut self, value: &Expr) -> Result<Vec<(String, Expr)>> {
        let structure = self.structure_of(value, &[]);
        let Some(Structure::Struct(fields)) = structure.as_deref() else { return Ok(Vec::new()) };
        fields
            .iter()
            .map(|(name, field)| Ok((name.to_string(), self.typed_member(value.clone(), name, field)?)))
            .collect()
    }

    /// Notes that `columns` have the structures of those of `plan`.
    pub fn note_structures(&mut self, columns: &[Attribute], plan: &Plan) {
        for (column, source) in columns.iter().zip(plan.columns()) {
            if let Some(structure) = self.structure_of(&source.into(), &[plan]) {
                self.structures.insert(column.clone(), structure);
            }
        }
    }

    /// Of an expression that may read the columns of `inputs`.
    pub fn structure_of(&self, expr: &Expr, inputs: &[&Plan]) -> Option<Arc<Structure>> {
        if *expr.ty() != SqlType::Jsonb {
            return None;
        }
        let JsonPath { document, keys, .. } = JsonPath::of(expr);
        let column = document.as_attribute()?;
        let whole = match (self.structures.get(column), self.deferred.get(column)) {
            (Some(known), _) => known.clone(),
            (_, Some(Deferred::Set(call))) => self.structure_of_items(call, inputs)?,
            (_, Some(Deferred::Window { call, .. })) => self.structure_of(picked_by_window(call)?, inputs)?,
            _ if let Some((_, call)) = self.levels.iter().flat_map(|it| &it.aggregates).find(|it| it.0 == *column) => {
                self.structure_of(picked_by_aggregate(call)?, inputs)?
            }
            _ => with_stack(|| self.traced(column, inputs.iter().rfind(|input| input.column_set().contains(column))?))?,
        };
        let part = keys.iter().try_fold(&*whole, |structure, key| match (structure, key) {
            (Structure::Struct(fields), JsonKey::Name(name) | JsonKey::Either(name, _)) => {
                fields.iter().find(|(own, _)| **own == **name).map(|(_, field)| field)
            }
            (Structure::Map(value), JsonKey::Name(_) | JsonKey::Either(..)) => Some(&**value),
            (Structure::List(item), JsonKey::Index(_) | JsonKey::Either(..)) => Some(&**item),
            _ => None,
        })?;
        Some(if keys.is_empty() { whole.clone() } else { Arc::new(part.clone()) })
    }

    fn structure_of_items(&self, call: &SetCall, inputs: &[&Plan]) -> Option<Arc<Structure>> {
        let list = self.structure_of(call.args.first().filter(|_| expands_json_array(&call.function))?, inputs)?;
        if let Structure::List(item) = &*list { Some(Arc::new((**item).clone())) } else { None }
    }

    fn traced(&self, column: &Attribute, plan: &Plan) -> Option<Arc<Structure>> {
        let inputs = plan.inputs();
        let of_branch = |branch: &Branch, columns: &[Attribute]| {
            self.structure_of(&(&branch.columns[position_of(column, columns)]).into(), &[&branch.plan])
        };
        let made = |outputs: &[(Attribute, Expr)]| {
            self.structure_of(&outputs.iter().find(|(own, _)| own == column)?.1, &inputs)
        };
        match plan.node() {
            Node::Scan(scan) => scan.table.structure(scan.columns.iter().find(|(_, own)| own == column)?.0),
            Node::Project { outputs, .. } => made(outputs),
            Node::Aggregate(aggregate) => match aggregate.calls.iter().find(|(own, _)| own == column) {
                Some((_, call)) => self.structure_of(picked_by_aggregate(call)?, &inputs),
                None => made(&aggregate.keys),
            },
            Node::Window(window) if let Some((_, call)) = window.calls.iter().find(|(own, _)| own == column) => {
                self.structure_of(picked_by_window(call)?, &inputs)
            }
            Node::Barrier(barrier) => of_branch(&barrier.definition, &barrier.columns),
            Node::Union { columns, branches } => {
                let first = of_branch(branches.first()?, columns)?;
                branches[1..].iter().all(|branch| of_branch(branch, columns).as_ref() == Some(&first)).then_some(first)
            }
            Node::ProjectSet(set) if let Some(call) = set.calls.iter().find(|call| call.columns.contains(column)) => {
                self.structure_of_items(call, &inputs)
            }
            _ => self.structure_of(&column.into(), &inputs),
        }
    }
}

/// The argument one of whose values is the result.
fn picked_by_aggregate(call: &AggregateCall) -> Option<&Expr> {
    let picks = matches!(&*call.function.name, "first" | "last" | "any_value" | "at_greatest" | "at_least");
    call.args.first().filter(|_| picks)
}

fn picked_by_window(call: &WindowCall) -> Option<&Expr> {
    use WindowFunction::*;
    let picks = matches!(call.function, FirstValue | LastValue | NthValue)
        || matches!(call.function, Lag | Lead)
            && call.args.get(2).is_none_or(|default| default.attributes().is_empty());
    call.args.first().filter(|_| picks)
}

/// That which a column of this structure would have.
fn type_of(structure: &Structure) -> SqlType {
    match structure {
        Structure::Scalar(ty) => ty.clone(),
        Structure::List(item) if let Structure::Scalar(ty) = &**item => SqlType::array(ty.clone()),
        _ => SqlType::Jsonb,
    }
}
