"""Least squares, ridge and lasso, all from one pass over the rows that gives their cross products."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.encoding import encoding_of, in_own_units, matrix, term_names
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.models.forms.form import IDENTITY
from dbmine.models.forms.vectors import Encoding, Layers

_CELLS = 2**18  # of a block of rows
_COLLINEAR = 1e-11  # the share of a term's variance that earlier terms must leave unexplained
_PATH = np.geomspace(1, 1e-4, 50)  # the lasso's penalties, as shares of the least that keeps no term


class Moments(NamedTuple):
    """Of the terms and then the target."""

    encoding: Encoding
    weight: float
    means: Array
    products: Array  # around the means
    errors_of: Callable[[Array, Array], float]  # `squared_errors` of all the rows, given the means and the weights


def cross_products(encoding: Encoding, cases: Cases, target: Array, weights: Array | None, job: Job) -> Array:
    """Of 1, the terms and the target. Blocks are added in their order, so the threads do not matter."""
    size = max(_CELLS // (len(encoding.factors) + min(len(encoding.indicators), 64) + 1), 2 * encoding.width, 1)

    def of_block(span: tuple[int, int]) -> Array:
        rows = slice(*span)
        terms, outer = matrix(encoding, cases.columns, rows, True), np.stack([np.ones(span[1] - span[0]), target[rows]])
        weighted, weighted_outer = (
            (terms, outer) if weights is None else (terms * weights[rows, None], outer * weights[rows])
        )
        inner, edges, corners = terms.T @ weighted, weighted_outer @ terms, weighted_outer @ outer.T
        inner = inner if isinstance(inner, np.ndarray) else inner.toarray()
        return np.block(
            [
                [corners[:1, :1], edges[:1], corners[:1, 1:]],
                [edges[:1].T, inner, edges[1:].T],
                [corners[1:, :1], edges[1:], corners[1:, 1:]],
            ]
        )

    blocks, total = spans(len(cases), len(cases) // size + 1), np.zeros((encoding.width + 2,) * 2)
    at_once = max(2**24 // total.size, job.threads)
    for first in range(0, len(blocks), at_once):
        for block in job.map(of_block, blocks[first : first + at_once]):
            total += block
    return total


def moments_from(encoding: Encoding, sums: Array, centre: float, errors_of: Callable[[Array, Array], float]) -> Moments:
    """`sums` has the cross products with the target less `centre`."""
    means = sums[0, 1:] / sums[0, 0]
    products = sums[1:, 1:] - sums[0, 0] * np.outer(means, means)
    means[-1] += centre
    return Moments(encoding, sums[0, 0], means, products, errors_of)


def squared_errors(encoding: Encoding, cases: Cases, means: Array, weights: Array) -> float:
    errors = cases.target - means[-1] - matrix(encoding, cases.columns, may_be_sparse=True) @ weights
    return float((errors + weights @ means[:-1]) ** 2 @ cases.all_weights)


def _moments(cases: Cases, lesson: Lesson) -> Moments:
    encoding, centre = encoding_of(cases, lesson, lesson.setting("degree", 1), has_reference=True), cases.prior[0]
    sums = cross_products(encoding, cases, cases.target - centre, cases.weights, lesson.job)
    return moments_from(encoding, sums, centre, partial(squared_errors, encoding, cases))


def fit_linear(cases: Cases, lesson: Lesson) -> Learnt:
    return least_squares(_moments(cases, lesson), lesson)


def fit_ridge(cases: Cases, lesson: Lesson) -> Learnt:
    return ridge(_moments(cases, lesson), lesson)


def fit_lasso(cases: Cases, lesson: Lesson) -> Learnt:
    return lasso(_moments(cases, lesson), lesson)


def independent_terms(products: Array, encoding: Encoding, lesson: Lesson) -> Array:
    """Those that the terms before them do not determine: a Cholesky factorization that skips the others."""
    lower, kept = np.zeros(products.shape), np.zeros(len(products), bool)
    for term in range(len(products)):
        rest = products[term:, term] - lower[term:, :term] @ lower[term, :term]
        if rest[0] > _COLLINEAR * products[term, term] > 0:
            lower[term:, term], kept[term] = rest / math.sqrt(rest[0]), True
    if dropped := np.array(term_names(encoding, lesson.attributes)[1:])[~kept].tolist():
        shown = ", ".join(dropped[:10]) + f" and {len(dropped) - 10} more" * (len(dropped) > 10)
        lesson.notices.append(f"Collinear with earlier terms, and so given the coefficient 0: {shown}.")
    return kept


def least_squares(moments: Moments, lesson: Lesson) -> Learnt:
    kept, products = independent_terms(moments.products[:-1, :-1], moments.encoding, lesson), moments.products
    own = np.flatnonzero(kept)
    weights, inverse = np.zeros(len(kept)), np.zeros((len(kept),) * 2)
    weights[own] = np.linalg.solve(products[np.ix_(own, own)], products[own, -1])
    inverse[np.ix_(own, own)] = np.linalg.inv(products[np.ix_(own, own)])
    freedom = moments.weight - len(own) - 1

    def statistics(change: Array, coefficients: Array) -> Table:
        from scipy.special import stdtr

        squared_error = _squared_error(moments, weights)
        if squared_error < 1e-6 * products[-1, -1]:  # too little is left of the cross products' digits
            squared_error = moments.errors_of(moments.means, weights)
        variance = squared_error / freedom if freedom > 1e-9 else math.nan
        through_means = change[:, 1:] - np.outer(change[:, 0], moments.means[:-1])
        shares = ((through_means @ inverse) * through_means).sum(axis=1) + change[:, 0] ** 2 / moments.weight
        errors = np.where(np.append(True, kept), np.sqrt(variance * np.maximum(shares, 0)), math.nan)
        with np.errstate(all="ignore"):
            t_values = coefficients / errors
        return {"std_error": errors, "t_value": t_values, "p_value": 2 * stdtr(freedom, -np.abs(t_values))}

    return _linear_model(moments, weights, lesson, statistics)


def ridge(moments: Moments, lesson: Lesson) -> Learnt:
    """Minimizes the squared errors plus `penalty` times the squares of the standardized coefficients."""
    penalized = moments.products[:-1, :-1] + lesson.setting("penalty", 1) * np.eye(moments.encoding.width)
    return _linear_model(moments, np.linalg.solve(penalized, moments.products[:-1, -1]), lesson)


def lasso(moments: Moments, lesson: Lesson) -> Learnt:
    """Minimizes half the mean squared error plus `penalty` times the sizes of the standardized coefficients."""
    from dbmine.kernels.learning.lasso import descend

    products, weights = moments.products / moments.weight, np.zeros(moments.encoding.width)
    given = lesson.settings.get("penalty")
    trials: list[tuple[float, float, Array]] = []
    path = np.abs(products[:-1, -1]).max(initial=0) * _PATH
    for penalty in [*path[path > given], given] if given else path:
        descend(products, float(penalty), weights, lesson.job.stop)
        error = max(_squared_error(moments, weights), 1e-12 * moments.products[-1, -1], 1e-300)
        terms = np.count_nonzero(weights)
        bic = moments.weight * math.log(error) + terms * math.log(moments.weight)
        trials.append((bic if terms < moments.weight / 2 or not trials else math.inf, penalty, weights.copy()))
    _, penalty, weights = trials[-1] if given else min(trials, key=lambda trial: trial[0])
    if not given:
        lesson.notices.append(f"With no penalty given, it is {penalty:.4g}, which has the best BIC.")
    return _linear_model(moments, weights, lesson, penalty=penalty)


def _squared_error(moments: Moments, weights: Array) -> float:
    residual = np.append(-weights, 1)
    return max(float(residual @ moments.products @ residual), 0.0)


def _linear_model(
    moments: Moments,
    weights: Array,
    lesson: Lesson,
    statistics: Callable[[Array, Array], Table] = lambda change, coefficients: {},
    **figures: Any,
) -> Learnt:
    encoding, bias = moments.encoding, moments.means[-1] - weights @ moments.means[:-1]

    def table() -> Table:
        change = in_own_units(encoding, lesson.attributes)
        coefficients = change @ np.append(bias, weights)
        terms = term_names(encoding, lesson.attributes)
        return {"term": terms, "coefficient": coefficients, **statistics(change, coefficients)}

    form = Layers(encoding, np.array([encoding.width, 1]), weights, np.array([bias]), IDENTITY)
    return Learnt(form, table, {"terms": int(np.count_nonzero(weights)), **figures})
