"""From a table as it is to cases: its attributes, its target and its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dbmine.errors import DataError, counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.leaks import gives_away
from dbmine.kernels.learning.tallies import tally_of
from dbmine.learners.attributes import read_input
from dbmine.learners.target import read_target, read_weights
from dbmine.models.attributes import Attribute
from dbmine.models.predictor import Predictor
from dbmine.prepare.values import TERMS

if TYPE_CHECKING:
    from dbmine.learners.documents import Corpus

TYPICAL_ROWS = 5000


@dataclass(frozen=True)
class Examples:
    """Cases, with what else their rows have."""

    cases: Cases
    keys: Array | None = None  # of PER
    times: Array | None = None  # of OVER
    unlabelled: Cases | None = None  # under self_training

    def take(self, rows: Array) -> "Examples":
        keys, times = (None if each is None else each[rows] for each in (self.keys, self.times))
        return Examples(self.cases.take(rows), keys, times, self.unlabelled)


@dataclass(frozen=True)
class Training:
    model: Predictor  # with no parts yet
    cases: Cases  # of all groups
    groups: Mapping[int, Examples]  # those that have a label
    corpus: "Corpus | None" = None


def read_training(
    rows: pa.Table,
    job: Job,
    attributes: Sequence[Sequence[Any]],
    target: Sequence[Any],
    may_be_ids: Sequence[str],
    settings: Mapping[str, Any],
) -> Training:
    """`target` has the first fields of an Attribute."""
    if "time" in rows.column_names and rows["time"].null_count:
        raise DataError(f"OVER is NULL in {counted(rows['time'].null_count, 'row')}. Leave them out with WHERE.")
    read, corpus = read_input(rows, job, attributes, may_be_ids=may_be_ids)
    model, answers, is_known = read_target(rows["target"], Attribute(*target), settings, job)
    counts = read_weights(rows["weight"], job) if "weight" in rows.column_names else None
    is_counted = np.ones(len(rows), bool) if counts is None else counts > 0
    is_labelled, is_spare = is_known & is_counted, ~is_known & is_counted
    if not settings.get("self_training"):
        note_unlabelled(int(is_spare.sum()), model, job)
    levels = [len(attribute.categories) for attribute, _ in read]
    everything = Examples(
        Cases([column for _, column in read], levels, answers, model.classes, counts),
        _keys(rows["key"], job) if "key" in rows.column_names else None,
        arrow.floats(rows["time"]) if "time" in rows.column_names else None,
    )

    def labelled(own: Array | None) -> Examples:
        if own is None and is_labelled.all():
            return everything
        own = np.arange(len(rows)) if own is None else own
        spare = everything.cases.take(own[is_spare[own]]) if settings.get("self_training") else None
        return replace(everything.take(own[is_labelled[own]]), unlabelled=spare)

    whole = labelled(None)
    groups = [whole]
    if "_group" in rows.column_names:
        groups = list(map(labelled, arrow.group_rows(arrow.groups_of(rows))))
    model = replace(model, attributes=tuple(attribute for attribute, _ in read))
    note_leaks([] if corpus else gives_away(whole.cases), model, job)
    model = replace(model, prior=whole.cases.prior if len(whole.cases) else model.prior)
    return Training(model, whole.cases, {number: each for number, each in enumerate(groups) if len(each.cases)}, corpus)


def note_unlabelled(rows: int, model: Predictor, job: Job) -> None:
    if rows:
        job.notices.append(f"Left out, as {model.target.name} is missing: {counted(rows, 'row')}.")


def note_leaks(attributes: Sequence[int], model: Predictor, job: Job) -> None:
    if attributes:
        job.notices.append(
            f"By itself, {' or '.join(model.attributes[at].name for at in attributes)} gives {model.target.name} away. "
            "If that is not known in time to predict, leave it out with RELATED TO * EXCLUDE (…)."
        )


def with_typicals(model: Predictor, cases: Cases) -> Predictor:
    if model.attributes[0].kind == TERMS:
        return model
    rows = cases.sample(TYPICAL_ROWS)
    return having_typicals(model, [tally_of(column[rows]).typical for column in cases.columns])


def having_typicals(model: Predictor, typicals: Sequence[float]) -> Predictor:
    pairs = zip(model.attributes, typicals, strict=True)
    return replace(model, attributes=tuple(replace(each, typical=typical) for each, typical in pairs))


def _keys(column: pa.ChunkedArray, job: Job) -> Array:
    """A row with no key is a key by itself."""
    codes = arrow.encode(column, job, np.int64)[0]
    codes[codes < 0] = -1 - np.arange(column.null_count)
    return codes
