"""Time series. The observed line is that of the input, so it is whole even where SUCH THAT has cut the result."""

from dbmine.display.pictures import marks
from dbmine.display.pictures.columns import distribution, finite, on_axis
from dbmine.display.pictures.marks import BLUE, GREY, ORANGE, RED, Spec, amount, category, mark, measure
from dbmine.display.pictures.subject import Row, Subject, cut, text
from dbmine.errors import DataError
from dbmine.language.syntax import Clause
from dbmine.prepare.types import element_type, is_moment, is_number, is_whole
from dbmine.quoting import listed, name

_STRETCHES = 500
_THIN = {"strokeWidth": 1}


def _time(subject: Subject, column: str) -> str:
    return on_axis(column, subject.listed(Clause.OVER)[0].type)


def _own_time(subject: Subject) -> str:
    if (over := subject.listed(Clause.OVER)[0].name) not in subject.types:
        raise DataError(f"To be drawn, the time {over} must be a column of the rows. Compute it in a subquery.")
    return _time(subject, name(over))


def _axes(subject: Subject, title: str | None = None) -> Spec:
    over, value = subject.listed(Clause.OVER)[0], subject.listed(Clause.RELATED_TO)[0]
    x = amount("x", over.name, scale={"zero": False, "nice": False})
    x |= {"type": "temporal", "scale": {"type": "utc"}} if is_moment(over.type) else {}
    x |= {"axis": {"format": "d", "tickMinStep": 1}} if is_whole(over.type) else {}  # a year has no comma
    return {"x": x, "y": measure("y", title or value.name)}


def _observed(subject: Subject) -> str:
    over, value = subject.listed(Clause.OVER)[0], subject.listed(Clause.RELATED_TO)[0]
    return f"SELECT {_time(subject, over.sql)} AS x, {finite(value.sql)} AS y FROM input"


def _line(subject: Subject, points: str) -> list[Row]:
    """Of a long series, each stretch keeps its lowest and its highest point, and so every spike."""
    known = f"(FROM ({points}) WHERE x IS NOT NULL AND y IS NOT NULL)"
    if subject.read_input(f"SELECT count(*) AS n FROM {known}")[0]["n"] <= 2 * _STRETCHES:
        return subject.read_input(f"FROM {known} ORDER BY x")
    subject.note(f"A long series is drawn by the lowest and highest value in each of {_STRETCHES} stretches")
    return subject.read_input(f"""
        SELECT point[2] AS x, point[1] AS y
        FROM (
            SELECT unnest([min((y, x)), max((y, x))]) AS point
            FROM (SELECT *, ntile({_STRETCHES}) OVER (ORDER BY x) AS stretch FROM {known}) GROUP BY stretch
        ) ORDER BY x
    """)


def _part(subject: Subject, column: str) -> list[Row]:
    return _line(subject, f"SELECT {_own_time(subject)} AS x, {subject.added(column)} AS y FROM result")


def _plot(subject: Subject, hues: dict[str, str], *parts: tuple[str, str, list[Row], Spec]) -> Spec:
    """Each part is its name in the legend, its shape, its rows and its style."""
    scale = {"domain": list(hues), "range": list(hues.values())}
    are_lines = all(shape == "line" for _, shape, _, _ in parts)
    legend = {"symbolType": "stroke" if are_lines else "square", "symbolOpacity": 1}
    drawn = []
    for label, shape, rows, style in parts:
        channels = _axes(subject) | {end: {"field": end} for end in ("x2", "y2") if rows and end in rows[0]}
        if rows and "y" not in rows[0]:
            del channels["y"]
        colour = category("part", None, scale=scale, legend=legend)
        drawn.append(mark(shape, [row | {"part": label} for row in rows], style, **channels, color=colour))
    return marks.layers(*drawn, width=subject.size["width"] + 80, height=subject.size["height"] - 50)


def trend(subject: Subject) -> Spec:
    observed = ("observed", "line", _line(subject, _observed(subject)), _THIN)
    return _plot(subject, {"observed": GREY, "trend": BLUE}, observed, ("trend", "line", _part(subject, "trend"), {}))


def parts(subject: Subject) -> Spec:
    lines = {"observed": _line(subject, _observed(subject))}
    lines |= {part: _part(subject, part) for part in ("trend", "seasonal", "residual")}
    size = {"width": subject.size["width"] + 80, "height": 80}
    return marks.grid([mark("line", rows, _THIN, **_axes(subject, part)) | size for part, rows in lines.items()], 1)


def deviations(subject: Subject) -> Spec:
    time, score = _own_time(subject), subject.added("outlier_score")
    source = f"(SELECT {time} AS x, {score} AS score FROM result WHERE {subject.added('is_outlier')})"
    if (count := subject.count(source)) > 500:
        subject.note(f"The 500 oddest of {count:,} outliers")
    odd = subject.read_input(f"""
        SELECT x, y, printf('%.4g, score %.3g', y, score) AS tip
        FROM {source} JOIN ({_observed(subject)}) USING (x) ORDER BY score DESC, x LIMIT 500
    """)
    shifts = subject.first(f"{time} AS x", 100, "shifts", source=f"(FROM result WHERE {subject.added('is_shift')})")
    observed = _line(subject, _observed(subject))
    is_uncut = subject.count() >= len(observed)
    return _plot(
        subject,
        {"observed": GREY, **({"expected": BLUE} if is_uncut else {}), "outlier": RED, "shift": ORANGE},
        ("observed", "line", observed, _THIN),
        ("expected", "line", _part(subject, "expected") if is_uncut else [], _THIN | {"opacity": 0.6}),
        ("shift", "rule", shifts, {"strokeWidth": 2}),
        ("outlier", "circle", odd, {"size": 45, "opacity": 1}),
    )


def forecast(subject: Subject) -> Spec:
    ahead = f"(SELECT {_own_time(subject)} AS x, forecast, lower, upper FROM result ORDER BY x)"
    rows = subject.first("*", 2000, "steps", source=ahead)
    most = max(8 * len(rows), 150)
    past = f"FROM ({_observed(subject)}) WHERE x IS NOT NULL AND y IS NOT NULL ORDER BY x DESC"
    if subject.read_input(f"SELECT count(*) AS n FROM ({past})")[0]["n"] > most:
        subject.note(f"With the last {most:,} values of the history")
    band = [{"x": row["x"], "y": row["lower"], "y2": row["upper"]} for row in rows]
    return _plot(
        subject,
        {"history": BLUE, "forecast": ORANGE, "interval": "#fdd9b0"},
        ("interval", "area" if len(rows) > 1 else "rule", band, {"strokeWidth": 5}),
        ("history", "line", _line(subject, f"{past} LIMIT {most}"), _THIN),
        (
            "forecast",
            "line" if len(rows) > 1 else "circle",
            [{"x": row["x"], "y": row["forecast"]} for row in rows],
            {},
        ),
    )


def motifs(subject: Subject) -> Spec:
    own, match = (
        f"SELECT kind, {_time(subject, f'{side}_start')} AS x, {_time(subject, f'{side}_end')} AS x2 FROM result"
        for side in ("window", "match")
    )
    spans = subject.first("*", 100, "stretches", source=f"({own} UNION ALL {match} WHERE kind = 'motif')")
    hues = {"observed": BLUE, "motif": "#a5d99b", "discord": "#f5a9a8"}
    shaded = (
        (kind, "rect", [row for row in spans if row["kind"] == kind], {"opacity": 0.8}) for kind in ("motif", "discord")
    )
    return _plot(subject, hues, *shaded, ("observed", "line", _line(subject, _observed(subject)), _THIN))


def profile(subject: Subject) -> Spec:
    rows = _line(subject, f"SELECT {_time(subject, 'window_start')} AS x, distance AS y FROM result")
    return mark("line", rows, _THIN, **_axes(subject, "distance to the nearest window")) | subject.size


def slopes(subject: Subject) -> Spec:
    keys = listed(text(name(each.name)) for each in subject.listed(Clause.PER)) or "'all rows'"
    rows = subject.first(f"concat_ws(', ', {keys}) AS label, slope AS value, direction", 30, "series")
    return marks.bars(rows, amount("value", "slope per step"), color=marks.colours("direction", "direction", rows))


def matches(subject: Subject) -> Spec:
    rows = subject.first(f"{text('series')} || ' ~ ' || {text('match')} AS label, distance AS value", 30, "matches")
    return marks.bars(rows, amount("value", "distance"))


def several(subject: Subject, selected: str) -> tuple[list[Row], Spec]:
    """The series that the result has a row for, each with the `cluster` that is selected of that row."""
    over, value, per = subject.listed(Clause.OVER)[0], subject.listed(Clause.RELATED_TO)[0], subject.listed(Clause.PER)
    if (count := subject.count()) > 40:
        subject.note(cut(40, count, "series"))
    keys = listed(f"{name(each.name)} AS _key{at}" for at, each in enumerate(per))
    same = " AND ".join(f"_key{at} = {each.sql}" for at, each in enumerate(per))
    rows = subject.read_input(f"""
        SELECT series, cluster, avg(x) AS x, avg(y) AS y, count(*) AS n FROM (
            SELECT series, cluster, {_time(subject, over.sql)} AS x, {finite(value.sql)} AS y,
                   ntile(200) OVER (PARTITION BY series ORDER BY x) AS stretch
            FROM (SELECT row_number() OVER () AS series, {selected}, {keys} FROM result LIMIT 40)
            JOIN input ON {same}
        ) GROUP BY series, cluster, stretch ORDER BY series, x
    """)
    if any(row["n"] > 1 for row in rows):
        subject.note("A long series is drawn by its means over 200 stretches")
    return rows, _axes(subject) | {"detail": marks.words("series")}


def hidden_states(subject: Subject) -> Spec:
    state, value = subject.added("hidden_state"), subject.listed(Clause.RELATED_TO)[0]
    over = next(iter(subject.listed(Clause.OVER)), None)
    if not (over and is_number(value.type) and value.name in subject.types and over.name in subject.types):
        is_list = element_type(subject.types[subject.prefix + "hidden_state"])
        source = f"(SELECT {f'unnest({state})' if is_list else state} AS state FROM result)"
        return distribution(subject.read, source, "hidden state", "state", "VARCHAR") | {"width": 380, "height": 160}
    rows = subject.first(f"{_own_time(subject)} AS x, {finite(name(value.name))} AS y, {state} AS state", 4000, "rows")
    colour = category("state", "hidden state", sort="ascending")
    return mark("circle", rows, {"size": 18}, **_axes(subject), color=colour) | subject.size
