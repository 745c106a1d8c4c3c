"""A relation's values as text. DuckDB does the writing, so every type looks as it does in SQL."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from duckdb import DuckDBPyRelation as Relation

from dbmine.prepare.types import element_type, is_float, is_number

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def column_types(relation: Relation) -> list[str]:
    return [str(each) for each in relation.types]


def rows(relation: Relation, expressions: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """The rows of expressions over the relation, a batch at a time. They name its columns by number, as in #1."""
    selected = relation.select(", ".join(f"{sql} AS c{number}" for number, sql in enumerate(expressions)))
    with selected.to_arrow_reader(10_000) as reader:
        for batch in reader:
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def readable_rows(relation: Relation) -> Iterator[list[str]]:
    """For people: few quotes, floats to four decimals or digits, and nothing that a terminal would obey."""
    types = column_types(relation)
    for row in rows(relation, [_readable(f"#{number}", each) for number, each in enumerate(types, 1)]):
        yield [
            "NULL" if value is None else _number(value) if isinstance(value, float) else printable(value)
            for value in row
        ]


def are_numbers(relation: Relation) -> list[bool]:
    return [is_number(each) for each in column_types(relation)]


def printable(text: str, keep: str = "") -> str:
    return _CONTROL.sub(lambda match: match[0] if match[0] in keep else repr(match[0])[1:-1], text)


def _readable(column: str, type_name: str) -> str:
    if is_float(type_name):
        return f"{column}::DOUBLE"
    if element_type(type_name) != "VARCHAR":
        return f"{column}::VARCHAR"
    # Quotes are needed only around an item with a comma of its own, outside a bin's brackets.
    needs_quotes = r"regexp_matches(regexp_replace(item, '\[[^,]*,[^,]*[\])]$', ''), '^$|,')"
    item = f"""CASE WHEN {needs_quotes} THEN '"' || item || '"' ELSE coalesce(item, 'NULL') END"""
    return f"'[' || array_to_string(list_transform({column}, lambda item: {item}), ', ') || ']'"


def _number(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e15 else f"{value:.4g}"
