//! Sorts a whole table's worth of keys, and can be interrupted.

use veer_expr::interrupt::{AT_ONCE, point};

/// `sort_unstable`, with a point every few milliseconds.
pub fn sort<T: Ord + Copy>(items: &mut [T]) {
    if items.len() <= AT_ONCE || items.is_sorted() || items.iter().rev().is_sorted() {
        point();
        return sort_at_once(items);
    }
    let mut sample: Vec<T> = items.iter().step_by(items.len() / 127).copied().collect();
    sample.sort_unstable();
    let (pivot, mut less) = (sample[sample.len() / 2], 0);
    for start in (0..items.len()).step_by(AT_ONCE) {
        point();
        for position in start..items.len().min(start + AT_ONCE) {
            let is_less = items[position] < pivot;
            items.swap(position, less);
            less += usize::from(is_less);
        }
    }
    // Going on from a bad pivot could take quadratic time.
    let is_even = less.min(items.len() - less) > items.len() / 16;
    let (low, high) = items.split_at_mut(less);
    [low, high].into_iter().for_each(|part| if is_even { sort(part) } else { sort_at_once(part) });
}

/// The compiler would share a plain `sort_unstable` of integers with a dependency that is built without optimization.
fn sort_at_once<T: Ord>(items: &mut [T]) {
    items.sort_unstable_by(T::cmp);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_sort_is_right() {
        for distinct in [2, u64::MAX] {
            let mut items: Vec<u64> = (0..600_000).map(|row| veer_expr::hash_word(row) % distinct).collect();
            let mut expected = items.clone();
            expected.sort_unstable();
            sort(&mut items);
            assert!(items == expected);
        }
    }
}
