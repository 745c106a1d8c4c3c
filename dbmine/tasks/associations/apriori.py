"""Apriori (Agrawal and Srikant 1994) in plain SQL. A recursive CTE grows all itemsets by one item at each round."""

from dbmine.plan import Check, Sql, Step
from dbmine.prepare.baskets import BASKETS
from dbmine.quoting import literal, sql
from dbmine.tasks.associations.thresholds import Thresholds

_TOTALS = """
    SELECT _group, sum(weight) AS n, greatest((sum(weight) * {share} + {whole} - 1) // {whole}, {floor}) AS min_count
    FROM (SELECT DISTINCT _group, basket, weight FROM _distinct)
    GROUP BY _group
"""
_FREQUENT = """
    SELECT _group, number AS basket, item, weight, min_count
    FROM _distinct
    JOIN (SELECT *, row_number() OVER () AS number FROM (SELECT DISTINCT basket FROM _distinct)) USING (basket)
    JOIN (
        SELECT _group, item, min_count FROM _distinct JOIN _totals USING (_group) GROUP BY ALL
        HAVING sum(weight) >= min_count
    ) USING (_group, item)
"""
# Each itemset carries its baskets. One whose count survives k more items has 2^k supersets, which gives an early end.
_LEVELS = """
    WITH RECURSIVE levels(_group, itemset, n_both, baskets, so_far) AS (
        SELECT _group, [item], sum(weight), list(basket), count(*) OVER () FROM _frequent GROUP BY _group, item
        UNION ALL
        SELECT l._group, list_append(itemset, item), sum(weight), list(l.basket), so_far + count(*) OVER () AS found
        FROM (SELECT * EXCLUDE (baskets), unnest(baskets) AS basket FROM levels WHERE len(itemset) < {max_length}) l
        JOIN _frequent f ON f._group = l._group AND f.basket = l.basket AND f.item > l.itemset[-1]
        GROUP BY l._group, itemset, n_both, so_far, item, min_count
        HAVING sum(weight) >= min_count
        QUALIFY CASE
            WHEN found <= {most} AND least(
                count(*) FILTER (sum(weight) = n_both) OVER (PARTITION BY l._group, itemset),
                {max_length} - len(itemset)
            ) <= log2({most}) THEN true
            ELSE error({too_many})
        END
    )
    SELECT _group, itemset, n_both::BIGINT AS n_both, n::BIGINT AS n FROM levels JOIN _totals USING (_group)
"""
# Each bit of a mask puts one of the itemset's items in the consequent.
_CONFIDENT = """
    SELECT s._group, antecedent, consequent, s.n_both, l.n_both AS n_left, r.n_both AS n_right, s.n
    FROM (
        SELECT *, [item FOR item, place IN itemset IF (mask >> (place - 1)) & 1 = 0] AS antecedent,
                  [item FOR item, place IN itemset IF (mask >> (place - 1)) & 1 = 1] AS consequent
        FROM (SELECT *, unnest(range(1, (1::BIGINT << len(itemset)) - 1)) AS mask FROM _levels)
        WHERE bit_count(mask) <= {max_consequent}
    ) s
    JOIN _levels l ON l._group = s._group AND l.itemset = antecedent
    JOIN _levels r ON r._group = s._group AND r.itemset = consequent
    WHERE s.n_both::HUGEINT * {of} >= l.n_both::HUGEINT * {confidence}
"""
_RULES = """
    FROM _confident r
    WHERE len(antecedent) + len(consequent) >= {min_length}
      AND n_both::HUGEINT * n * {lift.denominator} {reaches} n_left::HUGEINT * n_right * {lift.numerator}
"""
_NOT_REDUNDANT = """
    AND NOT EXISTS (
        FROM _confident g
        WHERE g._group = r._group AND g.consequent = r.consequent AND len(g.antecedent) < len(r.antecedent)
          AND g.n_both::HUGEINT * r.n_left >= r.n_both::HUGEINT * g.n_left AND list_has_all(r.antecedent, g.antecedent)
    )
"""
_FINDINGS = """
    SELECT false, format('Left out for a NULL in PER: {{:,}} row{{}}.', count(*), if(count(*) = 1, '', 's'))
    FROM {baskets} WHERE basket IS NULL HAVING count(*) > 0
    UNION ALL
    SELECT count(*) > 0,
           if(count(*) > 0, {too_many}, 'Nothing was found. USING fpgrowth says what would give something.')
    FROM _mined_sets HAVING count(*) NOT BETWEEN 1 AND {max_results}
"""


def apriori_steps(is_rules: bool, is_weighted: bool, limits: Thresholds) -> list[Step]:
    """Steps up to `_mined_sets`, with the sets and counts that the kernel gives."""

    def too_many(what: str, limit: int) -> str:
        return literal(
            f"There are more {what} than max_results ({limit:,}). "
            "Raise support, set a lower max_length, or raise max_results."
        )

    small, boundary, large = limits.floors
    max_results = limits.max_results
    most = limits.max_itemsets if limits.min_length > 1 else max_results
    weight = "weight" if is_weighted else "1 AS weight"
    steps: list[Step] = [
        Sql("_distinct", f"SELECT DISTINCT _group, basket, item, {weight} FROM {BASKETS} WHERE basket IS NOT NULL"),
        *level_steps(
            limits.support.as_integer_ratio(),
            f"CASE WHEN sum(sum(weight)) OVER () < {boundary} THEN {small} ELSE {large} END",
            limits.max_length or 2**31,
            most,
            too_many("itemsets", most),
        ),
    ]
    if is_rules:
        rules = sql(
            _RULES, min_length=limits.min_length, lift=limits.lift.value, reaches=">" if limits.lift.is_strict else ">="
        )
        steps += [
            confident_step(limits.confidence.value.as_integer_ratio(), limits.max_consequent or 64),
            Sql("_mined_sets", rules if limits.redundant else f"{rules}\n{sql(_NOT_REDUNDANT)}"),
        ]
    else:
        steps.append(Sql("_mined_sets", f"FROM _levels WHERE len(itemset) >= {limits.min_length}"))
    findings = sql(
        _FINDINGS,
        baskets=BASKETS,
        max_results=max_results,
        too_many=too_many("rules" if is_rules else "itemsets", max_results),
    )
    return [*steps, Check("_apriori_checks", findings)]


def level_steps(support: tuple[object, object], floor: str, max_length: object, most: int, too_many: str) -> list[Sql]:
    """From `_distinct` to `_levels`, the frequent itemsets. `support` is a fraction's two parts. All may be SQL."""
    return [
        Sql("_totals", sql(_TOTALS, share=support[0], whole=support[1], floor=floor)),
        Sql("_frequent", sql(_FREQUENT)),
        Sql("_levels", sql(_LEVELS, max_length=max_length, most=most, too_many=too_many)),
    ]


def confident_step(confidence: tuple[object, object], max_consequent: object) -> Sql:
    return Sql("_confident", sql(_CONFIDENT, confidence=confidence[0], of=confidence[1], max_consequent=max_consequent))
