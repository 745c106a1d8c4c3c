"""Naive Bayes over categories and intervals, with Laplace's smoothing."""

import numpy as np

from dbmine.kernels.learning.cases import Cases, Outline, shares_of
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.learners.prediction.intervals import Itemized, itemized
from dbmine.models.forms.intervals import Bayes

MAX_BINS = 63  # that intervals are made of
_NEVER = 1e-300  # the likelihood of what never happened, with no smoothing


def fit_bayes(cases: Cases, lesson: Lesson) -> Learnt:
    return learnt_bayes(itemized(cases, lesson, MAX_BINS), cases, lesson)


def learnt_bayes(found: Itemized, cases: Outline, lesson: Lesson) -> Learnt:
    items, counts = found.items, found.counts
    is_seen = counts.any(axis=1, keepdims=True)
    smoothed = (counts + lesson.setting("smoothing", 1)) * is_seen
    totals = np.add.reduceat(smoothed, items.starts[:-1])[items.attributes]
    likelihoods = np.divide(smoothed, totals, out=np.zeros_like(smoothed), where=totals > 0)
    prior = shares_of(cases)
    form = Bayes(items, np.log(prior), np.log(np.maximum(likelihoods, _NEVER)) * is_seen)

    def table() -> Table:
        """The priors come first."""
        seen, classes = np.flatnonzero(is_seen).tolist(), cases.classes
        about = [lesson.attributes[items.attributes[item]] for item in seen]
        conditions = [items.condition(item).sql(attribute) for item, attribute in zip(seen, about, strict=True)]
        return {
            "attribute": [each for each in [None, *(each.name for each in about)] for _ in range(classes)],
            "condition": [each for each in ["true", *conditions] for _ in range(classes)],
            "class": np.tile(np.arange(classes), 1 + len(seen)),
            "probability": np.append(prior, likelihoods[seen]),
            "count": np.append(cases.prior * cases.total, counts[seen]),
        }

    return Learnt(form, table)
