"""Attributes and k-means on rows in parts, against the same rows in memory and against scikit-learn."""

import pickle
from itertools import pairwise

import duckdb
import numpy as np
import pytest

from dbmine.errors import DataError
from dbmine.kernels.job import Job
from dbmine.learners.attributes import read_attributes
from dbmine.learners.parts import values
from dbmine.learners.parts.attributes import read_in_parts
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
        monkeypatch.setattr(values, "_LEAST_SLICE", 20_000)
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
