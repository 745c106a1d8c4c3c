"""Numbers cut where the classes change, as by Fayyad and Irani (1993): a pruned tree on one attribute."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.trees.binning import Bins, binned, class_counts
from dbmine.learners.lesson import Lesson
from dbmine.learners.prediction.tree import COARSE_BINS, fit_tree
from dbmine.models.forms.intervals import Items
from dbmine.models.forms.trees import Tree


class Itemized(NamedTuple):
    items: Items
    counts: Array  # [item, class]: cases
    codes: Array  # [attribute, row]: bins
    of_bin: list[Array]  # for each attribute: each bin's item, or -1 for missing values


def itemized(cases: Cases, lesson: Lesson, max_bins: int = COARSE_BINS) -> Itemized:
    bins = binned(cases, lesson.setting("max_bins", max_bins), lesson.job)
    return items_of(bins, class_counts(bins, cases, lesson.job), cases.levels, lesson)


def items_of(bins: Bins, by_bin: Array, all_levels: Sequence[int], lesson: Lesson) -> Itemized:
    """`by_bin` has the cases of each class in each bin."""
    starts, lows, of_bin = [0], [], []
    for attribute, levels in enumerate(all_levels):
        own = slice(bins.offsets[attribute] + 1, bins.offsets[attribute + 1])
        if levels:
            lows.append(np.full(levels, np.nan))
            items = np.arange(levels)
        else:
            alone = replace(
                lesson,
                settings={"min_leaf": 1, "criterion": "gain"},
                attributes=lesson.attributes[attribute : attribute + 1],
            )
            lows.append(_lows(by_bin[own], bins.lows[own], bins.highs[own], alone))
            items = lows[-1].searchsorted(bins.lows[own], "right") - 1
        of_bin.append(np.append(-1, items + starts[-1]))
        starts.append(starts[-1] + len(lows[-1]))
    counts = np.zeros((starts[-1] + 1, by_bin.shape[1]))
    np.add.at(counts, np.concatenate(of_bin), by_bin)
    return Itemized(Items(np.array(starts), np.concatenate(lows)), counts[:-1], bins.codes, of_bin)


def _lows(counts: Array, lows: Array, highs: Array, lesson: Lesson) -> Array:
    """Where the intervals begin, from the cases of each class in each bin."""
    bins, classes = np.nonzero(counts)
    if not len(bins):
        return np.array([-np.inf])
    tallies = Cases([bins.astype(float)], [0], classes.astype(np.int32), counts.shape[1], counts[bins, classes])
    tree = fit_tree(tallies, replace(lesson, attributes=[replace(lesson.attributes[0], kind="number")])).form
    assert isinstance(tree, Tree)
    firsts = bins.searchsorted(np.sort(tree.nodes.threshold[tree.nodes.attribute >= 0]))
    gaps = zip(highs[bins[firsts - 1]].tolist(), lows[bins[firsts]].tolist(), strict=True)
    return np.array([-np.inf, *(lesson.attributes[0].between(*gap) for gap in gaps)])
