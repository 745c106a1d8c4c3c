"""The best other way to each method's result. A peer takes a session and the number of rows, and reads the table."""

from dataclasses import replace
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from pyod.models.cblof import CBLOF
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn import (
    cluster,
    covariance,
    decomposition,
    ensemble,
    feature_selection,
    linear_model,
    mixture,
    naive_bayes,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from statsforecast.models import MSTL, AutoARIMA, AutoETS, SeasonalNaive
from statsmodels.api import OLS
from statsmodels.tsa.seasonal import STL, seasonal_decompose
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks import contestants, forecasting, grouping, matching, recommending, sequences, trending
from benchmarks.workloads import Workload

SKLEARN = "scikit-learn"
_COMMONEST = 20  # categories that get an indicator
_DENSE = naive_bayes.GaussianNB | ensemble.AdaBoostClassifier | linear_model.LassoCV


def least_count(rows):
    return max(3, rows // 2000)


def by_query(query):
    return "SQL", lambda db, rows: db.connection.sql(query.format(count=least_count(rows))).to_arrow_table()


def _frame(db):
    return db.connection.sql("FROM t").to_arrow_table().to_pandas(strings_to_categorical=True)


def _matrix(frame):
    """Numbers are standardized, with the mean for NULL. Categories are indicators."""
    columns = []
    for _, column in frame.items():
        if column.dtype == "category":
            codes = column.cat.codes.to_numpy() + 1
            columns += [codes == code for code in np.argsort(-np.bincount(codes))[:_COMMONEST]]
        else:
            columns.append(((column - column.mean()) / column.std()).fillna(0).to_numpy())
    return np.array(columns, float).T


def _sparse_matrix(frame):
    """With an indicator for every category, as dbmine's linear models and networks have."""
    codes = np.column_stack([column.cat.codes for _, column in frame.select_dtypes("category").items()])
    indicators = preprocessing.OneHotEncoder().fit_transform(codes)
    return sparse.hstack([_matrix(frame.select_dtypes(exclude="category")), indicators], "csr")


def on_matrix(name, function):
    return name, lambda db, _: function(_matrix(_frame(db)))


def on_frame(name, function):
    return name, lambda db, _: function(_frame(db))


def _fitting(model):
    """The target is the last column."""
    if type(model).__module__.startswith("lightgbm"):
        return on_frame("LightGBM", lambda frame: model.fit(frame.iloc[:, :-1], frame.iloc[:, -1]))
    encoded = _matrix if isinstance(model, _DENSE) else _sparse_matrix
    return on_frame(SKLEARN, lambda frame: model.fit(encoded(frame.iloc[:, :-1]), frame.iloc[:, -1]))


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
CLASSIFIERS = {method: _fitting(model) for method, model in _CLASSIFIERS.items()}
REGRESSORS = {method: _fitting(model) for method, model in _REGRESSORS.items()}
CLUSTERERS = {
    "kmeans": on_matrix(SKLEARN, cluster.KMeans(8, random_state=0).fit_predict),
    "agnes": on_matrix("SciPy", lambda points: fcluster(linkage(points, "ward"), 8, "maxclust")),
    "birch": on_frame(SKLEARN, cluster.Birch(threshold=1.5, n_clusters=8).fit_predict),
    "dbscan": on_frame("dbscan", grouping.by_density(0.5)["dbscan"]),
    "optics": on_frame(SKLEARN, cluster.OPTICS(min_samples=10, cluster_method="dbscan", eps=1).fit_predict),
    "hdbscan": on_matrix(SKLEARN, cluster.HDBSCAN(50, 10, copy=True).fit_predict),
    "em": on_matrix(SKLEARN, mixture.GaussianMixture(8, random_state=0).fit_predict),
}
SCREENS = {
    "cluster": on_matrix("PyOD", lambda points: CBLOF(12, random_state=0).fit(points).decision_scores_),
    "knn": on_matrix("SciPy", grouping.kth_distances),
    "zscore": on_matrix("NumPy", lambda points: np.abs(points).max(axis=1)),
    "iqr": on_matrix(SKLEARN, lambda points: np.abs(preprocessing.robust_scale(points)).max(axis=1)),
    "mahalanobis": on_matrix(SKLEARN, lambda points: covariance.EmpiricalCovariance().fit(points).mahalanobis(points)),
    "lof": on_matrix(SKLEARN, grouping.local_factors),
    "isolation_forest": on_matrix(SKLEARN, lambda points: ensemble.IsolationForest().fit(points).score_samples(points)),
}
CORRELATIONS = {
    "pearson": on_frame("NumPy", lambda frame: np.corrcoef(frame.to_numpy().T)),
    "covariance": on_frame("NumPy", lambda frame: np.cov(frame.to_numpy().T)),
    "spearman": on_frame("pandas", lambda frame: frame.corr("spearman")),
    "kendall": on_frame("pandas", lambda frame: frame.corr("kendall")),
}
_FILLED = "SELECT * REPLACE (coalesce(score, (SELECT {}(score) FROM t)) AS score, "
_FILLED += "coalesce(channel, (SELECT mode(channel) FROM t)) AS channel) FROM t"
IMPUTERS = {method: by_query(_FILLED.format(method)) for method in ("median", "mean", "mode")}
SCALERS = {"zscore": on_frame(SKLEARN, preprocessing.scale), "minmax": on_frame(SKLEARN, preprocessing.minmax_scale)}
BINNERS = {
    method: on_frame(SKLEARN, preprocessing.KBinsDiscretizer(4, encode="ordinal", strategy=strategy).fit_transform)
    for method, strategy in {"equal_depth": "quantile", "equal_width": "uniform", "clustering": "kmeans"}.items()
}
PCA = on_matrix(SKLEARN, decomposition.PCA(5).fit_transform)
CHI_SQUARE = on_frame(SKLEARN, lambda frame: feature_selection.chi2(_matrix(frame.iloc[:, :-1]) > 0, frame["label"]))


def of_baskets(knowledge):
    name, miner = ("PyFIM", contestants.pyfim) if knowledge[:3] in ("clo", "max") else ("rusket", contestants.rusket)
    workload = Workload(knowledge, 0, 0, knowledge)
    return name, lambda db, rows: miner(db, replace(workload, count=least_count(rows)))


PREFIXSPAN = "rusket", lambda db, rows: sequences.rusket(db, sequences.Log("", least_count(rows)))
HMM = "hmmlearn", lambda db, _: forecasting.hidden_states(db, "reading")
WARPING = "dtaidistance", lambda db, _: matching.each_nearest(matching.normalized(db), 11)
IMPLICIT = "implicit", lambda db, _: recommending.by_implicit(db)


def matrix_profile(db, _):
    import stumpy

    return stumpy.stump(matching.normalized(db)[0], 50)


def _of_each_series(name, function):
    return name, lambda db, _: [function(values) for values in trending.read_series(db)]


_DESIGN = np.c_[np.arange(100), np.eye(7)[np.arange(100) % 7]]
TRENDS = {
    "moving_average": _of_each_series("statsmodels", partial(seasonal_decompose, period=7)),
    "least_squares": _of_each_series("statsmodels", lambda values: OLS(values, _DESIGN).fit().fittedvalues),
    "stl": _of_each_series("statsmodels", lambda values: STL(values, 7).fit()),
}
ROBUST_STL = _of_each_series("statsmodels", lambda values: STL(values, 7, robust=True).fit())
FORECASTERS = {
    method: _of_each_series("statsforecast", partial(model.forecast, h=10, level=[95]))
    for method, model in {
        "ets": AutoETS(7),
        "stl": MSTL(7),
        "arima": AutoARIMA(season_length=7, approximation=True),
        "naive": SeasonalNaive(7),
    }.items()
}


def _of_texts(name, function):
    return on_frame(name, lambda frame: function(frame["body"].tolist(), frame["label"]))


def _counts(texts, vectorizer=CountVectorizer, **settings):
    return vectorizer(stop_words="english", **settings).fit_transform(texts)


def _polarities(texts, _):
    return pd.DataFrame(map(SentimentIntensityAnalyzer().polarity_scores, texts))


_NMF = decomposition.NMF(8, init="nndsvda", random_state=0)
_LDA = decomposition.LatentDirichletAllocation(8, max_iter=5, random_state=0)
KEYWORDS = {
    "tfidf": _of_texts(SKLEARN, lambda texts, _: _counts(texts, TfidfVectorizer).mean(axis=0)),
    "frequency": _of_texts(SKLEARN, lambda texts, _: _counts(texts, binary=True).mean(axis=0)),
    "chi_square": _of_texts(SKLEARN, lambda texts, labels: feature_selection.chi2(_counts(texts), labels)),
}
TOPICS = {
    "nmf": _of_texts(SKLEARN, lambda texts, _: _NMF.fit(_counts(texts, TfidfVectorizer, min_df=2))),
    "lda": _of_texts(SKLEARN, lambda texts, _: _LDA.fit(_counts(texts, min_df=2))),
}
VADER = _of_texts("vaderSentiment", _polarities)
