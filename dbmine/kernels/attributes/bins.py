"""Equal-depth bins that never split equal values and have edges that read well.

A value that fills more than a bin's share of the rows is a bin by itself. The stretches between such values share out
the remaining bins by their rows, and each is cut where its running count is nearest to equal depth. An edge is then the
roundest value in the gap between two bins. So that dense data has gaps too, an edge may move by 0.2% of a bin's rows.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dbmine.kernels.attributes.scales import Position, Scale
from dbmine.kernels.job import Array

_TOLERANCE = 0.002


class Bins(NamedTuple):
    edges: list[Position]  # bin i holds edges[i - 1] <= position < edges[i]; the first and the last are open
    labels: list[str]


def equal_depth(values: Array, counts: Array, bins: int, scale: Scale, before: Array | None = None) -> Bins:
    """At most about `bins` bins for distinct, finite, ascending values that occur `counts` times.

    With `before`, the rows below each value and then all rows, values may be left out: all but the commonest, those at
    the ends, the `depths` and the `round_edges`, and their neighbours.
    """
    return labelled(values, round_edges(values, counts, bins, scale, before), scale)


def round_edges(values: Array, counts: Array, bins: int, scale: Scale, before: Array | None) -> list[Position]:
    gaps = _gaps(counts, np.concatenate([[0], counts.cumsum()]) if before is None else before, bins)
    return sorted({scale.roundest(values[below].item(), values[above].item()) for below, above in gaps})


def depths(counts: Array, before: Array, bins: int) -> list[float]:
    """The ranks of the rows at which edges are looked for."""
    runs = _runs(counts, before, bins)
    return [depth + side * slack for _, _, own, slack in runs for depth in own for side in (-1, 0, 1)]


def labelled(values: Array, edges: list[Position], scale: Scale) -> Bins:
    firsts = dict(
        zip(values.searchsorted(edges).tolist(), edges, strict=True)
    )  # one edge for each value that opens a bin
    edges = list(firsts.values())
    labels = []
    for index, (first, end) in enumerate(pairwise([0, *firsts, len(values)])):
        least, most = values[first].item(), values[end - 1].item()
        outer_low, outer_high = (
            scale.around(least, most) if least < most and index in (0, len(edges)) else (least, most)
        )
        low = scale.edge_text(edges[index - 1] if index else outer_low)
        high = f"{scale.edge_text(edges[index])})" if index < len(edges) else f"{scale.edge_text(outer_high)}]"
        labels.append(f"[{low}, {high}" if least < most else scale.edge_text(least))
    return Bins(edges, labels)


def _runs(counts: Array, before: Array, bins: int) -> Iterator[tuple[int, int, list[float], float]]:
    """Each dominant value and each stretch between them: its begin and end, the depths of its cuts, and their slack."""
    total = int(before[-1])
    dominant = np.flatnonzero(counts * bins > total).tolist()
    bins_per_row = (bins - len(dominant)) / max(total - sum(int(counts[index]) for index in dominant), 1)
    bounds = sorted({0, len(counts), *dominant, *(index + 1 for index in dominant)})
    for begin, end in pairwise(bounds):
        base, rows = int(before[begin]), int(before[end] - before[begin])
        parts = max(1, round(rows * bins_per_row)) if end - begin > 1 else 1
        yield begin, end, [base + rows * part / parts for part in range(1, parts)], _TOLERANCE * rows / parts


def _gaps(counts: Array, before: Array, bins: int) -> Iterator[tuple[int, int]]:
    """For each cut, the indexes of a value that must lie below it and of one that must not."""
    for begin, end, own, slack in _runs(counts, before, bins):
        if begin:
            yield begin - 1, begin
        for depth in own:
            cut = bisect_left(before, depth, begin + 1, end - 1)
            cut -= cut > begin + 1 and depth - before[cut - 1] < before[cut] - depth
            lowest = min(cut, bisect_left(before, depth - slack, begin + 1, end))
            highest = max(cut, bisect_right(before, depth + slack, begin + 1, end) - 1)
            yield lowest - 1, highest
