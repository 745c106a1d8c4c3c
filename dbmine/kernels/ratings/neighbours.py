"""The most similar rows of a sparse matrix, with significance weighting (Herlocker and others 1999)."""

import numpy as np

from dbmine.kernels.jit import kernel, step, unsigned
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.ratings.ranking import keep_best
from dbmine.kernels.ratings.sparse import Sparse, transposed

_GRADES = 1024  # of similarity, by which most rows are ruled out before any is put in order


def nearest(cells: Sparse, width: int, count: int, significance: int, is_pearson: bool, job: Job) -> Sparse:
    """Pearson's norms are over the columns that two rows share, and the cosine's over all. Only positive ones count."""
    size, flipped = len(cells.starts) - 1, transposed(cells, width)
    count = max(min(count, size - 1), 1)
    job.need(size * count * 32, "Set fewer neighbors")
    norms = np.bincount(cells.rows, np.square(cells.values, dtype=float), size).astype(float)
    best, similarities = np.full((size, count), -1, np.int32), np.zeros((size, count), np.float32)

    def find(part: tuple[int, int]) -> None:
        _nearest(cells, flipped, norms, is_pearson, significance, *part, best, similarities, job.stop)

    job.map(find, spans(size, job.parts_for(len(cells.values), 2000, per_thread=32)), progress=0.4)
    is_found = best >= 0
    return Sparse(np.append(0, is_found.sum(axis=1).cumsum()), best[is_found], similarities[is_found])


@kernel
def _nearest(
    cells: Sparse,
    flipped: Sparse,
    norms: Array,
    is_pearson: bool,
    significance: int,
    begin: int,
    end: int,
    best: Array,
    similarities: Array,
    stop: Array,
) -> None:
    sums = np.zeros((len(norms), 4))  # [other]: shared columns, their products, and each row's squares in them
    seen, found = np.empty(len(norms) + 1, np.int32), np.empty(len(norms), np.float32)
    tally = np.empty(_GRADES + 1, np.int32)
    for row in range(begin, end):
        if stop[0]:
            return
        distinct = 0
        for cell in range(cells.starts[row], cells.starts[row + 1]):
            column, own = cells.columns[cell], np.float64(cells.values[cell])
            for at in range(unsigned(flipped.starts[column]), unsigned(flipped.starts[column + 1])):
                other, theirs = unsigned(flipped.columns[at]), np.float64(flipped.values[at])
                seen[unsigned(distinct)] = other
                distinct += sums[other, 0] == 0
                sums[other, 0] += 1
                sums[other, 1] += own * theirs
                sums[other, 2] += own * own
                sums[other, 3] += theirs * theirs
        sums[row, 1] = 0
        for at in range(distinct):
            other = unsigned(seen[at])
            shared, product = sums[other, 0], max(sums[other, 1], 0.0)
            squares = sums[other, 2] * sums[other, 3] if is_pearson else norms[row] * norms[other]
            found[at] = product / np.sqrt(max(squares, 1e-300)) * min(shared / significance, 1)
            sums[other, 0] = sums[other, 1] = sums[other, 2] = sums[other, 3] = 0
        least, kept, scores, size = _least(found[:distinct], best.shape[1], tally), best[row], similarities[row], 0
        for at in range(distinct):
            if found[at] >= least:
                size = keep_best(kept, scores, size, seen[at], found[at])
                least = scores[size - 1] if size == len(kept) else least


@step
def _least(similarities: Array, count: int, tally: Array) -> np.float32:
    """A positive one that the best `count` of the positive ones reach."""
    tally[:], grade = 0, _GRADES
    for each in similarities:
        tally[min(int(each * _GRADES), _GRADES)] += 1
    while grade and count > tally[grade]:
        count, grade = count - tally[grade], grade - 1
    return np.float32(max(grade / _GRADES, 1e-37))
