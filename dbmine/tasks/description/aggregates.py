"""ANALYZE over the rows of a cell. Each aggregate is made of parts that can be added up from smaller cells."""

import re
from typing import NamedTuple

from dbmine.errors import StatementError
from dbmine.language.syntax import Clause
from dbmine.plan import Column
from dbmine.prepare.types import is_number
from dbmine.tasks.task import Request


class Part(NamedTuple):
    function: str  # sum, count, min or max
    column: Column


class Aggregate(NamedTuple):
    name: str
    parts: tuple[Part, ...]

    def value(self, totals: list[str]) -> str:
        """From SQL for its parts."""
        if len(totals) == 2:
            return f"{totals[0]}::DOUBLE / nullif({totals[1]}, 0)"
        return f"{totals[0]}::BIGINT" if self.parts[0].function == "count" else totals[0]


def aggregates_of(request: Request) -> list[Aggregate]:
    """count and count% are there anyway."""
    columns, found = iter(request.listed(Clause.ANALYZE)), []
    for each in request.find.listed(Clause.ANALYZE):
        if each.call is None:
            is_there = (
                re.fullmatch(r"(?i)count\s*(%|\(\s*\*?\s*\))?", each.text) or each.text.lower() in request.task.measures
            )
            if not is_there or each.alias:
                raise StatementError(
                    "ANALYZE takes count, count%, and sum, avg, min, max or count of something.", each.position
                )
            continue
        function, column = each.call[0], next(columns)
        if function != "count" and not is_number(column.type):
            raise StatementError(f"{function}() needs a number, and {column.name} is {column.type}.", each.position)
        functions = ("sum", "count") if function in ("avg", "mean") else (function,)
        found.append(Aggregate(each.alias or each.text, tuple(Part(own, column) for own in functions)))
    return found
