"""Least squares, ridge and lasso, all from one pass over the rows that gives their cross products."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.design import BLOCK_CELLS, Inverse
from dbmine.learners.encoding import design_of, encoding_of, exclusive_terms, in_own_units, term_names, unit_change
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.models.forms.form import IDENTITY
from dbmine.models.forms.vectors import Encoding, Layers

_COLLINEAR = 1e-11  # the share of a term's variance that earlier terms must leave unexplained
_PATH = np.geomspace(1, 1e-4, 50)  # the lasso's penalties, as shares of the least that keeps no term


class Moments(NamedTuple):
    """Weights are of 1 and the terms, and give the target less `centre`."""

    encoding: Encoding
    centre: float
    products: Array  # of 1, the terms, and the target less `centre`
    errors_of: Callable[[Array], float]  # `squared_errors` of all the rows, given the weights


def cross_products(encoding: Encoding, centre: float, cases: Cases, job: Job) -> Array:
    """Blocks are added in their order, so the threads do not matter. Each has enough rows to be worth its matrix."""
    numbers, cells = len(encoding.factors) + 1, (encoding.width + 2) ** 2
    size, weights = max(2 * BLOCK_CELLS // (numbers + 4), cells // (numbers + 4), 2 * numbers), cases.all_weights

    def of_block(span: tuple[int, int]) -> Array:
        rows = slice(*span)
        design = design_of(encoding, [column[rows] for column in cases.columns])
        return design.products(weights[rows], cases.target[rows] - centre)

    blocks = spans(len(cases), len(cases) // size + 1)
    total, at_once = np.zeros((encoding.width + 2,) * 2), max(2**21 // cells, job.threads)
    for first in range(0, len(blocks), at_once):
        for block in job.map(of_block, blocks[first : first + at_once]):
            total += block
    return total


def squared_errors(encoding: Encoding, centre: float, cases: Cases, weights: Array) -> float:
    errors = cases.target - centre - design_of(encoding, cases.columns).margins(weights)
    return float(errors**2 @ cases.all_weights)


def _moments(cases: Cases, lesson: Lesson) -> Moments:
    encoding, centre = encoding_of(cases, lesson, lesson.setting("degree", 1), has_reference=True), cases.prior[0]
    products = cross_products(encoding, centre, cases, lesson.job)
    return Moments(encoding, centre, products, partial(squared_errors, encoding, centre, cases))


def fit_linear(cases: Cases, lesson: Lesson) -> Learnt:
    return least_squares(_moments(cases, lesson), lesson)


def fit_ridge(cases: Cases, lesson: Lesson) -> Learnt:
    return ridge(_moments(cases, lesson), lesson)


def fit_lasso(cases: Cases, lesson: Lesson) -> Learnt:
    return lasso(_moments(cases, lesson), lesson)


def independent_terms(products: Array, encoding: Encoding, lesson: Lesson) -> Array:
    """Of 1 and the terms, those that the ones before them do not determine: a Cholesky factorization that skips others.

    It is spared where the inverse shows that not even all the other terms come near to determining one.
    """
    variances, kept = products.diagonal() - products[0] ** 2 / products[0, 0], np.ones(len(products), bool)
    least = np.maximum(_COLLINEAR * variances, 1e-14 * products.diagonal())
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        unexplained = 1 / Inverse(products, exclusive_terms(encoding), np.zeros(len(kept))).diagonal()
        if (unexplained > 1000 * least).all():
            return kept
    lower = np.zeros(products.shape)
    for term in range(len(products)):
        rest = products[term:, term] - lower[term:, :term] @ lower[term, :term]
        kept[term] = rest[0] > least[term]
        lower[term:, term] = rest / math.sqrt(rest[0]) if kept[term] else 0
    if dropped := np.array(term_names(encoding, lesson.attributes))[~kept].tolist():
        shown = ", ".join(dropped[:10]) + f" and {len(dropped) - 10} more" * (len(dropped) > 10)
        lesson.notices.append(f"Collinear with earlier terms, and so given the coefficient 0: {shown}.")
    return kept


def _solved(moments: Moments, kept: Array, penalty: float) -> tuple[Array, Inverse]:
    """The weights, and the inverse for the terms that are kept. A second round regains digits that the first loses."""
    own = np.flatnonzero(kept)
    products = moments.products[:-1, :-1] if kept.all() else moments.products[np.ix_(own, own)]
    added, weights = penalty * (own > 0), np.zeros(len(kept))
    inverse = Inverse(products, exclusive_terms(moments.encoding)[kept], added)
    for _ in range(2):
        weights[own] += inverse.times(moments.products[-1, own] - products @ weights[own] - added * weights[own])
    return weights, inverse


def least_squares(moments: Moments, lesson: Lesson) -> Learnt:
    kept = independent_terms(moments.products[:-1, :-1], moments.encoding, lesson)
    weights, inverse = _solved(moments, kept, 0.0)
    freedom = moments.products[0, 0] - kept.sum()

    def statistics(coefficients: Array) -> Table:
        from scipy.special import stdtr

        squared_error, errors = _squared_error(moments, weights), np.full(len(kept), math.nan)
        if squared_error < 1e-6 * moments.products[-1, -1]:  # too little is left of the cross products' digits
            squared_error = moments.errors_of(weights)
        variance = squared_error / freedom if freedom > 1e-9 else math.nan
        shares = inverse.diagonal(unit_change(moments.encoding, lesson.attributes, kept))
        errors[kept] = np.sqrt(variance * np.maximum(shares, 0))
        with np.errstate(all="ignore"):
            t_values = coefficients / errors
        return {"std_error": errors, "t_value": t_values, "p_value": 2 * stdtr(freedom, -np.abs(t_values))}

    return _linear_model(moments, weights, lesson, statistics)


def ridge(moments: Moments, lesson: Lesson) -> Learnt:
    """Minimizes the squared errors plus `penalty` times the squares of the standardized coefficients."""
    every = np.ones(moments.encoding.width + 1, bool)
    return _linear_model(moments, _solved(moments, every, lesson.setting("penalty", 1))[0], lesson)


def lasso(moments: Moments, lesson: Lesson) -> Learnt:
    """Minimizes half the mean squared error plus `penalty` times the sizes of the standardized coefficients."""
    from dbmine.kernels.learning.lasso import descend

    cases, weights, given = moments.products[0, 0], np.zeros(moments.encoding.width), lesson.settings.get("penalty")
    means, covariances = moments.products[0, 1:] / cases, moments.products[1:, 1:] / cases
    covariances -= np.outer(means, means)
    trials: list[tuple[float, float, Array]] = []
    path = np.abs(covariances[-1, :-1]).max(initial=0) * _PATH
    for penalty in [*path[path > given], given] if given else path:
        error = descend(covariances, float(penalty), weights, lesson.job.stop)
        error, terms = max(error, 1e-12 * covariances[-1, -1], 1e-300), np.count_nonzero(weights)
        bic = cases * math.log(error) + terms * math.log(cases)
        trials.append((bic if terms < cases / 2 or not trials else math.inf, penalty, weights.copy()))
    _, penalty, weights = trials[-1] if given else min(trials, key=lambda trial: trial[0])
    if not given:
        lesson.notices.append(f"With no penalty given, it is {penalty:.4g}, which has the best BIC.")
    return _linear_model(moments, np.append(means[-1] - weights @ means[:-1], weights), lesson, penalty=penalty)


def _squared_error(moments: Moments, weights: Array) -> float:
    residual = np.append(-weights, 1)
    return max(float(residual @ moments.products @ residual), 0.0)


def _linear_model(
    moments: Moments,
    weights: Array,
    lesson: Lesson,
    statistics: Callable[[Array], Table] = lambda coefficients: {},
    **figures: Any,
) -> Learnt:
    encoding, weights = moments.encoding, np.append(weights[0] + moments.centre, weights[1:])

    def table() -> Table:
        coefficients = in_own_units(encoding, lesson.attributes, weights[None])[0]
        return {
            "term": term_names(encoding, lesson.attributes),
            "coefficient": coefficients,
            **statistics(coefficients),
        }

    form = Layers(encoding, np.array([encoding.width, 1]), weights[1:], weights[:1], IDENTITY)
    return Learnt(form, table, {"terms": int(np.count_nonzero(weights[1:])), **figures})
