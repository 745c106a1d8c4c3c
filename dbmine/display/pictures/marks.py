"""The pieces of Vega-Lite that pictures are made of.

Fields have dbmine's own names, and users' text is only ever a value or a title: Vega reads a dot or a bracket in a
field's name as a path, and pastes such names into expressions.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from dbmine.display.cells import printable
from dbmine.display.pictures.subject import Row

Spec = dict[str, Any]

BLUE, ORANGE, RED, GREY = "#4c78a8", "#f58518", "#d62728", "#a9b1ba"
HEAT = {"range": ["#fdd0a2", "#a63603"], "interpolate": "rgb"}
LETTER = 6.4  # pixels, on average
LINE = 20


def mark(shape: str, rows: Sequence[Row], style: Spec | None = None, **encoding: Spec | None) -> Spec:
    """A row's `tip` shows under the pointer."""
    channels = {channel: each for channel, each in encoding.items() if each}
    if rows and "tip" in rows[0]:
        channels["tooltip"] = {"field": "tip", "type": "nominal"}
    return {"data": {"values": list(rows)}, "mark": {"type": shape, **(style or {})}, "encoding": channels}


def layers(*marks: Spec, **size: Any) -> Spec:
    return {"layer": list(marks), **size}


def grid(panels: Sequence[Spec], columns: int) -> Spec:
    return {"concat": list(panels), "columns": columns, "spacing": 28}


def titled(spec: Spec, title: str) -> Spec:
    return {**spec, "title": {"text": short(title, 60), "fontSize": 12, "anchor": "middle", "frame": "group"}}


def amount(field: str, title: str | None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title and short(title), **more}


def measure(field: str, title: str | None, **more: Any) -> Spec:
    """A number whose axis need not begin at 0."""
    return amount(field, title, scale={"zero": False, "padding": 8, "nice": False}, **more)


def share(field: str, title: str, **more: Any) -> Spec:
    return amount(field, title, axis={"format": "~%"}, **more)


def category(field: str, title: str | None, **more: Any) -> Spec:
    """In the order of the rows."""
    return {"field": field, "type": "nominal", "title": title and short(title), "sort": None, **more}


def colours(field: str, title: str | None, rows: Iterable[Row]) -> Spec:
    scheme = "tableau10" if len({row[field] for row in rows}) <= 10 else "tableau20"
    return category(field, title, scale={"scheme": scheme}, legend={"symbolOpacity": 1})


def pixel(field: str) -> Spec:
    return {"field": field, "type": "quantitative", "scale": None, "axis": None}


def canvas(*marks: Spec, width: float, height: float) -> Spec:
    """For marks that are placed in pixels."""
    return layers(*marks, width=round(width), height=round(height), view={"stroke": None})


def labels(rows: Sequence[Row], align: str, **style: Any) -> Spec:
    shift = {"left": 9, "right": -9, "center": 0}[align]
    return mark("text", rows, {"align": align, "dx": shift, **style}, x=pixel("x"), y=pixel("y"), text=words("label"))


def words(field: str) -> Spec:
    return {"field": field, "type": "nominal"}


def curves(links: Iterable[tuple[float, float, float, float, float]], **style: Any) -> Spec:
    """Each link is x and y of one end, those of the other, and a thickness."""
    rows = [
        {"link": link, "turn": turn, "x": x, "y": y, "thickness": thickness}
        for link, (x0, y0, x1, y1, thickness) in enumerate(links)
        for turn, (x, y) in enumerate([(x0, y0), ((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)])
    ]
    look = {"interpolate": "basis", "color": GREY, "opacity": 0.7, **style}
    width = {"field": "thickness", "type": "quantitative", "scale": None, "legend": None}
    order = amount("turn", None)
    return mark("line", rows, look, x=pixel("x"), y=pixel("y"), detail=words("link"), order=order, strokeWidth=width)


def bars(rows: Sequence[Row], x: Spec, title: str | None = None, color: Spec | None = None, width: int = 380) -> Spec:
    """A bar for each row's `label` and `value`. Equal labels are numbered, or their bars would add up."""
    seen: Counter[str] = Counter()
    for row in rows:
        seen[label := row["label"]] += 1
        row["label"] += f" ({seen[label]})" * (seen[label] > 1)
        row.setdefault("tip", f"{label}: {figure(row['value'])}")
    y = category("label", title, axis={"labelLimit": 420, "ticks": False, "labelPadding": 6, "maxExtent": 440})
    return mark("bar", rows, {"color": BLUE}, x=x, y=y, color=color) | {"width": width, "height": {"step": LINE}}


def heatmap(rows: Sequence[Row], x: Spec, y: Spec, color: Spec, step: int = 40) -> Spec:
    """Each row's `shown` is written in its cell, in white where it `is_dark`."""
    x = {**x, "axis": {"labelAngle": -40, "labelLimit": 160}}
    ink = {"condition": {"test": "datum.is_dark", "value": "white"}, "value": "black"}
    cells = mark("rect", rows, {"stroke": "white"}, x=x, y=y, color=color)
    figures = mark("text", [row for row in rows if "shown" in row], x=x, y=y, text=words("shown"), color=ink)
    return layers(cells, figures, width={"step": step}, height={"step": min(step, 40)})


def message(text: str) -> Spec:
    return canvas(labels([{"x": 150, "y": 30, "label": text}], "center", color="grey"), width=300, height=60)


def short(text: str, most: int = 48) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def figure(value: float | None) -> str:
    if value is None:
        return "NULL"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
