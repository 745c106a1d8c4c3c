"""Association rules and itemsets, after arulesViz (Hahsler and Chelluboina 2011)."""

from collections.abc import Sequence
from statistics import mean

from dbmine.display.pictures import marks
from dbmine.display.pictures.marks import HEAT, Spec, amount, category, figure, mark, measure, pixel, short
from dbmine.display.pictures.subject import POINTS, Row, Subject, items, text

_SIDES = ("antecedent", "consequent")
_RULE = f"{items('antecedent')} || ' → ' || {items('consequent')}"
_TIP = (
    f"{_RULE} || coalesce(printf(' (support %.3g, confidence %.3g, lift %.3g)', support, confidence, lift), '') AS tip"
)
_GRAPH_RULES = 20


def best(subject: Subject) -> Spec:
    return graph(subject) if subject.count() <= _GRAPH_RULES else scatter(subject)


def scatter(subject: Subject) -> Spec:
    query = f"SELECT support, confidence, lift, {_TIP} FROM result ORDER BY lift, tip"
    if (count := subject.count()) > POINTS // subject.panels:
        subject.note(f"{count:,} rules, merged on a grid: each point has the highest lift of the rules near it")
        query = """
            SELECT avg(support) AS support, avg(confidence) AS confidence, max(lift) AS lift,
                   format('{:,} rules', count(*)) AS tip
            FROM result
            GROUP BY round(80 * support / (SELECT max(support) FROM result)), round(50 * confidence)
            ORDER BY lift, support, confidence
        """
    x, y = (measure(each, each, axis={"format": "~%"}) for each in ("support", "confidence"))
    style = {"size": 45, "opacity": 0.85}
    return mark("circle", subject.read(query), style, x=x, y=y, color=amount("lift", "lift", scale=HEAT)) | subject.size


def graph(subject: Subject) -> Spec:
    """Items lead to their rules, and rules to the items that they imply."""
    sides = ", ".join(f"list_transform({side}, lambda item: {text('item')}) AS {side}" for side in _SIDES)
    rules = subject.first(f"{sides}, support, confidence, lift, {_TIP}", _GRAPH_RULES, "rules", by="lift")
    rules.sort(key=lambda rule: (rule["consequent"], rule["antecedent"]))
    counts = [len({item for rule in rules for item in rule[side]}) for side in _SIDES]
    width, height = 320, 32 * max(len(rules), *counts, 4)
    for at, rule in enumerate(rules):
        rule |= {"x": width / 2, "y": (at + 0.5) * height / len(rules)}
        rule["label"] = "" if rule["confidence"] is None else f"{rule['confidence']:.0%}"
    left, right = (_placed(rules, side, x, height) for side, x in zip(_SIDES, (0, width), strict=True))
    links = [
        (placed[item]["x"], placed[item]["y"], rule["x"], rule["y"], 1.3)
        for side, placed in zip(_SIDES, (left, right), strict=True)
        for rule in rules
        for item in rule[side]
    ]
    at_place = {"x": pixel("x"), "y": pixel("y")}
    heads = [{"x": x, "y": -16, "label": head} for x, head in ((0, "if"), (width / 2, "confidence"), (width, "then"))]
    size = amount(
        "support",
        "support",
        scale={"range": [0, 230]},
        legend={"format": "~%", "tickCount": 3, "symbolFillColor": marks.GREY},
    )
    lift = amount("lift", "lift", scale=HEAT, legend={"gradientLength": 60})
    return marks.canvas(
        marks.curves(links),
        mark("circle", [*left.values()], {"color": marks.BLUE, "size": 60, "opacity": 1}, **at_place),
        mark("point", [*right.values()], {"color": marks.BLUE, "size": 90, **_ARROW}, **at_place),
        mark("circle", rules, {"opacity": 1, "color": marks.GREY}, **at_place, size=size, color=lift),
        marks.labels(rules, "center", dy=-14, fontSize=10),
        marks.labels([*left.values()], "right", fontSize=12),
        marks.labels([*right.values()], "left", fontSize=12),
        marks.labels(heads, "center", color="grey"),
        width=width,
        height=height,
    ) | {"width": width + 14 + round(7 * max((len(each["label"]) for each in right.values()), default=0))}


_ARROW = {"shape": "triangle-right", "filled": True, "opacity": 1}


def _placed(rules: Sequence[Row], side: str, x: float, height: float) -> dict[str, Row]:
    """Items in the order of their rules' mean height, so that few links cross."""
    pull = {item: mean(rule["y"] for rule in rules if item in rule[side]) for each in rules for item in each[side]}
    return {
        item: {"x": x, "y": (at + 0.5) * height / len(pull), "label": short(item), "tip": item}
        for at, item in enumerate(sorted(pull, key=pull.__getitem__))
    }


def matrix(subject: Subject) -> Spec:
    selected = f"{items('antecedent')} AS y, {items('consequent')} AS x, lift, {_TIP}"
    rows = subject.first(selected, 40, "rules", by="lift")
    y = category("y", "antecedent", axis={"labelLimit": 360, "maxExtent": 380, "grid": True, "tickBand": "extent"})
    x = category("x", "consequent", axis={"labelAngle": -40, "labelLimit": 200, "grid": True, "tickBand": "extent"})
    cells = mark("rect", rows, x=x, y=y, color=amount("lift", "lift", scale=HEAT))
    return cells | {"width": {"step": 24}, "height": {"step": 18}}


def itemsets(subject: Subject) -> Spec:
    rows = subject.first(
        f"{items('itemset')} AS label, support AS value, count::DOUBLE AS n", 30, "itemsets", "support"
    )
    for row in rows:
        row["tip"] = f"{row['label']}: {figure(row['n'])} baskets"
    return marks.bars(rows, marks.share("value", "support"))
