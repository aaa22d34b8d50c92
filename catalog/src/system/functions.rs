//! The catalog functions, whose signatures are in `veer_expr`, and the names of OIDs.

use veer_expr::format::{parse_reg, split_names};
use veer_expr::functions::{Kind, quote_identifier};
use veer_expr::{COLLATIONS, Collation, Error, Host, Reg, Result, SqlState, Value, bail, error};

use super::constraints::default_text;
use super::constraints::{BTREE, btree_property};
use super::facts::{TYPES, keywords, type_name, type_named};
use super::operators;
use super::procedures::PROCEDURES;
use super::relations::DEFAULT_TABLESPACE;
use super::rows::Cell;
use crate::activity::Signal;
use crate::oids;
use crate::settings::{Setting, SettingChange, Settings};
use crate::source::Entry;
use crate::visible::{Statement, Visible};
use veer_planner::is_type_of_postgres;
use veer_planner::parse::check_type_name;

impl Host for Visible {
    fn note_clock(&self) {
        self.note_unknown_input();
    }

    fn oid_of(&self, kind: Reg, text: &str) -> Result<u32> {
        self.note_unknown_input();
        let (name, parameters) =
            text.split_once('(').filter(|_| matches!(kind, Reg::Procedure | Reg::Type)).unwrap_or((text, ""));
        let element = if kind == Reg::Type { name.trim_end_matches("[]") } else { name };
        if kind == Reg::Type {
            check_type_name(text).map_err(Error::without_position)?;
        }
        let parts = split_names(element, '.').unwrap_or_default();
        let (schema, last) = match &parts[..] {
            [last] => (None, last),
            [schema, last] | [_, schema, last] => (Some(schema.as_str()), last),
            _ if kind == Reg::Type => bail!(UNDEFINED_OBJECT, "type \"{text}\" does not exist"),
            _ => bail!(INVALID_NAME, "invalid name syntax"),
        };
        let in_catalog = schema.is_none_or(|schema| schema == "pg_catalog");
        let missing = |what: &str| error!(UNDEFINED_OBJECT, "{what} \"{}\" does not exist", parts.join("."));
        match kind {
            Reg::Class => {
                let listing = self.listing()?;
                // A literal in a view is looked up along the view's path.
                let has_it = |schema: &String| {
                    listing.entries.iter().any(|entry| *entry.schema == **schema && entry.listed.name == *last)
                };
                let in_view = || self.view.as_ref().and_then(|_| self.path().into_iter().find(has_it));
                let schema = schema.map(|schema| self.actual_schema(schema)).or_else(in_view);
                if let Some(schema) =
                    schema.as_ref().filter(|name| listing.schemas.iter().any(|(_, it)| it.name == **name))
                {
                    self.check_may_use(schema)?;
                }
                let is_there =
                    |entry: &Entry| schema.as_ref().map_or(entry.is_on_path, |schema| *entry.schema == **schema);
                let relation = listing.entries.iter().find(|it| it.listed.name == *last && is_there(it));
                let index =
                    || listing.indexes.iter().find(|it| it.name == *last && is_there(&listing.entries[it.table]));
                let found = relation.map(|entry| entry.oid).or_else(|| Some(index()?.oid));
                found.ok_or_else(|| Error::new(SqlState::UNDEFINED_TABLE, &missing("relation").message))
            }
            Reg::Namespace => {
                let found =
                    self.schemas()?.iter().find(|schema| schema.name == *last).map(|it| self.schema_oid(&it.name));
                found.ok_or_else(|| Error::new(SqlState::INVALID_SCHEMA_NAME, &missing("schema").message))
            }
            Reg::Role => self.role_names().contains(last).then(|| oids::of_role(last)).ok_or_else(|| missing("role")),
            Reg::Collation => Collation::named(last).map(|it| it.oid).ok_or_else(|| missing("collation")),
            Reg::Type | Reg::VectorItem => {
                let name = if element.len() < name.len() { format!("_{last}") } else { last.clone() };
                match type_named(&name).filter(|_| in_catalog) {
                    Some(oid) => Ok(oid),
                    None if in_catalog && is_type_of_postgres(last) || self.oid_of(Reg::Class, element).is_ok() => {
                        Err(Error::unsupported(format_args!("the OID of type {last}")))
                    }
                    None => Err(missing("type")),
                }
            }
            Reg::Proc | Reg::Procedure => {
                let written = parameters.trim_end().trim_end_matches(')').split(',').filter(|ty| !ty.trim().is_empty());
                let types =
                    written.map(|ty| parse_reg(ty, Reg::Type, &self.environment())).collect::<Result<Vec<_>>>()?;
                let named = PROCEDURES.iter().filter(|(_, it)| in_catalog && it.name == last);
                let mut found = Vec::from_iter(named.map(|(oid, it)| (*oid, it.parameters.clone())));
                found.extend(self.user_overloads(schema, last)?);
                found.retain(|(_, parameters)| kind == Reg::Proc || *parameters == types);
                match found[..] {
                    [] => bail!(UNDEFINED_FUNCTION, "function \"{text}\" does not exist"),
                    // One that is earlier on the path hides another.
                    [(oid, _), ref others @ ..] if others.is_empty() || kind == Reg::Procedure => Ok(oid),
                    _ => bail!(AMBIGUOUS_FUNCTION, "more than one function named \"{text}\""),
                }
            }
            Reg::Oper | Reg::Operator => Err(Error::unsupported("finding an operator by its name")),
        }
    }

    fn name_of(&self, kind: Reg, oid: u32) -> Option<String> {
        self.note_unknown_input();
        let quoted = |name: &str| quote_identifier(name).into_owned();
        match kind {
            Reg::Class => {
                let listing = self.listing().ok()?;
                let index = || listing.index(oid).map(|(index, table)| (&index.name, table));
                let (name, entry) = listing.entry(oid).map(|entry| (&entry.listed.name, entry)).or_else(index)?;
                Some(if entry.is_on_path {
                    quoted(name)
                } else {
                    format!("{}.{}", quoted(&entry.schema), quoted(name))
                })
            }
            Reg::Namespace => Some(quoted(&self.listing().ok()?.schema(oid)?.name)),
            Reg::Role => self.role_name(oid).as_deref().map(quoted),
            Reg::Collation => COLLATIONS.iter().find(|it| it.oid == oid).map(|it| quoted(it.name)),
            Reg::Type | Reg::VectorItem => type_name(oid, None),
            Reg::Proc | Reg::Procedure => {
                let built_in = PROCEDURES.get(&oid).map(|it| (quoted(it.name), it.parameters.clone()));
                let (name, parameters) = built_in.or_else(|| self.user_signature(oid))?;
                Some(if kind == Reg::Proc { name } else { format!("{name}({})", type_list(&parameters, ",")) })
            }
            Reg::Oper | Reg::Operator => {
                let found = operators::all().find(|operator| operator.oid == oid)?;
                let operands = found.operands.map(|ty| type_name(ty, None).unwrap_or_else(|| "NONE".to_owned()));
                Some(match kind {
                    Reg::Operator => format!("{}({})", found.name, operands.join(",")),
                    _ if operators::all().filter(|other| other.name == found.name).count() == 1 => {
                        found.name.to_owned()
                    }
                    _ => format!("pg_catalog.{}", found.name),
                })
            }
        }
    }

    fn call(&self, function: &str, args: &[Value]) -> Result<Value> {
        self.note_unknown_input();
        match self.changes.applied_to(&self.settings)? {
            Some(settings) => self.with_settings(settings).compute(function, args),
            None => self.compute(function, args),
        }
    }
}

fn type_list(types: &[u32], separator: &str) -> String {
    Vec::from_iter(types.iter().map(|&ty| type_name(ty, None).unwrap_or_else(|| "???".to_owned()))).join(separator)
}

impl Visible {
    fn note_unknown_input(&self) {
        self.inputs.iter().for_each(|inputs| inputs.add_unknown());
    }

    fn with_settings(&self, settings: Settings) -> Visible {
        // The listing knows which relations are on the path.
        let keeps_path = settings.get(Setting::SearchPath) == self.settings.get(Setting::SearchPath);
        let listing = if keeps_path { self.listing.clone() } else { Default::default() };
        Visible { statement: Statement { settings, ..(*self.statement).clone() }.into(), listing, ..self.clone() }
    }

    fn compute(&self, function: &str, args: &[Value]) -> Result<Value> {
        let text = |position: usize| args.get(position).and_then(Value::as_text).unwrap_or_default();
        let number = |position: usize| args.get(position).and_then(Value::as_int);
        let is_true = |position: usize| args.get(position) == Some(&Value::Bool(true));
        let oid = number(0).unwrap_or(0) as u32;
        let entry = || Ok::<_, Error>(self.listing()?.entry(oid));
        let size = |entry: &Entry| self.passing().table_of(entry).map_or(0, |table| table.stored_bytes());
        let (client, server) = self.activity.addresses().unzip();
        Ok(match function {
            "current_schema" => self.existing_path(false)?.into_iter().next().cell(),
            "current_schemas" => self.existing_path(is_true(0))?.cell(),
            "current_setting" if is_true(1) => self.settings.show(text(0)).ok().map(|(_, value)| value).cell(),
            "current_setting" => self.settings.show(text(0))?.1.cell(),
            "set_config" => {
                let default = self.defaults.show(text(0)).map_or("", |(_, default)| default);
                let (mut changed, value) = (self.settings.clone(), args[1].as_text().unwrap_or(default));
                if self.rights().is_admin { changed.configure(text(0), value) } else { changed.set(text(0), value) }?;
                if Setting::named(text(0)) == Some(Setting::Role) && value != "none" {
                    self.current_directory()?.check_role(&self.env.session_user, value)?;
                }
                self.changes.add(SettingChange {
                    name: text(0).to_owned(),
                    value: value.to_owned(),
                    is_local: is_true(2),
                });
                changed.show(text(0))?.1.cell()
            }
            "format_type" => {
                let unknown = || if oid == 0 { "-" } else { "???" }.to_owned();
                type_name(oid, number(1).map(|modifier| modifier as i32)).unwrap_or_else(unknown).cell()
            }
            "obj_description" => {
                let (listing, within) = (self.listing()?, |catalog| args.len() == 1 || text(1) == catalog);
                let relation =
                    listing.entry(oid).filter(|_| within("pg_class")).and_then(|it| it.listed.comment.as_deref());
                let schema = || listing.schema(oid).filter(|_| within("pg_namespace"))?.comment.as_deref();
                relation
                    .or_else(schema)
                    .or_else(|| within("pg_proc").then(|| PROCEDURES.get(&oid)?.description)?)
                    .cell()
            }
            "col_description" => {
                let comments = entry()?.map_or(Vec::new(), |entry| self.column_comments(entry));
                comments.iter().find(|(column, _)| number(1) == Some(*column as i128)).map(|(_, text)| *text).cell()
            }
            "pg_table_is_visible" => {
                entry()?.or(self.listing()?.index(oid).map(|(_, table)| table)).map(|entry| entry.is_on_path).cell()
            }
            "pg_get_constraintdef" => self.constraint_definition(oid)?.cell(),
            "pg_get_indexdef" => self.index_definition(oid, number(1).unwrap_or(0).max(0) as usize)?.cell(),
            "pg_type_is_visible" => TYPES.get(&oid).map(|_| true).cell(),
            "pg_function_is_visible" if PROCEDURES.contains_key(&oid) => true.cell(),
            "pg_function_is_visible" => {
                self.about_user_function(function, oid)?.map(|schema| self.path().contains(&schema)).cell()
            }
            "pg_get_functiondef" => self.about_user_function(function, oid)?.cell(),
            _ if function.starts_with("pg_get_function_") && !PROCEDURES.contains_key(&oid) => {
                self.about_user_function(function, oid)?.cell()
            }
            "pg_collation_is_visible" => self.name_of(Reg::Collation, oid).map(|_| true).cell(),
            "pg_relation_size" if args.len() > 1 && text(1) != "main" => entry()?.map(|_| 0).cell(),
            "pg_relation_size" | "pg_table_size" | "pg_total_relation_size" => entry()?.map(size).cell(),
            "pg_database_size" => self.listing()?.entries.iter().map(size).sum::<u64>().cell(),
            "pg_tablespace_size" if oid == DEFAULT_TABLESPACE || text(0) == "pg_default" => {
                self.compute("pg_database_size", args)?
            }
            "pg_tablespace_size" => 0.cell(),
            "oidvectortypes" => {
                let items = args[0].as_array().into_iter().flat_map(|array| &array.elements);
                type_list(&Vec::from_iter(items.filter_map(Value::as_int).map(|oid| oid as u32)), ", ").cell()
            }
            "pg_export_snapshot" => self.engine.export(self.stored.pinned()).cell(),
            "pg_indexam_has_property" => btree_property(text(1)).filter(|_| oid == BTREE).cell(),
            "pg_index_column_has_property" => {
                let column = self.index_definition(oid, number(1).unwrap_or(0).max(0) as usize)?;
                btree_property(text(2))
                    .filter(|_| number(1) > Some(0) && column.is_some_and(|it| !it.is_empty()))
                    .cell()
            }
            "pg_stat_get_live_tuples" => {
                entry()?.and_then(|it| self.passing().table_of(it)).map_or(0, |table| table.rows()).cell()
            }
            "pg_get_viewdef" => {
                let oid = if number(0).is_some() { oid } else { self.oid_of(Reg::Class, text(0))? };
                self.listing()?.entry(oid).map(|entry| self.view_text(entry)).transpose()?.flatten().cell()
            }
            "_pg_column_default" => {
                let (shape, column) = (entry()?.and_then(|it| self.passing().shape_of(it)), number(1).unwrap_or(0) - 1);
                shape.as_ref().and_then(|shape| default_text(shape, column.try_into().ok()?)).cell()
            }
            "pg_get_function_arguments" => PROCEDURES.get(&oid).map(|it| it.arguments(true)).cell(),
            "pg_get_function_identity_arguments" => PROCEDURES.get(&oid).map(|it| it.arguments(false)).cell(),
            "pg_get_function_result" => {
                let set = |kind| if kind == Kind::SetReturning { "SETOF " } else { "" };
                PROCEDURES
                    .get(&oid)
                    .and_then(|it| Some(format!("{}{}", set(it.kind), type_name(it.result, None)?)))
                    .cell()
            }
            "pg_get_userbyid" => self.role_name(oid).unwrap_or_else(|| format!("unknown (OID={oid})")).cell(),
            "pg_show_all_settings" => self.all_settings(),
            "pg_get_keywords" => keywords(),
            "pg_my_temp_schema" if self.temporary.is_empty() => 0.cell(),
            "pg_my_temp_schema" => self.schema_oid(&self.temporary_schema()).cell(),
            "pg_backend_pid" => self.process_id.cell(),
            "pg_cancel_backend" => self.activity.signal(oid as i32, Signal::Cancel, self.rights().is_admin)?.cell(),
            "pg_terminate_backend" => {
                self.activity.signal(oid as i32, Signal::Terminate, self.rights().is_admin)?.cell()
            }
            "pg_reload_conf" => {
                self.check_is_admin(function)?;
                self.activity.reload_configuration();
                true.cell()
            }
            "pg_stat_statements_reset" => {
                self.check_is_admin(function)?;
                self.activity.reset_statement_totals();
                self.env.statement_start.cell()
            }
            "pg_get_expr" => args[0].clone(),
            "acldefault" => {
                let owner = self.role_name(number(1).unwrap_or(0) as u32).unwrap_or_default();
                super::acl::by_default(text(0), &owner)?.cell()
            }
            "aclexplode" => super::acl::exploded(&args[0])?,
            "row_security_active" => {
                let entry = self.listing()?.entry(self.given_oid(&args[0], Reg::Class)?);
                entry.is_some_and(|entry| !self.outermost().has_all_rows(&entry.schema, &entry.listed.name)).cell()
            }
            "pg_postmaster_start_time" => self.activity.server_start().cell(),
            "inet_client_addr" => client.map(|it| it.ip()).cell(),
            "inet_client_port" => client.map(|it| it.port()).cell(),
            "inet_server_addr" => server.map(|it| it.ip()).cell(),
            "inet_server_port" => server.map(|it| it.port()).cell(),
            _ if function.starts_with("has_") || function == "pg_has_role" => self.has_privilege(function, args)?,
            _ => match function.strip_prefix("to_").and_then(veer_expr::SqlType::from_catalog_name) {
                Some(veer_expr::SqlType::Reg(kind)) => match parse_reg(text(0), kind, &self.environment()) {
                    Err(error) if matches!(&error.state.code()[..2], "42" | "3F" | "0A") => Value::Null,
                    found => found?.cell(),
                },
                _ => return Err(Error::internal(format_args!("{function} is not a catalog function"))),
            },
        })
    }

    fn check_is_admin(&self, function: &str) -> Result<()> {
        if !self.rights().is_admin {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for function {function}");
        }
        Ok(())
    }

    fn existing_path(&self, with_implicit: bool) -> Result<Vec<String>> {
        let (mut path, mut schemas) = (if with_implicit { self.path() } else { self.named_path() }, self.schemas()?);
        schemas.retain(|schema| self.may_use(&schema.name));
        path.retain(|name| schemas.extract_if(.., |schema| schema.name == *name).count() > 0);
        Ok(path)
    }
}

impl std::fmt::Debug for Visible {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Visible")
    }
}
