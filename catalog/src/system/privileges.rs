//! `has_table_privilege` and its kin.

use veer_expr::format::{parse_reg, split_names};
use veer_expr::functions::quote_identifier;
use veer_expr::{Host, Reg, Result, Value, bail, error};
use veer_storage::definitions::{Grant, Name};

use super::rows::Cell;
use crate::access::{Readable, Rights, TABLE_PRIVILEGES, reachable};
use crate::oids::DATABASE;
use crate::source::Entry;
use crate::visible::Visible;

const OTHER_PRIVILEGES: [&str; 8] = ["usage", "create", "connect", "temporary", "temp", "execute", "member", "set"];

/// One of those in the function's last argument.
struct Asked {
    privilege: String,
    with_option: bool,
}

fn asked(list: &str) -> Result<Vec<Asked>> {
    let one = |written: &str| {
        let lowered = written.trim().to_ascii_lowercase();
        let plain = lowered.trim_end_matches(" with grant option").trim_end_matches(" with admin option");
        if !OTHER_PRIVILEGES.contains(&plain) && !TABLE_PRIVILEGES.iter().any(|(name, _)| *name == plain) {
            bail!(INVALID_PARAMETER_VALUE, "unrecognized privilege type: \"{}\"", written.trim());
        }
        Ok(Asked { privilege: plain.to_owned(), with_option: plain != lowered })
    };
    list.split(',').map(one).collect()
}

impl Asked {
    fn is_among(&self, held: &[&str]) -> bool {
        !self.with_option && held.contains(&self.privilege.as_str())
    }

    fn is_granted(&self, rights: &Rights, object: &Name, covers: impl Fn(&Grant) -> bool) -> bool {
        rights.grants(object, &self.privilege).any(|grant| covers(grant) && (grant.is_grantable || !self.with_option))
    }
}

enum Part {
    Whole,
    AnyColumn,
    Column(String),
}

impl Visible {
    /// The arguments are perhaps a user, then the object, perhaps a column, and a list of privileges.
    pub(super) fn has_privilege(&self, function: &str, args: &[Value]) -> Result<Value> {
        let (named_user, args) = args.split_at(args.len() - if function == "has_column_privilege" { 3 } else { 2 });
        let named_user = named_user.first().map(|given| self.given_role(given)).transpose()?;
        let named_rights = named_user.as_ref().map(|name| Rights::of(name, &self.directory()));
        let (user, rights) =
            (named_user.as_deref().unwrap_or(&self.env.user), named_rights.as_ref().unwrap_or(self.rights()));
        let asked = asked(args[args.len() - 1].as_text().unwrap_or_default())?;
        let any = |holds: &dyn Fn(&Asked) -> bool| Some(asked.iter().any(holds));
        let holds = match function {
            "pg_has_role" => {
                let role = self.given_role(&args[0])?;
                any(&|asked| rights.is_admin || self.has_role(user, &role, asked))
            }
            "has_database_privilege" if args[0].as_int().is_some_and(|oid| oid != DATABASE.into()) => None,
            "has_database_privilege" => any(&|asked| asked.is_among(&["connect", "temp", "temporary"])),
            "has_function_privilege" => {
                self.given_oid(&args[0], Reg::Procedure).map(|_| any(&|it| it.is_among(&["execute"])))?
            }
            "has_type_privilege" => {
                self.given_oid(&args[0], Reg::Type).map(|_| any(&|asked| asked.is_among(&["usage"])))?
            }
            "has_schema_privilege" => self.given_schema(&args[0])?.and_then(|schema| {
                let may_use = self.is_built_in(schema) || rights.may_use(schema);
                any(&|it| {
                    let may_create =
                        rights.is_admin && !self.is_built_in(schema) && self.engine.lakes().can_keep_tables_of(schema);
                    may_create
                        || may_use && it.is_among(&["usage"])
                        || it.is_granted(rights, &Name::of_schema(schema), |_| true)
                })
            }),
            _ => {
                let Some(entry) = self.listing()?.entry(self.given_oid(&args[0], Reg::Class)?) else {
                    return Ok(Value::Null);
                };
                let part = match function {
                    "has_column_privilege" => self.given_column(entry, &args[1])?.map(Part::Column),
                    "has_any_column_privilege" => Some(Part::AnyColumn),
                    _ => Some(Part::Whole),
                };
                part.and_then(|part| any(&|asked| self.has_on_relation(rights, entry, &part, asked)))
            }
        };
        Ok(holds.cell())
    }

    fn has_role(&self, user: &str, role: &str, asked: &Asked) -> bool {
        let all = self.directory().stored;
        let reached = reachable(&all, user, |membership| match asked.privilege.as_str() {
            "usage" if !asked.with_option => membership.inherits,
            "set" if !asked.with_option => membership.may_set,
            _ => true,
        });
        let mut memberships = reached
            .iter()
            .filter_map(|name| all.role(name))
            .flat_map(|member| &member.member_of)
            .filter(|it| it.role == role);
        if asked.with_option { memberships.any(|membership| membership.may_administer) } else { reached.contains(role) }
    }

    fn has_on_relation(
        &self,
        rights: &Rights,
        Entry { schema, listed, .. }: &Entry,
        part: &Part,
        asked: &Asked,
    ) -> bool {
        if self.is_temporary_schema(schema) {
            return asked.is_among(&["select", "insert", "update", "delete", "truncate", "maintain"]);
        }
        let covers = |grant: &Grant| match (part, &grant.column) {
            (_, None) | (Part::AnyColumn, _) => true,
            (Part::Column(wanted), Some(column)) => wanted == column,
            (Part::Whole, Some(_)) => false,
        };
        let reads_whole =
            || self.is_built_in(schema) || matches!(self.readable_by(rights, schema, &listed.name), Readable::Whole);
        let may_write = self.engine.lakes().has_writable() && !self.is_built_in(schema);
        asked.is_among(&["select"]) && reads_whole()
            || may_write && rights.owns(&self.directory().stored, &Name::of_relation(schema, &listed.name))
            || asked.is_granted(rights, &Name::of_relation(schema, &listed.name), covers)
    }

    pub(super) fn given_oid(&self, given: &Value, kind: Reg) -> Result<u32> {
        match given {
            Value::Int(oid) => Ok(*oid as u32),
            // As a table's name, digits are no OID.
            name if kind == Reg::Class => {
                let name = name.as_text().unwrap_or_default();
                if let Some([schema, _]) = split_names(name, '.').as_deref()
                    && schema != "pg_temp"
                {
                    self.oid_of(Reg::Namespace, &quote_identifier(schema))?;
                }
                self.oid_of(kind, name)
            }
            name => parse_reg(name.as_text().unwrap_or_default(), kind, &self.environment()),
        }
    }

    fn given_schema(&self, given: &Value) -> Result<Option<&str>> {
        let is_given = |oid: u32, name: &str| given.as_text() == Some(name) || *given == Value::int(oid);
        match (self.listing()?.schemas.iter().find(|(oid, schema)| is_given(*oid, &schema.name)), given.as_text()) {
            (None, Some(name)) => bail!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist"),
            (found, _) => Ok(found.map(|(_, schema)| schema.name.as_str())),
        }
    }

    /// Any name will do for a relation whose columns the user may not know.
    fn given_column(&self, entry: &Entry, given: &Value) -> Result<Option<String>> {
        let columns = self.columns_of(entry);
        match given.as_text() {
            Some(name) if columns.is_empty() || columns.iter().any(|field| field.name == name) => {
                Ok(Some(name.to_owned()))
            }
            Some(name) => {
                Err(error!(UNDEFINED_COLUMN, "column \"{name}\" of relation \"{}\" does not exist", entry.listed.name))
            }
            None if columns.is_empty() => Ok(Some(String::new())),
            None => {
                let position = given.as_int().and_then(|number| usize::try_from(number - 1).ok());
                Ok(position.and_then(|position| columns.get(position)).map(|field| field.name.clone()))
            }
        }
    }
}
