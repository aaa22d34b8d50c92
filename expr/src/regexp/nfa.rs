//! Thompson's automaton, any part of which can be run by itself, forwards or backwards.

use std::sync::Arc;

use foldhash::HashSet;
use regex_automata::Anchored;
use regex_syntax::hir::Look;

use super::classes::{Set, contains, is_word_character};
use super::syntax::invalid;
use super::tree::{Around, Atom, Branches, Piece, Quantifier};
use crate::{Ctype, Result, interrupt, with_stack};

const MAX_STATES: usize = 1 << 22;

type State = usize;

/// A part of the automaton. Edges from outside meet it only at these two states.
#[derive(Clone, Copy)]
pub struct Fragment {
    pub entry: State,
    pub exit: State,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone)]
enum Label {
    Empty,
    Character(Arc<Set>),
    Constraint(Look),
    Around { fragment: Fragment, direction: Direction, negated: bool },
}

pub struct Nfa {
    ctype: Ctype,
    /// By state: the edges that leave it, and those that reach it.
    forward: Vec<Vec<(Label, State)>>,
    backward: Vec<Vec<(Label, State)>>,
}

pub struct Builder<'a> {
    pub nfa: Nfa,
    /// By number.
    groups: Vec<Option<&'a Branches>>,
    /// Within the stand-in for a back-reference, where the constraints of its group don't hold.
    in_reference: bool,
    sets: foldhash::HashMap<*const Set, Arc<Set>>,
}

impl<'a> Builder<'a> {
    pub fn new(pattern: &'a Piece, groups: usize, ctype: Ctype) -> Builder<'a> {
        let nfa = Nfa { ctype, forward: Vec::new(), backward: Vec::new() };
        let mut builder =
            Builder { nfa, groups: vec![None; groups + 1], in_reference: false, sets: Default::default() };
        let mut pending = vec![pattern];
        while let Some(piece) = pending.pop() {
            if let Atom::Group(number, branches) = &piece.atom {
                builder.groups[number.unwrap_or(0)] = Some(branches);
                pending.extend(branches.iter().flatten());
            }
        }
        builder
    }

    /// Two states with nothing between them yet.
    fn ends(&mut self) -> Result<Fragment> {
        interrupt::point();
        let entry = self.nfa.forward.len();
        if entry > MAX_STATES {
            return Err(invalid("regular expression is too complex"));
        }
        self.nfa.forward.resize(entry + 2, Vec::new());
        self.nfa.backward.resize(entry + 2, Vec::new());
        Ok(Fragment { entry, exit: entry + 1 })
    }

    fn connect(&mut self, from: State, label: Label, to: State) {
        self.nfa.forward[from].push((label.clone(), to));
        self.nfa.backward[to].push((label, from));
    }

    fn edge(&mut self, label: Label) -> Result<Fragment> {
        let ends = self.ends()?;
        self.connect(ends.entry, label, ends.exit);
        Ok(ends)
    }

    pub fn joined(&mut self, first: Fragment, second: Fragment) -> Fragment {
        self.connect(first.exit, Label::Empty, second.entry);
        Fragment { entry: first.entry, exit: second.exit }
    }

    pub fn either(&mut self, branches: &[Fragment]) -> Result<Fragment> {
        let ends = self.ends()?;
        for branch in branches {
            self.connect(ends.entry, Label::Empty, branch.entry);
            self.connect(branch.exit, Label::Empty, ends.exit);
        }
        Ok(ends)
    }

    pub fn sequence(&mut self, pieces: &[Piece]) -> Result<Fragment> {
        let mut whole = self.edge(Label::Empty)?;
        for piece in pieces {
            let next = self.repeated(&piece.atom, piece.quantifier)?;
            whole = self.joined(whole, next);
        }
        Ok(whole)
    }

    pub fn repeated(&mut self, atom: &Atom, quantifier: Quantifier) -> Result<Fragment> {
        if quantifier.is_once() {
            return self.atom(atom);
        }
        let ends = self.ends()?;
        let mut reached = ends.entry;
        let rounds = quantifier.most.unwrap_or(quantifier.least.max(1));
        for done in 0..rounds {
            if done >= quantifier.least {
                self.connect(reached, Label::Empty, ends.exit);
            }
            let round = self.atom(atom)?;
            self.connect(reached, Label::Empty, round.entry);
            reached = round.exit;
            if quantifier.most.is_none() && done + 1 == rounds {
                self.connect(round.exit, Label::Empty, round.entry);
            }
        }
        self.connect(reached, Label::Empty, ends.exit);
        Ok(ends)
    }

    fn branches(&mut self, branches: &Branches) -> Result<Fragment> {
        let branches = branches.iter().map(|branch| with_stack(|| self.sequence(branch)));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        self.either(&branches)
    }

    fn atom(&mut self, atom: &Atom) -> Result<Fragment> {
        match atom {
            Atom::Character(set) => {
                let shared = self.sets.entry(set).or_insert_with(|| set.clone().into()).clone();
                self.edge(Label::Character(shared))
            }
            Atom::Constraint(_) | Atom::Around(_) if self.in_reference => self.edge(Label::Empty),
            Atom::Constraint(look) => self.edge(Label::Constraint(*look)),
            Atom::Around(Around { behind, negated, branches }) => {
                let direction = if *behind { Direction::Backward } else { Direction::Forward };
                let fragment = self.branches(branches)?;
                self.edge(Label::Around { fragment, direction, negated: *negated })
            }
            Atom::Group(_, branches) => self.branches(branches),
            // Whatever its group could match. The division then compares the texts.
            Atom::Reference(number) => {
                let Some(branches) = self.groups[*number] else { return self.ends() };
                let outer = std::mem::replace(&mut self.in_reference, true);
                let fragment = self.branches(branches);
                self.in_reference = outer;
                fragment
            }
        }
    }
}

/// Where a run starts, and where it must stop.
#[derive(Clone, Copy)]
pub struct Run {
    pub direction: Direction,
    pub from: usize,
    pub limit: usize,
}

impl Nfa {
    /// The other ends of the matches of `fragment` that have one end at `run.from`, nearest first.
    pub fn ends(&self, fragment: Fragment, text: &str, run: Run) -> impl Iterator<Item = usize> {
        self.simulate(fragment, text, run, Anchored::Yes)
    }

    /// Wherever a match of `fragment` starts, last first.
    pub fn all_starts(&self, fragment: Fragment, text: &str) -> impl Iterator<Item = usize> {
        self.simulate(fragment, text, Run { direction: Direction::Backward, from: text.len(), limit: 0 }, Anchored::No)
    }

    fn simulate(&self, fragment: Fragment, text: &str, run: Run, anchored: Anchored) -> impl Iterator<Item = usize> {
        let (edges, first, last) = match run.direction {
            Direction::Forward => (&self.forward, fragment.entry, fragment.exit),
            Direction::Backward => (&self.backward, fragment.exit, fragment.entry),
        };
        let mut position = run.from;
        let mut pending = vec![first];
        let mut advanced = Vec::new();
        let mut seen = HashSet::default();
        std::iter::from_fn(move || {
            while !pending.is_empty() {
                interrupt::point();
                let here = position;
                let character = match run.direction {
                    Direction::Forward => text[here..run.limit].chars().next(),
                    Direction::Backward => text[run.limit..here].chars().next_back(),
                };
                seen.clear();
                while let Some(state) = pending.pop() {
                    if !seen.insert(state) || state == last {
                        continue;
                    }
                    for (label, next) in &edges[state] {
                        if let Label::Character(set) = label {
                            advanced.extend(character.is_some_and(|it| contains(set, it)).then_some(*next));
                        } else if self.holds(label, text, here) {
                            pending.push(*next);
                        }
                    }
                }
                std::mem::swap(&mut pending, &mut advanced);
                if anchored == Anchored::No && character.is_some() {
                    pending.push(first);
                }
                let step = character.map_or(0, char::len_utf8);
                position = if run.direction == Direction::Forward { here + step } else { here - step };
                if seen.contains(&last) {
                    return Some(here);
                }
            }
            None
        })
    }

    fn holds(&self, label: &Label, text: &str, position: usize) -> bool {
        match *label {
            Label::Constraint(look) => {
                let before = text[..position].chars().next_back();
                let after = text[position..].chars().next();
                let in_word = |side: Option<char>| side.is_some_and(|it| is_word_character(it, self.ctype));
                match look {
                    Look::Start => before.is_none(),
                    Look::End => after.is_none(),
                    Look::StartLF => matches!(before, None | Some('\n')),
                    Look::EndLF => matches!(after, None | Some('\n')),
                    Look::WordStartUnicode => !in_word(before) && in_word(after),
                    Look::WordEndUnicode => in_word(before) && !in_word(after),
                    Look::WordUnicode => in_word(before) != in_word(after),
                    _ => in_word(before) == in_word(after),
                }
            }
            Label::Around { fragment, direction, negated } => {
                let limit = if direction == Direction::Forward { text.len() } else { 0 };
                self.ends(fragment, text, Run { direction, from: position, limit }).next().is_some() != negated
            }
            _ => true,
        }
    }
}
