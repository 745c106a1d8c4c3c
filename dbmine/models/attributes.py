"""The columns that a model reads, and conditions on them as SQL that a person can read."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta

from dbmine.kernels.attributes.scales import SCALES, Scale
from dbmine.quoting import listed, literal

_LITERALS = {"moment": "'{}'", "instant": "TIMESTAMPTZ '{}+00'", "time": "'{}'"}
_UNITS = {"moment": 86_400e6, "instant": 86_400e6, "time": 3600e6}
_SCALES = {"moment": "moment", "instant": "moment", "time": "time"}


@dataclass(frozen=True)
class Attribute:
    name: str
    source: str  # SQL for its value in a new row
    kind: str  # as `prepare.values` has them
    subject: str = ""  # SQL for what conditions are about: the source, cleaned if the training rows needed that
    categories: tuple[str, ...] = ()  # by code; none if it lies on a scale
    has_missing: bool = False  # in the training rows
    has_others: bool = False  # they had categories that are too rare to have a code, and count as missing
    typical: float = 0.0  # the median, or the commonest code

    @property
    def scale(self) -> Scale:
        return SCALES[_SCALES.get(self.kind, "number")]

    @property
    def column(self) -> str:
        """Its name, or its vector's."""
        return self.name.rpartition("[")[0] if self.kind == "element" else self.name

    @property
    def unit(self) -> float:
        """What people count it in: days, or for a time of day hours."""
        return _UNITS.get(self.kind, 1.0)

    def shown(self, value: float) -> str:
        """A value in a few digits, for people."""
        if self.categories:
            return self.categories[int(value)] if value >= 0 else "NULL"
        if self.kind in _SCALES:
            return self.scale.text(round(value, -6))[: 5 if self.kind == "time" else 10]
        if self.kind == "duration":
            return "-" * bool(value < 0) + str(timedelta(seconds=round(abs(value))))
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}" if abs(value) < 100 else f"{value:.4g}"

    def castable(self, value: float) -> str:
        """A position as text that its column's type can be cast from."""
        if self.kind in _SCALES:
            text = self.scale.text(round(value, -6))
            return text + (" 00:00:00" * (" " not in text) + "+00") * (self.kind == "instant")
        return f"{value:.6f} seconds" if self.kind == "duration" else repr(value)

    def between(self, below: float, above: float) -> float:
        """A threshold in (below, above] that reads well and is near the middle."""
        step = self.unit if self.kind != "time" else 1  # between two whole ones, no fraction is needed
        if not math.isfinite(above - below) or (above - below == step and above % step == 0):
            return above
        middle, slack = below / 2 + above / 2, (above - below) / 4
        if self.kind in _SCALES:
            return float(self.scale.roundest(int(middle - slack), int(middle + slack))) if slack >= 1 else above
        coarsest = -math.floor(math.log10(above - below)) - 1
        rounded = (round(middle, digits) + 0 for digits in range(coarsest, coarsest + 4))
        return next((each for each in rounded if abs(each - middle) <= slack and each > below), above)

    def position(self, value: float) -> str:
        if self.kind in _LITERALS:
            text = self.scale.text(math.ceil(value))
            text += " 00:00:00" * (self.kind == "instant" and " " not in text)
            return ("TIMESTAMP " if self.kind == "moment" and " " in text else "") + _LITERALS[self.kind].format(text)
        return self.scale.edge_text(value)

    def category(self, code: int) -> str:
        return self.categories[code] if self.kind == "flag" else literal(self.categories[code])


@dataclass(frozen=True)
class Stretch:
    """low <= value < high"""

    low: float = -math.inf
    high: float = math.inf
    takes_missing: bool = True

    def split(self, threshold: float, is_missing_left: bool) -> tuple["Stretch", "Stretch"]:
        left = Stretch(self.low, min(self.high, threshold), self.takes_missing and is_missing_left)
        return left, Stretch(max(self.low, threshold), self.high, self.takes_missing and not is_missing_left)

    def sql(self, attribute: Attribute) -> str:
        subject = attribute.subject
        if self.low >= self.high:
            return f"{subject} IS NULL"
        bounds = [(">=", self.low), ("<", self.high)]
        parts = [f"{subject} {sign} {attribute.position(bound)}" for sign, bound in bounds if math.isfinite(bound)]
        if not parts:
            return "true" if self.takes_missing else f"{subject} IS NOT NULL"
        return _or_missing(" AND ".join(parts), attribute, self.takes_missing)


@dataclass(frozen=True)
class Choice:
    codes: frozenset[int]
    takes_missing: bool = True  # and whatever has no code

    def split(self, left: frozenset[int]) -> tuple["Choice", "Choice"]:
        return Choice(self.codes & left, takes_missing=False), replace(self, codes=self.codes - left)

    def sql(self, attribute: Attribute) -> str:
        """The shorter of the list of its categories and the list of the others."""
        subject, others = attribute.subject, frozenset(range(len(attribute.categories))) - self.codes
        is_negative = self.takes_missing and (attribute.has_others or len(others) < len(self.codes))
        if not self.codes and not is_negative:
            return f"{subject} IS NULL"
        if not others and (self.takes_missing or not attribute.has_others):
            return "true" if self.takes_missing else f"{subject} IS NOT NULL"
        names = [attribute.category(code) for code in sorted(others if is_negative else self.codes)]
        if len(names) == 1:
            test = f"{'<>' if is_negative else '='} {names[0]}"
        else:
            test = f"{'NOT IN' if is_negative else 'IN'} ({listed(names)})"
        return _or_missing(f"{subject} {test}", attribute, self.takes_missing)


Condition = Stretch | Choice


def anything(attribute: Attribute) -> Condition:
    return Choice(frozenset(range(len(attribute.categories)))) if attribute.categories else Stretch()


def _or_missing(test: str, attribute: Attribute, takes_missing: bool) -> str:
    return f"({test} OR {attribute.subject} IS NULL)" if takes_missing and attribute.has_missing else test
