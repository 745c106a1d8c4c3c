import random
import re
from collections import Counter

import pyarrow as pa
import pytest

SHAPES = {
    "uniform": lambda rng: rng.random(),
    "skewed": lambda rng: rng.lognormvariate(0, 4),
    "negative": lambda rng: rng.gauss(-5, 4),
    "offset": lambda rng: 1e9 + rng.random(),
    "tiny": lambda rng: rng.random() * 1e-12,
    "huge": lambda rng: rng.uniform(-1, 1) * 1.7e308,
    "whole": lambda rng: rng.randint(0, 30),
    "mostly zero": lambda rng: rng.random() if rng.random() < 0.3 else 0.0,
    "zero inside": lambda rng: rng.gauss(0, 1) if rng.random() < 0.5 else 0.0,
}


def bins_of(db, values, bins):
    table = pa.table({"x": values})  # noqa: F841
    rows = db.sql(f'FIND ITEMSETS RELATED TO x FROM "table" WITH count 1, bins {bins}').fetchall()
    return {itemset[0].removeprefix("x="): count for itemset, _, count in rows}


def holds(label, value):
    if match := re.fullmatch(r"\[(.*), (.*)([)\]])", label):
        return float(match[1]) <= value and (value < float(match[2]) or (match[3] == "]" and value == float(match[2])))
    return value == float(label)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("size", "bins"), [(60, 4), (500, 3), (5000, 10)])
def test_labels_are_true_and_depths_are_equal(db, shape, size, bins):
    rng = random.Random(size)
    values = [SHAPES[shape](rng) for _ in range(size)]
    found = bins_of(db, values, bins)
    assert found == {label: sum(holds(label, value) for value in values) for label in found}
    assert sum(found.values()) == size
    commonest, times = Counter(values).most_common(1)[0]
    if times > size / bins:
        assert found[f"{commonest:g}"] == times
        assert bins - 1 <= len(found) <= bins + 1
    else:
        assert len(found) == bins
        assert max(abs(count - size / bins) for count in found.values()) <= times + size / bins * 0.004 + 1


def test_edges_of_dense_data_are_short(db):
    rng = random.Random(0)
    labels = bins_of(db, [rng.uniform(0, 100) for _ in range(100_000)], 4)
    assert max(len(number) for label in labels for number in re.findall(r"[\d.]+", label)) <= 5


def test_ties_are_never_split(db):
    assert bins_of(db, [3] * 90 + list(range(7, 17)), 3) == {"3": 90, "[7, 12)": 5, "[12, 16]": 5}
