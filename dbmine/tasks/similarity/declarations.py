"""What the statements that compare series by shape take and give."""

from dbmine.language.syntax import Clause
from dbmine.tasks.series.inputs import CLAUSES, STEP
from dbmine.tasks.settings import ANY, FLAG, NOT_NEGATIVE, Setting, one_of, whole
from dbmine.tasks.similarity import plans
from dbmine.tasks.similarity.settings import BAND
from dbmine.tasks.task import Task

_CLAUSES = CLAUSES | {Clause.RELATED_TO: "the number that is measured, or a list of numbers that is a series"}

SIMILAR_SERIES = Task(
    phrases=("similar series",),
    help="pairs of series that have the same shape, the nearest first",
    example="FIND SIMILAR SERIES RELATED TO revenue PER store OVER day FROM takings WITH distance dtw, band 7",
    clauses=_CLAUSES | {Clause.PER: "rows with the same key make one series; a list's default is its row number"},
    settings=(
        Setting("series", ANY, "the key of the one that the others are compared with; default: all pairs"),
        Setting("distance", one_of("euclidean", "dtw"), "between two series", "euclidean"),
        BAND,
        Setting("scaling", one_of("zscore", "none"), "of each series or stretch", "zscore"),
        Setting("subsequence", FLAG, "compares a series with the stretch of each other that fits it best", False),
        Setting("length", whole(2, 2**31 - 1), "with subsequence: looks for only so many last periods of a series"),
        Setting("neighbors", whole(1, 2**31 - 1), "gives each series so many nearest"),
        Setting("max_distance", NOT_NEGATIVE, "the furthest that a pair may be apart"),
        Setting("max_results", whole(1), "more pairs than this are an error", 10_000_000),
        STEP,
    ),
    algorithms={},
    columns={
        "series": "its key; a struct of several",
        "match": "the other's key",
        "distance": "between them",
        "match_start": "subsequence: the time at which the stretch of the match begins",
        "match_end": "subsequence: the time of its last period",
    },
    ranking=("distance ASC", "series ASC", '"match" ASC'),
    is_ranked=True,
    routines=(plans.SIMILAR,),
    plan=plans.plan_similar,
    lowest_first=frozenset({"distance"}),
    lacks=frozenset({Clause.USING}),
    is_numbered=True,
)

MOTIFS = Task(
    phrases=("motifs",),
    help="in each series, the shapes that repeat best and those that are least like any other",
    example="FIND MOTIFS RELATED TO revenue PER store OVER day FROM takings WITH length 7",
    clauses=_CLAUSES | {Clause.DISPLAY_AS: "another table than the motifs and discords"},
    settings=(
        Setting("length", whole(3, 10**6), "the periods in a shape; it must be given"),
        Setting("motifs", whole(0, 10**6), "the most for each series", 3),
        Setting("discords", whole(0, 10**6), "the most for each series", 3),
        STEP,
    ),
    algorithms={},
    columns={
        "kind": "after the PER columns: motif or discord",
        "rank": "in its series and kind, from 1",
        "window_start": "the time of the shape's first period",
        "window_end": "that of its last",
        "match_start": "the same for the stretch that is most like it",
        "match_end": "that of its last period",
        "distance": "between the two, z-normalized",
    },
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(plans.MOTIFS,),
    plan=plans.plan_motifs,
    lowest_first=frozenset({"distance", "rank"}),
    displays={"profile": "the matrix profile: a row for each window, with its nearest"},
    lacks=frozenset({Clause.USING}),
    is_numbered=True,
)

SHAPE_TASKS = (SIMILAR_SERIES, MOTIFS)
