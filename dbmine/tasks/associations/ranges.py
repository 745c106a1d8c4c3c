"""Quantitative rules (Srikant and Agrawal 1996): each run of bins is an item, and the widest that holds stays."""

from dbmine.language.syntax import Clause
from dbmine.plan import Sql
from dbmine.prepare.baskets import holds_items
from dbmine.prepare.items import ITEMS
from dbmine.quoting import literal, sql
from dbmine.tasks.associations.constraints import Constraint, at_most
from dbmine.tasks.task import Request

_MOST_BINS = 20


def range_constraints(request: Request) -> list[Constraint]:
    """A rule has one range of an attribute at most, and its consequent has single bins."""
    related, per = request.listed(Clause.RELATED_TO), request.listed(Clause.PER)
    if per or holds_items(related, per) or request.algorithm == "apriori":
        raise request.refuse(
            "ranges is for a row of attributes for each case, with no PER, and USING fpgrowth.", "ranges"
        )
    if request.settings["bins"] > _MOST_BINS:
        raise request.refuse(f"With ranges, there can be {_MOST_BINS} bins.", "bins")
    once = [at_most("itemset", 1, f"attribute = {literal(column.name)} AND last_bin > 0") for column in related]
    return [*once, at_most("consequent", 0, "first_bin < last_bin")]


def widest_steps(found: str) -> list[Sql]:
    """A rule goes if another has the same consequent and attributes, and ranges that hold its own."""
    spans = sql(
        """
        SELECT _rule, any_value(_group) AS _group, any_value(consequent) AS consequent,
               list(key ORDER BY key ASC) AS keys, list(bounds ORDER BY key ASC) AS bounds
        FROM (SELECT _rule, _group, consequent, unnest(antecedent) AS label FROM _numbered_rules)
        JOIN (
            SELECT label, CASE WHEN last_bin > 0 THEN attribute ELSE label END AS key, [first_bin, last_bin] AS bounds
                FROM {items}
        ) USING (label)
        GROUP BY _rule
        """,
        items=ITEMS,
    )
    widest = sql(
        """
        FROM _numbered_rules ANTI JOIN (
            SELECT own._rule FROM _spans own JOIN _spans other USING (_group, consequent, keys)
            WHERE own._rule <> other._rule AND list_bool_and(list_transform(
                list_zip(own.bounds, other.bounds), lambda pair: pair[2][1] <= pair[1][1] AND pair[1][2] <= pair[2][2]))
        ) USING (_rule)
        """
    )
    return [
        Sql("_numbered_rules", f"SELECT *, row_number() OVER () AS _rule FROM {found}"),
        Sql("_spans", spans),
        Sql("_widest", widest),
    ]
