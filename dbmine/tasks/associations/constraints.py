"""Conditions in the form that the search takes: the values of a side's items add up to no more than a limit."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.plan import Check, Sql
from dbmine.prepare.items import ITEMS
from dbmine.quoting import listed, sql

SIDES = ("itemset", "antecedent", "consequent")  # for a rule, the itemset is both sides together
_KIN = f"""SELECT list([own.code, above.code]) FROM (SELECT item, unnest(ancestors) AS ancestor FROM _kin) k
JOIN {ITEMS} own ON own.label = k.item JOIN {ITEMS} above ON above.label = k.ancestor"""


@dataclass(frozen=True)
class Constraint:
    side: str
    value: str  # SQL over a row of ITEMS
    limit: str


def at_most(side: str, count: object, condition: str = "true") -> Constraint:
    """At most so many of the side's items meet the condition."""
    return Constraint(side, f"coalesce({condition}, false)::INTEGER", f"{count}")


def at_least(side: str, count: object, condition: str = "true") -> Constraint:
    return Constraint(side, f"-coalesce({condition}, false)::INTEGER", f"-({count})")


def unknown_items(items: Sequence[str]) -> Check:
    """A misspelt item would silently ban nothing, or keep nothing. `items` are literals."""
    query = """
        SELECT false, format('SUCH THAT names ''{{}}'', and no item is shown so. One that is: ''{{}}''.', given,
                             first(shown ORDER BY jaro_winkler_similarity(lower(shown), lower(given)) DESC, shown ASC))
        FROM (SELECT unnest([{items}]) AS given),
             (SELECT label::VARCHAR AS shown FROM {known} WHERE typeof(label) = 'VARCHAR')
        WHERE given NOT IN (SELECT label::VARCHAR FROM {known})
        GROUP BY given
        ORDER BY given ASC
        LIMIT 3
        """
    return Check("_unknown_items", sql(query, items=listed(items), known=ITEMS))


def constants_step(constraints: Sequence[Constraint], has_levels: bool) -> Sql:
    """What the kernel needs to know of coded items: how large their labels are, their values, their ancestors."""
    columns = ["coalesce(avg(strlen(label::VARCHAR)), 0) AS label_bytes"]
    columns += [f"({_KIN}) AS kin"] * has_levels
    if constraints:
        values = listed(f"({constraint.value})::DOUBLE" for constraint in constraints)
        limits = listed(f"({constraint.limit})::DOUBLE" for constraint in constraints)
        columns += [f"flatten(list([{values}] ORDER BY code ASC)) AS item_values", f"[{limits}] AS limits"]
    return Sql("_constants", f"SELECT {listed(columns)} FROM {ITEMS}")
