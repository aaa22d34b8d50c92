//! Files and their columns often have capitals in their names, which PostgreSQL would make users quote. An unquoted
//! name that matches nothing exactly matches the one such name that differs from it only by case.

use veer_expr::{Attribute, Result};

use super::Analyzer;
use crate::Found;

fn only<'n>(mut names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let first = names.next()?;
    names.all(|other| other == first).then_some(first)
}

impl Analyzer<'_> {
    pub fn stored_relation(&self, schema: Option<&str>, name: &str, quoted: bool) -> Result<Option<Found>> {
        let found = self.catalog.relation(schema, name)?;
        if found.is_some() || quoted {
            return Ok(found);
        }
        let names = self.catalog.relation_names(schema)?;
        let stored = only(names.iter().map(String::as_str).filter(|own| own.eq_ignore_ascii_case(name)));
        stored.map_or(Ok(None), |stored| self.catalog.relation(schema, stored))
    }

    /// How `name` is spelled among `columns`. Names that the query itself gives match only exactly.
    pub fn spelling<'n>(
        &self,
        name: &'n str,
        quoted: bool,
        columns: impl Iterator<Item = &'n (String, Attribute)> + Clone,
    ) -> &'n str {
        let names = columns.map(|(own, _)| own.as_str());
        if quoted || self.capitalized.is_empty() || names.clone().any(|own| own == name) {
            return name;
        }
        only(names.filter(|own| own.eq_ignore_ascii_case(name) && self.capitalized.contains(*own))).unwrap_or(name)
    }
}
