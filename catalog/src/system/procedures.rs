//! `pg_proc`: the functions of the registry, and those that `pg_type` names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use veer_expr::functions::{Kind, Param, registry};
use veer_expr::interrupt::uninterrupted;
use veer_expr::{Array, Dimension, Value};

use super::facts::{TYPE_FUNCTIONS, TYPES, type_name, type_named};
use super::rows::Row;
use crate::oids::{self, CATALOG_SCHEMA, OWNER};
use crate::row;

const INTERNAL_LANGUAGE: u32 = 12;

pub struct Procedure {
    pub name: &'static str,
    pub kind: Kind,
    pub parameters: Vec<u32>,
    pub result: u32,
    pub description: Option<&'static str>,
    names: &'static [&'static str],
    defaults: &'static [&'static str],
    variadic: bool,
}

pub static PROCEDURES: LazyLock<BTreeMap<u32, Procedure>> = LazyLock::new(|| uninterrupted(all_procedures));

fn all_procedures() -> BTreeMap<u32, Procedure> {
    let is_function = |name: &str| name.starts_with(char::is_alphabetic);
    let entries = registry().entries().filter(|entry| entry.kind != Kind::Internal && is_function(entry.name));
    let callable = entries.flat_map(|entry| {
        entry.overloads.iter().map(move |overload| Procedure {
            name: entry.name,
            kind: entry.kind,
            parameters: overload.params.iter().map(type_oid).collect(),
            result: type_oid(&overload.result),
            description: entry.descriptions.iter().find(|(family, _)| *family == overload.family()).map(|it| it.1),
            names: overload.names,
            defaults: overload.defaults,
            variadic: overload.variadic,
        })
    });
    let mut all: BTreeMap<_, _> =
        callable.map(|each| (oids::of("function", each.name, &format!("{:?}", each.parameters)), each)).collect();
    // Drivers choose how to decode a type by the names of these.
    let internal = type_named("internal").unwrap_or(0);
    for name in TYPES.values().flat_map(|ty| TYPE_FUNCTIONS.map(|column| ty.get(column))).filter(|&name| name != "-") {
        let (kind, parameters, result) = (Kind::Internal, vec![internal], internal);
        let support =
            Procedure { name, kind, parameters, result, description: None, names: &[], defaults: &[], variadic: false };
        all.insert(support_oid(name), support);
    }
    all
}

pub fn type_oid(param: &Param) -> u32 {
    match param {
        Param::Exact(ty) => ty.oid(),
        polymorphic => type_named(&polymorphic.to_string()).unwrap_or(0),
    }
}

pub fn support_oid(name: &str) -> u32 {
    if name == "-" { 0 } else { oids::of("function", name, "") }
}

pub fn oid_vector(oids: &[u32]) -> Value {
    let mut vector = Array::list(oids.iter().map(|&oid| Value::int(oid)).collect());
    vector.dimensions = vec![Dimension { length: oids.len(), lower_bound: 0 }];
    vector.dimensions.retain(|dimension| dimension.length > 0);
    vector.into()
}

impl Procedure {
    pub fn parameter_types(&self) -> impl Iterator<Item = String> {
        self.parameters.iter().filter_map(|&oid| type_name(oid, None))
    }

    pub fn arguments(&self, with_defaults: bool) -> String {
        let first_default = self.parameters.len() - self.defaults.len();
        let arguments = self.parameter_types().enumerate().map(|(position, ty)| {
            let mode = if self.variadic && position + 1 == self.parameters.len() { "VARIADIC " } else { "" };
            let name = self.names.get(position).map_or(String::new(), |name| format!("{name} "));
            let default = position.checked_sub(first_default).filter(|_| with_defaults);
            let default = default.map_or(String::new(), |at| format!(" DEFAULT '{}'", self.defaults[at]));
            format!("{mode}{name}{ty}{default}")
        });
        arguments.collect::<Vec<_>>().join(", ")
    }

    pub fn row(&self, oid: u32) -> Row {
        row! {
            oid: oid, proname: self.name, pronamespace: CATALOG_SCHEMA, proowner: OWNER, prolang: INTERNAL_LANGUAGE,
            procost: 1f32, provariadic: self.parameters.last().copied().filter(|_| self.variadic).unwrap_or(0),
            prokind: if matches!(self.kind, Kind::Aggregate | Kind::OrderedSet) { "a" } else { "f" },
            // The weakest promise, since a function's properties depend on its arguments.
            proretset: self.kind == Kind::SetReturning, provolatile: "v", proparallel: "s",
            pronargs: self.parameters.len(), pronargdefaults: self.defaults.len(), prorettype: self.result,
            proargtypes: oid_vector(&self.parameters), proargnames: (!self.names.is_empty()).then(|| self.names.to_vec()),
            prosrc: self.name,
        }
    }
}
