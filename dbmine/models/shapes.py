"""The columns of the tables in which models and their evaluations are read."""

from collections.abc import Mapping

TEXT, CLASS, COUNT, WHOLE, NUMBER = "text", "class", "count", "whole", "number"  # a count has the weights' type
FLAG, TEXTS, COUNTS = "flag", "texts", "counts"  # the last two are lists

Shape = Mapping[str, str]

# What a method of clustering gives for each row besides its cluster.
CLUSTER_EXTRAS = {"em": {"probability": "DOUBLE"}, "som": {"map_x": "INTEGER", "map_y": "INTEGER"}}

_LEAF = {"prediction": CLASS, "confidence": NUMBER, "count": COUNT}
_NUMERIC_LEAF = {"prediction": NUMBER, "deviation": NUMBER, "count": COUNT}
_TERMS = {"term": TEXT, "coefficient": NUMBER}
_METRIC = {"metric": TEXT, "value": NUMBER, "baseline": NUMBER}
_SHAPES: Mapping[str, Shape] = {
    "importance": {"attribute": TEXT, "importance": NUMBER},
    "likelihoods": {"attribute": TEXT, "condition": TEXT, "class": CLASS, "probability": NUMBER, "count": COUNT},
    "rule list": {"condition": TEXT, **_LEAF, "rank": WHOLE},
    "terms": _TERMS,
    "tested terms": {**_TERMS, "std_error": NUMBER, "t_value": NUMBER, "p_value": NUMBER},
    "odds": {**_TERMS, "std_error": NUMBER, "p_value": NUMBER, "odds_ratio": NUMBER, "class": CLASS},
    "margins": {**_TERMS, "class": CLASS},
    "telling terms": {"term": TEXT, "class": CLASS, "coefficient": NUMBER, "count": COUNT},
    "ranking": {"rank": WHOLE, "method": TEXT, **_METRIC},
    "metrics": _METRIC,
    "quality": {"metric": TEXT, "value": NUMBER},
    "norms": {"attribute": TEXT, "usual": TEXT, "spread": NUMBER},
    "dendrogram": {"node": WHOLE, "left_node": WHOLE, "right_node": WHOLE, "distance": NUMBER, "size": WHOLE},
    "confusion": {"actual": CLASS, "prediction": CLASS, "count": COUNT},
    "roc": {"class": CLASS, "cutoff": NUMBER, "false_positive_rate": NUMBER, "true_positive_rate": NUMBER},
    "lift": {
        "class": CLASS,
        "decile": WHOLE,
        "rate": NUMBER,
        "lift": NUMBER,
        "gain": NUMBER,
        "cumulative_lift": NUMBER,
    },
}


def shape_named(name: str, has_classes: bool) -> Shape:
    if name in ("rules", "tree"):
        return {"condition" if name == "rules" else name: TEXT, **(_LEAF if has_classes else _NUMERIC_LEAF)}
    return _SHAPES[name]
