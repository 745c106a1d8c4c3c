"""Under a hierarchy, no itemset has an item together with its own ancestor."""

from collections.abc import Sequence

import numpy as np

from dbmine.kernels.associations.itemsets import Itemsets
from dbmine.kernels.jit import kernel
from dbmine.kernels.job import Array


def ancestors_of(pairs: Sequence[Sequence[int]], codes: Array) -> Array:
    """From the codes of items and ancestors to a row of ancestors for each item, filled up with -1."""
    known = np.array(pairs, np.int64).reshape(-1, 2)
    items, above = np.searchsorted(codes, np.unique(known[np.isin(known, codes).all(axis=1)], axis=0)).T
    turns = np.arange(len(items)) - np.searchsorted(items, items)
    ancestors = np.full((len(codes), turns.max(initial=-1) + 1), -1, np.int32)
    ancestors[items, turns] = above
    return ancestors


def without_kin(found: Itemsets, ancestors: Array) -> Itemsets:
    """The search drops nearly all such itemsets, but not those of two perfect extensions."""
    return found.where(_are_unrelated(found.offsets, found.items, ancestors)) if ancestors.size else found


@kernel
def _are_unrelated(offsets: Array, items: Array, ancestors: Array) -> Array:
    answers = np.ones(len(offsets) - 1, np.bool_)
    for itemset in range(len(answers)):
        for at in range(offsets[itemset], offsets[itemset + 1]):
            for turn in range(ancestors.shape[1]):
                for other in range(offsets[itemset], offsets[itemset + 1]):
                    answers[itemset] &= items[other] != ancestors[items[at], turn]
    return answers
