"""Sorting a few distinct int32 values by counting the smaller ones, which needs no branch that depends on them."""

from dbmine.kernels.instructions import LANES, count_below
from dbmine.kernels.jit import step, unsigned
from dbmine.kernels.job import Array

_ABOVE_ALL = 2**31 - 1


@step
def pad(values: Array, size: int) -> None:
    """Prepare the first `size` values for `place_of`. The array has room for LANES more."""
    for lane in range(LANES):
        values[unsigned(size + lane)] = _ABOVE_ALL


@step
def place_of(value: int, values: Array, size: int) -> int:
    place = count_below(values, 0, value)
    for at in range(LANES, size, LANES):
        place += count_below(values, at, value)
    return place
