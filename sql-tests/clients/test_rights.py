"""Roles, grants and row policies. The cases of `sql-tests/rights` must give the same in Veer and in PostgreSQL."""

import os
import re
import shutil
import signal
import subprocess
import time

import psycopg
import pytest
from conftest import PASSWORD, POSTGRES_BIN, SUITES, Server, need, run, veer, veer_command

CASE = re.compile(r"^(\w+)\n(.+)\n----\n((?:.+\n)*)", re.MULTILINE)
REFUSALS = ["password authentication failed", "is not permitted to log in", "too many connections for role"]
DATABASE = "rights"


@pytest.fixture(params=["veer", "postgres"])
def unused(request, certificate, tmp_path):
    """A server whose roles and rights the test may change."""
    if request.param == "veer":
        flags = ["--catalog", tmp_path, "--tls-cert", certificate[0], "--tls-key", certificate[1]]
        with veer(*flags, VEER_USER="ana", VEER_PASSWORD=PASSWORD) as started:
            yield started
        return
    postgres = request.getfixturevalue("postgres")
    with psycopg.connect(postgres.url, dbname="postgres", autocommit=True) as conn:
        conn.execute(f"CREATE DATABASE {DATABASE} TEMPLATE lake")
        yield postgres
        conn.execute(f"DROP DATABASE {DATABASE} (FORCE)")
        made = conn.execute("SELECT string_agg(rolname, ', ') FROM pg_roles WHERE rolname !~ '^(pg_|ana$)'").fetchone()
        conn.execute(f"DROP ROLE IF EXISTS {made[0] or 'nobody'}")


def connect(server, user="ana", **options):
    return psycopg.connect(server.url, user=user, dbname=DATABASE, autocommit=True, **options)


def rows(conn, sql):
    cursor, lines = conn.execute(sql.encode()), []
    while True:
        result = cursor.pgresult
        for row in range(result.ntuples):
            values = [result.get_value(row, column) for column in range(result.nfields)]
            lines.append("\t".join("NULL" if value is None else value.decode() for value in values))
        if not cursor.nextset():
            return lines


def answer(server, sessions, user, sql):
    try:
        if user not in sessions:
            sessions[user] = connect(server, user)
    except psycopg.OperationalError as error:
        return [next(reason for reason in REFUSALS if reason in str(error))]
    try:
        return rows(sessions[user], sql)
    except psycopg.Error as error:
        return [f"ERROR {error.sqlstate}"]


@pytest.mark.parametrize("path", sorted((SUITES / "rights").glob("*.txt")), ids=lambda path: path.stem)
def test_cases(unused, path):
    """With SQL_TESTS_UPDATE, PostgreSQL's answers are written to the file."""
    sessions, text = {}, path.read_text()

    def answered(case):
        return f"{case[1]}\n{case[2]}\n----\n" + "".join(
            f"{line}\n" for line in answer(unused, sessions, case[1], case[2])
        )

    found = CASE.sub(answered, text)
    for session in sessions.values():
        session.close()
    if os.environ.get("SQL_TESTS_UPDATE") and unused.log is None:
        path.write_text(found)
    else:
        assert found.split("\n\n") == text.split("\n\n")


def psql(server, *commands, user="ana", typed=None):
    need((POSTGRES_BIN / "psql").exists(), "psql")
    url = f"postgresql://{user}:{PASSWORD}@127.0.0.1:{server.port}/{DATABASE}"
    arguments = [part for command in commands for part in ("-c", command)]
    # Without a terminal of its own, psql asks for passwords on its standard input.
    return run(
        POSTGRES_BIN / "psql", "-XAtq", "-vON_ERROR_STOP=1", url, *arguments, input=typed, start_new_session=True
    )


def test_psql_manages_and_lists_rights(unused):
    psql(unused, "CREATE USER bob CONNECTION LIMIT 2", "CREATE ROLE staff ROLE bob")
    psql(unused, r"\password bob", typed=f"{PASSWORD}\n{PASSWORD}\n")
    assert psql(unused, "SELECT current_user", user="bob") == "bob\n"
    psql(unused, "GRANT SELECT ON dept TO staff WITH GRANT OPTION", "GRANT SELECT (name) ON dept TO bob")
    psql(unused, "ALTER TABLE dept ENABLE ROW LEVEL SECURITY", "CREATE POLICY small ON dept TO bob USING (id < 20)")
    psql(unused, "ALTER ROLE bob SET statement_timeout = '5s'")
    assert psql(unused, r"\du bob", r"\du staff") == "bob|2 connections\nstaff|Cannot login\n"
    listed = re.sub(r"\b(ana|veer)\b", "owner", psql(unused, r"\dp dept", r"\drg bob", r"\drds bob"))
    assert listed.splitlines() == [
        "public|dept|table|owner=arwdDxtm/owner",
        "staff=r*/owner|name:",
        "  bob=r/owner|small:",
        "  (u): (id < 20)",
        "  to: bob",
        "bob|staff|INHERIT, SET|owner",
        "bob||statement_timeout=5s",
    ]
    assert 'POLICY "small"' in psql(unused, r"\t off", r"\a", r"\d dept")


@pytest.mark.parametrize(
    "password", ["pass\u1d43", "\u2168 \u00a0x\u00ad", "\u05d0a", "\u00ad", "tab\t\u00aa", "\U0001f600\u00aa"]
)
def test_passwords_are_prepared_as_libpq_does(unused, password):
    connect(unused).execute(f"CREATE USER bob PASSWORD '{password}'")
    assert rows(connect(unused, "bob", password=password), "SELECT current_user") == ["bob"]


def test_a_login_is_bound_to_its_tls_connection(unused):
    for binding in ["require", "disable"]:
        assert rows(connect(unused, sslmode="require", channel_binding=binding), "SELECT 1") == ["1"]


@pytest.mark.parametrize("key", ["rsa:2048 -sha512", "ec -pkeyopt ec_paramgen_curve:P-384 -sha384", "ed25519"])
def test_sighup_reloads_users_and_the_certificate(certificate, tmp_path, key):
    verifier = run(*veer_command("hash-password"), input=f"{PASSWORD}\n").strip()
    config, files = tmp_path / "veer.toml", [shutil.copy(file, tmp_path) for file in certificate]

    def configure(*names):
        users = (f'[[users]]\nname = "{name}"\npassword = "{verifier}"\n' for name in names)
        config.write_text('role = "admin"\n'.join(users))

    def hang_up(server: Server, outcome):
        before = server.log.read_text().count(outcome)
        os.kill(server.pid, signal.SIGHUP)
        deadline = time.monotonic() + 60
        while server.log.read_text().count(outcome) == before:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    configure("ana", "bob")
    with veer("--config", config, "--tls-cert", files[0], "--tls-key", files[1]) as server:
        admin, removed = connect(server), connect(server, "bob")
        configure("ana", "cyd")
        request = f"req -x509 -newkey {key} -nodes -subj /CN=renewed -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *request.split(), "-out", files[0], "-keyout", files[1]], check=True, capture_output=True
        )
        hang_up(server, "reloaded the users")
        verified = {
            "sslmode": "verify-full",
            "sslrootcert": files[0],
            "channel_binding": "prefer" if key == "ed25519" else "require",
        }
        assert rows(connect(server, "cyd", **verified), "SELECT count(*) FROM emp") == ["12"]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            removed.execute("TABLE emp")
        for bad in ["[[users]", ""]:
            config.write_text(bad)
            hang_up(server, "was not reloaded")
            assert answer(server, {}, "cyd", "SELECT 1") == ["1"]
            assert answer(server, {}, "eve", "SELECT 1") == REFUSALS[:1]
        configure("ana", "eve")
        assert rows(admin, "SELECT pg_reload_conf()") == ["t"]
        assert answer(server, {}, "eve", "SELECT 1") == ["1"]
