//! Operators; comparisons of values and of rows; BETWEEN, IN, ANY and ALL.

use veer_expr::cast::{Scales, common_type, comparison_key};
use veer_expr::{Attribute, Comparison, Derivation, Error, Evaluator, Expr, Op, Result, SqlType, Value, bail};

use super::collation::item_collation;
use super::{Analyzer, At};
use crate::Plan;
use crate::parse::ast::{self, Between, ExprKind, Quantifier};
use crate::plan::{Node, ProjectSet};

const COMPARISONS: [Comparison; 6] =
    [Comparison::Eq, Comparison::Ne, Comparison::Lt, Comparison::Le, Comparison::Gt, Comparison::Ge];

/// A row constructor is compared field by field, unlike a value of a record type.
#[derive(Clone)]
pub enum Operand {
    Value(Expr),
    /// Each field has a collation of its own.
    Row(Vec<(Expr, Derivation)>),
}

fn comparison_named(symbol: &str) -> Option<Comparison> {
    COMPARISONS.into_iter().find(|comparison| comparison.symbol() == symbol)
}

/// NOT, without a node for it where a comparison can be reversed.
pub fn opposite(test: Expr) -> Expr {
    let reversed =
        test.as_comparison().and_then(|(a, comparison, b)| Some(a.clone().compare(comparison.negated()?, b.clone())));
    reversed.unwrap_or_else(|| match test.op() {
        Op::Or => Expr::and(test.args().iter().cloned().map(opposite)),
        _ => test.negated(),
    })
}

impl<'a> Analyzer<'a> {
    pub fn operator(&mut self, symbol: &str, args: &[&'a ast::Expr]) -> Result<Expr> {
        if let [left, right] = args
            && let Some(comparison) = comparison_named(symbol)
        {
            return self.comparison(left, comparison, right);
        }
        if let ("->>", [document, key]) = (symbol, args) {
            let bound = vec![self.start_of_path(document)?, self.expr(key)?];
            return self.function(symbol, bound);
        }
        let bound = args.iter().map(|arg| self.expr(arg)).collect::<Result<Vec<_>>>()?;
        let result = self.function(symbol, bound.clone())?;
        Ok(if matches!(symbol, "+" | "-") { self.with_padded_operands(result, &bound) } else { result })
    }

    pub fn operand(&mut self, written: &'a ast::Expr) -> Result<Operand> {
        let ExprKind::Row { fields, .. } = written.get() else { return self.expr(written).map(Operand::Value) };
        let mut row = Vec::new();
        for written in fields {
            let (fields, collation) = self.collating(|this| this.expanded(written))?;
            for (_, field) in fields {
                let collation = item_collation(&field, collation);
                row.push((self.once(field), collation));
            }
        }
        Ok(Operand::Row(row))
    }

    pub fn comparison(&mut self, left: &'a ast::Expr, comparison: Comparison, right: &'a ast::Expr) -> Result<Expr> {
        let left = self.operand(left)?;
        let right = match (&left, right.get()) {
            (Operand::Row(fields), ExprKind::Subquery(subquery)) => {
                Operand::Row(self.row_subquery(subquery, fields.len())?)
            }
            _ => self.operand(right)?,
        };
        self.compare_operands(left, comparison, right)
    }

    pub fn compare(&self, left: Expr, comparison: Comparison, right: Expr) -> Result<Expr> {
        self.compare_under(left, comparison, right, self.operands_collation.unwrap_or_default())
    }

    fn value_of(&self, operand: Operand) -> Result<Expr> {
        match operand {
            Operand::Value(value) => Ok(value),
            Operand::Row(fields) => self.anonymous_record(fields.into_iter().map(|(field, _)| field).collect()),
        }
    }

    fn compare_operands(&self, left: Operand, comparison: Comparison, right: Operand) -> Result<Expr> {
        let (left, right) = match (left, right) {
            (Operand::Row(left), Operand::Row(right)) => (left, right),
            (left, right) => return self.compare(self.value_of(left)?, comparison, self.value_of(right)?),
        };
        if left.len() != right.len() {
            bail!(SYNTAX_ERROR, "unequal number of entries in row expressions");
        }
        if left.is_empty() {
            bail!(FEATURE_NOT_SUPPORTED, "cannot compare rows of zero length");
        }
        let each = |comparison| {
            left.iter()
                .zip(&right)
                .map(|((a, own), (b, other))| self.compare_under(a.clone(), comparison, b.clone(), own.merged(*other)?))
                .collect::<Result<Vec<_>>>()
        };
        let strict = match comparison {
            Comparison::Eq | Comparison::NotDistinct => return Ok(Expr::and(each(comparison)?)),
            Comparison::Ne => return Ok(Expr::or(each(comparison)?)),
            Comparison::Lt | Comparison::Le => Comparison::Lt,
            Comparison::Gt | Comparison::Ge => Comparison::Gt,
        };
        // The first pair that is not equal decides.
        let last = each(comparison)?.remove(left.len() - 1);
        let earlier = each(strict)?.into_iter().zip(each(Comparison::Eq)?).take(left.len() - 1);
        Ok(earlier.rfold(last, |rest, (decided, equal)| Expr::or([decided, Expr::and([equal, rest])])))
    }

    /// An operand that will be read several times.
    fn shared_operand(&mut self, written: &'a ast::Expr) -> Result<Operand> {
        Ok(match self.operand(written)? {
            Operand::Value(value) => Operand::Value(self.once(value)),
            row => row,
        })
    }

    pub fn between(&mut self, between: &'a Between) -> Result<Expr> {
        let &Between { ref value, ref low, ref high, symmetric, .. } = between;
        let bound = if symmetric { Self::shared_operand } else { Self::operand };
        let (value, own) = self.collating(|this| this.shared_operand(value))?;
        let (low, high) = (self.collating(|this| bound(this, low))?, self.collating(|this| bound(this, high))?);
        // Each comparison has a collation of its own.
        let mut compare = |comparison, (bound, collation): &(Operand, Derivation)| {
            let compared = self.collating(|this| {
                this.report_collation(own.merged(*collation)?)?;
                this.compare_operands(value.clone(), comparison, bound.clone())
            });
            compared.map(|(test, _)| test)
        };
        let mut within =
            |low, high| Ok::<_, Error>(Expr::and([compare(Comparison::Ge, low)?, compare(Comparison::Le, high)?]));
        if symmetric { Ok(Expr::or([within(&low, &high)?, within(&high, &low)?])) } else { within(&low, &high) }
    }

    pub fn membership(&mut self, value: &'a ast::Expr, list: &'a [ast::Expr]) -> Result<Expr> {
        if let [only] = list
            && let ExprKind::Subquery(subquery) = only.get()
        {
            let value = self.operand(value)?;
            return self.any_row(value, "=", subquery, false);
        }
        let value = self.shared_operand(value)?;
        let mut tests = Vec::new();
        for item in list {
            let operand = self.operand(item)?;
            tests.push(self.compare_operands(value.clone(), Comparison::Eq, operand).at(item.position())?);
        }
        Ok(any_of(tests))
    }

    /// `left symbol right`, or its opposite.
    pub fn test(&self, left: Operand, symbol: &str, right: Operand, reversed: bool) -> Result<Expr> {
        let test = match comparison_named(symbol) {
            Some(comparison) => self.compare_operands(left, comparison, right)?,
            None => self.function(symbol, vec![self.value_of(left)?, self.value_of(right)?])?,
        };
        if *test.ty() != SqlType::Bool {
            bail!(WRONG_OBJECT_TYPE, "op ANY/ALL requires operator to yield boolean");
        }
        Ok(if reversed { opposite(test) } else { test })
    }

    /// A test holds for all elements unless its opposite holds for any.
    pub fn quantified(
        &mut self,
        left: &'a ast::Expr,
        symbol: &str,
        quantifier: Quantifier,
        set: &'a ast::Expr,
    ) -> Result<Expr> {
        let reversed = quantifier == Quantifier::All;
        let found = self.any_element(left, symbol, set, reversed)?;
        Ok(if reversed { found.negated() } else { found })
    }

    /// Whether the test, or its opposite, holds for any element of a subquery or an array.
    fn any_element(&mut self, left: &'a ast::Expr, symbol: &str, set: &'a ast::Expr, reversed: bool) -> Result<Expr> {
        let left = self.shared_operand(left)?;
        if let ExprKind::Subquery(subquery) = set.get() {
            return self.any_row(left, symbol, subquery, reversed);
        }
        let (left, mut array) = (self.value_of(left)?, self.expr(set)?);
        if *array.ty() == SqlType::Unknown {
            let element = match left.ty() {
                SqlType::Unknown | SqlType::Varchar(_) => SqlType::Text,
                other => other.unmodified(),
            };
            array = self.implicit(array, &SqlType::array(element)).at(set.position())?;
        }
        let Some(element) = array.ty().element().cloned() else {
            bail!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires array on right side");
        };
        let test = |this: &Self, element: Expr| {
            this.test(Operand::Value(left.clone()), symbol, Operand::Value(element), reversed)
        };
        let item = Attribute::new("element", element.clone());
        let general = test(self, (&item).into())?;
        if array.is_constant() {
            let Value::Array(array) = Evaluator::constant(&array)? else { return Ok(Expr::null(SqlType::Bool)) };
            let tests = array.elements.iter().map(|value| test(self, Expr::literal(value.clone(), element.clone())));
            return Ok(any_of(tests.collect::<Result<_>>()?));
        }
        let is_keyed = !matches!(symbol, "=" | "<>")
            && self.locale_for(&element, self.operands_collation.unwrap_or_default())?.is_some();
        if let Some((value, comparison, other)) = general.as_comparison().filter(|_| !is_keyed) {
            let ty = common_type([value.ty(), other.ty()], "ANY", Scales::Widest)?;
            let array = self.implicit(comparison_key(array, self.env)?, &SqlType::array(ty.clone()))?;
            return veer_expr::functions::compare_any(self.implicit(value.clone(), &ty)?, comparison, array, self.env);
        }
        let array = self.once(array);
        let call = crate::plan::SetCall { columns: vec![item], ..self.set_call("unnest", vec![array.clone()])? };
        let elements =
            Plan::new(Node::ProjectSet(ProjectSet { calls: vec![call], ordinality: None, input: Plan::one_row() }));
        Ok(Expr::case([(array.null_test(), Expr::null(SqlType::Bool))], self.mark(elements, general)))
    }
}

/// OR, where the tests that equate one expression with literals become one list.
fn any_of(tests: Vec<Expr>) -> Expr {
    if tests.len() == 1 {
        return Expr::or(tests);
    }
    let (mut lists, mut others) = (Vec::<(Expr, Vec<Value>)>::new(), Vec::new());
    for test in tests {
        let Some((left, Comparison::Eq, Some(value))) =
            test.as_comparison().map(|(a, comparison, b)| (a, comparison, b.as_literal()))
        else {
            others.push(test);
            continue;
        };
        match lists.iter_mut().find(|(known, _)| known == left) {
            Some((_, values)) => values.push(value.clone()),
            None => lists.push((left.clone(), vec![value.clone()])),
        }
    }
    Expr::or(lists.into_iter().map(|(left, values)| left.in_list(values)).chain(others))
}
