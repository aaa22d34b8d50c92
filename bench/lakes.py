"""Times lakes on disk and in S3. Needs curl.

lakes.py VEER MINIO queries QUERIES DATA   A folder of queries. DATA holds one Parquet file for each table.
lakes.py VEER MINIO partitions             One partition of 20,000 files, in each format. Needs sql-tests/tables/requirements.txt.
lakes.py VEER MINIO failures               How long a query takes to fail.
"""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from serving import serve

KEY, SECRET = "veer", "veer-test-key"
DELAY = 0.03
# For each request, whether it was for a range.
requests: list[bool] = []


def relay(client: socket.socket, port: int) -> None:
    """Delays each request. Answers pass through the kernel, to leave the CPU to the servers."""

    def answer() -> None:
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
        with contextlib.suppress(OSError):
            while size := os.splice(server.fileno(), writer, 1 << 20):
                while size:
                    size -= os.splice(reader, client.fileno(), size)
            client.shutdown(socket.SHUT_RDWR)
        os.close(reader)
        os.close(writer)

    with contextlib.suppress(ConnectionRefusedError), client, socket.create_connection(("127.0.0.1", port)) as server:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=answer, daemon=True)
        answers.start()
        with contextlib.suppress(OSError):
            while request := client.recv(1 << 16):
                requests.append(b"\r\nrange: " in request)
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
def s3(minio: str, folder: Path, data: Path) -> Iterator[tuple[dict[str, str], subprocess.Popen[bytes]]]:
    """Gives the variables that reach a copy of `data` in the bucket `lake`, and the server."""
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
            bucket = f"http://127.0.0.1:{port}/lake"
            uploads = (
                f'-T "{file}"\nurl "{bucket}/{quote(str(file.relative_to(data)))}"\n'
                for file in data.rglob("*")
                if file.is_file()
            )
            subprocess.run(
                [*curl, "--parallel", "--parallel-max", "4", "--no-progress-meter", "-K", "-"],
                input="".join(uploads),
                text=True,
                check=True,
            )
            os.sync()
            variables = {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{start_proxy(port)}",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
            }
            yield variables, process
        finally:
            process.kill()


@contextlib.contextmanager
def session(veer: str, data: str, env: dict[str, str], *flags: str | Path) -> Iterator[psycopg.Connection]:
    with (
        serve(veer, "--data", data, *flags, env=env) as server,
        psycopg.connect(server.url, autocommit=True, prepare_threshold=None) as connection,
    ):
        yield connection


def run(connection: psycopg.Connection, label: str, queries: list[bytes]) -> list[object]:
    requests.clear()
    start = time.perf_counter()
    answers: list[object] = [connection.execute(query).fetchall() for query in queries]
    seconds = time.perf_counter() - start
    print(f"{label}: {seconds:.3f} s, {len(requests)} requests, {sum(requests)} for ranges", flush=True)
    return answers


def small_file() -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table({name: range(100) for name in "abcde"}), buffer)
    return bytes(buffer.getvalue())


def partitions(veer: str, minio: str, folder: Path) -> None:
    """The three tables have the same files."""
    sys.path.append(str(Path(__file__).resolve().parents[1] / "sql-tests/tables"))
    import many_files

    lake = folder / "many"
    files = many_files.write_files(lake / "plain", 2000, 10)
    for name in ("delta", "iceberg"):
        shutil.copytree(lake / "plain", lake / name, copy_function=os.link)
    many_files.as_delta(
        lake / "delta", [[lake / "delta" / it.relative_to(lake / "plain") for it in day] for day in files]
    )
    many_files.as_iceberg(
        lake / "iceberg", [[lake / "iceberg" / it.relative_to(lake / "plain") for it in day] for day in files], 20
    )

    def ask(label: str, data: str, env: dict[str, str], *flags: str | Path) -> None:
        for table in ("delta", "iceberg", "plain"):
            with session(veer, data, env, *flags) as connection:
                for turn, day in (("first", 9), ("another partition", 1500)):
                    query = f"SELECT sum(a) FROM {table} WHERE day = {day}".encode()
                    assert run(connection, f"{label}, {table}, {turn}", [query]) == [[(49500,)]]

    ask("disk", str(lake), {})
    with s3(minio, folder, lake) as (env, _):
        ask("S3", "s3://lake", env)
        for label in ("S3 with an empty cache folder", "S3 after a restart"):
            ask(label, "s3://lake", env, "--cache-dir", folder / "cache")


def failures(veer: str, minio: str, folder: Path) -> None:
    (lake := folder / "one").mkdir()
    (lake / "t.parquet").write_bytes(small_file())

    def fail(label: str, connection: psycopg.Connection) -> None:
        start = time.perf_counter()
        try:
            connection.execute("SELECT sum(a) FROM t WHERE b > 5")
        except psycopg.Error as error:
            print(f"{label}: {time.perf_counter() - start:.2f} s, {error.sqlstate} {error.diag.message_primary}")
        else:
            sys.exit(f"{label}: the query did not fail")

    with s3(minio, folder, lake) as (env, store):
        with session(veer, "s3://lake", env | {"AWS_SECRET_ACCESS_KEY": "wrong"}) as connection:
            fail("wrong credentials", connection)
        for label, stop in (("stalled", signal.SIGSTOP), ("down", signal.SIGKILL)):
            with session(veer, "s3://lake", env) as fresh, session(veer, "s3://lake", env) as used:
                used.execute("SELECT count(*) FROM t")
                store.send_signal(stop)
                with ThreadPoolExecutor() as pool:
                    list(pool.map(fail, [f"{label}, table unknown", f"{label}, footers known"], [fresh, used]))
            store.send_signal(signal.SIGCONT)


def queries(veer: str, minio: str, folder: Path, suite: str, data: str) -> None:
    texts = [path.read_bytes() for path in sorted(Path(suite).glob("*.sql"))]
    with session(veer, data, {}) as local:
        local.execute("SET veer.cache = off")
        expected = run(local, "disk, first", texts)
        run(local, "disk, again", texts)
    with s3(minio, folder, Path(data)) as (env, _), session(veer, "s3://lake", env) as remote:
        for cache in ("off", "on"):
            remote.execute(f"SET veer.cache = {cache}".encode())
            for turn in ("first", "again"):
                assert run(remote, f"S3, cache {cache}, {turn}", texts) == expected


def main(veer: str, minio: str, part: str, *inputs: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if part == "queries":
            queries(veer, minio, Path(folder), *inputs)
        else:
            {"partitions": partitions, "failures": failures}[part](veer, minio, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
