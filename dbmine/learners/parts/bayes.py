"""Naive Bayes from rows in parts: the counts in each bin add up."""

from collections.abc import Sequence
from functools import partial

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.trees.binning import Bins, binned_at, class_counts, spanning, without_rows
from dbmine.learners.lesson import Learnt, Lesson
from dbmine.learners.parts.labelled import CaseParts
from dbmine.learners.prediction.bayes import MAX_BINS, learnt_bayes
from dbmine.learners.prediction.intervals import items_of


def fit_bayes(cases: CaseParts, lesson: Lesson) -> Learnt:
    edges = cases.edges(MAX_BINS, lesson.job)
    bins, counts = cases.parts.total(partial(_counted, edges), _added, lesson.job)
    return learnt_bayes(items_of(bins, counts, cases.levels, lesson), cases, lesson)


def _counted(edges: Sequence[Array], cases: Cases, job: Job) -> tuple[Bins, Array]:
    bins = binned_at(edges, cases, job)
    return without_rows(bins), class_counts(bins, cases, job)


def _added(first: tuple[Bins, Array], second: tuple[Bins, Array]) -> tuple[Bins, Array]:
    return spanning(first[0], second[0]), first[1] + second[1]
