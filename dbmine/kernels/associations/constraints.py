"""Constraints on an itemset or on a rule's side. Each says: the items' values add up to no more than a limit.

That one form has every kind. A banned item is worth 1 against a limit of 0, and a required one -1 against -1; a length
is a total of ones; an average is a total of differences from the bound. A pattern is given up once even all the
negative values that it can still gain leave it over a limit, which is right whatever the signs are.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.associations.pattern import FREQUENT, Goal
from dbmine.kernels.job import Array

WHOLE, LEFT, RIGHT = range(3)


class Constraints(NamedTuple):
    sides: Array  # [constraint]: WHOLE, LEFT or RIGHT
    values: Array  # [item, constraint]
    limits: Array

    def over(self, codes: Array) -> "Constraints":
        return self._replace(values=self.values[codes]) if len(self.limits) else self


UNCONSTRAINED = Constraints(np.empty(0, np.int64), np.empty((0, 0)), np.empty(0))


def read_constraints(sides: Sequence[int], constants: Mapping[str, Any] | None) -> Constraints:
    """`constants` has the `limits`, and the `item_values` of one item after another from code 1 on."""
    if not constants or not constants.get("item_values"):
        return UNCONSTRAINED
    values = np.array([0.0] * len(sides) + constants["item_values"], float).reshape(-1, len(sides))
    limits = np.array(constants["limits"], float)
    usable = np.isfinite(values).all(axis=0) & np.isfinite(limits)
    values, limits = np.ascontiguousarray(values[:, usable]), limits[usable]
    # SQL has the last word on a sum that is at its limit, where doubles could be wrong.
    return Constraints(np.array(sides)[usable], values, limits + 1e-9 * (np.abs(limits) + np.abs(values).max(axis=0)))


def constrained(
    goal: Goal, constraints: Constraints, is_frequent: Array, max_consequent: int | None = None
) -> tuple[Goal, Array]:
    """The goal that the constraints imply for whole itemsets, and the items that can take part.

    Bans and lengths leave the list of constraints, since a search without any is faster.
    """
    if not len(constraints.limits):
        return goal, is_frequent
    sums = _on_itemsets(constraints, max_consequent)
    allowed = is_frequent
    for values, limit in sums if goal.kind == FREQUENT else ():  # closedness is about all items, wanted or not
        allowed = allowed & (np.maximum(values, 0) + np.minimum(values[allowed], 0).sum() <= limit)
    kept = []
    for values, limit in sums:
        own = values[allowed]
        if np.maximum(own, 0).sum() <= limit:
            continue
        if not len(own) or not own[0] or (own != own[0]).any():
            kept.append((values, limit))
        elif own[0] > 0:
            goal = goal._replace(max_length=min(goal.max_length, math.floor(max(limit / own[0], 0))))
        else:
            goal = goal._replace(min_length=max(goal.min_length, math.ceil(min(limit / own[0], len(own) + 1))))
    if kept:
        goal = goal._replace(
            values=np.stack([values for values, _ in kept], axis=1), limits=np.array([limit for _, limit in kept])
        )
    return goal, allowed


def needed_items(goal: Goal) -> Array | None:
    """The fewest items of which every wanted itemset must have one: those that can bring a sum below 0."""
    choices = [values < 0 for values, limit in zip(goal.values.T, goal.limits, strict=True) if limit < 0]
    return min(choices, key=np.count_nonzero, default=None)


def _on_itemsets(constraints: Constraints, max_consequent: int | None) -> list[tuple[Array, float]]:
    """An item lies on one side or the other, so it adds at least the lesser of its values for the two."""
    nothing = np.zeros(len(constraints.values))
    by_side: list[list[tuple[Array, float]]] = [[], [(nothing, 0.0)], [(nothing, 0.0)]]
    for side, values, limit in zip(constraints.sides, constraints.values.T, constraints.limits, strict=True):
        by_side[side].append((values, limit))
    if max_consequent:
        by_side[RIGHT].append((nothing + 1, max_consequent))
    pairs = product(by_side[LEFT], by_side[RIGHT])
    return by_side[WHOLE] + [(np.minimum(left, right), first + second) for (left, first), (right, second) in pairs]
