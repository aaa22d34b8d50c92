"""Files of cases, each of which is a user, a line of SQL, `----` and the answer. Digits after a user's name open another session."""

import os
import re

import psycopg
from conftest import DATABASE

CASE = re.compile(r"^(\w+)\n(.+)\n----\n((?:.+\n)*)", re.MULTILINE)
REFUSALS = ["password authentication failed", "is not permitted to log in", "too many connections for role"]


def connect(server, user="ana", **options):
    return psycopg.connect(server.url, user=user, dbname=DATABASE, autocommit=True, prepare_threshold=None, **options)


def rows(conn, sql, with_counts=False):
    cursor, lines = conn.execute(sql.encode()), []
    while True:
        result = cursor.pgresult
        for row in range(result.ntuples):
            values = [result.get_value(row, column) for column in range(result.nfields)]
            lines.append(
                "\t".join("NULL" if value is None else value.decode() or "(empty)" * with_counts for value in values)
            )
        if with_counts and not result.nfields and result.command_tuples is not None:
            lines.append(cursor.statusmessage)
        if not cursor.nextset():
            return lines


def answer(server, sessions, user, sql, with_counts=False):
    try:
        if user not in sessions:
            sessions[user] = connect(server, user.rstrip("0123456789"))
    except psycopg.OperationalError as error:
        return [next(reason for reason in REFUSALS if reason in str(error))]
    try:
        return rows(sessions[user], sql, with_counts)
    except psycopg.Error as error:
        return [f"ERROR {error.sqlstate}"]


def check(server, path, with_counts=False):
    """With SQL_TESTS_UPDATE, PostgreSQL's answers are written to the file, or Veer's to one that is named veer_*."""
    sessions, text = {}, path.read_text()

    def answered(case):
        lines = answer(server, sessions, case[1], case[2], with_counts)
        return f"{case[1]}\n{case[2]}\n----\n" + "".join(f"{line}\n" for line in lines)

    found = CASE.sub(answered, text)
    for session in sessions.values():
        session.close()
    if os.environ.get("SQL_TESTS_UPDATE") and (server.log is None or path.name.startswith("veer_")):
        path.write_text(found)
    else:
        assert found.split("\n\n") == text.split("\n\n")
