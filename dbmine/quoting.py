"""The one way in which names and values get into SQL."""

import textwrap
from collections.abc import Iterable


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


def values(rows: Iterable[Iterable[str | int | bool | None]]) -> str:
    return "VALUES " + listed(f"({listed(map(literal, row))})" for row in rows)


def sql(template: str, **parts: object) -> str:
    """Fill a template that is indented like the code around it. The parts are SQL already, and go in untouched."""
    return textwrap.dedent(template).strip().format(**parts)
