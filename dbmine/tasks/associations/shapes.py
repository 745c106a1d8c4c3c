"""MATCHING and ACCORDING TO: which attributes stand on which side of a rule."""

from collections import Counter
from dataclasses import dataclass

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause
from dbmine.quoting import listed, literal
from dbmine.tasks.associations.constraints import Constraint, at_least, at_most
from dbmine.tasks.task import Request


@dataclass(frozen=True)
class Share:
    """How many of a side's items belong to some attributes, or to the others."""

    side: str
    attributes: tuple[str, ...]
    is_others: bool
    least: int
    most: int | None

    def _test(self, attribute: str) -> str:
        return f"{'NOT ' * self.is_others}list_contains([{listed(map(literal, self.attributes))}], {attribute})"

    def constraints(self) -> list[Constraint]:
        test = self._test("attribute")
        return [at_least(self.side, self.least, test)] * (self.least > 0) + [at_most(self.side, self.most, test)] * (
            self.most is not None
        )

    def condition(self, attributes: str) -> str:
        """`attributes` is SQL for the list of the side's items' attributes."""
        count = f"len(list_filter({attributes}, lambda attribute: {self._test('attribute')}))"
        return f"{count} >= {self.least}" if self.most is None else f"{count} BETWEEN {self.least} AND {self.most}"


def shares(request: Request) -> list[Share]:
    found = []
    targets = tuple(column.name for column in request.listed(Clause.ACCORDING_TO))
    if targets:
        found += [
            Share("antecedent", targets, False, 0, 0),
            Share("consequent", targets, False, 1, 1),
            Share("consequent", targets, True, 0, 0),
        ]
    names = {name.lower(): name for name in (*(column.name for column in request.listed(Clause.RELATED_TO)), *targets)}
    for side, words in zip(("antecedent", "consequent"), request.find.pattern, strict=False):
        for word in words:
            if word.text != "*" and word.text.lower() not in names:
                advice = did_you_mean(word.text, names.values()) or f" There are {listed(names.values())}."
                raise StatementError(f"MATCHING names attributes, and {word.text} is none.{advice}", word.position)
        counts = Counter(names[word.text.lower()] for word in words if word.text != "*")
        is_open = any(word.text == "*" for word in words)
        found += [Share(side, (name,), False, count, None if is_open else count) for name, count in counts.items()]
        found += [Share(side, tuple(counts), True, 0, 0)] * (not is_open)
    return found
