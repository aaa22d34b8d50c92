"""Times a folder of queries from disk and from S3, and one partition of a table of 20,000 files.

Usage: lakes.py VEER MINIO QUERIES DATA. DATA holds one Parquet file for each table. Needs curl.
"""

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq

KEY, SECRET = "veer", "veer-test-key"
DELAY = 0.03
range_requests: list[bytes] = []


def relay(client: socket.socket, port: int) -> None:
    """Delays each request. Answers pass through the kernel, to leave the CPU to the servers."""

    def answer() -> None:
        reader, writer = os.pipe()
        with contextlib.suppress(OSError):
            while size := os.splice(server.fileno(), writer, 1 << 20):
                while size:
                    size -= os.splice(reader, client.fileno(), size)
        os.close(reader)
        os.close(writer)

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=answer, daemon=True)
        answers.start()
        with contextlib.suppress(OSError):
            while request := client.recv(1 << 16):
                range_requests.extend(re.findall(rb"\r\nrange: ", request))
                time.sleep(DELAY)
                server.sendall(request)
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
        answers.join()


def start_proxy(port: int) -> int:
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)

    def accept() -> None:
        while True:
            threading.Thread(target=relay, args=(listener.accept()[0], port), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])


@contextlib.contextmanager
def s3(minio: str, folder: Path, data: Path) -> Iterator[dict[str, str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "store/lake").mkdir(parents=True)
    env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(folder)}
    env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [minio, "server", "--quiet", str(folder / "store"), "--address", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, env=env) as process:
        try:
            curl = ["curl", "-sf", "--noproxy", "*", "--retry", "6", "--retry-all-errors"]
            curl += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{KEY}:{SECRET}"]
            curl += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
            for file in data.glob("*.parquet"):
                url = f"http://127.0.0.1:{port}/lake/{file.name}"
                subprocess.run([*curl, "-T", str(file), url], check=True)
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{start_proxy(port)}",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
            }
        finally:
            process.kill()


@contextlib.contextmanager
def serve(veer: str, data: str, env: dict[str, str]) -> Iterator[psycopg.Connection]:
    command = [veer, "serve", "--data", data, "--listen", "127.0.0.1:0", "--log", "info,query=off"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r" -p (\d+)", line) for line in process.stderr or [])
            url = f"postgresql://veer@127.0.0.1:{next(filter(None, found))[1]}/veer"
            with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
                yield connection
        finally:
            process.kill()


def run(connection: psycopg.Connection, label: str, queries: list[bytes]) -> list[object]:
    range_requests.clear()
    start = time.perf_counter()
    answers: list[object] = [connection.execute(query).fetchall() for query in queries]
    seconds = time.perf_counter() - start
    print(f"{label}: {seconds:.3f} s, {len(range_requests)} range requests", flush=True)
    return answers


def many_files(veer: str, lake: Path) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table({name: range(100) for name in "abcde"}), buffer)
    content = buffer.getvalue().to_pybytes()
    for partition in range(2000):
        (folder := lake / f"t/day={partition}").mkdir(parents=True)
        for number in range(10):
            (folder / f"{number}.parquet").write_bytes(content)
    with serve(veer, str(lake), {}) as connection:
        for day in range(4):
            query = f"SELECT sum(a) FROM t WHERE day = {day}".encode()
            assert run(connection, f"20,000 files, query {day + 1}", [query]) == [[(49500,)]]


def main(veer: str, minio: str, suite: str, data: str) -> None:
    queries = [path.read_bytes() for path in sorted(Path(suite).glob("*.sql"))]
    with tempfile.TemporaryDirectory() as folder:
        many_files(veer, Path(folder, "many"))
        with serve(veer, data, {}) as local:
            local.execute("SET veer.cache = off")
            expected = run(local, "disk, first", queries)
            run(local, "disk, again", queries)
        with s3(minio, Path(folder), Path(data)) as env, serve(veer, "s3://lake", env) as remote:
            for cache in ("off", "on"):
                remote.execute(f"SET veer.cache = {cache}".encode())
                for turn in ("first", "again"):
                    assert run(remote, f"S3, cache {cache}, {turn}", queries) == expected


if __name__ == "__main__":
    main(*sys.argv[1:])
