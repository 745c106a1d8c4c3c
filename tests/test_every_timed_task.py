"""Checks that every task over time must pass."""

import pytest
from conftest import ODD_SETTINGS

from dbmine.tasks.registry import TASKS

pytestmark = pytest.mark.parametrize(
    "task", [task for task in TASKS if "OVER" in task.example.split()], ids=lambda task: task.name
)

ROWS = """
    SELECT i % 2 AS g, 'k' || i % 4 AS k, DATE '2026-01-01' + (i // 4)::INTEGER AS t, (i // 4 % 7 + i * i % 11 % 3) * 0.5 AS v
    FROM range(160) r(i)
"""
NEEDED = {"MOTIFS": "WITH length 7"} | {
    f"{kind} SEQUENTIAL PATTERNS": "WITH count 2, window 3" for kind in ("CLOSED", "MAXIMAL")
}


def find(task, source, clauses="RELATED TO v PER k OVER t"):
    return f"FIND {task.name} {clauses} FROM {source} {NEEDED.get(task.name, '')}"


def tidy(rows):
    return [tuple(round(each, 6) + 0 if isinstance(each, float) else each for each in row) for row in rows]


DEGENERATE = {
    "no rows": f"{ROWS} LIMIT 0",
    **{f"no {each}": f"SELECT * REPLACE (CASE WHEN false THEN {each} END AS {each}) FROM ({ROWS})" for each in "vtk"},
    "one row": f"{ROWS} LIMIT 1",
    "constant": f"SELECT * REPLACE (v * 0 + 1 AS v) FROM ({ROWS})",
}


def test_degenerate_inputs_give_the_usual_columns(runner, task):
    """Each input alone, and then all as the groups of one."""
    usual = runner.relation(find(task, f"({ROWS})")).columns
    for name, source in list(DEGENERATE.items())[: 6 if runner.name == "stepwise" else 2]:
        source = f"({source}) WHERE k IS NOT NULL OR v = 0 AND t = '2026-01-01' AND g = 0"
        assert runner.relation(find(task, source)).columns == usual, name
    groups = " UNION ALL ".join(f"SELECT '{name}' AS input, * FROM ({rows})" for name, rows in DEGENERATE.items())
    for source in (f"({groups}) WHERE k = 'k0' OR k IS NULL", f"({groups}) WHERE false"):
        assert runner.relation(f"{find(task, source)} FOR EACH input").columns == ["input", *usual]


def test_names_change_nothing(runner, task):
    runner.setup(
        f"""CREATE TABLE t AS {ROWS}; CREATE TABLE "_rows; --" AS FROM t t("it's ""x"" {{0}}", c0, "FROM _input", c1)"""
    )
    clauses = '''RELATED TO c1 PER c0 OVER "FROM _input" FOR EACH "it's ""x"" {0}"'''
    plain = runner.rows(find(task, "t", "RELATED TO v PER k OVER t FOR EACH g"))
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
    runner.setup(ODD_SETTINGS)
    assert tidy(runner.rows(statement)) == before
