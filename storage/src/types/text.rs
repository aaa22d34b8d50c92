//! Makes stored text into SQL's: valid UTF-8 without NUL.
//!
//! PostgreSQL's text cannot hold NUL, and its clients cut a value there. So NUL reads as U+FFFD.

use std::borrow::Cow;
use std::sync::LazyLock;

use veer_expr::{Environment, Result, Strings, StringsBuilder, Value, accelerated, error};

/// For the values that a file or a log holds as text. A timestamp without an offset is in UTC.
pub static UTC: LazyLock<Environment> = LazyLock::new(Environment::default);

const REPLACEMENT: &str = "\u{fffd}";

pub fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', REPLACEMENT).into() } else { text.into() }
}

/// `page` is what `strings` point into: each string after its length. No length exceeds `longest`.
pub fn checked(strings: Strings, page: &[u8], longest: usize) -> Result<Strings> {
    // A length under 128 is itself ASCII, with three zero bytes or four, so one pass checks every string.
    if longest < 0x80 {
        let (zeros, is_ascii) = survey(page);
        let empty = || strings.views.iter().filter(|view| view.length() == 0).count();
        let has_no_nul = zeros == 3 * strings.views.len() || zeros == 3 * strings.views.len() + empty();
        if has_no_nul && (is_ascii || simdutf8::basic::from_utf8(page).is_ok()) {
            return Ok(strings);
        }
    }
    let is_clean = |bytes: &[u8]| match survey(bytes) {
        (0, is_ascii) => is_ascii || simdutf8::basic::from_utf8(bytes).is_ok(),
        _ => false,
    };
    if strings.iter().all(is_clean) {
        return Ok(strings);
    }
    let mut replaced = StringsBuilder::with_capacity(strings.views.len());
    for bytes in strings.iter() {
        let text = std::str::from_utf8(bytes);
        let text =
            text.map_err(|_| error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\""))?;
        replaced.push(without_nul(text).as_bytes());
    }
    Ok(replaced.finish())
}

/// How many bytes are zero, and whether all are ASCII.
#[inline]
fn survey(bytes: &[u8]) -> (usize, bool) {
    const LANES: usize = 32;
    accelerated(
        #[inline(always)]
        || {
            let (groups, rest) = bytes.as_chunks::<LANES>();
            let mut zeros = rest.iter().filter(|&&byte| byte == 0).count();
            let mut bits = [0_u8; LANES];
            // So few that a lane's count fits a byte.
            for block in groups.chunks(u8::MAX.into()) {
                let mut counts = [0_u8; LANES];
                for group in block {
                    for lane in 0..LANES {
                        counts[lane] = counts[lane].wrapping_add(u8::from(group[lane] == 0));
                        bits[lane] |= group[lane];
                    }
                }
                zeros += counts.iter().map(|&count| usize::from(count)).sum::<usize>();
            }
            (zeros, bits.is_ascii() && rest.is_ascii())
        },
    )
}

/// Bounds of some strings as they read, from any that a log gives: `high` may be cut short, and either may hold NUL.
pub fn loose_bounds(low: &str, high: &str) -> (Value, Value) {
    fn before_nul(text: &str) -> &str {
        text.split(['\0', char::REPLACEMENT_CHARACTER]).next().unwrap_or_default()
    }
    let (low, high) = (before_nul(low), format!("{}{1}{1}", before_nul(high), char::MAX));
    (Value::text(low), Value::text(&upper_bound(low, &high)))
}

/// An upper bound of some strings as they read, from the bounds of their stored bytes, which have no NUL.
///
/// Between `ab` and `acd` lies `ac␀`, which reads as more than `acd`. All the strings start with what the bounds share
/// and, unless `low` ends there, with one more character that is not NUL. After that, any may be.
pub fn upper_bound(low: &str, high: &str) -> String {
    let shared = low.chars().zip(high.chars()).take_while(|(a, b)| a == b).count();
    let certain = shared + usize::from(low.chars().count() > shared);
    let mut rest = high.char_indices().skip(certain);
    match rest.find(|&(_, c)| c <= char::REPLACEMENT_CHARACTER) {
        Some((end, _)) => format!("{}\u{fffe}", &high[..end]),
        None => high.to_owned(),
    }
}
