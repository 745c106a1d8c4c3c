"""The profile of rows that lie in parts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.parts import Parts, TableParts
from dbmine.learners.results import found_rows
from dbmine.learners.survey.excerpts import Excerpt
from dbmine.learners.survey.likeness import are_few, exactly, first_twins, leak_sample, leaks
from dbmine.learners.survey.profile import marks_of, profile_table, statistics, tally_of, without_views
from dbmine.learners.survey.stretches import Stretch, Stretches
from dbmine.learners.survey.tallies import Tally, end_to_end, tallied
from dbmine.learners.survey.traps import LOOKED_AT, of_counts, of_values
from dbmine.learners.unlabelled import Outputs
from dbmine.models.attributes import Attribute
from dbmine.models.shapes import Shape
from dbmine.prepare.transforms import digits_column

Exact = Sequence[tuple[str, bool]]  # each column's name in the rows, and whether any part has long values in it


def profile(rows: TableParts, job: Job, columns: Sequence[Sequence[str]], shape: Shape, target: str | None) -> Outputs:
    parts = rows.viewed(without_views)
    stretches = Stretches(parts, partial(_tallies, columns), job)
    abridged = {at: each for at, each in stretches.excerpts.items() if not (each.has_all or each.is_text)}
    stretches.look_up({at: marks_of(each) for at, each in abridged.items()})
    excerpts = list(stretches.excerpts.values())
    of_texts = _text_warnings(stretches.parts, {at: each.size for at, each in enumerate(excerpts) if each.is_text}, job)
    found = [
        {**statistics(each), "warnings": [*of_counts(each), *(of_texts[at] if at in of_texts else of_values(each))]}
        for at, each in enumerate(excerpts)
    ]
    own = [column[0] for column in columns]
    firsts = _first_twins(parts, own, excerpts, job)
    leaking = _leaks(parts, own, excerpts[-1], job) if target and len(own) > 1 else []
    return {"found": found_rows({0: profile_table(columns, found, firsts, leaking, shape, target)}, shape, ())}


def _tallies(columns: Sequence[Sequence[str]], rows: pa.Table, job: Job) -> list[Tally]:
    return job.map(lambda column: tally_of(rows, column, job), columns)


def _text_warnings(parts: Parts[Stretch], sizes: Mapping[int, int], job: Job) -> dict[int, list[str]]:
    """The texts that are looked at meet in one part, with at most as many others."""
    if not sizes:
        return {}
    many = [at for at, size in sizes.items() if size > 2 * LOOKED_AT]
    rungs = list(parts.map(partial(_rungs, many), job)) if many else []
    limits = {at: _limit([each[at] for each in rungs]) if at in many else 0j for at in sizes}
    [found] = parts.joined(partial(_foremost, limits), job).map(_warnings, job)
    return found


def _standing(tally: Tally) -> Array:
    """The lowest for the commonest text, and then for the first to come. numpy orders complex numbers as pairs."""
    assert tally.arrivals is not None
    return np.asarray(-tally.counts + 1j * tally.arrivals)


def _rungs(columns: Sequence[int], part: Stretch, _: Job) -> dict[int, Array]:
    """The standings of the first, the second, the fourth and so on."""
    places = 2 ** np.arange(LOOKED_AT.bit_length() + 1) - 1
    return {at: np.sort(_standing(part.tallies[at]))[places[places < part.tallies[at].size]] for at in columns}


def _limit(rungs: Sequence[Array]) -> complex:
    """A standing that at least LOOKED_AT texts reach."""
    standings = np.concatenate(rungs)
    steps = np.concatenate([np.diff(2 ** np.arange(len(each)), prepend=0) for each in rungs])
    order = np.argsort(standings)
    return complex(standings[order[steps[order].cumsum().searchsorted(LOOKED_AT)]])


def _foremost(limits: Mapping[int, complex], part: Stretch, _: Job) -> dict[int, Tally]:
    tallies = part.tallies
    return {at: tallies[at].only(np.flatnonzero(_standing(tallies[at]) <= limit)) for at, limit in limits.items()}


def _warnings(stretches: list[dict[int, Tally]], _: Job) -> dict[int, list[str]]:
    def warnings(tallies: list[Tally]) -> list[str]:
        return list(of_values(end_to_end(tallies).only(np.argsort(np.concatenate(list(map(_standing, tallies)))))))

    return {at: warnings([each[at] for each in stretches]) for at in stretches[0]}


def _first_twins(parts: Parts[pa.Table], names: Sequence[str], excerpts: Sequence[Excerpt], job: Job) -> list[int]:
    """Columns that pair off in each part do so in the whole if they have no more pairs of values than values."""
    sizes, rows = [each.size for each in excerpts], excerpts[0].rows
    if all(size < 2 or sizes.count(size) == 1 for size in sizes):
        return list(range(len(names)))
    columns = [(name, each.digits is not None) for name, each in zip(names, excerpts, strict=True)]
    firsts = parts.total(partial(_twins_in_part, columns, sizes, rows), _twins_in_both, job)
    doubted = [at for at, first in enumerate(firsts) if first != at and are_few(sizes[at], rows)]
    while doubted:
        pairs = sorted({pair for at in doubted for pair in combinations_with_replacement((firsts[at], at), 2)})
        counted = Stretches(parts, partial(_pair_tallies, columns, pairs), job).excerpts
        size = {pair: counted[at].size for at, pair in enumerate(pairs)}
        others: dict[int, int] = {}  # those that are unlike their first may still be like one another
        unlike = [at for at in doubted if not size[firsts[at], firsts[at]] == size[firsts[at], at] == size[at, at]]
        for at in unlike:
            firsts[at] = others.setdefault(firsts[at], at)
        doubted = [at for at in unlike if firsts[at] != at]
    return firsts


def _exact(column: tuple[str, bool], rows: pa.Table) -> pa.ChunkedArray:
    name, is_long = column
    return exactly(rows[name], rows[digits_column(name)] if is_long else None)


def _twins_in_part(columns: Exact, sizes: Sequence[int], count: int, rows: pa.Table, job: Job) -> list[int]:
    return first_twins([_exact(each, rows) for each in columns], sizes, count, job)


def _twins_in_both(one: list[int], other: list[int]) -> list[int]:
    seen: dict[tuple[int, int], int] = {}
    return [seen.setdefault(pair, at) for at, pair in enumerate(zip(one, other, strict=True))]


def _pair_tallies(columns: Exact, pairs: Sequence[tuple[int, int]], rows: pa.Table, job: Job) -> list[Tally]:
    def tally(pair: tuple[int, int]) -> Tally:
        """Each different pair is spelt as its two texts, led by their lengths."""
        both = pa.Table.from_arrays([_exact(columns[at], rows) for at in pair], ["one", "other"])
        codes = [arrow.encode(each, job, np.int64, is_sorted=False)[0] for each in both.columns]
        different = both.take(arrow.wrap(np.unique(codes[0] << 32 | codes[1], return_index=True)[1]))
        texts = [each.cast(pa.string()) for each in different.columns]
        lengths = [pc.binary_length(each).cast(pa.string()) for each in texts]
        spelt = pc.binary_join_element_wise(*lengths, *texts, arrow.texts([" "])[0], null_handling="replace")
        found = tallied(Attribute("", "", "other"), spelt, None, job)
        return replace(found, nulls=len(rows) - found.total)

    return job.map(tally, pairs, is_small=True)


def _leaks(parts: Parts[pa.Table], names: Sequence[str], target: Excerpt, job: Job) -> list[int]:
    [found] = parts.joined(partial(_sample, names, target.total), job).map(partial(_leaking, target.size), job)
    return found


def _sample(names: Sequence[str], answered: int, rows: pa.Table, _: Job) -> pa.Table:
    return pa.Table.from_arrays(leak_sample([rows[each] for each in names], answered), list(names))


def _leaking(answers: int, samples: list[pa.Table], job: Job) -> list[int]:
    return leaks(pa.concat_tables(samples).columns, answers, job)
