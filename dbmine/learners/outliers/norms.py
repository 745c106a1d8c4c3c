"""What the methods share: what is usual over all rows, the space that they measure in, and what they give back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, is_missing
from dbmine.learners.dimensions import RARITIES, Layout
from dbmine.learners.lesson import Lesson
from dbmine.learners.space import layout_of, space_of
from dbmine.models.forms.outliers import Norms, Screen
from dbmine.models.forms.space import Space

SAMPLE = 20_000  # rows that say what is usual
_QUARTILE = NormalDist().inv_cdf(0.75)


class Screened(NamedTuple):
    """The scores and the usual values are those that the form's SQL would give."""

    form: Screen  # its cutoff is negative if the scores are to decide, and then at least that far from 0
    scores: Array  # of the training rows
    usuals: Callable[[Sequence[Array]], Array]  # [row, attribute] for the columns of some of those, or one row for all


def norms_of(cases: Cases, lesson: Lesson) -> Norms:
    rows = cases.sample(SAMPLE)
    columns = [column[rows] for column in cases.columns]
    spreads = [robust(column[~is_missing(column)])[1] for column in columns]
    return Norms(usuals_of(columns), np.array(spreads), space_of(cases, Layout(categories=RARITIES), lesson))


def odd_space(cases: Cases, lesson: Lesson) -> Space:
    """Skew stays, as the far end of a tail is what is looked for."""
    layout = layout_of(lesson, "trimmed")
    return space_of(
        cases, replace(layout, marks_rare=layout.distance == "euclidean" and layout.scaling == "trimmed"), lesson
    )


def usuals_of(columns: Sequence[Array]) -> Array:
    """Medians, and the commonest codes."""
    return np.array(
        [
            _median(each[~np.isnan(each)]) if each.dtype.kind == "f" else np.bincount(each + 1).argmax() - 1.0
            for each in columns
        ]
    )


def _median(values: Array) -> float:
    """Of no values, 0. NumPy's own takes ten times as long on a small cluster."""
    ordered, size = np.sort(values), len(values)
    return float(ordered[(size - 1) // 2] + ordered[size // 2]) / 2 if size else 0.0


def robust(values: Array) -> tuple[float, float]:
    """The median, and the deviation that a normal with this median absolute deviation would have.

    Where most values are the same that is 0, and the standard deviation stands in.
    """
    if not len(values):
        return 0.0, 1.0
    middle = _median(values)
    gaps = np.abs(values - middle)
    return middle, float(_median(gaps) / _QUARTILE or values.std() * bool(gaps.any()) or 1e-9 * max(abs(middle), 1))


def unit_of(space: Space, points: Array, lesson: Lesson) -> float:
    """About one deviation, as a distance."""
    is_standard = lesson.settings["scaling"] in ("auto", "zscore") and not lesson.settings.get("distance")
    return 1.0 if is_standard else float(np.sqrt(points.var(axis=1).mean())) * space.factor * (space.power > 0) / 2
