"""Attributes that give the target away: rows that are neighbours in one of them all but always have the same answer."""

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases

_FEWEST, LEAK_ROWS = 50, 4000  # rows that are looked at
_SHARE = 0.02  # of the disagreement between random rows


def gives_away(cases: Cases) -> list[int]:
    if len(cases) < _FEWEST:
        return []
    rows = np.random.default_rng(0).choice(len(cases), min(len(cases), LEAK_ROWS), replace=False)
    target = cases.target[rows]
    if not cases.classes:  # so that its squares neither overflow nor vanish
        target = target / (np.abs(target).max() or 1)

    def disagreement(steps: Array) -> float:
        return float(np.count_nonzero(steps) if cases.classes else steps @ steps)

    chance, found = disagreement(np.diff(target)), []
    for attribute, column in enumerate(cases.columns):
        values = column[rows]
        order = np.argsort(values, kind="stable")
        steps = np.diff(target[order])
        if cases.levels[attribute]:  # the step from one category to the next says nothing, unless each is a lone row
            is_inside = np.diff(values[order]) == 0
            steps = steps[is_inside] if 2 * is_inside.sum() > len(rows) else steps
        allowed = max(_SHARE * chance, cases.classes - 1) if cases.classes else _SHARE / 4 * chance
        if chance > 10 * cases.classes and disagreement(steps) <= allowed:
            found.append(attribute)
    return found
