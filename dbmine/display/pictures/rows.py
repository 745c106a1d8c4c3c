"""Clusters and outliers."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from dbmine.display.pictures import columns, marks, series
from dbmine.display.pictures.marks import GREY, RED, Spec, amount, category, mark
from dbmine.display.pictures.plane import projected
from dbmine.display.pictures.subject import Row, Subject, text
from dbmine.language.syntax import Clause
from dbmine.quoting import name

_PALETTE = "4c78a8 f58518 54a24b e45756 b279a2 72b7b2 eeca3b ff9da6 9d755d 17455c 9ecae9 88d27a".split()  # noqa: SIM905
_OF_CLUSTERS = ("cluster", "probability", "map_x", "map_y", "position", "reachability", "is_core", "is_medoid")
_OF_OUTLIERS = ("outlier_score", "is_outlier", "reason", "reasons")
_VERDICT = category("kind", None, scale={"domain": ["usual", "outlier"], "range": [GREY, RED]})


def _cluster(subject: Subject) -> str:
    return f"coalesce(nullif({text(subject.added('cluster'))}, '-1'), 'noise') AS cluster"


def _colours(subject: Subject, rows: Sequence[Row]) -> Spec:
    """Noise is grey. Panels share one scale, which Vega makes of all their clusters."""
    shown = sorted({row["cluster"] for row in rows}, key=lambda each: (not each.isdigit(), len(each), each))
    if subject.panels > 1:
        return category("cluster", "cluster", sort="ascending", legend={"symbolOpacity": 1})
    hues = [f"#{_PALETTE[int(each) % len(_PALETTE)]}" if each.isdigit() else "#8d949c" for each in shown]
    legend = {"symbolOpacity": 1, "symbolLimit": 20}
    return category("cluster", "cluster", scale={"domain": shown, "range": hues}, legend=legend)


def clusters(subject: Subject) -> Spec:
    if subject.listed(Clause.OVER):
        rows, axes = series.several(subject, _cluster(subject))
        style = {"strokeWidth": 1, "opacity": 0.7}
        return mark("line", rows, style, **axes, color=_colours(subject, rows)) | subject.size
    if [each.type for each in subject.listed(Clause.RELATED_TO)] == ["VARCHAR[]"]:  # documents have no place in a plane
        return sizes(subject)
    rows, axes = projected(subject, _cluster(subject), _OF_CLUSTERS)
    dots = mark("circle", rows, {"size": 20}, **axes, color=_colours(subject, rows))
    if len({row["cluster"] for row in rows}) <= len(_PALETTE):
        return dots | subject.size
    subject.note("Colours repeat, so the largest clusters have their numbers at their middles")
    dots["encoding"]["color"]["legend"] = None
    numbers = mark("text", _middles(rows), {"fontWeight": "bold"}, **axes, text=marks.words("cluster"))
    return marks.layers(dots, numbers, **subject.size)


def _middles(rows: Sequence[Row]) -> list[Row]:
    placed = [row for row in rows if row["cluster"] != "noise" and None not in (row["x"], row["y"])]
    return [
        {"cluster": cluster} | {axis: median(row[axis] for row in placed if row["cluster"] == cluster) for axis in "xy"}
        for cluster, _ in Counter(row["cluster"] for row in placed).most_common(40)
    ]


def sizes(subject: Subject) -> Spec:
    size, traits = subject.added("size"), subject.added("traits")
    if subject.prefix + "traits" in subject.types:
        source = f"(SELECT {_cluster(subject)}, {size} AS size, split_part({traits}, ';', 1) AS trait FROM result)"
    else:
        source = f"(SELECT {_cluster(subject)}, count(*) AS size, NULL AS trait FROM result GROUP BY 1)"
    selected = "concat_ws(': ', cluster, nullif(trait, '')) AS label, size AS value"
    return marks.bars(subject.first(selected, 30, "clusters", by="size", source=source), amount("value", "rows"))


def reachability(subject: Subject) -> Spec:
    if (run := -(-subject.count() // 1000)) > 1:
        subject.note(f"Each bar is the highest of {run} rows")
    rows = subject.read(f"""
        SELECT min(position) AS x, max(position) + 1 AS x2, max({columns.finite("reachability")}) AS y,
               arg_max(cluster, reachability) AS cluster
        FROM (SELECT position, reachability, {_cluster(subject)} FROM result) GROUP BY position // {run} ORDER BY 1
    """)
    rows = [row for row in rows if row["cluster"]]
    x, y = amount("x", "position in the ordering", scale={"nice": False}), amount("y", "reachability")
    colour = _colours(subject, rows)
    for row in rows:  # a bar of under a pixel would fade
        row["x2"] += max(run * len(rows) / subject.size["width"] - run, 0)
    return mark("rect", rows, x=x, x2={"field": "x2"}, y=y, y2={"datum": 0}, color=colour) | subject.size


def kohonen(subject: Subject) -> Spec:
    cells = f"SELECT {subject.added('map_x')} AS x, {subject.added('map_y')} AS y, {_cluster(subject)} FROM result"
    rows = subject.read(
        f"SELECT x, y, mode(cluster) AS cluster, count(*) AS n FROM ({cells}) GROUP BY ALL ORDER BY ALL"
    )
    step = min(40, subject.size["width"] // max(max(row["x"] or 0, row["y"] or 0) + 1 for row in rows)) or 1
    x, y = ({"field": each, "type": "ordinal", "title": f"map_{each}", "axis": {"labelAngle": 0}} for each in "xy")
    size = amount("n", "rows", scale={"range": [0, (step - 2) ** 2]}, legend={"tickCount": 3, "symbolFillColor": GREY})
    dots = mark("circle", rows, {"opacity": 1, "color": GREY}, x=x, y=y, size=size, color=_colours(subject, rows))
    return dots | {"width": {"step": step}, "height": {"step": step}}


def odd(subject: Subject) -> Spec:
    return oddest(subject) if subject.count() <= 30 else outliers(subject)


def _verdict(subject: Subject) -> str:
    kind = f"CASE WHEN {subject.added('is_outlier')} THEN 'outlier' ELSE 'usual' END AS kind"
    return f"{kind}, {subject.added('outlier_score')} AS score"


def outliers(subject: Subject) -> Spec:
    rows, axes = projected(subject, _verdict(subject), _OF_OUTLIERS, first=subject.added("is_outlier"))
    if all(row["kind"] == "usual" for row in rows):
        subject.note("No row is an outlier")
    rows = sorted((row | {"tip": f"score {marks.figure(row['score'])}"} for row in rows), key=lambda row: row["kind"])
    return mark("circle", rows[::-1], {"size": 22}, **axes, color=_VERDICT) | subject.size


def oddest(subject: Subject) -> Spec:
    key = next(iter(subject.types))
    reason = subject.added("reason") if subject.prefix + "reason" in subject.types else "NULL"
    source = f"(SELECT concat_ws(': ', {name(key)}, {reason}) AS label, {_verdict(subject)} FROM result)"
    rows = subject.first("label, kind, score AS value", 30, "rows", by="score", source=source)
    subject.note(f"Rows are named by their {key}")
    return marks.bars(rows, amount("value", "outlier score"), color=_VERDICT, width=280)


def scores(subject: Subject) -> Spec:
    score = subject.added("outlier_score")
    bins = columns.distribution(subject.read, "result", "outlier score", score, "DOUBLE")
    bins["encoding"]["y"] |= {"scale": {"type": "sqrt"}, "title": "rows, on a square-root scale"}
    least = subject.read(f"SELECT min({score}) AS low FROM result WHERE {subject.added('is_outlier')}")
    subject.note("Outliers begin at the red line" if least[0]["low"] is not None else "No row is an outlier")
    return marks.layers(bins, mark("rule", least, {"color": RED}, x=bins["encoding"]["x"]), **subject.size)
