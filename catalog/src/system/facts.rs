//! PostgreSQL 18's system relations, types and keywords, from the files that `facts.py` writes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use veer_expr::interrupt::uninterrupted;
use veer_expr::keywords::{Category, KEYWORDS};
use veer_expr::{Array, Field, Rounding, SqlType, Value};

pub struct SystemRelation {
    pub oid: u32,
    pub is_view: bool,
    pub schema: &'static str,
    pub name: &'static str,
    columns: &'static str,
}

/// In PostgreSQL an extension makes it, with further columns for what Veer doesn't have or count.
const STATEMENT_TOTALS: &str = "16000 v pg_catalog pg_stat_statements userid:26 dbid:26 toplevel:16 queryid:20 query:25 \
    calls:20 total_exec_time:701 min_exec_time:701 max_exec_time:701 mean_exec_time:701 stddev_exec_time:701 rows:20 \
    stats_since:1184";

pub static RELATIONS: LazyLock<Vec<SystemRelation>> = LazyLock::new(|| uninterrupted(all_relations));

fn all_relations() -> Vec<SystemRelation> {
    let relation = |line: &'static str| {
        let [oid, kind, schema, name, columns] = line.splitn(5, ' ').collect::<Vec<_>>()[..] else { return None };
        Some(SystemRelation { oid: oid.parse().ok()?, is_view: kind == "v", schema, name, columns })
    };
    include_str!("relations.txt").lines().chain([STATEMENT_TOTALS]).filter_map(relation).collect()
}

impl SystemRelation {
    pub fn named(schema: &str, name: &str) -> Option<&'static SystemRelation> {
        RELATIONS.iter().find(|relation| relation.name == name && relation.schema == schema)
    }

    /// A type that Veer lacks gives way to the nearest that it has.
    pub fn fields(&self) -> Vec<Field> {
        const INT2_VECTOR: u32 = 22;
        let field = |column: &str| {
            let (name, oid) = column.split_once(':')?;
            let oid = oid.parse().ok()?;
            let substitute = || TYPES.get(&oid).and_then(|ty| SqlType::substitute(ty.get("typname")));
            // Tools split the text of an `int2vector` at spaces.
            let vector = SqlType::substitute("oidvector").filter(|_| oid == INT2_VECTOR);
            let ty = vector.or(SqlType::from_oid(oid)).or_else(substitute).unwrap_or(SqlType::Text);
            Some(Field { name: name.to_owned(), ty })
        };
        self.columns.split(' ').filter_map(field).collect()
    }
}

/// The columns of a row of `pg_type`, as text.
pub struct Type(pub Vec<(&'static str, &'static str)>);

pub static TYPES: LazyLock<BTreeMap<u32, Type>> = LazyLock::new(|| uninterrupted(all_types));

fn all_types() -> BTreeMap<u32, Type> {
    let mut lines = include_str!("types.txt").lines();
    let header = lines.next().unwrap_or_default();
    let types = lines.map(|line| Type(header.split(' ').zip(line.split(' ')).collect()));
    types.filter_map(|ty| Some((ty.get("oid").parse().ok()?, ty))).collect()
}

/// The columns of `pg_type` that name a function.
pub const TYPE_FUNCTIONS: [&str; 7] =
    ["typinput", "typoutput", "typreceive", "typsend", "typmodin", "typmodout", "typsubscript"];

impl Type {
    pub fn get(&self, column: &str) -> &'static str {
        self.0.iter().find(|(name, _)| *name == column).map_or("", |(_, value)| value)
    }

    pub fn number(&self, column: &str) -> i64 {
        self.get(column).parse().unwrap_or(0)
    }
}

pub fn type_named(name: &str) -> Option<u32> {
    TYPES.iter().find(|(_, ty)| ty.get("typname") == name).map(|(oid, _)| *oid)
}

/// As `format_type` gives it.
pub fn type_name(oid: u32, modifier: Option<i32>) -> Option<String> {
    let listed = TYPES.get(&oid)?;
    if listed.get("typname").starts_with('_') {
        return Some(type_name(listed.number("typelem") as u32, modifier)? + "[]");
    }
    let name = match (SqlType::from_oid(oid), listed.get("typname")) {
        (Some(SqlType::Bpchar(_)), _) if modifier == Some(-1) => "bpchar".to_owned(),
        (Some(SqlType::Bit(_)), _) if modifier == Some(-1) => "\"bit\"".to_owned(),
        (Some(ty), _) if let Some(rounding) = modifier.and_then(|it| Rounding::from_modifier(&ty, it)) => {
            rounding.type_name(&ty)
        }
        (Some(ty), _) if ty.element().is_none() => ty.to_string(),
        (_, "any") => "\"any\"".to_owned(),
        (_, name) => name.to_owned(),
    };
    Some(match (listed.get("typname"), modifier) {
        ("varchar" | "bpchar", Some(length @ 4..)) => format!("{name}({})", length - 4),
        ("bit" | "varbit", Some(length @ 0..)) => format!("{name}({length})"),
        _ => name,
    })
}

/// The rows of `pg_get_keywords`.
pub fn keywords() -> Value {
    let mut rows = Vec::new();
    for keyword in KEYWORDS.iter() {
        let (code, description) = match keyword.category {
            Category::Unreserved => ("U", "unreserved"),
            Category::ColumnName => ("C", "unreserved (cannot be function or type name)"),
            Category::TypeOrFunctionName => ("T", "reserved (can be function or type name)"),
            Category::Reserved => ("R", "reserved"),
        };
        let label = if keyword.is_bare_label { "can be bare label" } else { "requires AS" };
        let [word, code, description, label] = [keyword.word, code, description, label].map(Value::text);
        rows.push(Value::Record([word, code, Value::Bool(keyword.is_bare_label), description, label].into()));
    }
    Array::list(rows).into()
}
