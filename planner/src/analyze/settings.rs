//! Statements that call `set_config`.
//!
//! Such a statement is analyzed again, with the functions that read settings made volatile, so that they see the changes.
//! The time zone and the styles are bound into calls and cannot follow, so a statement that uses one may not change it.

use veer_expr::{Error, Expr, Result, SqlType, Value};

use super::Analyzer;
use super::scope::Clause;

#[derive(Default)]
pub struct SettingsUse {
    pub calls_set_config: bool,
    /// Those that the values of the statement are read, computed or written by.
    pub bound: Vec<&'static str>,
}

impl SettingsUse {
    pub fn note_type(&mut self, ty: &SqlType) {
        match ty {
            SqlType::Date | SqlType::Time | SqlType::Timetz | SqlType::Timestamp | SqlType::Timestamptz => {
                self.bind(&["TimeZone", "DateStyle"]);
            }
            SqlType::Interval => self.bind(&["IntervalStyle"]),
            SqlType::Float4 | SqlType::Float8 => self.bind(&["extra_float_digits"]),
            SqlType::Bytea => self.bind(&["bytea_output"]),
            SqlType::Range(subtype) => self.note_type(subtype.ty()),
            SqlType::Array(element) => self.note_type(element),
            SqlType::Record(fields) => {
                for field in fields.iter() {
                    veer_expr::with_stack(|| self.note_type(&field.ty));
                }
            }
            _ => {}
        }
    }

    fn bind(&mut self, settings: &[&'static str]) {
        for setting in settings {
            if !self.bound.contains(setting) {
                self.bound.push(setting);
            }
        }
    }

    /// Adds that of a view.
    pub fn absorb(&mut self, other: &SettingsUse) {
        self.calls_set_config |= other.calls_set_config;
        self.bind(&other.bound);
    }
}

impl Analyzer<'_> {
    /// A subquery runs before the select list that it stands in, so it would miss a change made earlier in that list.
    pub fn note_settings_call(&mut self, function: &str, args: &[Expr]) -> Result<()> {
        let name = || args.first().and_then(Expr::as_literal).and_then(Value::as_text).map(str::to_lowercase);
        if function == "set_config" {
            self.settings.calls_set_config = true;
            if self.level().clause == Clause::Select {
                self.level().changed_settings.push(name());
            }
        } else if function == "current_setting" {
            let read = name();
            let outer = self.levels.iter().rev().skip(1).filter(|level| level.clause == Clause::Select);
            let mut changed = outer.flat_map(|level| &level.changed_settings);
            if changed.any(|changed| changed.is_none() || read.is_none() || *changed == read) {
                return Err(Error::unsupported(
                    "reading a setting in a subquery that follows set_config in a select list",
                ));
            }
        }
        Ok(())
    }
}
