//! The values of a boxed type, which may be *packed* into flat buffers.
//!
//! A kernel that knows a packed form asks for it. Any other sees a slice of [`Value`]s, made when it is first wanted. So a
//! packed form needs no kernel to be right, only to be fast.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use super::{Buffer, Lists, Strings};
use crate::{Interval, Json, Numeric, Value};

#[derive(Clone, Debug)]
pub struct Boxes(Form);

#[derive(Clone, Debug)]
enum Form {
    Values(Buffer<Value>),
    Packed(Arc<(Packed, OnceLock<Vec<Value>>)>),
}

#[derive(Clone, Debug)]
pub enum Packed {
    Intervals(Buffer<Interval>),
    /// Each `numeric` is its `units` × 10^-`scale`.
    Numerics {
        units: Buffer<i128>,
        scales: Buffer<u8>,
    },
    Lists(Lists),
    Documents(Documents),
    Encoded(Encoded),
}

/// `jsonb` documents that have been checked, but not parsed.
#[derive(Clone, Debug)]
pub struct Documents {
    pub texts: Strings,
    /// It gives anything for the slot of a NULL.
    pub parse: fn(&[u8]) -> Value,
}

/// `jsonb` documents in a file's own encoding, which has been checked.
#[derive(Clone)]
pub struct Encoded {
    pub numbers: Buffer<u32>,
    pub documents: Arc<dyn EncodedDocuments>,
}

pub trait EncodedDocuments: Send + Sync {
    /// What lies at these keys of objects. Without keys, it is the whole document.
    fn at_path(&self, number: u32, keys: &[&str]) -> Option<Json>;

    fn bytes(&self) -> usize;
}

impl std::fmt::Debug for Encoded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.numbers.fmt(f)
    }
}

macro_rules! map_packed {
    ($packed:expr, $buffer:ident => $body:expr) => {
        Boxes::from(match $packed {
            Packed::Intervals($buffer) => Packed::Intervals($body),
            Packed::Numerics { units, scales } => Packed::Numerics {
                units: {
                    let $buffer = units;
                    $body
                },
                scales: {
                    let $buffer = scales;
                    $body
                },
            },
            Packed::Lists(Lists { spans: $buffer, elements }) => {
                Packed::Lists(Lists { spans: $body, elements: elements.clone() })
            }
            Packed::Documents(Documents { texts: $buffer, parse }) => {
                Packed::Documents(Documents { texts: $body, parse: *parse })
            }
            Packed::Encoded(Encoded { numbers: $buffer, documents }) => {
                Packed::Encoded(Encoded { numbers: $body, documents: documents.clone() })
            }
        })
    };
}

impl Packed {
    fn len(&self) -> usize {
        match self {
            Packed::Intervals(intervals) => intervals.len(),
            Packed::Numerics { scales, .. } => scales.len(),
            Packed::Lists(lists) => lists.spans.len(),
            Packed::Documents(documents) => documents.texts.views.len(),
            Packed::Encoded(encoded) => encoded.numbers.len(),
        }
    }

    #[inline]
    fn value(&self, row: usize) -> Value {
        match self {
            Packed::Intervals(intervals) => Value::Interval(intervals[row]),
            Packed::Numerics { units, scales } => Value::Numeric(Numeric::new(units[row], scales[row].into())),
            Packed::Lists(lists) => lists.value(row),
            Packed::Documents(documents) => (documents.parse)(documents.texts.get(row)),
            Packed::Encoded(Encoded { numbers, documents }) => {
                Value::Json(documents.at_path(numbers[row], &[]).unwrap_or(Json::Null).into())
            }
        }
    }
}

impl Boxes {
    pub fn packed(&self) -> Option<&Packed> {
        if let Form::Packed(lazy) = &self.0 { Some(&lazy.0) } else { None }
    }

    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Values(values) => values.len(),
            Form::Packed(lazy) => lazy.0.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Unpacks no other row.
    #[inline]
    pub fn value(&self, row: usize) -> Value {
        match &self.0 {
            Form::Values(values) => values[row].clone(),
            Form::Packed(lazy) => lazy.0.value(row),
        }
    }

    pub(super) fn gather(&self, indices: &[u32]) -> Boxes {
        match &self.0 {
            Form::Values(values) => Boxes(Form::Values(values.gather(indices))),
            Form::Packed(lazy) => map_packed!(&lazy.0, buffer => buffer.gather(indices)),
        }
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Boxes {
        match &self.0 {
            Form::Values(values) => Boxes(Form::Values(values.slice(range))),
            Form::Packed(lazy) => map_packed!(&lazy.0, buffer => buffer.slice(range.clone())),
        }
    }

    /// The memory that a copy takes, which is never packed.
    pub(super) fn bytes(&self) -> usize {
        let heap_bytes = match &self.0 {
            Form::Values(values) => values.iter().map(Value::heap_bytes).sum(),
            Form::Packed(lazy) if matches!(lazy.0, Packed::Intervals(_) | Packed::Numerics { .. }) => 0,
            Form::Packed(lazy) => (0..self.len()).map(|row| lazy.0.value(row).heap_bytes()).sum(),
        };
        self.len() * size_of::<Value>() + heap_bytes
    }
}

impl Deref for Boxes {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        match &self.0 {
            Form::Values(values) => values,
            Form::Packed(lazy) => lazy.1.get_or_init(|| unpacked(&lazy.0)),
        }
    }
}

fn unpacked(packed: &Packed) -> Vec<Value> {
    let value = |row| {
        crate::interrupt::point();
        packed.value(row)
    };
    (0..packed.len()).map(value).collect()
}

impl From<Vec<Value>> for Boxes {
    fn from(values: Vec<Value>) -> Boxes {
        Boxes(Form::Values(values.into()))
    }
}

impl From<Packed> for Boxes {
    fn from(packed: Packed) -> Boxes {
        Boxes(Form::Packed(Arc::new((packed, OnceLock::new()))))
    }
}
