//! The table of functions, and what it says of each overload.

use std::collections::BTreeMap;
use std::fmt;

use super::bind::{Call, Scalar};
use crate::aggregate::AggregateFunction;
use crate::{Result, SetFunction, SqlType};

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
    /// Each family that has overloads of the name, with its description of them.
    pub descriptions: Vec<(&'static str, &'static str)>,
    pub overloads: Vec<Overload>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    /// A scalar function that the planner calls, and SQL cannot.
    Internal,
    Aggregate,
    /// An aggregate that is written with WITHIN GROUP.
    OrderedSet,
    SetReturning,
}

/// The type of a parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Param {
    /// With any modifiers: `numeric` takes decimals as they are.
    Exact(SqlType),
    /// Any type, whatever the other arguments are.
    Any,
    /// Like `Any`, but a quoted literal or NULL is not made text: for a rewrite that types it itself.
    Uncast,
    /// Any type but an array, whatever the other arguments are.
    NonArray,
    /// One type in all of a call's `Element`s and `Array`s, to which each is cast.
    Element,
    Array,
}

pub struct Overload {
    pub params: Vec<Param>,
    /// The last parameter repeats, once or more.
    pub variadic: bool,
    pub result: Param,
    /// The names by which arguments may be given, if there are any.
    pub names: &'static [&'static str],
    /// The last parameters may be left out, and then stand for these quoted literals.
    pub defaults: &'static [&'static str],
    pub(super) family: &'static str,
    pub(super) binder: Binder,
}

pub(super) type Bind<T> = Box<dyn Fn(&Call) -> Result<T> + Send + Sync>;

pub(super) enum Binder {
    Scalar(Scalar),
    Aggregate(Bind<AggregateFunction>),
    Set(Bind<SetFunction>),
}

/// Adds overloads to an entry.
pub(super) struct Definition<'a>(&'a mut Entry);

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
        Definition(self.entries.get_mut(name).unwrap_or_else(|| panic!("{name} has no description")))
    }

    /// Several families may add overloads to one name.
    pub(super) fn define(&mut self, name: &'static str, kind: Kind, description: &'static str) -> Definition<'_> {
        let new = || Entry { name, kind, descriptions: Vec::new(), overloads: Vec::new() };
        let entry = self.entries.entry(name).or_insert_with(new);
        assert_eq!(entry.kind, kind, "{name} is defined as two kinds of function");
        entry.descriptions.push((self.family, description));
        Definition(entry)
    }
}

impl Definition<'_> {
    pub fn overload(self, overload: impl Into<Overload>) -> Self {
        let family = self.0.descriptions.last().map_or("", |(family, _)| family);
        self.0.overloads.push(Overload { family, ..overload.into() });
        self
    }

    /// Gives defaults to the last parameters of the overload just added.
    pub fn defaults(self, defaults: &'static [&'static str]) -> Self {
        self.0.overloads.last_mut().expect("an overload comes first").defaults = defaults;
        self
    }

    /// Names the parameters of the overload just added.
    pub fn names(self, names: &'static [&'static str]) -> Self {
        self.0.overloads.last_mut().expect("an overload comes first").names = names;
        self
    }
}

impl Overload {
    pub(super) fn new(params: Vec<Param>, result: Param, binder: Binder) -> Overload {
        Overload { params, variadic: false, result, names: &[], defaults: &[], family: "", binder }
    }

    pub fn family(&self) -> &'static str {
        self.family
    }

    /// Binds in another way those calls of an aggregate for which `special` answers.
    pub(super) fn special(
        self,
        special: impl Fn(&Call) -> Option<AggregateFunction> + Send + Sync + 'static,
    ) -> Overload {
        let Binder::Aggregate(general) = self.binder else { panic!("the overload is not an aggregate") };
        Overload {
            binder: Binder::Aggregate(Box::new(move |call| special(call).map_or_else(|| general(call), Ok))),
            ..self
        }
    }

    /// Declares the parameters, where the Rust signature doesn't tell them.
    pub(super) fn takes<P: Into<Param>>(self, params: impl IntoIterator<Item = P>) -> Overload {
        Overload { params: params.into_iter().map(Into::into).collect(), ..self }
    }

    /// Declares the result, where the Rust signature doesn't tell it.
    pub(super) fn returns(self, result: impl Into<Param>) -> Overload {
        Overload { result: result.into(), ..self }
    }
}

impl From<SqlType> for Param {
    fn from(ty: SqlType) -> Param {
        Param::Exact(ty)
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Param::Exact(ty) => return ty.fmt(f),
            Param::Any | Param::Uncast => "any",
            Param::NonArray => "anynonarray",
            Param::Element => "anyelement",
            Param::Array => "anyarray",
        })
    }
}
