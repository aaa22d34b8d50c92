"""Roles, grants and row policies. The cases of `sql-tests/rights` must give the same in Veer and in PostgreSQL."""

import os
import re
import shutil
import signal
import subprocess
import time

import psycopg
import pytest
from conftest import DATABASE, PASSWORD, POSTGRES_BIN, SUITES, Server, need, run, veer, veer_command
from transcripts import REFUSALS, answer, check, connect, rows


@pytest.mark.parametrize("path", sorted((SUITES / "rights").glob("*.txt")), ids=lambda path: path.stem)
def test_cases(unused, path):
    check(unused, path)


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
