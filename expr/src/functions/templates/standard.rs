//! Templates as the SQL standard has them, which the input must match to the letter.

use super::date_input::{Reading, read_exactly};
use super::date_template::{DateTemplate, Field, Item, Part};
use super::literal;
use crate::functions::adapter::Prepare;
use crate::{Result, bail};

const SEPARATORS: &str = "-./,':; ";

pub struct StandardTemplate(DateTemplate);

impl StandardTemplate {
    pub fn new(text: &str) -> Result<StandardTemplate> {
        let mut rest = text;
        while !rest.is_empty() {
            let (unquoted, quoted) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
            for item in DateTemplate::prepare(unquoted)?.0 {
                if let Item::Separator(mark) | Item::Text(mark) = item
                    && !SEPARATORS.contains(mark)
                {
                    bail!(INVALID_DATETIME_FORMAT, "invalid datetime format separator: \"{mark}\"");
                }
            }
            rest = if quoted.is_empty() { quoted } else { literal(quoted).1 };
        }
        DateTemplate::prepare(text).map(StandardTemplate)
    }

    pub fn read(&self, text: &str) -> Result<Reading> {
        read_exactly(text, &self.0)
    }

    /// The digits that `FF1` to `FF6` round the seconds to.
    pub fn precision(&self) -> Option<i32> {
        self.fields().filter(|field| field.keyword.starts_with("FF")).last().map(|field| field.width as i32)
    }

    pub fn has_time(&self) -> bool {
        self.parts().any(is_of_time)
    }

    pub fn has_date(&self) -> bool {
        use Part::*;
        self.parts()
            .any(|part| !is_of_time(part) && !matches!(part, ZoneName | ZoneHours | ZoneMinutes | Offset | Exact))
    }

    fn parts(&self) -> impl Iterator<Item = Part> {
        self.fields().map(|field| field.part)
    }

    fn fields(&self) -> impl Iterator<Item = &Field> {
        self.0.0.iter().filter_map(|item| if let Item::Field(field) = item { Some(field) } else { None })
    }
}

fn is_of_time(part: Part) -> bool {
    use Part::*;
    matches!(part, Hour12 | Hour24 | Minute | Second | Fraction | SecondOfDay | Meridiem)
}
