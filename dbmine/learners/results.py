"""A routine's findings as the rows that a plan picks its columns from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.learners.lesson import Table
from dbmine.models.shapes import CLASS, COUNTS, TEXT, TEXTS
from dbmine.quoting import list_text


def found_rows(tables: Mapping[int, Table], shape: Mapping[str, str], classes: Sequence[str]) -> pa.Table:
    """The tables of the groups as one. A column that a table lacks is NULL, and so is NaN."""
    sizes = [max((len(table[name]) for name in shape if name in table), default=0) for table in tables.values()]
    texts: list[list[Any]] = []
    numbers = []
    for name, kind in shape.items():
        pieces = [table.get(name, [None] * size) for table, size in zip(tables.values(), sizes, strict=True)]
        if kind == TEXT:
            texts.append([text for piece in pieces for text in piece])
        elif kind in (TEXTS, COUNTS):
            texts.append([list_text(each or ()) for piece in pieces for each in piece])
        elif kind == CLASS:
            texts.append([None if at is None else classes[at] for piece in pieces for at in piece])
        else:
            numbers.append(np.concatenate([np.empty(0), *(np.asarray(piece, float) for piece in pieces)]))
    count, flat = sum(sizes), np.array(numbers).T.ravel()
    return arrow.table(
        {
            "_group": arrow.wrap(np.fromiter(tables, np.int32).repeat(sizes)),
            "place": arrow.wrap(np.concatenate([np.empty(0, int), *map(np.arange, sizes)]) + 1),
            "texts": arrow.cut(
                arrow.texts([text for row in zip(*texts, strict=True) for text in row]), [len(texts)] * count
            ),
            "numbers": arrow.cut(arrow.wrap(flat, ~np.isnan(flat)), [len(numbers)] * count),
        }
    )
