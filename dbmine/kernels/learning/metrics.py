"""How good predictions are, beside always guessing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.kernels.job import Array

_LEAST_PROBABILITY = 1e-15
_DECILES = 10
_FOLD_ROWS = 20


@dataclass(frozen=True)
class Outcomes:
    """Test rows. A class beyond the model's is one that it never saw."""

    actual: Array
    scores: Array  # [row, output]: a number, the second of two classes' probability, or each class's
    choices: Array
    weights: Array
    classes: int
    prior: Array  # the training rows' shares, or their mean; the same for all, or a row for each
    cutoff: float
    cost: float | None
    fold_ends: tuple[int, ...] = ()  # where the rows of each model but the last end

    def guessed(self) -> "Outcomes":
        """The outcomes of a model that knows only the prior."""
        scores = np.broadcast_to(self.prior[..., 1:] if self.classes == 2 else self.prior, self.scores.shape)
        return replace(self, scores=scores, choices=chosen(scores, self.classes, self.cutoff))

    def of_interest(self) -> Iterator[tuple[int, Array]]:
        """The positive class, or else each that the rows have, with its probabilities."""
        if self.classes == 2:
            yield 1, self.scores[:, 0]
        else:
            yield from ((each, self.scores[:, each]) for each in np.unique(self.actual).tolist() if each < self.classes)


def all_shares(scores: Array, classes: int) -> Array:
    return np.column_stack([1 - scores, scores]) if classes == 2 else scores


def chosen(scores: Array, classes: int, cutoff: float) -> Array:
    return np.asarray((scores[:, 0] >= cutoff).astype(np.int64) if classes == 2 else scores.argmax(axis=1))


def metrics(outcomes: Outcomes) -> dict[str, float]:
    """NaN where one is undefined. With over two classes, precision, recall, F1 and AUC are means over the classes."""
    actual, weights = outcomes.actual, outcomes.weights / outcomes.weights.sum()
    if not outcomes.classes:
        errors = outcomes.scores[:, 0] - actual
        squared, variance = weights @ errors**2, weights @ (actual - weights @ actual) ** 2
        r2 = 1 - squared / variance if actual.min() < actual.max() else math.nan
        return {"mae": weights @ np.abs(errors), "rmse": math.sqrt(squared), "r2": r2}
    by_class = []
    for each, scores in outcomes.of_interest():
        is_actual, is_chosen = actual == each, outcomes.choices == each
        hits, real, called = (outcomes.weights @ flags for flags in (is_actual & is_chosen, is_actual, is_chosen))
        area = _area(scores, is_actual, outcomes.weights, outcomes.fold_ends)
        precision = hits / called if called else math.nan if outcomes.classes == 2 else 0
        by_class.append((precision, hits / real if real else math.nan, 2 * hits / ((real + called) or math.nan), area))
    shares = all_shares(outcomes.scores, outcomes.classes)
    given = shares[np.arange(len(actual)), np.minimum(actual, outcomes.classes - 1)] * (actual < outcomes.classes)
    is_right = actual == outcomes.choices
    found = {"accuracy": outcomes.weights @ is_right / outcomes.weights.sum()}
    found |= zip(
        ("precision", "recall", "f1", "auc"),
        np.mean(by_class or [(math.nan, math.nan, math.nan, math.nan)], axis=0),
        strict=True,
    )
    found["log_loss"] = 0 - weights @ np.log(np.maximum(given, _LEAST_PROBABILITY))
    if outcomes.cost:
        found["cost"] = weights @ (~is_right * np.where(actual == 1, outcomes.cost, 1))
    return found


def metrics_table(outcomes: Outcomes) -> dict[str, Any]:
    own, guessed = metrics(outcomes), metrics(outcomes.guessed())
    return {"metric": list(own), "value": list(own.values()), "baseline": list(guessed.values())}


def confusion_table(outcomes: Outcomes) -> dict[str, Any]:
    """Every pair of classes, whether or not it has rows."""
    size = max(outcomes.classes, outcomes.actual.max() + 1)
    counts = np.bincount(
        outcomes.actual * outcomes.classes + outcomes.choices, outcomes.weights, size * outcomes.classes
    )
    actual, choices = np.divmod(np.arange(len(counts)), outcomes.classes)
    return {"actual": actual, "prediction": choices, "count": counts}


def roc_table(outcomes: Outcomes) -> dict[str, Any]:
    pieces = []
    for each, scores in outcomes.of_interest():
        cutoffs, alarms, found = _curve(scores, outcomes.actual == each, outcomes.weights)
        pieces.append(
            (np.full(len(found), each), cutoffs, alarms / (alarms[-1] or math.nan), found / (found[-1] or math.nan))
        )
    return _joined(("class", "cutoff", "false_positive_rate", "true_positive_rate"), pieces)


def lift_table(outcomes: Outcomes) -> dict[str, Any]:
    """Tenths of the cases by falling probability. Tied cases that straddle an edge are shared out in proportion."""
    pieces = []
    for each, scores in outcomes.of_interest():
        _, alarms, found = _curve(scores, outcomes.actual == each, outcomes.weights)
        deciles = np.arange(1, _DECILES + 1)
        size = (alarms[-1] + found[-1]) / _DECILES
        so_far = np.interp(deciles * size, alarms + found, found)
        gain = so_far / (found[-1] or math.nan)
        rates, lifts = np.diff(so_far, prepend=0) / size, np.diff(gain, prepend=0) * _DECILES
        pieces.append((np.full(_DECILES, each), deciles, rates, lifts, gain, gain * _DECILES / deciles))
    return _joined(("class", "decile", "rate", "lift", "gain", "cumulative_lift"), pieces)


TABLES = {"metrics": metrics_table, "confusion": confusion_table, "roc": roc_table, "lift": lift_table}


def _area(scores: Array, is_positive: Array, weights: Array, fold_ends: tuple[int, ...]) -> float:
    """Rows are compared within a fold, unless it is small: a model is biased against just the rows that it lacks."""
    won, pairs = 0.0, 0.0
    fold_ends = fold_ends if len(scores) >= _FOLD_ROWS * (len(fold_ends) + 1) else ()
    for fold in zip(*(np.split(each, fold_ends) for each in (scores, is_positive, weights)), strict=True):
        _, alarms, found = _curve(*fold)
        won, pairs = won + np.trapezoid(found, alarms), pairs + found[-1] * alarms[-1]
    return won / pairs if pairs else _area(scores, is_positive, weights, ()) if fold_ends else math.nan


def _curve(scores: Array, is_positive: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Falling cutoffs from infinity, and the weight of the negative and of the positive cases at or above each."""
    cutoffs, places = np.unique(-scores, return_inverse=True)
    alarms, found = (np.bincount(places, weights * flags).cumsum() for flags in (~is_positive, is_positive))
    return np.append(np.inf, -cutoffs), np.append(0, alarms), np.append(0, found)


def _joined(names: tuple[str, ...], pieces: list[Any]) -> dict[str, Any]:
    return dict(zip(names, map(np.concatenate, zip(*pieces, strict=True)), strict=False))
