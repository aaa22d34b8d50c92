//! Parses PostgreSQL's regular expressions.

use std::cmp::Reverse;

use regex_syntax::hir::Look;

use super::classes::{self, Set, complement, range};
use super::tree::{Around, Atom, Branches, Piece, Preference, Quantifier, Traits, width};
use crate::{Ctype, Error, Result, bail, error};

const MAX_REPETITIONS: u32 = 255;

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub global: bool,
    pub ignore_case: bool,
    pub ctype: Ctype,
    /// `.` and `[^…]` don't match a newline.
    stop_at_newline: bool,
    /// `^` and `$` match at a newline.
    anchor_at_newline: bool,
    expanded: bool,
    literal: bool,
}

impl Flags {
    pub const VARIANTS: usize = 128;

    /// Tells apart the flags that compile differently.
    pub fn variant(self) -> usize {
        let bits = [self.ignore_case, self.stop_at_newline, self.anchor_at_newline, self.expanded, self.literal];
        // A pattern changes the case of one character at a time, which is the same in every language.
        let ctype = match self.ctype {
            Ctype::Libc => 0,
            Ctype::Builtin => 1,
            Ctype::Ascii => 2,
            Ctype::Icu(_) => 3,
        };
        bits.iter().fold(ctype, |variant, &bit| variant * 2 + usize::from(bit))
    }

    pub fn under(self, ctype: Ctype) -> Flags {
        Flags { ctype, ..self }
    }

    fn set(&mut self, letter: char) -> Result<()> {
        match letter {
            'g' => self.global = true,
            'i' | 'c' => self.ignore_case = letter == 'i',
            'x' | 't' => self.expanded = letter == 'x',
            'q' => self.literal = true,
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.stop_at_newline = "mnp".contains(letter);
                self.anchor_at_newline = "mnw".contains(letter);
            }
            'b' | 'e' => return Err(Error::unsupported(format_args!("regular expression option \"{letter}\""))),
            _ => bail!(INVALID_PARAMETER_VALUE, "invalid regular expression option: \"{letter}\""),
        }
        Ok(())
    }
}

impl Flags {
    pub fn parse(letters: &str) -> Result<Flags> {
        let mut flags = Flags::default();
        letters.chars().try_for_each(|letter| flags.set(letter)).map(|()| flags)
    }
}

pub struct Parsed {
    pub root: Piece,
    /// With those that the pattern sets itself.
    pub flags: Flags,
    pub groups: usize,
    /// Whether it has back-references or look-around.
    pub backtracks: bool,
    pub has_word_constraint: bool,
}

pub fn invalid(problem: impl std::fmt::Display) -> Error {
    error!(INVALID_REGULAR_EXPRESSION, "invalid regular expression: {problem}")
}

pub fn parse(pattern: &str, flags: Flags) -> Result<Parsed> {
    let mut reader = Reader { rest: pattern, flags, ..Reader::default() };
    if !flags.literal {
        reader.prefix()?;
    }
    let branches = if reader.flags.literal {
        let characters = std::mem::take(&mut reader.rest).chars();
        vec![characters.map(|it| Piece::new(Atom::Character(reader.character(it)), Quantifier::ONCE)).collect()]
    } else {
        reader.branches(0)?
    };
    if !reader.rest.is_empty() {
        return Err(invalid("parentheses () not balanced"));
    }
    let Reader { flags, groups, backtracks, has_word_constraint, .. } = reader;
    let root = Piece::new(Atom::Group(None, branches), Quantifier::ONCE);
    Ok(Parsed { root, flags, groups, backtracks, has_word_constraint })
}

enum Escape {
    Character(char),
    Class(Set),
    Constraint(Look),
    Reference(usize),
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    flags: Flags,
    groups: usize,
    closed: Vec<usize>,
    /// The depth of look-around, within which parentheses don't capture.
    looking: usize,
    backtracks: bool,
    has_word_constraint: bool,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    fn number(&mut self, radix: u32, most: usize) -> Option<u32> {
        let digits;
        (digits, self.rest) =
            self.rest.split_at(self.rest.chars().take(most).take_while(|it| it.is_digit(radix)).count());
        (!digits.is_empty()).then(|| u32::from_str_radix(digits, radix).unwrap_or(u32::MAX))
    }

    fn character(&self, character: char) -> Set {
        if self.flags.ignore_case { classes::cases(character, self.flags.ctype) } else { range(character, character) }
    }

    fn class(&self, name: &str) -> Result<Set> {
        let name = if self.flags.ignore_case && matches!(name, "lower" | "upper") { "alpha" } else { name };
        classes::named(name, self.flags.ctype).ok_or_else(|| invalid("invalid character class"))
    }

    /// All characters but these.
    fn other_than(&self, mut set: Set) -> Set {
        if self.flags.stop_at_newline {
            set.union(&range('\n', '\n'));
        }
        complement(set)
    }

    /// A director, and options such as `(?i)`.
    fn prefix(&mut self) -> Result<()> {
        self.flags.literal = self.eat("***=");
        if self.flags.literal {
            return Ok(());
        }
        self.eat("***:");
        if self.rest.strip_prefix("(?").is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
            let letters = self.until(")").map(|options| &options[2..]);
            let known = letters.filter(|letters| letters.chars().all(|letter| "bceimnpqstwx".contains(letter)));
            known.ok_or_else(|| invalid("invalid embedded option"))?.chars().try_for_each(|it| self.flags.set(it))?;
        }
        Ok(())
    }

    fn skip_comments(&mut self) {
        loop {
            self.rest = if self.flags.expanded { self.rest.trim_start() } else { self.rest };
            let end = match () {
                _ if self.flags.expanded && self.eat("#") => "\n",
                _ if self.eat("(?#") => ")",
                _ => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn branches(&mut self, depth: usize) -> Result<Branches> {
        if depth > 50 {
            return Err(invalid("regular expression is too complex"));
        }
        let mut branches = Vec::new();
        let mut branch = Vec::new();
        loop {
            crate::interrupt::point();
            self.skip_comments();
            if self.rest.is_empty() || self.rest.starts_with(')') {
                break;
            } else if self.eat("|") {
                branches.push(std::mem::take(&mut branch));
            } else {
                let piece = self.piece(depth)?;
                if piece.quantifier.most != Some(0) {
                    branch.push(piece);
                }
            }
        }
        branches.push(branch);
        // The order matters only to groups. With the longest word first, the first that matches is the best.
        if !Traits::of_branches(&branches).captures {
            branches.sort_by_cached_key(|branch| Reverse(width(branch)));
        }
        Ok(branches)
    }

    fn at_quantifier(&self) -> bool {
        matches!(self.rest.as_bytes(), [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..])
    }

    fn piece(&mut self, depth: usize) -> Result<Piece> {
        if self.at_quantifier() {
            return Err(invalid("quantifier operand invalid"));
        }
        let atom = match self.constraint(depth)? {
            Some(constraint) => constraint,
            None => self.atom(depth)?,
        };
        if let Atom::Constraint(look) = atom {
            self.has_word_constraint |= !matches!(look, Look::Start | Look::End | Look::StartLF | Look::EndLF);
        }
        self.skip_comments();
        let repeats = self.at_quantifier() && !matches!(atom, Atom::Constraint(_) | Atom::Around(_));
        Ok(Piece::new(atom, if repeats { self.quantifier()? } else { Quantifier::ONCE }))
    }

    fn atom(&mut self, depth: usize) -> Result<Atom> {
        Ok(match self.next().unwrap_or_default() {
            '(' => {
                let captures = !self.eat("?:") && self.looking == 0;
                self.groups += usize::from(captures);
                let number = captures.then_some(self.groups);
                let branches = self.enclosed(depth)?;
                self.closed.extend(number);
                Atom::Group(number, branches)
            }
            '.' => Atom::Character(self.other_than(Set::empty())),
            '[' => Atom::Character(self.bracket()?),
            '\\' => match self.escape()? {
                Escape::Character(character) => Atom::Character(self.character(character)),
                Escape::Class(class) => Atom::Character(class),
                Escape::Constraint(look) => Atom::Constraint(look),
                Escape::Reference(group) if self.closed.contains(&group) && self.looking == 0 => {
                    self.backtracks = true;
                    Atom::Reference(group)
                }
                Escape::Reference(_) => return Err(invalid("invalid backreference number")),
            },
            character => Atom::Character(self.character(character)),
        })
    }

    fn constraint(&mut self, depth: usize) -> Result<Option<Atom>> {
        let (start, end) =
            if self.flags.anchor_at_newline { (Look::StartLF, Look::EndLF) } else { (Look::Start, Look::End) };
        let anchors =
            [("^", start), ("$", end), ("[[:<:]]", Look::WordStartUnicode), ("[[:>:]]", Look::WordEndUnicode)];
        if let Some((_, anchor)) = anchors.into_iter().find(|(written, _)| self.eat(written)) {
            return Ok(Some(Atom::Constraint(anchor)));
        }
        let Some(open) = ["(?=", "(?!", "(?<=", "(?<!"].into_iter().find(|open| self.eat(open)) else {
            return Ok(None);
        };
        self.backtracks = true;
        self.looking += 1;
        let branches = self.enclosed(depth)?;
        self.looking -= 1;
        Ok(Some(Atom::Around(Around { behind: open.contains('<'), negated: open.contains('!'), branches })))
    }

    fn enclosed(&mut self, depth: usize) -> Result<Branches> {
        let branches = self.branches(depth + 1)?;
        if self.eat(")") { Ok(branches) } else { Err(invalid("parentheses () not balanced")) }
    }

    fn quantifier(&mut self) -> Result<Quantifier> {
        let (least, most) = match self.next() {
            Some('*') => (0, None),
            Some('+') => (1, None),
            Some('?') => (0, Some(1)),
            _ => {
                let least = self.number(10, usize::MAX).unwrap_or(0);
                let has_comma = self.eat(",");
                let most = if has_comma { self.number(10, usize::MAX) } else { Some(least) };
                if self.rest.is_empty() {
                    return Err(invalid("braces {} not balanced"));
                }
                if !self.eat("}") || !(least..=MAX_REPETITIONS).contains(&most.unwrap_or(least)) {
                    return Err(invalid("invalid repetition count(s)"));
                }
                if !has_comma {
                    self.eat("?");
                    return Ok(Quantifier { least, most, preference: None });
                }
                (least, most)
            }
        };
        let preference = if self.eat("?") { Preference::Shortest } else { Preference::Longest };
        Ok(Quantifier { least, most, preference: Some(preference) })
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Result<Escape> {
        let (bad, start) = (|| invalid("invalid escape \\ sequence"), self.rest);
        let code = match self.next().ok_or_else(bad)? {
            letter if let Some(at) = "dswDSW".find(letter) => {
                let class = self.class(["digit", "space", "word"][at % 3])?;
                return Ok(Escape::Class(if letter.is_ascii_uppercase() { complement(class) } else { class }));
            }
            letter if let Some(at) = "AZmMyY".find(letter) => {
                use Look::*;
                let looks = [Start, End, WordStartUnicode, WordEndUnicode, WordUnicode, WordUnicodeNegate];
                return Ok(Escape::Constraint(looks[at]));
            }
            letter if let Some(at) = "abBefnrtv".find(letter) => Some(b"\x07\x08\\\x1b\x0c\n\r\t\x0b"[at].into()),
            'c' => self.next().map(|letter| u32::from(letter) & 0x1f),
            'x' => self.number(16, usize::MAX),
            letter @ ('u' | 'U') => {
                let digits = if letter == 'u' { 4 } else { 8 };
                self.number(16, digits).filter(|_| start.len() - self.rest.len() == digits + 1)
            }
            first @ '0'..='9' => {
                self.rest = start;
                let group = self.number(10, usize::MAX).unwrap_or(0) as usize;
                if first != '0' && group <= self.groups.max(9) {
                    return Ok(Escape::Reference(group));
                }
                self.rest = start;
                self.number(8, 3)
            }
            other => (!other.is_ascii_alphabetic()).then_some(other.into()),
        };
        code.and_then(char::from_u32).map(Escape::Character).ok_or_else(bad)
    }

    fn bracket(&mut self) -> Result<Set> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        loop {
            crate::interrupt::point();
            let item = self.bracket_item()?;
            let is_range = !self.rest.starts_with("-]") && self.eat("-");
            let members = match (item, is_range.then(|| self.bracket_item()).transpose()?) {
                (Escape::Class(class), None) => class,
                (Escape::Character(only), None) => self.character(only),
                (Escape::Character(first), Some(Escape::Character(last))) if first <= last => {
                    if self.flags.ignore_case {
                        classes::range_with_cases(first, last, self.flags.ctype)
                    } else {
                        range(first, last)
                    }
                }
                (_, None) => return Err(invalid("invalid escape \\ sequence")),
                _ => return Err(invalid("invalid character range")),
            };
            ranges.extend_from_slice(members.ranges());
            if self.eat("]") {
                let set = Set::new(ranges);
                return Ok(if negated { self.other_than(set) } else { set });
            }
        }
    }

    fn bracket_item(&mut self) -> Result<Escape> {
        let unclosed = || invalid("brackets [] not balanced");
        if self.eat("[:") {
            let name = self.until(":]").ok_or_else(unclosed)?;
            return self.class(name).map(Escape::Class);
        }
        if let Some((_, close)) = [("[.", ".]"), ("[=", "=]")].into_iter().find(|(open, _)| self.eat(open)) {
            let element = self.until(close).ok_or_else(unclosed)?.parse();
            return element.map(Escape::Character).map_err(|_| Error::unsupported("a named collating element"));
        }
        match self.next().ok_or_else(unclosed)? {
            '\\' => self.escape(),
            character => Ok(Escape::Character(character)),
        }
    }
}
