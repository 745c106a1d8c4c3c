"""A column's different values and their counts, from one sort or one count of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import is_running_number
from dbmine.kernels.attributes.scales import Position, scale_of
from dbmine.kernels.job import Array, Job
from dbmine.learners.survey.digits import ranked
from dbmine.learners.survey.moments import Moments, moments_of
from dbmine.models.attributes import Attribute


@dataclass(frozen=True)
class Tally:
    """A column's different values, other than NULL and NaN, and how often each comes. Numbers are ascending."""

    attribute: Attribute
    values: Any  # an Array of numbers, or else Arrow's texts
    counts: Array
    nulls: int
    nans: int = 0
    is_single: bool = False  # the column is FLOAT, so its values have fewer digits
    digits: pa.Array | None = None  # of the values that have more than a DOUBLE does
    arrivals: Array | None = None  # of texts that are not in the order in which they first came: numbers that are

    @property
    def size(self) -> int:
        return len(self.counts)

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def rows(self) -> int:
        return self.total + self.nulls + self.nans

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, pa.Array)

    def text(self, at: int) -> str:
        value = self.values[int(at)]
        if self.is_text:
            return str(value.as_py())
        if self.digits is not None and (digits := self.digits[int(at)].as_py()):
            return str(digits.rstrip("0").rstrip(".") if "." in digits else digits)
        if not math.isfinite(value):
            return str(value)
        scale = scale_of(self.attribute.kind)
        text = scale.edge_text(float(str(np.float32(value))) if self.is_single else value.item())
        return text + " seconds" * (self.attribute.kind == "duration")

    @property
    def finite(self) -> slice:
        first, last = self.attribute.scale.is_finite(self.values[[0, -1]]).tolist()
        return slice(int(not first), len(self.values) - int(not last))

    @property
    def unit(self) -> float:
        """Half the range of the finite numbers."""
        least, most = self.values[self.finite][[0, -1]].astype(float)
        return float(most / 2 - least / 2)

    @property
    def is_running_number(self) -> bool:
        return is_running_number(self.attribute.name, self.values)

    def through(self, own: slice) -> Array:
        """For each of these values, their rows that are no higher."""
        return self.counts[own].cumsum()

    def moments(self, centre: float) -> Moments:
        return moments_of(self.values[self.finite], self.counts[self.finite], float(centre), self.unit)

    def key(self, at: int) -> Any:
        """Python's value, by which those of different tallies can be compared."""
        if self.digits is not None and (digits := self.digits[at].as_py()):
            return Decimal(digits)
        return self.values[at].as_py() if self.is_text else self.values[at].item()

    def places_of(self, numbers: Sequence[Position]) -> Array:
        return np.array(self.values.searchsorted(numbers) if len(numbers) else (), np.int64)

    def only(self, places: Array) -> "Tally":
        digits = None if self.digits is None else self.digits.take(arrow.wrap(places))
        return replace(
            self,
            values=self.values.take(arrow.wrap(places) if self.is_text else places),
            counts=self.counts[places],
            digits=None if digits is None or digits.null_count == len(digits) else digits,
            arrivals=(places if self.arrivals is None else self.arrivals[places]) if self.is_text else None,
        )


def tallied(attribute: Attribute, column: pa.ChunkedArray, digits: pa.ChunkedArray | None, job: Job) -> Tally:
    if digits is not None:
        ranks, positions, texts = ranked(arrow.floats(column), digits, job)
        return Tally(attribute, positions, np.bincount(ranks + 1)[1:], column.null_count, digits=texts)
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        found = pc.value_counts(column.cast(pa.string()).drop_null())
        return Tally(attribute, found.field("values"), arrow.view(found.field("counts")), column.null_count)
    values = arrow.numbers(column.drop_null(), np.float64 if pa.types.is_floating(column.type) else np.int64)
    values.sort()
    nans = len(values) - int(values.searchsorted(np.nan)) if values.dtype.kind == "f" else 0
    values = values[: len(values) - nans]
    is_first = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:-1])
    facts = column.null_count, nans, pa.types.is_float32(column.type)
    if is_first.all():
        return Tally(attribute, values, np.broadcast_to(1, len(values)), *facts)
    firsts = np.flatnonzero(is_first)
    return Tally(attribute, values[firsts[:-1]], np.diff(firsts), *facts)


def end_to_end(tallies: Sequence[Tally]) -> Tally:
    """Texts that come in a later tally arrive later."""
    first, digits, arrivals = tallies[0], None, None
    if types := [each.digits.type for each in tallies if each.digits is not None]:
        digits = pa.concat_arrays(
            [pa.nulls(len(each.counts), types[0]) if each.digits is None else each.digits for each in tallies]
        )
    if first.is_text:
        arrivals = np.concatenate(
            [
                (np.arange(len(each.counts)) if each.arrivals is None else each.arrivals) + at * 2**31
                for at, each in enumerate(tallies)
            ]
        )
    return Tally(
        first.attribute,
        (pa.concat_arrays if first.is_text else np.concatenate)([each.values for each in tallies]),
        np.concatenate([each.counts for each in tallies]),
        sum(each.nulls for each in tallies),
        sum(each.nans for each in tallies),
        first.is_single,
        digits,
        arrivals,
    )


def in_order(tallies: Sequence[Tally], job: Job) -> Tally:
    """One tally of them all, in which even texts are ascending."""
    whole = end_to_end(tallies)
    if not whole.size:
        return whole
    if whole.is_text:
        order = arrow.view(pc.sort_indices(whole.values))
        texts = whole.values.take(arrow.wrap(order))
        are_new = arrow.truths(pc.not_equal(texts[1:], texts[:-1]))
    else:
        keys = whole.values if whole.digits is None else ranked(whole.values, pa.chunked_array([whole.digits]), job)[0]
        order = np.argsort(keys, kind="stable")
        are_new = keys[order[1:]] != keys[order[:-1]]
    firsts = np.flatnonzero(np.append(True, are_new))
    return replace(whole.only(order[firsts]), counts=np.add.reduceat(whole.counts[order], firsts))
