"""Forms that take a row as a vector of numbers: linear models, networks and support vectors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dbmine.kernels.job import Array
from dbmine.models.forms.form import LOGISTIC, Form, Scope, Stored, linked, number
from dbmine.quoting import let, listed, total

_FEW_INDICATORS = 16


@dataclass(frozen=True)
class Encoding(Stored):
    """The vector has products of standardized numbers, in which a missing one is 0, and then indicators."""

    numbers: Array  # attributes
    centres: Array
    scales: Array
    factors: Array  # [product, factor]: indexes into `numbers`, padded with -1
    indicators: Array  # [indicator, 2]: an attribute and a code, which is -1 for missing

    @property
    def width(self) -> int:
        return len(self.factors) + len(self.indicators)

    def products(self, values: Sequence[str]) -> list[str]:
        standard = [
            f"coalesce(({values[attribute]} - {number(centre)}) / {number(scale)}, 0)"
            for attribute, centre, scale in zip(self.numbers, self.centres, self.scales, strict=True)
        ]
        return [" * ".join(standard[factor] for factor in own if factor >= 0) for own in self.factors]

    def codes(self, values: Sequence[str]) -> Iterator[tuple[Array, str]]:
        """For each attribute that has indicators: which they are, and SQL for its code."""
        for attribute in np.unique(self.indicators[:, 0]):
            own, value = np.flatnonzero(self.indicators[:, 0] == attribute), values[attribute]
            is_category = self.indicators[own, 1].max() >= 0
            yield own, f"coalesce({value}, -1)" if is_category else f"-({value} IS NULL)::INTEGER"

    def vector(self, values: Sequence[str], scope: Scope, most: float = math.inf) -> str:
        """Without the attributes that have more than `most` indicators."""
        pieces = [f"[{listed(self.products(values))}]::DOUBLE[]"]
        for own, code in (each for each in self.codes(values) if len(each[0]) <= most):
            pieces.append(
                f"list_transform({scope.array(self.indicators[own, 1])}, lambda _code: (_code = {code})::DOUBLE)"
            )
        return f"list_concat({listed(pieces)})" if len(pieces) > 1 else pieces[0]

    def dot(self, weights: Array, values: Sequence[str], scope: Scope) -> list[str]:
        """The terms of the vector's product with some weights, without the vector."""
        terms = [
            f"{number(weight)} * {each}" for weight, each in zip(weights, self.products(values), strict=False) if weight
        ]
        for own, code in self.codes(values):
            terms.append(f"coalesce({scope.array(self._effects(own, weights))}[{code} + 2], 0)")
        return terms

    def dots(self, weights: Array, values: Sequence[str], scope: Scope) -> tuple[str, Array, list[str]]:
        """The products with weights [unit, term]: a short vector, its weights, and what else `_unit` is to add.

        An attribute with many indicators is looked up, and so stays out of the vector.
        """
        is_short, others = np.ones(self.width, bool), []
        for own, code in (each for each in self.codes(values) if len(each[0]) > _FEW_INDICATORS):
            is_short[len(self.factors) + own] = False
            effects = scope.array(self._effects(own, weights.T).ravel())
            others.append(f"coalesce({effects}[({code} + 1) * {len(weights)} + _unit], 0)")
        return self.vector(values, scope, _FEW_INDICATORS), weights[:, is_short], others

    def _effects(self, own: Array, weights: Array) -> Array:
        """The weights of one attribute's indicators, by its code plus 1."""
        effects = np.zeros((self.indicators[own, 1].max() + 2, *weights.shape[1:]))
        effects[self.indicators[own, 1] + 1] = weights[len(self.factors) + own]
        return effects


@dataclass(frozen=True)
class Layers(Form):
    """Linear maps with rectifiers between them. With one, it is a linear model."""

    encoding: Encoding
    sizes: Array  # of the vector and of each layer
    weights: Array  # for each layer in turn, [output, input]
    biases: Array
    link: int

    def score(self, values: Sequence[str], scope: Scope) -> str:
        outputs = int(self.sizes[-1])
        if len(self.biases) == 1:
            return linked(
                total([number(self.biases[0]), *self.encoding.dot(self.weights, values, scope)]), 1, self.link
            )
        vector, weights, biases = "", self.weights, self.biases
        for layer, (inputs, size) in enumerate(pairwise(self.sizes), 2):
            rows, others = weights[: size * inputs].reshape(size, inputs), list[str]()
            if not vector:
                vector, rows, others = self.encoding.dots(rows, values, scope)
            own = total(["list_dot_product(_weights, _inputs)", f"{scope.array(biases[:size])}[_unit]", *others])
            own = own if layer == len(self.sizes) else f"greatest({own}, 0)"
            vector = let("_inputs", vector, f"list_transform({scope.array(rows)}, lambda _weights, _unit: {own})")
            weights, biases = weights[size * inputs :], biases[size:]
        return linked(f"{vector}[1]" if outputs == 1 else vector, outputs, self.link)


@dataclass(frozen=True)
class SupportVectors(Form):
    """The kernel is exp(-gamma |x - v|²), or with a degree, (gamma x·v + 1) to that power."""

    encoding: Encoding
    vectors: Array
    weights: Array  # [output, vector]
    biases: Array
    gamma: float
    degree: int

    def score(self, values: Sequence[str], scope: Scope) -> str:
        if self.degree:
            kernel = f"pow({number(self.gamma)} * list_dot_product(_vector, _point) + 1, {self.degree})"
        else:
            kernel = f"exp({number(-self.gamma)} * list_distance(_vector, _point) ** 2)"
        near = f"list_transform({scope.array(self.vectors)}, lambda _vector: {kernel})"
        own = f"list_dot_product(_weights, _near) + {scope.array(self.biases)}[_output]"
        margins = f"list_transform({scope.array(self.weights)}, lambda _weights, _output: {own})"
        margins = let("_near", let("_point", self.encoding.vector(values, scope), near), margins)
        return linked(f"{margins}[1]" if len(self.biases) == 1 else margins, len(self.biases), LOGISTIC)
