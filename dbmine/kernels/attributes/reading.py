"""What an attribute is, judged by its values: categories, numbers kept as text, a flag, an id, or a misread file."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.attributes.scales import SCALES, Scale
from dbmine.kernels.job import Array, Job

MAX_CATEGORIES = 10  # an attribute with more distinct numbers or dates than this is binned
_ID_ROWS = 50  # in a smaller table, values may all differ by chance
_ID_NAME = re.compile(r"(?i:^id|[_ ]id)$|[a-z](Id|ID)$")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_CODE = r"^(0\d+|\d{16,})$"  # digits that name something, as a postcode or a card number does
_MISSING = r"(?i:#?n[/.]?a\.?|nan|null|none|nil|missing|unknown|\\n|[?.]|-+|#[a-z/0]+[!?])"
_DRESSED_NUMBER = r"[-+(]?[$€£¥₩]? ?-?\d+([,.' \x{a0}\x{202f}]\d{2,3})*([,.]\d+)? ?[$€£¥₩%]?\)?"
_BASKET_LINE = r"[,;\t|]|^\d+( +\d+)+$"


@dataclass(frozen=True)
class Categories:
    name: str
    codes: Array  # indexes into `values`, or -1
    values: pa.Array
    rows: Array | None = None  # for the elements of lists, the row of each
    is_id: bool = False
    stray: str | None = None  # one of a few words that keep a column of numbers from being numbers


@dataclass(frozen=True)
class Ordered:
    name: str
    positions: Array
    known: Array  # false where the value is missing
    scale: Scale
    was_text: bool = False

    @property
    def is_flag(self) -> bool:
        is_binary = (self.positions == 0) | (self.positions == 1) | ~self.known
        return self.scale in (SCALES["number"], SCALES["flag"]) and bool(is_binary.all())

    @property
    def is_id(self) -> bool:
        """A running number; it may have gaps if its name says that it is an id."""
        values = self.positions[self.known]
        if self.scale is not SCALES["number"] or len(values) < _ID_ROWS:
            return False
        may_be = values.max().item() - values.min().item() + 1 == len(values) or _ID_NAME.search(self.name)
        return bool(may_be and (values == np.floor(values)).all() and np.diff(np.sort(values)).all())


Attribute = Categories | Ordered


def read_attribute(name: str, kind: str, column: pa.ChunkedArray, job: Job) -> Attribute:
    """`kind` is a scale's name, or else the column is text: 'text', 'uuid', 'digits', 'list' or 'other'."""
    if kind in SCALES:
        positions = arrow.numbers(column, np.float64 if pa.types.is_floating(column.type) else np.int64)
        return Ordered(name, positions, arrow.validity(column) & (positions == positions), SCALES[kind])
    if kind == "list":
        rows = np.repeat(np.arange(len(column)), np.where(arrow.validity(column), _lengths(column), 0))
        return Categories(name, *arrow.encode(pc.list_flatten(column), job), rows)
    codes, values = arrow.encode(column, job)
    all_differ = len(values) >= _ID_ROWS and len(values) == len(column) - column.null_count
    categories = Categories(name, codes, values, is_id=all_differ and kind != "other")
    return _read_text(categories, kind == "text") if kind in ("text", "digits") else categories


def refuse_basket_lines(attribute: Attribute) -> None:
    """For the only column of a table, which is what a basket file looks like to a CSV reader."""
    if isinstance(attribute, Categories):
        lines = _matching(attribute.values, _BASKET_LINE)
        if 2 * len(lines) > len(attribute.values):
            raise DataError(
                f"The only column, {attribute.name[:60]}, holds lines such as '{_example(lines)}'. "
                "For a file with a basket on each line, write FROM read_baskets('file'), "
                "with separator := ' ' or the like if it has no commas. "
                "To count the values as they are, write RELATED TO [column]."
            )


def _read_text(text: Categories, was_text: bool) -> Attribute:
    trimmed = pc.utf8_trim_whitespace(text.values)
    if not len(_matching(trimmed, r"\d")):
        return text if len(trimmed) else Ordered(text.name, text.codes, text.codes >= 0, SCALES["flag"])
    is_number = pc.match_substring_regex(trimmed, _NUMBER)
    numbers, words = trimmed.filter(is_number), _matching(trimmed.filter(pc.invert(is_number)), ".")
    if len(_matching(numbers, _CODE)) and (was_text or len(numbers) <= MAX_CATEGORIES or text.is_id):
        return text
    if not len(words):
        positions, known = np.zeros(len(trimmed) + 1), np.zeros(len(trimmed) + 1, bool)  # the last is for code -1
        known[:-1] = arrow.truths(is_number)
        positions[known] = arrow.view(numbers.cast(pa.float64()))
        if (positions == np.floor(positions)).all() and np.abs(positions).max() < 2**53:
            positions = positions.astype(np.int64)
        return Ordered(text.name, positions[text.codes], known[text.codes], SCALES["number"], was_text)
    is_spoilt = len(_matching(words, f"^({_MISSING}|{_DRESSED_NUMBER})$")) == len(words)
    if is_spoilt and len(numbers) + len(_matching(words, r"\d")) > MAX_CATEGORIES:
        raise DataError(
            f"{text.name} holds numbers but for values such as '{_example(words)}', "
            "which would make each number a category. "
            "Read the file with read_csv(…, nullstr = 'N/A') or read_csv(…, decimal_separator = ',') as it needs, "
            "or convert the column with try_cast. To keep the values as categories, write [column] AS name."
        )
    return replace(text, stray=_example(words)) if is_spoilt or len(numbers) > MAX_CATEGORIES * len(words) else text


def _lengths(lists: pa.ChunkedArray) -> Array:
    return arrow.numbers(pc.list_value_length(lists), np.int64)


def _matching(values: pa.Array, pattern: str) -> pa.Array:
    return values.filter(pc.match_substring_regex(values, pattern))


def _example(values: pa.Array) -> str:
    return str(values[0].as_py())[:60]
