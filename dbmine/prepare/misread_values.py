"""Signs that DuckDB has misread a column of a file, or could as well have read it another way."""

import re
from collections.abc import Iterator
from datetime import datetime

import pyarrow.compute as pc

from dbmine.kernels import arrow
from dbmine.kernels.attributes.reading import CODE, DRESSED_NUMBER, MAX_CATEGORIES, MISSING, NUMBER
from dbmine.prepare.files import File, Sign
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
_DATE = r"^\d{4}-\d\d-\d\d([ T][\d:.]+)?$"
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
    own = _different(file, column)
    if own and not any("." in each for each in own):
        own += file.examples(column, f"contains({name(column)}, '.')")
    pointed = [each for each in own if "." in each]
    if pointed and _matching(own, r"^-?(0|[1-9]\d{0,2}(\.\d{3})?)$") == own:
        is_uneven = len(pointed) < len(own) and any(each.endswith("0") for each in pointed)
        if file.dialect["Delimiter"] == ";" or is_uneven:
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
        yield f"has dates such as {values[-1]} in {column}, whose order is in doubt. Give read_csv {options}."


def left_as_text(file: File, column: str, may_be_codes: bool) -> Iterator[str]:
    """Numbers or dates, each of which would be a category."""
    values = list(dict.fromkeys(each.strip() for each in _different(file, column) if each.strip()))
    if re.search(r"\d", "".join(values[:20])):
        yield from _numbers_as_text(file, column, values, may_be_codes)
        yield from _dates_as_text(file, column, [each for each in values if not re.fullmatch(MISSING, each)])


def _numbers_as_text(file: File, column: str, values: list[str], may_be_codes: bool) -> Iterator[str]:
    has_codes = bool(_matching(values, CODE))
    if _matching(values, NUMBER) == values and not has_codes:  # what made it text is further on
        is_odd = f"NOT regexp_matches(trim({name(column)}), {literal(f'{NUMBER}|^$')})"
        values = values + [each.strip() for each in file.examples(column, is_odd)]
    numbers, missing = set(_matching(values, NUMBER)), _matching(values, f"^{MISSING}$")
    dressed = [each for each in _matching(values, f"^{DRESSED_NUMBER}$") if each not in numbers]
    words = sorted({*values} - numbers - {*dressed} - {*missing})
    is_many = len(numbers) + len(dressed) > MAX_CATEGORIES
    if dressed and not words:
        fits = [way for form, way in _NOTATIONS.items() if all(re.fullmatch(form, x) for x in (*numbers, *dressed))]
        way = f"Give read_csv {'; or '.join(fits)}" if fits else _conversion(column, [*numbers, *dressed])
        if fits or is_many:
            yield f"has numbers such as '{dressed[0]}' in {column}, which are read as text. {way}."
    elif is_many and not dressed and not has_codes:
        is_measure = not may_be_codes or any("." in each for each in numbers)
        if (strays := [*missing, *words]) and len(words) <= _STRAYS * is_measure:
            yield (
                f"has numbers in {column} but for '{strays[0][:60]}', so all are read as text. To count such values "
                f"as missing, write read_csv(…, nullstr = [{listed(map(literal, [*strays, '']))}])."
            )


def _conversion(column: str, values: list[str]) -> str:
    """A mark before one or two last digits is a decimal one, and a column may have both."""
    points = "".join(mark for mark in ",." if _matching(values, rf"\{mark}\d\d?\D*$")) or "."
    bare = f"regexp_replace({name(column)}, '[^-0-9({points}]', '', 'g')" + ".replace(',', '.')" * ("," in points)
    return f"Convert it, as with {bare}::DOUBLE AS {name(column)}"


def _dates_as_text(file: File, column: str, values: list[str]) -> Iterator[str]:
    own = name(column)
    if spellings := [each for each in _SPELLINGS if _are_dates(values, each)]:
        options = " or ".join(f"{'timestamp' if ':' in each else 'date'}format = '{each}'" for each in spellings)
        yield f"has dates such as '{values[0]}' in {column}, which are read as text. Give read_csv {options}."
    elif 2 * len(_matching(values, _DATE)) >= len(values) > 0:
        strays = file.examples(column, f"trim({own}) <> '' AND try_cast({own} AS TIMESTAMP) IS NULL")
        cause = f" for the sake of '{strays[0][:60]}'" if strays else ""
        yield (
            f"has dates in {column} that are read as text{cause}. Write try_cast({own} AS TIMESTAMP) AS {own}, "
            "which makes any other value missing."
        )


def _are_dates(values: list[str], spelling: str) -> bool:
    try:
        return bool([datetime.strptime(each, spelling) for each in values])
    except ValueError:
        return False


def unforeseen(file: File, column: str) -> Iterator[Sign]:
    """Values that DuckDB changes without a word, where the rows that it has guessed from had none like them."""
    own, own_type = name(column), file.types[column]
    in_full = "sample_size = -1" + ", files_to_sniff = -1" * (len(file.paths) > 1)

    def sign(condition: str, cause: str, way: str = in_full) -> Sign:
        return Sign(condition, own, lambda value: f"has '{value[:60]}' in {column}, {cause}. Give read_csv {way}.")

    is_sampled = not file.has_given_types and file.options.get("sample_size", "").replace(" ", "") != "-1"
    if own_type == "BIGINT" and is_sampled and not file.is_given("thousands"):
        point = file.options.get("decimal_separator", "'.'")
        may_differ = f"starts_with({own}, '0') AND strlen({own}) > 1 OR contains({own}, {point}) OR {own} LIKE '%_-%'"
        is_code_or_thousands = rf"regexp_matches({own}, '^0\d+ *$|[.,]\d{{3}}$')"
        is_changed = f"CASE WHEN {may_differ} THEN {is_code_or_thousands} OR {file.as_number(column)} % 1 <> 0 END"
        yield sign(is_changed, "whose first rows are plain whole numbers")
    if own_type == "DATE" and is_sampled:
        has_time = f"contains({own}, ':') AND NOT regexp_matches({own}, '[ T][0:.]+(Z|[-+][0:]+)?$')"
        yield sign(has_time, "whose first rows have no time")
    if own_type == "VARCHAR" and not file.dialect["Quote"] and not file.is_given("quote"):
        is_quoted = f"""CASE WHEN {own} LIKE '"%"' THEN regexp_full_match({own}, '"([^"]|"")*"') END"""
        yield sign(is_quoted, "which is read with its quotes", """quote = '"', or '' to keep them""")
    options = f"{own_type.lower()}format", f"{own_type.lower()}_format"
    is_united = len(file.paths) > 1 and file.is_given("union_by_name")
    if own_type in ("DATE", "TIMESTAMP") and is_united and not file.is_given(*options):
        cause = "and the order of day and month is guessed anew for each file"
        yield sign(rf"NOT regexp_matches({own}, '^\d{{4}}')", cause, options[0])


def unevenly_spelt(file: File, column: str) -> Sign:
    """Keys and items are compared exactly, unlike attributes."""
    own = name(column)
    plain = f"nfc_normalize(trim({own}))"
    twins = f"SELECT {plain} FROM {file.as_text} GROUP BY 1 HAVING min({own}) <> max({own}) ORDER BY 1 ASC LIMIT 1"

    def fault(example: str) -> str | None:
        are_all_padded = all(each.startswith(" ") for each in (example, *_different(file, column)))
        if not (odd := [example] if are_all_padded else file.read(twins)[0].to_pylist()):
            return None
        return (
            f"has values such as '{odd[0].strip()[:60]}' in {column} with spaces around them, or with accents stored "
            f"in two ways. Write {plain} AS {own}."
        )

    return Sign(f"{own} LIKE ' %' OR {own} LIKE '% ' OR {own} <> nfc_normalize({own})", own, fault)


def _different(file: File, column: str) -> list[str]:
    return list(pc.unique(file.head[column]).drop_null().to_pylist())


def _matching(values: list[str], pattern: str) -> list[str]:
    own = arrow.texts(values)
    return list(own.filter(pc.match_substring_regex(own, pattern)).to_pylist())
