"""A model as rows of the catalog's tables, and back. docs/models.md describes the format."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array
from dbmine.models.attributes import Attribute
from dbmine.models.clustering import Clustering
from dbmine.models.forms.clusters import Centres, Clusters, Members, Mixture
from dbmine.models.forms.form import Form
from dbmine.models.forms.intervals import Bayes, RuleList
from dbmine.models.forms.outliers import Ellipsoid, FarFromCentres, Fences, Isolation, Neighbourhood, Screen
from dbmine.models.forms.space import Neighbours
from dbmine.models.forms.terms import TermCentres, TermNeighbours, TermWeights
from dbmine.models.forms.trees import Ensemble, Tree
from dbmine.models.forms.vectors import Layers, SupportVectors
from dbmine.models.predictor import Predictor
from dbmine.models.row_model import Key, Part, RowModel
from dbmine.models.screening import Screening

# Each of these two sets has a fixture in tests/formats/.
FORMS: Mapping[str, type[Form]] = {
    "tree": Tree,
    "ensemble": Ensemble,
    "bayes": Bayes,
    "rule_list": RuleList,
    "layers": Layers,
    "support_vectors": SupportVectors,
    "neighbours": Neighbours,
    "centres": Centres,
    "mixture": Mixture,
    "members": Members,
    "fences": Fences,
    "ellipsoid": Ellipsoid,
    "isolation": Isolation,
    "far_from_centres": FarFromCentres,
    "neighbourhood": Neighbourhood,
}
TERM_FORMS: Mapping[str, type[Form]] = {
    "term_weights": TermWeights,
    "term_neighbours": TermNeighbours,
    "term_centres": TermCentres,
}
ALL_FORMS = {**FORMS, **TERM_FORMS}
_WHOLE_MODEL = -1  # the part of parameters that belong to none
_FORM_NAMES = {form: name for name, form in ALL_FORMS.items()}

Figured = tuple[Part, str, Mapping[str, float]]  # with its method and its figures


def model_rows(model: RowModel, parts: Mapping[int, Figured]) -> dict[str, pa.Table]:
    """The rows of each table, with a part's number as `_group`. The keys of FOR EACH are not known here."""
    tables = {
        "columns": _columns(model),
        "parts": _parts(parts),
        "parameters": _parameters(model, parts),
        "figures": _figures(parts),
    }
    return {name: arrow.table(table) for name, table in tables.items()}


def _columns(model: RowModel) -> dict[str, pa.Array]:
    roles = [("attribute", *each) for each in enumerate(model.attributes)]
    if isinstance(model, Predictor):
        roles.append(("target", 0, model.target))
    own = [attribute for _, _, attribute in roles]
    categories = arrow.texts([text for each in own for text in each.categories])
    return {
        "role": arrow.texts([role for role, _, _ in roles]),
        "position": _integers(position for _, position, _ in roles),
        **{name: arrow.texts([getattr(each, name) for each in own]) for name in ("name", "source", "kind", "subject")},
        "categories": arrow.cut(categories, [len(each.categories) for each in own]),
        **{name: _integers(getattr(each, name) for each in own) for name in ("has_missing", "has_others")},
        "typical": arrow.wrap(np.array([each.typical for each in own], float)),
    }


def _parts(parts: Mapping[int, Figured]) -> dict[str, pa.Array]:
    return {
        "_group": _integers(parts),
        "method": arrow.texts([method for _, method, _ in parts.values()]),
        "form": arrow.texts([_FORM_NAMES[type(part.form)] for part, _, _ in parts.values()]),
        "classes": _lists((part.classes for part, _, _ in parts.values()), np.int32),
    }


def _parameters(model: RowModel, parts: Mapping[int, Figured]) -> dict[str, pa.Array]:
    arrays = []
    if isinstance(model, Predictor):
        whole = {"prior": model.prior, "cutoff": model.cutoff, "cost": model.cost or math.nan}
        arrays = [(_WHOLE_MODEL, name, np.asarray(value)) for name, value in whole.items()]
    arrays += [(number, name, array) for number, (part, _, _) in parts.items() for name, array in part.form.arrays()]
    return {
        "_group": _integers(number for number, _, _ in arrays),
        "name": arrow.texts([name for _, name, _ in arrays]),
        "shape": _lists((array.shape for _, _, array in arrays), np.int64),
        "is_whole": _integers(array.dtype.kind != "f" for _, _, array in arrays),
        "numbers": _lists((array for _, _, array in arrays), np.float64),
    }


def _figures(parts: Mapping[int, Figured]) -> dict[str, pa.Array]:
    figures = [(number, *figure) for number, (_, _, own) in parts.items() for figure in own.items()]
    values = np.array([value for _, _, value in figures], float)
    return {
        "_group": _integers(number for number, _, _ in figures),
        "name": arrow.texts([name for _, name, _ in figures]),
        "value": arrow.wrap(values, ~np.isnan(values)),
    }


def row_model_of(
    columns: Sequence[Mapping[str, Any]], parts: Sequence[Mapping[str, Any]], parameters: pa.Table
) -> RowModel:
    """`columns` and `parts` are in their order."""
    arrays: dict[int, dict[str, Array]] = {}
    for row, numbers in zip(parameters.drop_columns("numbers").to_pylist(), parameters["numbers"], strict=True):
        arrays.setdefault(row["part"], {})[row["name"]] = shaped(**row, numbers=arrow.view(numbers.values))

    def attributes(role: str) -> tuple[Attribute, ...]:
        own = ({**row, "categories": tuple(row["categories"])} for row in columns if row["role"] == role)
        return tuple(Attribute(*(row[each.name] for each in fields(Attribute))) for row in own)

    forms = [ALL_FORMS[row["form"]].of(arrays[row["part"]]) for row in parts]
    shared: dict[str, Any] = {
        "attributes": attributes("attribute"),
        "parts": tuple(
            Part(form, tuple(row["classes"]), tuple(row["keys"])) for form, row in zip(forms, parts, strict=True)
        ),
        "keys": tuple(Key(row["name"], row["source"], row["kind"]) for row in columns if row["role"] == "group"),
    }
    if isinstance(forms[0], Clusters | TermCentres):
        return Clustering(parts[0]["method"], **shared)
    if isinstance(forms[0], Screen):
        return Screening(**shared)
    prior, cutoff, cost = (arrays[_WHOLE_MODEL][name] for name in ("prior", "cutoff", "cost"))
    return Predictor(attributes("target")[0], prior, cutoff.item(), None if np.isnan(cost) else cost.item(), **shared)


def shaped(shape: Sequence[int], is_whole: bool, numbers: Sequence[float] | Array, **_: object) -> Array:
    return np.asarray(numbers, np.int64 if is_whole else np.float64).reshape(shape)


def _lists(pieces: Iterable[Any], dtype: type) -> pa.Array:
    flat: list[Array] = [np.asarray(piece, dtype).ravel() for piece in pieces]
    return arrow.cut(arrow.wrap(np.concatenate(flat)), list(map(len, flat)))


def _integers(values: Iterable[int]) -> pa.Array:
    return arrow.wrap(np.fromiter(values, np.int32))
