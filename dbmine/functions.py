"""A table function for each task, such as `association_rules('sales', item := 'product')`: its arguments as a FIND."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import ROUND_FLOOR, Decimal
from typing import Any

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause
from dbmine.language.tokens import Kind, tokenize
from dbmine.quoting import listed, literal, name
from dbmine.tasks.registry import TASKS
from dbmine.tasks.settings import DURATION, Setting
from dbmine.tasks.task import UNIVERSAL_CLAUSES, Task

FUNCTIONS = {task.phrases[0].replace(" ", "_"): task for task in TASKS}

_COLUMNS = {
    "related_to": Clause.RELATED_TO,
    "item": Clause.RELATED_TO,
    "labeled_by": Clause.LABELED_BY,
    "according_to": Clause.ACCORDING_TO,
    "weighted_by": Clause.WEIGHTED_BY,
    "per": Clause.PER,
    "over": Clause.OVER,
    "for_each": Clause.FOR_EACH,
}
_WORDS = {"algorithm": Clause.USING, "display": Clause.DISPLAY_AS}
_AGGREGATES = {f"{each}_of": each for each in ("sum", "avg", "min", "max", "count")}
_DOUBLE_DIGITS = 15

Arguments = Mapping[str, Any]  # those that are given


def parameters(task: Task) -> list[str]:
    """Those after the table. A clause's is named by its words, unless SQL reserves them."""
    clauses = {*task.clauses, *UNIVERSAL_CLAUSES} - task.lacks
    offered = {parameter: clause in clauses for parameter, clause in (_COLUMNS | _WORDS).items()}
    offered["item"] = Clause.LABELED_BY in clauses
    offered["hierarchy"] = Clause.USE_HIERARCHY in clauses
    offered |= dict.fromkeys(("antecedent", "consequent"), Clause.MATCHING in clauses)
    offered["measures"] = Clause.ANALYZE in clauses and not task.aggregates
    offered |= dict.fromkeys(_AGGREGATES, task.aggregates)
    offered |= dict.fromkeys(("top", "top_by"), Clause.TOP in clauses)
    offered["evaluate"] = task.is_evaluable
    return [*(parameter for parameter, has in offered.items() if has), *(setting.name for setting in task.settings)]


def macro(function: str, caller: str) -> str:
    """The arguments travel as JSON, in which an interval keeps its months. `caller` is SQL for who is asking."""
    own = [name(parameter) for parameter in parameters(FUNCTIONS[function])]
    return (
        f"CREATE TEMP MACRO {name(function)}(table_name, {listed(f'{each} := NULL' for each in own)}) AS TABLE "
        f"FROM query(dbmine_call({literal(function)}, json_array(table_name, {listed(own)})::VARCHAR, {caller}))"
    )


def statement(function: str, arguments: str) -> str:
    """The FIND that a call stands for. An error shows its line, so each line begins with the argument's name."""
    task = FUNCTIONS[function]
    table, *values = json.loads(arguments, parse_float=Decimal)
    given = {parameter: value for parameter, value in zip(parameters(task), values, strict=True) if value is not None}
    if not isinstance(table, str) or not table:
        raise _wrong("table_name", "the name of a table, as text", table)
    if not isinstance(evaluates := given.get("evaluate", False), bool):
        raise _wrong("evaluate", "true or false", evaluates)
    for one, other in (("top_by", "top"), ("antecedent", "consequent"), ("consequent", "antecedent")):
        if one in given and other not in given:
            raise StatementError(f"{one} needs the argument {other} too.")
    if "item" in given and "related_to" in given:
        raise StatementError("item is another name for related_to. Give one of them.")
    lines = (f"/* {parameter} */ {clause}" for parameter, clause in _clauses(task, table, given))
    return "\n".join([f"{'EVALUATE ' * evaluates}FIND {task.name}", *lines])


def _clauses(task: Task, table: str, given: Arguments) -> Iterator[tuple[str, str]]:
    for parameter, clause in _COLUMNS.items():
        if parameter in given:
            yield parameter, f"{clause.value} {listed(map(name, _names(parameter, given)))}"
    yield "table_name", f"FROM query_table({literal(table)})"
    if "hierarchy" in given:
        yield "hierarchy", f"USE HIERARCHY {listed(_hierarchies(given))}"
    if "antecedent" in given:
        yield "antecedent", f"MATCHING {listed(map(name, _names('antecedent', given)))}"
        yield "consequent", f"=> {listed(map(name, _names('consequent', given)))}"
    for parameter, clause in _WORDS.items():
        if parameter in given:
            yield parameter, f"{clause.value} {name(_name(parameter, given))}"
    for setting in task.settings:
        if setting.name in given:
            yield setting.name, f"WITH {name(setting.name)} = {_setting(setting, given[setting.name])}"
    if "measures" in given:
        yield "measures", f"ANALYZE {listed(_measure(task, each) for each in _names('measures', given))}"
    if aggregates := [parameter for parameter in _AGGREGATES if parameter in given]:
        calls = (f"{_AGGREGATES[each]}({_plain(column)})" for each in aggregates for column in _names(each, given))
        yield listed(aggregates), f"ANALYZE {listed(calls)}"
    if "top" in given:
        if type(given["top"]) is not int or given["top"] < 1:
            raise _wrong("top", "a whole number from 1", given["top"])
        yield "top", f"TOP {given['top']}"
    if "top_by" in given:
        yield "top_by", f"BY {_plain(_name('top_by', given))}"


def _wrong(parameter: str, expected: str, value: object) -> StatementError:
    shown = "NULL" if value is None else repr(value) if isinstance(value, str) else str(value)
    return StatementError(f"{parameter} must be {expected}, not {shown[:60]}.")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and value != ""


def _name(parameter: str, given: Arguments) -> str:
    if not _is_name(given[parameter]):
        raise _wrong(parameter, "a name, as text", given[parameter])
    return str(given[parameter])


def _names(parameter: str, given: Arguments) -> list[str]:
    value = given[parameter]
    names = value if isinstance(value, list) else [value]
    if not names or not all(map(_is_name, names)):
        raise _wrong(parameter, "a name or a list of names, as text", value)
    return names


def _plain(column: str) -> str:
    """Quoted only where it must be, as the result's column is named after it."""
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) and tokenize(column)[0].kind is Kind.NAME
    return column if is_plain else name(column)


def _hierarchies(given: Arguments) -> list[str]:
    by_column = given["hierarchy"]
    if isinstance(by_column, dict) and by_column and all(map(_is_name, by_column.values())):
        return [f"{name(hierarchy)} FOR {name(column)}" for column, hierarchy in by_column.items()]
    return [name(hierarchy) for hierarchy in _names("hierarchy", given)]


def _measure(task: Task, measure: str) -> str:
    if measure.lower() not in (known := [*task.measures, *task.columns]):
        advice = did_you_mean(measure, known) or f" HELP {task.name} lists them."
        raise StatementError(f"measures has {measure}, which is no measure of {task.name}.{advice}")
    return measure.lower()


def _setting(setting: Setting, value: object) -> str:
    if isinstance(value, str) and setting.range is DURATION:
        return f"INTERVAL {literal(value)}"
    if isinstance(value, str | bool):
        return literal(value)
    if not isinstance(value, int | Decimal):
        raise _wrong(setting.name, setting.range.description, value)
    return _number(value)


def _number(value: int | Decimal) -> str:
    """A double such as 5 / 6 is rounded down, so that as a threshold it keeps what has just that share."""
    if isinstance(value, Decimal) and len(value.as_tuple().digits) > _DOUBLE_DIGITS > value.adjusted():
        value = value.quantize(Decimal(10) ** (max(value.adjusted(), 0) - _DOUBLE_DIGITS), ROUND_FLOOR)
    return str(value)
