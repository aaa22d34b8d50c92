//! The relations of `pg_catalog` and `information_schema`. Each is made when a query names it.

use std::sync::Arc;

use veer_exec::{LazyTable, MemoryTable};
use veer_expr::functions::EXTENSIONS;
use veer_expr::{COLLATIONS, Collation, Error, Field, Fill, Result, Value, bail};
use veer_planner::Table;
use veer_planner::parse::{self, RelationKind, Statement};
use veer_storage::definitions::Name;

use super::constraints::BTREE;
use super::facts::{SystemRelation, TYPE_FUNCTIONS, TYPES};
use super::operators::{self, Operator};
use super::procedures::{PROCEDURES, support_oid};
use super::rows::{Cell, Row, batch};
use super::user_functions::SQL_LANGUAGE;
use crate::materialized::is_populated;
use crate::oids::{self, CATALOG_SCHEMA, DATABASE, OWNER};
use crate::row;
use crate::source::{Definition, Entry, Index, View};
use crate::visible::Visible;

const HEAP: u32 = 2;
pub const DEFAULT_TABLESPACE: u32 = 1663;
const UTF8: i32 = 6;
/// Far too many, so that a join streams `pg_attribute` past the other side. The other's keys then choose the tables whose
/// footers are read, and the columns keep their order, which ADBC takes for granted.
const ASSUMED_COLUMNS: u64 = 1600;
const ASSUMED_KEYS: u64 = 2;

impl Visible {
    pub(crate) fn system_relation(&self, relation: &'static SystemRelation) -> Result<Definition> {
        if let Some(view) = view(relation)? {
            return Ok(Definition::View(view.into()));
        }
        let (all, fields) = (self.outermost(), relation.fields());
        let table: Arc<dyn Table> = match relation.name {
            "pg_class" => Arc::new(all.classes(relation)?),
            "pg_attribute" => Arc::new(all.lazy(
                relation,
                ASSUMED_COLUMNS,
                |_, entry| row!(attrelid: entry.oid),
                Visible::attributes,
            )?),
            "pg_attrdef" => {
                Arc::new(all.lazy(relation, ASSUMED_KEYS, |_, it| row!(adrelid: it.oid), Visible::default_rows)?)
            }
            "pg_constraint" => {
                Arc::new(all.lazy(relation, ASSUMED_KEYS, |_, it| row!(conrelid: it.oid), Visible::constraint_rows)?)
            }
            "pg_index" => {
                Arc::new(all.lazy(relation, ASSUMED_KEYS, |_, it| row!(indrelid: it.oid), Visible::index_rows)?)
            }
            name => {
                let rows = batch(&fields, &all.rows_of(name)?, |_| true);
                Arc::new(MemoryTable::new(name, fields, rows))
            }
        };
        Ok(Definition::Table(table))
    }

    /// For a relation that describes each table, and must read its footers to do so in full.
    fn lazy(
        self,
        relation: &SystemRelation,
        rows_per_entry: u64,
        outline: fn(&Visible, &Entry) -> Row,
        details: fn(&Visible, &Entry) -> Vec<Row>,
    ) -> Result<LazyTable> {
        let rows = self.listing()?.entries.iter().map(|entry| outline(&self, entry)).collect();
        let details =
            move |catalog: &Visible, position: usize| Ok(details(catalog, &catalog.listing()?.entries[position]));
        let is_outlined = |field: &Field, first: &Row| first.iter().any(|(name, _)| *name == field.name);
        Ok(self.completed(relation, rows, is_outlined, rows_per_entry, details))
    }

    /// The relations, and then the indexes.
    fn classes(self, relation: &SystemRelation) -> Result<LazyTable> {
        let listing = self.listing()?;
        let index = |index: &Index| {
            let own = row! {
                oid: index.oid, relname: &index.name, relkind: "i", relam: BTREE, relreplident: "n", relacl: Value::Null,
                relrowsecurity: false, relforcerowsecurity: false, relhasindex: false, relhasrules: false,
            };
            let mut row = self.class(&listing.entries[index.table]);
            row.retain(|(name, _)| own.iter().all(|(other, _)| other != name));
            [own, row].concat()
        };
        let rows =
            listing.entries.iter().map(|entry| self.class(entry)).chain(listing.indexes.iter().map(index)).collect();
        let details = |catalog: &Visible, position: usize| {
            let of_index = || vec![row!(reltuples: -1.0_f32, relispopulated: true)];
            Ok(catalog.listing()?.entries.get(position).map_or_else(of_index, |entry| catalog.class_details(entry)))
        };
        let is_outlined =
            |field: &Field, _: &Row| !matches!(&field.name[..], "reltuples" | "relnatts" | "relispopulated");
        Ok(self.completed(relation, rows, is_outlined, 1, details))
    }

    /// `details` takes the position of one of the `outline`'s rows.
    fn completed(
        self,
        relation: &SystemRelation,
        outline: Vec<Row>,
        is_outlined: fn(&Field, &Row) -> bool,
        rows_per_entry: u64,
        details: impl Fn(&Visible, usize) -> Result<Vec<Row>> + Send + Sync + 'static,
    ) -> LazyTable {
        let (fields, runtime) = (relation.fields(), self.runtime.clone());
        let outlined: Vec<_> = fields.iter().map(|field| is_outlined(field, &outline[0])).collect();
        let table =
            MemoryTable::new(relation.name, fields.clone(), batch(&fields, &outline, |column| outlined[column]));
        let complete = move |chosen: &[u32], columns: &[usize]| {
            let mut rows = Vec::new();
            for position in chosen.iter().map(|&position| position as usize) {
                let own = details(&self.passing(), position)?;
                rows.extend(own.into_iter().map(|own| [own, outline[position].clone()].concat()));
            }
            Ok(batch(&fields, &rows, |column| columns.contains(&column)))
        };
        LazyTable { outline: table, outlined, rows_per_entry, complete: Arc::new(complete), runtime }
    }

    fn class(&self, entry: &Entry) -> Row {
        let (is_view, is_temporary) =
            (entry.listed.kind == RelationKind::View, self.is_temporary_schema(&entry.schema));
        let (options, name) = (&entry.listed.options, Name::of_relation(&entry.schema, &entry.listed.name));
        let stored = self.directory().stored;
        let security = stored.get(&name).map(|stored| &stored.row_security);
        let owner =
            if is_temporary { Some(&*self.env.user) } else { stored.get(&name).and_then(|it| it.owner.as_deref()) };
        row! {
            relacl: self.acl(&name, None), relrowsecurity: security.is_some_and(|security| security.is_enabled),
            relforcerowsecurity: security.is_some_and(|security| security.is_forced),
            reloptions: (!options.is_empty()).then(|| options.clone()),
            oid: entry.oid, relname: &entry.listed.name, relnamespace: entry.schema_oid,
            relowner: owner.map_or(OWNER, oids::of_role), relhasindex: !entry.listed.keys.is_empty(),
            relhasrules: entry.listed.kind != RelationKind::Table && !self.is_built_in(&entry.schema) && !is_temporary,
            relam: if is_view { 0 } else { HEAP }, relpersistence: if is_temporary { "t" } else { "p" },
            relkind: ["r", "v", "m"][entry.listed.kind as usize], relreplident: if is_view { "n" } else { "d" },
        }
    }

    /// `relpages` stays 0, since a tool that finds pages would ask for them by `ctid`.
    fn class_details(&self, entry: &Entry) -> Vec<Row> {
        let table = self.table_of(entry);
        let (is_populated, rows) =
            (table.as_ref().is_none_or(is_populated), table.map_or(-1.0, |table| table.rows() as f32));
        vec![row!(reltuples: rows, relnatts: self.columns_of(entry).len(), relispopulated: is_populated)]
    }

    fn attributes(&self, entry: &Entry) -> Vec<Row> {
        let shape = self.shape_of(entry).unwrap_or_default();
        let object = Name::of_relation(&entry.schema, &entry.listed.name);
        let granted = self.granted_columns(&entry.schema, &entry.listed.name);
        let attribute = |(index, Field { name, ty }): (usize, Field)| {
            let listed =
                TYPES.get(&ty.oid()).filter(|_| granted.as_ref().is_none_or(|granted| granted.contains(&name)))?;
            let fill = shape.columns.get(index).map(|column| &column.fill);
            let rounding = shape.columns.get(index).and_then(|column| column.rounding);
            let collation = shape.columns.get(index).and_then(|column| column.collation);
            let modifier = rounding.map_or(ty.modifier(), |rounding| rounding.modifier());
            Some(row! {
                attacl: self.acl(&object, Some(&name)),
                attname: name, atttypid: ty.oid(), attnum: index + 1, atttypmod: modifier, attlen: ty.catalog_length(),
                attndims: i16::from(ty.element().is_some()), attbyval: listed.get("typbyval") == "t",
                attalign: listed.get("typalign"), attstorage: listed.get("typstorage"), attislocal: true,
                attnotnull: shape.columns.get(index).is_some_and(|column| column.is_required),
                atthasdef: matches!(fill, Some(Fill::Expression(_))), attidentity: if fill == Some(&Fill::Serial) { "d" } else { "" },
                attcollation: collation.map_or(listed.number("typcollation").cell(), |collation| collation.oid.cell()),
                attstattarget: Value::Null,
            })
        };
        self.columns_of(entry).into_iter().enumerate().filter_map(attribute).collect()
    }

    /// A relation that is not named here has no rows.
    fn rows_of(&self, relation: &str) -> Result<Vec<Row>> {
        Ok(match relation {
            "pg_namespace" => {
                let schemas = self.schemas()?.into_iter();
                let acl = |name: &str| self.acl(&Name::of_schema(name), None);
                let row =
                    |name: &str| row!(oid: self.schema_oid(name), nspname: name, nspowner: OWNER, nspacl: acl(name));
                schemas.map(|schema| row(&schema.name)).collect()
            }
            "pg_type" => TYPES.values().map(|ty| type_row(&ty.0)).collect(),
            "pg_range" => Vec::from(veer_expr::Subtype::ALL.map(|subtype| {
                row!(rngtypid: veer_expr::SqlType::Range(subtype).oid(), rngsubtype: subtype.ty().oid())
            })),
            "pg_operator" => operators::all().map(Operator::row).collect(),
            "pg_proc" => PROCEDURES.iter().map(|(&oid, procedure)| procedure.row(oid)).chain(self.user_function_rows()?).collect(),
            "pg_extension" => {
                let given = EXTENSIONS.map(|(name, version, _)| match name {
                    "pg_stat_statements" => (oids::STATISTICS_EXTENSION, name, version),
                    _ => (oids::of("extension", "", name), name, version),
                });
                let row = |(oid, name, version): (u32, &str, &str)| {
                    row!(oid: oid, extname: name, extowner: OWNER, extnamespace: CATALOG_SCHEMA, extversion: version)
                };
                given.into_iter().chain([(oids::OWN_EXTENSION, "veer", env!("CARGO_PKG_VERSION"))]).map(row).collect()
            }
            "pg_available_extensions" => Vec::from(EXTENSIONS.map(|(name, version, comment)| {
                row!(name: name, default_version: version, installed_version: version, comment: comment)
            })),
            "pg_description" => self.descriptions()?,
            "pg_database" => vec![row! {
                oid: DATABASE, datname: &*self.env.database, datdba: OWNER, encoding: UTF8, datlocale: self.env.collation.locale,
                datlocprovider: if self.env.collation.locale.is_some() { "i" } else { "c" },
                datallowconn: true, datconnlimit: -1, dattablespace: DEFAULT_TABLESPACE, datcollate: "C", datctype: "C.UTF-8",
            }],
            "pg_tablespace" => [(1663, "pg_default"), (1664, "pg_global")]
                .map(|(oid, name)| row!(oid: oid, spcname: name, spcowner: OWNER))
                .into(),
            "pg_am" => vec![row!(oid: HEAP, amname: "heap", amtype: "t"), row!(oid: BTREE, amname: "btree", amtype: "i")],
            "pg_language" => vec![row!(oid: 12, lanname: "internal", lanowner: OWNER), row!(oid: SQL_LANGUAGE, lanname: "sql", lanowner: OWNER, lanpltrusted: true)],
            "pg_collation" => {
                let collation = |collation: &Collation| {
                    let Collation { oid, name, locale, .. } = *collation;
                    let provider = if collation.is_default() { "d" } else if locale.is_some() { "i" } else { "c" };
                    row! {
                        oid: oid, collname: name, collnamespace: CATALOG_SCHEMA, collowner: OWNER, collencoding: -1,
                        collprovider: provider, collisdeterministic: true, colllocale: locale,
                    }
                };
                COLLATIONS.iter().map(collation).collect()
            }
            "pg_authid" | "pg_shadow" if !self.rights().is_admin && self.directory().role(&self.env.user).is_some() => {
                bail!(INSUFFICIENT_PRIVILEGE, "permission denied for table {relation}")
            }
            "pg_roles" => self.role_rows(Some("********")),
            // A dump would take the stars for the password.
            "pg_authid" => self.role_rows(None),
            "pg_auth_members" => self.membership_rows(),
            "pg_db_role_setting" => self.role_setting_rows(),
            "pg_rewrite" | "pg_depend" => self.rule_rows(relation == "pg_depend")?,
            "pg_policy" => self.policy_rows()?,
            "table_privileges" | "role_table_grants" => self.privilege_rows(false)?,
            "column_privileges" | "role_column_grants" => self.privilege_rows(true)?,
            other => self.session_rows(other),
        })
    }

    pub(super) fn descriptions(&self) -> Result<Vec<Row>> {
        let class = |name| SystemRelation::named("pg_catalog", name).map(|relation| relation.oid);
        let about = |oid: u32, class: Option<u32>, column: usize, text: &str| row!(objoid: oid, classoid: class, objsubid: column, description: text);
        let (schemas, relations, functions) = (class("pg_namespace"), class("pg_class"), class("pg_proc"));
        let (listing, mut rows) = (self.listing()?, Vec::new());
        rows.extend(listing.schemas.iter().filter_map(|(oid, it)| Some(about(*oid, schemas, 0, it.comment.as_ref()?))));
        for entry in &listing.entries {
            rows.extend(entry.listed.comment.iter().map(|text| about(entry.oid, relations, 0, text)));
            rows.extend(
                self.column_comments(entry).iter().map(|(column, text)| about(entry.oid, relations, *column, text)),
            );
        }
        rows.extend(PROCEDURES.iter().filter_map(|(oid, it)| Some(about(*oid, functions, 0, it.description?))));
        Ok(rows)
    }

    /// By the column's number.
    pub(super) fn column_comments<'e>(&self, entry: &'e Entry) -> Vec<(usize, &'e str)> {
        // A view may ask for the comments on its own columns.
        if entry.listed.column_comments.is_empty() || self.describes {
            return Vec::new();
        }
        let columns = self.columns_of(entry);
        let numbered = |(name, text): &'e (String, String)| {
            Some((columns.iter().position(|field| field.name == *name)? + 1, text.as_str()))
        };
        entry.listed.column_comments.iter().filter_map(numbered).collect()
    }
}

fn type_row(facts: &[(&'static str, &'static str)]) -> Row {
    let cell = |&(column, text): &(&'static str, &str)| match column {
        _ if TYPE_FUNCTIONS.contains(&column) => (column, support_oid(text).cell()),
        "typbyval" | "typispreferred" => (column, (text == "t").cell()),
        _ => (column, text.parse::<i64>().map_or_else(|_| text.cell(), i64::cell)),
    };
    facts
        .iter()
        .map(cell)
        .chain(row!(typnamespace: CATALOG_SCHEMA, typowner: OWNER, typisdefined: true, typtypmod: -1))
        .collect()
}

/// The query that `views.sql` has for a relation, made to give PostgreSQL's columns with their types.
fn view(relation: &SystemRelation) -> Result<Option<View>> {
    let heading = format!("\n-- {}.{}\n", relation.schema, relation.name);
    let Some((_, rest)) = include_str!("views.sql").split_once(&heading) else { return Ok(None) };
    let body = rest.split(';').next().unwrap_or(rest);
    let words: Vec<_> = body.split([' ', '\n', ',']).collect();
    let columns = relation.fields().into_iter().map(|Field { name, ty }| {
        let value =
            if words.windows(2).any(|pair| pair == ["AS", &name]) { format!("v.{name}") } else { "NULL".to_owned() };
        format!("{value}::{ty} AS {name}")
    });
    let text = format!("SELECT {} FROM ({body}) v", columns.collect::<Vec<_>>().join(", "));
    match parse::parse(&text)?.pop() {
        Some(Statement::Query(query)) => {
            let search_path = "pg_catalog".into();
            Ok(Some(View {
                text,
                query,
                columns: Vec::new(),
                search_path,
                binding: None,
                options: Vec::new(),
                owner: None,
            }))
        }
        _ => Err(Error::internal("a system view is not a query")),
    }
}
