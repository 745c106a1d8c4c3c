"""What the statements for clusters and outliers take and give."""

from dbmine.language.syntax import Clause
from dbmine.learners.methods import CLUSTER_METHODS, OUTLIER_METHODS
from dbmine.tasks.rows.plans import CLUSTER_ROUTINES, OUTLIER_ROUTINES, plan_clusters, plan_outliers
from dbmine.tasks.settings import (
    FLAG,
    INNER_SHARE,
    NOT_NEGATIVE,
    POSITIVE,
    PREFIX,
    SEED,
    Setting,
    at_least,
    one_of,
    whole,
)
from dbmine.tasks.similarity.settings import BAND
from dbmine.tasks.task import Task

_DISTANCES = (
    "euclidean",
    "manhattan",
    "supremum",
    "minkowski",
    "mahalanobis",
    "cosine",
    "jaccard",
    "matching",
    "gower",
)
_SCALING = Setting("scaling", one_of("auto", "zscore", "minmax", "none"), "of numbers", "auto")
_POWER = Setting("power", at_least(1), "of the minkowski distance; default 3")
_CLAUSES = {
    Clause.RELATED_TO: "the attributes; default: the other columns, less ids",
    Clause.DISPLAY_AS: "another table than the rows",
}

CLUSTERS = Task(
    phrases=("clusters",),
    help="groups of rows that are alike",
    example="FIND CLUSTERS FROM students WITH k 3 DISPLAY AS summary",
    clauses=_CLAUSES
    | {Clause.ACCORDING_TO: "under EVALUATE: the true groups", Clause.ANALYZE: "adds measures as columns"}
    | {Clause.PER: "with OVER: rows with the same key make one series", Clause.OVER: "the time in a series"},
    settings=(
        Setting("k", whole(1, 10_000), "how many clusters; by default it is chosen"),
        _SCALING,
        Setting("distance", one_of(*_DISTANCES, "dtw"), "between rows or series; default euclidean"),
        _POWER,
        BAND,
        Setting("starts", whole(1, 1000), "how many k-means tries; default 10, and 4 on many rows"),
        Setting("linkage", one_of("ward", "single", "complete", "average", "centroid"), "of agnes; default ward"),
        Setting("eps", POSITIVE, "how near a neighbour is, in the data's own units; by default it is estimated"),
        Setting("min_points", whole(1, 10**6), "the neighbours of a core point, with itself"),
        Setting("min_size", whole(2), "the fewest rows in a cluster of hdbscan; default 1% of them"),
        Setting("radius", POSITIVE, "of birch's small clusters, in the data's own units"),
        Setting("width", whole(1, 100), "of a Kohonen map, in cells"),
        Setting("height", whole(1, 100), "of a Kohonen map, in cells"),
        SEED,
        PREFIX,
    ),
    algorithms={name: method.help for name, method in CLUSTER_METHODS.items()},
    columns={
        "cluster": "after the row's own columns; from 0, the largest first, and -1 for noise",
        "probability": "em: of being in that cluster",
        "map_x": "som: the row's cell",
        "map_y": "som: the row's cell",
    },
    ranking=("_place ASC",),
    is_ranked=True,
    routines=CLUSTER_ROUTINES,
    plan=plan_clusters,
    algorithm_for=lambda settings: "pam" if settings["distance"] == "dtw" else None,
    measures={
        "is_medoid": "pam and clara: whether the row is its cluster's medoid",
        "is_core": "dbscan: whether it has min_points neighbours",
        "reachability": "optics: its distance from the rows before it",
        "position": "optics: its place in their order, from 0",
    },
    displays={
        "summary": "a row for each cluster: its size, its traits and its centre",
        "dendrogram": "agnes and diana: a row for each merge",
    },
    is_evaluable=True,
    keeps_rows=True,
)

OUTLIERS = Task(
    phrases=("outliers", "anomalies"),
    help="how odd each row is, and why",
    example="FIND OUTLIERS FROM students TOP 5",
    clauses=_CLAUSES | {Clause.ACCORDING_TO: "under EVALUATE: which rows are known to be outliers"},
    settings=(
        Setting("contamination", INNER_SHARE, "the share of the rows that are outliers"),
        Setting("cutoff", NOT_NEGATIVE, "the score above which a row is an outlier; each method has its own"),
        _SCALING,
        Setting("distance", one_of(*_DISTANCES), "between rows; default euclidean"),
        _POWER,
        Setting("neighbors", whole(1, 10_000), "how many a row is compared with; default 20"),
        Setting("average", FLAG, "whether knn takes the mean distance to them, and not that to the last"),
        Setting("radius", POSITIVE, "D of DB(p, D), in the data's own units; by default it is estimated"),
        Setting(
            "fraction", INNER_SHARE, "p of DB(p, D): an outlier has so many of the rows beyond the radius; default 99%"
        ),
        Setting("k", whole(1, 10_000), "how many clusters the method cluster makes; default 12"),
        Setting("trees", whole(1, 10_000), "of an isolation forest; default 100"),
        SEED,
        PREFIX,
    ),
    algorithms={name: method.help for name, method in OUTLIER_METHODS.items()},
    columns={
        "outlier_score": "after the row's own columns; higher is odder",
        "is_outlier": "whether that is above the cutoff",
        "reason": "for outliers and under TOP: the attributes that are off, each with its value and the usual one",
    },
    ranking=("_place ASC",),
    is_ranked=True,
    routines=OUTLIER_ROUTINES,
    plan=plan_outliers,
    displays={"summary": "each attribute's usual value and spread"},
    is_evaluable=True,
    keeps_rows=True,
)
