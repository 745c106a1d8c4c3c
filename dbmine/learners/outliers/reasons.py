"""Why rows are odd, in the words that a stored model's SQL has for it. That takes longer to bind than this to run."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.job import Array
from dbmine.models.attributes import Attribute
from dbmine.models.forms.outliers import Norms
from dbmine.models.screening import MOST_REASONS, NO_REASON, UNKNOWN


class Faults(NamedTuple):
    """Each row's attributes that are off, the furthest first."""

    counts: Array  # [row]
    attributes: Array  # [fault], like the next two
    values: Array
    usuals: Array


def faults_of(columns: Sequence[Array], usuals: Array, norms: Norms) -> Faults:
    """Those at least half as far off as the furthest. `usuals` is [row, attribute], or the same for all rows."""
    values = np.array(columns, float).T
    usuals, rows = np.broadcast_to(usuals, values.shape), np.arange(len(values))
    deviations = np.fmax(np.abs(values - usuals, order="C") / norms.spreads, 0)
    for at in np.flatnonzero(norms.rarities.table_starts >= 0).tolist():
        rarities = norms.rarities.tables[norms.rarities.table_starts[at] + 1 + columns[at]]
        deviations[:, at] = (values[:, at] != usuals[:, at]) * np.maximum(rarities, 1)
    order = np.argsort(-deviations, axis=1, kind="stable")[:, :MOST_REASONS]
    furthest = deviations[rows[:, None], order]
    is_off = (furthest > 0) & (furthest >= furthest[:, :1] / 2)
    cells = is_off.nonzero()[0], order[is_off]
    return Faults(is_off.sum(axis=1), cells[1], values[cells], usuals[cells])


def reasons_of(pieces: Sequence[Faults], attributes: Sequence[Attribute]) -> pa.Array:
    if not pieces:
        return arrow.texts([])
    faults, texts = Faults(*map(np.concatenate, zip(*pieces, strict=True))), [arrow.texts([])]
    nothing, between, close, no_reason = arrow.texts(["", "; ", ")", NO_REASON])
    places = np.empty(len(faults.values), int)
    for attribute, own in zip(attributes, arrow.group_rows(faults.attributes), strict=False):
        places[own] = sum(map(len, texts)) + np.arange(len(own))
        values = _shown(attribute, faults.values[own], f"{attribute.name} = ", UNKNOWN)
        usuals = _shown(attribute, faults.usuals[own], " (usually ", "NULL")
        texts.append(pc.binary_join_element_wise(values, usuals, close, nothing))
    joined = pc.binary_join(arrow.cut(pa.concat_arrays(texts).take(arrow.wrap(places)), faults.counts), between)
    return pc.if_else(pc.equal(joined, nothing), no_reason, joined)


def _shown(attribute: Attribute, values: Array, lead: str, missing: str) -> pa.Array:
    def category(code: float) -> str:
        return attribute.category(int(code)) if code >= 0 else missing

    different, places = np.unique(values, return_inverse=True)
    show = category if attribute.categories else _SHOWN.get(attribute.kind, _number)
    return arrow.texts([lead + show(value) for value in different.tolist()]).take(arrow.wrap(places))


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) <= 1e15 else f"{value + 0:.5g}"


def _moment(microseconds: float) -> str:
    seconds = np.datetime64(round(min(max(microseconds, -9e18), 9e18)) // 10**6, "s")
    return str(seconds).replace("T", " ").removesuffix(" 00:00:00")


def _duration(seconds: float) -> str:
    whole = math.floor(min(abs(seconds), 1e12) + 0.5)
    return f"{'-' * (seconds <= -0.5)}{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def _time(microseconds: float) -> str:
    return _duration(math.floor(microseconds / 1e6 + 0.5) % 86_400)


_SHOWN: Mapping[str, Callable[[float], str]] = {
    "moment": _moment,
    "instant": _moment,
    "time": _time,
    "duration": _duration,
}
