"""The pictures of each task. DISPLAY AS chart takes the first that suits the result's columns."""

from typing import NamedTuple

CHART = "chart"


class View(NamedTuple):
    name: str  # as it follows DISPLAY AS; `chart` if it has no name of its own
    drawer: str  # module:function, in dbmine.display.pictures
    needs: str  # the columns by which its result is known
    title: str  # in which {for_target} names ACCORDING TO, and {value} the first of RELATED TO
    help: str = ""
    is_by_series: bool = False  # each series of PER gets a panel


_RULE = "antecedent consequent lift"
_METRICS = View(CHART, "tests:metrics", "metric value", "Evaluation")
_RULES = (
    View(CHART, "rules:best", _RULE, "Association rules"),
    View("scatter", "rules:scatter", _RULE, "Association rules", "support against confidence, coloured by lift"),
    View("graph", "rules:graph", _RULE, "Association rules", "items, linked through their rules"),
    View("matrix", "rules:matrix", _RULE, "Association rules", "the lift of each antecedent and consequent"),
)
_ITEMSETS = (View("bars", "rules:itemsets", "itemset", "Itemsets", "the support of the commonest"),)
_TREE = View("tree chart", "trees:tree", "tree count", "Decision tree{for_target}", "every split of a tree")
_MODELS = (
    _TREE,
    View(CHART, "learnt:ranking", "rank method value", "Methods{for_target}"),
    View(CHART, "learnt:rule_list", "condition prediction rank", "Rules{for_target}"),
    View(CHART, "trees:rules", "condition prediction", "Rules{for_target}"),
    View(CHART, "learnt:importance", "attribute importance", "Importance of attributes{for_target}"),
    View(CHART, "learnt:coefficients", "term coefficient", "Coefficients{for_target}"),
    View(CHART, "learnt:likelihoods", "condition class probability", "Likelihoods{for_target}"),
)
_TESTS = (
    View("confusion chart", "tests:confusion", "actual count", "Confusion matrix{for_target}", "under EVALUATE"),
    View("roc chart", "tests:roc", "true_positive_rate", "ROC curve{for_target}", "under EVALUATE"),
    View("lift chart", "tests:lift", "decile lift", "Lift{for_target}", "under EVALUATE"),
)
_SIZES = View("summary chart", "rows:sizes", "cluster size traits", "Clusters", "each cluster's size and traits")
_DENDROGRAM = View("dendrogram chart", "trees:dendrogram", "left_node", "Dendrogram", "agnes and diana: the merges")
_CLUSTERS = (
    View("reachability", "rows:reachability", "cluster reachability position", "Reachability", "optics: its ordering"),
    View("map", "rows:kohonen", "cluster map_x map_y", "Kohonen map", "som: each cell's rows and cluster"),
    View("scatter", "rows:clusters", "cluster", "Clusters", "the rows in two dimensions, or the series"),
    View("bars", "rows:sizes", "cluster", "Clusters", "the size of each cluster"),
)
_OUTLIERS = (
    View(CHART, "rows:odd", "outlier_score is_outlier", "Outliers"),
    View("scatter", "rows:outliers", "outlier_score is_outlier", "Outliers", "the rows in two dimensions"),
    View("bars", "rows:oddest", "outlier_score is_outlier", "Outliers", "the highest scores, with their reasons"),
    View("histogram", "rows:scores", "outlier_score is_outlier", "Outlier scores", "of the scores"),
)
_NORMS = View("summary chart", "learnt:norms", "attribute usual spread", "Usual values", "with their spread")
_SCATTER = View("scatter", "columns:scatter", "", "Scatter plots", "each pair of numbers")
_COLUMNS = (
    View("histogram", "columns:histograms", "", "Distributions", "of each column"),
    View("box", "columns:boxes", "", "Box plots", "of each number, for each class of ACCORDING TO"),
    View("qq", "columns:quantiles", "", "Normal Q-Q plots", "each number's quantiles against the normal ones"),
    _SCATTER,
)
_CORRELATIONS = (
    View("matrix", "survey:correlations", "value", "Correlations", "a cell for each pair"),
    View("bars", "survey:pairs", "value", "Correlations", "the strongest pairs"),
    _SCATTER,
)
_COMPONENTS = (
    View("summary chart", "survey:loadings", "component loading", "Principal components", "shares and loadings"),
    View("scatter", "survey:components", "component_1", "Principal components", "the rows on the first two"),
)
_DESCRIPTIONS = (
    View("bars", "descriptions:bars", "count", "Description", "the share of each generalized row"),
    View("pie", "descriptions:pie", "count", "Description", "the same as a pie, one for each class"),
    View("rules chart", "descriptions:bars", "count", "Description", "a bar for each rule"),
    View("crosstab chart", "descriptions:crosstab", "count", "Crosstab", "the counts as a heat map"),
)
_PATTERNS = (
    View("flow", "flows:patterns", "pattern", "Sequential patterns", "patterns that branch from their beginnings"),
    View("bars", "flows:bars", "pattern", "Sequential patterns", "the support of the commonest"),
)
_SEQUELS = (
    View("flow", "flows:sequels", "antecedent median_gap", "Sequential rules", "from antecedents to consequents"),
)
_STATES = (
    View("flow", "flows:transitions", "next_state", "Transitions", "from each state to the next"),
    View("matrix", "flows:matrix", "next_state", "Transitions", "the probability of each transition"),
    View("transitions chart", "flows:transitions", "next_state", "Transitions", "as a flow"),
    View("emissions chart", "flows:emissions", "state attribute", "Emissions", "hmm: what each state gives off"),
    View(CHART, "series:hidden_states", "hidden_state", "Hidden states"),
)
_TRENDS = (
    View("line", "series:trend", "trend", "Trend of {value}", "each series with its trend", True),
    View("decomposition", "series:parts", "trend", "Parts of {value}", "trend, season and residual", True),
    View("summary chart", "series:slopes", "slope", "Slope of {value}", "each series' slope"),
)
_MOTIFS = (
    View("line", "series:motifs", "kind", "Motifs and discords of {value}", "marked on each series", True),
    View("profile chart", "series:profile", "distance", "Matrix profile of {value}", "as a line", True),
)


def _models_own(*views: View) -> tuple[View, ...]:
    """A model's result is whatever its FIND displayed."""
    return tuple(view._replace(name=CHART) if " " in view.name else view for view in views)


VIEWS: dict[str, tuple[View, ...]] = {
    "ASSOCIATION RULES": _RULES,
    **dict.fromkeys(("FREQUENT ITEMSETS", "CLOSED ITEMSETS", "MAXIMAL ITEMSETS"), _ITEMSETS),
    **dict.fromkeys(("CLASSIFICATION", "PREDICTION"), (*_MODELS, *_TESTS, _METRICS)),
    "REGRESSION": (*_MODELS, _METRICS),
    "CLUSTERS": (*_CLUSTERS, _SIZES, _DENDROGRAM, _METRICS),
    "OUTLIERS": (*_OUTLIERS, _NORMS, _METRICS),
    **dict.fromkeys(("PROFILE", "IMPUTATION", "SCALING", "SAMPLE"), _COLUMNS),
    "BINS": _COLUMNS[:1],
    "CORRELATIONS": _CORRELATIONS,
    "RELEVANT ATTRIBUTES": (View("bars", "survey:relevance", "gain", "Relevance{for_target}", "each one's gain"),),
    "COMPONENTS": _COMPONENTS,
    "WAVELETS": (View("bars", "survey:wavelets", "coefficients", "Wavelet coefficients", "each one's size"),),
    **dict.fromkeys(("CHARACTERISTIC RULES", "DISCRIMINANT RULES"), _DESCRIPTIONS),
    "ICEBERG CUBE": (View("bars", "descriptions:cells", "count", "Iceberg cube", "the largest cells"),),
    **{f"{kind}SEQUENTIAL PATTERNS": _PATTERNS for kind in ("", "CLOSED ", "MAXIMAL ")},
    "SEQUENTIAL RULES": _SEQUELS,
    "STATES": _STATES,
    "TRENDS": _TRENDS,
    "DEVIATIONS": (View("line", "series:deviations", "expected", "Deviations of {value}", "on each series", True),),
    "FORECAST": (
        View("line", "series:forecast", "forecast", "Forecast of {value}", "with band and past", True),
        _METRICS,
    ),
    "SIMILAR SERIES": (View("bars", "series:matches", "match", "Similar series", "the distance of each match"),),
    "MOTIFS": _MOTIFS,
    "RECOMMENDATIONS": (View(CHART, "learnt:suggestions", "score is_fallback", "Recommendations"), _METRICS),
    "KEYWORDS": (View("bars", "words:keywords", "term score", "Keywords", "the best of each"),),
    "TOPICS": (
        View("bars", "words:topics", "", "Topics", "the terms of each"),
        View("documents chart", "words:documents", "topic", "Topics", "how many documents each has"),
    ),
    "TERM HIERARCHY": (View(CHART, "words:hierarchy", "term parent", "Terms"),),
    "SENTIMENT": (View("histogram", "opinions:sentiment", "sentiment", "Sentiment", "of the documents"),),
    "OPINIONS": (View("bars", "opinions:features", "feature positive negative", "Opinions", "for and against"),),
    "EXTRACTIVE SUMMARY": (View(CHART, "opinions:sentences", "sentence", "Summary"),),
    "APPLY MODEL": (
        View(CHART, "learnt:predictions", "prediction", "Predictions"),
        *_CLUSTERS[1:],
        *_OUTLIERS,
        _COMPONENTS[1],
        View(CHART, "learnt:suggestions", "score is_fallback", "Suggestions"),
        *_COLUMNS,
    ),
    "EVALUATE MODEL": (*_TESTS, _METRICS, *_RULES),
    "DESCRIBE MODEL": (
        _TREE,
        *_SEQUELS,
        *_RULES,
        *_models_own(*_MODELS, _SIZES, _DENDROGRAM, _NORMS, _COMPONENTS[0]),
    ),
}
