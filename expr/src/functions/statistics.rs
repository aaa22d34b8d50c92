//! The basic aggregates: counts, sums, extremes, means and spreads.

use super::adapter::{Call, Fold, aggregate_overload, fold};
use super::arithmetic::checked_float;
use super::{Orders, Param, Registry, ScaleRule};
use crate::aggregate::{AggregateFunction, Statistic};
use crate::cast::comparison_key;
use crate::{Array, Interval, Numeric, Physical, Result, SqlType, Value, aggregate, bail};

const INTEGERS: [SqlType; 3] = [SqlType::Int2, SqlType::Int4, SqlType::Int8];

pub fn register(functions: &mut Registry) {
    let count = |params: Vec<Param>| aggregate_overload(params, SqlType::Int8, |_| Ok(aggregate::count()));
    functions
        .aggregate("count", "The number of rows, or of values that are not NULL.")
        .scale(ScaleRule::Ignored)
        .overload(count(vec![]))
        .overload(count(vec![Param::Any]));

    functions
        .aggregate("sum", "The sum of the values that are not NULL.")
        .scale(ScaleRule::Widest)
        .overload(fold(|total: Total<Interval>, _| (total.count > 0).then_some(total.sum)));
    for (ty, result) in [
        (SqlType::Int2, SqlType::Int8),
        (SqlType::Int4, SqlType::Int8),
        (SqlType::Int8, SqlType::Numeric),
        (SqlType::Numeric, SqlType::Numeric),
        (SqlType::Float4, SqlType::Float4),
        (SqlType::Float8, SqlType::Float8),
    ] {
        functions.more("sum").overload(aggregate_overload([ty], result, |call| Ok(aggregate::sum(call.args[0].ty()))));
    }

    for (name, description, of_type) in
        [("min", "The least value.", aggregate::min as OfType), ("max", "The greatest value.", aggregate::max)]
    {
        let bind = move |call: &Call| extreme(call, of_type);
        functions.aggregate(name, description).orders(Orders::First).overload(aggregate_overload(
            [Param::Element],
            Param::Element,
            bind,
        ));
    }
    functions.aggregate("any_value", "Some value that is not NULL.").overload(aggregate_overload(
        [Param::Element],
        Param::Element,
        |call| Ok(aggregate::any_value(&call.ty)),
    ));
    functions
        .aggregate(
            "array_agg",
            "An array of the values, NULLs included. Arrays become rows of one with more dimensions.",
        )
        .overload(
            fold(|all: Collected, _| (!all.0.is_empty()).then(|| Array::list(all.0)))
                .takes([Param::NonArray])
                .returns(Param::Array),
        )
        .overload(fold(|all: Collected, _| all.stacked()).takes([Param::Array]));

    let exact_mean = || {
        let wide =
            fold(|total: Total<Numeric>, _| (total.count > 0).then(|| total.sum.div(&i128::from(total.count).into())));
        wide.computes(Statistic::Mean).special(|call| {
            let ty = call.args[0].ty();
            let scale = ty.decimal_shape().map_or(0, |(_, scale)| scale);
            (ty.physical() != Physical::I128).then(|| aggregate::mean(ty, scale))
        })
    };
    let float_mean = || fold(|total: Total<f64>, _| (total.count > 0).then(|| total.sum / total.count as f64));
    functions
        .aggregate("avg", "The mean of the values that are not NULL.")
        .scale(ScaleRule::OfMean)
        .overload(exact_mean())
        .overload(float_mean())
        .overload(float_mean().takes([SqlType::Float4]))
        .overload(fold(|total: Total<Interval>, _| {
            (total.count > 0).then(|| total.sum.divided_by(total.count as f64))
        }));
    for ty in INTEGERS {
        functions.more("avg").overload(exact_mean().takes([ty]));
    }

    for (name, sample, root, description) in [
        ("variance", true, false, "The sample variance."),
        ("var_samp", true, false, "The sample variance."),
        ("var_pop", false, false, "The population variance."),
        ("stddev", true, true, "The sample standard deviation."),
        ("stddev_samp", true, true, "The sample standard deviation."),
        ("stddev_pop", false, true, "The population standard deviation."),
    ] {
        let exact = || {
            let wide = fold(move |sums: PowerSums, _| sums.spread(sample, root));
            wide.special(move |call| {
                let ty = call.args[0].ty();
                let (_, scale) = ty.decimal_shape().filter(|_| ty.physical() != Physical::I128)?;
                let finish = move |count, sum, squares| PowerSums { count, sum, squares }.spread(sample, root);
                Some(aggregate::spread(call.name, scale, finish))
            })
        };
        let float = || fold(move |moments: Moments, _| moments.spread(sample, root));
        functions
            .aggregate(name, description)
            .overload(exact())
            .overload(float())
            .overload(float().takes([SqlType::Float4]));
        for ty in INTEGERS {
            functions.more(name).overload(exact().takes([ty]));
        }
    }
}

type OfType = fn(&SqlType) -> AggregateFunction;

fn extreme(call: &Call, of_type: OfType) -> Result<AggregateFunction> {
    let unordered = matches!(call.ty, SqlType::Bool | SqlType::Jsonb | SqlType::Uuid | SqlType::Range(_))
        || call.ty.is_bit_string();
    if unordered || comparison_key(call.args[0].clone(), call.env).is_err() {
        bail!(UNDEFINED_FUNCTION, "function {}({}) does not exist", call.name, call.ty);
    }
    let ty = match &call.ty {
        SqlType::Varchar(_) | SqlType::Name => SqlType::Text,
        SqlType::Cidr => SqlType::Inet,
        other => other.clone(),
    };
    Ok(AggregateFunction { ty, ..of_type(&call.ty) })
}

/// Every value, in order.
#[derive(Default)]
pub struct Collected(pub Vec<Value>);

impl Fold for Collected {
    type Input = Option<Value>;
    type Partial = Vec<Value>;
    const ORDER_SENSITIVE: bool = true;
    const RETAINS: bool = true;

    fn add(&mut self, value: Option<Value>) -> Result<()> {
        self.0.push(value.unwrap_or_default());
        Ok(())
    }

    fn merge(&mut self, values: Vec<Value>) -> Result<()> {
        self.0.extend(values);
        Ok(())
    }

    fn into_partial(self) -> Vec<Value> {
        self.0
    }
}

impl Collected {
    fn stacked(self) -> Result<Option<Array>> {
        match self.0.iter().map(Value::as_array).find(|array| array.is_none_or(|array| array.elements.is_empty())) {
            Some(None) => bail!(NULL_VALUE_NOT_ALLOWED, "cannot accumulate null arrays"),
            Some(Some(_)) => bail!(ARRAY_SUBSCRIPT_ERROR, "cannot accumulate empty arrays"),
            None => (!self.0.is_empty()).then(|| super::arrays::stack(&self.0)).transpose(),
        }
    }
}

#[derive(Default)]
struct Total<T> {
    count: i64,
    sum: T,
}

macro_rules! totals {
    ($($ty:ty, |$a:ident, $b:ident| $sum:expr;)*) => {$(
        impl Fold for Total<$ty> {
            type Input = $ty;
            type Partial = (i64, $ty);

            #[inline]
            fn add(&mut self, value: $ty) -> Result<()> {
                self.merge((1, value))
            }

            #[inline]
            fn merge(&mut self, (count, $b): (i64, $ty)) -> Result<()> {
                let $a = &self.sum;
                *self = Total { count: self.count + count, sum: $sum? };
                Ok(())
            }

            fn into_partial(self) -> (i64, $ty) {
                (self.count, self.sum)
            }
        }
    )*};
}

totals! {
    Numeric, |a, b| a.add(&b);
    Interval, |a, b| a.plus(b);
    f64, |a, b| checked_float(a + b, a.is_infinite() || b.is_infinite(), true);
}

/// Exact sums of the values and of their squares.
#[derive(Default)]
struct PowerSums {
    count: i64,
    sum: Numeric,
    squares: Numeric,
}

impl Fold for PowerSums {
    type Input = Numeric;
    type Partial = (i64, Numeric, Numeric);

    fn add(&mut self, value: Numeric) -> Result<()> {
        let square = value.mul_unbounded(&value);
        self.merge((1, value, square))
    }

    fn merge(&mut self, (count, sum, squares): Self::Partial) -> Result<()> {
        let (sum, squares) = (self.sum.add_unbounded(&sum), self.squares.add_unbounded(&squares));
        *self = PowerSums { count: self.count + count, sum, squares };
        Ok(())
    }

    fn into_partial(self) -> Self::Partial {
        (self.count, self.sum, self.squares)
    }
}

impl PowerSums {
    fn spread(self, sample: bool, root: bool) -> Result<Option<Numeric>> {
        let (count, freedom) = (i128::from(self.count), i128::from(self.count) - i128::from(sample));
        if freedom <= 0 {
            return Ok(None);
        }
        let square_of_sum = self.sum.mul_unbounded(&self.sum);
        let scatter = self.squares.mul_unbounded(&count.into()).add_unbounded(&square_of_sum.negated());
        if scatter.signum() <= 0 {
            return Ok(Some(if scatter.is_nan() { scatter } else { Numeric::ZERO }));
        }
        let variance = scatter.div(&(count * freedom).into())?;
        Ok(Some(if root { variance.sqrt_to_scale(variance.scale()) } else { variance }))
    }
}

/// The count, the sum, and the sum of squared distances from the mean, kept by the method of Youngs and Cramer.
#[derive(Default)]
pub struct Moments {
    pub count: f64,
    pub sum: f64,
    pub scatter: f64,
}

impl Fold for Moments {
    type Input = f64;
    type Partial = (f64, f64, f64);

    #[inline]
    fn add(&mut self, value: f64) -> Result<()> {
        let finite = value.is_finite() && self.sum.is_finite();
        (self.count, self.sum) = (self.count + 1.0, self.sum + value);
        checked_float(self.sum, !finite, true)?;
        let distance = value * self.count - self.sum;
        if !finite {
            self.scatter = f64::NAN;
        } else if self.count > 1.0 {
            self.scatter =
                checked_float(self.scatter + distance * distance / (self.count * (self.count - 1.0)), false, true)?;
        }
        Ok(())
    }

    fn merge(&mut self, (count, sum, scatter): Self::Partial) -> Result<()> {
        let infinite = !(self.sum + self.scatter).is_finite() || !(sum + scatter).is_finite();
        if count > 0.0 && self.count > 0.0 {
            let distance = self.sum / self.count - sum / count;
            self.scatter += self.count * count * distance * distance / (self.count + count);
        }
        *self = Moments { count: self.count + count, sum: self.sum + sum, scatter: self.scatter + scatter };
        checked_float(self.sum, infinite, true).and(checked_float(self.scatter, infinite, true)).map(drop)
    }

    fn into_partial(self) -> Self::Partial {
        (self.count, self.sum, self.scatter)
    }
}

impl Moments {
    fn spread(self, sample: bool, root: bool) -> Option<f64> {
        let freedom = self.count - f64::from(sample);
        (freedom > 0.0).then(|| self.scatter / freedom).map(|variance| if root { variance.sqrt() } else { variance })
    }
}
