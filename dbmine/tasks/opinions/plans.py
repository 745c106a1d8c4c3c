"""SQL makes a row of each sentence, with its words. A routine then scores them all at once."""

from dbmine.kernels.attributes.names import is_named_as_prose
from dbmine.language.syntax import Clause
from dbmine.plan import Check, Column, Kernel, Routine, Sql, Step
from dbmine.prepare.groups import ROWS
from dbmine.quoting import listed, literal, name, sql
from dbmine.tasks.opinions.sentences import sentences, words, words_by_clause
from dbmine.tasks.recommendations.sifting import sifted_by
from dbmine.tasks.task import Findings, Request

SCORE = Routine(
    "score_sentiment",
    "dbmine.kernels.opinions.orientation:sentiment",
    None,
    {"scores": {"document": "BIGINT", "sentiment": "DOUBLE"}},
)
TALLY = Routine(
    "tally_opinions",
    "dbmine.kernels.opinions.features:opinions",
    None,
    {"features": {"feature": "VARCHAR", "positive": "BIGINT", "negative": "BIGINT", "sentence": "VARCHAR"}},
)
SUMMARIZE = Routine(
    "key_sentences",
    "dbmine.kernels.opinions.summaries:summaries",
    None,
    {"sentences": {"unit": "BIGINT", "rank": "BIGINT", "score": "DOUBLE", "sentence": "VARCHAR"}},
)
_SIDES = ("positive", "negative", "neutral")
_NONE = "[]::VARCHAR[]"
SENTENCES = 3  # in a summary, without TOP


def plan_sentiment(request: Request) -> Findings:
    own, added = request.listed(Clause.FROM), (request.settings["prefix"] or "") + "sentiment"
    columns = (*(each.name for each in own), added)
    request.refuse_clash(columns)
    found = sql(
        """
        SELECT r._group, r._row AS _place, {own}, s.sentiment AS {added}
        FROM {rows} r LEFT JOIN _scored_scores s ON s.document = r._row
        """,
        own=listed(f"r.{each.sql} AS {name(each.name)}" for each in own),
        added=name(added),
        rows=ROWS,
    )
    steps = (
        *_worded(request),
        *_given_words(request),
        Kernel("_scored", SCORE, "_worded", ("document", "words"), options=_options(request), constants="_given"),
        Sql("_found", found),
    )
    ties = (f"{name(added)} DESC NULLS LAST",) if request.top else ()
    return Findings(steps, _notices(request), columns=columns, are_rows=True, ties=ties)


def plan_opinions(request: Request) -> Findings:
    given = request.settings["features"]
    names = list(dict.fromkeys(filter(None, map(str.strip, (given or "").split(",")))))
    if given is not None and not names:
        raise request.refuse("features names none. Write them as in features 'battery life, screen'.", "features")
    if names and request.is_given("support"):
        raise request.refuse("support is for finding features, and features names them. Give only one.", "support")
    singular = f"list_transform({words('f')}, lambda word: _terms_singular(word))"
    named = f"list_transform([{listed(map(literal, names))}], lambda f: {{name: f, words: {singular}}})"
    features = named if names else _NONE
    plurals = sql(
        """
        (SELECT coalesce(list({{word: word, singular: _terms_singular(word)}}), [])
         FROM (SELECT DISTINCT unnest(words) AS word FROM _worded) WHERE word <> _terms_singular(word))
        """
    )
    options = _options(request) | {"support": request.settings["support"].as_integer_ratio()}
    steps = (
        *_worded(request),
        *_given_words(
            request, f"{features} AS features", f"{plurals} AS plurals", "english_stop_words() AS stop_words"
        ),
        Kernel("_tallied", TALLY, "_worded", ("document", "words", "sentence"), options=options, constants="_given"),
        Sql("_found", "FROM _tallied_features"),
    )
    return Findings(steps, _notices(request))


def plan_summary(request: Request) -> Findings:
    if request.find.listed(Clause.TOP):
        raise request.refuse("TOP is the number of sentences in each summary, and takes no BY.", Clause.TOP)
    per = request.listed(Clause.PER)
    columns = (*(each.name for each in per), *request.task.columns)
    request.refuse_clash(columns, "Give that of PER another name with AS.")
    keys = ["_group", *(each.sql for each in per)]
    order = listed(f"{key} ASC NULLS LAST" for key in keys)
    units = f"SELECT DISTINCT {listed(keys)} FROM {ROWS}"
    same = " AND ".join(f"r.{key} IS NOT DISTINCT FROM u.{key}" for key in keys)
    cut = f"SELECT r._group, u._unit AS unit, unnest({_sentences(request)}) AS sentence FROM {ROWS} r JOIN _units u"
    read = sifted_by(request, [*columns, *(each.name for each in request.listed(Clause.FOR_EACH))])
    # A sentence of stop words only is left out, unless its unit has no other: then it is its own term.
    worded = sql(
        """
        SELECT _group, unit, sentence, CASE WHEN len(found) > 0 THEN found ELSE [sentence] END AS words
        FROM (SELECT *, terms(sentence) AS found FROM ({cut} ON {same}) WHERE sentence <> '' AND ({passes}))
        QUALIFY len(found) > 0 OR max(len(found)) OVER (PARTITION BY unit) = 0
        """,
        cut=cut,
        same=same,
        passes=request.find.sql(Clause.SUCH_THAT) if read == {"sentence"} else "true",
    )
    shown = listed(["s._group", "s.unit AS _place", *(f"u.{each.sql} AS {name(each.name)}" for each in per)])
    options = _options(request) | {"size": request.top or SENTENCES}
    steps = (
        Sql("_units", f"SELECT row_number() OVER (ORDER BY {order}) AS _unit, * FROM ({units})"),
        _nulls(request),
        Sql("_worded", worded),
        Kernel("_chosen", SUMMARIZE, "_worded", ("unit", "words", "sentence"), options=options),
        Sql("_found", f"SELECT {shown}, sentence, rank, score FROM _chosen_sentences s JOIN _units u ON unit = _unit"),
    )
    return Findings(steps, _notices(request), columns=columns, has_top=True)


def _options(request: Request) -> dict[str, object]:
    return {"algorithm": request.algorithm}


def _text(request: Request) -> Column:
    related = request.listed(Clause.RELATED_TO)
    texts = [each for each in related if each.type in ("VARCHAR", '"NULL"') or each.type.startswith("ENUM(")]
    is_open = not request.find.listed(Clause.RELATED_TO)
    if is_open:
        texts = [each for each in texts if is_named_as_prose(each.name)] or texts
    if len(texts) == 1 and (is_open or len(related) == 1):
        return texts[0]
    if len(related) == 1:
        message = f"{request.task.name} needs text, and {related[0].name} is {related[0].type}."
    else:
        example = f", as in RELATED TO {texts[-1].name}" if texts else ""
        message = f"{request.task.name} needs one column of text{example}. concat_ws(chr(10), a, b) joins several."
    raise request.refuse(message, Clause.RELATED_TO)


def _notices(request: Request) -> tuple[str, ...]:
    is_chosen = len(request.listed(Clause.RELATED_TO)) > 1
    return (f"The text is {_text(request).name}. RELATED TO names another column.",) if is_chosen else ()


def _sentences(request: Request) -> str:
    return sentences(f"r.{_text(request).sql}::VARCHAR")


def _nulls(request: Request) -> Check:
    fate = "The sentiment is NULL" if request.task.keeps_rows else "Left out"
    message = f"format('{fate} for want of text: {{:,}} row{{}}.', count(*), if(count(*) = 1, '', 's'))"
    return Check(
        "_nulls", f"SELECT false, {message} FROM {ROWS} WHERE {_text(request).sql} IS NULL HAVING count(*) > 0"
    )


def _worded(request: Request) -> tuple[Step, ...]:
    """An empty text keeps its one empty sentence, and so its score."""
    kept = f"list_filter({_sentences(request)}, lambda piece, place: place = 1 OR piece <> '')"
    cut = f"SELECT _group, _row AS document, unnest({kept}) AS sentence FROM {ROWS} r"
    return _nulls(request), Sql("_worded", f"SELECT *, {words_by_clause('sentence')} AS words FROM ({cut})")


def _given_words(request: Request, *more: str) -> tuple[Step, ...]:
    given = {side: request.settings[side] for side in _SIDES}
    sides = [f"{words(literal(text)) if text else _NONE} AS {side}" for side, text in given.items()]
    both = sql(
        """
        SELECT true, 'The word ' || word || ' is in more than one of positive, negative and neutral.'
        FROM (SELECT unnest(list_distinct(positive) || list_distinct(negative) || list_distinct(neutral)) AS word
              FROM (SELECT {sides}))
        GROUP BY word HAVING count(*) > 1
        """,
        sides=listed(sides),
    )
    checks = [Check("_on_both_sides", both)] if sum(map(request.is_given, _SIDES)) > 1 else []
    return *checks, Sql("_given", f"SELECT {listed([*sides, *more])}")
