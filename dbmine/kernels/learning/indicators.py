"""Cross products with indicators, which are counts and sums by category."""

import numpy as np

from dbmine.kernels.jit import kernel, unsigned
from dbmine.kernels.job import Array


@kernel
def add_products(numbers: Array, flags: Array, target: Array, weights: Array, products: Array) -> None:
    """Of each indicator of a Design with every term, and with the target in the last place.

    A later attribute has later terms, so the lower half is filled and then mirrored. Until the end, the last row and
    column take what is added for a row that has none of an attribute's indicators.
    """
    weighted, sums = np.empty(len(numbers)), np.zeros(len(products))
    for row in range(len(weights)):
        weight = weights[row]
        for term in range(len(numbers)):
            weighted[term] = weight * numbers[term, row]
        for attribute in range(len(flags)):
            own = flags[attribute, row]
            sums[own] += weight * target[row]
            for term in range(len(numbers)):
                products[own, term] += weighted[term]
            for other in range(attribute + 1):
                products[own, flags[other, row]] += weight
    for own in range(len(numbers), len(products) - 1):
        products[own, -1] = products[-1, own] = sums[own]
        for term in range(own):
            if products[own, unsigned(term)]:
                products[term, own] = products[own, term]
