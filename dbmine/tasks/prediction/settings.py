"""The settings of classification and regression, and which of them a statement may combine."""

from dbmine.language.syntax import Clause, Verb
from dbmine.learners.methods import AUTO, METHODS
from dbmine.quoting import listed
from dbmine.tasks.learning import refuse_others_settings
from dbmine.tasks.settings import (
    ANY,
    FLAG,
    INNER_SHARE,
    NOT_NEGATIVE,
    POSITIVE,
    POSITIVE_SHARE,
    SEED,
    SHARE,
    Setting,
    one_of,
    whole,
)
from dbmine.tasks.similarity.cases import check_series_settings
from dbmine.tasks.similarity.settings import BAND
from dbmine.tasks.task import Request

_SCHEMES = ("folds", "holdout", "leave_one_out", "bootstrap")
_CLASS_METRICS = ("accuracy", "precision", "recall", "f1", "auc", "log_loss", "cost")
_NUMBER_METRICS = ("mae", "rmse", "r2")

SETTINGS = (
    Setting("max_depth", whole(1), "the most splits on the way to a leaf"),
    Setting("min_leaf", whole(1), "the fewest cases in a leaf"),
    Setting("min_gain", SHARE, "the least share of a node's impurity that its split removes"),
    Setting("prune", FLAG, "whether a tree loses the splits that explain less than they cost; default true"),
    Setting("max_bins", whole(4, 65_000), "how many places a number can be split at"),
    Setting("trees", whole(1, 10_000), "how many an ensemble has; default 100"),
    Setting("max_attributes", whole(1), "how many a forest's node chooses from"),
    Setting("learning_rate", POSITIVE_SHARE, "the size of a step of boosting, or of a network"),
    Setting("neighbors", whole(1), "how many rows knn asks; default 5"),
    Setting("distance", one_of("euclidean", "dtw"), "of knn; with PER and OVER, it makes each case a series"),
    BAND,
    Setting("scaling", one_of("zscore", "none"), "of knn's numbers, or of each series", "zscore"),
    Setting("degree", whole(1, 10), "adds the powers and products of numbers up to this"),
    Setting("penalty", NOT_NEGATIVE, "how strongly coefficients are drawn to 0"),
    Setting("units", whole(1, 2000), "in each hidden layer of a network; default 100"),
    Setting("layers", whole(1, 10), "how many hidden ones a network has; default 1"),
    Setting("epochs", whole(1, 10**6), "the most passes that a network makes over the rows; default 200"),
    Setting("folds", whole(2, 1000), "for cross-validation; default 10, and 5 for auto"),
    Setting("holdout", INNER_SHARE, "test once, on this share of the rows"),
    Setting("leave_one_out", FLAG, "test on each row in turn"),
    Setting("bootstrap", whole(1, 1000), "test on the rows that each of so many bootstrap samples misses"),
    Setting("metric", one_of(*_CLASS_METRICS, *_NUMBER_METRICS), "what auto ranks by; default auc, accuracy or rmse"),
    SEED,
)
CLASS_SETTINGS = (
    Setting("criterion", one_of("gain", "gain_ratio", "gini"), "how splits are judged, as in ID3, C4.5 or CART"),
    Setting("smoothing", NOT_NEGATIVE, "what naive_bayes adds to each count; default 1"),
    Setting("support", POSITIVE_SHARE, "the least of an associative rule; default 1%"),
    Setting("confidence", SHARE, "the least of an associative rule; default 0.5"),
    Setting("max_length", whole(1, 20), "the most conditions in an associative rule; default 3"),
    Setting("kernel", one_of("linear", "rbf", "polynomial"), "of an svm; default linear"),
    Setting("gamma", POSITIVE, "the scale of an svm's kernel"),
    Setting("positive", ANY, "the class that probability is of; default true, 1 or yes, or else the rarer"),
    Setting("cutoff", INNER_SHARE, "the probability from which the positive class is predicted; default 0.5"),
    Setting("cost", POSITIVE, "of a missed positive, in false alarms; it sets the cutoff, unless that is given"),
    Setting("balance", FLAG, "whether each class weighs the same", False),
    Setting("self_training", FLAG, "whether rows with no class join in, once the model is sure of them", False),
)


def check_settings(request: Request, has_classes: bool) -> None:
    """Refuses whatever would have no effect."""
    method, settings = request.algorithm, request.settings
    given = [word.text.lower() for word, _ in request.find.settings]
    if not (METHODS[method].classifies if has_classes else METHODS[method].regresses):
        raise request.refuse(f"{method} cannot predict a {'class' if has_classes else 'number'}.", Clause.USING)
    for setting in given:
        if not has_classes and any(each.name == setting for each in CLASS_SETTINGS):
            raise request.refuse(f"{setting} is for classes, and the target is a number.", setting)
    refuse_others_settings(request, METHODS)
    check_series_settings(request)
    for rivals in (_SCHEMES, ("cost", "balance")):
        if len(both := [setting for setting in rivals if settings.get(setting)]) > 1:
            raise request.refuse(f"Give {both[0]} or {both[1]}, not both.", both[1])
    _check_testing(request, given)
    if (metric := settings["metric"]) and (metric in _CLASS_METRICS) != has_classes:
        raise request.refuse(
            f"metric must be one of {listed(_CLASS_METRICS if has_classes else _NUMBER_METRICS)}.", "metric"
        )
    if metric == "cost" and not settings["cost"]:
        raise request.refuse("To rank by cost, give the setting cost too.", "metric")
    if settings["penalty"] == 0 and method in ("ridge", "lasso", "svm"):
        advice = "" if method == "svm" else " With none, it is USING linear."
        raise request.refuse(f"The penalty of {method} must be above 0.{advice}", "penalty")
    for setting, kernels in (("gamma", ("rbf", "polynomial")), ("degree", ("polynomial",))):
        if method == "svm" and setting in given and settings["kernel"] not in kernels:
            raise request.refuse(f"{setting} needs kernel {' or '.join(kernels)}.", setting)


def _check_testing(request: Request, given: list[str]) -> None:
    if request.find.verb is not Verb.EVALUATE and request.algorithm != AUTO:
        parts: list[Clause | str] = [clause for clause in (Clause.PER, Clause.OVER) if clause in request.find.clauses]
        for part in parts + [setting for setting in given if setting in _SCHEMES]:
            words = part if isinstance(part, str) else part.value
            series = " To learn from series, write USING knn WITH distance euclidean or dtw." * (len(parts) == 2)
            raise request.refuse(
                f"{words} says how rows are parted for a test. Write EVALUATE FIND, or USING auto.{series}", part
            )
    for setting in ("leave_one_out", "bootstrap"):
        if request.settings[setting] and Clause.OVER in request.find.clauses:
            raise request.refuse(f"{setting} cannot keep to the order of OVER. Use folds or holdout.", setting)
