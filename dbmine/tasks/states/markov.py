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
# `is_tied` is NULL in a sequence's last row.
_NEXT = """
    SELECT {keys}, moment, value0 AS item, lead(value0) OVER in_time AS next_item,
           moment = lead(moment) OVER in_time AS is_tied, row_number() OVER in_time = 1 AS is_first
    FROM _spelt
    WINDOW in_time AS (PARTITION BY {keys} ORDER BY moment ASC)
"""
_EVENTS = """
    SELECT {keys}, item, dense_rank() OVER in_time AS step,
           count(item) OVER (in_time RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS size
    FROM (SELECT DISTINCT {keys}, moment, item FROM _next SEMI JOIN _with_ties USING ({keys}))
    WINDOW in_time AS (PARTITION BY {keys} ORDER BY moment ASC)
"""
# The outer join gives the starts and the ends. A missing item keeps its step, so that no move is made across it.
# A move into an event is shared among its items. The shares' sum is ordered, so that equal probabilities stay equal.
_TIED_MOVES = """
    SELECT _group, state, next_state, sum(moves)::BIGINT AS moves,
           list_sum(list_sort(list(moves::DOUBLE / size), 'ASC')) AS shares
    FROM (
        SELECT coalesce(a._group, b._group) AS _group, a.item AS state, b.item AS next_state,
               coalesce(b.size, 1) AS size, count(*) AS moves
        FROM _events a
        {join} _events b ON {same} AND a.step + 1 = b.step
        WHERE (a.step IS NULL OR a.item IS NOT NULL) AND (b.step IS NULL OR b.item IS NOT NULL)
        GROUP BY coalesce(a._group, b._group), a.item, b.item, coalesce(b.size, 1)
    )
    GROUP BY _group, state, next_state
"""
_MISSING = "FROM (SELECT 0 FROM _events WHERE size = 0 UNION ALL SELECT 0 {untied} WHERE item IS NULL)"
_UNTIED_MOVES = """
    SELECT _group, state, next_state, count(*) AS moves
    FROM (
        SELECT _group, item AS state, next_item AS next_state {untied}
        WHERE item IS NOT NULL AND (next_item IS NOT NULL OR is_tied IS NULL AND {has_ends})
        UNION ALL
        SELECT _group, NULL, item {untied} WHERE item IS NOT NULL AND is_first AND {has_ends}
    )
    GROUP BY ALL
"""
# A state's weights add up to a whole number, so rounding makes their order of no account.
_CHAIN = """
    SELECT * EXCLUDE (weight), weight / round(sum(weight) OVER (PARTITION BY _group, state)) AS probability
    FROM (
        SELECT coalesce(u._group, t._group) AS _group, coalesce(u.state, t.state) AS state,
               coalesce(u.next_state, t.next_state) AS next_state, coalesce(u.moves, 0) + coalesce(t.moves, 0) AS count,
               coalesce(u.moves, 0) + coalesce(shares, 0) AS weight
        FROM _untied_moves u
        FULL JOIN _tied_moves t
            ON u._group = t._group AND u.state IS NOT DISTINCT FROM t.state
            AND u.next_state IS NOT DISTINCT FROM t.next_state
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
    untied = f"FROM _next ANTI JOIN _with_ties USING ({keys})"
    spelt = _SPELT if value.is_collated else "FROM {entries}"
    tied = "Items with the same time are one event, with no transition among them: {rows}."
    missing = f"No transition leads to, from or across a missing {value.name}: {{rows}}."
    steps = (
        *entries.steps,
        Sql("_spelt", sql(spelt, entries=ENTRIES)),
        Sql("_next", sql(_NEXT, keys=keys)),
        Sql("_with_ties", f"SELECT DISTINCT {keys} FROM _next WHERE is_tied"),
        Sql("_events", sql(_EVENTS, keys=keys)),
        counting("_tied", tied, "FROM _events WHERE size > 1 AND item IS NOT NULL", "item"),
        counting("_missing", missing, sql(_MISSING, untied=untied), "event"),
        Sql("_tied_moves", sql(_TIED_MOVES, join="FULL JOIN" if entries.has_ends else "JOIN", same=same)),
        Sql("_untied_moves", sql(_UNTIED_MOVES, untied=untied, has_ends=literal(entries.has_ends))),
        Sql("_found", sql(_CHAIN)),
    )
    return Findings(steps, columns=TRANSITIONS, ranking=by_state(request), surveys_rows=True)


def by_state(request: Request) -> tuple[str, ...]:
    """The order of transitions. The best are the commonest."""
    return ("count DESC", *BY_STATE) if request.top else BY_STATE
