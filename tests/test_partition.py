"""Mining past memory_limit gives what mining in memory does, which other tests hold against brute force."""

import random
import tempfile
import warnings

import pytest
from conftest import Runner, in_parts
from random_baskets import random_baskets, sparse_baskets, store
from test_sequences import LOG, load, random_log, settings

import dbmine
from dbmine.runners import spilling

BASKETS = "RELATED TO item PER basket FROM t"
SALES = "SELECT i // 5 AS basket, i % 7 AS day, ((hash(i) % 1000) ** 3 // 1e7)::INT AS item FROM range(1000000) r(i)"


@pytest.fixture
def runner():
    runner = Runner("stepwise")
    with runner.db:
        yield runner


def assert_same(runner, statement, count=3):
    expected, notices = runner.rows(statement), runner.notices
    with in_parts(count) as cut:
        found = runner.rows(statement)
    assert cut[-1].count > 1
    assert sorted(found, key=repr) == sorted(expected, key=repr), statement
    assert runner.notices == notices, statement
    return expected


@pytest.mark.parametrize(
    "statement",
    [
        "FIND ITEMSETS {} WITH count {n}, min_length 2, max_length 4",
        "FIND ITEMSETS {} TOP {n}",
        "FIND CLOSED ITEMSETS {} WITH count {n}, max_length 4",
        "FIND CLOSED ITEMSETS {} SUCH THAT len(itemset) < 4 TOP {n}",
        "FIND MAXIMAL ITEMSETS {} WITH count {n} SUCH THAT list_contains(itemset, 61)",
        "FIND ITEMSETS {} WEIGHTED BY abs(basket) % 4 WITH support {n}0%",
        "FIND ASSOCIATION RULES {} WITH count {n}, confidence 0.8, redundant false, max_length 5",
        "FIND ASSOCIATION RULES {} WITH count {n}, max_length 4 SUCH THAT consequent = [61]",
        "FIND ASSOCIATION RULES {} TOP {n} BY support",
        "FIND ASSOCIATION RULES {} FOR EACH abs(basket) % 9 > 1 AS g WITH support {n}0%, max_length 3",
    ],
)
def test_baskets(runner, statement):
    found, types = 0, ["INTEGER", "SMALLINT", *["VARCHAR"] * ("61" not in statement)]
    for seed in range(1, 9):
        rng = random.Random(seed)
        store(runner, [*random_baskets(rng), [1], [2]], rng, rng.choice(types))
        found += len(assert_same(runner, statement.format(BASKETS, n=rng.randint(1, 8)), rng.choice([2, 3, 7])))
    assert found


def test_sparse_baskets_with_many_groups_and_missing_keys(runner):
    rng = random.Random(0)
    store(runner, sparse_baskets(rng, 30_000, 3000), rng, "VARCHAR")
    runner.setup("CREATE TABLE u AS SELECT nullif(basket % 9973, 0)::VARCHAR AS basket, item FROM t")
    assert assert_same(runner, f"FIND ASSOCIATION RULES {BASKETS} WITH count 12, confidence 0.3", 4)
    assert assert_same(runner, "FIND ITEMSETS RELATED TO item PER basket FROM u WITH support 1%")
    assert "NULL in PER" in runner.notices[0]
    assert assert_same(
        runner, f"FIND ITEMSETS {BASKETS} FOR EACH least(abs(basket) % 200, 90) AS g WITH support 10%", 5
    )


@pytest.mark.parametrize(
    "statement",
    [
        "FIND SEQUENTIAL PATTERNS {} WITH count 2",
        "FIND SEQUENTIAL PATTERNS {} TOP 9",
        "FIND CLOSED SEQUENTIAL PATTERNS {} WITH count 2, max_length 3",
        "FIND MAXIMAL SEQUENTIAL PATTERNS {} WITH count 3",
        "FIND SEQUENTIAL RULES {} WITH count 2, confidence 0.4, lift 0.75, max_consequent 2",
    ],
)
def test_sequences(runner, statement):
    found = 0
    for seed in range(10):
        sequences, limits = random_log(seed)
        load(runner, sequences)
        found += len(assert_same(runner, statement.format(LOG) + settings(limits), 2 + seed % 3))
    assert found


def test_the_median_wait_is_that_of_all_parts(runner):
    runner.setup(
        "CREATE TABLE log AS SELECT i // 6 AS who, hash(i) % 5 AS item, hash(-i) % 99991 / 7 AS t FROM range(30000) r(i)"
    )
    assert assert_same(runner, f"FIND SEQUENTIAL RULES {LOG} WITH support 5%, confidence 0.1", 5)


@pytest.mark.parametrize(
    "statement",
    [
        f"FIND ASSOCIATION RULES {BASKETS} WITH support 0.5%, confidence 0.3",
        f"FIND ASSOCIATION RULES {BASKETS} LABELED BY 'no. ' || item FOR EACH basket % 2 AS g WITH support 1%",
        "FIND SEQUENTIAL PATTERNS RELATED TO item PER basket OVER day FROM t WITH support 1% ORDER BY ALL",
    ],
)
def test_it_switches_by_itself_and_leaves_nothing(tmp_path, statement):
    with dbmine.connect(config={"temp_directory": str(tmp_path / "spill"), "threads": 2}) as db:
        db.sql(f"CREATE VIEW t AS {SALES}")
        expected = db.sql(statement).fetchall()
        db.sql("SET memory_limit = '40MB'")
        assert db.sql(statement).fetchall() == expected != []
        assert db.sql("FROM duckdb_tables()").fetchall() == []
    assert list(tmp_path.iterdir()) == []


def test_a_large_result_goes_to_a_table_or_a_file(tmp_path):
    find = "FIND SCALING RELATED TO day FROM t"
    with dbmine.connect(config={"temp_directory": str(tmp_path / "spill"), "threads": 2}) as db:
        db.sql(f"CREATE VIEW t AS {SALES}")
        expected = db.sql(find).sum("hash(basket, day, item)").fetchall()
        db.sql(f"SET memory_limit = '60MB'; CREATE TABLE a AS {find}; COPY ({find}) TO '{tmp_path}/b.parquet'")
        results = [
            db.sql("FROM a"),
            db.sql(f"FROM '{tmp_path}/b.parquet'"),
            db.sql(find.replace("RELATED", "AS c RELATED")),
        ]
        assert [each.sum("hash(basket, day, item)").fetchall() for each in results] == [expected] * 3
        assert [each.sum("hash(basket, day, item)").fetchall() for each in db.script(find, streams=True)] == [expected]
        assert db.sql("SELECT table_name FROM duckdb_tables() ORDER BY 1").fetchall() == [("a",), ("c",)]


@pytest.mark.parametrize(
    ("setup", "statement", "message"),
    [
        ("", "FIND OUTLIERS FROM t USING lof DISPLAY AS summary", r"1,000,000 rows .* about 1\d\d MiB.*cannot stream"),
        ("SET temp_directory = ''", f"FIND ITEMSETS {BASKETS}", "temp_directory"),
        ("", f"FROM dmql('FIND ITEMSETS {BASKETS}') LIMIT 1; SELECT 1", r"dmql\(\) holds .* about 61 MiB"),
    ],
)
def test_what_cannot_stream_says_what_it_needs(tmp_path, setup, statement, message):
    with dbmine.connect(config={"temp_directory": str(tmp_path), "threads": 1}) as db, warnings.catch_warnings():
        db.sql(
            f"CREATE VIEW t AS SELECT basket, item::BIGINT AS item, day FROM ({SALES}); SET memory_limit = '14MB'; {setup}"
        )
        with pytest.raises(dbmine.Error, match=message):
            db.sql(statement)


def test_too_many_candidates(db):
    with in_parts(), pytest.raises(dbmine.LimitError, match=r"in 3 parts.*too many candidates"):
        db.sql("FIND CLOSED ITEMSETS RELATED TO item PER b FROM range(9) x(b), range(40) y(item) WITH support 0.5")


@pytest.fixture
def small(tmp_path):
    with dbmine.connect(config={"temp_directory": str(tmp_path), "threads": 1, "memory_limit": "20MB"}) as db:
        db.sql(f"CREATE VIEW t AS {SALES}")
        yield db


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("RELATED TO item PER greatest(basket, 190000) AS k", "values of PER have very many rows"),
        ("RELATED TO 7 * basket + day AS i PER basket", "different items"),
    ],
)
def test_what_no_cut_makes_smaller_is_refused_and_frees_the_disk(small, monkeypatch, clauses, message):
    files, opened = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **place: files.append(opened(**place)) or files[-1])
    with pytest.raises(dbmine.LimitError, match=message):
        small.sql(f"FIND ITEMSETS {clauses} FROM t WITH support 1%")
    assert files
    assert all(file.closed for file in files)


def test_rows_with_no_key_fill_no_part(small):
    expected = small.sql(f"FIND ITEMSETS {BASKETS} WHERE basket < 20000 WITH support 2% ORDER BY ALL").fetchall()
    find = "FIND ITEMSETS RELATED TO item PER if(basket < 20000, basket, NULL) AS k FROM t WITH support 2% ORDER BY ALL"
    with pytest.warns(dbmine.Notice, match="900,000 rows"):
        assert small.sql(find).fetchall() == expected != []


def test_long_text_is_read_in_batches_that_fit(small, monkeypatch):
    sizes, footprint = [], spilling.footprint
    monkeypatch.setattr(spilling, "footprint", lambda rows: sizes.append(rows.nbytes) or footprint(rows))
    rows = "(SELECT i // 3 AS basket, repeat('x', 600) || i % 5 AS item FROM range(90000) r(i))"
    assert len(small.sql(f"FIND ITEMSETS RELATED TO item PER basket FROM {rows} WITH support 50%")) == 5
    assert max(sizes) < 30e6


def test_groups_with_no_rows_between_small_ones(runner):
    runner.setup("CREATE TABLE t AS SELECT i // 4 AS basket, i // 40 AS g, hash(i) % 6 AS item FROM range(2000) r(i)")
    keyed = "RELATED TO item PER if(g % 3 = 1, NULL, basket) AS k FOR EACH g FROM t"
    assert assert_same(runner, f"FIND ITEMSETS {keyed} WITH support 30%")
    assert assert_same(runner, f"FIND ITEMSETS {BASKETS} FOR EACH g WEIGHTED BY g % 3 WITH support 30%")
