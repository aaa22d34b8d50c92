"""dbt builds the project of `sql-tests/dbt` twice, and must leave the same rows in Veer and in PostgreSQL."""

import json
import shutil

from conftest import DATABASE, PASSWORD, SUITES, TOOLS, clean_environment, need, run
from transcripts import connect, rows

DBT = TOOLS / "dbt/bin/dbt"
# What differs from one run to the next.
TIMES = ["dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to"]
RELATIONS = """SELECT c.oid::regclass::text, relkind, obj_description(c.oid) FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname LIKE 'shop%' AND relkind IN ('r', 'v', 'm') ORDER BY 1"""


def build(server, folder):
    shutil.copytree(SUITES / "dbt", folder)
    variables = {"DBT_PORT": str(server.port), "DBT_DATABASE": DATABASE, "DBT_PASSWORD": PASSWORD, "DO_NOT_TRACK": "1"}
    options = {"cwd": folder, "env": clean_environment(DBT_VERSION_CHECK="false", **variables), "timeout": 600}
    connect(server).execute("CREATE ROLE analyst")
    for day in (1, 2):
        run(
            DBT,
            "build",
            "--threads",
            "4",
            "--vars",
            f"day: {day}",
            "--event-time-start",
            f"2024-03-0{day}",
            "--event-time-end",
            "2024-03-04",
            **options,
        )
    run(DBT, "docs", "generate", "--no-compile", **options)

    conn, left = connect(server), {}
    for relation in rows(conn, RELATIONS):
        name = relation.split("\t")[0]
        left[relation] = sorted(rows(conn, f"SELECT to_jsonb(r) - ARRAY{TIMES} FROM {name} r"))
    left["closed"] = rows(conn, "SELECT id, dbt_valid_to IS NULL FROM shop_history.by_check ORDER BY 1, 2")
    left["granted"] = rows(conn, "SELECT has_table_privilege('analyst', 'shop.revenue', 'select')")
    for name, node in json.loads((folder / "target/catalog.json").read_text())["nodes"].items():
        left[name] = (node["metadata"]["type"], [(it["name"], it["comment"]) for it in node["columns"].values()])
        left[f"types of {name}"] = [it["type"] for it in node["columns"].values() if node["metadata"]["type"] != "VIEW"]
    return left


def test_dbt(empty_veer, empty_postgres, tmp_path):
    need(DBT.exists(), "dbt")
    wanted = build(empty_postgres, tmp_path / "postgres")
    assert len(wanted) > 30
    assert build(empty_veer, tmp_path / "veer") == wanted
