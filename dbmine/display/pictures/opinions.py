"""Sentiment, opinions and summaries."""

from dbmine.display.pictures import columns, marks
from dbmine.display.pictures.marks import BLUE, ORANGE, Spec, amount, category, short
from dbmine.display.pictures.subject import Subject, text
from dbmine.language.syntax import Clause
from dbmine.quoting import listed, name


def sentiment(subject: Subject) -> Spec:
    score = subject.added("sentiment")
    [sides] = subject.read(
        f"SELECT count(*) FILTER ({score} > 0) AS good, count(*) FILTER ({score} < 0) AS bad, "
        f"count(*) FILTER ({score} = 0) AS neutral FROM result"
    )
    subject.note("{good:,} positive, {bad:,} negative and {neutral:,} neutral".format(**sides))
    bins = columns.distribution(subject.read, "result", "sentiment", score, "DOUBLE")
    bins["encoding"]["color"] = {"condition": {"test": "datum.low < 0", "value": ORANGE}, "value": BLUE}
    return bins | subject.size


def features(subject: Subject) -> Spec:
    found = subject.first("feature, positive, negative, sentence", 25, "features")
    rows = [
        {
            "label": short(row["feature"]),
            "side": side,
            "value": sign * row[side],
            "tip": f"{row['positive']:,} for, {row['negative']:,} against: {short(row['sentence'], 200)}",
        }
        for row in found
        for side, sign in (("positive", 1), ("negative", -1))
    ]
    x = amount("value", "sentences against and for", axis={"labelExpr": "abs(datum.value)", "tickMinStep": 1})
    colour = category("side", None, scale={"domain": ["negative", "positive"], "range": [ORANGE, BLUE]})
    bars = marks.mark("bar", rows, x=x, y=category("label", None), color=colour)
    return bars | {"width": subject.size["width"], "height": {"step": marks.LINE}}


def sentences(subject: Subject) -> Spec:
    per = [text(name(each.name)) for each in subject.listed(Clause.PER) if each.name in subject.types]
    unit = f"concat_ws(', ', {listed(per)})" if per else "NULL"
    rows = subject.first(f"sentence AS tip, score AS value, {unit} AS unit", 30, "sentences")
    for row in rows:
        row["label"] = short(row["tip"], 80)
    colour = marks.colours("unit", listed(each.name for each in subject.listed(Clause.PER)), rows) if per else None
    return marks.bars(rows, amount("value", "score"), color=colour, width=240)
