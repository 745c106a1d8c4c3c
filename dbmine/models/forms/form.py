"""What every form has, and the pieces of SQL that forms share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.job import Array
from dbmine.models.attributes import Attribute
from dbmine.quoting import let, list_text

FOUND = "_dbmine_found"  # a list of what a kernel has found for the row
IDENTITY, LOGISTIC = range(2)  # links. With more than one output, the logistic one is softmax


@dataclass
class Scope:
    """The arrays that a scoring query needs.

    Each is a column of one row that is joined to all others: text in one subquery, cast to a list in the next. DuckDB
    then reads it once. A list literal would be a value for each element, copied while binding and for each chunk.
    """

    texts: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    variant: str = "0"  # SQL for which attribute, from 1, has been given its typical value
    lead: str = "_dbmine_array_"  # of the columns' names

    def array(self, values: Array, ends: Array | None = None) -> str:
        """With `ends`, or with two dimensions, it is a list of lists."""
        if values.ndim == 2:
            ends = np.arange(1, len(values) + 1) * values.shape[1]
        kind = "DOUBLE[]" if values.dtype.kind == "f" else "INTEGER[]"
        pieces = arrow.wrap(values.astype(float if values.dtype.kind == "f" else int).ravel()).cast(pa.string())
        if ends is not None:
            pieces, kind = _joined(pieces, ends, ","), f"{kind}[]"
        text = _joined(pieces, np.array([len(pieces)]), "," if ends is None else "],[")[0].as_py()
        return self.named(f"[{text}]" if ends is None else f"[[{text}]]", kind)

    def words(self, texts: Sequence[str]) -> str:
        return self.named(list_text(texts), "VARCHAR[]")

    def named(self, text: str, type_name: str) -> str:
        name = f"{self.lead}{len(self.texts)}"
        self.texts[name], self.types[name] = text, type_name
        return name


@dataclass(frozen=True)
class Stored:
    """Arrays, and groups of them, that are stored by their names. A field that is at its default is not stored."""

    def arrays(self) -> Iterator[tuple[str, Array]]:
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, Stored):
                yield from ((f"{each.name}.{name}", array) for name, array in value.arrays())
            elif isinstance(value, np.ndarray) or value != each.default:
                yield each.name, np.asarray(value)

    @classmethod
    def of(cls, arrays: Mapping[str, Array], lead: str = "") -> Self:
        given: dict[str, Any] = {}
        for each in fields(cls):
            if isinstance(each.type, type) and is_dataclass(each.type) and issubclass(each.type, Stored):
                given[each.name] = each.type.of(arrays, f"{lead}{each.name}.")
            elif each.default is MISSING or lead + each.name in arrays:
                array = arrays[lead + each.name]
                given[each.name] = array if array.ndim else array.item()
        return cls(**given)


@dataclass(frozen=True)
class Form(Stored):
    needs_kernel: ClassVar[bool] = False  # its SQL only reads FOUND

    def score(self, values: Sequence[str], scope: Scope) -> str:
        """SQL for a predicted number, for the second of two classes' probability, or for a list of each class's.

        `values` is SQL for each attribute: a finite DOUBLE or a code, or NULL.
        """
        raise NotImplementedError

    def reasons(self, values: Sequence[str], scope: Scope, attributes: Sequence[Attribute]) -> str | None:
        """SQL for a list of texts, if the form has reasons of its own."""
        return None


def number(value: float) -> str:
    text = repr(float(value))
    return f"'{text}'::DOUBLE" if "n" in text else text if "e" in text else f"{text}e0"


def linked(margin: str, outputs: int, link: int) -> str:
    if link == IDENTITY:
        return margin
    if outputs == 1:
        return f"1 / (1 + exp(least(-({margin}), 700)))"
    odds = let("_top", "list_max(_margins)", "list_transform(_margins, lambda _margin: exp(_margin - _top))")
    shares = let("_all", "list_sum(_odds)", "list_transform(_odds, lambda _own: _own / _all)")
    return let("_odds", let("_margins", margin, odds), shares)


def row_of(table: Array, row: str, scope: Scope) -> str:
    """SQL for a row of a table of scores, counted from 1."""
    return f"{scope.array(table[:, 0] if table.shape[1] == 1 else table)}[{row}]"


def _joined(texts: pa.Array, ends: Array, separator: str) -> pa.Array:
    return pc.binary_join(arrow.cut(texts, np.diff(ends, prepend=0)), arrow.texts([separator])[0])
