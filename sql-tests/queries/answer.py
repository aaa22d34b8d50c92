#!/usr/bin/env python3
"""Rewrite the expected answers of .slt files with those of a PostgreSQL 18.

The tables are loaded into a new database, which is dropped afterwards. A paragraph of bare SQL becomes a new case.
"""

from __future__ import annotations

import argparse
import re
import uuid
from pathlib import Path

import psycopg
from make_data import TABLES, load, parse_rows

COLUMNS = "# columns: "
FLOATS = {700, 701}
VOID = 2278
SETTINGS = "-c TimeZone=UTC -c DateStyle=ISO,MDY -c default_transaction_read_only=on"


def type_name(oid: int) -> str:
    info = psycopg.postgres.types.get(oid)
    if info is None:
        return "void" if oid == VOID else f"oid{oid}"
    return info.name.strip('"') + "[]" * (oid == info.array_oid)


def cell(value: bytes | None) -> str:
    text = "NULL" if value is None else value.decode() or "(empty)"
    if re.search("[\t\n\r]", text):
        raise ValueError(f"the format cannot hold a tab or a line break: {text!r}")
    return text


def is_ordered(sql: str) -> bool:
    """Whether ORDER BY stands outside all parentheses."""
    count = 1
    while count:
        sql, count = re.subn(r"\([^()]*\)", "", sql)
    return "order by" in sql.lower()


def answered(conn: psycopg.Connection, record: str) -> str:
    """A record keeps its comments, its `rowsort` and its letters."""
    lines = record.split("\n")
    comments = []
    while lines and lines[0].startswith(("#", "skipif ")):
        comments.append(lines.pop(0))
    if not lines:
        return record
    header = lines.pop(0).split() if lines[0].startswith(("query", "statement")) else []
    sql = "\n".join(lines[: lines.index("----")] if "----" in lines else lines)
    notes = [comment for comment in comments if not comment.startswith(COLUMNS)]
    try:
        result = conn.execute(sql.encode()).set_result(-1).pgresult
    except psycopg.DatabaseError as error:
        if error.sqlstate is None:
            raise
        return "\n".join([*notes, f"{header[0] if header else 'query'} error ({error.sqlstate})", sql])
    if result is None or result.status != psycopg.pq.ExecStatus.TUPLES_OK or header[:1] == ["statement"]:
        return "\n".join([*notes, "statement ok", sql])
    if not result.nfields:
        raise ValueError(f"the format cannot hold a result without columns: {sql}")
    fields = range(result.nfields)
    rows = ["\t".join(cell(result.get_value(row, field)) for field in fields) for row in range(result.ntuples)]
    is_new = len(header) < 2 or header[1] == "error" or len(header[1]) != len(fields)
    if is_new:
        letters = "".join("R" if result.ftype(field) in FLOATS else "T" for field in fields)
        header = ["query", letters] + ["rowsort"] * (len(rows) > 1 and not is_ordered(sql))
    if is_new or notes != comments:
        names = (f'"{(result.fname(field) or b"").decode()}" {type_name(result.ftype(field))}' for field in fields)
        notes.insert(sum(note.startswith("#") for note in notes), COLUMNS + ", ".join(names))
    return "\n".join([*notes, " ".join(header), sql, "----", *(sorted(rows) if "rowsort" in header else rows)])


def rewrite(url: str, database: str, path: Path) -> None:
    records = re.split(r"\n\n+", path.read_text(encoding="utf-8").strip("\n"))
    with psycopg.connect(url, dbname=database, options=SETTINGS, autocommit=True, prepare_threshold=None) as conn:
        path.write_text("\n\n".join(answered(conn, record) for record in records) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a PostgreSQL 18, with a user that may create a database")
    parser.add_argument("files", nargs="+", type=Path, help="those named veer_* are left alone")
    arguments = parser.parse_args()
    database = f"veer_answers_{uuid.uuid4().hex}"
    with psycopg.connect(arguments.url, autocommit=True) as admin:
        if admin.info.server_version // 10_000 != 18:
            parser.error(f"the server is version {admin.info.server_version}, not 18")
        admin.execute(f"CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.UTF-8'")
        try:
            with psycopg.connect(arguments.url, dbname=database) as conn:
                for name, (spec, text) in TABLES.items():
                    load(conn, name, spec, parse_rows(text))
            for path in arguments.files:
                if not path.name.startswith("veer_"):
                    rewrite(arguments.url, database, path)
        finally:
            admin.execute(f"DROP DATABASE {database} WITH (FORCE)")


if __name__ == "__main__":
    main()
