"""The tree of `learners.tree` from rows in parts (after PLANET, Panda et al. 2009).

Each pass splits the large nodes, from histograms that add up exactly. Once no node has more rows than a part, the rows
are shuffled by node, and the rest of each node is grown and pruned where its rows have come.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.parts import Parts
from dbmine.kernels.trees.binning import Bins
from dbmine.kernels.trees.criteria import Limits, weight_of
from dbmine.kernels.trees.descent import split_once
from dbmine.kernels.trees.growth import grafted, grown_below
from dbmine.kernels.trees.nodes import Rows, Tree, may_split, new_tree, open_node
from dbmine.kernels.trees.splits import ATTRIBUTE
from dbmine.learners.lesson import Learnt, Lesson
from dbmine.learners.parts import binned
from dbmine.learners.parts.labelled import CaseParts
from dbmine.learners.prediction.growing import Reach, Targets, targets_of
from dbmine.learners.prediction.tree import cut_back, leaf_facts, learnt_tree, max_bins_of, tree_limits

FEW_ROWS = 2**16  # which may always be brought together
HISTOGRAM_BYTES = 2**24  # of a pass, for each thread


class _Rules(NamedTuple):
    """How the tree grows anywhere. Nothing here has rows."""

    reach: Reach
    targets: Targets
    limits: Limits
    bins: Bins
    cases: float

    def cut_back(self, tree: Tree, facts: Array) -> tuple[Tree, Array]:
        return cut_back(tree, facts, self.targets, self.limits, self.cases)


def fit_tree(cases: CaseParts, lesson: Lesson) -> Learnt:
    job, reach = lesson.job, _reach_of(cases)
    prepare = partial(binned.binned, cases.edges(max_bins_of(cases, lesson), job), reach)
    parts, blank = cases.parts.kept(prepare, job), prepare(_no_cases(cases), job)
    targets = targets_of(blank.answers.target, cases.classes, None, reach)
    rules = _Rules(reach, targets, tree_limits(cases, targets, lesson), blank.bins, cases.total)
    top = _Top(parts, blank.rows, rules, len(cases), max(cases.census.most_rows, FEW_ROWS), job)
    leaves = top.grow()
    nodes, below = top.finish()
    leaves.facts[nodes] = np.reshape([facts[0] for _, facts in below], (len(nodes), leaves.facts.shape[1]))
    tree = grafted(top.tree, [[node] for node in nodes], [subtree for subtree, _ in below], blank.bins.is_category)
    facts = np.concatenate([leaves.facts, *(facts[1:] for _, facts in below)])
    return learnt_tree(*rules.cut_back(tree, facts), targets, leaves.bins, lesson)


class _Top:
    """The nodes that are split from histograms. `room` is how many rows may be brought together."""

    def __init__(self, parts: Parts[binned.Binned], blank: Rows, rules: _Rules, rows: int, room: int, job: Job) -> None:
        self.parts, self.blank, self.rules, self.room, self.job = parts, blank, rules, room, job
        self.tree = new_tree(1, rules.limits.width, 0)
        open_node(self.tree, 0, 0, 0, 0)
        self.open = {0: rows}  # the rows of each node that may yet be split
        self.widest = max(HISTOGRAM_BYTES // (8 * int(blank.offsets[-1]) * rules.limits.width), 1)

    def grow(self) -> binned.Leaves:
        """Until the leaves' rows are counted, they are judged from their weights, which can be far off."""
        while True:
            largest = self.by_size()
            self.split([node for node in largest[: self.widest] if node == 0 or 2 * self.open[node] > self.room])
            if self.all_fit():
                scores = self.rules.targets.scores(self.tree.sums)
                work = partial(binned.in_leaves, self.tree, scores, self.rules.limits)
                leaves = self.parts.total(work, binned.Leaves.merged, self.job)
                self.open = {node: int(leaves.sizes[node]) for node in self.open}
                if self.all_fit():
                    return leaves

    def by_size(self) -> list[int]:
        return sorted(self.open, key=self.open.__getitem__, reverse=True)

    def all_fit(self) -> bool:
        return max(self.open.values(), default=0) <= self.room

    def split(self, nodes: list[int]) -> None:
        limits, first, subtrees = self.rules.limits, len(self.tree.nodes), []
        counts = self.parts.total(partial(binned.counted, self.tree, np.array(nodes), limits), binned.added, self.job)
        for node, histogram, size, squares in zip(nodes, *counts, strict=True):
            subtrees.append(subtree := split_once(self.tree.nodes[node], histogram, size, squares, self.blank, limits))
            self.tree.sums[node] = subtree.sums[0]
            del self.open[node]
            weights = [weight_of(sums, 0, limits.width) for sums in subtree.sums]
            for child in range(1, len(weights)):
                if may_split(subtree, child, limits):
                    self.open[first + child - 1] = round(size * (weights[child] / weights[0]))
            first += len(weights) - 1
        self.tree = grafted(self.tree, [[node] for node in nodes], subtrees, self.blank.is_category)

    def finish(self) -> tuple[list[int], list[tuple[Tree, Array]]]:
        """The open nodes, and the subtree of each with the facts of its leaves."""
        if not (batches := list(self.batches())):
            return [], []
        work = partial(binned.pieces_of, self.tree, batches, self.rules.limits)
        grown = self.parts.shuffled(work, len(batches), self.job).map(partial(_finished, self.rules), self.job)
        return list(chain(*batches)), list(chain(*grown))

    def batches(self) -> Iterator[list[int]]:
        """The open nodes, the largest first, each in the first batch that has room for it."""
        waiting = self.by_size()
        while waiting:
            batch, later, room = list[int](), list[int](), self.room
            for node in waiting:
                fits = self.open[node] <= room
                (batch if fits else later).append(node)
                room -= self.open[node] * fits
            yield batch
            waiting = later


def _finished(rules: _Rules, parts: list[list[binned.Piece]], job: Job) -> list[tuple[Tree, Array]]:
    """What is pruned here would be pruned in the whole tree."""
    nodes = list(zip(*parts, strict=True))
    is_threaded = len(nodes) < 2 * job.threads

    def finish(pieces: Sequence[binned.Piece]) -> tuple[Tree, Array]:
        cases = Cases.joined(*(piece.cases for piece in pieces))
        rows = binned.rows_of(cases.columns[0], rules.bins, cases, rules.reach)
        tree, leaves = grown_below(pieces[0].node, rows, rules.limits, is_threaded, job)
        tree, facts = rules.cut_back(tree, leaf_facts(leaves, cases, rules.targets.scores(tree.sums)))
        return tree, facts * (tree.nodes[:, ATTRIBUTE, None] < 0)

    return job.map(finish, nodes, is_small=is_threaded)


def _reach_of(cases: CaseParts) -> Reach:
    census, emphasis = cases.census, np.ones(1) if cases.emphasis is None else cases.emphasis
    is_whole = census.is_whole and bool((emphasis == np.rint(emphasis)).all())
    return Reach(float((census.totals * emphasis).sum()), is_whole, float(census.lows[-1]), float(census.highs[-1]))


def _no_cases(cases: CaseParts) -> Cases:
    *columns, target = (np.empty(0, np.int32 if levels else float) for levels in (*cases.levels, cases.classes))
    return Cases(columns, cases.levels, target, cases.classes)
