"""Settings: what a task declares of each, and how a value is checked against that."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from dbmine.errors import StatementError
from dbmine.language.syntax import Interval, Value

SettingValue = Fraction | int | bool | str | Interval


@dataclass(frozen=True)
class Range:
    """The values that a setting takes."""

    description: str
    convert: Callable[[Value], SettingValue | None]  # None for a value that is outside the range
    # What a form needs to know. `convert` alone decides what is taken: a bound itself may not be.
    lowest: int | None = None  # None if it takes other things than numbers
    highest: int | None = None
    is_whole: bool = False
    choices: tuple[str, ...] = ()  # all of its values, if they are words

    @property
    def is_share(self) -> bool:
        return (self.lowest, self.highest) == (0, 1) and not self.is_whole


@dataclass(frozen=True)
class Setting:
    name: str
    range: Range
    help: str
    default: SettingValue | None = None
    as_count: str | None = None  # for a share, the setting that takes the same threshold as a number of cases

    def read(self, given: Value) -> SettingValue:
        value = self.range.convert(given)
        if value is not None:
            return value
        message = f"{self.name} must be {self.range.description}, not {given.text}."
        if isinstance(given.value, Fraction) and given.value > 1 and not given.is_percentage:
            readings = []
            if "%" in self.range.description and given.value <= 100:
                readings.append(f"{self.name} {given.text}% for a share")
            if self.as_count and given.value.denominator == 1:
                readings.append(f"{self.as_count} {given.text} for a number of baskets")
            message += f" Write {', or '.join(readings)}." if readings else ""
        raise StatementError(message, given.position)


def _number(
    description: str, accepts: Callable[[Fraction], bool], lowest: int = 0, highest: int | None = None
) -> Range:
    def convert(given: Value) -> Fraction | None:
        return given.value if isinstance(given.value, Fraction) and accepts(given.value) else None

    return Range(description, convert, lowest, highest)


def at_least(lowest: int) -> Range:
    return _number(f"a number from {lowest}", lambda value: value >= lowest, lowest)


def whole(lowest: int, highest: int | None = None) -> Range:
    def convert(given: Value) -> int | None:
        value = given.value
        if not isinstance(value, Fraction) or value.denominator != 1 or given.is_percentage:
            return None
        return int(value) if lowest <= value <= (highest or value) else None

    description = f"a whole number from {lowest:,}" + (f" to {highest:,}" if highest else "")
    return Range(description, convert, lowest, highest, is_whole=True)


def one_of(*words: str) -> Range:
    def convert(given: Value) -> str | None:
        return next((word for word in words if word == str(given.value).lower()), None)

    return Range(" or ".join(words), convert, choices=words)


def _duration(given: Value) -> Fraction | Interval | None:
    value = given.value
    if isinstance(value, Interval):
        return value if min(value) >= 0 else None
    return value if isinstance(value, Fraction) and value >= 0 and not given.is_percentage else None


DURATION = Range("an INTERVAL or a number, from 0", _duration)
SHARE = _number("from 0 to 1 (100%)", lambda value: 0 <= value <= 1, highest=1)
POSITIVE_SHARE = _number("above 0 and at most 1 (100%)", lambda value: 0 < value <= 1, highest=1)
INNER_SHARE = _number("between 0 and 1 (100%)", lambda value: 0 < value < 1, highest=1)
POSITIVE = _number("a number above 0", lambda value: value > 0)
TEXT = Range("text", lambda given: given.value if isinstance(given.value, str) else None)
ANY = Range("a value", lambda given: None if isinstance(given.value, Interval) else given.value)
NOT_NEGATIVE = at_least(0)
FLAG = Range(
    "true or false", lambda given: given.value if isinstance(given.value, bool) else None, choices=("true", "false")
)

SEED = Setting("seed", whole(0, 2**32 - 1), "for whatever is random", 0)
PREFIX = Setting("prefix", TEXT, "goes before the names of the added columns")
