//! UNION, INTERSECT and EXCEPT.

use veer_expr::cast::{Scales, comparable, unify};
use veer_expr::{Attribute, Comparison, Derivation, Expr, Result, SqlType, error};

use super::collation::recollated;
use super::select::numbered;
use super::tail::Tail;
use super::{Analyzer, At, Relation, output};
use crate::Plan;
use crate::parse::ast::{Body, BodyKind, SetOperation, SetOperator};
use crate::plan::{JoinKind, WindowFunction};

impl Relation {
    /// Its columns, but for the literals that have no type yet.
    pub fn expressions(&self) -> Vec<Expr> {
        self.plan
            .columns()
            .iter()
            .zip(&self.untyped)
            .map(|(column, untyped)| untyped.clone().unwrap_or_else(|| column.into()))
            .collect()
    }
}

/// Gives each the columns of all, with NULL for those that it lacks. Names match whatever their case.
fn aligned_by_name(relations: &[Relation]) -> Result<Vec<Relation>> {
    let (mut names, mut places, mut positions) = (Vec::new(), foldhash::HashMap::default(), Vec::new());
    for relation in relations {
        let mut own = foldhash::HashMap::default();
        for (position, name) in relation.plan.columns().iter().map(Attribute::name).enumerate() {
            let place = *places.entry(name.to_lowercase()).or_insert_with(|| {
                names.push(name);
                names.len() - 1
            });
            if own.insert(place, position).is_some() {
                return Err(error!(
                    DUPLICATE_COLUMN,
                    "column \"{name}\" appears more than once in a query of UNION BY NAME"
                ));
            }
        }
        positions.push(own);
    }
    let aligned = |(relation, positions): (&Relation, foldhash::HashMap<usize, usize>)| {
        let column = |(place, name): (usize, &&str)| match positions.get(&place) {
            Some(&position) => {
                (output(name, (&relation.plan.columns()[position]).into()), relation.untyped[position].clone())
            }
            None => (output(name, Expr::null(SqlType::Text)), Some(Expr::null(SqlType::Unknown))),
        };
        let (outputs, untyped) = names.iter().enumerate().map(column).unzip();
        Relation { plan: relation.plan.project(outputs), untyped }
    };
    Ok(relations.iter().zip(positions).map(aligned).collect())
}

impl<'a> Analyzer<'a> {
    pub fn set_operation(&mut self, operation: &'a SetOperation, scales: Scales) -> Result<Plan> {
        let &SetOperation { ref left, operator, all, by_name, ref right } = operation;
        // A chain of unions is one node. UNION takes in those of both kinds below it.
        let mut first = left;
        let mut operands = vec![right];
        while let BodyKind::SetOperation(inner) = first.get()
            && [operator, inner.operator] == [SetOperator::Union; 2]
            && (!all || inner.all)
            && by_name == inner.by_name
        {
            operands.push(&inner.right);
            first = &inner.left;
        }
        operands.push(first);
        operands.reverse();

        let name = operator.keyword();
        let start = |operand: &Body| operand.span.start;
        let mut relations =
            operands.iter().map(|operand| self.body(operand, Tail::default(), scales)).collect::<Result<Vec<_>>>()?;
        if by_name {
            relations = aligned_by_name(&relations).at(start(right))?;
        }
        let rows: Vec<_> = relations.iter().map(Relation::expressions).collect();
        if let Some(odd) = rows.iter().position(|row| row.len() != rows[0].len()) {
            return Err(
                error!(SYNTAX_ERROR, "each {name} query must have the same number of columns").at(start(operands[odd]))
            );
        }
        let column_type = |index: usize| {
            Ok(unify(rows.iter().map(|row| row[index].clone()).collect(), name, scales, self.env)?[0].ty().clone())
        };
        let types = (0..rows[0].len()).map(column_type).collect::<Result<Vec<_>>>().at(start(right))?;
        let branches = relations.iter().map(|relation| self.converted(relation, &types)).collect::<Result<Vec<_>>>()?;

        let mut columns = Vec::new();
        for (index, column) in branches[0].columns().iter().enumerate() {
            let mut collations = relations.iter().map(|relation| relation.plan.columns()[index].collation());
            let collation = collations.try_fold(Derivation::None, Derivation::merged).at(start(right))?;
            columns.push(recollated(column, collation.weakened()));
        }

        if operator == SetOperator::Union {
            let union = Plan::union(columns, branches);
            return if all { Ok(union) } else { self.distinct_rows(&union) };
        }
        let kind = if operator == SetOperator::Intersect { JoinKind::Semi } else { JoinKind::Anti };
        let keys = |plan: &Plan| plan.columns().iter().map(Expr::from).collect::<Vec<_>>();
        // With ALL, the nth copy of a row on the left is matched with the nth on the right.
        let side = |plan: &Plan| {
            if all { numbered(plan, WindowFunction::RowNumber, keys(plan), Vec::new()).0 } else { plan.clone() }
        };
        let (left, right) = (side(&branches[0]), side(&branches[1]));
        let same = |(a, b)| comparable(a, b, "=", self.env).map(|(a, b)| a.compare(Comparison::NotDistinct, b));
        let condition = keys(&left).into_iter().zip(keys(&right)).map(same).collect::<Result<Vec<_>>>()?;
        let left = if all { left } else { self.distinct_rows(&left)? };
        let rows = left.join(kind, &right, Expr::and(condition)).select(branches[0].columns());
        if columns.iter().map(Attribute::collation).eq(rows.columns().iter().map(Attribute::collation)) {
            return Ok(rows);
        }
        Ok(rows.project(columns.into_iter().zip(keys(&rows)).collect()))
    }

    /// The relation with its columns cast to `types`.
    pub fn converted(&mut self, relation: &Relation, types: &[SqlType]) -> Result<Plan> {
        let plan = &relation.plan;
        if plan.columns().iter().map(Attribute::ty).eq(types) {
            return Ok(plan.clone());
        }
        let columns = plan.columns().iter().zip(relation.expressions()).zip(types);
        let outputs = columns.map(|((column, expr), ty)| {
            let converted = self.implicit(expr.clone(), ty)?;
            Ok((Attribute::collated(column.name(), ty.clone(), column.collation()), self.padded(&expr, converted)))
        });
        Ok(plan.project(outputs.collect::<Result<_>>()?))
    }
}
