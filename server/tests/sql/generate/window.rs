//! Window functions. A block's calls share one order, or equal rows could pair their results in several ways.

use super::types::Type;
use super::{Generator, Scope, Theme};

impl Generator {
    /// The select list, and the WINDOW clause. Rows that are equal in `identity` are equal in all.
    pub(super) fn windowed(&mut self, types: &[Type], scope: &Scope, identity: &[String]) -> (Vec<String>, String) {
        let keys = Vec::from_iter((0..self.choices.pick(&[0, 1, 1, 2])).map(|_| self.choices.pick(&scope.own).sql));
        let mut window = if keys.is_empty() { String::new() } else { format!("PARTITION BY {} ", keys.join(", ")) };
        let (key, order) = (self.choices.pick(&scope.own), self.choices.below(5));
        let is_total = order >= 3;
        if order > 0 {
            window += &format!("ORDER BY {}{}", key.sql, self.direction());
        }
        if is_total {
            window += &format!(", {}", identity.join(", "));
        }
        let mut item = |(number, &ty): (usize, &Type)| {
            if number > 0 && self.choices.chance(60) {
                return self.column(ty, scope);
            }
            let frame = if order == 0 { String::new() } else { self.frame(key.ty, is_total) };
            let sections: &[&str] =
                if is_total { &["aggregates", "ranks", "positions"] } else { &["aggregates", "ranks"] };
            self.form(sections, ty, scope, 1, &format!(" OVER (win{frame})"))
        };
        (types.iter().enumerate().map(&mut item).collect(), format!(" WINDOW win AS ({window})"))
    }

    /// Only a total order gives ROWS one meaning, and only a single key has offsets in RANGE.
    fn frame(&mut self, key: Type, is_total: bool) -> String {
        let counts = ["1", "2", "0", "30"];
        let (units, offsets) = match (self.choices.below(5), key) {
            (0, _) => return String::new(),
            (1, _) => ("GROUPS", counts),
            _ if is_total => ("ROWS", counts),
            (_, Type::Int | Type::Big) => ("RANGE", counts),
            (_, Type::Num | Type::Float) => ("RANGE", ["1", "0.25", "0", "7.5"]),
            (_, Type::Date | Type::Time | Type::Zoned | Type::Clock) => {
                ("RANGE", ["'1 day'", "'97 minutes'", "'0 seconds'", "'1 month'"])
            }
            _ => ("GROUPS", counts),
        };
        let [near, far] = [0; 2].map(|_| self.choices.pick(&offsets));
        let (before, after) = (format!("{near} PRECEDING"), format!("{far} FOLLOWING"));
        let mut frames = vec![
            format!("{before} AND CURRENT ROW"),
            format!("{before} AND {after}"),
            format!("UNBOUNDED PRECEDING AND {before}"),
            format!("CURRENT ROW AND {after}"),
            format!("{before} AND {far} PRECEDING"),
            format!("{near} FOLLOWING AND {after}"),
            "UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING".to_owned(),
        ];
        let mut exclusions = vec!["", "", "", ""];
        // These take PostgreSQL quadratic time.
        if self.theme != Theme::Large {
            frames.push("CURRENT ROW AND UNBOUNDED FOLLOWING".to_owned());
            exclusions.extend([" EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"]);
        }
        format!(" {units} BETWEEN {}{}", self.choices.pick(&frames), self.choices.pick(&exclusions))
    }
}
