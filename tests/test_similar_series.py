"""SIMILAR SERIES, and series as the cases of clusters and classifiers, against a plain loop and published figures."""

import itertools
import math
from datetime import date

import numpy as np
import pytest

from dbmine.kernels.job import Job, Lists
from dbmine.kernels.shapes.lanes import side_by_side, windows_of
from dbmine.kernels.shapes.pairs import Search, near_pairs
from dbmine.kernels.shapes.search import LATER, OTHERS
from dbmine.kernels.shapes.warping import NO_BAND

OF = "RELATED TO v PER k OVER t"
SIMILAR = f"FIND SIMILAR SERIES {OF} FROM s"


def scaled(values):
    values = np.array(values, float) - values[0]
    return (values - values.mean()) / (values.std() or 1)


def warped(one, other, band=NO_BAND):
    one, other = list(one), list(other)
    behind, ahead = band + max(len(one) - len(other), 0), band + max(len(other) - len(one), 0)
    costs = {(-1, -1): 0.0}
    for i, own in enumerate(one):
        for j in range(max(i - behind, 0), min(i + ahead + 1, len(other))):
            before = min(costs.get(each, math.inf) for each in ((i - 1, j), (i, j - 1), (i - 1, j - 1)))
            costs[i, j] = (own - other[j]) ** 2 + before
    return math.sqrt(costs[len(one) - 1, len(other) - 1])


def walks(seed, count, shortest, longest):
    random = np.random.default_rng(seed)
    return [random.normal(size=random.integers(shortest, longest + 1)).cumsum().round(6) for _ in range(count)]


def load(runner, series):
    rows = ", ".join(f"({k}, {t}, {float(v)!r}::DOUBLE)" for k, own in enumerate(series) for t, v in enumerate(own))
    runner.setup(f"CREATE OR REPLACE TABLE s AS FROM (VALUES {rows}) v(k, t, v) ORDER BY hash(k, t)")


def as_lists(series):
    return Lists(np.append(0, np.cumsum(list(map(len, series)))), np.concatenate(series)), np.arange(len(series))


def assert_same(rows, expected):
    assert [(*row[:2], *row[3:]) for row in rows] == [(*row[:2], *row[3:]) for row in expected]
    assert [row[2] for row in rows] == pytest.approx([row[2] for row in expected], abs=1e-7)


def by_distance(rows):
    return sorted(rows, key=lambda row: (row[2], row[:2]))


@pytest.mark.parametrize("band", [0, 1, 3, NO_BAND])
@pytest.mark.parametrize("lengths", [(9, 9), (1, 14)])
@pytest.mark.parametrize("is_tied", [False, True])
def test_pruning_loses_no_pair(band, lengths, is_tied):
    series = [own.round() if is_tied else own for own in walks(band % 7, 75, *lengths)]
    apart = {(i, j): warped(series[i], series[j], band) for i, j in itertools.combinations(range(75), 2)}
    every, shapes = by_distance((*pair, own) for pair, own in apart.items()), side_by_side(*as_lists(series), False)

    def found(**search):
        pairs = near_pairs(shapes, shapes, Search(band, **search), Job(2, 2**40))
        return by_distance(zip(pairs.queries, pairs.matches, pairs.distances, strict=True))

    assert_same(found(among=LATER), every)
    assert_same(found(among=LATER, top=17), every[:17])
    assert_same(found(among=LATER, within=every[300][2]), [row for row in every if row[2] <= every[300][2]])
    nearest = [by_distance((i, j, apart[min(i, j), max(i, j)]) for j in range(75) if j != i)[:3] for i in range(75)]
    assert_same(found(among=OTHERS, neighbors=3), by_distance(itertools.chain(*nearest)))


@pytest.mark.parametrize("band", [0, 2, NO_BAND])
@pytest.mark.parametrize("neighbors", [0, 2])
def test_the_best_window_is_found(band, neighbors):
    queries, series = walks(1, 3, 8, 8), walks(2, 9, 5, 150)
    shapes = side_by_side(*as_lists(queries), True), windows_of(*as_lists(series), 8, True)
    pairs, expected = near_pairs(*shapes, Search(band, neighbors=neighbors), Job(2, 2**40)), []
    for i, query in enumerate(map(scaled, queries)):
        best = [
            (i, j, *min((warped(query, scaled(own[at : at + 8]), band), at) for at in range(len(own) - 7)))
            for j, own in enumerate(series)
            if len(own) >= 8
        ]
        expected += by_distance(best)[: neighbors or None]
    assert_same(
        by_distance(zip(pairs.queries, pairs.matches, pairs.distances, pairs.places, strict=True)),
        by_distance(expected),
    )


@pytest.mark.parametrize(
    ("settings", "lengths", "measure"),
    [
        ("", (20, 20), lambda a, b: np.linalg.norm(scaled(a) - scaled(b))),
        ("WITH scaling none", (20, 20), lambda a, b: np.linalg.norm(a - b)),
        ("WITH distance dtw", (5, 20), lambda a, b: warped(scaled(a), scaled(b))),
        ("WITH distance dtw, band 10%", (20, 20), lambda a, b: warped(scaled(a), scaled(b), 2)),
        ("WITH distance dtw, band 1, scaling none", (5, 20), lambda a, b: warped(a, b, 1)),
    ],
)
def test_statements_give_the_plain_answers(runner, settings, lengths, measure):
    load(runner, series := walks(3, 8, *lengths))
    both = by_distance((i, j, measure(series[i], series[j])) for i, j in itertools.permutations(range(8), 2))
    every, find = [row for row in both if row[0] < row[1]], f"{SIMILAR} {settings}"
    assert_same(runner.rows(find), every)
    assert_same(runner.rows(f"{find} TOP 4"), every[:4])
    assert_same(runner.rows(f"{find} TOP 2 BY distance DESC"), every[:-3:-1])
    assert_same(runner.rows(f"{find} SUCH THAT series > 3 TOP 2"), [row for row in every if row[0] > 3][:2])
    assert_same(runner.rows(f"{find} WITH max_distance {every[5][2] + 1e-6}"), every[:6])
    assert_same(runner.rows(f"{find} WITH series 5"), [row for row in both if row[0] == 5])
    assert_same(
        sorted(runner.rows(f"{find} WITH neighbors 1")), [next(row for row in both if row[0] == i) for i in range(8)]
    )
    lists = "FIND SIMILAR SERIES RELATED TO list(v ORDER BY t) PER k FROM s GROUP BY k"
    assert_same(runner.rows(f"{lists} {settings}"), every)


def test_a_stretch_is_found_with_its_dates_at_any_offset(runner):
    series = walks(4, 3, 60, 60)
    series[2][17:27] = series[0][-10:] * 3
    load(runner, [series[0], series[1], series[2] + 1e9])
    find = "FIND SIMILAR SERIES RELATED TO v PER 'k' || k OVER DATE '2026-01-01' + t FROM s WITH series 'k0', subsequence true"
    for distance in ("euclidean", "dtw"):
        best, other = runner.rows(f"{find}, length 10, distance {distance}")
        assert best == ("k0", "k2", pytest.approx(0, abs=1e-5), date(2026, 1, 18), date(2026, 1, 27))
        assert other[1] == "k1"


def test_lists_are_numbered_and_groups_are_apart(runner):
    rows = "(VALUES ('a', [1, 2, 3]), ('a', [2, NULL, 6]), ('b', [3, 2, 1]), ('b', [5, 5, 5]), ('b', [])) v(g, l)"
    found = runner.rows(f"FIND SIMILAR SERIES RELATED TO l FOR EACH g FROM {rows}")
    assert found == [("a", 1, 2, 0), ("b", 3, 4, pytest.approx(3**0.5))]
    assert len(runner.notices) == 3


def test_several_keys_make_a_struct(runner):
    load(runner, walks(5, 4, 6, 6))
    rows = runner.rows("FIND SIMILAR SERIES RELATED TO v PER k // 2 AS a, k % 2 AS b OVER t FROM s WITH series '1, 0'")
    assert [row[0] for row in rows] == [{"a": 1, "b": 0}] * 3


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (SIMILAR, "needs series of one length"),
        (f"{SIMILAR} WITH band 3", "band is for distance dtw"),
        (f"{SIMILAR} WITH length 3", "length is for subsequence"),
        (f"{SIMILAR} WITH distance dtw, series 1.2", "There is no series 1.2. Did you mean 1"),
        (f"{SIMILAR} WITH distance dtw, max_results 5", "more pairs than max_results"),
        (f"{SIMILAR} WITH distance dtw, max_results 5, max_distance 99", "more pairs than max_results"),
        ("FIND SIMILAR SERIES RELATED TO v OVER t FROM s", "needs PER"),
        ("FIND SIMILAR SERIES RELATED TO [v] PER k FROM s", "two have the key 0"),
        ("FIND SIMILAR SERIES RELATED TO [i, 1] FROM range(5000) r(i)", "more pairs than max_results"),
        ("FIND SIMILAR SERIES RELATED TO range(10000) FROM range(300) WITH distance dtw", "narrow the band"),
        ("FIND CLUSTERS FROM s WITH distance dtw", "dtw compares series"),
        ("FIND CLUSTERS RELATED TO v PER k FROM s", "needs OVER"),
        (f"FIND CLUSTERS {OF} FROM s USING dbscan WITH distance dtw", "dtw is for USING pam"),
        (
            f"FIND CLASSIFICATION {OF} ACCORDING TO t % 2 AS odd FROM s WITH distance dtw",
            "odd has several values for k = 0",
        ),
        (f"FIND CLASSIFICATION {OF} ACCORDING TO k % 2 FROM s USING knn", "To learn from series"),
    ],
)
def test_errors_name_the_way_out(runner, statement, message):
    load(runner, walks(6, 6, 5, 20))
    with pytest.raises(runner.error, match=message):
        runner.rows(statement)


# A peak, a dip or a step, each at another time, level and size. Only warping sees that they are three kinds.
SHAPES = """
    CREATE TABLE s AS
    SELECT k, k % 3 AS kind, t,
           100 * k + (1 + k) * [exp(-pow(t - c, 2) / 4), 0 - exp(-pow(t - c, 2) / 4), tanh(t - c)][k % 3 + 1] AS v
    FROM (SELECT k, 8 + k * 7 % 24 AS c FROM range(24) r(k)), range(40) r(t)
"""


@pytest.mark.parametrize("how", ["", "USING clara WITH k 3", "USING agnes WITH k 3", "USING diana WITH k 3"])
def test_warping_clusters_shapes_wherever_they_lie(runner, how):
    runner.setup(SHAPES)
    found = runner.relation(f"FIND CLUSTERS {OF} FROM s WHERE t < 40 - k % 2 {how} WITH distance dtw")
    assert found.columns == ["k", "cluster"]
    rows = found.fetchall()
    assert [k for k, _ in rows] == list(range(24))
    assert len({(k % 3, cluster) for k, cluster in rows}) == len({cluster for _, cluster in rows}) == 3
    assert "Resampled to the common length of 40 periods: 12 series." in runner.notices


def test_clusters_of_series_are_evaluated(runner):
    runner.setup(SHAPES)
    find = f"EVALUATE FIND CLUSTERS {OF} ACCORDING TO kind FROM s WITH k 3, distance"
    assert (
        dict(runner.rows(f"{find} dtw"))["adjusted_rand"] == 1 > dict(runner.rows(f"{find} euclidean"))["adjusted_rand"]
    )


@pytest.mark.parametrize("distance", ["euclidean", "dtw"])
def test_a_stored_clustering_takes_long_rows(runner, distance):
    runner.setup(SHAPES)
    find = f"FIND CLUSTERS {OF} FROM s WITH k 3, distance {distance}"
    runner.setup(f"CREATE MODEL m AS {find}; CREATE TABLE new AS SELECT t + 5 AS t, v * 2 + 1 AS v, k FROM s")
    assert runner.rows("APPLY MODEL m TO new") == runner.rows(find) == runner.db.sql("FROM apply_m('new')").fetchall()
    tested = runner.rows("EVALUATE MODEL m ON s ACCORDING TO kind")
    assert dict(tested) == pytest.approx(dict(runner.rows(f"EVALUATE {find} ACCORDING TO kind")))
    with pytest.raises(runner.error, match="needs the column t"):
        runner.rows("APPLY MODEL m TO (SELECT k, v FROM s)")


def test_leaving_one_series_out_agrees_with_its_nearest(runner):
    load(runner, series := walks(7, 20, 12, 12))
    nearest = [
        min((warped(scaled(own), scaled(series[j]), 2), j) for j in range(20) if j != i)[1]
        for i, own in enumerate(series)
    ]
    settings = "WITH distance dtw, band 2, neighbors 1, leave_one_out true"
    for cases in (f"{OF} FROM s", "RELATED TO list(v ORDER BY t) AS l FROM s GROUP BY k"):
        metrics = {
            row[0]: row[1] for row in runner.rows(f"EVALUATE FIND CLASSIFICATION ACCORDING TO k % 3 {cases} {settings}")
        }
        assert metrics["accuracy"] == pytest.approx(np.mean([i % 3 == j % 3 for i, j in enumerate(nearest)]))


def test_a_stored_classifier_has_a_part_for_each_group(runner):
    runner.setup(f"{SHAPES}; CREATE TABLE g AS SELECT *, k % 2 AS half FROM s")
    runner.setup(
        f"CREATE MODEL m AS FIND CLASSIFICATION {OF} ACCORDING TO kind FOR EACH half FROM g WHERE k < 12 WITH distance dtw, neighbors 1"
    )
    found = runner.relation("APPLY MODEL m TO g WHERE k >= 12 AND t < 38")
    assert sorted(found.select("k, half, prediction").fetchall()) == [(k, k % 2, k % 3) for k in range(12, 24)]


@pytest.mark.parametrize(
    ("name", "errors"),
    [("gunpoint", (0.0867, 0.0933)), ("ecg200", (0.12, 0.23)), ("italy_power_demand", (0.0447, 0.0496))],
)
def test_the_published_errors_of_the_nearest_neighbour(runner, data, name, errors):
    runner.setup(f"CREATE TABLE ucr AS FROM '{data}/timeseries/ucr_{name}.csv.gz'")
    for distance, error in zip(("euclidean", "dtw"), errors, strict=True):
        runner.setup(f"""
            CREATE OR REPLACE MODEL m AS FIND CLASSIFICATION RELATED TO value PER series OVER t ACCORDING TO label
            FROM ucr WHERE split = 'train' USING knn WITH distance {distance}, neighbors 1
        """)
        metrics = {row[0]: row[1] for row in runner.rows("EVALUATE MODEL m ON ucr WHERE split = 'test'")}
        assert round(1 - metrics["accuracy"], 4) == error
