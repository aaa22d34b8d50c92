//! Schemas and relations, as they are stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    pub schema: String,
    /// Absent for the schema itself. A function's is its name, a NUL and its parameters' types, which no relation can have.
    pub relation: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Absent where only comments and rights are kept, on what a lake holds.
    pub object: Option<Object>,
    /// Absent for what an admin has made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    pub comment: Option<String>,
    pub column_comments: BTreeMap<String, String>,
    /// Absent until the first GRANT or REVOKE.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grants: Option<Vec<Grant>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub row_security: RowSecurity,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Object {
    Schema,
    View {
        query: String,
        /// Names for its first columns, in place of the query's own.
        columns: Vec<String>,
        search_path: String,
        /// The stored definitions that the query names.
        reads: Vec<Name>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        binding: Option<Binding>,
        /// Each is `name=value`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        options: Vec<String>,
        /// Release 0.1 made it, and read a few forms in another way than PostgreSQL.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_first_grammar: bool,
    },
    Function {
        /// What follows its name in CREATE FUNCTION.
        definition: String,
        search_path: String,
    },
    ExternalTable {
        location: String,
        /// In lower case. Absent for Parquet.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        format: Option<String>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        options: BTreeMap<String, String>,
    },
    /// A Delta table of Veer's own, whose log has its columns.
    Table {
        home: Home,
        /// For a materialized view, the view that gives its rows.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        view: Option<Box<Object>>,
        #[serde(default, skip_serializing_if = "KeyNames::is_empty")]
        keys: KeyNames,
    },
}

/// The names of a table's unique keys.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct KeyNames {
    pub constraints: Vec<String>,
    pub indexes: Vec<String>,
}

impl KeyNames {
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.constraints.iter().chain(&self.indexes)
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }
}

/// Where one of Veer's own tables lies. It has no address, so that a lake can be moved.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Home {
    /// By its schema.
    pub lake: String,
    pub folder: String,
}

impl Object {
    /// Itself if it is a view, or else the view that it materializes.
    pub fn view(&self) -> Option<&Object> {
        match self {
            Object::View { .. } => Some(self),
            Object::Table { view, .. } => view.as_deref(),
            _ => None,
        }
    }

    pub fn home(&self) -> Option<&Home> {
        if let Object::Table { home, .. } = self { Some(home) } else { None }
    }
}

/// What gave a view's text its meaning when the view was made.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// Those that analysis depends on, by name.
    pub settings: BTreeMap<String, String>,
    /// What the literal `'now'` stands for, in microseconds since 1970.
    pub made: i64,
    pub inputs: Vec<Input>,
}

/// A relation that a view reads, with all the columns that it had.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Empty for `read_parquet`, whose argument is the name.
    pub schema: String,
    /// As the view's text has it.
    pub name: String,
    /// What it is called now, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed: Option<String>,
    pub columns: Vec<String>,
}

impl Input {
    pub fn current_name(&self) -> &str {
        self.renamed.as_ref().unwrap_or(&self.name)
    }
}

/// One privilege on a schema, a relation or one of its columns.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// A role, or `public`.
    pub grantee: String,
    /// Absent for an admin.
    pub grantor: Option<String>,
    /// In lower case, such as `select`.
    pub privilege: String,
    pub column: Option<String>,
    pub is_grantable: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RowSecurity {
    pub is_enabled: bool,
    pub is_forced: bool,
    pub policies: BTreeMap<String, Policy>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub is_permissive: bool,
    /// In lower case, such as `select` or `all`.
    pub command: String,
    pub roles: Vec<String>,
    pub using: Option<Condition>,
    pub with_check: Option<Condition>,
}

/// An expression over a table's row, with what gave it its meaning.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub text: String,
    pub search_path: String,
    pub binding: Binding,
}

fn is_default(security: &RowSecurity) -> bool {
    *security == RowSecurity::default()
}
