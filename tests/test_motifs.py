"""MOTIFS against the distances of all pairs of windows."""

from datetime import date

import numpy as np
import pytest

FIND = "FIND MOTIFS RELATED TO v OVER t FROM s"


def load(runner, values):
    runner.setup(
        f"CREATE TABLE s AS SELECT unnest(range({len(values)})) AS t, unnest('{values.tolist()}'::DOUBLE[]) AS v"
    )


def all_distances(values, length):
    """Infinite between windows that overlap, and from a shape to a flat one if it has another; and which windows are flat."""
    windows = np.lib.stride_tricks.sliding_window_view(values, length)
    windows = windows - windows[:, :1]
    deviations = windows.std(axis=1, keepdims=True)
    shapes, places = (
        (windows - windows.mean(axis=1, keepdims=True)) / np.where(deviations, deviations, 1),
        np.arange(len(windows)),
    )
    apart = np.array([np.linalg.norm(shapes - own, axis=1) for own in shapes])
    apart, is_flat = np.where(abs(places - places[:, None]) < length, np.inf, apart), deviations[:, 0] == 0
    has_other = ~is_flat & np.isfinite(apart[:, ~is_flat]).any(axis=1)
    return np.where(has_other[:, None] & is_flat, np.inf, apart), is_flat


def series(kind, size):
    values = np.random.default_rng(size).normal(size=size).cumsum()
    if kind == "offset":
        values += 1e11
    if kind == "flat":
        values[20:45], values[-30:] = 3, -1
    if kind == "spikes":
        values[[size // 7, size // 2]], values[size // 3 :] = (1e12, -1e9), values[size // 3 :] + 1e7
    if kind == "fading":
        values *= np.geomspace(1e9, 1e-9, size)
    return values


@pytest.mark.parametrize("kind", ["plain", "offset", "flat", "spikes", "fading"])
@pytest.mark.parametrize(("size", "length"), [(70, 30), (300, 5), (2100, 12)])
def test_the_profile_is_exact(runner, kind, size, length):
    load(runner, values := series(kind, size))
    apart, _ = all_distances(values, length)
    starts, ends, others, _, distances = map(
        np.array, zip(*runner.rows(f"{FIND} WITH length {length} DISPLAY AS profile"), strict=True)
    )
    assert starts.tolist() == np.flatnonzero(np.isfinite(apart.min(axis=1))).tolist() == (ends - length + 1).tolist()
    assert distances == pytest.approx(apart[starts, others], abs=1e-9)
    assert distances**2 == pytest.approx(apart.min(axis=1)[starts] ** 2, abs=1e-8)


@pytest.mark.parametrize("kind", ["plain", "offset", "flat"])
def test_motifs_and_discords_are_the_best_that_do_not_overlap(runner, kind):
    load(runner, values := series(kind, 400))
    (apart, is_flat), expected = all_distances(values, 10), []
    left, profile = np.where(is_flat | is_flat[:, None], np.inf, apart), apart.min(axis=1).round(6)
    while np.isfinite(left.min()):
        pair = sorted(np.unravel_index(left.argmin(), left.shape))
        expected.append(("motif", len(expected) + 1, pair[0], pytest.approx(left.min())))
        for start in pair:
            left[max(start - 9, 0) : start + 10] = left[:, max(start - 9, 0) : start + 10] = np.inf
    for rank in range(1, 6):
        expected.append(("discord", rank, start := profile.argmax(), pytest.approx(apart[start].min())))
        profile[max(start - 9, 0) : start + 10] = 0
    assert [(*row[:3], row[-1]) for row in runner.rows(f"{FIND} WITH length 10, motifs 100, discords 5")] == expected


def test_a_planted_shape_is_found_in_months_and_a_gap_is_no_shape(runner):
    values = np.random.default_rng(0).normal(size=200)
    values[120:132] = values[12:24] * 5 + 40
    load(runner, values)
    rows = "FROM s WHERE t NOT BETWEEN 40 AND 100"
    [motif] = runner.rows(
        f"FIND MOTIFS RELATED TO v OVER (DATE '2000-01-01' + to_months(t))::DATE {rows} WITH length 12 TOP 1"
    )
    assert motif == (
        "motif",
        1,
        date(2001, 1, 1),
        date(2001, 12, 1),
        date(2010, 1, 1),
        date(2010, 12, 1),
        pytest.approx(0, abs=1e-9),
    )
    assert any("half or more of their periods are missing" in each for each in runner.notices)


def test_a_perfect_cycle_has_no_discord_and_a_short_list_is_left_out(runner):
    rows = "(VALUES (list_transform(range(40), lambda i: i % 4)), ([1, 2, 3])) v(l)"
    found = runner.rows(f"FIND MOTIFS RELATED TO l FROM {rows} WITH length 4, motifs 2")
    assert found == [(1, "motif", 1, 1, 4, 5, 8, 0), (1, "motif", 2, 9, 12, 13, 16, 0)]
    assert runner.notices == ["Left out, as two windows of 4 do not fit: 1 series."]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("FIND MOTIFS RELATED TO i OVER i FROM range(9) r(i)", "WITH length 7"),
        ("FIND MOTIFS RELATED TO i OVER i PER 1 AS kind FROM range(9) r(i) WITH length 3", "another name"),
        ("FIND MOTIFS RELATED TO i OVER i FROM range(1100000) r(i) WITH length 3", "pairs of windows"),
        ("FIND MOTIFS RELATED TO i * 1e200 OVER i FROM range(9) r(i) WITH length 3", "too large"),
    ],
)
def test_errors_name_the_way_out(runner, statement, message):
    with pytest.raises(runner.error, match=message):
        runner.rows(statement)
