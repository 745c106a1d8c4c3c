"""HELP: the declarations as rows."""

import re
from collections.abc import Iterator
from fractions import Fraction

from dbmine.language.syntax import Clause, Help
from dbmine.quoting import values
from dbmine.tasks.registry import MODEL_TASKS, TASKS, task_named
from dbmine.tasks.settings import Setting
from dbmine.tasks.task import Task

Row = tuple[str, str, str]

_MODEL = "CREATE MODEL IF NOT EXISTS grades AS FIND REGRESSION ACCORDING TO gpa FROM students; "
_CLAUSES = {
    Clause.AS: "FIND … AS name keeps the result as a temporary table",
    Clause.FOR_EACH: "mine each group apart; these columns lead the result",
    Clause.FROM: "the rows to mine, in DuckDB's own SQL: joins, files, WHERE, GROUP BY",
    Clause.SUCH_THAT: "a SQL condition on the result's columns",
    Clause.USING: "the algorithm",
    Clause.WITH: "settings, such as WITH support 5%, confidence 0.7",
    Clause.TOP: "TOP k [BY measure] keeps the best k of each group",
    Clause.DISPLAY_AS: "another table, or a picture: DISPLAY AS chart",
    Clause.ORDER_BY: "orders the result; at the very end",
    Clause.LIMIT: "cuts the result; at the very end",
}


def help_query(statement: Help) -> str:
    first = statement.topic[0].text.upper() if statement.topic else None
    on_models = next((task for task in MODEL_TASKS.values() if task.name.split()[0] == first), None)
    rows = about(on_models or task_named(statement.topic, 0)) if statement.topic else _overview()
    return f"FROM ({values(rows)}) help(kind, name, description)"


def _overview() -> Iterator[Row]:
    for task in TASKS:
        yield "knowledge", f"FIND {task.name}", task.help
    for clause, meaning in _CLAUSES.items():
        yield "clause", clause.value, meaning
    yield "statement", "EVALUATE FIND …", "tests a classification or a regression on rows that it has not seen"
    yield "statement", "CREATE [OR REPLACE] MODEL name AS FIND …", "stores a model, with a macro apply_name('table')"
    for task in MODEL_TASKS.values():
        yield "statement", task.name, task.help
    yield "statement", "REFRESH MODEL name", "learns a model again, from the rows as they are now"
    yield "statement", "REFRESH MODELS", "does that for every model, or for none if one fails"
    yield "statement", "DROP MODEL [IF EXISTS] name", "removes a model and its macro"
    yield "statement", "DEFINE [OR REPLACE] HIERARCHY name AS …", "[city, country] FROM places, or {0..29} < 'young', …"
    yield "statement", "DROP HIERARCHY [IF EXISTS] name", "removes one"
    yield "statement", "ROLL UP | DRILL DOWN ON attribute", "the last description again, a level up or down"
    yield "statement", "EXPLAIN FIND …", "shows the plan, and mines nothing"
    yield "statement", "HELP knowledge", f"its clauses, settings and result, such as HELP {TASKS[0].phrases[0]}"


def about(task: Task) -> Iterator[Row]:
    yield "knowledge", " | ".join(task.phrases).upper(), task.help
    yield from (("clause", clause.value, meaning) for clause, meaning in task.clauses.items())
    yield from (("algorithm", name, meaning) for name, meaning in task.algorithms.items())
    yield from (("display", name, meaning) for name, meaning in task.displays.items())
    yield from (("picture", name, meaning) for name, meaning in task.pictures.items())
    yield from (("setting", setting.name, _describe(setting)) for setting in task.settings)
    yield from (("column", name, meaning) for name, meaning in task.columns.items())
    yield from (("measure", name, meaning) for name, meaning in task.measures.items())
    yield "example", "", runnable(task.example)


def runnable(example: str) -> str:
    """It reads the example tables from the package, and makes the model that it needs."""
    lead = _MODEL if " MODEL " in example else ""
    return re.sub(
        r"\b(FROM|TO|ON) (sales|students|clicks|takings|reviews|ratings)\b", r"\1 example('\2')", lead + example
    )


def _describe(setting: Setting) -> str:
    description = f"{setting.help}; {setting.range.description}"
    if isinstance(setting.default, bool | str):
        return f"{description}; default {str(setting.default).lower()}"
    if isinstance(setting.default, Fraction | int):
        return f"{description}; default {float(setting.default):,.10g}"
    return description
