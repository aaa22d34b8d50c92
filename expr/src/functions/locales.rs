//! Order and letter case by the rules of a language, as ICU has them.
//!
//! Text is ordered by a *collation key*: ICU's sort key, a zero byte, and the text itself. Keys compare as bytes, so no operator
//! knows of collations, and no statistic of the text can prune by them. The text breaks ties, as it does in PostgreSQL.

use std::sync::Arc;

use icu_casemap::options::TitlecaseOptions;
use icu_casemap::{CaseMapper, TitlecaseMapper};
use icu_collator::{Collator, CollatorBorrowed};
use icu_locale_core::{LanguageIdentifier, Locale};
use unicode_segmentation::UnicodeSegmentation;

use super::adapter::{Prepare, Prepared, TextBytes, rowwise};
use super::{Kind, Registry};
use crate::SqlType::{self, Bpchar, Bytea, Text};
use crate::{Array, Error, Result, Value};

pub fn register(functions: &mut Registry) {
    let of_text = |text: &str, order: Prepared<Order>| Ok(order.get()?.key(text, text));
    let of_padded = |text: &str, order: Prepared<Order>| Ok(order.get()?.key(text.trim_end_matches(' '), text));
    let of_array = |array: &Array, order: Prepared<Order>| {
        let order = order.get()?;
        Ok(mapped(array, |text| order.key(&String::from_utf8_lossy(text), &String::from_utf8_lossy(text))))
    };
    functions
        .define("collation_key", Kind::Internal, "")
        .overload(rowwise(of_text).safe_when(|_| true))
        .overload(rowwise(of_padded).takes([Bpchar(None), Text]).safe_when(|_| true))
        .overload(rowwise(of_array).takes([SqlType::array(Text), Text]).returns(SqlType::array(Bytea)));
    let of_keys = |keys: &Array| mapped(keys, |key| text_of(key).0.to_vec());
    functions
        .define("collated_text", Kind::Internal, "")
        .overload(rowwise(text_of))
        .overload(rowwise(of_keys).takes([SqlType::array(Bytea)]).returns(SqlType::array(Text)));
}

#[derive(Clone)]
struct Order(Arc<CollatorBorrowed<'static>>);

impl Prepare for Order {
    fn prepare(locale: &str) -> Result<Order> {
        let locale = Locale::try_from_str(locale).map_err(Error::internal)?;
        Ok(Order(Collator::try_new(locale.into(), Default::default()).map_err(Error::internal)?.into()))
    }
}

impl Order {
    fn key(&self, compared: &str, kept: &str) -> Vec<u8> {
        let mut key = Vec::with_capacity(3 * kept.len() + 8);
        let Ok(()) = self.0.write_sort_key_to(compared, &mut key);
        key.push(0);
        key.extend_from_slice(kept.as_bytes());
        key
    }
}

/// Text holds no zero byte.
fn text_of(key: &[u8]) -> TextBytes<'_> {
    TextBytes(&key[memchr::memrchr(0, key).map_or(0, |zero| zero + 1)..])
}

fn mapped(array: &Array, map: impl Fn(&[u8]) -> Vec<u8>) -> Array {
    let element = |value: &Value| value.as_bytes().map_or(Value::Null, |bytes| Value::Bytes(map(bytes).into()));
    Array { elements: array.elements.iter().map(element).collect(), dimensions: array.dimensions.clone() }
}

#[derive(Clone, Copy)]
pub enum Case {
    Upper,
    Lower,
    Folded,
    /// Each word starts with a capital.
    Title,
}

pub fn in_case(text: &str, case: Case, language: &str) -> String {
    let (mapper, id) = (CaseMapper::new(), language.parse().unwrap_or(LanguageIdentifier::UNKNOWN));
    let titled = |word| TitlecaseMapper::new().titlecase_segment_to_string(word, &id, TitlecaseOptions::default());
    match case {
        Case::Upper => mapper.uppercase_to_string(text, &id).into_owned(),
        Case::Lower => mapper.lowercase_to_string(text, &id).into_owned(),
        Case::Folded if matches!(language, "tr" | "az") => mapper.fold_turkic_string(text).into_owned(),
        Case::Folded => mapper.fold_string(text).into_owned(),
        Case::Title => text.split_word_bounds().map(titled).collect(),
    }
}
