//! Binds scalar expressions.

use veer_expr::cast::{CastContext, Scales, cast, context_needed, number_literal, unify};
use veer_expr::functions::{Kind, array_constructor, record_constructor, registry};
use veer_expr::{Array, Comparison, Error, Expr, Numeric, Result, SqlType, Value, bail, error};

use super::calls::kind_of;
use super::collation::inherited_collation;
use super::deferred::Deferred;
use super::names::column_name;
use super::scope::Clause;
use super::{Analyzer, At};
use crate::parse::ast::{self, Accessor, CaseArm, Connective, ExprKind, Ident, Literal, Test};

impl<'a> Analyzer<'a> {
    pub fn expr(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        // The select list, GROUP BY and ORDER BY are matched by their bound forms, and a deferred part binds to a new column.
        let may_be_inlined = matches!(expr.get(), ExprKind::Call(call) if kind_of(&call.name.last().value).is_none());
        let repeatable =
            matches!(self.level().clause, Clause::Select | Clause::GroupBy) && (is_deferred(expr) || may_be_inlined);
        if repeatable
            && let Some((_, bound, collation)) = self.level().repeatable.iter().find(|it| it.0 == expr).cloned()
        {
            self.report_collation(collation)?;
            return Ok(bound);
        }
        let positioned = |error: Error| match error.position {
            None => error.at(expr.position()),
            Some(_) => error,
        };
        let (bound, operands) = self.collating(|this| this.descend(|this| this.bind(expr))).map_err(positioned)?;
        let collation = operands.of_result(bound.ty());
        self.report_collation(collation).map_err(positioned)?;
        self.settings.note_type(bound.ty());
        let is_subquery = |column| matches!(self.deferred.get(column), Some(Deferred::Join { .. }));
        if repeatable && (is_deferred(expr) || bound.attributes().iter().any(is_subquery)) {
            self.level().repeatable.push((expr, bound.clone(), collation));
        }
        Ok(bound)
    }

    fn column_reference(&mut self, parts: &[Ident]) -> Result<Expr> {
        let column = self.column_or_field(parts)?;
        self.report_collation(inherited_collation(&column).weakened())?;
        Ok(column)
    }

    fn bind(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        match expr.get() {
            ExprKind::Column(name) => self.column_reference(name),
            ExprKind::Wildcard(name) => self.whole_row(name),
            ExprKind::All => Err(Error::internal("ALL is no expression")),
            ExprKind::Default => bail!(SYNTAX_ERROR, "DEFAULT is not allowed in this context"),
            ExprKind::Literal(literal) => Self::literal(literal),
            ExprKind::Parameter(number) => {
                let parameter = self.parameters.get(number - 1).cloned();
                parameter.ok_or_else(|| error!(UNDEFINED_PARAMETER, "there is no parameter ${number}"))
            }
            ExprKind::Prefix(operator, operand) => self.operator(&operator.symbol, &[operand]),
            ExprKind::Binary(left, operator, right) => {
                self.operator(&operator.symbol, &[left, right]).at(operator.span.start)
            }
            ExprKind::Quantified { left, operator, quantifier, set } => {
                self.quantified(left, &operator.symbol, *quantifier, set).at(operator.span.start)
            }
            ExprKind::Connective(connective, terms) => self.connective(*connective, terms),
            ExprKind::Not(operand) => Ok(self.condition(operand, "NOT")?.negated()),
            ExprKind::Is { operand, keyword, negated, test } => self.is_test(operand, test, *negated).at(keyword.start),
            ExprKind::Between(between) => {
                let within = self.between(between).at(between.keyword.start)?;
                Ok(if between.negated { within.negated() } else { within })
            }
            ExprKind::In { value, negated, list } => {
                let found = self.membership(value, list)?;
                Ok(if *negated { found.negated() } else { found })
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Cast { kind, operand, ty } => self.explicit_cast(operand, ty, *kind),
            ExprKind::Case { operand, arms, otherwise } => self.case(operand.as_ref(), arms, otherwise.as_ref()),
            ExprKind::Row { fields, .. } => self.record(fields),
            ExprKind::Array(items) => self.array(items, None),
            ExprKind::ArraySubquery(query) => self.array_subquery(query),
            ExprKind::Exists(query) => self.exists(query),
            ExprKind::Subquery(query) => self.scalar_subquery(query),
            ExprKind::Access(root, accessors) => self.access(root, accessors),
            ExprKind::Expand(record) => self.expr(record).and_then(|value| self.with_aliases(record, value)),
            ExprKind::Collate(operand, collation) => self.collate(operand, collation),
            ExprKind::FormatJson(operand, format) => {
                let value = self.expr(operand)?;
                self.formatted_json(value, *format)
            }
            ExprKind::Json(form) => self.json_form(form),
        }
    }

    fn literal(literal: &Literal) -> Result<Expr> {
        Ok(match literal {
            Literal::Null => Expr::null(SqlType::Unknown),
            Literal::Boolean(value) => Expr::boolean(*value),
            Literal::String(text) => Expr::literal(Value::text(text), SqlType::Unknown),
            Literal::Bits { prefix, digits } => {
                let ty = SqlType::Bit(None);
                Expr::literal(
                    veer_expr::format::parse_text(&format!("{prefix}{digits}"), &ty, &Default::default())?,
                    ty,
                )
            }
            Literal::Number(digits) => {
                let whole = |ty: SqlType| {
                    Some(Expr::literal(Value::int(veer_expr::format::parse_integer(digits, &ty).ok()?), ty))
                };
                whole(SqlType::Int4)
                    .or_else(|| whole(SqlType::Int8))
                    .map_or_else(|| Numeric::parse(digits).map(|it| number_literal(&it)), Ok)?
            }
        })
    }

    fn connective(&mut self, connective: Connective, written: &'a [ast::Expr]) -> Result<Expr> {
        let terms =
            written.iter().map(|term| self.condition(term, connective.keyword())).collect::<Result<Vec<_>>>()?;
        let whole = if connective == Connective::And { Expr::and(terms.clone()) } else { Expr::or(terms.clone()) };
        if terms.iter().any(|term| term.op() == whole.op()) && !terms.contains(&whole) {
            self.level().written_terms.insert(whole.clone(), terms);
        }
        Ok(whole)
    }

    fn is_test(&mut self, operand: &'a ast::Expr, test: &'a Test, negated: bool) -> Result<Expr> {
        let holds = match test {
            Test::Null => return self.null_test(operand, !negated),
            Test::DistinctFrom(other) => {
                let same = self.comparison(operand, Comparison::NotDistinct, other)?;
                return Ok(if negated { same } else { same.negated() });
            }
            Test::True => self.condition(operand, "IS TRUE")?.compare(Comparison::NotDistinct, Expr::boolean(true)),
            Test::False => self.condition(operand, "IS FALSE")?.compare(Comparison::NotDistinct, Expr::boolean(false)),
            Test::Unknown => self.condition(operand, "IS UNKNOWN")?.null_test(),
            Test::Json { kind, unique_keys } => self.json_test(operand, kind, *unique_keys)?,
        };
        Ok(if negated { holds.negated() } else { holds })
    }

    /// An expression that must be a boolean.
    pub fn condition(&mut self, written: &'a ast::Expr, construct: &str) -> Result<Expr> {
        let condition = self.expr(written)?;
        self.assigned(condition, &SqlType::Bool, construct).map_err(|error| error.at(written.position()))
    }

    /// Casts the argument of a construct to the type that it requires.
    pub fn assigned(&self, expr: Expr, ty: &SqlType, construct: &str) -> Result<Expr> {
        if context_needed(expr.ty(), ty).is_none_or(|needed| needed > CastContext::Assignment) {
            bail!(DATATYPE_MISMATCH, "argument of {construct} must be type {ty}, not type {}", expr.ty());
        }
        cast(expr, ty, CastContext::Assignment, self.env)
    }

    /// An item of a list, with its name; or the columns that `table.*` or `(record).*` stands for.
    pub fn expanded(&mut self, expr: &'a ast::Expr) -> Result<Vec<(String, Expr)>> {
        if let ExprKind::Wildcard(name) = expr.get() {
            return self.expand(name).or_else(|error| {
                let nested = self.column_or_field(name).ok().filter(|it| self.has_fields(it)).ok_or(error)?;
                self.all_fields(&nested)
            });
        }
        let bound = self.expr(expr)?;
        match (expr.get(), bound.ty()) {
            (ExprKind::Expand(_), SqlType::Record(_)) => self.fields_of(&bound),
            (ExprKind::Expand(_), _) if self.has_fields(&bound) => self.all_fields(&bound),
            (ExprKind::Expand(_), ty) => {
                Err(error!(WRONG_OBJECT_TYPE, "type {ty} is not composite").at(expr.position()))
            }
            _ => Ok(vec![(column_name(expr), bound)]),
        }
    }

    pub fn expanded_list(&mut self, exprs: impl IntoIterator<Item = &'a ast::Expr>) -> Result<Vec<(String, Expr)>> {
        Ok(exprs.into_iter().map(|expr| self.expanded(expr)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn record(&mut self, fields: impl IntoIterator<Item = &'a ast::Expr>) -> Result<Expr> {
        let mut values = Vec::new();
        for field in fields {
            let (expanded, collation) = self.collating(|this| this.expanded(field))?;
            self.report_collation(collation.weakened())?;
            self.report_fields(&expanded)?;
            values.extend(expanded.into_iter().map(|(_, value)| value));
        }
        self.anonymous_record(values)
    }

    pub fn anonymous_record(&self, fields: Vec<Expr>) -> Result<Expr> {
        let named =
            fields.into_iter().enumerate().map(|(index, field)| Ok((format!("f{}", index + 1), self.typed(field)?)));
        record_constructor(named.collect::<Result<_>>()?, self.env)
    }

    /// `ARRAY[…]`. A cast around it gives the type of its elements.
    pub fn array(&mut self, written: &'a [ast::Expr], element: Option<&SqlType>) -> Result<Expr> {
        let item = |item: &'a ast::Expr| match item.get() {
            ExprKind::Array(inner) => self.descend(|this| this.array(inner, element)),
            _ => self.expr(item),
        };
        let items = written.iter().map(item).collect::<Result<Vec<_>>>()?;
        let items = match element {
            None if items.is_empty() => {
                return Err(error!(INDETERMINATE_DATATYPE, "cannot determine type of empty array")
                    .with_hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
            }
            None => unify(items, "ARRAY", Scales::Kept, self.env)?,
            Some(element) if items.is_empty() => {
                return Ok(Expr::literal(Array::default().into(), SqlType::array(element.clone())));
            }
            Some(element) => {
                let nested = items.iter().any(|item| item.ty().element().is_some());
                let ty = if nested { SqlType::array(element.clone()) } else { element.clone() };
                items.into_iter().map(|item| cast(item, &ty, CastContext::Explicit, self.env)).collect::<Result<_>>()?
            }
        };
        array_constructor(items, self.env)
    }

    fn case(
        &mut self,
        operand: Option<&'a ast::Expr>,
        arms: &'a [CaseArm],
        otherwise: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        let operand = self.collating_apart(|this| operand.map(|operand| this.expr(operand)).transpose())?;
        let operand = operand.map(|operand| self.typed(operand)).transpose()?;
        let operand = operand.map(|operand| self.once(operand));
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for arm in arms {
            conditions.push(match &operand {
                None => self.condition(&arm.condition, "CASE/WHEN")?,
                Some(operand) => {
                    let value = self.collating_apart(|this| this.expr(&arm.condition))?;
                    self.compare(operand.clone(), Comparison::Eq, value).at(arm.condition.position())?
                }
            });
            results.push(self.expr(&arm.result)?);
        }
        // The ELSE result has the first say in the type.
        results.insert(0, otherwise.map_or(Ok(Expr::null(SqlType::Unknown)), |otherwise| self.expr(otherwise))?);
        self.refuse_set_calls(conditions.iter().chain(&results), "CASE")?;
        let scales = self.scales();
        let mut results = self.unified(results, "CASE", scales)?;
        let otherwise = results.remove(0);
        Ok(Expr::case(conditions.into_iter().zip(results), otherwise))
    }

    pub fn refuse_set_calls<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, construct: &str) -> Result<()> {
        if self.holds_set_call(exprs) {
            bail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {construct}");
        }
        Ok(())
    }

    /// A record is NULL if all its fields are, and NOT NULL if none is.
    fn null_test(&mut self, operand: &'a ast::Expr, wanted: bool) -> Result<Expr> {
        let operand = self.expr(operand).and_then(|operand| self.typed(operand))?;
        let parts = match operand.ty() {
            SqlType::Record(_) => self.fields_of(&operand)?.into_iter().map(|(_, field)| field).collect(),
            _ => vec![operand],
        };
        Ok(Expr::and(parts.into_iter().map(|part| if wanted { part.null_test() } else { part.null_test().negated() })))
    }

    fn access(&mut self, root: &'a ast::Expr, accessors: &'a [Accessor]) -> Result<Expr> {
        let mut value = self.expr(root).and_then(|value| self.with_aliases(root, value))?;
        let is_subscript = |accessor: &Accessor| !matches!(accessor, Accessor::Field(_));
        for run in accessors.chunk_by(|a, b| is_subscript(a) && is_subscript(b)) {
            value = match (&run[0], value.ty()) {
                // To PostgreSQL, this is a call.
                (Accessor::Field(name), SqlType::Json | SqlType::Jsonb)
                    if !self.has_fields(&value)
                        && registry()
                            .get(&name.value)
                            .is_some_and(|it| it.kind == Kind::Scalar && it.is_standard())
                        && let Ok(result) = self.function(&name.value, vec![value.clone()]) =>
                {
                    result
                }
                (Accessor::Field(name), _) => self.field(value, name)?,
                (_, SqlType::Array(_)) => self.subscripted(value, run)?,
                (Accessor::Index(index), SqlType::Name) if run.len() == 1 => self.character_of_name(value, index)?,
                (_, SqlType::Jsonb) => {
                    run.iter().try_fold(value, |document, step| self.json_element(document, step))?
                }
                (_, ty) => {
                    bail!(DATATYPE_MISMATCH, "cannot subscript type {ty} because it does not support subscripting")
                }
            };
        }
        Ok(value)
    }

    /// A `name` is an array of `"char"`, from 0 on.
    fn character_of_name(&mut self, name: Expr, index: &'a ast::Expr) -> Result<Expr> {
        let (index, one) = (self.expr(index)?, Expr::literal(Value::int(1), SqlType::Int4));
        let position = self.function("+", vec![self.assigned(index, &SqlType::Int4, "a subscript")?, one.clone()])?;
        let character = self.function("substr", vec![self.implicit(name, &SqlType::Text)?, position, one])?;
        cast(character, &SqlType::Char, CastContext::Explicit, self.env)
    }

    fn json_element(&mut self, document: Expr, subscript: &'a Accessor) -> Result<Expr> {
        let Accessor::Index(index) = subscript else {
            bail!(DATATYPE_MISMATCH, "jsonb subscript does not support slices")
        };
        let index = self.expr(index)?;
        if !(index.ty().is_string() || matches!(index.ty(), SqlType::Unknown | SqlType::Int2 | SqlType::Int4)) {
            bail!(DATATYPE_MISMATCH, "subscript type {} is not supported", index.ty());
        }
        let step = cast(index, &SqlType::Text, CastContext::Explicit, self.env)?;
        self.function("#>", vec![document, array_constructor(vec![step], self.env)?])
    }

    /// If any subscript is a slice, all are: `[2]` then means `[1:2]`.
    fn subscripted(&mut self, array: Expr, subscripts: &'a [Accessor]) -> Result<Expr> {
        const MOST_DIMENSIONS: usize = 6;
        if subscripts.len() > MOST_DIMENSIONS {
            let count = subscripts.len();
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "number of array dimensions ({count}) exceeds the maximum allowed ({MOST_DIMENSIONS})"
            );
        }
        let is_slice = subscripts.iter().any(|subscript| matches!(subscript, Accessor::Slice(..)));
        let mut args = vec![array];
        for subscript in subscripts {
            let bounds = match subscript {
                Accessor::Index(index) if is_slice => vec![(None, 1), (Some(index), 0)],
                Accessor::Index(index) => vec![(Some(index), 0)],
                Accessor::Slice(lower, upper) => vec![(lower.as_ref(), i32::MIN), (upper.as_ref(), i32::MAX)],
                Accessor::Field(_) => unreachable!("a field ends a run of subscripts"),
            };
            for (written, default) in bounds {
                let bound = written
                    .map_or(Ok(Expr::literal(Value::int(default), SqlType::Int4)), |written| self.expr(written))?;
                args.push(self.assigned(bound, &SqlType::Int4, "an array subscript")?);
            }
        }
        self.function(if is_slice { "array_slice" } else { "array_element" }, args)
    }
}

fn is_deferred(expr: &ast::Expr) -> bool {
    match expr.get() {
        ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::ArraySubquery(_) | ExprKind::Quantified { .. } => true,
        ExprKind::In { list, .. } => matches!(&list[..], [only] if matches!(only.get(), ExprKind::Subquery(_))),
        ExprKind::Json(form) => match &form.kind {
            ast::JsonKind::Aggregate(aggregate) => aggregate.over.is_some(),
            kind => matches!(kind, ast::JsonKind::ArrayOfQuery { .. }),
        },
        ExprKind::Call(call) => call.over.is_some() || kind_of(&call.name.last().value) == Some(Kind::SetReturning),
        _ => false,
    }
}
