"""From a place in generated SQL back to the user's text.

Each piece of the user's SQL is led by a comment that holds its position. The comment travels with the piece through any
template, so a position that DuckDB reports needs only the nearest comment before it.
"""

import re
from itertools import pairwise

from dbmine.errors import DataError, Error, LimitError, SqlError, StatementError, did_you_mean, width
from dbmine.language.tokens import tokenize

_MARK = re.compile(r"/\*dbmine@(\d+)\*/")
_END = "/*dbmine@*/"
_EXCERPT = re.compile(r"\n+(LINE (\d+): (?:\.\.\.)?)(.*?)(?:\.\.\.)?\n( *)\^+\s*\Z")
_UNKNOWN_COLUMN = re.compile(r'Referenced column "(.*?)" (?:was )?not found')
_UNKNOWN_NAME = re.compile(r'with name "?(.*?)"? does not exist')
_NOT_A_LIST = re.compile(r"can't be cast to the destination type \w+\[\]")
_FAR_DATE = re.compile(r"(?:INT32 with value |convert DATE \()(\d+-\d+-\d+)|Date and time not in timestamp range")
_OURS = {kind.__name__: kind for kind in (StatementError, SqlError, DataError, LimitError, Error)}
_WRAPPED = re.compile(rf"Invalid Input Error: (?:Python exception .*? UDF: )?({'|'.join(_OURS)}): ")
_CANDIDATES = re.compile(r"\s*Candidate bindings:(.*)")
_COMPARISON = re.compile(r"(?:[=<>]|\b(?:I?LIKE|IN\s*\((?:[^()]*,)?)|\[(?:[^\]]*,)?)\s*\Z", re.IGNORECASE)
_FILE_FAULTS = {  # in place of DuckDB's page of guesses
    "This file is not utf-8 encoded": "Save it as UTF-8, or name its own: encoding = 'latin-1' or 'utf-16'.",
    "File is not latin-1 encoded": "It may be in a code page of Windows, such as 1252. Save it as UTF-8.",
    "It was not possible to automatically detect the CSV": (
        "For line ends of two kinds or stray quotes, give read_csv strict_mode = false. For rows of different "
        "lengths, give it null_padding = true. If the file is not in UTF-8, name its encoding."
    ),
}


def marked(sql: str, position: int) -> str:
    return f"/*dbmine@{position}*/{sql}{_END}"


def has_marks(sql: str) -> bool:
    return _END in sql


def unmarked(sql: str) -> str:
    return _MARK.sub("", sql).replace(_END, "")


def from_duckdb(message: str, sql: str, start: int | None = None) -> Error:
    """DuckDB's error about `sql`, placed in the user's text. `start` is given if `sql` is that text, with no marks."""
    excerpt = _EXCERPT.search(message)
    offset = _offset(excerpt, sql) if excerpt else None
    if offset is None or (start is None and _origin(sql, offset) is None):
        offset = _offset_of_name(message, sql, start is None)
    message = message[: excerpt.start()] if excerpt else message.rstrip()
    if ours := _WRAPPED.match(message):  # raised by one of our functions, or by a step
        return _OURS[ours[1]](message[ours.end() :])
    if (far := _FAR_DATE.search(message)) and start is None and _origin(sql, offset or 0) is None:
        return DataError(f"{far[1] or 'A date'} is over 290,000 years away. Leave such dates out with WHERE.")
    if unknown := _UNKNOWN_COLUMN.search(message):
        message = _explain_unknown_column(message, unknown[1], unmarked(sql[:offset]) if offset else "")
    if _NOT_A_LIST.search(message):
        message += "\nA set is a list, as in consequent = ['milk']."
    if advice := next((advice for sign, advice in _FILE_FAULTS.items() if sign in message), None):
        message = re.split("\n\n|\nThe search space", message)[0] + "\n" + advice
    if offset is None:
        return SqlError(message)
    return SqlError(message, _origin(sql, offset) if start is None else start + offset)


def has_position(message: str) -> bool:
    return _EXCERPT.search(message) is not None


def _offset(excerpt: re.Match[str], sql: str) -> int | None:
    """DuckDB shows a stretch of one line and a caret under it. Find that place in the SQL."""
    lead, number, shown, indent = excerpt[1], int(excerpt[2]), excerpt[3], len(excerpt[4])
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", sql)
    if number > len(lines) or (found := lines[number - 1].find(shown)) < 0:
        return None
    columns, caret = len(lead), 0
    while caret < len(shown) and (columns < indent or shown[caret] == "\t"):
        columns += shown[caret] != "\t" and width(shown[caret])
        caret += 1
    return sum(map(len, lines[: number - 1])) + found + caret


def _offset_of_name(message: str, sql: str, is_marked: bool) -> int | None:
    """Where the user's text first has the name that an error is about."""
    if (unknown := _UNKNOWN_COLUMN.search(message) or _UNKNOWN_NAME.search(message)) is None:
        return None
    places = (token.start for token in tokenize(sql) if token.identifier.strip("'").lower() == unknown[1].lower())
    return next((place for place in places if not is_marked or _origin(sql, place) is not None), None)


def _origin(sql: str, offset: int) -> int | None:
    """The user's position for an offset. One just after a piece, where SQL that is cut short fails, is its end."""
    marks = list(_MARK.finditer(sql, 0, offset))
    if not marks:
        return None
    begin, end = marks[-1].end(), sql.find(_END, marks[-1].end())
    if offset > end and unmarked(sql[end:offset]).strip():
        return None
    return int(marks[-1][1]) + min(offset, end) - begin


def _explain_unknown_column(message: str, column: str, before: str) -> str:
    candidates = _CANDIDATES.search(message)
    tokens = tokenize(candidates[1]) if candidates else []
    names = [
        token.identifier for token, after in pairwise([*tokens, None]) if token and (not after or after.word == ",")
    ]
    names = [name for name in names if not name.startswith("_") and not name.isdigit()]
    advice = did_you_mean(column, names)
    if _COMPARISON.search(before[-200:]):
        advice += f" Text goes in single quotes: '{column}'."
    elif names and not advice:
        advice = f" Some that exist: {', '.join(names)}."
    return f'There is no column "{column}".{advice}'
