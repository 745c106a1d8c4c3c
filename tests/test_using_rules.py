import random
import runpy
from fractions import Fraction

import pytest
from conftest import ROOT
from random_baskets import sparse_baskets


@pytest.fixture
def carts(db):
    """Makes the tables `rules`, from some baskets, and `carts`, of others."""
    rng = random.Random(0)
    old, new = sparse_baskets(rng, 400, 25), [*sparse_baskets(rng, 60, 30), []]
    db.sql(
        """
        CREATE TABLE rules AS FIND ASSOCIATION RULES FROM (SELECT unnest(?)) WITH count 4, confidence 0.3;
        CREATE TABLE carts AS SELECT basket, unnest(items || [NULL]) AS item
        FROM (SELECT unnest(range(61)) AS basket, unnest(?) AS items)
        """,
        [old, new],
    )
    return [set(basket) for basket in new]


def test_suggestions(db, carts):
    rules = db.sql("SELECT antecedent, consequent, confidence FROM rules").fetchall()
    rows = db.sql("FROM suggest_items('rules', 'carts', top := 4)").fetchall()
    for number, cart in enumerate(carts):
        scores = {}
        for antecedent, consequent, confidence in rules:
            for item in set(consequent) - cart if cart >= set(antecedent) else ():
                scores[item] = max(scores.get(item, 0), confidence)
        own = [row[1:] for row in rows if row[0] == number]
        assert [row[2] for row in own] == [1, 2, 3, 4]
        assert len({row[0] for row in own} - cart) == 4
        assert [row[3] for row in own] == [rank >= len(scores) for rank in range(4)]
        assert [row[1] for row in own if not row[3]] == sorted(scores.values(), reverse=True)[:4]
        for item, score, _, is_fallback, antecedent, consequent in own:
            assert is_fallback or (scores[item] == score and (antecedent, consequent, score) in rules)
            assert is_fallback or (cart >= set(antecedent) and item in consequent)
    assert [row[1] for row in rows if row[0] == 60][:2] == [0, 1]  # the commonest items


def test_recounting(db, carts):
    def count(items):
        return sum(cart >= set(items) for cart in carts)

    def ratio(above, below):
        return float(Fraction(above, below)) if below else None

    expected = []
    for left, right in db.sql("SELECT antecedent, consequent FROM rules").fetchall():
        both, n = count(left + right), len(carts)
        measures = ratio(both, n), ratio(both, count(left)), ratio(both * n, count(left) * count(right))
        expected.append((left, right, *measures, both, count(left), count(right), n))
    assert db.sql("FROM recount_rules('rules', 'carts')").fetchall() == expected
    assert {row[3] for row in expected} > {None, 0}


def test_weak_pairs_suggest_better_than_strong_rules(data):
    example = runpy.run_path(str(ROOT / "examples/invoices.py"))
    with example["load"](data / "baskets/online_retail.parquet") as db:
        assert 5 <= len(example["shortlist"](db)) <= 15
        weak, strong = (example["hit_rate"](db, settings) for settings in example["SETTINGS"])
    assert weak > 2 * strong > 0
