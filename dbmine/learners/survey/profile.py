"""Each column's statistics, from its tally."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.learners.lesson import Table
from dbmine.learners.survey.digits import long_values
from dbmine.learners.survey.excerpts import Excerpt, Marks
from dbmine.learners.survey.likeness import twins
from dbmine.learners.survey.tallies import Tally, tallied
from dbmine.models.attributes import Attribute
from dbmine.models.shapes import Shape

_BARS = 10
_FIVE = ("min", "q1", "median", "q3", "max")


def without_views(rows: pa.Table, _: Job) -> pa.Table:
    return pa.Table.from_arrays(list(map(arrow.without_views, rows.columns)), rows.column_names)


def tally_of(rows: pa.Table, column: Sequence[str], job: Job) -> Tally:
    own, name, kind, _ = column
    return tallied(Attribute(name, "", kind), rows[own], long_values(rows, own), job)


def statistics(tally: Tally) -> dict[str, Any]:
    counts, values = tally.counts, tally.values
    found: dict[str, Any] = {"count": tally.total, "nulls": tally.nulls + tally.nans, "distinct_count": tally.size}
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
    values = values[tally.finite].astype(float, copy=False)
    if not len(values):
        return found
    through = tally.through(tally.finite)
    edges = values.searchsorted(_edges(values)) if len(values) > 1 else []
    found["histogram"] = np.diff([0, *(through[edge - 1] if edge else 0 for edge in edges), through[-1]]).tolist()
    return found | _of_numbers(tally, values, through) if tally.attribute.kind in ("number", "duration") else found


def marks_of(excerpt: Excerpt) -> Marks:
    """What the statistics need of a column of numbers, besides its ends and its commonest values."""
    own = excerpt.finite
    ranks = excerpt.before[own.start] + _ranks(int(excerpt.through(own)[-1]))
    return Marks(ranks.tolist(), _edges(excerpt.values[own].astype(float)).tolist())


def _edges(values: Array) -> Array:
    return np.linspace(values[0] / 2, values[-1] / 2, _BARS + 1)[1:-1] * 2  # the whole span may overflow


def _ranks(total: int) -> Array:
    return np.linspace(0, total - 1, len(_FIVE))


def _of_numbers(tally: Tally, values: Array, through: Array) -> dict[str, float]:
    """Quantiles are interpolated, and the deviation and the skew are a sample's, as DuckDB's are."""
    ranks = _ranks(int(through[-1]))
    below, above = (values[through.searchsorted(each, "right")] for each in (np.floor(ranks), np.ceil(ranks)))
    five = below + (above - below) * (ranks % 1)
    total, median, unit, shift, squares, cubes = tally.moments(five[2])
    deviation = math.sqrt(squares / (total - 1)) if total > 1 else math.nan
    skew = cubes / deviation**3 * total / (total - 1) / (total - 2) if total > 2 and deviation else math.nan
    return {
        **dict(zip(_FIVE, five, strict=True)),
        "mean": median + shift * unit,
        "deviation": deviation * unit,
        "skew": skew,
    }


def profile_table(
    columns: Sequence[Sequence[str]],
    found: Sequence[dict[str, Any]],
    firsts: Sequence[int],
    leaking: Sequence[int],
    shape: Shape,
    target: str | None,
) -> Table:
    """From each column's statistics and warnings, and its first twin."""
    for at, twin in twins(firsts).items():
        found[at]["warnings"].append(f"says the same as {columns[twin][1]}")
    for at in leaking:
        found[at]["warnings"].append(f"gives {target} away")
    named = {"column_name": [each[1] for each in columns], "column_type": [each[3] for each in columns]}
    return {name: [row.get(name) for row in found] for name in shape} | named
