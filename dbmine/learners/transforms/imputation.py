"""What fills each attribute's gaps."""

from decimal import Decimal, localcontext
from typing import Any

import numpy as np

from dbmine.kernels import arrow
from dbmine.kernels.attributes.scales import scale_of
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, is_missing
from dbmine.learners.encoding import standard_of
from dbmine.learners.lesson import Lesson
from dbmine.learners.transforms.fits import Classes, Fit
from dbmine.models.attributes import Attribute

_CATEGORIES = 30  # of an attribute, that a model knows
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
    known = np.sort(column[~is_missing(column)])
    if not len(known):
        return None
    if attribute.categories and attribute.kind in ("number", "moment", "instant"):
        return _exactly_usual(known, attribute, method)
    if attribute.categories or method == "mode":
        usual = _mode(known)
        return attribute.categories[usual] if attribute.categories else _castable(usual, attribute)
    unit = 2.0**64 if max(-known[0], known[-1]) > 1e280 else 1  # so that no sum overflows
    return _castable(float((np.mean if method == "mean" else np.median)(known / unit) * unit), attribute)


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
    lesson.job.need(8 * len(cases) * sum(min(levels, _CATEGORIES) or 1 for levels in cases.levels), "Use fewer columns")
    fits, blocks = [], [np.ones((1, len(cases)))]
    for column, attribute in zip(cases.columns, lesson.attributes, strict=True):
        if attribute.categories:
            codes = np.argsort(-np.bincount(column + 1, minlength=len(attribute.categories) + 1)[1:], kind="stable")[
                :_CATEGORIES
            ]
            fits.append(Fit(texts=[attribute.categories[code] for code in codes]))
            blocks.append((column == codes[:, None]) * 1.0)
        else:
            centre, scale = standard_of(column, None)[0] or (np.fmax.reduce(column), 1)
            fits.append(Fit((centre, scale)))
            blocks.append(np.nan_to_num((column - centre) / scale)[None])
    terms, ends = np.vstack(blocks), np.cumsum([len(block) for block in blocks])
    products = terms @ terms.T
    for at, column in enumerate(cases.columns):
        lesson.job.check()
        gaps, own = terms[:, is_missing(column)], np.arange(ends[at], ends[at + 1])
        known, others = products - gaps @ gaps.T, np.setdiff1d(np.arange(len(terms)), own)
        weights = np.zeros((len(own), len(terms)))
        penalties = np.where(others > 0, _PENALTY * known[0, 0], 0) if known[0, 0] else np.ones(len(others))
        penalized = known[np.ix_(others, others)] + np.diag(penalties)
        weights[:, others] = np.linalg.solve(penalized, known[np.ix_(others, own)]).T
        fits[at] = fits[at]._replace(matrix=weights if known[0, 0] else ())
    return fits
