"""A filled-in form as DMQL."""

import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

import duckdb

from dbmine.language.syntax import Clause, Verb
from dbmine.quoting import listed, literal, name
from dbmine.tasks.settings import TEXT, Setting
from dbmine.tasks.task import Task

WHERE, BY, EVALUATE = "WHERE", "BY", "EVALUATE"  # the fields that are neither a clause nor a setting
MANY_COLUMNS = (Clause.RELATED_TO, Clause.PER, Clause.FOR_EACH)
ONE_COLUMN = (Clause.ACCORDING_TO, Clause.OVER, Clause.LABELED_BY, Clause.WEIGHTED_BY)
_AS_TYPED = re.compile(r"(?i)-?\d+(\.\d+)?%?|true|false|interval\s+(\d+\s+[a-z]+|'[\w :.]+')")

Fields = Mapping[str, Any]  # by a clause's words or a setting's name


def spelt(identifier: str) -> str:
    """A name, in quotes unless neither SQL nor DMQL could take it for anything else."""
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", identifier) and identifier.upper() not in _reserved()
    return identifier if is_plain else name(identifier)


@cache
def _reserved() -> frozenset[str]:
    with duckdb.connect() as connection:
        words = [word.upper() for (word,) in connection.sql("SELECT keyword_name FROM duckdb_keywords()").fetchall()]
    words += [word for phrase in (*Clause, *Verb) for word in phrase.value.split()]
    return frozenset([*words, "LABELLED", "MINE", "RELEVANCE", "VERSUS"])


def statement(task: Task, table: str, fields: Fields, levels: Mapping[str, int]) -> str:
    """`levels` says how far each attribute is rolled up, or if it is below 0, drilled down."""
    lines = [f"{'EVALUATE ' if fields.get(EVALUATE) else ''}FIND {task.name}"]
    for clause in Clause:
        if text := _clause(clause, task, table, fields):
            lines.append(f"{clause.value} {text}")
    statements = ["\n".join(lines)]
    for attribute, level in levels.items():
        statements += [f"{'ROLL UP' if level > 0 else 'DRILL DOWN'} ON {spelt(attribute)}"] * abs(level)
    # What the user typed may end in a comment, which would swallow the semicolon.
    return "\n".join(each + ("\n;" if "--" in each.rpartition("\n")[2] else ";") for each in statements)


def first_value(setting: Setting) -> float | str | None:
    """The setting's default, as its field holds it. A share's field is in per cent, and 0 there leaves it unset."""
    default = setting.default
    if setting.range.is_share:
        return float(default * 100) if isinstance(default, Fraction | int) else 0
    if isinstance(default, bool | str):
        return str(default).lower()
    return float(default) if isinstance(default, Fraction | int) else None


def _clause(clause: Clause, task: Task, table: str, fields: Fields) -> str:
    if clause is Clause.FROM:
        condition = fields.get(WHERE, "").strip()
        return table + (f"\nWHERE {condition}" if condition else "")
    if clause is Clause.WITH:
        given = [each for each in task.settings if fields.get(each.name) not in (None, "", first_value(each))]
        return listed(f"{each.name} {_value(each, fields[each.name])}" for each in given)
    value = fields.get(clause.value)
    if value in (None, "", []):
        return ""
    if clause in MANY_COLUMNS:
        return listed(map(spelt, value))
    if clause in ONE_COLUMN:
        return spelt(value)
    if clause is Clause.USE_HIERARCHY:
        return listed(value)
    if clause is Clause.TOP:
        return _number(value) + (f" BY {fields[BY]}" if fields.get(BY) else "")
    return str(value).strip()


def _value(setting: Setting, value: Any) -> str:
    if not isinstance(value, str):
        return _number(value) + ("%" if setting.range.is_share else "")
    if setting.range.choices or (setting.range is not TEXT and _AS_TYPED.fullmatch(value.strip())):
        return value.strip()
    return literal(value)


def _number(value: float) -> str:
    return f"{Decimal(repr(value)).normalize():f}"
