"""Coordinate descent for the lasso (Friedman, Hastie and Tibshirani 2010)."""

from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array

_SWEEPS = 10_000


@kernel
def descend(products: Array, penalty: float, weights: Array, stop: Array) -> float:
    """Improve the weights until they settle, and give the mean squared error.

    `products` has the covariances of the terms and then the target.
    """
    terms = len(weights)
    pulls = products[terms].copy()  # each term's covariance with the errors
    for term in range(terms):
        for other in range(terms if weights[term] else 0):
            pulls[other] -= products[term, other] * weights[term]
    for _ in range(_SWEEPS):
        moved = 0.0
        for term in range(terms):
            variance = products[term, term]
            pull = pulls[term] + variance * weights[term]
            step = ((pull - min(max(pull, -penalty), penalty)) / variance if variance > 0 else 0.0) - weights[term]
            if step:
                weights[term] += step
                moved = max(moved, step * step * variance)
                for other in range(terms):
                    pulls[other] -= products[term, other] * step
        if moved <= 1e-18 * products[terms, terms] or stop[0]:
            break
    error = products[terms, terms]
    for term in range(terms):
        error -= weights[term] * (products[terms, term] + pulls[term])
    return float(error)
