//! The modifiers that [`SqlType`] doesn't hold. A cast applies one, and so does storing into a column that has it.

use crate::SqlType;
use crate::temporal::Unit;

/// The digits of a microsecond.
pub const MAX_SECOND_DIGITS: i32 = 6;

/// An interval's fields from the largest on, each with its name and its bit in PostgreSQL's modifier.
const FIELDS: [(Unit, &str, i32); 6] = [
    (Unit::Year, "year", 1 << 2),
    (Unit::Month, "month", 1 << 1),
    (Unit::Day, "day", 1 << 3),
    (Unit::Hour, "hour", 1 << 10),
    (Unit::Minute, "minute", 1 << 11),
    (Unit::Second, "second", 1 << 12),
];
const ALL_FIELDS: i32 = 0x7fff;
const ALL_DIGITS: i32 = 0xffff;
/// What PostgreSQL adds to the modifier of a `numeric`.
const HEADER: i32 = 4;
const SCALE_BITS: u32 = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// As in `numeric(50, 2)` or `numeric(3, -1)`, which no decimal holds.
    Numeric { precision: i32, scale: i32 },
    /// The digits after the seconds of a time or a timestamp.
    Seconds(i32),
    /// With its first and last field.
    Interval { fields: Option<[Unit; 2]>, digits: Option<i32> },
}

impl Rounding {
    /// In PostgreSQL's encoding.
    pub fn modifier(self) -> i32 {
        match self {
            Rounding::Numeric { precision, scale } => (precision << 16 | scale.rem_euclid(1 << SCALE_BITS)) + HEADER,
            Rounding::Seconds(digits) => digits,
            Rounding::Interval { fields, digits } => {
                let bits = |[first, last]: [Unit; 2]| {
                    FIELDS.iter().filter(|(unit, ..)| (last..=first).contains(unit)).map(|(.., bit)| bit).sum()
                };
                fields.map_or(ALL_FIELDS, bits) << 16 | digits.unwrap_or(ALL_DIGITS)
            }
        }
    }

    pub fn from_modifier(ty: &SqlType, modifier: i32) -> Option<Rounding> {
        Some(match ty {
            _ if modifier < 0 => return None,
            SqlType::Numeric if modifier >= HEADER => {
                let packed = modifier - HEADER;
                // The shifts extend the sign.
                let scale = packed << (32 - SCALE_BITS) >> (32 - SCALE_BITS);
                Rounding::Numeric { precision: packed >> 16, scale }
            }
            SqlType::Time | SqlType::Timetz | SqlType::Timestamp | SqlType::Timestamptz => Rounding::Seconds(modifier),
            SqlType::Interval => {
                let (bits, digits) = (modifier >> 16, modifier & ALL_DIGITS);
                let units = || FIELDS.iter().filter(|(.., bit)| bits != ALL_FIELDS && bits & bit != 0).map(|it| it.0);
                let fields = units().max().zip(units().min()).map(Into::into);
                Rounding::Interval { fields, digits: (digits != ALL_DIGITS).then_some(digits) }
            }
            _ => return None,
        })
    }

    pub fn second_digits(self) -> Option<i32> {
        match self {
            Rounding::Numeric { .. } => None,
            Rounding::Seconds(digits) => Some(digits),
            Rounding::Interval { digits, .. } => digits,
        }
    }

    pub fn fields(self) -> Option<[Unit; 2]> {
        if let Rounding::Interval { fields, .. } = self { fields } else { None }
    }

    /// The names of an interval's first and last field.
    pub fn field_names(self) -> Option<[&'static str; 2]> {
        let name = |wanted| FIELDS.iter().find(|(unit, ..)| *unit == wanted).map_or("", |(_, name, _)| name);
        self.fields().map(|fields| fields.map(name))
    }

    /// The type with this modifier, as SQL writes it.
    pub fn type_name(self, ty: &SqlType) -> String {
        let digits = self.second_digits().map_or(String::new(), |digits| format!("({digits})"));
        match (self, self.field_names()) {
            (Rounding::Numeric { precision, scale }, _) => format!("{ty}({precision},{scale})"),
            (Rounding::Seconds(_), _) => ty.to_string().replacen(' ', &format!("{digits} "), 1),
            (_, None) => format!("{ty}{digits}"),
            (_, Some([first, last])) if first == last => format!("{ty} {last}{digits}"),
            (_, Some([first, last])) => format!("{ty} {first} to {last}{digits}"),
        }
    }
}
