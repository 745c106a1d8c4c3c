"""WEIGHTED BY. Weights become whole numbers of a small unit, so that their sums are exact in any order."""

from dataclasses import dataclass

from dbmine.plan import Check, Column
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
        wide = "DOUBLE" if self.column.type in ("FLOAT", "DOUBLE") else f"DECIMAL(38, {_MAX_DECIMALS})"
        return f"try_cast(try_cast({self.column.sql} AS {wide}) * {self.unit} AS BIGINT)"

    def check(self, keyed: str) -> Check:
        """`keyed` has `_group`, `basket` and the column."""
        query = sql(
            """
            SELECT true, 'WEIGHTED BY ' || {name} || ': ' || fault
            FROM (
                SELECT CASE
                    WHEN bool_or(has_null) THEN 'a weight is NULL. Use coalesce, or leave such rows out.'
                    WHEN min(least) < 0 THEN format('a weight is negative ({{}}).', min(least))
                    WHEN bool_or(least <> most) THEN format(
                        'the weight differs within a basket, from {{}} to {{}}. A basket has one weight.',
                        min((least, most)) FILTER (least <> most)[1], min((least, most)) FILTER (least <> most)[2])
                    WHEN NOT sum(most::DOUBLE) <= {most} THEN 'weights must be finite and total at most {most:g}. '
                        'Whole ones, cast to BIGINT, may total 4e+18.'
                END AS fault
                FROM (
                    SELECT min({value}) AS least, max({value}) AS most, count({value}) < count(*) AS has_null
                    FROM {keyed}
                    WHERE basket IS NOT NULL
                    GROUP BY _group, basket
                )
            )
            WHERE fault IS NOT NULL
            """,
            name=literal(self.column.name),
            value=self.column.sql,
            keyed=keyed,
            most=_MAX_TOTAL / self.unit,
        )
        return Check("_weight_checks", query)
