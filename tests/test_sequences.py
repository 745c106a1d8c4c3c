"""Sequential patterns and rules, against brute force and published counts."""

import random
from collections import Counter, defaultdict
from datetime import timedelta
from fractions import Fraction
from itertools import combinations, pairwise, product
from statistics import median

import pytest
from conftest import stock

import dbmine

LOG = "RELATED TO item PER who OVER t FROM log"


def random_log(seed):
    """Sequences as {time: items}, and the limits to mine them with."""
    rng = random.Random(seed)
    items, widest = "abcde"[: rng.randint(2, 5)], rng.choice([1, 1, 2])
    sequences = [
        {
            time: sorted(rng.sample(items, rng.randint(1, widest)))
            for time in sorted(rng.sample(range(12), rng.randint(1, 6)))
        }
        for _ in range(rng.randint(3, 12))
    ]
    limits = {"min_gap": rng.randint(0, 3), "max_gap": rng.randint(1, 5), "window": rng.randint(0, 8)}
    limits = {name: value for name, value in limits.items() if seed % 2 and rng.random() < 0.55}
    return sequences, limits | ({"min_gap": min(limits.values())} if "min_gap" in limits else {})


def load(runner, sequences):
    rows = [(who, time, item) for who, each in enumerate(sequences) for time, items in each.items() for item in items]
    rows += rows[:3]
    random.Random(0).shuffle(rows)
    runner.setup(f"CREATE OR REPLACE TABLE log AS FROM (VALUES {str(rows)[1:-1]}) v(who, t, item)")


def matches(sequence, min_gap=0, max_gap=99, window=99):
    """The times of every match of every pattern."""
    found = defaultdict(list)
    for times in (each for size in range(1, len(sequence) + 1) for each in combinations(sequence, size)):
        if times[-1] - times[0] <= window and all(min_gap <= b - a <= max_gap for a, b in pairwise(times)):
            subsets = ([s for n in (1, 2) for s in combinations(sequence[time], n)] for time in times)
            for pattern in product(*subsets):
                found[pattern].append(times)
    return found


def counted(sequences, limits):
    return Counter(pattern for each in sequences for pattern in matches(each, **limits))


def shorter(pattern):
    for at, event in enumerate(pattern):
        for item in event:
            rest = tuple(each for each in event if each != item)
            yield pattern[:at] + (rest,) * bool(rest) + pattern[at + 1 :]


def of_kind(counts, kind, least):
    frequent = {pattern: count for pattern, count in counts.items() if count >= least}
    for pattern, count in list(frequent.items()) if kind else ():
        for other in shorter(pattern):
            if kind == "MAXIMAL" or counts[other] <= count:
                frequent.pop(other, None)
    return frequent


def frozen(pattern):
    return tuple(map(tuple, pattern))


def length(pattern):
    return sum(map(len, pattern))


def settings(limits):
    return "".join(f" WITH {name} {value}" for name, value in limits.items())


@pytest.mark.parametrize("kind", ["", "CLOSED", "MAXIMAL"])
def test_patterns(runner, kind):
    for seed in range(80 if runner.name == "stepwise" else 6):
        sequences, limits = random_log(seed)
        load(runner, sequences)
        least, (low, high) = 1 + seed % 3, (2, 3) if seed % 5 == 0 else (1, 99)
        found = runner.rows(
            f"FIND {kind} SEQUENTIAL PATTERNS {LOG} WITH count {least}, min_length {low}, max_length {high}{settings(limits)}"
        )
        expected = of_kind(counted(sequences, limits), kind, least)
        expected = [(p, n / len(sequences), n) for p, n in expected.items() if low <= length(p) <= high]
        assert sorted((frozen(row[0]), *row[1:]) for row in found) == sorted(expected), seed


@pytest.mark.parametrize("kind", ["", "CLOSED"])
@pytest.mark.parametrize("trial", [0, 200_000])
def test_top_needs_no_threshold(runner, kind, trial, monkeypatch):
    monkeypatch.setattr("dbmine.kernels.sequences.search._TRIAL", trial)
    for seed in range(20 if runner.name == "stepwise" else 2):
        sequences, limits = random_log(seed)
        load(runner, sequences)
        top, low = 1 + seed * 7 % 30, 1 + seed % 3
        found = runner.rows(f"FIND {kind} SEQUENTIAL PATTERNS {LOG} WITH min_length {low}{settings(limits)} TOP {top}")
        ranked = sorted(
            (-n, length(p), p) for p, n in of_kind(counted(sequences, limits), kind, 1).items() if length(p) >= low
        )
        assert [frozen(row[0]) for row in found] == [each[2] for each in ranked[:top]], seed


def test_rules(runner):
    for seed in range(50 if runner.name == "stepwise" else 4):
        sequences, limits = random_log(seed)
        load(runner, sequences)
        counts, total, expected = counted(sequences, limits), len(sequences), {}
        each_matches, most = [matches(each, **limits) for each in sequences], 1 if seed % 4 == 0 else 9
        for pattern, count in of_kind(counts, "", 2).items():
            for cut in range(1, len(pattern)):
                confidence = Fraction(count, counts[pattern[:cut]])
                lift = confidence * total / counts[pattern[cut:]]
                if confidence >= Fraction(2, 5) and lift >= Fraction(3, 4) and length(pattern[cut:]) <= most:
                    first = [min(each[pattern]) for each in each_matches if pattern in each]
                    gap = median(times[cut] - times[cut - 1] for times in first)
                    expected[pattern[:cut], pattern[cut:]] = pytest.approx(
                        (count / total, confidence, lift, count, gap)
                    )
        found = runner.rows(
            f"FIND SEQUENTIAL RULES {LOG} WITH count 2, confidence 0.4, lift 0.75, max_consequent {most}{settings(limits)}"
        )
        assert {(frozen(row[0]), frozen(row[1])): row[2:] for row in found} == expected, seed


def test_a_model_predicts_from_the_rules_that_end_at_the_last_event(runner):
    for seed in range(16 if runner.name == "stepwise" else 2):
        sequences, limits = random_log(seed)
        load(runner, sequences)
        runner.setup(
            f"CREATE OR REPLACE MODEL m AS FIND SEQUENTIAL RULES {LOG} WITH count 2, confidence 0{settings(limits)}"
        )
        rules, expected = runner.rows("DESCRIBE MODEL m"), {}
        for who, sequence in enumerate(sequences):
            ending = {p for p, own in matches(sequence, **limits).items() if any(t[-1] == max(sequence) for t in own)}
            for left, right, _, confidence, *_ in rules:
                for item in right[0] if frozen(left) in ending else ():
                    expected[who, item] = max(expected.get((who, item), 0), confidence)
        found = runner.rows("APPLY MODEL m TO log")
        assert {row[:2]: row[2] for row in found if not row[4]} == expected, seed
        assert len({row[:2] for row in found}) == len(found)
        assert runner.db.sql("FROM apply_m('log')").fetchall() == found


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_a_model_is_evaluated_on_the_last_events(runner, seed):
    sequences, limits = random_log(seed)
    load(runner, sequences)
    runner.db.sql(f"CREATE MODEL m AS FIND SEQUENTIAL RULES {LOG} WITH count 2, confidence 0{settings(limits)}")
    held = {who: set(each[max(each)]) for who, each in enumerate(sequences) if len(each) > 1}
    earlier = "(FROM log QUALIFY t < max(t) OVER (PARTITION BY who))"
    predicted = runner.rows(f"APPLY MODEL m TO {earlier} TOP 10")
    popular = runner.rows("APPLY MODEL m TO (SELECT 0 AS who, 0 AS t, 'unseen' AS item) TOP 10")
    expected = [
        (
            f"hit_rate_at_{cut}",
            len({who for who, item, _, rank, _ in predicted if rank <= cut and item in held[who]}) / len(held),
            sum(any(row[1] in last for row in popular[:cut]) for last in held.values()) / len(held),
        )
        for cut in (1, 3, 5, 10)
    ]
    assert runner.rows("EVALUATE MODEL m ON log") == [*expected, ("sequences", len(held), len(held))]


def test_a_model_of_lists_scores_in_plain_duckdb(tmp_path):
    with dbmine.connect(tmp_path / "a.duckdb") as db:
        db.sql("""
            CREATE MODEL m AS FIND SEQUENTIAL RULES FROM (VALUES (['a', 'b', 'c']), (['a', 'c']), (['b', 'c']), (['a', 'b'])) v(path) WITH count 2;
            CREATE TABLE new AS FROM (VALUES (['x', 'b']), (['b', 'x']), ([])) v(path)
        """)
    found = stock(
        tmp_path / "a.duckdb",
        "SELECT basket, item, round(score, 2) AS score, is_fallback FROM apply_m('new', top := 1)",
    )
    assert [tuple(row.values()) for row in found] == [(1, "c", 0.67, False), (2, "b", 0.75, True), (3, "b", 0.75, True)]


@pytest.mark.parametrize(
    ("times", "limit", "fits"),
    [
        ("0.1::DOUBLE, 0.4", "max_gap 0.3", True),
        ("0.1::DOUBLE, 0.3", "min_gap 0.2", True),
        ("0.1::FLOAT, 0.4::FLOAT", "window 0.3", True),
        ("-0.5::DOUBLE, -0.1", "max_gap 0.39", False),
        ("1.25, 1.5", "max_gap 0.25", True),
        ("1, 3", "min_gap 2.5", False),
        ("9223372036854775800, 9223372036854775807", "max_gap 100", True),
        ("DATE '2024-02-01', DATE '2024-03-01'", "max_gap INTERVAL 1 MONTH", True),
        ("DATE '2024-02-01', DATE '2024-03-02'", "max_gap INTERVAL 1 MONTH", False),
        ("DATE '2024-02-01', DATE '2024-03-01'", "min_gap INTERVAL 1 MONTH", True),
        ("DATE '2024-02-01', DATE '2024-02-08'", "window 7", True),
        ("TIMESTAMPTZ '2026-10-24 12:00', TIMESTAMPTZ '2026-10-25 12:00'", "max_gap INTERVAL 1 DAY", True),
        ("TIMESTAMPTZ '2026-10-24 12:00', TIMESTAMPTZ '2026-10-25 12:00'", "max_gap INTERVAL 24 HOUR", False),
        (
            "TIMESTAMP_NS '2026-01-01 00:00:00.000000001', TIMESTAMP_NS '2026-01-01 00:00:00.000000002'",
            "max_gap INTERVAL '1 month'",
            True,
        ),
        ("TIME '23:00', TIME '23:30'", "max_gap INTERVAL '2 hours'", True),
    ],
)
def test_limits_in_each_type_of_time(runner, times, limit, fits):
    runner.setup(
        f"SET TimeZone = 'Europe/Paris'; CREATE TABLE log AS SELECT 1 AS who, unnest([{times}]) AS t, unnest(['a', 'b']) AS item"
    )
    found = runner.rows(f"FIND SEQUENTIAL PATTERNS {LOG} WITH count 1, min_length 2, {limit}")
    assert [row[0] for row in found] == [[["a"], ["b"]]] * fits


def test_an_interval_as_a_parameter_and_as_a_result(db):
    db.sql(
        "CREATE TABLE log AS SELECT 1 AS who, TIMESTAMP '2026-01-01' + INTERVAL (i * i * 25) HOUR AS t, i AS item FROM range(3) r(i)"
    )
    find = f"FIND SEQUENTIAL RULES {LOG} WITH count 1, max_gap $gap"
    db.sql(f"CREATE MODEL m AS {find}", {"gap": timedelta(hours=25)})
    for found in (db.sql(find, {"gap": timedelta(hours=25)}), db.sql("DESCRIBE MODEL m")):
        assert found.fetchall() == [([[0]], [[1]], 1, 1, 1, 1, timedelta(hours=25))]


def test_long_equal_sequences_are_one_closed_pattern(runner):
    for event in ("i", "i // 40"):
        runner.setup(
            f"CREATE OR REPLACE TABLE log AS SELECT who, {event} AS t, i AS item FROM range(3) a(who), range(120) b(i)"
        )
        for kind in ("CLOSED", "MAXIMAL"):
            [(pattern, _, count)] = runner.rows(f"FIND {kind} SEQUENTIAL PATTERNS {LOG} WITH count 2")
            assert (length(pattern), count) == (120, 3)
        assert len(runner.rows(f"FIND SEQUENTIAL PATTERNS {LOG} TOP 500")) == 500


@pytest.mark.parametrize("kind", ["CLOSED", "MAXIMAL"])
def test_the_longest_patterns_start_from_a_count_that_is_quick(runner, kind, monkeypatch):
    rng = random.Random(0)
    sequences = [{time: [rng.choice("abcd")] for time in range(8)} for _ in range(40)]
    load(runner, sequences)
    counts = counted(sequences, {})
    for trial, least in ((10**6, 2), (sum(count >= 8 for count in counts.values()), 8)):
        monkeypatch.setattr("dbmine.kernels.sequences.search._TRIAL", trial)
        found = runner.rows(f"FIND {kind} SEQUENTIAL PATTERNS {LOG}")
        assert any("raised to 8" in notice for notice in runner.notices) == (least == 8)
        assert {frozen(pattern): count for pattern, _, count in found} == of_kind(counts, kind, least)


def test_limits_are_errors(db):
    db.sql("CREATE TABLE log AS SELECT who, i AS t, i AS item FROM range(3) a(who), range(40) b(i)")
    with pytest.raises(dbmine.LimitError, match="max_results"):
        db.sql(f"FIND SEQUENTIAL PATTERNS {LOG} WITH count 2, max_results 100, max_length 2")
    db.sql("SET memory_limit = '50MB'")
    with pytest.raises(dbmine.LimitError, match="memory_limit"):
        db.sql(f"FIND SEQUENTIAL PATTERNS {LOG} WITH count 2")


@pytest.mark.parametrize(
    ("name", "count", "patterns"),
    [
        ("SIGN", 365, 173),
        ("LEVIATHAN", 584, 651),
        ("BIKE", 211, 901),
        ("BMSWebView1", 60, 3991),
        ("kosarak10k", 100, 392),
    ],
)
def test_published_counts(db, data, name, count, patterns):
    lines = f"read_csv('{data}/sequences/{name}.spmf.gz', delim = '', header = false, columns = {{line: VARCHAR}})"
    rows = f"SELECT [each::INTEGER FOR each IN line.split(' ') IF each NOT IN ('', '-1', '-2')] AS items FROM {lines}"
    assert len(db.sql(f"FIND SEQUENTIAL PATTERNS FROM ({rows}) WITH count {count}").fetchall()) == patterns


def test_zaki(db, data):
    found = db.sql(
        f"FIND SEQUENTIAL PATTERNS RELATED TO item PER sequence OVER time FROM '{data}/sequences/zaki.csv' WITH support 0.4"
    ).fetchall()
    assert len(found) == 18
    assert ([["D"], ["B", "F"], ["A"]], 0.5, 2) in found
