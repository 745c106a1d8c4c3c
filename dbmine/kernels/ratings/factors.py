"""Alternating least squares, each row by a few steps of conjugate gradients (Takács, Pilászy and Tikk 2011).

A row's factors x solve (G + Σ w y yᵀ) x = Σ t y + prior, over the factors y of its cells. With ratings, G is the
penalty, w is 1 and t the deviation. Without, G also has all y yᵀ, as every empty cell counts as a 0 (Hu, Koren and
Volinsky 2008). No row depends on another, so the threads change nothing.
"""

import numpy as np

from dbmine.kernels.jit import reordering, unsigned
from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.ratings.sparse import Sparse


def solve(
    cells: Sparse,
    own: Array,
    other: Array,
    penalty: float,
    confidence: float,
    prior: Array | None,
    steps: int,
    job: Job,
) -> None:
    """Improves `own`. `confidence` is what a cell weighs beyond an empty one; 0 if those do not count."""
    # Not by BLAS, whose threads would go on spinning beside ours.
    gram = (np.einsum("if,ig->fg", other, other) if confidence else np.empty((0, 0))).astype(np.float32)
    weights = np.array([penalty, confidence or 1, confidence + 1], np.float32)
    pulls = own[:0] if prior is None else prior.astype(np.float32)

    def improve(part: tuple[int, int]) -> None:
        _solve(cells, own, other, gram, weights, pulls, steps, *part)

    job.map(improve, spans(len(own), job.parts_for(len(cells.values), 5000, per_thread=8)))


@reordering
def _solve(
    cells: Sparse, own: Array, other: Array, gram: Array, weights: Array, prior: Array, steps: int, begin: int, end: int
) -> None:
    width, zero = own.shape[1], np.float32(0)
    penalty, weight, target = weights[0], weights[1], weights[2]
    residual, direction, image = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(begin, end):
        size = zero
        for f in range(width):
            direction[f] = own[row, f]
        for turn in range(steps + 1):  # the first finds the residual
            for f in range(width):
                image[f] = penalty * direction[f]
            for g in range(len(gram)):
                for f in range(width):
                    image[f] += direction[g] * gram[g, f]
            for cell in range(cells.starts[row], cells.starts[row + 1]):
                column, product = unsigned(cells.columns[cell]), zero
                for f in range(width):
                    product += other[column, f] * direction[f]
                product = weight * product - (zero if turn else target * cells.values[cell])
                for f in range(width):
                    image[f] += product * other[column, f]
            curvature, before, size = zero, size, zero
            for f in range(width):
                curvature += direction[f] * image[f]
            length = before / curvature if turn else zero
            for f in range(width):
                own[row, f] += length * direction[f]
                residual[f] = residual[f] - length * image[f] if turn else -image[f]
            for f in range(width if len(prior) and not turn else 0):
                residual[f] += prior[row, f]
            for f in range(width):
                size += residual[f] * residual[f]
            if size < 1e-20:
                break
            carried = size / before if turn else zero
            for f in range(width):
                direction[f] = residual[f] + carried * direction[f]
