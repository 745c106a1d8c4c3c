"""The magics, in a real Jupyter kernel."""

import json
import time
from types import SimpleNamespace

import duckdb
import pytest
from conftest import ROOT

from dbmine.display.html_table import html_table

pytestmark = pytest.mark.own_connection

RULES = "FIND ASSOCIATION RULES RELATED TO item PER basket FROM"
BASKETS = "{'basket': [1, 1, 2, 2, 3, 4], 'item': ['fig', 'rye', 'fig', 'rye', 'fig', 'tea']}"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    from jupyter_client.manager import start_new_kernel

    folder = tmp_path_factory.mktemp("notebook")
    manager, client = start_new_kernel(cwd=folder)

    def run(code, on_output=lambda message: None):
        outputs = []

        def hook(message):
            outputs.append(message["content"])
            on_output(message)

        reply = client.execute_interactive(code, output_hook=hook, timeout=200)["content"]
        bundles = [each["data"] for each in outputs if "data" in each]
        return SimpleNamespace(
            error="\n".join(reply["traceback"]) if reply["status"] == "error" else None,
            printed="".join(each.get("text", "") for each in outputs),
            html=[each["text/html"] for each in bundles if each.get("text/html")],
            bundles=bundles,
        )

    assert run("%load_ext dbmine\nimport dbmine, duckdb, pandas, polars, pyarrow").error is None
    yield SimpleNamespace(run=run, interrupt=manager.interrupt_kernel, folder=folder)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_text_stays_text_in_a_table():
    html = html_table(duckdb.sql("""SELECT '<img src=x> & $a$' AS "<b>", i FROM range(70) r(i)"""), 50)
    assert "<img" not in html
    assert "<b>" not in html
    assert html.count("&lt;img src=x&gt; &amp; $a$") == 50
    assert "70 rows; the first 50 are shown" in html


def test_the_tour_has_no_stored_outputs():
    cells = json.loads((ROOT / "examples/tour.ipynb").read_text(encoding="utf-8"))["cells"]
    assert {len(cell["outputs"]) for cell in cells if cell["cell_type"] == "code"} == {0}


@pytest.mark.clients
def test_the_tour_runs():
    import nbclient
    import nbformat

    tour = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    nbclient.execute(tour, cwd=ROOT / "examples")
    results = {
        cell.source: each.data for cell in tour.cells for each in cell.get("outputs", ()) if "execution_count" in each
    }
    assert len(results) >= 8
    assert "antecedent" in next(iter(results.values()))["text/html"]
    [chart] = [data for source, data in results.items() if "DISPLAY AS chart" in source]
    assert any("vega" in kind or kind.startswith("image/") for kind in chart)


@pytest.mark.clients
@pytest.mark.parametrize(
    ("make", "form", "type_name"),
    [
        ("pandas.DataFrame", "polars", "polars.DataFrame"),
        ("polars.DataFrame", "arrow", "pyarrow.Table"),
        ("pyarrow.table", "pandas", "pandas.DataFrame"),
        ("pandas.DataFrame", "relation", "duckdb.DuckDBPyRelation"),
    ],
)
def test_frames_go_in_and_out(kernel, make, form, type_name):
    kernel.run(f"text = {make}({BASKETS}); leastShare = 0.9")
    kept = kernel.run(f"%%dmql --into rules --as {form}\n{RULES} text WITH count 2, confidence $leastShare")
    assert kept.error is None
    assert not any("<table" in each for each in kept.html)
    read = kernel.run(f"r = %dmql SELECT antecedent, consequent, support FROM rules\nprint(isinstance(rules, {type_name}), r.fetchall())")  # fmt: skip
    assert read.printed == "True [(['rye'], ['fig'], 0.5)]\n"


@pytest.mark.clients
def test_a_variable_is_a_value_and_never_code(kernel):
    code = """
def ask(who):
    rows = %dmql SELECT $who, '$who {who}'
    return rows.fetchall()
print(ask("'; --"))
"""
    assert kernel.run(code).printed == """[("'; --", '$who {who}')]\n"""


@pytest.mark.clients
def test_a_script_shows_each_result_and_plain_notices(kernel):
    shown = kernel.run(
        f"%%dmql\nSELECT '<i>' AS a;\n{RULES} (SELECT i // 2 AS basket, i % 2 AS item FROM range(20) r(i))"
    )
    first, second = (each for each in shown.html if "<table" in each)
    assert "&lt;i&gt;" in first
    assert "2 rows" in second
    assert shown.printed.startswith("Notice: ")
    assert ".py" not in shown.printed


@pytest.mark.clients
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("%%dmql\nFIND CLUSTERS FROM t\nWITH kk 3", "Error: CLUSTERS has no setting kk. Did you mean k?\n\nline 2: WITH kk 3\n             ^"),
        ("%dmql SELECT $nothing", "Error: $nothing is not the name of a variable of this notebook.\n\nline 1: SELECT $nothing\n               ^"),
        ("%dmql --intoo x SELECT 1", "Error: %dmql has no option --intoo. Did you mean --into?"),
        ("%dmql --as excel SELECT 1", "Error: --as takes relation, pandas, polars, arrow, not excel."),
        ("%dmql --db conn", "Error: There is no variable or file conn. For a new file, write --db conn.duckdb."),
        ("%dmql --db --readonly", "Error: --db needs a value."),
        ("%dmql --into x SET threads = 1", "Error: No statement here gives rows to keep in x."),
    ],
)  # fmt: skip
def test_an_error_fails_the_cell_with_no_traceback(kernel, code, message):
    assert kernel.run(code).error == message


@pytest.mark.clients
def test_choosing_the_database(kernel):
    assert kernel.run("%dmql --db 'my shop.duckdb' --close CREATE TABLE t AS SELECT 7 AS n").error is None
    with duckdb.connect(kernel.folder / "my shop.duckdb") as other:
        assert other.sql("FROM t").fetchall() == [(7,)]
    kernel.run("%dmql --db 'my shop.duckdb' --readonly")
    assert "read-only" in kernel.run("%dmql DROP TABLE t").error
    kernel.run("%dmql --close")
    for opened in ("duckdb.connect()", "dbmine.connect()"):
        kernel.run(f"mine = {opened}\n%dmql --db mine\n%dmql --close CREATE TEMP TABLE u AS SELECT 8")
        assert kernel.run("print(mine.sql('FROM u').fetchall())").printed == "[(8,)]\n"


@pytest.mark.clients
def test_long_work_shows_a_bar_and_can_be_interrupted(kernel):
    def interrupt_once(message):
        if message["msg_type"] == "display_data":
            time.sleep(0.3)
            kernel.interrupt()

    stopped = kernel.run("%dmql SELECT sum(hash(i)) FROM range(1_000_000_000_000) r(i)", interrupt_once)
    assert stopped.error == "Interrupted."
    assert stopped.html[0].startswith("<progress")
    assert stopped.bundles[-1]["text/html"] == ""
    assert ">42<" in kernel.run("%dmql SELECT 42").html[-1]
