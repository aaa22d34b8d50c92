"""Veer's own users, limits and TLS, as a real driver meets them."""

import shutil
import socket
import subprocess
import time

import psycopg
import pytest
from conftest import PASSWORD, SLOW, SUITES, cancelled_by, clean_environment, run, veer, veer_command
from psycopg import errors

USERS = {"ana": 'role = "admin"', "bob": "", "cyd": 'tables = ["emp"]', "dan": "schemas = []"}


@pytest.fixture(scope="module")
def verifier():
    return run(*veer_command("hash-password"), input=f"{PASSWORD}\n").strip()


@pytest.fixture(scope="module")
def guarded(verifier, tmp_path_factory):
    config = tmp_path_factory.mktemp("users") / "veer.toml"
    config.write_text(
        "".join(f'[[users]]\nname = "{name}"\npassword = "{verifier}"\n{rest}\n' for name, rest in USERS.items())
    )
    with veer("--config", config, "--log", "debug", "--memory-limit", "16MiB") as server:
        yield server


def connect(server, user="ana", **options):
    return psycopg.connect(server.url, user=user, autocommit=True, **options)


def column(conn, sql, *parameters):
    return [row[0] for row in conn.execute(sql, parameters or None)]


def refusal(server, user="ana", **options):
    with pytest.raises(psycopg.OperationalError) as raised:
        connect(server, user, **options)
    return str(raised.value)


def test_wrong_user_and_password_look_alike(guarded, verifier):
    wrong = refusal(guarded, password="wrong-secret")
    assert "password authentication failed" in wrong and refusal(guarded, "eve").replace("eve", "ana") == wrong
    shown = str(
        [connect(guarded).execute(f"TABLE {name}").fetchall() for name in ["pg_authid", "pg_shadow", "pg_settings"]]
    )
    assert not any(secret in shown + guarded.log.read_text() for secret in [PASSWORD, "wrong-secret", verifier[-20:]])


def test_a_limited_user_reads_only_granted_files_and_defines_nothing(verifier, tmp_path):
    lake, config = tmp_path / "lake", tmp_path / "veer.toml"
    lake.mkdir()

    def add(name):
        shutil.copy(SUITES / "queries/data/dept.parquet", lake / f"{name}.parquet")

    for name in ["Orders", "twin", "Twin", "secret"]:
        add(name)
    users = {"ana": 'role = "admin"', "cyd": 'tables = ["orders", "twin", "shown"]'}
    config.write_text(
        "".join(f'[[users]]\nname = "{name}"\npassword = "{verifier}"\n{rest}\n' for name, rest in users.items())
    )
    with veer("--config", config, data=lake) as server:
        connect(server).execute("CREATE VIEW shown AS SELECT min(id) FROM read_parquet('secret.parquet')")
        add("shown")
        conn = connect(server, "cyd")
        assert column(conn, "SELECT DISTINCT table_name FROM veer.files ORDER BY 1") == ["Orders", "twin"]
        assert column(conn, "TABLE shown") == column(conn, "SELECT min(id) FROM orders") == [10]
        assert column(conn, "SELECT id FROM read_parquet(%s) WHERE id = %s", "Orders.parquet", 20) == [20]
        paths = ["secret.parquet", "Twin.parquet", "shown.parquet", "missing", "*", "twi?.parquet", "_veer", lake]
        for sql in [
            *(f"SELECT * FROM read_parquet('{path}')" for path in paths),
            "CREATE TEMP VIEW v AS SELECT * FROM read_parquet('secret.parquet')",
            "CREATE SCHEMA s",
            "CREATE VIEW v AS SELECT 1",
            "CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION 'twin.parquet'",
            "COMMENT ON TABLE twin IS 'mine'",
            "DROP VIEW shown",
            "DROP SCHEMA public",
        ]:
            with pytest.raises(errors.InsufficientPrivilege):
                conn.execute(sql)
        conn.execute("REFRESH TABLE twin")
        with pytest.raises(errors.UndefinedTable):
            conn.execute("REFRESH TABLE secret")


def test_a_limited_user_sees_only_what_is_granted(guarded):
    conn, dept = connect(guarded, "cyd"), column(connect(guarded), "SELECT 'dept'::regclass::oid")[0]
    assert column(conn, "SELECT count(*) FROM emp") == [12]
    assert column(conn, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == ["emp"]
    assert column(conn, "SELECT DISTINCT table_name FROM information_schema.columns WHERE table_schema = 'public'") == [
        "emp"
    ]
    assert column(conn, "SELECT rolname FROM pg_roles WHERE rolcanlogin") == ["cyd"]
    assert column(conn, f"SELECT concat(pg_table_size({dept}), to_regclass('dept'), {dept}::regclass)") == [str(dept)]
    for sql in [
        "TABLE dept",
        "TABLE public.DEPT",
        "COPY dept TO STDOUT",
        "CREATE TEMP VIEW v AS TABLE dept",
        "TABLE dep",
    ]:
        with pytest.raises(errors.UndefinedTable) as raised:
            conn.execute(sql)
        assert "dept" not in (raised.value.diag.message_hint or "")
    assert column(connect(guarded, "dan"), "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []
    assert column(connect(guarded), "SELECT has_table_privilege('cyd', 'dept', 'select')") == [False]


def test_only_an_admin_sees_and_stops_others(guarded):
    admin, reader, other = (connect(guarded, user) for user in ["ana", "bob", "cyd"])
    pid = other.info.backend_pid
    assert set(column(reader, "SELECT usename FROM pg_stat_activity")) == {"bob"}
    for function in ["pg_cancel_backend", "pg_terminate_backend"]:
        with pytest.raises(errors.InsufficientPrivilege):
            reader.execute(f"SELECT {function}({pid})")
    cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active' AND query = %s"
    with cancelled_by(lambda: admin.execute(cancel, [SLOW])), pytest.raises(errors.QueryCanceled):
        other.execute(SLOW)
    assert column(admin, f"SELECT pg_terminate_backend({pid})") == [True]
    with pytest.raises(errors.AdminShutdown):
        other.execute(SLOW)


def test_temporary_tables_are_private_and_spill(guarded):
    conn = connect(guarded, "bob")
    conn.execute("CREATE TEMP TABLE t AS SELECT generate_series(1, 10000000) n")
    assert column(conn, "SELECT sum(n) FROM t") == [50000005000000]
    for _ in range(5):
        conn.execute("DROP TABLE IF EXISTS t; CREATE TEMP TABLE t AS SELECT generate_series(1, 1000000)")
    assert column(connect(guarded), "SELECT count(*) FROM pg_class WHERE relpersistence = 't'") == [0]


def test_required_tls(certificate):
    with veer("--tls-cert", certificate[0], "--tls-key", certificate[1], "--require-tls") as server:
        assert "only connections with TLS" in refusal(server, sslmode="disable")
        conn = connect(server, sslmode="verify-full", sslrootcert=certificate[0])
        assert column(conn, "SELECT ssl FROM pg_stat_ssl") == [True]


def test_connection_limit_and_login_timeout():
    with veer("--max-connections", "1", VEER_LOGIN_TIMEOUT="1") as server:
        with socket.create_connection(("127.0.0.1", server.port), timeout=20) as silent, connect(server):
            assert "too many clients" in refusal(server)
            assert silent.recv(100) == b""
        time.sleep(0.2)
        assert column(connect(server), "SELECT 1") == [1]


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ('[[users]]\nname = "a"\npassword = "plain-secret"', "not a SCRAM-SHA-256 verifier"),
        ('[[users]]\nname = "a"\npassword = plain-secret', "invalid configuration"),
        ("require_tls = true", "needs tls_cert"),
        ('listen = "0.0.0.0:0"', "only loopback"),
    ],
)
def test_refuses_to_start(config, problem, tmp_path):
    (tmp_path / "veer.toml").write_text(config)
    command = veer_command("serve", "--data", SUITES / "queries/data", "--config", tmp_path / "veer.toml")
    done = subprocess.run(command, capture_output=True, text=True, timeout=20, env=clean_environment(), check=False)
    assert done.returncode == 1 and problem in done.stderr and "plain-secret" not in done.stderr
