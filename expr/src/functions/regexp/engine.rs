//! Matching by PostgreSQL's rule: of the matches that start first, the longest wins, or the shortest if the pattern
//! prefers that. The `regex` crates take the first alternative that works, so they only find the start here. A second,
//! anchored search that follows every alternative finds the end.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use regex_automata::meta::Regex;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input, MatchKind};

use super::syntax::{Flags, invalid, translate};
use crate::functions::adapter::Prepare;
use crate::{Error, Result};

/// How many patterns a thread remembers, for those that come from a column.
const REMEMBERED: usize = 64;
const MAX_PROGRAM_BYTES: usize = 32 << 20;
const MAX_BACKTRACKS: usize = 10_000_000;

/// Compiled on first use, for each set of flags.
#[derive(Clone)]
pub struct Pattern(Arc<(String, [Variant; Flags::VARIANTS])>);

type Variant = OnceLock<Result<Box<Program>>>;

impl Prepare for Pattern {
    fn prepare(text: &str) -> Result<Pattern> {
        thread_local!(static RECENT: RefCell<HashMap<String, Pattern>> = RefCell::default());
        Ok(RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.get(text) {
                return known.clone();
            }
            if recent.len() == REMEMBERED {
                recent.clear();
            }
            let pattern = Pattern(Arc::new((text.to_owned(), Default::default())));
            recent.insert(text.to_owned(), pattern.clone());
            pattern
        }))
    }
}

impl Pattern {
    #[inline]
    pub fn with(&self, flags: Flags) -> Result<&Program> {
        let (text, variants) = &*self.0;
        variants[flags.variant()]
            .get_or_init(|| Program::new(text, flags).map(Box::new))
            .as_deref()
            .map_err(Clone::clone)
    }
}

pub struct Program {
    pub groups: usize,
    shortest: bool,
    engine: Engine,
}

enum Engine {
    Automata { first: Regex, exhaustive: Option<Regex> },
    Backtracking(fancy_regex::Regex),
}

type Slot = Option<NonMaxUsize>;

/// The bounds of a match and of its groups.
pub struct Found<'a>(&'a [Slot]);

impl Found<'_> {
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        Some((*self.0.get(number.checked_mul(2)?)?)?.get()..self.0[number * 2 + 1]?.get())
    }

    pub fn whole(&self) -> Range<usize> {
        self.group(0).unwrap_or_default()
    }
}

fn too_complex<E>(_: E) -> Error {
    invalid("regular expression is too complex")
}

impl Program {
    fn new(pattern: &str, flags: Flags) -> Result<Program> {
        let translated = translate(pattern, flags)?;
        let automaton = |kind| {
            let config = Regex::config().match_kind(kind).nfa_size_limit(Some(MAX_PROGRAM_BYTES));
            Regex::builder().configure(config).build(&translated.text).map_err(too_complex)
        };
        let engine = if translated.backtracks {
            let mut builder = fancy_regex::RegexBuilder::new(&translated.text);
            builder.leftmost_longest(!translated.shortest).backtrack_limit(MAX_BACKTRACKS);
            Engine::Backtracking(builder.build().map_err(too_complex)?)
        } else {
            let exhaustive = (translated.choices > 1).then(|| automaton(MatchKind::All)).transpose()?;
            Engine::Automata { first: automaton(MatchKind::LeftmostFirst)?, exhaustive }
        };
        Ok(Program { groups: translated.groups, shortest: translated.shortest, engine })
    }

    /// Whether a search may give up.
    pub fn backtracks(&self) -> bool {
        matches!(self.engine, Engine::Backtracking(_))
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        match &self.engine {
            Engine::Automata { first, .. } => Ok(first.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(&*String::from_utf8_lossy(text)).map_err(too_complex),
        }
    }

    /// Visits the matches from the byte `start` on, with their first `groups` groups, for as long as `visit` says so.
    pub fn each(
        &self,
        text: &str,
        mut start: usize,
        groups: usize,
        mut visit: impl FnMut(&Found) -> bool,
    ) -> Result<()> {
        let count = 2 * (groups.min(self.groups) + 1);
        let (mut few, mut many) = ([None; 20], Vec::new());
        let slots = few.get_mut(..count).unwrap_or_else(|| {
            many.resize(count, None);
            &mut many
        });
        while start <= text.len() && self.search(text, start, slots)? && visit(&Found(slots)) {
            let whole = Found(slots).whole();
            let step = || text[whole.end..].chars().next().map_or(1, char::len_utf8);
            start = whole.end + if whole.is_empty() { step() } else { 0 };
        }
        Ok(())
    }

    fn search(&self, text: &str, start: usize, slots: &mut [Slot]) -> Result<bool> {
        crate::interrupt::point();
        slots.fill(None);
        let (first, exhaustive) = match &self.engine {
            Engine::Automata { first, exhaustive } => (first, exhaustive),
            Engine::Backtracking(regex) => {
                let Some(found) = regex.captures_from_pos(text, start).map_err(too_complex)? else { return Ok(false) };
                for (number, bounds) in slots.chunks_mut(2).enumerate() {
                    if let Some(group) = found.get(number) {
                        bounds.copy_from_slice(&[group.start(), group.end()].map(NonMaxUsize::new));
                    }
                }
                return Ok(true);
            }
        };
        if first.search_slots(&Input::new(text).range(start..), slots).is_none() {
            return Ok(false);
        }
        let whole = Found(slots).whole();
        if let Some(exhaustive) = exhaustive.as_ref().filter(|_| self.shortest || whole.end < text.len()) {
            let input = Input::new(text).range(whole.start..).anchored(Anchored::Yes);
            let best = exhaustive.search_half(&input.clone().earliest(self.shortest));
            if let Some(end) = best.map(|best| best.offset()).filter(|&end| end != whole.end) {
                slots.fill(None);
                exhaustive.search_slots(&input.range(whole.start..end), slots);
            }
        }
        Ok(true)
    }
}
