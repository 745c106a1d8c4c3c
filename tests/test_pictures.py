import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from conftest import ROOT, load_examples, needed

import dbmine
from dbmine.display.pictures import Picture
from dbmine.tasks.registry import TASKS

RULES = "FIND ASSOCIATION RULES RELATED TO product PER order_id FROM sales WITH support 5%, confidence 0.7"
LOANS = "FIND CLASSIFICATION ACCORDING TO defaulted FROM loans"
TAKINGS = "RELATED TO revenue PER store OVER day FROM takings"
FROM_FILE = RULES.replace("sales", f"'{ROOT / 'examples/sales.csv'}'")
ODD_TEXT = '</script><b id="x">it\'s & \\ {a}'
ODD_NAME = 'a.b[0] "q" \'\\'
ODD = '"' + ODD_NAME.replace('"', '""') + '"'
# What a picture needs, where the task's own example does not have it.
STATEMENTS = {
    "reachability": "FIND CLUSTERS FROM students USING optics",
    "map": "FIND CLUSTERS FROM students USING som WITH k 3",
    "dendrogram chart": "FIND CLUSTERS FROM students USING agnes",
    "emissions chart": "FIND STATES RELATED TO revenue OVER day FROM takings WHERE store = 'Airport' USING hmm WITH states 2, restarts 1",
    "REGRESSION": "FIND REGRESSION ACCORDING TO gpa FROM students",
    "FORECAST": f"FIND FORECAST {TAKINGS} USING naive",
    **dict.fromkeys(("confusion chart", "roc chart", "lift chart"), f"EVALUATE {LOANS} WITH folds 2"),
}


@pytest.fixture(scope="module")
def shop():
    with dbmine.connect() as db:
        load_examples(db)
        db.sql(f"CREATE TABLE odd AS SELECT i // 2 AS basket, [$1, 'constructor'][1 + i % 2] AS item, i % 7 AS {ODD}, i % 5 AS x, i AS y FROM range(60) r(i)", [ODD_TEXT])  # fmt: skip
        yield db


@pytest.fixture(autouse=True)
def _vega_reports_no_error(capfd):
    """It prints them, and draws what it can."""
    yield
    assert "ERROR" not in capfd.readouterr().err


def texts(picture):
    svg = ElementTree.fromstring(picture.rendered(".svg"))
    return [each.text for each in svg.iter() if each.text]


def drawn(picture, *fields):
    """The rows of the first mark that has these fields."""
    return next(rows for rows in picture.chart.datasets.values() if rows and rows[0].keys() >= set(fields))


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "dbmine", *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(("task", "name"), [pytest.param(task, name, id=f"{task.name} {name}") for task in TASKS for name in task.pictures if name != "chart" or task.name in ("REGRESSION", "OUTLIERS")])  # fmt: skip
def test_every_picture_renders(shop, task, name):
    statement = STATEMENTS.get(name) or STATEMENTS.get(task.name) or re.sub(" DISPLAY AS .*", "", task.example)
    picture = shop.sql(f"{statement} DISPLAY AS {name}")
    shown = texts(picture)
    assert picture.title in shown
    assert len(shown) > 3
    assert not {"NaN", "undefined", "null"} & set(shown)


def test_help_lists_the_pictures_of_every_task(shop):
    for task in TASKS:
        listed = [name for kind, name, _ in shop.sql(f"HELP {task.name}").fetchall() if kind == "picture"]
        assert listed == list(task.pictures)
        assert listed[0] == "chart"


@pytest.mark.parametrize(
    ("find", "table", "statements"),
    [
        (f"{LOANS} WITH max_depth 2", "loans", ["DESCRIBE MODEL m DISPLAY AS tree chart", "EVALUATE MODEL m ON loans DISPLAY AS roc chart", "EVALUATE MODEL m ON loans DISPLAY AS chart"]),
        ("FIND REGRESSION ACCORDING TO gpa FOR EACH major FROM students USING linear", "students", ["EVALUATE MODEL m ON students FOR EACH major DISPLAY AS chart"]),
        ("FIND CLUSTERS FROM customers WITH k 3", "customers", ["APPLY MODEL m TO customers WITH prefix 'p_' DISPLAY AS bars"]),
        ("FIND OUTLIERS FROM students", "students", []),
        (RULES, "sales", ["EVALUATE MODEL m ON sales DISPLAY AS matrix"]),
        ("FIND SEQUENTIAL RULES RELATED TO page PER visit OVER clicked_at FROM clicks WITH support 10%", "clicks", []),
    ],
)  # fmt: skip
def test_models_are_drawn(shop, find, table, statements):
    shop.sql(f"CREATE OR REPLACE MODEL m AS {find}")
    for statement in ["DESCRIBE MODEL m DISPLAY AS chart", f"APPLY MODEL m TO {table} DISPLAY AS chart", *statements]:
        picture = shop.sql(statement)
        assert picture.title.endswith(": m")
        assert len(texts(picture)) > 3


def test_the_rows_are_the_statements_own_and_are_mined_once(shop):
    stages = []
    shop.on_progress = lambda stage, _: stages.append(stage)
    picture = shop.sql(f"{RULES} DISPLAY AS scatter")
    assert stages.count("reading") == 1
    assert picture.rows.fetchall() == (rows := shop.sql(RULES).fetchall())
    assert sorted((each["support"], each["confidence"], each["lift"]) for each in drawn(picture, "lift")) == sorted(
        row[2:5] for row in rows
    )
    assert picture.chart.to_dict()["title"]["text"] == "Association rules"
    assert picture._repr_mimebundle_().keys() == {"image/svg+xml", "image/png", "text/plain"}


def test_inside_sql_a_picture_is_its_rows(runner):
    load_examples(runner.db)
    assert sorted(runner.rows(f"FROM ({RULES} DISPLAY AS graph)")) == sorted(runner.rows(RULES))


def test_table_displays_stay_tables_and_rolling_keeps_the_picture(shop):
    assert not isinstance(shop.sql(f"{LOANS} DISPLAY AS tree"), Picture)
    first, rolled = shop.script(
        "FIND CHARACTERISTICS RELATED TO major, gpa FROM students DISPLAY AS pie; ROLL UP ON gpa"
    )
    assert len(rolled.rows) < len(first.rows)
    assert sum(each["value"] for each in drawn(rolled, "slice")) == pytest.approx(1)


def test_histograms_and_boxes_have_the_figures_of_all_rows(shop):
    profile = "FIND PROFILE RELATED TO i FROM (SELECT if(i = 0, 10 ** 6, i) AS i FROM range(100001) r(i))"
    assert [(bar["low"], bar["n"]) for bar in drawn(shop.sql(f"{profile} DISPLAY AS histogram"), "n")] == [
        (0, 49999), (50000, 50000), (100000, 1), (10**6, 1),
    ]  # fmt: skip
    [box] = drawn(shop.sql(f"{profile} DISPLAY AS box"), "median")
    assert [box[each] for each in ("low", "q1", "median", "q3", "high", "most")] == [1, 25001, 50001, 75001, 1e5, 1e6]


def test_a_long_series_keeps_its_spike_and_says_that_it_is_cut(shop):
    series = "(SELECT i, if(i = 12345, 99, sin(i)) AS v FROM range(30000) r(i))"
    picture = shop.sql(f"FIND TRENDS RELATED TO v OVER i FROM {series} WITH period 1 DISPLAY AS chart")
    line = drawn(picture, "part")
    assert len(line) <= 1000
    assert {"x": 12345, "y": 99, "part": "observed"} in line
    assert "500 stretches" in picture.chart.to_dict()["title"]["subtitle"][0]


def test_a_sample_keeps_the_outliers(shop):
    rows = "(SELECT sin(i) + 50 * (i % 5000 = 0)::INT AS x, cos(i) AS y FROM range(20000) r(i))"
    picture = shop.sql(f"FIND OUTLIERS FROM {rows} USING zscore DISPLAY AS scatter")
    assert [each["x"] > 40 for each in drawn(picture, "kind") if each["kind"] == "outlier"] == [True] * 4
    assert picture.chart.to_dict()["title"]["subtitle"] == ["A sample of 4,000 of 20,000 rows, outliers first"]


def test_a_forecast_has_its_history_and_band_in_a_panel_for_each_series(shop):
    picture = shop.sql(f"FIND FORECAST {TAKINGS} USING naive WITH horizon 3 DISPLAY AS chart")
    assert [panel["title"]["text"] for panel in picture.chart.to_dict()["concat"]][:2] == [
        "store = Airport",
        "store = Campus",
    ]
    band, history, _ = list(picture.chart.datasets.values())[:3]
    assert [(each["y"], each["y2"]) for each in band] == picture.rows.limit(3).select("lower, upper").fetchall()
    assert [(history[-1]["y"],)] == shop.sql(
        "SELECT arg_max(revenue, day) FROM takings WHERE store = 'Airport'"
    ).fetchall()


def test_many_groups_are_cut_and_null_is_a_group(shop):
    picture = shop.sql("FIND PROFILE RELATED TO x FOR EACH nullif(y % 20, 0) AS g FROM odd DISPLAY AS chart")
    assert picture.chart.to_dict()["title"]["subtitle"] == ["The first 12 of 20 groups"]
    picture = shop.sql("FIND PROFILE RELATED TO x FOR EACH nullif(y % 2, 0) AS g FROM odd DISPLAY AS chart")
    assert [panel["title"]["text"] for panel in picture.chart.to_dict()["concat"]] == ["g = 1", "g = NULL"]
    assert [sum(bar["n"] for bar in bars) for bars in picture.chart.datasets.values()] == [30, 30]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        *((f"FIND ASSOCIATION RULES RELATED TO item PER basket FROM odd DISPLAY AS {name}", ODD_TEXT) for name in ("graph", "matrix")),
        *((f"FIND PROFILE ACCORDING TO item FROM odd DISPLAY AS {name}", ODD_NAME) for name in ("histogram", "box", "qq", "scatter")),
        (f"FIND CLUSTERS RELATED TO {ODD}, x FOR EACH item FROM odd WITH k 2 DISPLAY AS chart", f"item = {ODD_TEXT}"),
        ("FIND ITEMSETS RELATED TO item PER basket FROM odd DISPLAY AS bars", ODD_TEXT),
        ("FIND CORRELATIONS FROM odd DISPLAY AS chart", ODD_NAME),
        ("FIND CHARACTERISTICS RELATED TO item FROM odd DISPLAY AS pie", ODD_TEXT),
        ("FIND STATES RELATED TO item OVER y FROM odd DISPLAY AS flow", ODD_TEXT),
        (f"FIND TRENDS RELATED TO {ODD} OVER y FROM odd DISPLAY AS chart", ODD_NAME),
    ],
)  # fmt: skip
def test_users_text_stays_text(shop, statement, expected):
    assert expected in texts(shop.sql(statement))


def test_rules_branch_unless_they_are_long(shop):
    assert texts(shop.sql(f"{LOANS} WITH max_depth 2 DISPLAY AS chart")).count("late_payments < 2") == 1
    deep = shop.sql(f"{LOANS} WITH prune false, min_leaf 1 DISPLAY AS chart")
    assert "DISPLAY AS tree chart draws the tree" in texts(deep)


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_NS"])
def test_every_type_of_time_is_drawn_at_its_place(shop, kind):
    rows = f"(SELECT (DATE '1970-01-01' + y::INT)::{kind} AS t, x FROM odd)"
    line = drawn(shop.sql(f"FIND TRENDS RELATED TO x OVER t FROM {rows} DISPLAY AS chart"), "part")
    assert [point["x"] for point in line] == [day * 86_400_000 for day in range(60)]
    assert (
        sum(bar["n"] for bar in drawn(shop.sql(f"FIND PROFILE RELATED TO t FROM {rows} DISPLAY AS chart"), "n")) == 60
    )


def test_a_result_with_no_rows_says_so(shop):
    assert "The result has no rows." in texts(shop.sql(f"{RULES} SUCH THAT lift > 999 DISPLAY AS graph"))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"{RULES} DISPLAY AS grpah", "Did you mean graph"),
        ("FIND CLUSTERS FROM students DISPLAY AS map", "is for USING som"),
        ("EVALUATE FIND CLUSTERS FROM students WITH k 2 DISPLAY AS scatter", "cannot be drawn as scatter. It has chart"),
        ("FIND PROFILE RELATED TO major FROM students DISPLAY AS qq", "no column has any"),
        (f"{LOANS} DISPLAY AS tree chart ORDER BY count", "drawn whole"),
        (f"CREATE MODEL drawn AS {LOANS} DISPLAY AS chart", "A model keeps no picture"),
        ("SHOW MODELS DISPLAY AS chart", "takes no DISPLAY AS"),
    ],
)  # fmt: skip
def test_refusals(shop, statement, message):
    with pytest.raises(dbmine.Error, match=message):
        shop.sql(statement)


def test_saving(shop, tmp_path, monkeypatch):
    picture = shop.sql(f"{RULES} DISPLAY AS chart")
    for suffix, start in {"png": b"\x89PNG", "SVG": b"<svg", "html": b"<!DOCTYPE"}.items():
        picture.save(tmp_path / f"x.{suffix}")
        assert (tmp_path / f"x.{suffix}").read_bytes().startswith(start)
    with pytest.raises(dbmine.Error, match=r"not as \.gif"):
        picture.save(tmp_path / "x.gif")
    with pytest.raises(dbmine.Error, match="Cannot write"):
        picture.save(tmp_path / "none" / "x.svg")
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    with pytest.raises(dbmine.Error, match=r'pip install "\.\[charts\]"'):
        picture.save(tmp_path / "x.png")
    assert len(list(tmp_path.iterdir())) == 3


def test_the_command_draws_any_find_and_keeps_the_file_on_failure(tmp_path):
    assert command("-c", FROM_FILE, "-o", path := tmp_path / "x.svg").returncode == 0
    assert "Association rules" in (before := path.read_text(encoding="utf-8"))
    assert "Only a FIND" in command("-c", "SELECT 1", "-o", path).stderr
    assert (path.read_text(encoding="utf-8"), list(tmp_path.iterdir())) == (before, [path])
    printed = command("-c", f"{FROM_FILE} DISPLAY AS chart")
    assert "antecedent" in printed.stdout
    assert "give -o" in printed.stderr


@pytest.mark.clients
def test_html_shows_in_a_browser_with_no_network(shop, tmp_path):
    from playwright.sync_api import sync_playwright

    needed(chromium := shutil.which("chromium"), "Chromium")
    shop.sql("FIND ITEMSETS RELATED TO item PER basket FROM odd DISPLAY AS chart").save(path := tmp_path / "x.html")
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
        page, asked, errors = browser.new_context(offline=True).new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        page.locator(".mark-rect path").first.hover()
        assert ODD_TEXT in page.locator("#vg-tooltip-element.visible").inner_text()
        assert ODD_TEXT in page.locator("svg text").all_text_contents()
        assert (page.locator("b").count(), asked, errors) == (0, [path.as_uri()], [])


def test_many_classes_and_clusters_can_be_told_apart(shop):
    rows = "(SELECT i AS x, i * i % 17 AS y, 'c' || i % 30 AS kind FROM range(90) r(i))"
    picture = shop.sql(f"FIND PROFILE ACCORDING TO kind FROM {rows} DISPLAY AS scatter")
    classes = [row["class"] for row in drawn(picture, "class")]
    assert (len(set(classes)), classes.count("(others)")) == (10, 63)
    picture = shop.sql(f"FIND CLUSTERS RELATED TO x, y FROM {rows} WITH k 15 DISPLAY AS chart")
    assert set(map(str, range(15))) <= set(texts(picture))
    assert sorted(map(len, picture.chart.datasets.values())) == [15, 90]


def test_labels_show_what_differs(shop):
    rows = "(SELECT 'https://example.org/pages/' || i % 2 AS page, 'n' || i AS note FROM range(90) r(i))"
    assert {"…es/0", "…es/1"} <= set(texts(shop.sql(f"FIND PROFILE FROM {rows} DISPLAY AS chart")))
    pie = shop.sql(f"FIND CHARACTERISTIC RULES RELATED TO note, page FROM {rows} DISPLAY AS pie")
    assert {row["slice"] for row in drawn(pie, "slice")} == {f"https://example.org/pages/{at}" for at in (0, 1)}


def test_a_year_has_no_comma(shop):
    statement = "FIND TRENDS RELATED TO y OVER x FROM (SELECT i AS x, i % 7 AS y FROM range(1990, 2011) r(i))"
    assert "2000" in texts(shop.sql(f"{statement} DISPLAY AS chart"))


def test_a_stream_is_drawn_as_its_table_is(db):
    db.sql("CREATE TABLE t AS FROM example('takings') WHERE store = 'Harbour'")
    db.connection.register("stream", db.sql("FROM t").to_arrow_table().to_reader())
    find = "FIND FORECAST RELATED TO revenue OVER day FROM {} USING naive DISPLAY AS chart"
    assert db.sql(find.format("stream")).chart.to_dict() == db.sql(find.format("t")).chart.to_dict()
