"""The forms of a clustering. The score of each is a list: the cluster, and then whatever else its method gives."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.kernels.job import Array
from dbmine.models.forms.form import FOUND, LOGISTIC, Form, Scope, linked
from dbmine.models.forms.space import Space
from dbmine.quoting import let


@dataclass(frozen=True)
class Clusters(Form):
    space: Space
    clusters: Array  # of each centre, component or point


@dataclass(frozen=True)
class Centres(Clusters):
    """A row goes with the nearest."""

    centres: Array  # [centre, dimension]
    extras: Array  # [centre, extra]

    def score(self, values: Sequence[str], scope: Scope) -> str:
        own = f"[{scope.array(self.clusters)}[_nearest]::DOUBLE]"
        extras = f" || {scope.array(self.extras)}[_nearest]" if self.extras.size else ""
        nearest = let("_all", self.space.reaches(values, self.centres, scope), "list_position(_all, list_min(_all))")
        return let("_nearest", nearest, own + extras)


@dataclass(frozen=True)
class Mixture(Clusters):
    """Gaussians. A log density is a constant less half the squares of some rows times the point's offset."""

    constants: Array
    rows: Array  # [component * dimension, dimension]
    offsets: Array  # [component * dimension]: those rows times the mean

    def score(self, values: Sequence[str], scope: Scope) -> str:
        size = self.rows.shape[1]
        own = f"(list_dot_product({scope.array(self.rows)}[_at], _point) - {scope.array(self.offsets)}[_at]) ** 2"
        squares = f"list_sum(list_transform(range((_one - 1) * {size} + 1, _one * {size} + 1), lambda _at: {own}))"
        logs = f"list_transform({scope.array(self.constants)}, lambda _constant, _one: _constant - {squares} / 2)"
        shares = linked(let("_point", self.space.point(values, scope), logs), outputs=2, link=LOGISTIC)
        best = f"[{scope.array(self.clusters)}[list_position(_shares, list_max(_shares))]::DOUBLE, list_max(_shares)]"
        return let("_shares", shares, best)


@dataclass(frozen=True)
class Members(Clusters):
    """A row goes with the nearest of these training rows, and is noise if that is further than the radius."""

    needs_kernel = True

    points: Array  # [dimension, point]
    radius: float

    def score(self, values: Sequence[str], scope: Scope) -> str:
        return FOUND
