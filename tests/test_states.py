"""Markov chains against brute force, and hidden states against hmmlearn and the truth."""

import random
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pytest
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

MOVES = np.array([[0.9, 0.1], [0.2, 0.8]])
FACES = np.array([[0.7, 0.25, 0.05], [0.05, 0.15, 0.8]])
HMM = "FIND STATES PER k OVER t FROM log USING hmm"


def load(runner, **columns):
    runner.db.connection.from_arrow(pa.table(columns)).create("log")


def load_chain(runner, sequences=30, length=40):
    """Gives the true states, the faces and the readings, in the order of the rows."""
    draw, truth = np.random.default_rng(1), []
    for at in range(sequences * length):
        truth.append(draw.choice(2, p=MOVES[truth[-1]] if at % length else [0.8, 0.2]))
    faces = np.array([draw.choice(3, p=FACES[state]) for state in truth])
    readings = draw.normal(10 + 3 * np.array(truth), 1)
    k, t = np.divmod(np.arange(len(truth)), length)
    load(runner, k=k, t=t, face=faces.astype(str), reading=readings)
    return np.array(truth), faces, readings


def brute_force(rows, has_ends):
    sequences, counts, weights = defaultdict(lambda: defaultdict(set)), Counter(), Counter()
    for key, time, item in rows:
        if key is not None and time is not None:
            sequences[key][time] |= {item} - {None}
    for events in sequences.values():
        edge = [{None}] * has_ends
        for before, after in pairwise(edge + [events[time] for time in sorted(events)] + edge):
            for move in product(before, after):
                counts[move] += 1
                weights[move] += Fraction(1, len(after))
    totals = {state: sum(weight for move, weight in weights.items() if move[0] == state) for state, _ in counts}
    return {move: (pytest.approx(float(weights[move] / totals[move[0]])), count) for move, count in counts.items()}


@pytest.mark.parametrize("has_ends", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_transitions_match_brute_force(runner, seed, has_ends):
    draw = random.Random(seed)
    rows = [[draw.choice([*range(size), None]) for size in (9, 12, 4)] for _ in range(40 * seed + 20)]
    load(runner, **dict(zip("ktv", zip(*rows, strict=True), strict=True)))
    found = runner.rows(f"FIND STATES RELATED TO v PER k // 3, k % 3 OVER t FROM log WITH ends {has_ends}")
    assert {row[:2]: row[2:] for row in found} == brute_force(rows, has_ends)


def test_one_sequence_has_no_ends_and_keeps_its_type(runner):
    result = runner.relation("FIND STATES RELATED TO (i % 3 = 0) OVER i FROM range(7) r(i)")
    assert result.fetchall() == [(False, False, 0.5, 2), (False, True, 0.5, 2), (True, False, 1.0, 2)]
    assert result.types[:2] == ["BOOLEAN", "BOOLEAN"]


def test_a_list_is_a_sequence_or_with_over_an_event(runner):
    runner.setup("CREATE TABLE t AS FROM (VALUES (1, ['a', 'b']), (2, ['b']), (3, []), (4, NULL)) v(i, l)")
    assert runner.rows("FIND STATES RELATED TO l FROM t") == [
        (None, "a", 0.5, 1), (None, "b", 0.5, 1), ("a", "b", 1.0, 1), ("b", None, 1.0, 2)
    ]  # fmt: skip
    assert runner.rows("FIND STATES RELATED TO l OVER i FROM t") == [("a", "b", 1.0, 1), ("b", "b", 1.0, 1)]
    assert any("same time" in notice for notice in runner.notices)
    assert any("missing l: 2 events" in notice for notice in runner.notices)
    assert [row[2] for row in runner.rows("FIND STATES RELATED TO l FROM t USING hmm")] == [[0, 0], [0], None, None]
    assert [row[2] for row in runner.rows("FIND STATES RELATED TO l OVER i FROM t USING hmm")] == [0] * 4


def test_a_collation_makes_one_state(runner):
    source = "(SELECT i, ['a', 'A', 'b'][i % 3 + 1] COLLATE nocase AS v FROM range(7) r(i))"
    assert [row[:2] for row in runner.rows(f"FIND STATES OVER i FROM {source}")] == [("A", "A"), ("A", "b"), ("b", "A")]


@pytest.mark.parametrize("column", ["face", "reading"])
def test_hidden_states_match_hmmlearn(runner, column):
    truth, faces, readings = load_chain(runner)
    if column == "face":
        peer, seen = CategoricalHMM(2, n_iter=200, tol=1e-5, init_params=""), faces[:, None]
        peer.emissionprob_ = FACES
    else:
        peer, seen = GaussianHMM(2, n_iter=200, tol=1e-5, init_params=""), readings[:, None]
        peer.means_, peer.covars_ = np.array([[10.0], [13.0]]), np.ones((2, 1))
    peer.startprob_, peer.transmat_ = np.full(2, 0.5), MOVES
    posteriors = peer.fit(seen, [40] * 30).predict_proba(seen, [40] * 30)

    states, probabilities = np.array([row[-2:] for row in runner.rows(f"{HMM} RELATED TO {column}")]).T
    assert runner.notices == ["Chose 2 hidden states by BIC. WITH states n sets the number."]
    assert probabilities == pytest.approx(posteriors.max(axis=1), abs=0.02)
    assert (states == truth).mean() > 0.85
    moves = runner.rows(f"{HMM} RELATED TO {column} WITH states 2, ends false DISPLAY AS transitions ORDER BY ALL")
    assert [row[2] for row in moves] == pytest.approx(peer.transmat_.ravel(), abs=0.005)
    assert sum(row[3] for row in moves) == pytest.approx(30 * 39)
    emitted = runner.rows(f"{HMM} RELATED TO {column} WITH states 2 DISPLAY AS emissions ORDER BY ALL")
    if column == "face":
        assert [row[3] for row in emitted] == pytest.approx(peer.emissionprob_.ravel(), abs=0.005)
    else:
        expected = np.c_[peer.means_, np.sqrt(peer.covars_.ravel())]
        assert np.array([row[4:6] for row in emitted]) == pytest.approx(expected, abs=0.005)


def test_hidden_starts_and_ends_count_each_sequence(runner):
    load_chain(runner)
    moves = runner.rows(f"{HMM} WITH states 2 DISPLAY AS transitions")
    assert [sum(row[3] for row in moves if row[side] is None) for side in (0, 1)] == pytest.approx([30, 30])


def test_ties_share_a_state_and_missing_values_get_one(runner):
    truth, *_ = load_chain(runner)
    runner.setup("UPDATE log SET reading = NULL WHERE t = 5; UPDATE log SET t = 8 WHERE t = 9")
    runner.setup("INSERT INTO log VALUES (1, NULL, '0', 1)")
    *rows, unplaced = runner.rows(f"{HMM} WITH states 2")
    assert unplaced[-2:] == (None, None)
    assert [row[-2:] for row in rows[8::40]] == [row[-2:] for row in rows[9::40]]
    assert (np.array([row[-2] for row in rows]) == truth).mean() > 0.95
    assert len(runner.notices) == 3


def test_hidden_states_depend_on_no_order_thread_or_other_group(runner):
    load_chain(runner, 8)
    results = []
    for threads, source in (
        (1, "SELECT 0 AS g, * FROM log"),
        (2, "SELECT * FROM range(2) r(g), log ORDER BY hash(k, t)"),
    ):
        runner.setup(f"SET threads = {threads}")
        statement = f"FIND STATES PER k OVER t FOR EACH g FROM ({source}) USING hmm WITH states 3, seed 4"
        results.append(sorted(row[1:] for row in runner.rows(statement) if row[0] == threads - 1))
    assert results[0] == results[1] != []


@pytest.mark.parametrize("display", ["", "DISPLAY AS transitions", "DISPLAY AS emissions"])
@pytest.mark.parametrize(("value", "size"), [("i", 0), ("'x'", 1), ("2.5", 9), ("NULL::DOUBLE", 5), ("i * 1e300", 6)])
def test_degenerate_inputs(runner, value, size, display):
    rows = runner.rows(
        f"FIND STATES RELATED TO {value} OVER i FROM range({size}) r(i) USING hmm WITH states 3 {display}"
    )
    assert display or len(rows) == size
    assert all(np.isfinite(each) for row in rows for each in row if isinstance(each, float))


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("RELATED TO i", "needs OVER"),
        ("RELATED TO i, i + 1 OVER i", "one column"),
        ("RELATED TO i OVER i::VARCHAR", "time or a number"),
        ("RELATED TO i OVER i WITH states 2", "for USING hmm"),
        ("RELATED TO i OVER i DISPLAY AS emissions", "for USING hmm"),
        ("RELATED TO i OVER i USING hmm WITH ends true", "DISPLAY AS transitions"),
        ("RELATED TO 'inf'::DOUBLE OVER i USING hmm", "infinite"),
    ],
)
def test_refusals(runner, clauses, message):
    with pytest.raises(runner.error, match=message):
        runner.rows(f"FIND STATES {clauses} FROM range(5) r(i)")
