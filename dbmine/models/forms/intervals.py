"""Forms that put numbers in intervals: naive Bayes, and lists of rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.kernels.job import Array
from dbmine.models.attributes import Attribute, Choice, Condition, Stretch
from dbmine.models.forms.form import LOGISTIC, Form, Scope, Stored, linked, number, row_of
from dbmine.models.forms.trees import conditions_met
from dbmine.quoting import let, listed, total


@dataclass(frozen=True)
class Items(Stored):
    """Each category and each interval is an item. Attribute a has the items starts[a]:starts[a + 1]."""

    starts: Array
    lows: Array  # [item]: where an interval begins, and NaN for a category

    def of_attribute(self, attribute: int) -> range:
        return range(*self.starts[attribute : attribute + 2])

    @cached_property
    def attributes(self) -> list[int]:
        """[item]"""
        return [attribute for attribute in range(len(self.starts) - 1) for _ in self.of_attribute(attribute)]

    def condition(self, item: int) -> Condition:
        own = self.of_attribute(self.attributes[item])
        if np.isnan(self.lows[item]):
            return Choice(frozenset({item - own.start}), takes_missing=False)
        high = self.lows[item + 1] if item + 1 in own else np.inf
        return Stretch(float(self.lows[item]), float(high), takes_missing=False)

    def sql(self, attribute: int, value: str) -> str:
        """SQL for the attribute's item, counted from 1; or NULL."""
        own = self.of_attribute(attribute)
        return f"{value} + {own.start + 1}" if np.isnan(self.lows[own.start]) else self._search(own, value)

    def _search(self, items: range, value: str) -> str:
        if len(items) == 1:
            return f"CASE WHEN {value} IS NOT NULL THEN {items.start + 1} END"
        lower, upper = items[: len(items) // 2], items[len(items) // 2 :]
        below = str(lower.start + 1) if len(lower) == 1 else self._search(lower, value)
        return (
            f"CASE WHEN {value} < {number(self.lows[upper.start])} THEN {below} ELSE {self._search(upper, value)} END"
        )


@dataclass(frozen=True)
class Bayes(Form):
    """A missing value, or a category that training did not have, counts for no class."""

    items: Items
    log_prior: Array
    log_likelihoods: Array  # [item, class]

    def score(self, values: Sequence[str], scope: Scope) -> str:
        items = [self.items.sql(attribute, value) for attribute, value in enumerate(values)]
        classes = len(self.log_prior)
        if classes == 2:
            odds = scope.array(np.diff(self.log_likelihoods)[:, 0])
            terms = [number(np.diff(self.log_prior)[0]), *(f"coalesce({odds}[{item}], 0)" for item in items)]
            return linked(total(terms), 1, LOGISTIC)
        logs = scope.array(self.log_likelihoods.ravel())
        own = f"list_sum(list_transform(_items, lambda _item: {logs}[(_item - 1) * {classes} + _class]))"
        margins = f"list_transform({scope.array(self.log_prior)}, lambda _prior, _class: _prior + coalesce({own}, 0))"
        return linked(let("_items", f"[{listed(items)}]", margins), classes, LOGISTIC)


@dataclass(frozen=True)
class RuleList(Form):
    """The first rule whose items a row has all of decides. The last rule has none."""

    items: Items
    ends: Array  # of each rule in `members`
    members: Array
    scores: Array  # [rule, output]

    @cached_property
    def rules(self) -> list[dict[int, Condition]]:
        return [
            {self.items.attributes[item]: self.items.condition(item) for item in own.tolist()}
            for own in np.split(self.members, self.ends[:-1])
        ]

    def score(self, values: Sequence[str], scope: Scope) -> str:
        return row_of(self.scores, self._rule(values), scope)

    def reasons(self, values: Sequence[str], scope: Scope, attributes: Sequence[Attribute]) -> str:
        return conditions_met(self.rules, self._rule(values), values, scope, attributes)

    def _rule(self, values: Sequence[str]) -> str:
        tests = [" AND ".join(_test(values[at], each) for at, each in rule.items()) for rule in self.rules[:-1]]
        cases = " ".join(f"WHEN {test} THEN {rule}" for rule, test in enumerate(tests, 1))
        return f"CASE {cases} ELSE {len(self.ends)} END" if tests else "1"


def _test(value: str, condition: Condition) -> str:
    if isinstance(condition, Choice):
        return f"{value} = {min(condition.codes)}"
    return f"{value} >= {number(condition.low)} AND {value} < {number(condition.high)}"
