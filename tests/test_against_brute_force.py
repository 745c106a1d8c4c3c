import math
import random
from fractions import Fraction

import brute_force
import pytest
from random_baskets import random_baskets, sparse_baskets, store

BASKETS = "RELATED TO item PER basket FROM t"


@pytest.fixture(params=[1, 2], ids=["1 thread", "2 threads"])
def threaded(request, runner):
    runner.setup(f"SET threads = {request.param}")
    return runner


def by_sets(rows, sets):
    found = {tuple(map(tuple, row[:sets])): row[sets:] for row in rows}
    assert len(found) == len(rows)
    return found


def as_floats(rules):
    return {rule: tuple(map(float, measures)) for rule, measures in rules.items()}


def test_itemsets(threaded):
    for seed in threaded.seeds(40):
        rng = random.Random(seed)
        baskets = random_baskets(rng)
        store(threaded, baskets, rng, rng.choice(["INTEGER", "BIGINT", "SMALLINT"]))
        percent, shortest = rng.randint(1, 100 if seed % 4 == 0 else 30), rng.choice([1, 1, 2, 4])
        longest = rng.choice([20, 20, shortest, shortest + 1])
        rows = threaded.rows(
            f"FIND ITEMSETS {BASKETS} WITH support {percent}%, min_length {shortest}, max_length {longest}"
        )
        frequent = brute_force.itemsets(baskets, math.ceil(Fraction(percent, 100) * len(baskets)), longest)
        expected = {(each,): (count / len(baskets), count) for each, count in frequent.items() if len(each) >= shortest}
        assert by_sets(rows, 1) == expected, seed


def test_rules(threaded):
    for seed in threaded.seeds(40):
        rng = random.Random(seed)
        baskets = random_baskets(rng)
        store(threaded, baskets, rng)
        count, confidence, lift = rng.randint(1, 8), rng.choice(["0", "0.5", "0.7", "1"]), rng.choice(["0", "1", "1.2"])
        shortest, longest, consequents = rng.choice([2, 2, 3]), rng.choice([3, 5, 6]), rng.choice([1, 2, 9])
        rows = threaded.rows(
            f"FIND ASSOCIATION RULES {BASKETS} WITH count {count}, confidence {confidence}, lift {lift}, "
            f"min_length {shortest}, max_length {longest}, max_consequent {consequents}"
        )
        frequent = brute_force.itemsets(baskets, count, longest)
        expected = brute_force.rules(
            frequent, len(baskets), Fraction(confidence), Fraction(lift), shortest, consequents
        )
        assert by_sets(rows, 2) == as_floats(expected), seed
        assert [row[4] for row in rows] == sorted((row[4] for row in rows), reverse=True)


@pytest.mark.parametrize(("size", "items", "count"), [(30_000, 3000, 3), (30_000, 40, 25), (3000, 2000, 2)])
def test_inputs_that_are_large_enough_for_rows_and_threads(threaded, size, items, count):
    rng = random.Random(size)
    baskets = sparse_baskets(rng, size, items)
    store(threaded, baskets, rng, "VARCHAR")
    frequent = brute_force.itemsets([[str(item) for item in basket] for basket in baskets], count)
    rows = threaded.rows(f"FIND ITEMSETS {BASKETS} WITH count {count}")
    assert {tuple(itemset): own for itemset, _, own in rows} == frequent
    assert len(rows) == len(frequent)
    rules = threaded.rows(f"FIND ASSOCIATION RULES {BASKETS} WITH count {count + 3}, confidence 0.9")
    frequent = {itemset: own for itemset, own in frequent.items() if own >= count + 3}
    assert by_sets(rules, 2) == as_floats(brute_force.rules(frequent, size, Fraction(9, 10)))


def test_long_itemsets_come_sorted(threaded):
    """Itemsets are written sixteen items at a time."""
    rng = random.Random(0)
    for length in (15, 16, 17, 31, 33, 40):
        items = rng.sample(range(1000), length)
        store(threaded, [items, items, items[1:], items[:-1]], rng)
        rows = threaded.rows(f"FIND ITEMSETS {BASKETS} WITH count 2, min_length {length - 1}")
        expected = [(sorted(set(items) - {gone}), 2 + (gone in (items[0], items[-1]))) for gone in [*items, None]]
        assert sorted((itemset, count) for itemset, _, count in rows) == sorted(expected)


def test_each_group_is_mined_as_if_it_were_alone(threaded):
    rng = random.Random(1)
    store(threaded, sparse_baskets(rng, 600, 500), rng)
    threaded.setup("CREATE TABLE u AS SELECT *, nullif(abs(basket) % 7, 0) AS shop, abs(basket) % 1009 AS x FROM t")
    for items in ("item PER basket", "item % 3 AS kind, x"):
        statement = f"FIND ASSOCIATION RULES RELATED TO {items} WITH support 3%, confidence 0.2 FROM u"
        apart = [
            (shop, *row)
            for shop in [1, 2, 3, 4, 5, 6, None]
            for row in threaded.rows(f"{statement} WHERE shop IS NOT DISTINCT FROM {shop or 'NULL'}")
        ]
        assert apart
        assert threaded.rows(f"{statement} FOR EACH shop") == apart
