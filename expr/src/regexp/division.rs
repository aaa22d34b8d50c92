//! Divides a match among the groups of its pattern, by PostgreSQL's rule: each part, from the left, takes the longest
//! share that lets the rest match, or the shortest if it prefers that.
//!
//! For `(a|ab)(c|bcd)(d*)` on `abcd`, the first group could end after `a` or `ab`, as a run forwards shows. A run of the
//! rest backwards from the end shows that it could start at either place, so the first group takes `ab`. The rest divides
//! `cd` in the same way. Perl would stay with `a`, which is the first alternative that works.

use std::ops::Range;

use super::nfa::{Builder, Direction, Fragment, Nfa, Run};
use super::syntax::Parsed;
use super::tree::{Atom, Branches, Piece, Preference, Quantifier, Traits, split};
use crate::{Ctype, Result, interrupt, with_stack};

/// The bytes of each group, by number. The whole match is the first.
pub type Groups = Vec<Option<Range<usize>>>;

/// A position in [`Divider::parts`].
type PartId = usize;

struct Part {
    fragment: Fragment,
    shape: Shape,
}

enum Shape {
    /// Nothing in it is captured or compared.
    Plain,
    /// With the preference of the first part.
    Pair(PartId, Option<Preference>, PartId),
    Either(Vec<PartId>),
    Capture(usize, PartId),
    /// With the preference of one round.
    Rounds(PartId, Option<Preference>, Quantifier),
    Reference(usize, Quantifier),
}

pub struct Divider {
    nfa: Nfa,
    /// The last one is the whole pattern. The parts within each come just before it.
    parts: Vec<Part>,
    groups: usize,
    preference: Option<Preference>,
    has_references: bool,
    /// How back-references compare, if they ignore case.
    folding: Option<Ctype>,
}

struct Compiler<'a> {
    builder: Builder<'a>,
    parts: Vec<Part>,
}

impl Compiler<'_> {
    fn add(&mut self, fragment: Fragment, shape: Shape) -> PartId {
        self.parts.push(Part { fragment, shape });
        self.parts.len() - 1
    }

    fn pair(&mut self, first: PartId, preference: Option<Preference>, second: PartId) -> PartId {
        let fragment = self.builder.joined(self.parts[first].fragment, self.parts[second].fragment);
        self.add(fragment, Shape::Pair(first, preference, second))
    }

    fn plain(&mut self, pieces: &[Piece]) -> Result<PartId> {
        let fragment = self.builder.sequence(pieces)?;
        Ok(self.add(fragment, Shape::Plain))
    }

    fn branch(&mut self, pieces: &[Piece]) -> Result<PartId> {
        let needs_division = pieces.iter().any(|piece| piece.traits.needs_division());
        let Some((before, piece, rest)) = split(pieces).filter(|_| needs_division) else { return self.plain(pieces) };
        let mut part = self.piece(piece)?;
        if !rest.is_empty() {
            let rest = with_stack(|| self.branch(rest))?;
            part = self.pair(part, piece.traits.preference, rest);
        }
        if before.is_empty() {
            return Ok(part);
        }
        let first = self.plain(before)?;
        Ok(self.pair(first, Traits::of(before).preference, part))
    }

    fn piece(&mut self, piece: &Piece) -> Result<PartId> {
        let Piece { atom, quantifier, traits, .. } = piece;
        let shape = match atom {
            Atom::Reference(number) => Shape::Reference(*number, *quantifier),
            Atom::Group(number, branches) if traits.needs_division() => {
                let round = self.group(*number, branches)?;
                if quantifier.is_once() {
                    return Ok(round);
                }
                if quantifier.least > 0 && !traits.references {
                    // Only the last round captures, so `(x)+` is `(?:x)*(x)`.
                    let most = quantifier.most.map(|most| most - 1);
                    let earlier = Quantifier { least: quantifier.least - 1, most, ..*quantifier };
                    let earlier = self.builder.repeated(atom, earlier)?;
                    let earlier = self.add(earlier, Shape::Plain);
                    return Ok(self.pair(earlier, traits.preference, round));
                }
                Shape::Rounds(round, atom.traits().preference, *quantifier)
            }
            _ => Shape::Plain,
        };
        let fragment = self.builder.repeated(atom, *quantifier)?;
        Ok(self.add(fragment, shape))
    }

    fn group(&mut self, number: Option<usize>, branches: &Branches) -> Result<PartId> {
        let branches = branches.iter().map(|branch| self.branch(branch)).collect::<Result<Vec<_>>>()?;
        let fragments: Vec<_> = branches.iter().map(|&branch| self.parts[branch].fragment).collect();
        let fragment = self.builder.either(&fragments)?;
        let inner = self.add(fragment, Shape::Either(branches));
        Ok(number.map_or(inner, |number| self.add(fragment, Shape::Capture(number, inner))))
    }
}

impl Divider {
    pub fn new(pattern: &Parsed) -> Result<Divider> {
        let builder = Builder::new(&pattern.root, pattern.groups, pattern.flags.ctype);
        let mut compiler = Compiler { builder, parts: Vec::new() };
        compiler.piece(&pattern.root)?;
        Ok(Divider {
            nfa: compiler.builder.nfa,
            parts: compiler.parts,
            groups: pattern.groups,
            preference: pattern.root.traits.preference,
            has_references: pattern.root.traits.references,
            folding: pattern.flags.ignore_case.then_some(pattern.flags.ctype),
        })
    }

    /// The bytes at which a match may start, in ascending order.
    pub fn candidates(&self, text: &str) -> Vec<usize> {
        let mut starts: Vec<_> = self.nfa.all_starts(self.parts[self.parts.len() - 1].fragment, text).collect();
        starts.reverse();
        starts
    }

    /// The best match that starts at the byte `start`.
    pub fn match_at(&self, text: &str, start: usize) -> Option<Groups> {
        let ends = self.ends(self.parts.len() - 1, self.preference, text, start..text.len());
        ends.into_iter().find_map(|end| self.divide(text, start..end))
    }

    /// The automaton must match `whole`. Only a back-reference can still refuse it.
    pub fn divide(&self, text: &str, whole: Range<usize>) -> Option<Groups> {
        let mut groups = vec![None; self.groups + 1];
        groups[0] = Some(whole.clone());
        let mut division = Division { divider: self, text, groups, captured: Vec::new() };
        division.divide(self.parts.len() - 1, whole).then_some(division.groups)
    }

    /// Where a part that starts the span can end within it, best first.
    fn ends(&self, part: PartId, preference: Option<Preference>, text: &str, span: Range<usize>) -> Vec<usize> {
        let run = Run { direction: Direction::Forward, from: span.start, limit: span.end };
        let mut ends: Vec<_> = self.nfa.ends(self.parts[part].fragment, text, run).collect();
        if preference != Some(Preference::Shortest) {
            ends.reverse();
        }
        ends
    }

    /// Where a part that ends the span can start within it, in ascending order.
    fn starts(&self, part: PartId, text: &str, span: Range<usize>) -> Vec<usize> {
        let run = Run { direction: Direction::Backward, from: span.end, limit: span.start };
        let mut starts: Vec<_> = self.nfa.ends(self.parts[part].fragment, text, run).collect();
        starts.reverse();
        starts
    }
}

struct Division<'a> {
    divider: &'a Divider,
    text: &'a str,
    groups: Groups,
    /// The numbers of the groups that are set, in the order in which they were.
    captured: Vec<usize>,
}

impl Division<'_> {
    /// Leaves no group set if it fails.
    fn divide(&mut self, part: PartId, span: Range<usize>) -> bool {
        let (divider, text) = (self.divider, self.text);
        with_stack(|| match &divider.parts[part].shape {
            Shape::Plain => true,
            Shape::Capture(number, inner) => {
                let divides = self.divide(*inner, span.clone());
                if divides {
                    self.groups[*number] = Some(span);
                    self.captured.push(*number);
                }
                divides
            }
            Shape::Either(branches) => branches.iter().any(|&branch| {
                let fits = branches.len() == 1 || divider.ends(branch, None, text, span.clone()).contains(&span.end);
                fits && self.divide(branch, span.clone())
            }),
            Shape::Pair(first, preference, second) => {
                let mut middles = divider.ends(*first, *preference, text, span.clone());
                if middles.len() > 1 {
                    let starts = divider.starts(*second, text, span.clone());
                    middles.retain(|middle| starts.binary_search(middle).is_ok());
                }
                let mark = self.captured.len();
                for middle in middles {
                    if self.divide(*first, span.start..middle) && self.divide(*second, middle..span.end) {
                        return true;
                    }
                    self.forget_since(mark);
                }
                false
            }
            Shape::Rounds(round, preference, quantifier) => {
                let takes_none = span.is_empty() && quantifier.least == 0;
                if takes_none && *preference == Some(Preference::Shortest) {
                    return true;
                }
                // Otherwise one empty round is better than none, since it sets its groups.
                self.divide_rounds(part, *round, *preference, *quantifier, span) || takes_none
            }
            Shape::Reference(number, quantifier) => self.repeats_group(*number, *quantifier, &text[span]),
        })
    }

    fn forget_since(&mut self, mark: usize) {
        for number in self.captured.drain(mark..) {
            self.groups[number] = None;
        }
    }

    /// A depth-first search for the ends of one or more rounds. The groups keep what the last round gave them.
    fn divide_rounds(
        &mut self,
        all: PartId,
        round: PartId,
        preference: Option<Preference>,
        quantifier: Quantifier,
        span: Range<usize>,
    ) -> bool {
        let (divider, text) = (self.divider, self.text);
        let least = quantifier.least.max(1) as usize;
        let most = quantifier.most.map_or(usize::MAX, |most| most as usize).min(span.len()).max(least);
        let viable = (quantifier.least == 0).then(|| divider.starts(all, text, span.clone()));
        let choices = |start: usize| (start, divider.ends(round, preference, text, start..span.end).into_iter());
        let mark = self.captured.len();
        let mut rounds = vec![choices(span.start)];
        while let Some((start, ends)) = rounds.last_mut() {
            interrupt::point();
            let (start, end) = (*start, ends.next());
            let count = rounds.len();
            let Some(end) = end else {
                rounds.pop();
                continue;
            };
            let is_last = end == span.end;
            let is_allowed = if is_last {
                count >= least
            } else {
                // An empty round must be needed to reach the least count.
                let has_use = end > start || count < least && least - count >= text[end..span.end].chars().count();
                count < most && has_use && viable.as_ref().is_none_or(|it| it.binary_search(&end).is_ok())
            };
            // Without back-references, every round divides, and only the last need be.
            if !is_allowed || (is_last || divider.has_references) && !self.divide(round, start..end) {
                continue;
            }
            if is_last {
                return true;
            }
            self.forget_since(mark);
            rounds.push(choices(end));
        }
        false
    }

    fn repeats_group(&self, number: usize, quantifier: Quantifier, share: &str) -> bool {
        let Some(group) = self.groups[number].clone().map(|group| &self.text[group]) else { return false };
        if group.is_empty() {
            return share.is_empty();
        }
        let fold = |character| self.divider.folding.map_or(character, |ctype| ctype.lower(character));
        let (length, period) = (share.chars().count(), group.chars().count());
        let counts = quantifier.least as usize..=quantifier.most.map_or(usize::MAX, |most| most as usize);
        length % period == 0
            && counts.contains(&(length / period))
            && share.chars().zip(group.chars().cycle()).all(|(a, b)| fold(a) == fold(b))
    }
}
