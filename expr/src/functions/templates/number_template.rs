//! The templates of numbers. The locale's symbols are those of `C`.

use super::{eat_keyword, literal};
use crate::functions::adapter::Prepare;
use crate::{Result, bail};

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Digit,
    Point,
    Comma,
    Currency,
    /// `MI`, `PL` and `SG` stand where they are written.
    Minus,
    Plus,
    Sign,
    /// Whether it is in lower case, as for `Roman`.
    Ordinal(bool),
    Roman(bool),
    Text(char),
}

/// How the sign is shown next to the digits.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Anchored {
    #[default]
    MinusOrSpace,
    Before,
    After,
    Brackets,
    Nowhere,
}

#[derive(Clone, Default)]
pub struct NumberTemplate {
    pub marks: Vec<Mark>,
    /// The digits before the point, with those after `V`.
    pub whole: usize,
    pub fraction: usize,
    /// The digits after `V`.
    pub shift: usize,
    /// The first and the last digit that is written `0`.
    pub zeros: Option<(usize, usize)>,
    pub sign: Anchored,
    /// `FM`: without padding.
    pub tight: bool,
    /// `EEEE`.
    pub scientific: bool,
}

const KEYWORDS: [&str; 19] =
    ["9", "0", ".", "D", ",", "G", "L", "MI", "PL", "SG", "S", "PR", "TH", "RN", "V", "FM", "EEEE", "B", "C"];

impl NumberTemplate {
    pub fn has(&self, mark: Mark) -> bool {
        self.marks.contains(&mark)
    }

    pub fn is_roman(&self) -> bool {
        self.has(Mark::Roman(false)) || self.has(Mark::Roman(true))
    }
}

impl Prepare for NumberTemplate {
    fn prepare(mut rest: &str) -> Result<NumberTemplate> {
        let (mut template, mut seen, mut digits_before_sign) = (NumberTemplate::default(), Vec::<&str>::new(), 0);
        while !rest.is_empty() {
            let Some((keyword, lower)) = KEYWORDS.iter().find_map(|it| Some((*it, eat_keyword(&mut rest, it)?))) else {
                let text;
                (text, rest) = literal(rest);
                template.marks.extend(text.chars().map(Mark::Text));
                continue;
            };
            if let Some(earlier) = seen.iter().find(|earlier| clashes(earlier, keyword)) {
                bail!(SYNTAX_ERROR, "cannot use \"{keyword}\" after \"{earlier}\" in a template");
            }
            let digits = template.whole + template.fraction;
            match keyword {
                "9" | "0" => {
                    if keyword == "0" {
                        template.zeros = Some((template.zeros.map_or(digits, |(first, _)| first), digits));
                    }
                    template.shift += usize::from(seen.contains(&"V"));
                    let after_point = seen.contains(&".") || seen.contains(&"D");
                    *(if after_point { &mut template.fraction } else { &mut template.whole }) += 1;
                }
                "S" if template.has(Mark::Point) => template.sign = Anchored::After,
                "S" => (template.sign, digits_before_sign) = (Anchored::Before, digits),
                "PR" => template.sign = Anchored::Brackets,
                "MI" | "SG" => template.sign = Anchored::Nowhere,
                "FM" => template.tight = true,
                "EEEE" => template.scientific = true,
                _ => {}
            }
            template.marks.extend(match keyword {
                "9" | "0" => Some(Mark::Digit),
                "." | "D" => Some(Mark::Point),
                "," | "G" => Some(Mark::Comma),
                "L" => Some(Mark::Currency),
                "MI" => Some(Mark::Minus),
                "PL" => Some(Mark::Plus),
                "SG" => Some(Mark::Sign),
                "TH" => Some(Mark::Ordinal(lower)),
                "RN" => Some(Mark::Roman(lower)),
                _ => None,
            });
            if !seen.contains(&keyword) {
                seen.push(keyword);
            }
        }
        if template.sign == Anchored::Before && digits_before_sign == template.whole {
            template.sign = Anchored::After;
        }
        Ok(template)
    }
}

fn clashes(earlier: &str, later: &str) -> bool {
    let either_way = |a: &str, b: &str| match a {
        "." | "D" => matches!(b, "." | "D" | "V"),
        "S" => matches!(b, "S" | "MI" | "PL" | "SG" | "PR"),
        "RN" => !matches!(b, "FM" | "9" | "," | "G" | "L" | "TH"),
        _ => false,
    };
    either_way(earlier, later)
        || either_way(later, earlier)
        || earlier == "EEEE"
        || earlier == "PR" && matches!(later, "9" | "0")
        || later == "PR" && matches!(earlier, "MI" | "PL" | "SG")
        || later == "EEEE" && !matches!(earlier, "9" | "0" | "." | "D" | "," | "G" | "L")
}
