"""A part of the cases as the grower takes it, and what a tree that grows elsewhere asks of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.parts import Answer
from dbmine.kernels.trees.binning import Bins, binned_at, by_row, spanning, without_rows
from dbmine.kernels.trees.criteria import Limits
from dbmine.kernels.trees.descent import count_nodes, descended
from dbmine.kernels.trees.levels import note_leaves
from dbmine.kernels.trees.nodes import Rows, Tree
from dbmine.kernels.trees.splits import ATTRIBUTE
from dbmine.learners.prediction.growing import Reach, targets_of
from dbmine.learners.prediction.tree import leaf_facts

Counts = tuple[Array, ...]  # each node's histogram, rows and squares


class Binned(NamedTuple):
    bins: Bins
    rows: Rows
    answers: Cases  # with no columns

    def descended(
        self, tree: Tree, nodes: Array, limits: Limits, work: Callable[[Array, Array], Answer], job: Job
    ) -> list[Answer]:
        return descended(self.rows, self.bins.codes, tree, nodes, limits, work, job)


class Leaves(NamedTuple):
    sizes: Array  # [node]: rows
    facts: Array
    bins: Bins

    def merged(self, other: "Leaves") -> "Leaves":
        return Leaves(self.sizes + other.sizes, self.facts + other.facts, spanning(self.bins, other.bins))


class Piece(NamedTuple):
    """A part's rows of a node."""

    node: Array  # its fields
    cases: Cases  # whose one column has a row of codes for each case


def binned(edges: Sequence[Array], reach: Reach, cases: Cases, job: Job) -> Binned:
    bins = binned_at(edges, cases, job)
    answers = replace(cases, columns=[])
    return Binned(bins, rows_of(by_row(bins.codes, job), bins, cases, reach), answers)


def rows_of(codes: Array, bins: Bins, cases: Cases, reach: Reach) -> Rows:
    targets = targets_of(cases.target, cases.classes, cases.weights, reach)
    return Rows(codes, targets.pairs, targets.channels, bins.offsets, bins.is_category)


def counted(tree: Tree, nodes: Array, limits: Limits, part: Binned, job: Job) -> Counts:
    return reduce(added, part.descended(tree, nodes, limits, partial(count_nodes, part.rows, limits), job))


def added(first: Counts, second: Counts) -> Counts:
    return tuple(map(np.add, first, second))


def in_leaves(tree: Tree, scores: Array, limits: Limits, part: Binned, job: Job) -> Leaves:
    nodes, places = np.flatnonzero(tree.nodes[:, ATTRIBUTE] < 0), np.empty(len(part.answers), np.int32)
    every = np.arange(len(nodes))
    part.descended(tree, nodes, limits, lambda index, ranges: note_leaves(index, ranges, every, places), job)
    leaves = nodes[places]
    sizes = np.bincount(leaves, minlength=len(tree.nodes))
    return Leaves(sizes, leaf_facts(leaves, part.answers, scores), without_rows(part.bins))


def pieces_of(tree: Tree, batches: list[list[int]], limits: Limits, part: Binned, job: Job) -> list[list[Piece]]:
    """For each node of each batch."""
    nodes = np.concatenate(batches)
    shards = part.descended(tree, nodes, limits, lambda index, ranges: [index[slice(*own)] for own in ranges], job)
    rows = dict(zip(nodes.tolist(), map(np.concatenate, zip(*shards, strict=True)), strict=True))

    def piece(node: int) -> Piece:
        codes = part.rows.codes.take(rows[node], axis=0)
        return Piece(tree.nodes[node], replace(part.answers.take(rows[node]), columns=[codes]))

    return [list(map(piece, batch)) for batch in batches]
