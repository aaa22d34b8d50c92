//! The edit distances of `fuzzystrmatch`.

use crate::functions::Registry;
use crate::functions::adapter::rowwise;
use crate::{Result, bail};

const MAX_CHARACTERS: usize = 255;

/// Of an insertion, a deletion and a substitution.
type Costs = [i32; 3];

pub fn register(functions: &mut Registry) {
    functions
        .scalar(
            "levenshtein",
            "The edits between two texts, optionally with the costs of inserting, deleting and substituting.",
        )
        .overload(rowwise(|from: &str, to: &str| distance(from, to, [1; 3], -1)))
        .overload(rowwise(|from: &str, to: &str, insert: i32, delete: i32, change: i32| {
            distance(from, to, [insert, delete, change], -1)
        }));
    functions
        .scalar(
            "levenshtein_less_equal",
            "The same if it is at most the last argument, and otherwise some greater number.",
        )
        .overload(rowwise(|from: &str, to: &str, most: i32| distance(from, to, [1; 3], most)))
        .overload(rowwise(|from: &str, to: &str, insert: i32, delete: i32, change: i32, most: i32| {
            distance(from, to, [insert, delete, change], most)
        }));
}

/// A negative `most` is no bound. Sums wrap, as PostgreSQL's do.
fn distance(from: &str, to: &str, [insert, delete, change]: Costs, most: i32) -> Result<i32> {
    let (from_length, to_length) = (from.chars().count(), to.chars().count());
    if from_length == 0 || to_length == 0 {
        return Ok((to_length as i32).wrapping_mul(insert).wrapping_add((from_length as i32).wrapping_mul(delete)));
    } else if from_length.max(to_length) > MAX_CHARACTERS {
        bail!(INVALID_PARAMETER_VALUE, "levenshtein argument exceeds maximum length of {MAX_CHARACTERS} characters");
    }
    // The cost of turning each prefix of `from` into the prefix of `to` that has been read.
    let mut costs: Vec<i32> = (0..=from_length as i32).map(|length| length.wrapping_mul(delete)).collect();
    for wanted in to.chars() {
        let mut diagonal = costs[0];
        costs[0] = diagonal.wrapping_add(insert);
        for (place, given) in from.chars().enumerate() {
            let changed = diagonal.wrapping_add(if given == wanted { 0 } else { change });
            diagonal = costs[place + 1];
            costs[place + 1] = changed.min(diagonal.wrapping_add(insert)).min(costs[place].wrapping_add(delete));
        }
    }
    Ok(if most < 0 { costs[from_length] } else { costs[from_length].min(most.saturating_add(1)) })
}
