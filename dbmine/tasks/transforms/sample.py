"""A sample of an exact size. A hash of each row's values and the seed decides, so the order of the rows does not."""

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.quoting import listed, name, sql
from dbmine.tasks.task import Findings, Request

_FEWER = "There are fewer rows than the size that was asked for, so the sample has them all."

_DRAWN = """
    SELECT *, row_number() OVER (PARTITION BY _group, _stratum
        ORDER BY hash(_hash + _copy + {seed}) ASC, _hash ASC, _copy ASC)
        AS _turn
    FROM (
        SELECT *, row_number() OVER (PARTITION BY _group, _hash ORDER BY _row ASC) * 4294967296::HUGEINT AS _copy
        FROM _hashed
    )
    {cut}
"""
# Running totals are rounded, so each stratum is within one row of its share and the whole is exact.
_QUOTAS = """
    SELECT _group, _stratum, size,
           ((2 * through * {share} + {whole}) // (2 * {whole})
               - (2 * (through - size) * {share} + {whole}) // (2 * {whole}))::BIGINT AS quota
    FROM (
        SELECT _group, _stratum, count(*) AS size, sum(count(*)) OVER (PARTITION BY _group) AS total,
               sum(count(*)) OVER (PARTITION BY _group ORDER BY _stratum ASC NULLS LAST) AS through
        FROM _hashed GROUP BY _group, _stratum
    )
"""


def plan_sample(request: Request) -> Findings:
    settings, own, target = request.settings, request.listed(Clause.FROM), request.single(Clause.ACCORDING_TO)
    if bool(settings["size"]) == bool(settings["fraction"]):
        raise request.refuse(
            "A sample needs either a size, as in WITH size 100, or a fraction, as in WITH fraction 10%.", "fraction"
        )
    if (settings["fraction"] or 0) > 1 and not settings["replacement"]:
        raise request.refuse("A fraction over 100% needs replacement true.", "fraction")
    seed, values = settings["seed"], listed(each.sql for each in own)
    share, whole = settings["fraction"].as_integer_ratio() if settings["fraction"] else (settings["size"], "total")
    hashed = f"SELECT _group, _row, {target.sql if target else 0} AS _stratum, hash({values}) AS _hash FROM {ROWS}"
    is_cut = settings["size"] and not settings["replacement"]  # then DuckDB keeps a heap, and does not sort
    drawn = sql(_DRAWN, seed=seed, cut=f"QUALIFY _turn <= {settings['size']}" if is_cut else "")
    quotas = sql(_QUOTAS, share=share, whole=whole)
    turns, test = "FROM _quotas", "d._turn <= q.quota"
    if settings["replacement"]:
        turn = (
            f"1 + (hash(hash(_stratum) + 4294967296::HUGEINT * unnest(range(quota)) + {seed}) % size::UBIGINT)::BIGINT"
        )
        turns, test = f"SELECT _group, _stratum, {turn} AS turn FROM _quotas", "d._turn = q.turn"
    request.refuse_clash([each.name for each in own])
    found = (
        f"SELECT d._group, d._row AS _place, {listed(f'r.{each.sql} AS {name(each.name)}' for each in own)}\n"
        f"FROM _drawn d JOIN ({turns}) q ON d._group = q._group "
        f"AND d._stratum IS NOT DISTINCT FROM q._stratum AND {test}\nJOIN {ROWS} r ON r._row = d._row"
    )
    fewer = Check("_fewer", f"SELECT DISTINCT false, '{_FEWER}' FROM _quotas WHERE quota > size")
    steps: tuple[Step, ...] = (
        Sql("_hashed", hashed),
        Sql("_drawn", drawn),
        Sql("_quotas", quotas),
        *([] if settings["replacement"] else [fewer]),
        Sql("_found", found),
    )
    return Findings(steps, columns=tuple(each.name for each in own), are_rows=True)
