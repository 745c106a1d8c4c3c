"""Each column's statistics, from one sort or one count of its values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.scales import scale_of
from dbmine.kernels.job import Array, Job, spans
from dbmine.learners.survey.digits import ranked
from dbmine.models.attributes import Attribute

_BARS = 10
_FIVE = ("min", "q1", "median", "q3", "max")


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


def statistics(tally: Tally) -> dict[str, Any]:
    counts, values = tally.counts, tally.values
    found: dict[str, Any] = {"count": counts.sum(), "nulls": tally.nulls + tally.nans, "distinct_count": len(counts)}
    if not len(counts):
        return found
    if tally.is_text:
        ends, commonest = (
            pc.min_max(values),
            values.filter(arrow.wrap((counts == counts.max()).view(np.int8)).cast(pa.bool_())),
        )
        found |= {"lowest": ends["min"].as_py(), "highest": ends["max"].as_py(), "mode": pc.min(commonest).as_py()}
        return found | {"histogram": np.sort(counts)[::-1][:_BARS].tolist()}
    found |= {"lowest": tally.text(0), "highest": tally.text(-1), "mode": tally.text(int(counts.argmax()))}
    values, counts = values[tally.finite].astype(float, copy=False), counts[tally.finite]
    if not len(values):
        return found
    through = counts.cumsum()
    edges = values.searchsorted(np.linspace(values[0], values[-1], _BARS + 1)[1:-1]) if len(values) > 1 else []
    found["histogram"] = np.diff([0, *(through[edge - 1] if edge else 0 for edge in edges), through[-1]]).tolist()
    return found | _of_numbers(values, counts, through) if tally.attribute.kind in ("number", "duration") else found


def _of_numbers(values: Array, counts: Array, through: Array) -> dict[str, float]:
    """Quantiles are interpolated, and the deviation and the skew are a sample's, as DuckDB's are."""
    total = int(through[-1])
    ranks = np.linspace(0, total - 1, len(_FIVE))
    below, above = (values[through.searchsorted(each, "right")] for each in (np.floor(ranks), np.ceil(ranks)))
    five = below + (above - below) * (ranks % 1)
    unit, blocks = (
        (values[-1] / 2 - values[0] / 2) or 1,
        [slice(*span) for span in spans(len(values), len(values) // 2**15 + 1)],
    )
    shift = math.fsum(((values[each] - five[2]) / unit * counts[each]).sum() for each in blocks) / total
    squares = cubes = 0.0
    for each in blocks:
        offsets = (values[each] - five[2]) / unit - shift
        weighted = offsets * offsets * counts[each]
        squares, cubes = squares + weighted.sum(), cubes + np.einsum("i,i", weighted, offsets)
    deviation = math.sqrt(squares / (total - 1)) if total > 1 else math.nan
    skew = cubes / deviation**3 * total / (total - 1) / (total - 2) if total > 2 and deviation else math.nan
    return {
        **dict(zip(_FIVE, five, strict=True)),
        "mean": five[2] + shift * unit,
        "deviation": deviation * unit,
        "skew": skew,
    }


def columns_of(rows: Sequence[dict[str, Any]], names: Sequence[str]) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in names}
