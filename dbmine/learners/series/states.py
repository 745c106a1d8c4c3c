"""What the plan of hidden states calls: a model for each group, shown as rows, transitions or emissions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Group, Job
from dbmine.learners.series.hidden_markov import MAX_ROUNDS, Categories, Chain, Fit, Numbers, best_fit

_MOST_CHOSEN = 10
# For each display, the columns of whole numbers and the others. -1 and NaN stand for NULL.
_COLUMNS: dict[str, tuple[dict[str, type], tuple[str, ...]]] = {
    "rows": ({"row": np.int64, "event": np.int64, "state": np.int32}, ("probability",)),
    "transitions": ({"state": np.int32, "next_state": np.int32}, ("probability", "count")),
    "emissions": (
        {"state": np.int32, "attribute": np.int32, "code": np.int64},
        ("probability", "mean", "deviation", "count"),
    ),
}
Piece = dict[str, Array]


@dataclass(frozen=True)
class _Model:
    fit: Fit
    posteriors: Array  # by place and state
    order: Array  # the fit's states, in the order that users see


def find_states(
    rows: pa.Table,
    job: Job,
    display: str,
    attributes: Sequence[tuple[str, bool]],
    has_ends: bool,
    states: int | None,
    restarts: int,
    seed: int,
) -> dict[str, pa.Table]:
    """`attributes` has each one's name, and whether it is a number. The rows have it as `value0` and so on."""
    row, sequence, event = (arrow.numbers(rows[each], np.int64) for each in ("place", "sequence", "event"))
    values = [arrow.floats(rows[f"value{at}"]) for at in range(len(attributes))]
    _check_values(values, [name for name, _ in attributes], event, job)
    order = np.lexsort([*values, event])
    groups = arrow.numbers(rows["_group"], np.int32)[order] if job.group_names else np.zeros(len(rows), np.int32)
    parts, fits = [order[own] for own in arrow.group_rows(groups)], {}

    def work(group: int) -> list[Piece]:
        own = parts[group]
        known = {at: each[own] for at, each in enumerate(values) if not np.isnan(each[own]).all()}
        if not known:
            return []
        places = event[own] - event[own[0]] + sequence[own] - sequence[own[0]] + 1
        chain = _chain(places, [(each, attributes[at][1]) for at, each in known.items()])
        fit = best_fit(chain, states, restarts, seed, job, 0.8) if states else _chosen(chain, restarts, seed, job)
        model, fits[group] = _ordered(fit), (fit.states, fit.has_converged)
        if display == "rows":
            pieces = [_rows(model, row[own], event[own], places)]
        else:
            pieces = [_transitions(model, has_ends)] if display == "transitions" else [*_emissions(model, [*known])]
        return [piece | {"_group": np.full(len(piece["state"]), group)} for piece in pieces]

    named = [Group(job.group_names[at] if job.group_names else "", {}) for at in range(len(parts))]
    pieces = [piece for answer in job.each_group(named, work) for piece in answer]
    job.notices += _remarks(list(fits.values()), is_chosen=not states)
    return {"found": _table(pieces, display)}


def _check_values(values: Sequence[Array], names: Sequence[str], event: Array, job: Job) -> None:
    for name, each in zip(names, values, strict=True):
        if np.isinf(each).any():
            raise DataError(f"{name} has an infinite value. Leave such rows out with WHERE isfinite(...).")
        if missing := int(np.isnan(each).sum()):
            job.notices.append(f"{name} is missing, and says nothing of the state, in {counted(missing, 'row')}.")
    sizes = np.bincount(event)
    if tied := int(sizes[sizes > 1].sum()):
        job.notices.append(f"Items with the same time are one event, and share a state: {counted(tied, 'item')}.")


def _chain(places: Array, columns: Sequence[tuple[Array, bool]]) -> Chain:
    attributes: list[Categories | Numbers] = []
    for values, is_number in columns:
        known = ~np.isnan(values)
        if is_number:
            attributes.append(Numbers(places[known], values[known]))
        else:
            distinct, codes = np.unique(values[known], return_inverse=True)
            attributes.append(Categories(places[known], codes, distinct))
    return Chain(np.flatnonzero(np.bincount(places, minlength=places[-1] + 2) == 0), attributes)


def _chosen(chain: Chain, restarts: int, seed: int, job: Job) -> Fit:
    """One more state at a time, for as long as the Bayesian information criterion falls."""
    best = best_fit(chain, 1, restarts, seed, job, 0)
    for states in range(2, min(_MOST_CHOSEN, chain.events) + 1):
        fit = best_fit(chain, states, restarts, seed, job, 1 / _MOST_CHOSEN)
        if fit.bic >= best.bic:
            break
        best = fit
    return best


def _ordered(fit: Fit) -> _Model:
    """By the rising mean of the first number, or else the largest first."""
    posteriors = fit.expect()
    means = [own[0] for each, own in zip(fit.chain.attributes, fit.emissions, strict=True) if isinstance(each, Numbers)]
    return _Model(fit, posteriors, np.lexsort([-posteriors.sum(axis=0), *means[:1]]))


def _rows(model: _Model, row: Array, event: Array, places: Array) -> Piece:
    once = np.unique(places * (row.max() + 1) + row, return_index=True)[1]  # a row's list may be a single event
    posteriors = model.posteriors[places[once]][:, model.order]
    return {"row": row[once], "event": event[once], "state": posteriors.argmax(1), "probability": posteriors.max(1)}


def _transitions(model: _Model, has_ends: bool) -> Piece:
    order, labels = (np.append(each, -1) if has_ends else each for each in (model.order, np.arange(len(model.order))))
    counts = model.fit.moves[np.ix_(order, order)]
    totals = counts.sum(axis=1)
    state, later = np.nonzero((totals[:, None] > 0) & ((labels[:, None] >= 0) | (labels >= 0)))
    count = counts[state, later]
    return {"state": labels[state], "next_state": labels[later], "probability": count / totals[state], "count": count}


def _emissions(model: _Model, numbers: Sequence[int]) -> Iterator[Piece]:
    for number, attribute, parameters in zip(numbers, model.fit.chain.attributes, model.fit.emissions, strict=True):
        own, sizes = parameters[:, model.order], model.posteriors[attribute.places].sum(axis=0)[model.order]
        if isinstance(attribute, Numbers):
            mean, deviation = attribute.centre + own[0] * attribute.scale, np.sqrt(own[1]) * attribute.scale
            piece = {"state": np.arange(len(sizes)), "mean": mean, "deviation": deviation, "count": sizes}
        else:
            codes, state = np.indices(own.shape).reshape(2, -1)
            piece = {"state": state, "code": attribute.values[codes]}
            piece |= {"probability": own.ravel(), "count": (own * sizes).ravel()}
        yield piece | {"attribute": np.full(len(piece["state"]), number)}


def _table(pieces: Sequence[Piece], display: str) -> pa.Table:
    wholes, others = _COLUMNS[display]
    columns = {}
    for column, dtype in {"_group": np.int32, **wholes, **dict.fromkeys(others, np.float64)}.items():
        absent = np.nan if column in others else -1
        parts = [each[column] if column in each else np.full(len(each["state"]), absent) for each in pieces]
        values: Array = arrow.joined(parts, dtype).astype(dtype)
        columns[column] = arrow.wrap(values, ~np.isnan(values) if column in others else values >= 0)
    return arrow.table(columns)


def _remarks(fits: Sequence[tuple[int, bool]], is_chosen: bool) -> Iterator[str]:
    if is_chosen and (sizes := sorted({states for states, _ in fits})):
        span = f"{sizes[0]} to " * (len(sizes) > 1) + counted(sizes[-1], "hidden state")
        most = ", the most that is tried" * (sizes[-1] == _MOST_CHOSEN)
        yield f"Chose {span} by BIC{most}. WITH states n sets the number."
    if slow := sum(not has_converged for _, has_converged in fits):
        yield f"{counted(slow, 'model')} had not settled after {MAX_ROUNDS} rounds. There may be too many states."
