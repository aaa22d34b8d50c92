//! The items that a path gives.

use std::borrow::Cow;

use super::datetime::Datetime;
use crate::{Json, Numeric};

#[derive(Clone)]
pub enum Item<'a> {
    Json(Cow<'a, Json>),
    Datetime(Datetime),
}

impl<'a> From<&'a Json> for Item<'a> {
    fn from(json: &'a Json) -> Item<'a> {
        Item::Json(Cow::Borrowed(json))
    }
}

impl From<Json> for Item<'_> {
    fn from(json: Json) -> Self {
        Item::Json(Cow::Owned(json))
    }
}

impl From<Numeric> for Item<'_> {
    fn from(value: Numeric) -> Self {
        Json::Number(value).into()
    }
}

impl Item<'_> {
    pub fn as_json(&self) -> Option<&Json> {
        match self {
            Item::Json(json) => Some(json),
            Item::Datetime(_) => None,
        }
    }

    pub fn as_number(&self) -> Option<&Numeric> {
        if let Json::Number(value) = self.as_json()? { Some(value) } else { None }
    }

    pub fn as_string(&self) -> Option<&str> {
        if let Json::String(text) = self.as_json()? { Some(text) } else { None }
    }

    /// As `.type()` gives it.
    pub fn kind(&self) -> &'static str {
        match self {
            Item::Json(json) => json.kind(),
            Item::Datetime(datetime) => datetime.ty().name(),
        }
    }

    pub fn borrowed(&self) -> Item<'_> {
        match self {
            Item::Json(json) => Item::Json(Cow::Borrowed(json)),
            Item::Datetime(datetime) => Item::Datetime(*datetime),
        }
    }

    pub fn into_owned(self) -> Item<'static> {
        match self {
            Item::Json(json) => json.into_owned().into(),
            Item::Datetime(datetime) => Item::Datetime(datetime),
        }
    }

    /// A date or a time becomes a string.
    pub fn into_json(self) -> Json {
        match self {
            Item::Json(json) => json.into_owned(),
            Item::Datetime(datetime) => Json::String(datetime.json_text()),
        }
    }
}
