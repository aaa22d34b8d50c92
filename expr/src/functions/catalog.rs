//! The functions that describe the catalog and the session. The server computes most, through [`crate::Host`].

use std::sync::Arc;

use super::Registry;
use super::adapter::{Call, Context, rewrite, rowwise, set_of};
use crate::SqlType::{self, Bool, Inet, Int2, Int4, Int8, Name, Oid, Text, Timestamptz, Void};
use crate::{
    Array, Column, Environment, Error, Expr, Field, Function, Op, Properties, Reg, Result, Value, VectorBuilder, bail,
};

const REGCLASS: SqlType = SqlType::Reg(Reg::Class);

/// A name, a description, the parameters of each overload, and the result.
type Signatures<'a> = (&'static str, &'static str, &'a [&'a [SqlType]], SqlType);

/// Their results follow a change by `set_config`.
const READ_SETTINGS: [&str; 5] =
    ["current_setting", "current_schema", "current_schemas", "pg_table_is_visible", "to_regclass"];
const WITH_EFFECT: [&str; 5] =
    ["set_config", "pg_reload_conf", "pg_stat_statements_reset", "pg_cancel_backend", "pg_terminate_backend"];

#[rustfmt::skip]
pub fn register(functions: &mut Registry) {
    let (names, texts) = (SqlType::array(Name), SqlType::array(Text));
    let privilege: &[&[SqlType]] = &[
        &[Text, Text], &[Oid, Text], &[Name, Text, Text], &[Name, Oid, Text], &[Oid, Text, Text], &[Oid, Oid, Text],
    ];
    let column_privilege: &[&[SqlType]] = &[
        &[Text, Text, Text], &[Text, Int2, Text], &[Oid, Text, Text], &[Oid, Int2, Text], &[Name, Text, Text, Text],
        &[Name, Text, Int2, Text], &[Name, Oid, Text, Text], &[Name, Oid, Int2, Text], &[Oid, Text, Text, Text],
        &[Oid, Text, Int2, Text], &[Oid, Oid, Text, Text], &[Oid, Oid, Int2, Text],
    ];
    let hosted: &[Signatures] = &[
        ("acldefault", "The privileges on a kind of object, with an owner, until something is granted.", &[&[SqlType::Char, Oid]], texts.clone()),
        ("col_description", "The comment on a column.", &[&[Oid, Int4]], Text),
        ("current_schema", "The first schema of the search path that exists.", &[&[]], Name),
        ("current_schemas", "The schemas of the search path, optionally with the implicit ones.", &[&[Bool]], names),
        ("current_setting", "The value of a setting. With true, NULL for an unknown one.", &[&[Text], &[Text, Bool]], Text),
        ("format_type", "The SQL name of a type with a modifier.", &[&[Oid, Int4]], Text),
        ("has_any_column_privilege", "Whether a user has a privilege on any column.", privilege, Bool),
        ("has_column_privilege", "Whether a user has a privilege on a column.", column_privilege, Bool),
        ("has_database_privilege", "Whether a user has a privilege on the database.", privilege, Bool),
        ("has_function_privilege", "Whether a user has a privilege on a function.", privilege, Bool),
        ("has_schema_privilege", "Whether a user has a privilege on a schema.", privilege, Bool),
        ("has_sequence_privilege", "Whether a user has a privilege on a sequence.", privilege, Bool),
        ("has_table_privilege", "Whether a user has a privilege on a table or view.", privilege, Bool),
        ("has_type_privilege", "Whether a user has a privilege on a type.", privilege, Bool),
        ("inet_client_addr", "The client's address.", &[&[]], Inet),
        ("inet_client_port", "The client's port.", &[&[]], Int4),
        ("inet_server_addr", "The address that the client connected to.", &[&[]], Inet),
        ("inet_server_port", "The port that the client connected to.", &[&[]], Int4),
        ("obj_description", "The comment on an object.", &[&[Oid], &[Oid, Name]], Text),
        ("oidvectortypes", "The names of the types in a list such as `proargtypes`.", &[&[SqlType::array(SqlType::Reg(Reg::VectorItem))]], Text),
        ("pg_backend_pid", "The session's number.", &[&[]], Int4),
        ("pg_cancel_backend", "Cancels a session's statement.", &[&[Int4]], Bool),
        ("pg_collation_is_visible", "Whether a collation needs no schema.", &[&[Oid]], Bool),
        ("pg_database_size", "The bytes of all tables that the user may read.", &[&[Oid], &[Name]], Int8),
        ("pg_export_snapshot", "A name by which SET TRANSACTION SNAPSHOT shares this transaction's versions of tables.", &[&[]], Text),
        ("pg_function_is_visible", "Whether a function needs no schema.", &[&[Oid]], Bool),
        ("pg_get_constraintdef", "A key or a NOT NULL constraint, as SQL.", &[&[Oid], &[Oid, Bool]], Text),
        ("pg_get_expr", "The condition of a row policy, as SQL.", &[&[Text, Oid], &[Text, Oid, Bool]], Text),
        ("pg_get_function_arguments", "A function's parameters.", &[&[Oid]], Text),
        ("pg_get_function_identity_arguments", "A function's parameters, without defaults.", &[&[Oid]], Text),
        ("pg_get_function_result", "A function's result type.", &[&[Oid]], Text),
        ("pg_get_functiondef", "The statement that makes a function in SQL.", &[&[Oid]], Text),
        ("pg_get_indexdef", "The statement that makes a unique index, or one of its columns.", &[&[Oid], &[Oid, Int4, Bool]], Text),
        ("pg_get_userbyid", "A role's name.", &[&[Oid]], Name),
        ("pg_get_viewdef", "A view's query, as it was written but for names that now need a schema.", &[&[Oid], &[Oid, Bool], &[Oid, Int4], &[Text], &[Text, Bool]], Text),
        ("pg_has_role", "Whether a user has the rights of a role.", privilege, Bool),
        ("pg_index_column_has_property", "Whether a column of a key has a property, as in a B-tree.", &[&[REGCLASS, Int4, Text]], Bool),
        ("pg_indexam_has_property", "Whether a kind of index has a property.", &[&[Oid, Text]], Bool),
        ("pg_my_temp_schema", "The schema of the session's temporary tables, or 0.", &[&[]], Oid),
        ("pg_postmaster_start_time", "When the server started.", &[&[]], Timestamptz),
        ("pg_relation_size", "The bytes of a table's files.", &[&[REGCLASS], &[REGCLASS, Text]], Int8),
        ("pg_reload_conf", "Reads the users and the TLS certificate of the configuration again.", &[&[]], Bool),
        ("pg_stat_get_live_tuples", "The rows of a table.", &[&[Oid]], Int8),
        ("pg_stat_statements_reset", "Empties `pg_stat_statements`.", &[&[]], Timestamptz),
        ("pg_table_is_visible", "Whether a table or view needs no schema.", &[&[Oid]], Bool),
        ("pg_table_size", "The bytes of a table's files.", &[&[REGCLASS]], Int8),
        ("pg_tablespace_size", "As `pg_database_size`, for the default tablespace.", &[&[Oid], &[Name]], Int8),
        ("pg_terminate_backend", "Closes a session.", &[&[Int4]], Bool),
        ("pg_total_relation_size", "The bytes of a table's files.", &[&[REGCLASS]], Int8),
        ("pg_type_is_visible", "Whether a type needs no schema.", &[&[Oid]], Bool),
        ("_pg_column_default", "The default of a table's column, by its number.", &[&[Oid, Int2]], Text),
        ("row_security_active", "Whether row policies limit the user on a table.", &[&[Oid], &[Text]], Bool),
        ("set_config", "Changes a setting; with true, only for the transaction.", &[&[Text, Text, Bool]], Text),
        ("to_regclass", "A table or view by name, or NULL.", &[&[Text]], REGCLASS),
        ("to_regnamespace", "A schema by name, or NULL.", &[&[Text]], SqlType::Reg(Reg::Namespace)),
        ("to_regproc", "A function by name, or NULL.", &[&[Text]], SqlType::Reg(Reg::Proc)),
        ("to_regprocedure", "A function by name and parameters, or NULL.", &[&[Text]], SqlType::Reg(Reg::Procedure)),
        ("to_regrole", "A role by name, or NULL.", &[&[Text]], SqlType::Reg(Reg::Role)),
        ("to_regtype", "A type by name, or NULL.", &[&[Text]], SqlType::REGTYPE),
    ];
    define(functions, hosted, hosted_call);

    const NONE: &str = "NULL, since no such object exists.";
    let pretty: &[&[SqlType]] = &[&[Oid], &[Oid, Bool]];
    let absent: &[Signatures] = &[
        ("pg_get_function_sqlbody", NONE, &[&[Oid]], Text),
        ("pg_get_partition_constraintdef", NONE, &[&[Oid]], Text),
        ("pg_get_partkeydef", NONE, &[&[Oid]], Text),
        ("pg_get_ruledef", NONE, pretty, Text),
        ("pg_get_serial_sequence", NONE, &[&[Text, Text]], Text),
        ("pg_get_statisticsobjdef", NONE, &[&[Oid]], Text),
        ("pg_get_statisticsobjdef_columns", NONE, &[&[Oid]], Text),
        ("pg_get_triggerdef", NONE, pretty, Text),
        ("pg_conversion_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_opclass_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_operator_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_opfamily_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_partition_root", NONE, &[&[REGCLASS]], REGCLASS),
        ("pg_relation_filepath", NONE, &[&[REGCLASS]], Text),
        ("pg_statistics_obj_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_ts_config_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_ts_dict_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_ts_parser_is_visible", NONE, &[&[Oid]], Bool),
        ("pg_ts_template_is_visible", NONE, &[&[Oid]], Bool),
        ("shobj_description", "NULL, since databases and roles have no comments.", &[&[Oid, Name]], Text),
    ];
    define(functions, absent, |call| Ok(constant_call(call, Value::Null)));

    let zero: &[Signatures] = &[
        ("pg_advisory_unlock_all", "Does nothing, since there are no advisory locks.", &[&[]], Void),
        ("pg_column_is_updatable", "False.", &[&[REGCLASS, Int2, Bool]], Bool),
        ("pg_indexes_size", "0, since there are no indexes.", &[&[REGCLASS]], Int8),
        ("pg_is_in_recovery", "False.", &[&[]], Bool),
        ("pg_is_wal_replay_paused", "False.", &[&[]], Bool),
        ("pg_is_other_temp_schema", "False, since a session sees no other's temporary schema.", &[&[Oid]], Bool),
        ("pg_relation_is_publishable", "False.", &[&[REGCLASS]], Bool),
        ("pg_relation_is_updatable", "0.", &[&[REGCLASS, Bool]], Int4),
        ("pg_stat_get_numscans", "0, since scans are not counted.", &[&[Oid]], Int8),
        ("pg_tablespace_location", "Empty, as for a built-in tablespace.", &[&[Oid]], Text),
    ];
    let blockers = ("pg_blocking_pids", "Empty, since no session holds a lock.", &[&[Int4][..]][..], SqlType::array(Int4));
    define(functions, &[blockers], |call| Ok(constant_call(call, Array::list(Vec::new()).into())));
    define(functions, zero, |call| {
        let zero = match call.ty {
            Bool => Value::Bool(false),
            Text | Void => Value::text(""),
            _ => Value::int(0),
        };
        Ok(constant_call(call, zero))
    });

    let available = set_of::<SqlType, _>([], record(&[("name", Name), ("default_version", Text), ("comment", Text)]), |_, _| {
        Ok(super::extensions::EXTENSIONS.map(|(name, version, comment)| Ok(Value::Record([name, version, comment].map(Value::text).into()))).into_iter())
    });
    functions.set_returning("pg_available_extensions", "The extensions, which are all installed.").overload(available);

    let version = record(&[
        ("name", Name), ("version", Text), ("superuser", Bool), ("trusted", Bool), ("relocatable", Bool), ("schema", Name),
        ("requires", SqlType::array(Name)), ("comment", Text),
    ]);
    let versions = set_of::<SqlType, _>([], version, |_, _| {
        Ok(super::extensions::EXTENSIONS.map(|(name, version, comment)| {
            let ([name, version, schema, comment], no) = ([name, version, "pg_catalog", comment].map(Value::text), Value::Bool(false));
            Ok(Value::Record([name, version, no.clone(), Value::Bool(true), no, schema, Value::Null, comment].into()))
        }).into_iter())
    });
    functions.set_returning("pg_available_extension_versions", "The one version of each extension.").overload(versions);

    let no_rows = [
        ("pg_partition_ancestors", vec![REGCLASS], record(&[("relid", REGCLASS)])),
        ("pg_partition_tree", vec![REGCLASS], record(&[("relid", REGCLASS), ("parentrelid", REGCLASS), ("isleaf", Bool), ("level", Int4)])),
        ("pg_get_sequence_data", vec![REGCLASS], record(&[("last_value", Int8), ("is_called", Bool)])),
    ];
    for (name, params, result) in no_rows {
        let overload = set_of(params, result, |_, _| Ok(std::iter::empty()));
        functions.set_returning(name, "No rows, since no such object exists.").overload(overload);
    }
    let option = record(&[("option_name", Text), ("option_value", Text)]);
    functions
        .set_returning("pg_options_to_table", "Splits each `name=value`.")
        .overload(set_of([texts.clone()], option, options));
    let setting = record(&[
        ("name", Text), ("setting", Text), ("unit", Text), ("category", Text), ("short_desc", Text), ("extra_desc", Text),
        ("context", Text), ("vartype", Text), ("source", Text), ("min_val", Text), ("max_val", Text), ("enumvals", texts.clone()),
        ("boot_val", Text), ("reset_val", Text), ("sourcefile", Text), ("sourceline", Int4), ("pending_restart", Bool),
    ]);
    functions.set_returning("pg_show_all_settings", "The rows of `pg_settings`.")
        .overload(set_of([Void; 0], setting, |args, context| hosted_rows("pg_show_all_settings", args, context)));
    functions.scalar("txid_current", "The transaction's number, which is the microsecond of its start.")
        .overload(rowwise(|env: &Environment| env.timed().now.0));
    functions.more("age").overload(rewrite([Oid], Int4, |call| {
        let (current, given) = (call.env.timed().transaction_id(), call.args.clone());
        let age = move |columns: &[Column], rows: usize| {
            let mut ages = VectorBuilder::with_capacity(Int4.physical(), rows);
            let age = |id: i128| Value::int(current.wrapping_sub(id as u32) as i32);
            (0..rows).for_each(|row| ages.push(&columns[0].get(row).as_int().map_or(Value::Null, age)));
            Ok(ages.finish().into())
        };
        let function = Function { name: "age".into(), properties: Properties::default(), kernel: Arc::new(age) };
        Ok(Expr::new(Op::Call(function), given, Int4).folded())
    }));
    let grant = record(&[("grantor", Oid), ("grantee", Oid), ("privilege_type", Text), ("is_grantable", Bool)]);
    functions
        .set_returning("aclexplode", "A row for each privilege in a list such as `relacl`.")
        .overload(set_of([texts], grant, |args, context| hosted_rows("aclexplode", args, context)));
    let keyword = record(&[("word", Text), ("catcode", SqlType::Char), ("barelabel", Bool), ("catdesc", Text), ("baredesc", Text)]);
    functions.set_returning("pg_get_keywords", "PostgreSQL's keywords.")
        .overload(set_of([Void; 0], keyword, |args, context| hosted_rows("pg_get_keywords", args, context)));
}

fn options(args: &[Value], _: &Context) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
    let elements = args[0].as_array().into_iter().flat_map(|array| &array.elements);
    let Some(texts) = elements.map(Value::as_text).collect::<Option<Vec<_>>>() else {
        bail!(NULL_VALUE_NOT_ALLOWED, "null array element not allowed in this context");
    };
    let option = |text: &str| match text.split_once('=') {
        Some((name, value)) => Value::Record([Value::text(name), Value::text(value)].into()),
        None => Value::Record([Value::text(text), Value::Null].into()),
    };
    Ok(Vec::from_iter(texts.into_iter().map(option)).into_iter().map(Ok))
}

fn define(functions: &mut Registry, all: &[Signatures], bind: fn(&Call) -> Result<Expr>) {
    for (name, description, overloads, result) in all {
        let add = |definition: super::registry::Definition<'_>, params: &[SqlType]| {
            definition.overload(rewrite(params.to_vec(), result.clone(), bind));
        };
        functions.scalar(name, description);
        overloads.iter().for_each(|params| add(functions.more(name), params));
    }
}

pub fn record(fields: &[(&str, SqlType)]) -> SqlType {
    SqlType::Record(fields.iter().map(|(name, ty)| Field { name: (*name).to_owned(), ty: ty.clone() }).collect())
}

/// Not a literal, since the arguments may hold parameters whose types are yet to be inferred.
fn constant_call(call: &Call, value: Value) -> Expr {
    let physical = call.ty.physical();
    let kernel = Arc::new(move |_: &[Column], rows: usize| Ok(Column::constant(&value, physical, rows)));
    let function = Function { name: call.name.into(), properties: Properties::default(), kernel };
    Expr::new(Op::Call(function), call.args.clone(), call.ty.clone()).folded()
}

fn hosted_call(call: &Call) -> Result<Expr> {
    let (name, env, physical) = (Arc::<str>::from(call.name), call.env.clone(), call.ty.physical());
    let strict = !matches!(call.name, "format_type" | "set_config");
    let has_effect = WITH_EFFECT.contains(&call.name);
    let volatile = has_effect || env.fixed_settings.is_some() && READ_SETTINGS.contains(&call.name);
    let can_fail = has_effect || call.args.iter().any(|arg| arg.ty().is_string());
    let function = name.clone();
    let kernel = Arc::new(move |columns: &[Column], rows: usize| {
        let mut results = VectorBuilder::with_capacity(physical, rows);
        for row in 0..rows {
            let args: Vec<_> = columns.iter().map(|column| column.get(row)).collect();
            let is_null = args.iter().take(if strict { usize::MAX } else { 1 }).any(Value::is_null);
            if is_null && &*function == "set_config" {
                bail!(NULL_VALUE_NOT_ALLOWED, "SET requires parameter name");
            }
            results.push(&if is_null { Value::Null } else { call_host(&function, &args, &env)? });
        }
        Ok(results.finish().into())
    });
    let function = Function {
        name,
        properties: Properties { strict, volatile, has_effect, can_fail, ..Properties::default() },
        kernel,
    };
    Ok(Expr::new(Op::Call(function), call.args.clone(), call.ty.clone()).folded())
}

fn call_host(function: &str, args: &[Value], env: &Environment) -> Result<Value> {
    let host = env.host()?;
    let changed = args.first().and_then(Value::as_text).filter(|_| function == "set_config");
    let mut fixed = env.fixed_settings.iter().flat_map(|names| names.iter());
    let Some(fixed) = changed.and_then(|changed| fixed.find(|fixed| fixed.eq_ignore_ascii_case(changed))) else {
        return host.call(function, args);
    };
    let before = host.call("current_setting", &args[..1])?;
    if host.call(function, args)? != before {
        return Err(Error::unsupported(format_args!("changing {fixed} in a statement whose values depend on it"))
            .with_hint("Change it in a statement of its own."));
    }
    Ok(before)
}

fn hosted_rows(
    function: &str,
    args: &[Value],
    context: &Context,
) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
    let all = context.env.host()?.call(function, args)?;
    Ok(all.as_array().map_or(Vec::new(), |all| all.elements.clone()).into_iter().map(Ok))
}
