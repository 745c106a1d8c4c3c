"""A simple random sample of an exact size, in two scans. It depends on the rows' values and the seed, not their order.

The lowest hashes would not do, as equal rows would come all or none. So one scan counts rows in cells by their hash,
tickets such as "the third row of cell 7" are drawn from the counts, and another scan sorts only the cells that won.
"""

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Sql
from dbmine.prepare.groups import ROWS
from dbmine.quoting import listed, literal, name, sql
from dbmine.tasks.task import Findings, Request
from dbmine.tasks.transforms.plans import may_reread

_FEWER = "There are fewer rows than the size that was asked for, so the sample has them all."
_CELLS_PER_TICKET = 32
_KEYS = {"_group": Clause.FOR_EACH, "_stratum": Clause.ACCORDING_TO}

# Running totals are rounded from a random start, so the whole is exact and each stratum has its share on average.
_QUOTAS = """
    SELECT _group, _stratum, size::BIGINT AS size, through,
           ((through * wanted + start) // total - ((through - size) * wanted + start) // total)::BIGINT AS quota
    FROM (
        SELECT *, {wanted} AS wanted, hash({seed} + 1) % total AS start
        FROM (
            SELECT _group, _stratum, sum(members) AS size, sum(sum(members)) OVER (PARTITION BY _group) AS total,
                   sum(sum(members)) OVER (PARTITION BY _group ORDER BY _stratum ASC NULLS LAST) AS through
            FROM cells GROUP BY _group, _stratum
        )
    )
"""
# By Chernoff's bound, too few lots pass the filter less than once in 10^21. Runs keep the lists short.
_WITHOUT_REPLACEMENT = """
    SELECT _group, _stratum, _cell, _turn
    FROM (
        SELECT *, unnest(range(run, least(run + 1024, members))) + 1 AS _turn
        FROM (
            SELECT c.*, quota, (quota + 10 * sqrt(quota) + 100) / size * 2 ** 64 AS bound,
                   unnest(range(0, members, 1024)) AS run
            FROM cells c JOIN quotas q ON c._group = q._group AND c._stratum IS NOT DISTINCT FROM q._stratum
            WHERE members > 1 OR {first_lot} <= bound
        )
    )
    WHERE {lot} <= bound
    QUALIFY row_number() OVER ({by_stratum} ORDER BY {lot} ASC) <= quota
"""
_WITH_REPLACEMENT = """
    SELECT _group, _stratum, 0::UBIGINT AS _cell, 1 + (hash(hash(through, draw, {seed})) % size)::BIGINT AS _turn
    FROM (SELECT *, unnest(range(quota)) AS draw FROM quotas)
"""
# One query, so that all scans see the same rows.
_FOUND = """
    WITH cells AS MATERIALIZED (SELECT _group, _stratum, _cell, count(*) AS members FROM ({hashed}) GROUP BY ALL),
    quotas AS ({quotas}),
    tickets AS MATERIALIZED ({tickets})
    SELECT r._group, r._row AS _place, {columns}
    FROM (
        SELECT *, row_number() OVER (PARTITION BY {by_cell} ORDER BY _hash ASC, _row ASC) AS _turn
        FROM ({hashed}) SEMI JOIN tickets USING (_cell)
    ) r
    JOIN tickets t
    ON r._group = t._group AND r._stratum IS NOT DISTINCT FROM t._stratum AND r._cell = t._cell AND r._turn = t._turn
"""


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
    seed, wanted = settings["seed"], size or "(2 * total * {0} + {1}) // (2 * {1})".format(*fraction.as_integer_ratio())
    lot, first_lot = (f"hash(hash(_cell, {turn}, {seed}))" for turn in ("_turn", "1::BIGINT"))
    tickets = _WITH_REPLACEMENT if is_replaced else _WITHOUT_REPLACEMENT
    keys = [key for key, clause in _KEYS.items() if request.listed(clause)]  # a constant one slows a window down
    by_stratum = f"PARTITION BY {listed(keys)}" * bool(keys)
    found = sql(
        _FOUND,
        hashed=_hashed(request, " % 1" if is_replaced else f" % {_CELLS_PER_TICKET * size}" if size else ""),
        quotas=sql(_QUOTAS, wanted=wanted, seed=seed),
        tickets=sql(tickets, seed=seed, lot=lot, first_lot=first_lot, by_stratum=by_stratum),
        by_cell=listed([*keys, "_cell"]),
        columns=listed(f"r.{each.sql} AS {name(each.name)}" for each in own),
    )
    fewer = f"SELECT DISTINCT false, {literal(_FEWER)} FROM {ROWS} GROUP BY _group HAVING count(*) < {size}"
    steps = (*[Check("_fewer", fewer)] * bool(size and not is_replaced), Sql("_found", found))
    return Findings(steps, columns=tuple(each.name for each in own), are_rows=True, surveys_rows=may_reread(request))


def _hashed(request: Request, to_cell: str) -> str:
    values, target = listed(each.sql for each in request.listed(Clause.FROM)), request.single(Clause.ACCORDING_TO)
    hashed = f"SELECT *, {target.sql if target else 0} AS _stratum, hash({values}) AS _hash FROM {ROWS}"
    return f"SELECT *, _hash{to_cell} AS _cell FROM ({hashed})"
