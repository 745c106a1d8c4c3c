"""Classification by association rules: CBA (Liu, Hsu and Ma 1998), over the rule miner."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from dbmine.kernels.associations.constraints import LEFT, RIGHT
from dbmine.kernels.associations.mine import mine_rules
from dbmine.kernels.job import Array, Group
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.learners.prediction.intervals import itemized
from dbmine.models.forms.intervals import RuleList

_MAX_RULES = 10_000_000
_SUPPORT = 0.01
_UNIT = 1000  # of a case's weight, where there are weights


def fit_associative(cases: Cases, lesson: Lesson) -> Learnt:
    items, counts, codes, of_bin = itemized(cases, lesson)
    owned = np.stack([own[row] for own, row in zip(of_bin, codes, strict=True)], axis=1)
    owned[np.append(counts.sum(axis=1) >= cases.total, False)[owned]] = -1  # what every row has says nothing
    # Rules are chosen as if the cutoff were a half, among classes that are weighted to make it so.
    odds = lesson.settings.get("cost") or 1 / lesson.setting("cutoff", 0.5) - 1
    stakes = np.where(np.arange(cases.classes) == 1, odds, 1) / max(odds, 1)
    staked = cases if odds == 1 else replace(cases, emphasis=stakes * (1 if cases.emphasis is None else cases.emphasis))
    least = lesson.setting("support", _SUPPORT) * cases.total
    rules = _covering(_mined(owned, len(counts), staked, lesson), owned, staked, least)
    members, tallies, sizes = zip(*rules, strict=True)
    shares = np.array([tally / stakes / (tally / stakes).sum() for tally in tallies])
    scores = shares[:, 1:] if cases.classes == 2 else shares
    form = RuleList(
        items,
        np.cumsum([len(each) for each in members]),
        np.array([item for each in members for item in each], int),
        scores,
    )

    def table() -> Table:
        conditions = [[each.sql(lesson.attributes[at]) for at, each in rule.items()] for rule in form.rules]
        texts = [" AND ".join(each) or "true" for each in conditions]
        return {"condition": texts, "scores": scores, "count": sizes, "rank": range(1, len(rules) + 1)}

    return Learnt(form, table, {"rules": len(rules)})


def _mined(owned: Array, items: int, cases: Cases, lesson: Lesson) -> list[tuple[list[int], int]]:
    """Each rule's items and class, by confidence, then support, then length. The miner's codes begin at 1."""
    baskets = np.column_stack([np.where(owned < 0, -1, owned + 1), cases.target + items + 1]).astype(np.int32)
    columns: dict[str, Array] = {"basket": np.arange(len(cases)).repeat(baskets.shape[1]), "item": baskets.ravel()}
    unit = 1 if cases.weights is None else _UNIT
    if cases.weights is not None:
        columns["weight"] = np.rint(cases.weights * unit).astype(np.int64).repeat(baskets.shape[1])
    is_class = np.arange(items + cases.classes) >= items
    banned = {"item_values": np.column_stack([is_class, ~is_class]).ravel().tolist(), "limits": [0, 0]}
    before = len(lesson.job.notices)
    mined: Any = mine_rules(
        [Group("", columns)],
        lesson.job,
        unit,
        confidence=(str(Fraction(repr(lesson.setting("confidence", 0.5)))), False),
        lift=("1", True),
        max_itemsets=_MAX_RULES,
        redundant=False,
        is_top_a_guess=False,
        kind="frequent",
        support=str(Fraction(repr(lesson.setting("support", _SUPPORT)))),
        floors=(unit, 0, 2 * unit),
        min_length=2,
        max_length=lesson.setting("max_length", 3) + 1,
        max_consequent=1,
        max_results=_MAX_RULES,
        top=None,
        sides=(LEFT, RIGHT),
        constants=banned | {"label_bytes": 0},
    )[0]
    del lesson.job.notices[before:]
    offsets, values = (each.tolist() for each in mined["antecedent"])
    ranked = sorted(
        (-both / left, -both, end - begin, [code - 1 for code in values[begin:end]], code - items - 1)
        for both, left, begin, end, code in zip(
            mined["n_both"].tolist(),
            mined["n_left"].tolist(),
            offsets,
            offsets[1:],
            mined["consequent"].values.tolist(),
            strict=False,
        )
    )
    return [rule[3:] for rule in ranked]


def _covering(
    rules: list[tuple[list[int], int]], owned: Array, cases: Cases, least: float
) -> list[tuple[list[int], Array, float]]:
    """The list: each rule's items, the weight of each class among the rows that it decides, and their cases.

    A rule joins if the `least` cases are left for it and its class is their commonest. The list ends where its errors,
    with those of the commonest class for the rest, are fewest.
    """

    def bits(flags: Array) -> int:
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")

    def tallied(rows: int) -> tuple[Array, float]:
        packed = np.frombuffer(rows.to_bytes(len(cases) // 8 + 1, "little"), np.uint8)
        own = np.flatnonzero(np.unpackbits(packed, bitorder="little"))
        size = len(own) if cases.counts is None else cases.counts[own].sum()
        return np.bincount(cases.target[own], weights[own], cases.classes), size

    rows_with = {item: bits(column == item) for column in owned.T for item in np.unique(column).tolist()}
    of_class, weights = [bits(cases.target == each) for each in range(cases.classes)], cases.all_weights
    left = bits(np.ones(len(cases), bool))
    rest, chosen, errors = tallied(left)[0], [], 0.0
    best = rest.sum() - rest.max(), 0, left
    for members, prediction in rules:
        rows = left
        for item in members:
            rows &= rows_with[item]
        if not rows & of_class[prediction] or rows == left:
            continue
        tally, size = tallied(rows)
        if tally[prediction] < tally.max() or size < least:
            continue
        chosen.append((members, tally, size))
        left, rest, errors = left & ~rows, rest - tally, errors + tally.sum() - tally.max()
        if (all_errors := errors + rest.sum() - rest.max()) < best[0] - 1e-9:
            best = all_errors, len(chosen), left
    return [*chosen[: best[1]], ([], *tallied(best[2]))]
