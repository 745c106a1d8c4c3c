"""What dbmine raises and warns with."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_EXCERPT_REACH = 70  # characters shown on each side of the caret


class Error(Exception):
    """A statement failed. `line` and `column` count from 1, and are None when no one place is at fault."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.position = position
        self.line: int | None = None
        self.column: int | None = None
        self._excerpt = ""

    def locate(self, text: str) -> None:
        """Turn the position into a line, a column and an excerpt of the text that it counts into."""
        if self.position is None or self.line is not None:
            return
        before = text[: self.position].rpartition("\n")[2]
        after = text[self.position :].partition("\n")[0].rstrip()
        self.line = text.count("\n", 0, self.position) + 1
        self.column = len(before) + 1
        if len(before) > _EXCERPT_REACH:
            before = "..." + before[-_EXCERPT_REACH:]
        if len(after) > _EXCERPT_REACH:
            after = after[:_EXCERPT_REACH] + "..."
        lead = f"line {self.line}: {before}"
        self._excerpt = f"\n\n{lead}{after}\n{' ' * sum(map(width, lead))}^".replace("\t", " ")

    def __str__(self) -> str:
        return self.message + self._excerpt


class StatementError(Error):
    """The statement is not valid DMQL, or asks for something that its task does not have."""


class SqlError(Error):
    """DuckDB refused or failed the SQL in a statement. Its exception is the `__cause__`."""


class DataError(Error):
    """The rows cannot be mined as they are."""


class LimitError(Error):
    """The work would pass `max_results` or DuckDB's `memory_limit`."""


class Notice(UserWarning):
    """Something that dbmine chose, changed or left out."""


@contextmanager
def located(text: str) -> Iterator[None]:
    """Gives errors in the block their place in a script."""
    try:
        yield
    except Error as error:
        error.locate(text)
        raise


def width(character: str) -> int:
    """How many terminal columns a character takes."""
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def did_you_mean(word: str, names: Iterable[str], closeness: float = 0.6) -> str:
    """A sentence that offers the name nearest to a misspelt word, or nothing if none is near."""
    spelling = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(word.lower()[:100], spelling, 1, closeness)
    return f" Did you mean {spelling[nearest[0]]}?" if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
