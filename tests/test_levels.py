"""Multi-level and quantitative rules, against brute force."""

import random
from collections import Counter
from itertools import combinations, product

import pytest

import dbmine

pytestmark = pytest.mark.filterwarnings("ignore::dbmine.Notice")

CHAINS = [(top + middle + leaf, top + middle, top) for top, middle, leaf in product("ab", "xy", "12")]
CHAIN = {chain[level]: chain[level:] for chain in CHAINS for level in range(3)}
_random = random.Random(5)
BASKETS = [[chain[0] for chain in _random.sample(CHAINS, _random.randint(1, 4))] for _ in range(200)]
SHOP = f"""
CREATE TABLE lists AS SELECT unnest(range(200)) AS basket, unnest({BASKETS}) AS item;
CREATE TABLE bought AS SELECT basket, unnest(item) AS item FROM lists;
DEFINE HIERARCHY goods AS [item, kind, aisle] FROM (VALUES {str(CHAINS)[1:-1]}) v(item, kind, aisle)
"""
BOUGHT = "RELATED TO item PER basket FROM bought USE HIERARCHY goods"
COUNTS = Counter(
    itemset
    for basket in BASKETS
    for size in (1, 2, 3)
    for itemset in combinations(sorted({each for item in basket for each in CHAIN[item]}), size)
    if not any(upper in CHAIN[lower] for upper, lower in combinations(itemset, 2))
)


def levels(itemset):
    return {3 - len(item) for item in itemset}


def rules(least, confidence):
    return {
        (left, tuple(item for item in itemset if item not in left)): (count, count / COUNTS[left])
        for itemset, count in COUNTS.items()
        for size in range(1, len(itemset))
        for left in combinations(itemset, size)
        if count >= least and count >= confidence * COUNTS[left]
    }


def keyed(rows):
    return {(tuple(row[0]), tuple(row[1])): (row[5], row[3]) for row in rows}


@pytest.mark.parametrize("source", [BOUGHT, "RELATED TO item FROM lists USE HIERARCHY goods"])
@pytest.mark.parametrize(
    ("settings", "holds"),
    [
        ("count 10", lambda on, count: count >= 10),
        ("count 10, level 1", lambda on, count: count >= 10 and on == {1}),
        ("count 10, across false", lambda on, count: count >= 10 and len(on) == 1),
        ("support 40%, reduction 50%", lambda on, count: count >= 20 * 2 ** min(on)),
        ("count 50, reduction 50%, across false", lambda on, count: count >= 12.5 * 2 ** min(on) and len(on) == 1),
    ],
)
def test_itemsets(runner, source, settings, holds):
    runner.setup(SHOP)
    found = runner.rows(f"FIND ITEMSETS {source} WITH max_length 3, {settings}")
    assert {tuple(row[0]): row[2] for row in found} == {key: n for key, n in COUNTS.items() if holds(levels(key), n)}


@pytest.mark.parametrize("algorithm", ["fpgrowth", "apriori"])
def test_rules_and_their_top(db, algorithm):
    db.sql(SHOP)
    statement = f"FIND ASSOCIATION RULES {BOUGHT} USING {algorithm} WITH count 10, confidence 0.25, max_length 3"
    assert keyed(db.sql(statement).fetchall()) == rules(10, 0.25)
    most = sorted((count for count, _ in rules(10, 0.25).values()), reverse=True)[:9]
    assert [row[5] for row in db.sql(f"{statement} TOP 9 BY count").fetchall()] == most


def test_a_rule_that_its_ancestor_predicts_is_redundant(runner):
    runner.setup(SHOP)
    every = rules(10, 0)

    def is_predicted(left, right):
        count, confidence = every[left, right]
        for item in (each for each in left + right if len(each) > 1):
            above = every.get(tuple((item[:-1],) if side == (item,) else side for side in (left, right)))
            share = COUNTS[item,] / COUNTS[item[:-1],]
            if above and all(
                1 / 1.1 <= ratio <= 1.1
                for ratio in (count / above[0] / share, confidence / above[1] / (share if item in right else 1))
            ):
                return True
        return False

    pairs = {rule for rule in every if len(rule[0] + rule[1]) == 2}
    found = runner.rows(f"FIND ASSOCIATION RULES {BOUGHT} WITH count 10, confidence 0, max_length 2, redundant false")
    assert set(keyed(found)) == {rule for rule in pairs if not is_predicted(*rule)} < pairs


def test_groceries(data):
    with dbmine.connect() as db:
        db.sql(f"""
            CREATE TABLE g AS FROM '{data}/baskets/groceries.csv.gz';
            CREATE TABLE items AS FROM '{data}/baskets/groceries_items.csv';
            DEFINE HIERARCHY goods AS [item, level2, level1] FROM items
        """)
        statement = "FIND ITEMSETS RELATED TO item PER basket FROM g USE HIERARCHY goods WITH count 200, max_length 2"
        found = db.sql(f"{statement}, min_length 2").fetchall()
        expected = db.sql("""
            WITH only_itself AS (  -- a parent whose one child has its name is that child
                SELECT [level1, level2] AS path FROM items GROUP BY ALL HAVING bool_and(item = level2)
                UNION SELECT [level1] FROM items GROUP BY ALL HAVING bool_and(level2 = level1)),
            held AS (
                SELECT DISTINCT basket, unnest([[level1], [level1, level2], [level1, level2, item]]) AS path
                FROM g JOIN items USING (item))
            SELECT count(*) FROM held a JOIN held b USING (basket)
            WHERE a.path < b.path AND b.path[:len(a.path)] <> a.path
              AND a.path NOT IN (FROM only_itself) AND b.path NOT IN (FROM only_itself)
            GROUP BY a.path, b.path HAVING count(*) >= 200
        """).fetchall()
    assert sorted(row[2] for row in found) == sorted(row[0] for row in expected)


def test_ranges_are_the_widest_that_hold(runner):
    draw = random.Random(2)
    rows = [(x, y, draw.random() < (0.9 if 10 <= x < 30 and y >= 20 else 0.2)) for x in range(50) for y in range(50)]
    runner.setup(f"CREATE TABLE t AS FROM (VALUES {str(rows)[1:-1]}) v(x, y, buys)")
    spans = [(first, last) for first in range(5) for last in range(first, 5) if last - first < 4]
    holding = {}
    for box in product([None, *spans], repeat=2):
        inside = [
            buys
            for x, y, buys in rows
            if all(not span or span[0] <= at <= span[1] for span, at in zip(box, (x // 10, y // 10), strict=True))
        ]
        for value in (True, False):
            if any(box) and inside.count(value) >= max(80, 0.75 * len(inside)):
                holding[box, value] = inside.count(value), inside.count(value) / len(inside)

    def is_within(box, other):
        return all(a == b or (a and b and b[0] <= a[0] and a[1] <= b[1]) for a, b in zip(box, other, strict=True))

    def labels(box):
        return tuple(
            f"{name}=[{span[0] * 10}, {'49]' if span[1] == 4 else f'{span[1] * 10 + 10})'}"
            for name, span in zip("xy", box, strict=True)
            if span
        )

    expected = {
        (labels(box), (f"buys={value}".lower(),)): measures
        for (box, value), measures in holding.items()
        if not any(own == value and other != box and is_within(box, other) for other, own in holding)
    }
    found = runner.rows(
        "FIND ASSOCIATION RULES RELATED TO x, y ACCORDING TO buys FROM t "
        "WITH ranges true, bins 5, count 80, confidence 0.75"
    )
    assert keyed(found) == expected
    assert 2 < len(expected) < len(holding)


def test_ranges_beside_a_category_are_the_widest_in_each_group(runner):
    """In noise, a rule often holds for a range and for a far wider one, but for none between."""
    draw = random.Random(3)
    rows = [(g, a, x, draw.random() < 0.5) for g in "gh" for a in "pq" for x in range(100) for _ in range(2)]
    runner.setup(f"CREATE TABLE t AS FROM (VALUES {str(rows)[1:-1]}) v(g, a, x, buys)")
    expected = Counter()
    for group, category, value in product("gh", "pq", (True, False)):
        own = [(x // 10, buys) for g, a, x, buys in rows if (g, a) == (group, category)]
        holding = {
            (low, high): count
            for low, high in combinations(range(11), 2)
            if high - low < 10
            and (count := sum(low <= at < high and buys == value for at, buys in own)) >= 11 * (high - low)
        }
        for (low, high), count in holding.items():
            if sum(first <= low and high <= last for first, last in holding) == 1:
                label = f"x=[{low * 10}, {'99]' if high == 10 else f'{high * 10})'}"
                expected[group, f"a={category}", label, f"buys={value}".lower(), count] += 1
    found = runner.rows(
        "FIND ASSOCIATION RULES RELATED TO a, x ACCORDING TO buys FOR EACH g FROM t "
        "WITH ranges true, bins 10, count 1, confidence 0.55, min_length 3"
    )
    assert Counter((row[0], *row[1], *row[2], row[6]) for row in found) == expected


def test_sets_with_an_ancestor_do_not_count_toward_the_limit(runner):
    runner.setup(SHOP)
    found = runner.rows(f"FIND ITEMSETS {BOUGHT} WITH count 2")
    assert {tuple(row[0]): row[2] for row in found if len(row[0]) < 4} == {key: n for key, n in COUNTS.items() if n > 1}
    assert len(runner.rows(f"FIND ITEMSETS {BOUGHT} WITH count 2, max_results {2 * len(found)}")) == len(found)
