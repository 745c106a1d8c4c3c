"""Peers for correlations, relevance and transforms."""

from itertools import combinations

import numpy as np
import pywt
from scipy import stats
from sklearn import decomposition, feature_selection, linear_model, metrics, naive_bayes, preprocessing, tree

from benchmarks.peers.reading import SKLEARN, by_query, codes, matrix, on_frame, on_matrix

_NUMBERS, _CATEGORIES = ("x1", "x2", "spend", "visits", "score"), ("town", "plan", "channel")
_CHI_SQUARES = [
    f"""
    SELECT [sum(n) * (sum(share) - 1)]
    FROM (
        SELECT count(*) AS n, n * n / sum(n) OVER (PARTITION BY {a}) / sum(n) OVER (PARTITION BY {b}) AS share
        FROM t WHERE {a} NOT NULL AND {b} NOT NULL GROUP BY {a}, {b}
    )
    """
    for a, b in combinations(_CATEGORIES, 2)
]
_MOMENTS = ", ".join(f"count({x}) AS n_{x}, sum({x}) AS sum_{x}, sum({x} * {x}) AS squares_{x}" for x in _NUMBERS)
_ETAS = ", ".join(
    f"sqrt((sum(sum_{x} ** 2 / n_{x}) - sum(sum_{x}) ** 2 / sum(n_{x})) "
    f"/ (sum(squares_{x}) - sum(sum_{x}) ** 2 / sum(n_{x})))"
    for x in _NUMBERS
)
_RATIOS = [f"SELECT [{_ETAS}] FROM (SELECT {_MOMENTS} FROM t WHERE {by} NOT NULL GROUP BY {by})" for by in _CATEGORIES]
_PEARSON = f"SELECT [{', '.join(f'corr({a}, {b})' for a, b in combinations(_NUMBERS, 2))}] FROM t"
CORRELATIONS = {
    "pearson": on_frame("NumPy", lambda frame: np.corrcoef(frame.to_numpy().T)),
    "covariance": on_frame("NumPy", lambda frame: np.cov(frame.to_numpy().T)),
    "spearman": on_frame("pandas", lambda frame: frame.corr("spearman")),
    "kendall": on_frame("pandas", lambda frame: frame.corr("kendall")),
    "chi_square": by_query(" UNION ALL ".join(_CHI_SQUARES)),
    "correlation_ratio": by_query(" UNION ALL ".join(_RATIOS)),
    "auto": by_query(" UNION ALL ".join([*_CHI_SQUARES, *_RATIOS, _PEARSON])),
}


def _of_each_table(name, measure):
    """Of each attribute's table of counts with the two classes."""

    def measures(frame):
        *columns, target = codes(frame, 10)
        tables = (np.bincount(2 * own + target, minlength=2 * own.max() + 2).reshape(-1, 2) for own in columns)
        return [measure(table[table.any(axis=1)]) for table in tables]

    return on_frame(name, measures)


def _gain(table):
    return metrics.mutual_info_score(None, None, contingency=table)


def _selecting(direction):
    """By naive Bayes's log loss, as in dbmine, but on one held-out half."""

    def selected(frame):
        *columns, target = codes(frame, 10)
        bayes = naive_bayes.CategoricalNB(min_categories=np.max(columns) + 1)
        halves = [np.array_split(np.arange(len(target)), 2)]
        selector = feature_selection.SequentialFeatureSelector(
            bayes, tol=1e-9, direction=direction, scoring="neg_log_loss", cv=halves
        )
        return selector.fit(np.transpose(columns), target).support_

    return on_frame(SKLEARN, selected)


RELEVANCE = {
    "gain": _of_each_table(SKLEARN, _gain),
    "gain_ratio": _of_each_table(SKLEARN, lambda table: _gain(table) / stats.entropy(table.sum(axis=1))),
    "chi_square": _of_each_table("SciPy", stats.chi2_contingency),
    "forward": _selecting("forward"),
    "backward": _selecting("backward"),
}


def _filled_by_models(frame):
    for name, model in (("score", linear_model.Ridge()), ("channel", linear_model.RidgeClassifier())):
        others, gaps = matrix(frame.drop(columns=name)), frame[name].isna()
        frame.loc[gaps, name] = model.fit(others[~gaps], frame[name][~gaps]).predict(others[gaps])
    return frame


def _entropy_bins(frame):
    """A tree on each number alone makes the same cuts, but stops at a size and not by MDL."""
    cutter = tree.DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=8)
    return [cutter.fit(frame[[name]], frame["label"]).apply(frame[[name]]) for name in _NUMBERS]


_FILLED = "SELECT * REPLACE (coalesce(score, (SELECT {}(score) FROM t)) AS score, "
_FILLED += "coalesce(channel, (SELECT mode(channel) FROM t)) AS channel) FROM t"
IMPUTERS = {method: by_query(_FILLED.format(method)) for method in ("median", "mean", "mode")}
IMPUTERS["model"] = on_frame(SKLEARN, _filled_by_models)
SCALERS = {
    "zscore": on_frame(SKLEARN, preprocessing.scale),
    "minmax": on_frame(SKLEARN, preprocessing.minmax_scale),
    "decimal": on_frame("pandas", lambda frame: frame / 10 ** (np.log10(frame.abs().max()) // 1 + 1)),
}
BINNERS = {
    method: on_frame(SKLEARN, preprocessing.KBinsDiscretizer(4, encode="ordinal", strategy=strategy).fit_transform)
    for method, strategy in {"equal_depth": "quantile", "equal_width": "uniform", "clustering": "kmeans"}.items()
} | {"entropy": on_frame(SKLEARN, _entropy_bins)}
PCA = on_matrix(SKLEARN, decomposition.PCA(5).fit_transform)
HAAR = on_frame("PyWavelets", lambda frame: np.hstack(pywt.wavedec(frame.to_numpy(), "haar")))
PROFILE = by_query("SUMMARIZE t")
SAMPLE = by_query("FROM t USING SAMPLE 500 (reservoir, 0)")
