"""Where results go. A file is replaced only once everything has succeeded."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from duckdb import DuckDBPyRelation as Relation

from dbmine.display.files import replacing
from dbmine.display.formats import FORMATS
from dbmine.display.pictures import SUFFIXES, Picture
from dbmine.errors import Error, Notice
from dbmine.extras import imported
from dbmine.running import Result, drawing_all

Writer = Callable[[Result], None]

_BY_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown", ".parquet": "parquet", ".txt": "table", "": "table"}
_PICTURES = [suffix[1:] for suffix in SUFFIXES]
_BY_SUFFIX |= dict(zip(SUFFIXES, _PICTURES, strict=True))


@contextmanager
def destination(path: Path | None, format_name: str | None) -> Iterator[Writer]:
    if path is None:
        yield _text_writer(sys.stdout, format_name or "table")
        return
    if not (format_name := format_name or _BY_SUFFIX.get(path.suffix.lower())):
        raise Error(
            f"There is no format for {path.suffix} files. Use .csv, .json, .md, .parquet or .txt, or give --format. "
            "A picture goes in .html, .png or .svg."
        )
    results = 0

    def write_one(result: Result) -> None:
        nonlocal results
        if results and format_name not in ("table", "markdown"):
            advice = "Run a command for each." if format_name in _PICTURES else "Use COPY (…) TO for each."
            raise Error(f"A {format_name} file holds one result, and the script has more. {advice}")
        write(result)
        results += 1

    with replacing(path) as draft, _file_writer(draft, format_name) as write:
        yield write_one
        if not results:
            raise Error(f"No statement gave a result, so {path} was not written.")


def rows_of(result: Result) -> Relation:
    """For where no picture can be shown."""
    if not isinstance(result, Picture):
        return result
    warnings.warn("These are the picture's rows. To draw it, give -o with an .html, .png or .svg file.", Notice, 1)
    return result.rows


@contextmanager
def _file_writer(draft: Path, format_name: str) -> Iterator[Writer]:
    def draw(result: Result) -> None:
        if not isinstance(result, Picture):
            raise Error("Only a FIND or a statement on a model has a picture. To draw a query: FIND PROFILE FROM (…)")
        draft.write_bytes(result.rendered(f".{format_name}"))

    if format_name in _PICTURES:
        for library in ("altair", "vl_convert"):  # before any mining
            imported(library, "charts")
        with drawing_all():
            yield draw
    elif format_name == "parquet":
        yield lambda result: rows_of(result).write_parquet(str(draft))
    else:
        with draft.open("w", encoding="utf-8", newline="") as out:
            yield _text_writer(out, format_name)


def _text_writer(out: TextIO, format_name: str) -> Writer:
    is_first = True

    def write(result: Result) -> None:
        nonlocal is_first
        out.write("" if is_first else "\n")
        is_first = False
        FORMATS[format_name](rows_of(result), out)
        out.flush()

    return write
