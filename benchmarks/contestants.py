"""Each contestant's way from the table `sales` to an Arrow table with the user's own labels.

A peer gets its fastest route, and a threshold that is nudged so that its rounding loses nothing.
"""

from itertools import pairwise

import numpy as np
import pyarrow as pa

NUDGE = 1e-9
MEASURES = ["support", "confidence", "lift"]


def db_sql(db, workload):
    return db.sql(workload.statement).to_arrow_table()


def dmql(db, workload):
    return db.connection.sql("FROM dmql(?)", params=[workload.statement]).to_arrow_table()


def sparse_matrix(connection):
    """A CSR matrix of baskets by items, and the label of each column. Integers serve as they are."""
    from scipy import sparse

    columns, joins, labels = {}, "", None
    for name, type_name in zip(("basket", "item"), connection.table("sales").types, strict=True):
        columns[name] = name
        if str(type_name) == "VARCHAR":
            values = connection.sql(f"SELECT DISTINCT {name} FROM sales").to_arrow_table()
            connection.register(
                f"{name}s", values.append_column(f"{name}_code", pa.array(np.arange(len(values), dtype="i4")))
            )
            columns[name], joins = f"{name}_code", f"{joins} JOIN {name}s USING ({name})"
            labels = values[0].combine_chunks() if name == "item" else None
    codes = connection.sql(f"SELECT {columns['basket']}::INTEGER, {columns['item']} FROM sales{joins}").to_arrow_table()
    cells = (codes[0].to_numpy(), codes[1].to_numpy())
    del codes
    return sparse.csr_matrix((np.ones(len(cells[0]), bool), cells)), labels


def labeled(lists, labels):
    return lists if labels is None else pa.ListArray.from_arrays(lists.offsets, labels.take(lists.values))


def rusket(db, workload):
    from rusket import _rusket  # the Rust functions themselves, with none of the DataFrames around them

    matrix, labels = sparse_matrix(db.connection)
    total = np.count_nonzero(np.diff(matrix.indptr))
    miner = _rusket.lcm_from_csr if workload.knowledge == "closed itemsets" else _rusket.fpgrowth_from_csr
    counts, offsets, items = miner(matrix.indptr, matrix.indices, matrix.shape[1], workload.count, None)
    itemsets = pa.ListArray.from_arrays(offsets.view("i4"), items.view("i4"))
    if not workload.is_rules:
        return pa.table({"itemset": labeled(itemsets, labels), "support": counts / total})
    cells, ends = items.tolist(), offsets.tolist()
    lists = [sorted(cells[begin:end]) for begin, end in pairwise(ends)]
    left, right, values = _rusket.association_rules_inner(
        lists, (counts / total).tolist(), total, "confidence", workload.confidence - NUDGE, False, MEASURES
    )
    sides = [labeled(pa.array(side, pa.list_(pa.int32())), labels) for side in (left, right)]
    return pa.table([*sides, *values], ["antecedent", "consequent", *MEASURES])


def pyfim(db, workload):
    """Its rules have one consequent, so it does less than the others."""
    import fim

    baskets = [row[0] for row in db.connection.sql("SELECT list(item) FROM sales GROUP BY basket").fetchall()]
    if workload.is_rules:
        confidence = 100 * workload.confidence - NUDGE
        rules = fim.fpgrowth(baskets, "r", -workload.count, conf=confidence, zmin=2, report="scl", mode="o")
        right, left, *values = zip(*rules, strict=True)
        return pa.table([left, [[item] for item in right], *values], ["antecedent", "consequent", *MEASURES])
    target = {"frequent": "s", "closed": "c", "maximal": "m"}[workload.knowledge.split()[0]]
    found = fim.fpgrowth(baskets, target, -workload.count, report="s")
    # It leaves out an itemset that is in every basket. Adding the commonest case back lets its result be compared.
    if target != "m" and (everywhere := [item for item in baskets[0] if all(item in basket for basket in baskets)]):
        found.append((everywhere, 1.0))
    return pa.table(list(zip(*found, strict=True)), ["itemset", "support"])


def mlxtend(db, workload):
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth, fpmax

    matrix, labels = sparse_matrix(db.connection)
    matrix = matrix[np.diff(matrix.indptr) > 0]
    kept = np.flatnonzero(matrix.getnnz(axis=0) >= workload.count)
    labels = pa.array(kept.astype("i4")) if labels is None else labels.take(kept)
    if matrix.shape[0] * len(kept) > 4e9:
        raise MemoryError("mlxtend works on a dense matrix")
    miner = fpmax if workload.knowledge == "maximal itemsets" else fpgrowth
    found = miner(pd.DataFrame(matrix[:, kept].toarray()), (workload.count - 0.5) / matrix.shape[0])
    sets = {"itemset": "itemsets"}
    if workload.is_rules:
        found = association_rules(
            found, matrix.shape[0], min_threshold=workload.confidence - NUDGE, return_metrics=MEASURES
        )
        sets = {"antecedent": "antecedents", "consequent": "consequents"}
    columns = {name: labeled(pa.array(list(map(list, found.pop(own)))), labels) for name, own in sets.items()}
    return pa.table(columns | dict(found))


CONTESTANTS = {"db.sql": db_sql, "dmql()": dmql, "rusket": rusket, "PyFIM": pyfim, "mlxtend": mlxtend}
PEERS = ("rusket", "PyFIM", "mlxtend")
