"""A kernel's input as an inline query gives it: in pieces of 2,048 structs, from any of DuckDB's threads."""

import threading

import pyarrow as pa

from dbmine.errors import DataError
from dbmine.runners import rendering

_CHUNK_BYTES = 2**22  # pieces are joined at this size: kernels pay for each chunk, and DuckDB's buffers have slack


class Feed:
    """Past DuckDB's memory_limit, the rows are only measured."""

    def __init__(self, memory_limit: str) -> None:
        self._limit, self._most_bytes = memory_limit, rendering.size(memory_limit)
        self._chunks: list[pa.Array] = []
        self._pieces: list[pa.Array] = []
        self._rows = self._bytes = self._piece_bytes = 0
        self._row_type = pa.struct([])
        self._lock = threading.Lock()

    def add(self, piece: pa.Array) -> None:
        """A NULL only tells the type of the rows."""
        with self._lock:
            if piece.null_count:
                self._row_type, piece = piece.type, piece.drop_null() if piece.null_count < len(piece) else piece[:0]
            self._pieces.append(piece)
            self._piece_bytes += piece.get_total_buffer_size()
            if self._piece_bytes > _CHUNK_BYTES:
                self._join()

    def _join(self) -> None:
        chunk = pa.concat_arrays(self._pieces)
        self._pieces, self._piece_bytes = [], 0
        self._rows += len(chunk)
        self._bytes += max(chunk.nbytes, len(chunk) * chunk.type.num_fields * rendering.CELL_BYTES)
        self._chunks.append(chunk)
        if self._bytes > self._most_bytes:
            self._chunks.clear()

    def table(self) -> pa.Table:
        self._pieces.append(pa.nulls(0, self._row_type))
        self._join()
        if self._bytes > self._most_bytes:
            raise DataError(
                "dmql() holds its input in memory, as does a FIND in a view or under a WITH that is MATERIALIZED or "
                f"random. These {self._rows:,} rows take about {self._bytes >> 20:,} MiB, and memory_limit is "
                f"{self._limit}. Run the FIND by itself with db.sql or the dbmine command, which can work in parts, or "
                "raise the limit with SET memory_limit."
            )
        chunks, self._chunks = self._chunks, []
        return pa.Table.from_batches(map(pa.RecordBatch.from_struct_array, chunks))
