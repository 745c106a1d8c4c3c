"""Apriori as macros, for clients that have no Python. They are the steps of USING apriori, with arguments in place."""

from collections.abc import Iterator

from dbmine.plan import Sql
from dbmine.quoting import listed, literal
from dbmine.tasks.associations.apriori import confident_step, level_steps
from dbmine.tasks.associations.measures import measure_sql

_MOST = 1_000_000  # itemsets
_ONE = 10**18
_DEFAULTS = {"per": "'basket'", "item": "'item'", "support": "0.01", "max_length": "NULL"}
# In two layers, as a column of the table would hide an alias of the same name.
_ENTRIES = """
SELECT DISTINCT 0 AS _group, basket, item, 1 AS weight
FROM (
    SELECT struct_extract(_dbmine_row, _per) AS basket, struct_extract(_dbmine_row, _item) AS item
    FROM query_table(_baskets) _dbmine_row
)
WHERE CASE
    WHEN typeof(item) LIKE '%]' THEN error('item is a list. Give a view or a CTE that unnests it.')
    WHEN _max_length::BIGINT < 1 THEN error('max_length must be >= 1.')
    ELSE basket IS NOT NULL
END
"""


def apriori_macros() -> Iterator[str]:
    too_many = literal(f"There are over {_MOST:,} itemsets. Raise support, or set max_length.")
    steps = [
        Sql("_distinct", _ENTRIES),
        *level_steps(_share("support", "> 0"), "1", f"coalesce(_max_length, {2**31})", _MOST, too_many),
    ]
    itemsets = "SELECT itemset, n_both::DOUBLE / n AS support, n_both AS count FROM _levels"
    yield from _macros("apriori_itemsets", _DEFAULTS, steps, itemsets)
    measures = listed(f"{measure_sql(each)} AS {each}" for each in ("support", "confidence", "lift"))
    counts = "SELECT *, n_both AS _n_both, n_left AS _n_left, n_right AS _n_right, n AS _n FROM _confident"
    longest = "if(_max_consequent::BIGINT < 1, error('max_consequent must be >= 1.'), coalesce(_max_consequent, 64))"
    yield from _macros(
        "apriori_rules",
        _DEFAULTS | {"confidence": "0.5", "max_consequent": "NULL"},
        [*steps, confident_step(_share("confidence", ">= 0"), longest)],
        f"SELECT antecedent, consequent, {measures}, n_both AS count FROM ({counts})\n"
        "ORDER BY lift DESC, confidence DESC, count DESC, antecedent ASC, consequent ASC",
    )


def _share(parameter: str, bound: str) -> tuple[str, int]:
    """By way of text, a DOUBLE 0.07 is exactly that."""
    fault = literal(f"{parameter} must be {bound} and <= 1.")
    checked = f"CASE WHEN _{parameter} {bound} AND _{parameter} <= 1 THEN _{parameter}::VARCHAR ELSE error({fault}) END"
    return f"(({checked})::DECIMAL(19, 18) * {_ONE}::DECIMAL(19))::HUGEINT", _ONE


def _macros(macro: str, defaults: dict[str, str], steps: list[Sql], result: str) -> Iterator[str]:
    """A parameter hides every column of its name, so the body is in a macro whose parameters are named like none."""
    names = ["baskets", *defaults]
    body = listed(f"{step.name} AS MATERIALIZED ({step.query})" for step in steps)
    yield f"CREATE OR REPLACE TEMP MACRO _{macro}({listed(f'_{each}' for each in names)}) AS TABLE WITH {body} {result}"
    parameters = listed(f"{each} := {value}" for each, value in defaults.items())
    yield f"CREATE OR REPLACE TEMP MACRO {macro}(baskets, {parameters}) AS TABLE FROM _{macro}({listed(names)})"
