"""Signs that DuckDB has taken the wrong lines of a file for its heading or its rows. Each comes with its way out."""

import re
from collections import Counter
from collections.abc import Iterator

from dbmine.kernels.attributes.reading import are_unnamed
from dbmine.prepare.files import File
from dbmine.quoting import literal, name

_MARKS = {",": "','", ";": "';'", "\t": r"'\t'"}
_OR_BASKETS = "If it has a basket on each line, write read_baskets(…)."
_TOTAL = r"(?i:(?:grand )?totals?|total[ea]l?|sum(?:me|a)?|gesamt(?:summe|ergebnis)?|somme|итого|合计|总计|合計|합계):?"
_FIGURE = re.compile(r"[-+$€£ ]*\d[-\d.,:/ %]*")
_TITLE_ROWS = 10


def wrong_shape(file: File) -> Iterator[str]:
    if len(file.types) == 1 and not file.is_given("delim", "sep", "delimiter", "separator"):
        yield from _unsplit(file)
    if not file.is_given("skip"):
        yield from _skipped(file)
    if set(file.types.values()) == {"VARCHAR"} and not file.is_given("names", "column_names", "all_varchar"):
        yield from _wrong_heading(file)
    if file.dialect["Comment"] and not file.is_given("comment"):
        yield from _commented(file)


def _unsplit(file: File) -> Iterator[str]:
    """One odd line makes DuckDB read every line whole."""
    lines = [line for line in file.lines if line]
    for mark, shown in _MARKS.items() if lines and not file.dialect["Quote"] else ():
        [(usual, times)] = Counter(line.count(mark) for line in lines).most_common(1)
        odd = [at for at, line in enumerate(file.lines) if line and line.count(mark) != usual]
        if usual and times >= 0.75 * len(lines) and (odd != [0] or lines[0].startswith("`")):
            which = f"line {odd[0] + 1}, '{file.lines[odd[0]][:60]}'," if odd else "some line"
            yield (
                f"is read as one column, since {which} does not have {usual + 1} fields. Mend that, or leave such "
                f"lines out with read_csv(…, delim = {shown}, ignore_errors = true). {_OR_BASKETS}"
            )


def _skipped(file: File) -> Iterator[str]:
    """DuckDB passes over first lines that have fewer fields. That is right for a title, and not for rows."""
    if not (count := file.dialect["SkipRows"]):
        return
    split = sum(file.dialect["Delimiter"] in line for line in file.lines[:count])
    if split > 1 or not file.dialect["HasHeader"]:
        first = file.lines[0]
        mark = next((shown for mark, shown in _MARKS.items() if mark in first), _MARKS[";"])
        yield (
            f"is read from line {count + 1} on, as '{first[:60]}' has fewer fields than that. If this is right, write "
            f"read_csv(…, skip = {count}). For decimal commas, write delim = {mark}, decimal_separator = ','; "
            f"for short rows, null_padding = true. {_OR_BASKETS}"
        )


def _wrong_heading(file: File) -> Iterator[str]:
    """Of a file in which every column is text, as a heading among the rows makes it."""
    names, columns = list(file.types), [each.to_pylist() for each in file.head.columns]
    is_title = file.dialect["HasHeader"] and not are_unnamed(names[:1]) and are_unnamed(names[1:])
    for at, row in enumerate(zip(*(each[:_TITLE_ROWS] for each in columns), strict=True)):
        is_heading = len(row) > 1 and all(cell and not _FIGURE.fullmatch(cell) for cell in row)
        if is_heading and (is_title or any(_are_figures(each[at + 1 :]) for each in columns)):
            skip = next((n for n, line in enumerate(file.lines) if n and all(cell in line for cell in row)), at + 1)
            if is_title or not file.is_given("skip"):
                yield (
                    f"seems to have its heading in line {skip + 1}, below '{file.lines[0][:60]}'. "
                    f"Write read_csv(…, skip = {skip}). {_OR_BASKETS}"
                )
            break
    repeated = sum(column in values for column, values in zip(names, columns, strict=True))
    is_doubtful = not file.dialect["HasHeader"] or (len(names) > 1 and 2 * repeated >= len(names))
    if is_doubtful and len(file.head) and not file.is_given("header"):
        yield (
            f"begins with '{file.lines[file.dialect['SkipRows']][:60]}', which may be a heading or a row. "
            f"Write read_csv(…, header = true) or header = false. {_OR_BASKETS}"
        )


def _are_figures(cells: list[str | None]) -> bool:
    known = [cell for cell in cells[:100] if cell]
    return len(known) > 2 and all(map(_FIGURE.fullmatch, known))


def _commented(file: File) -> Iterator[str]:
    for at, line in enumerate(file.lines):
        if "#" in line and not line.startswith("# ") and line.count(file.dialect["Delimiter"]) >= len(file.types) - 1:
            yield (
                f"is read as if # began a comment in line {at + 1}, '{line[:60]}'. "
                "Write read_csv(…, comment = '') if it does not, or comment = '#'."
            )


def total_row(file: File, strings: set[str]) -> Iterator[str]:
    """A statement that has the row's label among its `strings` has seen to it."""
    mark = re.escape(file.dialect["Delimiter"])
    last = next((line for line in reversed(file.last_lines) if re.search(r"\w", line)), "")
    found = re.fullmatch(rf'((?:"*{mark})*)"?({_TOTAL})"?{mark}(?:{mark}|[\W\d])*', last)
    if found and found[2] not in strings:
        column = list(file.types)[min(found[1].count(file.dialect["Delimiter"]), len(file.types) - 1)]
        if file.head[column].to_pylist().count(found[2]) < 2:
            yield (
                f"ends in a row of totals, '{last[:60]}'. To leave it out, write "
                f"read_csv(…, nullstr = [{literal(found[2])}, '']) WHERE {name(column)} IS NOT NULL."
            )


def empty_rows(file: File) -> Iterator[str]:
    mark, skip = file.dialect["Delimiter"], file.dialect["SkipRows"]
    lines = file.lines[skip:] + file.last_lines[skip:]
    if len(file.types) > 1 and any(mark in line and not line.strip(f'{mark}" ') for line in lines):
        columns = sorted(file.types, key=lambda column: file.head[column].null_count)
        yield f"has rows with no value at all, which would count. Write WHERE {name(columns[0])} IS NOT NULL."
