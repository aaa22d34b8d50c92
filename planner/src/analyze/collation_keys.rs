//! Orders text under a collation of ICU, by putting keys in its place. Equal texts have equal keys, and no others do, so
//! whatever needs only equality keeps the text.

use veer_expr::cast::{CastContext, cast, comparison_key};
use veer_expr::{Comparison, Derivation, Error, Expr, Result, SqlType, Value, functions, with_stack};

use super::Analyzer;

/// Whether the order of its values depends on that of text.
fn holds_text(ty: &SqlType) -> bool {
    match ty.element().unwrap_or(ty) {
        SqlType::Record(fields) => fields.iter().any(|field| with_stack(|| holds_text(&field.ty))),
        ty => ty.is_string() || matches!(ty, SqlType::Unknown | SqlType::Jsonb),
    }
}

impl Analyzer<'_> {
    /// `None` if values of the type are in order as they are.
    pub fn locale_for(&self, ty: &SqlType, collation: Derivation) -> Result<Option<&'static str>> {
        let default = self.env.collation;
        if default.locale.is_none() && collation.is_bytewise() || !holds_text(ty) {
            return Ok(None);
        }
        let is_document = *ty.element().unwrap_or(ty) == SqlType::Jsonb;
        Ok(if is_document { default.locale } else { collation.resolved(default)?.locale })
    }

    /// What stands for `value`, which is ready for comparison, where its order counts.
    pub fn collated(&self, value: Expr, collation: Derivation) -> Result<Expr> {
        match self.locale_for(value.ty(), collation)? {
            Some(locale) => self.collation_key(value, locale),
            None => Ok(value),
        }
    }

    fn collation_key(&self, value: Expr, locale: &'static str) -> Result<Expr> {
        let ty = value.ty().clone();
        match (&ty, ty.element()) {
            _ if !holds_text(&ty) => Ok(value),
            (SqlType::Record(fields), _) => {
                let field =
                    |index| self.collation_key(functions::record_field(value.clone(), index, self.env)?, locale);
                let keys =
                    self.anonymous_record(with_stack(|| (0..fields.len()).map(field).collect::<Result<_>>())?)?;
                Ok(Expr::case([(value.null_test(), Expr::null(keys.ty().clone()))], keys))
            }
            (SqlType::Jsonb, _) | (_, Some(SqlType::Jsonb | SqlType::Record(_))) => {
                Err(Error::unsupported(format_args!("ordering {ty} under a collation of ICU")))
            }
            (_, element) => {
                let plain = if element.is_some() { SqlType::array(SqlType::Text) } else { SqlType::Text };
                let value = if let SqlType::Bpchar(_) = ty { value } else { self.implicit(value, &plain)? };
                let locale = Expr::literal(Value::text(locale), SqlType::Text);
                functions::call("collation_key", vec![value, locale], self.env)
            }
        }
    }

    /// As [`Analyzer::compare`], under a collation that is not that of the operands just bound.
    pub fn compare_under(
        &self,
        left: Expr,
        comparison: Comparison,
        right: Expr,
        collation: Derivation,
    ) -> Result<Expr> {
        let symbol = if comparison == Comparison::NotDistinct { "=" } else { comparison.symbol() };
        let (left, right) = veer_expr::cast::comparable(left, right, symbol, self.env)?;
        if matches!(comparison, Comparison::Eq | Comparison::Ne | Comparison::NotDistinct)
            || self.locale_for(left.ty(), collation)?.is_none()
        {
            return Ok(left.compare(comparison, right));
        }
        let key = |value| self.collated(comparison_key(value, self.env)?, collation);
        Ok(key(left)?.compare(comparison, key(right)?))
    }

    /// Puts keys in the place of the arguments that the function orders. If it gives one of them, the answer is their type.
    pub fn collate_arguments(&self, function: &str, args: &mut [Expr]) -> Result<Option<SqlType>> {
        let orders = functions::ordered_arguments(function);
        let positions = orders.positions(args.len());
        let collation = self.operands_collation.unwrap_or_default();
        let Some(ordered) = args.get_mut(positions).filter(|ordered| !ordered.is_empty()) else { return Ok(None) };
        // A literal takes the type of the others.
        let typed = ordered.iter().map(Expr::ty).find(|ty| **ty != SqlType::Unknown).unwrap_or(&SqlType::Text).clone();
        let Some(locale) = self.locale_for(&typed, collation)? else { return Ok(None) };
        for arg in ordered {
            *arg = self.collation_key(arg.clone(), locale)?;
        }
        match orders.gives_ordered_values().then(|| typed.element().unwrap_or(&typed).unmodified()) {
            Some(ty) if !ty.is_string() => {
                Err(Error::unsupported(format!("{function} of {ty} under a collation of ICU")))
            }
            keyed => Ok(keyed),
        }
    }

    /// `ty` is from [`Analyzer::collate_arguments`].
    pub fn uncollated(&self, result: Expr, ty: Option<SqlType>) -> Result<Expr> {
        let Some(ty) = ty else { return Ok(result) };
        let ty = if matches!(ty, SqlType::Bpchar(_)) { ty } else { SqlType::Text };
        let ty = if result.ty().element().is_some() { SqlType::array(ty) } else { ty };
        cast(functions::call("collated_text", vec![result], self.env)?, &ty, CastContext::Implicit, self.env)
    }
}
