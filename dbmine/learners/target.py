"""What a model is to predict, and how much each row counts."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError, counted, did_you_mean
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.models.attributes import Attribute
from dbmine.models.predictor import Predictor, cutoff_for

MAX_CLASSES = 500
_YES, _NO = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
_NUMBER = re.compile(r"\W*\d[\d.,' ]*\W*")
_HEAVY = 100  # cases for each row
_WEIGHT_FAULTS: Mapping[str, Callable[[Array], Array]] = {
    "NULL. Use coalesce, or leave such rows out": np.isnan,
    "negative": lambda weights: weights < 0,
    "over 1e15": lambda weights: weights > 1e15,
    "above 0 but under 1e-300": lambda weights: (weights > 0) & (weights < 1e-300),
}


def read_target(
    column: pa.ChunkedArray, target: Attribute, settings: Mapping[str, Any], job: Job
) -> tuple[Predictor, Array, Array]:
    """The model as far as its target goes, each row's class or number, and whether it has one. Numbers are DOUBLE."""
    if pa.types.is_floating(column.type):
        values = arrow.floats(column)
        return regressor(target, number_facts(values), job), values, ~np.isnan(values)
    codes, labels = read_labels(column, job)
    model = classifier(target, labels, codes, settings, job)
    return model, recoded(codes, labels, model.target.categories), codes >= 0


def number_facts(values: Array) -> Counter[str]:
    """Counts of rows, which add up over parts. So do those of weights."""
    facts, first = Counter(huge=int(np.count_nonzero(np.abs(values) > 1e150))), values[:1000]
    if not np.isin(first[first == first], (0, 1)).all():
        return facts + Counter(other=1)
    zeros, ones, known = (int(np.count_nonzero(values == each)) for each in (0, 1, values))
    return facts + Counter(zeros=zeros, ones=ones, other=known - zeros - ones)


def regressor(target: Attribute, facts: Counter[str], job: Job) -> Predictor:
    _refuse_huge(facts, target.name)
    if facts["zeros"] and facts["ones"] and not facts["other"]:
        job.notices.append(f"{target.name} is only 0 or 1. If those are classes, write FIND CLASSIFICATION.")
    return Predictor(target, np.zeros(1), 0.5, None)


def classifier(
    target: Attribute,
    labels: list[str],
    codes: Array,
    settings: Mapping[str, Any],
    job: Job,
    counts: Array | None = None,
    has_more: bool = False,
) -> Predictor:
    """Of two classes, the positive one comes last. `counts` has the rows that each code stands for."""
    if settings.get("is_kind_open") and sum(map(bool, map(_NUMBER.fullmatch, labels))) > max(len(labels) / 2, 10):
        raise DataError(
            f"{target.name} is text, and most of its values look like numbers. "
            "Convert it, as with try_cast(… AS DOUBLE), or write FIND CLASSIFICATION."
        )
    if len(labels) == 1:
        job.notices.append(f"Every row has the class '{labels[0]}', so there is nothing to tell apart.")
    if len(labels) > MAX_CLASSES:
        raise DataError(
            f"{target.name} has {'over ' * has_more}{len(labels):,} different values, "
            f"and there can be {MAX_CLASSES} classes. "
            "To predict a number, write FIND REGRESSION, and for text try_cast(… AS DOUBLE)."
        )
    if len(labels) > 2 and (
        given := [each for each in ("positive", "cutoff", "cost") if settings.get(each) is not None]
    ):
        raise DataError(
            f"{given[0]} is for two classes, and {target.name} has {len(labels)}. "
            f"For one against the rest, write ACCORDING TO {target.subject} = 'value'."
        )
    if len(labels) == 2 and positive_of(labels, codes, settings.get("positive"), target.name, job, counts) == 0:
        labels = labels[::-1]
    cost = settings.get("cost")
    cutoff = cutoff_for(settings.get("cutoff"), cost)
    return Predictor(replace(target, categories=tuple(labels)), np.zeros(len(labels)), cutoff, cost)


def read_numbers(column: pa.ChunkedArray, name: str) -> Array:
    values = arrow.floats(column)
    _refuse_huge(number_facts(values), name)
    return values


def _refuse_huge(facts: Counter[str], name: str) -> None:
    if huge := facts["huge"]:
        raise DataError(f"{name} is infinite or over 1e150 in {counted(huge, 'row')}. Leave them out with WHERE.")


def read_labels(column: pa.ChunkedArray, job: Job) -> tuple[Array, list[str]]:
    """Each row's class or -1, and the classes. Text is trimmed, and is no class if it is blank."""
    is_flag = pa.types.is_boolean(column.type)
    codes, values = arrow.encode(column.cast(pa.int8()) if is_flag else column, job)
    texts = pc.utf8_trim_whitespace((values.cast(pa.bool_()) if is_flag else values).cast(pa.string())).to_pylist()
    labels = [text for text in (texts if pa.types.is_integer(column.type) else sorted(set(texts))) if text]
    return recoded(codes, texts, labels), labels


def recoded(codes: Array, texts: Sequence[str], labels: Sequence[str]) -> Array:
    """From places in `texts` to places in `labels`, or -1."""
    if list(labels) == list(texts):
        return codes
    places = {label: place for place, label in enumerate(labels)}
    return np.array([*(places.get(text, -1) for text in texts), -1], np.int32)[codes]


def read_weights(column: pa.ChunkedArray, job: Job) -> Array:
    weights = arrow.floats(column)
    factor = weight_factor(weight_facts(weights), weight_total(weights), job)
    return weights if factor == 1 else weights * factor


def checked_weights(column: pa.ChunkedArray) -> Array:
    weights = arrow.floats(column)
    _refuse_wrong_weights(weight_facts(weights))
    return weights


def weight_facts(weights: Array) -> Counter[str]:
    flags = {fault: is_wrong(weights) for fault, is_wrong in _WEIGHT_FAULTS.items()}
    flags |= {"used": weights > 0, "fractions": weights != np.floor(weights)}
    return Counter({name: int(np.count_nonzero(own)) for name, own in flags.items()})


def weight_total(weights: Array) -> float:
    with np.errstate(all="ignore"):  # what would overflow is refused later
        return float(weights.sum())


def weight_factor(facts: Counter[str], total: float, job: Job) -> float:
    """Whole weights are numbers of cases. Others say only how much rows matter, and are scaled to a mean of 1."""
    _refuse_wrong_weights(facts)
    if facts["fractions"]:
        return float(f"{facts['used'] / total:.12g}")  # the sum's last digits depend on the rows' order
    if (mean := total / max(facts["used"], 1)) > _HEAVY:
        job.notices.append(
            f"Whole weights count cases, so a row stands for {mean:,.0f} on average and little is put down to chance. "
            "If they only say how much rows matter, divide them by their mean."
        )
    return 1.0


def _refuse_wrong_weights(facts: Counter[str]) -> None:
    for fault in _WEIGHT_FAULTS:
        if facts[fault]:
            raise DataError(f"In {counted(facts[fault], 'row')}, the weight of WEIGHTED BY is {fault}.")


def positive_of(
    labels: Sequence[str], codes: Array, given: object, name: str, job: Job, counts: Array | None = None
) -> int:
    plain = [_plain(label) for label in labels]
    if given is None:
        if "true" in plain and plain[0] != plain[1]:
            return plain.index("true")
        rows = np.bincount(codes + 1, counts)[1:]
        rarer = int(rows[1] <= rows[0])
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
