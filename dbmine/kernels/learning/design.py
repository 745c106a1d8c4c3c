"""Rows as the terms of a linear model, and the inverse of their cross products."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.kernels.job import Array, spans

BLOCK_CELLS = 2**17  # that stay in the cache


@dataclass(frozen=True)
class Design:
    """The terms are the constant 1, numbers, and then indicators. Only these last load the compiler."""

    numbers: Array  # [term, row]
    flags: Array  # [attribute, row], uint16: the attribute's term that is 1, or `width` if none is
    exclusive: Array  # [term]: whether it is of the attribute with the most indicators, of which no row has two

    @property
    def width(self) -> int:
        return len(self.exclusive)

    def only(self, kept: Array) -> "Design":
        if kept.all():
            return self
        places = np.where(np.append(kept, False), np.append(kept, False).cumsum() - 1, kept.sum()).astype(np.uint16)
        return Design(self.numbers[kept[: len(self.numbers)]], places[self.flags], self.exclusive[kept])

    def dense(self) -> Array:
        """[row, term], without the constant."""
        if not len(self.flags):
            return self.numbers[1:].T
        terms = np.zeros((self.width + 1, self.numbers.shape[1]))
        terms[: len(self.numbers)] = self.numbers
        terms[self.flags, np.arange(terms.shape[1])] = 1
        return terms[1:-1].T

    def sparse(self) -> Any:
        """The same as a csr_array."""
        from scipy.sparse import csr_array

        count, rows = self.numbers.shape
        entries = np.ones((rows, count - 1 + len(self.flags)))
        places = np.empty(entries.shape, np.int32)
        entries[:, : count - 1], entries[:, count - 1 :] = self.numbers[1:].T, self.width > self.flags.T
        places[:, : count - 1] = np.arange(count - 1)
        places[:, count - 1 :] = np.minimum(self.flags, self.width - 1).T - 1
        starts = np.arange(rows + 1, dtype=np.int32 if entries.size < 2**31 else np.int64) * entries.shape[1]
        terms = csr_array((entries.ravel(), places.ravel(), starts), (rows, self.width - 1))
        terms.eliminate_zeros()
        return terms

    def margins(self, weights: Array) -> Array:
        """Each row's product with a weight for each term."""
        return np.asarray(
            weights[: len(self.numbers)] @ self.numbers + sum(map(np.append(weights, 0).take, self.flags))
        )

    def products(self, weights: Array, target: Array | None = None) -> Array:
        """The weighted cross products of the terms and then a target, which is 0 unless it is given."""
        products, (count, rows) = np.zeros((self.width + 1,) * 2), self.numbers.shape
        target, dense = np.zeros(rows) if target is None else target, np.zeros((count + 1,) * 2)
        for begin, end in spans(rows, rows // max(BLOCK_CELLS // count, 2 * count) + 1):
            rooted = np.vstack([self.numbers[:, begin:end], target[begin:end]])
            rooted *= np.sqrt(weights[begin:end])
            dense += rooted @ rooted.T
        if len(self.flags):
            from dbmine.kernels.learning.indicators import add_products

            add_products(self.numbers, self.flags, np.array(target), np.array(weights), products)
        own = np.append(np.arange(count), self.width)
        products[np.ix_(own, own)] = dense
        return products


class Inverse:
    """Of cross products with `added` on their diagonal.

    The exclusive terms have a diagonal block, so only its Schur complement is inverted, however many they are.
    """

    def __init__(self, products: Array, exclusive: Array, added: Array) -> None:
        self._lone, self._rest = np.flatnonzero(exclusive), np.flatnonzero(~exclusive)
        self._diagonal, rest = (products.diagonal() + added)[self._lone], products[self._rest]
        self._shares = rest[:, self._lone] / self._diagonal
        complement = rest[:, self._rest] + np.diag(added[self._rest]) - self._shares @ rest[:, self._lone].T
        self._core = np.linalg.inv(complement)

    def times(self, vector: Array) -> Array:
        product = np.empty(len(vector))
        product[self._rest] = self._core @ (vector[self._rest] - self._shares @ vector[self._lone])
        product[self._lone] = vector[self._lone] / self._diagonal - product[self._rest] @ self._shares
        return product

    def diagonal(self, change: Array | None = None) -> Array:
        """`change` maps the first terms to others, whose diagonal is then given."""
        diagonal = np.empty(len(self._lone) + len(self._rest))
        diagonal[self._rest] = self._core.diagonal()
        diagonal[self._lone] = 1 / self._diagonal + ((self._core @ self._shares) * self._shares).sum(axis=0)
        if change is not None:
            size = change.shape[1]
            diagonal[:size] = ((change @ self._core[:size, :size]) * change).sum(axis=1)
        return diagonal
