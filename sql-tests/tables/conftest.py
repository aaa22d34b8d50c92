import os
import shutil
from pathlib import Path

import pyarrow.fs
import pytest
import servers
from proxy import Proxy

VEER = os.environ.get("VEER_BINARY", servers.ROOT / "target/debug/veer")


def need(program):
    if not program.exists():
        (pytest.fail if os.environ.get("SQL_TESTS_REQUIRE_ALL") else pytest.skip)(f"{program.name} is not installed")


def answer(connection, sql, *parameters):
    """The rows on one line, or the SQLSTATE and the message."""
    try:
        cursor = connection.execute(sql, parameters or None)
    except servers.psycopg.Error as error:
        return f"{error.sqlstate} {error.diag.message_primary}"
    return "|".join(",".join(map(str, row)) for row in cursor) if cursor.description else ""


def copy_table(name, lake):
    return Path(shutil.copytree(servers.ROOT / "sql-tests/lakes/data" / name, lake / name))


class Bucket:
    """MinIO, whose proxy notes Veer's requests."""

    def __init__(self, endpoint, proxy):
        self.endpoint, self.proxy = endpoint, proxy
        self.keys = {"AWS_ACCESS_KEY_ID": servers.KEY, "AWS_SECRET_ACCESS_KEY": servers.SECRET}
        self.env = self.keys | {"AWS_ENDPOINT_URL": proxy.url}
        self.files = pyarrow.fs.S3FileSystem(
            access_key=servers.KEY, secret_key=servers.SECRET, endpoint_override=endpoint, region="us-east-1"
        )

    def upload(self, folder, prefix):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                with self.files.open_output_stream(f"{prefix}/{path.relative_to(folder)}", compression=None) as stream:
                    stream.write(path.read_bytes())

    def data_files(self, location):
        listed = self.files.get_file_info(pyarrow.fs.FileSelector(location.removeprefix("s3://")))
        return [it.path for it in listed if it.path.endswith(".parquet")]

    def fetched(self, part):
        """The files with `part` in their paths that were fetched since the last call."""
        paths = [it.path for it in self.proxy.take() if it.method == "GET" and "?" not in it.path]
        return sorted(path for path in paths if part in path)


@pytest.fixture(scope="session")
def minio():
    need(servers.MINIO)
    with servers.minio() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(minio):
    with Proxy(minio) as proxy:
        yield Bucket(minio, proxy)


@pytest.fixture
def veer(tmp_path):
    """A session on a server whose lake is `tmp_path`."""
    with servers.session(VEER, "--data", tmp_path) as connection:
        yield connection
