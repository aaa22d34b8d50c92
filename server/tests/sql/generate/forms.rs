//! Expressions from the templates in `sql-tests/generated/forms.txt`, whose header has the syntax.

use std::sync::LazyLock;

use super::types::Type;
use super::{Generator, Scope, Theme};

struct Form {
    section: &'static str,
    /// Absent where it suits any type.
    ty: Option<Type>,
    can_fail: bool,
    template: &'static str,
}

static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    let (mut forms, mut section) = (Vec::new(), "");
    for line in super::lines_of("forms.txt") {
        let Some((head, template)) = line.split_once(' ') else {
            section = line.trim_matches(['[', ']']);
            continue;
        };
        let name = head.trim_end_matches('!');
        let ty = (name != "any").then(|| Type::named(name).unwrap_or_else(|| panic!("no such type in: {line}")));
        forms.push(Form { section, ty, can_fail: head.ends_with('!'), template });
    }
    forms
});

impl Generator {
    /// One of the forms in `sections`, with arguments of at most `depth`. `over` is a window function's clause.
    pub(super) fn form(&mut self, sections: &[&str], ty: Type, scope: &Scope, depth: usize, over: &str) -> String {
        let suits = |form: &&Form| {
            let has_type = form.ty.map_or(!matches!(ty, Type::Span | Type::Json), |own| own == ty);
            has_type && sections.contains(&form.section) && (!form.can_fail || self.theme == Theme::Fallible)
        };
        let mut forms: Vec<&Form> = FORMS.iter().filter(suits).collect();
        // Half of the time, only those whose arguments the tables can supply.
        if self.choices.chance(50) {
            let is_supplied = |name: &str| Type::named(name).is_none_or(|ty| self.palette.contains(&ty));
            let supplied = |form: &&Form| form.template.split(['{', '}']).skip(1).step_by(2).all(is_supplied);
            forms = Some(Vec::from_iter(forms.iter().copied().filter(supplied)))
                .filter(|rest| !rest.is_empty())
                .unwrap_or(forms);
        }
        let (form, other) = (self.choices.pick(&forms), self.any_type());
        let (mut sql, mut last) = (String::new(), String::new());
        for (number, piece) in form.template.split(['{', '}']).enumerate() {
            sql += &match piece {
                text if number % 2 == 0 => text.to_owned(),
                choices if choices.contains(';') => self.choices.pick(&Vec::from_iter(choices.split(';'))).to_owned(),
                "filter" if self.choices.chance(15) => format!(" FILTER (WHERE {}){over}", self.condition(scope, 0)),
                "filter" | "over" => over.to_owned(),
                "same" => last.clone(),
                "condition" => self.condition(scope, depth),
                name => {
                    let wanted = match name.trim_start_matches('=') {
                        "own" => ty,
                        "other" => other,
                        name => Type::named(name).unwrap_or_else(|| panic!("no such type in: {}", form.template)),
                    };
                    last = if name.starts_with('=') { self.constant(wanted) } else { self.value(wanted, scope, depth) };
                    last.clone()
                }
            };
        }
        format!("({sql})")
    }
}
