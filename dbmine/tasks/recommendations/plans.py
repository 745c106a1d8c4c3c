"""Codes, then a routine that fits and ranks or tests, then the users' and items' own values again."""

from fractions import Fraction

from dbmine.catalog import recommenders
from dbmine.catalog.reading import RECOMMENDATIONS
from dbmine.language.syntax import Clause, Verb
from dbmine.plan import Kernel, Routine, Sql, Step
from dbmine.prepare.types import element_type
from dbmine.quoting import aliased, listed, literal, sql, values
from dbmine.tasks.learning import refuse_shaping
from dbmine.tasks.recommendations.inputs import CELLS, ITEMS, LINKS, USERS, cell_steps, link_step, trust_checks
from dbmine.tasks.recommendations.sifting import barred_items, sifted_by, sifting_steps
from dbmine.tasks.sources import source_of, sources_of
from dbmine.tasks.task import Findings, Request

_ROUTINES = "dbmine.learners.recommenders.routines"
_PAIR = {"who": "INTEGER", "what": "INTEGER"}
RECOMMEND = Routine(
    "recommend",
    f"{_ROUTINES}:recommend",
    None,
    {
        "found": {**_PAIR, "score": "DOUBLE", "rank": "BIGINT", "is_fallback": "INTEGER", "is_cut": "INTEGER"},
        "parts": {"kind": "INTEGER", **_PAIR, "other": "INTEGER", "value": "DOUBLE", "factors": "DOUBLE[]"},
    },
)
EVALUATE = Routine(
    "test_recommender",
    f"{_ROUTINES}:evaluate",
    None,
    {"found": {"place": "BIGINT", "value": "DOUBLE", "baseline": "DOUBLE"}},
)
_NEIGHBOURS = ("item_based", "user_based", "hybrid")
_FACTORS = ("factorization", "zero_injection")
_USERS_OF: dict[str, tuple[str, ...]] = dict.fromkeys(
    ("neighbors", "similarity", "significance"), (*_NEIGHBOURS, *_FACTORS)
)
_USERS_OF |= {"factors": (*_FACTORS, "content"), "penalty": (*_FACTORS, "content"), "iterations": _FACTORS}
_USERS_OF |= {"pull": _FACTORS, "trust": ("trust", *_FACTORS)}
_PARTS = """
    SELECT p._group, {kinds}[kind + 1] AS kind, u.{user} AS who, i.{item} AS what, v.{user} AS other_who,
           j.{item} AS other_what, value, factors
    FROM _fitted_parts p
    LEFT JOIN {users} u ON (u._group, u.who) = (p._group, p.who)
    LEFT JOIN {items} i ON (i._group, i.what) = (p._group, p.what)
    LEFT JOIN {users} v ON (v._group, v.who) = (p._group, if(p.who >= 0, other, -1))
    LEFT JOIN {items} j ON (j._group, j.what) = (p._group, if(p.what >= 0, other, -1))
"""


def plan_recommendations(request: Request) -> Findings:
    _check(request)
    is_test, top = request.find.verb is Verb.EVALUATE, request.top or recommenders.TOP
    steps, columns = cell_steps(request)
    is_barring, is_sifted = (False, False) if is_test or request.is_stored else _choosing(request)
    links = link_step(request, barred_items(request) if is_barring else "")
    settings = {
        each: float(value) if isinstance(value, Fraction) else value for each, value in request.settings.items()
    }
    settings |= {"shrinkage": recommenders.SHRINKAGE, "by_appeal": _is_by_appeal(request), "is_sifted": is_sifted}
    options = {"method": request.algorithm, "top": top, "settings": settings} | (
        {} if is_test else {"is_stored": request.is_stored}
    )
    steps += [*trust_checks(request), links] if links else []
    routine = EVALUATE if is_test else RECOMMEND
    steps.append(Kernel("_fitted", routine, CELLS, columns, options=options, constants=LINKS if links else None))
    if request.is_stored:
        return _stored(request, steps)
    if not is_test:
        return _lists(request, steps, is_sifted)
    metrics = ["mae", "rmse", *(f"{each}_at_{top}" for each in ("precision", "recall", "ndcg")), "coverage"]
    found = (
        f"SELECT _group, place AS _place, {metrics}[place + 1] AS metric, nullif(value, 'nan') AS value, "
        "nullif(baseline, 'nan') AS baseline FROM _fitted_found"
    )
    return Findings((*steps, Sql("_found", found)), columns=("metric", "value", "baseline"), has_top=True)


def _is_by_appeal(request: Request) -> bool:
    """Injected zeros do the same work, and content is for items that few have had."""
    by_rating = request.settings["by_rating"]
    by_rating = request.algorithm in ("zero_injection", "content") if by_rating is None else by_rating
    return Clause.ACCORDING_TO in request.find.clauses and not by_rating


def _choosing(request: Request) -> tuple[bool, bool]:
    """Whether SUCH THAT is about the item alone, and else whether it can drop an item from the middle of a list."""
    item, prefix = request.listed(Clause.RELATED_TO)[0].name.lower(), request.settings["prefix"] or ""
    of_users = {each.name.lower() for each in request.listed(Clause.PER)} | {f"{prefix}is_fallback".lower()}
    read = sifted_by(request, [item, f"{prefix}score", f"{prefix}reasons", *of_users])
    return read == {item}, read != {item} and bool(read - of_users)


def _check(request: Request) -> None:
    related, method, find = request.listed(Clause.RELATED_TO), request.algorithm, request.find
    is_rated, trusts = Clause.ACCORDING_TO in find.clauses, request.is_given("trust")
    faults: list[tuple[object, Clause | str, str]] = [
        (Clause.PER not in find.clauses, Clause.RELATED_TO, "Say who has what: RELATED TO item PER user."),
        (
            len(related) > 1 and method != "content",
            Clause.RELATED_TO,
            "RELATED TO takes one item. Its attributes are for USING content.",
        ),
        (
            len(related) == 1 and method == "content",
            Clause.USING,
            "content needs attributes: RELATED TO item, attribute, ….",
        ),
        (len(related) > 1 and element_type(related[0].type), Clause.RELATED_TO, "With attributes, a row has one item."),
        (
            method == "zero_injection" and not is_rated,
            Clause.USING,
            "zero_injection needs ratings: ACCORDING TO rating.",
        ),
        (method == "trust" and not trusts, Clause.USING, "trust needs a table of who trusts whom: WITH trust 'name'."),
        (trusts and method in _FACTORS and not request.settings["pull"], "trust", "To factorize with trust, set pull."),
        (trusts and len(request.listed(Clause.PER)) > 1, "trust", "With trust, PER takes one column."),
        (request.settings["similarity"] == "pearson" and not is_rated, "similarity", "pearson needs ratings."),
        (request.is_given("by_rating") and not is_rated, "by_rating", "by_rating needs ratings."),
        (find.listed(Clause.TOP), Clause.TOP, "Each list has its own ranking. TOP k takes no BY here."),
        (
            find.verb is not Verb.EVALUATE and Clause.OVER in find.clauses,
            Clause.OVER,
            "OVER parts the rows for EVALUATE FIND.",
        ),
        (find.verb is not Verb.EVALUATE and request.is_given("holdout"), "holdout", "holdout is for EVALUATE FIND."),
    ]
    faults += [
        (request.is_given(setting) and method not in methods, setting, f"{setting} is for USING {listed(methods)}.")
        for setting, methods in _USERS_OF.items()
    ]
    for is_so, about, message in faults:
        if is_so:
            raise request.refuse(message, about)


def _kinds() -> str:
    return f"[{listed(map(literal, recommenders.KINDS))}]"


def _lists(request: Request, steps: list[Step], is_sifted: bool) -> Findings:
    item, per, prefix = (
        request.listed(Clause.RELATED_TO)[0],
        request.listed(Clause.PER),
        request.settings["prefix"] or "",
    )
    added, found = {"score": "score", "rank": "rank", "is_fallback": "is_fallback::BOOLEAN"}, "_fitted_found f"
    if request.settings["reasons"]:
        parts = f"SELECT * REPLACE ({_kinds()}[kind + 1] AS kind), other AS other_what FROM _fitted_parts"
        steps += [
            Sql("_parts", parts),
            Sql("_reasoned", recommenders.reasons("FROM _fitted_found", "_parts", "_group")),
        ]
        found = f"_reasoned f LEFT JOIN {ITEMS} l ON (l._group, l.what) = (f._group, f.liked)"
        added["reasons"] = f"'because you liked ' || l.{item.sql}::VARCHAR"
    request.refuse_clash([*(each.name for each in (*per, item)), *(prefix + each for each in added)])
    columns = {each.name: f"u.{each.sql}" for each in per} | {item.name: f"i.{item.sql}"}
    columns |= {prefix + each: value for each, value in added.items()}
    query = sql(
        """
        SELECT f._group, f.who AS _who, f.who * 4294967296 + f.rank AS _place, {selected}
        FROM {found}
        JOIN {users} u ON (u._group, u.who) = (f._group, f.who)
        JOIN {items} i ON (i._group, i.what) = (f._group, f.what)
        """,
        selected=aliased(columns),
        found=found,
        users=USERS,
        items=ITEMS,
    )
    top = request.top or recommenders.TOP
    steps += sifting_steps(request, query, f"{prefix}rank", top) if is_sifted else [Sql("_found", query)]
    return Findings(tuple(steps), columns=tuple(columns), has_top=True)


def _stored(request: Request, steps: list[Step]) -> Findings:
    refuse_shaping(request)
    item, (user, *others) = request.listed(Clause.RELATED_TO)[0], request.listed(Clause.PER)
    if others or Clause.FOR_EACH in request.find.clauses or element_type(item.type):
        message = "A recommender that is stored has one column for PER, one item in a row, and no FOR EACH."
        raise request.refuse(message, Clause.PER)
    rows = [
        ("key", 0, user.name, source_of(request, Clause.PER, user).sql, user.type),
        ("item", 0, item.name, sources_of(request)[item].sql, item.type),
        *(
            ("target", 0, each.name, source_of(request, Clause.ACCORDING_TO, each).sql, each.type)
            for each in request.listed(Clause.ACCORDING_TO)
        ),
        *((each, 0, each, "true", "BOOLEAN") for each in ("repeats", "reasons") if request.settings[each]),
        *[("by_appeal", 0, "by_appeal", "true", "BOOLEAN")] * _is_by_appeal(request),
    ]
    parts = sql(_PARTS, kinds=_kinds(), user=user.sql, item=item.sql, users=USERS, items=ITEMS)
    steps += [
        Sql("_model_columns", f"FROM ({values(rows)}) columns(role, position, name, source, kind)"),
        Sql("_found", parts),
    ]
    columns = ("kind", "who", "what", "other_who", "other_what", "value", "factors")
    return Findings(tuple(steps), columns=columns, ranking=("kind ASC",), knowledge=RECOMMENDATIONS)
