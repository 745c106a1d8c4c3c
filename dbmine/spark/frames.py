"""Results as Spark's DataFrames, in the nearest types that Spark has."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from dbmine.errors import DataError, StatementError
from dbmine.quoting import listed, name
from dbmine.runners.client import Client
from dbmine.spark.cluster import Cluster
from dbmine.spark.trees import Node, column_name, text_of, tree_of

_WIDER = {"uint8": pa.int16(), "uint16": pa.int32(), "uint32": pa.int64(), "uint64": pa.decimal128(20, 0)}
_ORDER = "_dbmine_order"
_MODIFIERS = {"ASCENDING": "ASC", "DESCENDING": "DESC", "ORDER_DEFAULT": "ASC"}
ASCENDING = "'ASC NULLS LAST'"
GROUP_KEY = "getvariable('dbmine_group')"  # under FOR EACH, a BLOB that sorts as the group's number would


@dataclass(frozen=True)
class Ending:
    """A plan's last step. DuckDB makes each row's ORDER BY terms one key of bytes, and Spark sorts by that."""

    query: str
    is_ordered: bool = False
    offset: int | None = None
    limit: int | None = None


def ending_of(query: str, source: str, client: Client, is_grouped: bool) -> Ending:
    """`query` selects columns of the step `source`."""
    tree = tree_of(query)
    modifiers = {each["type"]: each for each in tree["modifiers"]}
    columns = [text_of(each) for each in tree["select_list"]]
    terms = [term for each in modifiers.get("ORDER_MODIFIER", {}).get("orders", ()) for term in _terms(each, columns)]
    if terms:
        columns.append(f"create_sort_key({listed(terms + [GROUP_KEY, ASCENDING] * is_grouped)})")
        columns[-1] += f" AS {_ORDER}"
    limits: Node = next((each for kind, each in modifiers.items() if kind != "ORDER_MODIFIER"), {})
    if limits and limits.get("limit_type") != "ROW_COUNT":
        raise StatementError("On Spark, LIMIT takes a number of rows, and not a share.")
    offset, limit = (
        client.look_up(f"SELECT ({text_of(limits[each])})::INTEGER")[0] if limits.get(each) else None
        for each in ("offset", "limit")
    )
    return Ending(f"SELECT {listed(columns)} FROM {source}", bool(terms), offset, limit)


def _terms(order: Node, columns: Sequence[str]) -> list[str]:
    expression, nulls = order["expression"], "FIRST" if "FIRST" in order["null_order"] else "LAST"
    text = GROUP_KEY if column_name(expression) == "_group" else text_of(expression)
    if expression["class"] == "STAR":
        texts = columns
    else:
        texts = [columns[int(text.lstrip("#")) - 1] if text.lstrip("#").isdigit() else text]
    return [f"{each}, '{_MODIFIERS[order['type']]} NULLS {nulls}'" for each in texts]


def small_frame(spark: SparkSession, table: pa.Table) -> DataFrame:
    table = _for_spark(table)
    table = table if len(table) else table.schema.empty_table()  # Spark fails on a column of no chunks
    return spark.createDataFrame(table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))


def spread_frame(cluster: Cluster, rdd: RDD, empty: pa.Table, ending: Ending) -> tuple[DataFrame, list[Any]]:
    """Computes an RDD of tables now. Also gives its other values. Spark drops the rows once nothing refers to them."""
    schema = from_arrow_schema(_for_spark(empty).schema, prefer_timestamp_ntz=True)
    rdd = rdd.map(partial(_packed, to_arrow_schema(schema, timezone="UTC"))).persist(StorageLevel.MEMORY_AND_DISK)
    try:
        others = cluster.collected(rdd.filter(lambda value: not isinstance(value, bytes)))
    except BaseException:
        rdd.unpersist()
        raise
    rows = rdd.filter(lambda value: isinstance(value, bytes)).map(lambda piece: (piece,))
    frame = cluster.spark.createDataFrame(rows, "piece binary", verifySchema=False).mapInArrow(_unpacked, schema)
    frame = frame.orderBy(_ORDER) if ending.is_ordered else frame
    frame = frame.offset(ending.offset) if ending.offset else frame
    return (frame if ending.limit is None else frame.limit(ending.limit)).drop(_ORDER), others


def _packed(schema: pa.Schema, value: Any) -> Any:
    try:
        return pickle.dumps(_for_spark(value).cast(schema)) if isinstance(value, pa.Table) else value
    except DataError as failure:
        return failure


def _unpacked(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for piece in batch[0]:
            yield from pickle.loads(piece.as_buffer()).to_batches()


def _for_spark(table: pa.Table) -> pa.Table:
    columns = [_column(own, column) for own, column in zip(table.column_names, table.columns, strict=True)]
    return pa.Table.from_arrays(columns, table.column_names)


def _column(own: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_interval(column.type):
        return column.cast(_type(column.type))
    intervals = column.to_pylist()
    if any(each.months for each in intervals if each):
        raise DataError(f"The intervals of {name(own)} have months, and Spark's have only days. Cast them to text.")
    microseconds = [each and each.days * 86_400_000_000 + each.nanoseconds // 1000 for each in intervals]
    return pa.array(microseconds, pa.duration("us"))


def _type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_map(kind):
        return pa.map_(_type(kind.key_type), _type(kind.item_type))
    if pa.types.is_struct(kind):
        return pa.struct([(each.name, _type(each.type)) for each in kind])
    if pa.types.is_nested(kind):
        return pa.list_(_type(kind.value_type))
    if pa.types.is_dictionary(kind):
        return _type(kind.value_type)
    if pa.types.is_time(kind) or pa.types.is_string_view(kind):
        return pa.string()
    return _WIDER.get(str(kind), kind)
