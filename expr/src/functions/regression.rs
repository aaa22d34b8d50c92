//! The aggregates of two variables. Each takes y and then x, and skips a row where either is NULL.

use super::Registry;
use super::adapter::{Fold, fold};
use super::statistics::Moments;
use crate::Result;

pub fn register(functions: &mut Registry) {
    functions
        .aggregate("regr_count", "The number of rows where neither value is NULL.")
        .overload(fold(|PairCount(count), _| count));
    for (name, description, finish) in [
        ("regr_avgx", "The mean of x.", (|it| Some(it.x.sum / it.x.count)) as fn(&Pairs) -> Option<f64>),
        ("regr_avgy", "The mean of y.", |it| Some(it.y.sum / it.y.count)),
        ("regr_sxx", "The sum of squares of x about its mean.", |it| Some(it.x.scatter)),
        ("regr_syy", "The sum of squares of y about its mean.", |it| Some(it.y.scatter)),
        ("regr_sxy", "The sum of products about the means.", |it| Some(it.products)),
        ("covar_pop", "The population covariance.", |it| Some(it.products / it.x.count)),
        ("covar_samp", "The sample covariance.", |it| ratio(it.products, it.x.count - 1.0)),
        ("corr", "The correlation coefficient.", |it| {
            (it.x.scatter != 0.0 && it.y.scatter != 0.0).then(|| it.products / (it.x.scatter * it.y.scatter).sqrt())
        }),
        ("regr_slope", "The slope of the least-squares line.", |it| ratio(it.products, it.x.scatter)),
        ("regr_intercept", "The intercept of the least-squares line.", |it| {
            Some((it.y.sum - ratio(it.x.sum * it.products, it.x.scatter)?) / it.x.count)
        }),
        ("regr_r2", "The square of the correlation coefficient.", |it| {
            let square = it.products * it.products / (it.x.scatter * it.y.scatter);
            (it.x.scatter != 0.0).then_some(if it.y.scatter == 0.0 { 1.0 } else { square })
        }),
    ] {
        functions
            .aggregate(name, description)
            .overload(fold(move |pairs: Pairs, _| finish(&pairs).filter(|_| pairs.x.count > 0.0)));
    }
}

fn ratio(dividend: f64, divisor: f64) -> Option<f64> {
    (divisor != 0.0).then(|| dividend / divisor)
}

/// Apart from `Pairs`, whose sums can overflow.
#[derive(Default)]
struct PairCount(i64);

impl Fold for PairCount {
    type Input = (f64, f64);
    type Partial = i64;

    fn add(&mut self, _: (f64, f64)) -> Result<()> {
        self.merge(1)
    }

    fn merge(&mut self, count: i64) -> Result<()> {
        self.0 += count;
        Ok(())
    }

    fn into_partial(self) -> i64 {
        self.0
    }
}

#[derive(Default)]
struct Pairs {
    y: Moments,
    x: Moments,
    /// The sum of the products of the distances from the means.
    products: f64,
}

impl Fold for Pairs {
    type Input = (f64, f64);
    type Partial = ((f64, f64, f64), (f64, f64, f64), f64);

    #[inline]
    fn add(&mut self, (y, x): (f64, f64)) -> Result<()> {
        self.y.add(y)?;
        self.x.add(x)?;
        let count = self.x.count;
        if !x.is_finite() || !y.is_finite() {
            self.products = f64::NAN;
        } else if count > 1.0 {
            self.products += (x * count - self.x.sum) * (y * count - self.y.sum) / (count * (count - 1.0));
        }
        Ok(())
    }

    fn merge(&mut self, (y, x, products): Self::Partial) -> Result<()> {
        let (own, other) = (self.x.count, x.0);
        if own > 0.0 && other > 0.0 {
            self.products +=
                own * other * (self.x.sum / own - x.1 / other) * (self.y.sum / own - y.1 / other) / (own + other);
        }
        self.products += products;
        self.y.merge(y).and(self.x.merge(x))
    }

    fn into_partial(self) -> Self::Partial {
        (self.y.into_partial(), self.x.into_partial(), self.products)
    }
}
