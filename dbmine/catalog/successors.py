"""Sequential rules as a model: the items that are likely to come next in each sequence, in plain SQL."""

from dbmine.catalog.reading import Model
from dbmine.catalog.suggestions import basket_of, item_of, suggestion_columns
from dbmine.prepare.types import element_type, elements
from dbmine.prepare.values import NEW
from dbmine.quoting import listed, sql

# A rule fits if its antecedent ends at the sequence's last event. Matches grow backward from there, a tail of
# the antecedent at a time. Without max_gap, the latest event that fits will always do.
_NEXT = """
WITH RECURSIVE _model_rules AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY confidence DESC, len(flatten(antecedent)) ASC, antecedent ASC) AS _place
    FROM ({rules})
),
_model_entries AS MATERIALIZED (
    SELECT DISTINCT _basket, try_cast({item} AS {kind}) AS _item, {times} FROM ({rows}) WHERE _basket IS NOT NULL
),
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
    SELECT _item, max(confidence / lift) AS score
    FROM (SELECT *, unnest(consequent[1]) AS _item FROM _model_rules)
    GROUP BY _item QUALIFY row_number() OVER (ORDER BY round(score, 12) DESC, _item ASC) <= {top}
),
_model_next AS (
    SELECT _basket AS basket, _item AS item, score, is_fallback, antecedent, row_number() OVER (
        PARTITION BY _basket ORDER BY is_fallback ASC, round(score, 12) DESC, _item ASC
    ) AS rank
    FROM (
        SELECT *, false AS is_fallback FROM _model_by_rule
        UNION ALL BY NAME
        SELECT *, true AS is_fallback FROM (SELECT DISTINCT _basket FROM _model_entries) CROSS JOIN _model_popular
        ANTI JOIN _model_by_rule USING (_basket, _item)
    )
    QUALIFY rank <= {top}
    ORDER BY _basket ASC, rank ASC
)
SELECT {selected} FROM _model_next
"""
_FITS = {"time": "time < _start", "earliest": "earliest < _start", "latest": "latest >= _start"}
_FITS["deadlines"] = "deadlines >= _end"
RULE = "antecedent, consequent, confidence, lift"


def suggested(model: Model, rows: str, rules: str, top: str, with_reasons: bool = False, prefix: str = "") -> str:
    item, times = item_of(model), {each["name"]: each["source"] for each in model.columns if each["role"] == "limit"}
    time = next((each for each in model.columns if each["role"] == "time"), None)
    kind, at = item["kind"], f"({time['source']})::{time['kind']}" if time else "NULL"
    entries = f"SELECT {basket_of(model)} AS _basket, {item['source']} AS _item, {at} AS _at FROM {rows} {NEW}"
    if not time:
        places = "unnest(generate_series(1, greatest(len(_item), 1)))"
        entries = f"SELECT _basket, {elements('_item')} AS _item, {places} AS _at FROM ({entries})"
        kind = str(element_type(kind))
    return sql(
        _NEXT,
        rules=rules,
        rows=entries,
        item=elements("_item") if element_type(kind) else "_item",
        kind=element_type(kind) or kind,
        times=listed(f"{source} AS {name}" for name, source in times.items()),
        time_names=listed(times),
        fits=" AND ".join(_FITS[name] for name in times),
        apart=", time" * ("latest" in times),
        top=top,
        selected=suggestion_columns(model, with_reasons, prefix),
    )
