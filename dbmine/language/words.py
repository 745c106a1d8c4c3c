"""Names among a statement's tokens, and the error for words that are left over."""

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.syntax import Clause, Word
from dbmine.language.tokens import Kind, Tokens


def read_name(tokens: Tokens, at: int) -> Word:
    token = tokens[at]
    if token.kind not in (Kind.NAME, Kind.KEYWORD) or not token.identifier:
        raise StatementError(f"Expected a name, found {token}.", token.start)
    return Word(token.identifier, token.start)


def read_words(tokens: Tokens, begin: int, end: int) -> tuple[Word, ...]:
    return tuple(Word(token.identifier, token.start) for token in tokens.all[begin:end])


def expect_end(tokens: Tokens, at: int, end: int, advice: str = "") -> None:
    if at < end:
        advice = misspelt_clause(read_words(tokens, at, end)) or advice
        raise StatementError(f"Did not expect {tokens[at]} here.{advice}", tokens[at].start)


def misspelt_clause(words: tuple[Word, ...]) -> str:
    """A sentence that offers the clause that these words nearly begin with, or nothing."""
    for length in (2, 1):
        spellings = [
            clause.value for clause in Clause if clause is not Clause.FOR and len(clause.value.split()) == length
        ]
        if guess := did_you_mean(" ".join(word.text for word in words[:length]), spellings, closeness=0.74):
            return guess
    return ""
