"""What a drawing function is given: a result, or one panel's share of it, to read with SQL."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from dbmine.display.cells import printable
from dbmine.language.syntax import Clause
from dbmine.plan import Column
from dbmine.quoting import listed, name

Row = dict[str, Any]
POINTS = 4000  # the most that a picture has
# Every JavaScript object has these keys, and Vega fails on a category that is spelt exactly like one.
_INHERITED = frozenset(
    "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf __proto__ "  # noqa: SIM905
    "__defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__".split()
)


@dataclass(frozen=True)
class Subject:
    fetch: Callable[[str], tuple[Sequence[str], Sequence[tuple[Any, ...]]]]  # a query's column names and rows
    result: str  # a query
    types: Mapping[str, str]  # of the result's columns
    input: Callable[[], str]  # a query for the rows that were mined, with the columns of `clauses`
    clauses: Mapping[Clause, tuple[Column, ...]]
    prefix: str = ""  # of the columns that the task adds
    holds_input: bool = False  # the result has every row that was mined, and no alias hides one of its columns
    panels: int = 1
    notes: list[str] = field(default_factory=list)  # for the subtitle

    @property
    def size(self) -> dict[str, int]:
        return {"width": 520, "height": 340} if self.panels == 1 else {"width": 340, "height": 210}

    def listed(self, clause: Clause) -> tuple[Column, ...]:
        return self.clauses.get(clause, ())

    def added(self, column: str) -> str:
        return name(self.prefix + column)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def read(self, query: str) -> list[Row]:
        """A query on the table `result`."""
        return self.plain(f"WITH result AS ({self.result}) FROM ({query})")

    def read_input(self, query: str) -> list[Row]:
        """A query on the tables `result` and `input`."""
        return self.read(f"WITH input AS ({self._own_input() or self.input()}) FROM ({query})")

    def _own_input(self) -> str | None:
        """A series from the result, if that holds it: a stream or a sample does not give the same rows twice."""
        series = [*self.listed(Clause.OVER), *self.listed(Clause.RELATED_TO)]
        if self.holds_input and self.listed(Clause.OVER) and all(each.name in self.types for each in series):
            return f"SELECT {listed(f'{name(each.name)} AS {each.sql}' for each in series)} FROM result"
        return None

    def plain(self, query: str) -> list[Row]:
        """JSON has no infinity, and SVG no control characters."""
        columns, rows = self.fetch(query)
        return [dict(zip(columns, map(drawable, row), strict=True)) for row in rows]

    def count(self, source: str = "result") -> int:
        return int(self.read(f"SELECT count(*) AS n FROM {source}")[0]["n"])

    def first(self, selected: str, most: int, noun: str, by: str = "", source: str = "result") -> list[Row]:
        """The first rows, in the result's order or by falling `by`, with a note if there are more."""
        order = f"ORDER BY {by} DESC NULLS LAST, COLUMNS(*)" if by else ""
        if (count := self.count(source)) > most:
            self.note(f"The {most:,} of {count:,} {noun} with the highest {by}" * bool(by) or cut(most, count, noun))
        return self.read(f"SELECT {selected} FROM (FROM {source} {order} LIMIT {most})")


def cut(shown: int, count: int, noun: str) -> str:
    return f"The first {shown:,} of {count:,} {noun}"


def text(value: str, missing: str = "NULL") -> str:
    return f"coalesce(({value})::VARCHAR, '{missing}')"


def items(itemset: str) -> str:
    return f"array_to_string(list_transform({itemset}, lambda item: {text('item')}), ', ')"


def drawable(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value) + " " * (value in _INHERITED)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, list):
        return list(map(drawable, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
