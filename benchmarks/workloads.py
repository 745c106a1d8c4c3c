"""What is mined. Every workload is a table `sales` of (basket, item) rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Workload:
    name: str
    source: str | int  # a file below the data folder, or a number of rows to generate
    count: int  # the least number of baskets
    knowledge: str = "frequent itemsets"
    confidence: float = 0.5

    @property
    def is_rules(self):
        return self.knowledge == "association rules"

    @property
    def statement(self):
        confidence = f", confidence {self.confidence}" if self.is_rules else ""
        return f"FIND {self.knowledge} RELATED TO item PER basket FROM sales WITH count {self.count}{confidence}"

    def load(self, connection, data: Path):
        if isinstance(self.source, int):
            for part, generated in enumerate(planted_baskets(self.source)):  # noqa: B007
                verb = "INSERT INTO sales" if part else "CREATE TABLE sales AS"
                connection.sql(f"{verb} SELECT basket, printf('product %06d', item) AS item FROM generated")
            return
        if self.source.endswith(".dat.gz"):
            query = """
                SELECT basket::INTEGER AS basket, unnest(items)::INTEGER AS item
                FROM (SELECT row_number() OVER () AS basket, items FROM read_baskets($path, separator := ' '))
            """
        elif self.source.endswith(".parquet"):
            query = "SELECT InvoiceNo AS basket, StockCode AS item FROM read_parquet($path) WHERE Quantity > 0"
        else:
            query = "FROM read_csv($path)"
        connection.sql(f"CREATE TABLE sales AS {query}", params={"path": str(data / self.source)})

    def digests(self, connection, result):
        sets = ("antecedent", "consequent") if self.is_rules else ("itemset",)
        total = connection.sql("SELECT count(DISTINCT basket) FROM sales").fetchall()[0][0]
        row = f"hash({', '.join(f'list_sort({name}::VARCHAR[])' for name in sets)}, round(support * {total}))"
        digests = f"count(*), sum({row}), sum({row}) FILTER (len({sets[-1]}) = 1)"
        return connection.from_arrow(result).aggregate(digests).fetchall()[0]


def planted_baskets(rows, items=20_000, patterns=2_000, seed=0):
    """About `rows` rows, in parts. A basket has six items of a long-tailed range, and most of one planted pattern."""
    rng = np.random.default_rng(seed)
    popularity = 1 / (np.arange(items) + 10)
    names = rng.permutation(items)

    def draw(size):
        return names[rng.choice(items, size, p=popularity / popularity.sum())]

    planted, lengths = draw((patterns, 8)), rng.integers(2, 9, patterns)
    weights = rng.exponential(size=patterns)
    for first in range(0, rows // 10, 100_000):
        baskets = np.arange(first, min(first + 100_000, rows // 10))
        chosen = rng.choice(patterns, len(baskets), p=weights / weights.sum())
        is_bought = (np.arange(8) < lengths[chosen, None]) & (rng.random((len(baskets), 8)) < 0.8)
        cells = np.hstack([draw((len(baskets), 6)), np.where(is_bought, planted[chosen], -1)])
        yield pa.table({"basket": baskets[np.nonzero(cells >= 0)[0]], "item": cells[cells >= 0]})


LARGEST = Workload("generated 20M", 20_000_000, 400)
TENTH = Workload("generated 2M", 2_000_000, 40)
CONDENSED = {
    kind: [
        Workload(name, f"itemsets/{name}.dat.gz", count, f"{kind} itemsets")
        for name, count in [
            ("chess", 1598),
            ("mushroom", 407),
            ("connect", 47290),
            ("retail", 18),
            ("T10I4D100K", 100),
            ("BMS1", 60),
            ("BMS2", 16),
        ]
    ]
    for kind in ("closed", "maximal")
}
FREQUENT = [
    Workload("retail", "itemsets/retail.dat.gz", 9),
    Workload("T10I4D100K", "itemsets/T10I4D100K.dat.gz", 10),
    Workload("Groceries rules", "baskets/groceries.csv.gz", 10, "association rules"),
    Workload("Online Retail rules", "baskets/online_retail.parquet", 125, "association rules"),
    LARGEST,
    Workload("BMS2", "itemsets/BMS2.dat.gz", 16),
    Workload("mushroom", "itemsets/mushroom.dat.gz", 407),
    Workload("chess", "itemsets/chess.dat.gz", 1598),
    Workload("connect", "itemsets/connect.dat.gz", 54046),
]
