"""How two attributes go together, and how much each tells of a class."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, is_missing

OF_NUMBERS = ("pearson", "spearman", "kendall", "covariance")


class Dependence(NamedTuple):
    measure: str
    value: float
    statistic: float  # t, chi-square or F
    p_value: float
    count_: int


def dependences(
    cases: Cases, pairs: Sequence[tuple[int, int]], method: str, job: Job
) -> Iterator[tuple[int, int, Dependence]]:
    """Of each pair that the method suits, over the rows that have both values."""
    columns, numbers = cases.columns, [at for at, levels in enumerate(cases.levels) if not levels]
    linear = (
        _Products(cases, numbers, method)
        if method in ("auto", "pearson", "spearman", "covariance") and numbers
        else None
    )

    def of_pair(pair: tuple[int, int]) -> Dependence | None:
        one, other = sorted(pair, key=lambda at: not cases.levels[at])
        categories = bool(cases.levels[one]) + bool(cases.levels[other])
        if method not in ("auto", *(OF_NUMBERS, ("correlation_ratio",), ("chi_square",))[categories]):
            return None
        known = ~(is_missing(columns[one]) | is_missing(columns[other]))
        own, its = columns[one][known], columns[other][known]
        if categories:
            return cramers_v(contingency(own, its)) if categories == 2 else _correlation_ratio(own, its)
        return (
            _kendall(own, its)
            if method == "kendall"
            else _Products(Cases([own, its], (), own, 0), [0, 1], method).of(0, 1)
        )

    is_quick = [bool(linear and linear.has(*pair)) for pair in pairs]
    others = iter(
        job.map(of_pair, (pair for pair, flag in zip(pairs, is_quick, strict=True) if not flag), 1, len(cases) < 20_000)
    )
    for pair, flag in zip(pairs, is_quick, strict=True):
        if found := (linear.of(*pair) if linear and flag else next(others)):
            yield *pair, found


class _Products:
    """Pearson's correlations, or covariances, of all pairs of numbers at once. Spearman's are those of ranks."""

    def __init__(self, cases: Cases, numbers: Sequence[int], method: str) -> None:
        self.measure, self.places = (
            "pearson" if method == "auto" else method,
            {at: place for place, at in enumerate(numbers)},
        )
        values = np.array([_ranks(cases.columns[at]) if method == "spearman" else cases.columns[at] for at in numbers])
        known = ~np.isnan(values)
        self.is_whole = known.all(axis=1).tolist()
        with np.errstate(all="ignore"):
            units = np.array(list(map(_normalize, values, known)))
            counts, sums, squares, products = _sums_by_pair(values, known)
            products, spreads = products - sums * sums.T / counts, squares - sums**2 / counts
            r = np.where(
                (spreads > 1e-14 * squares) & (spreads > 1e-14 * squares).T,
                products / np.sqrt(spreads * spreads.T),
                np.nan,
            ).clip(-1, 1)
            t = r * np.sqrt((counts - 2) / (1 - r * r))
            value = products / (counts - 1) * units * units[:, None] if method == "covariance" else r
        self.found: list[Any] = np.stack([value, t, 2 * special.stdtr(counts - 2, -np.abs(t)), counts], axis=2).tolist()

    def has(self, one: int, other: int) -> bool:
        """Ranks hold only among the rows that they were given in."""
        if one not in self.places or other not in self.places:
            return False
        return self.measure != "spearman" or bool(self.is_whole[self.places[one]] and self.is_whole[self.places[other]])

    def of(self, one: int, other: int) -> Dependence:
        return Dependence(self.measure, *self.found[self.places[one]][self.places[other]])


def _normalize(column: Array, is_known: Array) -> float:
    """In place, to around 0 and within 1, with 0 for what is missing. Gives the unit."""
    is_whole = is_known.all()
    column -= np.median((column if is_whole else column[is_known])[:999]) if is_known.any() else 0
    if not is_whole:
        column[~is_known] = 0
    column /= (unit := float(np.abs(column).max(initial=1e-300)))
    return unit


def _sums_by_pair(values: Array, known: Array) -> tuple[Array, ...]:
    """Over the rows that have both: their count, the first's sum and that of its squares, and the sum of products."""
    products = values @ values.T
    if known.all():
        own = np.float64(values.shape[1]), values.sum(axis=1)[:, None], products.diagonal()[:, None]
        return tuple(np.broadcast_arrays(*own, products))
    flags = known * 1.0
    return flags @ flags.T, values @ flags.T, (values * values) @ flags.T, products


def _ranks(column: Array) -> Array:
    _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.where(np.isnan(column), np.nan, (counts.cumsum() - counts / 2)[places])


def _kendall(one: Array, other: Array) -> Dependence:
    from scipy.stats import kendalltau

    tau, p_value = kendalltau(one, other) if len(one) > 1 else (math.nan, math.nan)
    return Dependence("kendall", tau, math.nan, p_value, len(one))


class Contingency(NamedTuple):
    """The cells that are not empty, as two attributes may each have thousands of categories."""

    cells: Array  # their counts
    expected: Array  # for each of them, under independence
    rows: Array  # the totals that are not 0
    columns: Array


def contingency(one: Array, other: Array) -> Contingency:
    """Of two columns of codes from 0."""
    rows, columns = np.bincount(one), np.bincount(other, minlength=1)
    keys = one.astype(np.int64) * len(columns) + other
    if len(rows) * len(columns) <= 4 * len(keys):
        cells = np.bincount(keys)
        places = np.flatnonzero(cells)
        cells = cells[places]
    else:
        places, cells = np.unique(keys, return_counts=True)
    expected = rows[places // len(columns)] * (columns[places % len(columns)] / len(keys))
    return Contingency(cells, expected, rows[rows > 0], columns[columns > 0])


def cramers_v(table: Contingency) -> Dependence:
    total, shape = int(table.cells.sum()), (len(table.rows), len(table.columns))
    if min(shape) < 2:
        return Dependence("cramers_v", math.nan, math.nan, math.nan, total)
    of_empty = max(total - table.expected.sum(), 0) if len(table.cells) < math.prod(shape) else 0
    chi_square = ((table.cells - table.expected) ** 2 / table.expected).sum() + of_empty
    p_value = special.chdtrc((shape[0] - 1) * (shape[1] - 1), chi_square)
    return Dependence("cramers_v", min(math.sqrt(chi_square / total / (min(shape) - 1)), 1), chi_square, p_value, total)


def _correlation_ratio(codes: Array, values: Array) -> Dependence:
    sizes = np.bincount(codes)
    groups = int(np.count_nonzero(sizes))
    if groups < 2 or values.min() == values.max():
        return Dependence("correlation_ratio", math.nan, math.nan, math.nan, len(codes))
    values = (values - values.mean()) / np.ptp(values)
    share = min((np.bincount(codes, values) ** 2 / np.maximum(sizes, 1)).sum() / (values * values).sum(), np.float64(1))
    with np.errstate(all="ignore"):
        f = share / (1 - share) * (len(codes) - groups) / (groups - 1)
    return Dependence(
        "correlation_ratio", math.sqrt(share), f, special.fdtrc(groups - 1, len(codes) - groups, f), len(codes)
    )


def information(table: Contingency) -> tuple[float, float]:
    """What a table's rows tell of its columns, in bits; and that as a share of the rows' own entropy."""
    rows, columns, both = (
        special.entr(each / each.sum()).sum() / math.log(2) for each in (table.rows, table.columns, table.cells)
    )
    gain = max(rows + columns - both, 0.0)
    return gain, gain / rows if rows else 0.0


def selected(codes: Sequence[Array], target: Array, is_forward: bool, job: Job) -> tuple[list[int], int]:
    """All attributes, the most needed first, and how many of them are kept.

    One is added, or removed, for as long as that lowers naive Bayes's log loss on each row when that row is left out.
    An attribute must earn the log of the number of attributes, and one more, in nats.
    """
    classes, rows = target.max() + 1, np.arange(len(target))
    job.need(8 * len(target) * int(classes) * (len(codes) + 4), "Use fewer rows, attributes or classes")
    own = (target[:, None] == np.arange(classes)) * 1.0
    sizes = own.sum(axis=0) - own
    logs = []
    for column in codes:
        counts = np.bincount(column * np.int64(classes) + target, minlength=(column.max() + 1) * classes).reshape(
            -1, classes
        )
        logs.append(np.log((counts[column] - own + 1) / (sizes + np.count_nonzero(counts.any(axis=1)))))

    def loss(margins: Array) -> float:
        job.check()
        return float(
            (
                np.log(np.exp(margins - margins.max(axis=1)[:, None]).sum(axis=1))
                + margins.max(axis=1)
                - margins[rows, target]
            ).sum()
        )

    sign, price = 1 if is_forward else -1, math.log(len(codes)) + 1
    margins, left, moved = np.log(sizes + 1) + (0 if is_forward else sum(logs)), list(range(len(codes))), []
    while left:
        losses = {at: round(loss(margins + sign * logs[at]), 6) for at in left}
        left.sort(key=lambda at: (losses[at], sign * at))
        if losses[left[0]] + sign * price >= loss(margins):
            break
        margins = margins + sign * logs[left[0]]
        moved.append(left.pop(0))
    return (moved + left, len(moved)) if is_forward else ((moved + left)[::-1], len(left))
