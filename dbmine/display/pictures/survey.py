"""Correlations, relevance, components and wavelets."""

from dbmine.display.pictures import marks
from dbmine.display.pictures.columns import sampled
from dbmine.display.pictures.marks import Spec, amount, category, figure, mark, measure
from dbmine.display.pictures.subject import POINTS, Row, Subject
from dbmine.quoting import listed

_ATTRIBUTES = 24


def _signed(rows: list[Row], title: str) -> Spec:
    """Fills in the rows of a heat map, and gives its colours."""
    reach = max([1, *(abs(row["value"] or 0) for row in rows)])
    for row in rows:
        row["shown"] = "" if row["value"] is None else f"{row['value']:.2f}" if reach == 1 else f"{row['value']:.1g}"
        row["is_dark"] = abs(row["value"] or 0) > 0.6 * reach
    scale = {"scheme": "blueorange", "domain": [-reach, reach]}
    return amount("value", title, scale=scale, legend={"gradientLength": 90})


def correlations(subject: Subject) -> Spec:
    both = "SELECT unnest([attribute_1, attribute_2]) AS attribute, abs(value) AS strength FROM result"
    source = f"(SELECT attribute, max(strength) AS correlation FROM ({both}) GROUP BY ALL)"
    names = [row["attribute"] for row in subject.first("attribute", _ATTRIBUTES, "attributes", "correlation", source)]
    kept = f"(SELECT attribute FROM {source} ORDER BY correlation DESC NULLS LAST, attribute LIMIT {_ATTRIBUTES})"
    rows = subject.read(f"""
        SELECT attribute_1 AS x, attribute_2 AS y, value, measure, concat(x, ', ', y, ': ', measure) AS tip
        FROM result WHERE x IN {kept} AND y IN {kept}
    """)
    rows += [row | {"x": row["y"], "y": row["x"]} for row in rows]
    subject.note(f"Measured by {listed(sorted({row['measure'] for row in rows}))}")
    x, y = (category(side, None, scale={"domain": names}) for side in "xy")
    return marks.heatmap(rows, x, y, _signed(rows, "value"))


def pairs(subject: Subject) -> Spec:
    rows = subject.first("attribute_1 || ', ' || attribute_2 AS label, value, measure", 30, "pairs")
    return marks.bars(rows, amount("value", "value"), color=marks.colours("measure", "measure", rows))


def relevance(subject: Subject) -> Spec:
    kept = "is_selected::VARCHAR" if "is_selected" in subject.types else "NULL"
    rows = subject.first(f"attribute AS label, gain AS value, {kept} AS kept", 30, "attributes")
    colour = category("kept", "selected", scale={"domain": ["true", "false"], "range": [marks.BLUE, marks.GREY]})
    return marks.bars(rows, amount("value", "information gain, in bits"), color=colour if kept != "NULL" else None)


def loadings(subject: Subject) -> Spec:
    weights = "SELECT attribute FROM result GROUP BY ALL ORDER BY sum(share * loading ** 2) DESC, 1"
    rows = subject.read(f"""
        SELECT printf('%d (%.0f%%)', component, 100 * share) AS x, attribute AS y, loading AS value
        FROM result WHERE component <= 12 AND attribute IN ({weights} LIMIT {_ATTRIBUTES})
    """)
    if len(rows) < subject.count():
        subject.note(f"Up to 12 components, and the {_ATTRIBUTES} attributes that weigh most")
    x = category("x", "component (share of the variance)")
    return marks.heatmap(rows, x, category("y", None), _signed(rows, "loading"), step=48)


def components(subject: Subject) -> Spec:
    if (count := subject.count()) > (most := POINTS // subject.panels):
        subject.note(f"A sample of {most:,} of {count:,} rows")
    has_second = subject.prefix + "component_2" in subject.types
    second = subject.added("component_2") if has_second else "0"
    rows = subject.read(f"SELECT {subject.added('component_1')} AS x, {second} AS y FROM {sampled('result', most)}")
    y = measure("y", "component 2") if has_second else None
    return mark("circle", rows, {"size": 20, "opacity": 0.5}, x=measure("x", "component 1"), y=y) | subject.size


def wavelets(subject: Subject) -> Spec:
    each = subject.added("coefficients")
    flat = f"SELECT unnest({each}) AS size, generate_subscripts({each}, 1) AS place FROM result"
    source = f"(SELECT place, avg(abs(size)) AS value FROM ({flat}) GROUP BY ALL ORDER BY place)"
    rows = subject.first("place::VARCHAR AS label, value", 32, "coefficients", source=source)
    subject.note(f"The coarsest first, over {figure(subject.count())} rows")
    return marks.bars(rows, amount("value", "mean absolute value"), "coefficient")
