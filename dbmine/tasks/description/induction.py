"""Attribute-oriented induction (Han, Cai and Cercone 1993), in plain SQL.

It works on `_cells`, not on rows. A list `levels` has the rung of its ladder that each attribute stands on, and is
raised by one threshold after another.
"""

from collections.abc import Sequence

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Sql, Step
from dbmine.quoting import listed, literal, sql
from dbmine.tasks.description.aggregates import Part, added_up
from dbmine.tasks.description.cells import bases_of, cell_steps
from dbmine.tasks.hierarchies import hierarchies_of, lacking
from dbmine.tasks.task import Request

OUT = 999  # the level of an attribute that is left out
_JUDGED_ROWS = 50  # from which an attribute can be called irrelevant


def induction_steps(request: Request, classes: Sequence[str], class_value: str, parts: Sequence[Part]) -> list[Step]:
    """Steps up to `_general`: `_group`, `class`, a list `general` of texts, `size`, and `part0` and so on.

    `classes` are columns of ROWS, from which `class_value` makes a row or several.
    """
    columns, shifts = request.listed(Clause.RELATED_TO), _shifts(request)
    hierarchies = hierarchies_of(request)
    steps = cell_steps(request, hierarchies, shifts, classes, class_value, parts)
    lacked = listed(
        f"(SELECT count(*) FROM ({lacking(hierarchies[each], bases_of(each))}))" if each in hierarchies else "0"
        for each in columns
    )
    fitting = sql(_FITTING, threshold=request.settings["attribute"], lacked=lacked, out=OUT)
    steps += [Sql("_rungs", _RUNGS), Sql("_fitting", fitting)]
    levels = "_fitting"
    if classes and request.settings["relevance"]:
        steps.append(
            Sql("_relevant", sql(_RELEVANT, least=float(request.settings["relevance"]), rows=_JUDGED_ROWS, out=OUT))
        )
        levels = "_relevant"
    relevant = levels
    if request.settings["relation"]:
        steps.append(Sql("_few_enough", sql(_FEW_ENOUGH, levels=levels, most=request.settings["relation"], out=OUT)))
        levels = "_few_enough"
    steps.append(Sql("_levels", sql(_SHIFTED, levels=levels, shifts=shifts)))
    general = (
        f"SELECT _group, class, {_GENERAL} AS general, sum(size)::BIGINT AS size{added_up(parts)} "
        "FROM _cells, (FROM _levels) GROUP BY ALL"
    )
    steps += [_left_out(columns, relevant, levels), *_unmoved(request, levels, shifts)]
    return [*steps, Sql("_general", general)]


def _shifts(request: Request) -> list[list[int]]:
    """For each attribute, its ROLL UPs (1) and DRILL DOWNs (-1) in their order."""
    names = [column.name.lower() for column in request.listed(Clause.RELATED_TO)]
    shifts: list[list[int]] = [[] for _ in names]
    for word, step in request.find.shifts:
        if word.text.lower() not in names:
            raise StatementError(f"The last description has no attribute {word.text}.{did_you_mean(word.text, names)}")
        shifts[names.index(word.text.lower())].append(step)
    return shifts


def _unmoved(request: Request, levels: str, shifts: Sequence[Sequence[int]]) -> list[Check]:
    """Says so if the last ROLL UP or DRILL DOWN had nowhere to go."""
    if not request.find.shifts:
        return []
    word, step = request.find.shifts[-1]
    place = [column.name.lower() for column in request.listed(Clause.RELATED_TO)].index(word.text.lower())
    before = sql(_SHIFTED, levels=levels, shifts=[own[: -1 if at == place else None] for at, own in enumerate(shifts)])
    message = literal(f"{word.text} is as {'general' if step > 0 else 'fine'} as it can be already.")
    return [Check("_unmoved", f"SELECT false, {message} FROM _levels WHERE levels = ({before})")]


def _left_out(columns: Sequence[Column], relevant: str, last: str) -> Check:
    query = sql(
        """
        SELECT false, 'Left NULL, ' || why || ': ' || string_agg(name, ', ' ORDER BY place ASC) || '.'
               || if(why LIKE 'having%', ' Text needs USE HIERARCHY, or try_cast if it holds numbers.', '')
        FROM (
            SELECT place, [{names}][place] AS name, CASE
                WHEN (SELECT levels FROM _fitting)[place] = {out} THEN 'having too many values and nothing more general'
                WHEN (SELECT levels FROM {relevant})[place] = {out} THEN 'as telling too little of the class'
                WHEN (SELECT levels FROM {last})[place] = {out} THEN 'to meet the relation threshold'
            END AS why
            FROM _levels, range(1, {count} + 1) places(place)
            WHERE levels[place] = {out}
        )
        WHERE why IS NOT NULL
        GROUP BY why
        """,
        names=listed(literal(column.name) for column in columns),
        relevant=relevant,
        last=last,
        count=len(columns),
        out=OUT,
    )
    return Check("_left_out", query)


_GENERAL = "list_transform(ladders, lambda ladder, place: ladder[levels[place]])"

# Each attribute's rungs that there is a use for: those that have fewer values than the one below.
_RUNGS = f"""
SELECT place, min(level) AS level, size FROM (
    SELECT place, level, count(DISTINCT ladder[level]) AS size
    FROM (
        SELECT place, ladder, unnest(range(skipped + 1, len(ladder) + 1)) AS level
        FROM (SELECT DISTINCT unnest(range(1, len(ladders) + 1)) AS place, unnest(ladders) AS ladder, unnest(too_fine)
            AS skipped FROM _cells)
    )
    GROUP BY place, level
)
GROUP BY place, size
UNION ALL SELECT DISTINCT unnest(range(1, len(ladders) + 1)), {OUT}, -1 FROM (FROM _cells LIMIT 1)
""".strip()

# The lowest rung that fits. The top of a hierarchy will also do if only the values that it lacks are too many.
_FITTING = """
SELECT list(level ORDER BY place ASC) AS levels FROM (
    SELECT place, coalesce(
        min(level) FILTER (level < {out} AND size <= {threshold}),
        max(level) FILTER (level < {out} AND size <= {threshold} + lacked[place]),
        {out}
    ) AS level
    FROM _rungs, (SELECT [{lacked}] AS lacked)
    GROUP BY place
)
"""

# The share of the classes' entropy that an attribute removes, beyond what chance would (Miller 1955). The best stays.
_RELEVANT = f"""
SELECT list(CASE WHEN total < {{rows}} OR gain >= {{least}} * entropy OR gain = best THEN level ELSE {{out}} END
    ORDER BY place ASC) AS levels
FROM (
    SELECT place, any_value(level) AS level, any_value(total) AS total, -sum(size * ln(of_class / total)) AS entropy,
           sum(size * ln(size * total / of_value / of_class))
               - (count(DISTINCT [value]) - 1) * (count(DISTINCT [class]) - 1) / 2e0 AS gain,
           max(gain) OVER () AS best
    FROM (
        SELECT *, sum(size) OVER (PARTITION BY place) AS total, sum(size) OVER (PARTITION BY place, value) AS of_value,
               sum(size) OVER (PARTITION BY place, class) AS of_class
        FROM (
            SELECT place, level, value, class, sum(size)::DOUBLE AS size
            FROM (SELECT unnest(range(1, len(levels) + 1)) AS place, unnest(levels) AS level, unnest({_GENERAL})
                AS value, class, size FROM _cells, (FROM _fitting))
            GROUP BY ALL
        )
    )
    GROUP BY place
)
"""

# The attribute with the most values goes up a rung, again and again. The first state with few enough cells stands.
_FEW_ENOUGH = f"""
SELECT arg_min(levels, turn) AS levels FROM (
    SELECT turn, levels, count(DISTINCT {_GENERAL}) AS cells
    FROM (
        SELECT turn, list(level ORDER BY place ASC) AS levels FROM (
            SELECT t.turn, r.place, min(r.level) AS level
            FROM (SELECT row_number() OVER () AS turn FROM _rungs) t
            JOIN (
                SELECT place, level, row_number() OVER (ORDER BY size DESC, place DESC) AS turn
                FROM _rungs, (FROM {{levels}}) WHERE level >= levels[place]
            ) r ON r.turn >= t.turn OR r.level = {{out}}
            GROUP BY ALL
        )
        GROUP BY turn
    ), (SELECT DISTINCT ladders FROM _cells)
    GROUP BY turn, levels
)
WHERE cells <= {{most}}
"""

_SHIFTED = """
SELECT list(own[list_reduce(
    [len(list_filter(own, lambda each: each <= levels[place]))] || ({shifts}::BIGINT[][])[place],
    lambda rung, shift: least(greatest(rung + shift, 1), len(own))
)] ORDER BY place ASC) AS levels
FROM (SELECT place, list(level ORDER BY level ASC) AS own FROM _rungs GROUP BY place), (FROM {levels})
"""
