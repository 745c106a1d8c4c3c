"""What fills each attribute's gaps."""

from collections.abc import Sequence
from decimal import Decimal, localcontext
from itertools import pairwise
from typing import Any

import numpy as np

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.attributes.scales import scale_of
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, is_missing
from dbmine.learners.attributes import TEXT_KINDS, count_huge
from dbmine.learners.encoding import standard_of
from dbmine.learners.lesson import Lesson
from dbmine.learners.transforms.fits import Classes, Fit
from dbmine.models.attributes import Attribute
from dbmine.prepare.transforms import MODEL_CATEGORIES

_BLOCK = 4096  # rows whose terms are made at once
_PENALTY = 1e-6  # for each row


def fit_imputation(cases: Cases, method: str, classes: Classes, lesson: Lesson) -> list[Fit]:
    """As text: the value for all rows, and then that for each class."""
    if empty := [
        each.name for each, own in zip(lesson.attributes, cases.columns, strict=True) if is_missing(own).all()
    ]:
        lesson.notices.append(f"Left as they are, having no value to learn from: {', '.join(empty)}.")
    if method == "model":
        return _by_model(cases, lesson)
    parts: list[Array | slice] = [slice(None)]
    if classes.codes is not None:
        parts += arrow.group_rows(classes.codes + 1)[1:]
    return [
        Fit(texts=[_usual(column[rows], attribute, method) for rows in parts])
        for column, attribute in zip(cases.columns, lesson.attributes, strict=True)
    ]


def _usual(column: Array, attribute: Attribute, method: str) -> str | None:
    if attribute.kind in (*TEXT_KINDS, "flag") and attribute.categories:
        counts = np.bincount(column + 1, minlength=2)[1:]
        return attribute.categories[counts.argmax()] if counts.any() else None
    known = np.sort(column)  # which puts NaN last, and the code for missing first
    known = known[known.searchsorted(0) :] if attribute.categories else known[: known.searchsorted(np.nan)]
    if not len(known):
        return None
    if attribute.categories:
        return _exactly_usual(known, attribute, method)
    if method == "mode":
        return _castable(_mode(known), attribute)
    unit = 2.0**64 if max(-known[0], known[-1]) > 1e280 else 1  # so that no sum overflows
    averaged = known if method == "mean" else known[(len(known) - 1) // 2 : len(known) // 2 + 1]
    return _castable(float(np.mean(averaged / unit) * unit), attribute)


def _mode(known: Array) -> Any:
    values, counts = np.unique(known, return_counts=True)
    return values[counts.argmax()].item()


def _exactly_usual(ranks: Array, attribute: Attribute, method: str) -> str:
    """The ranks are ascending, and the categories are positions."""
    middle = [_mode(ranks)] * 2 if method == "mode" else ranks[[(len(ranks) - 1) // 2, len(ranks) // 2]]
    low, high = (attribute.categories[rank] for rank in middle)
    with localcontext(prec=len(low) + len(high) + 40):
        usual = (Decimal(low) + Decimal(high)) / 2
    return f"{usual:f}" if attribute.kind == "number" else _castable(round(usual), attribute)


def _castable(position: float, attribute: Attribute) -> str:
    """To the microsecond, as a mode must be one of the values."""
    if attribute.kind in ("number", "duration"):
        return attribute.castable(position)
    return scale_of(attribute.kind).text(round(position))


def _by_model(cases: Cases, lesson: Lesson) -> list[Fit]:
    """Each attribute is regressed on the others' terms: a number standardized, with 0 if missing, or else indicators.

    A number has its centre and scale, and a category its indicators' texts. The matrix has a row of weights for the
    number or for each indicator, on 1 and then all terms; those of its own terms are 0.
    """
    fits, columns = zip(*map(_encoded, cases.columns, lesson.attributes), strict=True)
    ends = np.cumsum([1, *(len(each.texts) or 1 for each in fits)])
    lesson.job.need(32 * int(ends[-1]) * (int(ends[-1]) + _BLOCK), "Use fewer columns")
    products = _products(columns, ends, np.arange(len(cases)), lesson.job)

    def weights_of(at: int) -> Array | tuple[()]:
        known = products - _products(columns, ends, np.flatnonzero(is_missing(cases.columns[at])), lesson.job)
        if not known[0, 0]:
            return ()
        own = np.arange(ends[at], ends[at + 1])
        others, weights = np.setdiff1d(np.arange(ends[-1]), own), np.zeros((len(own), ends[-1]))
        penalized = known[np.ix_(others, others)] + np.diag(np.where(others > 0, _PENALTY * known[0, 0], 0))
        weights[:, others] = np.linalg.solve(penalized, known[np.ix_(others, own)]).T
        return weights

    return [each._replace(matrix=weights_of(at)) for at, each in enumerate(fits)]


def _encoded(column: Array, attribute: Attribute) -> tuple[Fit, Array]:
    """A number's term, or the place of a category's indicator, with -1 for none."""
    if not attribute.categories:
        if count_huge(column):
            raise DataError(f"{attribute.name} has values over 1e150, which a model cannot take. Write USING median.")
        centre, scale = standard_of(column, None)[0] or (np.fmax.reduce(column), 1)
        return Fit((centre, scale)), np.where(np.isnan(column), 0, (column - centre) / scale)
    counts = np.bincount(column + 1, minlength=len(attribute.categories) + 1)[1:]
    codes, places = np.argsort(-counts, kind="stable")[:MODEL_CATEGORIES], np.full(len(counts) + 1, -1, np.int8)
    places[codes] = np.arange(len(codes))
    return Fit(texts=[attribute.categories[code] for code in codes]), places[column]


def _products(columns: Sequence[Array], ends: Array, rows: Array, job: Job) -> Array:
    """Of each two terms, added up over these rows."""
    products = np.zeros((ends[-1], ends[-1]))
    for first in range(0, len(rows), _BLOCK):
        job.check()
        own = rows[first : first + _BLOCK]
        terms = np.ones((ends[-1], len(own)))
        for column, (begin, end) in zip(columns, pairwise(ends), strict=True):
            is_number = column.dtype.kind == "f"
            terms[begin:end] = (
                column[own] if is_number else column[own] == np.arange(end - begin, dtype=np.int8)[:, None]
            )
        products += terms @ terms.T
    return products
