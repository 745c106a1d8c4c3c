"""Refusing a statement whose files DuckDB has misread. Every task passes through here."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from dbmine.catalog.reading import Reader
from dbmine.errors import DataError
from dbmine.language.syntax import Clause, Parameters, Verb
from dbmine.language.tokens import Kind, Tokens, tokenize
from dbmine.plan import Column
from dbmine.prepare.files import File, mentions, opened
from dbmine.tasks.task import Request

_KEYS = (Clause.PER, Clause.OVER, Clause.ACCORDING_TO)  # a row that lacks one is left out
_AS_IT_IS = "To take it as it is read, make a table of it first."


def refuse_misread_files(
    request: Request, schema: Sequence[Column], read: Reader, parameters: Parameters, scopes: Sequence[str] = ()
) -> None:
    """`schema` is that of its input, or empty if a column was not found. `scopes` are the WITH clauses around it."""
    find = request.find
    text = "\n".join([*scopes, find.tables])
    for file in (file for each in mentions(text, parameters) for file in opened(each, read)):
        if fault := next(_faults(file, request, schema, "\n".join([*scopes, find.text])), None):
            raise DataError(f"{file.path} {fault} {_AS_IT_IS}", find.clauses.get(Clause.FROM))


def _faults(file: File, request: Request, schema: Sequence[Column], text: str) -> Iterator[str]:
    from dbmine.prepare import misread_rows, misread_values  # pyarrow loads only if it is needed

    find, tokens = request.find, Tokens(text, tokenize(text))
    yield from misread_rows.wrong_shape(file)
    yield from misread_rows.total_row(file, {each.text[1:-1] for each in tokens.all if each.kind is Kind.STRING})
    is_profile, is_keyed = request.task.phrases[0] == "profile", Clause.PER in find.clauses
    is_filtered = any(each.word in ("WHERE", "JOIN") for each in tokens.all) or any(map(find.listed, _KEYS))
    if not (is_filtered or is_profile or find.verb is Verb.APPLY):
        yield from misread_rows.empty_rows(file)
    given, named, converted = {each.name.lower(): each.type for each in schema}, *_names(tokens)
    labels = {each.text.lower() for each in find.listed(Clause.LABELED_BY)}
    for column, own_type in file.types.items():
        own = column.lower()
        if own in given or own in named:
            yield from misread_values.doubtful(file, column)
        if given.get(own) == own_type == "VARCHAR" and own not in converted | labels and not is_profile:
            if not file.is_given("types", "dtypes", "column_types", "all_varchar"):
                yield from misread_values.left_as_text(file, column, may_be_codes=is_keyed)
            if is_keyed and Clause.ACCORDING_TO not in find.clauses:
                yield from misread_values.unevenly_spelt(file, column)


def _names(tokens: Tokens) -> tuple[set[str], set[str]]:
    """The words that may be columns that it reads, and those that it casts or gives to a function."""
    excluded = {
        at
        for begin, token in enumerate(tokens.all)
        if token.word == "EXCLUDE"
        for at in range(begin, tokens.closer.get(begin + 1, begin + 1) + 1)
    }
    kept = [token for at, token in enumerate(tokens.all) if at not in excluded]
    converted = {own.identifier.lower() for own, after in pairwise(kept) if after.word == "::"}
    converted |= {own.identifier.lower() for before, own in pairwise(kept) if before.word in ("(", "[")}
    return {token.identifier.lower() for token in kept}, converted
