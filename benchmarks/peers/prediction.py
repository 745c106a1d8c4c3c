"""Peers for classification and regression. The target is the last column."""

import fim
import lightgbm
import numpy as np
from sklearn import base, ensemble, linear_model, model_selection, naive_bayes, neighbors, neural_network, svm, tree

from benchmarks.peers.patterns import baskets
from benchmarks.peers.reading import SKLEARN, for_each_branch, matrix, on_frame, sparse_matrix

_DENSE = naive_bayes.GaussianNB | ensemble.AdaBoostClassifier | linear_model.LassoCV
_PROBED = 200  # rows that dbmine scores for the importance of each attribute


def _library(model):
    return "LightGBM" if type(model).__module__.startswith("lightgbm") else SKLEARN


def _cases(model, frame):
    attributes, target = frame.iloc[:, :-1], frame.iloc[:, -1]
    if _library(model) == SKLEARN:
        attributes = (matrix if isinstance(model, _DENSE) else sparse_matrix)(attributes)
    return attributes, target


def _fitting(model):
    return on_frame(_library(model), lambda frame: model.fit(*_cases(model, frame)))


def _validating(models, folds):
    def predictions(frame):
        return [model_selection.cross_val_predict(model, *_cases(model, frame), cv=folds) for model in models]

    return on_frame(" and ".join(dict.fromkeys(map(_library, models))), predictions)


def _choosing(models, *others):
    forest = base.clone(models["forest"]).set_params(n_estimators=100)
    return _validating([forest, *(models[each] for each in ("tree", "boosting", *others))], 2)


def _probing(model):
    """Fitting only keeps the rows. The work is to score as many as the importances take."""

    def scores(frame):
        points = matrix(frame.iloc[:, :-1])
        return model.fit(points, frame.iloc[:, -1]).predict(np.tile(points[:_PROBED], (frame.shape[1], 1)))

    return on_frame(SKLEARN, scores)


def _class_rules(frame):
    """It does not choose among the rules, so it does less."""
    sides = {None: "a", 0: "c", frame.shape[1]: "c"}
    return fim.fpgrowth(baskets(frame), "r", 1, zmin=2, zmax=4, conf=50, report="sc", mode="o", appear=sides)


def _trees(kind):
    forest = {"boosting_type": "rf", "subsample": 0.63, "subsample_freq": 1, "num_leaves": 255, "n_estimators": 20}
    return {
        "tree": kind(n_estimators=1, learning_rate=1, max_depth=10, num_leaves=1024, verbose=-1),
        "bagging": kind(**forest, verbose=-1),
        "forest": kind(**forest, feature_fraction_bynode=0.4, verbose=-1),
        "boosting": kind(verbose=-1),
    }


_CLASSIFIERS = _trees(lightgbm.LGBMClassifier) | {
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=20),
    "naive_bayes": naive_bayes.GaussianNB(),
    "logistic": linear_model.LogisticRegression(),
    "svm": svm.LinearSVC(),
    "neural_network": neural_network.MLPClassifier(32, max_iter=10),
}
_REGRESSORS = _trees(lightgbm.LGBMRegressor) | {
    "neural_network": neural_network.MLPRegressor(hidden_layer_sizes=32, max_iter=10),
    "linear": linear_model.LinearRegression(),
    "ridge": linear_model.Ridge(),
    "lasso": linear_model.LassoCV(),
}
CLASSIFIERS = {method: _fitting(model) for method, model in _CLASSIFIERS.items()} | {
    "associative": on_frame("PyFIM", _class_rules),
    "knn": _probing(neighbors.KNeighborsClassifier()),
    "auto": _choosing(_CLASSIFIERS, "logistic", "naive_bayes"),
}
REGRESSORS = {method: _fitting(model) for method, model in _REGRESSORS.items()} | {
    "knn": _probing(neighbors.KNeighborsRegressor()),
    "auto": _choosing(_REGRESSORS, "linear"),
}
TEN_FOLDS = _validating([_CLASSIFIERS["tree"]], 10)
_SMALL_TREE = tree.DecisionTreeClassifier(min_samples_leaf=2)  # on 200 rows it starts sooner than LightGBM
TREES_OF_BRANCHES = for_each_branch(SKLEARN, lambda own: _SMALL_TREE.fit(matrix(own.iloc[:, :-1]), own["label"]))
