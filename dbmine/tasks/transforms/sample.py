"""A simple random sample of an exact size. It depends on the rows' values and the seed, and not on their order.

The lowest hashes would not do, as equal rows would come all or none. So a row's hash puts it in a cell, where it has a
turn, and lots are drawn for the pairs of cell and turn. That needs only each cell's count, so for a small sample one
scan counts and another sorts just the cells that won.
"""

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Sql
from dbmine.prepare.groups import ROWS
from dbmine.quoting import listed, literal, name, sql
from dbmine.tasks.task import Findings, Request
from dbmine.tasks.transforms.plans import may_reread

_FEWER = "There are fewer rows than the size that was asked for, so the sample has them all."
_SMALL = 100_000  # rows of a sample
_CELLS_PER_ROW = 32  # of a small sample
_KEYS = {"_group": Clause.FOR_EACH, "_stratum": Clause.ACCORDING_TO}

# All is one query, so that its scans see the same rows. Running totals are rounded from a random start, so the whole is
# exact and each stratum has its share on average.
_QUOTAS = """
    WITH cells AS MATERIALIZED (
        SELECT _group, _stratum, {cell} AS _cell, count(*) AS members FROM {hashed} GROUP BY ALL
    ),
    totals AS (
        SELECT _group, _stratum, sum(members) AS size, sum(size) OVER (PARTITION BY _group) AS total,
               sum(size) OVER (PARTITION BY _group ORDER BY _stratum ASC NULLS LAST) AS through
        FROM cells GROUP BY _group, _stratum
    ),
    quotas AS (
        SELECT _group, _stratum, size::BIGINT AS size, through,
               ((through * wanted + start) // total - ((through - size) * wanted + start) // total)::BIGINT AS quota
        FROM (SELECT *, {wanted} AS wanted, hash({seed}::BIGINT + 1) % total AS start FROM totals)
    )
"""
_TURNS = "(SELECT *, row_number() OVER ({partition} ORDER BY _hash ASC, _row ASC) AS _turn FROM {rows})"
# By Chernoff's bound, too few lots pass the filter less than once in 10^21.
_WINNERS = """
    SELECT a.*, hash(hash(_cell, _turn, {seed})) AS _lot
    FROM {turns} a JOIN quotas b ON {same}
    WHERE _lot <= (quota + 10 * sqrt(quota) + 100) / size * 2 ** 64
    QUALIFY row_number() OVER ({partition} ORDER BY _lot ASC) <= quota
"""
# In runs, which keep the lists short.
_COUNTED_TURNS = """
    (SELECT *, unnest(range(run, least(run + 1024, members))) + 1 AS _turn
     FROM (SELECT *, unnest(range(0, members, 1024)) AS run FROM cells))
"""
_DRAWS = """
    SELECT _row
    FROM {turns} a JOIN (SELECT *, unnest(range(quota)) AS draw FROM quotas) b
    ON {same} AND _turn = 1 + (hash(hash(through, draw, {seed})) % size::UBIGINT)::BIGINT
"""
_SAME = "a._group = b._group AND a._stratum IS NOT DISTINCT FROM b._stratum"


def plan_sample(request: Request) -> Findings:
    settings, own = request.settings, request.listed(Clause.FROM)
    size, fraction, is_replaced = settings["size"], settings["fraction"], settings["replacement"]
    if bool(size) == bool(fraction):
        raise request.refuse(
            "A sample needs either a size, as in WITH size 100, or a fraction, as in WITH fraction 10%.", "fraction"
        )
    if (fraction or 0) > 1 and not is_replaced:
        raise request.refuse("A fraction over 100% needs replacement true.", "fraction")
    request.refuse_clash([each.name for each in own])
    columns = listed(f"{each.sql} AS {name(each.name)}" for each in own)
    found = Sql("_found", f"SELECT _group, _row AS _place, {columns}\nFROM (\n{_drawn(request)}\n)")
    fewer = f"SELECT DISTINCT false, {literal(_FEWER)} FROM {ROWS} GROUP BY _group HAVING count(*) < {size}"
    steps = (Check("_fewer", fewer), found) if size and not is_replaced else (found,)
    return Findings(steps, columns=tuple(each.name for each in own), are_rows=True, surveys_rows=may_reread(request))


def _drawn(request: Request) -> str:
    size, fraction, seed, is_replaced = (request.settings[each] for each in ("size", "fraction", "seed", "replacement"))
    values, target = listed(each.sql for each in request.listed(Clause.FROM)), request.single(Clause.ACCORDING_TO)
    hashed = f"(SELECT *, {target.sql if target else 0} AS _stratum, hash({values}) AS _hash FROM {ROWS})"
    is_small = size and size <= _SMALL and not is_replaced
    cell = f"_hash % {_CELLS_PER_ROW * size}" if is_small else "_hash"
    wanted = size or "(2 * total * {0} + {1}) // (2 * {1})".format(*fraction.as_integer_ratio())
    quotas = sql(_QUOTAS, cell=cell if is_small else 0, hashed=hashed, wanted=wanted, seed=seed)
    cells, parts = f"(SELECT *, {cell} AS _cell FROM {hashed})", {"same": _SAME, "seed": seed}
    if is_small:
        winners = sql(_WINNERS, turns=sql(_COUNTED_TURNS), partition=_partition(request), **parts)
        turns = sql(_TURNS, partition=_partition(request, "_cell"), rows=f"{cells} a SEMI JOIN winners USING (_cell)")
        won = f"{_SAME} AND a._cell = b._cell AND a._turn = b._turn"
        return f"{quotas},\nwinners AS MATERIALIZED ({winners})\nFROM {turns} a SEMI JOIN winners b ON {won}"
    if is_replaced:
        chosen = sql(_DRAWS, turns=sql(_TURNS, partition=_partition(request), rows=f"{hashed} a"), **parts)
    else:
        turns = sql(_TURNS, partition=_partition(request, "_cell"), rows=f"{cells} a")
        chosen = f"SELECT _row FROM ({sql(_WINNERS, turns=turns, partition=_partition(request), **parts)})"
    return f"{quotas}\nFROM {ROWS} JOIN ({chosen}) USING (_row)"


def _partition(request: Request, *more: str) -> str:
    """A key that is constant would slow the window down."""
    keys = [*(f"a.{key}" for key, clause in _KEYS.items() if request.listed(clause)), *more]
    return f"PARTITION BY {listed(keys)}" * bool(keys)
