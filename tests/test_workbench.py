"""The workbench: the DMQL that its forms write, and the page in headless Chromium."""

import http.client
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import duckdb
import pytest
from conftest import load_examples, needed

import dbmine
from dbmine.cli.workbench.database import Database
from dbmine.cli.workbench.guessing import example
from dbmine.cli.workbench.running import Run
from dbmine.cli.workbench.writing import spelt, statement
from dbmine.tasks.registry import TASKS

BY_NAME = {task.name: task for task in TASKS}
MARKUP = "<img src=x onerror=alert(1)> **b**"


@pytest.fixture(autouse=True)
def _without_spark(monkeypatch):
    """marimo imports Spark Connect if it can, which in an xdist worker exits for want of grpc."""
    monkeypatch.setitem(sys.modules, "pyspark", None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("workbench") / "shop.duckdb"
    with dbmine.connect(path) as db:
        load_examples(db)
        db.sql(f"""
            CREATE SCHEMA "my shop";
            CREATE TABLE "my shop"."a""b" AS SELECT i // 2 AS "order id", ['{MARKUP}', 'it''s'][i % 2 + 1] AS "<i>per" FROM range(40) r(i);
            CREATE VIEW vast AS SELECT i // 5 AS basket_id, 'item ' || hash(i) % 50 AS item FROM range(100_000_000_000) r(i);
            DEFINE HIERARCHY place AS {{'Seoul'}} < 'capital', {{'Busan', 'Daegu', 'Jeju'}} < 'south'
        """)
    return path


def first_statement(path, task, table):
    from dbmine.cli.workbench.forms import fields

    return statement(task, table, fields(task, Database(str(path)).survey(table)).value, {})


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_each_form_begins_with_a_statement_that_finds_something(path, task):
    table = re.search(r"FROM (\w+)", example(task).text)[1]
    run = Run(Database(str(path)), first_statement(path, task, table))
    run.run()
    assert run.outcome.error is None
    assert "<td" in run.outcome.table


def test_names_and_values_are_quoted(path):
    assert [spelt(each) for each in ("price", "per", "order", "Versus", 'a"b', "1st")] == ["price", '"per"', '"order"', '"Versus"', '"a""b"', '"1st"']  # fmt: skip
    assert Database(str(path)).tables()[-1] == '"my shop"."a""b"'
    fields = {"ACCORDING TO": "<i>per", "WHERE": "true -- all", "positive": "it's", "cutoff": 7.5, "seed": 0}
    written = statement(BY_NAME["CLASSIFICATION"], '"my shop"."a""b"', fields, {})
    assert written == """FIND CLASSIFICATION\nACCORDING TO "<i>per"\nFROM "my shop"."a""b"\nWHERE true -- all\nWITH positive 'it''s', cutoff 7.5%;"""  # fmt: skip


def test_levels_follow_even_a_comment(path):
    fields = {"RELATED TO": ["birth_place"], "USE HIERARCHY": ["place FOR birth_place"], "WHERE": "birth_place <> 'Daegu' -- three"}  # fmt: skip
    written = statement(BY_NAME["CHARACTERISTIC RULES"], "students", fields, {"birth_place": 1})
    with Database(str(path)).opened() as db:
        assert {row[0] for row in db.sql(written).fetchall()} == {"capital", "south"}


def test_a_stopped_run_lets_go_of_the_file(path):
    run = Run(Database(str(path)), "FIND ASSOCIATION RULES RELATED TO item PER basket_id FROM vast")
    run.start()
    while run.progress[0] == "opening":
        time.sleep(0.01)
    assert Database(str(path)).survey("vast").is_large
    run.stop()
    assert run.outcome.table is None
    duckdb.connect(path).close()


@pytest.mark.parametrize("arguments", [[], ["missing.duckdb"]])
def test_it_needs_a_file(tmp_path, arguments):
    done = subprocess.run([sys.executable, "-m", "dbmine", *arguments, "--ui"], capture_output=True, text=True, cwd=tmp_path)  # fmt: skip
    assert done.returncode == 1
    assert "--ui needs a database file" in done.stderr
    assert not list(tmp_path.iterdir())


@contextmanager
def served(path):
    """Gives the address. Ctrl-C must end the server quietly, and the file must be as it was."""
    before = path.read_bytes()
    command = [sys.executable, "-m", "dbmine", str(path), "--ui"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
            server.send_signal(signal.SIGINT)
            assert (server.communicate(timeout=30)[1], server.returncode) == ("", 0)
        finally:
            server.kill()
    assert path.read_bytes() == before


@contextmanager
def browsing(address):
    from playwright.sync_api import expect, sync_playwright

    needed(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=90_000)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(
            viewport={"width": 1400, "height": 1100}, permissions=["clipboard-read", "clipboard-write"]
        )
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        yield page
        browser.close()
    assert {urlsplit(url).netloc for url in asked if url.startswith("http")} == {urlsplit(address).netloc}


def field(page, name):
    return page.get_by_role("group", name=name, exact=True)


def choose(page, name, option):
    field(page, name).locator("select").select_option(option)


def copied(page):
    page.evaluate("navigator.clipboard.writeText('')")
    page.locator(".dmql button").click()
    return page.wait_for_function("navigator.clipboard.readText()").json_value()


@pytest.mark.clients
def test_without_the_token_there_is_nothing(path):
    def answer(target, **headers):
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        connection.request("GET", target, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()

    with served(path) as address:
        url = urlsplit(address)
        assert url.hostname == "127.0.0.1"
        for target in ("/", "/?access_token=wrong", "/health", "/api/version", "/favicon.ico", "/auth/login"):
            assert answer(target) == (403, b"")
        socket = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}  # fmt: skip
        assert answer("/ws?session_id=a", **socket)[0] == 403
        assert answer(f"/health?{url.query}", Origin="null") == (403, b"")
        assert answer(f"/health?{url.query}")[0] == 200


@pytest.mark.clients
def test_a_visit(path, tmp_path):
    from playwright.sync_api import expect

    with served(path) as address, browsing(address) as page:
        dmql, rows = page.locator(".dmql pre"), page.locator("div.dbmine")

        def shows_what_it_wrote():
            with dbmine.connect(path, read_only=True) as db:
                count = len(db.sql(copied(page)).fetchall())
            expect(rows.locator("p")).to_have_text(re.compile(f"^{count:,} rows?"))
            return count

        expect(rows).to_contain_text("antecedent")
        choose(page, "Table", "sales")
        expect(dmql).to_contain_text("RELATED TO product PER order_id FROM sales")
        expect(page.get_by_role("note").first).to_contain_text("Notice: ")
        many = shows_what_it_wrote()
        expect(page.locator(".vega-embed .marks")).to_be_visible()
        field(page, "confidence").get_by_role("slider").press("ArrowRight")
        expect(dmql).to_contain_text("WITH confidence")
        assert shows_what_it_wrote() < many
        page.screenshot(path=tmp_path / "rules.png")

        choose(page, "Task", "CHARACTERISTIC RULES")
        expect(rows).to_contain_text("t_weight")
        many = shows_what_it_wrote()
        field(page, "level of day").get_by_text("Roll up").click()
        expect(dmql).to_contain_text('ROLL UP ON "day"')
        assert shows_what_it_wrote() < many
        page.screenshot(path=tmp_path / "rolled.png")
        field(page, "level of day").get_by_text("Drill down").click()
        expect(dmql).not_to_contain_text("ROLL UP")
        assert shows_what_it_wrote() == many

        page.get_by_role("button", name="More clauses").click()
        field(page, "WHERE").locator("input").fill("prize > 1")
        field(page, "WHERE").locator("input").press("Enter")
        expect(page.locator("[role=alert] pre")).to_contain_text("line 4: WHERE prize > 1")
        page.screenshot(path=tmp_path / "error.png")

        for task in ("ASSOCIATION RULES", "CLUSTERS"):  # a new form shows none of the last one's values
            choose(page, "Task", task)
        expect(dmql).to_contain_text("FIND CLUSTERS")
        expect(field(page, "k").locator("input").first).to_have_value("")

        choose(page, "Task", "FREQUENT ITEMSETS")
        choose(page, "Table", '"my shop"."a""b"')
        expect(rows).to_contain_text(MARKUP)
        page.screenshot(path=tmp_path / "markup.png")
        assert page.locator("img[src=x]").count() == 0
        assert shows_what_it_wrote() == 3

        choose(page, "Table", "vast")
        expect(page.get_by_text("Press Run to mine.")).to_be_visible()
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.locator("progress")).to_be_visible()
        page.screenshot(path=tmp_path / "running.png")
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_text("Stopped.")).to_be_visible()
        wait_until_free(path)

        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.locator("progress")).to_be_visible()  # and Ctrl-C comes while it runs


def wait_until_free(path):
    for _ in range(300):
        try:
            return duckdb.connect(path).close()
        except duckdb.IOException:
            time.sleep(0.1)
    return pytest.fail("the file is still locked")
