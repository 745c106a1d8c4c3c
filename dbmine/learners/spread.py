"""A number's mean, deviation and range, in a form that adds up over parts of the rows."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array
from dbmine.learners.encoding import standard_of


class Spread(NamedTuple):
    weight: float = 0.0
    mean: float = 0.0
    deviation: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, known: Array, counts: Array | None = None) -> "Spread":
        if not len(known):
            return cls()
        mean, deviation = standard_of(known, counts)[0] or (known[0], 0.0)
        return cls(float(len(known) if counts is None else counts.sum()), mean, deviation, known.min(), known.max())

    @classmethod
    def of_known(cls, values: Array, counts: Array | None) -> "Spread":
        is_known = ~np.isnan(values)
        if is_known.all():
            return cls.of(values, counts)
        return cls.of(values[is_known], None if counts is None else counts[is_known])

    def merged(self, other: "Spread") -> "Spread":
        """Nothing is squared that could overflow, and nothing cancels (Chan et al. 1979)."""
        if not self.weight or not other.weight:
            return self if self.weight else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        own, others = math.sqrt(self.weight / weight), math.sqrt(other.weight / weight)
        deviation = math.hypot(own * self.deviation, others * other.deviation, own * others * gap)
        mean = self.mean + gap * (other.weight / weight)
        return Spread(weight, mean, deviation, min(self.low, other.low), max(self.high, other.high))


Summary = Spread | Array  # of a number; or how many have no category, and then each


def merged_summaries(ones: list[Summary], others: list[Summary]) -> list[Summary]:
    return [
        one.merged(other) if isinstance(one, Spread) and isinstance(other, Spread) else np.add(one, other)
        for one, other in zip(ones, others, strict=True)
    ]
