"""A missing number is given the value that like rows have. At the mean, it would set its row apart from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbmine.kernels.job import Array, Job, spans
from dbmine.kernels.space.donors import nearest_donors
from dbmine.learners.space import first_different
from dbmine.models.forms.outliers import Norms
from dbmine.models.forms.space import Space

_DONORS, _NEAREST = 1000, 5
_BLOCK = 2000  # rows that are held against the donors at once


def filled(columns: Sequence[Array], training: Sequence[Array] | Array, norms: Norms, job: Job) -> Sequence[Array]:
    """With the median of the nearest complete training rows, by the attributes that the row has."""
    gappy = {at: gaps for at, own in enumerate(columns) if own.dtype.kind == "f" and (gaps := np.isnan(own)).any()}
    if not gappy or not (donors := _donors(training)).size:
        return columns
    rows, is_number = np.flatnonzero(np.any(list(gappy.values()), axis=0)), norms.rarities.table_starts < 0
    found = [own.copy() if at in gappy else own for at, own in enumerate(columns)]

    def fill(part: tuple[int, int]) -> None:
        own = rows[slice(*part)]
        values = np.array([column[own] for column in columns], float)
        nearest = nearest_donors(values, donors, np.array(norms.spreads), is_number, min(_NEAREST, donors.shape[1]))
        for at, gaps in gappy.items():
            found[at][own[gaps[own]]] = np.median(donors[at][nearest[gaps[own]]], axis=1)

    job.map(fill, spans(len(rows), 1 + len(rows) // _BLOCK))
    return found


def unfilled(space: Space, training: Sequence[Array]) -> Space:
    """With no fixed place for the missing numbers that `filled` can give."""
    is_known = np.array([not np.isnan(each).all() for each in training])[space.attributes] & (space.table_starts < 0)
    return replace(space, fills=np.where(is_known & are_complete(training).any(), np.nan, space.fills))


def are_complete(columns: Sequence[Array] | Array) -> Array:
    """Whether each row has every number that any row has."""
    gaps = [own for each in columns if not (own := np.isnan(each)).all()]
    return np.asarray(~np.any(gaps, axis=0)) if gaps else np.zeros(len(columns[0]), bool)


def _donors(training: Sequence[Array] | Array) -> Array:
    """[attribute, row]: some different complete rows, whatever the order of all."""
    is_complete = are_complete(training)
    return first_different(np.array([each.compress(is_complete) for each in training], float), _DONORS)
