"""The one way in which names and values get into SQL."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def literal(value: str | int | bool | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
    return str(value).lower()


def listed(parts: Iterable[str]) -> str:
    return ", ".join(parts)


def aliased(columns: Mapping[str, str]) -> str:
    """A select list, from each column's name and its SQL."""
    return listed(f"{value} AS {name(column)}" for column, value in columns.items())


def values(rows: Iterable[Iterable[str | int | bool | None]]) -> str:
    return "VALUES " + listed(f"({listed(map(literal, row))})" for row in rows)


def sql(template: str, **parts: object) -> str:
    """Fill a template that is indented like the code around it. The parts are SQL already, and go in untouched."""
    return textwrap.dedent(template).strip().format(**parts)


def let(name: str, value: str, body: str) -> str:
    """SQL that computes a value once and reads it by name. In the body, each mention of a column costs a copy."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def refusal(message: str, value: str) -> str:
    """SQL that raises a DataError, whose message has the value in place of its last `{}`."""
    before, _, after = message.rpartition("{}")
    return f"error({literal(f'DataError: {before}')} || ({value})::VARCHAR || {literal(after)})"


def total(terms: Sequence[str]) -> str:
    """A sum that nests no deeper than it must: DuckDB stops at 1,000."""
    if len(terms) <= 32:
        return " + ".join(terms)
    return f"({total(terms[: len(terms) // 2])}) + ({total(terms[len(terms) // 2 :])})"


def list_text(members: Iterable[object]) -> str:
    """Text that DuckDB casts to a list of them."""
    escaped = (str(each).replace("\\", "\\\\").replace('"', '\\"') for each in members)
    return "[" + ",".join(f'"{each}"' for each in escaped) + "]"
