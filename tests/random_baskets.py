"""Seeded inputs for property tests."""

import pyarrow as pa


def random_baskets(rng):
    """Small and of any density, with repeats, NULLs, empty baskets and items that always go together."""
    items = rng.sample(range(-3, 60), rng.randint(1, 9))
    chances = [rng.choice([0.1, 0.3, 0.6, 0.9, 1]) for _ in items]
    baskets = []
    for _ in range(rng.randint(1, 60)):
        basket = [item for item, chance in zip(items, chances, strict=True) if rng.random() < chance]
        basket += [61] * (items[0] in basket) + basket[: rng.randint(0, 1)] + [None] * (rng.random() < 0.1)
        baskets.append(basket)
    return baskets


def sparse_baskets(rng, size, items, longest=7):
    """Many baskets over a long-tailed range of items, with a few planted sets. These are mined as rows, not bitmaps."""
    weights = [1 / (item + 2) for item in range(items)]
    planted = [rng.sample(range(items), 4) for _ in range(10)]
    draws = iter(rng.choices(range(items), weights, k=size * longest))
    return [
        [next(draws) for _ in range(rng.randint(0, longest))] + (rng.choice(planted) if rng.random() < 0.02 else [])
        for _ in range(size)
    ]


def store(runner, baskets, rng, item_type="INTEGER"):
    """Make the table t(basket, item). Keys are dense or sparse, and rows in order or shuffled. Gives the keys."""
    keys = rng.choice([range(len(baskets)), rng.sample(range(-(10**15), 10**15), len(baskets))])
    rows = [(key, item) for key, basket in zip(keys, baskets, strict=True) for item in basket or [None]]
    if rng.random() < 0.5:
        rng.shuffle(rows)
    table = pa.table([pa.array(column, pa.int64()) for column in zip(*rows, strict=True)], ["basket", "item"])
    runner.db.connection.from_arrow(table).query(
        "rows", f"CREATE OR REPLACE TABLE t AS SELECT basket, item::{item_type} AS item FROM rows"
    )
    return keys
