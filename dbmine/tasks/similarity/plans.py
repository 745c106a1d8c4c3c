"""A kernel gets the series' points and gives their numbers and positions, which become keys and times again."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Kernel, Routine, Sql, Step
from dbmine.prepare.series import SERIES
from dbmine.prepare.types import is_number
from dbmine.quoting import aliased, listed, literal, name, sql
from dbmine.tasks.learning import plain_settings
from dbmine.tasks.similarity.inputs import input_of
from dbmine.tasks.similarity.settings import check_band
from dbmine.tasks.task import Findings, Request

_ROUTINES = "dbmine.kernels.shapes.routines"
_PAIRS = {"_one": "INTEGER", "_other": "INTEGER", "_first": "BIGINT", "_last": "BIGINT", "distance": "DOUBLE"}
_WINDOWS = dict.fromkeys(("_series", "_kind", "_rank"), "INTEGER") | dict.fromkeys(("_first", "_other"), "BIGINT")
SIMILAR = Routine("similar_series", f"{_ROUTINES}:similar", None, {"pairs": _PAIRS})
MOTIFS = Routine("motifs", f"{_ROUTINES}:motifs", None, {"windows": _WINDOWS | {"distance": "DOUBLE"}})


def plan_similar(request: Request) -> Findings:
    source, settings = input_of(request), plain_settings(request)
    if not source.keys:
        raise request.refuse("SIMILAR SERIES needs PER, to tell the series apart.", Clause.PER)
    check_band(request)
    if settings["length"] and not settings["subsequence"]:
        raise request.refuse("length is for subsequence true.", "length")
    is_by_distance = Clause.SUCH_THAT not in request.find.clauses and (
        request.top_measure is None or (request.top_measure == "distance" and request.find.top_order != "DESC")
    )
    top = (request.top or 0) * (is_by_distance and not settings["neighbors"])
    options = {each: value for each, value in settings.items() if each != "step"} | {"top": top}
    columns = {"series": _key("a", source.keys), "match": _key("b", source.keys), "distance": "distance"}
    if settings["subsequence"]:
        columns |= {"match_start": source.time_at("_first"), "match_end": source.time_at("_last")}
    found = sql(
        """
        SELECT a._group, {columns}
        FROM (SELECT * RENAME (_other AS _series) FROM _similar_pairs) p {join}
        JOIN {series} a ON a._series = p._one JOIN {series} b ON b._series = p._series
        """,
        columns=aliased(columns),
        join=source.join * settings["subsequence"],
        series=SERIES,
    )
    kernel = Kernel("_similar", SIMILAR, source.source, source.columns, options=options, constants="_given")
    steps = (*source.steps, *_given_steps(request, source.keys), kernel, Sql("_found", found))
    return Findings(steps, columns=tuple(columns))


def _key(table: str, keys: Sequence[Column]) -> str:
    if len(keys) == 1:
        return f"{table}.{keys[0].sql}"
    return f"struct_pack({listed(f'{name(key.name)} := {table}.{key.sql}' for key in keys)})"


def _given_steps(request: Request, keys: Sequence[Column]) -> Iterator[Step]:
    given = request.settings["series"]
    if given is None:
        yield Sql("_given", "SELECT []::INTEGER[] AS given")
        return
    if isinstance(given, Fraction):
        given = given.numerator if given.denominator == 1 else Decimal(given.numerator) / given.denominator
    text, own = literal(str(given).lower() if isinstance(given, bool) else str(given)), keys[0].sql
    texts = f"concat_ws(', ', {listed(f'{key.sql}::VARCHAR' for key in keys)})"
    test = f"{texts} = {text}"
    if len(keys) == 1:
        test = f"{own} = try_cast({text} AS {keys[0].type})"
        test += f" AND {own}::DOUBLE = try_cast({text} AS DOUBLE)" * is_number(keys[0].type)  # a cast would round
    yield Sql("_given", f"SELECT coalesce(list(_series), []) AS given FROM {SERIES} WHERE {test}")
    nearest = f"arg_min({texts}, (levenshtein(lower({texts}), lower({text})), _series))"
    message = f"'There is no series ' || {text} || '. Did you mean ' || {nearest} || '?'"
    yield Check("_is_given", f"SELECT true, {message} FROM {SERIES} HAVING NOT bool_or(coalesce({test}, false))")


def plan_motifs(request: Request) -> Findings:
    source, settings, is_profile = input_of(request), request.settings, bool(request.display)
    if (length := settings["length"]) is None:
        raise request.refuse("MOTIFS needs the periods in a shape, as in WITH length 7.", Clause.WITH)
    for setting in ("motifs", "discords"):
        if is_profile and request.is_given(setting):
            raise request.refuse(f"A profile has every window, so {setting} would change nothing.", setting)
    columns = {} if is_profile else {"kind": "['motif', 'discord'][_kind + 1]", "rank": "_rank"}
    for column, position in (("window", "_first"), ("match", "_other")):
        columns[f"{column}_start"] = source.time_at(position)
        columns[f"{column}_end"] = source.time_at(f"({position} + {length - 1})")
    columns["distance"] = "distance"
    request.refuse_clash([*(key.name for key in source.keys), *columns], "Give that of PER another name with AS.")
    columns = {key.name: key.sql for key in source.keys} | columns
    found = sql(
        """
        SELECT s._group, (_series, _kind, _rank) AS _place, {columns}
        FROM _motifs_windows JOIN {series} s USING (_series) {join}
        """,
        columns=aliased(columns),
        series=SERIES,
        join=source.join,
    )
    options = {"length": length, "counts": None if is_profile else (settings["motifs"], settings["discords"])}
    kernel = Kernel("_motifs", MOTIFS, source.source, source.columns, options=options)
    best = ("_place[2] ASC", "if(_place[2] = 0, distance, -distance) ASC") if request.top else ()
    return Findings((*source.steps, kernel, Sql("_found", found)), columns=tuple(columns), ties=best)
