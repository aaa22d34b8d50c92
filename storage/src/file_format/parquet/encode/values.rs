//! The values of the page that is being filled, and the dictionary of its chunk.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use parquet::basic::{ConvertedType, Type};
use parquet::schema::types::ColumnDescriptor;
use veer_expr::Value;

/// A dictionary takes no more bytes, and no more than half of a first page's values unless they are few.
const DICTIONARY_BYTES: usize = 512 << 10;
const FEW_ENTRIES: usize = 256;
/// A longer bound of text is cut.
const BOUND_BYTES: usize = 64;

/// What is known of some values.
#[derive(Clone, Default)]
pub struct Extent {
    /// Without NaN. Those of strings and floats may lie outside the values.
    pub bounds: Option<(Value, Value)>,
    pub nulls: u64,
    pub nans: u64,
}

impl Extent {
    pub(super) fn merge(&mut self, other: Extent) {
        self.bounds = self.bounds.take().into_iter().chain(other.bounds).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.nulls += other.nulls;
        self.nans += other.nans;
    }
}

pub enum Values {
    Words(Words),
    Strings(Strings),
}

/// Booleans, integers, and the bits of floats.
pub struct Words {
    pub page: Vec<i64>,
    physical: Type,
    dictionary: IndexSet<i64, RandomState>,
}

pub struct Strings {
    /// In the plain encoding.
    page: Vec<u8>,
    /// Where each value ends in it.
    ends: Vec<usize>,
    /// Before each value: 4 for its length, or 0.
    prefix_bytes: usize,
    meaning: ConvertedType,
    dictionary: IndexSet<Box<[u8]>, RandomState>,
    dictionary_bytes: usize,
}

impl Values {
    pub fn new(leaf: &ColumnDescriptor) -> Values {
        match leaf.physical_type() {
            physical @ (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Values::Strings(Strings {
                page: Vec::new(),
                ends: Vec::new(),
                prefix_bytes: if physical == Type::BYTE_ARRAY { 4 } else { 0 },
                meaning: leaf.converted_type(),
                dictionary: IndexSet::default(),
                dictionary_bytes: 0,
            }),
            physical => Values::Words(Words { page: Vec::new(), physical, dictionary: IndexSet::default() }),
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Values::Words(words) => words.page.len(),
            Values::Strings(strings) => strings.ends.len(),
        }
    }

    pub fn page_bytes(&self) -> usize {
        match self {
            Values::Words(words) => size_of_val(&words.page[..]),
            Values::Strings(strings) => strings.page.len(),
        }
    }

    pub fn entry_count(&self) -> usize {
        match self {
            Values::Words(words) => words.dictionary.len(),
            Values::Strings(strings) => strings.dictionary.len(),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        const ENTRY_BYTES: usize = 48;
        let own = match self {
            Values::Words(words) => 8 * words.page.capacity(),
            Values::Strings(strings) => {
                strings.page.capacity() + 8 * strings.ends.capacity() + strings.dictionary_bytes
            }
        };
        own + ENTRY_BYTES * self.entry_count()
    }

    /// The page's values as entries of the dictionary, unless that would grow too large. It is then left as it was.
    pub fn codes(&mut self) -> Option<Vec<u64>> {
        let (before, mut codes) = (self.entry_count(), Vec::with_capacity(self.count()));
        let most = before + FEW_ENTRIES.max(self.count() / 2);
        match self {
            Values::Words(words) if words.physical == Type::BOOLEAN => return None,
            Values::Words(Words { page, dictionary, .. }) => {
                for &word in page.iter() {
                    codes.push(dictionary.insert_full(word).0 as u64);
                    if dictionary.len() > most.min(DICTIONARY_BYTES / 8) {
                        dictionary.truncate(before);
                        return None;
                    }
                }
            }
            Values::Strings(Strings { page, ends, prefix_bytes, dictionary, dictionary_bytes, .. }) => {
                for value in split(page, ends, *prefix_bytes) {
                    let code = dictionary.get_index_of(value).unwrap_or_else(|| {
                        *dictionary_bytes += value.len();
                        dictionary.insert_full(value.into()).0
                    });
                    codes.push(code as u64);
                    if dictionary.len() > most || *dictionary_bytes > DICTIONARY_BYTES {
                        dictionary.truncate(before);
                        return None;
                    }
                }
            }
        }
        Some(codes)
    }

    /// Of the page, without its NULLs. Its `codes` spare comparing each string.
    pub fn extent(&self, codes: Option<&[u64]>) -> Extent {
        match (self, codes) {
            (Values::Words(words), _) => words.extent(),
            (Values::Strings(strings), None) => {
                strings.extent(split(&strings.page, &strings.ends, strings.prefix_bytes))
            }
            (Values::Strings(strings), Some(codes)) => {
                let mut is_used = vec![false; strings.dictionary.len()];
                codes.iter().for_each(|&code| is_used[code as usize] = true);
                strings.extent(strings.dictionary.iter().zip(is_used).filter(|it| it.1).map(|it| &**it.0))
            }
        }
    }

    pub fn write_plain(&self, out: &mut Vec<u8>) {
        match self {
            Values::Words(words) => write_words(&words.page, words.physical, out),
            Values::Strings(strings) => out.extend_from_slice(&strings.page),
        }
    }

    pub fn clear_page(&mut self) {
        match self {
            Values::Words(words) => words.page.clear(),
            Values::Strings(strings) => {
                strings.page.clear();
                strings.ends.clear();
            }
        }
    }

    /// Makes the dictionary's entries the values of the page.
    pub fn take_dictionary(&mut self) {
        match self {
            Values::Words(words) => words.page = words.dictionary.drain(..).collect(),
            Values::Strings(strings) => std::mem::take(&mut strings.dictionary).iter().for_each(|it| strings.push(it)),
        }
    }

    /// As statistics hold it.
    pub fn plain_bound(&self, bound: &Value) -> Vec<u8> {
        let mut out = Vec::new();
        match (self, bound) {
            (_, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
            (Values::Words(words), Value::Float(bound)) => {
                write_words(&[bound.to_bits() as i64], words.physical, &mut out)
            }
            (Values::Words(words), _) => write_words(&[bound.as_int().unwrap_or(0) as i64], words.physical, &mut out),
            (Values::Strings(_), _) => out.extend(bound.as_int().unwrap_or(0).to_be_bytes()),
        }
        out
    }
}

fn write_words(words: &[i64], physical: Type, out: &mut Vec<u8>) {
    fn each<const WIDTH: usize>(words: &[i64], out: &mut Vec<u8>, bytes: impl Fn(i64) -> [u8; WIDTH]) {
        let start = out.len();
        out.resize(start + WIDTH * words.len(), 0);
        out[start..].as_chunks_mut().0.iter_mut().zip(words).for_each(|(slot, &word)| *slot = bytes(word));
    }
    match physical {
        Type::BOOLEAN => {
            out.extend(words.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | bit as u8)));
        }
        Type::INT32 => each(words, out, |word| (word as i32).to_le_bytes()),
        Type::FLOAT => each(words, out, |word| (f64::from_bits(word as u64) as f32).to_le_bytes()),
        _ => each(words, out, i64::to_le_bytes),
    }
}

impl Words {
    fn extent(&self) -> Extent {
        if !matches!(self.physical, Type::FLOAT | Type::DOUBLE) {
            let (low, high) =
                self.page.iter().fold((i64::MAX, i64::MIN), |(low, high), &it| (low.min(it), high.max(it)));
            return Extent { bounds: (low <= high).then(|| (Value::int(low), Value::int(high))), ..Extent::default() };
        }
        let floats = self.page.iter().map(|&bits| f64::from_bits(bits as u64));
        // These two pass over NaN.
        let (low, high) =
            floats.clone().fold((f64::INFINITY, -f64::INFINITY), |(low, high), it| (low.min(it), high.max(it)));
        // The zeros move outwards.
        let bounds =
            (low <= high).then(|| (Value::Float(if low == 0.0 { -0.0 } else { low }), Value::Float(high + 0.0)));
        Extent { bounds, nulls: 0, nans: floats.filter(|it| it.is_nan()).count() as u64 }
    }
}

fn split<'a>(page: &'a [u8], ends: &'a [usize], prefix_bytes: usize) -> impl Iterator<Item = &'a [u8]> {
    ends.iter().scan(0, move |start, &end| Some(&page[std::mem::replace(start, end) + prefix_bytes..end]))
}

impl Strings {
    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        if self.prefix_bytes > 0 {
            self.page.extend_from_slice(&(value.len() as u32).to_le_bytes());
        }
        self.page.extend_from_slice(value);
        self.ends.push(self.page.len());
    }

    fn extent<'a>(&self, values: impl Iterator<Item = &'a [u8]>) -> Extent {
        fn range<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<(T, T)> {
            values.map(|it| (it, it)).reduce(|(low, high), (it, _)| (low.min(it), high.max(it)))
        }
        let bounds = if self.meaning == ConvertedType::DECIMAL {
            let units = values.filter_map(|bytes| Some(i128::from_be_bytes(bytes.try_into().ok()?)));
            range(units).map(|(low, high)| (Value::Int(low), Value::Int(high)))
        } else {
            // Most comparisons end at the first byte, with no call.
            let keyed = range(values.map(|value| (value.first().copied(), value)));
            keyed.map(|((_, low), (_, high))| shortened(low, high, self.meaning != ConvertedType::NONE))
        };
        Extent { bounds, ..Extent::default() }
    }
}

fn shortened(low: &[u8], high: &[u8], is_text: bool) -> (Value, Value) {
    let start = |bytes: &[u8]| {
        let start = &bytes[..bytes.len().min(BOUND_BYTES)];
        if is_text { start.utf8_chunks().next().map_or(&[][..], |it| it.valid().as_bytes()) } else { start }.to_vec()
    };
    let mut above = start(high);
    if above.len() < high.len() {
        above = match std::str::from_utf8(&above).ok().filter(|_| is_text) {
            Some(text) => text
                .char_indices()
                .rev()
                .find_map(|(at, last)| Some(format!("{}{}", &text[..at], (last..=char::MAX).nth(1)?).into_bytes())),
            None => above.iter().rposition(|&byte| byte < u8::MAX).map(|at| [&above[..at], &[above[at] + 1]].concat()),
        }
        .unwrap_or_else(|| high.to_vec());
    }
    (Value::Bytes(start(low).into()), Value::Bytes(above.into()))
}
