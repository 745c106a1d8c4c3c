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
_FOLDED = 20  # the width down to which a terminal's column of text is folded
_LONGEST = 500  # characters of a value on a terminal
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

    console, table = Console(file=out), Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    most = len(relation) if relation.columns == ["kind", "name", "description"] else TERMINAL_ROWS  # all of HELP
    columns = list(zip(map(cells.printable, relation.columns), *cells.readable_rows(relation.limit(most)), strict=True))
    are_numbers = cells.are_numbers(relation)
    widths = [max(map(_width, column)) for column in columns]
    narrowest = [
        min(own, console.width, own if is_number else _FOLDED)
        for own, is_number in zip(widths, are_numbers, strict=True)
    ]
    shown = _fitting(narrowest, console.width)
    for at in shown:
        table.add_column(
            Text(columns[at][0]),
            justify="right" if are_numbers[at] else "left",
            no_wrap=widths[at] == narrowest[at],
            overflow="fold",
        )
    for row in zip(*(columns[at][1:] for at in shown), strict=True):
        table.add_row(*(Text(cell if len(cell) <= _LONGEST else f"{cell[:_LONGEST]}…") for cell in row))
    console.print(table)
    total = len(relation)
    cuts = [f"the first {most} are shown"] * (total > most)
    cuts += [f"{len(columns) - len(shown)} of {len(columns)} columns do not fit"] * (len(shown) < len(columns))
    more = f"; {listed(cuts)}. For all, write to a file with -o or to a pipe" if cuts else ""
    out.write(f"({counted(total, 'row')}{more})\n")


def _fitting(widths: Sequence[int], room: int) -> list[int]:
    """The columns to show. They are taken from both ends, as keys come first and what a task adds comes last."""
    shown: list[int] = []
    for at in sorted(range(len(widths)), key=lambda at: min(2 * at, len(widths) - at)):
        room -= widths[at] + 3 * bool(shown)
        if room < 0 and shown:
            break
        shown.append(at)
    return sorted(shown)
