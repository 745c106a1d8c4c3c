"""Sequential rules as a model: the items that are likely to come next in each sequence, in plain SQL."""

from dbmine.catalog.reading import Model
from dbmine.catalog.suggestions import basket_of, item_of, suggestion_columns
from dbmine.prepare.types import element_type, elements
from dbmine.prepare.values import NEW
from dbmine.quoting import listed, literal, sql

# A rule fits if its antecedent ends at the sequence's last event. Matches grow backward from there, a tail of
# the antecedent at a time. Without max_gap, the latest event that fits will always do.
_NEXT = """
WITH RECURSIVE _model_rules AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY confidence DESC, len(flatten(antecedent)) ASC, antecedent ASC) AS _place
    FROM ({rules})
),
_model_entries AS MATERIALIZED ({entries}),
_model_tails AS MATERIALIZED (
    SELECT *, row_number() OVER () AS _tail, dense_rank() OVER (ORDER BY antecedent[1]) AS _wanted FROM (
        SELECT DISTINCT antecedent[place:] AS antecedent
        FROM (SELECT antecedent, unnest(generate_series(1, len(antecedent))) AS place FROM _model_rules)
    )
),
_model_steps AS MATERIALIZED (
    SELECT coalesce(rest._tail, 0) AS _tail, own._tail AS _longer, own._wanted
    FROM _model_tails own LEFT JOIN _model_tails rest ON rest.antecedent = own.antecedent[2:]
),
_model_places AS MATERIALIZED (
    SELECT _basket, _wanted, {time_names}
    FROM _model_entries
    JOIN (SELECT DISTINCT _wanted, len(antecedent[1]) AS needed, unnest(antecedent[1]) AS _item FROM _model_tails)
        USING (_item)
    GROUP BY _basket, _wanted, {time_names}, needed HAVING count(*) = needed
),
_model_matches(_basket, _tail, _start, _end) AS (
    SELECT _basket, _longer, time, time
    FROM (SELECT _basket, max(time) AS time FROM _model_entries WHERE _item IS NOT NULL GROUP BY _basket)
    JOIN _model_places USING (_basket, time) JOIN _model_steps USING (_wanted)
    WHERE _tail = 0
    UNION ALL
    SELECT _basket, _longer, max(time), _end
    FROM _model_matches JOIN _model_steps USING (_tail) JOIN _model_places USING (_basket, _wanted)
    WHERE {fits}
    GROUP BY _basket, _longer, _end{apart}
),
_model_by_rule AS MATERIALIZED (
    SELECT _basket, _item, confidence AS score, antecedent FROM (
        SELECT _basket, _item, min(_place) AS _place
        FROM (SELECT DISTINCT _basket, _tail FROM _model_matches)
        JOIN (
            SELECT _tail, _place, unnest(consequent[1]) AS _item FROM _model_rules JOIN _model_tails USING (antecedent)
        ) USING (_tail)
        GROUP BY ALL
    ) JOIN _model_rules USING (_place)
),
_model_popular AS (
    SELECT _item, max(confidence / lift) AS score, row_number() OVER (ORDER BY round(score, 12) DESC, _item ASC) AS rank
    FROM (SELECT *, unnest(consequent[1]) AS _item FROM _model_rules)
    GROUP BY _item QUALIFY rank <= {top}
),
_model_next AS (
    SELECT _basket AS basket, _item AS item, score, is_fallback, antecedent, row_number() OVER (
        PARTITION BY _basket ORDER BY is_fallback ASC, round(score, 12) DESC, _item ASC
    ) AS rank
    FROM (
        SELECT *, false AS is_fallback FROM _model_by_rule
        UNION ALL BY NAME
        SELECT _basket, _item, score, true AS is_fallback
        FROM (SELECT DISTINCT _basket FROM _model_entries) CROSS JOIN _model_popular
        ANTI JOIN _model_by_rule USING (_basket, _item)
    )
    QUALIFY rank <= {top}
    ORDER BY _basket ASC, rank ASC
)
{result}
"""
# The last event is held out of each sequence that has an earlier one.
_SPLIT = """
WITH _model_split AS MATERIALIZED (
    SELECT *, time = max(time) OVER own AS _is_last FROM ({entries}) WHERE _item IS NOT NULL AND time IS NOT NULL
    WINDOW own AS (PARTITION BY _basket) QUALIFY min(time) OVER own < max(time) OVER own
)
FROM ({hits})
"""
_HITS = """
SELECT unnest([{metrics}], recursive := true) FROM (
    SELECT min(own.rank) AS own, min(popular.rank) AS popular
    FROM _model_split held
    LEFT JOIN _model_next own ON own.basket = held._basket AND own.item = held._item
    LEFT JOIN _model_popular popular ON popular._item = held._item
    WHERE _is_last GROUP BY _basket
)
"""
_CUTS = (1, 3, 5, 10)
# Over the best rank of a held-out item in each sequence, which is NULL for a miss.
_METRICS = {f"hit_rate_at_{cut}": f"avg(coalesce({{0}} <= {cut}, false)::INTEGER)" for cut in _CUTS}
_METRICS["sequences"] = "count(*)::DOUBLE"
_FITS = {"time": "time < _start", "earliest": "earliest < _start", "latest": "latest >= _start"}
_FITS["deadlines"] = "deadlines >= _end"
RULE = "antecedent, consequent, confidence, lift"


def suggested(model: Model, rows: str, rules: str, top: str, with_reasons: bool = False, prefix: str = "") -> str:
    result = f"SELECT {suggestion_columns(model, with_reasons, prefix)} FROM _model_next"
    return _next(model, _entries(model, rows), rules, top, result)


def hit_rates(model: Model, rows: str, rules: str) -> str:
    """How often an item of a sequence's last event is predicted from the rest, and by the commonest consequents."""
    metrics = listed(
        f"struct_pack(_place := {at}, metric := {literal(metric)}, "
        f"value := {measure.format('own')}, baseline := {measure.format('popular')})"
        for at, (metric, measure) in enumerate(_METRICS.items())
    )
    hits = _next(model, "FROM _model_split WHERE NOT _is_last", rules, str(max(_CUTS)), sql(_HITS, metrics=metrics))
    return sql(_SPLIT, entries=_entries(model, rows), hits=hits)


def _times(model: Model) -> dict[str, str]:
    return {each["name"]: each["source"] for each in model.columns if each["role"] == "limit"}


def _entries(model: Model, rows: str) -> str:
    """`_basket`, `_item` and the times."""
    item, time = item_of(model), next((each for each in model.columns if each["role"] == "time"), None)
    kind, at = item["kind"], f"({time['source']})::{time['kind']}" if time else "NULL"
    entries = f"SELECT {basket_of(model)} AS _basket, {item['source']} AS _item, {at} AS _at FROM {rows} {NEW}"
    if not time:
        places = "unnest(generate_series(1, greatest(len(_item), 1)))"
        entries = f"SELECT _basket, {elements('_item')} AS _item, {places} AS _at FROM ({entries})"
        kind = str(element_type(kind))
    typed = f"try_cast({elements('_item') if element_type(kind) else '_item'} AS {element_type(kind) or kind})"
    times = listed(f"{source} AS {name}" for name, source in _times(model).items())
    return f"SELECT DISTINCT _basket, {typed} AS _item, {times} FROM ({entries}) WHERE _basket IS NOT NULL"


def _next(model: Model, entries: str, rules: str, top: str, result: str) -> str:
    times = _times(model)
    return sql(
        _NEXT,
        rules=rules,
        entries=entries,
        time_names=listed(times),
        fits=" AND ".join(_FITS[name] for name in times),
        apart=", time" * ("latest" in times),
        top=top,
        result=result,
    )
