-- The system views that are queries. A column that is not named with AS is NULL.

-- pg_catalog.pg_tables
SELECT nspname AS schemaname, relname AS tablename, pg_get_userbyid(relowner) AS tableowner, relhasindex AS hasindexes,
  relhasrules AS hasrules, relhastriggers AS hastriggers, relrowsecurity AS rowsecurity
FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r';

-- pg_catalog.pg_views
SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(relowner) AS viewowner,
  pg_get_viewdef(c.oid) AS definition
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'v';

-- pg_catalog.pg_indexes
SELECT n.nspname AS schemaname, t.relname AS tablename, c.relname AS indexname, pg_get_indexdef(c.oid) AS indexdef
FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace JOIN pg_index i ON i.indrelid = t.oid JOIN pg_class c ON c.oid = i.indexrelid
WHERE t.relhasindex;

-- pg_catalog.pg_matviews
SELECT nspname AS schemaname, relname AS matviewname, pg_get_userbyid(relowner) AS matviewowner, relhasindex AS hasindexes,
  relispopulated AS ispopulated, pg_get_viewdef(c.oid) AS definition
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'm';

-- pg_catalog.pg_user
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper, rolreplication AS userepl,
  rolbypassrls AS usebypassrls, rolpassword AS passwd, rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles WHERE rolcanlogin;

-- pg_catalog.pg_group
SELECT rolname AS groname, r.oid AS grosysid, ARRAY(SELECT member FROM pg_auth_members WHERE roleid = r.oid) AS grolist
FROM pg_roles r WHERE NOT rolcanlogin;

-- pg_catalog.pg_policies
SELECT nspname AS schemaname, relname AS tablename, polname AS policyname,
  CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END AS permissive,
  CASE WHEN polroles = '{0}' THEN '{public}' ELSE ARRAY(SELECT rolname FROM pg_roles WHERE oid = ANY (polroles) ORDER BY 1) END AS roles,
  CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END AS cmd,
  polqual AS qual, polwithcheck AS with_check
FROM pg_policy JOIN pg_class c ON c.oid = polrelid JOIN pg_namespace n ON n.oid = relnamespace;

-- pg_catalog.pg_stat_all_tables
SELECT c.oid AS relid, nspname AS schemaname, relname AS relname, pg_stat_get_live_tuples(c.oid) AS n_live_tup,
  0 AS n_dead_tup, 0 AS n_tup_upd, 0 AS n_tup_del, 0 AS n_mod_since_analyze
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'm');

-- pg_catalog.pg_stat_user_tables
SELECT relid AS relid, schemaname AS schemaname, relname AS relname, n_live_tup AS n_live_tup, n_dead_tup AS n_dead_tup,
  n_tup_upd AS n_tup_upd, n_tup_del AS n_tup_del, n_mod_since_analyze AS n_mod_since_analyze
FROM pg_stat_all_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema');

-- pg_catalog.pg_statio_all_tables
SELECT relid AS relid, schemaname AS schemaname, relname AS relname FROM pg_stat_all_tables;

-- pg_catalog.pg_statio_user_tables
SELECT relid AS relid, schemaname AS schemaname, relname AS relname FROM pg_stat_user_tables;

-- pg_catalog.pg_available_extension_versions
SELECT name AS name, version AS version, true AS installed, superuser AS superuser, trusted AS trusted,
  relocatable AS relocatable, schema AS schema, comment AS comment
FROM pg_available_extension_versions();

-- pg_catalog.pg_stat_database
SELECT oid AS datid, datname AS datname, (SELECT count(*) FROM pg_stat_activity) AS numbackends FROM pg_database;

-- information_schema.information_schema_catalog_name
SELECT current_database() AS catalog_name;

-- information_schema.schemata
SELECT current_database() AS catalog_name, nspname AS schema_name, pg_get_userbyid(nspowner) AS schema_owner
FROM pg_namespace WHERE has_schema_privilege(oid, 'USAGE, CREATE');

-- information_schema.tables
SELECT current_database() AS table_catalog, nspname AS table_schema, relname AS table_name,
  CASE WHEN relpersistence = 't' THEN 'LOCAL TEMPORARY' WHEN relkind = 'v' THEN 'VIEW' ELSE 'BASE TABLE' END AS table_type,
  CASE WHEN relkind = 'r' AND has_table_privilege(c.oid, 'INSERT') THEN 'YES' ELSE 'NO' END AS is_insertable_into, 'NO' AS is_typed
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'v') AND has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE');

-- information_schema.views
SELECT current_database() AS table_catalog, schemaname AS table_schema, viewname AS table_name,
  definition AS view_definition, 'NONE' AS check_option, 'NO' AS is_updatable, 'NO' AS is_insertable_into,
  'NO' AS is_trigger_updatable, 'NO' AS is_trigger_deletable, 'NO' AS is_trigger_insertable_into
FROM pg_views WHERE definition IS NOT NULL;

-- information_schema.columns
SELECT current_database() AS table_catalog, nspname AS table_schema, relname AS table_name, attname AS column_name,
  attnum AS ordinal_position, CASE WHEN atthasdef THEN _pg_column_default(attrelid, attnum) END AS column_default,
  CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END AS is_nullable,
  t.data_type AS data_type, _pg_char_max_length(atttypid, atttypmod) AS character_maximum_length,
  _pg_char_octet_length(atttypid, atttypmod) AS character_octet_length,
  _pg_numeric_precision(atttypid, atttypmod) AS numeric_precision,
  _pg_numeric_precision_radix(atttypid, atttypmod) AS numeric_precision_radix,
  _pg_numeric_scale(atttypid, atttypmod) AS numeric_scale,
  _pg_datetime_precision(atttypid, atttypmod) AS datetime_precision,
  CASE WHEN attcollation NOT IN (0, 100) THEN current_database() END AS collation_catalog,
  CASE WHEN attcollation NOT IN (0, 100) THEN 'pg_catalog' END AS collation_schema,
  CASE WHEN attcollation NOT IN (0, 100) THEN btrim(attcollation::regcollation::text, '"') END AS collation_name,
  current_database() AS udt_catalog, 'pg_catalog' AS udt_schema, typname AS udt_name, attnum::text AS dtd_identifier,
  'NO' AS is_self_referencing, CASE WHEN attidentity = 'd' THEN 'YES' ELSE 'NO' END AS is_identity,
  'NO' AS identity_cycle, 'NEVER' AS is_generated, 'NO' AS is_updatable
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
  JOIN (SELECT oid, typname, CASE typcategory WHEN 'A' THEN 'ARRAY' ELSE format_type(oid, NULL) END FROM pg_type)
    t (oid, typname, data_type) ON t.oid = atttypid
WHERE relkind <> 'm';

-- information_schema.table_constraints
SELECT current_database() AS constraint_catalog, nspname AS constraint_schema, conname AS constraint_name,
  current_database() AS table_catalog, nspname AS table_schema, relname AS table_name,
  CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' ELSE 'CHECK' END AS constraint_type, 'NO' AS is_deferrable,
  'NO' AS initially_deferred, 'YES' AS enforced, CASE contype WHEN 'u' THEN 'YES' END AS nulls_distinct
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace;

-- information_schema.key_column_usage
SELECT current_database() AS constraint_catalog, nspname AS constraint_schema, conname AS constraint_name,
  current_database() AS table_catalog, nspname AS table_schema, relname AS table_name, attname AS column_name,
  k.place AS ordinal_position
FROM pg_constraint CROSS JOIN unnest(conkey) WITH ORDINALITY k (number, place)
  JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
  JOIN pg_attribute ON attrelid = conrelid AND attnum = k.number
WHERE contype <> 'n';

-- information_schema.character_sets
SELECT 'UTF8' AS character_set_name, 'UCS' AS character_repertoire, 'UTF8' AS form_of_use,
  current_database() AS default_collate_catalog;

-- information_schema.collations
SELECT current_database() AS collation_catalog, 'pg_catalog' AS collation_schema, collname AS collation_name,
  'NO PAD' AS pad_attribute
FROM pg_collation;

-- information_schema.enabled_roles
SELECT rolname AS role_name FROM pg_roles WHERE pg_has_role(oid, 'USAGE');

-- information_schema.applicable_roles
SELECT pg_get_userbyid(member) AS grantee, pg_get_userbyid(roleid) AS role_name,
  CASE WHEN admin_option THEN 'YES' ELSE 'NO' END AS is_grantable
FROM pg_auth_members WHERE pg_has_role(member, 'USAGE');

-- information_schema.routines
SELECT current_database() AS specific_catalog, nspname AS specific_schema, proname || '_' || p.oid AS specific_name,
  current_database() AS routine_catalog, nspname AS routine_schema, proname AS routine_name,
  CASE prokind WHEN 'f' THEN 'FUNCTION' END AS routine_type, format_type(prorettype, NULL) AS data_type,
  CASE lanname WHEN 'sql' THEN 'SQL' ELSE 'EXTERNAL' END AS routine_body, prosrc AS routine_definition,
  upper(lanname) AS external_language, 'INVOKER' AS security_type
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang;

-- information_schema.parameters
SELECT current_database() AS specific_catalog, nspname AS specific_schema, proname || '_' || p.oid AS specific_name,
  place::int AS ordinal_position, CASE proargmodes[place] WHEN 't' THEN 'OUT' ELSE 'IN' END AS parameter_mode, 'NO' AS is_result,
  'NO' AS as_locator, nullif(proargnames[place], '') AS parameter_name,
  CASE typcategory WHEN 'A' THEN 'ARRAY' ELSE format_type(t.oid, NULL) END AS data_type,
  current_database() AS udt_catalog, 'pg_catalog' AS udt_schema, typname AS udt_name, place::text AS dtd_identifier
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace,
  unnest(coalesce(proallargtypes, proargtypes::oid[])) WITH ORDINALITY given (type, place) JOIN pg_type t ON t.oid = given.type;
