"""Checks that every task over time must pass."""

import pytest

from dbmine.tasks.registry import TASKS

pytestmark = pytest.mark.parametrize(
    "task", [task for task in TASKS if "OVER" in task.example.split()], ids=lambda task: task.name
)

ROWS = """
    SELECT i % 2 AS g, 'k' || i % 6 AS k, DATE '2026-01-01' + (i // 6)::INTEGER AS t, (i // 6 % 7 + i * i % 11 % 3) * 0.5 AS v
    FROM range(360) r(i)
"""
NEEDED = {"MOTIFS": "WITH length 7"} | {
    f"{kind} SEQUENTIAL PATTERNS": "WITH count 2, window 3" for kind in ("CLOSED", "MAXIMAL")
}


def find(task, source, clauses="RELATED TO v PER k OVER t"):
    return f"FIND {task.name} {clauses} FROM {source} {NEEDED.get(task.name, '')}"


def tidy(rows):
    return [tuple(round(each, 6) + 0 if isinstance(each, float) else each for each in row) for row in rows]


@pytest.mark.parametrize(
    "source",
    [f"{ROWS} LIMIT 0", f"{ROWS} LIMIT 1"]
    + [f"SELECT * REPLACE (CASE WHEN false THEN {each} END AS {each}) FROM ({ROWS})" for each in "vtk"]
    + [f"SELECT * REPLACE (v * 0 + 1 AS v) FROM ({ROWS})"],
    ids=["no rows", "one row", "no values", "no times", "no keys", "constant"],
)
@pytest.mark.parametrize("each", ["", "FOR EACH g"])
def test_degenerate_inputs_give_the_usual_columns(runner, task, source, each):
    source = f"({source}) WHERE k IS NOT NULL OR v = 0 AND t = '2026-01-01' AND g = 0"
    result, usual = (runner.relation(f"{find(task, rows)} {each}") for rows in (source, f"({ROWS})"))
    assert result.columns == usual.columns


def test_names_change_nothing(runner, task):
    runner.setup(
        f"""CREATE TABLE t AS {ROWS}; CREATE TABLE "_rows; --" AS FROM t t("it's ""x"" {{0}}", c0, "FROM _input", c1)"""
    )
    plain = runner.rows(find(task, "t", "RELATED TO v PER k OVER t FOR EACH g"))
    clauses = '''RELATED TO c1 PER c0 OVER "FROM _input" FOR EACH "it's ""x"" {0}"'''
    assert tidy(runner.rows(find(task, '"_rows; --"', clauses))) == tidy(plain) != []


def test_row_order_and_threads_change_nothing(runner, task):
    results = []
    for threads in (1, 2):
        runner.setup(
            f"SET threads = {threads}; CREATE OR REPLACE TABLE t AS FROM ({ROWS}) ORDER BY hash(k, t, {threads})"
        )
        results.append(sorted(tidy(runner.rows(find(task, "t"))), key=str))
    assert results[0] == results[1] != []
    assert runner.db.sql("SELECT table_name FROM information_schema.tables").fetchall() == [("t",)]


def test_duckdb_settings_change_nothing(runner, task):
    statement = find(task, f"({ROWS})") + " FOR EACH g TOP 50"
    before = tidy(runner.rows(statement))
    runner.setup("""
        SET default_order = 'desc'; SET default_null_order = 'nulls_first'; SET integer_division = true;
        SET preserve_insertion_order = false; SET arrow_large_buffer_size = true;
        SET arrow_output_version = '1.4'; SET produce_arrow_string_view = true
    """)
    assert tidy(runner.rows(statement)) == before
