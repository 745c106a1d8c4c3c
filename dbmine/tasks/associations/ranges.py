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
    """A rule goes if another has the same consequent and attributes, and ranges that hold its own.

    Comparing all pairs takes minutes. Most rules go for one that is a single bin wider, which an equality finds, and
    whatever holds a rule is held by one of those that are left.
    """
    return [
        Sql("_numbered_rules", f"SELECT *, row_number() OVER () AS _rule FROM {found}"),
        Sql("_spans", sql(_SPANS, items=ITEMS)),
        Sql("_wide", _WIDE),
        Sql("_widest", _WIDEST),
    ]


# Rules of one `family` differ only in `bounds`: each range's first bin, negated so that more is wider, and its last.
_SPANS = """
SELECT _rule, dense_rank() OVER (ORDER BY _group, consequent, keys) AS family, bounds
FROM (
    SELECT _rule, any_value(_group) AS _group, any_value(consequent) AS consequent, list_sort(list(key)) AS keys,
           flatten(list([-first_bin, last_bin] ORDER BY key ASC)) AS bounds
    FROM (SELECT _rule, _group, consequent, unnest(antecedent) AS label FROM _numbered_rules)
    JOIN (
        SELECT label, CASE WHEN last_bin > 0 THEN attribute ELSE label END AS key, first_bin, last_bin FROM {items}
    ) USING (label)
    GROUP BY _rule
)
"""

_WIDE = """
FROM _spans ANTI JOIN (
    SELECT _rule FROM (
        SELECT _rule, family, list_transform(bounds, lambda bound, place: bound + (place = widened)::INTEGER) AS bounds
        FROM (SELECT *, unnest(range(1, len(bounds) + 1)) AS widened FROM _spans)
    ) SEMI JOIN _spans USING (family, bounds)
) USING (_rule)
""".strip()

_WIDEST = """
FROM _numbered_rules SEMI JOIN (
    SELECT _rule FROM _wide
    EXCEPT SELECT own._rule FROM _wide own JOIN _wide other USING (family)
    WHERE own._rule <> other._rule AND own.bounds[1] <= other.bounds[1] AND own.bounds[2] <= other.bounds[2]
      AND list_bool_and(list_transform(list_zip(own.bounds, other.bounds), lambda pair: pair[1] <= pair[2]))
) USING (_rule)
""".strip()
