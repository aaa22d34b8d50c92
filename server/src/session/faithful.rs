//! Keeps a rewrite from changing the other values of a file.

use veer_expr::format::to_text;
use veer_expr::{Batch, Data, Environment, Error, Field, Result, SqlType};
use veer_storage::TableDraft;

const REPLACEMENT: &str = "\u{fffd}";

/// Another engine may have stored NUL in a text. That reads as U+FFFD, and would be written as such.
pub struct Faithful {
    /// The columns that may hold such a text.
    columns: Vec<(usize, Field)>,
    env: Environment,
}

impl Faithful {
    pub fn new(draft: &TableDraft) -> Faithful {
        let may_hold_text = |ty: &SqlType| *ty == SqlType::Jsonb || ty.element().unwrap_or(ty).is_string();
        let columns = draft.shape.fields().into_iter().enumerate();
        let columns = columns.filter(|(_, field)| !draft.is_own() && may_hold_text(&field.ty)).collect();
        Faithful { columns, env: Environment::default() }
    }

    pub fn check(&self, batch: Batch) -> Result<Batch> {
        for (position, Field { name, ty }) in &self.columns {
            let column = &batch.columns[*position];
            let is_plain = matches!(&column.flatten().data, Data::Bytes(texts) if texts.iter().all(<[u8]>::is_ascii));
            let values = (0..batch.rows).filter(|_| !is_plain).map(|row| column.get(row));
            if values.filter(|value| !value.is_null()).any(|value| to_text(&value, ty, &self.env).contains(REPLACEMENT))
            {
                let error = Error::unsupported(format!("writing another engine's U+FFFD in column \"{name}\" again"));
                return Err(error.with_detail("It may stand for a stored NUL, which would be lost."));
            }
        }
        Ok(batch)
    }
}
