//! Checks a setting's value, and gives the spelling that SHOW prints.

use std::time::Duration;

use veer_expr::format::{parse_bool, parse_zone};
use veer_expr::{Error, Result, bail, error};

pub enum Kind {
    Bool,
    Integer(i32, i32),
    Milliseconds,
    Choice(&'static [&'static str]),
    /// The one choice that Veer has, and PostgreSQL's others.
    Only(&'static str, &'static [&'static str]),
    Text,
    Fixed,
    /// Takes the setting's name and the value.
    Custom(fn(&str, &str) -> Result<String>),
}

const TIME_UNITS: [(&str, f64); 6] =
    [("d", 86_400_000.0), ("h", 3_600_000.0), ("min", 60_000.0), ("s", 1000.0), ("ms", 1.0), ("us", 0.001)];

impl Kind {
    pub fn is_fixed(&self) -> bool {
        matches!(self, Kind::Fixed)
    }

    /// This and the next three are as `pg_settings` has them.
    pub fn type_name(&self) -> &'static str {
        match self {
            Kind::Bool => "bool",
            Kind::Integer(..) | Kind::Milliseconds => "integer",
            Kind::Choice(_) => "enum",
            _ => "string",
        }
    }

    pub fn choices(&self) -> Option<Vec<&'static str>> {
        if let Kind::Choice(choices) = self { Some(choices.to_vec()) } else { None }
    }

    pub fn unit(&self) -> Option<&'static str> {
        matches!(self, Kind::Milliseconds).then_some("ms")
    }

    pub fn in_base_unit(&self, value: &str) -> String {
        self.unit().and_then(|_| milliseconds(value)).map_or_else(|| value.to_owned(), |millis| millis.to_string())
    }

    pub fn check(&self, name: &str, value: &str) -> Result<String> {
        let among =
            |choices: &[&'static str]| choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value));
        let within = |number: Option<f64>, least: i32, greatest: i32| {
            let number =
                number.filter(|number| number.is_finite()).ok_or_else(|| invalid(name, value))?.round_ties_even();
            if number < least.into() || number > greatest.into() {
                bail!(
                    INVALID_PARAMETER_VALUE,
                    "{value} is outside the valid range for parameter \"{name}\" ({least} .. {greatest})"
                );
            }
            Ok(number as i32)
        };
        Ok(match self {
            Kind::Bool => match parse_bool(value) {
                Some(on) => if on { "on" } else { "off" }.to_owned(),
                None => bail!(INVALID_PARAMETER_VALUE, "parameter \"{name}\" requires a Boolean value"),
            },
            Kind::Integer(least, greatest) => within(value.trim().parse().ok(), *least, *greatest)?.to_string(),
            Kind::Milliseconds => {
                let millis = f64::from(within(milliseconds(value), 0, i32::MAX)?);
                let largest = TIME_UNITS.iter().find(|(_, size)| millis > 0.0 && millis % size == 0.0);
                largest.map_or("0".to_owned(), |(unit, size)| format!("{}{unit}", millis / size))
            }
            Kind::Choice(choices) => {
                let hint = || format!("Available values: {}.", choices.join(", "));
                among(choices).ok_or_else(|| invalid(name, value).with_hint(hint()))?.to_owned()
            }
            Kind::Only(only, _) if among(&[only]).is_some() => (*only).to_owned(),
            Kind::Only(_, others) if among(others).is_some() => return Err(unsupported(name, value)),
            Kind::Only(..) => return Err(invalid(name, value)),
            Kind::Text => value.to_owned(),
            Kind::Fixed => bail!(CANT_CHANGE_RUNTIME_PARAM, "parameter \"{name}\" cannot be changed"),
            Kind::Custom(check) => check(name, value)?,
        })
    }
}

pub fn invalid(name: &str, value: &str) -> Error {
    error!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"{name}\": \"{value}\"")
}

fn unsupported(name: &str, value: &str) -> Error {
    Error::unsupported(format_args!("{name} \"{value}\""))
}

fn milliseconds(value: &str) -> Option<f64> {
    let number = value.trim().trim_end_matches(char::is_alphabetic);
    let size = match &value.trim()[number.len()..] {
        "" => 1.0,
        unit => TIME_UNITS.iter().find(|(known, _)| *known == unit)?.1,
    };
    Some(number.trim().parse::<f64>().ok()? * size)
}

/// A checked value of [`Kind::Milliseconds`], unless it is 0.
pub fn duration(value: &str) -> Option<Duration> {
    // Each message asks, and this is nearly always the answer.
    if value == "0" {
        return None;
    }
    milliseconds(value).filter(|&millis| millis > 0.0).map(|millis| Duration::from_millis(millis as u64))
}

/// PostgreSQL's units for its own settings, which are powers of 1024.
const KILOBYTE_UNITS: [(&str, u64); 4] = [("TB", 1 << 30), ("GB", 1 << 20), ("MB", 1 << 10), ("kB", 1)];

/// In bytes. A bare number counts kilobytes.
pub fn kilobytes_of(value: &str) -> Option<u64> {
    let number = value.trim().trim_end_matches(char::is_alphabetic);
    let unit = &value.trim()[number.len()..];
    let size = if unit.is_empty() { 1 } else { KILOBYTE_UNITS.iter().find(|(known, _)| *known == unit)?.1 };
    let kilobytes = number.trim().parse::<f64>().ok()? * size as f64;
    (0.0..=f64::from(i32::MAX)).contains(&kilobytes).then(|| (kilobytes.round() as u64) << 10)
}

/// Or -1.
pub fn kilobytes(name: &str, value: &str) -> Result<String> {
    if value.trim() == "-1" {
        return Ok("-1".to_owned());
    }
    let kilobytes = kilobytes_of(value).ok_or_else(|| invalid(name, value))? >> 10;
    let largest = KILOBYTE_UNITS.iter().find(|(_, size)| kilobytes > 0 && kilobytes % size == 0);
    Ok(largest.map_or("0".to_owned(), |(unit, size)| format!("{}{unit}", kilobytes / size)))
}

/// As in PostgreSQL: at most 63 bytes, with all but printable ASCII escaped.
pub fn application_name(_: &str, value: &str) -> Result<String> {
    let escape =
        |byte: u8| if (b' '..=b'~').contains(&byte) { char::from(byte).into() } else { format!("\\x{byte:02x}") };
    Ok(value[..value.floor_char_boundary(63)].bytes().map(escape).collect())
}

/// SQL_ASCII asks for no conversion, which is what psql sends in the C locale.
pub fn encoding(name: &str, value: &str) -> Result<String> {
    let letters: String = value.chars().filter(char::is_ascii_alphanumeric).collect();
    match letters.to_ascii_lowercase().as_str() {
        "utf8" | "unicode" => Ok("UTF8".to_owned()),
        "sqlascii" => Ok("SQL_ASCII".to_owned()),
        _ => Err(unsupported(name, value).with_hint("Use UTF8.")),
    }
}

/// What `value` leaves out stays as it is in `current`.
pub fn date_style(current: &str, value: &str) -> Result<String> {
    let (mut style, mut order) = (None, None);
    for word in value.split(',') {
        let (part, choice) = match word.trim().to_ascii_lowercase().as_str() {
            "iso" => (&mut style, "ISO"),
            "sql" => (&mut style, "SQL"),
            "postgres" => (&mut style, "Postgres"),
            "german" => (&mut style, "German"),
            "mdy" | "us" | "noneuro" | "noneuropean" => (&mut order, "MDY"),
            "dmy" | "euro" | "european" => (&mut order, "DMY"),
            "ymd" => (&mut order, "YMD"),
            "default" => continue,
            _ => return Err(invalid("DateStyle", value)),
        };
        if part.replace(choice).is_some_and(|earlier| earlier != choice) {
            return Err(invalid("DateStyle", value).with_detail("Conflicting \"DateStyle\" specifications."));
        }
    }
    let (old_style, old_order) = current.split_once(", ").unwrap_or(("ISO", "MDY"));
    let order = order.unwrap_or(if style == Some("German") { "DMY" } else { old_order });
    Ok(format!("{}, {order}", style.unwrap_or(old_style)))
}

pub fn always_on(name: &str, value: &str) -> Result<String> {
    Some(Kind::Bool.check(name, value)?).filter(|checked| checked == "on").ok_or_else(|| unsupported(name, value))
}

pub fn always_off(name: &str, value: &str) -> Result<String> {
    Some(Kind::Bool.check(name, value)?).filter(|checked| checked == "off").ok_or_else(|| unsupported(name, value))
}

pub fn size_limit(name: &str, value: &str) -> Result<String> {
    let value = if value.trim().eq_ignore_ascii_case("auto") { "auto" } else { value.trim() };
    if matches!(value, "auto" | "-1") || value.parse::<bytesize::ByteSize>().is_ok() {
        return Ok(value.to_owned());
    }
    Err(invalid(name, value).with_hint("Give a size such as '10MB', or auto, or -1."))
}

pub fn size(name: &str, value: &str) -> Result<String> {
    let checked = size_limit(name, value).ok().filter(|checked| checked != "-1");
    checked.ok_or_else(|| invalid(name, value).with_hint("Give a size such as '10MB', or auto."))
}

pub fn fixed_size(name: &str, value: &str) -> Result<String> {
    let checked = size(name, value).ok().filter(|checked| checked != "auto");
    checked.ok_or_else(|| invalid(name, value).with_hint("Give a size such as '10GB'."))
}

pub fn share(name: &str, value: &str) -> Result<String> {
    let share = value.trim().parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.as_ref().map(f64::to_string).ok_or_else(|| invalid(name, value).with_hint("Give a number from 0 to 1."))
}

pub fn factor(name: &str, value: &str) -> Result<String> {
    let factor = value.trim().parse().ok().filter(|factor| (0.0..=1e9).contains(factor));
    factor.as_ref().map(f64::to_string).ok_or_else(|| invalid(name, value).with_hint("Give a number from 0 to 1e9."))
}

pub fn time_zone(_: &str, value: &str) -> Result<String> {
    Ok(parse_zone(value)?.name().to_owned())
}

pub fn rule_names(name: &str, value: &str) -> Result<String> {
    let known: Vec<&str> = veer_planner::rule_names().into_iter().collect();
    let rules = value.split(',').map(str::trim).filter(|rule| !rule.is_empty()).map(|rule| {
        let hint = || format!("The rules that can be disabled: {}.", known.join(", "));
        known
            .iter()
            .copied()
            .find(|known| known.eq_ignore_ascii_case(rule))
            .ok_or_else(|| invalid(name, rule).with_hint(hint()))
    });
    Ok(rules.collect::<Result<Vec<_>>>()?.join(", "))
}
