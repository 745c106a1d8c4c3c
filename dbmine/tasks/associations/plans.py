"""Baskets, then a search that knows all that it may of the conditions, then the result."""

from collections.abc import Mapping
from dataclasses import replace

from dbmine.catalog.reading import RULES
from dbmine.language.syntax import Clause
from dbmine.prepare.groups import ROWS
from dbmine.tasks.associations.apriori import apriori_steps
from dbmine.tasks.associations.constraints import unknown_items
from dbmine.tasks.associations.fpgrowth import fpgrowth_steps
from dbmine.tasks.associations.inputs import baskets_of, set_measures, sides_of, weight_of
from dbmine.tasks.associations.levels import EXTENDED, levels_of
from dbmine.tasks.associations.pushdown import Part, SetMeasure, parts_of
from dbmine.tasks.associations.ranges import range_constraints, widest_steps
from dbmine.tasks.associations.results import result_steps
from dbmine.tasks.associations.shapes import shares
from dbmine.tasks.associations.stored import columns_step
from dbmine.tasks.associations.thresholds import DEPTH, Thresholds, ranks_by_support, thresholds
from dbmine.tasks.task import Findings, Request


def plan_associations(kind: str, request: Request) -> Findings:
    """`kind` is 'rules', or the kind of itemset: 'frequent', 'closed' or 'maximal'."""
    levels = levels_of(request, kind)
    request = levels.request if levels else request
    has_ranges = bool(request.settings.get("ranges"))
    weight, shape, measures = weight_of(request), shares(request), set_measures(request)
    parts = _parts(request, measures)
    limits = thresholds(request, kind, weight.unit if weight else 1)
    is_apriori, sifter = request.algorithm == "apriori", _sifter(request, bool(levels))
    if limits.is_open_ended and sifter:
        raise request.refuse(f"With {sifter}, TOP needs a threshold too. Give support or count.", Clause.TOP)
    constraints = [each for share in shape for each in share.constraints()]
    constraints += [each for part in parts for each in part.constraints]
    constraints += range_constraints(request) if has_ranges else []
    baskets = baskets_of(request, weight, bool(constraints or levels) or is_apriori, EXTENDED if levels else ROWS)
    for part in parts:
        if part.threshold:
            name, bound = part.threshold
            limits = replace(limits, **{name: max(getattr(limits, name), bound)})
    top, is_guess = (None, False) if sifter else _top(request, kind, limits, parts)
    if is_apriori:
        search = apriori_steps(kind == "rules", weight is not None, limits)
    else:
        search = fpgrowth_steps(kind, baskets, weight, limits, constraints, top, is_guess, bool(levels))
    if items := [item for part in parts if part.constraints for item in part.items]:
        search.insert(0, unknown_items(items))
    result = result_steps(request, baskets, weight, shape, measures)
    result += levels.sifting(kind == "rules", not limits.redundant) if levels else []
    result += widest_steps(result[-1].name) if has_ranges else []
    ties = ("len(antecedent) + len(consequent) ASC",) if kind == "rules" and ranks_by_support(request) else ()
    cut = "WHERE is_cut = 1" if kind == "rules" else f"GROUP BY _group HAVING count(*) >= {top}"
    cut_groups = f"SELECT _group FROM _mined_sets {cut}" if top and parts else None
    steps = (*(levels.extending() if levels else ()), *baskets.steps, *search, *result)
    findings = Findings(steps, limits.notices, _remarks(request, parts, top), ties, cut_groups)
    if request.is_stored and kind == "rules":
        return replace(findings, steps=(*steps[:-1], columns_step(request), steps[-1]), knowledge=RULES)
    return findings


def _sifter(request: Request, has_levels: bool) -> str | None:
    """What in the statement needs all that reaches a threshold, if anything does."""
    sifters = {
        "USING apriori": request.algorithm == "apriori",
        "USE HIERARCHY": has_levels,
        "ranges": request.settings.get("ranges"),
        "significance": request.settings.get("significance"),
    }
    return next((name for name, is_given in sifters.items() if is_given), None)


def _remarks(request: Request, parts: list[Part], top: int | None) -> tuple[str, ...]:
    remarks = [
        f"{'Pushed into the search' if part.constraints or part.threshold else 'Filtered afterwards'}: {part.text}"
        for part in parts
    ]
    if request.algorithm != "apriori":
        clauses = (Clause.ACCORDING_TO, Clause.MATCHING)
        remarks += [f"Pushed into the search: {clause.value}" for clause in clauses if clause in request.find.clauses]
        remarks += [f"The threshold rises to the count of the {top:,} most frequent."] if top else []
    return tuple(remarks)


def _parts(request: Request, measures: Mapping[str, SetMeasure]) -> list[Part]:
    """The parts of SUCH THAT. It filters the full result, so it must not prune a rule that decides another's fate."""
    if not (condition := request.find.sql(Clause.SUCH_THAT)):
        return []

    def may_prune(part: Part) -> bool:
        is_sifted = request.settings.get("significance") or request.settings.get("ranges") or request.find.hierarchies
        if request.algorithm == "apriori" or is_sifted:
            return False
        return request.settings.get("mirrors", True) or all(each.side == "itemset" for each in part.constraints)

    parts = parts_of(condition, sides_of(request), measures)
    return [
        part if may_prune(part) else replace(part, constraints=(), threshold=None, is_exact=False) for part in parts
    ]


def _top(request: Request, kind: str, limits: Thresholds, parts: list[Part]) -> tuple[int | None, bool]:
    """How many of the most frequent results the search must find, and whether that is only a guess."""
    # Which itemsets are maximal depends on the threshold.
    if not request.top or not ranks_by_support(request) or kind == "maximal":
        return None, False
    if all(part.is_exact for part in parts):
        return request.top * (1 if request.settings.get("mirrors", True) else 2), False
    if not limits.is_open_ended:
        return None, False
    return max(min(DEPTH, limits.max_results // 2), request.top), True
