//! The values of the settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use veer_expr::format::{DateStyle, FieldOrder, IntervalStyle, Styles};
use veer_expr::{Error, Result, error};

use super::kind;
use super::table::{ALL, Setting};
use super::tuning::{TUNINGS, Tuning};

/// Copied on write, so a transaction can keep the values that it started with for nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Settings(Arc<Values>);

#[derive(Clone, PartialEq, Eq)]
struct Values {
    /// By [`Setting`], as SHOW prints them.
    known: Vec<String>,
    /// Each [`Tuning`] that was set. As in PostgreSQL, applications may also keep values of their own under dotted names.
    custom: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Settings {
        let known = ALL.iter().map(|setting| setting.definition().default.to_owned()).collect();
        Settings(Arc::new(Values { known, custom: BTreeMap::new() }))
    }
}

fn unrecognized(name: &str) -> Error {
    if include_str!("postgres_settings.txt").split_whitespace().any(|known| known.eq_ignore_ascii_case(name)) {
        return Error::unsupported(format_args!("the setting {name}"));
    }
    error!(UNDEFINED_OBJECT, "unrecognized configuration parameter \"{name}\"")
}

impl Settings {
    pub fn get(&self, setting: Setting) -> &str {
        &self.0.known[setting as usize]
    }

    pub fn is_on(&self, setting: Setting) -> bool {
        self.get(setting) == "on"
    }

    pub fn duration(&self, setting: Setting) -> Option<Duration> {
        kind::duration(self.get(setting))
    }

    pub fn styles(&self) -> Styles {
        let (date, order) = self.get(Setting::DateStyle).split_once(", ").unwrap_or_default();
        Styles {
            date: match date {
                "SQL" => DateStyle::Sql,
                "Postgres" => DateStyle::Postgres,
                "German" => DateStyle::German,
                _ => DateStyle::Iso,
            },
            order: match order {
                "DMY" => FieldOrder::DayFirst,
                "YMD" => FieldOrder::YearFirst,
                _ => FieldOrder::MonthFirst,
            },
            interval: match self.get(Setting::IntervalStyle) {
                "postgres_verbose" => IntervalStyle::Verbose,
                "sql_standard" => IntervalStyle::SqlStandard,
                "iso_8601" => IntervalStyle::Iso,
                _ => IntervalStyle::Postgres,
            },
            escapes_bytea: self.get(Setting::ByteaOutput) == "escape",
        }
    }

    /// The name as SHOW spells it, and the value.
    pub fn show<'a>(&'a self, name: &'a str) -> Result<(&'a str, &'a str)> {
        match Setting::named(name) {
            Some(setting) => Ok((setting.definition().name, self.get(setting))),
            None if let Some(tuning) = Tuning::named(name) => Ok((tuning.name, self.tuned(tuning))),
            None => Ok((name, self.0.custom.get(&name.to_lowercase()).ok_or_else(|| unrecognized(name))?)),
        }
    }

    pub fn tuned<'a>(&'a self, tuning: &'a Tuning) -> &'a str {
        self.0.custom.get(tuning.name).unwrap_or(&tuning.default)
    }

    /// The name, value and description of each.
    pub fn all(&self) -> impl Iterator<Item = [&str; 3]> {
        let own = ALL.iter().map(|&it| [it.definition().name, self.get(it), it.definition().description]);
        own.chain(TUNINGS.iter().map(|tuning| [tuning.name, self.tuned(tuning), Tuning::DESCRIPTION]))
    }

    /// As any user may.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if Setting::named(name).is_some_and(Setting::is_for_admins) {
            return Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied to set parameter \"{name}\""));
        }
        self.configure(name, value)
    }

    /// As an admin may.
    pub fn configure(&mut self, name: &str, value: &str) -> Result<()> {
        let Some(setting) = Setting::named(name) else {
            let name = name.to_lowercase();
            let checked = match Tuning::named(&name) {
                Some(tuning) if !matches!(tuning.context, "user" | "superuser") => {
                    return Err(error!(CANT_CHANGE_RUNTIME_PARAM, "parameter \"{name}\" cannot be changed now"));
                }
                Some(tuning) => tuning.check(value)?,
                None if name.contains('.') && !name.starts_with("veer.") => value.to_owned(),
                None => return Err(unrecognized(&name)),
            };
            Arc::make_mut(&mut self.0).custom.insert(name, checked);
            return Ok(());
        };
        let definition = setting.definition();
        let checked = match setting {
            Setting::DateStyle => kind::date_style(self.get(setting), value)?,
            _ => definition.kind.check(definition.name, value)?,
        };
        self.put(setting, &checked);
        Ok(())
    }

    /// Stores a value without checking it.
    pub fn put(&mut self, setting: Setting, value: &str) {
        if self.get(setting) != value {
            Arc::make_mut(&mut self.0).known[setting as usize] = value.to_owned();
        }
    }

    /// Goes back to `defaults`. The user and the role stay. A custom name stays known, with an empty value.
    pub fn reset_all(&mut self, defaults: &Settings) {
        let before = std::mem::replace(self, defaults.clone());
        for kept in [Setting::Role, Setting::SessionAuthorization, Setting::IsSuperuser] {
            self.put(kept, before.get(kept));
        }
        for name in before.0.custom.keys().filter(|name| name.contains('.')) {
            Arc::make_mut(&mut self.0).custom.entry(name.clone()).or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_spelled_as_show_prints_them() {
        for definition in ALL.iter().map(|setting| setting.definition()) {
            if !matches!(definition.kind, kind::Kind::Fixed) {
                assert_eq!(definition.kind.check(definition.name, definition.default).unwrap(), definition.default);
            }
        }
    }
}
