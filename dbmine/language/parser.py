"""A script's statements."""

from dataclasses import replace

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.finds import FindReader
from dbmine.language.hierarchies import read_members
from dbmine.language.syntax import (
    CreateModel,
    DefineHierarchy,
    Defining,
    DropHierarchy,
    DropModel,
    Explain,
    Help,
    Keeping,
    Nested,
    Parameters,
    Query,
    RefreshModel,
    Roll,
    Statement,
)
from dbmine.language.tokens import Kind, Token, Tokens, tokenize
from dbmine.language.verbs import FIND, read_model_name, verb_at, with_values
from dbmine.language.words import expect_end, read_name, read_words

_CREATE_OPTIONS = frozenset({"OR", "REPLACE", "TEMP", "TEMPORARY", "RECURSIVE"})
_STORED_QUERIES = frozenset({"VIEW", "MACRO", "FUNCTION"})
_DESCRIBING = frozenset({"EXPLAIN", "DESCRIBE", "PREPARE"})
_CHANGING = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})
_QUERYING = frozenset(
    {"(", "SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "CALL", "PRAGMA", "EXECUTE"}
    | {"SHOW", "DESC", "DESCRIBE", "SUMMARIZE", "EXPLAIN"}
)
_HIERARCHY_FORM = " The form is DEFINE HIERARCHY name AS [city, country] FROM places, or AS {0..29} < 'young', …."
_FORMS = {"APPLY": "name TO rows", "EVALUATE": "name ON rows, or EVALUATE FIND …", "REFRESH": "name"}


def parse(text: str, parameters: Parameters) -> list[Statement]:
    statements = []
    pending: list[Token] = []
    for token in [*tokenize(text), Token(Kind.SYMBOL, ";", len(text), ";")]:
        if token.word != ";":
            pending.append(token)
        elif pending:
            statements.append(_statement(FindReader(Tokens(text, pending), parameters)))
            pending = []
    return statements


def parameter_names(sql: str) -> set[str]:
    if "$" not in sql and "?" not in sql:
        return set()
    return {token.word[1:] for token in tokenize(sql) if token.kind is Kind.PARAMETER}


def _statement(reader: FindReader) -> Statement:
    tokens, end = reader.tokens, len(reader.tokens)
    first = tokens[0]
    if verb_at(tokens, 0):
        return reader.find(0, end, ())
    if first.word == "EXPLAIN" and verb_at(tokens, 1):
        return Explain(reader.find(1, end, ()))
    if own := _keeping(reader) or _defining(reader) or _roll(tokens):
        return own
    if form := _FORMS.get(first.word):
        raise StatementError(f"The form is {first.word} MODEL {form}.", tokens[1].start)
    if first.word == "HELP":
        return Help(read_words(tokens, 1, end))
    if tokens.spell(0, "USE", "DATABASE") and end > 2:
        use = "USE".ljust(tokens[2].start - first.start) + tokens.source(2, end)
        return Query(use, use, first.start, (), gives_rows=False, is_deferred=False)
    if first.kind is Kind.NAME and (
        guess := did_you_mean(first.text, ["FIND", "HELP", "APPLY", "EVALUATE", "REFRESH"], closeness=0.74)
    ):
        raise StatementError(f"No statement begins with {first}.{guess}", first.start)
    return _query(reader)


def _query(reader: FindReader) -> Query:
    """A statement of SQL, with any FINDs in it."""
    tokens, first, end = reader.tokens, reader.tokens[0], len(reader.tokens)
    nested: list[Nested] = []
    sql = reader.splicer.sql(0, end, (), nested, {})
    outermost = [tokens[at].word for at in tokens.outside_brackets(0, end)]
    created = next((word for word in outermost[1:] if word not in _CREATE_OPTIONS), "")
    is_deferred = first.word in _DESCRIBING or (first.word == "CREATE" and created in _STORED_QUERIES)
    changes = first.word == "WITH" and any(word in _CHANGING for word in outermost)
    gives_rows = (first.word in _QUERYING and not changes) or "RETURNING" in outermost
    return Query(sql, tokens.source(0, end), first.start, tuple(nested), gives_rows, is_deferred)


def _keeping(reader: FindReader) -> Keeping | None:
    tokens, end = reader.tokens, len(reader.tokens)
    replaces = tokens.spell(0, "CREATE", "OR", "REPLACE")
    verb, at = tokens[0].word, 2 + 2 * replaces
    if tokens.spell(0, "REFRESH", "MODELS"):
        expect_end(tokens, 2, end, " For one model, write REFRESH MODEL name.")
        return RefreshModel(None)
    if verb not in ("CREATE", "DROP", "REFRESH") or tokens[at - 1].word != "MODEL":
        return None
    words = ("IF", "NOT", "EXISTS") if verb == "CREATE" else ("IF", "EXISTS")
    is_conditional = verb != "REFRESH" and not replaces and tokens.spell(at, *words)
    model, at = read_model_name(tokens, at + len(words) * is_conditional)
    if verb != "CREATE":
        expect_end(tokens, at, end)
        return DropModel(model, is_conditional) if verb == "DROP" else RefreshModel(model)
    if tokens[at].word != "AS" or tokens[at + 1].word not in FIND:
        raise StatementError("The form is CREATE MODEL name AS FIND ….", tokens[at + (tokens[at].word == "AS")].start)
    find = reader.find(at + 1, end, ())
    return CreateModel(model, find, with_values(tokens, at + 1, end, reader.parameters), replaces, is_conditional)


def _defining(reader: FindReader) -> Defining | None:
    tokens, end = reader.tokens, len(reader.tokens)
    replaces = tokens.spell(1, "OR", "REPLACE")
    if tokens[0].word not in ("DEFINE", "DROP") or tokens[1 + 2 * replaces].word != "HIERARCHY":
        return None
    if_exists = tokens.spell(0, "DROP", "HIERARCHY", "IF", "EXISTS")
    name, at = read_model_name(tokens, 2 + 2 * (replaces or if_exists))
    if tokens[0].word == "DROP":
        expect_end(tokens, at, end)
        return DropHierarchy(name, if_exists)
    defined, close = DefineHierarchy(name, tokens.source(0, end), replaces), tokens.closer.get(at + 1, end)
    if tokens.spell(at, "AS", "{"):
        return replace(defined, members=read_members(tokens, at + 1, end))
    if not tokens.spell(at, "AS", "[") or tokens[close + 1].word != "FROM":
        raise StatementError(f"Did not expect {tokens[at]} here.{_HIERARCHY_FORM}", tokens[at].start)
    levels = tuple(tokens[last - 1].identifier for _, last in tokens.between_commas(at + 2, close))
    if len(levels) < 2:
        raise StatementError("A hierarchy needs two levels or more.", tokens[at + 1].start)
    nested: list[Nested] = []
    columns, rows = reader.splicer.spliced(at + 2, close, {}), reader.splicer.sql(close + 1, end, (), nested, {})
    return replace(defined, levels=levels, query=f"SELECT {columns} {rows}", nested=tuple(nested))


def _roll(tokens: Tokens) -> Roll | None:
    if not (step := tokens.spell(0, "ROLL", "UP") - tokens.spell(0, "DRILL", "DOWN")):
        return None
    attributes = tokens.between_commas(2 + (tokens[2].word == "ON"), len(tokens))
    for begin, end in attributes:
        expect_end(tokens, begin + 1, end, " The form is ROLL UP ON attribute.")
    return Roll(tuple(read_name(tokens, begin) for begin, _ in attributes), step)
