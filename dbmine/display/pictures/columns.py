"""The distributions of a table's columns: of the input for a profile or correlations, or else of the result."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

from dbmine.display.pictures import marks
from dbmine.display.pictures.marks import BLUE, Spec, amount, category, mark, measure, short
from dbmine.display.pictures.subject import POINTS, Row, Subject, cut, drawable, text
from dbmine.errors import DataError
from dbmine.kernels.attributes.names import is_named_as_id
from dbmine.language.syntax import Clause
from dbmine.plan import Column
from dbmine.prepare.types import is_moment, is_number, is_whole
from dbmine.quoting import listed, name

Reader = Callable[[str], list[Row]]
# The results that describe the input's columns, each with where it names them.
_ABOUT_COLUMNS = {
    frozenset({"column_name", "warnings"}): "column_name",
    frozenset({"attribute_1", "statistic"}): "attribute_1, attribute_2",
}
_CLASSES = 10
_SMALL = {"width": 190, "height": 130}


class _Table(NamedTuple):
    read: Reader
    source: str
    columns: Sequence[Column]
    target: Column | None


def _table(subject: Subject, most: int, wants_numbers: bool = True) -> _Table:
    target = next(iter(subject.listed(Clause.ACCORDING_TO)), None)
    if naming := next((names for signs, names in _ABOUT_COLUMNS.items() if subject.types.keys() >= signs), None):
        kept = {row["name"] for row in subject.read(f"SELECT DISTINCT unnest([{naming}]) AS name FROM result")}
        mined = [each for each in subject.listed(Clause.RELATED_TO) if drawable(each.name) in kept]
        table = _Table(subject.read_input, "input", mined or subject.listed(Clause.RELATED_TO), target)
    else:
        own = {column: Column(column, kind, sql=name(column)) for column, kind in subject.types.items()}
        related = [own[each.name] for each in subject.listed(Clause.RELATED_TO) if each.name in own]
        table = _Table(subject.read, "result", related or [*own.values()], target and own.get(target.name))
    found = [each for each in table.columns if is_number(each.type) or not wants_numbers]
    found = [each for each in found if not is_named_as_id(each.name)] or found
    if not found:
        raise DataError("This picture is of numbers, and no column has any. Write DISPLAY AS chart.")
    if len(found) > most:
        subject.note(f"{cut(most, len(found), 'columns')}. RELATED TO picks others.")
    return table._replace(columns=found[:most])


def finite(value: str) -> str:
    return f"(CASE WHEN isfinite({value}::DOUBLE) THEN {value}::DOUBLE END)"


def on_axis(value: str, kind: str) -> str:
    """A moment is in milliseconds. epoch_ms fails on a TIMESTAMP_NS, which is what pandas gives."""
    return finite(f"(epoch({value}) * 1000)" if is_moment(kind) else value)


def histograms(subject: Subject) -> Spec:
    read, source, columns, _ = _table(subject, 24, wants_numbers=False)
    return marks.grid([distribution(read, source, each.name, each.sql, each.type) | _SMALL for each in columns], 3)


def distribution(read: Reader, source: str, title: str, value: str, kind: str) -> Spec:
    """A histogram with round edges, or the commonest categories."""
    if not is_number(kind) and not is_moment(kind):
        rows = read(f"""
            SELECT {text(value)} AS label, count(*) AS value, count(*) OVER () AS kinds
            FROM {source} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
        """)
        more = f" (10 of {rows[0]['kinds']:,})" if rows and rows[0]["kinds"] > 10 else ""
        _drop_shared_start(rows)
        bars = marks.bars(rows, amount("value", "rows"), short(title, 22 - len(more)) + more)
        bars["encoding"]["y"]["axis"]["labelLimit"] = 90
        return bars
    value = on_axis(value, kind)
    [span] = read(f"SELECT coalesce(min({value}), 0) AS low, coalesce(max({value}), 0) AS high FROM {source}")
    rough = span["high"] / 30 - span["low"] / 30 or 1
    step = next(each for times in (1, 2, 5, 10) if (each := times * 10.0 ** math.floor(math.log10(rough))) >= rough)
    step = max(step, 1) if is_whole(kind) else step
    shift = 0.5 if is_whole(kind) and step == 1 else 0  # a whole number's bar stands over it
    rows = read(f"""
        SELECT floor(x / {step:e} + 1e-9) * {step:e} - {shift} AS low, low + {step:e} AS high, count(*) AS n
        FROM (SELECT {value} AS x FROM {source}) WHERE x IS NOT NULL GROUP BY ALL ORDER BY 1
    """)
    x = amount("low", short(title, 32), scale={"zero": False, "nice": False}, axis={"grid": False})
    x |= {"type": "temporal", "scale": {"type": "utc"}} if is_moment(kind) else {}
    y = amount("n", "rows")
    style = {"color": BLUE, "stroke": "white", "strokeWidth": 0.5}
    return mark("rect", rows, style, x=x, x2={"field": "high"}, y=y, y2={"datum": 0})


def _drop_shared_start(rows: list[Row]) -> None:
    """Labels such as URLs would all be cut before they differ."""
    labels = [row["label"] for row in rows if row["label"] != "NULL"]
    if len(labels) > 1 and len(shared := os.path.commonprefix(labels)) > 10:  # noqa: RUF071, as these are not paths
        for row in rows:
            row["tip"] = f"{row['label']}: {marks.figure(row['value'])}"
            row["label"] = row["label"].replace(shared, f"…{shared[-3:]}", 1)


def boxes(subject: Subject) -> Spec:
    read, source, columns, target = _table(subject, 12)
    subject.note("The whiskers reach the last values within 1.5 box lengths, and dots mark the extremes")
    panels = []
    for column in columns:
        label = text(target.sql) if target else "'all rows'"
        rows = read(f"""
            WITH numbers AS (SELECT {label} AS label, {finite(column.sql)} AS x FROM {source}
                             WHERE {finite(column.sql)} IS NOT NULL),
                 quartiles AS (SELECT label, quantile_cont(x, [0.25, 0.5, 0.75]) AS q, count(*) OVER () AS kinds
                               FROM numbers GROUP BY label ORDER BY count(*) DESC, label LIMIT 12)
            SELECT label, kinds, q[1] AS q1, q[2] AS median, q[3] AS q3, min(x) AS least, max(x) AS most,
                   min(x) FILTER (x >= q[1] - 1.5 * (q[3] - q[1])) AS low,
                   max(x) FILTER (x <= q[3] + 1.5 * (q[3] - q[1])) AS high
            FROM numbers JOIN quartiles USING (label) GROUP BY label, kinds, q ORDER BY label
        """)
        if rows and rows[0]["kinds"] > 12:
            subject.note("The 12 largest classes")
        y = category("label", short(target.name, 16) if target else None, axis={"labelLimit": 90})
        x = {field: measure(field, short(column.name, 32)) for field in ("low", "q1", "median", "least", "most")}
        parts = (
            mark("rule", rows, x=x["low"], x2={"field": "high"}, y=y),
            *(mark("circle", rows, {"color": "black", "size": 14}, x=x[end], y=y) for end in ("least", "most")),
            mark("bar", rows, {"size": 16, "color": "#9ecae9"}, x=x["q1"], x2={"field": "q3"}, y=y),
            mark("tick", rows, {"color": "black", "size": 16, "thickness": 2}, x=x["median"], y=y),
        )
        panels.append(marks.layers(*parts, width=260, height={"step": 28}))
    return marks.grid(panels, 2)


def quantiles(subject: Subject) -> Spec:
    read, source, columns, _ = _table(subject, 12)
    subject.note("Up to 200 quantiles of each. A normal column lies on the line, which passes through the quartiles.")
    normal, panels = NormalDist().inv_cdf, []
    for column in columns:
        value = finite(column.sql)
        count = min(read(f"SELECT count({value}) AS n FROM {source}")[0]["n"], 200)
        shares = [0.25, 0.75, *((at + 0.5) / count for at in range(count))]
        low, high, *found = read(f"SELECT quantile_cont({value}, {shares}) AS q FROM {source}")[0]["q"] or (0, 0)
        rows = [{"x": normal(share), "y": each} for share, each in zip(shares[2:], found, strict=True)]
        ends = [{"x": z, "y": (low + high) / 2 + z * (high - low) / 2 / normal(0.75)} for z in (-3, 3)]
        x, y = measure("x", "normal quantile"), measure("y", short(column.name, 24))
        line = mark("line", ends, {"color": marks.RED, "strokeWidth": 1}, x=x, y=y)
        panels.append(marks.layers(line, mark("circle", rows, {"size": 14}, x=x, y=y), **_SMALL))
    return marks.grid(panels, 3)


def scatter(subject: Subject) -> Spec:
    read, source, columns, target = _table(subject, 5)
    if len(columns) < 2:
        raise DataError("A scatter plot needs two columns of numbers. Write DISPLAY AS chart.")
    pairs = list(combinations(range(len(columns)), 2))
    most = max(POINTS // len(pairs) // subject.panels, 300)
    if (count := read(f"SELECT count(*) AS n FROM {source}")[0]["n"]) > most:
        subject.note(f"A sample of {most:,} of {count:,} rows")
    selected = [f"{finite(each.sql)} AS v{at}" for at, each in enumerate(columns)]
    selected += [f"{finite(target.sql) if is_number(target.type) else text(target.sql)} AS class"] if target else []
    rows = read(f"SELECT {listed(selected)} FROM {sampled(source, most)}")
    colour = None
    if target:
        if not is_number(target.type):
            _merge_rare(subject, rows)
        colour = amount("class", target.name) if is_number(target.type) else marks.colours("class", target.name, rows)
    axes = [measure(f"v{at}", short(each.name, 24)) for at, each in enumerate(columns)]
    size = subject.size if len(pairs) == 1 else _SMALL
    style = {"size": 14, "opacity": 0.55}
    return marks.grid([mark("circle", rows, style, x=axes[x], y=axes[y], color=colour) | size for x, y in pairs], 3)


def _merge_rare(subject: Subject, rows: list[Row]) -> None:
    """Or else colours would repeat, and the legend mislead."""
    counts = Counter(row["class"] for row in rows)
    if len(counts) > _CLASSES:
        subject.note(f"The {_CLASSES - 1} commonest classes, and the others together")
        kept = sorted(counts, key=lambda each: (-counts[each], each))[: _CLASSES - 1]
        for row in rows:
            row["class"] = row["class"] if row["class"] in kept else "(others)"
        rows.sort(key=lambda row: [*kept, "(others)"].index(row["class"]))


def sampled(source: str, most: int, first: str = "true") -> str:
    """The same sample in any order of the rows. Equal rows are taken or left one by one."""
    order = f"({first})::BOOLEAN DESC NULLS LAST, hash(_key, row_number() OVER (PARTITION BY _key))"
    return f"(FROM (SELECT *, hash(*COLUMNS(*)) AS _key FROM {source}) ORDER BY {order} LIMIT {most})"
