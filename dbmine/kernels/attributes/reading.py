"""What an attribute is, judged by its values: categories, numbers kept as text, a flag, an id, or a misread file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.attributes.names import is_named_as_id
from dbmine.kernels.attributes.scales import SCALES, Scale
from dbmine.kernels.job import Array, Job

MAX_CATEGORIES = 10  # an attribute with more distinct numbers or dates than this is binned
ID_ROWS = 50  # in a smaller table, values may all differ by chance
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
CODE = r"^(0\d+|-?\d{16,}(\.\d*)?)$"  # digits that name something, as a postcode or a card number does
MISSING = r"(?i:#?n[/.]?a\.?|nan|null|none|nil|missing|unknown|\\n|[?.]|-+|#[a-z/0]+[!?])"
_GROUPED = r"\d{1,3}([,' \x{a0}\x{202f}]\d{3})+([,.]\d+)?|\d{1,3}(\.\d{3}){1,2}(,\d+)?|\d\d?(,\d\d)+,\d{3}(\.\d+)?"
DRESSED_NUMBER = rf"[-+(]?[$€£¥₩]? ?-?(\d+([,.]\d+)?|{_GROUPED}) ?[$€£¥₩%]?\)?"
_SPOILT = f"^({MISSING}|{DRESSED_NUMBER})$"
_GLANCE = 100  # values, which mostly settle a question about all
_UNNAMED = re.compile(r"column\d+")
_READ_BASKETS = (
    "For a file with a basket on each line, write FROM read_baskets('file'), with separator := ' ' if need be."
)
_BASKET_LINE = r"[,;\t|]|^\d+( +\d+)+$"


@dataclass(frozen=True)
class Categories:
    name: str
    codes: Array  # indexes into `values`, or -1
    values: pa.Array
    rows: Array | None = None  # for the elements of lists, the row of each
    is_id: bool = False
    stray: str | None = None  # one of a few words that keep a column of numbers from being numbers
    padding: str = ""  # the kinds of white space that were trimmed off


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
        return self.scale is SCALES["number"] and is_running_number(self.name, self.positions[self.known])


def is_running_number(name: str, values: Array) -> bool:
    may_be = len(values) and spans_as_id(name, len(values), values.max().item() - values.min().item())
    return bool(may_be and are_different_wholes(values))


def spans_as_id(name: str, count: int, span: float) -> bool:
    """It may have gaps if its name says that it is an id."""
    return count >= ID_ROWS and (span + 1 == count or is_named_as_id(name))


def are_different_wholes(values: Array) -> bool:
    return all((own == np.floor(own)).all() and np.diff(np.sort(own)).all() for own in (values[:_GLANCE], values))


Attribute = Categories | Ordered


def read_attribute(
    name: str, kind: str, column: pa.ChunkedArray, job: Job, as_categories: str = "[column]"
) -> Attribute:
    """`kind` is a scale's name, or else the column is text: 'text', 'uuid', 'digits', 'list' or 'other'.

    `as_categories` is how the statement can say that text is not numbers.
    """
    if kind in SCALES:
        positions = arrow.numbers(column, np.float64 if pa.types.is_floating(column.type) else np.int64)
        return Ordered(name, positions, arrow.validity(column) & (positions == positions), SCALES[kind])
    if kind == "list":
        rows = np.repeat(np.arange(len(column)), np.where(arrow.validity(column), _lengths(column), 0))
        return Categories(name, *arrow.encode(pc.list_flatten(column), job), rows)
    categories = read_categories(name, kind, column, job)
    return read_text(categories, kind == "text", as_categories) if kind in ("text", "digits") else categories


def read_categories(name: str, kind: str, column: pa.ChunkedArray, job: Job) -> Categories:
    codes, values = arrow.encode(column, job)
    padded = _padded(values) if kind == "text" else []
    if padded:
        merged, values = arrow.encode(pa.chunked_array([pc.utf8_trim_whitespace(values)]), job)
        codes = np.append(merged, -1)[codes]
    all_differ = len(values) >= ID_ROWS and len(values) == len(column) - column.null_count
    padding = "".join(sorted(filter(str.isspace, set("".join(padded)))))
    return Categories(name, codes, values, is_id=all_differ and kind != "other", padding=padding)


def _padded(values: pa.Array) -> list[str]:
    """Arrow's white space takes in the regex's, and is far quicker to find."""
    is_trimmed = pc.not_equal(pc.binary_length(pc.utf8_trim_whitespace(values)), pc.binary_length(values))
    padded: list[str] = _matching(values.filter(is_trimmed), r"^[\s\pZ]|[\s\pZ]$").to_pylist()
    return padded


def refuse_basket_file(attributes: Sequence[Attribute]) -> None:
    """A CSV reader takes a basket file for one column of lines, or for columns of items under the first basket."""
    texts = [each for each in attributes if isinstance(each, Categories) and len(each.values)]
    if len(texts) == len(attributes) == 1:
        name, values = texts[0].name, texts[0].values
        lines = _matching(values, _BASKET_LINE)
        words = {word for line in values[:1000].to_pylist() for word in line.split()}
        if " " in name and words.issuperset(name.split()):
            lines = _matching(values, " ")
        if 2 * len(lines) > len(values):
            raise DataError(
                f"The only column, {name[:60]}, holds lines such as '{_example(lines)}'. {_READ_BASKETS} "
                "If it is a table, give read_csv its delim. "
                "To count the values as they are, name the column in RELATED TO."
            )
    elif len(texts) > 1 and texts[0] is attributes[0]:
        items = {value for each in texts for value in each.values[:10_000].to_pylist()}
        named = [each.name for each in texts if not _UNNAMED.fullmatch(each.name)]
        if named and 3 * sum(name in items for name in named) >= 2 * len(named) and _share_values(texts):
            raise DataError(
                f"The columns' names, such as {named[0][:60]}, are among their values, "
                "as when a basket is read as a heading. "
                f"{_READ_BASKETS} To mine the columns as they are, write RELATED TO *."
            )


def _share_values(texts: Sequence[Categories]) -> bool:
    return (
        bool(set(texts[0].values[:10_000].to_pylist()) & set(texts[1].values[:10_000].to_pylist()))
        or len(texts[0].codes) < 10
    )


def telling_values(values: pa.Array) -> tuple[pa.Array, int]:
    """A few of the ordered values, by which `read_text` judges as it does by all; and the `surplus` of all."""
    numbers, words = _numbers_and_words(values)[1:]
    unspoilt = words.filter(pc.invert(pc.match_substring_regex(words, _SPOILT)))
    sorts = values, numbers, _matching(numbers, CODE), words, _matching(words, r"\d"), unspoilt
    return pa.concat_arrays([each[: MAX_CATEGORIES + 1] for each in sorts]), _surplus(numbers, words)


def _numbers_and_words(values: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """First, which are numbers."""
    is_number = pc.match_substring_regex(values, NUMBER)
    return is_number, values.filter(is_number), _matching(values.filter(pc.invert(is_number)), ".")


def _surplus(numbers: pa.Array, words: pa.Array) -> int:
    """Above 0 if the words are so few that they seem to have strayed among the numbers."""
    return len(numbers) - MAX_CATEGORIES * len(words)


def read_text(text: Categories, was_text: bool, as_categories: str, surplus: int | None = None) -> Attribute:
    """`surplus` is given where the text has only some of the column's values."""
    values = text.values
    if not any(len(_matching(own, r"\d")) for own in (values[:_GLANCE], values)):
        return text if len(values) else Ordered(text.name, text.codes, text.codes >= 0, SCALES["flag"])
    is_number, numbers, words = _numbers_and_words(values)
    if len(_matching(numbers, CODE)) and (was_text or len(numbers) <= MAX_CATEGORIES):
        return text
    if not len(words):
        positions, known = np.zeros(len(values) + 1), np.zeros(len(values) + 1, bool)  # the last is for code -1
        known[:-1] = arrow.truths(is_number)
        positions[known] = arrow.view(numbers.cast(pa.float64()))
        if not was_text and len(np.unique(positions[known])) < len(numbers):
            return text  # doubles cannot tell them apart
        if (positions == np.floor(positions)).all() and np.abs(positions).max() < 2**53:
            positions = positions.astype(np.int64)
        return Ordered(text.name, positions[text.codes], known[text.codes], SCALES["number"], was_text)
    is_spoilt = all(len(_matching(own, _SPOILT)) == len(own) for own in (words[:_GLANCE], words))
    if is_spoilt and len(numbers) + len(_matching(words, r"\d")) > MAX_CATEGORIES:
        raise DataError(
            f"{text.name} holds numbers but for values such as '{_example(words)}', "
            "which would make each number a category. "
            "Read the file with read_csv(…, nullstr = 'N/A') or read_csv(…, decimal_separator = ',') as it needs, "
            f"or convert the column with try_cast. To keep the values as categories, write {as_categories} AS name."
        )
    surplus = _surplus(numbers, words) if surplus is None else surplus
    return replace(text, stray=_example(words)) if is_spoilt or surplus > 0 else text


def are_unnamed(names: Sequence[str]) -> bool:
    """Whether the columns have the names that DuckDB gives when a file's first line is no heading."""
    return 2 * sum(bool(_UNNAMED.fullmatch(name)) for name in names) > len(names)


def _lengths(lists: pa.ChunkedArray) -> Array:
    return arrow.numbers(pc.list_value_length(lists), np.int64)


def _matching(values: pa.Array, pattern: str) -> pa.Array:
    return values.filter(pc.match_substring_regex(values, pattern))


def _example(values: pa.Array) -> str:
    return str(values[0].as_py())[:60]
