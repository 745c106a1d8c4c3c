"""ANALYZE over the rows of a cell. Each aggregate is made of parts that can be added up from smaller cells."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dbmine.errors import StatementError
from dbmine.language.syntax import Clause, Expression
from dbmine.plan import Column
from dbmine.prepare.types import is_moment, is_number
from dbmine.quoting import name
from dbmine.tasks.task import Request

SHARE = "count%"


class Part(NamedTuple):
    function: str  # sum, count, min or max
    column: Column


def added_up(parts: Sequence[Part]) -> str:
    """More of a SELECT list: `part0` and so on of a cell, from those of smaller cells."""
    return "".join(f", {part.function.replace('count', 'sum')}(part{at}) AS part{at}" for at, part in enumerate(parts))


class Aggregate(NamedTuple):
    name: str
    parts: tuple[Part, ...]
    formula: str = "{}"  # SQL, with a place for each part. With none, it names a measure that is selected before it

    def value(self, totals: list[str]) -> str:
        """From SQL for its parts."""
        return self.formula.format(*totals)


def aggregates_of(request: Request) -> list[Aggregate]:
    """The columns that ANALYZE adds. A measure that the result has anyway is added only under another name."""
    columns, found = iter(request.listed(Clause.ANALYZE)), []
    for each in request.find.listed(Clause.ANALYZE):
        if each.call:
            found.append(_aggregate(each, each.call[0], next(columns)))
            continue
        measure = _measure(each, request)
        if (own := each.alias or measure).lower() != measure or measure not in request.task.columns:
            found.append(Aggregate(own, (), name(measure)))
    return found


def _aggregate(given: Expression, function: str, column: Column) -> Aggregate:
    own = given.alias or given.text
    if function in ("count", "min", "max"):
        return Aggregate(own, (Part(function, column),), "{}::BIGINT" if function == "count" else "{}")
    if not is_number(column.type) and column.type != "BOOLEAN":
        advice = " epoch() gives its seconds." * (is_moment(column.type) or column.type in ("INTERVAL", "TIME"))
        raise StatementError(
            f"{function}() needs a number, and {column.name} is {column.type}.{advice}", given.position
        )
    if function == "sum":
        return Aggregate(own, (Part("sum", column),))
    return Aggregate(own, (Part("sum", column), Part("count", column)), "{}::DOUBLE / nullif({}, 0)")


def _measure(given: Expression, request: Request) -> str:
    known = [each for each in (*request.task.columns, *request.task.measures) if each != "class"]
    text = re.sub(r"\s|\(\s*\*?\s*\)$", "", given.text.lower())
    if text == SHARE:
        return "t_weight" if "t_weight" in known else SHARE
    if text not in known:
        takes = f"{', '.join([SHARE, *known])}, and sum, avg, min, max or count of something"
        raise StatementError(f"ANALYZE takes {takes}, with no DISTINCT or FILTER.", given.position)
    return text
