"""A Markov chain, counted in SQL. Rows with the same time are one event, and nothing leads from one to another."""

from dbmine.language.syntax import Clause
from dbmine.plan import Sql
from dbmine.quoting import listed, literal, sql
from dbmine.tasks.states.entries import ENTRIES, counting, entries_of
from dbmine.tasks.task import Findings, Request

TRANSITIONS = ("state", "next_state", "probability", "count")
BY_STATE = ("state ASC NULLS FIRST", "probability DESC", "next_state ASC NULLS LAST")

# Of the spellings that a collation holds equal, always show the same one.
_SPELT = """
    SELECT e.* REPLACE (spelling AS value0)
    FROM {entries} e
    LEFT JOIN (SELECT value0, min(value0 COLLATE "binary") AS spelling FROM {entries} GROUP BY value0) USING (value0)
"""
# Sequences with no tie need only each row's successor, which costs a fraction of the join that the others need.
_NEXT = """
    SELECT {keys}, moment, value0 AS item, lead(value0) OVER in_time AS next_item,
           lead(moment) OVER in_time AS next_moment, row_number() OVER in_time = 1 AS is_first
    FROM _spelt
    WINDOW in_time AS (PARTITION BY {keys} ORDER BY moment ASC)
"""
_UNTIED = """
    SELECT _group, item, next_item, is_first, next_moment IS NULL AS is_last, count(*) AS moves
    FROM _next ANTI JOIN _with_ties USING ({keys})
    GROUP BY ALL
"""
_EVENTS = """
    SELECT {keys}, item, dense_rank() OVER in_time AS step,
           count(item) OVER (in_time RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS size
    FROM (SELECT DISTINCT {keys}, moment, item FROM _next SEMI JOIN _with_ties USING ({keys}))
    WINDOW in_time AS (PARTITION BY {keys} ORDER BY moment ASC)
"""
# The outer join gives the starts and the ends. A missing item keeps its step, so that no move is made across it.
_MOVES = """
    SELECT coalesce(a._group, b._group) AS _group, a.item AS state, b.item AS next_state,
           coalesce(b.size, 1) AS size, count(*) AS moves
    FROM _events a
    {join} _events b ON {same} AND a.step + 1 = b.step
    WHERE (a.step IS NULL OR a.item IS NOT NULL) AND (b.step IS NULL OR b.item IS NOT NULL)
    GROUP BY coalesce(a._group, b._group), a.item, b.item, coalesce(b.size, 1)
    UNION ALL
    SELECT _group, item, next_item, 1, moves FROM _untied
    WHERE item IS NOT NULL AND (next_item IS NOT NULL OR is_last AND {has_ends})
    UNION ALL
    SELECT _group, NULL, item, 1, moves FROM _untied WHERE item IS NOT NULL AND is_first AND {has_ends}
"""
_MISSING = """
    FROM (SELECT 0 FROM _events WHERE size = 0 UNION ALL SELECT unnest(range(moves)) FROM _untied WHERE item IS NULL)
"""
# A move into an event is shared among its items. The sums are ordered, so that equal probabilities stay equal.
_CHAIN = """
    SELECT _group, state, next_state, count,
           weight / sum(weight) OVER (PARTITION BY _group, state ORDER BY weight ASC
                                      ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS probability
    FROM (
        SELECT _group, state, next_state, sum(moves)::BIGINT AS count,
               coalesce(sum(moves) FILTER (size = 1), 0)
                   + coalesce(list_sum(list_sort(list(moves::DOUBLE / size) FILTER (size > 1), 'ASC')), 0) AS weight
        FROM _moves
        GROUP BY _group, state, next_state
    )
"""


def plan_markov(request: Request) -> Findings:
    for setting in ("states", "restarts", "seed", "prefix"):
        if request.is_given(setting):
            raise request.refuse(f"{setting} is for USING hmm.", setting)
    if request.display == "emissions":
        raise request.refuse("DISPLAY AS emissions is for USING hmm.", Clause.DISPLAY_AS)
    entries = entries_of(request)
    [value], keys = entries.values, listed(entries.keys)
    same = " AND ".join(f"a.{key} = b.{key}" for key in entries.keys)
    moves = sql(_MOVES, join="FULL JOIN" if entries.has_ends else "JOIN", same=same, has_ends=literal(entries.has_ends))
    spelt = _SPELT if value.is_collated else "FROM {entries}"
    tied = "Items with the same time are one event, with no transition among them: {rows}."
    missing = f"No transition leads to, from or across a missing {value.name}: {{rows}}."
    steps = (
        *entries.steps,
        Sql("_spelt", sql(spelt, entries=ENTRIES)),
        Sql("_next", sql(_NEXT, keys=keys)),
        Sql("_with_ties", f"SELECT DISTINCT {keys} FROM _next WHERE moment = next_moment"),
        Sql("_untied", sql(_UNTIED, keys=keys)),
        Sql("_events", sql(_EVENTS, keys=keys)),
        counting("_tied", tied, "FROM _events WHERE size > 1 AND item IS NOT NULL", "item"),
        counting("_missing", missing, sql(_MISSING), "event"),
        Sql("_moves", moves),
        Sql("_found", sql(_CHAIN)),
    )
    return Findings(steps, columns=TRANSITIONS, ranking=by_state(request))


def by_state(request: Request) -> tuple[str, ...]:
    """The order of transitions. The best are the commonest."""
    return ("count DESC", *BY_STATE) if request.top else BY_STATE
