"""A Markov chain, counted in SQL. Rows with the same time are one event, and nothing leads from one to another."""

from dbmine.language.syntax import Clause
from dbmine.plan import Sql
from dbmine.quoting import listed, sql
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
_EVENTS = """
    SELECT {keys}, item, dense_rank() OVER in_time AS step,
           count(item) OVER (in_time RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS size
    FROM (SELECT DISTINCT {keys}, moment, value0 AS item FROM _spelt)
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
"""
# A move into an event is shared among its items. The sums are ordered, so that equal probabilities stay equal.
_CHAIN = """
    SELECT _group, state, next_state, count,
           weight / sum(weight) OVER (PARTITION BY _group, state ORDER BY weight ASC
                                      ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS probability
    FROM (
        SELECT _group, state, next_state, sum(moves)::BIGINT AS count,
               sum(moves::DOUBLE / size ORDER BY size ASC) AS weight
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
    [value] = entries.values
    same = " AND ".join(f"a.{key} = b.{key}" for key in entries.keys)
    moves = sql(_MOVES, join="FULL JOIN" if entries.has_ends else "JOIN", same=same)
    spelt = _SPELT if value.is_collated else "FROM {entries}"
    tied = "Items with the same time are one event, with no transition among them: {rows}."
    missing = f"No transition leads to, from or across a missing {value.name}: {{rows}}."
    steps = (
        *entries.steps,
        Sql("_spelt", sql(spelt, entries=ENTRIES)),
        Sql("_events", sql(_EVENTS, keys=listed(entries.keys))),
        counting("_tied", tied, "FROM _events WHERE size > 1 AND item IS NOT NULL", "item"),
        counting("_missing", missing, "FROM _events WHERE size = 0", "event"),
        Sql("_moves", moves),
        Sql("_found", sql(_CHAIN)),
    )
    return Findings(steps, columns=TRANSITIONS, ranking=by_state(request))


def by_state(request: Request) -> tuple[str, ...]:
    """The order of transitions. The best are the commonest."""
    return ("count DESC", *BY_STATE) if request.top else BY_STATE
