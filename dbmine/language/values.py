"""The values of settings. Numbers are exact fractions: in doubles, 0.07 * 100 is above 7."""

import math
import numbers
import re
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from fractions import Fraction

import duckdb

from dbmine.errors import StatementError
from dbmine.language.syntax import Interval, Parameters, Value
from dbmine.language.tokens import Kind, Token, Tokens

_MAX_DIGITS = 18  # kernels hold a numerator and a denominator in 64 bits each
_PARTS = """
    SELECT year(i) * 12 + month(i), day(i), epoch_us(i - date_trunc('day', i)) FROM (SELECT try_cast(? AS INTERVAL) i)
"""
_FLAGS = {"TRUE": True, "FALSE": False}
_COMPARISONS = frozenset({"<", "<=", ">", ">=", "=", "==", "<>", "!=", "BETWEEN"})
_AFTER_AN_OPERAND = _COMPARISONS | {"AND", "OR", "THEN", ")", ","}


def read_value(tokens: Tokens, begin: int, end: int, parameters: Parameters) -> tuple[Value, int]:
    """The value that begins a range, and the index after it."""
    if tokens[begin].word == "INTERVAL" and begin + 1 < end:
        return _interval(tokens, begin, end, parameters), end
    at = begin + (tokens[begin].word == "-")
    token = tokens[at]
    value: Fraction | str | bool | Interval
    if at >= end or token.kind is Kind.SYMBOL:
        raise StatementError(f"Expected a value, found {token}.", token.start)
    if token.kind is Kind.PARAMETER:
        value = _given(parameter(token, parameters), token)
    elif token.kind is Kind.NUMBER:
        value = _number(token.text, token)
    elif token.kind is Kind.STRING:
        value = token.text[1:-1].replace("''", "'")
    else:
        value = _FLAGS.get(token.word, token.identifier)
    is_percentage = at + 1 < end and tokens[at + 1].word in ("%", "PERCENT")
    after = at + 1 + is_percentage
    if isinstance(value, Fraction):
        value = value * (-1 if at > begin else 1) / (100 if is_percentage else 1)
        if max(abs(value.numerator), value.denominator) > 10**_MAX_DIGITS:
            raise _too_long(token)
    elif after != begin + 1:
        raise StatementError(f"Expected a number, found {token}.", token.start)
    text = tokens.source(begin, after)
    if token.kind is Kind.PARAMETER:
        text = text.replace(token.text, repr(value) if isinstance(value, str) else str(parameter(token, parameters)))
    return Value(value, text, tokens[begin].start, is_percentage), after


def percentages(tokens: Tokens, begin: int, end: int) -> dict[int, tuple[int, str]]:
    """Each one that is compared, as in support > 6%: where it ends and its number, by where it begins.

    No operand follows such a sign, so it cannot be SQL's remainder.
    """
    return {
        at: (at + 2, f"{Decimal(tokens[at].text).scaleb(-2):f}")
        for at in range(begin, end - 1)
        if tokens[at + 1].word == "%"
        and re.fullmatch(r"\d{1,9}\.?\d{0,9}|\.\d{1,9}", tokens[at].text, re.ASCII)
        and (at + 2 == end or tokens[at + 2].word in _AFTER_AN_OPERAND)
        and (tokens[at - 1].word in {*_COMPARISONS, "AND", "-"} or tokens[at + 2].word in _COMPARISONS)
    }


def _interval(tokens: Tokens, begin: int, end: int, parameters: Parameters) -> Value:
    """INTERVAL 5 MINUTE or INTERVAL '1 hour 30 minutes', which DuckDB reads."""
    amount, text = tokens[begin + 1], tokens.source(begin, end)
    given = str(parameter(amount, parameters)) if amount.kind is Kind.PARAMETER else amount.text.strip("'")
    spelling = " ".join([given, *(tokens[at].text for at in range(begin + 2, end))])
    with duckdb.connect() as connection:
        [parts] = connection.execute(_PARTS, [spelling]).fetchall()
    if parts[0] is None or not any(each.isalpha() or each == ":" for each in spelling):
        raise StatementError(f"{text[:60]} is no interval. The form is INTERVAL 5 MINUTE.", amount.start)
    return Value(Interval(*parts), text, tokens[begin].start)


def parameter(token: Token, parameters: Parameters) -> object:
    if token.word[1:] not in parameters:
        raise StatementError(f"No value was given for the parameter {token}.", token.start)
    return parameters[token.word[1:]]


def _number(text: str, token: Token) -> Fraction:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise StatementError(f"{text[:40]} is not a number.", token.start) from None
    if not number.is_finite() or abs(number.adjusted()) > _MAX_DIGITS or len(text) > 100:
        raise _too_long(token)
    return Fraction(number)


def _too_long(token: Token) -> StatementError:
    return StatementError(f"A setting's number must be finite and have at most {_MAX_DIGITS} digits.", token.start)


def _given(value: object, token: Token) -> Fraction | str | bool | Interval:
    if isinstance(value, timedelta):
        return Interval(0, value.days, value.seconds * 10**6 + value.microseconds)
    if isinstance(value, str | bool):
        return value
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real) and math.isfinite(value):
        # A float stands for the simple fraction that it was rounded from, such as 7/100 or 5/6.
        simple = Fraction(float(value)).limit_denominator(10**12)
        return simple if math.isclose(simple, value, rel_tol=1e-15) else _number(f"{float(value):.18f}", token)
    if isinstance(value, numbers.Real | Decimal):
        return _number(str(value), token)
    raise StatementError(
        f"The parameter {token} must be a number, text, a boolean or a timedelta, not {value!r}.", token.start
    )
