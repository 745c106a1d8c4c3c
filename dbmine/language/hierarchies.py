"""The parts of statements that are about concept hierarchies."""

import re
from decimal import Decimal

from dbmine.errors import StatementError
from dbmine.language.syntax import Member, Span
from dbmine.language.tokens import Kind, Token, Tokens

_DIGITS = r"\d+(?:_\d+)*"
_NUMBER = rf"[-+]?(?:{_DIGITS}(?:\.{_DIGITS})?|\.{_DIGITS})(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"\s*({_NUMBER})?\s*\.\.\.?\s*({_NUMBER})?\s*")
_FORM = " The form is {0..29} < 'young', {'Seoul', 'Busan'} < 'Korea'."


def read_members(tokens: Tokens, begin: int, end: int) -> tuple[Member, ...]:
    """Sets of values and ranges, each with its parent."""
    members = []
    for first, last in tokens.between_commas(begin, end):
        close = tokens.closer.get(first, first)
        if tokens[first].word != "{" or tokens[close + 1].word != "<" or last != close + 3:
            raise StatementError(
                f"Did not expect {tokens[first if close == first else close + 1]} here.{_FORM}", tokens[first].start
            )
        for at, after in tokens.between_commas(first + 1, close):
            members.append(Member(_child(tokens, at, after), text_of(tokens[close + 2]).strip(), tokens[at].start))
    return tuple(members)


def text_of(token: Token) -> str:
    if token.kind in (Kind.SYMBOL, Kind.PARAMETER, Kind.END):
        raise StatementError(f"Expected a name or text, found {token}.", token.start)
    return token.text[1:-1].replace("''", "'") if token.kind is Kind.STRING else token.identifier


def _child(tokens: Tokens, begin: int, end: int) -> str | Span:
    """A range is read from its text, as SQL's tokens cut 0..29 in the wrong places."""
    text = tokens.source(begin, end)
    if (bounds := _RANGE.fullmatch(text)) and any(bounds.groups()):
        span = Span(float(bounds[1] or "-inf"), float(bounds[2] or "inf"))
        if span.low > span.high:
            raise StatementError(f"The range {text} is empty.", tokens[begin].start)
        return span
    if re.fullmatch(_NUMBER, text):  # spelt as a column's number is, when it is matched
        if re.search(r"[eE][-+]?\d{4}", text):
            raise StatementError(f"{text[:40]} is beyond what a number can be.", tokens[begin].start)
        return re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", f"{Decimal(text):f}")
    if text.upper() == "NULL":
        raise StatementError("NULL can be in no set: it stays NULL on every level.", tokens[begin].start)
    if end > begin + 1:
        raise StatementError(f"{text[:40]} is neither one value nor a range of numbers.{_FORM}", tokens[begin].start)
    return text.lower() if text.lower() in ("true", "false") else text_of(tokens[begin]).strip()
