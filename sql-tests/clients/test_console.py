"""The console, in headless Chromium."""

import contextlib
import csv
import http.client
import json
import re
import ssl
import subprocess
import threading

import psycopg
import pytest
from conftest import PASSWORD, SLOW, SUITES, clean_environment, veer, veer_command
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"


def link(server):
    return re.search(r"the console is at (\S+)", server.log.read_text())[1]


@pytest.fixture(scope="module")
def open_server(tmp_path_factory):
    with veer("--console", "127.0.0.1:0", "--catalog", tmp_path_factory.mktemp("catalog")) as server:
        yield server


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, certificate):
    """With the admin ana, and bob, who may read two columns of some rows of emp."""
    flags = ["--tls-cert", certificate[0], "--tls-key", certificate[1], "--require-tls", "--console", "127.0.0.1:0"]
    with veer(
        *flags, "--catalog", tmp_path_factory.mktemp("catalog"), VEER_USER="ana", VEER_PASSWORD=PASSWORD
    ) as server:
        with psycopg.connect(server.url, autocommit=True) as conn:
            conn.execute(f"""CREATE USER bob PASSWORD '{PASSWORD}'; GRANT SELECT (id, name) ON emp TO bob;
                ALTER TABLE emp ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON emp USING (salary > 8999);
                ALTER ROLE bob SET veer.max_running_queries = 1""")
        yield server


@contextlib.contextmanager
def visit(browser, server, user=None):
    """Fails if the page raises an error, breaks its policy, or loads anything from elsewhere."""
    with browser.new_context(ignore_https_errors=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(link(server)) or faults.append(request.url))
        page.goto(link(server))
        if user:
            log_in(page, user, PASSWORD)
        yield page
        assert not faults


@pytest.fixture
def page(browser, open_server):
    with visit(browser, open_server) as page:
        yield page


def log_in(page, user, password):
    page.get_by_label("User").fill(user)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()


def start(page, sql):
    page.get_by_label("SQL", exact=True).fill(sql)
    page.keyboard.press("Control+Enter")


def run(page, sql, status):
    start(page, sql)
    expect(page.locator("#status")).to_contain_text(status)


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def test_the_tree_leads_to_columns_and_rows(page):
    page.get_by_label("Find a table").fill("dep")
    expect(page.locator(".table:visible")).to_have_count(1)
    page.locator("[data-name=dept] summary").click()
    expect(page.locator("[data-name=dept] .column")).to_have_text(
        ["idinteger", "nametext", "regiontext", "budgetbigint"]
    )
    page.get_by_label("Show rows of dept").click()
    expect(page.get_by_role("cell", name="Engineering")).to_be_visible()


def test_an_error_is_marked_in_its_place(page):
    run(page, "SELECT '🦉🦉',\n  salry FROM emp", "Failed")
    expect(page.locator("#marks mark")).to_have_text("salry")
    expect(page.locator("#error")).to_contain_text(re.compile(r"42703.*emp\.salary", re.DOTALL))


def test_a_session_keeps_its_state(page):
    run(page, "BEGIN; CREATE TEMPORARY TABLE kept AS SELECT 42 AS n", "in a transaction")
    page.reload()
    run(page, "COMMIT; TABLE kept", "1 row")
    expect(page.get_by_role("cell")).to_have_text(["42"])


def test_the_grid_reaches_the_last_of_many_rows(page):
    run(page, "SELECT n, 'row ' || n AS label FROM generate_series(1, 100000) n ORDER BY n", "100,000 rows")
    page.locator("#results").evaluate("panel => panel.scrollTo(0, panel.scrollHeight)")
    expect(page.get_by_role("cell", name="row 100000")).to_be_in_viewport()
    assert page.get_by_role("row").count() < 100
    run(page, "SELECT generate_series(1, 1000000000)", "Only the first 500,000 rows")


def test_charts(page):
    run(page, "SELECT name, budget FROM dept WHERE budget > 0 ORDER BY budget DESC LIMIT 2", "2 rows")
    tab(page, "Chart")
    expect(page.locator("#canvas rect")).to_have_text(["Engineering: 5000000000", re.compile(r": \d+")])
    run(page, "SELECT hired, salary FROM emp WHERE id < 4", "3 rows")
    expect(page.get_by_label("A line chart").locator("circle")).to_have_count(3)


def test_names_and_values_stay_text(page):
    texts = [MARKUP, "=1+1", " @SUM(A1)", "a;-2+3", 'say "hi",\nBø', ""]
    listed = ", ".join(f"('{text}')" for text in texts)
    run(
        page,
        f'''CREATE VIEW "{MARKUP}" AS SELECT t AS "=cmd", -1.5 AS "{MARKUP}" FROM (VALUES {listed}) v(t)''',
        "CREATE VIEW",
    )
    page.get_by_label(f"Show rows of {MARKUP}").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        saved = [MARKUP, "'=1+1", "' @SUM(A1)", "a;'-2+3", 'say "hi",\nBø', ""]
        assert list(csv.reader(file)) == [["'=cmd", MARKUP], *([text, "-1.5"] for text in saved)]
    for name, shown in [("Chart", "#canvas"), ("Plan", "#diagram"), ("Queries", "#queries")]:
        tab(page, name)
        expect(page.locator(shown)).to_contain_text("<img")
    assert page.locator("main img, nav img").count() == 0


def test_the_plan_shows_measurements_decisions_and_rules(page):
    settings = "SET veer.broadcast_threshold = -1; SET veer.shuffle_partitions = 8"
    run(page, f"{settings}; SELECT count(*) FROM big a JOIN big b USING (n) WHERE a.n + 0 > 10", "1 row")
    tab(page, "Plan")
    expect(page.locator("#plan-state")).to_contain_text("finished")
    expect(page.locator(".operator", has_text="Scan big").first).to_contain_text(
        re.compile(r"ms.*20K rows · .* estimated")
    )
    expect(page.locator(".rule", has_text="ColumnPruning")).to_be_visible()
    page.locator("#facts .decision").first.click()
    expect(page.locator(".operator.decided[aria-pressed=true]")).to_be_in_viewport()
    expect(page.locator("#facts")).to_contain_text("Adaptive: ")


def test_a_running_plan_is_live_and_can_be_cancelled(page):
    start(page, "SELECT n, pg_sleep(0.0002) FROM generate_series(1, 10000000) n")
    tab(page, "Plan")
    expect(page.locator("#plan-state")).to_contain_text("running")
    rows = page.locator(".operator .rows").first
    expect(rows).not_to_have_text(rows.inner_text())
    page.locator("#stop").click()
    expect(page.locator("#error")).to_contain_text("57014")
    expect(page.locator("#plan-state")).to_contain_text("canceled")


@contextlib.contextmanager
def running_on_the_wire(server):
    """Until someone cancels it."""
    with psycopg.connect(server.url, autocommit=True) as conn:
        outcomes = []

        def wait():
            try:
                conn.execute(f"{SLOW} AND a::text <> 'private'")
            except psycopg.Error as error:
                outcomes.append(error.sqlstate)

        thread = threading.Thread(target=wait)
        thread.start()
        try:
            yield outcomes
        finally:
            while thread.is_alive():
                conn.cancel_safe()
                thread.join(0.2)


def test_an_admin_sees_and_cancels_the_queries_of_others(page, open_server):
    with running_on_the_wire(open_server) as outcomes:
        tab(page, "Queries")
        row = page.get_by_role("row").filter(has_text="'private'")
        expect(row.get_by_role("progressbar")).to_be_visible()
        row.get_by_role("button", name="Plan").click()
        expect(page.locator("#diagram")).to_contain_text("Aggregate")
        assert "private" not in page.locator("#plan").inner_html()
        tab(page, "Queries")
        row.get_by_role("button", name="Cancel").click()
        expect(row).to_contain_text("canceled")
    assert outcomes == ["57014"]


def ask(page, name, **body):
    return page.evaluate("([name, body]) => import('./api.js').then((api) => api.ask(name, body))", [name, body])


def test_a_reader_gets_no_more_than_on_the_wire(browser, guarded):
    with visit(browser, guarded, "bob") as page, running_on_the_wire(guarded) as outcomes:
        expect(page.locator("[data-name=public] .table")).to_have_count(1)
        page.locator("[data-name=emp] summary").click()
        expect(page.locator("[data-name=emp] .column")).to_have_text(["idinteger", "nametext"])
        run(page, "SELECT salary FROM emp", "Failed")
        expect(page.locator("#error")).to_contain_text("42501")
        run(page, "SELECT name FROM emp WHERE id < 3", "1 row")
        tab(page, "Plan")
        expect(page.locator("#diagram")).to_contain_text("Barrier")
        assert not re.search(
            "salary|8999| ms.*estimated|Rules",
            page.locator("#diagram").inner_html() + page.locator("#facts").inner_text(),
        )

        own = {query["id"]: query["user"] for query in ask(page, "queries")}
        assert set(own.values()) == {"bob"}
        others = set(range(1, max(own) + 3)) - own.keys()
        assert (
            not any(ask(page, "plan", id=other) or ask(page, "cancel", id=other) for other in others) and not outcomes
        )

        # With their one query running, they can still list and cancel it.
        start(page, SLOW)
        tab(page, "Queries")
        page.locator("#queries").get_by_role("button", name="Cancel").click()
        expect(page.locator("#error")).to_contain_text("57014")


def test_logging_in_and_out(browser, guarded):
    with visit(browser, guarded) as page:
        log_in(page, "ana", "wrong")
        expect(page.locator("#login-error")).to_contain_text("password authentication failed")
        log_in(page, "ana", PASSWORD)
        run(page, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "1 row")
        expect(page.get_by_role("cell")).to_have_text(["t"])
        [cookie] = page.context.cookies()
        assert (cookie["httpOnly"], cookie["secure"], cookie["sameSite"]) == (True, True, "Strict")
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Password")).to_be_visible()
        assert ask(page, "session")["user"] is None


def request(server, path, body=None, tls=None, **headers):
    host = link(server).split("/")[2]
    conn = http.client.HTTPSConnection(host, context=tls) if tls else http.client.HTTPConnection(host)
    own = {"origin": f"{'https' if tls else 'http'}://{host}", "content-type": "application/json"}
    headers = {name.replace("_", "-"): value for name, value in (own | headers).items() if value}
    conn.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
    response = conn.getresponse()
    return response.status, response.read().decode(), response.headers


def test_another_site_cannot_use_it(open_server):
    _, text, headers = request(open_server, "/api/login", {"user": "veer", "password": ""})
    valid = {"cookie": headers["set-cookie"].split(";")[0], "x_veer_token": json.loads(text)["token"]}
    for change, status in [
        ({}, 200),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": None}, 403),
        ({"host": "rebound.invalid", "origin": "http://rebound.invalid"}, 403),
        ({"cookie": None}, 401),
        ({"x_veer_token": None}, 401),
    ]:
        assert request(open_server, "/api/run", {"sql": "SELECT 1"}, **(valid | change))[0] == status, change
    assert request(open_server, "/api/run", {"sql": " " * (1 << 20)}, **valid)[0] == 413
    assert "frame-ancestors 'none'" in request(open_server, "/")[2]["content-security-policy"]


def test_it_keeps_the_terms_of_the_wire(guarded, certificate):
    assert request(guarded, "/")[0] == 403
    assert request(guarded, "/", tls=ssl.create_default_context(cafile=certificate[0]))[0] == 200
    command = veer_command(
        "serve", "--data", SUITES / "queries/data", "--listen", "127.0.0.1:0", "--console", "0.0.0.0:0"
    )
    refused = subprocess.run(command, capture_output=True, text=True, env=clean_environment(), timeout=60, check=False)
    assert refused.returncode == 1 and "only loopback" in refused.stderr
    with veer("--console", "127.0.0.1:0", "--max-connections", "1") as server, psycopg.connect(server.url):
        assert "53300" in request(server, "/api/login", {"user": "veer", "password": ""})[1]
