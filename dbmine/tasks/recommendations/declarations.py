"""What the statement for recommendations takes and gives."""

from fractions import Fraction

from dbmine.language.syntax import Clause
from dbmine.tasks.recommendations.plans import EVALUATE, RECOMMEND, plan_recommendations
from dbmine.tasks.settings import FLAG, INNER_SHARE, NOT_NEGATIVE, POSITIVE, PREFIX, SEED, TEXT, Setting, one_of, whole
from dbmine.tasks.task import Task

RECOMMENDATIONS = Task(
    phrases=("recommendations",),
    help="the items that each user is likely to want",
    example="FIND RECOMMENDATIONS RELATED TO film PER viewer ACCORDING TO stars FROM ratings TOP 3",
    clauses={
        Clause.RELATED_TO: "the item; for content, its attributes too",
        Clause.PER: "the user",
        Clause.ACCORDING_TO: "the rating; without it, a row is a purchase or a click",
        Clause.OVER: "under EVALUATE: a time, of which the latest rows are tested",
    },
    settings=(
        Setting("repeats", FLAG, "whether an item that the user has can be listed", False),
        Setting("reasons", FLAG, "adds the user's item that speaks most for each", False),
        Setting("by_rating", FLAG, "ranks by the expected rating alone; default only for content and zero_injection"),
        Setting("neighbors", whole(1, 10_000), "how many an item or a user has", 100),
        Setting("similarity", one_of("pearson", "cosine"), "of neighbours; default pearson, or cosine with no ratings"),
        Setting("significance", whole(1), "sharing fewer lowers a similarity; default 50, or 10 with no ratings"),
        Setting("factors", whole(1, 1024), "how many numbers stand for a user or an item", 32),
        Setting("iterations", whole(1, 1000), "of factorization", 10),
        Setting("penalty", POSITIVE, "on large factors; default 14, or 30 with no ratings, or 5 for content"),
        Setting("pull", NOT_NEGATIVE, "of a user's factors toward the neighbours', or those of trusted users", 0),
        Setting("trust", TEXT, "a table whose first two columns say who trusts whom"),
        Setting("holdout", INNER_SHARE, "under EVALUATE: the share that is tested", Fraction(1, 5)),
        SEED,
        PREFIX,
    ),
    algorithms={
        "item_based": "from the user's items and their neighbours",
        "factorization": "matrix factorization with biases; with no ratings, weighted and one-class",
        "user_based": "from the items of the user's neighbours",
        "hybrid": "both, each weighted by how much it has to go by",
        "popularity": "the commonest items, or the commonest that are well rated",
        "content": "from the attributes of the user's items",
        "trust": "from the items of trusted users",
        "zero_injection": "factorization, where items that the user would not care for count as low ratings",
    },
    columns={
        "score": "after the PER and item columns: the expected rating, or the strength of the evidence",
        "rank": "from 1, for each user",
        "is_fallback": "whether nothing about the user speaks for it",
        "reasons": "under WITH reasons true",
    },
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(RECOMMEND, EVALUATE),
    plan=plan_recommendations,
    is_evaluable=True,
)

RECOMMENDATION_TASKS = (RECOMMENDATIONS,)
