//! Lawrence Philips's Double Metaphone. The crates that have it differ from PostgreSQL, as on "tier" and "Witzel".

const CODE_LENGTH: usize = 4;
/// PostgreSQL reads a name as bytes of Latin-1.
const C_CEDILLA: u8 = 0xc7;
const N_TILDE: u8 = 0xd1;

/// What some letters add to the main code and to the alternative one, and how many letters they are.
type Sound = (&'static str, &'static str, isize);

fn same(code: &'static str, letters: isize) -> Sound {
    (code, code, letters)
}

/// The main code and the alternative one.
pub fn double_metaphone(written: &str) -> [String; 2] {
    let upper = written.to_ascii_uppercase();
    let is_slavic = upper.contains(['W', 'K']) || upper.contains("CZ");
    let mut name =
        Name { letters: format!("{upper}     ").into_bytes(), last: upper.len() as isize - 1, at: 0, is_slavic };
    let mut codes = [String::new(), String::new()];
    if name.has(0, "X") {
        codes = ["S".to_owned(), "S".to_owned()];
    } else if name.has(0, "WITZ|WICZ") {
        codes = ["A".to_owned(), "F".to_owned()];
    }
    name.at = name.has(0, "GN|KN|PN|WR|PS|X").into();
    while name.at <= name.last && codes.iter().any(|code| code.len() < CODE_LENGTH) {
        let (main, alternative, letters) = name.sound();
        codes[0] += main;
        codes[1] += alternative;
        name.at += letters;
    }
    codes.iter_mut().for_each(|code| code.truncate(CODE_LENGTH));
    codes
}

struct Name {
    /// In upper case, with spaces after them.
    letters: Vec<u8>,
    last: isize,
    at: isize,
    /// Or Germanic.
    is_slavic: bool,
}

impl Name {
    /// Whether one of the `choices`, which have `|` between them, stands so far from the current letter.
    fn has(&self, offset: isize, choices: &str) -> bool {
        let rest = usize::try_from(self.at + offset).ok().and_then(|start| self.letters.get(start..));
        rest.is_some_and(|rest| choices.split('|').any(|choice| rest.starts_with(choice.as_bytes())))
    }

    fn starts_with(&self, choices: &str) -> bool {
        self.has(-self.at, choices)
    }

    fn has_vowel(&self, offset: isize) -> bool {
        self.has(offset, "A|E|I|O|U|Y")
    }

    fn is_germanic(&self) -> bool {
        self.starts_with("VAN |VON |SCH")
    }

    /// Two letters, if the next is one of these.
    fn with_next(&self, choices: &str) -> isize {
        1 + isize::from(self.has(1, choices))
    }

    fn sound(&self) -> Sound {
        let (is_first, is_last) = (self.at == 0, self.at == self.last);
        match self.letters[self.at as usize] {
            _ if is_first && self.has_vowel(0) => same("A", 1),
            b'B' => same("P", self.with_next("B")),
            C_CEDILLA => same("S", 1),
            b'C' => self.c(),
            b'D' if self.has(1, "GI|GE|GY") => same("J", 3),
            b'D' if self.has(1, "G") => same("TK", 2),
            b'D' => same("T", self.with_next("T|D")),
            b'F' => same("F", self.with_next("F")),
            b'G' => self.g(),
            b'H' if (is_first || self.has_vowel(-1)) && self.has_vowel(1) => same("H", 2),
            b'J' => self.j(),
            b'K' => same("K", self.with_next("K")),
            b'L' if self.at == self.last - 2 && self.has(-1, "ILLO|ILLA|ALLE") => ("L", "", 2),
            b'L' if self.has(-1, "ALLE") && self.has_spanish_end() => ("L", "", 2),
            b'L' => same("L", self.with_next("L")),
            b'M' if self.has(-1, "UMB") && (self.at + 1 == self.last || self.has(2, "ER")) => same("M", 2),
            b'M' => same("M", self.with_next("M")),
            b'N' => same("N", self.with_next("N")),
            N_TILDE => same("N", 1),
            b'P' if self.has(1, "H") => same("F", 2),
            b'P' => same("P", self.with_next("P|B")),
            b'Q' => same("K", self.with_next("Q")),
            b'R' if is_last && !self.is_slavic && self.has(-2, "IE") && !self.has(-4, "ME|MA") => ("", "R", 1),
            b'R' => same("R", self.with_next("R")),
            b'S' => self.s(),
            b'T' if self.has(1, "ION|IA|CH") => same("X", 3),
            b'T' if self.has(1, "H|TH") && (self.has(2, "OM|AM") || self.is_germanic()) => same("T", 2),
            b'T' if self.has(1, "H|TH") => ("0", "T", 2),
            b'T' => same("T", self.with_next("T|D")),
            b'V' => same("F", self.with_next("V")),
            b'W' => self.w(),
            b'X' if is_last && self.has(-2, "AU|OU") => same("", 1),
            b'X' => same("KS", self.with_next("C|X")),
            b'Z' if self.has(1, "H") => same("J", 2),
            b'Z' if self.has(1, "ZO|ZI|ZA") || self.is_slavic && !is_first && !self.has(-1, "T") => {
                ("S", "TS", self.with_next("Z"))
            }
            b'Z' => same("S", self.with_next("Z")),
            _ => same("", 1),
        }
    }

    fn has_spanish_end(&self) -> bool {
        self.has(self.last - self.at - 1, "AS|OS") || self.has(self.last - self.at, "A|O")
    }

    fn c(&self) -> Sound {
        let is_ach = self.at > 1 && !self.has_vowel(-2) && self.has(-1, "ACH");
        let is_double = self.has(1, "C") && !(self.at == 1 && self.starts_with("M"));
        match () {
            () if is_ach && (!self.has(2, "I|E") || self.has(-2, "BACHER|MACHER")) => same("K", 2),
            () if self.at == 0 && self.has(0, "CAESAR") => same("S", 2),
            () if self.has(1, "H") => self.ch(),
            () if self.has(1, "Z") && !self.has(-2, "WICZ") => ("S", "X", 2),
            () if self.has(1, "CIA") => same("X", 3),
            () if is_double && (!self.has(2, "I|E|H") || self.has(2, "HU")) => same("K", 2),
            () if is_double && (self.at == 1 && self.starts_with("A") || self.has(-1, "UCCEE|UCCES")) => same("KS", 3),
            () if is_double => same("X", 3),
            () if self.has(1, "IO|IE|IA") => ("S", "X", 2),
            () if self.has(1, "I|E|Y") => same("S", 2),
            () if self.has(1, " C| Q| G") => same("K", 3),
            () if self.has(1, "CE|CI") => same("K", 1),
            () => same("K", self.with_next("C|G|K|Q")),
        }
    }

    fn ch(&self) -> Sound {
        let is_first = self.at == 0;
        let is_greek = is_first && self.has(2, "ARAC|ARIS|OR|YM|EM") && !self.has(2, "ORE")
            || self.has(-2, "ORCHES|ARCHIT|ORCHID");
        let is_before_consonant = (is_first || self.has(-1, "A|O|U|E")) && self.has(2, "L|R|N|M|B|H|F|V|W| ");
        match () {
            () if !is_first && self.has(2, "AE") => ("K", "X", 2),
            () if is_greek || is_before_consonant || self.has(2, "IA|T|S") || self.is_germanic() => same("K", 2),
            () if is_first => same("X", 2),
            () if self.starts_with("MC") => same("K", 2),
            () => ("X", "K", 2),
        }
    }

    fn g(&self) -> Sound {
        let is_soft = self.has(1, "E|I|Y") || self.has(-1, "AGGI|OGGI");
        let is_like_ger =
            self.has(1, "ER|Y") && !self.starts_with("DANGER|RANGER|MANGER") && !self.has(-1, "E|I|RGY|OGY");
        match () {
            () if self.has(1, "H") => same(self.gh(), 2),
            () if self.has(1, "N") && !self.is_slavic && self.at == 1 && self.has_vowel(-1) => ("KN", "N", 2),
            () if self.has(1, "N") && !self.is_slavic && !self.has(2, "EY") => ("N", "KN", 2),
            () if self.has(1, "N") => same("KN", 2),
            () if self.has(1, "LI") && !self.is_slavic => ("KL", "L", 2),
            () if is_like_ger || self.at == 0 && self.has(1, "Y|ES|EP|EB|EL|EY|IB|IL|IN|IE|EI|ER") => ("K", "J", 2),
            () if is_soft && (self.is_germanic() || self.has(1, "ET")) => same("K", 2),
            () if self.has(1, "IER ") => same("J", 2),
            () if is_soft => ("J", "K", 2),
            () => same("K", self.with_next("G")),
        }
    }

    fn gh(&self) -> &'static str {
        match () {
            () if self.at == 0 && self.has(2, "I") => "J",
            () if !self.has_vowel(-1) => "K",
            () if self.has(-2, "B|H|D") || self.has(-3, "B|H|D") || self.has(-4, "B|H") || self.has(-1, "I") => "",
            () if self.has(-1, "U") && self.has(-3, "C|G|L|R|T") => "F",
            () => "K",
        }
    }

    fn j(&self) -> Sound {
        let letters = self.with_next("J");
        match () {
            () if self.starts_with("SAN ") || self.at == 0 && self.has(0, "JOSE ") => same("H", 1),
            () if self.has(0, "JOSE") => ("J", "H", 1),
            () if self.at == 0 => ("J", "A", letters),
            () if self.has_vowel(-1) && !self.is_slavic && self.has(1, "A|O") => ("J", "H", 1),
            () if self.at == self.last => ("J", "", 1),
            () if self.has(1, "L|T|K|S|N|M|B|Z") || self.has(-1, "S|K|L") => same("", letters),
            () => same("J", letters),
        }
    }

    fn s(&self) -> Sound {
        let is_first = self.at == 0;
        match () {
            () if self.has(-1, "ISL|YSL") => same("", 1),
            () if is_first && self.has(0, "SUGAR") => ("X", "S", 1),
            () if self.has(1, "HEIM|HOEK|HOLM|HOLZ") => same("S", 2),
            () if self.has(1, "H") => same("X", 2),
            () if self.has(1, "IO|IA") => ("S", if self.is_slavic { "S" } else { "X" }, 3),
            () if is_first && self.has(1, "M|N|L|W") || self.has(1, "Z") => ("S", "X", self.with_next("Z")),
            () if self.has(1, "CHER|CHEN") => ("X", "SK", 3),
            () if self.has(1, "CHOO|CHUY|CHED|CHEM") => same("SK", 3),
            () if self.has(1, "CH") && is_first && !self.has_vowel(3) && !self.has(3, "W") => ("X", "S", 3),
            () if self.has(1, "CH") => same("X", 3),
            () if self.has(1, "CI|CE|CY") => same("S", 3),
            () if self.has(1, "C") => same("SK", 3),
            () if self.at == self.last && self.has(-2, "AI|OI") => ("", "S", 1),
            () => same("S", self.with_next("S")),
        }
    }

    fn w(&self) -> Sound {
        let is_like_f = self.at == self.last && self.has_vowel(-1) || self.has(-1, "EWSKI|EWSKY|OWSKI|OWSKY");
        match () {
            () if self.has(1, "R") => same("R", 2),
            () if is_like_f || self.starts_with("SCH") => ("", "F", 1),
            () if self.has(1, "ICZ|ITZ") => ("TS", "FX", 4),
            () if self.at == 0 && self.has_vowel(1) => ("A", "F", 1),
            () if self.at == 0 && self.has(1, "H") => same("A", 1),
            () => same("", 1),
        }
    }
}
