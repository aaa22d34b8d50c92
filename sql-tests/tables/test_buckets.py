"""What is fetched from S3, and with which credentials."""

import json
import os
import subprocess
import sys
import time

import many_files
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from conftest import VEER, answer, copy_table
from deltalake import write_deltalake
from row_deletes import write_hint
from test_changes import iceberg_table


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_large_table_is_pruned_before_its_files_are_opened(bucket, tmp_path, kind):
    partitions = many_files.write_files(tmp_path / "t", 110, 10)
    if kind == "delta":
        many_files.as_delta(tmp_path / "t", partitions)
    else:
        many_files.as_iceberg(tmp_path / "t", partitions, 5)
    with servers.session(VEER, "--data", tmp_path) as veer:
        assert answer(veer, "SELECT count(DISTINCT day), sum(a) FROM t WHERE b < 10") == "110,49500"
        assert answer(veer, "SELECT files, rows FROM veer.tables") == "1100,110000"
    # Only the files that the queries below may read are uploaded.
    for files in partitions[20:100]:
        for file in files:
            file.unlink()
    bucket.upload(tmp_path, f"lake/many_{kind}")
    with servers.session(VEER, "--data", f"s3://lake/many_{kind}", env=bucket.env) as veer:
        bucket.proxy.take()
        assert answer(veer, "SELECT sum(a) FROM t WHERE day = 7") == "49500"
        assert len(bucket.proxy.take()) < 40
        assert answer(veer, "SELECT count(*) FROM t") == "110000"
        assert answer(veer, "SELECT count(*), max(day) FROM t WHERE day BETWEEN 20 AND 29") == "10000,29"
        assert answer(veer, "SELECT a FROM t LIMIT 1") == "0"
        assert answer(veer, "SELECT sum(a) FROM t").startswith("58P01")


def test_a_refresh_reads_only_what_is_new(bucket, tmp_path):
    rows = pa.table({"id": [1]})
    table = iceberg_table(tmp_path / "i", rows)
    with servers.session(VEER, "--data", "s3://lake/growing", env=bucket.env) as veer:
        for count in (1, 2, 3):
            table.append(rows)
            write_hint(table, tmp_path / "i")
            write_deltalake(tmp_path / "d", rows, mode="append")
            new = [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_mtime > 1]
            for path in new:
                with bucket.files.open_output_stream(f"lake/growing/{path.relative_to(tmp_path)}") as stream:
                    stream.write(path.read_bytes())
                os.utime(path, (1, 1))
            assert answer(veer, "REFRESH") == ""
            assert answer(veer, "SELECT sum(id) FROM (TABLE d UNION ALL TABLE i) u") == str(2 * count)
            fetched = [path for path in bucket.fetched("") if "_last_checkpoint" not in path]
            # A data file each, a commit, and Iceberg's hint, metadata, list and manifest.
            assert len(fetched) == 7, fetched


def test_the_disk_cache_outlasts_a_restart_and_is_never_wrong(bucket, tmp_path):
    lake, cache = tmp_path / "lake", tmp_path / "cache"
    (lake / "plain").mkdir(parents=True)
    for name in ("delta_orders", "iceberg_events"):
        copy_table(name, lake)
    pq.write_table(pa.table({"id": range(500_000), "other": range(500_000)}), lake / "plain/a.parquet")
    bucket.upload(lake, "lake/cached")

    def run():
        tables = ["plain", "delta_orders", "iceberg_events"]
        query = "SELECT " + " || ' ' || ".join(f"(SELECT sum(id) FROM {name})" for name in tables)
        command = [VEER, "query", query, "--data", "s3://lake/cached", "--cache-dir", cache, "--cache-size", "64MiB"]
        return subprocess.run(command, env=bucket.env, capture_output=True, text=True, check=True).stdout

    assert "124999750000 10 8" in run()
    assert bucket.fetched(".parquet")
    assert "124999750000 10 8" in run()
    assert [path.rsplit("/", 1)[1] for path in bucket.fetched("")] == ["_last_checkpoint", "version-hint.text"]

    blocks = [path for path in cache.rglob("*/*") if path.is_file()]
    assert sum(path.stat().st_size for path in blocks) <= 64 << 20
    for path in blocks:
        content = bytearray(path.read_bytes())
        content[5000::997] = bytes(byte ^ 1 for byte in content[5000::997])
        path.write_bytes(content)
    assert "124999750000 10 8" in run()

    pq.write_table(pa.table({"id": range(1, 500_001), "other": range(500_000)}), lake / "plain/a.parquet")
    bucket.upload(lake / "plain", "lake/cached/plain")
    assert "125000250000 10 8" in run()

    # No format replaces a data file in place, but a user may.
    (file,) = lake.glob("delta_orders/region=a*/*.parquet")
    pq.write_table(pq.ParquetFile(file).read().set_column(0, "id", [[5]]), file)
    bucket.upload(file.parent, f"lake/cached/delta_orders/{file.parent.name}")
    assert "125000250000 11 8" in run()


def test_a_damaged_file_is_not_kept(bucket, tmp_path):
    folder = copy_table("iceberg_equality", tmp_path / "lake")
    bucket.upload(folder, "lake/mended/t")
    (manifest, *_) = folder.glob("metadata/*-m0.avro")
    with bucket.files.open_output_stream(f"lake/mended/t/metadata/{manifest.name}") as stream:
        stream.write(manifest.read_bytes()[:-20])
    flags = ["--data", "s3://lake/mended", "--cache-dir", tmp_path / "cache", "--cache-size", "64MiB"]
    with servers.session(VEER, *flags, env=bucket.env) as veer:
        assert answer(veer, "SELECT sum(id) FROM t").startswith("XX001")
        bucket.upload(folder, "lake/mended/t")
        assert answer(veer, "SELECT sum(id) FROM t") == "10"


def test_two_servers_do_not_share_a_cache_folder(tmp_path):
    flags = ["--data", tmp_path, "--cache-dir", tmp_path / ".cache", "--cache-size", "64MiB"]
    with servers.session(VEER, *flags):
        second = subprocess.run(
            [VEER, "query", "SELECT 1", *flags], env={}, capture_output=True, text=True, check=False
        )
    assert "another server is using it" in second.stderr


def test_profiles(bucket, tmp_path):
    copy_table("delta_stamped", tmp_path / "lake")
    bucket.upload(tmp_path / "lake", "lake/profiles")
    (tmp_path / ".aws").mkdir()
    keys = f"aws_access_key_id = {servers.KEY}\naws_secret_access_key = {servers.SECRET}\n"
    (tmp_path / ".aws/credentials").write_text(f"[default]\n{keys}[wrong]\n{keys.replace(servers.SECRET, 'other')}")
    # Each time it runs, it gives keys for a second or two.
    program, calls = tmp_path / "keys.py", tmp_path / "calls"
    given = {"Version": 1, "AccessKeyId": servers.KEY, "SecretAccessKey": servers.SECRET}
    program.write_text(
        f"import json, time\nopen({str(calls)!r}, 'a').write('.')\n"
        "end = time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(time.time() + 2))\n"
        f"print(json.dumps({json.dumps(given)} | {{'Expiration': end}}))"
    )
    config = f"[profile tool]\nendpoint_url = {bucket.endpoint}\ncredential_process = {sys.executable} {program}\n"
    (tmp_path / ".aws/config").write_text(config)
    home = {"HOME": str(tmp_path), "PATH": os.defpath, "AWS_METADATA_ENDPOINT": "http://127.0.0.1:1"}
    endpoint = {"AWS_ENDPOINT_URL": bucket.endpoint}
    query = "SELECT sum(id) FROM delta_stamped"
    for env, wanted in [
        (endpoint, "6"),
        (endpoint | {"AWS_PROFILE": "wrong"}, "58030"),
        (endpoint | {"AWS_PROFILE": "wrong"} | bucket.keys, "6"),
        (endpoint | {"VEER_STORE__PROFILE": "wrong"} | bucket.keys, "58030"),
    ]:
        with servers.session(VEER, "--data", "s3://lake/profiles", env=home | env) as veer:
            assert answer(veer, query).split(" ")[0] == wanted, env
    with servers.session(VEER, "--data", "s3://lake/profiles", env=home | {"AWS_PROFILE": "tool"}) as veer:
        assert answer(veer, query) == "6"
        before = calls.read_text()
        time.sleep(1.1)
        assert (answer(veer, "REFRESH"), answer(veer, query)) == ("", "6")
        assert len(calls.read_text()) > len(before)
