"""Events, then the search in a kernel, then labels and measures."""

from dataclasses import replace

from dbmine.catalog.reading import SEQUENTIAL_RULES
from dbmine.errors import StatementError
from dbmine.language.syntax import Clause
from dbmine.plan import EVENTS, Kernel, Role, Routine, Sql
from dbmine.prepare.baskets import BASKETS
from dbmine.quoting import listed
from dbmine.tasks.associations.measures import COUNTS, measure_sql
from dbmine.tasks.associations.thresholds import DEPTH, Thresholds, ranks_by_support, thresholds
from dbmine.tasks.sequences.inputs import LIMITS, clock_of, events_of, times_of
from dbmine.tasks.sequences.stored import columns_step
from dbmine.tasks.task import Findings, Request

LENGTH = "len(flatten(antecedent)) + len(flatten(consequent))"
_MINE = "dbmine.kernels.sequences.mine:mine"
_ROLES = {"basket": Role.KEY, "item": Role.LABEL} | dict.fromkeys(["time", *LIMITS.values()], Role.TIME)
_RULES = {"antecedent": EVENTS, "consequent": EVENTS, **dict.fromkeys(COUNTS, "BIGINT"), "wait": "DOUBLE"}
MINE_PATTERNS = Routine(
    "patterns", _MINE, _ROLES, {"sets": {"pattern": EVENTS, "n_both": "BIGINT", "n": "BIGINT"}}, _MINE
)
MINE_RULES = Routine("sequential_rules", _MINE, _ROLES, {"sets": _RULES}, _MINE)


def plan_sequences(kind: str, request: Request) -> Findings:
    """`kind` is 'rules', or the kind of pattern: 'frequent', 'closed' or 'maximal'."""
    for measure in request.find.item_measures:
        raise StatementError(f"{measure.function}() is for itemsets and their rules.", measure.value.position)
    # A starting max_length would hide the longest patterns, which these kinds are for, so the count gives way instead.
    # With limits on time, only a length bounds the search for closed patterns.
    is_any_length = kind == "maximal" or (kind == "closed" and not any(map(request.is_given, LIMITS)))
    is_rules, clock = kind == "rules", clock_of(request)
    limits = thresholds(request, "maximal" if is_any_length else kind, 1, "sequences")
    events, top = events_of(request, clock), _top(request, kind, limits)
    may_rise = is_any_length and not (request.settings["support"] or request.settings["count"] or top)
    options = _options(request, kind, limits) | {"top": top, "may_rise": may_rise}
    routine, inputs = MINE_RULES if is_rules else MINE_PATTERNS, ("basket", "item", *times_of(request, clock))
    outputs = routine.outputs["sets"]
    columns = {
        side: f"list_transform(_{side}, lambda event: {events.look_up('event')})" if events.is_coded else f"_{side}"
        for side, type_name in outputs.items()
        if type_name == EVENTS
    }
    measures = ["support", *["confidence", "lift"] * is_rules, *request.mentions()]
    columns |= {name: measure_sql(name) for name in measures} | {"count": "_n_both"}
    columns |= {"median_gap": clock.duration("_wait")} if is_rules else {}
    counted = f"SELECT _group, {listed(f'{name} AS _{name}' for name in outputs)} FROM _mined_sets"
    selected = listed(f"{value} AS {name}" for name, value in columns.items())
    steps = (
        *events.steps,
        Kernel("_mined", routine, BASKETS, inputs, events.item_type, options),
        Sql("_found", f"SELECT _group, {selected}\nFROM ({counted}){events.lookups(['label'])}"),
    )
    is_cut = top and Clause.SUCH_THAT in request.find.clauses
    findings = Findings(
        steps,
        limits.notices,
        ties=(f"{LENGTH} ASC",) * (is_rules and ranks_by_support(request)),
        cut_groups=f"SELECT _group FROM _mined_sets GROUP BY _group HAVING count(*) >= {top}" if is_cut else None,
    )
    if is_rules and request.is_stored:
        stored = (*steps[:-1], columns_step(request, clock), steps[-1])
        return replace(findings, steps=stored, knowledge=SEQUENTIAL_RULES)
    return findings


def _options(request: Request, kind: str, limits: Thresholds) -> dict[str, object]:
    options: dict[str, object] = {
        "kind": "frequent" if kind == "rules" else kind,
        "support": str(limits.support),
        "floors": limits.floors,
        "min_length": limits.min_length,
        "max_length": limits.max_length,
        "max_results": limits.max_results,
        "max_patterns": limits.max_itemsets,
        "has_max_gap": request.is_given("max_gap"),
    }
    if kind == "rules":
        options |= {"confidence": str(limits.confidence.value), "lift": str(limits.lift.value)}
        options["max_consequent"] = limits.max_consequent
    return options


def _top(request: Request, kind: str, limits: Thresholds) -> int | None:
    """How many of the most frequent results the search must find."""
    if kind == "maximal" and limits.is_open_ended:
        raise request.refuse("Which patterns are maximal depends on the threshold. Give support or count.", Clause.TOP)
    if not request.top or not ranks_by_support(request) or kind == "maximal":
        return None
    if Clause.SUCH_THAT not in request.find.clauses:
        return request.top
    return max(min(DEPTH, limits.max_results // 2), request.top) if limits.is_open_ended else None
