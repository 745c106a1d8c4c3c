"""Sequential rules as a model: the items that are likely to come next in each sequence, in plain SQL."""

from dbmine.catalog.reading import Model
from dbmine.catalog.suggestions import Lists, as_in_rules, basket_of, item_of, labels_step
from dbmine.prepare.types import element_type, elements
from dbmine.prepare.values import NEW
from dbmine.quoting import listed, literal, sql

# A rule fits if its antecedent ends at the sequence's last event. Matches grow backward from there, a tail of
# the antecedent at a time. Without max_gap, the latest event that fits will always do.
_NEXT = """
WITH RECURSIVE {labels}_model_rules AS MATERIALIZED (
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
    SELECT _basket, _item, confidence AS score, false AS is_fallback, antecedent FROM (
        SELECT _basket, _item, min(_place) AS _place
        FROM (SELECT DISTINCT _basket, _tail FROM _model_matches)
        JOIN (
            SELECT _tail, _place, unnest(consequent[1]) AS _item FROM _model_rules JOIN _model_tails USING (antecedent)
        ) USING (_tail)
        GROUP BY ALL
    ) JOIN _model_rules USING (_place)
),
_model_shares AS (
    SELECT _item, max(confidence / lift) AS score, true AS is_fallback
    FROM (SELECT *, unnest(consequent[1]) AS _item FROM _model_rules) GROUP BY _item
),
_model_popular AS (
    SELECT *, row_number() OVER (ORDER BY round(score, 12) DESC, _item ASC) AS rank
    FROM {shares} QUALIFY rank <= {depth}
),
_model_candidates AS (
    FROM _model_by_rule
    UNION ALL BY NAME
    SELECT _basket, _item, score, is_fallback
    FROM (SELECT DISTINCT _basket FROM _model_entries) CROSS JOIN _model_popular
    ANTI JOIN _model_by_rule USING (_basket, _item)
),
_model_next AS (
    SELECT *, row_number() OVER (
        PARTITION BY _basket ORDER BY is_fallback ASC, round(score, 12) DESC, _item ASC
    ) AS rank
    FROM {candidates} QUALIFY rank <= {top}
)
{result}
"""
# The last event is held out of each sequence that has an earlier one.
_SPLIT = """
WITH {labels}_model_split AS MATERIALIZED (
    SELECT *, time = max(time) OVER own AS _is_last FROM ({entries}) WHERE _item IS NOT NULL AND time IS NOT NULL
    WINDOW own AS (PARTITION BY _basket) QUALIFY min(time) OVER own < max(time) OVER own
)
FROM ({hits})
"""
_HITS = """
SELECT unnest([{metrics}], recursive := true) FROM (
    SELECT min(own.rank) AS own, min(popular.rank) AS popular
    FROM _model_split held
    LEFT JOIN _model_next own ON own._basket = held._basket AND own._item = held._item
    LEFT JOIN _model_popular popular ON popular._item = held._item
    WHERE _is_last GROUP BY held._basket
)
"""
_CUTS = (1, 3, 5, 10)
# Over the best rank of a held-out item in each sequence, which is NULL for a miss.
_METRICS = {f"hit_rate_at_{cut}": f"avg(coalesce({{0}} <= {cut}, false)::INTEGER)" for cut in _CUTS}
_METRICS["sequences"] = "count(*)::DOUBLE"
_FITS = {"time": "time < _start", "earliest": "earliest < _start", "latest": "latest >= _start"}
_FITS["deadlines"] = "deadlines >= _end"
RULE = "antecedent, consequent, confidence, lift"


def suggested(lists: Lists, rows: str, rules: str) -> str:
    return _next(lists, _entries(lists.model, rows), rules, lists.shown("_model_next"), _labels(lists.model))


def hit_rates(model: Model, rows: str, rules: str) -> str:
    """How often an item of a sequence's last event is predicted from the rest, and by the commonest consequents."""
    metrics = listed(
        f"struct_pack(_place := {at}, metric := {literal(metric)}, "
        f"value := {measure.format('own')}, baseline := {measure.format('popular')})"
        for at, (metric, measure) in enumerate(_METRICS.items())
    )
    hits = _next(
        Lists(model, str(max(_CUTS))), "FROM _model_split WHERE NOT _is_last", rules, sql(_HITS, metrics=metrics)
    )
    return sql(_SPLIT, labels=_labels(model), entries=_entries(model, rows), hits=hits)


def _labels(model: Model) -> str:
    return "".join(f"{step},\n" for step in labels_step(model))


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
    entries = f"SELECT DISTINCT _basket, {typed} AS _item, {times} FROM ({entries}) WHERE _basket IS NOT NULL"
    return as_in_rules(model, entries, "_item")


def _next(lists: Lists, entries: str, rules: str, result: str, labels: str = "") -> str:
    times = _times(lists.model)
    return sql(
        _NEXT,
        rules=rules,
        entries=entries,
        time_names=listed(times),
        fits=" AND ".join(_FITS[name] for name in times),
        apart=", time" * ("latest" in times),
        labels=labels,
        shares=lists.passing("_model_shares", has_baskets=False),
        candidates=lists.passing("_model_candidates"),
        depth=lists.depth("_model_by_rule"),
        top=lists.top,
        result=result,
    )
