"""Where each clause of a FIND begins. A clause word counts only outside brackets and where an expression can end."""

from typing import NamedTuple

from dbmine.errors import StatementError
from dbmine.language.syntax import Clause
from dbmine.language.tokens import CLOSERS, Kind, Tokens

_SPELLINGS = {tuple(clause.value.split()): clause for clause in Clause} | {
    ("IN", "RELEVANCE", "TO"): Clause.RELATED_TO,
    ("LABELLED", "BY"): Clause.LABELED_BY,
    ("ANALYSE",): Clause.ANALYZE,
    ("VERSUS",): Clause.IN_CONTRAST_TO,
    ("OFFSET",): Clause.LIMIT,
    ("WHERE",): Clause.FROM,
    ("GROUP", "BY"): Clause.FROM,
    ("HAVING",): Clause.FROM,
    ("QUALIFY",): Clause.FROM,
    ("USING", "SAMPLE"): Clause.FROM,
}
_LONGEST_FIRST = sorted(_SPELLINGS, key=len, reverse=True)
_FIRST_WORDS = frozenset(words[0] for words in _SPELLINGS)
_MAY_BE_NAMES = frozenset({"PER", "OVER", "TOP", "MATCHING", "VERSUS"})
_BEFORE_AN_OPERAND = frozenset(
    "AND OR NOT BY AS ON IN IS LIKE ILIKE GLOB TO BETWEEN CASE WHEN THEN ELSE ESCAPE COLLATE DISTINCT "  # noqa: SIM905
    "FROM JOIN LATERAL WHERE HAVING QUALIFY WINDOW".split()
)
_AFTER_A_NAME = frozenset("ON USING JOIN LEFT RIGHT INNER FULL CROSS NATURAL WHERE GROUP FROM WITH AS , .".split())  # noqa: SIM905
_SET_OPERATORS = frozenset({"UNION", "EXCEPT", "INTERSECT"})
_WITHOUT_SQL = frozenset({None, Clause.AS, Clause.USING, Clause.WITH, Clause.DISPLAY_AS, Clause.TOP, Clause.MATCHING})


class Span(NamedTuple):
    """Token indexes of a clause: its words begin at `at`, and the rest is range(begin, end)."""

    clause: Clause
    at: int
    begin: int
    end: int


def split_clauses(tokens: Tokens, begin: int, end: int) -> list[Span]:
    spans: list[Span] = []
    windows = {tokens[at - 1].word: at - 1 for at in range(begin, end) if tokens.spell(at, "AS", "(")}
    for at in tokens.outside_brackets(begin, end):
        if tokens[at].word in _SET_OPERATORS:
            raise StatementError(
                f"{tokens[at].word} needs brackets here: around the FIND, or around the query that it reads.",
                tokens[at].start,
            )
        current = spans[-1] if spans else None
        if tokens[at].word not in _FIRST_WORDS or (current and at < current.begin):
            continue
        words = next((words for words in _LONGEST_FIRST if tokens.spell(at, *words)), None)
        if words and _begins_clause(tokens, at, words, current, end, windows):
            if current:
                spans[-1] = current._replace(end=at)
            spans.append(Span(_SPELLINGS[words], at, at + len(words), end))
    return spans


def _begins_clause(
    tokens: Tokens, at: int, words: tuple[str, ...], current: Span | None, end: int, windows: dict[str, int]
) -> bool:
    """`windows` has the last place at which each name is defined, as a window's is."""
    word, inside = words[0], current.clause if current else None
    before, after = tokens[at - 1], tokens[at + len(words)]
    if words == ("FOR",):
        return _begins_class(tokens, at, end)
    if word == "WHERE" and current and inside in (Clause.FOR, Clause.IN_CONTRAST_TO) and at == current.begin + 1:
        return False
    if word == "VERSUS" and inside not in (Clause.FOR, Clause.IN_CONTRAST_TO):
        return False
    if current is None and word == "FROM":
        return True
    if before.word == "." or (word == "FROM" and before.word == "DISTINCT"):
        return False
    if inside is _SPELLINGS[words] and inside in (Clause.FROM, Clause.LIMIT):
        return word == "FROM"
    if word == "AS":
        return inside in _WITHOUT_SQL
    if word == "USING" and after.word == "(":
        return False
    if word == "WITH" and (after.word == "ORDINALITY" or tokens.spell(at + 1, "TIME", "ZONE")):
        return False
    if word not in _MAY_BE_NAMES or current is None:
        return True
    if at == current.begin or not _ends_expression(tokens, at - 1):
        return False
    if inside is Clause.WITH and tokens[at - 2].word in (",", "WITH"):  # a setting's value, as in distance matching
        return False
    if word == "TOP":
        return after.kind in (Kind.NUMBER, Kind.PARAMETER) or inside in _WITHOUT_SQL
    if word == "OVER" and before.word == ")":
        return after.word != "(" and not (inside is Clause.FROM and current.begin <= windows.get(after.word, -1))
    return inside is not Clause.FROM or (at + 1 < end and after.word not in _AFTER_A_NAME)


def _begins_class(tokens: Tokens, at: int, end: int) -> bool:
    """It is the last FOR name WHERE before a contrast. Any other FOR belongs to USE HIERARCHY."""
    for later in tokens.outside_brackets(at + 1, end) if tokens[at + 2].word == "WHERE" else ():
        if tokens[later].word == "VERSUS" or tokens.spell(later, "IN", "CONTRAST", "TO"):
            return True
        if tokens[later].word == "FOR" and tokens[later + 2].word == "WHERE":
            break
    return False


def _ends_expression(tokens: Tokens, at: int) -> bool:
    token, before = tokens[at], tokens[at - 1]
    if token.word == "*":
        return before.word in ("TO", ",", ".", "=>", "AND")
    if token.word == "%":
        return before.kind in (Kind.NUMBER, Kind.PARAMETER) or before.word == "COUNT"
    if token.kind is Kind.SYMBOL:
        return token.word in CLOSERS
    return token.word not in _BEFORE_AN_OPERAND or before.word == "."
