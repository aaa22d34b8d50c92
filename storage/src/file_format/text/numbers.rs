//! Numbers as people and programs write them.

use std::borrow::Cow;

/// What parts the fraction. The other sign may part the thousands.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Point,
    Comma,
}

/// A number without separators of thousands, in the form that Rust and PostgreSQL parse.
pub struct Number<'a> {
    pub text: Cow<'a, str>,
    pub is_whole: bool,
    pub whole_digits: usize,
    /// Without the zeros at either end.
    pub digits: usize,
    pub has_thousands: bool,
}

/// One that prints back as it is written, so not `007` or `+49`.
#[inline]
pub fn plain_integer(text: &[u8]) -> Option<i64> {
    /// So many digits cannot overflow.
    const SAFE_DIGITS: usize = 18;
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.is_empty() || digits[0] == b'0' && text.len() > 1 {
        return None;
    } else if digits.len() > SAFE_DIGITS {
        return std::str::from_utf8(text).ok().filter(|_| digits[0] != b'+')?.parse().ok();
    }
    let mut value = 0;
    for &byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(if digits.len() < text.len() { -value } else { value })
}

/// A short one such as `-12.50`, as its digits and how many of them follow the point.
#[inline]
pub fn plain_decimal(text: &[u8]) -> Option<(i64, usize)> {
    /// A double holds these exactly, so that one division rounds rightly.
    const EXACT_DIGITS: usize = 15;
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let (mut value, mut point) = (0, None);
    if digits.len() > EXACT_DIGITS + 1 {
        return None;
    }
    for (place, &byte) in digits.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ ..=9 => value = value * 10 + i64::from(digit),
            _ if byte == b'.' && point.is_none() => point = Some(place),
            _ => return None,
        }
    }
    let point = point.filter(|&point| point > 0 && point + 1 < digits.len() && (digits[0] != b'0' || point == 1))?;
    Some((if digits.len() < text.len() { -value } else { value }, digits.len() - point - 1))
}

/// NaN and the infinities.
pub fn special_float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| !text.contains(|c: char| c.is_ascii_digit()))
}

pub fn number(text: &str, style: Style) -> Option<Number<'_>> {
    const SPACES: [char; 4] = ['\u{a0}', '\u{202f}', '\u{2009}', '\''];
    let (decimal, thousands) = if style == Style::Point { ('.', ',') } else { (',', '.') };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix(['-', '\u{2212}']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(decimal).map_or((mantissa, None), |(whole, it)| (whole, Some(it)));

    let separator =
        whole.chars().find(|it| *it == thousands || SPACES.contains(it) || *it == ' ' && fraction.is_some());
    let has_good_groups = separator.map_or(is_digits(whole), |separator| {
        let groups: Vec<_> = whole.split(separator).collect();
        // In India, all but the last have two digits.
        let fits = |(place, group): (usize, &&str)| match place {
            0 => (1..=3).contains(&group.len()),
            _ => group.len() == 3 || group.len() == 2 && separator == ',' && place + 1 < groups.len(),
        };
        groups.iter().all(|group| is_digits(group)) && groups.iter().enumerate().all(fits)
    });
    let has_leading_zero = whole.len() > 1 && whole.starts_with('0');
    let fraction_digits = fraction.unwrap_or_default();
    let has_good_exponent = exponent.is_empty() || exponent[1..].parse::<i16>().is_ok_and(|it| it.abs() <= 308);
    let has_digits = !fraction_digits.is_empty() || !whole.is_empty() && fraction.is_none();
    if !has_good_groups || has_leading_zero || !is_digits(fraction_digits) || !has_good_exponent || !has_digits {
        return None;
    }

    let whole_digits = whole.bytes().filter(u8::is_ascii_digit).count();
    let is_significant = |c: char| ('1'..='9').contains(&c);
    let digits = mantissa.trim_matches(|c| !is_significant(c)).bytes().filter(u8::is_ascii_digit).count();
    let is_plain = text.is_ascii() && separator.is_none() && (style == Style::Point || fraction.is_none());
    let rewritten = || {
        let sign = if unsigned.len() < text.len() { "-" } else { "" };
        let whole: String = whole.chars().filter(char::is_ascii_digit).collect();
        format!("{sign}{whole}{}{fraction_digits}{exponent}", if fraction.is_some() { "." } else { "" })
    };
    Some(Number {
        text: if is_plain { text.into() } else { rewritten().into() },
        is_whole: fraction.is_none() && exponent.is_empty(),
        whole_digits,
        digits,
        has_thousands: separator == Some(thousands),
    })
}
