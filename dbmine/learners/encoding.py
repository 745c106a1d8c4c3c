"""Fitting an Encoding to the training rows, and rows as a Design by it."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.design import Design
from dbmine.learners.lesson import Lesson
from dbmine.models.attributes import Attribute
from dbmine.models.forms.vectors import Encoding

MAX_TERMS = 5000

Fit = tuple[tuple[float, float] | None, list[int]]  # an attribute's mean and deviation, and the codes of its indicators


def encoding_of(cases: Cases, lesson: Lesson, degree: int = 1, has_reference: bool = False) -> Encoding:
    """With `has_reference`, each attribute's commonest category has no indicator. What never varies has nothing."""

    def fit(attribute: int) -> Fit:
        column = cases.columns[attribute]
        if not cases.levels[attribute]:
            return standard_of(column, cases.counts)
        return indicators_of(np.bincount(column + 1, cases.counts), has_reference)

    return encoding_from(lesson.job.map(fit, range(len(cases.columns)), is_small=len(cases) < 50_000), lesson, degree)


def indicators_of(counts: Array, has_reference: bool) -> Fit:
    """From the cases that have no category, and then those of each."""
    if np.count_nonzero(counts) < 2:
        return None, []
    counts[1 + counts[1:].argmax()] *= not has_reference
    codes: list[int] = (np.flatnonzero(counts) - 1).tolist()
    return None, sorted(codes, key=lambda code: code < 0)


def encoding_from(fitted: Sequence[Fit], lesson: Lesson, degree: int) -> Encoding:
    standards = {attribute: standard for attribute, (standard, _) in enumerate(fitted) if standard}
    indicators = [(attribute, code) for attribute, (_, codes) in enumerate(fitted) for code in codes]
    if (terms := math.comb(len(standards) + degree, degree) - 1 + len(indicators)) > MAX_TERMS:
        ways_out = "Leave out attributes with many categories" + ", or set a lower degree" * (degree > 1)
        raise lesson.job.past_limit(f"The model would have {terms:,} terms, and {MAX_TERMS:,} is the limit", ways_out)
    factors = [
        (*own, *[-1] * (degree - size))
        for size in range(1, degree + 1)
        for own in combinations_with_replacement(range(len(standards)), size)
    ]
    centres, scales = np.array(list(standards.values())).reshape(-1, 2).T
    shaped = np.array(factors, int).reshape(-1, degree), np.array(indicators, int).reshape(-1, 2)
    return Encoding(np.array(list(standards), int), centres, scales, *shaped)


def standard_of(column: Array, counts: Array | None) -> Fit:
    """A number's mean and deviation, if it varies; and its indicator, if it is sometimes missing."""
    least, indicators = column.min(), []
    if math.isnan(least):
        is_known = ~np.isnan(column)
        if not is_known.any():
            return None, []
        column, counts, indicators = column[is_known], None if counts is None else counts[is_known], [-1]
        least = column.min()
    if (reach := column.max() / 2 - least / 2) == 0:
        return None, indicators
    centre, squares = np.average(column, weights=counts), 0.0
    for begin in range(0, len(column), 2**15):
        part = (column[begin : begin + 2**15] - centre) / reach
        squares += np.einsum("i,i", part, part if counts is None else part * counts[begin : begin + 2**15])
    return (centre, reach * math.sqrt(squares / (len(column) if counts is None else counts.sum()))), indicators


def design_of(encoding: Encoding, columns: Sequence[Array]) -> Design:
    numbers = np.empty((1 + len(encoding.factors), len(columns[0])))
    numbers[0], products = 1, numbers[1:]
    for term, (attribute, centre, scale) in enumerate(
        zip(encoding.numbers, encoding.centres, encoding.scales, strict=True)
    ):
        own = np.subtract(columns[attribute], centre, out=products[term])
        own *= 1 / scale
        if math.isnan(own.sum()):
            own[np.flatnonzero(np.isnan(own))] = 0
    for term in range(len(encoding.numbers), len(products)):
        products[term] = products[encoding.factors[term][encoding.factors[term] >= 0]].prod(axis=0)
    flagged = sorted(set(encoding.indicators[:, 0].tolist()))
    flags = [_flags(encoding, attribute, columns[attribute]) for attribute in flagged]
    return Design(numbers, np.array(flags, np.uint16).reshape(len(flags), len(columns[0])), exclusive_terms(encoding))


def _flags(encoding: Encoding, attribute: int, column: Array) -> Array:
    codes = -np.isnan(column).view(np.int8) if column.dtype.kind == "f" else column
    own = np.flatnonzero(encoding.indicators[:, 0] == attribute)
    of_code = np.full(max(codes.max(initial=0), encoding.indicators[own, 1].max()) + 2, encoding.width + 1, np.uint16)
    of_code[encoding.indicators[own, 1]] = 1 + len(encoding.factors) + own
    return of_code.take(codes)


def exclusive_terms(encoding: Encoding) -> Array:
    """As a Design has them."""
    attributes = encoding.indicators[:, 0]
    widest = np.bincount(attributes, minlength=1).argmax()
    return np.append(np.zeros(1 + len(encoding.factors), bool), attributes == widest)


def term_names(encoding: Encoding, attributes: Sequence[Attribute]) -> list[str]:
    """As SQL, after the intercept."""
    names = ["(intercept)"]
    for factors in encoding.factors:
        powers = Counter(attributes[encoding.numbers[factor]].subject for factor in factors if factor >= 0)
        names.append(" * ".join(subject + f"^{power}" * (power > 1) for subject, power in powers.items()))
    for attribute, code in encoding.indicators:
        own = attributes[attribute]
        names.append(f"{own.subject} IS NULL" if code < 0 else f"{own.subject} = {own.category(code)}")
    return names


def in_own_units(encoding: Encoding, attributes: Sequence[Attribute], weights: Array) -> Array:
    """From weights [output, term] of the standardized terms to those of the terms as they are named."""
    change = _change(encoding, attributes)
    return np.hstack([weights[:, : len(change)] @ change.T, weights[:, len(change) :]])


def unit_change(encoding: Encoding, attributes: Sequence[Attribute], kept: Array) -> Array:
    """The matrix that does so for the intercept and the numbers among the terms that are kept."""
    own = kept[: len(encoding.factors) + 1]
    return np.asarray(_change(encoding, attributes)[np.ix_(own, own)])


def _change(encoding: Encoding, attributes: Sequence[Attribute]) -> Array:
    place = {(): 0} | {tuple(own[own >= 0].tolist()): term for term, own in enumerate(encoding.factors, 1)}
    change = np.eye(len(place))
    for factors, term in place.items():
        expansion: dict[tuple[int, ...], float] = {(): 1.0}
        for factor in factors:
            unit, longer = attributes[encoding.numbers[factor]].unit, Counter[tuple[int, ...]]()
            for kept, amount in expansion.items():
                longer[(*kept, factor)] += amount * unit / encoding.scales[factor]
                longer[kept] -= amount * encoding.centres[factor] / encoding.scales[factor]
            expansion = dict(longer)
        change[[place[kept] for kept in expansion], term] = list(expansion.values())
    return change
