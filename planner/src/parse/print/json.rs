//! Prints the JSON syntax of the SQL standard.

use std::fmt::{self, Display, Formatter, from_fn};

use super::expression::operand;
use super::pieces::{clause, commas, optional, separated, when};
use crate::parse::ast::{
    JsonBehavior, JsonColumn, JsonForm, JsonFormat, JsonFunction, JsonKind, JsonOutput, JsonQuery, JsonRows, JsonTable,
    JsonVariable, JsonWrapper,
};

fn on_null(is_absent: bool) -> &'static str {
    if is_absent { " ABSENT ON NULL" } else { " NULL ON NULL" }
}

fn unique(has_unique_keys: bool) -> &'static str {
    when(has_unique_keys, " WITH UNIQUE KEYS")
}

/// What follows the path and the type.
fn query_clauses(query: &JsonQuery) -> impl Display {
    from_fn(move |f| {
        f.write_str(match query.wrapper {
            JsonWrapper::Without => when(query.function == JsonFunction::Query, " WITHOUT WRAPPER"),
            JsonWrapper::Conditional => " WITH CONDITIONAL WRAPPER",
            JsonWrapper::Unconditional => " WITH WRAPPER",
        })?;
        f.write_str(when(query.omits_quotes, " OMIT QUOTES"))?;
        if query.function != JsonFunction::Exists {
            write!(f, " {} ON EMPTY", query.on_empty)?;
        }
        write!(f, " {} ON ERROR", query.on_error)
    })
}

impl Display for JsonBehavior {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            JsonBehavior::Error => "ERROR",
            JsonBehavior::Null => "NULL",
            JsonBehavior::Truth(true) => "TRUE",
            JsonBehavior::Truth(false) => "FALSE",
            JsonBehavior::Unknown => "UNKNOWN",
            JsonBehavior::EmptyArray => "EMPTY ARRAY",
            JsonBehavior::EmptyObject => "EMPTY OBJECT",
            JsonBehavior::Default(value) => return write!(f, "DEFAULT {value}"),
        })
    }
}

impl Display for JsonFormat {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "FORMAT JSON{}", optional(" ENCODING ", self.encoding))
    }
}

impl Display for JsonOutput {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.ty, optional(" ", self.format))
    }
}

impl Display for JsonVariable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} AS {}", self.value, self.name)
    }
}

impl Display for JsonForm {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let returning = optional(" RETURNING ", self.returning.as_ref());
        write!(f, "{}(", self.kind.name())?;
        match &self.kind {
            JsonKind::Parse { text, unique_keys } => write!(f, "{}{})", operand(text), unique(*unique_keys)),
            JsonKind::Object { members, absent_on_null, unique_keys } => {
                commas(members.iter().map(|(key, value)| format!("{key} : {value}"))).fmt(f)?;
                write!(f, "{}{}{returning})", when(*absent_on_null, " ABSENT ON NULL"), unique(*unique_keys))
            }
            JsonKind::Array { items, absent_on_null } => {
                write!(f, "{}{returning})", clause("", items, on_null(*absent_on_null)))
            }
            JsonKind::ArrayOfQuery { query, format } => write!(f, "{query}{}{returning})", optional(" ", *format)),
            JsonKind::Aggregate(aggregate) => {
                write!(f, "{}{}", separated(&aggregate.args, " : "), clause(" ORDER BY ", &aggregate.order, ""))?;
                write!(f, "{}{}{returning})", on_null(aggregate.absent_on_null), unique(aggregate.unique_keys))?;
                clause(" FILTER (WHERE ", aggregate.filter.as_slice(), ")").fmt(f)?;
                optional(" OVER ", aggregate.over.as_ref()).fmt(f)
            }
            JsonKind::Serialize(document) => write!(f, "{document}{returning})"),
            JsonKind::Query { document, variables, query } => {
                write!(f, "{document}, {}{}", operand(&query.path), clause(" PASSING ", variables, ""))?;
                write!(f, "{returning}{})", query_clauses(query))
            }
        }
    }
}

impl Display for JsonTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "JSON_TABLE({}, {}{}", self.document, self.rows.path, clause(" PASSING ", &self.variables, ""))?;
        write!(f, " COLUMNS ({}){})", commas(&self.rows.columns), when(self.raises_errors, " ERROR ON ERROR"))
    }
}

impl Display for JsonColumn {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            JsonColumn::Ordinality(name) => write!(f, "{name} FOR ORDINALITY"),
            JsonColumn::Nested(JsonRows { path, columns }) => {
                write!(f, "NESTED PATH {path} COLUMNS ({})", commas(columns))
            }
            JsonColumn::Value { name, output, query } => {
                let exists = when(query.function == JsonFunction::Exists, " EXISTS");
                write!(f, "{name} {output}{exists} PATH {}{}", operand(&query.path), query_clauses(query))
            }
        }
    }
}
