"""What a transform's function is given besides the cases, and what it gives."""

from collections.abc import Sequence
from typing import NamedTuple

from dbmine.kernels.job import Array


class Classes(NamedTuple):
    codes: Array | None  # of ACCORDING TO, with -1 where it is missing
    labels: Sequence[str]


class Fit(NamedTuple):
    numbers: Sequence[float] | Array = ()
    texts: Sequence[str | None] = ()
    matrix: Sequence[Sequence[float] | Array] | Array = ()
