//! Makes an aggregate of the logic for one group.

use std::sync::Arc;

use super::{Arg, Call, Context, Inputs, Output, Results};
use crate::aggregate::{Accumulator, AggregateFunction, AggregateProperties, Groups};
use crate::functions::overload::Binder;
use crate::functions::{Overload, Param};
use crate::{Column, Expr, Interval, Numeric, Physical, Result, Value, Vector};

/// The state of one group, which starts as its `Default`.
pub trait Fold: Default + Send + 'static {
    /// One argument, or a tuple of them. A row is skipped where one that is not an `Option` is NULL.
    type Input: Arg;
    /// The form in which a partial state moves between threads.
    type Partial: Packed;
    const ORDER_SENSITIVE: bool = false;
    /// Whether it keeps what it is given, so that its memory grows with the input.
    const RETAINS: bool = false;

    fn add(&mut self, input: <Self::Input as Arg>::Item<'_>) -> Result<()>;
    /// Adds the rows that another state has seen.
    fn merge(&mut self, partial: Self::Partial) -> Result<()>;
    fn into_partial(self) -> Self::Partial;

    /// For one that copies what it is given into a buffer, in place of [`Fold::RETAINS`].
    fn buffer_bytes(&self) -> usize {
        0
    }
}

/// What a kept value takes beside its bytes: a place in a list that may be half empty, and a header of its own.
const RETAINED_VALUE_BYTES: usize = 2 * size_of::<Value>() + 16;

/// An aggregate overload. Several can share one state, and differ only in how they `finish` it.
pub fn fold<S: Fold, R: Output + 'static>(finish: impl Fn(S, &Context) -> R + Send + Sync + 'static) -> Overload {
    let finish: Finish<S> = Arc::new(move |state, context, results| finish(state, context).push(results));
    aggregate_overload(S::Input::params(), R::declared(), move |call| {
        let (context, finish) = (Arc::new(Context::new(call)), finish.clone());
        Ok(AggregateFunction {
            name: call.name.into(),
            ty: call.ty.clone(),
            state: vec![Physical::Boxed],
            properties: AggregateProperties {
                order_sensitive: S::ORDER_SENSITIVE,
                skips_nulls: S::Input::STRICT,
                ..AggregateProperties::default()
            },
            create: Arc::new(move || {
                Box::new(States { states: Vec::new(), retained: 0, context: context.clone(), finish: finish.clone() })
            }),
        })
    })
}

/// An overload for an aggregate that brings its own [`Accumulator`].
pub fn aggregate_overload<P: Into<Param>>(
    params: impl IntoIterator<Item = P>,
    result: impl Into<Param>,
    bind: impl Fn(&Call) -> Result<AggregateFunction> + Send + Sync + 'static,
) -> Overload {
    Overload::new(params.into_iter().map(Into::into).collect(), result.into(), Binder::Aggregate(Box::new(bind)))
}

/// An overload that stands for an aggregate of other arguments.
pub fn aggregate_rewrite<P: Into<Param>>(
    params: impl IntoIterator<Item = P>,
    result: impl Into<Param>,
    bind: impl Fn(&Call) -> Result<(AggregateFunction, Vec<Expr>)> + Send + Sync + 'static,
) -> Overload {
    let params = params.into_iter().map(Into::into).collect();
    Overload::new(params, result.into(), Binder::RewrittenAggregate(Box::new(bind)))
}

type Finish<S> = Arc<dyn Fn(S, &Context, &mut Results) -> Result<()> + Send + Sync>;

struct States<S> {
    states: Vec<S>,
    retained: usize,
    context: Arc<Context>,
    finish: Finish<S>,
}

impl<S: Fold> States<S> {
    #[inline]
    fn change(&mut self, group: usize, edit: impl FnOnce(&mut S) -> Result<()>) -> Result<()> {
        let state = &mut self.states[group];
        let before = state.buffer_bytes();
        edit(state)?;
        self.retained = self.retained + state.buffer_bytes() - before;
        Ok(())
    }
}

impl<S: Fold> Accumulator for States<S> {
    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups.max(self.states.len()), S::default);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        let args: Vec<_> = args.iter().map(Column::unindexed).collect();
        if S::RETAINS {
            self.retained +=
                args.iter().map(|arg| arg.vector().bytes() + arg.len() * RETAINED_VALUE_BYTES).sum::<usize>();
        }
        let context = self.context.clone();
        let mut inputs = Inputs::new(&context, &args, groups.rows());
        let reader = S::Input::open(&mut inputs);
        let valid = inputs.valid.as_deref();
        let mut rows = (0..groups.rows()).filter(|&row| valid.is_none_or(|valid| valid[row]));
        rows.try_for_each(|row| {
            crate::interrupt::point();
            self.change(groups.of(row), |state| state.add(S::Input::read(&reader, row)))
        })
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        if S::RETAINS {
            self.retained += states[0].bytes();
        }
        let mut rows = groups.iter().enumerate().inspect(|_| crate::interrupt::point());
        rows.try_for_each(|(row, &group)| {
            self.change(group as usize, |state| state.merge(Packed::unpack(&states[0].get(row))))
        })
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        let packed: Vec<Value> = self.states.into_iter().map(|state| state.into_partial().pack()).collect();
        Ok(vec![Vector::new(packed, None)])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        let mut results = Results::new(&self.context.ty, self.states.len());
        self.states.into_iter().try_for_each(|state| (self.finish)(state, &self.context, &mut results))?;
        Ok(results.finish())
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<S>() + self.retained
    }
}

/// Something that can be held in a [`Value`].
pub trait Packed: Sized {
    fn pack(self) -> Value;
    /// Takes only what [`Packed::pack`] gave.
    fn unpack(value: &Value) -> Self;
}

macro_rules! packed {
    ($($rust:ty, $pack:expr, $pattern:pat => $unpacked:expr;)*) => {$(
        impl Packed for $rust {
            fn pack(self) -> Value {
                $pack(self)
            }

            fn unpack(value: &Value) -> $rust {
                if let $pattern = value { $unpacked } else { panic!("{value:?} is not this aggregate's state") }
            }
        }
    )*};
}

packed! {
    bool, Value::Bool, Value::Bool(value) => *value;
    i64, Value::int, Value::Int(value) => *value as i64;
    f64, Value::Float, Value::Float(value) => *value;
    Numeric, Value::Numeric, Value::Numeric(value) => value.clone();
    Interval, Value::Interval, Value::Interval(value) => *value;
}

impl Packed for Vec<u8> {
    fn pack(self) -> Value {
        Value::Bytes(self.into())
    }

    fn unpack(value: &Value) -> Vec<u8> {
        value.as_bytes().unwrap_or_default().to_vec()
    }
}

impl Packed for Value {
    fn pack(self) -> Value {
        self
    }

    fn unpack(value: &Value) -> Value {
        value.clone()
    }
}

impl<T: Packed> Packed for Option<T> {
    fn pack(self) -> Value {
        self.map_or(Value::Null, T::pack)
    }

    fn unpack(value: &Value) -> Option<T> {
        (!value.is_null()).then(|| T::unpack(value))
    }
}

impl<T: Packed> Packed for Vec<T> {
    fn pack(self) -> Value {
        Value::Record(self.into_iter().inspect(|_| crate::interrupt::point()).map(T::pack).collect())
    }

    fn unpack(value: &Value) -> Vec<T> {
        value.as_record().unwrap_or_default().iter().inspect(|_| crate::interrupt::point()).map(T::unpack).collect()
    }
}

macro_rules! packed_tuple {
    ($(($($field:ident $position:tt)*))*) => {$(
        impl<$($field: Packed),*> Packed for ($($field,)*) {
            fn pack(self) -> Value {
                Value::Record([$(self.$position.pack()),*].into())
            }

            fn unpack(value: &Value) -> Self {
                let fields = value.as_record().unwrap_or_default();
                ($($field::unpack(&fields[$position]),)*)
            }
        }
    )*};
}

packed_tuple!((A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3));
