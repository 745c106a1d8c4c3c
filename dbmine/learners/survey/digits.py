"""Values that have more digits than a DOUBLE. They come as text too, in a column that is otherwise NULL."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.prepare.transforms import digits_column


class Ranked(NamedTuple):
    ranks: Array  # of each row's value among the different ones, or -1
    positions: Array  # by rank, so neighbours may be equal
    digits: pa.Array  # by rank; NULL where the position says it all


def long_values(rows: pa.Table, column: str) -> pa.ChunkedArray | None:
    own = digits_column(column)
    return rows[own] if own in rows.column_names and rows[own].null_count < len(rows) else None


def ranked(positions: Array, digits: pa.ChunkedArray, job: Job) -> Ranked:
    """Long values lie farther from 0 than the others and have equally many decimals, so they sort by spelling."""
    codes, texts = arrow.encode(digits, job)
    signs = np.where(arrow.truths(pc.starts_with(texts, "-")), -1, 1)
    order = np.lexsort((signs * np.arange(len(texts)), signs * arrow.view(pc.binary_length(texts))))
    is_short, below = (codes < 0) & ~np.isnan(positions), np.count_nonzero(signs < 0)
    short, places = np.unique(positions[is_short], return_inverse=True)
    ranks = np.append(np.argsort(order) + (signs > 0) * len(short), -1)[codes]
    ranks[is_short] = below + places
    by_rank = np.empty(len(texts) + len(short))
    by_rank[ranks[ranks >= 0]] = positions[ranks >= 0]
    order = np.insert(order, below, np.full(len(short), -1))
    return Ranked(ranks, np.maximum.accumulate(by_rank), texts.take(arrow.wrap(order, order >= 0)))
