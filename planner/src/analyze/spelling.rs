//! Files and their columns often have capitals in their names, which PostgreSQL would make users quote. An unquoted
//! name that matches nothing exactly matches the one such name that differs from it only by case.

use std::sync::Arc;

use veer_expr::{Attribute, Result};

use super::Analyzer;
use crate::Table;

fn only<'n>(mut names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let first = names.next()?;
    names.all(|other| other == first).then_some(first)
}

impl Analyzer<'_> {
    pub fn stored_table(&mut self, schema: Option<&str>, name: &str, quoted: bool) -> Result<Option<Arc<dyn Table>>> {
        let mut table = self.catalog.table(schema, name)?;
        if table.is_none() && !quoted {
            let names = self.catalog.table_names()?;
            if let Some(stored) = only(names.iter().map(String::as_str).filter(|own| own.eq_ignore_ascii_case(name))) {
                table = self.catalog.table(schema, stored)?;
            }
        }
        let names = table.iter().flat_map(|table| table.columns()).map(|field| &field.name);
        self.capitalized.extend(names.filter(|name| name.bytes().any(|byte| byte.is_ascii_uppercase())).cloned());
        Ok(table)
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
