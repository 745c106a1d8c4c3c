"""The kernel that plans call: patterns or rules for each group, within the limits on all groups together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dbmine.errors import counted
from dbmine.kernels.associations.itemsets import check_cells
from dbmine.kernels.associations.search import least_counts
from dbmine.kernels.job import Columns, Group, Job
from dbmine.kernels.sequences.log import WAYS_OUT
from dbmine.kernels.sequences.search import Found, Search, Wish, most_frequent, quickly
from dbmine.kernels.sequences.trie import COUNT, LENGTH, spelt

_COPIES = 3  # of a result that are alive while DuckDB sorts it and hands it over


def mine(
    groups: Sequence[Group],
    job: Job,
    support: str,
    floors: tuple[int, int, int],
    max_results: int,
    top: int | None,
    may_rise: bool,
    **given: Any,
) -> list[Columns]:
    """With `top`, only so many of the most frequent results are needed. A support that `may_rise` is only a guess."""
    wish, results = Wish(**given), 0
    searches = [Search(group, wish, job) for group in groups]
    least = least_counts([search.total for search in searches], support, floors)
    raised: list[int] = []
    what = "patterns" if wish.confidence is None else "rules"

    def mine_group(index: int) -> Columns:
        nonlocal results
        search = searches[index]
        most = int(search.counts.max(initial=0))
        if may_rise:
            found, count = quickly(search.at, int(least[index]), most)
            raised.extend([count] * (count > int(least[index])))
        else:
            found = most_frequent(search.at, top, least[index], most) if top else search.at(least[index])
        results += len(found.chosen)
        if results > max_results and not (top and top * len(groups) <= max_results):
            too_many = f"There are more {what} than max_results ({max_results:,})"
            raise job.past_limit(too_many, f"{WAYS_OUT}, or raise max_results")
        items = int(found.nodes[found.chosen, LENGTH].sum())
        check_cells(items, job)
        job.keep((56 * len(found.chosen) + (20 + job.label_bytes) * items) * _COPIES, WAYS_OUT)
        return {**_columns(found), "n": np.full(len(found.chosen), search.total)}

    columns = job.each_group(groups, mine_group)
    if raised:
        where = f"in {counted(len(raised), 'group')}, up " * (len(groups) > 1)
        job.notices.append(f"To keep the search short, the least count was raised {where}to {max(raised):,}.")
    if not results:
        job.notices.append(f"No {what}. {_advice(searches, least, wish)}")
    return columns


def _columns(found: Found) -> Columns:
    nodes, labels = found.nodes, found.labels
    both = nodes[found.chosen, COUNT].astype(np.int64)
    if not found.sides:
        return {"pattern": spelt(nodes, found.chosen, labels), "n_both": both}
    left, right, waits = found.sides
    return {
        "antecedent": spelt(nodes, left, labels),
        "consequent": spelt(nodes, right, labels),
        "n_both": both,
        "n_left": nodes[left, COUNT].astype(np.int64),
        "n_right": nodes[right, COUNT].astype(np.int64),
        "wait": waits,
    }


def _advice(searches: Sequence[Search], least: Sequence[int], wish: Wish) -> str:
    most = [int(search.counts.max(initial=0)) for search in searches]
    if not any(most):
        return "The input has no items."
    if all(own < needed for own, needed in zip(most, least, strict=True)):
        return f"The commonest item is in {counted(max(most), 'sequence')}, where {min(least):,} are needed."
    return f"Lower support{' or confidence' * (wish.confidence is not None)}, or widen the limits on length and time."
