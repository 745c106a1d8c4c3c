"""What plans call. Rows have the codes `who` and `what`, from 0 in each group, and perhaps `rating` and `time`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Group, Job
from dbmine.kernels.ratings.sparse import Sparse, as_scipy
from dbmine.learners.recommenders.fitting import FITS, Lesson, biases, matrix_of, similar
from dbmine.learners.recommenders.recommender import Recommender

Columns = dict[str, Any]
_FOUND = {
    "who": np.int32,
    "what": np.int32,
    "score": float,
    "rank": np.int64,
    "is_fallback": np.int32,
    "is_cut": np.int32,
}
_PARTS = {"kind": np.int32, "who": np.int32, "what": np.int32, "other": np.int32, "value": float}
MEAN, LOWEST, HIGHEST, USER, ITEM, POPULARITY, DEVIATION, LIKE_USER, LIKE_ITEM, SIMILAR_ITEM = range(10)
_SIFTED, _DEEPEST = (
    5_000_000,
    1000,
)  # the most rows that are ranked for SUCH THAT to choose among: in all, and for a user


@dataclass(frozen=True)
class _Rows:
    """One group's. A code is -1 where it is NULL."""

    columns: Mapping[str, Array]
    links: Mapping[str, Array]  # the pairs of `features`, of `trust` and of `barred`
    settings: Mapping[str, Any]
    job: Job

    @property
    def is_usable(self) -> Array:
        return (self.columns["who"] >= 0) & (self.columns["what"] >= 0) & np.isfinite(self.columns.get("rating", 1))

    def lesson(self, chosen: Array) -> Lesson:
        who, what = self.columns["who"], self.columns["what"]
        users, items = int(who.max()) + 1, int(what.max()) + 1
        values = self.columns["rating"][chosen] if "rating" in self.columns else np.ones(chosen.sum())
        features = self.links["features"][:, 1].max(initial=0) + 1 if "features" in self.links else 0
        shapes = {"trust": (users, users), "features": (items, int(features))}
        links = {
            name: csr_array((np.ones(len(pairs)), tuple(pairs.T)), shapes[name])
            for name, pairs in self.links.items()
            if name in shapes
        }
        cells = matrix_of(who[chosen], what[chosen], values, users, items)
        return Lesson(cells, items, "rating" in self.columns, self.settings, self.job, **links)


def _check_scale(ratings: Array) -> None:
    """They are held in single precision. A spread that is only rounding counts as none."""
    size = np.abs(ratings).max()
    if size > 1e15:
        raise DataError("A rating is beyond 1e15. Scale them down.")
    if 1e-12 * size < np.ptp(ratings) < 1e-5 * size:
        raise DataError(f"The ratings differ only past their fifth digit. Subtract {ratings.min():.15g} from them.")


def _each_group(
    rows: pa.Table,
    job: Job,
    settings: Mapping[str, Any],
    constants: Any,
    work: Callable[[_Rows], Iterator[tuple[str, Columns]]],
) -> list[tuple[int, str, Columns]]:
    names = [name for name in rows.column_names if name != "_group"]
    job.keep(len(rows) * 80, "Use fewer rows")
    columns = {
        name: arrow.numbers(rows[name], np.int32) if name in ("who", "what") else arrow.floats(rows[name])
        for name in names
    }
    members = arrow.group_rows(arrow.groups_of(rows)) if job.group_names else [slice(None)]
    links = {name: np.array(own or [], np.int64).reshape(-1, 3) for name, own in (constants or {}).items()}
    if unusable := len(rows) - np.count_nonzero(_Rows(columns, {}, settings, job).is_usable):
        job.notices.append(f"Not learnt from, for want of a user, an item or a rating: {unusable:,} of the rows.")
    if "trust" in links and not len(links["trust"]):
        job.notices.append("No row of the trust table has two of these users in its first two columns.")

    def run(group: int) -> list[tuple[int, str, Columns]]:
        own = {name: pairs[pairs[:, 0] == group, 1:] for name, pairs in links.items()}
        given = _Rows({name: column[members[group]] for name, column in columns.items()}, own, settings, job)
        if not given.is_usable.any():
            return []
        if "rating" in columns:
            _check_scale(given.columns["rating"][given.is_usable])
        return [(group, *each) for each in work(given)]

    groups = [Group(name, {}) for name in job.group_names or [""]][: len(members)]
    return [piece for pieces in job.each_group(groups, run) for piece in pieces]


def _table(pieces: list[tuple[int, str, Columns]], output: str, types: Mapping[str, Any]) -> dict[str, pa.Array]:
    """A column that a piece lacks is -1."""
    own = [
        (len(columns[[*types][-1]]), {"_group": group, **columns}) for group, name, columns in pieces if name == output
    ]
    return {
        name: arrow.wrap(
            np.concatenate(
                [np.empty(0, dtype), *(np.broadcast_to(each.get(name, -1), size).astype(dtype) for size, each in own)]
            )
        )
        for name, dtype in {"_group": np.int32, **types}.items()
    }


def recommend(
    rows: pa.Table, job: Job, method: str, top: int, settings: Mapping[str, Any], is_stored: bool, constants: Any = None
) -> dict[str, pa.Table]:
    """`parts` has the model if it is stored, and what reasons need if those are wanted."""

    def work(given: _Rows) -> Iterator[tuple[str, Columns]]:
        lesson = given.lesson(given.is_usable)
        model = FITS[method](lesson)
        if not is_stored:
            depth = max(top, min(_SIFTED // lesson.users, _DEEPEST)) if settings["is_sifted"] else top
            barred = np.ascontiguousarray(given.links.get("barred", np.empty((0, 2), np.int64))[:, 0])
            items, scores, is_fallback = model.ranked(np.arange(lesson.users), depth, settings["repeats"], job, barred)
            users, ranks = np.nonzero(is_found := items >= 0)
            had = np.diff(model.deviations.starts)[users] * (not settings["repeats"])
            is_cut = (ranks + 1 == depth) & (depth + had < lesson.items)
            values = users, items[is_found], scores[is_found], ranks + 1, is_fallback[is_found], is_cut
            yield "found", dict(zip(_FOUND, values, strict=True))
        if is_stored or settings["reasons"]:
            yield from (("parts", each) for each in _parts(model, lesson))

    pieces = _each_group(rows, job, settings, constants, work)
    if is_stored and not pieces:
        raise DataError("No row has a user and an item to learn from.")
    parts = _table(pieces, "parts", _PARTS)
    factors = [each.get("factors", np.empty((len(each["value"]), 0))) for _, name, each in pieces if name == "parts"]
    sizes = np.repeat([each.shape[1] for each in factors], [len(each) for each in factors]).astype(np.int32)
    parts["factors"] = arrow.cut(arrow.wrap(np.concatenate([np.empty(0), *map(np.ravel, factors)])), sizes)
    return {"found": arrow.table(_table(pieces, "found", _FOUND)), "parts": arrow.table(parts)}


def _parts(model: Recommender, lesson: Lesson) -> Iterator[Columns]:
    def cells(kind: int, matrix: Sparse, row: str, column: str) -> Columns:
        return {"kind": kind, row: matrix.rows, column: matrix.columns, "value": matrix.values}

    users, items = np.flatnonzero(model.is_known), np.arange(lesson.items)
    if model.bounds:
        yield {"kind": [MEAN, LOWEST, HIGHEST], "value": [model.mean, *model.bounds]}
    yield {"kind": USER, "who": users, "value": model.user_biases[users], "factors": model.user_factors[users]}
    yield {"kind": ITEM, "what": items, "value": model.item_biases, "factors": model.item_factors}
    yield {"kind": POPULARITY, "what": items, "value": model.popularity}
    yield cells(DEVIATION, model.deviations, "who", "what")
    yield cells(LIKE_USER, model.like_users, "who", "other")
    yield cells(LIKE_ITEM, model.like_items, "what", "other")
    if lesson.settings["reasons"] and not len(model.like_items.values):
        yield cells(SIMILAR_ITEM, similar(lesson, model, of_items=True), "what", "other")


METRICS = ("mae", "rmse", "precision", "recall", "ndcg", "coverage")


def evaluate(
    rows: pa.Table, job: Job, method: str, top: int, settings: Mapping[str, Any], constants: Any = None
) -> dict[str, pa.Table]:
    def work(given: _Rows) -> Iterator[tuple[str, Columns]]:
        is_usable = given.is_usable
        is_tested = is_usable & _held_out(given, settings["holdout"], settings["seed"])
        if not is_tested.any() or not (is_usable & ~is_tested).any():
            job.notices.append("Some rows are too few, or their times too alike, to be parted for a test.")
            return
        lesson, tested = given.lesson(is_usable & ~is_tested), given.lesson(is_tested).cells
        model = FITS[method](lesson)
        popular = biases(replace(lesson, is_rated=False))
        measured = [
            _ranking(each, tested, model.mean if model.bounds else 0, top, settings["repeats"], job)
            for each in (model, popular)
        ]
        if model.bounds:
            errors = model.predicted(tested, job) - tested.values, model.mean - tested.values.astype(float)
            measured = [
                [np.abs(own).mean(), np.sqrt(np.square(own).mean()), *rest]
                for own, rest in zip(errors, measured, strict=True)
            ]
        places = np.arange(len(METRICS))[-len(measured[0]) :]
        yield "found", {"place": places, "value": measured[0], "baseline": measured[1]}

    types = {"place": np.int64, "value": float, "baseline": float}
    return {"found": arrow.table(_table(_each_group(rows, job, settings, constants, work), "found", types))}


def _held_out(given: _Rows, share: float, seed: int) -> Array:
    """The latest rows, or else pairs of a user and an item at random, whatever the order of the rows."""
    if "time" in given.columns:
        times = given.columns["time"]
        known = times[given.is_usable & np.isfinite(times)]
        return times > (np.quantile(known, 1 - share, method="lower") if len(known) else np.inf)
    who, what = given.columns["who"].astype(np.int64), given.columns["what"]
    pairs, places = np.unique(who * (what.max() + 2) + what, return_inverse=True)
    return np.asarray(np.random.default_rng(seed).permutation(len(pairs))[places] < share * len(pairs))


def _ranking(model: Recommender, tested: Sparse, least: float, top: int, repeats: bool, job: Job) -> list[float]:
    """Means over the users who have a tested item that they like, and that may be listed."""
    items = len(model.popularity)
    liked = as_scipy(tested._replace(values=(tested.values >= least).astype(np.float32)), items)
    if not repeats:
        had = model.deviations
        liked = liked - liked * as_scipy(had._replace(values=np.ones_like(had.values)), items)
    wanted = liked.sum(axis=1).astype(np.int64)
    if not len(users := np.flatnonzero(wanted)):
        return [np.nan] * 4
    best = model.ranked(users, top, repeats, job)[0]
    hits = liked[users.repeat(best.shape[1]), best.ravel()].reshape(best.shape).astype(float) * (best >= 0)
    gains = 1 / np.log2(np.arange(best.shape[1]) + 2)
    ideal = gains.cumsum()[np.minimum(wanted[users], len(gains)) - 1]
    shares = hits.sum(axis=1) / top, hits.sum(axis=1) / wanted[users], hits @ gains / ideal
    return [*(each.mean() for each in shares), len(np.unique(best[best >= 0])) / items]
