"""The warnings of a profile."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from dbmine.errors import counted
from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import CODE, DRESSED_NUMBER, ID_ROWS, MISSING, NUMBER
from dbmine.kernels.job import Array
from dbmine.learners.survey.tallies import Tally

_MOST = 0.9  # of a column's values
LOOKED_AT = 100_000  # different texts
_SPIKE = 5  # times as common as any other value
_STAND_INS = {-1, *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 10))}
_STAND_IN_DAYS = (
    "0001-01-01",
    "1753-01-01",
    "1899-12-30",
    "1899-12-31",
    "1900-01-01",
    "1970-01-01",
    "2099-12-31",
    "9999-12-31",
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = rf"^({_DAY})([ T]\d\d?:\d\d.*)?$"


def of_counts(tally: Tally) -> Iterator[str]:
    total = tally.total
    if tally.nans:
        yield f"NaN, counted as NULL, in {counted(tally.nans, 'row')}"
    if not total:
        yield "empty"
    elif tally.size == 1 and total > 1 and not tally.nulls:
        yield "constant"
    elif tally.size == total and _is_id(tally):
        yield "an id"


def of_values(tally: Tally) -> Iterator[str]:
    """Of texts, it reads the LOOKED_AT commonest; of those that are equally common, the first."""
    if tally.size and tally.attribute.kind != "flag":
        yield from _of_text(tally) if tally.is_text else _of_numbers(tally)


def _is_id(tally: Tally) -> bool:
    if tally.is_text:
        return tally.size >= ID_ROWS
    return tally.attribute.kind == "number" and tally.is_running_number


def _of_numbers(tally: Tally) -> Iterator[str]:
    for at in sorted({*_at_the_ends(tally), *_spikes(tally)}):
        yield f"{tally.text(at)} may stand for missing, in {counted(int(tally.counts[at]), 'row')}"


def _at_the_ends(tally: Tally) -> list[int]:
    """Infinities, and then stand-ins that lie apart from the rest, from the outside in."""
    low, high = tally.finite.start, tally.finite.stop - 1
    while high > low:
        if _stands_apart(tally, low, low + 1, high):
            low += 1
        elif _stands_apart(tally, high, high - 1, low):
            high -= 1
        else:
            break
    return [*range(low), *range(high + 1, len(tally.values))]


def _stands_apart(tally: Tally, end: int, beside: int, far: int) -> bool:
    values, counts, is_number = tally.values, tally.counts, tally.attribute.kind == "number"
    if not (values[end] in _STAND_INS if is_number else tally.text(end).startswith(_STAND_IN_DAYS)):
        return False
    while beside != far and is_number and values[beside] in _STAND_INS and abs(values[beside]) >= 999:
        beside += 1 if far > end else -1
    own, next_, last = (float(values[at]) for at in (end, beside, far))
    if not is_number:
        return abs(own - next_) > 366 * tally.attribute.unit
    if own == -1:
        return bool(next_ >= 0 and len(values) > 10 and counts[end] > 3 * counts[beside])
    return own < 0 <= next_ or (beside != far and abs(own - next_) > abs(last - next_) / 2)


def _spikes(tally: Tally) -> list[int]:
    """A stand-in may lie among the real values, and is then far commoner than any of them but 0."""
    values, counts = tally.values, tally.counts
    if tally.attribute.kind != "number" or len(values) < ID_ROWS:
        return []
    nines = np.array([each for each in _STAND_INS if abs(each) >= 999], values.dtype)
    places = np.unique(np.minimum(values.searchsorted(nines), len(values) - 1))
    places = places[np.isin(values[places], nines) & (counts[places] >= 10)]
    if not len(places):
        return []
    others = np.delete(counts, [*places, *np.flatnonzero(values == 0)]).max()
    return [int(at) for at in places if counts[at] >= _SPIKE * others]


def _of_text(tally: Tally) -> Iterator[str]:
    commonest = np.argsort(-tally.counts, kind="stable")[:LOOKED_AT]
    raw, counts = tally.values.take(arrow.wrap(commonest)), tally.counts[commonest]
    values = pc.utf8_trim_whitespace(raw)

    def matching(pattern: str) -> Array:
        return arrow.truths(pc.match_substring_regex(values, pattern))

    is_missing = matching(f"^({MISSING})?$")
    # None is often an answer. It is suspect only in capitals among words that are not, or among numbers or dates.
    is_answer = matching("^([Nn]one|[Nn]il)$") | (
        matching("^(NONE|NIL|NA)$") & (counts @ matching("[a-z]") < counts.sum() / 2)
    )
    others = counts @ ~is_missing
    are_numbers = counts @ matching(f"{NUMBER}|^({DRESSED_NUMBER})$") > _MOST * others and not matching(CODE).any()
    are_dates = counts @ matching(_DATE) > _MOST * others
    for at in sorted(
        np.flatnonzero(is_missing & (are_numbers | are_dates | ~is_answer)), key=lambda at: raw[int(at)].as_py()
    ):
        yield f"'{raw[int(at)].as_py()}' may stand for missing, in {counted(int(counts[at]), 'row')}"
    if tally.attribute.kind == "text" and (are_numbers or are_dates):
        yield f"{'dates' if are_dates else 'numbers'} stored as text"
    plain = arrow.view(pc.utf8_lower(pc.replace_substring_regex(values, r"\s+", " ")).dictionary_encode().indices)
    spellings = np.bincount(plain[~is_missing], minlength=len(plain))
    if len(varied := np.flatnonzero(spellings > 1)):
        first, second = min(
            sorted(raw.take(arrow.wrap(np.flatnonzero(plain == each))).to_pylist())[:2] for each in varied[:50]
        )
        yield f"categories that differ only in case or spaces, such as '{first}' and '{second}'"
