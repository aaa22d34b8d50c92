//! The `id` that `.keyvalue()` gives an object. It tells the document that holds the object, and the position that the
//! object has in PostgreSQL's storage of that document.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::{Json, Numeric, with_stack};

const IDS_PER_DOCUMENT: i128 = 10_000_000_000;
/// The size of a header and of an entry, and the alignment of containers and numbers.
const WORD: usize = 4;

/// The input, the variables, or an object that `.keyvalue()` made.
pub struct Document<'a> {
    json: &'a Json,
    number: usize,
    /// By the address of each object.
    positions: OnceCell<HashMap<*const Json, usize>>,
}

impl<'a> Document<'a> {
    pub fn new(json: &'a Json, number: usize) -> Document<'a> {
        Document { json, number, positions: OnceCell::new() }
    }

    /// `object` lies within the document.
    pub fn id_of(&self, object: &Json) -> Numeric {
        let positions = self.positions.get_or_init(|| {
            let mut positions = HashMap::default();
            lay_out(self.json, 0, &mut positions);
            positions
        });
        let position = positions.get(&std::ptr::from_ref(object)).copied().unwrap_or(0);
        (self.number as i128 * IDS_PER_DOCUMENT + position as i128).into()
    }
}

/// Where a value ends if it is stored from `start`. A container is a header, an entry for each key and value, the keys,
/// and the values.
fn lay_out(json: &Json, start: usize, positions: &mut HashMap<*const Json, usize>) -> usize {
    let aligned = start.next_multiple_of(WORD);
    with_stack(|| match json {
        Json::Null | Json::Bool(_) => start,
        Json::String(text) => start + text.len(),
        Json::Number(value) => aligned + stored_size(value),
        Json::Array(items) => {
            items.iter().fold(aligned + WORD * (1 + items.len()), |end, item| lay_out(item, end, positions))
        }
        Json::Object(members) => {
            positions.insert(json, aligned);
            let keys: usize = members.iter().map(|(key, _)| key.len()).sum();
            let values_start = aligned + WORD * (1 + 2 * members.len()) + keys;
            members.iter().fold(values_start, |end, (_, value)| lay_out(value, end, positions))
        }
    })
}

/// A length, a short or long header, and two bytes for each digit in base 10,000.
fn stored_size(value: &Numeric) -> usize {
    if value.is_zero() {
        return WORD + if value.scale() < 64 { 2 } else { 4 };
    }
    let digits = value.abs().big_units().to_string();
    let scale = i64::from(value.scale());
    let trailing_zeros = digits.len() - digits.trim_end_matches('0').len();
    let first_group = (digits.len() as i64 - 1 - scale).div_euclid(4);
    let last_group = (trailing_zeros as i64 - scale).div_euclid(4);
    let header = if scale < 64 && (-64..64).contains(&first_group) { 2 } else { 4 };
    WORD + header + 2 * (first_group - last_group + 1) as usize
}
