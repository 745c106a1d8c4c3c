"""Closed and maximal sets, weights, TOP, redundancy, mirrors, significance and Apriori, against brute force."""

import random
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import brute_force
import duckdb
import pytest
from random_baskets import random_baskets, sparse_baskets, store

BASKETS = "RELATED TO item PER basket FROM t"
KINDS = {"FREQUENT": dict, "CLOSED": brute_force.closed, "MAXIMAL": brute_force.maximal}


def counts(rows):
    assert len({tuple(row[0]) for row in rows}) == len(rows)
    return {tuple(row[0]): row[-1] for row in rows}


def sides(rows):
    return sorted((tuple(row[0]), tuple(row[1])) for row in rows)


def cases(runner, number):
    for seed in runner.seeds(number):
        rng = random.Random(seed)
        baskets = random_baskets(rng)
        runner.setup(f"SET threads = {1 + seed % 2}")
        yield rng, baskets, store(runner, baskets, rng)


@pytest.mark.parametrize("kind", ["CLOSED", "MAXIMAL"])
def test_closed_and_maximal(runner, kind):
    for rng, baskets, _ in cases(runner, 60):
        count, shortest, longest = rng.randint(1, 12), rng.choice([1, 1, 3]), rng.choice([3, 5, 20])
        rows = runner.rows(
            f"FIND {kind} ITEMSETS {BASKETS} WITH count {count}, min_length {shortest}, max_length {longest}"
        )
        expected = KINDS[kind](brute_force.itemsets(baskets, count))
        assert counts(rows) == {each: own for each, own in expected.items() if shortest <= len(each) <= longest}


@pytest.mark.parametrize(("size", "items", "count"), [(20_000, 3000, 2), (30_000, 30, 12)])
def test_sparse_inputs(db, size, items, count):
    rng = random.Random(size)
    baskets = sparse_baskets(rng, size, items)
    weights = [rng.randint(0, 5) for _ in baskets]
    db.sql("CREATE TABLE t AS SELECT unnest(?) AS items, unnest(?) AS w", [baskets, weights])
    for clause, own_weights, least in (("", None, count), ("WEIGHTED BY w", weights, 3 * count)):
        frequent = brute_force.itemsets(baskets, least, weights=own_weights)
        for kind, expected in KINDS.items():
            statement = f"FIND {kind} ITEMSETS RELATED TO items {clause} FROM t WITH count {least}"
            wanted = expected(frequent)
            assert counts(db.sql(statement).fetchall()) == wanted
            rows = db.sql(f"{statement} SUCH THAT list_has_any(itemset, [3, 9]) AND NOT 0 IN itemset").fetchall()
            assert counts(rows) == {each: own for each, own in wanted.items() if {3, 9} & {*each} and 0 not in each}
            best = sorted(wanted, key=lambda each: (-wanted[each], len(each), each))[:300]
            assert [tuple(row[0]) for row in db.sql(f"{statement} TOP 300").fetchall()] == best


def test_a_weight_is_so_many_copies(runner):
    for rng, _, _ in cases(runner, 12):
        runner.setup("""
            CREATE OR REPLACE TABLE w AS SELECT *, (hash(basket) % 4)::INTEGER AS times FROM t;
            CREATE OR REPLACE TABLE copies AS SELECT *, unnest(range(times)) AS copy FROM w
        """)
        items, algorithm = rng.choice(["item", "item, 1 AS one"]), rng.choice(["fpgrowth", "apriori"])
        statement = (
            f"FIND ASSOCIATION RULES RELATED TO {items} WITH max_length 4, bins 4, support 20% ANALYZE chi_square, n"
        )
        statement = statement if "," in items else statement.replace(" bins 4,", "")
        expected = runner.rows(f"{statement} PER basket, copy FROM copies")
        assert runner.rows(f"{statement} PER basket FROM w WEIGHTED BY times USING {algorithm}") == expected
        halves = runner.rows(f"{statement} PER basket FROM w WEIGHTED BY times / 2 USING {algorithm}")
        assert sides(halves) == sides(expected)
        by_sides = {str(row[:2]): row for row in halves}
        for row in expected:
            own = by_sides[str(row[:2])]
            assert (*own[2:5], 2 * own[5], 2 * own[7]) == pytest.approx((*row[2:6], row[7]))


def test_top_needs_no_threshold(runner):
    for rng, _, _ in cases(runner, 30):
        knowledge = rng.choice(
            ["ITEMSETS", "CLOSED ITEMSETS", "MAXIMAL ITEMSETS", "ASSOCIATION RULES", "ASSOCIATION RULES"]
        )
        is_rules = "RULES" in knowledge
        settings = (
            rng.choice(["confidence 0.9", "mirrors false", "redundant false"]) if is_rules else "max_results 9999999"
        )
        condition = rng.choice(
            [
                "true",
                "count % 2 = 0",
                "lift > 1" if is_rules else "true",
                f"len({'consequent' if is_rules else 'itemset'}) > 1",
            ]
        )
        statement = f"FIND {knowledge} {BASKETS} WITH min_length {rng.randint(1, 3)}, {settings} SUCH THAT {condition}"
        top = rng.choice([1, 5, 40])
        length = "len(antecedent || consequent)" if is_rules else "len(itemset)"
        everything = runner.rows(f"{statement} WITH count 1 ORDER BY support DESC, {length} LIMIT {top}")
        assert runner.rows(f"{statement.replace(' SUCH THAT true', '')} TOP {top} BY support") == everything, statement


def test_top_rules_among_more_ties_than_can_be_listed(runner):
    source = "(SELECT range(40) UNION ALL SELECT [50, 51, 52] FROM range(2))"
    rows = runner.rows(f"FIND ASSOCIATION RULES FROM {source} TOP 14 BY support")
    assert [row[-1] for row in rows] == [2] * 12 + [1] * 2
    assert sides(rows[12:]) == [((0,), (1,)), ((0,), (2,))]


@pytest.mark.parametrize("algorithm", ["fpgrowth", "apriori"])
def test_redundant_mirrors_and_significance(runner, algorithm):
    dropped = set()
    for rng, baskets, _ in cases(runner, 12):
        count, total = rng.randint(2, 8), len(baskets)
        frequent = brute_force.itemsets(baskets, count, 4)
        rules = brute_force.rules(frequent, total, Fraction(3, 10), max_consequent=2)
        statement = f"FIND ASSOCIATION RULES {BASKETS} USING {algorithm} WITH count {count}, "
        statement += "confidence 0.3, max_length 4, max_consequent 2"

        def rank(left, right, frequent=frequent):
            return frequent[left], len(right), left

        p = {
            (left, right): brute_force.fisher_p(rules[left, right][3], frequent[left], frequent[right], total)
            for left, right in rules
        }
        expected = {
            "lift 0": list(rules),
            "redundant false": [rule for rule in rules if not brute_force.is_redundant(frequent, *rule)],
            "mirrors false": [rule for rule in rules if rule[::-1] not in rules or rank(*rule) < rank(*rule[::-1])],
            "significance 0.05": [rule for rule in rules if p[rule] * len(rules) <= Fraction(1, 20)],
        }
        for setting, kept in expected.items():
            assert sides(runner.rows(f"{statement}, {setting}")) == sorted(kept), setting
            dropped |= {setting} if 0 < len(kept) < len(rules) else set()
    assert len(dropped) == 3


def test_apriori_gives_the_same_rows(runner):
    for rng, _, _ in cases(runner, 16):
        knowledge, order = rng.choice([("ITEMSETS", "ORDER BY ALL"), ("ASSOCIATION RULES", "WITH lift 1")])
        settings = rng.choice(["WITH support 25%, min_length 3", "WITH count 3, max_length 4", ""])
        statement = f"FIND {knowledge} {BASKETS} {rng.choice(['', 'FOR EACH basket % 2 AS half'])} {settings}"
        assert runner.rows(f"{statement} USING apriori {order}") == runner.rows(f"{statement} {order}")


@pytest.mark.parametrize(
    "clauses",
    [
        "",
        "FOR EACH shop",
        "ACCORDING TO paid WEIGHTED BY 1 + id % 2",
        "RELATED TO paid, id % 2",
        "RELATED TO shop, day PER nullif(id // 3, 4)",
    ],
)
def test_the_plan_of_apriori_over_attributes_needs_no_dbmine(db, clauses):
    table = """
        CREATE TABLE t AS
        SELECT i AS id, ['a', ' b', 'b', NULL][i % 4 + 1] AS shop, i % 3 = 0 AS paid,
               (i % 5) * 0.5 AS stars, [i % 2, 7] AS tags,
               if(i < 9, ['inf', '-inf', 'nan'][i % 3 + 1]::DOUBLE, i * 7 % 31 / 3) AS x,
               DATE '2024-01-01' + (i % 20)::INTEGER AS day,
               if(i = 5, ' ', (i % 40)::VARCHAR) AS spent
        FROM range(120) r(i)
    """
    statement = f"FIND ASSOCIATION RULES {clauses} FROM t WITH count 2, max_length 2"
    [(plan,)] = db.sql(f"{table}; EXPLAIN {statement} USING apriori").fetchall()
    with duckdb.connect() as stock:
        assert stock.sql(f"{table}; {plan}").fetchall() == db.sql(statement).fetchall() != []


def test_the_plan_of_apriori_runs_in_the_stock_client(db, tmp_path):
    path = tmp_path / "sales.parquet"
    db.sql(f"COPY (SELECT *, len(item) AS price FROM sales) TO '{path}'")
    statement = f"""
        FIND ASSOCIATION RULES RELATED TO item LABELED BY upper(item) PER basket FROM '{path}' USING apriori
        WITH redundant false SUCH THAT total(price) < 9 ANALYZE fisher_p
    """
    [(plan,)] = db.sql(f"EXPLAIN {statement}").fetchall()
    client = Path(sys.executable).with_name("duckdb")
    printed = subprocess.run(
        [client, "-csv", "-noheader"], input=plan, capture_output=True, text=True, check=True
    ).stdout
    assert [line.split(",")[:3] for line in printed.splitlines()] == [
        ["[RYE]", "[FIG]", "0.5"],
        ["[FIG]", "[RYE]", "0.5"],
    ]
