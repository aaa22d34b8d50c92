//! The table of functions.

use std::collections::BTreeMap;

use super::overload::Overload;
use super::signature::{Kind, Orders, ScaleRule};

#[derive(Default)]
pub struct Registry {
    entries: BTreeMap<&'static str, Entry>,
    /// The family that is being registered.
    family: &'static str,
}

/// A heading of the function reference, and a function that registers some of what it lists.
pub(super) type Family = (&'static str, fn(&mut Registry));

/// All overloads of one name.
pub struct Entry {
    pub name: &'static str,
    pub kind: Kind,
    pub scale_rule: ScaleRule,
    pub orders: Orders,
    /// Each family that has overloads of the name, with its description of them.
    pub descriptions: Vec<(&'static str, &'static str)>,
    pub overloads: Vec<Overload>,
}

impl Entry {
    /// Whether PostgreSQL has a function of this name, without any extension.
    pub fn is_standard(&self) -> bool {
        self.overloads.iter().any(Overload::is_standard)
    }
}

/// Adds overloads to an entry.
pub(super) struct Definition<'a> {
    entry: &'a mut Entry,
    follows_collation: bool,
}

impl Registry {
    pub(super) fn new(families: &[Family]) -> Registry {
        let mut registry = Registry::default();
        for (family, register) in families {
            registry.family = family;
            register(&mut registry);
        }
        registry
    }

    /// In the order of their names.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name)
    }

    pub(super) fn scalar(&mut self, name: &'static str, description: &'static str) -> Definition<'_> {
        self.define(name, Kind::Scalar, description)
    }

    pub(super) fn aggregate(&mut self, name: &'static str, description: &'static str) -> Definition<'_> {
        self.define(name, Kind::Aggregate, description)
    }

    pub(super) fn set_returning(&mut self, name: &'static str, description: &'static str) -> Definition<'_> {
        self.define(name, Kind::SetReturning, description)
    }

    /// Adds to a name that this family has described already.
    pub(super) fn more(&mut self, name: &'static str) -> Definition<'_> {
        let entry = self.entries.get_mut(name).unwrap_or_else(|| panic!("{name} has no description"));
        Definition { entry, follows_collation: false }
    }

    /// Several families may add overloads to one name.
    pub(super) fn define(&mut self, name: &'static str, kind: Kind, description: &'static str) -> Definition<'_> {
        let new = || Entry {
            name,
            kind,
            scale_rule: ScaleRule::Unknown,
            orders: Orders::Nothing,
            descriptions: Vec::new(),
            overloads: Vec::new(),
        };
        let entry = self.entries.entry(name).or_insert_with(new);
        assert_eq!(entry.kind, kind, "{name} is defined as two kinds of function");
        entry.descriptions.push((self.family, description));
        Definition { entry, follows_collation: false }
    }
}

impl Definition<'_> {
    pub fn overload(self, overload: impl Into<Overload>) -> Self {
        let family = self.entry.descriptions.last().map_or("", |(family, _)| family);
        self.entry.overloads.push(Overload { family, follows_collation: self.follows_collation, ..overload.into() });
        self
    }

    /// Gives defaults to the last parameters of the overload just added.
    pub fn defaults(self, defaults: &'static [&'static str]) -> Self {
        self.entry.overloads.last_mut().expect("an overload comes first").defaults = defaults;
        self
    }

    /// Says of the overloads that are added next that the collation decides what is a letter, and of which case.
    pub fn following_collation(self) -> Self {
        Definition { follows_collation: true, ..self }
    }

    pub fn scale(self, rule: ScaleRule) -> Self {
        self.entry.scale_rule = rule;
        self
    }

    pub fn orders(self, arguments: Orders) -> Self {
        self.entry.orders = arguments;
        self
    }

    /// Names the parameters of the overload just added.
    pub fn names(self, names: &'static [&'static str]) -> Self {
        self.entry.overloads.last_mut().expect("an overload comes first").names = names;
        self
    }
}
