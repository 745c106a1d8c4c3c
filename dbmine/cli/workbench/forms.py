"""A task's form, from its declaration. Labels are Markdown to marimo, so none has a name of the user's."""

import uuid
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from html import escape
from typing import Any

import marimo as mo
from marimo._runtime.context import get_context

from dbmine.cli.workbench.database import Table
from dbmine.cli.workbench.guessing import example, first_choices
from dbmine.cli.workbench.writing import BY, EVALUATE, MANY_COLUMNS, ONE_COLUMN, WHERE, first_value, spelt
from dbmine.language.syntax import Clause
from dbmine.tasks.settings import Setting
from dbmine.tasks.task import UNIVERSAL_CLAUSES, Task

_PER_CENT = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1.5, 2, 3, 4, 5, 7.5, *range(10, 100, 5), 99, 100)
_HINTS = {
    WHERE: "a condition on the table's rows",
    Clause.FOR_EACH.value: "mine each group apart",
    Clause.SUCH_THAT.value: "a condition on the result's columns",
    Clause.ORDER_BY.value: "columns of the result",
    Clause.TOP.value: "only this many of the best",
    BY: "what TOP ranks by",
    EVALUATE: "test it, in place of showing it",
    Clause.DISPLAY_AS.value: "a picture with its rows, or another table",
}
_UNOFFERED = {Clause.AS, Clause.FROM, Clause.WITH, Clause.LIMIT, Clause.DISPLAY_AS}


def afresh() -> AbstractContextManager[None]:
    """Fields that are made in the block get ids that none has had.

    marimo numbers a cell's fields from 0 each time, and a browser that lags then shows in a new field the value of the
    old one with its number, which is not the value that the statement is written from.
    """
    return get_context().provide_ui_ids(uuid.uuid4().hex)


def fields(task: Task, table: Table) -> mo.ui.dictionary:
    first = first_choices(task, table)
    offered = ((UNIVERSAL_CLAUSES - task.lacks) | task.clauses.keys()) - _UNOFFERED
    made: dict[str, Any] = {WHERE: mo.ui.text(full_width=True)}
    for clause in Clause:
        if clause in offered:
            made[clause.value] = _clause_field(clause, task, table, first.get(clause.value, []))
        if clause is Clause.TOP and clause in offered:
            measures = [each for each in (*task.columns, *task.measures) if each.isidentifier()]
            made[BY] = mo.ui.dropdown(list(dict.fromkeys(measures)), full_width=True)
    if displays := list(dict.fromkeys([*task.pictures, *task.displays])):
        chart = "chart" if "chart" in displays else None
        made[Clause.DISPLAY_AS.value] = mo.ui.dropdown(displays, chart, allow_select_none=True, full_width=True)
    if task.is_evaluable:
        made[EVALUATE] = mo.ui.switch()
    made |= {setting.name: _setting_field(setting, first.get(setting.name)) for setting in task.settings}
    return mo.ui.dictionary(made)


def laid_out(task: Task, form: mo.ui.dictionary) -> mo.Html:
    """In front is what the task's example uses, and its chief thresholds."""
    shown = example(task)
    front = {clause.value for clause in shown.clauses if clause in (*MANY_COLUMNS, *ONE_COLUMN)}
    front |= {Clause.RELATED_TO.value, Clause.DISPLAY_AS.value, *(word.text for word, _ in shown.settings)}
    front |= {Clause.USING.value} if len(task.algorithms) > 1 else set()
    front |= {Clause.ACCORDING_TO.value} if Clause.FOR in shown.clauses else set()
    front |= {each.name for each in task.settings[:1]}
    front |= {each.name for each in task.settings if each.range.is_share and each.default is not None}
    hints = {clause.value: hint for clause, hint in task.clauses.items()} | _HINTS
    hints[Clause.USING.value] = f"default: {next(iter(task.algorithms), '')}"
    settings = {each.name: _hint(each) for each in task.settings}

    def stacked(names: Iterable[str]) -> mo.Html:
        return column(labelled(name, (hints | settings)[name], form[name]) for name in names)

    rest = [name for name in form.elements if name not in front]
    folds: Mapping[str, list[str]] = {
        "More clauses": [name for name in rest if name not in settings],
        "More settings": [name for name in rest if name in settings],
    }
    more = mo.accordion({title: stacked(names) for title, names in folds.items() if names}, multiple=True)
    return column([stacked(name for name in form.elements if name in front), more])


def column(parts: Iterable[object]) -> mo.Html:
    """Unlike marimo's own stack, it does not spread its parts over the sidebar's height."""
    return mo.Html(
        f'<div style="display:grid;grid-template-columns:100%;gap:0.6rem">{"".join(map(format, parts))}</div>'
    )


def labelled(name: str, hint: str, field: object) -> mo.Html:
    return mo.Html(
        f'<div role="group" aria-label="{escape(name)}" style="font-size:0.85rem"><b>{escape(name)}</b> '
        f'<span style="opacity:0.7">{escape(hint)}</span><div>{field}</div></div>'
    )


def _clause_field(clause: Clause, task: Task, table: Table, first: list[str]) -> Any:
    columns = [each.name for each in table.attributes]
    if clause in MANY_COLUMNS:
        return mo.ui.multiselect(columns, first, full_width=True)
    if clause in ONE_COLUMN:
        return mo.ui.dropdown(columns, next(iter(first), None), allow_select_none=True, full_width=True)
    if clause is Clause.USE_HIERARCHY:
        uses = ["", *(f" FOR {spelt(column)}" for column in columns)]
        return mo.ui.multiselect([spelt(each) + use for each in table.hierarchies for use in uses], full_width=True)
    if clause is Clause.USING:
        return mo.ui.dropdown(list(task.algorithms), full_width=True)
    return mo.ui.number(step=1, debounce=True) if clause is Clause.TOP else mo.ui.text(full_width=True)


def _setting_field(setting: Setting, first: Any) -> Any:
    kind = setting.range
    value: Any = first or first_value(setting)
    if kind.is_share:
        steps: list[Any] = sorted({*_PER_CENT, value})
        return mo.ui.slider(steps=steps, value=value, debounce=True, show_value=True, full_width=True)
    if kind.choices:
        return mo.ui.dropdown(kind.choices, value, full_width=True)
    if kind.lowest is not None:  # with bounds, marimo would not let it be empty
        return mo.ui.number(step=1 if kind.is_whole else None, value=value, debounce=True)
    return mo.ui.text(str(value or ""), placeholder=kind.description, full_width=True)


def _hint(setting: Setting) -> str:
    if not setting.range.is_share:
        return setting.help
    return f"(%{'; 0 leaves it unset' if setting.default is None else ''}) {setting.help}"
