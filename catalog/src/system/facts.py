#!/usr/bin/env python3
"""Write the lists of PostgreSQL's relations, types, functions, settings and keywords, from a PostgreSQL 18."""

import argparse
from pathlib import Path

import psycopg

# A line for each relation: its OID, kind, schema and name, then name:type for each column, by the type's OID.
RELATIONS = """
SELECT concat_ws(' ', c.oid, relkind, relnamespace::regnamespace, relname,
                 string_agg(attname || ':' || coalesce(nullif(typbasetype, 0), atttypid), ' ' ORDER BY attnum))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
WHERE relnamespace IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
  AND relkind IN ('r', 'v') AND attnum > 0 AND relname NOT LIKE '\\_pg%'
GROUP BY c.oid, relkind, relnamespace, relname ORDER BY c.oid
"""
TYPE_COLUMNS = [
    "oid",
    "typname",
    "typlen",
    "typbyval",
    "typtype",
    "typcategory",
    "typispreferred",
    "typdelim",
    "typsubscript",
    "typelem",
    "typarray",
    "typinput",
    "typoutput",
    "typreceive",
    "typsend",
    "typmodin",
    "typmodout",
    "typalign",
    "typstorage",
    "typcollation",
]
TYPES = f"""
SELECT concat_ws(' ', {", ".join(TYPE_COLUMNS)}) FROM pg_type t
WHERE oid < 10000 AND NOT EXISTS (SELECT FROM pg_type e WHERE e.oid IN (t.oid, t.typelem) AND e.typtype IN ('c', 'm'))
ORDER BY oid
"""
KEYWORDS = "SELECT concat_ws(' ', catcode, barelabel, string_agg(word, ' ' ORDER BY word)) FROM pg_get_keywords() GROUP BY catcode, barelabel ORDER BY 1"
# Those that SQL can call.
FUNCTIONS = """
SELECT string_agg(DISTINCT proname, ' ') FROM pg_proc
WHERE pronamespace = 'pg_catalog'::regnamespace AND NOT 'internal'::regtype = ANY (proargtypes)
GROUP BY left(proname, 2) ORDER BY 1
"""
TYPE_NAMES = "SELECT typname FROM pg_type WHERE oid < 10000 AND typtype <> 'c' AND typname !~ '^_' ORDER BY 1"
# The settings that cannot change an answer of Veer: name, context, type, unit, default, least, greatest and choices.
TUNING = """
SELECT array_to_string(ARRAY[name, context, vartype, unit, boot_val, min_val, max_val, array_to_string(enumvals, ',')], '|', '')
FROM pg_settings
WHERE name NOT IN ('application_name', 'jit', 'temp_file_limit', 'log_timezone') AND (
  category ~ '^(Query Tuning|Resource Usage|Vacuuming|Write-Ahead Log / (Settings|Checkpoints)|Statistics)'
  OR category ~ '^Reporting and Logging / Wh(at|en)' AND context IN ('user', 'superuser')
  OR name ~ '^(tcp_|gin_|xml|client_connection_check|default_(toast|text_search)|max_(pred_)?locks)'
  OR name IN ('check_function_bodies', 'deadlock_timeout', 'escape_string_warning', 'synchronize_seqscans'))
ORDER BY name
"""
SETTINGS = "SELECT string_agg(lower(name), ' ' ORDER BY name) FROM pg_settings GROUP BY lower(left(name, 1)) ORDER BY 1"
ICU_LOCALES = """
SELECT string_agg(colllocale, ' ' ORDER BY colllocale COLLATE "C") FROM pg_collation
WHERE collname ~ '-x-icu$' GROUP BY left(colllocale, 1) ORDER BY 1
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    here = Path(__file__).resolve().parent
    root = next(folder for folder in here.parents if (folder / "Cargo.lock").exists())
    with psycopg.connect(parser.parse_args().url) as conn:
        for path, header, sql in [
            (here / "relations.txt", [], RELATIONS),
            (here / "types.txt", [" ".join(TYPE_COLUMNS)], TYPES),
            (next(root.glob("*/src/keywords.txt")), [], KEYWORDS),
            (root / "planner/src/analyze/postgres_functions.txt", [], FUNCTIONS),
            (root / "planner/src/analyze/postgres_types.txt", [], TYPE_NAMES),
            (root / "repr/src/icu_locales.txt", [], ICU_LOCALES),
            (root / "catalog/src/settings/tuning.txt", [], TUNING),
            (root / "catalog/src/settings/postgres_settings.txt", [], SETTINGS),
        ]:
            lines = header + [line for (line,) in conn.execute(sql.encode())]
            path.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
