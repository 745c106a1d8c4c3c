"""Keywords, topics and hierarchies of terms."""

from collections.abc import Sequence
from itertools import groupby

from dbmine.display.pictures import marks
from dbmine.display.pictures.marks import Spec, amount
from dbmine.display.pictures.subject import Subject, cut, text
from dbmine.display.pictures.trees import Node, branching
from dbmine.quoting import listed, literal, name

_OWNERS = 12
_TERMS = 10
_NODES = 36
_CHILDREN = 5


def keywords(subject: Subject) -> Spec:
    names = list(subject.types)
    if owners := names[: names.index("term")]:
        return _best_of_each(subject, owners, "score")
    return marks.bars(subject.first("term AS label, score AS value", 30, "terms", by="score"), amount("value", "score"))


def topics(subject: Subject) -> Spec:
    return _best_of_each(subject, ["topic"], "weight")


def _best_of_each(subject: Subject, owners: Sequence[str], measure: str) -> Spec:
    keys = listed(map(name, owners))
    title = listed(f"{literal(each + ' = ')} || {text(name(each))}" for each in owners)
    rows = subject.read(f"""
        SELECT dense_rank() OVER (ORDER BY {keys}) AS owner, concat_ws(', ', {title}) AS title,
               term AS label, {measure} AS value, count(*) OVER (PARTITION BY {keys}) AS terms
        FROM (FROM result SEMI JOIN (SELECT DISTINCT {keys} FROM result ORDER BY {keys} LIMIT {_OWNERS}) USING ({keys}))
        QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY {measure} DESC, term) <= {_TERMS}
        ORDER BY 1, 4 DESC, 3
    """)
    if (count := subject.count(f"(SELECT DISTINCT {keys} FROM result)")) > _OWNERS:
        subject.note(cut(_OWNERS, count, f"values of {listed(owners)}"))
    if any(row["terms"] > _TERMS for row in rows):
        subject.note(f"The {_TERMS} terms of each with the highest {measure}")
    panels = [list(own) for _, own in groupby(rows, lambda row: row["owner"])]
    drawn = [marks.titled(marks.bars(own, amount("value", measure), width=150), own[0]["title"]) for own in panels]
    return marks.grid(drawn, 4 if subject.panels == 1 else 2)


def documents(subject: Subject) -> Spec:
    topic = subject.added("topic")
    label = f"coalesce('topic ' || {topic}, 'no topic')"
    counted = f"(SELECT {topic}, {label} AS _label, count(*) AS _size FROM result GROUP BY 1 ORDER BY 1 NULLS LAST)"
    rows = subject.first("_label AS label, _size AS value", 30, "topics", source=counted)
    return marks.bars(rows, amount("value", "rows"))


def hierarchy(subject: Subject) -> Spec:
    """The commonest terms that have a parent, under their ancestors."""
    commonest = subject.read(f"""
        SELECT path FROM result WHERE parent IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY parent ORDER BY documents DESC, term) <= {_CHILDREN}
        ORDER BY documents DESC, term LIMIT {_NODES}
    """)
    if not commonest:
        return marks.message("No term subsumes another.")
    if (count := subject.count("(FROM result WHERE parent IS NOT NULL)")) > len(commonest):
        subject.note(
            f"{len(commonest)} of the {count:,} terms that have a parent: the commonest, {_CHILDREN} of each at most"
        )
    root = Node("")
    for row in commonest:
        root.reach(row["path"])
    for node, depth in root.walk():
        node.facts = {"label": ""} | ({"value": depth} if depth else {})
    return branching(root, None)
