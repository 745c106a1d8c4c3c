"""Signs that DuckDB has misread a column of a file, or could as well have read it another way."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime

import pyarrow.compute as pc

from dbmine.kernels.attributes.reading import CODE, DRESSED_NUMBER, MAX_CATEGORIES, MISSING, NUMBER
from dbmine.prepare.files import File
from dbmine.quoting import listed, literal, name

_NOTATIONS = {
    r"-?\d+(,\d+)?": "decimal_separator = ','",
    r"-?\d{1,3}(,\d{3})*(\.\d+)?": "thousands = ','",
    r"-?\d{1,3}(\.\d{3})*(,\d+)?": "decimal_separator = ',', thousands = '.'",
}
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y")
_SPELLINGS = (
    *_DAYS,
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
    *(f"{day} {time}" for day in _DAYS for time in ("%H:%M", "%I:%M %p")),
)
_STRAYS = 3  # different words among numbers; more are the letters of codes


def doubtful(file: File, column: str) -> Iterator[str]:
    if file.types[column] == "DOUBLE" and not file.is_given("decimal_separator", "thousands"):
        yield from _thousands_points(file, column)
    elif file.types[column] == "DATE" and not file.is_given("dateformat", "date_format"):
        yield from _day_or_month(file, column, "DateFormat")
    elif file.types[column] == "TIMESTAMP" and not file.is_given("timestampformat", "timestamp_format"):
        yield from _day_or_month(file, column, "TimestampFormat")


def _thousands_points(file: File, column: str) -> Iterator[str]:
    """Where commas may be decimal, or where 1.230 keeps a zero that 12 does not."""
    values = file.head[column]
    if pc.all(pc.match_substring_regex(values, r"^-?(0|[1-9]\d{0,2}(\.\d{3})?)$")).as_py():
        own = _different(file, column)
        pointed = [each for each in own if "." in each]
        is_uneven = len(pointed) < len(own) and any(each.endswith("0") for each in pointed)
        if pointed and (file.dialect["Delimiter"] == ";" or is_uneven):
            yield (
                f"has numbers such as {pointed[0]} in {column}, where the point may stand for thousands. Write "
                "read_csv(…, decimal_separator = ',', thousands = '.') if it does, or decimal_separator = '.'."
            )


def _day_or_month(file: File, column: str, option: str) -> Iterator[str]:
    """DuckDB takes the first order that fits. One date of this type that no other order fits settles it."""
    chosen = file.dialect[option]
    if not (parts := re.fullmatch(r"(%[dmy])(.)%[dm].(%[dyY])(.*)", chosen)):
        return
    year, mark = "%Y" if "%Y" in chosen else "%y", parts[2]
    orders = [("%d", "%m", year), ("%m", "%d", year), *[(year, "%m", "%d")] * (parts[1] == "%y")]
    alike = listed(name(each) for each, own in file.types.items() if own == file.types[column])
    dates = f"SELECT unnest([{alike}]) AS day FROM {file.as_text}"
    rivals = [
        rival
        for order in orders
        if (rival := mark.join(order) + parts[4]) != chosen
        and not len(
            file.read(f"FROM ({dates}) WHERE day <> '' AND try_strptime(day, {literal(rival)}) IS NULL LIMIT 1")
        )
    ]
    if rivals and (values := _different(file, column)):
        options = " or ".join(f"{option.lower()} = {literal(each)}" for each in (chosen, *rivals))
        yield f"has dates such as {values[-1]} in {column}, whose order no row settles. Give read_csv {options}."


def left_as_text(file: File, column: str, may_be_codes: bool) -> Iterator[str]:
    """Numbers or dates, each of which would be a category."""
    values = [each.strip() for each in _different(file, column) if each.strip()]
    if not re.search(r"\d", "".join(values[:20])):
        return
    numbers, missing = set(_matching(file, column, NUMBER)), _matching(file, column, f"^{MISSING}$")
    dressed = [each for each in _matching(file, column, f"^{DRESSED_NUMBER}$") if each not in numbers]
    words = sorted({*values} - numbers - {*dressed} - {*missing})
    is_many, own = len(numbers) + len(dressed) > MAX_CATEGORIES, name(column)
    if dressed and not words:
        fits = [way for form, way in _NOTATIONS.items() if all(re.fullmatch(form, x) for x in (*numbers, *dressed))]
        point = "," if any(re.search(r",\d\d?\D*$", each) for each in dressed) else "."
        bare = f"regexp_replace({own}, '[^-0-9({point}]', '', 'g')" + ".replace(',', '.')" * (point == ",")
        way = f"Give read_csv {'; or '.join(fits)}" if fits else f"Convert it, as with {bare}::DOUBLE AS {own}"
        if fits or is_many:
            yield f"has numbers such as '{dressed[0]}' in {column}, which are read as text. {way}."
    elif is_many and not dressed and not _matching(file, column, CODE):
        is_measure = not may_be_codes or any("." in each for each in numbers)
        if (strays := [*missing, *words]) and len(words) <= _STRAYS * is_measure:
            yield (
                f"has numbers in {column} but for '{strays[0][:60]}', so all are read as text. To count such values "
                f"as missing, write read_csv(…, nullstr = [{listed(map(literal, [*strays, '']))}])."
            )
    elif not numbers and (spellings := [each for each in _SPELLINGS if _are_dates(words, each)]):
        options = " or ".join(f"{'timestamp' if ':' in each else 'date'}format = '{each}'" for each in spellings)
        yield f"has dates such as '{words[0]}' in {column}, which are read as text. Give read_csv {options}."


def _are_dates(values: list[str], spelling: str) -> bool:
    try:
        return bool([datetime.strptime(each, spelling) for each in values])
    except ValueError:
        return False


def unevenly_spelt(file: File, column: str) -> Iterator[str]:
    """Keys and items are compared exactly, unlike attributes."""
    values, first = _different(file, column), dict[str, str]()
    twins = [each for each in values if first.setdefault(unicodedata.normalize("NFC", each.strip(" ")), each) != each]
    if odd := twins or (values if all(each.startswith(" ") for each in values) else []):
        yield (
            f"has values such as '{odd[0].strip()[:60]}' in {column} with spaces around them, or with accents stored "
            f"in two ways. Write nfc_normalize(trim({name(column)})) AS {name(column)}."
        )


def _different(file: File, column: str) -> list[str]:
    return list(pc.unique(file.head[column]).drop_null().to_pylist())


def _matching(file: File, column: str, pattern: str) -> list[str]:
    values = pc.unique(pc.utf8_trim_whitespace(file.head[column]))
    return list(values.filter(pc.match_substring_regex(values, pattern)).to_pylist())
