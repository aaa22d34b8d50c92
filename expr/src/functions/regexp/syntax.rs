//! Translates PostgreSQL's regular expressions.

use crate::functions::adapter::Prepare;
use crate::{Error, Result, bail, error};

const MAX_REPETITIONS: u32 = 255;
const WORD: &str = r"\p{Alphabetic}\p{Nd}_";

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub global: bool,
    pub ignore_case: bool,
    /// `.` and `[^…]` don't match a newline.
    stop_at_newline: bool,
    /// `^` and `$` match at a newline.
    anchor_at_newline: bool,
    expanded: bool,
    literal: bool,
}

impl Flags {
    pub const VARIANTS: usize = 32;

    /// Tells apart the flags that compile differently.
    pub fn variant(self) -> usize {
        let bits = [self.ignore_case, self.stop_at_newline, self.anchor_at_newline, self.expanded, self.literal];
        bits.iter().fold(0, |variant, &bit| variant * 2 + usize::from(bit))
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

impl Prepare for Flags {
    fn prepare(letters: &str) -> Result<Flags> {
        let mut flags = Flags::default();
        letters.chars().try_for_each(|letter| flags.set(letter)).map(|()| flags)
    }
}

/// A pattern in the syntax of the `regex` crates.
#[derive(Default)]
pub struct Translation {
    pub text: String,
    pub groups: usize,
    /// Whether it has back-references or look-around.
    pub backtracks: bool,
    /// Whether the whole match is as short as it can be, and not as long.
    pub shortest: bool,
    /// The quantifiers, with two for each alternation. Up to one, the first match found is also the best.
    pub choices: usize,
}

pub fn invalid(problem: impl std::fmt::Display) -> Error {
    error!(INVALID_REGULAR_EXPRESSION, "invalid regular expression: {problem}")
}

pub fn translate(pattern: &str, flags: Flags) -> Result<Translation> {
    let mut reader = Reader { rest: pattern, flags, closed: Vec::new(), looking: 0, out: Translation::default() };
    if !flags.literal {
        reader.prefix()?;
    }
    reader.out.text += if reader.flags.ignore_case { "(?i)" } else { "" };
    if reader.flags.literal {
        reader.rest.chars().for_each(|character| reader.literal(character));
        return Ok(reader.out);
    }
    reader.out.shortest = reader.branches(0)? == Some(Preference::Shortest);
    if reader.rest.is_empty() { Ok(reader.out) } else { Err(invalid("parentheses () not balanced")) }
}

#[derive(Clone, Copy, PartialEq)]
enum Preference {
    Longest,
    Shortest,
}

enum Escape {
    Character(char),
    /// What stands between the brackets of a class.
    Class(&'static str),
    Constraint(&'static str),
    Reference(usize),
}

struct Reader<'a> {
    rest: &'a str,
    flags: Flags,
    closed: Vec<usize>,
    /// The depth of look-around, within which parentheses don't capture.
    looking: usize,
    out: Translation,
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

    fn literal(&mut self, character: char) {
        self.out.text += &regex_syntax::escape(character.encode_utf8(&mut [0; 4]));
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

    /// A branch has the preference of its first piece that has one. Several branches prefer the longest.
    fn branches(&mut self, depth: usize) -> Result<Option<Preference>> {
        if depth > 50 {
            return Err(invalid("regular expression is too complex"));
        }
        let (mut preference, start) = (None, self.out.text.len());
        loop {
            self.skip_comments();
            if self.rest.is_empty() || self.rest.starts_with(')') {
                self.longest_words_first(start);
                return Ok(preference);
            } else if self.eat("|") {
                self.out.text.push('|');
                self.out.choices += 2;
                preference = Some(Preference::Longest);
            } else {
                preference = preference.or(self.piece(depth)?);
            }
        }
    }

    /// Where a match can be divided in several ways, an earlier group takes the longest alternative that it can.
    fn longest_words_first(&mut self, start: usize) {
        if !self.out.text[start..].contains(['(', '[', '{', '*', '+', '?', '.', '\\']) {
            let mut words: Vec<_> = self.out.text[start..].split('|').collect();
            words.sort_by_key(|word| std::cmp::Reverse(word.chars().count()));
            self.out.text.replace_range(start.., &words.join("|"));
        }
    }

    fn at_quantifier(&self) -> bool {
        matches!(self.rest.as_bytes(), [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..])
    }

    fn piece(&mut self, depth: usize) -> Result<Option<Preference>> {
        if self.at_quantifier() {
            return Err(invalid("quantifier operand invalid"));
        }
        if self.constraint(depth)? {
            return Ok(None);
        }
        let mut inner = None;
        match self.next().unwrap_or_default() {
            '(' => {
                let captures = !self.eat("?:") && self.looking == 0;
                self.out.groups += usize::from(captures);
                let number = self.out.groups;
                inner = self.group(if captures { "(" } else { "(?:" }, depth)?;
                self.closed.extend(captures.then_some(number));
            }
            '.' => self.out.text += if self.flags.stop_at_newline { "." } else { "(?s:.)" },
            '[' => self.bracket()?,
            '\\' => match self.escape()? {
                Escape::Character(character) => self.literal(character),
                Escape::Class(class) => self.out.text += &format!("[{class}]"),
                Escape::Constraint(constraint) => {
                    self.out.text += constraint;
                    return Ok(None);
                }
                Escape::Reference(group) if self.closed.contains(&group) && self.looking == 0 => {
                    self.out.backtracks = true;
                    self.out.text += &format!("\\k<{group}>");
                }
                Escape::Reference(_) => return Err(invalid("invalid backreference number")),
            },
            character => self.literal(character),
        }
        self.skip_comments();
        Ok(if self.at_quantifier() { self.quantifier()?.or(inner) } else { inner })
    }

    fn constraint(&mut self, depth: usize) -> Result<bool> {
        let (start, end) = if self.flags.anchor_at_newline { ("(?m:^)", "(?m:$)") } else { (r"\A", r"\z") };
        let anchors = [("^", start), ("$", end), ("[[:<:]]", r"\<"), ("[[:>:]]", r"\>")];
        if let Some((_, anchor)) = anchors.into_iter().find(|(written, _)| self.eat(written)) {
            self.out.text += anchor;
            return Ok(true);
        }
        let Some(open) = ["(?=", "(?!", "(?<=", "(?<!"].into_iter().find(|open| self.eat(open)) else {
            return Ok(false);
        };
        self.out.backtracks = true;
        self.looking += 1;
        self.group(open, depth)?;
        self.looking -= 1;
        Ok(true)
    }

    fn group(&mut self, open: &str, depth: usize) -> Result<Option<Preference>> {
        self.out.text += open;
        let preference = self.branches(depth + 1)?;
        self.out.text.push(')');
        if self.eat(")") { Ok(preference) } else { Err(invalid("parentheses () not balanced")) }
    }

    fn quantifier(&mut self) -> Result<Option<Preference>> {
        let mark = self.next().unwrap_or_default();
        if mark == '{' {
            let least = self.number(10, usize::MAX).unwrap_or(0);
            let most = self.eat(",").then(|| self.number(10, usize::MAX));
            if self.rest.is_empty() {
                return Err(invalid("braces {} not balanced"));
            }
            if !self.eat("}") || !(least..=MAX_REPETITIONS).contains(&most.flatten().unwrap_or(least)) {
                return Err(invalid("invalid repetition count(s)"));
            }
            self.out.text += &match most {
                None => format!("{{{least}}}"),
                Some(None) => format!("{{{least},}}"),
                Some(Some(most)) => format!("{{{least},{most}}}"),
            };
            if most.is_none() {
                self.eat("?");
                return Ok(None);
            }
        } else {
            self.out.text.push(mark);
        }
        let lazy = self.eat("?");
        self.out.text += if lazy { "?" } else { "" };
        self.out.choices += 1;
        Ok(Some(if lazy { Preference::Shortest } else { Preference::Longest }))
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Result<Escape> {
        let (bad, start) = (|| invalid("invalid escape \\ sequence"), self.rest);
        let code = match self.next().ok_or_else(bad)? {
            'd' => return Ok(Escape::Class("0-9")),
            'D' => return Ok(Escape::Class("^0-9")),
            's' => return Ok(Escape::Class(r"\s")),
            'S' => return Ok(Escape::Class(r"\S")),
            'w' => return Ok(Escape::Class(WORD)),
            'W' => return Ok(Escape::Class(r"^\p{Alphabetic}\p{Nd}_")),
            letter if let Some(at) = "AZmMyY".find(letter) => {
                return Ok(Escape::Constraint([r"\A", r"\z", r"\<", r"\>", r"\b", r"\B"][at]));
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
                if first != '0' && group <= self.out.groups.max(9) {
                    return Ok(Escape::Reference(group));
                }
                self.rest = start;
                self.number(8, 3)
            }
            other => (!other.is_ascii_alphabetic()).then_some(other.into()),
        };
        code.and_then(char::from_u32).map(Escape::Character).ok_or_else(bad)
    }

    fn bracket(&mut self) -> Result<()> {
        let negated = self.eat("^");
        self.out.text += match (negated, self.flags.stop_at_newline) {
            (false, _) => "[",
            (true, false) => "[^",
            (true, true) => r"[^\n",
        };
        loop {
            let item = self.bracket_item()?;
            let is_range = !self.rest.starts_with("-]") && self.eat("-");
            match (item, is_range.then(|| self.bracket_item()).transpose()?) {
                (Escape::Class(class), None) => self.out.text += &format!("[{class}]"),
                (Escape::Character(only), None) => self.literal(only),
                (Escape::Character(first), Some(Escape::Character(last))) if first <= last => {
                    self.literal(first);
                    self.out.text.push('-');
                    self.literal(last);
                }
                (_, None) => return Err(invalid("invalid escape \\ sequence")),
                _ => return Err(invalid("invalid character range")),
            }
            if self.eat("]") {
                self.out.text.push(']');
                return Ok(());
            }
        }
    }

    fn bracket_item(&mut self) -> Result<Escape> {
        let unclosed = || invalid("brackets [] not balanced");
        if self.eat("[:") {
            return Ok(Escape::Class(match self.until(":]").ok_or_else(unclosed)? {
                "alnum" => r"\p{Alphabetic}\p{Nd}",
                "alpha" => r"\p{Alphabetic}",
                "ascii" => r"\x00-\x7f",
                "blank" => r"\t\x20",
                "cntrl" => r"\p{Cc}",
                "digit" => "0-9",
                "graph" => r"^\s\p{Cc}",
                "lower" => r"\p{Lowercase}",
                "print" => r"^\p{Cc}",
                "punct" => r"\p{P}\p{S}",
                "space" => r"\s",
                "upper" => r"\p{Uppercase}",
                "word" => WORD,
                "xdigit" => "0-9a-fA-F",
                _ => return Err(invalid("invalid character class")),
            }));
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
