"""Disjoint sets, as an array of parents."""

from dbmine.kernels.jit import step, unsigned
from dbmine.kernels.job import Array


@step
def root(parents: Array, place: int) -> int:
    while parents[unsigned(place)] != place:
        parents[unsigned(place)] = parents[unsigned(parents[unsigned(place)])]
        place = parents[unsigned(place)]
    return place


@step
def unite(parents: Array, one: int, other: int) -> None:
    """The earlier root stays one, so a parent never comes after its child."""
    one, other = root(parents, one), root(parents, other)
    parents[unsigned(max(one, other))] = min(one, other)
