//! The settings that tune only PostgreSQL's own planner, memory and storage. Tools set and read them, so they are
//! checked and kept, but have no effect.

use std::sync::LazyLock;

use veer_expr::format::parse_bool;
use veer_expr::{Result, bail};

use super::kind::{Kind, invalid};

pub struct Tuning {
    pub name: &'static str,
    /// This and the rest are as `pg_settings` has them.
    pub context: &'static str,
    pub type_name: &'static str,
    pub unit: &'static str,
    pub least: &'static str,
    pub greatest: &'static str,
    pub choices: Vec<&'static str>,
    /// As SHOW prints it.
    pub default: String,
}

const SIZES: &[(&str, f64)] =
    &[("TB", (1u64 << 40) as f64), ("GB", (1 << 30) as f64), ("MB", (1 << 20) as f64), ("kB", 1024.0), ("B", 1.0)];
const TIMES: &[(&str, f64)] = &[("d", 86_400e6), ("h", 3_600e6), ("min", 60e6), ("s", 1e6), ("ms", 1e3), ("us", 1.0)];

pub static TUNINGS: LazyLock<Vec<Tuning>> = LazyLock::new(|| {
    let tuning = |line: &'static str| {
        let [name, context, type_name, unit, default, least, greatest, choices] =
            line.split('|').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let choices = choices.split_terminator(',').collect();
        let tuning = Tuning { name, context, type_name, unit, least, greatest, choices, default: String::new() };
        Some(Tuning { default: tuning.check(default).ok()?, ..tuning })
    };
    include_str!("tuning.txt").lines().filter_map(tuning).collect()
});

impl Tuning {
    pub const DESCRIPTION: &str = "Tunes PostgreSQL, and has no effect in Veer.";

    pub fn named(name: &str) -> Option<&'static Tuning> {
        TUNINGS.iter().find(|tuning| tuning.name.eq_ignore_ascii_case(name))
    }

    /// Gives the spelling that SHOW prints.
    pub fn check(&self, value: &str) -> Result<String> {
        let Tuning { name, least, greatest, .. } = self;
        match self.type_name {
            "bool" => Kind::Bool.check(name, value),
            "enum" => {
                let switch = parse_bool(value).map(|on| if on { "on" } else { "off" });
                let found = self.choices.iter().find(|it| it.eq_ignore_ascii_case(value) || Some(**it) == switch);
                let hint = || format!("Available values: {}.", self.choices.join(", "));
                found.map(|choice| (*choice).to_owned()).ok_or_else(|| invalid(name, value).with_hint(hint()))
            }
            "integer" | "real" => {
                let number = self.number(value).ok_or_else(|| invalid(name, value))?;
                if least.parse().is_ok_and(|it: f64| number < it) || greatest.parse().is_ok_and(|it: f64| number > it) {
                    bail!(
                        INVALID_PARAMETER_VALUE,
                        "{value} is outside the valid range for parameter \"{name}\" ({least} .. {greatest})"
                    );
                }
                let (units, base) = self.units();
                let largest = units.iter().find(|(_, size)| number > 0.0 && number * base % size == 0.0);
                Ok(largest.map_or(number.to_string(), |(unit, size)| format!("{}{unit}", number * base / size)))
            }
            _ => Ok(value.to_owned()),
        }
    }

    pub fn in_base_unit(&self, value: &str) -> String {
        self.number(value).filter(|_| !self.unit.is_empty()).map_or_else(|| value.to_owned(), |it| it.to_string())
    }

    /// The units that a value may have, and the size of the setting's own.
    fn units(&self) -> (&'static [(&'static str, f64)], f64) {
        match self.unit {
            "8kB" => (SIZES, 8192.0),
            "kB" => (SIZES, 1024.0),
            "MB" => (SIZES, 1024.0 * 1024.0),
            "B" => (SIZES, 1.0),
            "s" => (TIMES, 1e6),
            "ms" => (TIMES, 1e3),
            _ => (&[], 1.0),
        }
    }

    /// In the setting's own unit.
    fn number(&self, value: &str) -> Option<f64> {
        let ((units, base), digits) = (self.units(), value.trim().trim_end_matches(char::is_alphabetic));
        let size = match &value.trim()[digits.len()..] {
            "" => base,
            unit => units.iter().find(|(known, _)| *known == unit)?.1,
        };
        let number = digits.trim().parse::<f64>().ok()? * (size / base);
        Some(if self.type_name == "integer" { number.round_ties_even() } else { number })
    }
}
