"""First choices for a form, so that a result appears at once. A task's example says which clauses it wants."""

from collections.abc import Sequence
from typing import Any

from dbmine.cli.workbench.database import Attribute, Table
from dbmine.kernels.attributes.names import is_named_as_id
from dbmine.language.parser import parse
from dbmine.language.syntax import Clause, Find
from dbmine.prepare.types import element_type, is_float, is_moment, is_number, is_whole
from dbmine.tasks.prediction.declarations import REGRESSION
from dbmine.tasks.task import Task

_FEW = 20  # values, for a class or a dimension
_NEEDED = {"length": 7, "fraction": 0.1, "count": 10}  # of the examples' settings, those that dbmine does not choose


def example(task: Task) -> Find:
    [find] = parse(task.example, {})
    assert isinstance(find, Find)
    return find


def first_choices(task: Task, table: Table) -> dict[str, Any]:
    shown = example(task)
    plain = [each for each in table.attributes if not is_named_as_id(each.name) and each.values != 1]
    numbers = sorted((each for each in plain if is_number(each.type)), key=lambda each: each.values > _FEW)
    words = [each for each in plain if not is_number(each.type) and not is_moment(each.type)]
    classes = [each for each in words if each.values <= _FEW and not element_type(each.type)]
    classes = classes or [each for each in numbers if each.values <= _FEW]
    chosen: dict[Clause, Sequence[Attribute]] = {}
    if Clause.PER in shown.clauses:
        chosen = _of_cases(task, table, numbers, words)
    elif Clause.ACCORDING_TO in shown.clauses or Clause.FOR in shown.clauses:
        chosen[Clause.ACCORDING_TO] = (numbers if task is REGRESSION else classes or numbers)[-1:]
    if task.aggregates:
        others = [each for each in classes if each not in chosen.get(Clause.ACCORDING_TO, ())]
        chosen[Clause.RELATED_TO] = [*others[:2], *(_times(table) or numbers[-1:] if task.can_roll else ())][:3]
    settings = {word.text: _NEEDED[word.text] for word, _ in shown.settings if word.text in _NEEDED}
    return {clause.value: [each.name for each in columns] for clause, columns in chosen.items()} | settings


def _of_cases(
    task: Task, table: Table, numbers: Sequence[Attribute], words: Sequence[Attribute]
) -> dict[Clause, Sequence[Attribute]]:
    """For baskets, sequences and series, which take several rows each."""
    keys = [each for each in table.attributes if each.repeats and is_named_as_id(each.name)]
    first = next(iter(table.attributes), Attribute("", ""))
    if not keys and first.repeats and first.values > _FEW and not is_float(first.type) and not is_moment(first.type):
        keys = [first]
    counters = [each for each in table.attributes if is_whole(each.type) and each not in keys[:1]]
    over = {Clause.OVER: (_times(table) or counters)[:1]} if Clause.OVER in example(task).clauses else {}
    if task.clauses[Clause.RELATED_TO].startswith("the number"):
        measured = [each for each in numbers if each not in (*keys, *over[Clause.OVER])]
        series = keys or [each for each in words if each.repeats and not element_type(each.type)]
        return {Clause.RELATED_TO: measured[-1:], Clause.PER: series[:1], **over}
    if lists := [each for each in words if element_type(each.type)]:
        return {Clause.RELATED_TO: lists[:1]}
    items = sorted((each for each in words if each not in keys[:1]), key=lambda each: -each.values)
    items = [each for each in items if each.values > 5] or keys[1:] or items or counters
    if keys or over:
        return {Clause.RELATED_TO: items[:1], Clause.PER: keys[:1], **over}
    return {}


def _times(table: Table) -> list[Attribute]:
    return [each for each in table.attributes if is_moment(each.type)][:1]
