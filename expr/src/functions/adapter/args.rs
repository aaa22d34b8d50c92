//! The Rust types that an adapted function can take.

use std::borrow::Cow;

use super::Context;
use crate::functions::Param;
use crate::temporal::{Date, Time, Timestamp, Timestamptz, Timetz};
use crate::{
    Array, Buffer, Column, Data, Environment, Interval, Json, Network, Numeric, Range, Result, SqlType, Strings, Value,
    Vector, both_valid,
};

/// Reads one argument, or a tuple of them, from each row of a batch.
pub trait Arg {
    type Item<'a>;
    type Reader<'a>;
    const STRICT: bool = true;
    const VARIADIC: bool = false;

    fn params() -> Vec<Param>;
    fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a>;
    fn read<'a>(reader: &Self::Reader<'a>, row: usize) -> Self::Item<'a>;
}

/// The columns of a call, which are flat or constant. Its arguments take them in turn.
pub struct Inputs<'a> {
    context: &'a Context,
    columns: &'a [Column],
    taken: usize,
    /// The rows in which no column taken so far is NULL.
    pub valid: Option<Buffer<bool>>,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    vector: &'a Vector,
    ty: &'a SqlType,
    /// Turns a row's number into its position: zero for a constant, and otherwise all ones.
    mask: usize,
}

impl<'a> Input<'a> {
    /// The values, and the position among them of the one in `row`.
    #[inline]
    pub fn locate(&self, row: usize) -> (&'a Data, usize) {
        (&self.vector.data, row & self.mask)
    }
}

impl<'a> Inputs<'a> {
    pub fn new(context: &'a Context, columns: &'a [Column], rows: usize) -> Inputs<'a> {
        debug_assert!(columns.iter().all(|column| column.len() == rows && !matches!(column, Column::Indexed { .. })));
        Inputs { context, columns, taken: 0, valid: None }
    }

    pub fn take(&mut self) -> Input<'a> {
        let (column, ty) = (&self.columns[self.taken], &self.context.types[self.taken]);
        self.taken += 1;
        self.valid = both_valid(self.valid.as_ref(), validity(column).as_ref());
        Input { vector: column.vector(), ty, mask: if matches!(column, Column::Flat(_)) { usize::MAX } else { 0 } }
    }
}

#[cold]
pub fn mistyped() -> ! {
    panic!("an argument is not of the type that its function declares")
}

/// `$item` is made from `$value`, which refers to a slot of a `Data::$variant`.
macro_rules! slot_arg {
    ($($rust:ty, $item:ty, $param:expr, $variant:ident($slot:ty), |$value:ident| $read:expr;)*) => {$(
        impl Arg for $rust {
            type Item<'a> = $item;
            type Reader<'a> = (&'a [$slot], usize);

            fn params() -> Vec<Param> {
                vec![$param.into()]
            }

            fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
                let input = inputs.take();
                if let Data::$variant(values) = &input.vector.data { (values, input.mask) } else { mistyped() }
            }

            #[inline]
            fn read<'a>(&(values, mask): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
                let $value = &values[row & mask];
                $read
            }
        }
    )*};
}

slot_arg! {
    bool, bool, SqlType::Bool, Bool(bool), |value| *value;
    i16, i16, SqlType::Int2, I32(i32), |value| *value as i16;
    i32, i32, SqlType::Int4, I32(i32), |value| *value;
    i64, i64, SqlType::Int8, I64(i64), |value| *value;
    u32, u32, SqlType::Oid, I64(i64), |value| *value as u32;
    f32, f32, SqlType::Float4, F64(f64), |value| *value as f32;
    f64, f64, SqlType::Float8, F64(f64), |value| *value;
    Date, Date, SqlType::Date, I32(i32), |value| Date(*value);
    Time, Time, SqlType::Time, I64(i64), |value| Time(*value);
    Timetz, Timetz, SqlType::Timetz, I64(i64), |value| Timetz(*value);
    Timestamp, Timestamp, SqlType::Timestamp, I64(i64), |value| Timestamp(*value);
    Timestamptz, Timestamptz, SqlType::Timestamptz, I64(i64), |value| Timestamptz(*value);
    &Json, &'a Json, SqlType::Jsonb, Boxed(Value), |value| if let Value::Json(it) = value { it } else { mistyped() };
    &Range, &'a Range, Param::Range, Boxed(Value), |value| value.as_range().unwrap_or_else(|| mistyped());
    &Array, &'a Array, Param::Array, Boxed(Value), |value| value.as_array().unwrap_or_else(|| mistyped());
}

impl Arg for Interval {
    type Item<'a> = Interval;
    type Reader<'a> = (Cow<'a, [Interval]>, usize);

    fn params() -> Vec<Param> {
        vec![SqlType::Interval.into()]
    }

    fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
        let input = inputs.take();
        (input.vector.as_intervals().unwrap_or_else(|| mistyped()), input.mask)
    }

    #[inline]
    fn read<'a>((intervals, mask): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
        intervals[row & mask]
    }
}

/// The UTF-8 of a `text`, for a hot function that has no use for characters.
#[derive(Clone, Copy)]
pub struct TextBytes<'a>(pub &'a [u8]);

/// The digits of a `bit`.
#[derive(Clone, Copy)]
pub struct Bits<T>(pub T);

macro_rules! bytes_arg {
    ($($rust:ty, $item:ty, $sql:expr, $read:expr;)*) => {$(
        impl Arg for $rust {
            type Item<'a> = $item;
            type Reader<'a> = (&'a Strings, &'a [crate::View], usize);

            fn params() -> Vec<Param> {
                vec![$sql.into()]
            }

            fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
                let input = inputs.take();
                if let Data::Bytes(strings) = &input.vector.data { (strings, &strings.views, input.mask) } else { mistyped() }
            }

            #[inline]
            fn read<'a>(&(strings, views, mask): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
                $read(strings.resolve(&views[row & mask]))
            }
        }
    )*};
}

bytes_arg! {
    &str, &'a str, SqlType::Text, |bytes| simdutf8::basic::from_utf8(bytes).unwrap_or_else(|_| mistyped());
    TextBytes<'_>, TextBytes<'a>, SqlType::Text, TextBytes;
    &[u8], &'a [u8], SqlType::Bytea, std::convert::identity;
    Bits<&[u8]>, Bits<&'a [u8]>, SqlType::Bit(None), Bits;
    Network, Network, SqlType::Inet, Network::from_key;
}

/// A decimal as it is stored. The function knows its scale.
#[derive(Clone, Copy)]
pub struct Units(pub i128);

impl Arg for Units {
    type Item<'a> = Units;
    type Reader<'a> = (Cow<'a, [i128]>, usize);

    fn params() -> Vec<Param> {
        Numeric::params()
    }

    fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
        let input = inputs.take();
        (input.vector.as_i128().unwrap_or_else(|| mistyped()), input.mask)
    }

    #[inline]
    fn read<'a>((values, mask): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
        Units(values[row & mask])
    }
}

/// An argument of any type, with that type.
#[derive(Clone)]
pub struct Typed<'a> {
    pub value: Value,
    pub ty: &'a SqlType,
}

/// `$item` is made from a [`Typed`].
macro_rules! value_arg {
    ($($rust:ty, $item:ty, $param:expr, $read:expr;)*) => {$(
        impl Arg for $rust {
            type Item<'a> = $item;
            type Reader<'a> = Input<'a>;

            fn params() -> Vec<Param> {
                vec![$param.into()]
            }

            fn open<'a>(inputs: &mut Inputs<'a>) -> Input<'a> {
                inputs.take()
            }

            #[inline]
            fn read<'a>(input: &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
                $read(Typed { value: input.vector.get(row & input.mask), ty: input.ty })
            }
        }
    )*};
}

value_arg! {
    Typed<'_>, Typed<'a>, Param::Any, std::convert::identity;
    Value, Value, Param::Element, |typed: Typed| typed.value;
}

impl Arg for Numeric {
    type Item<'a> = Numeric;
    /// With the scale of stored integers.
    type Reader<'a> = (Input<'a>, u16);

    fn params() -> Vec<Param> {
        vec![SqlType::Numeric.into()]
    }

    fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
        let input = inputs.take();
        (input, if let SqlType::Decimal { scale, .. } = input.ty { (*scale).into() } else { 0 })
    }

    #[inline(always)]
    fn read<'a>(&(Input { vector, mask, .. }, scale): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
        match &vector.data {
            Data::Boxed(values) if let Value::Numeric(value) = values.value(row & mask) => value,
            Data::I32(units) => Numeric::new(units[row & mask].into(), scale),
            Data::I64(units) => Numeric::new(units[row & mask].into(), scale),
            Data::I128(units) => Numeric::new(units[row & mask], scale),
            _ => mistyped(),
        }
    }
}

/// All the remaining arguments, NULLs included.
pub struct Rest<'a>(pub Vec<Typed<'a>>);

impl Rest<'_> {
    pub fn values(self) -> Vec<Value> {
        self.0.into_iter().map(|typed| typed.value).collect()
    }
}

impl Arg for Rest<'_> {
    type Item<'a> = Rest<'a>;
    type Reader<'a> = Vec<Input<'a>>;
    const STRICT: bool = false;
    const VARIADIC: bool = true;

    fn params() -> Vec<Param> {
        Typed::params()
    }

    fn open<'a>(inputs: &mut Inputs<'a>) -> Vec<Input<'a>> {
        let strict = inputs.valid.take();
        let rest = (inputs.taken..inputs.columns.len()).map(|_| inputs.take()).collect();
        inputs.valid = strict;
        rest
    }

    fn read<'a>(inputs: &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
        Rest(inputs.iter().map(|input| Typed::read(input, row)).collect())
    }
}

impl<T: Arg> Arg for Option<T> {
    type Item<'a> = Option<T::Item<'a>>;
    type Reader<'a> = (T::Reader<'a>, Option<Buffer<bool>>);
    const STRICT: bool = false;

    fn params() -> Vec<Param> {
        T::params()
    }

    fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
        let strict = inputs.valid.take();
        (T::open(inputs), std::mem::replace(&mut inputs.valid, strict))
    }

    #[inline]
    fn read<'a>((reader, valid): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
        valid.as_ref().is_none_or(|valid| valid[row]).then(|| T::read(reader, row))
    }
}

/// Something that is compiled from text, such as a pattern.
pub trait Prepare: Sized + Clone + Send + Sync + 'static {
    fn prepare(text: &str) -> Result<Self>;
}

/// A text argument, compiled: only once if it is constant.
pub struct Prepared<'a, T: Prepare>(Cow<'a, Result<T>>);

impl<T: Prepare> Prepared<'_, T> {
    #[inline]
    pub fn get(&self) -> Result<&T> {
        (*self.0).as_ref().map_err(Clone::clone)
    }
}

impl<T: Prepare> Arg for Prepared<'_, T> {
    type Item<'a> = Prepared<'a, T>;
    type Reader<'a> = (<&'a str as Arg>::Reader<'a>, Option<&'a Result<T>>);

    fn params() -> Vec<Param> {
        <&str>::params()
    }

    fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
        let (cell, column) = (inputs.context.prepared[inputs.taken].as_ref(), &inputs.columns[inputs.taken]);
        let reader = <&str>::open(inputs);
        let cell = cell.filter(|_| !column.is_empty() && column.vector().is_valid(0));
        let compiled = cell.map(|cell| cell.get_or_init(|| Box::new(T::prepare(<&str>::read(&reader, 0)))));
        (reader, compiled.and_then(|compiled| compiled.downcast_ref()))
    }

    #[inline]
    fn read<'a>((reader, constant): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
        Prepared(constant.map_or_else(|| Cow::Owned(T::prepare(<&str>::read(reader, row))), Cow::Borrowed))
    }
}

/// These stand for no SQL parameter.
macro_rules! ambient_arg {
    ($($rust:ty, |$context:ident| $read:expr;)*) => {$(
        impl Arg for &$rust {
            type Item<'a> = &'a $rust;
            type Reader<'a> = &'a $rust;

            fn params() -> Vec<Param> {
                Vec::new()
            }

            fn open<'a>(inputs: &mut Inputs<'a>) -> &'a $rust {
                let $context = inputs.context;
                $read
            }

            #[inline]
            fn read<'a>(reader: &Self::Reader<'a>, _: usize) -> Self::Item<'a> {
                reader
            }
        }
    )*};
}

ambient_arg! {
    Context, |context| context;
    Environment, |context| &context.env;
}

macro_rules! tuple_arg {
    ($(($($arg:ident)*))*) => {$(
        #[allow(non_snake_case, unused_variables, clippy::unused_unit)]
        impl<$($arg: Arg),*> Arg for ($($arg,)*) {
            type Item<'a> = ($($arg::Item<'a>,)*);
            type Reader<'a> = ($($arg::Reader<'a>,)*);
            const STRICT: bool = true $(&& $arg::STRICT)*;
            const VARIADIC: bool = false $(|| $arg::VARIADIC)*;

            fn params() -> Vec<Param> {
                <[Vec<Param>]>::concat(&[$($arg::params()),*])
            }

            fn open<'a>(inputs: &mut Inputs<'a>) -> Self::Reader<'a> {
                ($($arg::open(inputs),)*)
            }

            #[inline]
            fn read<'a>(($($arg,)*): &Self::Reader<'a>, row: usize) -> Self::Item<'a> {
                ($($arg::read($arg, row),)*)
            }
        }
    )*};
}

tuple_arg!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));

/// Which rows of a flat or constant column are not NULL.
fn validity(column: &Column) -> Option<Buffer<bool>> {
    match column {
        Column::Constant { value, rows } => (!value.is_valid(0)).then(|| vec![false; *rows].into()),
        flat => flat.vector().valid.clone(),
    }
}

/// The rows in which no argument is NULL.
pub fn all_valid(args: &[Column]) -> Option<Buffer<bool>> {
    args.iter().fold(None, |valid, arg| both_valid(valid.as_ref(), validity(arg).as_ref()))
}
