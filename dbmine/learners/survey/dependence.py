"""How two attributes go together, and how much each tells of a class."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.survey.blocks import blocks

_LINEAR = ("auto", "pearson", "spearman", "covariance")
_MIXED = ("auto", "correlation_ratio")
_ROUNDING = 1e-14  # a spread under this share of the sum of squares is none
_DOUBTFUL = 1e-6  # and one under this has lost digits, so the pair's own rows are centred anew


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
    linear = _Products(cases, numbers, method) if method in _LINEAR and numbers else None
    spreads = {at: _Spread.of(columns[at]) for at in numbers if method in _MIXED and any(cases.levels)}
    classes = {at: _Classes.of(columns[at]) for at, levels in enumerate(cases.levels) if levels and spreads}

    def of_pair(pair: tuple[int, int]) -> Dependence | None:
        one, other = sorted(pair, key=lambda at: not cases.levels[at])
        if cases.levels[other]:
            return cramers_v(contingency(columns[one], columns[other])) if method in ("auto", "chi_square") else None
        if cases.levels[one]:
            return _correlation_ratio(classes[one], spreads[other], columns[other]) if method in _MIXED else None
        if method not in (*_LINEAR, "kendall"):
            return None
        known = ~(np.isnan(columns[one]) | np.isnan(columns[other]))
        own, its = columns[one][known], columns[other][known]
        if method == "kendall":
            return _kendall(own, its)
        return _Products(Cases([own, its], (), own, 0), [0, 1], method).of(0, 1)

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
        self.measure = "pearson" if method == "auto" else method
        self.places = {at: place for place, at in enumerate(numbers)}
        columns = [_ranks(cases.columns[at]) if method == "spearman" else cases.columns[at] for at in numbers]
        with np.errstate(all="ignore"):
            centres, units, gaps = np.array(list(map(_standard, columns))).T
            counts, sums, squares, products = _sums_by_pair(blocks(columns, centres, units), len(columns), gaps.any())
            products, spreads = products - sums * sums.T / counts, squares - sums**2 / counts
            varies, is_sound = spreads > _ROUNDING * squares, spreads >= _DOUBTFUL * squares
            is_whole = np.outer(gaps == 0, gaps == 0)
            self.holds = (is_whole if method == "spearman" else is_whole | is_sound & is_sound.T).tolist()
            r = np.where(varies & varies.T, products / np.sqrt(spreads * spreads.T), np.nan).clip(-1, 1)
            t = r * np.sqrt((counts - 2) / (1 - r * r))
            value = products / (counts - 1) * units * units[:, None] if method == "covariance" else r
        self.found: list[Any] = np.stack([value, t, 2 * special.stdtr(counts - 2, -np.abs(t)), counts], axis=2).tolist()

    def has(self, one: int, other: int) -> bool:
        """Ranks hold only among the rows that they were given in, and a centre may be far from the pair's rows."""
        return one in self.places and other in self.places and self.holds[self.places[one]][self.places[other]]

    def of(self, one: int, other: int) -> Dependence:
        return Dependence(self.measure, *self.found[self.places[one]][self.places[other]])


def _standard(column: Array) -> tuple[float, float, bool]:
    """A centre that no far value moves, a unit that brings all within 1, and whether any is missing."""
    has_gaps = math.isnan(least := column.min(initial=np.inf))
    known = column[~np.isnan(column)] if has_gaps else column
    if not len(known):
        return 0, 1, has_gaps
    centre = np.sort(known[:999])[min(len(known), 999) // 2]
    return centre, max(known.max() - centre, centre - (known.min() if has_gaps else least), 1e-300), has_gaps


def _sums_by_pair(standardized: Iterable[Array], width: int, has_gaps: bool) -> Array:
    """Over the rows that have both: their count, the first's sum and that of its squares, and the sum of products."""
    counts, sums, squares, products = totals = np.zeros((4, width, width))
    for values in standardized:
        if has_gaps:
            flags = (values == values) * 1.0
            np.copyto(values, 0, where=np.isnan(values))
            counts += flags @ flags.T
            sums += values @ flags.T
            squares += (values * values) @ flags.T
        else:
            counts += values.shape[1]
            sums += values.sum(axis=1)[:, None]
        products += values @ values.T
    if not has_gaps:
        squares += products.diagonal()[:, None]
    return totals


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
    """Of two columns of codes, less the rows where either is -1."""
    height, width = (int(each.max(initial=0)) + 2 for each in (one, other))
    keys = one * np.int64(width)
    keys += other
    keys += width + 1
    if height * width <= 4 * len(keys):
        cells = np.bincount(keys)
        places = np.flatnonzero(cells)
        cells = cells[places]
    else:
        places, cells = np.unique(keys, return_counts=True)
    is_known = (places >= width) & (places % width > 0)
    cells, (row, column) = cells[is_known], np.divmod(places[is_known], width)
    rows, columns = np.bincount(row, cells), np.bincount(column, cells)
    return Contingency(cells, rows[row] * (columns[column] / max(cells.sum(), 1)), rows[rows > 0], columns[columns > 0])


def cramers_v(table: Contingency) -> Dependence:
    total, shape = int(table.cells.sum()), (len(table.rows), len(table.columns))
    if min(shape) < 2:
        return Dependence("cramers_v", math.nan, math.nan, math.nan, total)
    of_empty = max(total - table.expected.sum(), 0) if len(table.cells) < math.prod(shape) else 0
    chi_square = ((table.cells - table.expected) ** 2 / table.expected).sum() + of_empty
    p_value = special.chdtrc((shape[0] - 1) * (shape[1] - 1), chi_square)
    return Dependence("cramers_v", min(math.sqrt(chi_square / total / (min(shape) - 1)), 1), chi_square, p_value, total)


class _Classes(NamedTuple):
    """A category, ready for each number that it is paired with."""

    places: Array  # of each row's class, with 0 for missing
    sizes: Array

    @classmethod
    def of(cls, codes: Array) -> "_Classes":
        places = np.add(codes, 1, dtype=np.intp)
        return cls(places, np.bincount(places, minlength=1))


class _Spread(NamedTuple):
    """A number, ready for each category."""

    values: Array  # standardized, with 0 for missing
    gaps: Array  # the rows where it is

    @classmethod
    def of(cls, column: Array) -> "_Spread":
        centre, unit, _ = _standard(column)
        values, gaps = column - centre, np.flatnonzero(np.isnan(column))
        values /= unit
        values[gaps] = 0
        return cls(values, gaps)


def _correlation_ratio(classes: _Classes, number: _Spread, column: Array) -> Dependence:
    sizes = (classes.sizes - np.bincount(classes.places[number.gaps], minlength=len(classes.sizes)))[1:]
    sums, count, groups = np.bincount(classes.places, number.values)[1:], int(sizes.sum()), np.count_nonzero(sizes)
    known = number.values * (classes.places > 0) if classes.sizes[0] else number.values
    squares, mean = np.einsum("i,i", known, known), sums.sum() / max(count, 1)
    spread = squares - count * mean**2
    if classes.sizes[0] and spread < _DOUBTFUL * squares:
        own = classes.places > 0
        return _correlation_ratio(_Classes.of(classes.places[own] - 1), _Spread.of(column[own]), column[own])
    if groups < 2 or spread <= _ROUNDING * squares:
        return Dependence("correlation_ratio", math.nan, math.nan, math.nan, count)
    share = min(((sums - sizes * mean) ** 2 / np.maximum(sizes, 1)).sum() / spread, np.float64(1))
    with np.errstate(all="ignore"):
        f = share / (1 - share) * (count - groups) / (groups - 1)
    return Dependence("correlation_ratio", math.sqrt(share), f, special.fdtrc(groups - 1, count - groups, f), count)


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
        counts = np.bincount(column * np.int64(classes) + target, minlength=(int(column.max()) + 1) * classes).reshape(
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
