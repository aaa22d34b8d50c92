"""Starts Veer and PostgreSQL 18 with the same tables, password and certificate. Each test runs against both."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright

SUITES = Path(__file__).resolve().parents[1]
TOOLS = SUITES / ".tools"
POSTGRES_BIN = TOOLS / "postgresql/bin"
PASSWORD = "test-password"
DATABASE = "changed"
LARGE = "SELECT n, 'row ' || n AS label FROM generate_series(1, 200000) n"
SLOW = "SELECT count(*) FROM generate_series(1, 20000) a, generate_series(1, 2000000) b WHERE a + b < 0 OR a * 1.5 < -b"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
TABLES = {"dept", "emp", "orders"}
EMP_COLUMNS = ["id", "name", "dept_id", "manager_id", "salary", "bonus", "hired", "active"]


@dataclass
class Server:
    port: int
    log: Path | None = None
    pid: int | None = None

    @property
    def url(self):
        return f"postgresql://ana:{PASSWORD}@127.0.0.1:{self.port}/lake"

    @property
    def keywords(self):
        return {"host": "127.0.0.1", "port": self.port, "user": "ana", "password": PASSWORD}


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("SQL_TESTS_REQUIRE_ALL") else pytest.skip)(f"{what} is not installed")


def run(*command, timeout=120, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def cancelled_by(cancel):
    """Calls `cancel` again and again, since a request that comes before its query is lost."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.3):
            cancel()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def veer_command(*arguments):
    return [os.path.abspath(os.environ.get("VEER_BINARY", SUITES.parent / "target/debug/veer")), *arguments]


def clean_environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.startswith("VEER_")} | variables


@contextlib.contextmanager
def veer(*flags, data=SUITES / "queries/data", **variables):
    command = veer_command("serve", "--data", data, "--listen", "127.0.0.1:0", *flags)
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stderr=log, env=clean_environment(**variables))
        try:
            while not (found := re.search(r"listening on [\d.]+:(\d+)", Path(log.name).read_text())):
                assert process.poll() is None, Path(log.name).read_text()
                time.sleep(0.02)
            yield Server(int(found[1]), Path(log.name), process.pid)
        finally:
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    need(shutil.which("openssl"), "openssl")
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-keyout", folder / "server.key", "-out", folder / "server.crt")
    return folder / "server.crt", folder / "server.key"


@pytest.fixture(scope="session")
def postgres(certificate):
    need((POSTGRES_BIN / "postgres").exists(), "PostgreSQL 18")
    sys.path.insert(0, str(SUITES / "queries"))
    import make_data

    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name, socket.socket() as probe:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        for path in [folder, *(shutil.copy(file, folder) for file in certificate)] if user else []:
            shutil.chown(path, user)
        cert, key = (folder / file.name if user else file for file in certificate)
        programs = POSTGRES_BIN
        if subprocess.call(["test", "-x", programs / "postgres"], cwd=folder, user=user):
            # The checkout is closed to that user, and an installation cannot be moved.
            run("micromamba", "create", "-qy", "-p", folder / "postgresql", "-c", "conda-forge", "postgresql=18")
            programs = folder / "postgresql/bin"
        setup = f"-D data -U ana --pwfile password -A scram-sha-256 -E UTF8 --locale C.UTF-8 -N -c ssl_cert_file={cert}"
        run(programs / "initdb", *setup.split(), "-c", f"ssl_key_file={key}", cwd=folder, user=user)
        probe.bind(("127.0.0.1", 0))
        server = Server(probe.getsockname()[1])
        probe.close()
        options = f"-D data -p {server.port} -h 127.0.0.1 -k {folder} -l -F -c timezone=UTC".split()
        process = subprocess.Popen(
            [programs / "postgres", *options], cwd=folder, user=user, stderr=subprocess.DEVNULL, env={"HOME": name}
        )
        try:
            while subprocess.call([POSTGRES_BIN / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(server.port)]):
                assert process.poll() is None, "PostgreSQL did not start"
                time.sleep(0.05)
            with psycopg.connect(server.url, dbname="postgres", autocommit=True) as conn:
                conn.execute("CREATE DATABASE lake")
            with psycopg.connect(server.url) as conn:
                for table, (spec, text) in make_data.TABLES.items():
                    make_data.load(conn, table, spec, make_data.parse_rows(text))
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


@pytest.fixture(scope="session", params=["veer", "postgres"])
def server(request, certificate):
    if request.param == "postgres":
        yield request.getfixturevalue("postgres")
        return
    flags = ["--tls-cert", certificate[0], "--tls-key", certificate[1]]
    with veer(*flags, VEER_USER="ana", VEER_PASSWORD=PASSWORD) as started:
        yield started


@contextlib.contextmanager
def own_database(postgres, template):
    with psycopg.connect(postgres.url, dbname="postgres", autocommit=True) as conn:
        conn.execute(f"CREATE DATABASE {DATABASE} TEMPLATE {template}")
        yield postgres
        conn.execute(f"DROP DATABASE {DATABASE} (FORCE)")
        made = conn.execute("SELECT string_agg(rolname, ', ') FROM pg_roles WHERE rolname !~ '^(pg_|ana$)'").fetchone()
        conn.execute(f"DROP ROLE IF EXISTS {made[0] or 'nobody'}")


@pytest.fixture(params=["veer", "postgres"])
def unused(request, certificate, tmp_path):
    """A server whose roles and rights the test may change."""
    if request.param == "veer":
        flags = ["--catalog", tmp_path, "--tls-cert", certificate[0], "--tls-key", certificate[1]]
        server = veer(*flags, VEER_USER="ana", VEER_PASSWORD=PASSWORD)
    else:
        server = own_database(request.getfixturevalue("postgres"), "lake")
    with server as started:
        yield started


@pytest.fixture
def empty_veer(tmp_path):
    (tmp_path / "lake").mkdir()
    with veer("--writable", data=tmp_path / "lake", VEER_USER="ana", VEER_PASSWORD=PASSWORD) as started:
        yield started


@pytest.fixture
def empty_postgres(postgres):
    with own_database(postgres, "template0") as started:
        yield started


@pytest.fixture(params=["veer", "postgres"])
def empty(request):
    """A server without tables, to which the test may write."""
    return request.getfixturevalue(f"empty_{request.param}")


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
