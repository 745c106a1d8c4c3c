"""Signs that DuckDB has taken the wrong lines of a file for its heading or its rows. Each comes with its way out."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from dbmine.kernels.attributes.reading import are_unnamed
from dbmine.prepare.files import PATH, File, Sign
from dbmine.quoting import listed, literal, name

_MARKS = {",": "','", ";": "';'", "\t": r"'\t'"}
_OR_BASKETS = "If it has a basket on each line, write read_baskets(…)."
_TOTAL = (
    r"(?i:(?:grand |sub[- ]?)?totals?|total[ea]l?|sum(?:me|a)?|gesamt(?:summe|ergebnis)?|zwischensumme|somme|итого"
    r"|合计|总计|合計|합계|소계):?"
)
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
    fields = f"len(string_split(line, {literal(file.dialect['Delimiter'])}))"
    like_a_row = f"contains(line, '#') AND NOT starts_with(line, '# ') AND {fields} >= {len(file.types)}"
    for line in file.read(f"FROM {file.as_lines} WHERE {like_a_row} LIMIT 1")[0].to_pylist():
        yield (
            f"is read as if # began a comment in the line '{line[:60]}'. "
            "Write read_csv(…, comment = '') if it does not, or comment = '#'."
        )


def stray_rows(file: File, strings: set[str], is_filtered: bool) -> Iterator[Sign]:
    """Lines that are no rows. A statement that has such a line's label among its `strings` has seen to it."""
    if len(file.types) < 2:
        return
    columns = listed(map(name, file.types))
    row = _Row(f"[{columns}]", f"coalesce({columns})", file.dialect["Delimiter"])
    first, first_type = next(iter(file.types.items()))
    may_have_labels = first_type == "VARCHAR" or not file.skips_errors
    if may_have_labels and file.dialect["HasHeader"] and first not in strings:
        yield _heading(file, row)
    if may_have_labels and not any(re.fullmatch(f"[% ]*{_TOTAL}%?", each) for each in strings):
        yield _total(file, row)
    if not is_filtered:
        fullest = name(min(file.types, key=lambda column: file.head[column].null_count))
        fault = f"has rows with no value at all, which would count. Write WHERE {fullest} IS NOT NULL."
        yield Sign(f"{row.label} IS NULL", "''", lambda _: fault)


@dataclass(frozen=True)
class _Row:
    """SQL, but for the mark. Conditions begin with the label, as that is cheap and rules out nearly all rows."""

    cells: str
    label: str  # the first that is not empty
    mark: str

    @property
    def line(self) -> str:
        return f"array_to_string([coalesce(_cell, '') FOR _cell IN {self.cells}], {literal(self.mark)})"


def _heading(file: File, row: _Row) -> Sign:
    """As where files were joined end to end. A byte-order mark may have come with it."""
    first, names = next(iter(file.types)), listed(map(literal, file.types))
    named = f"len(list_intersect([ltrim(_cell, chr(65279)) FOR _cell IN {row.cells}], [{names}]))"
    figures = f"[1 FOR _cell IN {row.cells} IF _cell NOT IN ({names}) AND NOT regexp_matches(_cell, '\\pL')]"
    is_like = f"{named} * 2 > greatest(list_count({row.cells}), 2) AND len({figures}) = 0"
    return Sign(
        f"CASE WHEN ends_with({row.label}, {literal(first)}) THEN {is_like} END",
        row.line,
        lambda line: (
            f"has a heading among its rows, '{line[:60]}'. Remove that line and any title above it, or write "
            f"WHERE {name(first)} IS DISTINCT FROM {literal(first)} and cast the columns that it has made text."
        ),
    )


def _total(file: File, row: _Row) -> Sign:
    """A label and figures. Total is also a word and a brand, so the other rows must bear it out."""
    is_like = f"""
        CASE WHEN regexp_full_match({row.label}, {literal(_TOTAL)}) OR ends_with({row.label}, ' Total')
        THEN len([1 FOR _cell IN {row.cells} IF regexp_matches(_cell, '\\pL')]) = 1 ELSE false END
    """

    def fault(line: str) -> str | None:
        if not _are_totals(file, is_like):
            return None
        cells = line.split(row.mark)
        at = next(at for at, cell in enumerate(cells) if cell)
        return (
            f"has a row of totals, '{line[:60]}'. To leave it out, write "
            f"read_csv(…, nullstr = [{literal(cells[at])}, '']) WHERE {name(list(file.types)[at])} IS NOT NULL."
        )

    return Sign(is_like, row.line, fault)


def _are_totals(file: File, is_like: str) -> bool:
    """Whether in some column such rows alone are empty, or add up to the others once for each level of totals."""
    proofs = []
    for column in file.types:
        own, number = name(column), file.as_number(column)
        times = f"sum({number}) FILTER (_is_total) / sum({number}) FILTER (NOT _is_total)"
        proofs += [f"bool_and(_is_total) FILTER ({own} IS NULL)", f"round({times}, 2) IN (1, 2, 3)"]
    rows = f"SELECT *, {is_like} AS _is_total FROM {file.as_text}"
    return bool(len(file.read(f"SELECT 1 FROM ({rows}) GROUP BY {PATH} HAVING {' OR '.join(proofs)}")))
