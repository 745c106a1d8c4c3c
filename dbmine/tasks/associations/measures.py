"""A rule's measures. Their SQL is in sql/measures.sql, and is copied into plans so that those need no macro."""

import functools
import re
from importlib import resources

COUNTS = ("n_both", "n_left", "n_right", "n")

MEASURES = {
    "n_both": "baskets that hold both sides",
    "n_left": "baskets that hold the antecedent",
    "n_right": "baskets that hold the consequent",
    "n": "all baskets",
    "coverage": "the antecedent's support",
    "leverage": "support, less what independent sides would have",
    "conviction": "how many times more often the rule would fail if its sides were independent",
    "cosine": "the geometric mean of the confidences in both directions",
    "jaccard": "baskets with both sides, as a share of those with either",
    "kulczynski": "the mean of the confidences in both directions",
    "imbalance_ratio": "the difference of the sides' counts, as a share of the baskets with either",
    "all_confidence": "the lower of the confidences in both directions",
    "max_confidence": "the higher of the confidences in both directions",
    "certainty": "added value, as a share of the most that it could be",
    "added_value": "confidence, less the consequent's support",
    "odds_ratio": "the consequent's odds with the antecedent, divided by its odds without",
    "phi": "the correlation of the sides",
    "chi_square": "Pearson's statistic, with no continuity correction",
    "zhang": "from -1 if the sides never meet to 1 if the consequent never occurs without the antecedent",
    "fisher_p": "Fisher's exact p, one-sided; TOP takes the lowest",
}


def measure_sql(measure: str, unit: int = 1) -> str:
    """SQL over the columns `_n_both`, `_n_left`, `_n_right` and `_n`, in which a basket counts as `unit`."""
    count = r"_\1" if unit == 1 else rf"(_\1 // {unit})"
    return re.sub(rf"\b({'|'.join(COUNTS)})\b", count, measure if measure in COUNTS else _definitions()[measure])


@functools.cache
def _definitions() -> dict[str, str]:
    text = resources.files("dbmine_sql").joinpath("measures.sql").read_text(encoding="utf-8")
    return dict(re.findall(r"MACRO rule_(\w+)\(.*?\) AS (.*);", text))
