"""Attributes and k-means on rows in parts, against the same rows in memory and against scikit-learn."""

import pickle
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import duckdb
import numpy as np
import pytest
from conftest import Runner, in_parts
from sklearn.cluster import KMeans

from dbmine.errors import DataError
from dbmine.kernels.job import Job
from dbmine.kernels.parts import TableParts
from dbmine.learners.attributes import read_attributes
from dbmine.learners.parts import clusters, values
from dbmine.learners.parts.attributes import read_in_parts
from dbmine.learners.parts.sampling import on_sample
from dbmine.learners.space import drawn
from dbmine.runners import spilling

ROWS = 6000
COLUMNS = {
    "plain": ("number", "sin(i)"),
    "holes": ("number", "CASE WHEN i > 2500 THEN cos(i) END"),
    "infinite": ("number", "CASE WHEN i = 5000 THEN 'inf'::DOUBLE ELSE i % 7 END"),
    "running": ("number", "i::DOUBLE"),
    "shuffled": ("number", f"(i * 7 % {ROWS})::DOUBLE"),
    "twice_id": ("number", "(i % 5999 * 3)::DOUBLE"),
    "gapped_id": ("number", f"(i * 7 % {ROWS} * 3)::DOUBLE"),
    "flag": ("flag", "CASE WHEN i < 5900 THEN i % 3 = 0 END"),
    "local": ("text", "CASE WHEN i < 9 THEN ' a' WHEN i > 5990 THEN '' WHEN i > 99 THEN chr(97 + i::INT // 900) END"),
    "many": ("text", "'v' || hash(i) % 2500"),
    "late": ("text", "CASE WHEN i % 1500 = 7 THEN 'zz' ELSE 'v' || i END"),
    "key": ("uuid", "md5(i::VARCHAR)"),
    "one_repeat": ("text", "md5((i % 5999)::VARCHAR)"),
    "digits": ("text", "CASE WHEN i < 2000 THEN '' ELSE (i % 2999 / 4)::VARCHAR END"),
    "digit_key": ("text", "(i + 1)::VARCHAR"),
    "postcode": ("text", "CASE WHEN i = 4000 THEN '0123' ELSE (i % 3000)::VARCHAR END"),
    "stray": ("text", "CASE WHEN i % 20 = 0 THEN 'w' || i ELSE (i % 4000)::VARCHAR END"),
    "mixed": ("text", "CASE WHEN i % 5 = 0 THEN 'w' || i ELSE (i % 4000)::VARCHAR END"),
    "spoilt": ("text", "CASE WHEN i = 4000 THEN 'N/A' ELSE i::VARCHAR END"),
    "blank": ("text", "CASE WHEN i > 3000 THEN ' ' END"),
    "nothing": ("text", "NULL::VARCHAR"),
    "vector": ("vector", "CASE WHEN i > 2500 THEN [sin(i), nullif(i % 5, 0)] END"),
    "ragged": ("vector", "CASE WHEN i < 3000 THEN [1.0] ELSE [1.0, 2.0] END::DOUBLE[]"),
}


def parts_of(rows, ends=(0, 1500, 1500, 3000, 4700)):
    file = spilling._File(".")
    return spilling._Stored(file, [file.put(rows[begin:end]) for begin, end in pairwise([0, *ends, len(rows)])])


def outcome(read, rows, *options):
    job = Job(2, 2**30)
    try:
        return read(rows, job, *options), job.notices
    except DataError as error:
        return None, str(error)


@pytest.mark.parametrize("is_abridged", [False, True])
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("name", COLUMNS)
def test_attributes_are_those_of_all_rows(name, is_named, is_abridged, monkeypatch):
    if is_abridged:
        monkeypatch.setattr(values, "_MOST_VALUES", 1100)
        monkeypatch.setattr(values, "_COPIES", 2**30)
        monkeypatch.setattr(values, "_LEAST_PART", 20_000)
    kind, value = COLUMNS[name]
    rows = duckdb.sql(f"SELECT {value} AS c0, tan(i) AS c1 FROM range({ROWS}) t(i)").to_arrow_table()
    options = [("c0", name, name, kind, name), ("c1", "x", "x", "number", "x")], [] if is_named else ["c0"], is_named
    expected, notices = outcome(read_attributes, rows, *options)
    found, own_notices = outcome(read_in_parts, parts_of(rows), *options)
    assert own_notices == notices
    if expected:
        assert found[0] == [attribute for attribute, _ in expected]
        coded = parts_of(rows).map(pickle.loads(pickle.dumps(found[1])), Job(1, 2**30))
        for pieces, (_, column) in zip(zip(*coded, strict=True), expected, strict=True):
            np.testing.assert_array_equal(np.concatenate(pieces), column, strict=True)


@pytest.mark.parametrize("kinds", [(1, 1, 1), (3, 2, 2), (3, 2, 300), (3, 2, 10**9), (10**9, 5, 5)])
@pytest.mark.parametrize("count", [40, 150, 60_000])
def test_a_sample_is_that_of_all_rows(count, kinds):
    rows = np.sort(np.random.default_rng(count).integers(0, kinds, (count, 3)), axis=0).astype(float)
    parts = parts_of(rows, (0, 7, 7, count // 2)).viewed(lambda own, _: own.T)
    found = on_sample(parts, count, 100, 100, 5, lambda sample, _: np.array(sample), Job(1, 2**30))
    np.testing.assert_array_equal(found.T, rows[drawn(list(rows.T), 100, 100, 5)])


@pytest.fixture(scope="module")
def runner():
    """`t` is sorted by its true groups, so each part has its own categories and its own NULLs."""
    runner = Runner("stepwise")
    runner.setup("""
        CREATE MACRO noise(i, salt) AS hash(hash(i) // salt) % 100000 / 50000 - 1;
        CREATE TABLE t AS
        SELECT i AS id, g * 3 + 2 * noise(i, 1) AS x, g % 2 * 4 + 2 * noise(i, 2) AS y, exp(6 * noise(i, 3)) AS skewed,
            CASE WHEN g > 0 THEN noise(i, 4) END AS holes, CASE WHEN i % 9 > 0 THEN 'c' || g + i % 2 END AS colour,
            noise(i, 5) > 0 AS flag, DATE '2020-01-01' + (g * 40 + i % 50)::INT AS day, [noise(i, 6), g] AS vector
        FROM (SELECT i, floor(sqrt(i / 1500)) AS g FROM range(24000) r(i))
    """)
    return runner


def with_empty_part(taken, reader, *options):
    rows = taken(reader, *options)
    rows = rows if isinstance(rows, TableParts) else spilling._Spilled(spilling._File("."), rows.schema, 1)
    rows._loaders.insert(0, rows.schema.empty_table)
    rows.count += 1
    return rows


def both_ways(runner, statement):
    expected, notices = runner.rows(statement), runner.notices
    with in_parts(4) as cut, patch.object(spilling, "taken", partial(with_empty_part, spilling.taken)):
        found = runner.rows(statement)
    assert cut
    assert runner.notices == notices
    return found, expected


@pytest.mark.parametrize(
    "statement",
    [
        "FROM t WITH k 5",
        "RELATED TO x, y FROM t",
        "RELATED TO x, y, colour FROM t WITH k 3, scaling none, seed 2, starts 2",
        "RELATED TO x, skewed, holes FROM t WITH k 4, scaling minmax",
        "RELATED TO x, y, colour FROM t WITH k 4, distance cosine",
        "RELATED TO x, y, skewed FROM t WITH k 4, distance mahalanobis",
        "RELATED TO x + y AS sum, day FROM t WHERE id % 50 = 0 WITH k 3, prefix 'own_'",
        "RELATED TO round(x) AS a, round(y) AS b, colour FROM t WITH k 4",
        "RELATED TO (id = 7)::INT AS a, (id = 23000)::INT AS b FROM t WITH k 5",
        "FROM t WHERE x > 99 WITH k 2",
        "RELATED TO id % 2 AS a, id // 12000 AS b FROM t WITH k 4",
    ],
)
def test_clusters_are_those_in_memory(runner, statement, monkeypatch):
    found, expected = both_ways(runner, f"FIND CLUSTERS {statement}")
    assert found == expected
    monkeypatch.setattr(clusters, "_COORDINATE_BYTES", 2**40)  # so that every round is a pass
    found, expected = both_ways(runner, f"FIND CLUSTERS {statement} DISPLAY AS summary")
    assert [[pytest.approx(value) for value in row] for row in found] == list(map(list, expected))


def test_a_model_is_that_in_memory(runner):
    def applied():
        runner.setup("CREATE OR REPLACE MODEL m AS FIND CLUSTERS FROM t WITH k 6")
        return runner.rows("APPLY MODEL m TO t")

    expected = applied()
    with in_parts(5) as cut:
        assert applied() == expected
    assert cut[0].count > 1


def test_clusters_are_those_of_scikit_learn(runner):
    with in_parts(4) as cut:
        rows = np.array(runner.rows("FIND CLUSTERS FROM (SELECT x, y FROM t) WITH k 4, scaling none"))
    peer = KMeans(4, n_init=4, tol=0, random_state=0).fit(rows[:, :2])
    centres = [rows[rows[:, 2] == cluster, :2].mean(axis=0) for cluster in range(4)]
    assert cut[0].count > 1
    np.testing.assert_allclose(centres, peer.cluster_centers_[np.argsort(-np.bincount(peer.labels_))], atol=0.01)


@pytest.mark.parametrize("ending", ["USING clara", "FOR EACH flag"])
def test_other_ways_are_not_taken_in_parts(runner, ending):
    with in_parts() as cut:
        runner.rows(f"FIND CLUSTERS RELATED TO x FROM t WHERE id < 99 {ending} WITH k 2")
    assert not cut
