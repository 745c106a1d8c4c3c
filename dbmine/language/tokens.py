"""Tokens, cut by DuckDB's own tokenizer so that strings and comments end where DuckDB says they do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

import duckdb

from dbmine.errors import StatementError


class Kind(Enum):
    KEYWORD = auto()  # of SQL
    NAME = auto()
    NUMBER = auto()
    STRING = auto()
    SYMBOL = auto()
    PARAMETER = auto()
    END = auto()


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    text: str
    start: int
    word: str  # what a keyword is matched against: the text in capitals, or the name of a parameter

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_word(self) -> bool:
        return self.kind in (Kind.KEYWORD, Kind.NAME) and not self.text.startswith('"')

    @property
    def identifier(self) -> str:
        return self.text[1:-1].replace('""', '"') if self.text.startswith('"') else self.text

    def __str__(self) -> str:
        return "the end of the statement" if self.kind is Kind.END else self.text[:40]


OPENERS = {"(": ")", "[": "]", "{": "}"}
CLOSERS = frozenset(OPENERS.values())

_KINDS = {
    "keyword": Kind.KEYWORD,
    "identifier": Kind.NAME,
    "numeric_const": Kind.NUMBER,
    "string_const": Kind.STRING,
    "operator": Kind.SYMBOL,
}
# DuckDB's parser reads these as spaces, as they come with text pasted from a page; its tokenizer does not.
_ODD_SPACES = re.compile("[\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_QUOTED = re.compile(r"""[eE]'(?:[^'\\]|\\.|'')*+'|\w?'(?:[^']|'')*+'|"(?:[^"]|"")*+"|(\$\w*\$).*\1""", re.DOTALL)


def tokenize(text: str) -> list[Token]:
    """The tokens of a script, less its comments. Each `?` gets its number, counted through the whole script."""
    if unreadable := _UNREADABLE.search(text):
        raise StatementError(f"The text holds the character {unreadable[0]!a}; is it in UTF-8?", unreadable.start())
    encoded = _ODD_SPACES.sub(" ", text).encode()
    marks = [*duckdb.tokenize(encoded.decode()), (len(encoded), None)]
    tokens: list[Token] = []
    start = len(encoded[: marks[0][0]].decode())
    question_marks = 0
    for (begin, duckdb_kind), (end, _) in pairwise(marks):
        piece = encoded[begin:end].decode()
        raw = text[start : start + len(piece.rstrip(" \t\r\n\f\v"))]
        kind = _KINDS.get(getattr(duckdb_kind, "name", ""))
        if kind is Kind.STRING or (kind is Kind.NAME and raw.startswith('"')):
            if not _QUOTED.fullmatch(raw):
                raise StatementError("This quote is never closed.", start)
        elif kind is None and raw.startswith("/*") and not raw[2:].endswith("*/"):
            raise StatementError("This comment is never closed.", start)
        if tokens and tokens[-1].end == start and _names_parameter(tokens[-1], kind):
            sign = tokens.pop()
            tokens.append(Token(Kind.PARAMETER, sign.text + raw, sign.start, f"${raw.lower()}"))
        elif raw == "?":
            question_marks += 1
            tokens.append(Token(Kind.PARAMETER, raw, start, f"${question_marks}"))
        elif kind is not None:
            tokens.append(Token(kind, raw, start, raw.upper()))
        start += len(piece)
    return tokens


def _names_parameter(sign: Token, kind: Kind | None) -> bool:
    if sign.text == "?":
        return kind is Kind.NUMBER
    return sign.text == "$" and kind in (Kind.NAME, Kind.KEYWORD, Kind.NUMBER)


class Tokens:
    """One statement's tokens, with the partner of each bracket."""

    def __init__(self, text: str, tokens: list[Token]) -> None:
        self.text = text
        self.all = tokens
        self._past_the_end = Token(Kind.END, "", tokens[-1].end, "")
        self.closer: dict[int, int] = {}
        opened: list[int] = []
        for at, token in enumerate(tokens):
            if token.word in OPENERS:
                opened.append(at)
            elif token.word in CLOSERS:
                if not opened or OPENERS[tokens[opened[-1]].word] != token.word:
                    raise StatementError(f"This {token} closes no bracket.", token.start)
                self.closer[opened.pop()] = at
        if opened:
            raise StatementError("This bracket is never closed.", tokens[opened[-1]].start)

    def __len__(self) -> int:
        return len(self.all)

    def __getitem__(self, at: int) -> Token:
        return self.all[at] if 0 <= at < len(self.all) else self._past_the_end

    def spell(self, at: int, *words: str) -> bool:
        return all(self[at + offset].word == word for offset, word in enumerate(words))

    def outside_brackets(self, begin: int, end: int) -> list[int]:
        """The indexes in a range, less those after an opening bracket up to and including its partner."""
        indexes = []
        while begin < end:
            indexes.append(begin)
            begin = self.closer.get(begin, begin) + 1
        return indexes

    def between_commas(self, begin: int, end: int) -> list[tuple[int, int]]:
        """The ranges of a list's members. As in DuckDB, a list may end in a comma."""
        if begin == end:
            raise StatementError("Something is missing here.", self[begin].start)
        commas = [at for at in self.outside_brackets(begin, end) if self[at].word == ","]
        members = list(zip([begin, *(at + 1 for at in commas)], [*commas, end], strict=True))
        if commas and commas[-1] == end - 1:
            members.pop()
        for first, last in members:
            if first == last:
                raise StatementError("Something is missing before this comma.", self[first].start)
        return members

    def source(self, begin: int, end: int) -> str:
        return self.text[self[begin].start : self[end - 1].end]


def end_of_path(words: Sequence[Token]) -> Token | None:
    """The last of them, if they are one name or several with dots between."""
    return words[-1] if len(words) % 2 == 1 and all(each.word == "." for each in words[1::2]) else None
