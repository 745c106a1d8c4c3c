"""What the statements for rules and itemsets take and give."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

from dbmine.language.syntax import Clause
from dbmine.prepare.attributes import ITEMIZE, ITEMIZE_WEIGHTED
from dbmine.tasks.associations.fpgrowth import MINE_ITEMSETS, MINE_RULES
from dbmine.tasks.associations.measures import MEASURES
from dbmine.tasks.associations.plans import plan_associations
from dbmine.tasks.settings import FLAG, NOT_NEGATIVE, POSITIVE_SHARE, SHARE, Setting, whole
from dbmine.tasks.task import Task

_CLAUSES = {
    Clause.RELATED_TO: "the item, a list of items, or attributes; default: the other columns, less ids",
    Clause.PER: "rows with the same key make one basket; default: each row is one",
    Clause.LABELED_BY: "show each item by its commonest value of this",
    Clause.USE_HIERARCHY: "adds the items' ancestors to the baskets",
    Clause.WEIGHTED_BY: "how many baskets each one stands for",
    Clause.ANALYZE: "adds measures as columns; total(price), average, lowest and highest are measures of the items",
}
_FPGROWTH = {"fpgrowth": "pattern growth on all of DuckDB's threads"}
_ALGORITHMS = _FPGROWTH | {"apriori": "the same answers in plain SQL, more slowly"}
_SETTINGS = (
    Setting("support", POSITIVE_SHARE, "the least share of the baskets", as_count="count"),
    Setting("count", whole(1), "the least number of baskets; with support, both must hold"),
    Setting("min_length", whole(1), "the fewest items"),
    Setting("max_length", whole(1), "the most items"),
    Setting("bins", whole(2, 1000), "how many bins a number or a date gets", 4),
    Setting(
        "flags", FLAG, "whether a BOOLEAN or 0/1 attribute is one item, present where true; default: if all are such"
    ),
    Setting("level", whole(0), "under USE HIERARCHY, the one level to mine; 0 is the finest"),
    Setting("across", FLAG, "under USE HIERARCHY, whether a set may mix levels", True),
    Setting(
        "reduction", POSITIVE_SHARE, "under USE HIERARCHY, each level has this share of the threshold of that above"
    ),
    Setting("max_results", whole(1, 10**9), "more results than this is an error", 10_000_000),
)
_SUPPORT = "the share of the baskets that hold all its items"
_COUNT = "the number of those baskets"

RULES = Task(
    phrases=("association rules", "associations"),
    help="which items imply which others",
    example="FIND ASSOCIATION RULES RELATED TO product PER order_id FROM sales WITH support 2%, confidence 0.6",
    clauses=_CLAUSES
    | {
        Clause.ACCORDING_TO: "only rules whose consequent is a value of this",
        Clause.MATCHING: "which attributes stand on which side, as in age AND income => product",
    },
    settings=(
        *_SETTINGS[:2],
        Setting("confidence", SHARE, "the least confidence", Fraction(1, 2)),
        Setting("lift", NOT_NEGATIVE, "the least lift"),
        Setting("max_consequent", whole(1), "the most items in the consequent"),
        Setting("redundant", FLAG, "false drops a rule that is no more confident than a more general one", True),
        Setting(
            "ranges", FLAG, "true merges neighbouring bins of an antecedent into the widest range that holds", False
        ),
        Setting("mirrors", FLAG, "false keeps the more confident of A => B and B => A", True),
        Setting(
            "significance", POSITIVE_SHARE, "keeps rules that pass Fisher's test at this level, Bonferroni-corrected"
        ),
        *_SETTINGS[2:],
    ),
    algorithms=_ALGORITHMS,
    columns={
        "antecedent": "the items on the left, ascending",
        "consequent": "the items that they imply, ascending",
        "support": _SUPPORT,
        "confidence": "the share of the antecedent's baskets that hold the consequent too",
        "lift": "confidence divided by the consequent's support",
        "count": "the number of baskets that hold all its items",
    },
    ranking=(
        "lift DESC",
        "confidence DESC",
        "count DESC",
        "len(antecedent) + len(consequent) ASC",
        "antecedent ASC",
        "consequent ASC",
    ),
    is_ranked=True,
    routines=(ITEMIZE, ITEMIZE_WEIGHTED, MINE_RULES),
    plan=partial(plan_associations, "rules"),
    measures=MEASURES,
    lowest_first=frozenset({"fisher_p"}),
)

ITEMSETS = Task(
    phrases=("frequent itemsets", "itemsets"),
    help="which items occur together",
    example="FIND FREQUENT ITEMSETS RELATED TO product PER order_id FROM sales WITH support 5%, min_length 2",
    clauses=_CLAUSES,
    settings=_SETTINGS,
    algorithms=_ALGORITHMS,
    columns={"itemset": "the items, ascending", "support": _SUPPORT, "count": _COUNT},
    ranking=("count DESC", "len(itemset) ASC", "itemset ASC"),
    is_ranked=False,
    routines=(ITEMIZE, ITEMIZE_WEIGHTED, MINE_ITEMSETS),
    plan=partial(plan_associations, "frequent"),
    measures={"n": MEASURES["n"]},
)

CLOSED_ITEMSETS = replace(
    ITEMSETS,
    phrases=("closed itemsets", "closed frequent itemsets"),
    help="the frequent itemsets that lose baskets with any item more",
    example="FIND CLOSED ITEMSETS RELATED TO product PER order_id FROM sales TOP 20",
    algorithms=_FPGROWTH,
    plan=partial(plan_associations, "closed"),
)

MAXIMAL_ITEMSETS = replace(
    CLOSED_ITEMSETS,
    phrases=("maximal itemsets", "maximal frequent itemsets"),
    help="the frequent itemsets that are not frequent with any item more",
    example="FIND MAXIMAL ITEMSETS RELATED TO product PER order_id FROM sales WITH support 3%",
    plan=partial(plan_associations, "maximal"),
)
