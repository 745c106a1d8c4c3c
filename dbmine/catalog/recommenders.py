"""A recommender in plain SQL, over the table of its parts, which docs/recommendations.md describes."""

from dbmine.catalog.reading import Model
from dbmine.prepare.values import NEW
from dbmine.quoting import aliased, listed, literal, name, sql

TOP, HIGHEST_TOP = 10, 999_999  # the second is the most that min_by keeps
KINDS = (
    *("mean", "lowest", "highest", "user", "item", "popularity"),
    *("deviation", "user neighbour", "item neighbour", "similar item"),
)
SHRINKAGE = 0.5  # the weight of no opinion, beside the neighbours' similarities

# `pairs` has `who` and `what`. Without ratings, `score` is not above 0 where nothing speaks for the item.
_SCORED = """
SELECT p.*, u.who IS NULL OR i.what IS NULL AS is_new, coalesce(o.value, 0) AS popularity, m.*,
       coalesce(v.weight, 0) + {shrinkage} AS weight,
       coalesce(mean, 0) + coalesce(u.value, 0) + coalesce(i.value, 0)
       + coalesce(CASE WHEN len(u.factors) > 0 THEN list_dot_product(u.factors, i.factors) END, 0)
       + coalesce(v.total / if(mean IS NULL, 1, v.weight + {shrinkage}), 0) AS score
FROM ({pairs}) p
CROSS JOIN (
    SELECT any_value(value) FILTER (kind = 'mean') AS mean, any_value(value) FILTER (kind = 'lowest') AS lowest,
           any_value(value) FILTER (kind = 'highest') AS highest
    FROM _model_parts WHERE kind IN ('mean', 'lowest', 'highest')
) m
LEFT JOIN (FROM _model_parts WHERE kind = 'user') u ON u.who = p.who
LEFT JOIN (FROM _model_parts WHERE kind = 'item') i ON i.what = p.what
LEFT JOIN (FROM _model_parts WHERE kind = 'popularity') o ON o.what = p.what
LEFT JOIN (
    SELECT who, what, sum(weight * deviation) AS total, sum(weight) AS weight FROM ({votes}) GROUP BY who, what
) v ON (v.who, v.what) = (p.who, p.what)
"""
# For all items of some users, the votes spread from what those have; for some pairs, they are looked up.
_SPREAD = """
SELECT d.who, n.what, n.value AS weight, d.value AS deviation
FROM (FROM _model_parts WHERE kind = 'deviation' AND who IN (SELECT who FROM _model_asked)) d
JOIN _model_parts n ON n.kind = 'item neighbour' AND n.other_what = d.what
UNION ALL
SELECT n.who, d.what, n.value, d.value
FROM (FROM _model_parts WHERE kind = 'user neighbour' AND who IN (SELECT who FROM _model_asked)) n
JOIN _model_parts d ON d.kind = 'deviation' AND d.who = n.other_who
"""
_LOOKED_UP = """
SELECT n.who, n.what, weight, d.value AS deviation
FROM (
    SELECT a.*, a.who AS voter, other_what AS voted, value AS weight
    FROM (SELECT DISTINCT who, what FROM _model_asked) a
    JOIN _model_parts n ON n.kind = 'item neighbour' AND n.what = a.what
    UNION ALL
    SELECT a.*, other_who, a.what, value FROM (SELECT DISTINCT who, what FROM _model_asked) a
    JOIN _model_parts n ON n.kind = 'user neighbour' AND n.who = a.who
) n
JOIN _model_parts d ON d.kind = 'deviation' AND d.who = voter AND d.what = voted
"""
_VALUE = "if(mean IS NULL, if(score > 0, score, popularity), least(greatest(score, lowest), highest))"
_IS_FALLBACK = "(is_new OR (mean IS NULL AND score <= 0 AND {is_personal}))"
_BY_SCORE = "CASE WHEN mean IS NULL AND score <= 0 THEN popularity - 2 ELSE score END"
_BY_APPEAL = f"popularity * weight * if(highest > lowest, ({_VALUE} - lowest) / (highest - lowest), 1) ** 2"
_RANKED = """
SELECT given, who, unnest(best, max_depth := 2), generate_subscripts(best, 1) AS rank FROM (
    SELECT given, who, min_by(
        {{'what': what, 'score': {value}, 'is_fallback': {is_fallback}}},
        (-({key}), what), {top}
    ) AS best
    FROM ({scored})
    GROUP BY given, who
)
"""
_UNSEEN = """
ANTI JOIN (SELECT who, what FROM _model_parts WHERE kind = 'deviation') d ON (d.who, d.what) = (a.who, i.what)
"""


def reasons(found: str, parts: str, keys: str = "") -> str:
    """The rows of `found`, which have `who` and `what`, with the `liked` item that speaks most for each.

    A low rating of a bad item has a deviation above 0 too, so that of a liked one must also reach the user's usual.
    """
    return sql(
        """
        SELECT f.*, r.liked FROM ({found}) f LEFT JOIN (
            SELECT {own} f.who, f.what, min_by(d.what, (-n.value * d.value, d.what)) AS liked
            FROM ({found}) f
            JOIN (
                FROM (FROM {parts} WHERE kind = 'deviation' AND value > 0)
                JOIN (SELECT {keys} what, value AS bias FROM {parts} WHERE kind = 'item') USING ({keys} what)
                WHERE value + bias >= 0
            ) d USING ({keys} who)
            JOIN (
                SELECT {keys} what AS own, other_what, value FROM {parts}
                WHERE kind IN ('item neighbour', 'similar item')
            ) n ON (n.own, n.other_what) = (f.what, d.what) {same}
            GROUP BY ALL
        ) r USING ({keys} who, what)
        """,
        found=found,
        parts=parts,
        keys=keys and f"{keys},",
        own=keys and f"f.{keys},",
        same=keys and f"AND n.{keys} = f.{keys}",
    )


def column(model: Model, role: str) -> dict[str, str]:
    return next((each for each in model.columns if each["role"] == role), {})


def _typed(model: Model, role: str) -> str:
    return as_key(column(model, role)["source"], column(model, role)["kind"])


def as_key(source: str, kind: str) -> str:
    """SQL for a user or an item in the type of the known ones. One that changes, as 1.4 does to 1, is another."""
    cast = f"try_cast({source} AS {kind})"
    return f"CASE WHEN try_cast({source} AS DOUBLE) IS NOT DISTINCT FROM try_cast({cast} AS DOUBLE) THEN {cast} END"


def _with(parts: str, asked: str, query: str) -> str:
    return f"WITH _model_parts AS NOT MATERIALIZED ({parts}),\n_model_asked AS MATERIALIZED ({asked})\n{query}"


def _is_fallback(model: Model) -> str:
    return _IS_FALLBACK.format(is_personal=literal(model.header.method != "popularity"))


def predicted(model: Model, rows: str, parts: str, prefix: str = "") -> str:
    """Every row, with `prediction` and `is_fallback`."""
    asked = (
        f"SELECT {NEW} AS given, row_number() OVER () AS place, {_typed(model, 'key')} AS who, "
        f"{_typed(model, 'item')} AS what FROM {rows} {NEW}"
    )
    scored = sql(_SCORED, pairs="FROM _model_asked", votes=_LOOKED_UP, shrinkage=SHRINKAGE)
    added = f"{_VALUE} AS {name(prefix + 'prediction')}, {_is_fallback(model)} AS {name(prefix + 'is_fallback')}"
    return _with(parts, asked, f"SELECT given.*, {added} FROM ({scored}) ORDER BY place ASC")


def columns_of_lists(model: Model, with_reasons: bool, prefix: str) -> dict[str, str]:
    added = {"score": "score", "rank": "rank", "is_fallback": "is_fallback"}
    added |= {"reasons": "'because you liked ' || liked::VARCHAR"} if with_reasons else {}
    own = {column(model, "key")["name"]: "given", column(model, "item")["name"]: "what"}
    return own | {prefix + each: value for each, value in added.items()}


def recommended(
    model: Model,
    rows: str,
    parts: str,
    top: str,
    has_items: bool,
    with_reasons: bool = False,
    prefix: str = "",
    condition: str = "",
) -> str:
    """The best items for each user of the rows. With `has_items`, those of the rows are had already too.

    Only items that pass the `condition` are ranked. It reads the columns of lists, other than rank and reasons.
    """
    user, item = column(model, "key")["source"], _typed(model, "item") if has_items else "NULL"
    asked = f"SELECT DISTINCT {user} AS given, {_typed(model, 'key')} AS who, {item} AS what FROM {rows} {NEW}"
    pairs = (
        "SELECT a.*, i.what FROM (SELECT DISTINCT given, who FROM _model_asked WHERE given IS NOT NULL) a "
        "CROSS JOIN (SELECT what FROM _model_parts WHERE kind = 'item') i"
    )
    if not column(model, "repeats"):
        pairs += _UNSEEN + "ANTI JOIN _model_asked s ON s.given = a.given AND s.what = i.what" * has_items
    scored = sql(_SCORED, pairs=pairs, votes=_SPREAD, shrinkage=SHRINKAGE)
    if condition:
        shown = {column(model, "key")["name"]: "given", column(model, "item")["name"]: "what"}
        shown |= {f"{prefix}score": _VALUE, f"{prefix}is_fallback": _is_fallback(model)}
        scored = f"SELECT _pair.* FROM (SELECT _pair, {aliased(shown)} FROM ({scored}) _pair) WHERE {condition}"
    key = _BY_APPEAL if column(model, "by_appeal") else _BY_SCORE
    found = sql(_RANKED, value=_VALUE, is_fallback=_is_fallback(model), key=key, top=top, scored=scored)
    selected = listed(
        f"{value} AS {name(each)}" for each, value in columns_of_lists(model, with_reasons, prefix).items()
    )
    found = (
        f"WITH _model_found AS MATERIALIZED ({found}) " + reasons("FROM _model_found", "_model_parts")
        if with_reasons
        else found
    )
    return _with(parts, asked, f"SELECT {selected} FROM ({found}) f ORDER BY f.given ASC, f.rank ASC")


def macro(model: Model, table: str) -> str:
    """Its parts are too many to be part of it. It reads them from the current database, if that is the model's."""
    is_here = f"EXISTS (FROM dbmine.models WHERE id = {literal(model.header.id)})"
    fault = literal(f"USE the database of the model {model.place.model} first.")
    parts = (
        f"FROM dbmine.{name('result_' + model.place.model)} WHERE CASE WHEN {is_here} THEN true ELSE error({fault}) END"
    )
    rows = f"query_table({table})"
    lists = recommended(model, rows, parts, "top", has_items=False)
    return f"({table}) AS TABLE ({predicted(model, rows, parts)}), ({table}, top) AS TABLE ({lists})"
