"""What each method of each task is timed on. Sizes go by its complexity, so that the largest takes about a second."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from benchmarks import awkward_tables as tables
from benchmarks.peers import attributes, grouping, patterns, prediction, ratings, series, texts
from benchmarks.peers.reading import least_count
from dbmine.tasks.registry import TASKS

SMALL = 1000  # rows


@dataclass(frozen=True)
class Case:
    """A method's input. `rows` is the large size, and `peer` a name and a function."""

    shape: tables.Shape
    rows: int
    clauses: str = ""
    peer: tuple[str, Callable] | None = None
    power: float = 1  # of the rows, with which the algorithm's time must grow


@dataclass(frozen=True)
class Trial:
    task: str
    algorithm: str
    case: Case
    variant: str = ""
    verb: str = "FIND"

    @property
    def name(self):
        return ", ".join(filter(None, (self.task.lower(), self.algorithm, self.variant)))

    @property
    def sizes(self):
        return SMALL, self.case.rows, 10 * self.case.rows

    def statement(self, rows):
        clauses = self.case.clauses.format(count=least_count(rows))
        using = f" USING {self.algorithm}" * bool(self.algorithm)
        return f"{self.verb} {self.task} FROM {self.case.shape.table}{using} {clauses}"


def _cases(shape, clauses, sizes, known: Mapping | None = None, settings: Mapping | None = None, power=1):
    """For each method in `sizes`, with its peer from `known` and its own `settings`."""
    return {
        method: Case(shape, rows, f"{clauses} {(settings or {}).get(method, '')}", (known or {}).get(method), power)
        for method, rows in sizes.items()
    }


def _sized(rows, methods=""):
    return dict.fromkeys(methods.split() or [""], rows)


def _baskets(knowledge):
    sizes = {"fpgrowth": 100_000, "apriori": 10_000}
    known = dict.fromkeys(sizes, patterns.of_baskets(knowledge))
    return _cases(tables.SALES, "RELATED TO item PER basket WITH count {count}", sizes, known)


def _sequences(peer):
    return {"prefixspan": Case(tables.LOG, 50_000, "RELATED TO item PER sequence OVER time WITH count {count}", peer)}


def _for_each(task, algorithm, rows, clauses, peer):
    return Trial(task, algorithm, Case(tables.BRANCHES, rows, f"FOR EACH branch {clauses}", peer), "FOR EACH")


_LEARNERS = (
    _sized(50_000, "tree naive_bayes linear ridge")
    | _sized(5000, "bagging forest boosting adaboost associative knn logistic svm lasso")
    | {"neural_network": 1000, "auto": 300}
)
_LEARNING = dict.fromkeys(("bagging", "forest", "adaboost"), "WITH trees 20") | {
    "tree": "WITH max_depth 10",
    "neural_network": "WITH units 32, epochs 10",
    "auto": "WITH folds 2",
}
_CLASSES = _cases(tables.LABELLED, "ACCORDING TO label", _LEARNERS, prediction.CLASSIFIERS, _LEARNING)
_AMOUNTS = _cases(tables.AMOUNTS, "ACCORDING TO amount", _LEARNERS, prediction.REGRESSORS, _LEARNING)
_CLUSTERING = dict.fromkeys(("kmeans", "kmodes", "pam", "clara", "agnes", "diana", "em", "som"), "WITH k 8") | {
    "birch": "WITH k 8, radius 1.5",
    "dbscan": "WITH eps 0.5, min_points 10",
    "optics": "WITH eps 1, min_points 10",
    "hdbscan": "WITH min_points 10, min_size 50",
}
_SERIES = "RELATED TO value PER series OVER t"
_TEXT = "RELATED TO body"
_BY_LABEL = dict.fromkeys(("chi_square", "mutual_information", "entropy"), "ACCORDING TO label")
_RECOMMENDING = {
    "content": "RELATED TO item, genre ACCORDING TO rating",
    "factorization": "RELATED TO item",
    "trust": "RELATED TO item ACCORDING TO rating WITH trust 'trusts'",
}
_RECOMMENDERS = _sized(5000, "item_based factorization user_based hybrid zero_injection") | _sized(
    20_000, "popularity content trust"
)

CASES = {
    "ASSOCIATION RULES": _baskets("association rules"),
    "FREQUENT ITEMSETS": _baskets("frequent itemsets"),
    "CLOSED ITEMSETS": _baskets("closed itemsets"),
    "MAXIMAL ITEMSETS": _baskets("maximal itemsets"),
    "CLASSIFICATION": _CLASSES,
    "REGRESSION": _AMOUNTS,
    "CLUSTERS": _cases(tables.PEOPLE, "", {"kmeans": 50_000, "clara": 5000}, grouping.CLUSTERERS, _CLUSTERING)
    | _cases(tables.CELLS, "", {"kmodes": 50_000}, grouping.CLUSTERERS, _CLUSTERING)
    | _cases(tables.POINTS, "", _sized(5000, "birch em som") | {"dbscan": 20_000}, grouping.CLUSTERERS, _CLUSTERING)
    | _cases(
        tables.POINTS,
        "",
        _sized(300, "pam agnes diana") | {"optics": 100, "hdbscan": 1000},
        grouping.CLUSTERERS,
        _CLUSTERING,
        2,
    ),
    "OUTLIERS": _cases(tables.PEOPLE, "", _sized(30_000, "cluster zscore iqr mad mahalanobis"), grouping.SCREENS)
    | _cases(tables.POINTS, "", _sized(5000, "knn lof isolation_forest random_walk centrality"), grouping.SCREENS)
    | _cases(tables.POINTS, "", {"distance": 1000}, grouping.SCREENS, power=2),
    "PROFILE": {"": Case(tables.WIDE, 10_000, "", attributes.PROFILE)},
    "CORRELATIONS": _cases(tables.WIDE, "", _sized(10_000, "pearson covariance spearman"), attributes.CORRELATIONS)
    | _cases(tables.POINTS, "", {"kendall": 20_000}, attributes.CORRELATIONS)
    | _cases(tables.PEOPLE, "", _sized(200_000, "auto chi_square correlation_ratio"), attributes.CORRELATIONS),
    "RELEVANT ATTRIBUTES": _cases(
        tables.LABELLED,
        "ACCORDING TO label",
        _sized(50_000, "gain gain_ratio chi_square") | _sized(5000, "forward backward"),
        attributes.RELEVANCE,
    ),
    "IMPUTATION": _cases(tables.PEOPLE, "", _sized(200_000, "median mean mode") | {"model": 5000}, attributes.IMPUTERS),
    "SCALING": _cases(tables.WIDE, "", _sized(10_000, "zscore minmax decimal"), attributes.SCALERS),
    "BINS": _cases(
        tables.POINTS, "WITH bins 4", _sized(200_000, "equal_depth equal_width clustering"), attributes.BINNERS
    )
    | _cases(tables.LABELLED, "", {"entropy": 50_000}, attributes.BINNERS, _BY_LABEL),
    "COMPONENTS": {"pca": Case(tables.WIDE, 10_000, "WITH k 5", attributes.PCA)},
    "WAVELETS": {"haar": Case(tables.WIDE, 10_000, "", attributes.HAAR)},
    "SAMPLE": {"": Case(tables.PEOPLE, 200_000, "WITH size 500", attributes.SAMPLE)},
    "CHARACTERISTIC RULES": {"": Case(tables.PEOPLE, 200_000, "", patterns.CHARACTERISTICS)},
    "DISCRIMINANT RULES": {"": Case(tables.LABELLED, 200_000, "ACCORDING TO label", patterns.COMPARISON)},
    "ICEBERG CUBE": {"": Case(tables.CELLS, 500_000, "WITH count {count}", patterns.CUBE)},
    "SEQUENTIAL PATTERNS": _sequences(patterns.PREFIXSPAN),
    "CLOSED SEQUENTIAL PATTERNS": _sequences(patterns.CLOSED_SEQUENCES),
    "MAXIMAL SEQUENTIAL PATTERNS": _sequences(patterns.MAXIMAL_SEQUENCES),
    "SEQUENTIAL RULES": _sequences(patterns.SEQUENTIAL_RULES),
    "STATES": {
        "markov": Case(tables.LOG, 200_000, "RELATED TO item PER sequence OVER time", patterns.MARKOV),
        "hmm": Case(tables.CHAIN, 2000, "RELATED TO reading PER k OVER i WITH states 3", series.HMM),
    },
    "TRENDS": _cases(
        tables.SERIES,
        f"{_SERIES} WITH period 7",
        _sized(20_000, "moving_average least_squares") | {"stl": 5000},
        series.TRENDS,
    ),
    "DEVIATIONS": {"decomposition": Case(tables.SERIES, 2000, f"{_SERIES} WITH period 7", series.ROBUST_STL)},
    "FORECAST": _cases(
        tables.SERIES,
        f"{_SERIES} WITH period 7",
        {"ets": 100, "stl": 300, "naive": 20_000},
        series.FORECASTERS,
    )
    | _cases(tables.LONG_SERIES, f"{_SERIES} WITH period 7", {"arima": 200}, series.FORECASTERS),
    "SIMILAR SERIES": {
        "": Case(tables.SERIES, 5000, f"{_SERIES} WITH distance dtw, band 10, neighbors 1", series.WARPING, 2)
    },
    "MOTIFS": {"": Case(tables.SIGNAL, 3000, "RELATED TO value OVER t WITH length 50", series.MATRIX_PROFILE, 2)},
    "RECOMMENDATIONS": _cases(
        tables.RATINGS,
        "PER who",
        _RECOMMENDERS,
        ratings.RECOMMENDERS,
        dict.fromkeys(_RECOMMENDERS, "RELATED TO item ACCORDING TO rating") | _RECOMMENDING,
    ),
    "KEYWORDS": _cases(
        tables.REVIEWS, _TEXT, _sized(5000, "tfidf frequency chi_square mutual_information"), texts.KEYWORDS, _BY_LABEL
    )
    | _cases(tables.REVIEWS, _TEXT, {"term_strength": 500}, texts.KEYWORDS, power=2),
    "TOPICS": _cases(
        tables.REVIEWS, f"{_TEXT} WITH k 8", {"nmf": 1000, "lda": 100}, texts.TOPICS, {"lda": "WITH iterations 5"}
    ),
    "TERM HIERARCHY": {"subsumption": Case(tables.REVIEWS, 5000, _TEXT, texts.SUBSUMPTION)},
    "SENTIMENT": _cases(tables.REVIEWS, _TEXT, _sized(1000, "hybrid lexicon pmi"), texts.SENTIMENT),
    "OPINIONS": _cases(tables.REVIEWS, _TEXT, _sized(1000, "hybrid lexicon pmi")),
    "EXTRACTIVE SUMMARY": _cases(
        tables.REVIEWS, f"{_TEXT} PER label", _sized(1000, "clusters centroid"), texts.SUMMARIES
    ),
}
_VARIANTS = (
    _for_each("ASSOCIATION RULES", "fpgrowth", 5000, "TOP 3", patterns.RULES_OF_BRANCHES),
    _for_each("CLASSIFICATION", "tree", 2000, "ACCORDING TO label", prediction.TREES_OF_BRANCHES),
    _for_each("CLUSTERS", "kmeans", 2000, "WITH k 3", grouping.CLUSTERS_OF_BRANCHES),
    _for_each("OUTLIERS", "cluster", 2000, "TOP 3", grouping.ODDEST_OF_BRANCHES),
    Trial("OUTLIERS", "cluster", Case(tables.PEOPLE, 50_000, "TOP 100", grouping.ODDEST), "TOP 100"),
    Trial(
        "CLASSIFICATION",
        "tree",
        Case(tables.LABELLED, 5000, "ACCORDING TO label", prediction.TEN_FOLDS),
        "10 folds",
        verb="EVALUATE FIND",
    ),
)


def trials():
    """One for each algorithm of each task. One that has no case is a KeyError, and so cannot go untimed."""
    tasks = [task for task in TASKS if task.name != "PREDICTION"]  # it only chooses classification or regression
    own = [Trial(task.name, each, CASES[task.name][each]) for task in tasks for each in task.algorithms or [""]]
    return [*own, *_VARIANTS]
