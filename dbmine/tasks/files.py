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
    for file in filter(None, (opened(each, read) for each in mentions(text, parameters))):
        for path, fault in _faults(file, request, schema, "\n".join([*scopes, find.text])):
            raise DataError(f"{path} {fault} {_AS_IT_IS}", find.clauses.get(Clause.FROM))


def _faults(file: File, request: Request, schema: Sequence[Column], text: str) -> Iterator[tuple[str, str]]:
    """Each with its path. Those of lines come first, as they cause those of columns."""
    from dbmine.prepare import misread_rows, misread_values  # pyarrow loads only if it is needed

    find, tokens = request.find, Tokens(text, tokenize(text))
    yield from ((file.paths[0], fault) for fault in misread_rows.wrong_shape(file))
    is_profile, is_keyed = request.task.phrases[0] == "profile", Clause.PER in find.clauses
    is_filtered = any(each.word in ("WHERE", "JOIN") for each in tokens.all) or any(map(find.listed, _KEYS))
    strings = {each.text[1:-1] for each in tokens.all if each.kind is Kind.STRING}
    signs = [*misread_rows.stray_rows(file, strings, is_filtered or is_profile or find.verb is Verb.APPLY)]
    given, named, converted = {each.name.lower(): each.type for each in schema}, *_names(tokens)
    used = [column for column in file.types if column.lower() in given.keys() | named]
    exempt = converted | {each.text.lower() for each in find.listed(Clause.LABELED_BY)}
    texts = [each for each in used if given.get(each.lower()) == file.types[each] == "VARCHAR" and not is_profile]
    texts = [each for each in texts if each.lower() not in exempt]
    signs += [sign for column in used for sign in misread_values.unforeseen(file, column)]
    if is_keyed and Clause.ACCORDING_TO not in find.clauses:
        signs += [misread_values.unevenly_spelt(file, column) for column in texts]
    yield from file.shown(signs)
    whole = file.paths[0] + " or a file after it" * (len(file.paths) > 1)
    for column in used:
        yield from ((whole, fault) for fault in misread_values.doubtful(file, column))
        if column in texts and not file.has_given_types:
            yield from ((whole, fault) for fault in misread_values.left_as_text(file, column, may_be_codes=is_keyed))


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
