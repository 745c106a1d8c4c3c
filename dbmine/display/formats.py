"""The output formats. Each writes every row, but for a table on a terminal."""

import csv
import json
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from duckdb import DuckDBPyRelation as Relation

from dbmine.display import cells
from dbmine.errors import Notice, counted, width
from dbmine.prepare.types import is_float, is_number

TERMINAL_ROWS = 50
_FORMULA = re.compile(r"(?![-+]?[\d.]*\Z)\s*[-=+@]")
_MARKUP = re.compile(r"[\\|<>*`&~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")


def write_table(relation: Relation, out: TextIO) -> None:
    if relation.columns in (["plan"], ["explain_key", "explain_value"]):
        out.writelines(cells.printable(str(row[-1]), keep="\n\t") + "\n" for row in relation.fetchall())
    elif out.isatty():
        _write_to_terminal(relation, out)
    else:
        header, *body = _aligned(relation, cells.readable_rows(relation), cells.printable)
        lines = [header, ["-" * _width(cell) for cell in header], *body]
        out.writelines("  ".join(line).rstrip() + "\n" for line in lines)
        out.write(f"({counted(len(body), 'row')})\n")


def write_markdown(relation: Relation, out: TextIO) -> None:
    def escaped(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", cells.printable(text))

    header, *body = _aligned(relation, (list(map(escaped, row)) for row in cells.readable_rows(relation)), escaped)
    sides = zip(header, cells.are_numbers(relation), strict=True)
    rule = ["-" * max(_width(cell) - 1, 1) + (":" if is_right else "-") for cell, is_right in sides]
    out.writelines(f"| {' | '.join(line)} |\n" for line in [header, rule, *body])


def write_csv(relation: Relation, out: TextIO) -> None:
    guarded = 0

    def as_text(value: str | None) -> str | None:
        nonlocal guarded
        if value is None or not _FORMULA.match(value):
            return value
        guarded += 1
        return f"'{value}"

    types = cells.column_types(relation)
    is_safe = [is_number(each) or each == "INTERVAL" for each in types]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(as_text, relation.columns))
    for row in cells.rows(relation, [f"#{number}::VARCHAR" for number in range(1, len(types) + 1)]):
        writer.writerow(value if safe else as_text(value) for value, safe in zip(row, is_safe, strict=True))
    if guarded:
        message = f"Put ' before {counted(guarded, 'value')} that a spreadsheet would run as a formula."
        warnings.warn(f"{message} COPY writes them as they are.", Notice, stacklevel=1)


def write_json(relation: Relation, out: TextIO) -> None:
    def value(column: str, type_name: str) -> str:
        text = f"coalesce(to_json({column})::VARCHAR, 'null')"
        # JSON has no word for these. 1e999 is a number that reads back as infinity.
        return f"replace(replace({text}, 'NaN', 'null'), 'Infinity', '1e999')" if is_float(type_name) else text

    keys = [json.dumps(column, ensure_ascii=False) for column in relation.columns]
    values = [value(f"#{number}", each) for number, each in enumerate(cells.column_types(relation), 1)]
    out.write("[")
    for number, row in enumerate(cells.rows(relation, values)):
        out.write(
            (",\n{" if number else "\n{")
            + ", ".join(f"{key}: {text}" for key, text in zip(keys, row, strict=True))
            + "}"
        )
    out.write("\n]\n")


FORMATS: dict[str, Callable[[Relation, TextIO], None]] = {
    "table": write_table,
    "csv": write_csv,
    "json": write_json,
    "markdown": write_markdown,
}


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(width, text))


def _aligned(relation: Relation, body: Iterable[Sequence[str]], heading: Callable[[str], str]) -> list[list[str]]:
    lines = [list(map(heading, relation.columns)), *body]
    columns = [
        (max(map(_width, column)), is_right)
        for column, is_right in zip(zip(*lines, strict=True), cells.are_numbers(relation), strict=True)
    ]
    return [
        [
            (str.rjust if is_right else str.ljust)(cell, size + len(cell) - _width(cell))
            for cell, (size, is_right) in zip(line, columns, strict=True)
        ]
        for line in lines
    ]


def _write_to_terminal(relation: Relation, out: TextIO) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, is_right in zip(relation.columns, cells.are_numbers(relation), strict=True):
        table.add_column(
            Text(cells.printable(column)), justify="right" if is_right else "left", no_wrap=is_right, overflow="fold"
        )
    for row in cells.readable_rows(relation.limit(TERMINAL_ROWS)):
        table.add_row(*map(Text, row))
    Console(file=out).print(table)
    total = len(relation)
    more = (
        f"; the first {TERMINAL_ROWS} are shown. For all, write to a file with -o or to a pipe"
        if total > TERMINAL_ROWS
        else ""
    )
    out.write(f"({counted(total, 'row')}{more})\n")
