//! Matching by PostgreSQL's rule: of the matches that start first, the longest wins, or the shortest if the pattern
//! prefers that. The `regex` crates take the first alternative that works, so they only find the start here. A second,
//! anchored search that follows every alternative finds the end. Where they might divide the match in another way than
//! PostgreSQL, the slower [`Divider`] does that.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use regex_automata::meta::Regex;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input, MatchKind};

use super::classes::is_word_character;
use super::division::{Divider, Groups};
use super::perl;
use super::syntax::{Flags, Parsed, invalid, parse};
use super::tree::Preference;
use crate::{Error, Result};

/// How many patterns a thread remembers, for those that come from a column.
const REMEMBERED: usize = 64;
const MAX_PROGRAM_BYTES: usize = 32 << 20;
const MAX_BACKTRACKS: usize = 10_000_000;

/// Compiled on first use, for each set of flags.
#[derive(Clone)]
pub struct Pattern(Arc<(String, [Variant; Flags::VARIANTS])>);

type Variant = OnceLock<Box<Result<Program>>>;

impl Pattern {
    pub fn new(text: &str) -> Pattern {
        thread_local!(static RECENT: RefCell<HashMap<String, Pattern>> = RefCell::default());
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.get(text) {
                return known.clone();
            }
            if recent.len() == REMEMBERED {
                recent.clear();
            }
            let pattern = Pattern(Arc::new((text.to_owned(), std::array::from_fn(|_| OnceLock::new()))));
            recent.insert(text.to_owned(), pattern.clone());
            pattern
        })
    }

    #[inline]
    pub fn with(&self, flags: Flags) -> Result<&Program> {
        let (text, variants) = &*self.0;
        variants[flags.variant()]
            .get_or_init(|| Box::new(Program::new(text, flags)))
            .as_ref()
            .as_ref()
            .map_err(Clone::clone)
    }
}

pub struct Program {
    pub groups: usize,
    pattern: Parsed,
    /// `fancy_regex` refuses some look-behind.
    engine: Option<Engine>,
    /// Whether the engine's first match from a place is also the best from there.
    finds_best_first: bool,
    /// Whether the engine gives the groups their right shares of such a match.
    divides_alike: bool,
    divider: OnceLock<Result<Divider>>,
}

enum Engine {
    Automata {
        first: Regex,
        exhaustive: Option<Regex>,
    },
    /// With the numbers that its groups have in the pattern.
    Backtracking(fancy_regex::Regex, Vec<usize>),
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
        let pattern = parse(pattern, flags)?;
        let root = std::slice::from_ref(&pattern.root);
        let finds_best_first = perl::tries_best_first(root);
        let divides_alike = perl::divides_alike(root);
        let engine = if pattern.backtracks {
            let mut text = String::new();
            let mut groups = Vec::new();
            perl::write(&pattern.root, pattern.flags.ignore_case, &mut groups, &mut text);
            let built = fancy_regex::RegexBuilder::new(&text).backtrack_limit(MAX_BACKTRACKS).build();
            built.ok().map(|regex| Engine::Backtracking(regex, groups))
        } else {
            let hir = perl::to_hir(&pattern.root);
            let automaton = |kind| {
                let config = Regex::config().match_kind(kind).nfa_size_limit(Some(MAX_PROGRAM_BYTES));
                Regex::builder().configure(config).build_from_hir(&hir).map_err(too_complex)
            };
            let exhaustive = (!finds_best_first).then(|| automaton(MatchKind::All)).transpose()?;
            Some(Engine::Automata { first: automaton(MatchKind::LeftmostFirst)?, exhaustive })
        };
        let divider = OnceLock::new();
        Ok(Program { groups: pattern.groups, pattern, engine, finds_best_first, divides_alike, divider })
    }

    /// Whether a search may give up.
    pub fn backtracks(&self) -> bool {
        self.pattern.backtracks
    }

    fn divider(&self) -> Result<&Divider> {
        self.divider.get_or_init(|| Divider::new(&self.pattern)).as_ref().map_err(Clone::clone)
    }

    /// The engines have their own idea of the characters of a word, which takes in combining marks.
    #[inline]
    fn engine_for(&self, text: &[u8]) -> Option<&Engine> {
        let is_disputed =
            |it: char| regex_syntax::is_word_character(it) != is_word_character(it, self.pattern.flags.ctype);
        if self.pattern.has_word_constraint && !text.is_ascii() && String::from_utf8_lossy(text).contains(is_disputed) {
            return None;
        }
        self.engine.as_ref()
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        match self.engine_for(text) {
            Some(Engine::Automata { first, .. }) => Ok(first.is_match(text)),
            Some(Engine::Backtracking(regex, _)) if !self.pattern.root.traits.references => {
                regex.is_match(&*String::from_utf8_lossy(text)).map_err(too_complex)
            }
            _ => {
                let mut matches = false;
                self.each(&String::from_utf8_lossy(text), 0, 0, |_| {
                    matches = true;
                    false
                })?;
                Ok(matches)
            }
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
        let engine = self.engine_for(text.as_bytes());
        let candidates = if engine.is_none() { self.divider()?.candidates(text) } else { Vec::new() };
        let search = |start: usize, slots: &mut [Slot]| match engine {
            Some(engine) => self.search(engine, text, start, slots),
            None => self.search_among(&candidates[candidates.partition_point(|&it| it < start)..], text, slots),
        };
        while start <= text.len() && search(start, slots)? && visit(&Found(slots)) {
            let whole = Found(slots).whole();
            let step = || text[whole.end..].chars().next().map_or(1, char::len_utf8);
            start = whole.end + if whole.is_empty() { step() } else { 0 };
        }
        Ok(())
    }

    fn search(&self, engine: &Engine, text: &str, start: usize, slots: &mut [Slot]) -> Result<bool> {
        crate::interrupt::point();
        slots.fill(None);
        let wants_groups = slots.len() > 2;
        let is_divided = !wants_groups || self.divides_alike;
        match engine {
            Engine::Automata { first, exhaustive } => {
                let wanted = if is_divided { slots.len() } else { 2 };
                if first.search_slots(&Input::new(text).range(start..), &mut slots[..wanted]).is_none() {
                    return Ok(false);
                }
                let found = Found(slots).whole();
                let end = exhaustive.as_ref().map_or(found.end, |exhaustive| self.best_end(exhaustive, text, &found));
                slots[1] = NonMaxUsize::new(end);
                if wants_groups && (end != found.end || !is_divided) {
                    let groups = self.divider()?.divide(text, found.start..end);
                    fill(slots, groups.ok_or_else(|| Error::internal("a match cannot be divided"))?);
                }
                Ok(true)
            }
            Engine::Backtracking(regex, numbers) if self.finds_best_first && is_divided => {
                let Some(found) = regex.captures_from_pos(text, start).map_err(too_complex)? else { return Ok(false) };
                for (position, &number) in [0].iter().chain(numbers).enumerate() {
                    if let Some((group, bounds)) = found.get(position).zip(slots.get_mut(2 * number..2 * number + 2)) {
                        bounds.copy_from_slice(&[group.start(), group.end()].map(NonMaxUsize::new));
                    }
                }
                Ok(true)
            }
            Engine::Backtracking(regex, _) => self.search_and_verify(regex, text, start, slots),
        }
    }

    fn best_end(&self, exhaustive: &Regex, text: &str, found: &Range<usize>) -> usize {
        let shortest = self.pattern.root.traits.preference == Some(Preference::Shortest);
        if !shortest && found.end == text.len() {
            return found.end;
        }
        let input = Input::new(text).range(found.start..).anchored(Anchored::Yes).earliest(shortest);
        exhaustive.search_half(&input).map_or(found.end, |best| best.offset())
    }

    /// The engine only skips the places where no match can start.
    fn search_and_verify(
        &self,
        regex: &fancy_regex::Regex,
        text: &str,
        mut start: usize,
        slots: &mut [Slot],
    ) -> Result<bool> {
        while let Some(found) = regex.find_from_pos(text, start).map_err(too_complex)? {
            if self.search_among(&[found.start()], text, slots)? {
                return Ok(true);
            }
            let Some(skipped) = text[found.start()..].chars().next() else { break };
            start = found.start() + skipped.len_utf8();
        }
        Ok(false)
    }

    fn search_among(&self, starts: &[usize], text: &str, slots: &mut [Slot]) -> Result<bool> {
        let divider = self.divider()?;
        let Some(groups) = starts.iter().find_map(|&start| divider.match_at(text, start)) else { return Ok(false) };
        fill(slots, groups);
        Ok(true)
    }
}

fn fill(slots: &mut [Slot], groups: Groups) {
    for (bounds, group) in slots.chunks_mut(2).zip(groups) {
        bounds[0] = group.as_ref().and_then(|group| NonMaxUsize::new(group.start));
        bounds[1] = group.and_then(|group| NonMaxUsize::new(group.end));
    }
}
