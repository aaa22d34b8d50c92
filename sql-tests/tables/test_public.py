"""Public tables from other projects, if SQL_TESTS_PUBLIC_TABLES names their folder, which also has their checker."""

import csv
import os
import sys
from pathlib import Path

import pytest
import servers
from conftest import VEER

PUBLIC = Path(os.environ.get("SQL_TESTS_PUBLIC_TABLES", "/nonexistent"))
pytestmark = pytest.mark.skipif(not (PUBLIC / "check.py").exists(), reason="the public tables are not there")

# Its expected rows come from PyIceberg 0.12, which rounds a double in a manifest to a float. The manifest has 2.222.
MISREAD = "impala_alltypes_part"


def check(connection):
    sys.path.append(str(PUBLIC))
    from check import fault

    with (PUBLIC / "SOURCES.tsv").open() as file:
        tables = list(csv.DictReader(file, delimiter="\t"))
    faults = {table["name"]: problem for table in tables if (problem := fault(connection, table))}
    assert list(faults) == [MISREAD]
    got, expected = faults[MISREAD].replace("2.2219998836517334", "2.222").removeprefix("got ").split(", expected ")
    assert got == expected


def test_from_disk(tmp_path):
    with servers.session(VEER, "--data", PUBLIC, "--catalog", tmp_path) as connection:
        check(connection)


def test_from_s3(bucket, tmp_path):
    bucket.upload(PUBLIC, "lake/public")
    env = bucket.keys | {"AWS_ENDPOINT_URL": bucket.endpoint}
    with servers.session(VEER, "--data", "s3://lake/public", "--catalog", tmp_path, env=env) as connection:
        check(connection)
