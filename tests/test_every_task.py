"""Checks that every registered task must pass. Those of tasks that need OVER are in test_every_timed_task.py."""

import random
import re

import pytest
from conftest import ODD_SETTINGS

import dbmine
from dbmine.language.parser import parse
from dbmine.language.syntax import Clause
from dbmine.tasks.registry import TASKS

UNTIMED = [task for task in TASKS if {"OVER", "reviews", "ratings"}.isdisjoint(task.example.split())]
every = pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
untimed = pytest.mark.parametrize("task", UNTIMED, ids=lambda task: task.name)

OF_NUMBERS = ("SCALING", "BINS", "COMPONENTS", "WAVELETS")
ROWS = "SELECT i % 3 AS a, 'v' || (i * i % 4) AS b, i * 7 % 23 * 0.5 AS c FROM range(200) r(i)"


def find(task, clauses, target="c"):
    """A task gets a target if it needs one, and PER only if it takes that. One that predicts takes it in a test."""
    according_to = f"ACCORDING TO floor({target}::DOUBLE / 4)"
    if task.is_evaluable and not task.keeps_rows:
        return f"{'EVALUATE ' * ('PER' in clauses)}FIND {task.name} {according_to} {clauses}"
    if Clause.PER not in task.clauses or task.keeps_rows:  # for clusters, PER makes series
        clauses = clauses.replace(" PER ", ", ")
    if task.name in OF_NUMBERS:
        clauses = re.sub(r"RELATED TO .*? FROM", "FROM", clauses)
    if task.name == "SAMPLE":
        return f"FIND SAMPLE WITH fraction 50% {re.sub('RELATED TO .*? FROM', 'FROM', clauses)}"
    needed = {"RELEVANT ATTRIBUTES": according_to, "DISCRIMINANT RULES": according_to, "COMPONENTS": "WITH k 1"}
    return f"FIND {task.name} {needed.get(task.name, '')} {clauses}"


DEGENERATE = {
    "no rows": f"{ROWS} LIMIT 0",
    "all NULL": "SELECT NULL AS a, NULL::DATE AS b, NULL::VARCHAR AS c FROM range(5)",
    "one row": f"{ROWS} LIMIT 1",
    "constant": "SELECT 1 AS a, 'x' AS b, 2.5 AS c FROM range(5)",
}


@pytest.mark.parametrize("clauses", ["", "FOR EACH b", "RELATED TO a PER c", "RELATED TO c PER a, b"])
@untimed
def test_degenerate_inputs_give_the_usual_columns(runner, task, clauses):
    clauses = "FOR EACH b, c" if task.is_evaluable and "PER" in clauses else clauses
    target = "length(c::VARCHAR)"
    usual = runner.relation(find(task, f"{clauses} FROM ({ROWS})", target)).columns
    assert {*usual} - {"a", "b", "c"} <= {*task.columns}
    for name, source in list(DEGENERATE.items())[: 4 if runner.name == "stepwise" else 2]:
        if task.name in OF_NUMBERS:
            source = source.replace("NULL::VARCHAR", "NULL::DOUBLE").replace("NULL AS a", "NULL::INTEGER AS a")
        assert runner.relation(find(task, f"{clauses} FROM ({source})", target)).columns == usual, name


@untimed
def test_names_change_nothing(runner, task):
    runner.setup(
        f"""CREATE TABLE t AS {ROWS}; CREATE TABLE "_rows; --" AS FROM t t("it's ""x"" {{0}}", "c0", "FROM _input")"""
    )
    plain = runner.rows(find(task, "FOR EACH a FROM t"))
    awkward = runner.rows(find(task, '''FOR EACH "it's ""x"" {0}" FROM "_rows; --"''', '"FROM _input"'))
    assert plain
    last = -2 if "reason" in task.columns else -1
    assert sorted((row[0], row[last]) for row in awkward) == sorted((row[0], row[last]) for row in plain)


@untimed
def test_row_order_and_threads_change_nothing(runner, task):
    results = []
    for threads in (1, 2):
        order = f"hash(a, b, c, {random.Random(threads).random()})"
        runner.setup(f"SET threads = {threads}; CREATE OR REPLACE TABLE t AS FROM ({ROWS}) ORDER BY {order}")
        rows = runner.rows(find(task, "FROM t TOP 1000"))
        if task.name in ("CORRELATIONS", "SCALING", "COMPONENTS"):  # whose sums differ in their last digits
            rows = [tuple(round(each, 9) + 0 if isinstance(each, float) else each for each in row) for row in rows]
        results.append(sorted(rows, key=str) if task.keeps_rows else rows)
    assert results[0] == results[1] != []
    assert runner.db.sql("SELECT table_name FROM information_schema.tables").fetchall() == [("t",)]


@untimed
def test_duckdb_settings_change_nothing(runner, task):
    statements = [find(task, f"{clauses} FROM ({ROWS}) TOP 50") for clauses in ("FOR EACH a", "RELATED TO b PER c")]
    before = list(map(runner.rows, statements))
    runner.setup(ODD_SETTINGS)
    assert list(map(runner.rows, statements)) == before


@every
def test_help_names_everything_and_its_example_runs(runner, task):
    names = {name for _, name, _ in runner.rows(f"HELP {task.name}")}
    assert names >= {*task.columns, *task.algorithms, *(setting.name for setting in task.settings)}
    assert f"FIND {task.name}" in {name for _, name, _ in runner.rows("HELP")}
    assert runner.rows(runner.rows(f"HELP {task.name}")[-1][-1])


@every
def test_each_name_of_it_can_be_nested(task):
    for phrase in task.phrases:
        [query] = parse(f"SELECT * FROM (FIND {phrase} FROM t)", {})
        assert len(query.nested) == 1


@pytest.mark.parametrize("task", ["SCALING", "CLUSTERS"])
def test_a_group_cannot_take_the_name_of_another_column(db, task):
    with pytest.raises(dbmine.StatementError, match="has a column b already"):
        db.sql(f"FIND {task} FOR EACH a % 2 AS b FROM ({ROWS})")
    assert db.sql(f"FIND {task} FOR EACH r.b AS b FROM ({ROWS}) r").columns[:3] == ["a", "b", "c"]
