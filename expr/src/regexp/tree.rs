//! A parsed pattern.

use regex_syntax::hir::Look;

use super::classes::Set;

#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Longest,
    Shortest,
}

/// Alternatives, each a run of pieces.
pub type Branches = Vec<Vec<Piece>>;

pub enum Atom {
    Character(Set),
    /// An anchor, or the edge of a word.
    Constraint(Look),
    Around(Around),
    /// It has a number if it captures.
    Group(Option<usize>, Branches),
    Reference(usize),
}

pub struct Around {
    pub behind: bool,
    pub negated: bool,
    pub branches: Branches,
}

#[derive(Clone, Copy)]
pub struct Quantifier {
    pub least: u32,
    pub most: Option<u32>,
    /// `{2}` has none, and `{2,2}` has one.
    pub preference: Option<Preference>,
}

impl Quantifier {
    pub const ONCE: Quantifier = Quantifier { least: 1, most: Some(1), preference: None };

    pub fn is_fixed(self) -> bool {
        self.most == Some(self.least)
    }

    pub fn is_once(self) -> bool {
        self.is_fixed() && self.least == 1
    }
}

pub struct Piece {
    pub atom: Atom,
    pub quantifier: Quantifier,
    pub traits: Traits,
    /// The characters of each match, if they are always as many.
    pub width: Option<usize>,
}

/// What decides how a part of a pattern shares a match with its neighbours.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// That of the first quantifier or alternation.
    pub preference: Option<Preference>,
    /// It holds both preferences.
    pub mixed: bool,
    pub captures: bool,
    pub references: bool,
}

impl Traits {
    fn preferring(preference: Option<Preference>) -> Traits {
        Traits { preference, ..Traits::default() }
    }

    fn then(self, next: Traits) -> Traits {
        let differ = self.preference.zip(next.preference).is_some_and(|(a, b)| a != b);
        Traits {
            preference: self.preference.or(next.preference),
            mixed: self.mixed || next.mixed || differ,
            captures: self.captures || next.captures,
            references: self.references || next.references,
        }
    }

    pub fn of(pieces: &[Piece]) -> Traits {
        pieces.iter().fold(Traits::default(), |traits, piece| traits.then(piece.traits))
    }

    /// Several branches prefer the longest.
    pub fn of_branches(branches: &Branches) -> Traits {
        let own = Traits::preferring((branches.len() > 1).then_some(Preference::Longest));
        branches.iter().fold(own, |traits, branch| traits.then(Traits::of(branch)))
    }

    /// Whether it matters how its match is divided within it.
    pub fn needs_division(self) -> bool {
        self.captures || self.references
    }
}

impl Atom {
    pub fn traits(&self) -> Traits {
        match self {
            Atom::Group(number, branches) => {
                Traits { captures: number.is_some(), ..Traits::default() }.then(Traits::of_branches(branches))
            }
            Atom::Reference(_) => Traits { references: true, ..Traits::default() },
            _ => Traits::default(),
        }
    }

    pub fn width(&self) -> Option<usize> {
        match self {
            Atom::Character(_) => Some(1),
            Atom::Constraint(_) | Atom::Around(_) => Some(0),
            Atom::Group(_, branches) => {
                let first = width(&branches[0]);
                first.filter(|_| branches.iter().all(|branch| width(branch) == first))
            }
            Atom::Reference(_) => None,
        }
    }
}

impl Piece {
    pub fn new(atom: Atom, quantifier: Quantifier) -> Piece {
        let traits = Traits::preferring(quantifier.preference).then(atom.traits());
        let width = atom.width().filter(|_| quantifier.is_fixed());
        let width = width.and_then(|width| width.checked_mul(quantifier.least as usize));
        Piece { atom, quantifier, traits, width }
    }
}

pub fn width(pieces: &[Piece]) -> Option<usize> {
    pieces.iter().try_fold(0, |sum: usize, piece| sum.checked_add(piece.width?))
}

/// Cuts a branch around its first piece that takes a share of the match by itself: one that captures, refers back, or
/// differs in preference from those before it. Those before it take one share together.
pub fn split(pieces: &[Piece]) -> Option<(&[Piece], &Piece, &[Piece])> {
    let mut traits = Traits::default();
    for (position, piece) in pieces.iter().enumerate() {
        traits = traits.then(piece.traits);
        if traits.mixed || traits.needs_division() {
            return Some((&pieces[..position], piece, &pieces[position + 1..]));
        }
    }
    None
}
