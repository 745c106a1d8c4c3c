"""Every method, known without importing it."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Method:
    help: str
    function: str  # "module:name" in this package
    settings: tuple[str, ...]  # its own
    distances: tuple[str, ...] = ()  # that it takes, if not all
    needs_vectors: bool = False  # it knows no categories, which become indicators for it
    ignores_order: bool = False  # of the rows


@dataclass(frozen=True, kw_only=True)
class Predicting(Method):
    shape: str  # of the table in which it can be read
    classifies: bool = True
    regresses: bool = True
    in_parts: str | None = None  # the function for cases that lie in parts


def function_of(method: Method) -> Any:
    return function_named(method.function)


def function_named(function: str) -> Any:
    module, name = function.split(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)


AUTO = "auto"
_TREE = ("max_depth", "min_leaf", "min_gain", "max_bins")
_BAGGED = (*_TREE, "criterion", "trees")

METHODS: Mapping[str, Predicting] = {
    "tree": Predicting(
        "a pruned decision tree, as rules",
        "prediction.tree:fit_tree",
        (*_TREE, "criterion", "prune"),
        shape="rules",
        in_parts="parts.tree:fit_tree",
    ),
    "bagging": Predicting(
        "trees on bootstrap samples", "prediction.ensembles:fit_bagging", _BAGGED, shape="importance"
    ),
    "forest": Predicting(
        "a random forest", "prediction.ensembles:fit_forest", (*_BAGGED, "max_attributes"), shape="importance"
    ),
    "boosting": Predicting(
        "gradient-boosted trees",
        "prediction.ensembles:fit_boosting",
        ("max_depth", "min_leaf", "max_bins", "trees", "learning_rate"),
        shape="importance",
    ),
    "adaboost": Predicting(
        "AdaBoost over small trees",
        "prediction.ensembles:fit_adaboost",
        (*_BAGGED, "learning_rate"),
        shape="importance",
        regresses=False,
    ),
    "naive_bayes": Predicting(
        "naive Bayes, with numbers in intervals",
        "prediction.bayes:fit_bayes",
        ("smoothing",),
        shape="likelihoods",
        regresses=False,
        in_parts="parts.bayes:fit_bayes",
    ),
    "associative": Predicting(
        "a list of association rules (CBA)",
        "prediction.associative:fit_associative",
        ("support", "confidence", "max_length"),
        shape="rule list",
        regresses=False,
    ),
    "knn": Predicting(
        "the nearest training rows",
        "prediction.neighbours:fit_neighbours",
        ("neighbors", "distance", "band", "scaling"),
        shape="importance",
    ),
    "logistic": Predicting(
        "logistic regression",
        "prediction.estimators:fit_logistic",
        ("penalty", "degree"),
        shape="odds",
        regresses=False,
    ),
    "svm": Predicting(
        "a support vector machine",
        "prediction.estimators:fit_svm",
        ("penalty", "kernel", "gamma", "degree"),
        shape="margins",
        regresses=False,
    ),
    "neural_network": Predicting(
        "a network trained by back-propagation",
        "prediction.estimators:fit_network",
        ("units", "layers", "epochs", "learning_rate", "penalty"),
        shape="importance",
    ),
    "linear": Predicting(
        "least squares, with tests",
        "prediction.linear:fit_linear",
        ("degree",),
        shape="tested terms",
        classifies=False,
        in_parts="parts.linear:fit_linear",
    ),
    "ridge": Predicting(
        "least squares, shrunk",
        "prediction.linear:fit_ridge",
        ("degree", "penalty"),
        shape="terms",
        classifies=False,
        in_parts="parts.linear:fit_ridge",
    ),
    "lasso": Predicting(
        "least squares with few terms",
        "prediction.linear:fit_lasso",
        ("degree", "penalty"),
        shape="terms",
        classifies=False,
        in_parts="parts.linear:fit_lasso",
    ),
    AUTO: Predicting("cross-validates several methods and keeps the best", "", ("metric",), shape="ranking"),
}
# What `auto` tries, the easiest to read first: that one wins a tie.
CANDIDATES = ("tree", "linear", "logistic", "naive_bayes", "boosting", "forest")
# Those that take a list of terms. The first is the default.
TEXT_METHODS: Mapping[str, Method] = {
    "naive_bayes": Method("multinomial", "prediction.text:fit_bayes", ()),
    "logistic": Method("on TF-IDF", "prediction.text:fit_logistic", ()),
    "svm": Method("linear, on TF-IDF", "prediction.text:fit_svm", ()),
    "knn": Method("by the cosine of TF-IDF", "prediction.text:fit_neighbours", ()),
}
TEXT_CANDIDATES = ("naive_bayes", "logistic", "svm")
LOWER_IS_BETTER = frozenset({"log_loss", "cost", "mae", "rmse"})

_MEANS = ("euclidean", "mahalanobis", "cosine")  # distances under which a mean is a centre
_SCALED = ("scaling", "distance", "power")
_DENSITY = ("eps", "min_points")

CLUSTER_METHODS: Mapping[str, Method] = {
    "kmeans": Method(
        "k-means, or k-prototypes if there are categories",
        "clusters.centres:fit_kmeans",
        ("k", "starts"),
        _MEANS,
        ignores_order=True,
    ),
    "kmodes": Method(
        "k-modes: every value is a category",
        "clusters.centres:fit_kmeans",
        ("k", "starts"),
        ("matching",),
        ignores_order=True,
    ),
    "pam": Method("rows as centres (medoids)", "clusters.centres:fit_pam", ("k",)),
    "clara": Method("medoids from samples, for many rows", "clusters.centres:fit_clara", ("k",)),
    "agnes": Method("a hierarchy, by merging", "clusters.linked:fit_agnes", ("k", "linkage")),
    "diana": Method("a hierarchy, by splitting", "clusters.linked:fit_diana", ("k",)),
    "birch": Method(
        "small clusters in one pass, and then groups of them",
        "clusters.centres:fit_birch",
        ("k", "radius"),
        _MEANS,
        needs_vectors=True,
    ),
    "dbscan": Method(
        "dense regions of any shape, and noise", "clusters.linked:fit_dbscan", _DENSITY, ignores_order=True
    ),
    "optics": Method("the same, with each row's reachability", "clusters.linked:fit_optics", _DENSITY),
    "hdbscan": Method("dense regions of differing density", "clusters.linked:fit_hdbscan", ("min_points", "min_size")),
    "em": Method("a mixture of Gaussians", "clusters.centres:fit_mixture", ("k",), _MEANS, needs_vectors=True),
    "som": Method(
        "a Kohonen map, and groups of its cells",
        "clusters.centres:fit_som",
        ("k", "width", "height"),
        _MEANS,
        needs_vectors=True,
    ),
}

WARPING = ("pam", "clara", "agnes", "diana")  # the methods that need only the distances of pairs, and so take dtw

_NEAR = ("neighbors", *_SCALED)
OUTLIER_METHODS: Mapping[str, Method] = {
    "cluster": Method("the distance to the nearest large cluster", "outliers.screens:fit_cluster", ("k", "scaling")),
    "knn": Method("the distance to the k-th nearest row", "outliers.neighbourhoods:fit_knn", (*_NEAR, "average")),
    "zscore": Method("standard deviations from the mean", "outliers.screens:fit_zscore", ()),
    "iqr": Method("interquartile ranges beyond the quartiles", "outliers.screens:fit_iqr", ()),
    "mad": Method("robust deviations from the median", "outliers.screens:fit_mad", ()),
    "mahalanobis": Method("the distance from the mean, given the correlations", "outliers.screens:fit_mahalanobis", ()),
    "distance": Method(
        "the share of the rows beyond a radius",
        "outliers.neighbourhoods:fit_distance",
        (*_SCALED, "radius", "fraction"),
    ),
    "lof": Method("the local outlier factor", "outliers.neighbourhoods:fit_lof", _NEAR),
    "isolation_forest": Method(
        "how few random cuts set a row apart", "outliers.screens:fit_isolation_forest", ("trees",)
    ),
    "random_walk": Method(
        "how seldom a walk among neighbours visits it", "outliers.neighbourhoods:fit_random_walk", _NEAR
    ),
    "centrality": Method("how little it is near to central rows", "outliers.neighbourhoods:fit_centrality", _NEAR),
}
