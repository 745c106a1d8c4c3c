"""Generalized rows and the cells of a cube."""

from dbmine.display.pictures import marks
from dbmine.display.pictures.marks import Spec, amount, category, figure, mark, share
from dbmine.display.pictures.subject import Subject, text
from dbmine.quoting import listed, literal, name

_SLICES = 9


def _attributes(subject: Subject) -> list[str]:
    """One that was generalized away is NULL throughout. Panels share a legend, so they keep theirs."""
    names = list(subject.types)
    names = names["d_weight" in names : names.index("count")]
    if subject.panels > 1:
        return names
    return [each for each in names if subject.count(f"result WHERE {name(each)} IS NOT NULL")] or names


def _labelled(subject: Subject) -> str:
    label = f"concat_ws(' · ', {listed(text(name(each)) for each in _attributes(subject))})"
    own = text("class") if "d_weight" in subject.types else "''"
    return f"(SELECT {label} AS label, {own} AS class, count, t_weight FROM result)"


def bars(subject: Subject) -> Spec:
    source, title = _labelled(subject), " · ".join(_attributes(subject))
    totals = f"(SELECT label, sum(t_weight) AS share FROM {source} GROUP BY ALL)"
    if "d_weight" not in subject.types or title == "rule":
        rows = subject.first("label, t_weight AS value", 30, "rows", by="count", source=source)
        return marks.bars(rows, share("value", "share of the rows"), title)
    if (count := subject.count(totals)) > 16:
        subject.note(f"The 16 commonest of {count:,} generalized rows")
    classes = f"SELECT class FROM {source} GROUP BY ALL ORDER BY sum(count) DESC, class LIMIT 10"
    if (count := subject.count("(SELECT DISTINCT class FROM result)")) > 10:
        subject.note(f"The 10 largest of {count:,} classes")
    rows = subject.read(f"""
        SELECT label, class, t_weight
        FROM {source} JOIN (FROM {totals} ORDER BY share DESC, label LIMIT 16) USING (label)
        WHERE class IN ({classes}) ORDER BY share DESC, label, class
    """)
    y = category("label", title, axis={"labelLimit": 360, "maxExtent": 380, "ticks": False})
    x, colour = share("t_weight", "share of the class"), marks.colours("class", "class", rows)
    return mark("bar", rows, x=x, y=y, yOffset=category("class", None), color=colour) | {
        "width": 360,
        "height": {"step": 10},
    }


def pie(subject: Subject) -> Spec:
    source = _labelled(subject)
    totals = f"(SELECT label, sum(t_weight) AS share FROM {source} GROUP BY ALL ORDER BY share DESC, label)"
    if (count := subject.count(totals)) > _SLICES:
        subject.note(f"The {_SLICES} commonest of {count:,} generalized rows, and the others together")
    rows = subject.read(f"""
        SELECT class, CASE WHEN share IS NULL THEN '(others)' ELSE label END AS slice, coalesce(-share, 0) AS turn,
               sum(t_weight) AS value, printf('%s: %.1f%%', slice, 100 * value) AS tip
        FROM {source} LEFT JOIN (FROM {totals} LIMIT {_SLICES}) USING (label)
        GROUP BY 1, 2, 3 ORDER BY turn, slice, class
    """)
    classes = sorted({row["class"] for row in rows})
    if len(classes) > 9:
        subject.note(f"The first 9 of {len(classes):,} classes")
    colour = marks.colours("slice", " · ".join(_attributes(subject)), rows)
    slices = {"theta": amount("value", None), "color": colour, "order": amount("turn", None)}
    pies = [
        mark("arc", [row for row in rows if row["class"] == each], {"stroke": "white"}, **slices)
        | {"width": 200, "height": 200}
        for each in classes[:9]
    ]
    return marks.grid([marks.titled(each, own) if own else each for each, own in zip(pies, classes, strict=False)], 3)


def crosstab(subject: Subject) -> Spec:
    """The classes, or else the last attribute, go across."""
    down = ["class"] * ("d_weight" in subject.types) + _attributes(subject)
    across = down.pop(0 if "d_weight" in subject.types else -1)
    y = f"concat_ws(' · ', {listed(text(name(each)) for each in down)})" if down else "'rows'"
    source = f"(SELECT {text(name(across))} AS x, {y} AS y, count FROM result)"
    rows = subject.first("x, y, count AS n", 150, "cells", by="count", source=source)
    rows = [row | {"shown": figure(row["n"]), "is_dark": row["n"] > 0.3 * rows[0]["n"]} for row in rows]
    colour = amount("n", "rows", scale={"scheme": "blues", "type": "sqrt"}, legend=None)
    return marks.heatmap(rows, category("x", across), category("y", " · ".join(down)), colour, step=56)


def cells(subject: Subject) -> Spec:
    names = list(subject.types)
    parts = listed(f"{literal(each + ' = ')} || {name(each)}::VARCHAR" for each in names[: names.index("count")])
    label = f"coalesce(nullif(concat_ws(', ', {parts}), ''), 'all rows')"
    return marks.bars(subject.first(f"{label} AS label, count AS value", 30, "cells", "count"), amount("value", "rows"))
