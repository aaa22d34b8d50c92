//! The schemas in which a name is looked up.

use veer_expr::format::split_names;

use crate::settings::Setting;
use crate::visible::Visible;

impl Visible {
    pub(crate) fn temporary_schema(&self) -> String {
        format!("pg_temp_{}", self.process_id)
    }

    pub fn is_temporary_schema(&self, schema: &str) -> bool {
        schema.starts_with("pg_temp") && self.actual_schema(schema) == self.temporary_schema()
    }

    pub(crate) fn actual_schema(&self, schema: &str) -> String {
        if schema == "pg_temp" { self.temporary_schema() } else { schema.to_owned() }
    }

    /// Whether every user may use it.
    pub fn is_built_in(&self, schema: &str) -> bool {
        matches!(schema, "pg_catalog" | "information_schema" | "veer") || self.is_temporary_schema(schema)
    }

    /// The schemas that `search_path` names, whether or not they exist.
    pub fn named_path(&self) -> Vec<String> {
        let setting = self.view.as_ref().map_or(self.settings.get(Setting::SearchPath), |view| &view.search_path);
        let names = split_names(setting, ',').unwrap_or_default().into_iter();
        // The schema `veer` is not the own schema of a user of that name.
        let names = names.filter(|name| name != "$user" || &*self.env.user != "veer");
        names.map(|name| if name == "$user" { self.env.user.to_string() } else { self.actual_schema(&name) }).collect()
    }

    /// The setting for a definition to keep. Another user may read that, so `$user` is spelled out, and another session has
    /// another temporary schema.
    pub(crate) fn lasting_path(&self) -> String {
        let path = self.named_path().into_iter().map(|schema| match self.is_temporary_schema(&schema) {
            true => "pg_temp".to_owned(),
            false => format!("\"{}\"", schema.replace('"', "\"\"")),
        });
        path.collect::<Vec<_>>().join(", ")
    }

    /// Where a name without a schema is looked up.
    pub fn path(&self) -> Vec<String> {
        let named = self.named_path();
        let implicit = [self.temporary_schema(), "pg_catalog".to_owned()];
        [implicit.into_iter().filter(|schema| !named.contains(schema)).collect(), named].concat()
    }

    /// Where a name with or without a schema is looked up.
    pub fn searched(&self, schema: Option<&str>) -> Vec<String> {
        schema.map_or_else(|| self.path(), |schema| vec![schema.to_owned()])
    }
}
