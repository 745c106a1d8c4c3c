"""arules_measures.csv is what R's arules 1.7.14 gives for examples/sales.csv at support 0.02 and confidence 0.05.

Its all-confidence is of itemsets, and so is there for pairs only. It has no Zhang's measure; known_traps.test has that.
"""

import csv
import random

import brute_force
import pytest
from conftest import ROOT

STATEMENT = f"""
    FIND ASSOCIATION RULES RELATED TO product PER order_id FROM '{ROOT / "examples/sales.csv"}'
    WITH support 0.02, confidence 0.05, max_consequent 1
"""
SAME_NAMES = ["support", "confidence", "lift", "count", "coverage", "leverage", "conviction", "cosine", "jaccard"]
NAMES = {name: name for name in [*SAME_NAMES, "kulczynski", "certainty", "phi", "all_confidence"]} | {
    "imbalance_ratio": "imbalance",
    "max_confidence": "maxconfidence",
    "added_value": "addedValue",
    "odds_ratio": "oddsRatio",
    "chi_square": "chiSquared",
    "fisher_p": "fishersExactTest",
}

with (ROOT / "tests/arules_measures.csv").open() as file:
    ARULES = {(row["antecedent"], row["consequent"]): row for row in csv.DictReader(file)}


def by_rule(relation):
    rows = (dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall())
    return {tuple("{" + ",".join(row[side]) + "}" for side in ("antecedent", "consequent")): row for row in rows}


def test_measures_equal_those_of_arules(runner):
    ours = by_rule(runner.relation(f"{STATEMENT} ANALYZE {', '.join(NAMES)}"))
    assert ours.keys() == ARULES.keys()
    for name, theirs in NAMES.items():
        expected = {rule: float(row[theirs]) for rule, row in ARULES.items() if row[theirs]}
        assert {rule: ours[rule][name] for rule in expected} == pytest.approx(expected, rel=1e-9, abs=0), name


@pytest.mark.parametrize(
    ("setting", "column", "kept"),
    [("redundant false", "redundant", "FALSE"), ("significance 0.01", "significant", "TRUE")],
)
def test_the_same_rules_stay_as_in_arules(runner, setting, column, kept):
    assert by_rule(runner.relation(f"{STATEMENT}, {setting}")).keys() == {
        rule for rule, row in ARULES.items() if row[column] == kept
    }


def test_fishers_p_of_nothing_is_null(db):
    assert db.sql("SELECT rule_fisher_p(0, 0, 0, 0), rule_fisher_p(NULL::INT, 1, 1, 2)").fetchall() == [(None, None)]


def test_fishers_p_in_every_part_of_its_range(db):
    rng = random.Random(0)
    for _ in range(40):
        n = rng.choice([5, 60, 1500])
        left, right = rng.randint(1, n), rng.randint(1, n)
        near_chance = min(max(left * right // n + rng.randint(-9, 9), left + right - n, 0), left, right)
        counts = [rng.choice([near_chance, rng.randint(max(left + right - n, 0), min(left, right))]), left, right, n]
        [(p,)] = db.sql("SELECT rule_fisher_p(?, ?, ?, ?)", counts).fetchall()
        assert p == pytest.approx(float(brute_force.fisher_p(*counts)), rel=1e-9, abs=1e-300), counts
