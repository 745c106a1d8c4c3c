"""What models have learnt, and what they say of new rows."""

from dbmine.display.pictures import columns, marks
from dbmine.display.pictures.marks import Spec, amount, category, figure, mark
from dbmine.display.pictures.subject import Subject, text
from dbmine.quoting import name


def importance(subject: Subject) -> Spec:
    rows = subject.first("attribute AS label, importance AS value", 30, "attributes", by="importance")
    return marks.bars(rows, marks.share("value", "importance"))


def coefficients(subject: Subject) -> Spec:
    error = "1.96 * std_error" if "std_error" in subject.types else "NULL::DOUBLE"
    label = "concat_ws(': ', class, term)" if "class" in subject.types else "term"
    selected = f"{label} AS label, coefficient AS value, coefficient - {error} AS low, coefficient + {error} AS high"
    rows = subject.first(selected, 40, "terms", source="(FROM result WHERE term <> '(intercept)')")
    for row in rows:
        row["label"] = f"{marks.short(row['label'])} ({figure(row['value'])})"
    subject.note(
        "Without the intercept, each in its term's units" + ", with a 95% interval" * ("std_error" in subject.types)
    )
    bars = marks.bars(rows, x := amount("value", "coefficient"))
    whiskers = mark("rule", rows, x=x | {"field": "low"}, x2={"field": "high"}, y=bars["encoding"]["y"])
    size = {side: bars.pop(side) for side in ("width", "height")}
    return marks.layers(bars, whiskers, **size)


def likelihoods(subject: Subject) -> Spec:
    rows = subject.first(f"condition, {text('class')} AS class, probability", 100, "likelihoods")
    y = category("condition", None, axis={"labelLimit": 300, "grid": True})
    x, colour = marks.share("probability", "probability, given the class"), marks.colours("class", "class", rows)
    return mark("circle", rows, {"size": 70}, x=x, y=y, color=colour) | {"width": 360, "height": {"step": 16}}


def rule_list(subject: Subject) -> Spec:
    rows = subject.first(f"condition AS label, confidence AS value, {text('prediction')} AS class", 30, "rules")
    return marks.bars(rows, marks.share("value", "confidence"), color=marks.colours("class", "prediction", rows))


def ranking(subject: Subject) -> Spec:
    rows = subject.first("method AS label, value, metric", 30, "methods")
    return marks.bars(rows, amount("value", rows[0]["metric"]))


def norms(subject: Subject) -> Spec:
    rows = subject.first("attribute, usual, spread", 40, "attributes")
    for at, row in enumerate(rows):
        spread = "" if row["spread"] is None else f" ± {figure(row['spread'])}"
        row |= {"x": 0, "y": 20 * at + 10, "label": marks.short(f"{row['usual']}{spread}")}
    names = marks.labels([row | {"label": marks.short(row["attribute"])} for row in rows], "right", fontWeight="bold")
    return marks.canvas(names, marks.labels(rows, "left"), width=240, height=20 * len(rows))


def predictions(subject: Subject) -> Spec:
    column = subject.prefix + "prediction"
    return columns.distribution(subject.read, "result", column, name(column), subject.types[column]) | subject.size


def suggestions(subject: Subject) -> Spec:
    names = list(subject.types)
    item = names[names.index(subject.prefix + "score") - 1]
    counted = f"(SELECT {text(name(item))} AS label, count(*) AS count FROM result GROUP BY ALL)"
    rows = subject.first("label, count AS value", 30, "items", by="count", source=counted)
    return marks.bars(rows, amount("value", "times suggested"), item)
