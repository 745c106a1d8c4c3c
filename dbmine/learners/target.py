"""What a model is to predict, and how much each row counts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError, counted, did_you_mean
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.models.attributes import Attribute
from dbmine.models.predictor import Predictor

MAX_CLASSES = 500
_YES, _NO = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
_NUMBER = re.compile(r"\W*\d[\d.,' ]*\W*")
_HEAVY = 100  # cases for each row


def read_target(
    column: pa.ChunkedArray, target: Attribute, settings: Mapping[str, Any], job: Job
) -> tuple[Predictor, Array, Array]:
    """The model as far as its target goes, each row's class or number, and whether it has one. Numbers are DOUBLE."""
    if pa.types.is_floating(column.type):
        values = read_numbers(column, target.name)
        if (
            len(values)
            and np.isin(values[:1000], (0, 1)).all()
            and np.unique(values[values == values]).tolist() == [0, 1]
        ):
            job.notices.append(f"{target.name} is only 0 or 1. If those are classes, write FIND CLASSIFICATION.")
        return Predictor(target, np.zeros(1), 0.5, None), values, ~np.isnan(values)
    codes, labels = read_labels(column, job)
    if settings.get("is_kind_open") and sum(map(bool, map(_NUMBER.fullmatch, labels))) > max(len(labels) / 2, 10):
        raise DataError(
            f"{target.name} is text, and most of its values look like numbers. "
            "Convert it, as with try_cast(… AS DOUBLE), or write FIND CLASSIFICATION."
        )
    if len(labels) == 1:
        job.notices.append(f"Every row has the class '{labels[0]}', so there is nothing to tell apart.")
    if len(labels) > MAX_CLASSES:
        raise DataError(
            f"{target.name} has {len(labels):,} different values, and there can be {MAX_CLASSES} classes. "
            "To predict a number, write FIND REGRESSION, and for text try_cast(… AS DOUBLE)."
        )
    if len(labels) > 2 and (
        given := [each for each in ("positive", "cutoff", "cost") if settings.get(each) is not None]
    ):
        raise DataError(
            f"{given[0]} is for two classes, and {target.name} has {len(labels)}. "
            f"For one against the rest, write ACCORDING TO {target.subject} = 'value'."
        )
    if len(labels) == 2 and positive_of(labels, codes, settings.get("positive"), target.name, job) == 0:
        codes, labels = np.array([1, 0, -1], np.int32)[codes], labels[::-1]
    cost = settings.get("cost")
    cutoff = 1 / (1 + cost) if cost else settings.get("cutoff") or 0.5
    return (
        Predictor(replace(target, categories=tuple(labels)), np.zeros(len(labels)), cutoff, cost),
        codes,
        codes >= 0,
    )


def read_numbers(column: pa.ChunkedArray, name: str) -> Array:
    values = arrow.floats(column)
    if infinite := int(np.count_nonzero(np.abs(values) > 1e150)):
        raise DataError(f"{name} is infinite or over 1e150 in {counted(infinite, 'row')}. Leave them out with WHERE.")
    return values


def read_labels(column: pa.ChunkedArray, job: Job) -> tuple[Array, list[str]]:
    """Each row's class or -1, and the classes. Text is trimmed, and is no class if it is blank."""
    is_flag = pa.types.is_boolean(column.type)
    codes, values = arrow.encode(column.cast(pa.int8()) if is_flag else column, job)
    texts = pc.utf8_trim_whitespace((values.cast(pa.bool_()) if is_flag else values).cast(pa.string())).to_pylist()
    labels = [text for text in (texts if pa.types.is_integer(column.type) else sorted(set(texts))) if text]
    if labels == texts:
        return codes, labels
    places = {label: place for place, label in enumerate(labels)}
    return np.array([*(places.get(text, -1) for text in texts), -1], np.int32)[codes], labels


def read_weights(column: pa.ChunkedArray, job: Job) -> Array:
    """Whole weights are numbers of cases. Others say only how much rows matter, and are scaled to a mean of 1."""
    weights = checked_weights(column)
    if not (used := np.count_nonzero(weights)):
        return weights
    if (weights != np.floor(weights)).any():
        return weights * float(f"{used / weights.sum():.12g}")  # the sum's last digits depend on the rows' order
    if (mean := weights.sum() / used) > _HEAVY:
        job.notices.append(
            f"Whole weights count cases, so a row stands for {mean:,.0f} on average and little is put down to chance. "
            "If they only say how much rows matter, divide them by their mean."
        )
    return weights


def checked_weights(column: pa.ChunkedArray) -> Array:
    weights = arrow.floats(column)
    for is_wrong, fault in (
        (np.isnan(weights), "NULL. Use coalesce, or leave such rows out"),
        (weights < 0, "negative"),
        (weights > 1e15, "over 1e15"),
    ):
        if is_wrong.any():
            raise DataError(f"In {counted(int(is_wrong.sum()), 'row')}, the weight of WEIGHTED BY is {fault}.")
    return weights


def positive_of(labels: Sequence[str], codes: Array, given: object, name: str, job: Job) -> int:
    plain = [_plain(label) for label in labels]
    if given is None:
        if "true" in plain and plain[0] != plain[1]:
            return plain.index("true")
        counts = np.bincount(codes + 1)[1:]
        rarer = int(counts[1] <= counts[0])
        job.notices.append(f"The positive class is '{labels[rarer]}', the rarer one. WITH positive names the other.")
        return rarer
    if given in labels:
        return labels.index(str(given))
    if _plain(str(given)) in plain:
        return plain.index(_plain(str(given)))
    advice = did_you_mean(str(given), labels) or f" It has '{labels[0]}' and '{labels[1]}'."
    raise DataError(f"positive is {given}, which is no class of {name}.{advice}")


def _plain(label: str) -> str:
    text = label.lower().rstrip("0").rstrip(".") if "." in label else label.lower()
    return "true" if text in _YES else "false" if text in _NO else text
