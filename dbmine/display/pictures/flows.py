"""Sequential patterns and rules, and transitions between states."""

from collections.abc import Sequence

from dbmine.display.pictures import marks
from dbmine.display.pictures.marks import Spec, amount, category, figure, mark, pixel, short
from dbmine.display.pictures.subject import Row, Subject, items, text
from dbmine.display.pictures.trees import Node, branching

_WIDTH, _GAP = 380, 13
_ENDS = f"{text('state', '(start)')} AS source, {text('next_state', '(end)')} AS target"


def _events(pattern: str) -> str:
    return f"list_transform({pattern}, lambda event: {items('event')})"


def _spelt(pattern: str) -> str:
    return f"array_to_string({_events(pattern)}, ' → ')"


def patterns(subject: Subject) -> Spec:
    """Supports do not add up, as a sequence has many patterns. So patterns branch, and never merge."""
    root = Node("")
    for row in subject.first(f"{_events('pattern')} AS events, support", 36, "patterns", by="support"):
        for length in range(1, len(row["events"]) + 1):
            node = root.reach(row["events"][:length])
            node.weight = max(node.weight, row["support"])
        node.facts = {"value": row["support"], "label": f"{row['support']:.1%}"}
        node.facts["tip"] = f"{' → '.join(row['events'])}: {node.facts['label']}"
    legend = {"format": "~%", "gradientLength": 100}
    return branching(root, amount("value", "support", scale=marks.HEAT, legend=legend))


def bars(subject: Subject) -> Spec:
    rows = subject.first(f"{_spelt('pattern')} AS label, support AS value", 30, "patterns", by="support")
    return marks.bars(rows, marks.share("value", "support"))


def sequels(subject: Subject) -> Spec:
    selected = (
        f"{_spelt('antecedent')} AS source, {_spelt('consequent')} AS target, count::DOUBLE AS n, confidence AS p"
    )
    return _ribbons(subject.first(selected, 24, "rules", by="lift"), ("after", "comes"), "confidence")


def transitions(subject: Subject) -> Spec:
    rows = subject.first(f"{_ENDS}, count::DOUBLE AS n, probability AS p", 40, "transitions", by="count")
    return _ribbons(rows, ("state", "next state"), "probability")


def _ribbons(links: Sequence[Row], heads: Sequence[str], measure: str) -> Spec:
    """A Sankey diagram of two columns. A ribbon is as wide as its count."""
    unit = 300 / (sum(link["n"] for link in links) or 1)
    sides = [_stacked(links, side, unit) for side in ("source", "target")]
    height = max(node["y2"] for side in sides for node in side.values())
    free = [{label: node["top"] for label, node in side.items()} for side in sides]
    ribbons = []
    for at, link in enumerate(sorted(links, key=lambda each: (free[0][each["source"]], free[1][each["target"]]))):
        tops, thickness = (free[0][link["source"]], free[1][link["target"]]), link["n"] * unit
        free[0][link["source"]] += thickness
        free[1][link["target"]] += thickness
        tip = f"{link['source']} → {link['target']}: {figure(link['n'])}, {measure} {figure(link['p'])}"
        for x, top in ((0, tops[0]), (_WIDTH / 2 - 1, tops[0]), (_WIDTH / 2 + 1, tops[1]), (_WIDTH, tops[1])):
            ribbons.append({"link": at, "x": x, "y": top, "y2": top + thickness, "p": link["p"], "tip": tip})
    left, right = ([node | {"x": x} for node in side.values()] for side, x in zip(sides, (0, _WIDTH), strict=True))
    colour = amount("p", measure, scale=marks.HEAT, legend={"format": "~%", "gradientLength": 100})
    place = {"x": pixel("x"), "y2": {"field": "y2"}}
    style = {"interpolate": "basis", "opacity": 0.7, "orient": "vertical"}
    names = [{"x": x, "y": -12, "label": head} for x, head in zip((0, _WIDTH), heads, strict=True)]
    return marks.canvas(
        mark("area", ribbons, style, **place, y=pixel("y") | {"stack": None}, detail=marks.words("link"), color=colour),
        mark("rule", left + right, {"strokeWidth": 6, "color": marks.BLUE}, **place, y=pixel("top")),
        marks.labels(left, "right"),
        marks.labels(right, "left"),
        marks.labels(names, "center", color="grey"),
        width=_WIDTH + 12 + marks.LETTER * max(len(node["label"]) for node in sides[1].values()),
        height=height,
    )


def _stacked(links: Sequence[Row], side: str, unit: float) -> dict[str, Row]:
    nodes, top = {}, 0.0
    for label in dict.fromkeys(link[side] for link in links):
        height = unit * sum(link["n"] for link in links if link[side] == label)
        nodes[label] = {"label": short(label, 60), "top": top, "y": top + height / 2, "y2": top + height}
        top += height + _GAP
    return nodes


def matrix(subject: Subject) -> Spec:
    rows = subject.first(f"{_ENDS}, probability AS p", 100, "transitions", by="count")
    return _probabilities(rows, category("target", "next state"), category("source", "state"))


def _probabilities(rows: Sequence[Row], x: Spec, y: Spec) -> Spec:
    colour = amount("p", "probability", scale={"scheme": "blues", "domain": [0, 1]}, legend={"gradientLength": 80})
    return marks.heatmap([row | {"shown": f"{row['p']:.0%}", "is_dark": row["p"] > 0.55} for row in rows], x, y, colour)


def emissions(subject: Subject) -> Spec:
    panels, y = [], category("state", "state")
    selected = "state, concat(attribute, ' = ', value) AS label, probability AS p"
    if rows := subject.first(selected, 100, "emissions", source="(FROM result WHERE probability IS NOT NULL)"):
        panels.append(_probabilities(rows, category("label", None), y))
    selected = "state, attribute, mean, mean - deviation AS low, mean + deviation AS high"
    numbers = subject.first(selected, 100, "means", source="(FROM result WHERE mean IS NOT NULL)")
    for attribute in dict.fromkeys(row["attribute"] for row in numbers):
        own, title = [row for row in numbers if row["attribute"] == attribute], f"{attribute}: mean ± deviation"
        spread = mark("rule", own, x=marks.measure("low", title), x2={"field": "high"}, y=y)
        mean = mark("circle", own, {"size": 80, "opacity": 1}, x=marks.measure("mean", title), y=y)
        panels.append(marks.layers(spread, mean, width=320, height={"step": 28}))
    return marks.grid(panels, 1)
