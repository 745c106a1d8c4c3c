"""Rows in two dimensions: by their two numbers, or else by the first principal components of their attributes."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from dbmine.display.pictures.columns import finite, sampled
from dbmine.display.pictures.marks import Spec, measure
from dbmine.display.pictures.subject import POINTS, Row, Subject, text
from dbmine.errors import DataError
from dbmine.kernels.attributes.names import is_named_as_id
from dbmine.language.syntax import Clause
from dbmine.prepare.types import element_type, is_moment, is_number
from dbmine.quoting import listed, name

_ATTRIBUTES = 200
_CATEGORIES = 10


def projected(subject: Subject, selected: str, added: Collection[str], first: str = "true") -> tuple[list[Row], Spec]:
    """Rows with `x`, `y` and what is selected, and their axes. A sample begins with those for which `first` holds."""
    own = [column for column in subject.types if column.removeprefix(subject.prefix) not in added]
    names = [each.name for each in subject.listed(Clause.RELATED_TO) if each.name in own] or own
    names = ([each for each in names if not is_named_as_id(each)] or names)[:_ATTRIBUTES]
    if not names:
        raise DataError("The result has no attribute to place its rows by. Write DISPLAY AS bars.")
    most = POINTS // subject.panels
    if (count := subject.count()) > most:
        subject.note(f"A sample of {most:,} of {count:,} rows" + ", outliers first" * (first != "true"))
    values = listed(f"{_value(name(each), subject.types[each])} AS v{at}" for at, each in enumerate(names))
    rows = subject.read(f"SELECT {selected}, {values} FROM {sampled('result', most, first)}")
    columns = [[row.pop(f"v{at}") for row in rows] for at in range(len(names))]
    numbers = [at for at, each in enumerate(names) if is_number(subject.types[each])]
    if len(numbers) == 2:
        places, titles = list(zip(*(columns[at] for at in numbers), strict=True)), [names[at] for at in numbers]
    elif len(names) == len(numbers) == 1:
        places, titles = [(value, at / len(rows)) for at, value in enumerate(columns[0])], [names[0], ""]
    else:
        places, titles = _components(np.hstack([_coded(column) for column in columns]))
        subject.note(f"On the first two principal components of {len(names)} standardized attributes")
    axes = {"x": measure("x", titles[0]), "y": measure("y", titles[1], **({} if titles[1] else {"axis": None}))}
    return [row | {"x": x, "y": y} for row, (x, y) in zip(rows, places, strict=True)], axes


def _value(column: str, kind: str) -> str:
    if is_number(element_type(kind) or ""):
        return f"{column}::DOUBLE[]"
    return finite(column) if is_number(kind) else finite(f"epoch({column})") if is_moment(kind) else text(column)


def _coded(column: Sequence[Any]) -> Any:
    """A category's indicators, or numbers in standard deviations with the missing ones at the mean."""
    if isinstance(column[0], str):
        common = [value for value, count in Counter(column).most_common(_CATEGORIES) if count > 1]
        flags = np.array([[value == each for each in common] for value in column], float) / np.sqrt(2)
        return flags - flags.mean(axis=0)
    vectors = [value if isinstance(value, list) else [value] for value in column]
    width = max(map(len, vectors))
    numbers = np.ma.masked_invalid(np.array([each + [None] * (width - len(each)) for each in vectors], float))
    centred = (numbers - numbers.mean(axis=0)).filled(0)
    return centred / (np.sqrt(centred.var(axis=0).sum()) or 1)


def _components(matrix: Any) -> tuple[list[Any], list[str]]:
    matrix = np.pad(matrix, ((0, 0), (0, 2)))
    variances, directions = np.linalg.eigh(matrix.T @ matrix)
    shares = variances[::-1][:2].clip(0) / (variances.sum() or 1)
    titles = [f"component {at} ({share:.0%} of the variance)" for at, share in enumerate(shares, 1)]
    return (matrix @ directions[:, ::-1][:, :2]).round(4).tolist(), titles
