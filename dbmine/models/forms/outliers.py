"""The forms that say how odd a row is, and what would have been usual in its place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.kernels.job import Array
from dbmine.models.forms.form import FOUND, Form, Scope, Stored, number
from dbmine.models.forms.space import Space
from dbmine.models.forms.trees import Nodes
from dbmine.quoting import let, listed

KTH, AVERAGE, BEYOND, LOF, GRAPH = range(5)  # how a neighbourhood scores
GAP_ROUNDS = 10


@dataclass(frozen=True)
class Norms(Stored):
    """What is usual over all rows."""

    usuals: Array  # [attribute]: the median, or the commonest code
    spreads: Array  # [attribute]: of a number
    rarities: Space  # has a category as the z-score that is as rare

    def deviations(self, values: Sequence[str], usuals: str, scope: Scope) -> str:
        """SQL for how many spreads each attribute is from a list of usual values; NULL for a missing number."""
        rarities = self.rarities.coordinates(values, scope)
        deviations = [
            f"abs({value} - {usuals}[{at + 1}]) / {number(self.spreads[at])}"
            if self.rarities.table_starts[at] < 0
            else f"(coalesce({value}, -1) <> {usuals}[{at + 1}])::INTEGER * greatest({rarities[at]}, 1)"
            for at, value in enumerate(values)
        ]
        return f"[{listed(deviations)}]"


@dataclass(frozen=True)
class Screen(Form):
    norms: Norms
    cutoff: float  # a row that scores more is an outlier
    space: Space

    def usuals(self, values: Sequence[str], scope: Scope) -> str:
        """SQL for a list of what each attribute should have been."""
        return scope.array(self.norms.usuals)


@dataclass(frozen=True)
class Fences(Screen):
    """The most widths by which a coordinate lies outside its range."""

    lows: Array
    highs: Array
    widths: Array

    def score(self, values: Sequence[str], scope: Scope) -> str:
        outside = [
            f"(abs({own} - {number(low / 2 + high / 2)}) - {number(high / 2 - low / 2)}) / {number(width)}"
            for own, low, high, width in zip(
                self.space.coordinates(values, scope), self.lows, self.highs, self.widths, strict=True
            )
        ]
        return f"greatest(0, {listed(outside)})"


@dataclass(frozen=True)
class Ellipsoid(Screen):
    """The Mahalanobis distance from the mean, which is the origin of the space, or for a category `means`."""

    means: Array
    whitening: Array

    def score(self, values: Sequence[str], scope: Scope) -> str:
        squares = f"list_transform({scope.array(self.whitening)}, lambda _row: list_dot_product(_row, _step) ** 2)"
        return let("_step", self._step(values, scope), f"sqrt(list_sum({squares}))")

    def usuals(self, values: Sequence[str], scope: Scope) -> str:
        """A number should have been what the row's other attributes predict."""
        bases, predictions = self.regressions
        own = f"{scope.array(bases)}[_at] + list_dot_product(_row, _step)"
        return let(
            "_step", self._step(values, scope), f"list_transform({scope.array(predictions)}, lambda _row, _at: {own})"
        )

    def _step(self, values: Sequence[str], scope: Scope) -> str:
        """From the mean. A missing number is put where the others predict it, by rounds of Gauss and Seidel."""
        coordinates = zip(self.space.coordinates(values, scope), self.means, strict=True)
        known = f"[{listed(f'{own} - {number(mean)}' for own, mean in coordinates)}]::DOUBLE[]"
        gaps = "flatten(list_transform(_known, lambda _own, _at: if(_own IS NULL, [[_at::DOUBLE]], [])))"
        rounds = f"if(len(_known) - list_count(_known) > 1, {GAP_ROUNDS}, 1)"  # a lone gap is settled at once
        turns = f"flatten(list_transform(range({rounds}), lambda _round: {gaps}))"
        predicted = f"list_dot_product({scope.array(self.predictions)}[_gap[1]::INTEGER], _now)"
        better = f"list_transform(_now, lambda _own, _at: if(_at = _gap[1], {predicted}, _own))"
        start = "list_transform(_known, lambda _own: coalesce(_own, 0))"
        filled = f"list_reduce({turns}, lambda _now, _gap: {better}, {start})"
        return let("_known", known, f"CASE WHEN list_count(_known) = len(_known) THEN _known ELSE {filled} END")

    @property
    def regressions(self) -> tuple[Array, Array]:
        """Each attribute's usual value, as a constant and as factors on the step from the mean."""
        is_number = self.space.table_starts < 0
        bases = np.where(is_number, self.space.centres + self.means * self.space.scales, self.norms.usuals)
        return bases, self.predictions * (self.space.scales * is_number)[:, None]

    @property
    def predictions(self) -> Array:
        """[coordinate, those that predict it]"""
        inverse = self.whitening @ self.whitening
        return np.asarray(np.eye(len(inverse)) - inverse / np.diag(inverse)[:, None])


@dataclass(frozen=True)
class Isolation(Screen):
    """Two to the minus the sum of its leaves' path lengths, which are in units of all trees' expected ones."""

    nodes: Nodes
    lengths: Array  # [leaf]

    def score(self, values: Sequence[str], scope: Scope) -> str:
        coordinates = [f"least(greatest({each}, -1e30), 1e30)::FLOAT" for each in self.space.coordinates(values, scope)]
        return f"pow(2, -list_sum(list_select({scope.array(self.lengths)}, {self.nodes.walk(coordinates, scope)})))"


@dataclass(frozen=True)
class FarFromCentres(Screen):
    centres: Array  # [centre, dimension]
    own_usuals: Array  # [centre, attribute]

    def score(self, values: Sequence[str], scope: Scope) -> str:
        return f"list_min({self.space.reaches_by_known(values, self.centres, scope)})"

    def usuals(self, values: Sequence[str], scope: Scope) -> str:
        own = f"{scope.array(self.own_usuals)}[list_position(_all, list_min(_all))]"
        return let("_all", self.space.reaches_by_known(values, self.centres, scope), own)


@dataclass(frozen=True)
class Neighbourhood(Screen):
    """The training rows. A kernel finds a row's score, and then what is usual among its neighbours."""

    needs_kernel = True

    way: int
    count: int  # of neighbours
    radius: float
    points: Array  # [dimension, point]
    values: Array  # [attribute, point]
    scores: Array  # [point]
    reaches: Array  # [point]: under LOF, the distance to its k-th neighbour
    gaps: Array  # [point]: its mean distance to its neighbours; under LOF, its mean reachability distance

    def score(self, values: Sequence[str], scope: Scope) -> str:
        return f"{FOUND}[1]"

    def usuals(self, values: Sequence[str], scope: Scope) -> str:
        return f"{FOUND}[2:]"
