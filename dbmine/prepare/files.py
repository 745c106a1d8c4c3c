"""The CSV files that a statement names, and a look at how DuckDB reads each."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dbmine.errors import DataError
from dbmine.language.syntax import Parameters
from dbmine.language.tokens import Kind, Token, Tokens, tokenize
from dbmine.quoting import listed, literal, name

HEAD = 2000  # rows that are looked at
_TAIL = 4096  # bytes
_CSV = re.compile(r"(?i).*\.[ct]sv(\.gz|\.zst)?")
_READERS = ("READ_CSV", "READ_CSV_AUTO")
_OF_MANY_FILES = ("filename", "union_by_name", "files_to_sniff", "hive_partitioning", "hive_types")
_OF_BYTES = ("encoding", "compression", "max_line_size", "maximum_line_size")


@dataclass(frozen=True)
class Mention:
    path: str
    options: Mapping[str, str]  # those of read_csv, as SQL

    @property
    def is_guessed(self) -> bool:
        return "columns" not in self.options and self.options.get("auto_detect", "true").lower() == "true"


def mentions(text: str, parameters: Parameters) -> Iterator[Mention]:
    """Those whose path and options are known without running anything."""
    if "sv" not in text.lower():
        return
    tokens = Tokens(text, tokenize(text))
    for at, token in enumerate(tokens.all):
        if token.word in ("FROM", "JOIN", ",") and not tokens.spell(at - 1, "DISTINCT"):
            is_table = token.word != "," or _is_among_tables(tokens, at)
            if is_table and _CSV.fullmatch(path := _text(tokens[at + 1], {}) or ""):
                yield Mention(path, {})
        elif token.word == "QUERY_TABLE" and _CSV.fullmatch(path := (_text(tokens[at + 2], {}) or "").strip('"')):
            yield Mention(path, {})
        elif token.word in _READERS and tokens.closer.get(at + 1, 0) > at + 2:
            (begin, end), *named = tokens.between_commas(at + 2, tokens.closer[at + 1])
            given = _text(tokens[begin], parameters) if end == begin + 1 else None
            is_constant = all(each.kind is not Kind.PARAMETER for each in tokens.all[end : tokens.closer[at + 1]])
            if given and is_constant:
                yield Mention(given, {tokens[a].identifier.lower(): tokens.source(a + 2, b) for a, b in named})


def _is_among_tables(tokens: Tokens, comma: int) -> bool:
    opener = max((begin for begin, end in tokens.closer.items() if begin < comma < end), default=-1)
    words = [tokens[at].word for at in tokens.outside_brackets(opener + 1, comma)]
    return [word for word in words if word in ("SELECT", "FROM", "WHERE", "BY")][-1:] == ["FROM"]


def _text(token: Token, parameters: Parameters) -> str | None:
    if token.kind is Kind.PARAMETER:
        return value if isinstance(value := parameters.get(token.word[2:]), str) else None
    return token.text[1:-1].replace(token.text[0] * 2, token.text[0]) if token.text[:1] in ("'", '"') else None


def refuse_pipes(text: str, parameters: Parameters) -> None:
    """Learning the columns' types would use up the rows."""
    for each in mentions(text, parameters):
        if each.is_guessed and os.path.exists(each.path) and Path(each.path).is_fifo():
            raise DataError(
                f"{each.path} is a pipe, which can be read only once, and its columns must be known first. "
                f"Begin with CREATE TEMP TABLE t AS FROM read_csv({literal(each.path)}), and mine t."
            )


class File:
    """`read` gives a query's rows in Arrow."""

    def __init__(self, path: str, options: Mapping[str, str], read: Callable[[str], Any]) -> None:
        self.path, self.options, self.read = path, options, read
        given = self._arguments(lambda option: option not in _OF_MANY_FILES)
        [found] = read(f"FROM sniff_csv({given})").to_pylist()
        self.dialect: dict[str, Any] = {key: "" if own in ("(empty)", None) else own for key, own in found.items()}
        self.types: dict[str, str] = {each["name"]: each["type"] for each in found["Columns"]}

    def is_given(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)

    @cached_property
    def as_text(self) -> str:
        """SQL for its rows as they are spelt."""
        own = self.dialect
        marks = [f"{mark.lower()} = {literal(own[mark])}" for mark in ("Delimiter", "Quote", "Escape", "Comment")]
        columns = listed(f"{name(column)}: 'VARCHAR'" for column in self.types)
        shape = [f"skip = {own['SkipRows']}", f"header = {own['HasHeader']}", f"columns = {{{columns}}}"]
        nulls = [f"nullstr = {self.options['nullstr']}"] if self.is_given("nullstr") else []
        return self._leniently(*marks, *shape, *nulls)

    @cached_property
    def head(self) -> Any:
        return self.read(f"FROM {self.as_text} LIMIT {HEAD}")

    @cached_property
    def lines(self) -> list[str]:
        """The first ones."""
        whole = self._leniently("columns = {'line': 'VARCHAR'}, header = false, delim = '', quote = '', escape = ''")
        return [line or "" for line in self.read(f"FROM {whole} LIMIT {HEAD}")[0].to_pylist()]

    @cached_property
    def last_lines(self) -> list[str]:
        """DuckDB could get to them only through all the others. A compressed or remote file gives none."""
        if not os.path.isfile(self.path) or self.path.lower().endswith((".gz", ".zst")):
            return []
        with open(self.path, "rb") as file:
            file.seek(max(os.path.getsize(self.path) - _TAIL, 0))
            return file.read().replace(b"\0", b"").decode(errors="replace").splitlines()[1:]

    def _leniently(self, *options: str) -> str:
        given = self._arguments(lambda option: option in _OF_BYTES)
        return f"read_csv({given}, {listed(options)}, auto_detect = false, strict_mode = false, ignore_errors = true)"

    def _arguments(self, is_wanted: Callable[[str], bool]) -> str:
        return listed([literal(self.path), *(f"{key} = {own}" for key, own in self.options.items() if is_wanted(key))])


def opened(mention: Mention, read: Callable[[str], Any]) -> list[File]:
    """Of the files that a pattern matches, the first. A table may have the name of a file that is not there."""
    paths = read(f"FROM glob({literal(mention.path)}) LIMIT 1")[0].to_pylist() if mention.is_guessed else []
    return [File(path, mention.options, read) for path in paths]
