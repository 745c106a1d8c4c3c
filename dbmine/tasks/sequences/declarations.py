"""What the statements for sequential patterns and rules take and give."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

from dbmine.language.syntax import Clause
from dbmine.tasks.associations.measures import MEASURES
from dbmine.tasks.sequences.plans import LENGTH, MINE_PATTERNS, MINE_RULES, plan_sequences
from dbmine.tasks.settings import DURATION, NOT_NEGATIVE, POSITIVE_SHARE, SHARE, Setting, whole
from dbmine.tasks.task import Task

_CLICKS = "RELATED TO page PER visit OVER clicked_at FROM clicks"
_RULE_MEASURES = ("coverage", "leverage", "conviction", "certainty", "added_value")

PATTERNS = Task(
    phrases=("sequential patterns", "frequent sequential patterns", "sequences"),
    help="what happens after what",
    example=f"FIND SEQUENTIAL PATTERNS {_CLICKS} WITH support 10%, max_gap INTERVAL 5 MINUTE",
    clauses={
        Clause.RELATED_TO: "the item, a list of items, or attributes; with no OVER, a list that is the sequence",
        Clause.PER: "rows with the same key make one sequence",
        Clause.OVER: "a time or a number; rows with the same one make one event",
        Clause.LABELED_BY: "show each item by its commonest value of this",
    },
    settings=(
        Setting("support", POSITIVE_SHARE, "the least share of the sequences", as_count="count"),
        Setting("count", whole(1), "the least number of sequences; with support, both must hold"),
        Setting("min_gap", DURATION, "the least time from an event of a pattern to its next"),
        Setting("max_gap", DURATION, "the most time from an event of a pattern to its next"),
        Setting("window", DURATION, "the most time from a pattern's first event to its last"),
        Setting("min_length", whole(1), "the fewest items"),
        Setting("max_length", whole(1), "the most items"),
        Setting("max_results", whole(1, 10**9), "more results than this is an error", 10_000_000),
    ),
    algorithms={"prefixspan": "pattern growth on all of DuckDB's threads"},
    columns={
        "pattern": "a list of events, each an ascending list of items",
        "support": "the share of the sequences that have it",
        "count": "the number of those sequences",
    },
    ranking=("count DESC", "len(flatten(pattern)) ASC", "pattern ASC"),
    is_ranked=False,
    routines=(MINE_PATTERNS,),
    plan=partial(plan_sequences, "frequent"),
)

CLOSED_PATTERNS = replace(
    PATTERNS,
    phrases=("closed sequential patterns", "closed sequences"),
    help="the sequential patterns that lose sequences with any item more",
    example=f"FIND CLOSED SEQUENTIAL PATTERNS {_CLICKS} TOP 20",
    plan=partial(plan_sequences, "closed"),
)

MAXIMAL_PATTERNS = replace(
    PATTERNS,
    phrases=("maximal sequential patterns", "maximal sequences"),
    help="the sequential patterns that are not frequent with any item more",
    example=f"FIND MAXIMAL SEQUENTIAL PATTERNS {_CLICKS} WITH support 10%",
    plan=partial(plan_sequences, "maximal"),
)

RULES = replace(
    PATTERNS,
    phrases=("sequential rules",),
    help="what is likely to follow what, and how soon",
    example=f"FIND SEQUENTIAL RULES {_CLICKS} WITH support 5% SUCH THAT consequent = [['purchase']]",
    clauses={**PATTERNS.clauses, Clause.ANALYZE: "adds measures as columns"},
    settings=(
        *PATTERNS.settings,
        Setting("confidence", SHARE, "the least confidence", Fraction(1, 2)),
        Setting("lift", NOT_NEGATIVE, "the least lift"),
        Setting("max_consequent", whole(1), "the most items in the consequent"),
    ),
    columns={
        "antecedent": "a pattern",
        "consequent": "the pattern that follows it",
        "support": "the share of the sequences that have the one and then the other",
        "confidence": "their share of the sequences that have the antecedent",
        "lift": "confidence divided by the consequent's support",
        "count": "the number of those sequences",
        "median_gap": "from the antecedent's end to the consequent's start, in each sequence's earliest match",
    },
    ranking=("lift DESC", "confidence DESC", "count DESC", f"{LENGTH} ASC", "antecedent ASC", "consequent ASC"),
    is_ranked=True,
    routines=(MINE_RULES,),
    plan=partial(plan_sequences, "rules"),
    measures={name: MEASURES[name] for name in _RULE_MEASURES}
    | {"n_left": "sequences that have the antecedent", "n_right": "sequences that have the consequent"}
    | {"n": "all sequences"},
)

SEQUENCE_TASKS = (PATTERNS, CLOSED_PATTERNS, MAXIMAL_PATTERNS, RULES)
