"""What the statements for getting to know a table take and give. Each is one routine."""

from dataclasses import replace

from dbmine.language.syntax import Clause
from dbmine.models.shapes import COUNTS, FLAG, NUMBER, TEXT, TEXTS, WHOLE
from dbmine.plan import Column, Routine
from dbmine.prepare import types
from dbmine.prepare.transforms import long_digits
from dbmine.prepare.values import kind_of, training_value
from dbmine.tasks.learning import FOUND, Inputs, found_step, inputs_of
from dbmine.tasks.settings import Setting, whole
from dbmine.tasks.sources import sources_of
from dbmine.tasks.task import Findings, Request, Task

_PROFILE, _CORRELATIONS, _RELEVANCE = (
    Routine(name, f"dbmine.learners.survey.routines:{name}", None, FOUND)
    for name in ("profile", "correlations", "relevance")
)
_PROFILE_IN_PARTS = "dbmine.learners.survey.parted_profile:profile"
_PROFILE_COLUMNS = {
    "column_name": (TEXT, "each column, in order"),
    "column_type": (TEXT, "as DuckDB names it"),
    "count": (WHOLE, "of its values"),
    "nulls": (WHOLE, "how many are NULL or NaN"),
    "distinct_count": (WHOLE, "how many differ"),
    "min": (NUMBER, "of finite numbers, like the next seven"),
    "q1": (NUMBER, "the lower quartile"),
    "median": (NUMBER, "the middle value"),
    "q3": (NUMBER, "the upper quartile"),
    "max": (NUMBER, "the greatest"),
    "mean": (NUMBER, "the average"),
    "deviation": (NUMBER, "a sample's standard deviation"),
    "skew": (NUMBER, "a sample's skewness"),
    "lowest": (TEXT, "of any type, as text"),
    "highest": (TEXT, "of any type, as text"),
    "mode": (TEXT, "the commonest value, as text; of several, the lowest"),
    "histogram": (COUNTS, "the counts of ten bins of equal width, or of the ten commonest categories"),
    "warnings": (TEXTS, "what may spoil a study"),
}
_PAIR_COLUMNS = {
    "attribute_1": (TEXT, "the earlier of a pair"),
    "attribute_2": (TEXT, "the later"),
    "measure": (TEXT, "pearson, spearman, kendall, covariance, cramers_v or correlation_ratio"),
    "value": (NUMBER, "that measure; the strongest pair comes first"),
    "statistic": (NUMBER, "t, chi-square or F"),
    "p_value": (NUMBER, "of the test that they are independent"),
    "count": (WHOLE, "of the rows that have both"),
}
_RELEVANCE_COLUMNS = {
    "rank": (WHOLE, "from 1"),
    "attribute": (TEXT, "each one"),
    "gain": (NUMBER, "what it tells of the target, in bits"),
    "gain_ratio": (NUMBER, "that, over its own entropy"),
    "chi_square": (NUMBER, "of its table with the target"),
    "p_value": (NUMBER, "of that"),
    "is_selected": (FLAG, "forward and backward: whether it is kept"),
}


def _plan_profile(request: Request) -> Findings:
    target = request.single(Clause.ACCORDING_TO)
    own = [each for each in request.listed(Clause.RELATED_TO) if not target or each.name.lower() != target.name.lower()]
    kinds = {
        each: kind if (kind := kind_of(each)) not in (None, "vector") else "other"
        for each in (*own, *filter(None, [target]))
    }
    values = {each.sql: _profiled(each, str(kind)) for each, kind in kinds.items()}
    for each in kinds:
        values |= {} if types.is_narrow(each.type) else long_digits(each)
    shape = {column: kind for column, (kind, _) in _PROFILE_COLUMNS.items()}
    columns = [(each.sql, each.name, kind, each.type) for each, kind in kinds.items()]
    inputs = Inputs((), values, {"columns": columns, "shape": shape, "target": target and target.name}, ())
    routine = _PROFILE if request.listed(Clause.FOR_EACH) else replace(_PROFILE, in_parts=_PROFILE_IN_PARTS)
    return Findings((*inputs.steps(routine, {}), found_step("_learnt_found", shape)))


def _profiled(column: Column, kind: str) -> str:
    """As exactly as a 64-bit number can. The ends of the range are a date's infinities."""
    value = column.sql
    if column.type == "FLOAT" or (types.is_whole(column.type) and types.is_narrow(column.type)):
        return value
    if kind in ("moment", "instant"):
        end, moment = 2**63 - 1, f"{value}::TIMESTAMP" if kind == "moment" else value
        return f"CASE {moment} WHEN 'infinity' THEN {end} WHEN '-infinity' THEN -{end} ELSE epoch_us({moment}) END"
    return training_value(value, kind)


def _plan_correlations(request: Request) -> Findings:
    return _measured(request, _CORRELATIONS, {column: kind for column, (kind, _) in _PAIR_COLUMNS.items()})


def _plan_relevance(request: Request) -> Findings:
    if Clause.ACCORDING_TO not in request.find.clauses:
        raise request.refuse("RELEVANT ATTRIBUTES needs ACCORDING TO, to say to what.", Clause.ACCORDING_TO)
    selects = request.algorithm in ("forward", "backward")
    return _measured(
        request, _RELEVANCE, {each: kind for each, (kind, _) in _RELEVANCE_COLUMNS.items() if selects or kind != FLAG}
    )


def _measured(request: Request, routine: Routine, shape: dict[str, str]) -> Findings:
    target = request.single(Clause.ACCORDING_TO)
    sources = sources_of(request)
    if routine is _CORRELATIONS and request.algorithm == "chi_square":  # which has no use for numbers
        categories = {each: own for each, own in sources.items() if kind_of(each) not in ("number", "vector")}
        sources = categories if len(categories) > 1 else sources
    inputs = inputs_of(request, target, with_target=True, sources=sources)
    options = {"method": request.algorithm, "shape": shape, "target": target and target.name}
    return Findings(
        (*inputs.steps(routine, options), found_step("_learnt_found", shape)), inputs.notices, columns=tuple(shape)
    )


PROFILE = Task(
    phrases=("profile",),
    help="each column's statistics, and warnings",
    example="FIND PROFILE FROM students",
    clauses={
        Clause.RELATED_TO: "the columns; default: all",
        Clause.ACCORDING_TO: "a target, which no column should give away",
    },
    settings=(),
    algorithms={},
    columns={column: meaning for column, (_, meaning) in _PROFILE_COLUMNS.items()},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(_PROFILE,),
    plan=_plan_profile,
    lacks=frozenset({Clause.USING, Clause.WITH}),
)

CORRELATIONS = replace(
    PROFILE,
    phrases=("correlations",),
    help="how each two attributes go together",
    example="FIND CORRELATIONS FROM students TOP 3",
    clauses={
        Clause.RELATED_TO: "the attributes; default: all, less ids",
        Clause.ACCORDING_TO: "only the pairs that have this",
    },
    algorithms={
        "auto": "by each pair's types: pearson, chi_square or correlation_ratio",
        "pearson": "linear, between numbers",
        "spearman": "of their ranks",
        "kendall": "of their order: tau-b",
        "covariance": "a sample's",
        "chi_square": "between categories, as Cramér's V",
        "correlation_ratio": "between a category and a number",
    },
    columns={column: meaning for column, (_, meaning) in _PAIR_COLUMNS.items()},
    routines=(_CORRELATIONS,),
    plan=_plan_correlations,
    lacks=frozenset({Clause.WITH}),
)

RELEVANT_ATTRIBUTES = replace(
    CORRELATIONS,
    phrases=("relevant attributes",),
    help="which attributes tell most of a target",
    example="FIND RELEVANT ATTRIBUTES ACCORDING TO major FROM students",
    clauses={
        Clause.RELATED_TO: "the attributes; default: the other columns, less ids",
        Clause.ACCORDING_TO: "the target",
    },
    settings=(Setting("bins", whole(2, 1000), "of equal depth, for a number with many values", 10),),
    algorithms={
        "gain": "ranks by information gain",
        "gain_ratio": "by gain ratio",
        "chi_square": "by chi-square",
        "forward": "adds attributes for as long as that helps to predict",
        "backward": "removes them for as long as that does no harm",
    },
    columns={column: meaning for column, (_, meaning) in _RELEVANCE_COLUMNS.items()},
    routines=(_RELEVANCE,),
    plan=_plan_relevance,
    lacks=frozenset(),
)
