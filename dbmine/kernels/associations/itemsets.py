"""All frequent itemsets of one group's baskets, searched on several threads and within the limits."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.associations.baskets import Baskets, frequent_database
from dbmine.kernels.associations.growth import grow
from dbmine.kernels.associations.records import Bounds, expand
from dbmine.kernels.job import MAX_CELLS, Array, Job

WAYS_OUT = "Raise support, set a lower max_length, mine fewer items"
_GRAIN = 5_000  # occurrences that are worth a part of the search


class Itemsets(NamedTuple):
    offsets: Array  # itemset i is items[offsets[i]:offsets[i + 1]], ascending
    items: Array
    counts: Array


class Allowance(NamedTuple):
    """How much a search may find."""

    itemsets: int
    too_many: str  # what to say beyond that
    itemset_bytes: float  # memory that each itemset will take, apart from its items
    item_bytes: float


def frequent_itemsets(
    baskets: Baskets, min_count: int, lengths: tuple[int, int], allowance: Allowance, job: Job
) -> Itemsets:
    database = frequent_database(baskets, min_count, job)
    parts = min(job.parts_for(len(database.occurrences), _GRAIN, per_thread=16), max(len(database.items), 1))
    max_itemsets = min(allowance.itemsets, job.free_memory / allowance.itemset_bytes)
    max_items = min(MAX_CELLS, job.free_memory / allowance.item_bytes)
    finished: list[tuple[float, float]] = []

    def totals() -> tuple[float, float]:
        return sum(found[0] for found in finished), sum(found[1] for found in finished)

    def search(part: int) -> tuple[Array, int, int]:
        itemsets, items = totals()
        bounds = Bounds(min_count, *lengths, float(max_itemsets - itemsets), float(max_items - items))
        records, size, own_itemsets, own_items = grow(database, part, parts, bounds, job.stop)
        finished.append((own_itemsets, own_items))
        itemsets, items = totals()
        if itemsets > allowance.itemsets:
            raise job.past_limit(allowance.too_many, f"{WAYS_OUT}, or raise max_results")
        job.need(itemsets * allowance.itemset_bytes + items * allowance.item_bytes, WAYS_OUT)
        check_cells(items, job)
        return records[:size], int(own_itemsets), int(own_items)

    found = job.map(search, range(parts), progress=0.8)
    rows, cells = [0], [0]
    for _, own_itemsets, own_items in found:
        rows.append(rows[-1] + own_itemsets)
        cells.append(cells[-1] + own_items)
    result = Itemsets(np.empty(rows[-1] + 1, np.int32), np.empty(cells[-1], np.int32), np.empty(rows[-1], np.int64))
    result.offsets[0] = 0
    bounds = Bounds(min_count, *lengths, 0.0, 0.0)
    job.map(lambda part: expand(found[part][0], bounds, rows[part], cells[part], *result), range(parts))
    return result


def check_cells(items: float, job: Job) -> None:
    if items > MAX_CELLS:
        raise job.past_limit(f"A result can hold at most {MAX_CELLS:,} items in all", WAYS_OUT)
