//! Derives the collation of each expression from those of its operands.
//!
//! A bound expression doesn't hold its collation, so they are gathered while it is bound. In
//! `upper(a || b COLLATE "C")`, `a` reports an implicit `default` and `b COLLATE "C"` an explicit `C`. That wins in `||`,
//! which reports it in turn, and `upper` is then bound to the letters of ASCII. A column keeps its collation across queries.

use std::borrow::Cow;
use std::sync::Arc;

use veer_expr::{
    Attribute, Collation, Derivation, Environment, Error, Expr, Field, Op, Result, SqlType, TableShape, bail, error,
    functions,
};

use super::Analyzer;
use crate::parse::ast::{self, Name};
use crate::plan::{Node, Scan};
use crate::{Plan, Table};

impl<'a> Analyzer<'a> {
    /// Also gives the collation of the expressions that `bind` binds, which no enclosing one hears of.
    pub fn collating<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Derivation)> {
        let outer = self.operands_collation.replace(Derivation::None);
        let bound = bind(self);
        let collation = std::mem::replace(&mut self.operands_collation, outer);
        Ok((bound?, collation.unwrap_or_default()))
    }

    /// For expressions that are no operands, such as sort keys. Their collations need not agree.
    pub fn collating_apart<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.operands_collation.take();
        let bound = bind(self);
        self.operands_collation = outer;
        bound
    }

    /// Tells the enclosing expression of one more operand.
    pub fn report_collation(&mut self, collation: Derivation) -> Result<()> {
        if let Some(gathered) = &mut self.operands_collation {
            *gathered = gathered.merged(collation)?;
        }
        Ok(())
    }

    pub fn report_column(&mut self, column: &Attribute) -> Result<()> {
        self.report_collation(column.collation().weakened())
    }

    /// For the columns that `table.*` puts into a record.
    pub fn report_fields(&mut self, fields: &[(String, Expr)]) -> Result<()> {
        fields.iter().try_for_each(|(_, field)| self.report_collation(inherited_collation(field).weakened()))
    }

    /// The environment for a call whose operands have just been bound.
    pub fn environment_for(&self, function: &str, args: &[Expr]) -> Result<Cow<'a, Environment>> {
        if functions::follows_collation(function, args) {
            let ctype = self.operands_collation.unwrap_or_default().resolved(self.env.collation)?.ctype;
            if ctype != self.env.ctype {
                return Ok(Cow::Owned(Environment { ctype, ..self.env.clone() }));
            }
        }
        Ok(Cow::Borrowed(self.env))
    }

    pub fn collate(&mut self, operand: &'a ast::Expr, name: &Name) -> Result<Expr> {
        let operand = self.collating_apart(|this| this.expr(operand))?;
        self.split_name(name)?;
        self.report_collation(Derivation::Explicit(collation_for(operand.ty(), name)?))?;
        Ok(operand)
    }
}

/// The collation that a COLLATE clause gives to a value or a column of the type.
pub fn collation_for(ty: &SqlType, name: &Name) -> Result<Collation> {
    let ty = ty.element().unwrap_or(ty);
    if !ty.is_string() && *ty != SqlType::Unknown {
        bail!(DATATYPE_MISMATCH, "collations are not supported by type {ty}");
    }
    let (last, schema) = (&name.last().value, name.0.iter().rev().nth(1));
    Collation::named(last).filter(|_| schema.is_none_or(|schema| schema.value == "pg_catalog")).ok_or_else(|| {
        // Whether PostgreSQL has a collation of the system depends on the system.
        let error = match last.ends_with("-x-icu") {
            true => error!(UNDEFINED_OBJECT, "collation \"{last}\" for encoding \"UTF8\" does not exist"),
            false => Error::unsupported(format_args!("collation \"{last}\"")),
        };
        error.with_hint("The view pg_collation lists them, such as \"en-US-x-icu\".").at(name.position())
    })
}

/// A scan whose columns have the collations that the table was made with.
pub fn collated_scan(table: &Arc<dyn Table>, alias: &str, shape: Option<&TableShape>) -> Plan {
    let collated = Vec::from_iter(shape.iter().flat_map(|shape| &shape.columns).filter(|it| it.collation.is_some()));
    let columns = table.columns().iter().map(|Field { name, ty }| {
        let declared = collated.iter().find(|column| column.name == *name);
        Attribute::collated(name, ty.clone(), declared.map(|column| column.derivation()).unwrap_or_default())
    });
    Plan::new(Node::Scan(Scan { table: table.clone(), alias: alias.into(), columns: columns.enumerate().collect() }))
}

/// That of the column which an expression only repeats or converts.
pub fn inherited_collation(expr: &Expr) -> Derivation {
    match (expr.op(), expr.args()) {
        (Op::Attribute(column), _) => column.collation(),
        (Op::Cast(_), [operand]) => inherited_collation(operand),
        _ => Derivation::None,
    }
}

/// That of an item of a list, given what binding it has `reported`. The columns of `*` report none.
pub fn item_collation(item: &Expr, reported: Derivation) -> Derivation {
    if reported == Derivation::None { inherited_collation(item) } else { reported }
}

/// The same column under another collation.
pub fn recollated(column: &Attribute, collation: Derivation) -> Attribute {
    Attribute::collated(column.name(), column.ty().clone(), collation)
}
