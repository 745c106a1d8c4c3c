"""The CSV files that a statement names, and a look at how DuckDB reads them."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from dbmine.errors import DataError
from dbmine.language.syntax import Parameters
from dbmine.language.tokens import Kind, Token, Tokens, tokenize
from dbmine.quoting import listed, literal, name

PATH = "_dbmine_file"  # the column of `as_text` that says which file a row is from
_HEAD = 2000  # rows that tell what a column is like
_SNIFFED = 20_480  # lines from which DuckDB guesses
_EXAMPLES = 100
_TICK = 2  # seconds: a file system may give two changes within these the same time
_CSV = re.compile(r"(?i).*\.[ct]sv(\.gz|\.zst)?")
_READERS = ("READ_CSV", "READ_CSV_AUTO")
_OF_MANY_FILES = ("filename", "union_by_name", "files_to_sniff", "hive_partitioning", "hive_types")
_OF_TYPES = ("types", "dtypes", "column_types", "all_varchar")
_OF_BYTES = ("encoding", "compression", "max_line_size", "maximum_line_size")


@dataclass(frozen=True)
class Mention:
    paths: Sequence[str]  # or patterns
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
            if is_table and _CSV.fullmatch(path := _text(tokens[at + 1])):
                yield Mention([path], {})
        elif token.word == "QUERY_TABLE" and _CSV.fullmatch(path := _text(tokens[at + 2]).strip('"')):
            yield Mention([path], {})
        elif token.word in _READERS and tokens.closer.get(at + 1, 0) > at + 2:
            (begin, end), *named = tokens.between_commas(at + 2, tokens.closer[at + 1])
            given = _paths(tokens.all[begin:end], parameters)
            is_constant = all(each.kind is not Kind.PARAMETER for each in tokens.all[end : tokens.closer[at + 1]])
            if given and is_constant:
                yield Mention(given, {tokens[a].identifier.lower(): tokens.source(a + 2, b) for a, b in named})


def _is_among_tables(tokens: Tokens, comma: int) -> bool:
    opener = max((begin for begin, end in tokens.closer.items() if begin < comma < end), default=-1)
    words = [tokens[at].word for at in tokens.outside_brackets(opener + 1, comma)]
    return [word for word in words if word in ("SELECT", "FROM", "WHERE", "BY")][-1:] == ["FROM"]


def _paths(argument: Sequence[Token], parameters: Parameters) -> list[str]:
    """Of a string, a list of strings, or a parameter that is either. Anything else gives none."""
    paths: list[object] = []
    for token in (each for each in argument if each.word not in ("[", ",", "]")):
        value = parameters.get(token.word[2:]) if token.kind is Kind.PARAMETER else _text(token)
        paths += value if isinstance(value, list | tuple) else [value]
    return list(map(str, paths)) if all(isinstance(each, str) and each for each in paths) else []


def _text(token: Token) -> str:
    return token.text[1:-1].replace(token.text[0] * 2, token.text[0]) if token.text[:1] in ("'", '"') else ""


def refuse_pipes(text: str, parameters: Parameters) -> None:
    """Learning the columns' types would use up the rows."""
    for path in (path for each in mentions(text, parameters) if each.is_guessed for path in each.paths):
        if os.path.exists(path) and Path(path).is_fifo():
            raise DataError(
                f"{path} is a pipe, which can be read only once, and its columns must be known first. "
                f"Begin with CREATE TEMP TABLE t AS FROM read_csv({literal(path)}), and mine t."
            )


@dataclass(frozen=True)
class Sign:
    """Of a misreading that any one row can show. SQL is over the columns as text."""

    condition: str
    example: str  # SQL
    fault: Callable[[str], str | None]  # from the example


class File:
    """The rows of one call of read_csv. Its dialect and lines are those of the first of its `paths`.

    `read` gives a query's rows in Arrow.
    """

    def __init__(self, paths: Sequence[str], options: Mapping[str, str], read: Callable[[str], Any]) -> None:
        self.paths, self.options, self.read = paths, options, read
        given = self._given(lambda option: option not in _OF_MANY_FILES)
        [found] = read(f"FROM sniff_csv({listed([literal(paths[0]), *given])})").to_pylist()
        self.dialect: dict[str, Any] = {key: "" if own in ("(empty)", None) else own for key, own in found.items()}
        self.types: dict[str, str] = {each["name"]: each["type"] for each in found["Columns"]}
        if len(paths) > 1:
            described = read(f"DESCRIBE FROM {self._call()}").to_pylist()
            self.types = {each["column_name"]: each["column_type"] for each in described}

    def is_given(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)

    @property
    def has_given_types(self) -> bool:
        return self.is_given(*_OF_TYPES)

    @property
    def skips_errors(self) -> bool:
        return self.is_given("rejects_table") or "true" in (
            self.options.get(each, "").lower() for each in ("ignore_errors", "store_rejects")
        )

    def as_number(self, column: str) -> str:
        """SQL for a value of `as_text`, which is NULL if it is none."""
        point, thousands = self.options.get("decimal_separator", "'.'"), self.options.get("thousands", "''")
        return f"try_cast(replace(replace({name(column)}, {thousands}, ''), {point}, '.') AS DOUBLE)"

    @property
    def as_text(self) -> str:
        """SQL for its rows as they are spelt."""
        return self._call("all_varchar = true", f"filename = '{PATH}'", without=_OF_TYPES)

    @cached_property
    def head(self) -> Any:
        return self.read(f"SELECT * EXCLUDE ({PATH}) FROM {self.as_text} LIMIT {_HEAD}")

    def examples(self, column: str, condition: str) -> list[str]:
        """Some of a column's values in the rows that meet the condition, wherever those are."""
        different = f"SELECT DISTINCT {name(column)} FROM {self.as_text} WHERE {condition}"
        return list(self.read(f"{different} ORDER BY 1 ASC LIMIT {_EXAMPLES}")[0].drop_null().to_pylist())

    def shown(self, signs: Sequence[Sign]) -> Iterator[tuple[str, str]]:
        """The path and the fault for each sign that a row shows. All take one scan, which converts no value."""
        if signs:
            firsts = listed(f"min([{PATH}, {each.example}]) FILTER ({each.condition})" for each in signs)
            any_sign = " OR ".join(f"({each.condition})" for each in signs)
            [found] = self.read(f"SELECT [{firsts}] FROM {self.as_text} WHERE {any_sign}")[0].to_pylist()
            for sign, (path, example) in ((sign, own) for sign, own in zip(signs, found, strict=True) if own):
                if fault := sign.fault(example):
                    yield path, fault

    @cached_property
    def lines(self) -> list[str]:
        return [line or "" for line in self.read(f"FROM {self.as_lines} LIMIT {_SNIFFED}")[0].to_pylist()]

    @property
    def as_lines(self) -> str:
        given = listed([literal(self.paths[0]), *self._given(lambda option: option in _OF_BYTES)])
        return f"""read_csv(
            {given}, columns = {{'line': 'VARCHAR'}}, header = false, delim = '', quote = '', escape = '',
            auto_detect = false, strict_mode = false, ignore_errors = true
        )"""

    def _call(self, *more: str, without: Sequence[str] = ()) -> str:
        """With the files' own columns alone, and leaving no table of rejected rows."""
        given = self._given(lambda option: option not in without and not re.search("^filename|^hive|reject", option))
        if self.is_given("store_rejects", "rejects_table") and not self.is_given("ignore_errors"):
            given.append("ignore_errors = true")
        paths = f"[{listed(map(literal, self.paths))}]"
        return f"read_csv({listed([paths, *given, *more])}, hive_partitioning = false)"

    def _given(self, is_wanted: Callable[[str], bool]) -> list[str]:
        return [f"{option} = {value}" for option, value in self.options.items() if is_wanted(option)]


def opened(mention: Mention, read: Callable[[str], Any]) -> File | None:
    """A table may have the name of a file that is not there."""
    patterns = mention.paths if mention.is_guessed else ()
    paths = [path for each in patterns for path in read(f"FROM glob({literal(each)})")[0].to_pylist()]
    return File(paths, mention.options, _remembering(paths, mention, read)) if paths else None


def _remembering(paths: Sequence[str], mention: Mention, read: Callable[[str], Any]) -> Callable[[str], Any]:
    """So that statement after statement on the same local files pays for one scan."""
    may_vary = any(token.word == "(" for each in mention.options.values() for token in tokenize(each))
    if may_vary or not all(map(os.path.isfile, paths)):
        return read
    stats = list(map(os.stat, paths))
    if any(abs(time.time() - each.st_mtime) < _TICK for each in stats):
        return read
    answers = _answers(tuple((s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats))
    return lambda query: answers[query] if query in answers else answers.setdefault(query, read(query))


@lru_cache(maxsize=4)
def _answers(_stamps: object) -> dict[str, Any]:
    return {}
