"""How models do on rows that they have not seen."""

from dbmine.display.pictures import marks
from dbmine.display.pictures.marks import BLUE, GREY, Spec, amount, category, figure, mark, share
from dbmine.display.pictures.subject import Subject, text

_CLASSES = 20
_DASHED = {"color": GREY, "strokeDash": [4, 4]}


def metrics(subject: Subject) -> Spec:
    """Metrics have different units, so each has a scale of its own."""
    baseline = "baseline" if "baseline" in subject.types else "NULL"
    found = subject.first(f"metric, value, {baseline} AS baseline", 30, "metrics")
    rows = []
    for each in found:
        reach = max(abs(each["value"] or 0), abs(each["baseline"] or 0), 1)
        for kind in ("value", "baseline")[: 1 + (baseline != "NULL")]:
            length = (each[kind] or 0) / reach
            rows.append({"metric": each["metric"], "kind": kind, "x": length, "end": max(length, 0)})
            rows[-1]["label"] = figure(each[kind])
    subject.note("Each metric has a scale of its own")
    place = {"y": category("metric", None, axis={"ticks": False}), "yOffset": category("kind", None)}
    colour = category("kind", None, scale={"range": [BLUE, GREY]}, **({"legend": None} if baseline == "NULL" else {}))
    x = amount("x", None, axis=None, scale={"domainMax": 1.2})
    figures = mark("text", rows, {"align": "left", "dx": 4}, x=x | {"field": "end"}, text=marks.words("label"), **place)
    return marks.layers(mark("bar", rows, x=x, color=colour, **place), figures, width=320, height=18 * len(rows) + 20)


def confusion(subject: Subject) -> Spec:
    largest = f"(SELECT actual FROM result GROUP BY ALL ORDER BY sum(count) DESC, actual LIMIT {_CLASSES})"
    if (count := subject.count("(SELECT DISTINCT actual FROM result)")) > _CLASSES:
        subject.note(f"The {_CLASSES} largest of {count:,} classes")
    rows = subject.read(f"""
        SELECT {text("actual")} AS y, {text("prediction")} AS x, count::DOUBLE AS n, share, share > 0.55 AS is_dark
        FROM (SELECT *, count / sum(count) OVER (PARTITION BY actual) AS share FROM result)
        WHERE {count <= _CLASSES} OR actual IN {largest} AND prediction IN {largest} ORDER BY actual, prediction
    """)
    scale = {"domain": list(dict.fromkeys(row[side] for side in "yx" for row in rows))}
    colour = amount("share", "of the actual class", scale={"scheme": "blues", "domain": [0, 1]})
    colour["legend"] = {"format": "%", "gradientLength": 70}
    x, y = category("x", "prediction", scale=scale), category("y", "actual", scale=scale)
    return marks.heatmap([row | {"shown": figure(row["n"])} for row in rows], x, y, colour, step=56)


def roc(subject: Subject) -> Spec:
    source = _of_classes(subject)
    if subject.count(source) > 400 * subject.count(f"(SELECT DISTINCT class FROM {source})"):
        subject.note("The rates are rounded to 0.5%")
        source = f"""(SELECT DISTINCT class, round(false_positive_rate * 200) / 200 AS false_positive_rate,
                             round(true_positive_rate * 200) / 200 AS true_positive_rate FROM {source})"""
    rows = subject.read(f"""
        SELECT {text("class")} AS class, false_positive_rate AS x, true_positive_rate AS y, x + y AS turn
        FROM {source} ORDER BY ALL
    """)
    x, y = share("x", "false positive rate"), share("y", "true positive rate")
    curve = mark("line", rows, x=x, y=y, color=marks.colours("class", "class", rows), order=amount("turn", None))
    chance = mark("line", [{"x": 0, "y": 0}, {"x": 1, "y": 1}], _DASHED, x=x, y=y)
    return marks.layers(chance, curve, width=subject.size["height"], height=subject.size["height"])


def lift(subject: Subject) -> Spec:
    rows = subject.read(f"""
        SELECT {text("class")} AS class, decile / 10 AS x, cumulative_lift AS y FROM {_of_classes(subject)} ORDER BY ALL
    """)
    x, y = share("x", "rows taken, by falling probability"), amount("y", "cumulative lift")
    curve = mark("line", rows, {"point": True}, x=x, y=y, color=marks.colours("class", "class", rows))
    return marks.layers(mark("rule", [{"y": 1}], _DASHED, y=y), curve, **subject.size)


def _of_classes(subject: Subject) -> str:
    classes = "SELECT DISTINCT class FROM result"
    if (count := subject.count(f"({classes})")) > _CLASSES:
        subject.note(f"The first {_CLASSES} of {count:,} classes")
    return f"(FROM result WHERE class IN ({classes} ORDER BY class LIMIT {_CLASSES}))"
