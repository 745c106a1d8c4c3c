"""Decision trees, one or many."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dbmine.kernels.job import Array
from dbmine.models.attributes import Attribute, Choice, Condition, Stretch, anything
from dbmine.models.forms.form import Form, Scope, Stored, linked, number, row_of
from dbmine.quoting import let, listed, literal

# The top of a tree is fastest as a CASE. Lower down, too few of a chunk's rows get to each node, and a walk is faster.
_WHOLE_NODES, _WHOLE_DEPTH = 600, 50  # up to here, all of a tree is one CASE
_TOP_DEPTH = 6
_STEPS = 12  # of a walk that are written out, as a loop costs more for each


@dataclass(frozen=True)
class Nodes(Stored):
    """The nodes of one tree after another. A node's children come after it, and the right one follows the left."""

    roots: Array
    depth: int  # of the deepest
    attribute: Array  # -1 in a leaf
    left: Array
    threshold: Array  # lower numbers go left. NaN in a split on categories
    missing_left: Array
    member_ends: Array  # a node's categories in `members` go left; any other value goes right
    members: Array

    def categories(self, node: int) -> list[int]:
        own: list[int] = self.members[self.member_ends[node - 1] if node else 0 : self.member_ends[node]].tolist()
        return own

    @cached_property
    def leaf_numbers(self) -> Array:
        """From 1."""
        return np.asarray(np.cumsum(self.attribute < 0))

    @cached_property
    def pointers(self) -> Array:
        """[node]: a split's number, from 1, or a leaf's number negated."""
        return np.where(self.attribute >= 0, np.cumsum(self.attribute >= 0), -self.leaf_numbers)

    def case(self, node: int, depth: int, values: Sequence[str], result: Callable[[int], str]) -> str:
        """SQL for the result of the node that a row gets to, at most so much further down."""
        if self.attribute[node] < 0 or not depth:
            return result(node)
        value, threshold = values[self.attribute[node]], self.threshold[node]
        tested, other = (self.case(self.left[node] + side, depth - 1, values, result) for side in (0, 1))
        if np.isnan(threshold):
            test = f"{value} IN ({listed(map(str, self.categories(node)))})"
        elif self.missing_left[node]:
            test, tested, other = f"{value} >= {number(threshold)}", other, tested
        else:
            test = f"{value} < {number(threshold)}"
        return f"CASE WHEN {test} THEN {tested} ELSE {other} END"

    def walk(self, values: Sequence[str], scope: Scope, top: int = 0) -> str:
        """SQL for a list of the leaf that a row gets to in each tree. A lone tree's `top` levels can be a CASE.

        The row is a list. It has a number once for each way that its NULL goes, as minus or plus infinity. A split on
        categories has the place of their code negated.
        """
        is_split, pointers, depth = self.attribute >= 0, self.pointers, self.depth - top
        if not depth:
            return scope.array(-pointers)
        is_category = np.isnan(self.threshold[is_split])
        used, places = np.unique(
            3 * self.attribute[is_split] + np.where(is_category, 2, self.missing_left[is_split]), return_inverse=True
        )
        fillers = (number(np.inf), number(-np.inf), "-1")
        cells = [f"coalesce({values[each // 3]}, {fillers[each % 3]})" for each in used]
        cells += [self.case(0, top, values, lambda node: str(pointers[node]))] * bool(top)
        row, starts = (
            f"[{listed(cells)}]::DOUBLE[]",
            "[_row[-1]::INTEGER]" if top else scope.array(pointers[self.roots]),
        )
        place = f"{scope.array(np.where(is_category, -1 - places, 1 + places))}[_node]"
        # In a split on categories, the threshold's place has the number of its list of members.
        bound = f"{scope.array(np.where(is_category, np.cumsum(is_category), self.threshold[is_split]))}[_node]"
        goes_right = f"_row[{place}] >= {bound}"
        if is_category.any():
            members = scope.array(self.members, self.member_ends[is_split][is_category])
            is_member = f"list_contains({members}[{bound}::INTEGER], _row[-{place}]::INTEGER)"
            goes_right = f"CASE WHEN {place} > 0 THEN {goes_right} ELSE NOT {is_member} END"
        children = scope.array(pointers[self.left[is_split, None] + np.arange(2)].ravel())
        step = f"CASE WHEN _node < 0 THEN _node ELSE {children}[2 * _node - 1 + ({goes_right})::INTEGER] END"
        rounds = math.ceil(depth / _STEPS)
        steps = starts if rounds == 1 else "_nodes"
        for _ in range(math.ceil(depth / rounds)):
            steps = f"list_transform({steps}, lambda _node: {step})"
        if rounds > 1:
            steps = f"list_reduce(range({rounds}), lambda _nodes, _round: {steps}, {starts})"
        return let("_row", row, f"list_transform({steps}, lambda _node: -_node)")


class Path(NamedTuple):
    node: int
    conditions: Mapping[int, Condition]  # all that the way down says of each attribute, in the order they came up
    turns: tuple[int, ...]  # 0 for left and 1 for right
    last: int  # the attribute of the last turn


@dataclass(frozen=True)
class Tree(Form):
    nodes: Nodes
    scores: Array  # [node, output]
    counts: Array  # [node]: the training cases that got there
    deviations: Array  # [node]: of a numeric target

    @classmethod
    def leaf(cls, scores: Array, count: float, deviation: float) -> "Tree":
        zero = np.zeros(1, int)
        nodes = Nodes(zero, 0, zero - 1, zero, zero * 0.0, zero, zero, zero[:0])
        return cls(nodes, scores[None], np.array([count]), np.array([deviation]))

    def score(self, values: Sequence[str], scope: Scope) -> str:
        scores = self.scores[self.nodes.attribute < 0]
        if scores.shape[1] == 1 and self._is_small:
            return self.nodes.case(0, _WHOLE_DEPTH, values, lambda leaf: number(self.scores[leaf, 0]))
        return row_of(scores, self._leaf(values, scope), scope)

    def reasons(self, values: Sequence[str], scope: Scope, attributes: Sequence[Attribute]) -> str:
        ends = sorted((path for path in self.paths(attributes) if self.nodes.attribute[path.node] < 0), key=_node)
        return conditions_met([path.conditions for path in ends], self._leaf(values, scope), values, scope, attributes)

    def paths(self, attributes: Sequence[Attribute]) -> Iterator[Path]:
        """To every node, depth first."""
        nodes, stack = self.nodes, [Path(0, {}, (), -1)]
        while stack:
            yield (path := stack.pop())
            if (attribute := int(nodes.attribute[path.node])) < 0:
                continue
            before = path.conditions.get(attribute) or anything(attributes[attribute])
            sides: tuple[Choice, Choice] | tuple[Stretch, Stretch]
            if isinstance(before, Choice):
                sides = before.split(frozenset(nodes.categories(path.node)))
            else:
                sides = before.split(float(nodes.threshold[path.node]), bool(nodes.missing_left[path.node]))
            for side in (1, 0):
                conditions = {**path.conditions, attribute: sides[side]}
                stack.append(Path(int(nodes.left[path.node]) + side, conditions, (*path.turns, side), attribute))

    def facts(self, paths: Sequence[Path]) -> dict[str, Array]:
        nodes = [path.node for path in paths]
        return {"scores": self.scores[nodes], "count": self.counts[nodes], "deviation": self.deviations[nodes]}

    def drawing(self, attributes: Sequence[Attribute]) -> dict[str, Sequence[str] | Array]:
        """A line for each node."""
        paths, lines = list(self.paths(attributes)), ["all rows"]
        for path in paths[1:]:
            stems = "".join("   " if turn else "│  " for turn in path.turns[:-1])
            condition = path.conditions[path.last].sql(attributes[path.last])
            lines.append(f"{stems}{'└' if path.turns[-1] else '├'}─ {condition}")
        return {"tree": lines, **self.facts(paths)}

    @property
    def _is_small(self) -> bool:
        return bool(len(self.scores) <= _WHOLE_NODES and self.nodes.depth <= _WHOLE_DEPTH)

    def _leaf(self, values: Sequence[str], scope: Scope) -> str:
        nodes = self.nodes
        if self._is_small:
            return nodes.case(0, _WHOLE_DEPTH, values, lambda leaf: str(nodes.leaf_numbers[leaf]))
        return f"{nodes.walk(values, scope, _TOP_DEPTH)}[1]"


@dataclass(frozen=True)
class Ensemble(Form):
    """The link of `base` plus the leaves' scores. If those have one column, each output has its own run of trees."""

    nodes: Nodes
    scores: Array  # [leaf, output]
    base: Array
    link: int

    def score(self, values: Sequence[str], scope: Scope) -> str:
        leaves = self.nodes.walk(values, scope)
        scores, outputs = scope.array(self.scores.ravel()), len(self.base)
        if outputs == 1:
            margin = f"{number(self.base[0])} + list_sum(list_select({scores}, {leaves}))"
            return linked(margin, outputs, self.link)
        if self.scores.shape[1] == 1:
            run = len(self.nodes.roots) // outputs
            own = f"list_select({scores}, _leaves[(_output - 1) * {run} + 1 : _output * {run}])"
        else:
            own = f"list_transform(_leaves, lambda _leaf: {scores}[(_leaf - 1) * {outputs} + _output])"
        margins = f"list_transform({scope.array(self.base)}, lambda _base, _output: _base + list_sum({own}))"
        return linked(let("_leaves", leaves, margins), outputs, self.link)


def conditions_met(
    rules: Sequence[Mapping[int, Condition]], rule: str, values: Sequence[str], scope: Scope, known: Sequence[Attribute]
) -> str:
    """SQL for the conditions of the rule with this number, from 1. One that a missing value got through says so."""
    numbers: dict[tuple[int, Condition], int] = {}
    own = [numbers.setdefault(each, len(numbers) + 1) for conditions in rules for each in conditions.items()]
    if not own:
        return "[]::VARCHAR[]"
    texts = scope.words([condition.sql(known[attribute]) for attribute, condition in numbers])
    about = scope.array(np.array([attribute + 1 for attribute, _ in numbers]))
    phrases = [literal(f"{each.name} is NULL{' or new' * bool(each.categories)}") for each in known]
    missing = listed(f"CASE WHEN {value} IS NULL THEN {text} END" for value, text in zip(values, phrases, strict=True))
    lists = scope.array(np.array(own), np.cumsum([len(conditions) for conditions in rules]))
    met = f"list_transform({lists}[_rule], lambda _test: coalesce(_missing[{about}[_test]], {texts}[_test]))"
    return let("_rule", rule, let("_missing", f"[{missing}]", met))


def _node(path: Path) -> int:
    return path.node
