//! Users' functions, as `pg_proc` and the catalog functions show them.

use veer_expr::functions::quote_identifier;
use veer_expr::{Field, Result, SqlType};
use veer_planner::FunctionTypes;
use veer_storage::definitions::function_of;

use super::procedures::oid_vector;
use super::rows::Row;
use crate::functions::Kept;
use crate::oids::OWNER;
use crate::row;
use crate::visible::Visible;

pub const SQL_LANGUAGE: u32 = 14;
const RECORD: u32 = 2249;

fn listed(fields: &[Field]) -> String {
    let shown = |Field { name, ty }: &Field| {
        if name.is_empty() { ty.to_string() } else { format!("{} {ty}", quote_identifier(name)) }
    };
    fields.iter().map(shown).collect::<Vec<_>>().join(", ")
}

impl Kept {
    fn name(&self) -> &str {
        function_of(&self.key).map_or("", |(name, _)| name)
    }

    fn parameter_types(&self) -> Result<Vec<u32>> {
        Ok(FunctionTypes::of(&self.definition)?.parameters.iter().map(|parameter| parameter.ty.oid()).collect())
    }
}

impl Visible {
    /// Those in the schemas that the user may use.
    fn user_functions(&self) -> Result<Vec<Kept>> {
        let all = self.directory().stored;
        let schemas =
            all.schemas().cloned().chain([self.temporary_schema()]).filter(|schema| self.outermost().may_use(schema));
        Ok(schemas
            .map(|schema| self.kept_in(&all, &schema, None))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    pub(super) fn user_function_rows(&self) -> Result<Vec<Row>> {
        let row = |kept: Kept| {
            let FunctionTypes { parameters, defaults, results, is_set } = FunctionTypes::of(&kept.definition)?;
            let types: Vec<_> = parameters.iter().map(|it| it.ty.oid()).collect();
            // The columns of RETURNS TABLE count as further parameters.
            let columns = results.iter().filter(|column| !column.name.is_empty());
            let all = Vec::from_iter(parameters.iter().map(|it| ("i", it)).chain(columns.map(|it| ("t", it))));
            let (is_table, names) =
                (all.len() > types.len(), Vec::from_iter(all.iter().map(|(_, it)| it.name.clone())));
            Ok(row! {
                proallargtypes: is_table.then(|| Vec::from_iter(all.iter().map(|(_, it)| it.ty.oid()))),
                proargmodes: is_table.then(|| Vec::from_iter(all.iter().map(|(mode, _)| *mode))),
                proconfig: kept.search_path.as_ref().map(|path| vec![format!("search_path={path}")]),
                oid: kept.oid, proname: kept.name(), pronamespace: self.schema_oid(&kept.schema), proowner: OWNER,
                prolang: SQL_LANGUAGE, procost: 100f32, prokind: "f", proisstrict: kept.definition.is_strict, proretset: is_set,
                provolatile: &kept.definition.volatility[..1], proparallel: "u", prorows: if is_set { 1000f32 } else { 0.0 },
                proargdefaults: (defaults > 0).then(|| Vec::from_iter(kept.definition.defaults().flatten()).join(", ")),
                pronargs: types.len(), pronargdefaults: defaults,
                prorettype: if let [only] = &results[..] { SqlType::oid(&only.ty) } else { RECORD }, proargtypes: oid_vector(&types),
                proargnames: names.iter().any(|name| !name.is_empty()).then_some(names), prosrc: &kept.definition.source,
            })
        };
        self.user_functions()?.into_iter().map(row).collect()
    }

    /// The OID and the parameters of each that a call of the name could mean.
    pub(super) fn user_overloads(&self, schema: Option<&str>, name: &str) -> Result<Vec<(u32, Vec<u32>)>> {
        self.overloads(schema, name)?.iter().map(|kept| Ok((kept.oid, kept.parameter_types()?))).collect()
    }

    /// Its name, with the schema if it needs one, and its parameters.
    pub(super) fn user_signature(&self, oid: u32) -> Option<(String, Vec<u32>)> {
        let kept = self.user_functions().ok()?.into_iter().find(|kept| kept.oid == oid)?;
        let [schema, name] = [&kept.schema, kept.name()].map(quote_identifier);
        let name = if self.path().contains(&kept.schema) { name.into_owned() } else { format!("{schema}.{name}") };
        Some((name, kept.parameter_types().ok()?))
    }

    /// What one of the functions `pg_get_function…` gives for a user's function, or its schema for any other.
    pub(super) fn about_user_function(&self, asked: &str, oid: u32) -> Result<Option<String>> {
        let Some(kept) = self.user_functions()?.into_iter().find(|kept| kept.oid == oid) else { return Ok(None) };
        let types = FunctionTypes::of(&kept.definition)?;
        Ok(Some(match asked {
            "pg_get_function_arguments" => {
                let shown = |(parameter, default): (&[Field], Option<String>)| {
                    listed(parameter) + &default.map_or(String::new(), |default| format!(" DEFAULT {default}"))
                };
                Vec::from_iter(types.parameters.chunks(1).zip(kept.definition.defaults()).map(shown)).join(", ")
            }
            "pg_get_function_identity_arguments" => listed(&types.parameters),
            "pg_get_function_result" if !types.results[0].name.is_empty() => {
                format!("TABLE({})", listed(&types.results))
            }
            "pg_get_function_result" => {
                format!("{}{}", if types.is_set { "SETOF " } else { "" }, listed(&types.results))
            }
            "pg_get_functiondef" => {
                let [schema, name] = [&kept.schema, kept.name()].map(quote_identifier);
                format!("CREATE OR REPLACE FUNCTION {schema}.{name}{}\n", kept.definition)
            }
            _ => kept.schema,
        }))
    }
}
