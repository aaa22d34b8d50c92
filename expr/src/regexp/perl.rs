//! A pattern for the `regex` crates, and the proofs that their answer is PostgreSQL's.
//!
//! They try the choices of a pattern in order, as Perl does, and take the first way that works. PostgreSQL gives each
//! part as much text as it can have. The two agree if each part tries its longer matches first, as `\d+` and `ab?c*` do.
//! `a?(ab)?` does not: on `ab` it tries `a` before `ab`.

use std::fmt::Write;

use regex_syntax::hir::{Capture, Class, Hir, Look, Repetition};

use super::classes::Set;
use super::tree::{Around, Atom, Branches, Piece, Preference, Quantifier, Traits, split, width};

/// For a pattern without look-around and back-references.
pub fn to_hir(piece: &Piece) -> Hir {
    let atom = match &piece.atom {
        Atom::Character(set) => Hir::class(Class::Unicode(set.clone())),
        Atom::Constraint(look) => Hir::look(*look),
        Atom::Group(number, branches) => {
            let branches = branches.iter().map(|branch| Hir::concat(branch.iter().map(to_hir).collect()));
            let inner = Hir::alternation(branches.collect());
            match number {
                Some(number) => Hir::capture(Capture { index: *number as u32, name: None, sub: inner.into() }),
                None => inner,
            }
        }
        Atom::Around(_) | Atom::Reference(_) => unreachable!("automata cannot match these"),
    };
    let Quantifier { least, most, preference } = piece.quantifier;
    Hir::repetition(Repetition {
        min: least,
        max: most,
        greedy: preference != Some(Preference::Shortest),
        sub: atom.into(),
    })
}

/// Writes it for `fancy_regex`. `groups` are the numbers of those written so far: `(a){0}` is not.
pub fn write(piece: &Piece, ignore_case: bool, groups: &mut Vec<usize>, out: &mut String) {
    let mut enclose = |open: &str, branches: &Branches, groups: &mut Vec<usize>| {
        for (position, branch) in branches.iter().enumerate() {
            *out += if position == 0 { open } else { "|" };
            for piece in branch {
                write(piece, ignore_case, groups, out);
            }
        }
        out.push(')');
    };
    match &piece.atom {
        Atom::Group(None, branches) => enclose("(?:", branches, groups),
        Atom::Group(Some(number), branches) => {
            groups.push(*number);
            enclose("(", branches, groups);
        }
        Atom::Around(Around { behind, negated, branches }) => {
            let open = format!("(?{}{}", if *behind { "<" } else { "" }, if *negated { "!" } else { "=" });
            enclose(&open, branches, groups);
        }
        Atom::Character(set) => write_set(set, out),
        Atom::Constraint(look) => {
            *out += match look {
                Look::Start => r"\A",
                Look::End => r"\z",
                Look::StartLF => "(?m:^)",
                Look::EndLF => "(?m:$)",
                Look::WordStartUnicode => r"\<",
                Look::WordEndUnicode => r"\>",
                Look::WordUnicode => r"\b",
                _ => r"\B",
            }
        }
        Atom::Reference(number) => match groups.iter().position(|group| group == number) {
            Some(position) => _ = write!(out, r"(?{}:\k<{}>)", if ignore_case { "i" } else { "" }, position + 1),
            None => write_set(&Set::empty(), out),
        },
    }
    let Quantifier { least, most, preference } = piece.quantifier;
    if !piece.quantifier.is_once() {
        let most = most.map(|most| most.to_string()).unwrap_or_default();
        let _ = write!(out, "{{{least},{most}}}{}", if preference == Some(Preference::Shortest) { "?" } else { "" });
    }
}

fn write_set(set: &Set, out: &mut String) {
    match set.ranges() {
        [] => *out += r"[^\x{0}-\x{10ffff}]",
        [only] if only.len() == 1 => _ = write!(out, r"\x{{{:x}}}", u32::from(only.start())),
        ranges => {
            out.push('[');
            for range in ranges {
                let _ = write!(out, r"\x{{{:x}}}-\x{{{:x}}}", u32::from(range.start()), u32::from(range.end()));
            }
            out.push(']');
        }
    }
}

/// Whether the groups get PostgreSQL's shares, given that the match has its bounds.
pub fn divides_alike(mut pieces: &[Piece]) -> bool {
    let captured = pieces.iter().rposition(|piece| piece.traits.captures).map_or(0, |last| last + 1);
    let after_captures = pieces.len() - captured;
    while pieces.len() > after_captures
        && let Some((before, piece, rest)) = split(pieces)
    {
        let has_its_share = rest.is_empty() || tries_best_first(std::slice::from_ref(piece));
        if !(tries_best_first(before) && has_its_share && divides_alike_within(piece)) {
            return false;
        }
        pieces = rest;
    }
    true
}

fn divides_alike_within(piece: &Piece) -> bool {
    match &piece.atom {
        Atom::Group(_, branches) if piece.traits.captures => {
            // Perl keeps what an earlier round captured, and has its own rule for an empty round.
            let is_optional = piece.quantifier.most == Some(1) && !start_of(&piece.atom).may_be_empty;
            (piece.quantifier.is_once() || is_optional) && branches.iter().all(|branch| divides_alike(branch))
        }
        _ => true,
    }
}

/// Whether its matches from any one place are tried in the order of its preference.
pub fn tries_best_first(pieces: &[Piece]) -> bool {
    let traits = Traits::of(pieces);
    let preference = traits.preference.unwrap_or(Preference::Longest);
    !traits.references
        && (has_one_choice(pieces, preference)
            || preference == Preference::Longest && is_deterministic(pieces, Set::empty()))
}

/// As in `.*foo`, or in `(monday|mon)`.
fn has_one_choice(pieces: &[Piece], preference: Preference) -> bool {
    let mut varying = pieces.iter().filter(|piece| piece.width.is_none());
    let Some(piece) = varying.next() else { return true };
    if varying.next().is_some() {
        return false;
    }
    match &piece.atom {
        Atom::Group(_, branches) if piece.quantifier.is_once() => match &branches[..] {
            [only] => has_one_choice(only, preference),
            _ => {
                let widths: Option<Vec<_>> = branches.iter().map(|branch| width(branch)).collect();
                preference == Preference::Longest && widths.is_some_and(|widths| widths.is_sorted_by(|a, b| a >= b))
            }
        },
        atom => atom.width() > Some(0) && piece.quantifier.preference == Some(preference),
    }
}

/// Whether the next character settles each choice, as in `https?://(?:www\.)?`. All matches then lie along one path, which
/// greedy quantifiers follow to its end before they go back. `following` are the characters that can come after the pieces.
fn is_deterministic(pieces: &[Piece], mut following: Set) -> bool {
    for piece in pieces.iter().rev() {
        let start = start_of(&piece.atom);
        let is_greedy = piece.quantifier.preference == Some(Preference::Longest);
        if !piece.quantifier.is_fixed() && (!is_greedy || start.may_be_empty || overlap(&start.first, &following)) {
            return false;
        }
        if let Atom::Group(_, branches) = &piece.atom {
            let mut after_round = following.clone();
            if piece.quantifier.most != Some(1) {
                after_round.union(&start.first);
            }
            if !are_told_apart(branches) || !branches.iter().all(|it| is_deterministic(it, after_round.clone())) {
                return false;
            }
        }
        if start.may_be_empty || piece.quantifier.least == 0 {
            following.union(&start.first);
        } else {
            following = start.first;
        }
    }
    true
}

fn are_told_apart(branches: &Branches) -> bool {
    let mut taken = Set::empty();
    for branch in branches {
        let start = start_of_branch(branch);
        if branches.len() > 1 && start.may_be_empty || overlap(&start.first, &taken) {
            return false;
        }
        taken.union(&start.first);
    }
    true
}

fn overlap(a: &Set, b: &Set) -> bool {
    let mut both = a.clone();
    both.intersect(b);
    !both.ranges().is_empty()
}

/// How a match can begin.
struct Start {
    first: Set,
    may_be_empty: bool,
}

fn start_of(atom: &Atom) -> Start {
    match atom {
        Atom::Character(set) => Start { first: set.clone(), may_be_empty: false },
        Atom::Group(_, branches) => {
            let mut all = Start { first: Set::empty(), may_be_empty: false };
            for start in branches.iter().map(|branch| start_of_branch(branch)) {
                all.first.union(&start.first);
                all.may_be_empty |= start.may_be_empty;
            }
            all
        }
        _ => Start { first: Set::empty(), may_be_empty: true },
    }
}

fn start_of_branch(pieces: &[Piece]) -> Start {
    let mut first = Set::empty();
    for piece in pieces {
        let start = start_of(&piece.atom);
        first.union(&start.first);
        if !start.may_be_empty && piece.quantifier.least > 0 {
            return Start { first, may_be_empty: false };
        }
    }
    Start { first, may_be_empty: true }
}
