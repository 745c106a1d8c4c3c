"""Sequential patterns, from a table of (sequence, time, item) rows to an Arrow table, beside three peers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from benchmarks.contestants import db_sql, dmql


@dataclass(frozen=True)
class Log:
    name: str
    count: int

    @property
    def statement(self):
        return f"FIND SEQUENTIAL PATTERNS RELATED TO item PER sequence OVER time FROM log WITH count {self.count}"

    def load(self, connection, data):
        connection.execute(
            """
            CREATE TABLE log AS
            SELECT sequence, generate_subscripts(items, 1) AS time, unnest(items) AS item
            FROM (
                SELECT row_number() OVER () AS sequence,
                       [each::INTEGER FOR each IN line.split(' ') IF each NOT IN ('', '-1', '-2')] AS items
                FROM read_csv(?, delim = '', header = false, columns = {line: VARCHAR})
            )
            """,
            [f"{data}/sequences/{self.name}.spmf.gz"],
        )

    def digests(self, connection, result):
        items = "flatten(pattern)" if pa.types.is_list(result["pattern"].type.value_type) else "pattern"
        part = f"sum(hash([abs(each) FOR each IN {items}::BIGINT[]])) FILTER (len(pattern) > 1)"
        whole = f"sum(hash({items}::BIGINT[], count::BIGINT))" if "count" in result.column_names else part
        return connection.from_arrow(result).aggregate(f"count(*), {whole}, {part}").fetchall()[0]


LOGS = (Log("SIGN", 73), Log("LEVIATHAN", 59), Log("BIKE", 21), Log("BMSWebView1", 36), Log("kosarak10k", 15))


def _lists(db):
    rows = db.connection.sql("SELECT sequence, item FROM log ORDER BY sequence, time").fetchnumpy()
    starts = np.flatnonzero(np.diff(rows["sequence"], prepend=-1, append=-1))
    return pa.ListArray.from_arrays(starts.astype(np.int32), rows["item"])


def rusket(db, log):
    from rusket import _rusket

    lists = _lists(db)
    counts, patterns = _rusket.prefixspan_mine_py(
        np.asarray(lists.offsets, np.uintp), np.asarray(lists.values, np.uint32), log.count, None
    )
    return pa.table({"pattern": patterns, "count": counts})


def effspm(db, log):
    """It gives no counts and no single items, so it does less than the others."""
    from effspm import PrefixProjection

    lists = _lists(db).to_pylist()
    found = PrefixProjection(lists, (log.count - 0.5) / len(lists))
    return pa.table({"pattern": found["patterns"]})


def prefixspan(db, log):
    from prefixspan import PrefixSpan

    counts, patterns = zip(*PrefixSpan(_lists(db).to_pylist()).frequent(log.count), strict=True)
    return pa.table({"pattern": patterns, "count": counts})


PEERS = {"rusket": rusket, "effspm": effspm, "prefixspan": prefixspan}
CONTESTANTS = {"db.sql": db_sql, "dmql()": dmql, **PEERS}
