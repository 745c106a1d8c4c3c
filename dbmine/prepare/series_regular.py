"""Finds, with no sort, the series that have one row for each step and need no study of their gaps.

The n times of such a series are at the places 0 to n - 1 of its span. n values are those places if each occurs an odd
number of times, which is so if the exclusive or of their 64-bit hashes is that of the places.
"""

from dbmine.plan import Sql
from dbmine.quoting import sql

REGULAR = "_regular"  # `_series`, `_origin`, `_start`, `_span`, `_count`, and the one gap as `_low`


def regular_steps(timed: str, longest: float | None, is_exact: bool) -> list[Sql]:
    """`longest`: gaps from that on depend on the calendar, and are left out. `is_exact`: the clock has no rounding."""
    extents = sql(
        """
        SELECT _series, min(_time) AS _origin, min(_clock) AS _start, (max(_clock) - min(_clock))::DOUBLE AS _span,
               count(*) AS _count, _span / (_count - 1) AS _low
        FROM {timed}
        GROUP BY _series
        HAVING _span > 0 AND isfinite(_span){short}
        """,
        timed=timed,
        short=f" AND _low < {longest}" * bool(longest),
    )
    place = "(_clock - _start)::DOUBLE / _low"
    regular = sql(
        """
        SELECT _series, _origin, _start, _span, _count, _low
        FROM _extents
        JOIN (
            SELECT _series, bit_xor(hash({place})) AS _hash FROM {timed} JOIN _extents USING (_series) GROUP BY _series
        ) USING (_series)
        SEMI JOIN (
            SELECT _count, bit_xor(hash(_place::DOUBLE)) AS _hash
            FROM (SELECT _count, unnest(range(_count)) AS _place FROM (SELECT DISTINCT _count FROM _extents))
            GROUP BY _count
        ) USING (_count, _hash)
        """,
        place=place if is_exact else f"round({place}, 6)",
        timed=timed,
    )
    return [Sql("_extents", extents), Sql(REGULAR, regular)]
