"""Tables that change, or are damaged, while a server runs."""

import datetime as dt
import json
import os
import random
import re
import shutil
import subprocess

import fastavro
import many_files
import psycopg
import pyarrow as pa
import pytest
import servers
from conftest import VEER, answer, copy_table
from deltalake import DeltaTable, write_deltalake
from make_tables import add, start, struct_of
from pyiceberg.catalog.memory import InMemoryCatalog
from row_deletes import commit_to_delta, write_hint


def iceberg_table(folder, rows, **options):
    catalog = InMemoryCatalog("test", warehouse=folder.as_uri())
    catalog.create_namespace("test")
    return catalog.create_table("test.t", rows.schema, f"file://{folder}", **options)


def files_line(veer, query):
    return re.search(r"Files: ([^|]*)", answer(veer, query))[1]


def test_a_repeatable_read_transaction_sees_one_version(veer, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"id": [1]}))
    assert answer(veer, "BEGIN ISOLATION LEVEL REPEATABLE READ") == ""
    assert answer(veer, "TABLE t") == "1"
    write_deltalake(tmp_path / "t", pa.table({"id": [2], "more": [3]}), mode="overwrite", schema_mode="overwrite")
    assert answer(veer, "TABLE t") == "1"
    assert answer(veer, "COMMIT") == ""
    assert answer(veer, "TABLE t") == "2,3"
    assert answer(veer, "SELECT * FROM t VERSION AS OF %s", 0) == "1"
    write_deltalake(tmp_path / "t", pa.table({"id": [4]}), mode="overwrite", schema_mode="overwrite")
    assert answer(veer, "SELECT more FROM t VERSION AS OF %s", "1") == "3"
    # A client that asks for the columns first gets the current version's, and never rows of another form.
    raw = veer.pgconn
    raw.prepare(b"asked", b"SELECT * FROM t VERSION AS OF $1")
    assert raw.describe_prepared(b"asked").nfields == 1
    assert raw.exec_prepared(b"asked", [b"0"]).get_value(0, 0) == b"1"
    assert b"must not change" in raw.exec_prepared(b"asked", [b"1"]).error_message


def test_a_table_that_is_made_again_is_a_new_one(veer, tmp_path):
    for value in (1, 2):
        shutil.rmtree(tmp_path / "t", ignore_errors=True)
        commit_to_delta(
            tmp_path / "t", [*start(struct_of(id="long")), add(tmp_path / "t", "a.parquet", {"id": [value]})]
        )
        assert answer(veer, "TABLE t") == str(value)
    shutil.rmtree(tmp_path / "t/_delta_log")
    assert answer(veer, "SELECT format, rows FROM veer.tables") == "parquet,1"


def test_a_delta_version_is_found_by_the_time_of_its_file(veer, tmp_path):
    for version, day in enumerate([1, 5, 3]):
        write_deltalake(tmp_path / "t", pa.table({"id": [version]}), mode="overwrite")
        time = dt.datetime(2024, 1, day, tzinfo=dt.UTC).timestamp()
        os.utime(tmp_path / f"t/_delta_log/{version:020}.json", (time, time))
    times = ["2024-01-04", "2024-01-05", "2024-01-05 00:00:00.001"]
    assert [answer(veer, "SELECT id FROM t TIMESTAMP AS OF %s", time) for time in times] == ["0", "1", "2"]


def test_an_iceberg_snapshot_is_found_by_when_it_was_current(veer, tmp_path):
    table = iceberg_table(tmp_path / "t", rows := pa.table({"id": [1]}))
    table.append(rows)
    table.append(rows)
    table.manage_snapshots().rollback_to_snapshot(table.snapshots()[0].snapshot_id).commit()
    write_hint(table, tmp_path / "t")
    times = [
        dt.datetime.fromtimestamp(0, dt.UTC) + dt.timedelta(milliseconds=it.timestamp_ms) for it in table.history()
    ]
    assert [answer(veer, "SELECT count(*) FROM t TIMESTAMP AS OF %s", time) for time in times] == ["1", "2", "1"]


def test_without_a_hint_the_error_gives_a_statement_that_works(veer, tmp_path):
    iceberg_table(tmp_path / "It's", rows := pa.table({"id": [1]})).append(rows)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as error:
        veer.execute('TABLE "It\'s"')
    with servers.session(VEER, "--data", tmp_path, "--newest-metadata") as trusting:
        assert answer(trusting, 'TABLE "It\'s"') == "1"
    assert answer(veer, error.value.diag.message_hint.split("run: ")[1]) == ""
    assert answer(veer, 'TABLE "It\'s"') == "1"


def test_external_tables(veer, tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ("delta_orders", "iceberg_events"):
        copy_table(name, tmp_path / "deep")
    for sql, wanted in [
        ("TABLE deep", "0A000"),
        ("CREATE EXTERNAL TABLE d STORED AS DELTA LOCATION 'deep/delta_orders/'", ""),
        (f"CREATE EXTERNAL TABLE i STORED AS ICEBERG LOCATION '{tmp_path}/deep/iceberg_events'", ""),
        ("CREATE VIEW v AS SELECT * FROM d VERSION AS OF 0 JOIN i USING (id)", ""),
        ("SELECT sum(qty) FROM v", "7"),
        ("DROP TABLE d", "2BP01"),
        ("CREATE EXTERNAL TABLE e STORED AS DELTA LOCATION 'deep/iceberg_events'", "58P01"),
        ("CREATE EXTERNAL TABLE e STORED AS ICEBERG LOCATION 'deep/delta_orders'", "58P01"),
        ("CREATE EXTERNAL TABLE e STORED AS ICEBERG LOCATION '/etc'", "42501"),
        ("CREATE EXTERNAL TABLE e STORED AS HUDI LOCATION 'deep'", "0A000"),
    ]:
        assert answer(veer, sql).split(" ")[0] == wanted, sql


def test_a_path_may_lead_to_another_lake_and_no_further(tmp_path):
    for lake in ("first", "second", "outside"):
        add(tmp_path / lake, "a.parquet", {"id": [1]})
    (tmp_path / "first/link").symlink_to(tmp_path / "outside")
    paths = {
        (tmp_path / "second/a.parquet").as_uri(): "1",
        "../a.parquet": "1",
        str(tmp_path / "outside/a.parquet"): "42501",
        "../../outside/a.parquet": "42501",
        "%2E%2E/%2e%2e/outside/a.parquet": "42501",
        "../link/a.parquet": "42501",
        "s3://first/a.parquet": "42501",
        "http://127.0.0.1:1/a.parquet": "42501",
    }
    env = {"VEER_MOUNTS__SECOND__DATA": str(tmp_path / "second")}
    with servers.session(VEER, "--data", tmp_path / "first", env=env) as veer:
        for number, (path, wanted) in enumerate(paths.items()):
            folder = tmp_path / f"first/t{number}"
            commit_to_delta(folder, [*start(struct_of(id="long")), add(folder, "b.parquet", {"id": [2]}, path=path)])
            assert answer(veer, f"TABLE t{number}").split(" ")[0] == wanted, path


def test_explain_shows_what_each_transform_prunes(veer, tmp_path):
    times = [dt.datetime(2020 + n, 1 + n, 1 + n, n, tzinfo=dt.UTC) for n in range(4)]
    rows = pa.table({"id": [100, 234, 305, 412], "word": ["ant", "bee", "cat", "dog"], "at": times})
    cases = [("id", "bucket[64]"), ("id", "truncate[100]"), ("word", "truncate[1]"), ("word", "bucket[64]")]
    cases += [("word", "identity"), *(("at", name) for name in ("year", "month", "day", "hour"))]
    for number, (column, transform) in enumerate(cases):
        table = iceberg_table(tmp_path / f"t{number}", rows, properties={"write.metadata.metrics.default": "none"})
        with table.update_spec() as update:
            update.add_field(column, transform, "part")
        table.append(rows)
        write_hint(table, tmp_path / f"t{number}")
        query = f"SELECT id FROM t{number} WHERE {column} = '{rows[column][2]}'"
        assert answer(veer, query) == "305"
        assert files_line(veer, f"EXPLAIN {query}") == "4, of which 3 pruned; 0 with deletes", transform
    copy_table("delta_orders", tmp_path)
    query = "SELECT * FROM delta_orders WHERE id < 3"
    assert files_line(veer, f"EXPLAIN {query}") == "3, of which 2 pruned; 1 with deletes"
    assert files_line(veer, f"EXPLAIN ANALYZE {query}") == "3, of which 2 pruned; 1 rows deleted"


@pytest.mark.parametrize("name", ["delta_orders", "iceberg_events", "iceberg_equality", "iceberg_third_version"])
def test_a_missing_or_cut_file_never_gives_other_rows(veer, tmp_path, name):
    rng, failures = random.Random(1), 0
    original = copy_table(name, tmp_path)
    wanted = answer(veer, f"SELECT * FROM {name} ORDER BY id")
    files = sorted(path.relative_to(original) for path in original.rglob("*") if path.is_file())
    for number, (file, share) in enumerate((file, share) for file in files for share in (None, 0, rng.random(), 0.99)):
        # Nothing shows that the last commit was ever there.
        if share is None and file.name == f"{3:020}.json":
            continue
        path = shutil.copytree(original, tmp_path / f"t{number}") / file
        content = path.read_bytes()
        path.unlink()
        if share is not None:
            path.write_bytes(content[: int(len(content) * share)])
        found = answer(veer, f"SELECT * FROM t{number} ORDER BY id")
        assert found == wanted or re.match(r"(XX001|58P01|55000|0A000) ", found), f"{file}, {share}: {found}"
        failures += found != wanted
    assert failures >= 12


def test_a_commit_that_lost_a_line_is_noticed_by_its_checksum(veer, tmp_path):
    folder = copy_table("delta_stamped", tmp_path)
    (folder / f"_delta_log/{2:020}.crc").write_text(json.dumps({"numFiles": 4}))
    assert answer(veer, "TABLE delta_stamped").startswith("XX001")


def test_a_file_that_comes_back_is_read_again(veer, tmp_path):
    file = copy_table("delta_stamped", tmp_path) / "2.parquet"
    assert answer(veer, "SELECT sum(id) FROM delta_stamped") == "6"
    content = file.read_bytes()
    file.unlink()
    assert answer(veer, "SELECT sum(id) FROM delta_stamped").startswith("58P01")
    file.write_bytes(content)
    assert answer(veer, "SELECT sum(id) FROM delta_stamped") == "6"


def test_a_time_in_a_gap_of_the_log_has_no_version(veer, tmp_path):
    folder = copy_table("delta_stamped", tmp_path)
    DeltaTable(folder).create_checkpoint()
    (folder / f"_delta_log/{1:020}.json").unlink()
    assert answer(veer, "SELECT sum(id) FROM delta_stamped") == "6"
    assert "gap" in answer(veer, "SELECT * FROM delta_stamped TIMESTAMP AS OF '2024-01-02 12:00'")


def test_what_some_delta_writers_get_wrong(veer, tmp_path):
    """A blank deletion vector, and column mapping that the protocol does not allow."""
    folder, blank = tmp_path / "t", {"storageType": "", "pathOrInlineDv": "", "sizeInBytes": 0, "cardinality": 0}
    files = [add(folder, f"{n}.parquet", {"id": [n]}, deletionVector=blank) for n in (1, 2)]
    commit_to_delta(folder, [*start(struct_of(id="long"), **{"columnMapping.mode": "name"}), *files])
    commit_to_delta(folder, [{"remove": {"path": "1.parquet"}}])
    assert answer(veer, "TABLE t") == "2"


def test_counts_in_a_manifest_list_are_no_proof_by_themselves(veer, tmp_path):
    many_files.as_iceberg(tmp_path / "t", many_files.write_files(tmp_path / "t", 9, 2), 1)
    for path in tmp_path.glob("t/metadata/snap-*.avro"):
        with path.open("rb") as stream:
            reader = fastavro.reader(stream)
            manifests = [manifest | {"existing_files_count": 500, "existing_rows_count": 7} for manifest in reader]
        with path.open("wb") as stream:
            fastavro.writer(stream, reader.writer_schema, manifests)
    assert answer(veer, "SELECT count(*) FROM t") == "1800"


def test_a_numbered_table_outlasts_a_moment_without_its_hint(veer, tmp_path):
    metadata, number = copy_table("iceberg_third_version", tmp_path) / "metadata", 1701803553322000000
    (metadata / "v2.gz.metadata.json").rename(metadata / f"v{number}.gz.metadata.json")
    (metadata / "version-hint.text").write_text(f"{number}\n")
    assert answer(veer, "SELECT sum(id) FROM iceberg_third_version") == "4"
    (metadata / "version-hint.text").unlink()
    assert answer(veer, "SELECT sum(id) FROM iceberg_third_version") == "4"


def test_a_log_opens_no_other_lake_to_a_limited_user(tmp_path):
    add(tmp_path / "finance", "salaries.parquet", {"id": [99]})
    (tmp_path / "scratch").mkdir()
    folder, path = tmp_path / "scratch/t", str(tmp_path / "finance/salaries.parquet")
    commit_to_delta(folder, [*start(struct_of(id="long")), add(folder, "a.parquet", {"id": [1]}, path=path)])
    verifier = subprocess.run([VEER, "hash-password"], input="pw\n", capture_output=True, text=True, check=True).stdout
    grants = {"limited": '["t"]', "trusted": '["t", "finance.salaries"]'}
    users = (
        f'[[users]]\nname = "{name}"\npassword = "{verifier.strip()}"\ntables = {it}\n' for name, it in grants.items()
    )
    (tmp_path / "veer.toml").write_text(f'[mounts.finance]\ndata = "{tmp_path}/finance"\n' + "".join(users))
    with servers.serve(VEER, "--data", tmp_path / "scratch", "--config", tmp_path / "veer.toml", env={}) as server:
        limited, trusted = (psycopg.connect(server.url, user=name, password="pw", autocommit=True) for name in grants)
        assert (answer(limited, "TABLE t")[:5], answer(trusted, "TABLE t")) == ("42501", "99")
        commit_to_delta(folder, [{"remove": {"path": path}}])
        assert answer(limited, "SELECT count(*) FROM t") == "0"
        assert answer(limited, "SELECT * FROM t VERSION AS OF 0").startswith("42501")
