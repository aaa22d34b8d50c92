//! Membership in a list of constants.

use std::sync::Arc;

use foldhash::HashSet;

use crate::{Data, Physical, Value, Vector};

/// Up to this many integers, comparing with each is quicker than hashing.
const FEW: usize = 6;

pub(super) enum ValueSet {
    FewIntegers(Vec<i64>),
    Integers(HashSet<i64>),
    Strings(HashSet<Arc<[u8]>>),
    Sorted(Arc<[Value]>),
}

impl ValueSet {
    pub(super) fn new(values: &Arc<[Value]>, physical: Physical) -> ValueSet {
        let integers = || values.iter().filter_map(|value| i64::try_from(value.as_int()?).ok());
        match physical {
            Physical::I32 | Physical::I64 if values.len() <= FEW => ValueSet::FewIntegers(integers().collect()),
            Physical::I32 | Physical::I64 => ValueSet::Integers(integers().collect()),
            Physical::Bytes => ValueSet::Strings(values.iter().filter_map(Value::as_bytes).map(Arc::from).collect()),
            _ => ValueSet::Sorted(values.clone()),
        }
    }

    pub(super) fn test(&self, vector: &Vector) -> Vector {
        let found: Vec<bool> = match (self, vector.as_i64(), &vector.data) {
            (ValueSet::FewIntegers(members), Some(values), _) => {
                let mut found = vec![false; values.len()];
                for member in members {
                    found.iter_mut().zip(values.iter()).for_each(|(found, value)| *found |= value == member);
                }
                found
            }
            (ValueSet::Integers(set), Some(values), _) => values.iter().map(|value| set.contains(value)).collect(),
            (ValueSet::Strings(set), _, Data::Bytes(strings)) => strings.iter().map(|s| set.contains(s)).collect(),
            (ValueSet::Sorted(members), ..) => {
                (0..vector.len()).map(|row| members.binary_search(&vector.get(row)).is_ok()).collect()
            }
            _ => panic!("a {:?} vector does not match its IN list", vector.physical()),
        };
        Vector::new(found, vector.valid.clone())
    }
}
