"""Checks that every registered task must pass."""

import random

import pytest
from conftest import ROOT

from dbmine.tasks.registry import TASKS

pytestmark = pytest.mark.parametrize("task", TASKS, ids=[task.name for task in TASKS])

ROWS = "SELECT i % 3 AS a, 'v' || (i * i % 4) AS b, i * 7 % 23 * 0.5 AS c FROM range(200) r(i)"


def find(task, clauses, target="c"):
    """A task that predicts gets a target, and takes PER only in a test."""
    if task.keeps_rows:
        return f"FIND {task.name} {clauses.replace(' PER ', ', ')}"
    if not task.is_evaluable:
        return f"FIND {task.name} {clauses}"
    return f"{'EVALUATE ' * ('PER' in clauses)}FIND {task.name} ACCORDING TO floor({target}::DOUBLE / 4) {clauses}"


@pytest.mark.parametrize(
    "source",
    [
        f"{ROWS} LIMIT 0",
        f"{ROWS} LIMIT 1",
        "SELECT NULL AS a, NULL::DATE AS b, NULL::VARCHAR AS c FROM range(5)",
        "SELECT 1 AS a, 'x' AS b, 2.5 AS c FROM range(5)",
    ],
    ids=["no rows", "one row", "all NULL", "constant"],
)
@pytest.mark.parametrize("clauses", ["", "FOR EACH b", "RELATED TO a PER c", "RELATED TO c PER a, b"])
def test_degenerate_inputs_give_the_usual_columns(runner, task, source, clauses):
    clauses = "FOR EACH b, c" if task.is_evaluable and "PER" in clauses else clauses
    target = "length(c::VARCHAR)"
    result = runner.relation(find(task, f"{clauses} FROM ({source})", target))
    assert result.columns == runner.relation(find(task, f"{clauses} FROM ({ROWS})", target)).columns
    assert {*result.columns} - {"a", "b", "c"} <= {*task.columns}


def test_names_change_nothing(runner, task):
    runner.setup(
        f"""CREATE TABLE t AS {ROWS}; CREATE TABLE "_rows; --" AS FROM t t("it's ""x"" {{0}}", "c0", "FROM _input")"""
    )
    plain = runner.rows(find(task, "FOR EACH a FROM t"))
    awkward = runner.rows(find(task, '''FOR EACH "it's ""x"" {0}" FROM "_rows; --"''', '"FROM _input"'))
    assert plain
    last = -2 if "reason" in task.columns else -1
    assert sorted((row[0], row[last]) for row in awkward) == sorted((row[0], row[last]) for row in plain)


def test_row_order_and_threads_change_nothing(runner, task):
    results = []
    for threads in (1, 2):
        order = f"hash(a, b, c, {random.Random(threads).random()})"
        runner.setup(f"SET threads = {threads}; CREATE OR REPLACE TABLE t AS FROM ({ROWS}) ORDER BY {order}")
        rows = runner.rows(find(task, "FROM t TOP 1000"))
        results.append(sorted(rows, key=str) if task.keeps_rows else rows)
    assert results[0] == results[1] != []
    assert runner.db.sql("SELECT table_name FROM information_schema.tables").fetchall() == [("t",)]


@pytest.mark.parametrize(
    "setting",
    [
        "default_order = 'desc'",
        "default_null_order = 'nulls_first'",
        "integer_division = true",
        "preserve_insertion_order = false",
        "arrow_large_buffer_size = true",
        "arrow_output_version = '1.4'; SET produce_arrow_string_view = true",
    ],
)
def test_duckdb_settings_change_nothing(runner, task, setting):
    statements = [find(task, f"{clauses} FROM ({ROWS}) TOP 50") for clauses in ("FOR EACH a", "RELATED TO b PER c")]
    before = list(map(runner.rows, statements))
    runner.setup(f"SET {setting}")
    assert list(map(runner.rows, statements)) == before


def test_help_names_everything_and_its_example_runs(runner, task):
    names = {name for _, name, _ in runner.rows(f"HELP {task.name}")}
    assert names >= {*task.columns, *task.algorithms, *(setting.name for setting in task.settings)}
    assert f"FIND {task.name}" in {name for _, name, _ in runner.rows("HELP")}
    for table in ("sales", "students"):
        runner.setup(f"CREATE TABLE {table} AS FROM '{ROOT / 'examples' / table}.csv'")
    assert runner.rows(task.example)
