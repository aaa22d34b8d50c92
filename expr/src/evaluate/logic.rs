//! Three-valued logic.

use super::Branch;
use crate::{Batch, Buffer, Column, Data, Physical, Result, Value, Vector, all_true, both_valid, true_positions};

fn booleans(vector: &Vector) -> &Buffer<bool> {
    let Data::Bool(values) = &vector.data else { panic!("a {:?} vector is no condition", vector.physical()) };
    values
}

/// For each row of a boolean column, whether it is true: NULL is not.
pub fn true_flags(column: &Column) -> Buffer<bool> {
    let vector = column.flatten();
    both_valid(Some(booleans(&vector)), vector.valid.as_ref()).expect("the values are present")
}

pub(super) fn not(vector: &Vector) -> Vector {
    Vector::new(booleans(vector).iter().map(|value| !value).collect::<Vec<_>>(), vector.valid.clone())
}

pub(super) fn is_null(column: &Column) -> Column {
    match &column.vector().valid {
        None => Column::constant(&Value::Bool(false), Physical::Bool, column.len()),
        Some(valid) => {
            Vector::new((0..column.len()).map(|row| !valid[column.position(row)]).collect::<Vec<_>>(), None).into()
        }
    }
}

/// AND or OR.
pub(super) struct Connective {
    /// The value that settles the result: false for AND, true for OR.
    decisive: bool,
    terms: Vec<Branch>,
}

impl Connective {
    pub(super) fn new(decisive: bool, terms: Vec<Branch>) -> Connective {
        Connective { decisive, terms }
    }

    pub(super) fn evaluate(&mut self, batch: &Batch) -> Result<Vector> {
        let decisive = self.decisive;
        let mut open = vec![true; batch.rows];
        let mut no_nulls = vec![true; batch.rows];
        for term in &mut self.terms {
            let open_rows = open.iter().map(|&open| u32::from(open)).sum::<u32>() as usize;
            if term.guarded || open_rows < batch.rows / 4 {
                let rows = Buffer::from(true_positions(&open));
                let result = term.on(batch, &rows)?.flatten();
                for (position, (&row, &value)) in rows.iter().zip(booleans(&result).iter()).enumerate() {
                    let valid = result.is_valid(position);
                    open[row as usize] = !valid | (value != decisive);
                    no_nulls[row as usize] &= valid;
                }
                continue;
            }
            let result = term.on_all(batch)?.flatten();
            let pairs = open.iter_mut().zip(booleans(&result).iter());
            match &result.valid {
                None => pairs.for_each(|(open, &value)| *open &= value != decisive),
                Some(valid) => {
                    pairs.zip(valid.iter()).for_each(|((open, &value), &valid)| *open &= !valid | (value != decisive));
                    no_nulls.iter_mut().zip(valid.iter()).for_each(|(all, &valid)| *all &= valid);
                }
            }
        }
        let mut valid = no_nulls;
        valid.iter_mut().zip(&open).for_each(|(valid, &open)| *valid |= !open);
        open.iter_mut().for_each(|value| *value ^= decisive);
        Ok(Vector::new(open, (!all_true(&valid)).then(|| valid.into())))
    }
}
