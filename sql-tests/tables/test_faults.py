"""A commit under faults: all of it is made or none, and all of it if the client was told so."""

import contextlib
import itertools
import shutil
import subprocess
from pathlib import Path

import crashes
import psycopg
import pytest
import servers
from conftest import VEER, answer, need
from proxy import Answer
from serving import started

SETUP = "CREATE TABLE t AS SELECT 0 AS n"
# It changes an existing table and the catalog, which is the longest way to a commit.
CHANGE = "UPDATE t SET n = n + 1; DROP TABLE IF EXISTS made; CREATE TABLE made AS TABLE t"
CALLS = ["fsync", "linkat", "mkdir", "unlink"]


def attempt(connection, checker):
    """Whether it was acknowledged."""
    before = int(answer(checker, "TABLE t"))
    outcome = answer(connection, CHANGE)
    after, made = map(int, answer(checker, "SELECT t.n, made.n FROM t, made").split(","))
    assert after == made and after in ([before, before + 1] if outcome else [before + 1]), outcome
    assert not outcome.startswith("XX"), outcome
    return not outcome


def check_is_tidy(checker, files):
    assert answer(checker, CHANGE) == answer(checker, "VACUUM RETAIN 0 HOURS") == ""
    location = answer(checker, "SELECT location FROM veer.tables WHERE table_name = 't'")
    assert len(files(location)) == 1


@pytest.mark.parametrize("fault", ["the store fails from there on", "an answer is lost"])
def test_each_request_to_a_bucket(bucket, fault):
    flags = ["--data", f"s3://lake/{fault[:2]}", "--writable", "--refresh-interval", "0"]
    with servers.session(VEER, *flags, env=bucket.keys | {"AWS_ENDPOINT_URL": bucket.endpoint}) as checker:
        assert answer(checker, SETUP) == answer(checker, CHANGE) == ""
        for step in itertools.count():
            writes = itertools.count()

            def handle(request, step=step, writes=writes):
                number = -1 if request.method in ("GET", "HEAD") else next(writes)
                if fault == "an answer is lost":
                    forwarded = bucket.proxy.forward(request)
                    return Answer(500) if number == step else forwarded
                return Answer(403) if number >= step else bucket.proxy.forward(request)

            bucket.proxy.handle = handle
            with servers.session(VEER, *flags, env=bucket.env) as connection:
                is_acknowledged = attempt(connection, checker)
            assert is_acknowledged or fault != "an answer is lost"
            if next(writes) <= step:
                break
        assert step > 6
        check_is_tidy(checker, bucket.data_files)


@pytest.mark.parametrize("fault", ["error=ENOSPC", "signal=KILL"])
def test_each_call_to_a_disk(tmp_path, fault):
    strace = shutil.which("strace")
    need(Path(strace or "/strace"))
    if subprocess.call([strace, "-o/dev/null", "true"]):
        pytest.skip("tracing is not permitted")
    flags, failures = ["--data", tmp_path, "--writable", "--threads", "1"], 0
    with servers.session(VEER, *flags[:3]) as checker:
        assert answer(checker, SETUP) == answer(checker, CHANGE) == ""
        for call in CALLS:
            for step in itertools.count(1):
                traced = [
                    strace,
                    "-f",
                    f"-o{tmp_path}/.trace",
                    f"-etrace={call}",
                    f"-einject={call}:{fault}:when={step}",
                ]
                with (
                    started([*traced, VEER, "serve", "--listen", "127.0.0.1:0", *flags], "listening on ", {}) as server,
                    contextlib.closing(psycopg.connect(server.url, autocommit=True)) as connection,
                ):
                    failures += not attempt(connection, checker)
                if not any(sign in (tmp_path / ".trace").read_text() for sign in ("INJECTED", "SIGKILL")):
                    break
        assert failures > 10
        check_is_tidy(checker, lambda location: list(Path(location).glob("*.parquet")))


def test_kills_on_disk(tmp_path):
    assert crashes.check(VEER, str(tmp_path), {}, kills=20)["acknowledged"] > 0


def test_kills_in_a_bucket(bucket):
    env = bucket.keys | {"AWS_ENDPOINT_URL": bucket.endpoint, "AWS_REGION": "us-east-1"}
    assert crashes.check(VEER, "s3://lake/kills", env, kills=20)["by delta-rs"] > 0
