"""SeaweedFS's REST catalog. It has no login and hands out no credentials, so a proxy adds those."""

import contextlib
import hashlib
import hmac
import itertools
import json
import time
from urllib.parse import parse_qsl, urlsplit

import pyarrow as pa
import pytest
import servers
from conftest import VEER, answer, need
from proxy import Answer, Proxy
from pyiceberg.catalog.rest import RestCatalog

ROWS = pa.table({"id": [1, 2, 3]})
OWN_KEYS = f'access_key_id = "{servers.KEY}", secret_access_key = "{servers.SECRET}"'


@pytest.fixture(scope="module")
def writer(minio):
    """Its tables' files lie in MinIO, which checks credentials."""
    need(servers.WEED)
    with servers.seaweedfs() as uri:
        keys = {"s3.access-key-id": servers.KEY, "s3.secret-access-key": servers.SECRET}
        catalog = RestCatalog(
            "lake", uri=uri, prefix="lake", **keys, **{"s3.endpoint": minio, "s3.region": "us-east-1"}
        )
        for namespace in ("sales", "stock", "spare"):
            catalog.create_namespace(namespace)
        for name in ("sales.orders", "sales.refunds", "sales.visits", "stock.items"):
            catalog.create_table(name, ROWS.schema).append(ROWS)
        yield catalog


@pytest.fixture
def catalog(writer):
    with Proxy(writer.uri) as proxy:
        yield proxy


@pytest.fixture
def serve(catalog, bucket, tmp_path):
    """Takes further lines of the catalog's configuration."""

    @contextlib.contextmanager
    def start(lines="", storage='["s3://lake"]', keys=OWN_KEYS, flags=()):
        store = f'store = {{ endpoint = "{bucket.proxy.url}", {keys} }}' if keys else ""
        config = f'[iceberg.main]\nuri = "{catalog.url}"\nprefix = "lake"\nstorage = {storage}\n{store}\n{lines}'
        (tmp_path / "veer.toml").write_text(config)
        env = {"AWS_METADATA_ENDPOINT": "http://127.0.0.1:1", "AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
        with servers.session(VEER, "--data", tmp_path, "--config", tmp_path / "veer.toml", *flags, env=env) as veer:
            yield veer

    return start


def as_json(content, status=200):
    return Answer(status, json.dumps(content).encode(), {"content-type": "application/json"})


def edit_tables(catalog, edit):
    def handle(request):
        found = catalog.forward(request)
        content = json.loads(found.body)
        if "metadata" in content:
            edit(content)
        return as_json(content, found.status)

    catalog.handle = handle


def test_namespaces_are_schemas(serve, writer):
    with serve() as veer:
        listed = "SELECT table_schema, count(*) FROM information_schema.tables WHERE table_schema ~ '^s' GROUP BY 1 ORDER BY 1"
        assert answer(veer, listed) == "sales,3|stock,1"
        assert answer(veer, "SELECT sum(id) FROM sales.orders JOIN stock.items USING (id)") == "6"
        assert answer(veer, "TABLE sales.nothing").startswith("42P01")
        assert answer(veer, "DROP TABLE sales.orders").startswith("25006")
        assert answer(veer, "DROP SCHEMA sales").startswith("2BP01")

        table = writer.create_table("spare.new", ROWS.schema)
        assert answer(veer, "SELECT count(*) FROM spare.new") == "0"
        table.append(ROWS)
        first = table.current_snapshot().snapshot_id
        assert answer(veer, f"SELECT count(*) FROM spare.new VERSION AS OF {first}") == "3"
        table.delete("id = 2")
        assert answer(veer, "REFRESH TABLE spare.new") == ""
        assert answer(veer, "SELECT sum(id) FROM spare.new") == "4"
        writer.drop_table("spare.new")
        assert (answer(veer, "REFRESH"), answer(veer, "TABLE spare.new")[:5]) == ("", "42P01")
    with serve('schema_prefix = "ice_"') as veer:
        assert answer(veer, "SELECT count(*) FROM ice_sales.orders") == "3"


def test_lists_come_in_pages(serve, catalog):
    def one_at_a_time(request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        position = int(query.pop("pageToken", "at 0").split()[1])
        request.path = url.path + (f"?parent={query['parent']}" if "parent" in query else "")
        content = json.loads(catalog.forward(request).body)
        for key in {"namespaces", "identifiers"} & content.keys():
            content["next-page-token"] = f"at {position + 1}" if position + 1 < len(content[key]) else None
            content[key] = content[key][position : position + 1]
        return as_json(content)

    catalog.handle = one_at_a_time
    with serve() as veer:
        listed = (
            "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname IN ('sales', 'stock')"
        )
        assert answer(veer, listed) == "items orders refunds visits"


def test_a_bearer_token(serve, catalog):
    def check(request):
        if request.headers.pop("authorization") == "Bearer right":
            return catalog.forward(request)
        return as_json({"error": {"type": "NotAuthorizedException", "message": "Bearer hush is wrong"}}, 401)

    catalog.handle = check
    with serve('token = "right"') as veer:
        assert answer(veer, "SELECT count(*) FROM sales.orders") == "3"
    with serve('token = "hush"') as veer:
        refused = '58030 the Iceberg catalog "main" refused the credentials: 401 Unauthorized (NotAuthorizedException)'
        assert answer(veer, "TABLE sales.orders") == refused


def test_oauth2_tokens_are_renewed(serve, catalog):
    ends, refusals = {}, []
    numbers = itertools.count()

    def check(request):
        if request.path == "/v1/oauth/tokens":
            form = {"grant_type": "client_credentials", "client_id": "veer", "client_secret": "a&b:c", "scope": "all"}
            assert dict(parse_qsl(request.body.decode())) == form
            token = f"token-{next(numbers)}"
            ends[f"Bearer {token}"] = time.monotonic() + 4
            return as_json({"access_token": token, "expires_in": 4})
        if ends.get(request.headers.pop("authorization"), 0) > time.monotonic():
            return catalog.forward(request)
        refusals.append(request)
        return Answer(401)

    catalog.handle = check
    with serve('credential = "veer:a&b:c"\nscope = "all"') as veer:
        assert answer(veer, "SELECT count(*) FROM sales.orders") == "3"
        time.sleep(2.1)
        assert answer(veer, "SELECT count(*) FROM sales.refunds") == "3"
        assert len(ends) > 1 and not refusals
        ends.clear()
        assert answer(veer, "SELECT count(*) FROM sales.visits") == "3"


def test_requests_are_signed(serve, catalog):
    def check(request):
        parts = dict(part.strip().split("=") for part in request.headers["authorization"].split(" ", 1)[1].split(","))
        key_id, scope = parts["Credential"].split("/", 1)
        url, signed = urlsplit(request.path), parts["SignedHeaders"]
        headers = "".join(f"{name}:{request.headers[name]}\n" for name in signed.split(";"))
        query = "&".join(sorted(filter(None, url.query.split("&"))))
        canonical = "\n".join(
            ["GET", url.path.replace("%", "%25"), query, headers, signed, hashlib.sha256().hexdigest()]
        )
        text = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        key = f"AWS4{servers.SECRET}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        if (key_id, key.hex()) != (servers.KEY, parts["Signature"]) or not scope.endswith(
            "/eu-west-1/glue/aws4_request"
        ):
            return Answer(403)
        request.headers = {}
        return catalog.forward(request)

    catalog.handle = check
    with serve('signing_name = "glue"\nsigning_region = "eu-west-1"') as veer:
        assert answer(veer, "SELECT count(*) FROM sales.orders") == "3"


def test_credentials_that_are_handed_out_are_renewed(serve, catalog, bucket):
    handed_out = []

    def hand_out(content):
        handed_out.append(time.time())
        keys = {"s3.access-key-id": servers.KEY, "s3.secret-access-key": servers.SECRET}
        keys["s3.session-token-expires-at-ms"] = str(int(time.time() * 1000) + 2000)
        wrong = {"prefix": "s3://", "config": keys | {"s3.secret-access-key": "wrong"}}
        content["config"] = {"s3.endpoint": bucket.proxy.url}
        content["storage-credentials"] = [wrong, {"prefix": content["metadata"]["location"], "config": keys}]

    edit_tables(catalog, hand_out)
    with serve(storage="[]", keys="") as veer:
        assert answer(veer, "SELECT count(*) FROM sales.orders") == "3"
        before = len(handed_out)
        time.sleep(1.1)
        assert answer(veer, "SELECT sum(id) FROM sales.orders") == "6"
        assert len(handed_out) > before


def test_no_table_leads_outside_the_storage(serve, catalog, bucket, tmp_path):
    with serve(storage="[]") as veer:
        assert answer(veer, "TABLE sales.orders").startswith("42501")
    with serve(storage='["s3://la*/sales"]') as veer:
        assert answer(veer, "SELECT sum(id) FROM sales.orders") == "6"
        assert answer(veer, "TABLE stock.items").startswith("42501")
    bucket.proxy.take()
    for path in ("s3://other/snap.avro", "s3://lake/../other/snap.avro/../../../x", f"file://{tmp_path}/snap.avro"):
        edit_tables(
            catalog, lambda content, path=path: content["metadata"]["snapshots"][0].update({"manifest-list": path})
        )
        with serve(storage='["s3://lake/sales"]') as veer:
            assert answer(veer, "TABLE sales.orders").startswith("42501"), path
    assert bucket.proxy.take() == []


def test_no_credentials_go_to_another_host(serve, catalog, minio):
    with Proxy(minio) as stranger:
        edit_tables(catalog, lambda content: content.update(config={"s3.endpoint": stranger.url}))
        with serve() as veer:
            assert answer(veer, "SELECT sum(id) FROM sales.orders") == "6"
        catalog.handle = lambda request: Answer(307, headers={"location": stranger.url + request.path})
        with serve('credential = "veer:hush"') as veer:
            assert "307" in answer(veer, "TABLE sales.orders")
        assert stranger.take() == []


def test_a_catalog_that_is_down_fails_only_its_own_tables(serve, catalog):
    catalog.handle = lambda request: Answer(503)
    with serve() as veer:
        assert answer(veer, "TABLE sales.orders").startswith('58030 the Iceberg catalog "main" answered 503')
        assert answer(veer, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == "0"
        catalog.handle = catalog.forward
        assert (answer(veer, "REFRESH"), answer(veer, "SELECT sum(id) FROM sales.orders")) == ("", "6")
