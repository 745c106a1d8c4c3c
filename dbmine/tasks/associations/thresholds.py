"""A statement's settings, with the starting values and defaults that depend on what else it says."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from dbmine.language.syntax import Clause
from dbmine.tasks.task import Request

DEPTH = 50_000  # results that TOP looks through, with no threshold, for those that pass what cannot be pushed
_FIRST_LOOK_LENGTH = 3
_ITEMSETS_BEHIND = 10_000_000


class Bound(NamedTuple):
    """The greater of two is the stricter."""

    value: Fraction
    is_strict: bool = False


@dataclass(frozen=True)
class Thresholds:
    support: Fraction
    floors: tuple[int, int, int]  # the least count: the first for an input of fewer baskets than the second
    min_length: int
    max_length: int | None
    max_consequent: int | None
    confidence: Bound
    lift: Bound
    redundant: bool
    is_open_ended: bool  # nothing bounds the search but TOP
    notices: tuple[str, ...]
    max_results: int

    @property
    def max_itemsets(self) -> int:
        """A result may be made from this many itemsets, however low max_results is."""
        return max(self.max_results, _ITEMSETS_BEHIND)


def ranks_by_support(request: Request) -> bool:
    if not request.top or request.find.top_order == "ASC":
        return False
    measure = request.top_measure
    return measure in ("support", "count", "n_both") if measure else "antecedent" not in request.task.columns


def thresholds(request: Request, kind: str, unit: int, cases: str = "baskets") -> Thresholds:
    """`unit` is the weight of one basket, in which counts are given."""
    settings, is_rules = dict(request.settings), "antecedent" in request.task.columns
    min_length = max(settings["min_length"] or 1, 1 + is_rules)
    if (settings["max_length"] or min_length) < min_length:
        raise request.refuse(f"max_length must be at least {min_length}, the fewest items here.", "max_length")

    notices = []
    has_threshold = bool(settings["support"] or settings["count"])
    floors = (1, 0, settings["count"] * unit if settings["count"] else 1)
    if not has_threshold and not ranks_by_support(request):
        lengths = {} if kind == "maximal" else _starting_lengths(request, min_length)
        settings |= {"support": Fraction(1, 100), **lengths}
        floors = (2 * unit, 100 * unit, 10 * unit)
        notices.append(_on_starting(lengths, cases))
    is_lift_strict = False
    if Clause.ACCORDING_TO in request.find.clauses and not request.is_given("confidence"):
        is_lift_strict = settings["lift"] is None
        settings["confidence"], settings["lift"] = 0, 1 if is_lift_strict else settings["lift"]
        settings["redundant"] = settings["redundant"] and request.is_given("redundant")
        kept = ["are not redundant"] * (not settings["redundant"]) + ["have lift above 1"] * is_lift_strict
        if kept:
            notices.append(f"With ACCORDING TO and no confidence, the rules kept are those that {' and '.join(kept)}.")
    return Thresholds(
        Fraction(settings["support"] or 0),
        floors,
        min_length,
        settings["max_length"],
        settings.get("max_consequent"),
        Bound(Fraction(settings.get("confidence") or 0)),
        Bound(Fraction(settings.get("lift") or 0), is_lift_strict),
        settings.get("redundant", True),
        not has_threshold and ranks_by_support(request),
        tuple(notices),
        settings["max_results"],
    )


def _starting_lengths(request: Request, min_length: int) -> dict[str, int]:
    """Those that the task has and the statement does not give."""
    left, right = map(len, request.find.pattern) if request.find.pattern else (1, 1)
    lengths = {"max_length": max(_FIRST_LOOK_LENGTH, min_length, left + right), "max_consequent": right}
    return {name: lengths[name] for name in lengths if name in request.settings and request.settings[name] is None}


def _on_starting(lengths: dict[str, int], cases: str) -> str:
    support = f"support 1% but at least 10 {cases} (2 if the input has under 100)"
    starting = ", ".join([support, *(f"{name} {value}" for name, value in lengths.items())])
    return f"With no support or count, these starting values apply: {starting}. Give one for a complete result."
