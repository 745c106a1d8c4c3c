"""WEIGHTED BY. Weights become whole numbers of a small unit, so that their sums are exact in any order."""

from dataclasses import dataclass

from dbmine.plan import Check, Column, Step, Tally
from dbmine.prepare.types import decimals
from dbmine.quoting import literal, sql

_MAX_DECIMALS = 9
_MAX_TOTAL = 4e18


@dataclass(frozen=True)
class Weight:
    column: Column

    @property
    def unit(self) -> int:
        """What a weight of 1 becomes."""
        return int(10 ** min(decimals(self.column.type), _MAX_DECIMALS))

    @property
    def sql(self) -> str:
        wide = "DOUBLE" if self.column.type in ("FLOAT", "DOUBLE") else f"DECIMAL(28, {_MAX_DECIMALS})"
        return f"try_cast(try_cast({self.column.sql} AS {wide}) * {self.unit} AS BIGINT)"

    def checks(self, keyed: str) -> list[Step]:
        """`keyed` has `_group`, `basket` and the column."""
        tally = sql(
            """
            SELECT bool_or(has_null) AS has_null, min(least) AS lowest, sum(most::DOUBLE) AS total,
                   min(struct_pack(least, most)) FILTER (least <> most) AS unequal
            FROM (
                SELECT min({value}) AS least, max({value}) AS most, count({value}) < count(*) AS has_null
                FROM {keyed}
                WHERE basket IS NOT NULL
                GROUP BY _group, basket
            )
            """,
            value=self.column.sql,
            keyed=keyed,
        )
        faults = sql(
            """
            SELECT true, 'WEIGHTED BY ' || {name} || ': ' || fault
            FROM (
                SELECT CASE
                    WHEN bool_or(has_null) THEN 'a weight is NULL. Use coalesce, or leave such rows out.'
                    WHEN min(lowest) < 0 THEN format('a weight is negative ({{}}).', min(lowest))
                    WHEN count(unequal) > 0 THEN format(
                        'the weight differs within a basket, from {{}} to {{}}. A basket has one weight.',
                        min(unequal).least, min(unequal).most)
                    WHEN NOT sum(total) <= {most} THEN 'weights must be finite and total at most {most:g}. '
                        'Whole ones, cast to BIGINT, may total 4e+18.'
                END AS fault
                FROM _weight_tally
            )
            WHERE fault IS NOT NULL
            """,
            name=literal(self.column.name),
            most=_MAX_TOTAL / self.unit,
        )
        return [Tally("_weight_tally", tally), Check("_weight_checks", faults)]
