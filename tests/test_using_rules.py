import random
import runpy
from fractions import Fraction

import pytest
from conftest import ROOT, stock
from random_baskets import sparse_baskets

import dbmine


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


MODELS = {
    "baskets": "FIND ASSOCIATION RULES RELATED TO {} PER cart FROM {} WITH count 4, confidence 0.3",
    "sequences": "FIND SEQUENTIAL RULES RELATED TO {} PER cart OVER place FROM {} WITH count 4, confidence 0.2",
}


def sell(run):
    """Makes `sold`, of which `asked` is a part, with an item that is new."""
    rows = [
        (cart, place, item)
        for cart, items in enumerate(sparse_baskets(random.Random(1), 150, 12))
        for place, item in enumerate(items)
    ]
    run(f"""
        CREATE TABLE sold AS
        SELECT *, format('no. {{:02}}', code) AS title FROM (VALUES {str(rows)[1:-1]}) v(cart, place, code)
    """)
    run("CREATE TABLE asked AS FROM sold WHERE cart < 12 UNION ALL VALUES (12, 0, 99, '99')")


@pytest.mark.parametrize("find", MODELS.values(), ids=MODELS)
def test_such_that_chooses_before_top(runner, find):
    sell(runner.setup)
    runner.setup(f"CREATE MODEL m AS {find.format('code', 'sold')}")
    runner.setup("CREATE TABLE whole AS APPLY MODEL m TO asked TOP 100")
    for condition in ("code IN (FROM range(3, 20, 2))", "score < 0.35", "(cart + code) % 3 = 0 AND cart > 2"):
        expected = runner.rows(f"""
            SELECT * REPLACE (row_number() OVER (PARTITION BY cart ORDER BY rank) AS rank) FROM whole WHERE {condition}
            QUALIFY row_number() OVER (PARTITION BY cart ORDER BY rank) <= 2 ORDER BY cart, rank
        """)
        assert runner.rows(f"APPLY MODEL m TO asked SUCH THAT {condition} TOP 2 ORDER BY cart, rank") == expected
        assert len(expected) > len(runner.rows(f"FROM whole WHERE {condition} AND rank <= 2"))
    assert runner.rows("APPLY MODEL m TO asked SUCH THAT rank = 2 TOP 3") == runner.rows("FROM whole WHERE rank = 2")


@pytest.mark.parametrize("find", MODELS.values(), ids=MODELS)
def test_a_model_with_labels_takes_codes_and_gives_both(tmp_path, find):
    """Its answers are those of a model of the labels themselves."""
    path = tmp_path / "shop.duckdb"
    with dbmine.connect(path) as db:
        sell(db.sql)
        db.sql(f"CREATE MODEL named AS {find.format('title', 'sold')}")
        db.sql(f"CREATE MODEL m AS {find.format('code LABELED BY title', 'sold')}")
        db.sql("CREATE VIEW bare AS SELECT * EXCLUDE (title) FROM asked")
        assert db.sql("DESCRIBE MODEL m").fetchall() == db.sql("DESCRIBE MODEL named").fetchall()
        assert db.sql("EVALUATE MODEL m ON bare").fetchall() == db.sql("EVALUATE MODEL named ON asked").fetchall()
        named = db.sql("APPLY MODEL named TO asked SUCH THAT title <> 'no. 01' TOP 20 WITH reasons true").fetchall()
        for condition in ("code <> 1", "label <> 'no. 01'"):
            found = db.sql(f"APPLY MODEL m TO bare SUCH THAT {condition} TOP 20 WITH reasons true").fetchall()
            assert found == [(cart, int(title[-2:]), title, *rest) for cart, title, *rest in named]
        best = db.sql("SELECT cart, code, label FROM (APPLY MODEL m TO bare)").fetchall()
    assert [(*row.values(),) for row in stock(path, "SELECT cart, code, label FROM apply_m('bare')")] == best


def test_weak_pairs_suggest_better_than_strong_rules(data):
    example = runpy.run_path(str(ROOT / "examples/invoices.py"))
    with example["load"](data / "baskets/online_retail.parquet") as db:
        assert 5 <= len(example["shortlist"](db)) <= 15
        weak, strong = (example["hit_rate"](db, settings) for settings in example["SETTINGS"])
    assert weak > 2 * strong > 0
