"""SUCH THAT gives what filtering the full result gives, whatever is pushed into the search."""

import random
import re

import pytest
from random_baskets import random_baskets, store

BASKETS = "RELATED TO item PER basket FROM priced"
OVER_A_LIST = {"total": "list_sum", "average": "list_avg", "lowest": "list_min", "highest": "list_max"}
PRICE = "nullif(({0} * 7) % 11 - 3, 5) * 0.1"  # some are negative, and some NULL


def random_part(rng, items, sides):
    side, item = rng.choice(sides), rng.choice(items)
    some = sorted(rng.sample(items, min(len(items), rng.choice([1, 1, 2, 5]))))
    compare = rng.choice(["<", "<=", ">", ">=", "="])
    measure = f"{rng.choice(list(OVER_A_LIST))}(price{rng.choice(['', f', {side}'])})"
    return rng.choice(
        [
            f"list_contains({side}, {item})",
            f"NOT list_contains({side}, {item})",
            f"{item} {rng.choice(['IN', 'NOT IN'])} {side}",
            f"{rng.choice(['', 'NOT '])}list_has_any({side}, {some})",
            f"{rng.choice(['', 'NOT '])}list_has_all({side}, {some})",
            f"list_has_all({some}, {side})",
            f"{side} {rng.choice(['=', '<>', '@>', '<@', '&&'])} {some}",
            f"list_contains({' || '.join(sides)}, {item})",
            f"({' OR '.join(f'list_contains({rng.choice(sides)}, {rng.choice(items)})' for _ in range(2))})",
            f"len({side}) {compare} {rng.choice([1, 2, 2.5, 3])}",
            f"3 {compare} {' + '.join(f'len({each})' for each in sides)}",
            f"len({side}) {rng.choice(['', 'NOT '])}BETWEEN 2 AND 3",
            f"{measure} {compare} {rng.randint(-4, 8) / 10}",
            f"{measure} {compare} {rng.randint(-4, 8) / 10}",
            f"{measure} BETWEEN -0.1 AND 0.4",
            f"CASE WHEN count > 5 AND len({side}) = 1 THEN false ELSE true END",
            f"{rng.choice(['lift', 'confidence']) if len(sides) > 1 else 'support'} {compare} {rng.choice([0.75, 1])}",
            f"len({side}) {compare} '2.5'",
            f"{side} = {list(map(str, some))}",
            f"{some} NOT IN ({side})",
            f"count % 2 = 0 OR len({side}) = 1",
        ]
    )


def as_plain_sql(condition, sides):
    def plain(match):
        items = match[2] or " || ".join(sides)
        return f"{OVER_A_LIST[match[1]]}([{PRICE.format('x')} FOR x IN {items}])"

    return re.sub(r"(\w+)\(price(?:, (\w+))?\)", plain, condition)


@pytest.mark.parametrize("knowledge", ["ITEMSETS", "CLOSED ITEMSETS", "MAXIMAL ITEMSETS", "ASSOCIATION RULES"])
def test_pushed_equals_filtered(runner, knowledge):
    is_rules = "RULES" in knowledge
    sides = ["antecedent", "consequent"] if is_rules else ["itemset"]
    telling = 0
    for seed in runner.seeds(10):
        rng = random.Random(seed)
        baskets = random_baskets(rng)
        store(runner, baskets, rng)
        items = sorted({item for basket in baskets for item in basket} - {None}) or [0]
        settings = rng.choice(["lift 0", "max_consequent 1", "redundant false", "mirrors false", "significance 1"])
        statement = f"FIND {knowledge} {BASKETS} WITH count 2" + f", max_length 5, {settings}" * is_rules
        runner.setup(f"""
            CREATE OR REPLACE TABLE priced AS SELECT *, {PRICE.format("item")} AS price FROM t;
            CREATE OR REPLACE TABLE everything AS {statement}
        """)
        for _ in range(8):
            condition = " AND ".join(random_part(rng, items, sides) for _ in range(rng.randint(1, 3)))
            expected = runner.db.sql(f"FROM everything WHERE {as_plain_sql(condition, sides)} ORDER BY ALL").fetchall()
            assert runner.rows(f"{statement} SUCH THAT {condition} ORDER BY ALL") == expected, (seed, condition)
            telling += 0 < len(expected) < len(runner.db.sql("FROM everything"))
    assert telling >= len(runner.seeds(10)) // 2


@pytest.mark.parametrize(
    ("knowledge", "condition", "rows"),
    [
        ("ITEMSETS", "itemset <@ [1, 2, 3]", 7),
        ("ITEMSETS", "list_has_all(itemset, $most)", 4),
        ("ITEMSETS", "len(itemset) < 2", 40),
        ("ITEMSETS", "total(item) <= 3", 9),
        ("ITEMSETS", "total(item) >= 779", 4),
        ("ITEMSETS", "total(-item) <= -779", 4),
        ("ITEMSETS", "average(item) >= 38.5", 2),
        ("ITEMSETS", "lowest(item) > 36", 7),
        ("ASSOCIATION RULES", "consequent = [7] AND len(antecedent) = 1", 39),
        ("ASSOCIATION RULES", "highest(item, antecedent) < 2 AND list_has_all([8, 9], consequent)", 9),
    ],
)
def test_conditions_prune_a_search_that_would_explode(db, knowledge, condition, rows):
    statement = f"FIND {knowledge} RELATED TO item PER 1 FROM range(40) r(item) WITH count 1 SUCH THAT {condition}"
    assert len(db.sql(statement, {"most": list(range(38))} if "$" in condition else None)) == rows


def test_explain_says_what_is_pushed(runner):
    source = "FROM (SELECT 1 AS basket, 'milk' AS item, 2 AS price) WITH count 1"
    condition = "consequent = ['milk'] AND (lift < 2 AND total(median(price)) <= 20)"
    [(plan,)] = runner.rows(f"EXPLAIN FIND ASSOCIATION RULES RELATED TO item PER basket {source} SUCH THAT {condition}")
    assert plan.splitlines()[:3] == [
        "-- Pushed into the search: consequent = ['milk']",
        "-- Filtered afterwards: lift < 2",
        "-- Pushed into the search: total(median(price)) <= 20",
    ]
