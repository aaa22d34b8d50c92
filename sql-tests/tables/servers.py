"""Starts Veer, MinIO and SeaweedFS on loopback, each with its own keys."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psycopg

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))

from serving import serve

MINIO = ROOT / "sql-tests/.tools/minio/bin/minio"
WEED = ROOT / "sql-tests/.tools/seaweedfs/bin/weed"
KEY, SECRET = "veer", "veer-test-key"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def session(
    veer: str | Path, *flags: str | Path, env: Mapping[str, str] | None = None
) -> Iterator[psycopg.Connection[Any]]:
    """The server has no variables but `env`."""
    with (
        serve(veer, "--threads", "2", *flags, env={"VEER_LOG": "info,query=off", **(env or {})}) as server,
        psycopg.connect(server.url, autocommit=True, prepare_threshold=None) as connection,
    ):
        yield connection


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(command: Sequence[str | Path], env: Mapping[str, str], ready: str) -> Iterator[None]:
    """Waits until the URL `ready` answers."""
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 90
            while not answers(ready):
                assert process.poll() is None and time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def answers(url: str) -> bool:
    try:
        DIRECT.open(url, timeout=5).close()
    except urllib.error.HTTPError as error:
        return error.code < 500
    except OSError:
        return False
    return True


@contextlib.contextmanager
def minio() -> Iterator[str]:
    """Gives its endpoint. It has the buckets `lake` and `other`."""
    with tempfile.TemporaryDirectory() as folder:
        for bucket in ("lake", "other"):
            Path(folder, "data", bucket).mkdir(parents=True)
        address = f"127.0.0.1:{free_ports(1)[0]}"
        env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": folder}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        command = [MINIO, "server", f"{folder}/data", "--address", address]
        with running(list(map(str, command)), env, f"http://{address}/minio/health/cluster"):
            yield f"http://{address}"


@contextlib.contextmanager
def seaweedfs() -> Iterator[str]:
    """Gives the address of its Iceberg catalog, which has the warehouse `lake`."""
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = dict(zip([*names, "s3.port.iceberg"], free_ports(len(names) + 1), strict=True))
        command = [str(WEED), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
        command += ["-master.telemetry=false", "-volume.max=20", "-master.volumeSizeLimitMB=16"]
        command += [f"-{name}={port}" for name, port in ports.items()]
        catalog, s3 = (f"http://127.0.0.1:{ports[name]}" for name in ("s3.port.iceberg", "s3.port"))
        with running(command, {"HOME": folder}, f"{catalog}/v1/config"):
            body, kind = json.dumps({"name": "lake"}).encode(), {"Content-Type": "application/x-amz-json-1.1"}
            DIRECT.open(urllib.request.Request(f"{s3}/buckets", body, kind, method="PUT"), timeout=60).close()
            yield catalog
