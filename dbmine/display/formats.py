"""The output formats. Each writes every row, but for a table on a terminal."""

import json
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from duckdb import DuckDBPyRelation as Relation

from dbmine.display import cells
from dbmine.errors import Notice, counted, width
from dbmine.prepare.types import element_type, is_float, is_number
from dbmine.quoting import listed, literal

TERMINAL_ROWS = 50
_IS_FORMULA = r"(regexp_matches({0}, '^\s*[-=+@]') AND NOT regexp_full_match({0}, '[-+]?[\d.]*'))"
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
    """DuckDB makes the lines, which is many times faster than Python's csv module."""

    def field(text: str, is_formula: str) -> str:
        guarded = f"CASE WHEN {is_formula} THEN '''' || {text} ELSE {text} END"
        quoted = f"""'"' || replace({guarded}, '"', '""') || '"'"""
        return f"CASE WHEN regexp_matches({text}, '^$|[\",\\r\\n]') THEN {quoted} ELSE coalesce({guarded}, '') END"

    def write(source: Relation) -> int:
        types = cells.column_types(source)
        texts = source.select(listed(f"#{number}::VARCHAR AS c{number}" for number in range(1, len(types) + 1)))
        fields, tests = [], ["0"]
        for column, type_name in zip(texts.columns, types, strict=True):
            is_formula = "false" if element_type(type_name) or type_name == "INTERVAL" else _IS_FORMULA.format(column)
            fields.append(f"coalesce({column}, '')" if is_number(type_name) else field(column, is_formula))
            tests += [] if is_number(type_name) else [f"coalesce({is_formula}, false)::INTEGER"]
        guarded = 0
        for line, formulas in cells.rows(texts, [f"concat_ws(',', {listed(fields)}) || chr(10)", " + ".join(tests)]):
            out.write(line)
            guarded += formulas
        return guarded

    heading = relation.limit(0).aggregate("count(*)").select(listed(map(literal, relation.columns)))
    if guarded := write(heading) + write(relation):
        message = f"Put ' before {counted(guarded, 'value')} that a spreadsheet would run as a formula."
        warnings.warn(f"{message} COPY writes them as they are.", Notice, stacklevel=1)


def write_json(relation: Relation, out: TextIO) -> None:
    def member(number: int, column: str, type_name: str) -> str:
        text = f"coalesce(to_json(#{number})::VARCHAR, 'null')"
        if is_float(type_name):  # JSON has no word for these. 1e999 is a number that reads back as infinity
            text = f"replace(replace({text}, 'NaN', 'null'), 'Infinity', '1e999')"
        return f"{literal(json.dumps(column, ensure_ascii=False) + ': ')} || {text}"

    columns = zip(relation.columns, cells.column_types(relation), strict=True)
    members = listed(member(number, *column) for number, column in enumerate(columns, 1))
    out.write("[")
    for number, (line,) in enumerate(cells.rows(relation, [f"'{{' || concat_ws(', ', {members}) || '}}'"])):
        out.write(f",\n{line}" if number else f"\n{line}")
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
