"""Where results go. A file is replaced only once everything has succeeded."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from duckdb import DuckDBPyRelation as Relation

from dbmine.display.formats import FORMATS
from dbmine.errors import Error

Writer = Callable[[Relation], None]

_BY_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown", ".parquet": "parquet", ".txt": "table", "": "table"}


@contextmanager
def destination(path: Path | None, format_name: str | None) -> Iterator[Writer]:
    if path is None:
        yield _text_writer(sys.stdout, format_name or "table")
        return
    if not (format_name := format_name or _BY_SUFFIX.get(path.suffix.lower())):
        raise Error(
            f"There is no format for {path.suffix} files. Use .csv, .json, .md, .parquet or .txt, or give --format."
        )
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else path.resolve().with_name(f".{path.name}.{os.getpid()}.part")
    results = 0

    def counting(write: Writer) -> Writer:
        def write_one(relation: Relation) -> None:
            nonlocal results
            if results and format_name not in ("table", "markdown"):
                raise Error(
                    f"A {format_name} file holds one result, and the script has more. Use COPY (…) TO for each."
                )
            write(relation)
            results += 1

        return write_one

    try:
        with draft.open("w", encoding="utf-8", newline="") as out:
            if not is_device and path.exists():
                draft.chmod(path.stat().st_mode)
            is_parquet = format_name == "parquet"
            yield counting(
                (lambda rows: rows.write_parquet(str(draft))) if is_parquet else _text_writer(out, format_name)
            )
        if not results:
            raise Error(f"No statement gave a result, so {path} was not written.")
        if not is_device:
            draft.replace(path.resolve())
    except OSError as failure:
        raise Error(f"Cannot write {path}: {failure.strerror}.") from failure
    finally:
        if not is_device:
            draft.unlink(missing_ok=True)


def _text_writer(out: TextIO, format_name: str) -> Writer:
    is_first = True

    def write(relation: Relation) -> None:
        nonlocal is_first
        out.write("" if is_first else "\n")
        is_first = False
        FORMATS[format_name](relation, out)
        out.flush()

    return write
