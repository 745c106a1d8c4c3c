"""Every method, known without importing it."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    help: str
    function: str  # "module:name" in this package: from Cases and a Lesson to what was Learnt
    shape: str  # of the table in which it can be read
    settings: tuple[str, ...]  # its own
    classifies: bool = True
    regresses: bool = True


AUTO = "auto"
_TREE = ("max_depth", "min_leaf", "min_gain", "max_bins")
_BAGGED = (*_TREE, "criterion", "trees")

METHODS: Mapping[str, Method] = {
    "tree": Method("a pruned decision tree, as rules", "tree:fit_tree", "rules", (*_TREE, "criterion", "prune")),
    "bagging": Method("trees on bootstrap samples", "ensembles:fit_bagging", "importance", _BAGGED),
    "forest": Method("a random forest", "ensembles:fit_forest", "importance", (*_BAGGED, "max_attributes")),
    "boosting": Method(
        "gradient-boosted trees",
        "ensembles:fit_boosting",
        "importance",
        ("max_depth", "min_leaf", "max_bins", "trees", "learning_rate"),
    ),
    "adaboost": Method(
        "AdaBoost over small trees",
        "ensembles:fit_adaboost",
        "importance",
        (*_BAGGED, "learning_rate"),
        regresses=False,
    ),
    "naive_bayes": Method(
        "naive Bayes, with numbers in intervals", "bayes:fit_bayes", "likelihoods", ("smoothing",), regresses=False
    ),
    "associative": Method(
        "a list of association rules (CBA)",
        "associative:fit_associative",
        "rule list",
        ("support", "confidence", "max_length"),
        regresses=False,
    ),
    "knn": Method("the nearest training rows", "neighbours:fit_neighbours", "importance", ("neighbors",)),
    "logistic": Method(
        "logistic regression", "estimators:fit_logistic", "odds", ("penalty", "degree"), regresses=False
    ),
    "svm": Method(
        "a support vector machine",
        "estimators:fit_svm",
        "margins",
        ("penalty", "kernel", "gamma", "degree"),
        regresses=False,
    ),
    "neural_network": Method(
        "a network trained by back-propagation",
        "estimators:fit_network",
        "importance",
        ("units", "layers", "epochs", "learning_rate", "penalty"),
    ),
    "linear": Method("least squares, with tests", "linear:fit_linear", "tested terms", ("degree",), classifies=False),
    "ridge": Method("least squares, shrunk", "linear:fit_ridge", "terms", ("degree", "penalty"), classifies=False),
    "lasso": Method(
        "least squares with few terms", "linear:fit_lasso", "terms", ("degree", "penalty"), classifies=False
    ),
    AUTO: Method("cross-validates several methods and keeps the best", "", "ranking", ("metric",)),
}
# What `auto` tries, the easiest to read first: that one wins a tie.
CANDIDATES = ("tree", "linear", "logistic", "naive_bayes", "boosting", "forest")
LOWER_IS_BETTER = frozenset({"log_loss", "cost", "mae", "rmse"})
