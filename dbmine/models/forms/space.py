"""Rows as points, for the forms that measure distances."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.shapes import FLAT
from dbmine.models.forms.form import FOUND, Form, Scope, Stored, number
from dbmine.quoting import let, listed

SPHERE, SHAPE = 1, 2


@dataclass(frozen=True)
class Space(Stored):
    """A number is at (x - centre) / scale, after asinh((x - origin) / bend) if it has one. A category is looked up."""

    attributes: Array  # [dimension], like the next seven
    origins: Array
    bends: Array
    centres: Array
    scales: Array
    fills: Array  # where a missing number is; NaN if the form finds that from the rest of the row
    table_starts: Array  # where a category's places begin in `tables`, that of a missing one first; -1 for a number
    caps: Array
    tables: Array
    whitening: Array  # a matrix that the point is multiplied by, or an empty one
    is_on_sphere: int  # SPHERE: the point is divided by its length. SHAPE: it is a series, and is z-normalized
    power: float  # these three and the caps are those of `kernels.space.metric`
    factor: float
    root: float
    band: int = -1  # from 0, the distance is dynamic time warping

    def coordinates(self, values: Sequence[str], scope: Scope, fills: bool = True) -> list[str]:
        """SQL for each dimension, before any whitening or division."""
        tables, coordinates = scope.array(self.tables) if len(self.tables) else "", []
        for at, attribute in enumerate(self.attributes):
            value = values[attribute]
            if self.table_starts[at] >= 0:
                coordinates.append(f"{tables}[coalesce({value}, -1) + {self.table_starts[at] + 2}]")
                continue
            if self.bends[at]:
                value = f"asinh(({value} - {number(self.origins[at])}) / {number(self.bends[at])})"
            place = f"({value} - {number(self.centres[at])}) / {number(self.scales[at])}"
            is_filled = fills and not math.isnan(self.fills[at])
            coordinates.append(f"coalesce({place}, {number(self.fills[at])})" if is_filled else place)
        return coordinates

    def point(self, values: Sequence[str], scope: Scope) -> str:
        point = f"[{listed(self.coordinates(values, scope))}]::DOUBLE[]"
        if self.whitening.size:
            rows = scope.array(self.whitening)
            point = let("_plain", point, f"list_transform({rows}, lambda _row: list_dot_product(_row, _plain))")
        if self.is_on_sphere == SHAPE:
            scale = f"if(list_stddev_pop(_plain) > {FLAT} * abs(_plain[1]), 1 / list_stddev_pop(_plain), 0)"
            scaled = let("_scale", scale, "list_transform(_plain, lambda _own: (_own - _mean) * _scale)")
            point = let("_plain", point, let("_mean", "list_avg(_plain)", scaled))
        if self.is_on_sphere == SPHERE:
            divided = "list_transform(_plain, lambda _own: _own / _length)"
            point = let(
                "_plain", point, let("_length", "greatest(sqrt(list_dot_product(_plain, _plain)), 1e-300)", divided)
            )
        return point

    def reaches(self, values: Sequence[str], centres: Array, scope: Scope) -> str:
        """SQL for what rises with the row's distance to each centre, and is that distance if it is Euclidean."""
        each = f"list_transform({scope.array(centres)}, lambda _centre: {self._reach('_centre', '_point', scope)})"
        return let("_point", self.point(values, scope), each)

    def reaches_by_known(self, values: Sequence[str], centres: Array, scope: Scope) -> str:
        """The same, with a missing number at the centre's own. There is no whitening or division."""
        filled = "list_transform(_centre, lambda _own, _at: coalesce(_known[_at], _own))"
        each = let(
            "_point",
            f"CASE WHEN list_count(_known) = len(_known) THEN _known ELSE {filled} END",
            self._reach("_centre", "_point", scope),
        )
        known = f"[{listed(self.coordinates(values, scope, fills=False))}]::DOUBLE[]"
        return let("_known", known, f"list_transform({scope.array(centres)}, lambda _centre: {each})")

    def _reach(self, one: str, other: str, scope: Scope) -> str:
        if self.power == 2 and np.isinf(self.caps).all():
            return f"list_distance({one}, {other})"
        gap = f"least(abs(_own - {other}[_at]), {scope.array(self.caps)}[_at])"
        if math.isinf(self.power):
            return f"list_max(list_transform({one}, lambda _own, _at: {gap}))"
        reach = f"list_sum(list_transform({one}, lambda _own, _at: pow({gap}, {number(abs(self.power))})))"
        if self.power < 0:
            return let("_apart", reach, f"_apart / greatest(_apart + list_dot_product({one}, {other}), 1)")
        return f"sqrt({reach})" if self.power == 2 else reach


@dataclass(frozen=True)
class Neighbours(Form):
    """The different training rows themselves. A kernel finds the scores of one variant after another."""

    needs_kernel = True

    space: Space
    points: Array  # [dimension, point]
    rows: Array  # [point]: how many it stands for
    weights: Array
    sums: Array  # [point, output]: weighted
    count: int

    def score(self, values: Sequence[str], scope: Scope) -> str:
        if (outputs := self.sums.shape[1]) == 1:
            return f"{FOUND}[{scope.variant} + 1]"
        return f"list_select({FOUND}, range({scope.variant} * {outputs} + 1, ({scope.variant} + 1) * {outputs} + 1))"
